//! Matching the lines that a server prints to the requests that wait. Servers also print their logs
//! there, and a log line must not end a call.

use dshd_protocol::link::Line;
use rmcp::model::{ClientJsonRpcMessage, ClientNotification, RequestId, ServerJsonRpcMessage};
use serde_json::Value;

use crate::unreadable::{self, MESSAGE_BYTES, Outline, answered, is_same, unreadable_reply};

/// How many of a line's opening braces are tried as the start of a reply.
const STARTS: usize = 8;

#[derive(Default)]
pub struct OpenRequests {
    ids: Vec<RequestId>,
    /// Requests are numbered upward, so none had a higher id.
    last_id: i64,
    /// Why each reply with no id could not be read. Once there are as many as open requests, all those fail.
    unmatched: Vec<String>,
    suspects: Vec<Suspect>,
    /// No request was sent since the last reply, so a result that is printed now is a log of that reply.
    just_answered: bool,
}

/// A line that is a broken reply, unless the real one follows soon.
struct Suspect {
    id: Option<RequestId>,
    why: &'static str,
}

impl OpenRequests {
    pub fn note(&mut self, sent: &ClientJsonRpcMessage) {
        match sent {
            ClientJsonRpcMessage::Request(request) => {
                // A subscription has no reply until it ends, so a broken reply is another request's.
                if request.request.method() != "subscriptions/listen" {
                    self.ids.push(request.id.clone());
                }
                self.last_id = self.last_id.max(number(&request.id).unwrap_or(0));
                self.just_answered = false;
            }
            ClientJsonRpcMessage::Notification(sent) => {
                if let ClientNotification::CancelledNotification(cancelled) = &sent.notification {
                    cancelled.params.request_id.iter().for_each(|id| self.close(id));
                    self.unmatched.truncate(self.ids.len());
                }
            }
            _ => {}
        }
    }

    /// The messages that a line of output amounts to.
    pub fn take(&mut self, line: &Line) -> Vec<ServerJsonRpcMessage> {
        let message = match line {
            Line::Whole(text) => {
                self.read(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii())
            }
            Line::Cut(start) => self.refuse(start, format!("it is larger than {} MiB", MESSAGE_BYTES >> 20)),
        };
        match message.as_ref().and_then(answered) {
            Some(id) if number(id).is_some_and(|id| (0..=self.last_id).contains(&id)) => {
                self.close(id);
                self.just_answered = true;
            }
            Some(_) => self.suspect(None, "no request had its id"),
            None => {}
        }
        message.into_iter().chain(self.fail_unmatched()).collect()
    }

    pub fn suspects(&self) -> usize {
        self.suspects.len()
    }

    /// No real reply has followed the suspect lines, so they were the replies.
    pub fn confirm_suspects(&mut self) -> Vec<ServerJsonRpcMessage> {
        let mut messages = Vec::new();
        for Suspect { id, why } in std::mem::take(&mut self.suspects) {
            match id {
                Some(id) => {
                    self.close(&id);
                    messages.push(unreadable_reply(id, why));
                }
                None => self.unmatched.push(why.into()),
            }
        }
        messages.extend(self.fail_unmatched());
        messages
    }

    fn close(&mut self, id: &RequestId) {
        self.ids.retain(|open| !is_same(open, id));
        self.suspects.retain(|suspect| suspect.id.as_ref().is_some_and(|suspected| !is_same(suspected, id)));
    }

    fn is_open(&self, id: &RequestId) -> bool {
        self.ids.iter().any(|open| is_same(open, id))
    }

    fn fail_unmatched(&mut self) -> Vec<ServerJsonRpcMessage> {
        if self.unmatched.len() < self.ids.len() {
            return Vec::new();
        }
        self.suspects.clear();
        self.ids.drain(..).zip(self.unmatched.drain(..)).map(|(id, why)| unreadable_reply(id, why)).collect()
    }

    fn suspect(&mut self, id: Option<RequestId>, why: &'static str) {
        let is_new =
            |id| self.is_open(id) && self.suspects.iter().all(|suspect| suspect.id.as_ref() != Some(id));
        if id.as_ref().map_or(!self.just_answered && self.suspects.len() < self.ids.len(), is_new) {
            self.suspects.push(Suspect { id, why });
        }
    }

    fn read(&mut self, text: &[u8]) -> Option<ServerJsonRpcMessage> {
        let is_json = text.starts_with(b"[{") || (text.starts_with(b"{") && !text.starts_with(b"{'"));
        match unreadable::parse(text) {
            Ok(ServerJsonRpcMessage::Error(error)) if error.id.is_none() => {
                self.unmatched.push(format!("it is an error for no request: {}", error.error.message));
                None
            }
            Ok(message) => Some(message),
            Err(why) if is_json && Outline::of(text).is_reply() => self.refuse(text, why),
            Err(_) if text.starts_with(b"\"jsonrpc\"") => {
                self.unmatched.push("it is spread over several lines".into());
                None
            }
            Err(_) => self.search(text),
        }
    }

    fn refuse(&mut self, text: &[u8], why: String) -> Option<ServerJsonRpcMessage> {
        let outline = Some(Outline::of(text)).filter(Outline::is_reply)?;
        if outline.id.is_none() {
            self.unmatched.push(why.clone());
        }
        outline.id.map(|id| unreadable_reply(id, why))
    }

    /// Looks for a reply in a line that is not plainly one. A print with no line end may have come before it.
    fn search(&mut self, text: &[u8]) -> Option<ServerJsonRpcMessage> {
        let starts = || (0..text.len()).filter(|at| text[*at] == b'{').take(STARTS);
        let mut whole = starts().filter_map(|at| unreadable::parse(&text[at..]).ok());
        if let Some(reply) = whole.find(|message| answered(message).is_some_and(|id| self.is_open(id))) {
            return Some(reply);
        }
        for at in starts() {
            let outline = Outline::of_printed(&text[at..]);
            let is_like_reply = outline.has_only(&["jsonrpc", "id", "result", "error"])
                && (outline.has("jsonrpc") || (at == 0 && (outline.has("result") || outline.has("error"))));
            if is_like_reply && outline.id.is_some() {
                self.suspect(outline.id, "it is not a message of the protocol");
            }
        }
        if Outline::of(text).has_only(&["content", "structuredContent", "isError", "_meta"])
            && serde_json::from_slice::<Value>(text).is_ok_and(|result| result["content"].is_array())
        {
            self.suspect(None, "it is a result with no message around it");
        }
        None
    }
}

fn number(id: &RequestId) -> Option<i64> {
    id.to_string().parse().ok()
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;
    use crate::unreadable::NO_REPLY;

    /// Stands for the end of the wait for a real reply.
    const WAIT: &str = "";
    const GOOD: &str = r#"{"jsonrpc":"2.0","id":1,"result":{}}"#;

    /// Requests 1 and 2 are open. Each line comes with the requests that it ends.
    #[track_caller]
    fn check(lines: &[(&str, &[i64])]) {
        let ids = [1, 2].map(RequestId::Number).into();
        let mut open = OpenRequests { ids, last_id: 2, ..OpenRequests::default() };
        for (line, expected) in lines {
            let messages = match *line {
                WAIT => open.confirm_suspects(),
                line => open.take(&Line::Whole(line.as_bytes().to_vec())),
            };
            let ended: Vec<_> = messages.iter().filter_map(answered).filter_map(number).collect();
            assert_eq!(ended, *expected, "{line}");
        }
    }

    #[test]
    fn a_reply_that_cannot_be_read_ends_its_own_request_and_no_other() {
        check(&[(r#"{"jsonrpc":"2.0","id":2,"result":NaN}"#, &[2]), (GOOD, &[1])]);
        check(&[(r#"{"result":{"text":"cut"#, &[]), (GOOD, &[1, 2])]);
        check(&[("Welcome {1}", &[]), (r#"{"level":"info","id":1}"#, &[]), (&format!("50%...{GOOD}"), &[1])]);
        check(&[(&format!("{{'a': 1}} {GOOD}"), &[1])]);
        check(&[(r#"{"id":2,"error":"boom"}"#, &[]), (GOOD, &[1]), (WAIT, &[2])]);
    }

    #[test]
    fn each_kind_of_broken_reply_ends_the_only_request_and_the_next_one_works() {
        let reply = |text: &[u8]| {
            [
                br#"{"result": {"content": [{"type": "text", "text": "#,
                text,
                br#"}]}, "jsonrpc": "2.0", "id": 1}"#,
            ]
            .concat()
        };
        let indented = format!("{:#}", serde_json::from_slice::<Value>(&reply(b"\"text\"")).unwrap());
        // Each with whether the request ends only after the wait for a real reply.
        let cases: [(&[u8], bool); 12] = [
            (&reply(br#""\ud83d""#), false),
            (&reply(b"NaN"), false),
            (&reply(b"\"caf\xe9\""), false),
            (&reply(b"\"text\"")[..30], false),
            (br#"{"jsonrpc": "2.0", "id": 1}"#, false),
            (
                br#"{"jsonrpc": "2.0", "id": null, "error": {"code": -32700, "message": "Parse error"}}"#,
                false,
            ),
            (indented.as_bytes(), false),
            (&[&b"50%..."[..], &reply(b"NaN")].concat(), true),
            (b"{'result': {'content': []}, 'jsonrpc': '2.0', 'id': 1}", true),
            (br#"{"id": 1, "error": "boom"}"#, true),
            (br#"{"content": []}"#, true),
            (br#"{"jsonrpc": "2.0", "id": 9999, "result": {}}"#, true),
        ];
        let ping = |id: i64| from_value(json!({"jsonrpc": "2.0", "id": id, "method": "ping"})).unwrap();
        let print = |open: &mut OpenRequests, output: &[u8]| -> Vec<_> {
            output
                .split(|byte| *byte == b'\n')
                .flat_map(|line| open.take(&Line::Whole(line.into())))
                .collect()
        };
        for (output, waits) in cases {
            let (mut open, case) = (OpenRequests::default(), String::from_utf8_lossy(output));
            open.note(&ping(1));
            let (at_once, later) = (print(&mut open, output), open.confirm_suspects());
            let ended = if waits { later } else { at_once };
            let [ServerJsonRpcMessage::Error(error)] = &ended[..] else { panic!("{case}: {ended:?}") };
            assert_eq!((&error.id, error.error.code), (&Some(RequestId::Number(1)), NO_REPLY), "{case}");

            open.note(&ping(2));
            let noise = b"\n{\"level\": \"error\", \"id\": 2, \"error\": \"a log\"}\nworking...";
            let next = print(&mut open, &[&noise[..], br#"{"jsonrpc":"2.0","id":2,"result":{}}"#].concat());
            assert!(matches!(next[..], [ServerJsonRpcMessage::Response(_)]), "{case}: {next:?}");
        }
    }

    #[test]
    fn a_log_of_a_request_or_of_a_reply_ends_no_request() {
        let result = r#"{"content":[]}"#;
        check(&[("{'jsonrpc': '2.0', 'id': 1, 'result': {}}", &[]), (GOOD, &[1]), (WAIT, &[])]);
        check(&[(result, &[]), (GOOD, &[1]), (result, &[]), (WAIT, &[])]);
        check(&[("got {'jsonrpc': '2.0', 'id': 1, 'method': 'tools/call'}", &[]), (WAIT, &[])]);
        check(&[
            (r#"no row {"id":1,"error":"gone"}"#, &[]),
            (r#"{"id":1,"error":"a","at":2}"#, &[]),
            (WAIT, &[]),
        ]);
    }
}
