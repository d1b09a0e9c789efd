//! The `subagents` service: sessions that work for another. Call it in the parent's scope.

use dshd_protocol::{Error, contracts, wire};

use crate::{
    agent_types::{Limits, ListedAgentType},
    outcome::Outcome,
    settings::Permission,
};

contracts! {
    method(idempotent) "subagents.run": Delegate => Subagent;
    method(idempotent) "subagents.interrupt": Interrupt => Subagent;
    method(idempotent) "subagents.list": ListSubagents => Vec<Subagent>;
    method(idempotent) "subagents.agentType": FindAgentType => Option<ListedAgentType>;
    method(idempotent) "subagents.model": FindModel => Option<String>;
}

/// Gives a subagent a task, and waits until it has ended. Cancelling the call cancels the task. If
/// the parent has its full number of subagents at work, the call waits for a place.
///
/// Also the data of `subagent/started` in the parent's log, where `subagent` is always present.
#[wire(public)]
#[derive(Default)]
pub struct Delegate {
    /// Unique in the parent's session. A repeated call joins the task of the first.
    pub key: String,
    /// A few words, for the user.
    pub description: String,
    pub prompt: String,
    /// An earlier subagent, which keeps its history. Left out, a new one is made.
    pub subagent: Option<String>,
    /// A new subagent starts with the parent's history.
    #[serde(default)]
    pub fork: bool,
    /// For a new subagent: an [agent type](crate::agent_types), or a preset in place of the parent's.
    pub preset: Option<String>,
    /// A model's name or an alias, in place of the agent type's or the parent's.
    pub model: Option<String>,
    /// Answer at once. The parent gets the result as a message, and no place is waited for.
    #[serde(default)]
    pub background: bool,
    /// The tool call that asks.
    pub call_id: Option<String>,
    /// For a new subagent. These two only narrow what it would have without them.
    pub permission: Option<Permission>,
    pub limits: Option<Limits>,
}

/// The agent type that a name in `preset` means, also in another spelling. The answer is null for a preset's
/// name, and an error for an unknown one.
#[wire(public)]
pub struct FindAgentType {
    pub name: String,
}

/// The model that a name or an alias in `model` means. The answer is null for the session's own, which also
/// stands in for one that it cannot reach.
#[wire(public)]
pub struct FindModel {
    pub name: String,
}

/// Cancels a subagent's task, and answers once it has ended.
#[wire(public)]
pub struct Interrupt {
    pub subagent: String,
}

/// The session's subagents, oldest first.
#[wire(public)]
#[derive(Default)]
pub struct ListSubagents {
    /// First wait until none is at work.
    #[serde(default)]
    pub wait: bool,
}

#[wire(public)]
pub struct Subagent {
    /// Its session.
    pub id: String,
    pub description: String,
    /// Absent while it is at work.
    pub ended: Option<SubagentEnded>,
}

/// The data of `subagent/ended`, in the parent's log.
#[wire(public)]
pub struct SubagentEnded {
    /// That of the `subagent/started`.
    pub key: String,
    pub subagent: String,
    pub outcome: Outcome,
    pub reply: Option<String>,
    pub error: Option<Error>,
}
