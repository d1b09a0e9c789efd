//! The `insight` service: what fills an open session's window, how it is set up, and its jobs; and what all
//! sessions have spent.

use dshd_protocol::{contracts, wire};
use indexmap::IndexMap;

use crate::{
    agents::Work,
    llm::{Model, ModelAccess, Usage},
    log::Permission,
};

contracts! {
    method(idempotent) "insight.context": GetContext => ContextUse;
    method(idempotent) "insight.spending": GetSpending => SpendingReport;
    method(idempotent) "insight.status": GetStatus => SessionStatus;
    method(idempotent) "insight.jobs": ListJobs => Vec<BackgroundJob>;
    method(idempotent) "insight.job": GetJob => BackgroundJob;
    method(idempotent) "insight.stopJob": StopJob => BackgroundJob;
    method "insight.watchJobs": WatchJobs => (), streams Vec<BackgroundJob>;
    method "insight.followJob": FollowJob => (), streams BackgroundJob;

    point(JobRequest) "jobs": JobSource => Vec<BackgroundJob>;
}

/// What the session's next request holds. It asks no model.
#[wire(public)]
pub struct GetContext {
    pub session: String,
}

/// All sizes are in tokens.
#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct ContextUse {
    /// `PROVIDER/MODEL`. Absent if none is set up.
    pub model: Option<String>,
    pub window: Option<u64>,
    /// The sum of the parts. What passes `counted` is an estimate.
    pub tokens: u64,
    /// The provider's count up to the last reply. Absent before that, and after the history was replaced.
    pub counted: Option<u64>,
    /// In place of `counted`: a count that is too low for so much text, and is not used.
    pub doubted: Option<u64>,
    /// The size at which room is made. Absent if that is not known, or nothing would make it.
    pub compacts_at: Option<u64>,
    /// In the order of [`ContextKind`], without those that are empty. How `tokens` is split is an estimate.
    pub parts: Vec<ContextPart>,
    /// The largest single texts, tools and images, largest first.
    pub largest: Vec<ContextItem>,
}

#[wire(public)]
pub struct ContextPart {
    pub kind: ContextKind,
    pub tokens: u64,
    /// By section, file, tool, server or plugin, largest first. Empty for the kinds that have no names.
    pub items: Vec<ContextItem>,
}

#[wire(public)]
pub struct ContextItem {
    pub kind: ContextKind,
    /// It may be the model's words.
    pub name: String,
    pub tokens: u64,
}

#[wire(public)]
#[derive(Copy, Eq, PartialOrd, Ord)]
pub enum ContextKind {
    /// The system prompt, but for the kinds below.
    Prompt,
    Instructions,
    /// The list of skills.
    Skills,
    /// The definitions of tools.
    Tools,
    /// The tools and the instructions of MCP servers.
    Mcp,
    /// What a compaction has put in place of older messages.
    Summary,
    User,
    Replies,
    Reasoning,
    /// The arguments of tool calls.
    Calls,
    Results,
    Images,
    /// What plugins have told the model. Also any kind that the reader does not know.
    #[serde(other)]
    Other,
}

/// Adds up the replies in all stored sessions, with side requests and subagents. The part that a fork has copied
/// counts once. Only the logs that have changed since the first start are read.
#[wire(public)]
#[derive(Default)]
pub struct GetSpending {
    /// When each period starts, such as each midnight in the user's time zone: at most 1,000, in rising order, in
    /// milliseconds since 1970. The last has no end. A reply's time is rounded down to a quarter of an hour.
    pub starts: Vec<u64>,
}

/// Each map has the most tokens first.
#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct SpendingReport {
    pub total: Tally,
    /// One for each of `starts`.
    pub periods: Vec<PeriodSpending>,
    /// By `PROVIDER/MODEL`.
    pub models: IndexMap<String, Tally>,
    /// By the directory that the session had at the time.
    pub projects: IndexMap<String, Tally>,
    /// The sessions that are left out, because their logs cannot be read.
    pub unreadable: Vec<String>,
}

#[wire(public)]
#[derive(Default)]
pub struct PeriodSpending {
    pub total: Tally,
    pub models: IndexMap<String, Tally>,
}

#[wire(public)]
#[derive(Copy, Default)]
pub struct Tally {
    pub replies: u32,
    /// How many of them have no cost. That of `usage` is of the others.
    pub unpriced: u32,
    pub usage: Usage,
}

#[wire(public)]
pub struct GetStatus {
    pub session: String,
}

#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct SessionStatus {
    pub session: String,
    pub title: Option<String>,
    pub cwd: String,
    pub remote: Option<String>,
    pub model: Option<Model>,
    pub access: Option<ModelAccess>,
    /// Absent for the model's default.
    pub effort: Option<String>,
    pub preset: Option<String>,
    pub permission: Permission,
    /// As in the sandbox's policy, with its further writable paths.
    pub exceptions: Vec<String>,
    pub is_planning: bool,
    /// Its part `instructions` names the instructions files that the model has.
    pub context: Option<ContextUse>,
    pub work: Vec<Work>,
    /// The release of dshd.
    pub version: String,
    /// Why some of the above is absent, as when no model is set up or the remote host is down.
    pub problems: Vec<String>,
}

/// The jobs, terminals and left-over processes of a session and its subagents, without their output. Some that
/// have ended are kept.
#[wire(public)]
pub struct ListJobs {
    pub session: String,
}

/// One of them, with its latest output. The model can still read that.
#[wire(public)]
pub struct GetJob {
    pub session: String,
    pub id: String,
}

/// Streams what `insight.jobs` gives: now, and within a second of each change.
#[wire(public)]
pub struct WatchJobs {
    pub session: String,
}

/// Streams what `insight.job` gives: now, and after each change, a few times a second at most. It ends with the job.
#[wire(public)]
pub struct FollowJob {
    pub session: String,
    pub id: String,
}

/// Ends one of them, and tells its agent that the user did. One that has ended is left as it is.
#[wire(public)]
pub struct StopJob {
    pub session: String,
    pub id: String,
}

#[wire(public)]
pub struct BackgroundJob {
    /// It may be a subagent's.
    pub session: String,
    /// Such as `job`, `terminal` or `process`.
    pub kind: String,
    pub id: String,
    /// The model's words.
    pub command: String,
    /// How it ended. Absent while it runs.
    pub end: Option<String>,
    /// The end of what it has printed, as a terminal would show it.
    pub output: Option<String>,
}

/// Lets the user see and stop what a plugin runs in the background. Its handler is called in the session's scope.
#[wire(public)]
#[derive(Default)]
pub struct JobSource {}

#[wire(public)]
#[derive(Default)]
pub struct JobRequest {
    pub session: String,
    /// Only this one, with its output. If the plugin has no such job, the answer is empty.
    pub id: Option<String>,
    /// End it first, and wait for that.
    #[serde(default)]
    pub stop: bool,
}
