//! The adapter for Anthropic's Messages format, which DeepSeek and llama.cpp speak too.

mod reader;
#[cfg(test)]
mod tests;

use dshd_model_http::{
    EMPTY, Format, HttpAdapter, Items, MAX_TOKENS, images_of_result, is_deepseek, thinking_budget,
};
use dshd_sdk::{
    api::{
        content::{Block, Message},
        llm::{Endpoint, Header, ReasoningKind, ToolSchema},
    },
    wire,
};
use serde_json::{Value, json};

use crate::reader::{MessagesReader, Thought};

const VERSION: &str = "2026-10-21";

/// The smallest budget for thinking that the format takes.
const LEAST_BUDGET: u64 = 1024;

pub type Messages = HttpAdapter<Anthropic>;

#[derive(Clone)]
pub struct Anthropic {
    options: Options,
    deepseek: bool,
    reasoning: Option<ReasoningKind>,
    /// The format demands a limit of output tokens. This is for a header that has none.
    max_tokens: u64,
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
    const DEFAULT_MAX_TOKENS: u64 = MAX_TOKENS;

    type Options = Options;
    type Reader = MessagesReader;

    fn new(options: Options, model: &str) -> Self {
        let deepseek = options.deepseek.unwrap_or_else(|| is_deepseek(model));
        Self { options, deepseek, reasoning: None, max_tokens: MAX_TOKENS, prefix: blake3::Hasher::new() }
    }

    fn fit_to(&mut self, endpoint: &Endpoint) {
        self.reasoning = endpoint.reasoning.as_ref().map(|reasoning| reasoning.kind);
        self.max_tokens = endpoint.output_limit.map_or(MAX_TOKENS, |limit| limit.min(MAX_TOKENS));
    }

    fn headers(key: Option<&str>) -> Vec<(&'static str, String)> {
        let key = key.map(|key| ("x-api-key", key.to_owned()));
        key.into_iter().chain([("anthropic-version", VERSION.to_owned())]).collect()
    }

    /// This version of the format refuses a temperature, so the header's is not sent.
    fn fields(&self, _: &str, model: &str, header: &Header) -> Value {
        let tool = |ToolSchema { name, description, input }: &ToolSchema| json!({"name": name, "description": description, "input_schema": input});
        let tools: Vec<Value> = header.tools.iter().map(tool).collect();
        let max_tokens = header.max_tokens.unwrap_or(self.max_tokens);
        let level = header.effort.as_deref().filter(|effort| *effort != "off" && self.has_levels());
        // The breakpoint after the prompt lets sessions share it. The other follows the last block.
        let cached = json!({"type": "ephemeral"});
        let system = json!([{"type": "text", "text": header.system, "cache_control": cached}]);
        json!({
            "model": model,
            "stream": true,
            "max_tokens": max_tokens,
            "thinking": self.thinking(header.effort.as_deref(), max_tokens),
            "output_config": level.map(|level| json!({"effort": level})),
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
            // A failed result may hold only text, so its images follow the results.
            let images = together.iter().flat_map(|message| match message {
                Message::Tool { call_id, content, is_error: true } => images_of_result(call_id, content),
                _ => Vec::new(),
            });
            let content = content.chain(images.filter_map(|block| plain_block(&block))).collect();
            self.push("user", content, items);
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
    fn has_levels(&self) -> bool {
        matches!(self.reasoning, None | Some(ReasoningKind::Effort | ReasoningKind::Adaptive))
    }

    fn thinking(&self, effort: Option<&str>, max_tokens: u64) -> Value {
        let budget = match self.options.thinking_budget {
            _ if effort == Some("off") => return json!({"type": "disabled"}),
            Some(budget) => budget,
            None if self.reasoning == Some(ReasoningKind::None) => return Value::Null,
            None if self.deepseek => return json!({"type": "enabled"}),
            None if self.has_levels() => return json!({"type": "adaptive", "display": "summarized"}),
            None => thinking_budget(effort).min(max_tokens / 4 * 3).max(LEAST_BUDGET),
        };
        // The budget has to be under the limit, which a side request may set low.
        match budget < max_tokens {
            true => json!({"type": "enabled", "budget_tokens": budget}),
            false => json!({"type": "disabled"}),
        }
    }

    fn push(&mut self, role: &str, mut content: Vec<Value>, items: &mut Items) {
        if content.is_empty() {
            content.push(json!({"type": "text", "text": EMPTY}));
        }
        self.prefix.update(items.push(&json!({"role": role, "content": content})));
    }

    fn digest(&self) -> String {
        self.prefix.finalize().to_hex()[..16].to_owned()
    }

    fn result(&self, call_id: &str, content: &[Block], is_error: bool) -> Value {
        let allowed = content.iter().filter(|block| !is_error || !matches!(block, Block::Image(_)));
        let mut blocks: Vec<Value> = allowed.filter_map(plain_block).collect();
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
