//! One reply, as the events of each wire format.

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Chat,
    Messages,
    Responses,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Said {
    pub thinking: String,
    pub text: String,
    /// Names and arguments.
    pub calls: Vec<(String, String)>,
}

impl Said {
    pub fn text(text: &str) -> Self {
        Self { thinking: format!("I will say {text}"), text: text.to_owned(), calls: Vec::new() }
    }

    pub fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        let calls = calls.into_iter().map(|(name, arguments)| (name.to_owned(), arguments.to_string()));
        Self { thinking: "I need a tool".to_owned(), text: String::new(), calls: calls.collect() }
    }

    /// Why it ended, of a format's words. One that only thinks was cut at the limit of output tokens.
    fn ending<'a>(&self, [answered, called, cut]: [&'a str; 3]) -> &'a str {
        match (self.calls.is_empty(), self.text.is_empty()) {
            (false, _) => called,
            (true, false) => answered,
            (true, true) => cut,
        }
    }
}

/// Cuts a text into the pieces that it is streamed in.
pub type Split<'a> = &'a mut dyn FnMut(&str) -> Vec<String>;

impl Format {
    pub const ALL: [Self; 3] = [Self::Chat, Self::Messages, Self::Responses];

    pub fn adapter(self) -> &'static str {
        match self {
            Self::Chat => "chat-completions",
            Self::Messages => "messages",
            Self::Responses => "responses",
        }
    }

    /// The reply used 100 input tokens, 80 of them cached, and 10 output tokens. `stamp` is in its
    /// signatures and ids. Only the last event says that it is whole.
    pub fn events(self, said: &Said, stamp: &str, split: Split) -> Vec<Value> {
        match self {
            Self::Chat => chat(said, stamp, split),
            Self::Messages => messages(said, stamp, split),
            Self::Responses => responses(said, stamp, split),
        }
    }

    pub fn frame(self, event: &Value) -> String {
        match event["type"].as_str() {
            Some(name) => format!("event: {name}\ndata: {event}\n\n"),
            None => format!("data: {event}\n\n"),
        }
    }

    pub fn trailer(self) -> &'static str {
        match self {
            Self::Chat => "data: [DONE]\n\n",
            Self::Messages => "event: message_stop\ndata: {\"type\":\"message_stop\"}\n\n",
            Self::Responses => "",
        }
    }

    pub fn response(self, said: &Said, stamp: &str) -> Response {
        let events =
            self.events(said, stamp, &mut |text| text.split_inclusive(' ').map(str::to_owned).collect());
        events
            .iter()
            .fold(Response::stream(), |response, event| response.raw(self.frame(event)))
            .raw(self.trailer())
    }
}

fn chat(said: &Said, stamp: &str, split: Split) -> Vec<Value> {
    let mut deltas = vec![json!({"role": "assistant", "content": null})];
    deltas.extend(
        split(&said.thinking).iter().map(|piece| json!({"content": null, "reasoning_content": piece})),
    );
    deltas.extend(split(&said.text).iter().map(|piece| json!({"content": piece, "reasoning_content": null})));
    for (index, (name, arguments)) in said.calls.iter().enumerate() {
        // Other formats take neither a dot nor a colon in an id.
        let id = format!("functions.{stamp}:{index}");
        deltas.push(json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name}}]}));
        let piece = |piece| json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]});
        deltas.extend(split(arguments).into_iter().map(piece));
    }
    let usage = json!({"prompt_tokens": 100, "prompt_cache_hit_tokens": 80, "completion_tokens": 10});
    let reason = said.ending(["stop", "tool_calls", "length"]);
    let last = json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage});
    let chunk =
        |delta| json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}], "usage": null});
    deltas.into_iter().map(chunk).chain([last]).collect()
}

fn messages(said: &Said, stamp: &str, split: Split) -> Vec<Value> {
    let mut deltas = |kind: &str, field: &str, text: &str| -> Vec<Value> {
        split(text).iter().map(|piece| json!({"type": kind, field: piece})).collect()
    };
    let mut blocks = Vec::new();
    if !said.thinking.is_empty() {
        let mut pieces = deltas("thinking_delta", "thinking", &said.thinking);
        pieces.push(json!({"type": "signature_delta", "signature": format!("{stamp} {}", said.thinking)}));
        blocks.push((json!({"type": "thinking", "thinking": "", "signature": ""}), pieces));
    }
    if !said.text.is_empty() {
        blocks.push((json!({"type": "text", "text": ""}), deltas("text_delta", "text", &said.text)));
    }
    for (index, (name, arguments)) in said.calls.iter().enumerate() {
        let start =
            json!({"type": "tool_use", "id": format!("toolu_{stamp}_{index}"), "name": name, "input": {}});
        blocks.push((start, deltas("input_json_delta", "partial_json", arguments)));
    }
    let usage = json!({
        "input_tokens": 5, "cache_read_input_tokens": 80, "cache_creation_input_tokens": 15, "output_tokens": 1,
    });
    let mut events =
        vec![json!({"type": "message_start", "message": {"usage": usage}}), json!({"type": "ping"})];
    for (index, (start, pieces)) in blocks.into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        events.extend(
            pieces.iter().map(|piece| json!({"type": "content_block_delta", "index": index, "delta": piece})),
        );
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let reason = said.ending(["end_turn", "tool_use", "max_tokens"]);
    let usage = json!({"input_tokens": null, "output_tokens": 10});
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}));
    events
}

fn responses(said: &Said, stamp: &str, split: Split) -> Vec<Value> {
    let mut events = vec![json!({"type": "response.created", "response": {"error": null}})];
    let mut add = |deltas: &str, text: &str, item: Value| {
        let start = json!({"type": item["type"], "id": item["id"], "name": item["name"]});
        events.push(json!({"type": "response.output_item.added", "item": start}));
        events.extend(
            split(text)
                .iter()
                .map(|piece| json!({"type": format!("response.{deltas}.delta"), "delta": piece})),
        );
        events.push(json!({"type": "response.output_item.done", "item": item}));
    };
    if !said.thinking.is_empty() {
        let summary = json!([{"type": "summary_text", "text": said.thinking}]);
        let (id, encrypted) = (format!("rs_{stamp}"), format!("sealed {stamp}"));
        let item = json!({"type": "reasoning", "id": id, "summary": summary, "encrypted_content": encrypted});
        add("reasoning_summary_text", &said.thinking, item);
    }
    if !said.text.is_empty() {
        let content = json!([{"type": "output_text", "text": said.text}]);
        let item = json!({"type": "message", "id": format!("msg_{stamp}"), "phase": "final_answer", "content": content});
        add("output_text", &said.text, item);
    }
    for (index, (name, arguments)) in said.calls.iter().enumerate() {
        let (id, call_id) = (format!("fc_{stamp}_{index}"), format!("call_{stamp}_{index}"));
        let item = json!({"type": "function_call", "id": id, "call_id": call_id, "name": name, "arguments": arguments});
        add("function_call_arguments", arguments, item);
    }
    let usage =
        json!({"input_tokens": 100, "input_tokens_details": {"cached_tokens": 80}, "output_tokens": 10});
    let end = said.ending(["response.completed", "response.completed", "response.incomplete"]);
    events.push(json!({"type": end, "response": {"incomplete_details": null, "usage": usage}}));
    events
}
