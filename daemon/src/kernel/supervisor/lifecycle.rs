//! Moves each entry toward its target, one step at a time.
//!
//! Every step that changes something sets `needs_reconcile`.

use dshd_protocol::kernel::{Activate, Level, Reason};

use super::{Entry, Owner, Phase, Process, Supervisor, entry::Version};
use crate::kernel::io::{Action, Io, Name, PeerId, Time};

impl Supervisor {
    /// False if it stopped early, since the tables have to be refreshed before any other step.
    pub fn step_entries(&mut self, io: &mut Io) -> bool {
        (0..self.entries.len()).for_each(|index| self.withdraw(io, index));
        // An entry must not start on a provider that the same round takes away.
        !io.needs_reconcile
            && (0..self.entries.len()).all(|index| {
                self.step_entry(io, index);
                self.to_publish(&self.entries[index]) == self.entries[index].published
            })
    }

    /// Takes back what the entry can no longer offer.
    fn withdraw(&mut self, io: &mut Io, index: usize) {
        let entry = &self.entries[index];
        let version = self.declared(entry);
        let active = self.current(entry).filter(|process| process.phase == Phase::Active);
        let reason = active.and_then(|process| self.reason_to_leave(io, entry, process));
        let lost = !entry.viable
            || match (active, reason) {
                (Some(_), Some(Reason::Reload)) => !succeeds_seamlessly(version, &entry.target),
                (Some(_), reason) => reason == Some(Reason::Dependency) && !version.manifest.seamless,
                (None, _) if entry.epoch.is_none() => false,
                (None, _) if *version != entry.target => !succeeds_seamlessly(version, &entry.target),
                (None, _) => !version.manifest.seamless && self.bindings(entry, version).is_none(),
            };
        let entry = &mut self.entries[index];
        io.needs_reconcile |= lost && entry.epoch.take().is_some();
        if !entry.viable {
            (entry.listed, entry.woken) = (false, false);
        }
        if let (Some(peer), Some(reason)) = (entry.current, reason) {
            entry.woken &= reason != Reason::Idle;
            self.processes[&peer].reason = reason;
            // Dependents have deadlines of their own. This one ends a wait that has become circular.
            self.processes[&peer].enter(io, Phase::Leaving, Some(io.timing.drain + 3 * io.timing.lifecycle));
        }
    }

    fn reason_to_leave(&self, io: &Io, entry: &Entry, process: &Process) -> Option<Reason> {
        let candidate =
            entry.candidate.map(|peer| &self.processes[&peer]).filter(|new| new.version == entry.target);
        let yields = candidate.is_some_and(|new| match new.phase {
            Phase::Standby => true,
            Phase::Ready => {
                new.version.manifest.exclusive
                    || process.version.manifest.exclusive
                    || !self.needs_are_viable(entry, &new.version)
            }
            _ => false,
        });
        self.reason_to_go(entry)
            .or_else(|| (!entry.viable || !self.bindings_hold(process)).then_some(Reason::Dependency))
            .or(yields.then_some(Reason::Reload))
            .or_else(|| self.idle_from(io, entry).filter(|time| *time <= io.now).map(|_| Reason::Idle))
    }

    /// When a lazy entry's process will have been unused for long enough, if nothing happens.
    pub(super) fn idle_from(&self, io: &Io, entry: &Entry) -> Option<Time> {
        let process = self.current(entry)?;
        let stoppable =
            process.version.manifest.lazy && process.phase == Phase::Active && entry.candidate.is_none();
        let busy = || process.ledger.len() > 0 || !io.links[&process.peer].is_quiet();
        stoppable.then(|| if busy() { io.now } else { entry.last_used } + io.timing.idle)
    }

    fn step_entry(&mut self, io: &mut Io, index: usize) {
        self.retire_unwanted(io, index);
        let entry = &self.entries[index];
        let Some(process) = self.current(entry) else { return self.step_without_process(io, index) };
        let (peer, outdated) = (process.peer, process.version != entry.target);
        match process.phase {
            phase if phase <= Phase::Ready && outdated => {
                let entry = &mut self.entries[index];
                if phase == Phase::Ready && entry.candidate.is_some() {
                    entry.fallback.get_or_insert(peer);
                }
                entry.current = entry.candidate.take();
                io.needs_reconcile = true;
            }
            Phase::Ready if entry.viable => self.try_activate(io, index, peer),
            Phase::Standby if entry.viable && self.bindings_hold(process) => self.commit(io, index, peer),
            Phase::Standby => self.drain(io, peer, self.reason_to_go(entry).unwrap_or(Reason::Dependency)),
            Phase::Active if outdated => self.step_candidate(io, index),
            Phase::Leaving => self.step_leaving(io, index, peer),
            _ => {}
        }
        // A candidate that has lost a provider must let go of it, like any dependent.
        if let Some(new) = self.standby_candidate(&self.entries[index]).filter(|new| !self.bindings_hold(new))
        {
            self.drain(io, new.peer, Reason::Dependency);
        }
        self.offer_lazily(io, index);
    }

    fn standby_candidate(&self, entry: &Entry) -> Option<&Process> {
        entry.candidate.map(|peer| &self.processes[&peer]).filter(|new| new.phase == Phase::Standby)
    }

    /// Takes their roles from the processes that the entry has no more use for.
    fn retire_unwanted(&mut self, io: &mut Io, index: usize) {
        let going = self.reason_to_go(&self.entries[index]).is_some();
        let entry = &mut self.entries[index];
        let unwanted = going || !entry.wants_process();
        let retired = [
            entry.current.take_if(|peer| unwanted && self.processes[&*peer].phase <= Phase::Ready),
            entry.candidate.take_if(|peer| going || self.processes[&*peer].version != entry.target),
            entry.fallback.take_if(|_| unwanted || !entry.viable),
        ];
        io.needs_reconcile |= retired.iter().any(Option::is_some);
    }

    fn step_without_process(&mut self, io: &mut Io, index: usize) {
        if let Some(candidate) = self.entries[index].candidate.take() {
            self.entries[index].current = Some(candidate);
            io.needs_reconcile = true;
            return;
        }
        let entry = &self.entries[index];
        let restart_at = entry.restart_at();
        if self.reason_to_go(entry).is_some() || entry.has_failed() || restart_at > Some(io.now) {
            return;
        }
        if !entry.wants_process() {
            io.needs_reconcile |= self.entries[index].failure.take().is_some();
            return self.offer_lazily(io, index);
        }
        // What a faulty process holds, such as a port or a child entry, is free only when it is gone.
        let has_dying_process =
            self.processes.values().any(|old| old.entry == entry.id && old.phase >= Phase::Terminated);
        if !has_dying_process && self.schemes_are_listed(entry) {
            self.entries[index].current = Some(self.spawn(io, index));
            self.entries[index].restarts += u32::from(restart_at.is_some());
        }
    }

    fn spawn(&mut self, io: &mut Io, index: usize) -> PeerId {
        let process = Process::spawn(io, &self.entries[index]);
        self.processes.entry(process.peer).or_insert(process).peer
    }

    /// A lazy entry satisfies `inject` whenever it could be started.
    fn offer_lazily(&mut self, io: &mut Io, index: usize) {
        let entry = &self.entries[index];
        if entry.epoch.is_none()
            && entry.viable
            && entry.target.manifest.lazy
            && entry.failure.is_none()
            && self.phase_of(entry).is_none_or(|phase| phase <= Phase::Ready)
            && *self.declared(entry) == entry.target
            && self.bindings(entry, &entry.target).is_some()
        {
            self.entries[index].offer(io);
        }
    }

    fn step_candidate(&mut self, io: &mut Io, index: usize) {
        let entry = &self.entries[index];
        match entry.candidate {
            // A spec with a problem is the target only of an entry that was switched off meanwhile.
            None if entry.target.problem.is_some() || !self.schemes_are_listed(entry) => {}
            None => self.entries[index].candidate = Some(self.spawn(io, index)),
            Some(peer) if self.processes[&peer].phase == Phase::Ready => self.try_activate(io, index, peer),
            Some(_) => {}
        }
    }

    fn try_activate(&mut self, io: &mut Io, index: usize, peer: PeerId) {
        let (entry, version) = (&self.entries[index], &self.processes[&peer].version);
        if self.obstacle(entry, version).is_none()
            && let Some(bindings) = self.bindings(entry, version)
        {
            let process = &mut self.processes[&peer];
            (process.live, process.bindings) = (true, bindings);
            process.request(io, Phase::Activating, Activate {});
        }
    }

    /// Makes an activated process the one that serves, with all its effects at once.
    fn commit(&mut self, io: &mut Io, index: usize, peer: PeerId) {
        let (entry, process) = (&mut self.entries[index], &mut self.processes[&peer]);
        process.enter(io, Phase::Active, None);
        entry.offer(io);
        (entry.current, entry.fallback, entry.failure) = (Some(peer), None, None);
        (entry.has_worked, entry.woken, entry.last_used) = (true, true, io.now);
        entry.candidate.take_if(|candidate| *candidate == peer);
        // Schemes are asked again at each start, so the same version may now have another config.
        if !process.values.is_empty() {
            self.scopes.bump_revision(io, &entry.scope);
        }
        io.log(Level::Info, &entry.id, "active".to_owned());
        self.mount_deferred(io, peer);
    }

    fn step_leaving(&mut self, io: &mut Io, index: usize, peer: PeerId) {
        let (entry, &Process { reason, deadline, .. }) = (&self.entries[index], &self.processes[&peer]);
        let needed = self.has_stale_dependents(entry) || (self.stopping && self.has_followers(entry));
        if needed && deadline > Some(io.now) {
            return;
        }
        if reason == Reason::Reload
            && entry.viable
            && let Some(new) = self.standby_candidate(entry).filter(|new| self.bindings_hold(new))
        {
            self.commit(io, index, new.peer);
        }
        self.drain(io, peer, reason);
    }

    /// Forgets the removed entries that have no process left, and the closed scopes that are empty.
    pub fn sweep(&mut self, io: &mut Io) {
        let is_gone = |id: &Name, entry: &mut Entry| {
            entry.removed
                && entry.published.declared.is_none()
                && !self.processes.values().any(|p| p.entry == *id)
        };
        for (id, entry) in self.entries.extract_if(.., is_gone).collect::<Vec<_>>() {
            if let Owner::Process(owner) = entry.owner {
                self.forget_mount(owner, &id);
            }
            io.act(Action::Disposed(id.to_string()));
            io.needs_reconcile = true;
        }
        self.scopes.sweep(|scope| self.entries.values().any(|entry| entry.scope == *scope));
    }
}

fn succeeds_seamlessly(old: &Version, new: &Version) -> bool {
    let keeps = |service| new.manifest.provides.contains(service);
    old.plugin == new.plugin
        && old.manifest.seamless
        && new.manifest.seamless
        && old.manifest.provides.iter().all(keeps)
}
