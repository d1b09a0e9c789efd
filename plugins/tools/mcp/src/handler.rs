//! What a server sends by itself: its requests, its progress, and word of changes. The protocol's library
//! handles each on a task of its own, so those that are for a session are passed to that session's call.

use std::{
    path::PathBuf,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
};

use dshd_mcp_config::Variables;
use reqwest::Url;
use rmcp::{
    ErrorData, RoleClient, Service,
    model::{
        ClientConfig, ClientResult, CustomResult, ErrorCode, Implementation, ProgressNotificationParam,
        ProgressToken, ProtocolVersion, RequestId, ServerNotification, ServerRequest,
    },
    service::{InboundStreamOrigin, NotificationContext, RequestContext},
};
use serde_json::{Value, from_value, json};
use tokio::sync::{Notify, mpsc, oneshot, watch};

use crate::{elicitation, process::LINE_BYTES};

/// It outlives each connection to its server.
#[derive(Clone)]
pub struct Handler(Arc<Shared>);

#[derive(Default)]
pub struct Shared {
    name: String,
    has_roots: bool,
    /// What its `headers_command` printed last, which errors must not show.
    pub printed_headers: Mutex<Variables>,
    pub roots: Mutex<Vec<PathBuf>>,
    /// How often the server has asked for the roots to keep them.
    pub roots_read: watch::Sender<usize>,
    /// The server has said that its lists have changed since they were last asked for.
    pub is_stale: AtomicBool,
    pub changed: Notify,
    pub requests: Mutex<Vec<OpenRequest>>,
    /// How many questions the user is being asked. A server may stop all its work for one.
    pub questions: watch::Sender<usize>,
}

/// A request that a session has made.
pub struct OpenRequest {
    pub id: RequestId,
    pub token: ProgressToken,
    pub progress: mpsc::Sender<String>,
    /// Takes what `elicitation/create` asks. The server has withdrawn it once nobody waits for the answer.
    pub questions: mpsc::Sender<(Value, oneshot::Sender<Value>)>,
}

impl std::ops::Deref for Handler {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Handler {
    pub fn new(name: &str, has_roots: bool) -> Self {
        Self(Arc::new(Shared { name: name.to_owned(), has_roots, ..Shared::default() }))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The answer to `roots/list`.
    pub fn list_roots(&self, roots: &[PathBuf]) -> Value {
        let root = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            Some(json!({"uri": Url::from_file_path(path).ok()?.as_str(), "name": name}))
        };
        json!({"roots": roots.iter().filter(|_| self.has_roots).filter_map(root).collect::<Vec<_>>()})
    }

    pub fn note_change(&self) {
        self.is_stale.store(true, Ordering::Relaxed);
        self.changed.notify_one();
    }

    /// Over HTTP a question comes on the stream of its request. Otherwise it is taken for the newest request's.
    async fn elicit(&self, params: Value, context: &RequestContext<RoleClient>) -> Option<Value> {
        let questions = {
            let requests = lock(&self.requests);
            let request = match context.extensions.get::<InboundStreamOrigin>() {
                Some(InboundStreamOrigin::OutboundRequest(id)) => requests.iter().find(|it| it.id == *id),
                _ => requests.last(),
            };
            request?.questions.clone()
        };
        let (reply, answer) = oneshot::channel();
        questions.try_send((params, reply)).ok()?;
        context.ct.run_until_cancelled(answer).await?.ok()
    }
}

pub fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Service<RoleClient> for Handler {
    fn get_info(&self) -> ClientConfig {
        let mut capabilities = json!({"elicitation": {"form": {}, "url": {}}});
        if self.has_roots {
            capabilities["roots"] = json!({"listChanged": true});
        }
        let about = Implementation::new("dshd", env!("CARGO_PKG_VERSION"));
        ClientConfig::new(from_value(capabilities).unwrap_or_default(), about)
            .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn handle_request(
        &self,
        request: ServerRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        let result = match request.method() {
            "ping" => json!({}),
            "roots/list" => {
                self.roots_read.send_modify(|count| *count += 1);
                self.list_roots(&lock(&self.roots))
            }
            "elicitation/create" => {
                let params = json!(request)["params"].take();
                self.elicit(params, &context).await.unwrap_or_else(elicitation::declined)
            }
            other => return Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, other.to_owned(), None)),
        };
        Ok(ClientResult::CustomResult(CustomResult(result)))
    }

    async fn handle_notification(
        &self,
        notification: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        match notification {
            ServerNotification::ToolListChangedNotification(_)
            | ServerNotification::PromptListChangedNotification(_) => self.note_change(),
            ServerNotification::ProgressNotification(it) => {
                if let Some(request) =
                    lock(&self.requests).iter().find(|open| open.token == it.params.progress_token)
                {
                    // Progress that the frontend cannot keep up with is dropped.
                    _ = request.progress.try_send(progress_line(&it.params));
                }
            }
            ServerNotification::LoggingMessageNotification(it) => {
                let text: String = json!(it)["params"]["data"].to_string().chars().take(LINE_BYTES).collect();
                eprintln!("{}: {text}", self.name);
            }
            _ => {}
        }
        Ok(())
    }
}

fn progress_line(
    ProgressNotificationParam { progress, total, message, .. }: &ProgressNotificationParam,
) -> String {
    let total = total.map(|total| format!("/{total}")).unwrap_or_default();
    let message: String = message.iter().flat_map(|message| message.chars()).take(LINE_BYTES).collect();
    format!("[{progress}{total}] {message}").trim_end().to_owned() + "\n"
}
