//! Entries that are added and removed while the daemon runs.

use dshd_protocol::{Error, Json, Result, kernel::EntryMount, limits};

use super::{Entry, Mounting, Owner, Phase, Supervisor};
use crate::kernel::{
    effects::Item,
    io::{Action, CallId, Io, Name, PeerId, Question},
    spec::{Mount, Spec, is_name},
    untrusted,
};

impl Supervisor {
    /// Asks for the entry's spec. `begin` opens the call that waits for it.
    pub fn mount(
        &mut self,
        io: &mut Io,
        peer: PeerId,
        scope: Name,
        EntryMount { id: name, entry, keep, untrusted }: EntryMount,
        begin: impl FnOnce(&mut Io) -> CallId,
    ) -> Result<()> {
        if !is_name(&name) {
            bail!(INVALID_PARAMS, "`{name}` cannot be an id; use letters, digits, `-` and `_`");
        }
        let mounter = self.processes.get(&peer);
        let (id, owner) = match mounter.filter(|_| !keep) {
            None => (format!("{scope}/{name}"), Owner::Scope),
            Some(owner) if owner.scope == scope => (format!("{}/{name}", owner.entry), Owner::Process(peer)),
            Some(owner) => (format!("{scope}/{}/{name}", owner.entry), Owner::Process(peer)),
        };
        if id.matches('/').count() > limits::MOUNT_DEPTH {
            bail!(LIMIT, "entries may nest at most {} deep", limits::MOUNT_DEPTH);
        }
        let mount = Box::new(Mount {
            name,
            entry,
            base: mounter.map(|process| process.version.launch.dir.clone()),
            preset: self.scopes.preset_above(&scope).map(str::to_owned),
            by: mounter.map(|process| process.entry.to_string()),
            // An untrusted plugin's children are no more trusted than it is.
            untrusted: mounter.and_then(|process| process.version.untrusted().cloned()).or(untrusted),
        });
        let (call, trusted) = (begin(io), mount.untrusted.is_none());
        if trusted {
            // An emitter that was told of no listeners has to ask again, and then wait.
            self.scopes.bump_revision(io, &scope);
        }
        self.mounting.insert(call, Mounting { scope, owner, trusted });
        io.act(Action::Ask(call, Question::Resolve { id, mount }));
        Ok(())
    }

    /// Returns the entry's id. If the call is no longer open, nothing is mounted.
    pub fn finish_mount(&mut self, io: &mut Io, call: CallId, spec: Spec, is_open: bool) -> Result<Json> {
        io.needs_reconcile = true;
        let mounting = self.mounting.shift_remove(&call).filter(|_| is_open);
        let (Mounting { scope, owner, .. }, id) =
            (mounting.ok_or_else(Error::cancelled)?, Json::of(&spec.id));
        self.accept_mount(io, self.with_problem_masked(spec), scope, owner).map(|()| id)
    }

    /// Events wait while a manifest on their path is being read, since it may declare a guard.
    pub fn holds_events(&self, scope: &str) -> bool {
        let mounting = self.mounting.values().filter(|mount| mount.trusted).map(|mount| &mount.scope);
        !self.stopping
            && self.awaiting_manifest.iter().chain(mounting).any(|it| self.scopes.reaches(it, scope))
    }

    fn accept_mount(&mut self, io: &mut Io, spec: Spec, scope: Name, owner: Owner) -> Result<()> {
        let id: Name = spec.id.as_str().into();
        self.scopes.check_is_open(&scope)?;
        if let Some(problem) = &spec.problem {
            // The caller may go on without the entry, but only if it knows that no guard is lost.
            let guards = spec.manifest.listens.iter().any(|listener| listener.guard);
            return Err(Error::failed(problem).with_data(&serde_json::json!({ "guards": guards })));
        }
        if self.entries.get(&id).is_some_and(|it| it.scope != scope || matches!(it.owner, Owner::Config(_))) {
            bail!(CONFLICT, "there is an entry `{id}` already; choose another id");
        }
        if let Some(terms) = spec.untrusted() {
            spec.manifest.effects().try_for_each(|effect| untrusted::check_effect(terms, &effect))?;
            spec.manifest.effects().try_for_each(|effect| self.check_is_new(&id, &scope, &effect))?;
        }
        let mut beside = self.entries.values().filter(|held| held.scope == scope && held.is_enabled());
        if let Some(Entry { id, .. }) = beside.find(|held| loses_restrictions(&held.spec, &spec)) {
            bail!(
                CONFLICT,
                "`{id}` is there already, and the restrictions of one of the two would be lost; give each its \
                own id, and keep one provider of a service"
            );
        }
        let Owner::Process(peer) = owner else {
            self.put(io, spec, &scope, owner);
            return Ok(());
        };
        let process = self.check_may_add(peer)?;
        let is_serving = process.phase >= Phase::Active && self.entries[&process.entry].current == Some(peer);
        self.forget_mount(peer, &id);
        self.record(io, peer, Item::Mount { id, scope, deferred: Some(Box::new(spec)) });
        if is_serving {
            self.mount_deferred(io, peer);
        }
        Ok(())
    }

    pub(super) fn mount_deferred(&mut self, io: &mut Io, peer: PeerId) {
        for (spec, scope) in self.processes[&peer].ledger.take_deferred() {
            if self.scopes.check_is_open(&scope).is_ok() {
                self.put(io, spec, &scope, Owner::Process(peer));
            }
        }
    }

    pub(super) fn forget_mount(&mut self, peer: PeerId, child: &str) {
        self.processes.entry(peer).and_modify(|process| process.ledger.remove_mount(child));
    }

    pub fn unmount(&mut self, io: &mut Io, peer: PeerId, id: &str) -> Result<()> {
        if let Some(entry) = self.entries.get(id) {
            if matches!(entry.owner, Owner::Config(_))
                || !self.scopes.is_within(&entry.scope, self.scope_of(peer))
            {
                bail!(FORBIDDEN, "`{id}` was not mounted here; to switch it off, run `dshd plugin disable`");
            }
            self.entries[id].removed = true;
        } else {
            self.forget_mount(peer, id);
        }
        io.needs_reconcile = true;
        Ok(())
    }
}

/// Within one scope, entries do not add up. So one that restricts may neither be replaced by another
/// plugin's mount of its id, nor share a service with another entry.
fn loses_restrictions(held: &Spec, new: &Spec) -> bool {
    let [held_by, new_by] = [held, new].map(|spec| spec.mount.as_ref().and_then(|mount| mount.by.as_ref()));
    if held.id == new.id {
        return held.restricts && new_by.is_some() && held_by != new_by;
    }
    let is_shared = |service: &String| {
        new.manifest.provides.contains(service) && new.wraps(service) == held.wraps(service)
    };
    (held.restricts || new.restricts) && held.manifest.provides.iter().any(is_shared)
}
