//! Replies that cannot be read. The protocol's library skips them, so their calls would wait until
//! `call_ms`. Each transport puts an error in the place of such a reply.

use std::fmt::Display;

use rmcp::model::{ErrorCode, ErrorData, RequestId, ServerJsonRpcMessage};
use serde_json::Value;

/// The largest message that is read.
pub const MESSAGE_BYTES: usize = 16 << 20;

/// The code of an error that stands in for a reply. Its message goes after the server's name.
pub const NO_REPLY: ErrorCode = ErrorCode(-31_900);

pub fn unreadable_reply(id: RequestId, why: impl Display) -> ServerJsonRpcMessage {
    let message = format!("gave an answer that cannot be read ({why})");
    ServerJsonRpcMessage::error(ErrorData::new(NO_REPLY, message, None), Some(id))
}

pub fn parse(text: &[u8]) -> Result<ServerJsonRpcMessage, String> {
    serde_json::from_slice(text).map_err(|_| match serde_json::from_slice::<Value>(text) {
        Ok(_) => "it is JSON, but no message of the protocol".to_owned(),
        Err(error) => format!("it is not valid JSON: {error}"),
    })
}

/// What can be told of a message that is broken or cut: the keys of its outer object, and its id.
#[derive(Default)]
pub struct Outline {
    keys: Vec<Vec<u8>>,
    pub id: Option<RequestId>,
}

impl Outline {
    pub fn of(text: &[u8]) -> Self {
        Self::with_quotes(text, b"\"")
    }

    /// Of JSON, or of a dictionary as Python prints it.
    pub fn of_printed(text: &[u8]) -> Self {
        Self::with_quotes(text, b"\"'")
    }

    fn with_quotes(text: &[u8], quotes: &[u8]) -> Self {
        let (mut outline, mut depth, mut at) = (Self::default(), 0usize, 0);
        while let Some(byte) = text.get(at) {
            at += 1;
            match byte {
                b'{' => depth += 1,
                b'}' => depth = depth.saturating_sub(1),
                quote if quotes.contains(quote) => {
                    let start = at;
                    while let Some(byte) = text.get(at).filter(|byte| *byte != quote) {
                        at += if *byte == b'\\' { 2 } else { 1 };
                    }
                    at += 1;
                    let value = text.get(at..).and_then(|rest| rest.trim_ascii_start().strip_prefix(b":"));
                    if let Some(value) = value.filter(|_| depth == 1) {
                        outline.add(&text[start..at - 1], value);
                    }
                }
                _ => {}
            }
        }
        outline
    }

    fn add(&mut self, key: &[u8], value: &[u8]) {
        if key == b"id" {
            let end = value.iter().position(|byte| b",}".contains(byte));
            self.id = end.and_then(|end| serde_json::from_slice(&value[..end]).ok());
        }
        self.keys.push(key.to_vec());
    }

    pub fn has(&self, key: &str) -> bool {
        self.keys.iter().any(|known| known == key.as_bytes())
    }

    pub fn has_only(&self, allowed: &[&str]) -> bool {
        self.keys.iter().all(|key| allowed.iter().any(|allowed| key == allowed.as_bytes()))
    }

    /// Servers also print their logs as JSON, and those often have an `id` or an `error`.
    pub fn is_reply(&self) -> bool {
        let starts_as_one = self.keys.first().is_some_and(|key| key == b"result");
        !self.has("method")
            && (self.has("jsonrpc") || starts_as_one || (self.has("result") && self.has("id")))
    }
}

/// Some servers give a number back as a string.
pub fn is_same(one: &RequestId, other: &RequestId) -> bool {
    one.to_string() == other.to_string()
}

/// The id of the request that a message answers.
pub fn answered(message: &ServerJsonRpcMessage) -> Option<&RequestId> {
    match message {
        ServerJsonRpcMessage::Response(response) => Some(&response.id),
        ServerJsonRpcMessage::Error(error) => error.id.as_ref(),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(text: &str, is_reply: bool, id: Option<i64>) {
        let outline = Outline::of(text.as_bytes());
        assert_eq!((outline.is_reply(), outline.id), (is_reply, id.map(RequestId::Number)), "{text}");
    }

    #[test]
    fn a_broken_reply_is_told_from_a_log_line_and_its_id_is_found() {
        check(r#"{"jsonrpc": "2.0", "id": 7, "result": {"mean": NaN}}"#, true, Some(7));
        check(r#"{"result":{"id":1,"text":"\"id\":2}\ud83d"},"jsonrpc":"2.0","id":7}"#, true, Some(7));
        check(r#"{"result":{"content":[{"text":"cut short\"#, true, None);
        check(r#"{"jsonrpc":"2.0","id":12"#, true, None);
        check(r#"{"jsonrpc":"2.0","method":"notifications/message","params":NaN}"#, false, None);
        check(r#"{"level":"error","id":7,"error":"no database"}"#, false, Some(7));
        check("{'jsonrpc': '2.0', 'id': 7}", false, None);
    }
}
