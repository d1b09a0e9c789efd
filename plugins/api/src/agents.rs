//! The `agents` and `agentLoop` services, and the extension points of a turn.

use std::fmt::{self, Display};

use dshd_protocol::{Error, contracts, wire};
use indexmap::IndexMap;

pub use crate::scope::SessionData;
use crate::{
    content::Block,
    llm::{Header, Reply},
    log::{Delivery, Input, LogEvent, RequestHeader, Settings, TurnEnd},
};

contracts! {
    method(idempotent) "agents.open": Open => Opened;
    method(idempotent) "agents.send": Send => ();
    method(idempotent) "agents.cancel": Cancel => ();
    method(idempotent) "agents.cancelInputs": CancelInputs => ();
    method(idempotent) "agents.close": Close => ();
    method(idempotent) "agents.configure": Configure => ();
    method(idempotent) "agents.comparePresets": ComparePresets => PresetWidening;
    method(idempotent) "agents.withdraw": Withdraw => ();
    method(idempotent) "agents.wait": Wait => Option<TurnEnd>;
    method(idempotent) "agents.list": ListAgents => Vec<LiveAgent>;
    method(idempotent) "agents.work": ListWork => Vec<Work>;
    method "agents.own": Own => (), streams Owned;
    method(idempotent) "agents.leave": Leave => Left;
    method(idempotent) "agents.turns": ListRunningTurns => Vec<RunningTurn>;

    method "agentLoop.run": Run => Finished;
    method "agentLoop.pause": PauseCalls => (), streams Vec<ActiveCall>;
    method(idempotent) "agentLoop.crowdedAt": GetCrowdedAt => f64;

    event(Parallel) "agent/opened": AgentOpened => ();
    event(Parallel) "agent/turn-starting": TurnStarting => ();
    event(Waterfall) "agent/pre-step": PreStep => Admission;
    event(Waterfall) "agent/request": Request => Header;
    event(Serial) "agent/crowded": Crowded => Option<Relieved>;
    event(Serial) "agent/compacting": Compacting => Option<Refused>;
    event(Parallel) "agent/compacted": Compacted => ();
    event(Parallel) "agent/acting": Acting => ();
    event(Serial) "agent/request-error": RequestError => Option<Retry>;
    event(Waterfall) "agent/response": Response => Reply;
    event(Waterfall) "agent/reply": FinalReply => String;
    event(Serial) "agent/turn-stopping": TurnStopping => Option<Continue>;
    event(Parallel) "agent/turn-ended": TurnEnded => ();
    event(Parallel) "agent/closing": AgentClosing => ();

    point(ListWork) "work": WorkSource => Vec<Work>;
}

/// The name of a session's scope.
pub fn scope_of(session: &str) -> String {
    format!("session:{session}")
}

/// The name of the scope that holds a session's data from a `daemon/restart` until the session is open again.
pub fn carried_scope_of(session: &str) -> String {
    format!("carried:{session}")
}

/// A new session's id.
pub fn new_session_id() -> String {
    std::iter::repeat_with(|| fastrand::digit(36)).take(10).collect()
}

/// Gives a session a live agent. If its log has an open turn, the turn goes on.
#[wire(public)]
#[derive(Default)]
pub struct Open {
    /// Left out, a new session is made.
    pub session: Option<String>,
    /// Make the named session if there is none. A client that names its new session can repeat the call.
    #[serde(default)]
    pub create: bool,
    /// Where the agent works. A new session needs it; an old one defaults to where it was.
    pub cwd: Option<String>,
    /// Left empty, an open session keeps the one that it has.
    #[serde(default)]
    pub env: IndexMap<String, String>,
    #[serde(default)]
    pub settings: Settings,
    /// Opens it as a subagent of this open session, whose directory, environment and settings are
    /// its defaults. It closes with its parent.
    pub parent: Option<String>,
    /// If the session is not open yet, its unfinished turn, input and subagents wait until input is sent
    /// or it is opened without this. If the caller has gone by the end of the call, it stays closed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
}

#[wire(public)]
pub struct Opened {
    pub session: String,
    /// Follow from here to see all that comes of this call, and of later ones.
    pub next: u64,
    /// The session had a log and was not open, so whatever is unfinished there goes on for this caller.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub resumed: bool,
}

/// Puts input in an open session's inbox. Answers once it is on the disk. For a session that is not
/// open, the error is `SCOPE_CLOSED`.
#[wire(public)]
#[derive(Default)]
pub struct Send {
    pub session: String,
    pub content: Vec<Block>,
    /// With a key, sending the same input again adds nothing.
    pub key: Option<String>,
    #[serde(default)]
    pub delivery: Delivery,
    /// The plugin whose own words these are. Absent for the user's.
    pub source: Option<String>,
}

/// Takes input out of the inbox, unless a turn has taken it.
#[wire(public)]
pub struct Withdraw {
    pub session: String,
    pub key: String,
}

/// Changes an open session's settings, from its next step on. A new preset is refused during a turn.
#[wire(public)]
pub struct Configure {
    pub session: String,
    pub settings: Settings,
}

/// What a session could do under one preset that it cannot under another. It mounts both.
#[wire(public)]
pub struct ComparePresets {
    pub from: String,
    pub to: String,
}

/// With both lists empty, the change widens nothing.
#[wire(public)]
pub struct PresetWidening {
    /// The new tools that fetch or have side effects, unless the old preset has a tool of the same kind.
    pub tools: Vec<String>,
    /// The entries of either preset that guard or confine calls, by their full ids. What the old one's forbid
    /// is no longer forbidden, and the new one's can lift a restriction.
    pub guards: Vec<String>,
}

/// Waits until an open session has no turn to run. Answers with the end of its last.
#[wire(public)]
pub struct Wait {
    pub session: String,
}

/// The sessions that are open in this daemon.
#[wire(public)]
#[derive(Default)]
pub struct ListAgents {}

#[wire(public)]
pub struct LiveAgent {
    pub session: String,
    pub parent: Option<String>,
    pub running: bool,
    /// A client such as `dshd run` has tied its work to itself, with `agents.own`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_owned: bool,
}

/// The turns that run in this daemon, oldest first. Those of subagents count as part of their parent's.
#[wire(public)]
#[derive(Default)]
pub struct ListRunningTurns {}

#[wire(public)]
pub struct RunningTurn {
    pub session: String,
    pub title: Option<String>,
    pub cwd: String,
    /// Milliseconds since 1970.
    pub started: u64,
    /// The title of the oldest question that waits for the user. It may be the model's words.
    pub question: Option<String>,
}

/// While this call is open, no turn begins a tool call that has side effects. It streams those that have begun,
/// or wait for approval: now, and after each change.
#[wire(public)]
#[derive(Default)]
pub struct PauseCalls {}

#[wire(public)]
pub struct ActiveCall {
    pub session: String,
    pub call_id: String,
}

/// What is under way, and would end if its session were closed or the daemon stopped.
#[wire(public)]
#[derive(Default)]
pub struct ListWork {
    /// That session and its subagents. Left out, all open sessions.
    pub session: Option<String>,
}

#[wire(public)]
pub struct Work {
    pub session: String,
    /// Such as `turn`, `subagent`, `job` or `terminal`.
    pub kind: String,
    /// For a turn or a subagent, its session's.
    pub id: String,
    /// A title or a command. It may be the model's words.
    pub description: Option<String>,
}

impl Work {
    pub const TURN: &str = "turn";
    pub const SUBAGENT: &str = "subagent";
    /// The model must not be told of one.
    pub const USER_TERMINAL: &str = "user's terminal";
}

impl Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { kind, id, description, .. } = self;
        match description {
            _ if kind == Self::TURN => write!(f, "the turn of session {id}"),
            Some(text) => {
                write!(f, "the {kind} `{}` ({id})", text.split_whitespace().collect::<Vec<_>>().join(" "))
            }
            None => write!(f, "the {kind} {id}"),
        }
    }
}

/// Lists what a plugin keeps running for a session, so that the user is told before it is ended. Its
/// handler is called in the session's scope. It must not wait for `agents`.
#[wire(public)]
#[derive(Default)]
pub struct WorkSource {}

/// Ties what comes of an input to the caller. The call stays open, and streams one item once the tie
/// holds; send the input after that. If the call is cancelled or the caller dies, that counts as
/// `agents.leave`. After an interruption, call again.
#[wire(public)]
#[derive(Default)]
pub struct Own {
    pub session: String,
    /// The input's key. Later inputs are the caller's too if their keys are this, a slash and more.
    pub input: String,
    /// As `agents.open` answered: once its input is sent, the caller also owns what was unfinished.
    #[serde(default)]
    pub resumed: bool,
    /// The caller's process. While that lives, a call that broke off is expected to be made again.
    pub pid: Option<u32>,
}

#[wire(public)]
pub struct Owned {}

/// The owner of an input leaves. Its turns and subagents end, and the session closes with its jobs,
/// unless that would end another client's work. Nothing ends if a frontend is attached to the session's
/// questions.
#[wire(public)]
pub struct Leave {
    pub session: String,
    pub input: String,
    /// The owner's turn ends even if a frontend is attached.
    #[serde(default)]
    pub cancel: bool,
}

/// What became of the work that was under way.
#[wire(public)]
#[derive(Default)]
pub struct Left {
    pub ended: Vec<Work>,
    pub kept: Vec<Work>,
}

/// Ends the running turn, with its commands and the subagents that it waits for, and drops the input
/// that would start another. Answers once `turn/end` is on the disk. The session need not be open.
#[wire(public)]
pub struct Cancel {
    pub session: String,
}

/// As `agents.cancel`, for an open session, but only for these inputs: those that wait are dropped, and the
/// running turn ends if one of them started it.
#[wire(public)]
pub struct CancelInputs {
    pub session: String,
    pub keys: Vec<String>,
}

/// The data of the log's `turn/cancelling`. A turn that has one is not resumed after a fault.
#[wire(public)]
pub struct TurnCancelling {
    pub turn: u32,
}

impl LogEvent for TurnCancelling {
    const TYPE: &str = "turn/cancelling";

    fn key(&self) -> Option<String> {
        Some(format!("turn-cancelling:{}", self.turn))
    }
}

/// Lets go of a session once it is idle: its scope closes, and another daemon can open it. What that
/// ends, such as a job, is named in a `session/notice`.
#[wire(public)]
pub struct Close {
    pub session: String,
}

/// Takes the session's open turn from where the log has it to its answer. It is called in the
/// session's scope.
///
/// `agents` logs `turn/start` before it and `turn/end` after it, and calls again after an
/// interruption. So a loop logs the steps, and nothing more.
#[wire(public)]
pub struct Run {
    pub session: String,
}

#[wire(public)]
pub struct Finished {
    /// The answer for the user.
    pub reply: String,
}

/// The share of the model's window at which the loop emits `agent/crowded`.
#[wire(public)]
#[derive(Default)]
pub struct GetCrowdedAt {}

/// A session's scope was opened, opened again or configured. It is emitted in that scope, where a
/// listener may mount entries, and no new turn runs until it is over. So a listener must not wait for
/// a turn of that session, nor open, configure or close it.
#[wire(public)]
pub struct AgentOpened {
    pub session: String,
}

/// A turn is about to take its first step, or to go on after a restart. Entries that a listener mounts
/// take part in all of it.
#[wire(public)]
pub struct TurnStarting {
    pub session: String,
}

/// Before each step, with the input that the step takes from the inbox, if any.
#[wire(public)]
pub struct PreStep {
    pub session: String,
    /// The step that is about to start.
    pub step: u32,
    /// How many steps this turn has had, and how many of the last of them were alike in calls and results.
    pub turn_steps: u32,
    pub repeats: u32,
    /// A listener may rewrite these, take some out, or add its own.
    pub input: Vec<Input>,
}

#[wire(public)]
#[serde(tag = "action")]
pub enum Admission {
    /// These become the step's `user/message` events.
    Accept { input: Vec<Input> },
    /// The input is dropped, and the turn fails with the reason.
    Reject { reason: String },
}

/// Before each model request. The header that comes out is logged, if it differs from the last.
#[wire(public)]
pub struct Request {
    pub session: String,
    pub step: u32,
    pub header: Header,
}

/// The next request nearly fills the model's window, or was refused as too long. Listeners make room by
/// replacing parts of the history, the gentlest first, until one has made enough.
#[wire(public)]
pub struct Crowded {
    pub session: String,
    /// The size of the window, and the size to get the request under, in the bytes of `State.size`.
    pub window_bytes: u64,
    pub goal_bytes: u64,
}

/// There is enough room now.
#[wire(public)]
pub struct Relieved {}

/// The history is about to be replaced with a summary, unless a listener refuses.
#[wire(public)]
pub struct Compacting {
    pub session: String,
    /// The user has asked for it.
    pub is_manual: bool,
    /// What the user wants kept. It may be empty.
    pub focus: String,
}

#[wire(public)]
pub struct Refused {
    /// For the user.
    pub reason: String,
}

/// The summary is logged. A `user/message` that a listener appends is part of the next request.
#[wire(public)]
pub struct Compacted {
    pub session: String,
    pub is_manual: bool,
    pub summary: String,
}

/// The turn is about to make its first call with side effects. After a fault it may come again.
#[wire(public)]
pub struct Acting {
    pub session: String,
    pub turn: u32,
}

/// The request has failed for good, and the turn will too unless a listener fixes the cause.
///
/// A listener may replace history, or append a changed `request/header`. Of that, the loop keeps
/// `repairs` while the model is the same, and `forTurn`.
#[wire(public)]
pub struct RequestError {
    pub session: String,
    pub step: u32,
    pub error: Error,
    /// The request's header. Its `forTurn` is filled in for this turn.
    pub header: Option<RequestHeader>,
    /// If no listener answers, the loop makes room. If it cannot, the event comes again without this.
    #[serde(default)]
    pub can_make_room: bool,
}

/// Sends the request again, as the log has it now.
#[wire(public)]
#[derive(Default)]
pub struct Retry {
    /// The listener limits its own retries, so this one does not count towards the loop's `max_repairs`.
    #[serde(default)]
    pub bounded: bool,
}

/// The model has replied, and the reply is not yet logged.
#[wire(public)]
pub struct Response {
    pub session: String,
    pub step: u32,
    pub reply: Reply,
}

/// The answer on its way to the user. Changing it does not change the model's history.
#[wire(public)]
pub struct FinalReply {
    pub session: String,
    pub text: String,
}

/// The turn is about to end.
#[wire(public)]
pub struct TurnStopping {
    pub session: String,
    pub reply: String,
}

/// `turn/end` is logged. It is emitted in the session's scope. The next turn does not wait for its
/// listeners, but the closing of the session does, for a short while.
#[wire(public)]
pub struct TurnEnded {
    pub session: String,
    pub end: TurnEnd,
}

/// A session's scope closes once the listeners have answered. It is emitted in that scope, and not when the
/// daemon stops. A listener must not send input to the session, nor open, configure or close it.
#[wire(public)]
pub struct AgentClosing {
    pub session: String,
}

/// Keeps the turn going, with a message for the model.
#[wire(public)]
pub struct Continue {
    pub content: Vec<Block>,
}
