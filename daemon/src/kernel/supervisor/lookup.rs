//! What a peer may call, and which process answers a call.

use std::cmp::Reverse;

use dshd_protocol::{
    Code, Error, Json, Method, Result, did_you_mean,
    kernel::{Contributed, LogWrite},
    manifest::Effect,
};
use indexmap::IndexMap;
use serde_json::Value;

use super::{Entry, Phase, Process, Route, Supervisor};
use crate::kernel::{
    effects::{Slot, Target},
    io::{Io, Name, PeerId},
    spec::matches_any,
    untrusted,
};

impl Supervisor {
    pub fn scope_of(&self, peer: PeerId) -> &Name {
        self.processes.get(&peer).map_or(self.scopes.root(), |process| &process.scope)
    }

    pub fn is_active(&self, peer: PeerId) -> bool {
        self.processes[&peer].phase == Phase::Active
    }

    pub fn is_enabled(&self, id: &str) -> bool {
        self.entries.get(id).is_some_and(Entry::is_enabled)
    }

    pub fn is_running(&self, id: &str) -> bool {
        matches!(self.entries.get(id).and_then(|it| self.phase_of(it)), Some(Phase::Active | Phase::Leaving))
    }

    /// An observer that has never been up, or will not be again, is not waited for.
    pub fn is_listening(&self, id: &str) -> bool {
        self.entries.get(id).is_some_and(|entry| entry.listed) || self.is_running(id)
    }

    pub fn known(&self, id: String) -> Result<String> {
        if !self.entries.contains_key(id.as_str()) {
            bail!(NOT_FOUND, "there is no entry `{id}`{}", did_you_mean(&id, self.entries.keys()));
        }
        Ok(id)
    }

    pub fn check_may_call(&self, peer: PeerId, method: &str) -> Result<()> {
        match self.processes.get(&peer).filter(|_| method != LogWrite::NAME) {
            None => Ok(()),
            Some(Process { entry, live: false, .. }) => {
                bail!(UNAVAILABLE, "`{entry}` called `{method}` while it was not active; wait for `activate`")
            }
            Some(process) => {
                process.version.untrusted().map_or(Ok(()), |it| untrusted::check_call(it, method))
            }
        }
    }

    /// Returns the caller's scope if it provides the service itself.
    pub fn check_declared(&self, peer: PeerId, service: &str) -> Result<Option<Name>> {
        let Some(Process { entry, scope, version, .. }) = self.processes.get(&peer) else { return Ok(None) };
        if self.scopes.table(scope).services.get(service).is_some_and(|slot| slot.entry == *entry) {
            return Ok(Some(scope.clone()));
        }
        if version.manifest.may_call(service) {
            return Ok(None);
        }
        let place = version.path.as_ref().map(|path| format!(" in {}", path.display())).unwrap_or_default();
        bail!(
            FORBIDDEN,
            "`{entry}` has not declared the service `{service}`; add it to `inject` or `optional`{place}"
        )
    }

    /// The process to send a call to, or else the entry to wait for. `is_beneath` says whether the call is
    /// made on behalf of one that a process serves.
    pub fn route(&self, target: &Target, scope: &str, is_beneath: impl Fn(PeerId) -> bool) -> Result<Route> {
        let slot = self.look_up(target, scope)?;
        let entry = &self.entries[&slot.entry];
        // Every payload passes here, however the effect came into the table.
        if let Some(terms) = self.declared(entry).untrusted() {
            untrusted::check_effect(terms, &slot.effect)?;
        }
        match self.current(entry) {
            Some(&Process { peer, phase: Phase::Active | Phase::Leaving, .. }) => Ok(Route::To(peer)),
            // A call that is being drained may need its own plugin once more in order to end.
            Some(&Process { peer, phase: Phase::Draining, .. }) if is_beneath(peer) => Ok(Route::To(peer)),
            // One that is being switched off is about to give its place up.
            _ if entry.viable || (!entry.is_enabled() && !self.stopping) => {
                Ok(Route::WaitFor(entry.id.clone()))
            }
            _ => Err(self.unavailable(entry)),
        }
    }

    /// Starts the entry if it is lazy.
    pub fn wake(&mut self, io: &mut Io, id: &str) {
        let entry = &mut self.entries[id];
        io.needs_reconcile |= entry.viable && !std::mem::replace(&mut entry.woken, true);
    }

    /// With no call to wait for, an entry that was last used long ago would stop again at once.
    pub fn wake_as_used(&mut self, io: &mut Io, id: &str) {
        self.entries[id].last_used = io.now;
        self.wake(io, id);
    }

    /// For a call that has waited for too long.
    pub fn why_unreachable(&self, target: &Target, scope: &str) -> Error {
        self.look_up(target, scope)
            .map_or_else(|error| error, |slot| self.unavailable(&self.entries[&slot.entry]))
    }

    fn unavailable(&self, entry: &Entry) -> Error {
        let why =
            if self.stopping { Some("the daemon is stopping".to_owned()) } else { self.condition(entry).1 };
        Error::new(Code::UNAVAILABLE, format!("`{}` is not active: {}", entry.id, why.unwrap_or_default()))
    }

    fn look_up<'a>(&'a self, target: &'a Target, scope: &str) -> Result<&'a Slot> {
        match target {
            Target::Method { name, above } => {
                let service = name.split_once('.').map_or(name.as_str(), |(service, _)| service);
                if let Some(slot) = self.scopes.find_service(scope, service, above.as_deref()) {
                    return Ok(slot);
                } else if above.is_some() {
                    bail!(UNKNOWN_METHOD, "nothing above the caller provides `{service}`");
                }
                let known = self.scopes.tables(scope).flat_map(|(_, table)| table.services.keys());
                let hint = did_you_mean(service, known);
                bail!(UNKNOWN_METHOD, "nothing provides the service `{service}`{hint}")
            }
            Target::Contribution { point, name } => {
                if let Some(slot) = self.scopes.find_contribution(scope, point, name) {
                    return Ok(slot);
                }
                let hint = did_you_mean(name, self.contributions(scope, point).into_iter().map(|it| it.name));
                bail!(UNKNOWN_METHOD, "nothing contributes `{name}` to `{point}`{hint}")
            }
            Target::Listener(slot) if self.still_listens(slot) => Ok(slot),
            Target::Listener(slot) => bail!(UNAVAILABLE, "`{}` has stopped listening", slot.entry),
        }
    }

    fn still_listens(&self, slot: &Slot) -> bool {
        self.entries.get(&slot.entry).zip(slot.listener()).is_some_and(|(entry, wanted)| {
            let held = self.scopes.table(&entry.scope).listeners_of(&wanted.event);
            held.iter().any(|held| held.entry == slot.entry && held.listener_name() == wanted.name)
        })
    }

    pub fn contributions(&self, scope: &str, point: &str) -> Vec<Contributed> {
        let describe = |slot: &Slot| match &*slot.effect {
            Effect::Contribute { item, .. } if self.entries[&slot.entry].listed => Some(Contributed {
                name: item.name.clone(),
                entry: slot.entry.to_string(),
                data: Json::of(&item.data),
            }),
            _ => None,
        };
        self.scopes.contributions(scope, point).filter_map(describe).collect()
    }

    /// In the order in which they run. Untrusted ones come before any guard, so they cannot undo its work.
    pub fn listeners(&self, scope: &str, event: &str) -> Vec<Slot> {
        let mut found = self.scopes.listeners(scope, event);
        let guarded = found.iter().any(Slot::is_guard);
        found.sort_by_key(|slot| {
            let priority = slot.listener().map(|listener| listener.priority);
            (guarded && slot.trusted, Reverse(priority), self.entries.get_index_of(&slot.entry))
        });
        found
    }

    /// Scopes hold secrets, so an untrusted reader gets only the keys that its terms name.
    pub fn scope_data(&self, reader: PeerId, scope: &str) -> IndexMap<&String, &Value> {
        let terms = self.processes.get(&reader).and_then(|process| process.version.untrusted());
        self.scopes.data(scope).filter(|(key, _)| terms.is_none_or(|it| matches_any(&it.data, key))).collect()
    }
}
