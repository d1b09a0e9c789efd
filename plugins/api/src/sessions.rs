//! The `sessions` service: the log, and what is derived from it.

use dshd_protocol::{Code, Error, Json, contracts, wire};
use indexmap::IndexMap;

use crate::{
    content::{Message, ToolCall},
    llm::{Delta, Header, Stop, Usage},
    log::{Delivery, Event, ForkPoint, Input, NewEvent, Settings, TurnEnd},
};

contracts! {
    method(idempotent) "sessions.create": Create => ();
    method(idempotent) "sessions.list": List => Vec<Summary>;
    method "sessions.watch": WatchSessions => (), streams SessionChanges;
    method(idempotent) "sessions.children": ListChildren => Vec<Summary>;
    method(idempotent) "sessions.append": Append => Appended;
    method(idempotent) "sessions.state": GetState => State;
    method(idempotent) "sessions.read": Read => Page;
    method "sessions.follow": Follow => (), streams Vec<Followed>;
    method "sessions.publish": Publish => ();
    method(idempotent) "sessions.seal": Seal => Sealed;
    method(idempotent) "sessions.history": GetHistory => History;
    method(idempotent) "sessions.request": GetRequest => ModelRequest;
    method(idempotent) "sessions.verify": Verify => Verified;
    method(idempotent) "sessions.hold": Hold => State;
    method(idempotent) "sessions.release": Release => ();
    method(idempotent) "sessions.rename": Rename => ();
    method(idempotent) "sessions.archive": Archive => ();
    method(idempotent) "sessions.fork": Fork => ();
    method(idempotent) "sessions.delete": Delete => ();
    method(idempotent) "sessions.expire": Expire => ();

    event(Parallel) "session/deleted": Deleted => ();
}

/// The log cannot be read, and is left as it is.
pub const DAMAGED: Code = Code(1000);
/// The log cannot be written, as when the disk is full. Nothing was appended.
pub const UNWRITABLE: Code = Code(1001);
/// The session is deleted, but the store or a guard of `session/deleted` has yet to remove what it kept of it.
pub const LEFT_BEHIND: Code = Code(1002);

/// Starts a log with `session/created`, unless it exists.
#[wire(public)]
#[derive(Default)]
pub struct Create {
    pub session: String,
    pub cwd: String,
    /// The session whose subagent it is.
    pub parent: Option<String>,
}

/// All sessions, archived ones and subagents too, most recently changed first. It reads no log's body.
#[wire(public)]
#[derive(Default)]
pub struct List {}

/// Streams the changes that this daemon makes to `sessions.list`, without end. A session is in it when it is made,
/// named, moved or archived, when input joins its inbox or is dropped, and when a turn starts or ends. The first item
/// comes at once. After an interruption, call again.
#[wire(public)]
#[derive(Default)]
pub struct WatchSessions {
    /// The first item has all sessions. Otherwise it is empty.
    #[serde(default)]
    pub with_list: bool,
}

#[wire(public)]
#[derive(Default)]
pub struct SessionChanges {
    pub changed: Vec<Summary>,
    pub deleted: Vec<String>,
}

/// A session's own subagents and forks, in the order of `sessions.list`. The session itself may be deleted.
#[wire(public)]
pub struct ListChildren {
    pub session: String,
}

#[wire(public)]
pub struct Summary {
    pub id: String,
    pub cwd: String,
    /// Milliseconds since 1970.
    pub created: u64,
    pub updated: u64,
    /// Until one is given, the start of the first input. While no input has had text, it is `(image)`.
    pub title: Option<String>,
    pub archived: bool,
    pub parent: Option<String>,
    pub forked_from: Option<ForkPoint>,
    /// Why it cannot be opened.
    pub damage: Option<String>,
}

/// Appends events, all or none. It is safe to repeat if they have keys. A built-in event that does not
/// fit the session's state, such as a second result for a call, is refused with `CONFLICT`.
/// A `turn/end` first closes what its turn left open: its calls, its step and its input.
#[wire(public, own_new)]
#[derive(Default)]
pub struct Append {
    pub session: String,
    pub events: Vec<NewEvent>,
    /// Answer only once they are on the disk.
    #[serde(default)]
    pub sync: bool,
    /// Answer with the state after them.
    #[serde(default)]
    pub state: bool,
}

impl Append {
    /// Gives each event that has no key a random one.
    pub fn new(session: &str, events: impl IntoIterator<Item = impl Into<NewEvent>>) -> Self {
        let keyed = |event: NewEvent| NewEvent { key: event.key.or_else(|| Some(new_key())), ..event };
        let events = events.into_iter().map(Into::into).map(keyed).collect();
        Self { session: session.to_owned(), events, ..Self::default() }
    }

    pub fn synced(self) -> Self {
        Self { sync: true, ..self }
    }

    pub fn with_state(self) -> Self {
        Self { state: true, ..self }
    }
}

/// A random key for an input or an append.
pub fn new_key() -> String {
    std::iter::repeat_with(fastrand::alphanumeric).take(10).collect()
}

#[wire(public)]
pub struct Appended {
    /// The position of the last of these events, also if it was logged before.
    pub seq: u64,
    pub state: Option<State>,
}

#[wire(public)]
pub struct GetState {
    pub session: String,
}

/// Where a session stands. It follows from the log alone, so any process can pick the work up.
#[wire(public)]
#[derive(Default)]
pub struct State {
    /// The position of the last event.
    pub seq: u64,
    /// The position for the model's next request: that of the last event that changed what it sees.
    pub position: u64,
    pub cwd: String,
    pub parent: Option<String>,
    /// Absent until a `session/titled`.
    pub title: Option<String>,
    pub settings: Settings,
    /// How many turns and steps have started.
    pub turns: u32,
    pub steps: u32,
    pub inbox: Vec<Input>,
    /// The position of the `request/header` in force.
    pub header: Option<u64>,
    pub turn: Option<OpenTurn>,
    /// How the last turn ended. Absent while one is open.
    pub ended: Option<TurnEnd>,
    pub size: Size,
    /// The changing sections of the prompt, by name: the BLAKE3, in hex, of the last text that the
    /// header or the history has for each.
    pub facts: IndexMap<String, String>,
    /// How often the history has lost more than parts of results, as by a compaction or a rewind.
    pub losses: u32,
}

impl State {
    /// Whether a turn is running, or input waits that will start one.
    pub fn is_busy(&self) -> bool {
        self.turn.is_some() || self.inbox.iter().any(|input| input.delivery != Delivery::Inject)
    }
}

/// How large the next request is.
#[wire(public)]
#[derive(Copy, Default)]
pub struct Size {
    /// The header and the messages, as JSON.
    pub bytes: u64,
    /// An estimate, from what the provider has counted so far.
    pub tokens: u64,
    /// What the provider counted for the last reply. Absent once the history or header was replaced.
    pub usage: Option<Usage>,
    /// The part of `bytes` that `usage` covers, input and output together.
    pub counted_bytes: u64,
    /// The largest input in the history that the model has not replied to.
    pub input: Option<InputSize>,
}

#[wire(public)]
#[derive(Copy)]
pub struct InputSize {
    pub place: u64,
    pub bytes: u64,
}

#[wire(public)]
pub struct OpenTurn {
    pub trace: String,
    /// The key of the input that started it.
    pub input: String,
    /// How many steps it has started.
    pub steps: u32,
    /// How often it has been resumed since its last `step/end`.
    pub resumes: u32,
    /// How many of its last steps in a row made the same calls and got the same results.
    pub repeats: u32,
    pub phase: Phase,
}

#[wire(public)]
#[serde(tag = "at")]
pub enum Phase {
    /// No step is open, and the model has yet to see something: the input, or tool results.
    Due,
    /// A step is open, and the model has not replied.
    Requesting,
    /// The model has replied. These calls have no result yet. With none, the step can end.
    Calling { calls: Vec<OpenCall> },
    /// The last step ended with a reply that made no call.
    Answered {
        reply: String,
        #[serde(default)]
        stop: Stop,
    },
}

#[wire(public)]
pub struct OpenCall {
    pub call: ToolCall,
    /// `tool/started` is logged, so it must not be run again.
    pub started: bool,
}

/// A page of events, bounded in bytes. It works on a session that another daemon holds.
#[wire(public)]
#[derive(Default)]
pub struct Read {
    pub session: String,
    #[serde(default)]
    pub from: u64,
    /// Only events of these types. Empty means all.
    #[serde(default)]
    pub types: Vec<String>,
    /// At most this many events.
    pub limit: Option<u32>,
}

#[wire(public)]
pub struct Page {
    pub events: Vec<Event>,
    /// Where the next page starts. Absent at the end of the log.
    pub next: Option<u64>,
}

/// Streams the events from a position on, without end, and what is published meanwhile. After an
/// interruption, call again from the position after the last event seen.
#[wire(public)]
pub struct Follow {
    pub session: String,
    #[serde(default)]
    pub from: u64,
}

#[wire(public)]
pub enum Followed {
    Event(Event),
    Live(Live),
}

/// What is shown as it happens and is not logged, because the log gets the whole afterwards.
#[wire(public)]
pub enum Live {
    /// A piece of the reply to the last `request/start`.
    Delta(Delta),
    /// A piece of a running tool's output.
    Output { call_id: String, text: String },
    /// The log cannot be written, so not even the turn's end is in it. `agents` keeps trying.
    Stalled(Error),
}

/// Passes something live to the session's followers. Send it as a notification.
#[wire(public)]
pub struct Publish {
    pub session: String,
    #[serde(deserialize_with = "known_items")]
    pub live: Vec<Live>,
}

/// Skips the kinds of item that a newer plugin may send.
fn known_items<'de, D: wire::serde::Deserializer<'de>>(list: D) -> Result<Vec<Live>, D::Error> {
    let items: Vec<Json> = wire::serde::Deserialize::deserialize(list)?;
    Ok(items.iter().filter_map(|item| item.parse().ok()).collect())
}

/// Logs `request/start` with the request's digest, and syncs the log. It refuses a position that
/// is not in the log, or that has no header.
#[wire(public)]
pub struct Seal {
    pub session: String,
    pub position: u64,
    pub attempt: u32,
    /// The key of the append.
    pub key: String,
}

#[wire(public)]
pub struct Sealed {
    /// The header's model.
    pub model: String,
    /// Present for a side request, whose deltas are not published.
    pub purpose: Option<String>,
    /// The largest event that the log takes, and so the largest reply.
    pub max_event_bytes: Option<u64>,
    pub size: Option<RequestSize>,
}

/// What a server has to count, if it reads all of a request.
#[wire(public)]
#[derive(Copy)]
pub struct RequestSize {
    /// The system prompt and the tools.
    pub header_bytes: u64,
    /// Those, and the text and calls of the messages. Reasoning is left out, since many servers drop it.
    pub text_bytes: u64,
}

/// What the model sees at a position. At a `side/request`, it is that request.
#[wire(public)]
pub struct GetHistory {
    pub session: String,
    pub position: u64,
    /// The `cursor` of the answer that the caller still has. Only what is new is sent then.
    pub since: Option<Json>,
}

#[wire(public)]
pub struct History {
    /// Present when the history starts afresh: drop what was kept.
    pub header: Option<Header>,
    /// The messages to add.
    pub messages: Vec<Message>,
    /// The place of each. See `history/replaced`.
    pub places: Vec<u64>,
    pub cursor: Json,
    /// The answer is bounded in bytes, and there is more: ask again with `cursor`.
    pub more: bool,
}

/// The last request that was sent in a step, rebuilt from the log.
#[wire(public)]
pub struct GetRequest {
    pub session: String,
    /// From 1, counted through the whole session.
    pub step: u32,
}

#[wire(public)]
pub struct ModelRequest {
    pub position: u64,
    pub digest: String,
    pub header: Header,
    pub messages: Vec<Message>,
}

/// Rebuilds every request from the stored log, and checks it against the digest logged with it.
#[wire(public)]
pub struct Verify {
    pub session: String,
}

#[wire(public)]
#[derive(Default)]
pub struct Verified {
    pub events: u64,
    pub requests: u64,
    /// The positions of the `request/start` events whose digest differs. Empty if all is well.
    pub mismatches: Vec<u64>,
    /// The requests that do not extend the one before.
    pub breaks: Vec<PrefixBreak>,
}

#[wire(public)]
pub struct PrefixBreak {
    /// The position of the `request/start`.
    pub seq: u64,
    /// The reasons of the replacements since the request before, `rewind`, or the header's changed fields.
    pub causes: Vec<String>,
}

/// Makes this daemon the session's one writer, until it is released.
/// If another daemon holds it, the error is `CONFLICT` and names that daemon.
#[wire(public)]
pub struct Hold {
    pub session: String,
}

#[wire(public)]
pub struct Release {
    pub session: String,
}

/// Logs the user's title.
#[wire(public)]
pub struct Rename {
    pub session: String,
    pub title: String,
}

#[wire(public)]
pub struct Archive {
    pub session: String,
    /// False brings it back.
    pub archived: bool,
}

/// Starts a new session with a copy of a log. A turn that is open in the copy is closed as cancelled,
/// and its inbox is emptied.
#[wire(public)]
#[derive(Default)]
pub struct Fork {
    pub session: String,
    /// The new session's id.
    pub into: String,
    /// The last event to copy. Left out, the log's last.
    pub position: Option<u64>,
    /// The session whose subagent the new one is.
    pub parent: Option<String>,
}

/// Removes a session and its subagents' sessions, and spares its forks. If one of them is open, it is
/// refused and nothing changes. It answers once the listeners of `session/deleted` have.
#[wire(public)]
pub struct Delete {
    pub session: String,
}

/// Has a session deleted once a process of this machine has ended and the session is closed. Call it before the
/// session is made. If the daemon dies, the next one does it.
#[wire(public)]
pub struct Expire {
    pub session: String,
    pub pid: u32,
}

/// A session's log is gone, so remove what was stored for it. It is emitted in the root scope, for each
/// subagent too, and starts a lazy listener.
///
/// A listener that is a guard never misses it. Until every guard has succeeded it is emitted again, also
/// after a restart, so a listener may hear it more than once.
#[wire(public)]
#[derive(Default)]
pub struct Deleted {
    pub session: String,
    /// The session whose subagent it was.
    pub parent: Option<String>,
    /// Where it worked last. It is empty if the log was damaged from its start.
    pub cwd: String,
    /// The ssh host of `cwd`.
    pub remote: Option<String>,
    /// The other places in which it had turns.
    #[serde(default)]
    pub earlier: Vec<Workplace>,
    /// The ids of the stored images that its log named, each with the time of the last event that did.
    #[serde(default)]
    pub images: IndexMap<String, u64>,
}

#[wire(public)]
pub struct Workplace {
    pub cwd: String,
    pub remote: Option<String>,
}
