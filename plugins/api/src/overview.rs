//! The `overview` service: which sessions run, wait for the user, or have finished unread.

use dshd_protocol::{contracts, wire};

use crate::{approval::OpenQuestion, outcome::Outcome};

contracts! {
    method(idempotent) "overview.list": GetOverview => Vec<ActiveSession>;
    method(idempotent) "overview.markRead": MarkRead => ();
}

/// The user's own sessions that are open or unread, in the order of [`SessionStatus`]. Its cost does not grow with
/// the number of stored sessions, so a frontend can call it every second.
#[wire(public)]
#[derive(Default)]
pub struct GetOverview {}

#[wire(public)]
pub struct ActiveSession {
    pub session: String,
    pub status: SessionStatus,
    /// Its open questions and those of its subagents, oldest first.
    pub questions: Vec<OpenQuestion>,
    /// How its last turn ended. Absent while one is open.
    pub outcome: Option<Outcome>,
    /// The start of that turn's answer or error.
    pub last_words: Option<String>,
}

#[wire(public)]
#[derive(Copy, Eq, PartialOrd, Ord)]
pub enum SessionStatus {
    /// A question is open.
    Waiting,
    /// A turn has ended since the user last looked, and no frontend is attached.
    Unread,
    /// It or one of its subagents has a turn.
    Running,
    Idle,
}

/// The user has seen the turns that have ended. A frontend calls it as it leaves a session that stays open, or
/// that may have been unread.
#[wire(public)]
pub struct MarkRead {
    pub session: String,
}
