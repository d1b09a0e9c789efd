//! What goes into the kernel and what comes out, and [`Io`], through which every part acts.

use std::{collections::BTreeSet, rc::Rc, time::Duration};

use dshd_protocol::{
    Id, Json, Message, Meta, Method, Request, Result,
    kernel::{
        ConfigChange, ConfigHides, ConfigSet, DaemonRestart, DaemonStopping, EventChanged, Level, PresetCheck,
    },
    limits,
};
use foldhash::HashMap;

use super::spec::{Launch, Mount, Spec, Timing, Tree};
use crate::logs::Span;

/// The time since the daemon started.
pub type Time = Duration;

/// A call's id in the kernel, and on the wire to its callee.
pub type CallId = i64;

/// An entry's id or a scope's name.
pub type Name = Rc<str>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum PeerId {
    /// A plugin's process, numbered by the kernel.
    Plugin(i64),
    /// A connection to the socket, numbered by whoever accepted it.
    Client(u64),
}

pub enum Input {
    /// The whole config. The entry named by `reload` gets a new process even if it is unchanged.
    Configure { tree: Box<Tree>, reload: Option<String> },
    /// A client has connected.
    Connected(PeerId),
    /// The first of the two outcomes of [`Action::Spawn`].
    Spawned { peer: PeerId, pid: u32 },
    /// The other outcome. No `Gone` follows.
    SpawnFailed { peer: PeerId, why: String },
    /// From a client or a plugin.
    Message(PeerId, Message),
    /// A client will send no more, and still waits for its answers.
    Finished(PeerId),
    /// Whether too much waits for the peer to read it.
    Congested(PeerId, bool),
    /// A plugin broke a limit.
    Fault { peer: PeerId, why: String },
    /// A client has disconnected, or a plugin's process has exited with all its descendants.
    Gone { peer: PeerId, how: String },
    /// The answer to any [`Question`] but `Resolve`.
    Answer(CallId, Result<Json>),
    /// The answer to [`Question::Resolve`].
    Resolved(CallId, Box<Spec>),
    /// Start this entry if it is lazy, as a call to it would.
    Wake(String),
    /// Unload everything. [`Action::Stopped`] follows.
    Stop,
    /// The time that `Kernel::next_deadline` gave has come.
    Tick,
}

#[derive(Debug)]
pub enum Action {
    Send(PeerId, Message),
    Spawn {
        peer: PeerId,
        entry: String,
        launch: Launch,
    },
    /// Ends the peer's input, after what was sent.
    Close(PeerId),
    /// Whether a plugin's output is to be read.
    Read(PeerId, bool),
    Terminate(PeerId),
    Kill(PeerId),
    Ask(CallId, Question),
    /// The entry is gone for good.
    Disposed(String),
    Log {
        level: Level,
        entry: Option<String>,
        trace: Option<String>,
        message: String,
    },
    /// Its `start` is a [`Time`].
    Span(Box<Span>),
    /// After [`Input::Stop`], the last process has gone.
    Stopped,
}

/// A request that takes I/O to answer.
#[derive(Debug)]
pub enum Question {
    Status,
    List,
    Info(String),
    GetConfig(String),
    SetConfig(ConfigSet),
    EntryConfig(String),
    ChangeConfig(ConfigChange),
    HidesValue(ConfigHides),
    CheckPreset(PresetCheck),
    Restart(DaemonRestart),
    /// Read the files again, and perhaps reload one entry in any case.
    Reload(Option<String>),
    Resolve {
        id: String,
        mount: Box<Mount>,
    },
}

#[derive(Default)]
pub struct Io {
    pub now: Time,
    pub timing: Timing,
    /// Something has happened that may let an entry take a step. Until then the tables may be out of date.
    pub needs_reconcile: bool,
    pub links: HashMap<PeerId, Link>,
    /// The peers that were told that an event has no listener, and rely on it until `event/changed`.
    told_no_listeners: BTreeSet<PeerId>,
    last_id: i64,
    actions: Vec<Action>,
}

impl Io {
    /// The source of ids, epochs and revisions.
    pub fn next_id(&mut self) -> i64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn act(&mut self, action: Action) {
        self.actions.push(action);
    }

    pub fn take_actions(&mut self) -> Vec<Action> {
        std::mem::take(&mut self.actions)
    }

    pub fn log(&mut self, level: Level, entry: &str, message: String) {
        self.act(Action::Log { level, entry: Some(entry.to_owned()), trace: None, message });
    }

    pub fn send(&mut self, peer: PeerId, message: Message) {
        // This message may tell of a change that the tables do not show yet.
        if self.needs_reconcile && self.told_no_listeners.remove(&peer) {
            self.notify(peer, EventChanged {});
        }
        if self.links.contains_key(&peer) {
            self.act(Action::Send(peer, message));
        }
    }

    pub fn request<M: Method>(&mut self, peer: PeerId, id: Option<Id>, meta: Meta, params: M) {
        let request = Request { id, method: M::NAME.to_owned(), meta, params: Json::of(&params) };
        self.send(peer, Message::Request(request));
    }

    pub fn notify<M: Method>(&mut self, peer: PeerId, params: M) {
        self.request(peer, None, Meta::default(), params);
    }

    pub fn warn_clients_of_stop(&mut self) {
        let clients = self.links.keys().copied().filter(|peer| matches!(peer, PeerId::Client(_)));
        for client in clients.collect::<Vec<_>>() {
            self.notify(client, DaemonStopping {});
        }
    }

    pub fn note_told_no_listeners(&mut self, peer: PeerId) {
        self.told_no_listeners.insert(peer);
    }

    /// Makes the peers that were told of no listeners ask again.
    pub fn listeners_changed(&mut self) {
        for peer in std::mem::take(&mut self.told_no_listeners) {
            self.notify(peer, EventChanged {});
        }
    }

    pub fn disconnect(&mut self, peer: PeerId) -> Option<Link> {
        self.told_no_listeners.remove(&peer);
        self.links.remove(&peer)
    }

    pub fn update_link(&mut self, peer: PeerId, update: impl FnOnce(&mut Link)) {
        self.links.entry(peer).and_modify(update);
    }

    /// Closes a client that has ended its input and has all its answers.
    pub fn close_if_answered(&mut self, peer: PeerId) {
        if self.links.get(&peer).is_some_and(|link| link.finished && link.ids.is_empty()) {
            self.act(Action::Close(peer));
        }
    }
}

/// A peer's side of the open calls.
#[derive(Default, PartialEq)]
pub struct Link {
    /// Its requests, by the ids that it gave them.
    ids: HashMap<Id, CallId>,
    /// How many requests and notifications it has open.
    made: usize,
    /// The size of their params.
    bytes: usize,
    /// The calls that it has yet to answer.
    pub served: BTreeSet<CallId>,
    pub congested: bool,
    /// It is a client that has ended its input.
    pub finished: bool,
}

impl Link {
    pub fn is_quiet(&self) -> bool {
        self.made == 0 && self.served.is_empty()
    }

    pub fn call_with_id(&self, id: &Id) -> Option<CallId> {
        self.ids.get(id).copied()
    }

    /// Its open requests, oldest first. Notifications are left out.
    pub fn requests(&self) -> BTreeSet<CallId> {
        self.ids.values().copied().collect()
    }

    /// Whether the peer may open one more call.
    pub fn check_room(&self, id: Option<&Id>, bytes: usize) -> Result<()> {
        if id.is_some_and(|id| self.ids.contains_key(id)) {
            bail!(INVALID_REQUEST, "a call with this id is still open");
        }
        // A flood of notifications must leave room for the calls that their sender makes for others.
        let open = if id.is_some() { self.ids.len() } else { self.made };
        if open >= limits::OPEN_CALLS || self.bytes + bytes > limits::QUEUED_BYTES {
            let (calls, size) = (limits::OPEN_CALLS, limits::QUEUED_BYTES >> 20);
            bail!(LIMIT, "a peer may have {calls} calls of {size} MiB in all open; wait for answers");
        }
        Ok(())
    }

    pub fn add(&mut self, call: CallId, id: Option<&Id>, bytes: usize) {
        self.ids.extend(id.map(|id| (id.clone(), call)));
        self.made += 1;
        self.bytes += bytes;
    }

    pub fn remove(&mut self, id: Option<&Id>, bytes: usize) {
        id.and_then(|id| self.ids.remove(id));
        self.made -= 1;
        self.bytes -= bytes;
    }
}
