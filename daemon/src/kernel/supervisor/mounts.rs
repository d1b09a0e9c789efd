//! Entries that are added and removed while the daemon runs.

use dshd_protocol::{
    Code, Error, Json, Result,
    kernel::{EntryMount, EntryUnmount},
    limits,
};

use super::{
    Action, CallId, Kernel, Mount, Name, PeerId, Question, Spec,
    calls::{Context, Origin, State},
    effects::Item,
    entry::{Entry, Owner},
    is_name,
    process::Phase,
    untrusted,
};

impl Kernel {
    pub(super) fn mount(&mut self, origin: Origin, context: Context, mount: EntryMount) -> Result<()> {
        let EntryMount { id: name, entry, keep, untrusted } = mount;
        if !is_name(&name) {
            return Err(Error::invalid(format!(
                "`{name}` cannot be an id; use letters, digits, `-` and `_`"
            )));
        }
        let mounter = origin.peer().and_then(|peer| Some((peer, self.processes.get(&peer)?)));
        let owner = mounter.filter(|_| !keep);
        let id = match owner {
            None => format!("{}/{name}", context.scope),
            Some((_, owner)) if owner.scope == context.scope => format!("{}/{name}", owner.entry),
            Some((_, owner)) => format!("{}/{}/{name}", context.scope, owner.entry),
        };
        if id.matches('/').count() > limits::MOUNT_DEPTH {
            return Err(Error::new(
                Code::LIMIT,
                format!("entries may nest at most {} deep", limits::MOUNT_DEPTH),
            ));
        }
        // An untrusted plugin's children are no more trusted than it is.
        let untrusted = mounter.and_then(|(_, process)| process.version.untrusted().cloned()).or(untrusted);
        let base = mounter.map(|(_, process)| process.version.launch.dir.clone());
        let owner = owner.map_or(Owner::Scope, |(peer, _)| Owner::Process(peer));
        let (scope, by) = (context.scope.clone(), context.caller.as_deref().map(str::to_owned));
        let preset = self.path(&scope).find_map(|(_, scope)| scope.preset.as_deref()).map(str::to_owned);
        let call = self.begin(origin, context, State::Mounting(owner), None, 0);
        if untrusted.is_none() {
            self.hold_for_mount(call, scope);
        }
        let mount = Box::new(Mount { name, entry, base, preset, by, untrusted });
        self.actions.push(Action::Ask(call, Question::Resolve { id, mount }));
        Ok(())
    }

    pub(super) fn resolved(&mut self, call: CallId, spec: Spec) {
        self.end_hold_for_mount(call);
        let Some(open) = self.calls.get(&call) else { return };
        let State::Mounting(owner) = open.state else { return };
        let (id, spec) = (Json::of(&spec.id), self.with_problem_masked(spec));
        let outcome = self.accept_mount(spec, open.context.scope.clone(), owner);
        self.end(call, outcome.map(|()| id));
    }

    fn accept_mount(&mut self, spec: Spec, scope: Name, owner: Owner) -> Result<()> {
        let id: Name = spec.id.as_str().into();
        self.open_scope_named(&scope)?;
        if let Some(problem) = &spec.problem {
            // The caller may go on without the entry, but only if it knows that no guard is lost.
            let guards = spec.manifest.listens.iter().any(|listener| listener.guard);
            return Err(Error::failed(problem).with_data(&serde_json::json!({ "guards": guards })));
        }
        if self
            .entries
            .get(&id)
            .is_some_and(|held| held.scope != scope || matches!(held.owner, Owner::Config(_)))
        {
            return Err(Error::new(
                Code::CONFLICT,
                format!("there is an entry `{id}` already; choose another id"),
            ));
        }
        if let Some(terms) = spec.untrusted() {
            spec.manifest.effects().try_for_each(|effect| untrusted::check_effect(terms, &effect))?;
            spec.manifest.effects().try_for_each(|effect| self.check_is_new(&id, &scope, &effect))?;
        }
        self.check_displaces_nothing(&spec, &scope)?;
        let Owner::Process(peer) = owner else {
            self.put(spec, &scope, owner);
            return Ok(());
        };
        self.check_ledger(peer)?;
        self.forget_mount(peer, &id);
        self.record(peer, Item::Mount { id, scope, deferred: Some(Box::new(spec)) });
        let process = &self.processes[&peer];
        if process.phase >= Phase::Active && self.entries[&process.entry].current == Some(peer) {
            self.mount_deferred(peer);
        }
        Ok(())
    }

    /// Within one scope, entries do not add up. So one that restricts may neither be replaced by another
    /// plugin's mount of its id, nor have a rival for its service.
    fn check_displaces_nothing(&self, spec: &Spec, scope: &Name) -> Result<()> {
        fn mounter(spec: &Spec) -> Option<&str> {
            spec.mount.as_ref()?.by.as_deref()
        }
        let clashes = |held: &&Entry| match *held.id == *spec.id {
            true => held.spec.restricts && mounter(spec).is_some() && mounter(&held.spec) != mounter(spec),
            false => {
                let is_shared = |service: &String| {
                    spec.manifest.provides.contains(service)
                        && spec.wraps(service) == held.spec.wraps(service)
                };
                (held.spec.restricts || spec.restricts) && held.spec.manifest.provides.iter().any(is_shared)
            }
        };
        let mut beside = self.entries.values().filter(|held| held.scope == *scope && held.is_enabled());
        beside.find(clashes).map_or(Ok(()), |held| {
            let message = format!(
                "`{}` is there already, and the restrictions of one of the two would be lost; give each its \
                own id, and keep one provider of a service",
                held.id
            );
            Err(Error::new(Code::CONFLICT, message))
        })
    }

    pub(super) fn mount_deferred(&mut self, peer: PeerId) {
        let items = self.process_mut(peer).ledger.items.values_mut();
        let deferred = items.filter_map(|item| match item {
            Item::Mount { scope, deferred, .. } => Some((deferred.take()?, scope.clone())),
            Item::Effect(_) => None,
        });
        for (spec, scope) in deferred.collect::<Vec<_>>() {
            if self.open_scope_named(&scope).is_ok() {
                self.put(*spec, &scope, Owner::Process(peer));
            }
        }
    }

    pub(super) fn forget_mount(&mut self, peer: PeerId, child: &str) {
        let is_it = |item: &Item| matches!(item, Item::Mount { id, .. } if &**id == child);
        self.processes.entry(peer).and_modify(|process| process.ledger.items.retain(|_, item| !is_it(item)));
    }

    pub(super) fn unmount(
        &mut self,
        origin: Origin,
        context: Context,
        EntryUnmount { id }: EntryUnmount,
    ) -> Result<()> {
        let own_scope = self.own_scope(origin.peer());
        if let Some(entry) = self.entries.get(id.as_str()) {
            if matches!(entry.owner, Owner::Config(_)) || !self.is_within(&entry.scope, &own_scope) {
                let message =
                    format!("`{id}` was not mounted here; to switch it off, run `dshd plugin disable`");
                return Err(Error::new(Code::FORBIDDEN, message));
            }
            self.entries[id.as_str()].removed = true;
        } else if let Some(peer) = origin.peer() {
            self.forget_mount(peer, &id);
        }
        let call = self.begin(origin, context, State::Unmounting(id.into()), None, 0);
        self.parked.insert(call);
        self.needs_reconcile = true;
        Ok(())
    }
}
