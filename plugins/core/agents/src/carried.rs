//! Opens again the sessions that were open before `dshd restart`, with the environments that they had.
//!
//! They take the ordinary way in, so their guards are mounted afresh before their turns go on.

use dshd_sdk::{
    Cx,
    api::agents::{LiveAgent, Open, SessionData, carried_scope_of},
    kernel::{Level, ROOT, ScopeClose, ScopeInfo, ScopeSettle},
    spawn,
};

use crate::{Agent, Agents};

/// How often an opening that met a plugin's restart is tried.
const ATTEMPTS: u32 = 4;

impl Agents {
    /// Only an entry of the root scope may have scopes carried over.
    pub(crate) fn is_in_root(&self) -> bool {
        self.cx().scope() == ROOT
    }

    pub(crate) async fn reopen_carried(&'static self, cx: &Cx, scopes: &[ScopeInfo]) {
        self.carried.take();
        for scope in scopes.iter().filter(|scope| scope.name.starts_with(&carried_scope_of(""))) {
            if let Ok(data) = cx.within(&scope.name).scope_data::<SessionData>().await
                && carried_scope_of(&data.session) == scope.name
            {
                let session = data.session.clone();
                self.carried.borrow_mut().insert(session.clone(), data);
                spawn(self.reopen(session));
            }
        }
    }

    async fn reopen(&'static self, session: String) {
        let cx = self.cx();
        for attempt in 1..=ATTEMPTS {
            // The other plugins are still starting.
            _ = cx.call(ScopeSettle::default()).await;
            if !self.carried.borrow().contains_key(&session) {
                return;
            }
            match self.open(cx.detached(), Open { session: Some(session.clone()), ..Open::default() }).await {
                Ok(_) => return,
                Err(error) if error.is_interruption() && attempt < ATTEMPTS => {}
                Err(error) => {
                    cx.log(
                        Level::Error,
                        format!("cannot open session `{session}` after the restart: {error}"),
                    );
                    return self.forget_carried(&session);
                }
            }
        }
    }

    /// They count as open, so that a client that joins one leaves its environment alone.
    pub(crate) fn carried_agents(&self) -> Vec<LiveAgent> {
        let describe = |session: &String| LiveAgent {
            session: session.clone(),
            parent: None,
            running: false,
            is_owned: self.has_owner(session),
        };
        self.carried.borrow().keys().filter(|session| self.find(session).is_err()).map(describe).collect()
    }

    /// For an agent that has just been opened.
    pub(crate) fn was_carried(&self, agent: &Agent) -> bool {
        match agent.parent() {
            Some(parent) => self.find(&parent).is_ok_and(|parent| parent.was_carried.get()),
            None => self.carried.borrow().contains_key(&agent.session),
        }
    }

    pub(crate) fn use_carried_environment(&self, session: &str, open: &mut Open) {
        if let Some(data) = self.carried.borrow().get(session).filter(|_| open.env.is_empty()) {
            open.env.clone_from(&data.env);
        }
    }

    pub(crate) fn forget_carried(&self, session: &str) {
        if self.carried.borrow_mut().remove(session).is_some() {
            // It fails only if the daemon has gone, and its scopes with it.
            _ = self.cx().notify(ScopeClose { name: carried_scope_of(session) });
        }
    }
}
