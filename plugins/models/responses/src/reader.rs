//! Assembles a reply from the events of a Responses stream. Deltas are only for show: the reply is
//! made of the finished items, since servers differ in how they say which item a delta belongs to.

use std::collections::HashMap;

use dshd_model_http::{Flow, Live, Reader, is_error, json_bytes, reported};
use dshd_sdk::{
    Result,
    api::{
        content::{Block, ToolCall},
        llm::{Reply, Stop, Usage},
    },
};
use serde::Deserialize;
use serde_json::{Map, Value};

#[derive(Default)]
pub struct ResponsesReader {
    content: Vec<Block>,
    /// The text since the last finished item. A reply that is cut short may never finish its last.
    open_text: String,
    /// The size of the deltas of every kind since the last finished item.
    open_bytes: usize,
    /// The name of the call that is being written, and its arguments so far.
    open_call: (String, String),
    refused: bool,
    stop: Option<Stop>,
    usage: Usage,
}

#[derive(Deserialize)]
struct Event {
    #[serde(rename = "type", default)]
    kind: String,
    delta: Option<Value>,
    summary_index: Option<u64>,
    item: Option<Value>,
    response: Option<Value>,
    error: Option<Value>,
}

impl Reader for ResponsesReader {
    fn read(&mut self, data: &str, live: &mut Live) -> Result<Flow> {
        let event: Event = serde_json::from_str(data)?;
        if event.kind == "error" || is_error(event.error) {
            return Err(reported(&serde_json::from_str(data)?));
        }
        let delta = event.delta.as_ref().and_then(Value::as_str).unwrap_or_default();
        self.open_bytes =
            if event.kind == "response.output_item.done" { 0 } else { self.open_bytes + delta.len() };
        match event.kind.strip_prefix("response.").unwrap_or_default() {
            "output_text.delta" | "refusal.delta" => {
                self.open_text.push_str(delta);
                live.text(delta);
            }
            "reasoning_summary_text.delta" | "reasoning_text.delta" => live.reasoning(delta),
            "reasoning_summary_part.added" if event.summary_index > Some(0) => live.reasoning("\n\n"),
            "output_item.added" => {
                let name = event.item.as_ref().and_then(|item| item["name"].as_str());
                self.open_call = (name.unwrap_or_default().to_owned(), String::new());
            }
            "function_call_arguments.delta" => {
                let (name, arguments) = &mut self.open_call;
                live.call(self.content.len() as u64, name, arguments, delta);
                arguments.push_str(delta);
            }
            "output_item.done" => self.add(&event.item.unwrap_or_default()),
            "failed" => return Err(reported(&event.response.unwrap_or_default())),
            end @ ("completed" | "incomplete") => {
                self.end(&event.response.unwrap_or_default(), end == "completed");
                return Ok(Flow::Done);
            }
            _ => {}
        }
        Ok(Flow::More)
    }

    fn bytes(&self) -> usize {
        json_bytes(&self.content) + self.open_bytes.max(self.open_text.len())
    }

    fn finish(self) -> Option<Reply> {
        Some(Reply { stop: self.stop?, content: self.content, model: String::new(), usage: self.usage })
    }
}

impl ResponsesReader {
    fn add(&mut self, item: &Value) {
        let text = |field: &str| item[field].as_str().unwrap_or_default().to_owned();
        let parts = |field: &str| item[field].as_array().into_iter().flatten();
        let block = match item["type"].as_str() {
            Some("message") => {
                self.open_text.clear();
                self.refused |= parts("content").any(|part| part["type"] == "refusal");
                let said =
                    parts("content").filter_map(|part| part["text"].as_str().or(part["refusal"].as_str()));
                Block::Text { text: said.collect(), replay: pick(item, &["id", "phase"]) }
            }
            Some("function_call") => {
                let arguments = match text("arguments") {
                    none if none.is_empty() && item["status"] != "incomplete" => "{}".to_owned(),
                    arguments => arguments,
                };
                let (id, name) = (text("call_id"), text("name"));
                Block::ToolCall(ToolCall { id, name, arguments, replay: pick(item, &["id"]) })
            }
            Some("reasoning") => {
                let shown = if parts("content").next().is_some() { "content" } else { "summary" };
                let thoughts: Vec<&str> = parts(shown).filter_map(|part| part["text"].as_str()).collect();
                let replay = pick(item, &["type", "id", "summary", "content", "encrypted_content"]);
                Block::Reasoning { text: thoughts.join("\n\n"), replay }
            }
            _ => return,
        };
        if !matches!(&block, Block::Text { text, .. } if text.is_empty()) {
            self.content.push(block);
        }
    }

    /// Azure sends `encrypted_content` only in the last event.
    fn complete_reasoning(&mut self, output: &[Value]) {
        let encrypted: HashMap<&str, &Value> = output
            .iter()
            .filter_map(|item| Some((item["id"].as_str()?, item.get("encrypted_content")?)))
            .collect();
        let is_encrypted =
            |item: &Value| item["encrypted_content"].as_str().is_some_and(|text| !text.is_empty());
        for block in &mut self.content {
            let Block::Reasoning { replay, .. } = block else { continue };
            if let Some(item) = replay.as_mut().filter(|item| !is_encrypted(item))
                && let Some(late) = item["id"].as_str().and_then(|id| encrypted.get(id).copied())
            {
                item["encrypted_content"] = late.clone();
            }
            // With neither, the server would look the item up by its id, and it has stored none.
            replay.take_if(|item| !is_encrypted(item) && item["content"].get(0).is_none());
        }
    }

    fn end(&mut self, response: &Value, completed: bool) {
        let output = response["output"].as_array().map_or(&[][..], Vec::as_slice);
        if self.content.is_empty() {
            output.iter().for_each(|item| self.add(item));
        }
        self.complete_reasoning(output);
        if !self.open_text.is_empty() {
            self.content.push(Block::text(std::mem::take(&mut self.open_text)));
        }
        self.stop = Some(match response["incomplete_details"]["reason"].as_str() {
            _ if self.refused => Stop::Refusal,
            Some("content_filter") => Stop::Refusal,
            None if completed => Stop::End,
            _ => Stop::Length,
        });
        let count =
            |field: &str| response["usage"].pointer(field).and_then(Value::as_u64).unwrap_or_default();
        self.usage = Usage {
            input: count("/input_tokens"),
            cached: count("/input_tokens_details/cached_tokens"),
            cache_written: count("/input_tokens_details/cache_write_tokens"),
            output: count("/output_tokens"),
            cost: None,
        };
    }
}

/// Those of the fields that the item has.
fn pick(item: &Value, fields: &[&str]) -> Option<Value> {
    let present = fields.iter().filter(|field| !item[**field].is_null());
    let picked: Map<String, Value> =
        present.map(|field| ((*field).to_owned(), item[*field].clone())).collect();
    (!picked.is_empty()).then(|| picked.into())
}
