//! One process's way through the lifecycle, whatever its role in its entry.

use dshd_protocol::{
    Code, Error, Id, Json, Message, Meta, Method, PROTOCOL, Point, RELEASE, Request, Result,
    kernel::{
        Activate, ContributionCall, Deactivate, Drain, EntryDeactivated, Initialize, Initialized, Level,
        Reason, Scheme, Shutdown,
    },
};

use super::{
    Action, CallId, Kernel, Name, Part, PeerId, Time,
    calls::{Context, Link, Origin},
    effects::Ledger,
    entry::Version,
    needs::Binding,
    route::Target,
};

pub(super) struct Process {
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
pub(super) enum Phase {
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

impl Process {
    pub fn takes_calls(&self) -> bool {
        matches!(self.phase, Phase::Active | Phase::Leaving)
    }
}

impl Kernel {
    /// Starts a process for the entry's target.
    pub(super) fn spawn(&mut self, index: usize) -> PeerId {
        let peer = PeerId::Plugin(self.fresh());
        let entry = &self.entries[index];
        let (id, scope, version) = (entry.id.clone(), entry.scope.clone(), entry.target.clone());
        self.actions.push(Action::Spawn { peer, entry: id.to_string(), launch: version.launch.clone() });
        let process = Process {
            entry: id.clone(),
            scope: scope.clone(),
            version: version.clone(),
            pid: None,
            phase: Phase::Resolving,
            deadline: Some(self.now + self.timing.lifecycle),
            awaiting: None,
            values: version.references().map(|_| None).collect(),
            live: false,
            bindings: Vec::new(),
            ledger: Ledger::default(),
            reason: Reason::Reload,
            ping: None,
        };
        self.processes.insert(peer, process);
        self.links.insert(peer, Link::default());
        self.needs_reconcile = true;
        for (position, (scheme, key)) in version.references().enumerate() {
            let (point, name) = (Scheme::NAME.to_owned(), scheme.to_owned());
            let params = ContributionCall { point: point.clone(), name: name.clone(), input: Json::of(&key) };
            let context = Context { caller: Some(id.clone()), ..Context::within(scope.clone()) };
            let target = Target::Contribution { point, name };
            self.park(Origin::Reference(peer, position), context, target, Json::of(&params));
        }
        peer
    }

    pub(super) fn spawned(&mut self, peer: PeerId, pid: u32) {
        self.processes.entry(peer).and_modify(|process| process.pid = Some(pid));
        self.tell_watchers();
    }

    pub(super) fn reference_resolved(&mut self, peer: PeerId, position: usize, outcome: Result<Json>) {
        let Some(process) = self.processes.get_mut(&peer).filter(|p| p.phase == Phase::Resolving) else {
            return;
        };
        self.needs_reconcile = true;
        match outcome.and_then(|value| value.parse()) {
            Ok(value) => process.values[position] = Some(value),
            Err(error) => {
                let (scheme, key) = process.version.references().nth(position).unwrap_or_default();
                let why = format!("`${{{scheme}:{key}}}` in its config has no value: {error}");
                self.fault(peer, why);
            }
        }
    }

    /// Takes the steps that do not depend on the process's role.
    pub(super) fn step_process(&mut self, peer: PeerId) {
        let process = &self.processes[&peer];
        let entry = &self.entries[&process.entry];
        let retired = !entry.has_role_for(peer);
        let overdue = process.deadline.is_some_and(|deadline| deadline <= self.now);
        match process.phase {
            Phase::Resolving | Phase::Initializing if retired => self.terminate(peer),
            Phase::Resolving if process.values.iter().all(Option::is_some) => self.initialize(peer),
            Phase::Ready if retired => {
                let shutdown = Shutdown { removed: entry.removed && !self.stopping };
                self.request(peer, Phase::ShuttingDown, shutdown);
            }
            Phase::Standby if retired => self.drain(peer, self.reason_to_go(entry).unwrap_or(Reason::Reload)),
            Phase::Draining => self.step_draining(peer, overdue),
            Phase::Undoing | Phase::Dead => self.step_undoing(peer),
            // Its entry's step ends this phase.
            Phase::Leaving => {}
            _ if overdue => self.overran(peer),
            _ => {}
        }
    }

    fn initialize(&mut self, peer: PeerId) {
        let process = &self.processes[&peer];
        let (mut config, mut values) = (process.version.config.clone(), process.values.iter().flatten());
        for template in &process.version.templates {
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
            id: process.entry.to_string(),
            scope: process.scope.to_string(),
            config,
            data_dir: process.version.data_dir.clone(),
            home: process.version.home.clone(),
        };
        self.request(peer, Phase::Initializing, initialize);
    }

    pub(super) fn activate(&mut self, peer: PeerId, bindings: Vec<Binding>) {
        let process = self.process_mut(peer);
        (process.live, process.bindings) = (true, bindings);
        self.request(peer, Phase::Activating, Activate {});
    }

    pub(super) fn drain(&mut self, peer: PeerId, reason: Reason) {
        let process = &self.processes[&peer];
        let awaited = self.entries[&process.entry].has_role_for(peer);
        let patience = if awaited { self.timing.drain } else { self.timing.overlap };
        if process.version.manifest.concurrent && !self.links[&peer].served.is_empty() {
            self.send_request(peer, Drain {});
        }
        self.process_mut(peer).reason = reason;
        self.enter(peer, Phase::Draining, Some(patience));
    }

    fn step_draining(&mut self, peer: PeerId, overdue: bool) {
        let process = &self.processes[&peer];
        let calls: Vec<CallId> = self.links[&peer].served.iter().copied().collect();
        if overdue {
            let message =
                format!("`{}` was unloaded before it answered, so the outcome is unknown", process.entry);
            for call in calls {
                self.abandon(call, Error::new(Code::OUTCOME_UNKNOWN, &message));
            }
        } else if self.reason_to_go(&self.entries[&process.entry]).is_some() {
            calls.into_iter().for_each(|call| self.cancel(call, false));
        } else if !self.bindings_hold(process) {
            // A provider now waits for it.
            let soon = Some(self.now + self.timing.drain);
            self.process_mut(peer).deadline = process.deadline.min(soon);
        }
        if self.links[&peer].served.is_empty() {
            self.enter(peer, Phase::Undoing, None);
        }
    }

    fn step_undoing(&mut self, peer: PeerId) {
        if !self.undo_ledger(peer) {
            return;
        }
        let process = &self.processes[&peer];
        if process.phase == Phase::Undoing {
            // Another plugin that has none of its services does not take its work over.
            let (old, new) = (&process.version, &self.entries[&process.entry].target);
            let is_dropped = |service| !new.manifest.provides.contains(service);
            let is_replaced = old.plugin != new.plugin && old.manifest.provides.iter().all(is_dropped);
            let reason = if process.reason == Reason::Reload && is_replaced {
                Reason::Removed
            } else {
                process.reason
            };
            self.request(peer, Phase::Deactivating, Deactivate { reason });
        } else {
            self.processes.remove(&peer);
            self.needs_reconcile = true;
        }
    }

    /// The process has answered the lifecycle request that it was sent last.
    pub(super) fn answered(&mut self, peer: PeerId, outcome: Result<Json>) {
        let process = self.process_mut(peer);
        process.awaiting = None;
        let id = process.entry.clone();
        match (process.phase, outcome) {
            (Phase::Initializing, outcome) => {
                self.enter(peer, Phase::Ready, None);
                let spoken = outcome.map(|answer| answer.parse::<Initialized>().unwrap_or_default().protocol);
                match spoken {
                    Ok(None | Some(PROTOCOL)) => {}
                    Ok(Some(other)) => {
                        let why =
                            format!("it speaks protocol {other} and dshd {PROTOCOL}; update the older one");
                        self.blame(peer, why, true);
                    }
                    Err(error) => self.blame(peer, format!("`initialize` failed: {error}"), true),
                }
            }
            (Phase::Activating, Ok(_)) => self.enter(peer, Phase::Standby, None),
            (Phase::Activating, Err(error)) => {
                self.process_mut(peer).ledger = Ledger::default();
                self.enter(peer, Phase::Ready, None);
                self.blame(peer, format!("`activate` failed: {error}"), false);
                self.end_activation(peer);
            }
            (Phase::Deactivating, outcome) => {
                if let Err(error) = outcome {
                    self.log(Level::Warn, &id, format!("`deactivate` failed: {error}"));
                }
                self.enter(peer, Phase::Ready, None);
                self.end_activation(peer);
            }
            _ => self.actions.push(Action::Close(peer)),
        }
    }

    pub(super) fn end_activation(&mut self, peer: PeerId) {
        self.orphan_calls_of(peer);
        let process = self.process_mut(peer);
        process.bindings.clear();
        if !std::mem::take(&mut process.live) {
            return;
        }
        let (id, scope) = (process.entry.clone(), process.scope.clone());
        // Providers know their callers by entry, and would drop what they keep for a successor.
        if !self.processes.values().any(|other| other.entry == id && other.live) {
            self.announce(scope, EntryDeactivated { entry: id.to_string() });
        }
    }

    pub(super) fn terminate(&mut self, peer: PeerId) {
        self.process_mut(peer).awaiting = None;
        self.actions.extend([Action::Close(peer), Action::Terminate(peer)]);
        self.enter(peer, Phase::Terminated, Some(self.timing.terminate));
    }

    pub(super) fn enter(&mut self, peer: PeerId, phase: Phase, limit: Option<Time>) {
        let deadline = limit.map(|limit| self.now + limit);
        let process = self.process_mut(peer);
        (process.phase, process.deadline) = (phase, deadline);
        self.needs_reconcile = true;
    }

    fn request<M: Method>(&mut self, peer: PeerId, phase: Phase, params: M) {
        self.process_mut(peer).awaiting = Some(self.send_request(peer, params));
        self.enter(peer, phase, Some(self.timing.lifecycle));
    }

    pub(super) fn send_request<M: Method>(&mut self, peer: PeerId, params: M) -> CallId {
        let id = self.fresh();
        let meta = Meta { scope: Some(self.processes[&peer].scope.to_string()), ..Meta::default() };
        let request =
            Request { id: Some(Id::Number(id)), method: M::NAME.to_owned(), meta, params: Json::of(&params) };
        self.send(peer, Message::Request(request));
        id
    }

    pub(super) fn process_mut(&mut self, peer: PeerId) -> &mut Process {
        self.processes.get_mut(&peer).expect("a process is forgotten only when nothing refers to it")
    }
}
