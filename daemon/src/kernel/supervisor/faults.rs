//! Processes that die, hang or refuse, and the deadlines that detect it.

use dshd_protocol::kernel::{Level, Ping};

use super::{Phase, Process, Supervisor};
use crate::kernel::io::{Action, Io, Name, PeerId, Time};

/// For how many periods a ping may go unanswered. With one, a daemon that was itself stopped for a
/// while would kill plugins whose answers it had yet to read.
const SILENT_PERIODS: u32 = 2;

impl Supervisor {
    /// Ends a process that misbehaves.
    pub fn fault(&mut self, io: &mut Io, peer: PeerId, why: &str) {
        if self.processes.get(&peer).is_some_and(|process| process.phase < Phase::Terminated) {
            self.fail(io, peer, why, false);
            self.processes[&peer].terminate(io);
        }
    }

    /// [`exited`](Self::exited) has to follow.
    pub fn spawn_failed(&mut self, io: &mut Io, peer: PeerId, why: &str) {
        self.fail(io, peer, why, true);
        self.processes[&peer].phase = Phase::Killed;
    }

    /// Returns the process's entry, or `None` if the peer is a client.
    pub fn exited(&mut self, io: &mut Io, peer: PeerId, how: &str) -> Option<Name> {
        if self.processes.get(&peer)?.phase < Phase::ShuttingDown {
            self.fail(io, peer, how, false);
        }
        let process = &mut self.processes[&peer];
        process.enter(io, Phase::Dead, None);
        process.pid = None;
        Some(process.entry.clone())
    }

    /// The process has passed its phase's deadline.
    pub(super) fn timed_out(&mut self, io: &mut Io, peer: PeerId) {
        let step = match self.processes[&peer].phase {
            Phase::Terminated => {
                io.act(Action::Kill(peer));
                return self.processes[&peer].enter(io, Phase::Killed, None);
            }
            Phase::Resolving => "the values of its config did not come",
            Phase::Initializing => "it did not answer `initialize` on a line of its own, flushed to stdout,",
            Phase::Activating => "it did not answer `activate`",
            Phase::Deactivating => "it did not answer `deactivate`",
            _ => "it did not exit after `shutdown`",
        };
        self.fail(io, peer, &format!("{step} within {:?}", io.timing.lifecycle), true);
        self.processes[&peer].terminate(io);
    }

    /// Takes the process's role away, and counts the fault against its entry.
    pub(super) fn fail(&mut self, io: &mut Io, peer: PeerId, why: &str, lasting: bool) {
        let (why, process) = (self.masked(peer, why), &self.processes[&peer]);
        let entry = &mut self.entries[&process.entry];
        io.needs_reconcile = true;
        if !entry.drop_role(peer) {
            return io.log(Level::Warn, &entry.id, why);
        }
        if entry.current.is_none() && !process.version.manifest.seamless && process.live {
            entry.epoch = None;
        }
        if process.version != entry.target {
            // It was being replaced anyway.
            return io.log(Level::Error, &entry.id, why);
        }
        entry.record_fault(io, entry.current.map(|old| &self.processes[&old].version), why, lasting);
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.deadline
    }

    pub fn update_deadline(&mut self, io: &Io) {
        let phases = self.processes.values().filter_map(|process| process.deadline);
        let entries = self.entries.values().flat_map(|it| [it.next_deadline(io.now), self.idle_from(io, it)]);
        let ping = (!self.processes.is_empty()).then(|| self.pings.next_deadline(io.now));
        self.deadline = phases.chain(entries.flatten()).chain(ping).min();
    }

    /// A process that `is_blocked` is not being read, so it cannot be expected to answer a ping.
    pub fn tick(&mut self, io: &mut Io, is_blocked: impl Fn(PeerId) -> bool) {
        self.entries.values_mut().for_each(|entry| entry.retry_if_due(io.now));
        // Only a ping between its calls can show that a plugin which is not `concurrent` hangs.
        let needs_no_ping = |process: &Process| process.ping.is_none() && process.version.manifest.concurrent;
        let may_slow = io.links.values().all(|link| link.served.is_empty())
            && self.processes.values().all(needs_no_ping);
        if self.pings.take_due(io, may_slow) {
            self.peers().into_iter().for_each(|peer| self.ping(io, peer, is_blocked(peer)));
        }
        io.needs_reconcile = true;
    }

    fn ping(&mut self, io: &mut Io, peer: PeerId, is_blocked: bool) {
        let process = &self.processes[&peer];
        let excused = is_blocked
            || process.awaiting.is_some()
            || !(Phase::Ready..Phase::ShuttingDown).contains(&process.phase)
            || (process.has_open_calls(io) && !process.version.manifest.concurrent);
        self.processes[&peer].ping = match process.ping {
            ping if excused => ping.map(|(id, _)| (id, 0)),
            None => Some((process.send(io, Ping {}), 0)),
            Some((id, periods)) if periods + 1 < SILENT_PERIODS => Some((id, periods + 1)),
            Some(_) => {
                let silence = io.timing.ping * SILENT_PERIODS;
                self.fault(io, peer, &format!("it answered no ping for {silence:?}, so it was killed"));
                None
            }
        };
    }

    pub fn call_began(&mut self, io: &Io) {
        if self.pings.call_began(io.now) {
            self.update_deadline(io);
        }
    }

    pub fn call_ended(&mut self, io: &mut Io, callee: PeerId) {
        if let Some(process) = self.processes.get(&callee) {
            self.entries[&process.entry].last_used = io.now;
            io.needs_reconcile |= process.phase == Phase::Draining;
        }
    }
}
