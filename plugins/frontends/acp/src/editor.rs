//! JSON-RPC with the editor. The daemon's `Peer` will not do: ACP means other things by `_meta`, and
//! cancels by another name.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
};

use dshd_protocol::{
    Id,
    link::{Line, Outbox},
};
use dshd_sdk::{Code, Error, Json, Result};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::json;
use tokio::sync::oneshot;

/// How far the editor may fall behind before updates wait for it.
const WINDOW: usize = 1 << 20;

pub struct Editor {
    outbox: Outbox,
    last_id: Cell<i64>,
    asked: RefCell<HashMap<Id, oneshot::Sender<Json>>>,
}

pub struct Request {
    /// `None` for a notification.
    pub id: Option<Id>,
    pub method: String,
    pub params: Json,
}

#[derive(Deserialize)]
struct Envelope {
    id: Option<Id>,
    method: Option<String>,
    params: Option<Json>,
    #[serde(default)]
    result: Json,
}

impl Editor {
    pub fn on_stdout() -> Self {
        Self {
            outbox: Outbox::start(tokio::io::stdout()).0,
            last_id: Cell::new(0),
            asked: RefCell::default(),
        }
    }

    /// Deals with a reply or a bad line, and returns a request.
    pub fn receive(&self, line: Line) -> Option<Request> {
        let envelope = match line {
            Line::Whole(line) => serde_json::from_slice(&line)
                .map_err(|error| Error::new(Code::PARSE, format!("not a JSON-RPC message: {error}"))),
            Line::Cut(_) => Err(dshd_protocol::limits::too_large()),
        };
        match envelope {
            Ok(Envelope { id, method: Some(method), params, .. }) => {
                return Some(Request { id, method, params: params.unwrap_or_else(Json::empty) });
            }
            Ok(Envelope { id, result, .. }) => _ = self.asked.borrow_mut().remove(&id?)?.send(result),
            Err(error) => self.reply(None, Err(error)),
        }
        None
    }

    pub fn reply(&self, id: Option<Id>, outcome: Result<Json>) {
        self.outbox.send(dshd_protocol::Message::Response { id, outcome: outcome.map_err(in_acp) }.encode());
    }

    pub fn notify(&self, method: &str, params: impl Serialize) {
        self.outbox.send(format!("{}\n", json!({"jsonrpc": "2.0", "method": method, "params": params})));
    }

    /// `None` if the editor answers with an error. Dropping the call takes the request back.
    pub async fn call<T: DeserializeOwned>(&self, method: &str, params: impl Serialize) -> Option<T> {
        struct Asked<'a>(&'a Editor, Id);
        impl Drop for Asked<'_> {
            fn drop(&mut self) {
                if self.0.asked.borrow_mut().remove(&self.1).is_some() {
                    self.0.notify("$/cancel_request", json!({"requestId": self.1}));
                }
            }
        }
        self.last_id.update(|id| id + 1);
        let (asked, (sender, result)) = (Asked(self, Id::Number(self.last_id.get())), oneshot::channel());
        self.asked.borrow_mut().insert(asked.1.clone(), sender);
        let request = json!({"jsonrpc": "2.0", "id": asked.1, "method": method, "params": params});
        self.outbox.send(format!("{request}\n"));
        result.await.ok()?.parse().ok()
    }

    pub async fn wait_for_room(&self) {
        self.outbox.down_to(WINDOW).await;
    }

    pub async fn flush(&self) {
        self.outbox.down_to(0).await;
    }
}

/// Some of dshd's codes mean something else in ACP: its -32000 asks the user to log in.
fn in_acp(error: Error) -> Error {
    let code = match error.code {
        Code::NOT_FOUND => Code(-32002),
        Code(-32099..=-32000) => Code::INTERNAL,
        other => other,
    };
    Error { code, ..error }
}
