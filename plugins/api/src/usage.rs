//! The `usage` service: what a session's work has taken, with that of its subagents.

use dshd_protocol::{contracts, wire};

use crate::{llm::Usage, terms::TermReached};

contracts! {
    method(idempotent) "usage.read": ReadUsage => Spending;
}

/// Adds up the logs of a session and its subagents. The session need not be open. The part that a fork has
/// copied is not counted.
#[wire(public)]
#[derive(Default)]
pub struct ReadUsage {
    pub session: String,
    /// Only the events from this position on, and the subagents' tasks that start there.
    #[serde(default)]
    pub from: u64,
    /// Only the work that comes of the input with this key. `from` must not be past that input or its terms.
    pub input: Option<String>,
}

#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct Spending {
    pub steps: u32,
    /// Of all replies, also those to side requests such as summaries. `cost` is that of the replies that have one.
    pub total: Usage,
    /// How many replies have no cost, because their model has no price or its server counted no tokens.
    pub unpriced: u32,
    /// One for each model and purpose, and another where subagents used it.
    pub models: Vec<ModelSpending>,
    /// How many subagents have worked.
    pub subagents: u32,
    pub refused: Vec<RefusedCall>,
    /// The secret variables that a command did not get, and seemed to need.
    pub withheld: Vec<String>,
    /// The last term that has ended some of this work.
    pub reached: Option<TermReached>,
}

#[wire(public)]
pub struct ModelSpending {
    /// `PROVIDER/MODEL`.
    pub model: String,
    /// Present for side requests, such as `title` or `summary`.
    pub purpose: Option<String>,
    pub by_subagents: bool,
    pub replies: u32,
    /// How many of them have no cost.
    pub unpriced: u32,
    pub usage: Usage,
}

/// A call that a rule, a guard or the user did not allow, or that needed a user when nobody was there.
#[wire(public)]
pub struct RefusedCall {
    /// It may be a subagent's.
    pub session: String,
    pub call_id: String,
    pub tool: String,
    /// As the model wrote them, cut to 2,000 bytes.
    pub arguments: String,
    pub reason: String,
}
