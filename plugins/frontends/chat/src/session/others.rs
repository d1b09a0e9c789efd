//! Keeps track of the daemon's other sessions, for the status line and the [board](crate::panels::board).

use std::time::Duration;

use dshd_frontend::view::text::NOTICE;
use dshd_sdk::{
    Code, Result,
    api::{
        agents::ListAgents,
        approval::OpenQuestion,
        log::Outcome,
        overview::{ActiveSession, ActiveStatus, GetOverview},
    },
    client::Client,
};
use tokio::time::Instant;

use crate::{Chat, panels::board::Board};

/// The time between two looks, and the same while the board is open.
const POLL: Duration = Duration::from_secs(2);
const POLL_ON_BOARD: Duration = Duration::from_millis(400);

#[derive(Default)]
pub struct Others {
    /// This session too. `None` until the first answer.
    active: Option<Vec<ActiveSession>>,
    /// When to look next. `None` while a call is under way.
    pub due: Option<Instant>,
}

impl Others {
    pub fn poll_soon(&mut self) {
        self.due = Some(Instant::now());
    }

    pub fn all(&self) -> &[ActiveSession] {
        self.active.as_deref().unwrap_or_default()
    }

    pub fn find(&self, session: &str) -> Option<&ActiveSession> {
        self.all().iter().find(|found| found.session == session)
    }

    pub fn is_open(&self, question: &OpenQuestion) -> bool {
        self.all().iter().any(|found| found.questions.contains(question))
    }

    /// Takes a question off at once, without waiting for the next look.
    pub fn answered(&mut self, id: &str) {
        for found in self.active.iter_mut().flatten() {
            found.questions.retain(|open| open.id != id);
            if found.status == ActiveStatus::Waiting && found.questions.is_empty() {
                found.status = ActiveStatus::Running;
            }
        }
    }
}

impl Chat {
    pub(crate) fn poll_others(&mut self) {
        let (client, own) = (self.client.clone(), self.on.session.id().to_owned());
        let is_on_board = self.panel_as::<Board>().is_some();
        self.others.due = None;
        self.spawn_job(overview(client, own, is_on_board), move |chat, found| {
            let pause = if chat.panel_as::<Board>().is_some() { POLL_ON_BOARD } else { POLL };
            chat.others.due.get_or_insert(Instant::now() + pause);
            match found {
                Ok(active) => chat.update_others(active),
                Err(error) if is_on_board => chat.hint(format!("cannot tell what runs: {error}")),
                Err(_) => {}
            }
        });
    }

    fn update_others(&mut self, active: Vec<ActiveSession>) {
        let is_news = |now: &&ActiveSession| {
            let before = self.others.find(&now.session).map(|before| before.status);
            let has_changed =
                self.others.active.is_some() && before.is_some_and(|before| before != now.status);
            has_changed && now.session != self.on.session.id()
        };
        let news = active.iter().filter(is_news).find_map(|now| match now.status {
            ActiveStatus::Waiting => Some("Another session waits for your answer"),
            ActiveStatus::Unread => Some("Another session has finished"),
            ActiveStatus::Failed => Some("Another session has failed"),
            ActiveStatus::Interrupted | ActiveStatus::Running | ActiveStatus::Idle => None,
        });
        if let Some(news) = news.filter(|_| self.panel_as::<Board>().is_none()) {
            self.on.transcript.note(&format!("{news} · ctrl-s shows it"), NOTICE);
            self.call_user(news);
        }
        self.others.active = Some(active);
        self.update_board();
    }

    /// Such as `1 waiting, 2 unread (ctrl-s)`.
    pub(crate) fn others_status(&self) -> Option<String> {
        let count = |(status, word): (ActiveStatus, &str)| {
            let is_counted = |it: &&ActiveSession| it.status == status && it.session != self.on.session.id();
            let count = self.others.all().iter().filter(is_counted).count();
            (count > 0).then(|| format!("{count} {word}"))
        };
        let kinds = [
            (ActiveStatus::Waiting, "waiting"),
            (ActiveStatus::Interrupted, "interrupted"),
            (ActiveStatus::Unread, "unread"),
            (ActiveStatus::Failed, "failed"),
        ];
        let counts: Vec<_> = kinds.into_iter().filter_map(count).collect();
        (!counts.is_empty()).then(|| format!("{} (ctrl-s)", counts.join(", ")))
    }
}

/// `overview` is lazy, so a user with one session does not pay for its process.
async fn overview(client: Client, own: String, is_wanted: bool) -> Result<Vec<ActiveSession>> {
    let live = client.call(ListAgents {}).await?;
    if !is_wanted && live.iter().all(|agent| agent.parent.is_some() || agent.session == own) {
        return Ok(Vec::new());
    }
    match client.call(GetOverview {}).await {
        Err(error) if error.code == Code::UNKNOWN_METHOD => Ok(Vec::new()),
        active => Ok(active?.into_iter().map(with_exact_status).collect()),
    }
}

/// `overview.list` calls a session unread also if its turn has failed, or has not ended.
fn with_exact_status(active: ActiveSession) -> ActiveSession {
    let status = match (active.status, active.outcome) {
        (ActiveStatus::Unread, None) => ActiveStatus::Interrupted,
        (ActiveStatus::Unread, Some(Outcome::Failed)) => ActiveStatus::Failed,
        (status, _) => status,
    };
    ActiveSession { status, ..active }
}
