//! The adapter for OpenAI's Responses format. The server stores nothing: each request replays the items.

mod reader;

use dshd_model_http::{Format, HttpAdapter, Items, data_url, has_images};
use dshd_sdk::{
    api::{
        content::{Block, Message, text_of},
        llm::{Header, ToolSchema},
    },
    wire,
};
use serde_json::{Value, json};

use crate::reader::ResponsesReader;

pub type Responses = HttpAdapter<OpenAi>;

#[derive(Clone)]
pub struct OpenAi(Options);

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
        Self(options)
    }

    fn fields(&self, session: &str, model: &str, header: &Header) -> Value {
        // Strict schemas can have no optional arguments.
        let tool = |ToolSchema { name, description, input }: &ToolSchema| json!({"type": "function", "name": name, "description": description, "parameters": input, "strict": false});
        let tools: Vec<Value> = header.tools.iter().map(tool).collect();
        // A model that does not reason refuses this field, so it is sent only if something is asked.
        let mut reasoning = Value::Null;
        if let Some(effort) = header.effort.as_deref() {
            reasoning["effort"] = json!(if effort == "off" { "none" } else { effort });
        }
        if let Some(summary) = &self.0.summary {
            reasoning["summary"] = json!(summary);
        }
        json!({
            "model": model,
            "stream": true,
            "store": false,
            "include": ["reasoning.encrypted_content"],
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

#[cfg(test)]
mod tests {
    use dshd_model_http::read_events;
    use dshd_sdk::api::llm::{Stop, TRANSIENT};

    use super::*;

    #[test]
    fn the_text_of_a_reply_that_was_cut_short_is_kept() {
        let end = json!({"incomplete_details": {"reason": "max_output_tokens"}, "output": []});
        let events = [
            json!({"type": "response.output_text.delta", "delta": "half a"}),
            json!({"type": "response.incomplete", "response": end}),
        ];
        let reply = read_events(ResponsesReader::default(), &events).unwrap().unwrap();
        assert_eq!((reply.stop, reply.content), (Stop::Length, vec![Block::text("half a")]));
    }

    #[test]
    fn a_server_error_inside_a_stream_is_transient() {
        let response = json!({"error": {"code": "server_error", "message": "Oops"}});
        let event = json!({"type": "response.failed", "response": response});
        assert_eq!(read_events(ResponsesReader::default(), &[event]).unwrap_err().code, TRANSIENT);
    }

    #[test]
    fn effort_is_sent_as_the_format_spells_it() {
        for (effort, expected) in [
            ("low", json!({"reasoning": {"effort": "low"}})),
            ("off", json!({"reasoning": {"effort": "none"}})),
        ] {
            let header = Header { effort: Some(effort.into()), ..Header::default() };
            let fields = OpenAi::new(Options::default(), "test").fields("session", "test", &header);
            for (name, value) in expected.as_object().unwrap() {
                assert_eq!(&fields[name], value, "{name} at {effort}");
            }
        }
    }
}
