//! The events of a session's log. All that the model sees, and all that a frontend shows, is here.

use dshd_protocol::{Data, Error, Json, Result, wire};
use indexmap::IndexMap;

use crate::{
    content::{Block, Message, ToolCall},
    llm::{Endpoint, Header, Reply},
    subagents::{Delegate, SubagentEnded},
    tasks::{Goal, Todos},
    tools::{ToolResult, ToolTraits},
};
pub use crate::{
    llm::{Places, SideRequest},
    outcome::Outcome,
    settings::{Permission, Settings},
};

/// The version of the log's format.
pub const FORMAT: u32 = 1;

/// An event as it is stored. Its `data` is described by [`Record`], unless a plugin made up its type.
#[wire(public)]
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
#[wire(public)]
pub struct NewEvent {
    #[serde(rename = "type")]
    pub kind: String,
    pub data: Json,
    /// If the log has an event with this key, this one is not appended.
    pub key: Option<String>,
}

/// The data of one type of event. It converts into a [`NewEvent`], and a fold can read it back.
pub trait LogEvent: Data {
    /// Such as `todo/written`.
    const TYPE: &str;

    /// See [`NewEvent::key`].
    fn key(&self) -> Option<String> {
        None
    }
}

impl<T: LogEvent> From<T> for NewEvent {
    fn from(data: T) -> Self {
        Self { kind: T::TYPE.into(), data: Json::of(&data), key: data.key() }
    }
}

macro_rules! records {
    ($($kind:literal: $variant:ident($data:ty),)*) => {
        /// The built-in types of event.
        #[wire(public)]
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

        $(impl LogEvent for $data {
            const TYPE: &str = $kind;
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
    "request/route": RequestRoute(RequestRoute),
    "request/failed": RequestFailed(RequestFailed),
    "assistant/message": AssistantMessage(Reply),
    "tool/call": ToolCall(LoggedCall),
    "tool/started": ToolStarted(ToolStarted),
    "tool/result": ToolResult(ToolResult),
    "step/end": StepEnd(StepEnd),
    "turn/end": TurnEnd(TurnEnd),
    "history/replaced": HistoryReplaced(HistoryReplaced),
    "history/rewound": HistoryRewound(HistoryRewound),
    "context/kept": Kept(Kept),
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
#[wire(public)]
pub struct SessionCreated {
    pub format: u32,
    pub id: String,
    pub cwd: String,
    /// The session whose subagent this is.
    pub parent: Option<String>,
    /// The events up to that position are copies, so the two logs are independent.
    pub forked_from: Option<ForkPoint>,
}

#[wire(public)]
pub struct ForkPoint {
    pub session: String,
    pub position: u64,
}

/// The session was opened in another directory.
#[wire(public)]
pub struct SessionMoved {
    pub cwd: String,
}

#[wire(public)]
pub struct SessionTitled {
    pub title: String,
    /// The plugin that made it up. Absent for the user, whose title no plugin's replaces.
    pub source: Option<String>,
}

#[wire(public)]
pub struct SessionArchived {
    pub archived: bool,
}

/// Something that a plugin tells the user. Frontends show it, and the model does not see it.
#[wire(public)]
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

/// Input in the inbox. It leaves as a `user/message`, or by `input/dropped`.
#[wire(public)]
pub struct Input {
    /// Chosen by the sender, so that sending again is safe.
    pub key: String,
    pub delivery: Delivery,
    pub content: Vec<Block>,
    /// The plugin that sent it. Absent for the user.
    pub source: Option<String>,
}

#[wire(public)]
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

#[wire(public)]
pub struct InputDropped {
    pub key: String,
    pub reason: String,
}

#[wire(public)]
pub struct TurnStart {
    /// From 1.
    pub turn: u32,
    /// The trace id of the turn's calls.
    pub trace: String,
    /// The key of the input that woke the agent.
    pub input: String,
}

/// The turn was picked up from the log after a fault.
#[wire(public)]
pub struct TurnResumed {
    pub cause: String,
}

#[wire(public)]
pub struct StepStart {
    /// From 1, counted through the whole session.
    pub step: u32,
}

/// It is refused while a call waits for its result. Input that is injected waits instead.
#[wire(public)]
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
#[wire(public)]
pub struct RequestHeader {
    pub header: Header,
    /// The fields that differ from the header before.
    pub changed: Vec<String>,
    /// The changing sections of the prompt, by name, as its system prompt has them.
    #[serde(default)]
    pub facts: IndexMap<String, String>,
    /// Absent unless a failure has changed the header for one turn.
    pub for_turn: Option<ForTurn>,
}

/// The parts of a header that the loop keeps until its turn ends, or the user chooses a model.
#[wire(public)]
#[derive(Default)]
pub struct ForTurn {
    pub turn: u32,
    /// The `model` of the session's settings at that time.
    pub setting: Option<String>,
    /// The header's model is a fallback for this one.
    pub instead_of: Option<String>,
    /// A limit of output tokens. It also ends when room is made.
    pub max_tokens: Option<u64>,
}

/// One attempt at a model request. The log is synced up to here before it is sent.
#[wire(public)]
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

/// How the requests from `position` on are written for their server. `llm.wire` rebuilds their bodies from it.
#[wire(public)]
pub struct RequestRoute {
    /// The session that sent them. In a fork's copy it is another than the log's.
    pub session: String,
    pub position: u64,
    pub adapter: String,
    /// The model's name at its provider.
    pub model: String,
    /// Only what shapes a body: no address, no header and no key.
    pub endpoint: Box<Endpoint>,
    /// The release of dshd.
    pub version: String,
}

#[wire(public)]
pub struct RequestFailed {
    pub error: Error,
    /// Absent when no further attempt follows.
    pub retry_in_ms: Option<u64>,
    /// Present for a side request.
    pub purpose: Option<String>,
}

/// A call, with what a frontend needs to show it. The model's history has its own copy, without the traits.
#[wire(public, own_new)]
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
#[wire(public)]
pub struct ToolStarted {
    pub id: String,
    /// The final arguments, if a listener changed the model's.
    pub arguments: Option<serde_json::Value>,
}

#[wire(public)]
pub struct StepEnd {
    pub step: u32,
}

#[wire(public)]
pub struct TurnEnd {
    pub turn: u32,
    pub outcome: Outcome,
    /// The answer for the user, after `agent/reply`.
    pub reply: Option<String>,
    pub error: Option<Error>,
}

/// Changes what the model sees from here on, as pruning and compaction do. It is refused if it would
/// part a call from its result.
#[wire(public)]
pub struct HistoryReplaced {
    /// Such as `pruning` or `compaction`.
    pub reason: String,
    pub edits: Vec<Edit>,
}

#[wire(public)]
pub struct Edit {
    pub range: Places,
    /// They all get the place `range.from`.
    pub messages: Vec<Message>,
}

/// The history is again what it was at a position. Rewinding to the position before this event
/// undoes it. It is refused while a step is open.
#[wire(public)]
pub struct HistoryRewound {
    pub position: u64,
}

/// A text that the model has been given and that the work stands on. Making room keeps it word for word, as far as
/// the window allows. The event itself adds nothing to the history.
#[wire(public)]
pub struct Kept {
    /// What the model is told that it is, such as `the todo list`. It replaces the last text of this name.
    pub name: String,
    /// An empty one ends the keeping.
    pub text: String,
    /// How the model gets it back, if there is no room for it.
    pub remedy: Option<String>,
}

#[wire(public)]
pub struct SideReply {
    /// The position of the `side/request`.
    pub request: u64,
    pub reply: Reply,
}

/// A call that a running tool made, as a program does. The model's history has neither it nor its result.
#[wire(public)]
pub struct NestedCall {
    /// The id of the call that made it.
    pub parent: String,
    pub call: LoggedCall,
}

#[wire(public)]
pub struct NestedResult {
    pub parent: String,
    pub result: ToolResult,
}
