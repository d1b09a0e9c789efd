//! The `sessionSearch` service.

use dshd_protocol::{contracts, wire};

use crate::sessions::Summary;

contracts! {
    method(idempotent) "sessionSearch.find": FindSessions => Vec<FoundSession>;
    method(idempotent) "sessionSearch.count": CountSessionHits => SessionHits;
}

/// The sessions that hold every term, best first: in their titles, messages, calls or results.
#[wire(public)]
#[derive(Default)]
pub struct FindSessions {
    /// Words, or phrases in double quotes. Case and accents are ignored, and a word's start is enough.
    pub query: String,
    /// Left out, 20.
    pub limit: Option<u32>,
    /// Make the index afresh from the logs first.
    #[serde(default)]
    pub rebuild: bool,
}

/// As `sessionSearch.find`, with the number of all the sessions that match.
#[wire(public)]
pub struct CountSessionHits {
    pub query: String,
    pub limit: Option<u32>,
}

#[wire(public)]
pub struct SessionHits {
    pub hits: Vec<FoundSession>,
    pub total: u32,
}

#[wire(public)]
pub struct FoundSession {
    pub session: Summary,
    /// The position of the event that matches best, and its text around the match.
    pub seq: u64,
    pub excerpt: String,
    /// The words of the excerpt that match, in order.
    #[serde(default)]
    pub matches: Vec<ExcerptMatch>,
}

/// Counted in Unicode code points. `end` is not part of it.
#[wire(public)]
pub struct ExcerptMatch {
    pub start: u32,
    pub end: u32,
}
