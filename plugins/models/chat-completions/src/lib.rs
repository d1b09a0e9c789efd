//! The adapter for chat-completions servers: DeepSeek, llama.cpp, vLLM, Ollama, most gateways.

mod reader;

use dshd_model_http::{Format, HttpAdapter, Items, data_url, has_images};
use dshd_sdk::{
    api::{
        content::{Block, Message, calls_of, text_of},
        llm::{Header, ToolSchema},
    },
    wire,
};
use serde_json::{Value, json};

use crate::reader::{ChatReader, REASONING};

pub type ChatCompletions = HttpAdapter<Chat>;

#[derive(Clone)]
pub struct Chat {
    options: Options,
    deepseek: bool,
    /// The server has sent `reasoning_content`.
    reasons: bool,
}

#[wire(config)]
#[derive(Default)]
#[serde(default)]
pub struct Options {
    /// Send `thinking.type` with an effort, and `reasoning_content` on every assistant message.
    /// Left out, it is on if the model's name says that it is one of DeepSeek's.
    deepseek: Option<bool>,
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

    type Options = Options;
    type Reader = ChatReader;

    fn new(options: Options, model: &str) -> Self {
        let deepseek = options.deepseek.unwrap_or_else(|| model.starts_with("deepseek-"));
        Self { options, deepseek, reasons: false }
    }

    fn fields(&self, _: &str, model: &str, header: &Header) -> Value {
        let tool = |ToolSchema { name, description, input }: &ToolSchema| json!({"type": "function", "function": {"name": name, "description": description, "parameters": input}});
        let tools: Vec<Value> = header.tools.iter().map(tool).collect();
        let (thinking, effort) = match header.effort.as_deref() {
            Some("off") if self.deepseek => (Some("disabled"), None),
            Some("off") => (None, Some("none")),
            effort => (effort.filter(|_| self.deepseek).map(|_| "enabled"), effort),
        };
        let limit = if self.options.max_completion_tokens { "max_completion_tokens" } else { "max_tokens" };
        json!({
            "model": model,
            "stream": true,
            "stream_options": {"include_usage": true},
            limit: header.max_tokens,
            "temperature": header.temperature,
            "thinking": thinking.map(|kind| json!({"type": kind})),
            "reasoning_effort": effort,
            "tools": (!tools.is_empty()).then_some(tools),
        })
    }

    fn start(&mut self, header: &Header, items: &mut Items) {
        if !header.system.is_empty() {
            items.push(&json!({"role": "system", "content": header.system}));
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
                    if has_images(content) {
                        images.push(Block::text(format!("From the result of {call_id}:")));
                        images
                            .extend(content.iter().filter(|block| matches!(block, Block::Image(_))).cloned());
                    }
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
            for block in content {
                let Block::Reasoning { text, replay } = block else { continue };
                let replay = replay.as_ref().unwrap_or(&Value::Null);
                let field = replay["field"].as_str().unwrap_or(REASONING);
                self.reasons |= field == REASONING;
                message[field] = json!(text);
                if let Some(details) = replay.get("details") {
                    message["reasoning_details"] = details.clone();
                }
            }
            if (self.deepseek || self.reasons) && message.get(REASONING).is_none() {
                message[REASONING] = json!("");
            }
        }
        let calls = calls_of(content).map(|call| {
            let function = json!({"name": call.name, "arguments": call.arguments});
            let mut sent = json!({"id": call.id, "type": "function", "function": function});
            if let Some(extra) = &call.replay {
                sent["extra_content"] = extra.clone();
            }
            sent
        });
        let calls: Vec<Value> = calls.collect();
        if !calls.is_empty() {
            message["tool_calls"] = calls.into();
        }
        items.push(&message);
    }

    fn reader(self) -> ChatReader {
        ChatReader::default()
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

#[cfg(test)]
mod tests {
    use dshd_model_http::read_events;
    use dshd_sdk::api::llm::{REFUSED, Stop, TRANSIENT, Usage};

    use super::*;

    fn delta(delta: Value) -> Value {
        json!({"choices": [{"delta": delta}]})
    }

    fn finish(reason: &str) -> Value {
        json!({"choices": [{"finish_reason": reason}]})
    }

    fn content_of(deltas: impl IntoIterator<Item = Value>) -> Vec<Block> {
        let events: Vec<_> = deltas.into_iter().map(delta).chain([finish("stop")]).collect();
        read_events(ChatReader::default(), &events).unwrap().unwrap().content
    }

    #[test]
    fn calls_are_assembled_however_a_server_labels_their_pieces() {
        // A piece is an index, an id, a name and arguments. A call is `ID NAME`.
        let cases = json!([
            ["empty later", [[0, "a", "one", "{\"n\""], [0, "", "", ":1"], [0, null, null, "}"]], ["a one"]],
            ["a late name", [[0, "b", null, "{\"n\":"], [0, null, "one", "1}"]], ["b one"]],
            ["no ids", [[0, null, "one", "{\"n\":1}"], [1, null, "two", "{\"n\":1}"]], [" one", " two"]],
            ["repeated labels", [[0, "c", "one", "{\"n\":"], [0, "c", "one", "1}"], [0, "c", "one", ""]], ["c one"]],
            ["an id for each piece", [[0, "d", "one", "{\"n\":"], [0, "e", "one", "1}"]], ["d one"]],
            ["one index", [[0, "f", "one", "{\"n\":1}"], [0, "g", "two", "{\"n\":1}"]], ["f one", "g two"]],
            ["no index", [[null, "h", "one", "{\"n\":"], [null, null, null, "1}"], [null, "i", "two", {"n": 1}]], ["h one", "i two"]],
            ["interleaved", [[0, "j", "one", "{\"n\""], [1, "k", "two", "{\"n\":1}"], [0, null, null, ":1}"]], ["j one", "k two"]],
            ["odd types", [[-1, 7, "one", "{\"n\":"], [-1, null, null, "1}"]], ["7 one"]],
            ["one id", [[0, "a", "one", "{\"n\":1}"], [1, "a", "two", "{\"n\":1}"]], ["a one", "a two"]],
        ]);
        let piece = |p: &Value| json!({"tool_calls": [{"index": p[0], "id": p[1], "function": {"name": p[2], "arguments": p[3]}}]});
        for case in cases.as_array().unwrap() {
            let content = content_of(case[1].as_array().unwrap().iter().map(piece));
            let calls: Value = calls_of(&content).map(|call| format!("{} {}", call.id, call.name)).collect();
            assert_eq!(calls, case[2], "{}", case[0]);
            assert!(calls_of(&content).all(|call| call.arguments == "{\"n\":1}"), "{}: {content:?}", case[0]);
        }
    }

    #[test]
    fn reasoning_goes_back_unchanged_and_in_the_field_that_it_came_in() {
        let detail = |text: &str, signature: &str| json!([{"type": "reasoning.text", "index": 0, "text": text, "signature": signature}]);
        let mut format = Chat::new(Options::default(), "mock");
        // These are the replies of one history, in order.
        for (deltas, expected) in [
            (
                vec![
                    json!({"reasoning": "why"}),
                    json!({"reasoning_details": [{"type": "reasoning.text", "index": 0, "text": "w"}]}),
                    json!({"reasoning_details": detail("hy", "sig")}),
                    json!({"content": "zero"}),
                ],
                json!({"role": "assistant", "content": "zero", "reasoning": "why", "reasoning_details": detail("why", "sig")}),
            ),
            (
                vec![
                    json!({"reasoning_content": " so…\n"}),
                    json!({"reasoning_content": "yes "}),
                    json!({"content": "one"}),
                ],
                json!({"role": "assistant", "content": "one", "reasoning_content": " so…\nyes "}),
            ),
            (
                vec![json!({"content": "two"})],
                json!({"role": "assistant", "content": "two", "reasoning_content": ""}),
            ),
        ] {
            let mut items = Items(b"[".to_vec());
            format.assistant(&content_of(deltas), &mut items);
            assert_eq!(serde_json::from_slice::<Value>(&items.0[1..]).unwrap(), expected);
        }
    }

    #[test]
    fn usage_in_a_last_chunk_with_no_choices_is_counted() {
        let usage = json!({"prompt_tokens": 70, "completion_tokens": 7, "prompt_cache_hit_tokens": 64});
        let events =
            [delta(json!({"content": "hi"})), finish("stop"), json!({"choices": [], "usage": usage})];
        let reply = read_events(ChatReader::default(), &events).unwrap().unwrap();
        assert_eq!(reply.usage, Usage { input: 70, cached: 64, output: 7, ..Usage::default() });
    }

    #[test]
    fn the_last_event_gives_a_reason_to_stop_or_an_error_or_leaves_the_reply_unfinished() {
        for (last, expected) in [
            (finish("stop"), Ok(Some(Stop::End))),
            (finish("MAX_TOKENS"), Ok(Some(Stop::Length))),
            (finish("SAFETY"), Ok(Some(Stop::Refusal))),
            (finish(""), Ok(None)),
            (
                finish("insufficient_system_resource"),
                Err((TRANSIENT, "the server broke the reply off: insufficient_system_resource")),
            ),
            (
                json!({"error": {"message": "the prompt was flagged"}}),
                Err((REFUSED, "the prompt was flagged")),
            ),
            (json!({"error": {"code": 502, "message": "upstream"}}), Err((TRANSIENT, "upstream"))),
            (json!({"object": "error", "message": "no room", "code": 400}), Err((REFUSED, "no room"))),
        ] {
            let found = read_events(ChatReader::default(), &[delta(json!({"content": "half"})), last]);
            let found = found.as_ref().map_err(|error| (error.code, error.message.as_str()));
            assert_eq!(found.map(|reply| reply.as_ref().map(|reply| reply.stop)), expected);
        }
    }

    #[test]
    fn effort_is_sent_as_the_format_spells_it() {
        for (effort, expected) in [
            ("max", json!({"thinking": {"type": "enabled"}, "reasoning_effort": "max"})),
            ("off", json!({"thinking": {"type": "disabled"}, "reasoning_effort": null})),
        ] {
            let header = Header { effort: Some(effort.into()), ..Header::default() };
            let fields =
                Chat::new(Options::default(), "deepseek-test").fields("session", "deepseek-test", &header);
            for (name, value) in expected.as_object().unwrap() {
                assert_eq!(&fields[name], value, "{name} at {effort}");
            }
        }
    }
}
