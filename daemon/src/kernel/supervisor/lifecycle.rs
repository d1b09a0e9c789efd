//! Moves each entry toward its target, one step at a time.

use dshd_protocol::kernel::{DaemonStopping, Level, Reason};

use super::{
    Action, Kernel, PeerId, Presence, Time,
    entry::{Entry, Owner, Version},
    process::Phase,
};

impl Kernel {
    /// Every step that changes something sets `needs_reconcile`.
    pub(super) fn step_all(&mut self) {
        for index in 0..self.entries.len() {
            self.withdraw(index);
        }
        // An entry must not start on a provider that the same round takes away.
        if self.needs_reconcile {
            return;
        }
        for index in 0..self.entries.len() {
            self.step_entry(index);
            if self.is_shown_stale(&self.entries[index]) {
                return;
            }
        }
        for peer in self.processes.keys().copied().collect::<Vec<_>>() {
            self.step_process(peer);
        }
        self.sweep();
    }

    /// Takes back what the entry can no longer offer.
    fn withdraw(&mut self, index: usize) {
        let entry = &self.entries[index];
        let version = self.declared(entry);
        let active = entry.current.filter(|peer| self.processes[peer].phase == Phase::Active);
        let reason = active.and_then(|peer| self.reason_to_leave(entry, peer));
        let lost = !entry.viable
            || match (active, reason) {
                (Some(_), Some(Reason::Reload)) => !succeeds_seamlessly(version, &entry.target),
                (Some(_), reason) => reason == Some(Reason::Dependency) && !version.manifest.seamless,
                (None, _) if entry.epoch.is_none() => false,
                (None, _) if *version != entry.target && entry.current.is_some() => {
                    !succeeds_seamlessly(version, &entry.target)
                }
                (None, _) => !version.manifest.seamless && self.bindings(entry, version).is_none(),
            };
        let entry = &mut self.entries[index];
        self.needs_reconcile |= lost && entry.epoch.take().is_some();
        if !entry.viable {
            (entry.listed, entry.woken) = (false, false);
        }
        if let (Some(peer), Some(reason)) = (active, reason) {
            entry.woken &= reason != Reason::Idle;
            self.process_mut(peer).reason = reason;
            // Dependents have deadlines of their own. This one ends a wait that has come to be circular.
            self.enter(peer, Phase::Leaving, Some(self.timing.drain + 3 * self.timing.lifecycle));
        }
    }

    /// Why the entry should have no process at all.
    pub(super) fn reason_to_go(&self, entry: &Entry) -> Option<Reason> {
        [
            (self.stopping, Reason::Stop),
            (entry.removed || entry.spec.presence == Presence::Gone, Reason::Removed),
            (entry.spec.disabled, Reason::Disabled),
        ]
        .into_iter()
        .find_map(|(applies, reason)| applies.then_some(reason))
    }

    fn reason_to_leave(&self, entry: &Entry, peer: PeerId) -> Option<Reason> {
        let process = &self.processes[&peer];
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
            .or_else(|| self.idle_from(entry).filter(|time| *time <= self.now).map(|_| Reason::Idle))
    }

    /// When a lazy entry's process will have been unused for long enough, if nothing happens.
    fn idle_from(&self, entry: &Entry) -> Option<Time> {
        let peer = entry.current?;
        let process = &self.processes[&peer];
        let stoppable =
            process.version.manifest.lazy && process.phase == Phase::Active && entry.candidate.is_none();
        let busy = || !process.ledger.is_empty() || !self.links[&peer].is_quiet();
        stoppable.then(|| if busy() { self.now } else { entry.last_used } + self.timing.idle)
    }

    fn step_entry(&mut self, index: usize) {
        self.dismiss(index);
        let entry = &self.entries[index];
        let Some(peer) = entry.current else { return self.step_vacant(index) };
        let process = &self.processes[&peer];
        let outdated = process.version != entry.target;
        match process.phase {
            phase if phase <= Phase::Ready && outdated => {
                let entry = &mut self.entries[index];
                if phase == Phase::Ready && entry.candidate.is_some() {
                    entry.fallback.get_or_insert(peer);
                }
                entry.current = entry.candidate.take();
                self.needs_reconcile = true;
            }
            Phase::Ready if entry.viable => self.try_activate(index, peer),
            Phase::Standby if entry.viable && self.bindings_hold(process) => self.commit(index, peer),
            Phase::Standby => self.drain(peer, self.reason_to_go(entry).unwrap_or(Reason::Dependency)),
            Phase::Active if outdated => self.step_candidate(index),
            Phase::Leaving => self.step_leaving(index, peer),
            _ => {}
        }
        self.step_stranded_candidate(index);
        self.offer_lazily(index);
    }

    /// Takes their roles from the processes that the entry has no more use for.
    fn dismiss(&mut self, index: usize) {
        let entry = &self.entries[index];
        let going = self.reason_to_go(entry).is_some();
        let unwanted = going || !entry.wants_process();
        let current = entry.current.filter(|peer| !unwanted || self.processes[peer].phase > Phase::Ready);
        let candidate = entry.candidate.filter(|peer| !going && self.processes[peer].version == entry.target);
        let fallback = entry.fallback.filter(|_| entry.viable && !unwanted);
        let entry = &mut self.entries[index];
        self.needs_reconcile |=
            (current, candidate, fallback) != (entry.current, entry.candidate, entry.fallback);
        (entry.current, entry.candidate, entry.fallback) = (current, candidate, fallback);
    }

    fn step_vacant(&mut self, index: usize) {
        let entry = &mut self.entries[index];
        if entry.candidate.is_some() {
            entry.current = entry.candidate.take();
            self.needs_reconcile = true;
            return;
        }
        let entry = &self.entries[index];
        let retry_at = entry.failure.as_ref().and_then(|failure| failure.retry_at);
        if self.reason_to_go(entry).is_some()
            || entry.has_failed()
            || retry_at.is_some_and(|time| self.now < time)
        {
            return;
        }
        if !entry.wants_process() {
            self.needs_reconcile |= self.entries[index].failure.take().is_some();
            return self.offer_lazily(index);
        }
        // What a faulty process holds, such as a port or a child entry, is free only when it is gone.
        let lingers =
            self.processes.values().any(|old| old.entry == entry.id && old.phase >= Phase::Terminated);
        if !lingers && self.schemes_are_listed(entry, &entry.target) {
            let peer = self.spawn(index);
            let entry = &mut self.entries[index];
            entry.restarts += u32::from(retry_at.is_some());
            entry.current = Some(peer);
        }
    }

    /// A lazy entry satisfies `inject` whenever it could be started.
    fn offer_lazily(&mut self, index: usize) {
        let entry = &self.entries[index];
        let at_rest = entry.current.is_none_or(|peer| self.processes[&peer].phase <= Phase::Ready);
        if entry.epoch.is_none()
            && entry.viable
            && entry.target.manifest.lazy
            && entry.failure.is_none()
            && at_rest
            && *self.declared(entry) == entry.target
            && self.bindings(entry, &entry.target).is_some()
        {
            self.offer(index);
        }
    }

    fn offer(&mut self, index: usize) {
        let epoch = self.fresh();
        let entry = &mut self.entries[index];
        entry.epoch.get_or_insert(epoch);
        entry.listed = true;
        self.needs_reconcile = true;
    }

    fn step_candidate(&mut self, index: usize) {
        let entry = &self.entries[index];
        match entry.candidate {
            // A spec with a problem is the target only of an entry that was switched off meanwhile.
            None if entry.target.problem.is_some() || !self.schemes_are_listed(entry, &entry.target) => {}
            None => self.entries[index].candidate = Some(self.spawn(index)),
            Some(peer) if self.processes[&peer].phase == Phase::Ready => self.try_activate(index, peer),
            Some(_) => {}
        }
    }

    /// A candidate that has lost a provider must let go of it, like any dependent.
    fn step_stranded_candidate(&mut self, index: usize) {
        let Some(peer) = self.entries[index].candidate else { return };
        let process = &self.processes[&peer];
        if process.phase == Phase::Standby && !self.bindings_hold(process) {
            self.drain(peer, Reason::Dependency);
        }
    }

    fn try_activate(&mut self, index: usize, peer: PeerId) {
        let entry = &self.entries[index];
        if self.obstacle(entry, peer).is_none()
            && let Some(bindings) = self.bindings(entry, &self.processes[&peer].version)
        {
            self.activate(peer, bindings);
        }
    }

    /// Makes an activated process the one that serves, with all its effects at once.
    fn commit(&mut self, index: usize, peer: PeerId) {
        self.enter(peer, Phase::Active, None);
        self.offer(index);
        let entry = &mut self.entries[index];
        (entry.current, entry.fallback, entry.failure) = (Some(peer), None, None);
        (entry.has_worked, entry.woken, entry.last_used) = (true, true, self.now);
        entry.candidate.take_if(|candidate| *candidate == peer);
        let (id, scope) = (entry.id.clone(), entry.scope.clone());
        // Schemes are asked again at each start, so the same version may now have another config.
        if self.processes[&peer].version.references().next().is_some() {
            self.touch(&scope);
        }
        self.log(Level::Info, &id, "active".to_owned());
        self.mount_deferred(peer);
    }

    fn step_leaving(&mut self, index: usize, peer: PeerId) {
        let (entry, process) = (&self.entries[index], &self.processes[&peer]);
        let needed = self.has_stale_dependents(entry) || (self.stopping && self.has_followers(entry));
        if needed && process.deadline.is_some_and(|deadline| self.now < deadline) {
            return;
        }
        let reason = process.reason;
        let is_standing_by = |new: &PeerId| {
            let new = &self.processes[new];
            new.phase == Phase::Standby && self.bindings_hold(new)
        };
        if let Some(new) =
            entry.candidate.filter(is_standing_by).filter(|_| reason == Reason::Reload && entry.viable)
        {
            self.commit(index, new);
        }
        self.drain(peer, reason);
    }

    /// Forgets the removed entries that have no process left, and the closed scopes that are empty.
    fn sweep(&mut self) {
        let is_gone = |entry: &Entry| {
            entry.removed && entry.shown.is_nothing() && !self.processes.values().any(|p| p.entry == entry.id)
        };
        let gone: Vec<_> =
            self.entries.values().filter(|entry| is_gone(entry)).map(|entry| entry.id.clone()).collect();
        for id in gone {
            if let Some(Entry { owner: Owner::Process(owner), .. }) = self.entries.shift_remove(&id) {
                self.forget_mount(owner, &id);
            }
            self.actions.push(Action::Disposed(id.to_string()));
            self.needs_reconcile = true;
        }
        self.sweep_scopes();
    }

    pub(super) fn lifecycle_deadline(&self) -> Option<Time> {
        let phases = self.processes.values().filter_map(|process| process.deadline);
        let retries = self.entries.values().filter_map(|entry| entry.failure.as_ref()?.retry_at);
        let idling = self.entries.values().filter_map(|entry| self.idle_from(entry));
        let ping = (!self.processes.is_empty()).then_some(self.next_ping.max(self.now));
        phases.chain(retries.filter(|time| *time > self.now)).chain(idling).chain(ping).min()
    }

    pub(super) fn stop(&mut self) {
        if !std::mem::replace(&mut self.stopping, true) {
            let clients: Vec<PeerId> =
                self.links.keys().copied().filter(|p| matches!(p, PeerId::Client(_))).collect();
            clients.into_iter().for_each(|client| self.notify(client, DaemonStopping {}));
        }
        self.needs_reconcile = true;
    }
}

fn succeeds_seamlessly(old: &Version, new: &Version) -> bool {
    let keeps = |service| new.manifest.provides.contains(service);
    old.plugin == new.plugin
        && old.manifest.seamless
        && new.manifest.seamless
        && old.manifest.provides.iter().all(keeps)
}
