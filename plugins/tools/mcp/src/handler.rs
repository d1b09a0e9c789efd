//! What a server sends by itself: its requests, its progress, and word of changes. The protocol's library
//! handles each on a task of its own, so those that are for a session are passed to that session's call.

use std::{
    path::PathBuf,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::Duration,
};

use dshd_mcp_config::Variables;
use futures_util::future::select_all;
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
use tokio::{
    sync::{Notify, mpsc, oneshot, watch},
    time::timeout,
};

use crate::{echoes::Echoes, elicitation, process::LINE_BYTES};

/// How long a question waits for the calls of other sessions to end.
const ASKER_WAIT: Duration = Duration::from_secs(5);

const ASKER_UNKNOWN: &str = "A question of the server was declined: it has calls of several sessions, and did not say which it is for.";

/// It outlives each connection to its server.
#[derive(Clone)]
pub struct Handler(Arc<Shared>);

#[derive(Default)]
pub struct Shared {
    name: String,
    has_roots: bool,
    /// What its `headers_command` printed last, which errors must not show.
    pub printed_headers: Mutex<Variables>,
    pub echoes: Echoes,
    pub roots: Mutex<Vec<PathBuf>>,
    /// How often the server has asked for the roots to keep them.
    pub roots_read: watch::Sender<usize>,
    /// The server has said that its lists have changed since they were last asked for.
    pub is_stale: AtomicBool,
    pub changed: Notify,
    pub requests: Mutex<Vec<OpenRequest>>,
    /// How many requests have been given up before their reply.
    pub abandoned: AtomicUsize,
    /// How many questions the user is being asked. A server may stop all its work for one.
    pub questions: watch::Sender<usize>,
}

/// A request that a session has made.
#[derive(Clone)]
pub struct OpenRequest {
    pub id: RequestId,
    pub scope: String,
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
    pub fn new(name: &str, has_roots: bool, echoes: Echoes) -> Self {
        Self(Arc::new(Shared { name: name.to_owned(), has_roots, echoes, ..Shared::default() }))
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

    /// Over HTTP a question comes on the stream of its request.
    async fn elicit(&self, params: Value, context: &RequestContext<RoleClient>) -> Option<Value> {
        let ask = async {
            let request = match context.extensions.get::<InboundStreamOrigin>() {
                Some(InboundStreamOrigin::OutboundRequest(id)) => {
                    lock(&self.requests).iter().find(|it| it.id == *id).cloned()
                }
                _ => self.asker().await,
            };
            let (reply, answer) = oneshot::channel();
            request?.questions.try_send((params, reply)).ok()?;
            answer.await.ok()
        };
        context.ct.run_until_cancelled(ask).await?
    }

    /// A request of the session that a question is for, where the server does not say. The call that asks cannot
    /// get its reply before the answer, so it is among those that stay open.
    async fn asker(&self) -> Option<OpenRequest> {
        let (mut open, abandoned) = (lock(&self.requests).clone(), self.abandoned.load(Ordering::Relaxed));
        let narrow = async {
            while open.iter().any(|it| it.scope != open[0].scope) {
                select_all(open.iter().map(|it| Box::pin(it.questions.closed()))).await;
                open.retain(|it| !it.questions.is_closed());
            }
        };
        if timeout(ASKER_WAIT, narrow).await.is_ok() && self.abandoned.load(Ordering::Relaxed) == abandoned {
            return open.pop();
        }
        eprintln!("{}: {ASKER_UNKNOWN}", self.name);
        open.iter().for_each(|it| _ = it.progress.try_send(format!("{ASKER_UNKNOWN}\n")));
        None
    }

    fn progress_line(
        &self,
        ProgressNotificationParam { progress, total, message, .. }: &ProgressNotificationParam,
    ) -> String {
        let total = total.map(|total| format!("/{total}")).unwrap_or_default();
        let message = self.line(message.clone().unwrap_or_default());
        format!("[{progress}{total}] {message}").trim_end().to_owned() + "\n"
    }

    /// The start of a text of the server's, without its keys.
    fn line(&self, mut text: String) -> String {
        self.echoes.hide(&mut text);
        text.chars().take(LINE_BYTES).collect()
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
                self.roots_read.send_modify(|count| *count += usize::from(self.has_roots));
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
                    _ = request.progress.try_send(self.progress_line(&it.params));
                }
            }
            ServerNotification::LoggingMessageNotification(it) => {
                eprintln!("{}: {}", self.name, self.line(json!(it)["params"]["data"].to_string()));
            }
            _ => {}
        }
        Ok(())
    }
}
