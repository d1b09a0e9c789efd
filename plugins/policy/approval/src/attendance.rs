//! The open questions, and the frontends that are there to answer them.
//!
//! While a session has a frontend, an empty scope marks that in the daemon. A new process finds the
//! markers, and so does not refuse a question in the moment before the frontends have attached again.

use std::time::Duration;

use dshd_sdk::{
    Code, Cx, Error, Result,
    api::{
        agents::ListAgents,
        approval::{Answer, Attach, IsAttended, OpenQuestion},
    },
    draining,
    kernel::{ROOT, ScopeClose, ScopeList, ScopeOpen},
    spawn,
};
use indexmap::IndexMap;
use tokio::{sync::watch, time};
use tokio_util::sync::CancellationToken;

use crate::Approval;

const MARKER: &str = "attended:";

/// A frontend in the background is known by this and its session.
const BACKGROUND: &str = "background:";

/// An `agents` that is silent for this long is taken to know of no owner.
const MAX_WAIT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct OpenQuestions(watch::Sender<State>);

#[derive(Default)]
struct State {
    /// By id, oldest first.
    open: IndexMap<String, Open>,
    /// The session of each frontend.
    frontends: Vec<String>,
    /// The same, without frontends that are expected to reconnect. A token is cancelled as its call ends.
    connected: Vec<(String, CancellationToken)>,
}

struct Open {
    question: OpenQuestion,
    /// The sessions whose frontends see it: its own, and those above.
    audience: Vec<String>,
    answer: Option<Answer>,
}

/// An open question. Dropping this takes it back.
pub struct Posted<'a> {
    all: &'a OpenQuestions,
    pub question: OpenQuestion,
}

impl OpenQuestions {
    /// Waits up to `timeout` for a frontend of one of these sessions.
    pub async fn is_attended(&self, audience: &[String], timeout: Duration) -> bool {
        time::timeout(timeout, self.until(|state| state.attends(audience))).await.is_ok()
    }

    pub fn post(&self, mut question: OpenQuestion, audience: Vec<String>) -> Posted<'_> {
        self.0.send_modify(|state| {
            // The same question may be open twice.
            while state.open.contains_key(&question.id) {
                question.id.push('+');
            }
            let open = Open { question: question.clone(), audience, answer: None };
            state.open.insert(question.id.clone(), open);
        });
        Posted { all: self, question }
    }

    pub fn find(&self, id: &str) -> Option<OpenQuestion> {
        self.0.borrow().unanswered().map(|open| &open.question).find(|open| open.id == id).cloned()
    }

    /// The question must be open.
    pub fn answer(&self, id: &str, answer: Answer) {
        self.0.send_modify(|state| state.open[id].answer = Some(answer));
    }

    async fn until(&self, holds: impl Fn(&State) -> bool) {
        _ = self.0.subscribe().wait_for(holds).await;
    }

    async fn stream(&self, cx: &Cx, session: Option<&String>) -> Result<()> {
        let (mut changes, mut shown) = (self.0.subscribe(), None);
        let is_seen = |open: &&Open| session.is_none_or(|session| open.audience.contains(session));
        loop {
            let now: Vec<OpenQuestion> = changes
                .borrow_and_update()
                .unanswered()
                .filter(is_seen)
                .map(|open| open.question.clone())
                .collect();
            if shown.as_ref() != Some(&now) {
                cx.progress(shown.insert(now)).await?;
            }
            changes.changed().await?;
        }
    }
}

impl State {
    fn attends(&self, audience: &[String]) -> bool {
        self.frontends.iter().any(|session| audience.contains(session))
    }

    fn unanswered(&self) -> impl Iterator<Item = &Open> {
        self.open.values().filter(|open| open.answer.is_none())
    }
}

impl Posted<'_> {
    /// Waits for the answer. `None` if no frontend has been attached for as long as `away`.
    pub async fn answer(&self, away: Duration) -> Option<Answer> {
        let (all, id) = (self.all, &self.question.id);
        let audience = all.0.borrow().open[id].audience.clone();
        let abandoned = async {
            while all.is_attended(&audience, away).await {
                all.until(|state| !state.attends(&audience)).await;
            }
        };
        tokio::select! {
            () = all.until(|state| state.open[id].answer.is_some()) => {}
            () = abandoned => {}
        }
        all.0.borrow().open[id].answer.clone()
    }
}

impl Drop for Posted<'_> {
    fn drop(&mut self) {
        self.all.0.send_modify(|state| drop(state.open.shift_remove(&self.question.id)));
    }
}

impl Approval {
    pub(crate) async fn attach(
        &'static self,
        cx: Cx,
        Attach { session, in_background }: Attach,
    ) -> Result<()> {
        let frontend =
            session.as_ref().map(|id| if in_background { format!("{BACKGROUND}{id}") } else { id.clone() });
        let (cancellation, draining) = (cx.handle_cancel(), draining());
        let (root, connection) = (cx.detached().within(ROOT), cancellation.token.child_token());
        let _disconnect = connection.clone().drop_guard();
        if let Some(session) = &frontend {
            self.open.0.send_modify(|state| {
                state.frontends.push(session.clone());
                state.connected.retain(|(_, call)| !call.is_cancelled());
                state.connected.push((session.clone(), connection.clone()));
            });
            // It fails only if the daemon has gone, and its scopes with it.
            let name = format!("{MARKER}{session}");
            _ = root.notify(ScopeOpen { carry_to: Some(name.clone()), name, ..ScopeOpen::default() });
        }
        let ended = tokio::select! {
            ended = self.open.stream(&cx, session.as_ref()) => ended,
            () = cancellation.token.cancelled() => Err(Error::cancelled()),
            // The marker stays, for the next process.
            () = draining.cancelled() => return Err(again()),
        };
        match frontend {
            Some(session) if cancellation.is_orphaned() => self.leave_later(root, session),
            Some(session) => self.leave(&root, &session),
            None => {}
        }
        ended
    }

    pub(crate) async fn is_attended(
        &self,
        cx: Cx,
        IsAttended { session, in_foreground }: IsAttended,
    ) -> Result<bool> {
        let has = |name: &str| {
            self.open.0.borrow().connected.iter().any(|(of, call)| of == name && !call.is_cancelled())
        };
        Ok(has(&session)
            || (!in_foreground && has(&format!("{BACKGROUND}{session}")) && !is_owned(&cx, &[session]).await))
    }

    pub(crate) async fn expect_frontends(&'static self, cx: &Cx) -> Result<()> {
        self.open.0.send_modify(|state| state.frontends.clear());
        for scope in cx.call(ScopeList {}).await? {
            if let Some(session) = scope.name.strip_prefix(MARKER) {
                self.open.0.send_modify(|state| state.frontends.push(session.to_owned()));
                self.leave_later(cx.clone(), session.to_owned());
            }
        }
        Ok(())
    }

    fn leave_later(&'static self, root: Cx, session: String) {
        spawn(async move {
            time::sleep(Duration::from_millis(self.config.reconnect_ms)).await;
            self.leave(&root, &session);
        });
    }

    fn leave(&self, root: &Cx, session: &str) {
        self.open.0.send_modify(|State { frontends, .. }| {
            if let Some(at) = frontends.iter().position(|other| other == session) {
                frontends.swap_remove(at);
            }
            if !frontends.iter().any(|other| other == session) && !draining().is_cancelled() {
                _ = root.notify(ScopeClose { name: format!("{MARKER}{session}") });
            }
        });
    }
}

/// The names of the frontends that a question of these sessions waits for.
pub async fn audience_of(cx: &Cx, sessions: Vec<String>) -> Vec<String> {
    if is_owned(cx, &sessions).await {
        return sessions;
    }
    let background = sessions.iter().map(|session| format!("{BACKGROUND}{session}")).collect();
    [sessions, background].concat()
}

async fn is_owned(cx: &Cx, sessions: &[String]) -> bool {
    let live = time::timeout(MAX_WAIT, cx.call(ListAgents {})).await.ok().and_then(Result::ok);
    live.iter().flatten().any(|agent| agent.is_owned && sessions.contains(&agent.session))
}

pub fn again() -> Error {
    Error::new(Code::AGAIN, "`approval` is being replaced; call again")
}
