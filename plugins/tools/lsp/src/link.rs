//! The protocol's messages, over a process of the execution world.
//!
//! It does not use `dshd_protocol`'s `Peer`. That skips a message that it cannot decode, so a call would wait
//! for ever, and it sends dshd's own cancel messages.

use std::{
    cell::{Cell, RefCell},
    collections::{HashMap, HashSet},
    rc::Rc,
};

use dshd_sdk::{
    Call, Code, Cx, Error, Result,
    api::subprocess::{Activity, Command, Exit, Spawn, Stdin, WriteInput},
    spawn, wire,
};
use serde_json::{Value, json};
use tokio::{
    sync::{oneshot, watch},
    task::JoinHandle,
};

use crate::answers::{Diagnostic, path_of, read_diagnostics};

const MESSAGE_BYTES: usize = 64 << 20;

/// More than this without the end of a header is not the protocol.
const HEAD_BYTES: usize = 256 << 10;

const LOG_METHODS: [&str; 4] = ["window/logMessage", "window/showMessage", "$/logTrace", "telemetry/event"];

const ACKNOWLEDGED: [&str; 3] =
    ["window/workDoneProgress/create", "client/registerCapability", "window/showMessageRequest"];

/// How much of a dead server's standard error is quoted.
const QUOTED_BYTES: usize = 500;

/// Dropping it ends the server.
pub struct Link {
    input: Input,
    last_id: Cell<u64>,
    inbox: Rc<Inbox>,
    reader: JoinHandle<Option<()>>,
}

/// What the server has reported in notifications.
#[derive(Default)]
pub struct ServerState {
    /// The tokens of its work in progress.
    pub working: HashSet<String>,
    /// By path.
    pub diagnostics: HashMap<String, Vec<Diagnostic>>,
    /// Why it has ended.
    pub end: Option<Error>,
}

#[derive(Clone)]
struct Input {
    cx: Cx,
    process: String,
}

/// Where the server's messages go.
#[derive(Default)]
struct Inbox {
    pending: RefCell<HashMap<u64, oneshot::Sender<Result<Value>>>>,
    state: watch::Sender<ServerState>,
}

impl Link {
    pub async fn start(cx: &Cx, command: Command) -> Result<Self> {
        let (cx, name) = (cx.detached(), command.argv.first().cloned().unwrap_or_default());
        let mut call = cx.call(Spawn { command, input: Stdin::Pipe });
        let Some(Activity::Started { process }) = call.next().await else {
            return Err(call.await.err().unwrap_or_else(|| Error::failed(format!("`{name}` did not start"))));
        };
        let (input, inbox) = (Input { cx, process }, Rc::new(Inbox::default()));
        let (replies, reading) = (input.clone(), inbox.clone());
        let reader = spawn(async move {
            let why = reading.read(call, &replies).await;
            let end = Error::failed(format!("the language server `{name}` {why}"));
            reading.pending.take().into_values().for_each(|call| _ = call.send(Err(end.clone())));
            reading.state.send_modify(|state| state.end = Some(end));
        });
        Ok(Self { input, last_id: Cell::new(0), inbox, reader })
    }

    pub fn state(&self) -> &watch::Sender<ServerState> {
        &self.inbox.state
    }

    /// A server's error keeps its code.
    pub async fn request(&self, method: &str, params: Value) -> Result<Value> {
        self.state().borrow().end.clone().map_or(Ok(()), Err)?;
        let (id, (sender, answer)) = (self.last_id.get() + 1, oneshot::channel());
        self.last_id.set(id);
        self.inbox.pending.borrow_mut().insert(id, sender);
        self.input.send(json!({ "id": id, "method": method, "params": params }))?;
        answer.await?
    }

    pub fn notify(&self, method: &str, params: Value) -> Result<()> {
        self.input.send(json!({ "method": method, "params": params }))
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.reader.abort();
    }
}

impl Input {
    fn send(&self, mut message: Value) -> Result<()> {
        message["jsonrpc"] = "2.0".into();
        let body = message.to_string();
        let data = format!("Content-Length: {}\r\n\r\n{body}", body.len()).into();
        self.cx.notify(WriteInput { process: self.process.clone(), data, close: false })
    }
}

impl Inbox {
    /// Returns how the server ended.
    async fn read(&self, mut call: Call<Exit, Activity>, input: &Input) -> String {
        let (mut unread, mut stderr) = (Vec::new(), Vec::new());
        while let Some(activity) = call.next().await {
            match activity {
                Activity::Stdout(bytes) => unread.extend(bytes.0),
                Activity::Stderr(bytes) => stderr.extend(bytes.0),
                Activity::Started { .. } => {}
            }
            stderr.drain(..stderr.len().saturating_sub(QUOTED_BYTES));
            // Whatever waits for that message would wait for ever. The next call starts a new server.
            if let Err(why) = self.receive_all(&mut unread, &|reply| _ = input.send(reply)) {
                return format!("sent a message that cannot be read ({why})");
            }
        }
        match call.await {
            Ok(_) => format!("has ended: {}", String::from_utf8_lossy(&stderr).trim()),
            Err(error) => format!("was lost: {error}"),
        }
    }

    fn receive_all(&self, unread: &mut Vec<u8>, reply: &dyn Fn(Value)) -> Result<(), String> {
        while let Some(body) = next_body(unread)? {
            match serde_json::from_slice(&body) {
                Ok(message) => self.receive(&message, reply)?,
                Err(_) if is_log_line(&body) => {}
                Err(error) => return Err(format!("it is not valid JSON: {error}")),
            }
        }
        Ok(())
    }

    fn receive(&self, message: &Value, reply: &dyn Fn(Value)) -> Result<(), String> {
        let (id, params) = (&message["id"], &message["params"]);
        match message["method"].as_str() {
            None => {
                let id = id.as_u64().or_else(|| id.as_str()?.parse().ok());
                let Some(pending) = id.and_then(|id| self.pending.borrow_mut().remove(&id)) else {
                    // Some servers answer a notification too, so only these two errors are a request's.
                    let refuses_request = matches!(message["error"]["code"].as_i64(), Some(-32700 | -32600));
                    let is_harmless = message["jsonrpc"].is_string() && !refuses_request;
                    return if is_harmless { Ok(()) } else { Err("it answers no request".into()) };
                };
                _ = pending.send(match message.get("error").filter(|error| !error.is_null()) {
                    None => Ok(message["result"].clone()),
                    Some(error) => {
                        Err(serde_json::from_value(error.clone()).unwrap_or_else(|_| Error::failed(error)))
                    }
                });
            }
            Some("$/progress") => self.state.send_modify(|state| {
                let token = params["token"].to_string();
                let has_ended = params["value"]["kind"] == "end";
                _ = if has_ended { state.working.remove(&token) } else { state.working.insert(token) };
            }),
            Some("textDocument/publishDiagnostics") => {
                let path = path_of(params["uri"].as_str().unwrap_or_default());
                let found = read_diagnostics(&params["diagnostics"]).map_err(|error| error.message)?;
                self.state.send_modify(|state| _ = state.diagnostics.insert(path, found));
            }
            Some(_) if id.is_null() => {}
            // A server may wait for its answer, so each request gets one. It gets its default settings.
            Some("workspace/configuration") => {
                let settings = vec![Value::Null; params["items"].as_array().map_or(0, Vec::len)];
                reply(json!({ "id": id, "result": settings }));
            }
            Some(method) if ACKNOWLEDGED.contains(&method) => reply(json!({ "id": id, "result": null })),
            Some(method) => reply(json!({ "id": id, "error": Error::new(Code::UNKNOWN_METHOD, method) })),
        }
        Ok(())
    }
}

/// Takes one message's body off the front. A banner before it is dropped.
fn next_body(unread: &mut Vec<u8>) -> Result<Option<Vec<u8>>, String> {
    loop {
        let Some(blank) = unread.windows(4).position(|window| window == b"\r\n\r\n") else {
            return if unread.len() > HEAD_BYTES { Err("it has no header".into()) } else { Ok(None) };
        };
        let head = String::from_utf8_lossy(&unread[..blank]).to_ascii_lowercase();
        let Some((_, rest)) = head.rsplit_once("content-length:") else {
            unread.drain(..blank + 4);
            continue;
        };
        let length = rest.lines().next().and_then(|length| length.trim().parse::<usize>().ok());
        let length = length.ok_or("its length is not a number")?;
        if length > MESSAGE_BYTES {
            return Err(format!("it is larger than {} MiB", MESSAGE_BYTES >> 20));
        }
        let end = blank + 4 + length;
        return Ok((unread.len() >= end).then(|| unread.drain(..end).skip(blank + 4).collect()));
    }
}

/// Whether a body that is not valid JSON is a line for the log. Strings that are skipped are not checked.
fn is_log_line(body: &[u8]) -> bool {
    #[wire]
    struct Named {
        method: String,
    }
    serde_json::from_slice(body).is_ok_and(|Named { method }| LOG_METHODS.contains(&method.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn framed(body: &str) -> String {
        format!("Content-Length: {}\r\n\r\n{body}", body.len())
    }

    /// The replies to a server's output, which comes one byte at a time, or why it cannot be read.
    fn receive(output: &str) -> Result<Vec<Value>, String> {
        let (inbox, replies, mut unread) = (Inbox::default(), RefCell::new(Vec::new()), Vec::new());
        for byte in output.bytes() {
            unread.push(byte);
            inbox.receive_all(&mut unread, &|reply| replies.borrow_mut().push(reply))?;
        }
        Ok(replies.take())
    }

    #[test]
    fn a_message_that_cannot_be_read_ends_the_link() {
        let published =
            r#"{"jsonrpc":"2.0","method":"textDocument/publishDiagnostics","params":{"diagnostics":[1]}}"#;
        for (output, expected) in [
            (framed(r#"{"jsonrpc":"2.0","id":1,"result":NaN}"#), "not valid JSON"),
            (framed(r#"{"jsonrpc":"2.0","id":1,"result":"\ud83d"}"#), "not valid JSON"),
            (framed(r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32700}}"#), "answers no request"),
            (framed(published), "the server's diagnostics"),
            ("Content-Length: 999999999\r\n\r\n".to_owned(), "larger than 64 MiB"),
            ("Content-Length: many\r\n\r\n".to_owned(), "not a number"),
        ] {
            let why = receive(&output).unwrap_err();
            assert!(why.contains(expected), "{output}: {why}");
        }
    }

    #[test]
    fn each_request_of_the_server_is_answered_and_nothing_else_is() {
        let unknown = Error::new(Code::UNKNOWN_METHOD, "other");
        for (body, expected) in [
            (
                r#"{"id":1,"method":"workspace/configuration","params":{"items":[{}]}}"#,
                Some(json!({"id": 1, "result": [null]})),
            ),
            (r#"{"id":1,"method":"client/registerCapability"}"#, Some(json!({"id": 1, "result": null}))),
            (r#"{"id":1,"method":"other"}"#, Some(json!({"id": 1, "error": unknown}))),
            (r#"{"method":"other"}"#, None),
            (r#"{"method":"window/logMessage","params":"\ud83d"}"#, None),
        ] {
            assert_eq!(
                receive(&format!("A banner\n{}", framed(body))),
                Ok(Vec::from_iter(expected)),
                "{body}"
            );
        }
    }
}
