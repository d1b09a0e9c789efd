//! Assembles a reply from chunks. Any field of one may be missing, null or empty.

use dshd_model_http::{Flow, Live, Reader, is_error, json_bytes, non_empty, reported, window_is_full};
use dshd_sdk::{
    Error, Result,
    api::{
        content::{Block, ToolCall},
        llm::{Reply, Stop, TRANSIENT, Usage},
    },
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Map, Value, json};

/// The usual field of reasoning.
pub const REASONING: &str = "reasoning_content";
/// The field of reasoning that comes as parts of type `thinking`, as Mistral's does.
pub const IN_CONTENT: &str = "content";
const IN_DETAILS: &str = "reasoning_details";

#[derive(Default)]
pub struct ChatReader {
    text: String,
    reasoning: String,
    /// The field that the reasoning first came in. Some servers repeat it in another.
    source: Option<&'static str>,
    /// A piece of reasoning may be all of it so far.
    restates: bool,
    /// What has to go back with the reasoning: its `field`, its `details` and its `signature`.
    replay: Map<String, Value>,
    /// Each with the index that the server gave it.
    calls: Vec<(Option<i64>, ToolCall)>,
    refused: bool,
    stop: Option<Stop>,
    usage: Usage,
}

#[derive(Deserialize)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Option<Value>,
    error: Option<Value>,
    /// Some servers put an error's fields at the top.
    message: Option<Value>,
}

#[derive(Deserialize)]
struct Choice {
    delta: Option<Piece>,
    /// The whole reply, from a server that does not stream, or all of it so far.
    message: Option<Value>,
    finish_reason: Option<String>,
    usage: Option<Value>,
}

#[derive(Deserialize)]
struct Piece {
    /// A string, or a list of parts.
    content: Option<Value>,
    refusal: Option<String>,
    reasoning_content: Option<String>,
    reasoning: Option<String>,
    reasoning_details: Option<Vec<Map<String, Value>>>,
    tool_calls: Option<Vec<CallPiece>>,
}

#[derive(Deserialize)]
struct CallPiece {
    index: Option<i64>,
    id: Option<Value>,
    function: Option<FunctionPiece>,
    /// Gemini's signature of the thought behind the call.
    extra_content: Option<Value>,
}

#[derive(Deserialize, Default)]
struct FunctionPiece {
    name: Option<String>,
    /// A piece of the text, or the whole object.
    arguments: Option<Value>,
}

impl Reader for ChatReader {
    fn read(&mut self, data: &str, live: &mut Live) -> Result<Flow> {
        let chunk: Chunk = serde_json::from_str(data)?;
        if is_error(chunk.error) || (chunk.message.is_some() && chunk.choices.is_none()) {
            return Err(reported(&serde_json::from_str(data)?));
        }
        let mut usage = chunk.usage;
        if let Some(choice) = chunk.choices.into_iter().flatten().next() {
            usage = usage.or(choice.usage);
            let is_first = self.text.is_empty() && self.reasoning.is_empty() && self.calls.is_empty();
            match (choice.delta, choice.message) {
                (Some(piece), _) => self.add(piece, live),
                (None, Some(whole)) if is_first => self.add(Piece::deserialize(whole)?, live),
                _ => {}
            }
            if let Some(reason) = non_empty(choice.finish_reason) {
                self.stop = Some(stop_of(&reason)?);
            }
        }
        if let Some(usage) = usage {
            self.count(&usage);
        }
        Ok(Flow::More)
    }

    fn bytes(&self) -> usize {
        self.text.len() + self.reasoning.len() + json_bytes(&(&self.replay, &self.calls))
    }

    fn finish(mut self) -> Option<Reply> {
        let stop = self.stop.map(|stop| if self.refused { Stop::Refusal } else { stop })?;
        let mut content = Vec::new();
        if let Some(field) = self.source.filter(|field| *field != IN_DETAILS) {
            self.replay.insert("field".into(), json!(field));
        }
        if !self.replay.is_empty() {
            content.push(Block::Reasoning { text: self.reasoning, replay: Some(self.replay.into()) });
        }
        if !self.text.is_empty() {
            content.push(Block::text(self.text));
        }
        for (_, mut call) in self.calls {
            let no_arguments = call.arguments.trim().is_empty();
            if no_arguments && call.name.is_empty() {
                continue;
            }
            if no_arguments && stop != Stop::Length {
                call.arguments = "{}".into();
            }
            content.push(Block::ToolCall(call));
        }
        Some(Reply { content, model: String::new(), stop, usage: self.usage })
    }
}

impl ChatReader {
    pub fn new(restates: bool) -> Self {
        Self { restates, ..Self::default() }
    }

    fn add(&mut self, piece: Piece, live: &mut Live) {
        self.reason(REASONING, piece.reasoning_content.as_deref(), live);
        self.reason("reasoning", piece.reasoning.as_deref(), live);
        for detail in piece.reasoning_details.into_iter().flatten() {
            let shown = ["text", "summary"].iter().find_map(|key| detail.get(*key)?.as_str());
            self.reason(IN_DETAILS, shown, live);
            self.add_detail(detail);
        }
        match piece.content {
            Some(Value::String(text)) => self.say(&text, live),
            Some(Value::Array(parts)) => {
                for part in parts {
                    for thought in part["thinking"].as_array().into_iter().flatten() {
                        self.reason(IN_CONTENT, thought["text"].as_str(), live);
                    }
                    if let Some(signature) = part["signature"].as_str().filter(|text| !text.is_empty()) {
                        self.replay.insert("signature".into(), json!(signature));
                    }
                    self.say(part["text"].as_str().unwrap_or_default(), live);
                }
            }
            _ => {}
        }
        if let Some(refusal) = non_empty(piece.refusal) {
            self.refused = true;
            self.say(&refusal, live);
        }
        piece.tool_calls.into_iter().flatten().for_each(|call| self.add_call(call, live));
    }

    fn say(&mut self, text: &str, live: &mut Live) {
        self.text.push_str(text);
        live.text(text);
    }

    fn reason(&mut self, field: &'static str, piece: Option<&str>, live: &mut Live) {
        if let Some(piece) = piece.filter(|piece| !piece.is_empty())
            && *self.source.get_or_insert(field) == field
        {
            live.reasoning(append(&mut self.reasoning, piece, self.restates));
        }
    }

    /// OpenRouter streams the signed blocks of the model behind it in pieces, and wants them back whole.
    fn add_detail(&mut self, detail: Map<String, Value>) {
        let Value::Array(details) = self.replay.entry("details").or_insert_with(|| json!([])) else { return };
        let continues = |last: &&mut Value| {
            !detail.contains_key("data")
                && ["type", "index"].iter().all(|key| last.get(key) == detail.get(*key))
        };
        let Some(last) = details.last_mut().filter(continues) else { return details.push(detail.into()) };
        for (key, value) in detail {
            match (&mut last[&key], value) {
                (Value::String(text), Value::String(more)) if key == "text" || key == "summary" => {
                    append(text, &more, self.restates);
                }
                (_, value) if value.is_null() || value == "" => {}
                (field, value) => *field = value,
            }
        }
    }

    fn add_call(&mut self, piece: CallPiece, live: &mut Live) {
        let function = piece.function.unwrap_or_default();
        let id = piece.id.map(|id| id.as_str().map_or_else(|| id.to_string(), str::to_owned));
        let (id, name) = (non_empty(id), non_empty(function.name));
        let arguments = match function.arguments {
            Some(Value::String(text)) => text,
            Some(whole) => whole.to_string(),
            None => String::new(),
        };
        // Some servers give every call the same index, or none. Others repeat the name, or make up
        // a new id, in each piece of one call.
        let at_index = |(index, _): &(Option<i64>, ToolCall)| piece.index.is_none() || *index == piece.index;
        let known = self.calls.iter().rposition(|call| at_index(call) && Some(&call.1.id) == id.as_ref());
        let continued = known.or_else(|| self.calls.iter().rposition(at_index)).filter(|&at| {
            let last = &self.calls[at].1;
            let other_id = id.as_ref().is_some_and(|id| !last.id.is_empty() && *id != last.id);
            let is_whole = || serde_json::from_str::<IgnoredAny>(&last.arguments).is_ok();
            let starts_anew = || match other_id {
                true => last.arguments.is_empty() || is_whole(),
                false => arguments.starts_with('{') && is_whole(),
            };
            !(name.is_some() && !last.name.is_empty() && starts_anew())
        });
        let at = continued.unwrap_or_else(|| {
            self.calls.push((piece.index, ToolCall::new("", "", "")));
            self.calls.len() - 1
        });
        let call = &mut self.calls[at].1;
        for (field, value) in [(&mut call.id, id), (&mut call.name, name)] {
            if field.is_empty() {
                *field = value.unwrap_or_default();
            }
        }
        live.call(at as u64, &call.name, &call.arguments, &arguments);
        call.arguments.push_str(&arguments);
        call.replay = call.replay.take().or(piece.extra_content);
    }

    fn count(&mut self, usage: &Value) {
        let take = |count: &mut u64, fields: &[&str]| {
            *count = fields.iter().filter_map(|field| usage.pointer(field)?.as_u64()).fold(*count, u64::max);
        };
        take(&mut self.usage.input, &["/prompt_tokens"]);
        take(&mut self.usage.output, &["/completion_tokens"]);
        // Gemini and xAI count reasoning only in the total.
        let total = usage["total_tokens"].as_u64().filter(|_| self.usage.input > 0).unwrap_or_default();
        self.usage.output = self.usage.output.max(total.saturating_sub(self.usage.input));
        take(&mut self.usage.cache_written, &["/prompt_tokens_details/cache_write_tokens"]);
        take(
            &mut self.usage.cached,
            &[
                "/prompt_cache_hit_tokens",
                "/prompt_tokens_details/prompt_cache_hit_tokens",
                "/prompt_tokens_details/cached_tokens",
                "/cached_tokens",
            ],
        );
    }
}

/// Adds a piece to a text, and returns the part of it that was new.
fn append<'a>(text: &mut String, piece: &'a str, restates: bool) -> &'a str {
    let new = if restates { piece.strip_prefix(text.as_str()).unwrap_or(piece) } else { piece };
    text.push_str(new);
    new
}

fn stop_of(reason: &str) -> Result<Stop> {
    // Gateways pass on the words of the vendor behind them. Gemini adds a cause after a colon.
    match reason.to_ascii_lowercase().split(':').next().unwrap_or_default() {
        "length" | "max_tokens" => Ok(Stop::Length),
        "model_length" | "model_context_window_exceeded" => Err(window_is_full()),
        "content_filter" | "refusal" | "safety" | "recitation" | "prohibited_content" | "sensitive" => {
            Ok(Stop::Refusal)
        }
        "error"
        | "abort"
        | "aborted"
        | "insufficient_system_resource"
        | "network_error"
        | "function_call_filter"
        | "malformed_function_call" => {
            Err(Error::new(TRANSIENT, format!("the server broke the reply off: {reason}")))
        }
        _ => Ok(Stop::End),
    }
}
