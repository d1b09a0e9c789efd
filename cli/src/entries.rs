//! Telling the user how entries stand.

use dshd_frontend::terminal::complain;
use dshd_sdk::{
    Cx,
    api::{log::Notice, sessions::Read},
    client::Session,
    kernel::{EntryStatus, PluginWatch, ROOT, State},
};

/// The entries that have failed. A session runs without them, which the user would otherwise not notice.
pub struct Faults(Vec<EntryStatus>);

impl Faults {
    pub async fn find(daemon: &Cx, preset: Option<&str>) -> Self {
        let scope = format!("preset:{}", preset.unwrap_or_default());
        // Unlike `plugin/list`, this spends no time on measuring memory.
        let mut changes = daemon.call(PluginWatch {});
        loop {
            let mut entries = changes.next().await.unwrap_or_default();
            entries.retain(|entry| entry.scope == ROOT || entry.scope == scope);
            // A fault in a plugin's source shows only once it has been asked for its manifest.
            if !entries.iter().any(|entry| entry.state == State::Loading && entry.pid.is_none()) {
                entries.retain(|entry| entry.state == State::Failed || entry.rejected);
                return Self(entries);
            }
        }
    }

    /// For a frontend that shows the session's notices. A session gets one for each fault, but only once.
    pub async fn without_noticed(mut self, session: &Session) -> Self {
        if self.0.is_empty() {
            return self;
        }
        let (from, types) = (session.opened_at(), vec!["session/notice".to_owned()]);
        let page = session.call(Read { session: session.id().to_owned(), from, types, limit: None }).await;
        for event in page.into_iter().flat_map(|page| page.events) {
            let Ok(Notice { text }) = event.data.parse() else { continue };
            let is_named = |reason: &String| text.ends_with(reason) || reason.ends_with(&text);
            self.0.retain(|entry| !entry.reason.as_ref().is_some_and(is_named));
        }
        self
    }

    pub fn mention(self) {
        for entry in self.0 {
            let how = match entry.state {
                State::Failed if entry.listens.iter().any(|it| it.guard) => {
                    "has failed, so what it guards is refused"
                }
                State::Failed => "is left out",
                _ => "runs as it was",
            };
            complain(format_args!("`{}` {how}: {}", entry.id, entry.reason.unwrap_or_default()));
        }
    }
}

/// It does not run as it is configured to.
pub fn has_trouble(entry: &EntryStatus) -> bool {
    matches!(entry.state, State::Failed | State::Pending) || entry.rejected
}

pub fn state_name(state: State) -> String {
    format!("{state:?}").to_lowercase()
}
