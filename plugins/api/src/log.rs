//! The events of a session's log. All that the model sees, and all that a frontend shows, is here.

use dshd_protocol::{Error, Json, Result, kernel::EntryConfig, wire};
use indexmap::IndexMap;

use crate::{
    content::{Block, Message, ToolCall},
    llm::{Header, Reply},
    subagents::{Delegate, SubagentEnded},
    tasks::{Goal, Todos},
    tools::{ToolResult, ToolTraits},
};

/// The version of the log's format.
pub const FORMAT: u32 = 1;

/// An event as it is stored. Its `data` is described by [`Record`], unless a plugin made up its type.
#[wire]
pub struct Event {
    /// Its position in the log, from 0, with no gaps.
    pub seq: u64,
    #[serde(rename = "type")]
    pub kind: String,
    /// Milliseconds since 1970.
    pub time: u64,
    pub data: Json,
    /// The key that it was appended with.
    pub key: Option<String>,
}

/// An event that is yet to be appended.
#[wire]
pub struct NewEvent {
    #[serde(rename = "type")]
    pub kind: String,
    pub data: Json,
    /// If the log has an event with this key, this one is not appended.
    pub key: Option<String>,
}

macro_rules! records {
    ($($kind:literal: $variant:ident($data:ty),)*) => {
        /// The built-in types of event.
        #[wire]
        #[serde(tag = "type", content = "data")]
        pub enum Record {
            $(#[serde(rename = $kind)] $variant($data),)*
        }

        impl Event {
            /// `None` for a type that is not built in. Such an event is kept, and skipped.
            pub fn record(&self) -> Result<Option<Record>> {
                Ok(Some(match self.kind.as_str() {
                    $($kind => Record::$variant(self.data.parse()?),)*
                    _ => return Ok(None),
                }))
            }
        }

        $(impl From<$data> for NewEvent {
            fn from(data: $data) -> Self {
                Self { kind: $kind.into(), data: Json::of(&data), key: None }
            }
        })*
    };
}

records! {
    "session/created": SessionCreated(SessionCreated),
    "session/settings": Settings(Settings),
    "session/moved": SessionMoved(SessionMoved),
    "session/titled": SessionTitled(SessionTitled),
    "session/archived": SessionArchived(SessionArchived),
    "session/notice": Notice(Notice),
    "input/queued": InputQueued(Input),
    "input/dropped": InputDropped(InputDropped),
    "turn/start": TurnStart(TurnStart),
    "turn/resumed": TurnResumed(TurnResumed),
    "step/start": StepStart(StepStart),
    "user/message": UserMessage(UserMessage),
    "request/header": RequestHeader(RequestHeader),
    "request/start": RequestStart(RequestStart),
    "request/failed": RequestFailed(RequestFailed),
    "assistant/message": AssistantMessage(Reply),
    "tool/call": ToolCall(LoggedCall),
    "tool/started": ToolStarted(ToolStarted),
    "tool/result": ToolResult(ToolResult),
    "step/end": StepEnd(StepEnd),
    "turn/end": TurnEnd(TurnEnd),
    "history/replaced": HistoryReplaced(HistoryReplaced),
    "history/rewound": HistoryRewound(HistoryRewound),
    "side/request": SideRequest(SideRequest),
    "side/reply": SideReply(SideReply),
    "nested/call": NestedCall(NestedCall),
    "nested/result": NestedResult(NestedResult),
    "todo/written": Todos(Todos),
    "goal/changed": Goal(Goal),
    "subagent/started": SubagentStarted(Delegate),
    "subagent/ended": SubagentEnded(SubagentEnded),
}

/// The first event of every log.
#[wire]
pub struct SessionCreated {
    pub format: u32,
    pub id: String,
    pub cwd: String,
    /// The session whose subagent this is.
    pub parent: Option<String>,
    /// The events up to that position are copies, so the two logs are independent.
    pub forked_from: Option<ForkPoint>,
}

#[wire]
pub struct ForkPoint {
    pub session: String,
    pub position: u64,
}

/// The session was opened in another directory.
#[wire]
pub struct SessionMoved {
    pub cwd: String,
}

#[wire]
pub struct SessionTitled {
    pub title: String,
    /// The plugin that made it up. Absent for the user, whose title no plugin's replaces.
    pub source: Option<String>,
}

#[wire]
pub struct SessionArchived {
    pub archived: bool,
}

/// Something that a plugin tells the user. Frontends show it, and the model does not see it.
#[wire]
pub struct Notice {
    pub text: String,
}

impl Notice {
    /// Its key follows from its text, so a session is told once, however often it is appended.
    pub fn once(text: String) -> NewEvent {
        let key = Some(format!("notice:{}", &blake3::hash(text.as_bytes()).to_hex()[..16]));
        NewEvent { key, ..Self { text }.into() }
    }
}

/// The user's choices. Each field that is present replaces the earlier one.
#[wire]
#[derive(Default)]
pub struct Settings {
    /// As the user named it.
    pub model: Option<String>,
    pub effort: Option<String>,
    pub preset: Option<String>,
    pub permission: Option<Permission>,
    /// The ssh host on which the session's files and commands are.
    pub remote: Option<String>,
    /// Entries of this session alone, such as plan mode's. They are mounted in its scope before any
    /// turn, also after a restart. Each replaces the earlier one of its id. Subagents inherit none.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub plugins: IndexMap<String, EntryConfig>,
}

impl Settings {
    /// These settings, with `earlier` filling the gaps.
    pub fn over(self, earlier: &Self) -> Self {
        Self {
            model: self.model.or_else(|| earlier.model.clone()),
            effort: self.effort.or_else(|| earlier.effort.clone()),
            preset: self.preset.or_else(|| earlier.preset.clone()),
            permission: self.permission.or(earlier.permission),
            remote: self.remote.or_else(|| earlier.remote.clone()),
            plugins: earlier.plugins.clone().into_iter().chain(self.plugins).collect(),
        }
    }
}

/// What the model's tools may change, from the narrowest to the widest.
#[wire]
#[derive(Copy, Eq, PartialOrd, Ord, Default)]
pub enum Permission {
    ReadOnly,
    /// The session's directory and a temp directory.
    #[default]
    WorkspaceWrite,
    Full,
}

impl Permission {
    pub const ALL: [Self; 3] = [Self::ReadOnly, Self::WorkspaceWrite, Self::Full];

    /// As it is typed, and as it is on the wire.
    pub fn name(self) -> &'static str {
        match self {
            Self::ReadOnly => "read-only",
            Self::WorkspaceWrite => "workspace-write",
            Self::Full => "full",
        }
    }
}

impl std::str::FromStr for Permission {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let known = Self::ALL.into_iter().find(|permission| permission.name() == name);
        known.ok_or_else(|| format!("`{name}` is not a permission; use read-only, workspace-write or full"))
    }
}

/// Input in the inbox. It leaves as a `user/message`, or by `input/dropped`.
#[wire]
pub struct Input {
    /// Chosen by the sender, so that sending again is safe.
    pub key: String,
    pub delivery: Delivery,
    pub content: Vec<Block>,
    /// The plugin that sent it. Absent for the user.
    pub source: Option<String>,
}

#[wire]
#[derive(Copy, Eq, Default)]
pub enum Delivery {
    /// It starts a turn of its own, after the running one.
    #[default]
    Queue,
    /// It joins the running turn at its next step, or starts a turn.
    Steer,
    /// It joins the next step, whenever that is, and wakes nobody.
    Inject,
}

#[wire]
pub struct InputDropped {
    pub key: String,
    pub reason: String,
}

#[wire]
pub struct TurnStart {
    /// From 1.
    pub turn: u32,
    /// The trace id of the turn's calls.
    pub trace: String,
    /// The key of the input that woke the agent.
    pub input: String,
}

/// The turn was picked up from the log after a fault.
#[wire]
pub struct TurnResumed {
    pub cause: String,
}

#[wire]
pub struct StepStart {
    /// From 1, counted through the whole session.
    pub step: u32,
}

/// It is refused while a call waits for its result. Input that is injected waits instead.
#[wire]
#[derive(Default)]
pub struct UserMessage {
    pub content: Vec<Block>,
    /// The plugin that wrote it. Absent for the user.
    pub source: Option<String>,
    /// The key of the input that it takes out of the inbox.
    pub input: Option<String>,
    /// The name of the changing section of the prompt whose new text this is.
    pub fact: Option<String>,
}

/// The model, prompt and tools of the requests from here on. Any but the first breaks the prefix.
#[wire]
pub struct RequestHeader {
    pub header: Header,
    /// The fields that differ from the header before.
    pub changed: Vec<String>,
    /// The changing sections of the prompt, by name, as its system prompt has them.
    #[serde(default)]
    pub facts: IndexMap<String, String>,
}

/// One attempt at a model request. The log is synced up to here before it is sent.
#[wire]
pub struct RequestStart {
    /// The request is made of the events up to and including this one.
    pub position: u64,
    /// Of the header and the history at that position.
    pub digest: String,
    /// From 1.
    pub attempt: u32,
    /// Present for a side request.
    pub purpose: Option<String>,
}

#[wire]
pub struct RequestFailed {
    pub error: Error,
    /// Absent when no further attempt follows.
    pub retry_in_ms: Option<u64>,
    /// Present for a side request.
    pub purpose: Option<String>,
}

/// A call, with what a frontend needs to show it. The model's history has its own copy, without the traits.
#[wire]
#[non_exhaustive]
pub struct LoggedCall {
    #[serde(flatten)]
    pub call: ToolCall,
    /// Absent if the tool declared none.
    pub traits: Option<ToolTraits>,
}

impl LoggedCall {
    pub fn new(call: ToolCall, traits: Option<ToolTraits>) -> Self {
        Self { call, traits }
    }

    /// The defaults, if the log has none.
    pub fn traits(&self) -> ToolTraits {
        ToolTraits::resolve(self.traits.as_ref(), &self.name)
    }
}

impl std::ops::Deref for LoggedCall {
    type Target = ToolCall;

    fn deref(&self) -> &ToolCall {
        &self.call
    }
}

/// The call has passed policy and may have side effects from here on, so it is never run again:
/// a second `tool/started` for an open call is refused.
#[wire]
pub struct ToolStarted {
    pub id: String,
    /// The final arguments, if a listener changed the model's.
    pub arguments: Option<serde_json::Value>,
}

#[wire]
pub struct StepEnd {
    pub step: u32,
}

#[wire]
pub struct TurnEnd {
    pub turn: u32,
    pub outcome: Outcome,
    /// The answer for the user, after `agent/reply`.
    pub reply: Option<String>,
    pub error: Option<Error>,
}

#[wire]
#[derive(Copy, Eq)]
pub enum Outcome {
    Completed,
    Cancelled,
    Failed,
}

/// Changes what the model sees from here on, as pruning and compaction do. It is refused if it would
/// part a call from its result.
#[wire]
pub struct HistoryReplaced {
    /// Such as `pruning` or `compaction`.
    pub reason: String,
    pub edits: Vec<Edit>,
}

#[wire]
pub struct Edit {
    pub range: Places,
    /// They all get the place `range.from`.
    pub messages: Vec<Message>,
}

/// A range of the history, with both its ends. A message's place is the position of the event that
/// logged it, so places never go down along the history, and stay put when others are replaced.
#[wire]
#[derive(Copy, Eq)]
pub struct Places {
    pub from: u64,
    pub to: u64,
}

/// The history is again what it was at a position. Rewinding to the position before this event
/// undoes it. It is refused while a step is open.
#[wire]
pub struct HistoryRewound {
    pub position: u64,
}

/// A request outside the model's history, as for a title or a summary. Append it, give its position
/// to `llm.stream`, and log the answer as `side/reply`.
#[wire]
pub struct SideRequest {
    /// Such as `title` or `summary`.
    pub purpose: String,
    pub header: Header,
    /// This part of the history comes first.
    pub history: Option<Places>,
    pub messages: Vec<Message>,
}

#[wire]
pub struct SideReply {
    /// The position of the `side/request`.
    pub request: u64,
    pub reply: Reply,
}

/// A call that a running tool made, as a program does. The model's history has neither it nor its result.
#[wire]
pub struct NestedCall {
    /// The id of the call that made it.
    pub parent: String,
    pub call: LoggedCall,
}

#[wire]
pub struct NestedResult {
    pub parent: String,
    pub result: ToolResult,
}
