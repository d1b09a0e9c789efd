//! One process: its phase, and the lifecycle requests that it is sent.

use dshd_protocol::{
    Error, Id, Meta, Method, PROTOCOL, RELEASE,
    kernel::{Initialize, Reason},
};

use super::entry::{Entry, Version};
use crate::kernel::{
    effects::Ledger,
    io::{Action, CallId, Io, Link, Name, PeerId, Time},
    spec::Part,
};

pub struct Process {
    pub peer: PeerId,
    pub entry: Name,
    pub scope: Name,
    pub version: Version,
    pub pid: Option<u32>,
    pub phase: Phase,
    /// When the phase must be over.
    pub deadline: Option<Time>,
    /// The lifecycle request that it has yet to answer.
    pub awaiting: Option<CallId>,
    /// The values of the config's references, as they come in.
    pub values: Vec<Option<String>>,
    /// From `activate` until it has deactivated or is gone. Only then may it call services.
    pub live: bool,
    /// What it was activated with.
    pub bindings: Vec<Binding>,
    pub ledger: Ledger,
    /// Why it is unloading.
    pub reason: Reason,
    /// The ping that it has yet to answer, and for how many periods.
    pub ping: Option<(CallId, u32)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// Other plugins are asked for the values of its config.
    Resolving,
    Initializing,
    /// Initialized, and not active.
    Ready,
    Activating,
    /// Activated, with its effects not yet visible.
    Standby,
    Active,
    /// It still takes calls, while its dependents deactivate.
    Leaving,
    /// It takes no new calls, and finishes those that it has.
    Draining,
    Undoing,
    Deactivating,
    ShuttingDown,
    Terminated,
    Killed,
    /// It has exited, and its ledger is being undone.
    Dead,
}

/// The provider that an injected service had when a process was activated.
#[derive(PartialEq)]
pub struct Binding {
    pub entry: Name,
    pub epoch: i64,
}

/// What to do with the open calls of a process that is draining.
pub enum StopCalls {
    Cancel,
    Abandon(Error),
}

impl Process {
    /// Starts a process for the entry's target.
    pub fn spawn(io: &mut Io, entry: &Entry) -> Self {
        let peer = PeerId::Plugin(io.next_id());
        io.act(Action::Spawn { peer, entry: entry.id.to_string(), launch: entry.target.launch.clone() });
        io.links.insert(peer, Link::default());
        io.needs_reconcile = true;
        Self {
            peer,
            entry: entry.id.clone(),
            scope: entry.scope.clone(),
            version: entry.target.clone(),
            pid: None,
            phase: Phase::Resolving,
            deadline: Some(io.now + io.timing.lifecycle),
            awaiting: None,
            values: entry.target.references().map(|_| None).collect(),
            live: false,
            bindings: Vec::new(),
            ledger: Ledger::default(),
            reason: Reason::Reload,
            ping: None,
        }
    }

    pub fn has_open_calls(&self, io: &Io) -> bool {
        io.links.get(&self.peer).is_some_and(|link| !link.served.is_empty())
    }

    pub fn enter(&mut self, io: &mut Io, phase: Phase, limit: Option<Time>) {
        (self.phase, self.deadline) = (phase, limit.map(|limit| io.now + limit));
        io.needs_reconcile = true;
    }

    /// Enters a phase that ends with the answer to a lifecycle request.
    pub fn request(&mut self, io: &mut Io, phase: Phase, params: impl Method) {
        self.awaiting = Some(self.send(io, params));
        self.enter(io, phase, Some(io.timing.lifecycle));
    }

    pub fn send(&self, io: &mut Io, params: impl Method) -> CallId {
        let (id, meta) = (io.next_id(), Meta { scope: Some(self.scope.to_string()), ..Meta::default() });
        io.request(self.peer, Some(Id::Number(id)), meta, params);
        id
    }

    pub fn initialize(&mut self, io: &mut Io) {
        let (mut config, mut values) = (self.version.config.clone(), self.values.iter().flatten());
        for template in &self.version.templates {
            let text = template.parts.iter().filter_map(|part| match part {
                Part::Text(text) => Some(text.as_str()),
                Part::Reference { .. } => values.next().map(String::as_str),
            });
            let text: String = text.collect();
            config.pointer_mut(&template.pointer).into_iter().for_each(|value| *value = text.as_str().into());
        }
        let initialize = Initialize {
            protocol: PROTOCOL,
            release: RELEASE.to_owned(),
            id: self.entry.to_string(),
            scope: self.scope.to_string(),
            config,
            data_dir: self.version.data_dir.clone(),
            home: self.version.home.clone(),
        };
        self.request(io, Phase::Initializing, initialize);
    }

    pub fn terminate(&mut self, io: &mut Io) {
        self.awaiting = None;
        io.act(Action::Close(self.peer));
        io.act(Action::Terminate(self.peer));
        self.enter(io, Phase::Terminated, Some(io.timing.terminate));
    }
}
