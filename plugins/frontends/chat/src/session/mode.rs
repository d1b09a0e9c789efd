//! Shift-Tab, which goes round from working to plan mode to read-only.

use std::{cell::Cell, rc::Rc};

use dshd_sdk::{
    Code, Result,
    api::{
        agents::Configure,
        commands,
        log::{Permission, Settings},
        sessions::GetState,
        tasks::is_planning,
    },
    client::Session,
};
use tokio::sync::Mutex;

use crate::Chat;

#[derive(Clone, Default)]
pub struct Mode {
    /// Held during a change, so that changes and messages reach the session in the order of their keys.
    changing: Rc<Mutex<()>>,
    /// The session was `full` when this key narrowed it. Otherwise the key never gives `full`.
    was_full: Rc<Cell<bool>>,
}

impl Mode {
    pub fn forget(&mut self) {
        self.was_full = Rc::default();
    }

    /// Waits for the changes that were asked for so far.
    pub async fn settled(&self) {
        drop(self.changing.lock().await);
    }

    /// Makes a change after those that were asked for before it, and before any later message.
    pub async fn in_order<T>(&self, change: impl Future<Output = T>) -> T {
        let _changing = self.changing.lock().await;
        change.await
    }

    async fn next(&self, session: &Session) -> Result<()> {
        let id = session.id().to_owned();
        let settings = session.call(GetState { session: id.clone() }).await?.settings;
        let plan = |line: &str| session.call(commands::Run::new(&id, line));
        let permit = |permission| {
            let settings = Settings::default().with_permission(permission);
            session.call(Configure { session: id.clone(), settings })
        };
        let (permission, was_planning) = (settings.permission.unwrap_or_default(), is_planning(&settings));
        if permission == Permission::ReadOnly && !was_planning {
            return permit(if self.was_full.take() { Permission::Full } else { Permission::WorkspaceWrite })
                .await;
        }
        if !was_planning {
            match plan("/plan on").await {
                // The preset has no plan mode.
                Err(error) if error.code == Code::NOT_FOUND => {}
                planning => return planning.map(drop),
            }
        }
        // First, so that a running turn has no moment in which it may write.
        permit(Permission::ReadOnly).await?;
        self.was_full.set(permission == Permission::Full);
        if was_planning { plan("/plan off").await.map(drop) } else { Ok(()) }
    }
}

impl Chat {
    /// The status line shows the change once the log has it.
    pub(crate) fn next_mode(&mut self) {
        let (mode, session) = (self.mode.clone(), self.session());
        self.spawn(async move { mode.in_order(mode.next(&session)).await }, |_, ()| {});
    }
}
