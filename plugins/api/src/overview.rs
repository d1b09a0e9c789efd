//! The `overview` service: which sessions run, wait for the user, or have finished unread.

use dshd_protocol::{contracts, wire};

use crate::{agents::LiveAgent, approval::OpenQuestion, outcome::Outcome};

contracts! {
    method(idempotent) "overview.list": GetOverview => Vec<ActiveSession>;
    method "overview.watch": WatchOverview => (), streams OverviewUpdate;
    method(idempotent) "overview.markRead": MarkRead => ();
}

/// The user's own sessions that are open, unread or interrupted, in the order of [`ActiveStatus`]. One that has
/// failed or was interrupted is `unread` here, and its `outcome` tells which. Its cost does not grow with the number of
/// stored sessions, so a frontend can call it every second.
#[wire(public)]
#[derive(Default)]
pub struct GetOverview {}

/// Streams the overview: now, and after each change. After an interruption, call again.
///
/// A session that runs meanwhile with no frontend in the foreground, such as a script's, stays listed until it is
/// read, also once it is closed. The newest 200 of the closed ones are kept.
#[wire(public)]
#[derive(Default)]
pub struct WatchOverview {}

#[wire(public)]
pub struct OverviewUpdate {
    /// As `overview.list` gives them, with the states `failed` and `interrupted` too.
    pub sessions: Vec<ActiveSession>,
    pub agents: Vec<LiveAgent>,
}

#[wire(public)]
pub struct ActiveSession {
    pub session: String,
    pub status: ActiveStatus,
    /// Its open questions and those of its subagents, oldest first.
    pub questions: Vec<OpenQuestion>,
    /// The number of its last turn.
    #[serde(default)]
    pub turn: u32,
    /// When that started, in milliseconds since 1970. Present while it runs.
    pub started: Option<u64>,
    /// How its last turn ended. Absent while one is open.
    pub outcome: Option<Outcome>,
    /// The start of that turn's answer or error.
    pub last_words: Option<String>,
}

#[wire(public)]
#[derive(Copy, Eq, PartialOrd, Ord)]
pub enum ActiveStatus {
    /// A question is open.
    Waiting,
    /// It has a turn, and is not open in this daemon, as after a crash. The turn goes on once it is opened.
    Interrupted,
    /// A turn has ended since the user last looked, and no frontend is attached in the foreground.
    Unread,
    /// As `Unread`, and that turn failed.
    Failed,
    /// It or one of its subagents has a turn.
    Running,
    Idle,
}

/// The user has seen the turns that have ended. A frontend calls it as it leaves a session that stays open, or
/// that may have been unread.
#[wire(public)]
pub struct MarkRead {
    pub session: String,
    /// The last turn that was shown. A later one stays unread.
    pub turn: Option<u32>,
}
