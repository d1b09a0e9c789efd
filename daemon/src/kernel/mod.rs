//! The kernel: inputs and the time go in, actions come out.
//!
//! It has no I/O, no clock and no threads, so a simulation can drive it. Messages are routed as they
//! come. Whatever could change an entry's fate only sets `needs_reconcile`; [`Kernel::reconcile`] then moves
//! every entry toward its target, which is why the result does not depend on the order of events.

mod calls;
mod effects;
#[path = "supervisor/entry.rs"]
mod entry;
#[path = "router/events.rs"]
mod events;
#[path = "supervisor/faults.rs"]
mod faults;
mod holds;
#[path = "supervisor/lifecycle.rs"]
mod lifecycle;
#[path = "calls/timeouts.rs"]
mod listeners;
mod methods;
#[path = "supervisor/mounts.rs"]
mod mounts;
#[path = "supervisor/needs.rs"]
mod needs;
#[path = "supervisor/process.rs"]
mod process;
#[path = "router/mod.rs"]
mod route;
mod scopes;
#[path = "supervisor/secrets.rs"]
mod secrets;
#[cfg(test)]
mod simulation;
mod spec;
#[path = "supervisor/status.rs"]
mod status;
#[path = "calls/streams.rs"]
mod streams;
mod untrusted;

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    time::Duration,
};

use dshd_protocol::{
    Json, Message, Result,
    kernel::{ConfigSet, EntryStatus, EventChanged, Level, PresetCheck, ROOT, SecretPlaces},
};
use foldhash::{HashMap, fast::RandomState};
use indexmap::IndexMap;

use self::{
    calls::{Call, Link},
    entry::Entry,
    faults::Revival,
    holds::Holds,
    process::Process,
    scopes::Scope,
    streams::Streams,
};
pub use self::{
    effects::too_many_listeners,
    faults::is_shortage,
    spec::{Filter, Launch, Mount, Part, Presence, Preset, Spec, Template, Timing, Tree, is_name},
};
use crate::logs::Span;

/// The time since the daemon started.
pub type Time = Duration;

/// A call's id in the kernel, and on the wire to its callee.
pub type CallId = i64;

/// An entry's id or a scope's name.
type Name = Rc<str>;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum PeerId {
    /// A plugin's process, numbered by the kernel.
    Plugin(i64),
    /// A connection to the socket, numbered by whoever accepted it.
    Client(u64),
}

pub enum Input {
    /// The whole config. The entry named by `reload` gets a new process even if it is unchanged.
    Configure {
        tree: Box<Tree>,
        reload: Option<String>,
    },
    Connected(PeerId),
    Spawned {
        peer: PeerId,
        pid: u32,
    },
    SpawnFailed {
        peer: PeerId,
        why: String,
    },
    Message(PeerId, Message),
    /// A client will send no more, and still waits for its answers.
    Finished(PeerId),
    /// Whether too much waits for the peer to read it.
    Congested(PeerId, bool),
    /// A plugin broke a limit.
    Fault {
        peer: PeerId,
        why: String,
    },
    /// A client has disconnected, or a plugin's process has exited with all its descendants.
    Gone {
        peer: PeerId,
        how: String,
    },
    /// The answer to any [`Question`] but `Resolve`.
    Answer(CallId, Result<Json>),
    Resolved(CallId, Box<Spec>),
    Stop,
    /// [`Kernel::next_deadline`] has come.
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
    CheckPreset(PresetCheck),
    /// Read the files again, and perhaps reload one entry in any case.
    Reload(Option<String>),
    Resolve {
        id: String,
        mount: Box<Mount>,
    },
}

#[derive(Default)]
pub struct Kernel {
    timing: Timing,
    presets: IndexMap<String, Preset>,
    /// The variables that plugins inherit.
    environment: Vec<(String, String)>,
    secrets_in_files: SecretPlaces,
    /// In config order. Mounted entries come last, by id.
    entries: IndexMap<Name, Entry, RandomState>,
    processes: BTreeMap<PeerId, Process>,
    scopes: IndexMap<Name, Scope, RandomState>,

    links: HashMap<PeerId, Link>,
    calls: HashMap<CallId, Call>,
    /// The calls that wait for the entries to change, oldest first.
    parked: BTreeSet<CallId>,
    holds: Holds,
    call_deadlines: BTreeSet<(Time, CallId)>,
    streams: Streams,
    /// The entries that a shortage may have failed, and that get another try.
    revivals: BTreeMap<Name, Revival>,
    /// The peers that were told that an event has no listener, and rely on it until `event/changed`.
    told_no_listeners: BTreeSet<PeerId>,
    /// What `plugin/watch` streamed last.
    watched: Vec<EntryStatus>,

    now: Time,
    /// The earliest deadline of an entry or a process.
    wake: Option<Time>,
    next_ping: Time,
    last_call: Time,
    /// `next_ping` was put off, since nothing is happening.
    pings_slowed: bool,
    /// The source of ids, epochs and revisions.
    counter: i64,
    needs_reconcile: bool,
    stopping: bool,
    actions: Vec<Action>,
}

impl Kernel {
    pub fn new(environment: Vec<(String, String)>) -> Self {
        let mut kernel = Self { environment, ..Self::default() };
        kernel.scopes.insert(ROOT.into(), Scope::default());
        kernel
    }

    pub fn handle(&mut self, now: Time, input: Input) -> Vec<Action> {
        self.now = now;
        match input {
            Input::Configure { tree, reload } => self.configure(*tree, reload.as_deref()),
            Input::Connected(peer) => self.connect(peer),
            Input::Spawned { peer, pid } => self.spawned(peer, pid),
            Input::SpawnFailed { peer, why } => self.spawn_failed(peer, why),
            Input::Message(peer, message) => self.receive(peer, message),
            Input::Finished(peer) => self.finish(peer),
            Input::Congested(peer, congested) => self.set_congested(peer, congested),
            Input::Fault { peer, why } => self.fault(peer, why),
            Input::Gone { peer, how } => self.gone(peer, how),
            Input::Answer(call, outcome) => self.end(call, outcome),
            Input::Resolved(call, spec) => self.resolved(call, *spec),
            Input::Stop => self.stop(),
            Input::Tick => self.tick(),
        }
        if self.needs_reconcile {
            self.reconcile();
        }
        std::mem::take(&mut self.actions)
    }

    pub fn next_deadline(&self) -> Option<Time> {
        let call = self.call_deadlines.first().map(|(time, _)| *time);
        let revival = self.revivals.values().map(|revival| revival.at).min();
        [call, self.wake, self.streams.next_deadline(), revival].into_iter().flatten().min()
    }

    /// Runs every step that can be taken now, until none is left.
    fn reconcile(&mut self) {
        while std::mem::take(&mut self.needs_reconcile) {
            self.refresh_tables();
            self.refresh_viability();
            // Steps read the tables and the viability, so they run only once both stand.
            if !self.needs_reconcile {
                self.step_all();
            }
            if !self.needs_reconcile {
                self.release_events();
                self.resume_parked();
            }
        }
        self.tell_watchers();
        self.wake = self.lifecycle_deadline();
        if self.stopping && self.processes.is_empty() {
            self.actions.push(Action::Stopped);
        }
    }

    fn tick(&mut self) {
        while let Some(&(_, call)) = self.call_deadlines.first().filter(|(time, _)| *time <= self.now) {
            self.call_deadlines.pop_first();
            if !self.listener_timed_out(call) {
                self.call_timed_out(call);
            }
        }
        self.end_stalls();
        self.revive();
        self.ping_all();
        self.needs_reconcile = true;
    }

    fn fresh(&mut self) -> i64 {
        self.counter += 1;
        self.counter
    }

    fn send(&mut self, peer: PeerId, message: Message) {
        // The tables have yet to take in a change, of which this message may tell.
        if self.needs_reconcile && self.told_no_listeners.remove(&peer) {
            self.notify(peer, EventChanged {});
        }
        if self.links.contains_key(&peer) {
            self.actions.push(Action::Send(peer, message));
        }
    }

    fn log(&mut self, level: Level, entry: &str, message: String) {
        self.actions.push(Action::Log { level, entry: Some(entry.to_owned()), trace: None, message });
    }
}
