//! `sessions.watch`: the changes to the list of sessions, so that a frontend need not read the list again.

use dshd_sdk::{
    Code, Cx, Error, Result,
    api::{
        log::Event,
        sessions::{List, SessionChanges, WatchSessions},
        store::{Label, StoredLog},
    },
    draining,
};
use tokio::sync::broadcast::Sender;

use crate::{Sessions, log::Log, manage::summary};

/// A watcher that falls further behind has to call again.
const BACKLOG: usize = 512;

/// The events after which a session is busy, or no longer is.
const ACTIVITY: [&str; 4] = ["input/queued", "input/dropped", "turn/start", "turn/end"];

pub struct Watchers(Sender<Box<SessionChanges>>);

impl Default for Watchers {
    fn default() -> Self {
        Self(Sender::new(BACKLOG))
    }
}

impl Watchers {
    pub fn stored(&self, log: &Log, events: &[Event], has_new_label: bool) {
        let is_activity = |event: &Event| ACTIVITY.contains(&event.kind.as_str());
        if self.0.receiver_count() == 0 || !(has_new_label || events.iter().any(is_activity)) {
            return;
        }
        let (session, first, label) = (log.session.clone(), log.first.clone(), log.view.label.clone());
        let updated = events.last().map_or(0, |last| last.time);
        self.changed(StoredLog { session, first, damage: None, label, updated });
    }

    pub fn created(&self, session: String, first: Event) {
        self.changed(StoredLog {
            session,
            first: Some(first),
            damage: None,
            label: Label::default(),
            updated: 0,
        });
    }

    fn changed(&self, log: StoredLog) {
        _ = self.0.send(Box::new(SessionChanges { changed: vec![summary(log)], deleted: Vec::new() }));
    }

    pub fn deleted(&self, session: &str) {
        _ = self.0.send(Box::new(SessionChanges { changed: Vec::new(), deleted: vec![session.to_owned()] }));
    }
}

impl Sessions {
    pub(crate) async fn watch(
        &'static self,
        cx: Cx,
        WatchSessions { with_list }: WatchSessions,
    ) -> Result<()> {
        let stream = async {
            // Before the list is read, so that no change falls between the two.
            let mut changes = self.watchers.0.subscribe();
            let changed = if with_list { self.list(cx.clone(), List {}).await? } else { Vec::new() };
            cx.progress(&SessionChanges { changed, deleted: Vec::new() }).await?;
            while let Ok(change) = changes.recv().await {
                cx.progress(&change).await?;
            }
            Err(Error::new(Code::AGAIN, "the caller has fallen behind the changes; call again"))
        };
        let replaced = || Err(Error::new(Code::AGAIN, "`sessions` is being replaced; call again"));
        draining().run_until_cancelled(stream).await.unwrap_or_else(replaced)
    }
}
