//! Moves each process through its phases, whatever its role in its entry.

use dshd_protocol::{
    Code, Error, Json, PROTOCOL, Result,
    kernel::{Deactivate, Drain, EntryDeactivated, Initialized, Level, Reason, Shutdown},
};

use super::{Phase, StopCalls, Supervisor};
use crate::kernel::{
    effects::Ledger,
    io::{Action, CallId, Io, Name, PeerId},
};

impl Supervisor {
    pub fn peers(&self) -> Vec<PeerId> {
        self.processes.keys().copied().collect()
    }

    pub fn spawned(&mut self, peer: PeerId, pid: u32) {
        self.processes.entry(peer).and_modify(|process| process.pid = Some(pid));
    }

    /// Takes the value of the reference at this position in the config of the process.
    pub fn set_value(&mut self, io: &mut Io, peer: PeerId, position: usize, outcome: Result<Json>) {
        let Some(process) = self.processes.get_mut(&peer).filter(|p| p.phase == Phase::Resolving) else {
            return;
        };
        io.needs_reconcile = true;
        match outcome.and_then(|value| value.parse()) {
            Ok(value) => process.values[position] = Some(value),
            Err(error) => {
                let (scheme, key) = process.version.references().nth(position).unwrap_or_default();
                let why = format!("`${{{scheme}:{key}}}` in its config has no value: {error}");
                self.fault(io, peer, &why);
            }
        }
    }

    /// If its calls have to be stopped, do that and then call [`finish_draining`](Self::finish_draining).
    pub fn step_process(&mut self, io: &mut Io, peer: PeerId) -> Option<StopCalls> {
        let entry = &self.entries[&self.processes[&peer].entry];
        let (retired, reason_to_go) = (!entry.has_role_for(peer), self.reason_to_go(entry));
        let process = &mut self.processes[&peer];
        let overdue = process.deadline.is_some_and(|deadline| deadline <= io.now);
        match process.phase {
            Phase::Resolving | Phase::Initializing if retired => process.terminate(io),
            Phase::Resolving if process.values.iter().all(Option::is_some) => process.initialize(io),
            Phase::Ready if retired => {
                process.request(
                    io,
                    Phase::ShuttingDown,
                    Shutdown { removed: entry.removed && !self.stopping },
                );
            }
            Phase::Standby if retired => self.drain(io, peer, reason_to_go.unwrap_or(Reason::Reload)),
            Phase::Draining if overdue => {
                let message =
                    format!("`{}` was unloaded before it answered, so the outcome is unknown", entry.id);
                return Some(StopCalls::Abandon(Error::new(Code::OUTCOME_UNKNOWN, message)));
            }
            Phase::Draining if reason_to_go.is_some() => return Some(StopCalls::Cancel),
            Phase::Draining => {
                if !self.bindings_hold(&self.processes[&peer]) {
                    // A provider now waits for it.
                    let deadline = &mut self.processes[&peer].deadline;
                    *deadline = (*deadline).min(Some(io.now + io.timing.drain));
                }
                self.finish_draining(io, peer);
            }
            Phase::Undoing | Phase::Dead => self.step_undoing(io, peer),
            // Its entry's step ends this phase.
            Phase::Leaving => {}
            _ if overdue => self.timed_out(io, peer),
            _ => {}
        }
        None
    }

    pub(super) fn drain(&mut self, io: &mut Io, peer: PeerId, reason: Reason) {
        let process = &mut self.processes[&peer];
        let is_awaited = self.entries[&process.entry].has_role_for(peer);
        if process.version.manifest.concurrent && process.has_open_calls(io) {
            process.send(io, Drain {});
        }
        process.reason = reason;
        process.enter(
            io,
            Phase::Draining,
            Some(if is_awaited { io.timing.drain } else { io.timing.overlap }),
        );
    }

    pub fn finish_draining(&mut self, io: &mut Io, peer: PeerId) {
        if !self.processes[&peer].has_open_calls(io) {
            self.processes[&peer].enter(io, Phase::Undoing, None);
        }
    }

    fn step_undoing(&mut self, io: &mut Io, peer: PeerId) {
        if !self.undo_ledger(io, peer) {
            return;
        }
        let process = &mut self.processes[&peer];
        if process.phase == Phase::Dead {
            self.processes.shift_remove(&peer);
            io.needs_reconcile = true;
            return;
        }
        // Another plugin that has none of its services does not take its work over.
        let (old, new) = (&process.version, &self.entries[&process.entry].target);
        let is_dropped = |service| !new.manifest.provides.contains(service);
        let is_replaced = old.plugin != new.plugin && old.manifest.provides.iter().all(is_dropped);
        let reason =
            if process.reason == Reason::Reload && is_replaced { Reason::Removed } else { process.reason };
        process.request(io, Phase::Deactivating, Deactivate { reason });
    }

    /// Takes the answer to a ping or to a lifecycle request. True if that ends the process's activation.
    pub fn answered(&mut self, io: &mut Io, peer: PeerId, id: CallId, outcome: Result<Json>) -> bool {
        let Some(process) = self.processes.get_mut(&peer) else { return false };
        process.ping.take_if(|(ping, _)| *ping == id);
        if process.awaiting.take_if(|awaited| *awaited == id).is_none() {
            return false;
        }
        match (process.phase, outcome) {
            (Phase::Initializing, outcome) => {
                process.enter(io, Phase::Ready, None);
                let why =
                    match outcome.map(|answer| answer.parse::<Initialized>().unwrap_or_default().protocol) {
                        Ok(None | Some(PROTOCOL)) => return false,
                        Ok(Some(other)) => {
                            format!("it speaks protocol {other} and dshd {PROTOCOL}; update the older one")
                        }
                        Err(error) => format!("`initialize` failed: {error}"),
                    };
                self.fail(io, peer, &why, true);
            }
            (Phase::Activating, Ok(_)) => process.enter(io, Phase::Standby, None),
            (Phase::Activating, Err(error)) => {
                process.ledger = Ledger::default();
                process.enter(io, Phase::Ready, None);
                self.fail(io, peer, &format!("`activate` failed: {error}"), false);
                return true;
            }
            (Phase::Deactivating, outcome) => {
                if let Err(error) = outcome {
                    io.log(Level::Warn, &process.entry, format!("`deactivate` failed: {error}"));
                }
                process.enter(io, Phase::Ready, None);
                return true;
            }
            _ => io.act(Action::Close(peer)),
        }
        false
    }

    /// Returns the event to announce, if there is one, and its scope.
    pub fn end_activation(&mut self, peer: PeerId) -> Option<(Name, EntryDeactivated)> {
        let process = &mut self.processes[&peer];
        process.bindings.clear();
        let was_live = std::mem::take(&mut process.live);
        let (id, scope) = (process.entry.clone(), process.scope.clone());
        // Providers know their callers by entry, and would drop what they keep for a successor.
        let has_successor = self.processes.values().any(|other| other.entry == id && other.live);
        (was_live && !has_successor).then(|| (scope, EntryDeactivated { entry: id.to_string() }))
    }
}
