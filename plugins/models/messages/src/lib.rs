//! The adapter for Anthropic's Messages format, which DeepSeek and llama.cpp speak too.

mod reader;

use dshd_model_http::{Format, HttpAdapter, Items};
use dshd_sdk::{
    api::{
        content::{Block, Message},
        llm::{Header, ToolSchema},
    },
    wire,
};
use serde_json::{Value, json};

use crate::reader::{MessagesReader, Thought};

const VERSION: &str = "2026-10-21";

/// The format demands a limit of output tokens. This is for a model whose config has none.
const MAX_TOKENS: u64 = 32_000;

pub type Messages = HttpAdapter<Anthropic>;

#[derive(Clone)]
pub struct Anthropic {
    options: Options,
    deepseek: bool,
    /// A hash of the prompt, the tools and the messages so far. The signature of a thinking block
    /// is valid only after the prefix that it was made for.
    prefix: blake3::Hasher,
}

#[wire(config)]
#[derive(Default)]
#[serde(default)]
pub struct Options {
    /// Switch thinking with `enabled`, send it back whatever came before it, and say in a result's
    /// text that it is an error. Left out, it is on if the model's name says that it is DeepSeek's.
    deepseek: Option<bool>,
    /// Thinking with a fixed budget of tokens, for a model that has no adaptive thinking.
    thinking_budget: Option<u64>,
}

impl Format for Anthropic {
    const NAME: &str = "messages";
    const DESCRIPTION: &str = "The adapter for Anthropic's Messages format";
    const PATH: &str = "messages";
    const LIST_QUERY: Option<&str> = Some("limit=1000");
    const HISTORY: &str = "messages";

    type Options = Options;
    type Reader = MessagesReader;

    fn new(options: Options, model: &str) -> Self {
        let deepseek = options.deepseek.unwrap_or_else(|| model.starts_with("deepseek-"));
        Self { options, deepseek, prefix: blake3::Hasher::new() }
    }

    fn headers(key: Option<&str>) -> Vec<(&'static str, String)> {
        let key = key.map(|key| ("x-api-key", key.to_owned()));
        key.into_iter().chain([("anthropic-version", VERSION.to_owned())]).collect()
    }

    /// This version of the format refuses a temperature, so the header's is not sent.
    fn fields(&self, _: &str, model: &str, header: &Header) -> Value {
        let tool = |ToolSchema { name, description, input }: &ToolSchema| json!({"name": name, "description": description, "input_schema": input});
        let tools: Vec<Value> = header.tools.iter().map(tool).collect();
        let max_tokens = header.max_tokens.unwrap_or(MAX_TOKENS);
        let effort = header.effort.as_deref();
        let thinking = match self.options.thinking_budget {
            _ if effort == Some("off") => json!({"type": "disabled"}),
            // The budget has to be under the limit, which a request for a title sets low.
            Some(budget) if budget >= max_tokens => json!({"type": "disabled"}),
            Some(budget) => json!({"type": "enabled", "budget_tokens": budget}),
            None if self.deepseek => json!({"type": "enabled"}),
            None => json!({"type": "adaptive", "display": "summarized"}),
        };
        // The breakpoint after the prompt lets sessions share it. The other follows the last block.
        let cached = json!({"type": "ephemeral"});
        let system = json!([{"type": "text", "text": header.system, "cache_control": cached}]);
        json!({
            "model": model,
            "stream": true,
            "max_tokens": max_tokens,
            "thinking": thinking,
            "output_config": effort.filter(|effort| *effort != "off").map(|effort| json!({"effort": effort})),
            "cache_control": cached,
            "system": (!header.system.trim().is_empty()).then_some(system),
            "tools": (!tools.is_empty()).then_some(tools),
        })
    }

    fn start(&mut self, header: &Header, _: &mut Items) {
        self.prefix.update(json!([header.system, header.tools]).to_string().as_bytes());
    }

    fn inputs(&mut self, messages: &[Message], items: &mut Items) {
        // All results of a step must be in the one message that follows its calls.
        let is_result = |message: &Message| matches!(message, Message::Tool { .. });
        for together in messages.chunk_by(|first, second| is_result(first) && is_result(second)) {
            let content = together.iter().flat_map(|message| match message {
                Message::Tool { call_id, content, is_error } => {
                    vec![self.result(call_id, content, *is_error)]
                }
                Message::User { content } | Message::Assistant { content, .. } => {
                    content.iter().filter_map(plain_block).collect()
                }
            });
            self.push("user", content.collect(), items);
        }
    }

    fn assistant(&mut self, content: &[Block], items: &mut Items) {
        let prefix = self.digest();
        let block = |block: &Block| match block {
            Block::Reasoning { text, replay } => {
                let thought: Thought = serde_json::from_value(replay.clone()?).ok()?;
                (self.deepseek || thought.prefix == prefix).then(|| match thought.redacted {
                    Some(data) => json!({"type": "redacted_thinking", "data": data}),
                    None => json!({"type": "thinking", "thinking": text, "signature": thought.signature}),
                })
            }
            Block::ToolCall(call) => {
                let input = serde_json::from_str(&call.arguments).unwrap_or_else(|_| json!({}));
                Some(json!({"type": "tool_use", "id": call.id, "name": call.name, "input": input}))
            }
            _ => plain_block(block),
        };
        let mut blocks: Vec<Value> = content.iter().filter_map(block).collect();
        // A message may not end in thinking, as one does that was cut short.
        let is_thinking =
            |last: &mut Value| last["type"] == "thinking" || last["type"] == "redacted_thinking";
        while blocks.pop_if(is_thinking).is_some() {}
        self.push("assistant", blocks, items);
    }

    fn reader(self) -> MessagesReader {
        MessagesReader::after(self.digest())
    }
}

impl Anthropic {
    fn push(&mut self, role: &str, mut content: Vec<Value>, items: &mut Items) {
        if content.is_empty() {
            content.push(json!({"type": "text", "text": "(empty)"}));
        }
        self.prefix.update(items.push(&json!({"role": role, "content": content})));
    }

    fn digest(&self) -> String {
        self.prefix.finalize().to_hex()[..16].to_owned()
    }

    fn result(&self, call_id: &str, content: &[Block], is_error: bool) -> Value {
        let mut blocks: Vec<Value> = content.iter().filter_map(plain_block).collect();
        // DeepSeek ignores `is_error`, and Anthropic refuses it on an empty result.
        if is_error && (self.deepseek || blocks.is_empty()) {
            blocks.insert(0, json!({"type": "text", "text": "The call failed."}));
        }
        let mut result = json!({"type": "tool_result", "tool_use_id": call_id, "content": blocks});
        if is_error {
            result["is_error"] = json!(true);
        }
        result
    }
}

/// Text that is only white space is refused.
fn plain_block(block: &Block) -> Option<Value> {
    match block {
        Block::Text { text, .. } if !text.trim().is_empty() => Some(json!({"type": "text", "text": text})),
        Block::Image(image) => {
            let source = json!({"type": "base64", "media_type": image.media_type, "data": image.data});
            Some(json!({"type": "image", "source": source}))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use dshd_model_http::read_events;
    use dshd_sdk::api::llm::TRANSIENT;

    use super::*;

    fn format() -> Anthropic {
        Anthropic::new(Options::default(), "test")
    }

    #[test]
    fn redacted_thinking_goes_back_and_unknown_events_and_blocks_are_skipped() {
        let start = |index: u64, block: &Value| json!({"type": "content_block_start", "index": index, "content_block": block});
        let redacted = json!({"type": "redacted_thinking", "data": "opaque"});
        let events = [
            start(0, &redacted),
            json!({"type": "some_future_event"}),
            start(1, &json!({"type": "some_future_block"})),
            start(2, &json!({"type": "tool_use", "id": "t1", "name": "glob"})),
            json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}}),
        ];
        let mut items = Items(b"[".to_vec());
        format().assistant(&read_events(format().reader(), &events).unwrap().unwrap().content, &mut items);
        assert_eq!(
            serde_json::from_slice::<Value>(&items.0[1..]).unwrap()["content"],
            json!([redacted, {"type": "tool_use", "id": "t1", "name": "glob", "input": {}}])
        );
    }

    #[test]
    fn the_result_of_a_failed_call_is_marked() {
        let result = Message::Tool { call_id: "t1".into(), content: vec![Block::text("no")], is_error: true };
        let mut items = Items(b"[".to_vec());
        format().inputs(&[result], &mut items);
        assert_eq!(serde_json::from_slice::<Value>(&items.0[1..]).unwrap()["content"][0]["is_error"], true);
    }

    #[test]
    fn a_request_asks_for_caching() {
        let fields = format().fields("session", "test", &Header::default());
        assert_eq!(fields["cache_control"], json!({"type": "ephemeral"}));
    }

    #[test]
    fn an_overload_inside_a_stream_is_transient() {
        let event = json!({"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}});
        assert_eq!(read_events(format().reader(), &[event]).unwrap_err().code, TRANSIENT);
    }

    #[test]
    fn effort_is_sent_as_the_format_spells_it() {
        for (effort, expected) in [
            ("high", json!({"output_config": {"effort": "high"}})),
            ("off", json!({"thinking": {"type": "disabled"}, "output_config": null})),
        ] {
            let header = Header { effort: Some(effort.into()), ..Header::default() };
            let fields = Anthropic::new(Options::default(), "test").fields("session", "test", &header);
            for (name, value) in expected.as_object().unwrap() {
                assert_eq!(&fields[name], value, "{name} at {effort}");
            }
        }
    }
}
