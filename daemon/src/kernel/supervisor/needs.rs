//! What entries need of each other: `inject`, `after`, schemes, and not running twice.

use dshd_protocol::{
    Point,
    kernel::{Reason, Scheme},
};

use super::{Entry, Phase, Process, Supervisor, entry::Version, process::Binding};
use crate::kernel::spec::Presence;

/// What keeps an initialized process from being activated for now.
pub(super) enum Obstacle<'a> {
    Provider {
        service: &'a str,
        entry: &'a str,
    },
    After(&'a str),
    /// A process of this entry has to deactivate first.
    Predecessor(&'a str),
}

impl Supervisor {
    /// Why the entry should have no process at all.
    pub(super) fn reason_to_go(&self, entry: &Entry) -> Option<Reason> {
        let is_removed = entry.removed || entry.spec.presence == Presence::Gone;
        let stop = self.stopping.then_some(Reason::Stop);
        stop.or(is_removed.then_some(Reason::Removed)).or(entry.spec.disabled.then_some(Reason::Disabled))
    }

    /// Starts with no entry viable and adds those whose needs are, so the entries of a cycle never become so.
    pub(super) fn refresh_viability(&mut self) {
        self.entries.values_mut().for_each(|entry| entry.viable = false);
        let mut open: Vec<usize> = (0..self.entries.len()).collect();
        open.retain(|index| {
            let entry = &self.entries[*index];
            self.reason_to_go(entry).is_none() && !entry.has_failed() && self.conflict(entry).is_none()
        });
        loop {
            let before = open.len();
            open.retain(|index| {
                let entry = &self.entries[*index];
                let viable = self.needs_are_viable(entry, self.declared(entry));
                self.entries[*index].viable = viable;
                !viable
            });
            if open.len() == before {
                return;
            }
        }
    }

    /// A service of this entry's that another one in its scope has first claim to, and that entry.
    pub(super) fn conflict<'a>(&'a self, entry: &'a Entry) -> Option<(&'a str, &'a str)> {
        self.declared(entry).manifest.provides.iter().find_map(|service| {
            let table = self.scopes.table(&entry.scope);
            let holder = &table.services.get(service)?.entry;
            let is_wrapped = table.wrapped.get(service).is_some_and(|slot| slot.entry == entry.id);
            (*holder != entry.id && !is_wrapped).then_some((service.as_str(), &**holder))
        })
    }

    pub(super) fn needs_are_viable(&self, entry: &Entry, version: &Version) -> bool {
        let is_viable = |provider: Option<&Entry>| provider.is_some_and(|provider| provider.viable);
        version.manifest.inject.iter().all(|service| is_viable(self.provider(entry, version, service)))
            // A running process has its values.
            && (entry.current.is_some() || version.references().all(|(name, _)| is_viable(self.scheme(entry, name))))
    }

    pub(super) fn provider(&self, entry: &Entry, version: &Version, service: &str) -> Option<&Entry> {
        let above = version.manifest.provides.iter().any(|own| own == service).then_some(&*entry.scope);
        self.entries.get(&self.scopes.find_service(&entry.scope, service, above)?.entry)
    }

    /// The providers of what the entry injects, as far as there are any.
    pub(super) fn providers<'a>(&'a self, entry: &'a Entry) -> impl Iterator<Item = &'a Entry> {
        let version = self.declared(entry);
        version.manifest.inject.iter().filter_map(move |service| self.provider(entry, version, service))
    }

    fn scheme(&self, entry: &Entry, name: &str) -> Option<&Entry> {
        self.entries.get(&self.scopes.find_contribution(&entry.scope, Scheme::NAME, name)?.entry)
    }

    pub(super) fn schemes_are_listed(&self, entry: &Entry) -> bool {
        self.missing_scheme(entry, &entry.target).is_none()
    }

    pub(super) fn missing_scheme<'a>(&self, entry: &Entry, version: &'a Version) -> Option<&'a str> {
        let mut names = version.references().map(|(name, _)| name);
        names.find(|name| !self.scheme(entry, name).is_some_and(|provider| provider.listed))
    }

    /// What a process of this version would be bound to, if all that it injects is there.
    pub(super) fn bindings(&self, entry: &Entry, version: &Version) -> Option<Vec<Binding>> {
        let bind = |service: &String| {
            let provider = self.provider(entry, version, service)?;
            Some(Binding { entry: provider.id.clone(), epoch: provider.epoch? })
        };
        version.manifest.inject.iter().map(bind).collect()
    }

    pub(super) fn bindings_hold(&self, process: &Process) -> bool {
        self.bindings(&self.entries[&process.entry], &process.version).as_ref() == Some(&process.bindings)
    }

    /// Whether a process still relies on what the entry has withdrawn.
    pub(super) fn has_stale_dependents(&self, entry: &Entry) -> bool {
        let mut bindings = self.processes.values().flat_map(|process| &process.bindings);
        bindings.any(|binding| binding.entry == entry.id && Some(binding.epoch) != entry.epoch)
    }

    /// Whether a process that comes `after` the entry has yet to deactivate.
    pub(super) fn has_followers(&self, entry: &Entry) -> bool {
        self.processes.values().filter(|process| process.live).any(|process| {
            let follower = &self.entries[&process.entry];
            self.ordered_before(follower, &process.version).any(|earlier| earlier.id == entry.id)
                && !self.waits_for(entry, follower)
        })
    }

    pub(super) fn obstacle<'a>(&'a self, entry: &'a Entry, version: &'a Version) -> Option<Obstacle<'a>> {
        let manifest = &version.manifest;
        for service in &manifest.inject {
            if let Some(provider) = self.provider(entry, version, service).filter(|p| !self.is_present(p)) {
                return Some(Obstacle::Provider { service, entry: &provider.id });
            }
        }
        let is_coming = |other: &&Entry| other.viable && other.epoch.is_none() && other.failure.is_none();
        let mut earlier = self.ordered_before(entry, version).filter(is_coming);
        if let Some(other) = earlier.find(|other| !self.waits_for(other, entry)) {
            return Some(Obstacle::After(&other.id));
        }
        let clashes = |other: &&Process| {
            let theirs = &other.version.manifest;
            let shares = || {
                other.scope == entry.scope && theirs.provides.iter().any(|s| manifest.provides.contains(s))
            };
            other.live && (manifest.exclusive || theirs.exclusive) && (other.entry == entry.id || shares())
                // Another provider that stays is dealt with once this one is declared.
                && (other.entry == entry.id || other.phase > Phase::Active)
        };
        self.processes.values().find(clashes).map(|other| Obstacle::Predecessor(&other.entry))
    }

    /// Whether a call to it would be answered now, or would start it.
    fn is_present(&self, entry: &Entry) -> bool {
        entry.epoch.is_some() && (self.phase_of(entry) == Some(Phase::Active) || entry.target.manifest.lazy)
    }

    fn ordered_before<'a>(
        &'a self,
        entry: &'a Entry,
        version: &'a Version,
    ) -> impl Iterator<Item = &'a Entry> {
        version.manifest.after.iter().filter_map(|name| {
            self.scopes
                .tables(&entry.scope)
                .find_map(|(scope, _)| self.entries.get(&*format!("{scope}/{name}")))
                .or_else(|| self.entries.get(name.as_str()))
                .or_else(|| self.provider(entry, version, name))
        })
    }

    /// Whether `from` is `to`, or comes after it through any chain of `inject`, `after` and schemes.
    fn waits_for(&self, from: &Entry, to: &Entry) -> bool {
        let mut reached = vec![from];
        let mut visited = 0;
        while let Some(&entry) = reached.get(visited) {
            visited += 1;
            let version = self.declared(entry);
            let schemes = version.references().filter_map(|(name, _)| self.scheme(entry, name));
            for next in self.providers(entry).chain(schemes).chain(self.ordered_before(entry, version)) {
                if !reached.iter().any(|seen| seen.id == next.id) {
                    reached.push(next);
                }
            }
        }
        reached.iter().any(|entry| entry.id == to.id)
    }
}
