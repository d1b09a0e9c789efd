//! The adapter for Ollama's own API. Unlike its `/v1`, that one takes a window, refuses a prompt that is
//! too long, and keeps the model's own temperature. `llm` puts the window in the endpoint's `body`.

mod reader;

use std::collections::HashMap;

use dshd_model_http::{Format, HttpAdapter, Items};
use dshd_sdk::{
    api::{
        content::{Block, Message, calls_of, text_of},
        llm::{Header, ToolSchema},
    },
    wire,
};
use serde_json::{Map, Value, json};

use crate::reader::OllamaReader;

pub type Ollama = HttpAdapter<Native>;

#[derive(Clone)]
pub struct Native {
    /// The tool of each call in the model's last message, by its id. Templates show a result under that name.
    tools: HashMap<String, String>,
}

#[wire(config)]
pub struct Options {}

impl Format for Native {
    const NAME: &str = "ollama";
    const DESCRIPTION: &str = "The adapter for Ollama's own API";
    /// The base URL ends in `/v1` as any other does, and the list of models is there.
    const PATH: &str = "../api/chat";
    const HISTORY: &str = "messages";
    const LINES: bool = true;

    type Options = Options;
    type Reader = OllamaReader;

    fn new(_: Options, _: &str) -> Self {
        Self { tools: HashMap::new() }
    }

    fn fields(&self, _: &str, model: &str, header: &Header) -> Value {
        let tool = |ToolSchema { name, description, input }: &ToolSchema| json!({"type": "function", "function": {"name": name, "description": description, "parameters": input}});
        let tools: Vec<Value> = header.tools.iter().map(tool).collect();
        let think = header.effort.as_deref().map(|effort| match effort {
            "off" => json!(false),
            "low" | "medium" | "high" => json!(effort),
            "minimal" => json!("low"),
            "xhigh" | "max" => json!("high"),
            _ => json!(true),
        });
        let mut options = Map::new();
        options.extend(header.max_tokens.map(|tokens| ("num_predict".to_owned(), json!(tokens))));
        options.extend(header.temperature.map(|value| ("temperature".to_owned(), json!(value))));
        json!({
            "model": model,
            "stream": true,
            // With either on, Ollama drops the oldest part of what does not fit, and says nothing.
            "truncate": false,
            "shift": false,
            "think": think,
            "options": options,
            "tools": (!tools.is_empty()).then_some(tools),
        })
    }

    fn start(&mut self, header: &Header, items: &mut Items) {
        if !header.system.is_empty() {
            items.push(&json!({"role": "system", "content": header.system}));
        }
    }

    fn inputs(&mut self, messages: &[Message], items: &mut Items) {
        for message in messages {
            let (mut sent, content) = match message {
                Message::User { content } => (json!({"role": "user"}), content),
                Message::Tool { call_id, content, .. } => {
                    let name = self.tools.get(call_id).map_or("", String::as_str);
                    (json!({"role": "tool", "tool_call_id": call_id, "tool_name": name}), content)
                }
                Message::Assistant { .. } => continue,
            };
            sent["content"] = text_of(content).into();
            let images = content.iter().filter_map(|block| match block {
                Block::Image(image) => image.data.as_deref().map(Value::from),
                _ => None,
            });
            add_list(&mut sent, "images", images.collect());
            items.push(&sent);
        }
    }

    fn assistant(&mut self, content: &[Block], items: &mut Items) {
        let mut sent = json!({"role": "assistant", "content": text_of(content)});
        for block in content {
            if let Block::Reasoning { text, .. } = block {
                sent["thinking"] = json!(text);
            }
        }
        let calls = calls_of(content).enumerate().map(|(index, call)| {
            let arguments: Map<String, Value> = serde_json::from_str(&call.arguments).unwrap_or_default();
            json!({"id": call.id, "function": {"index": index, "name": call.name, "arguments": arguments}})
        });
        add_list(&mut sent, "tool_calls", calls.collect());
        self.tools = calls_of(content).map(|call| (call.id.clone(), call.name.clone())).collect();
        items.push(&sent);
    }

    fn reader(self) -> OllamaReader {
        OllamaReader::default()
    }
}

fn add_list(message: &mut Value, field: &str, list: Vec<Value>) {
    if !list.is_empty() {
        message[field] = list.into();
    }
}

#[cfg(test)]
mod tests {
    use dshd_model_http::read_events;
    use dshd_sdk::api::{
        content::Image,
        llm::{OVERFLOW, Stop, TRANSIENT},
    };

    use super::*;

    fn said(message: Value) -> Value {
        json!({"message": message, "done": false})
    }

    #[test]
    fn a_reply_goes_back_as_it_came_and_a_result_has_its_tools_name_and_its_images() {
        let call =
            json!({"id": "c1", "function": {"index": 0, "name": "look", "arguments": {"z": 1, "a": [2]}}});
        let events = [
            said(json!({"content": "", "thinking": "Hm"})),
            said(json!({"content": "", "thinking": "m."})),
            said(json!({"content": "Wait."})),
            said(json!({"content": "", "tool_calls": [call]})),
            json!({"done": true, "done_reason": "stop", "prompt_eval_count": 70, "eval_count": 7}),
        ];
        let reply = read_events(OllamaReader::default(), &events).unwrap().unwrap();
        assert_eq!((reply.stop, reply.usage.input, reply.usage.output), (Stop::End, 70, 7));

        let (mut format, mut items) = (Native::new(Options {}, "m"), Items(b"[".to_vec()));
        format.assistant(&reply.content, &mut items);
        let image = Block::Image(Image::new("image/png").with_data("AAAA".to_owned()));
        let content = vec![Block::text("a picture"), image];
        format.inputs(&[Message::Tool { call_id: "c1".into(), content, is_error: false }], &mut items);
        items.0.push(b']');
        assert_eq!(
            serde_json::from_slice::<Value>(&items.0).unwrap(),
            json!([
                {"role": "assistant", "content": "Wait.", "thinking": "Hmm.", "tool_calls": [call]},
                {"role": "tool", "tool_call_id": "c1", "tool_name": "look", "content": "a picture", "images": ["AAAA"]},
            ])
        );
    }

    #[test]
    fn the_last_line_gives_a_reason_to_stop_or_an_error_or_leaves_the_reply_unfinished() {
        for (last, expected) in [
            (json!({"done": true, "done_reason": "length"}), Ok(Some(Stop::Length))),
            (said(json!({"content": "more"})), Ok(None)),
            (json!({"error": "the input length exceeds the context length", "status": 400}), Err(OVERFLOW)),
            (json!({"error": "the runner has stopped"}), Err(TRANSIENT)),
        ] {
            let found = read_events(OllamaReader::default(), &[said(json!({"content": "half"})), last]);
            assert_eq!(
                found.map(|reply| reply.map(|reply| reply.stop)).map_err(|error| error.code),
                expected
            );
        }
    }

    #[test]
    fn effort_is_sent_as_one_of_the_values_that_ollama_takes_and_sampling_is_left_to_the_model() {
        for (effort, think) in [
            (None, Value::Null),
            (Some("off"), json!(false)),
            (Some("low"), json!("low")),
            (Some("on"), json!(true)),
        ] {
            let header = Header { effort: effort.map(String::from), ..Header::default() };
            let fields = Native::new(Options {}, "m").fields("session", "m", &header);
            assert_eq!((&fields["think"], &fields["options"]), (&think, &json!({})));
        }
    }
}
