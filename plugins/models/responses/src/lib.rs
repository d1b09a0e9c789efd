//! The adapter for OpenAI's Responses format. The server stores nothing: each request replays the items.

mod reader;
#[cfg(test)]
mod tests;

use dshd_model_http::{Format, HttpAdapter, Items, data_url, has_images};
use dshd_sdk::{
    api::{
        content::{Block, Message, text_of},
        llm::{Endpoint, Header, ReasoningKind, ToolSchema},
    },
    wire,
};
use serde_json::{Value, json};

use crate::reader::ResponsesReader;

pub type Responses = HttpAdapter<OpenAi>;

#[derive(Clone)]
pub struct OpenAi {
    options: Options,
    reasoning: Option<ReasoningKind>,
}

#[wire(config)]
#[derive(Default)]
#[serde(default)]
pub struct Options {
    /// Ask for a summary of the reasoning: `auto`, `concise` or `detailed`. Not every account may.
    summary: Option<String>,
}

impl Format for OpenAi {
    const NAME: &str = "responses";
    const DESCRIPTION: &str = "The adapter for OpenAI's Responses format";
    const PATH: &str = "responses";
    const HISTORY: &str = "input";

    type Options = Options;
    type Reader = ResponsesReader;

    fn new(options: Options, _: &str) -> Self {
        Self { options, reasoning: None }
    }

    fn fit_to(&mut self, endpoint: &Endpoint) {
        self.reasoning = endpoint.reasoning.as_ref().map(|reasoning| reasoning.kind);
    }

    fn fields(&self, session: &str, model: &str, header: &Header) -> Value {
        // Strict schemas can have no optional arguments.
        let tool = |ToolSchema { name, description, input }: &ToolSchema| json!({"type": "function", "name": name, "description": description, "parameters": input, "strict": false});
        let tools: Vec<Value> = header.tools.iter().map(tool).collect();
        // A model that does not reason refuses this field, so it is sent only if something is asked.
        let (mut reasoning, may_reason) = (Value::Null, self.reasoning != Some(ReasoningKind::None));
        match header.effort.as_deref() {
            Some("off") => reasoning["effort"] = json!("none"),
            Some(level) if self.reasoning != Some(ReasoningKind::Switch) => {
                reasoning["effort"] = json!(level)
            }
            _ => {}
        }
        if let Some(summary) = self.options.summary.as_ref().filter(|_| may_reason) {
            reasoning["summary"] = json!(summary);
        }
        json!({
            "model": model,
            "stream": true,
            "store": false,
            "include": may_reason.then_some(["reasoning.encrypted_content"]),
            "prompt_cache_key": session,
            "max_output_tokens": header.max_tokens,
            "temperature": header.temperature,
            "reasoning": reasoning,
            "instructions": (!header.system.is_empty()).then_some(&header.system),
            "tools": (!tools.is_empty()).then_some(tools),
        })
    }

    fn inputs(&mut self, messages: &[Message], items: &mut Items) {
        for message in messages {
            items.push(&match message {
                Message::Tool { call_id, content, .. } => {
                    let output = if has_images(content) { parts(content) } else { text_of(content).into() };
                    json!({"type": "function_call_output", "call_id": call_id, "output": output})
                }
                Message::User { content } | Message::Assistant { content, .. } => {
                    json!({"type": "message", "role": "user", "content": parts(content)})
                }
            });
        }
    }

    fn assistant(&mut self, content: &[Block], items: &mut Items) {
        // The server refuses reasoning that no item follows, and an item's id without its reasoning.
        let last = content.iter().rposition(|block| !matches!(block, Block::Reasoning { .. }));
        let content = &content[..last.map_or(0, |last| last + 1)];
        let with_ids = !content.iter().any(|block| matches!(block, Block::Reasoning { replay: None, .. }));
        for block in content {
            let (mut item, replay) = match block {
                Block::Reasoning { replay: Some(item), .. } if with_ids => (item.clone(), &None),
                Block::Text { text, replay } => {
                    let content = json!([{"type": "output_text", "text": text, "annotations": []}]);
                    (json!({"type": "message", "role": "assistant", "content": content}), replay)
                }
                Block::ToolCall(call) => {
                    let (id, name, arguments) = (&call.id, &call.name, &call.arguments);
                    (
                        json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments}),
                        &call.replay,
                    )
                }
                _ => continue,
            };
            for (field, value) in replay.iter().filter_map(Value::as_object).flatten() {
                if field != "id" || with_ids {
                    item[field] = value.clone();
                }
            }
            if item["type"] == "message" && item.get("id").is_some() {
                item["status"] = json!("completed");
            }
            items.push(&item);
        }
    }

    fn reader(self) -> ResponsesReader {
        ResponsesReader::default()
    }
}

fn parts(content: &[Block]) -> Value {
    let part = |block: &Block| match block {
        Block::Text { text, .. } => Some(json!({"type": "input_text", "text": text})),
        Block::Image(image) => {
            Some(json!({"type": "input_image", "image_url": data_url(image), "detail": "auto"}))
        }
        _ => None,
    };
    content.iter().filter_map(part).collect()
}
