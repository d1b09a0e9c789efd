//! Assembles a reply from the events of a Messages stream. Unknown events and blocks are skipped.

use std::collections::BTreeMap;

use dshd_model_http::{Flow, Live, Reader, is_error, json_bytes, non_empty, reported, window_is_full};
use dshd_sdk::{
    Error, Result,
    api::{
        content::{Block, ToolCall},
        llm::{Reply, Stop, TRANSIENT, Usage},
    },
    wire,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The replay data of a thinking block.
#[wire]
pub struct Thought {
    pub signature: String,
    /// The data of a block that the user may not read.
    pub redacted: Option<String>,
    /// The digest of all that came before its message.
    pub prefix: String,
}

#[derive(Default)]
pub struct MessagesReader {
    prefix: String,
    blocks: BTreeMap<u64, Part>,
    stop: Option<Stop>,
    counts: Counts,
}

#[derive(Deserialize)]
struct Event {
    #[serde(rename = "type", default)]
    kind: String,
    index: Option<u64>,
    content_block: Option<Part>,
    delta: Option<Part>,
    message: Option<Value>,
    usage: Option<Counts>,
    error: Option<Value>,
}

/// A content block, a delta of one, or the delta that ends the message.
#[derive(Serialize, Deserialize, Default)]
struct Part {
    #[serde(rename = "type", default)]
    kind: String,
    text: Option<String>,
    thinking: Option<String>,
    signature: Option<String>,
    data: Option<String>,
    id: Option<String>,
    name: Option<String>,
    input: Option<Value>,
    partial_json: Option<String>,
    stop_reason: Option<String>,
}

/// Each is a total so far.
#[derive(Deserialize, Default)]
struct Counts {
    input_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    output_tokens: Option<u64>,
}

impl MessagesReader {
    pub fn after(prefix: String) -> Self {
        Self { prefix, ..Self::default() }
    }

    fn count(&mut self, new: Counts) {
        let old = &mut self.counts;
        for (old, new) in [
            (&mut old.input_tokens, new.input_tokens),
            (&mut old.cache_read_input_tokens, new.cache_read_input_tokens),
            (&mut old.cache_creation_input_tokens, new.cache_creation_input_tokens),
            (&mut old.output_tokens, new.output_tokens),
        ] {
            *old = new.filter(|count| *count > 0).or(*old);
        }
    }

    fn block(&self, part: Part, stop: Stop) -> Option<Block> {
        let thought = |text: Option<String>, signature: Option<String>, redacted| {
            let (signature, prefix) = (signature.unwrap_or_default(), self.prefix.clone());
            let replay = Some(json!(Thought { signature, redacted, prefix }));
            Block::Reasoning { text: text.unwrap_or_default(), replay }
        };
        match part.kind.as_str() {
            "text" => non_empty(part.text).map(Block::text),
            "thinking" => Some(thought(part.thinking, part.signature, None)),
            "redacted_thinking" => Some(thought(None, None, part.data)),
            "tool_use" => {
                let unstreamed = || match stop {
                    Stop::Length => String::new(),
                    _ => part.input.unwrap_or_else(|| json!({})).to_string(),
                };
                let (id, name) = (part.id.unwrap_or_default(), part.name.unwrap_or_default());
                let arguments = non_empty(part.partial_json).unwrap_or_else(unstreamed);
                Some(Block::ToolCall(ToolCall { id, name, arguments, replay: None }))
            }
            _ => None,
        }
    }
}

impl Reader for MessagesReader {
    fn read(&mut self, data: &str, live: &mut Live) -> Result<Flow> {
        let event: Event = serde_json::from_str(data)?;
        if event.kind == "error" || is_error(event.error) {
            return Err(reported(&serde_json::from_str(data)?));
        }
        let part = event.content_block.or(event.delta).unwrap_or_default();
        live.text(part.text.as_deref().unwrap_or_default());
        live.reasoning(part.thinking.as_deref().unwrap_or_default());
        let index = event.index.unwrap_or_default();
        match event.kind.as_str() {
            "message_start" => {
                self.count(
                    Counts::deserialize(&event.message.unwrap_or_default()["usage"]).unwrap_or_default(),
                );
            }
            "content_block_start" => drop(self.blocks.insert(index, part)),
            "content_block_delta" => {
                let new_text = || Part { kind: "text".into(), ..Part::default() };
                let block = self.blocks.entry(index).or_insert_with(new_text);
                if let (Some(name), Some(piece)) = (&block.name, &part.partial_json) {
                    live.call(index, name, block.partial_json.as_deref().unwrap_or_default(), piece);
                }
                for (whole, piece) in [
                    (&mut block.text, part.text),
                    (&mut block.thinking, part.thinking),
                    (&mut block.signature, part.signature),
                    (&mut block.partial_json, part.partial_json),
                ] {
                    if let Some(piece) = piece {
                        whole.get_or_insert_default().push_str(&piece);
                    }
                }
            }
            "message_delta" => {
                self.count(event.usage.unwrap_or_default());
                self.stop = non_empty(part.stop_reason).as_deref().map(stop_of).transpose()?.or(self.stop);
            }
            "message_stop" => return Ok(Flow::Done),
            _ => {}
        }
        Ok(Flow::More)
    }

    fn bytes(&self) -> usize {
        json_bytes(&self.blocks)
    }

    fn finish(mut self) -> Option<Reply> {
        let stop = self.stop?;
        let blocks = std::mem::take(&mut self.blocks).into_values();
        let content = blocks.filter_map(|part| self.block(part, stop)).collect();
        let Counts { input_tokens, cache_read_input_tokens, cache_creation_input_tokens, output_tokens } =
            self.counts;
        let [fresh, cached, cache_written, output] =
            [input_tokens, cache_read_input_tokens, cache_creation_input_tokens, output_tokens]
                .map(Option::unwrap_or_default);
        let input = fresh.saturating_add(cached).saturating_add(cache_written);
        let usage = Usage { input, cached, cache_written, output, cost: None };
        Some(Reply { content, model: String::new(), stop, usage })
    }
}

fn stop_of(reason: &str) -> Result<Stop> {
    match reason {
        "max_tokens" | "pause_turn" => Ok(Stop::Length),
        "model_context_window_exceeded" => Err(window_is_full()),
        "schema_enforcement_failed" => Err(Error::new(TRANSIENT, "the reply did not match its schema")),
        "refusal" => Ok(Stop::Refusal),
        _ => Ok(Stop::End),
    }
}
