//! Keeps the lasting exceptions of each open session in its scope's data, where `sandbox` reads them.
//!
//! The log and the saved file are the truth. A scope is written when its session opens and when they
//! change, so a step sends no message for it.

use dshd_sdk::{
    Code, Cx, Json, Result,
    api::{
        agents::{AgentOpened, SessionData, scope_of},
        log::Notice,
        sandbox::Exceptions,
        sessions::Append,
    },
    kernel::{ScopeData, ScopeList, ScopeOpen},
};
use indexmap::IndexSet;
use tokio::sync::Mutex;

use crate::{
    Approval,
    grants::{self, Grant, Stamp, top_session},
};

#[derive(Default)]
pub struct Scopes {
    /// Held from reading the grants to writing a scope, so that an older list cannot bring back what was forgotten.
    writing: Mutex<()>,
    /// The saved file as every scope has it. `None` in a new process, since the last may have died between
    /// a change and the scopes, and after an update that failed.
    followed: Mutex<Option<Stamp>>,
}

impl Approval {
    pub(crate) async fn opened(&self, cx: Cx, _: AgentOpened) -> Result<()> {
        self.update_scope(&cx, &cx.scope_data().await?).await
    }

    /// Another daemon or the user's editor may have changed the file.
    pub(crate) async fn follow_saved(&self, cx: &Cx) {
        let mut followed = self.scopes.followed.lock().await;
        let stamp = Some(self.saved.stamp());
        if *followed != stamp {
            let updated = self.update_where(cx, |_| true).await;
            *followed = stamp.filter(|_| updated.is_ok());
            cx.warn_on_error("cannot give the open sessions their exceptions", updated);
        }
    }

    /// Of every session that may share a grant with this one.
    pub(crate) async fn update_scopes(&self, cx: &Cx, data: &SessionData) -> Result<()> {
        let shares = |other: &SessionData| other.cwd == data.cwd || top_session(other) == top_session(data);
        let mut followed = self.scopes.followed.lock().await;
        // It stays taken if this call fails or is cancelled half-way.
        let stamp = followed.take();
        self.update_where(cx, shares).await.map(|()| *followed = stamp)
    }

    async fn update_where(&self, cx: &Cx, is_affected: impl Fn(&SessionData) -> bool) -> Result<()> {
        let mut outcome = Ok(());
        for scope in cx.call(ScopeList {}).await? {
            let cx = cx.within(&scope.name);
            if let Ok(data) = cx.scope_data::<SessionData>().await
                && scope_of(&data.session) == scope.name
                && is_affected(&data)
            {
                outcome = outcome.and(match self.update_scope(&cx, &data).await {
                    Err(error) if error.code == Code::SCOPE_CLOSED => Ok(()),
                    updated => updated,
                });
            }
        }
        outcome
    }

    async fn update_scope(&self, cx: &Cx, data: &SessionData) -> Result<()> {
        let _writing = self.scopes.writing.lock().await;
        // Not from the cache, which has the scope as it was when the call began.
        let now = cx.call(ScopeData {}).await?;
        let (logged, saved) = (grants::of_session(cx, data).await, self.saved.read());
        // What cannot be read grants nothing.
        let (data, before): (SessionData, Exceptions) = (now.parse()?, now.parse()?);
        let grants = logged.iter().chain(&saved).flatten().filter(|grant| grant.is_for(&data));
        let all: IndexSet<_> = grants.filter_map(Grant::as_exception).collect();
        let after = Exceptions { sandbox_exceptions: all.into_iter().map(Into::into).collect() };
        if after != before {
            let name = cx.scope().to_owned();
            cx.call(ScopeOpen { name, data: Json::of(&after).parse()?, ..ScopeOpen::default() }).await?;
        }
        if let Err(error) = saved {
            let notice = Notice::once(format!("Your saved approvals do not apply: {error}"));
            cx.call(Append::new(top_session(&data), [notice])).await?;
        }
        logged.map(drop)
    }
}
