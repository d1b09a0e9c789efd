//! Requests on one connection, with the rounds in which the server asks for input.
//!
//! Results are read as plain JSON, so that one bad item costs no other. The protocol's library would refuse
//! the whole result, and its own rounds cannot tell which session a question is for.

use std::{future::pending, sync::atomic::Ordering, time::Duration};

use dshd_sdk::Cx;
use rmcp::{
    ErrorData, Peer, RoleClient, ServiceError,
    model::{ClientRequest, CustomRequest, ErrorCode, RequestId, SubscriptionFilter},
    service::PeerRequestOptions,
};
use serde_json::{Map, Value, from_value, json};
use tokio::{
    sync::{mpsc, watch},
    time::{Instant, sleep},
};

use crate::{
    elicitation,
    handler::{Handler, OpenRequest, lock},
    target::Caller,
    unreadable::NO_REPLY,
};

/// How often one request may ask for input.
const MAX_ROUNDS: usize = 20;

/// The wait before a request is sent again with its state alone: at first, and at most.
const POLL: (Duration, Duration) = (Duration::from_millis(50), Duration::from_secs(1));

/// The same before a subscription that has ended is made again.
const RELISTEN: (Duration, Duration) = (Duration::from_millis(250), Duration::from_secs(300));

/// With this error, a server of 2025-11-25 asks that the user visit a URL first.
const URL_REQUIRED: ErrorCode = ErrorCode(-32042);

/// How many lines of progress, or questions, wait for one request.
const QUEUE: usize = 64;

#[derive(Clone)]
pub struct Session {
    pub peer: Peer<RoleClient>,
    pub handler: Handler,
}

/// If it is dropped before the reply, it tells the server to stop.
struct Pending<'a> {
    session: &'a Session,
    id: RequestId,
    is_answered: bool,
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        self.session.handler.abandoned.fetch_add(usize::from(!self.is_answered), Ordering::Relaxed);
        lock(&self.session.handler.requests).retain(|request| request.id != self.id);
        if !self.is_answered
            && let Ok(params) = from_value(json!({"requestId": self.id}))
        {
            let peer = self.session.peer.clone();
            tokio::spawn(async move { peer.notify_cancelled(params).await });
        }
    }
}

/// Counts one of something until it is dropped.
pub struct Counted<'a>(&'a watch::Sender<usize>);

impl<'a> Counted<'a> {
    pub fn new(count: &'a watch::Sender<usize>) -> Self {
        count.send_modify(|count| *count += 1);
        Self(count)
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}

impl Session {
    /// Whether it speaks 2026-07-28 or later.
    pub fn is_stateless(&self) -> bool {
        self.peer.peer_info().is_some_and(|info| !info.protocol_version.has_initialize())
    }

    /// Gives the final result. Questions and progress go to `cx`. The caller sets the time limit.
    pub async fn request(&self, cx: Option<&Cx>, method: &str, params: Value) -> Result<Value, ServiceError> {
        let (mut sent, mut rounds, mut pause) = (params.clone(), 0, POLL.0);
        while rounds < MAX_ROUNDS {
            let mut result = match self.exchange(cx, method, sent).await {
                Ok(result) if result["resultType"] == "input_required" => result,
                Ok(result) if result["resultType"].as_str().is_some_and(|kind| kind != "complete") => {
                    return Err(refusal(format!(
                        "gave a result of the unknown type {}",
                        result["resultType"]
                    )));
                }
                Err(ServiceError::McpError(error)) if error.code == URL_REQUIRED && rounds == 0 => {
                    let visits = error.data.as_ref().and_then(|data| data["elicitations"].as_array());
                    for visit in visits.into_iter().flatten() {
                        if self.elicit(cx, visit).await["action"] != "accept" {
                            return Err(ServiceError::McpError(error.clone()));
                        }
                    }
                    (sent, rounds) = (params.clone(), 1);
                    continue;
                }
                Ok(mut result) => {
                    // A cursor goes back to the server as it came.
                    let fields = result.as_object_mut().into_iter().flatten();
                    for (_, field) in fields.filter(|(key, _)| *key != "nextCursor") {
                        self.handler.echoes.hide_in(field);
                    }
                    return Ok(result);
                }
                failure => return failure,
            };
            let mut responses = Map::new();
            for (key, asked) in result["inputRequests"].as_object().into_iter().flatten() {
                responses.insert(key.clone(), self.input(cx, asked).await?);
            }
            sent = params.clone();
            let state = result["requestState"].take();
            if !responses.is_empty() {
                (sent["inputResponses"], rounds) = (responses.into(), rounds + 1);
            } else if state.is_null() {
                return Err(refusal("asked for input, and did not say for which".into()));
            } else {
                sleep(pause).await;
                pause = (pause * 2).min(POLL.1);
            }
            if !state.is_null() {
                sent["requestState"] = state;
            }
        }
        Err(refusal(format!("asked for input {MAX_ROUNDS} times in one call")))
    }

    async fn input(&self, cx: Option<&Cx>, asked: &Value) -> Result<Value, ServiceError> {
        match (asked["method"].as_str(), cx) {
            (Some("elicitation/create"), _) => Ok(self.elicit(cx, &asked["params"]).await),
            (Some("roots/list"), Some(cx)) => {
                Ok(self.handler.list_roots(&Caller::of(cx).await.unwrap_or_default().roots()))
            }
            (Some("roots/list"), None) => Ok(self.handler.list_roots(&lock(&self.handler.roots))),
            _ => Err(refusal(format!("asked for {}, which dshd does not offer", asked["method"]))),
        }
    }

    async fn elicit(&self, cx: Option<&Cx>, params: &Value) -> Value {
        let Some(cx) = cx else { return elicitation::declined() };
        let _asking = Counted::new(&self.handler.questions);
        let mut params = params.clone();
        params.get_mut("message").into_iter().for_each(|message| self.handler.echoes.hide_in(message));
        elicitation::ask(cx, self.handler.name(), &params).await
    }

    /// One request and its reply.
    async fn exchange(&self, cx: Option<&Cx>, method: &str, params: Value) -> Result<Value, ServiceError> {
        let request = ClientRequest::CustomRequest(CustomRequest::new(method, Some(params)));
        let handle = self.peer.send_request_with_option(request, PeerRequestOptions::no_options()).await?;
        let (id, token) = (handle.id.clone(), handle.progress_token.clone());
        let mut open = Pending { session: self, id: id.clone(), is_answered: false };
        let serve = async {
            let Some(cx) = cx else { return pending().await };
            let ((progress, mut lines), (questions, mut asked)) =
                (mpsc::channel(QUEUE), mpsc::channel(QUEUE));
            let scope = cx.scope().to_owned();
            lock(&self.handler.requests).push(OpenRequest { id, scope, token, progress, questions });
            let stream = async {
                // Only a tool's call has a stream.
                while let Some(line) = lines.recv().await.filter(|_| method == "tools/call") {
                    _ = cx.progress(&line).await;
                }
            };
            let answer = async {
                while let Some((params, mut reply)) = asked.recv().await {
                    tokio::select! {
                        answer = self.elicit(Some(cx), &params) => drop(reply.send(answer)),
                        () = reply.closed() => {}
                    }
                }
            };
            tokio::join!(stream, answer);
            pending().await
        };
        let result = tokio::select! {
            biased;
            never = serve => never,
            result = handle.await_response() => result,
        };
        open.is_answered = true;
        Ok(json!(result?))
    }

    /// Ends after this long, without the time in which the user is being asked.
    pub async fn working_for(&self, mut left: Duration) {
        let mut questions = self.handler.questions.subscribe();
        loop {
            _ = questions.wait_for(|open| *open == 0).await;
            let began = Instant::now();
            tokio::select! {
                () = sleep(left) => return,
                _ = questions.changed() => left = left.saturating_sub(began.elapsed()),
            }
        }
    }

    /// Keeps up the subscription on which a server of 2026-07-28 tells of changed lists. It never ends.
    pub async fn listen(&self) {
        let has = json!(self.peer.peer_info().map(|info| info.capabilities.clone()));
        let mut filter = SubscriptionFilter::default();
        filter.tools_list_changed = (has["tools"]["listChanged"] == true).then_some(true);
        filter.prompts_list_changed = (has["prompts"]["listChanged"] == true).then_some(true);
        if !self.is_stateless() || filter.tools_list_changed.or(filter.prompts_list_changed).is_none() {
            return pending().await;
        }
        let mut pause = RELISTEN.0;
        loop {
            let began = Instant::now();
            if let Ok(mut subscription) = self.peer.listen(filter.clone()).await {
                // A change may have come while there was no subscription.
                self.handler.note_change();
                while let Ok(Some(_)) = subscription.next().await {
                    self.handler.note_change();
                }
            }
            pause = if began.elapsed() > pause * 4 { RELISTEN.0 } else { (pause * 2).min(RELISTEN.1) };
            sleep(pause).await;
        }
    }
}

/// The message follows the server's name.
fn refusal(message: String) -> ServiceError {
    ServiceError::McpError(ErrorData::new(UNUSABLE, message, None))
}

/// The code of an error that stands for a reply which was read, and cannot be used.
pub const UNUSABLE: ErrorCode = ErrorCode(NO_REPLY.0 - 1);
