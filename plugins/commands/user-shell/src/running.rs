//! The commands that are running, so that `dshd restart` can wait for them and name those that it cuts off.

use dshd_sdk::{Code, Cx, Error, Result, api::sessions::new_key, contracts, draining, wire};
use tokio::sync::watch;

use crate::{UserShell, check_is_client};

contracts! {
    method "userShell.watch": WatchTyped => (), streams Vec<TypedCommand>;
}

/// A command has its own id in this variable, so `!dshd restart` does not wait for itself.
pub const ID_VARIABLE: &str = "DSHD_TYPED_COMMAND";

/// Streams the running commands: now, and after each change.
#[wire]
pub struct WatchTyped {}

#[wire]
pub struct TypedCommand {
    pub id: String,
    pub session: String,
    /// As the user typed it.
    pub line: String,
}

#[derive(Default)]
pub struct Running(watch::Sender<Vec<TypedCommand>>);

/// Its command is listed until this is dropped.
pub struct Listed<'a> {
    all: &'a Running,
    pub id: String,
}

impl Running {
    pub fn add(&self, session: &str, line: String) -> Listed<'_> {
        let id = new_key();
        self.0
            .send_modify(|all| all.push(TypedCommand { id: id.clone(), session: session.to_owned(), line }));
        Listed { all: self, id }
    }
}

impl Drop for Listed<'_> {
    fn drop(&mut self) {
        self.all.0.send_modify(|all| all.retain(|command| command.id != self.id));
    }
}

impl UserShell {
    pub(crate) async fn watch(&self, cx: Cx, _: WatchTyped) -> Result<()> {
        check_is_client(&cx)?;
        let mut running = self.running.0.subscribe();
        loop {
            let now = running.borrow_and_update().clone();
            cx.progress(&now).await?;
            let changed = draining().run_until_cancelled(running.changed()).await;
            changed
                .ok_or_else(|| Error::new(Code::AGAIN, "`user-shell` is being replaced; call again"))??;
        }
    }
}
