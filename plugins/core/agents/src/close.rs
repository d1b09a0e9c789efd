//! Closing a session, with its subagents.

use std::time::Duration;

use dshd_sdk::{
    Code, Cx, Result,
    api::{
        agents::{AgentClosing, Close, scope_of},
        sessions::{GetState, Release},
    },
    kernel::{ScopeClose, ScopeClosed, ScopeList},
};
use futures_util::future::join_all;
use tokio::time::timeout;

use crate::{Agent, Agents};

/// For the listeners of `agent/closing`.
const CLOSING_LIMIT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq)]
pub enum Closing {
    /// With all that runs for it.
    Asked,
    /// An owner has left. It stays open if anything runs for it that may be another client's.
    Left,
}

impl Agents {
    pub(crate) async fn close(&'static self, cx: Cx, Close { session }: Close) -> Result<()> {
        cx.handle_cancel();
        let Ok(agent) = self.find(&session) else { return Ok(()) };
        self.close_when_idle(&agent, Closing::Asked).await
    }

    pub(crate) async fn close_when_idle(&'static self, agent: &Agent, how: Closing) -> Result<()> {
        agent.closing.set(Some(how));
        // An agent that was only woken to look at its inbox is about to be idle.
        let state = self.cx().call(GetState { session: agent.session.clone() }).await;
        if state.is_ok_and(|state| !agent.has_work(&state)) {
            agent.wait_until_idle().await;
        }
        self.close_if_due(agent).await
    }

    pub(crate) async fn close_if_due(&'static self, agent: &Agent) -> Result<()> {
        // The end of the scope cancels the listeners.
        let mut activity = agent.activity.subscribe();
        let heard = activity.wait_for(|now| now.running || now.observed == 0);
        drop(timeout(Duration::from_millis(self.config.linger_ms), heard).await);
        let _change = self.changes.enter(&agent.session).await;
        let has_work = agent.closing.get() == Some(Closing::Left)
            && !agent.unowned.get()
            && !self.work_of(agent).await.is_empty();
        let gate = agent.gate.lock().await;
        // The session may have been closed and opened again, as another agent.
        let is_live = self.find(&agent.session).is_ok_and(|live| std::ptr::eq(&*live, agent));
        if !is_live
            || agent.is_running()
            || agent.closing.take().is_none_or(|how| how == Closing::Left && has_work)
        {
            return Ok(());
        }
        self.live.borrow_mut().remove(&agent.session);
        drop(gate);
        self.note_work(agent, &format!("Closing session {}", agent.session)).await;
        let closed = self.close_subagents(&agent.session).await;
        self.announce_closing(&agent.session).await;
        release_session(self.cx(), &agent.session).await.and(closed)
    }

    /// Someone else may close a session's scope, or one above it.
    pub(crate) async fn scope_closed(&'static self, _: Cx, ScopeClosed { scope }: ScopeClosed) -> Result<()> {
        let Some(session) = scope.strip_prefix(&scope_of("")) else { return Ok(()) };
        let _change = self.changes.enter(session).await;
        let Ok(agent) = self.find(session) else { return Ok(()) };
        // It may have been opened again since.
        if self.cx().call(ScopeList {}).await?.iter().all(|open| open.name != scope) {
            self.dismiss(&agent).await?;
        }
        Ok(())
    }

    pub(crate) async fn close_subagents(&'static self, session: &str) -> Result<()> {
        let close = async |session: String| -> Result<()> {
            let _change = self.changes.enter(&session).await;
            let Ok(agent) = self.find(&session) else { return Ok(()) };
            Box::pin(self.dismiss(&agent)).await
        };
        let subagents = self.subagents(session);
        subagents.iter().for_each(|agent| agent.cancel.borrow().cancel());
        join_all(subagents.iter().map(|agent| close(agent.session.clone()))).await.into_iter().collect()
    }

    /// Ends an agent's turn and closes it. What its inbox holds stays in the log.
    async fn dismiss(&'static self, agent: &Agent) -> Result<()> {
        let gate = agent.gate.lock().await;
        self.live.borrow_mut().remove(&agent.session);
        agent.closing.set(None);
        agent.cancel.borrow().cancel();
        drop(gate);
        let closed = self.close_subagents(&agent.session).await;
        agent.wait_until_idle().await;
        self.announce_closing(&agent.session).await;
        release_session(self.cx(), &agent.session).await.and(closed)
    }

    /// No listener can keep a session open. The event fails if the scope is closed already.
    async fn announce_closing(&self, session: &str) {
        let cx = self.cx().within(scope_of(session));
        drop(timeout(CLOSING_LIMIT, cx.parallel(AgentClosing { session: session.to_owned() })).await);
    }
}

pub async fn release_session(cx: &Cx, session: &str) -> Result<()> {
    close_scope(cx, session).await?;
    cx.call(Release { session: session.to_owned() }).await
}

pub async fn close_scope(cx: &Cx, session: &str) -> Result<()> {
    match cx.call(ScopeClose { name: scope_of(session) }).await {
        Err(error) if matches!(error.code, Code::SCOPE_CLOSED | Code::NOT_FOUND) => Ok(()),
        closed => closed,
    }
}
