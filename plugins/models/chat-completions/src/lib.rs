//! The adapter for chat-completions servers: DeepSeek, llama.cpp, vLLM, Ollama, most gateways.

mod reader;
#[cfg(test)]
mod tests;
mod thinking;

use dshd_model_http::{
    Format, HttpAdapter, Items, MAX_TOKENS, data_url, has_images, images_of_result, is_deepseek,
};
use dshd_sdk::{
    api::{
        content::{Block, Message, calls_of, text_of},
        llm::{Endpoint, Header, Reasoning, ToolSchema},
    },
    wire,
};
use serde_json::{Value, json};

use crate::{
    reader::{ChatReader, IN_CONTENT, REASONING},
    thinking::Thinking,
};

/// Google's word for the signature of a call that Gemini did not make.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub type ChatCompletions = HttpAdapter<Chat>;

#[derive(Clone)]
pub struct Chat {
    options: Options,
    thinking: Thinking,
    reasoning: Option<Reasoning>,
    /// Every assistant message gets `reasoning_content`: the server demands it, or has sent it.
    reasons: bool,
    caches: bool,
}

#[wire(config)]
#[derive(Default)]
#[serde(default)]
pub struct Options {
    /// Short for `thinking = "type"` and `always_reasoning`. If neither it nor `thinking` is set, it is on
    /// for a model with a name of DeepSeek's API.
    deepseek: Option<bool>,
    /// The fields that switch thinking.
    thinking: Option<Thinking>,
    /// Send `reasoning_content` on every assistant message.
    always_reasoning: bool,
    /// Ask for reasoning outside the text, and keep what is restated once.
    reasoning_split: bool,
    /// Give a step that Gemini did not sign the stand-in for a signature.
    thought_signatures: bool,
    /// Ask for prompt caching for the models whose names start with one of these.
    cache_control: Vec<String>,
    /// Name the limit of output tokens `max_completion_tokens`, as OpenAI wants.
    max_completion_tokens: bool,
    /// Join the user's consecutive messages, for a chat template that wants roles to alternate.
    alternate: bool,
    /// Never send reasoning back.
    drop_reasoning: bool,
}

impl Format for Chat {
    const NAME: &str = "chat-completions";
    const DESCRIPTION: &str = "The adapter for chat-completions servers";
    const PATH: &str = "chat/completions";
    const HISTORY: &str = "messages";
    const DEFAULT_MAX_TOKENS: u64 = MAX_TOKENS;

    type Options = Options;
    type Reader = ChatReader;

    fn new(options: Options, model: &str) -> Self {
        let deepseek = options.deepseek.unwrap_or_else(|| options.thinking.is_none() && is_deepseek(model));
        Self {
            thinking: options.thinking.unwrap_or(if deepseek { Thinking::Type } else { Thinking::Effort }),
            reasoning: None,
            reasons: deepseek || options.always_reasoning,
            caches: options.cache_control.iter().any(|start| model.starts_with(start)),
            options,
        }
    }

    fn fit_to(&mut self, endpoint: &Endpoint) {
        self.reasoning = endpoint.reasoning.clone();
    }

    fn fields(&self, _: &str, model: &str, header: &Header) -> Value {
        let tool = |ToolSchema { name, description, input }: &ToolSchema| json!({"type": "function", "function": {"name": name, "description": description, "parameters": input}});
        let tools: Vec<Value> = header.tools.iter().map(tool).collect();
        let limit = if self.options.max_completion_tokens { "max_completion_tokens" } else { "max_tokens" };
        let mut fields = json!({
            "model": model,
            "stream": true,
            "stream_options": {"include_usage": true},
            limit: header.max_tokens,
            "temperature": header.temperature,
            "reasoning_split": self.options.reasoning_split.then_some(true),
            // At the top it follows the last message, so no earlier message has to change.
            "cache_control": self.caches.then(|| json!({"type": "ephemeral"})),
        });
        if let Some(effort) = &header.effort {
            self.thinking.write(effort, self.reasoning.as_ref(), &mut fields);
        }
        if !tools.is_empty() {
            fields["tools"] = tools.into();
        }
        fields
    }

    fn start(&mut self, header: &Header, items: &mut Items) {
        if !header.system.is_empty() {
            // This breakpoint lets sessions share the prompt and the tools.
            let cached =
                || json!([{"type": "text", "text": header.system, "cache_control": {"type": "ephemeral"}}]);
            let content = if self.caches { cached() } else { json!(header.system) };
            items.push(&json!({"role": "system", "content": content}));
        }
    }

    fn inputs(&mut self, messages: &[Message], items: &mut Items) {
        // A tool's message holds text only, so its images follow the results, as the user's.
        let (mut images, mut said) = (Vec::new(), Vec::new());
        for message in messages {
            match message {
                Message::Tool { call_id, content, .. } => {
                    items
                        .push(&json!({"role": "tool", "tool_call_id": call_id, "content": text_of(content)}));
                    images.extend(images_of_result(call_id, content));
                }
                Message::User { content } => said.push(content.as_slice()),
                Message::Assistant { .. } => {}
            }
        }
        if !images.is_empty() {
            said.insert(0, &images);
        }
        for together in said.chunk_by(|_, _| self.options.alternate) {
            items.push(&json!({"role": "user", "content": user_content(&together.concat())}));
        }
    }

    fn assistant(&mut self, content: &[Block], items: &mut Items) {
        let mut message = json!({"role": "assistant", "content": text_of(content)});
        if !self.options.drop_reasoning {
            self.add_reasoning(content, &mut message);
        }
        let calls = calls_of(content).map(|call| {
            let function = json!({"name": call.name, "arguments": call.arguments});
            let mut sent = json!({"id": call.id, "type": "function", "function": function});
            if let Some(extra) = &call.replay {
                sent["extra_content"] = extra.clone();
            }
            sent
        });
        let mut calls: Vec<Value> = calls.collect();
        // Gemini signs only the first call of a step, and refuses a step with no signature.
        if let Some(first) = calls.first_mut().filter(|_| self.options.thought_signatures)
            && first.get("extra_content").is_none()
        {
            first["extra_content"] = json!({"google": {"thought_signature": NO_SIGNATURE}});
        }
        if !calls.is_empty() {
            message["tool_calls"] = calls.into();
        }
        items.push(&message);
    }

    fn reader(self) -> ChatReader {
        ChatReader::new(self.options.reasoning_split)
    }
}

impl Chat {
    /// Reasoning goes back where it came from, since some servers refuse every other field.
    fn add_reasoning(&mut self, content: &[Block], message: &mut Value) {
        for block in content {
            let Block::Reasoning { text, replay } = block else { continue };
            let Some(replay) = replay else {
                // Its field was not logged. A reply that was stopped has no calls, and can do without it.
                if self.reasons || calls_of(content).next().is_some() {
                    self.reasons = true;
                    message[REASONING] = json!(text);
                }
                continue;
            };
            match replay["field"].as_str() {
                Some(IN_CONTENT) => {
                    let mut thought =
                        json!({"type": "thinking", "thinking": [{"type": "text", "text": text}]});
                    if let Some(signature) = replay.get("signature") {
                        thought["signature"] = signature.clone();
                    }
                    let said = Some(text_of(content)).filter(|said| !said.is_empty());
                    let said = said.map(|said| json!({"type": "text", "text": said}));
                    message["content"] = [thought].into_iter().chain(said).collect();
                }
                Some(field) => {
                    self.reasons |= field == REASONING;
                    message[field] = json!(text);
                }
                None => {}
            }
            if let Some(details) = replay.get("details") {
                message["reasoning_details"] = details.clone();
            }
        }
        if self.reasons && message.get(REASONING).is_none() {
            message[REASONING] = json!("");
        }
    }
}

/// A plain string where it can be, which is all that some servers take.
fn user_content(content: &[Block]) -> Value {
    if !has_images(content) {
        return text_of(content).into();
    }
    let part = |block: &Block| match block {
        Block::Text { text, .. } if !text.is_empty() => Some(json!({"type": "text", "text": text})),
        Block::Image(image) => Some(json!({"type": "image_url", "image_url": {"url": data_url(image)}})),
        _ => None,
    };
    content.iter().filter_map(part).collect()
}
