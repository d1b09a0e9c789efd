//! Entries, and how config changes their targets.

use std::{collections::HashSet, ops::Deref, rc::Rc};

use dshd_protocol::{
    kernel::{Level, ROOT},
    manifest::Effect,
};

use super::{Kernel, Name, PeerId, Presence, Spec, Time, Tree, effects::Shown, scopes::preset_scope};

pub(super) struct Entry {
    pub id: Name,
    pub scope: Name,
    pub owner: Owner,
    /// As it was last configured.
    pub spec: Rc<Spec>,
    /// What it should run. That is `spec`, unless `spec` proved broken while another version served.
    pub target: Version,
    /// Why `target` is not `spec`.
    pub rejection: Option<String>,
    pub removed: bool,
    /// Its newest spec waits for its manifest.
    pub awaited: bool,

    /// The process that serves, or will.
    pub current: Option<PeerId>,
    /// A new version, loading while `current` serves.
    pub candidate: Option<PeerId>,
    /// An old version that has deactivated, kept alive in case `current` fails to activate.
    pub fallback: Option<PeerId>,

    /// It is enabled, has not failed, and the same goes for all that it needs.
    pub viable: bool,
    /// Present while its services satisfy `inject`. Dependents are cycled when it changes.
    pub epoch: Option<i64>,
    /// It has been up since it became viable, so its contributions are listed.
    pub listed: bool,
    pub shown: Shown,

    /// A lazy entry has been called, and has not been idle for long since.
    pub woken: bool,
    pub last_used: Time,
    pub failure: Option<Failure>,
    /// When its recent faults were.
    pub faults: Vec<Time>,
    pub restarts: u32,
    pub has_worked: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner {
    /// A config file or a preset, which lists it at this position.
    Config(usize),
    Scope,
    Process(PeerId),
}

pub(super) struct Failure {
    pub why: String,
    /// With none, it has failed for good.
    pub retry_at: Option<Time>,
}

/// A spec that was accepted for running. Each is distinct, so a reload is a new version of the same spec.
#[derive(Clone)]
pub(super) struct Version {
    spec: Rc<Spec>,
    pub effects: Rc<[Rc<Effect>]>,
    number: i64,
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number
    }
}

impl Deref for Version {
    type Target = Spec;

    fn deref(&self) -> &Spec {
        &self.spec
    }
}

impl Entry {
    pub fn is_enabled(&self) -> bool {
        !self.removed && !self.spec.disabled
    }

    pub fn has_failed(&self) -> bool {
        self.target.problem.is_some()
            || self.failure.as_ref().is_some_and(|failure| failure.retry_at.is_none())
    }

    pub fn wants_process(&self) -> bool {
        self.woken || !self.target.manifest.lazy
    }

    pub fn has_role_for(&self, peer: PeerId) -> bool {
        [self.current, self.candidate, self.fallback].contains(&Some(peer))
    }
}

impl Kernel {
    pub(super) fn configure(&mut self, tree: Tree, reload: Option<&str>) {
        self.timing = tree.timing;
        self.next_ping = self.next_ping.min(self.now + self.timing.ping);
        let secrets = self.secret_places();
        (self.presets, self.secrets_in_files) = (tree.presets, tree.secrets);
        self.entries.values_mut().for_each(|entry| entry.awaited = false);
        self.set_entries(&ROOT.into(), tree.entries);
        let in_use: Vec<Name> = self.scopes.values().filter_map(|scope| scope.preset.clone()).collect();
        for name in in_use {
            self.apply_preset(&name);
        }
        for (name, specs) in tree.kept {
            let scope = preset_scope(&name);
            if self.scopes.contains_key(&scope) {
                self.set_entries(&scope, specs);
            }
        }
        for spec in tree.mounted {
            // It may have been mounted anew while its files were read.
            if self.entries.get(spec.id.as_str()).is_some_and(|entry| entry.spec.mount == spec.mount) {
                self.revise(self.with_problem_masked(spec));
            }
        }
        // One that is awaited is reloaded when its manifest has come.
        let reload = reload.and_then(|id| self.entries.get_index_of(id));
        if let Some(index) = reload.filter(|index| !self.entries[*index].awaited) {
            self.retarget(index);
        }
        // Plugins keep what they have learned of these until a scope's revision changes.
        if self.secret_places() != secrets {
            self.touch(ROOT);
        }
    }

    /// A preset whose file is broken or gone keeps what it had, for the sake of the scopes beneath it.
    pub(super) fn apply_preset(&mut self, name: &str) {
        let Some(preset) = self.presets.get(name).filter(|preset| preset.problem.is_none()).cloned() else {
            return;
        };
        let scope = preset_scope(name);
        if self.scopes[&scope].filter != preset.filter {
            self.scopes[&scope].filter = preset.filter;
            self.touch(&scope);
        }
        self.set_entries(&scope, preset.entries);
    }

    fn set_entries(&mut self, scope: &Name, specs: Vec<Spec>) {
        let ids: HashSet<&str> = specs.iter().map(|spec| spec.id.as_str()).collect();
        for entry in self.entries.values_mut() {
            if entry.scope == *scope && matches!(entry.owner, Owner::Config(_)) && !ids.contains(&*entry.id) {
                entry.removed = true;
            }
        }
        for (position, spec) in specs.into_iter().enumerate() {
            self.put(spec, scope, Owner::Config(position));
        }
        self.scopes[scope].stale = true;
        self.needs_reconcile = true;
    }

    /// Adds an entry or changes it. One that is on its way out turns back.
    pub(super) fn put(&mut self, spec: Spec, scope: &Name, owner: Owner) {
        let spec = self.with_problem_masked(spec);
        self.needs_reconcile = true;
        if let Some((index, _, entry)) = self.entries.get_full_mut(spec.id.as_str()) {
            entry.owner = owner;
            if std::mem::take(&mut entry.removed) {
                (entry.awaited, entry.spec) = (spec.presence == Presence::Awaited, Rc::new(spec));
                self.forget_version(index);
                return self.retarget(index);
            }
            return self.revise(spec);
        }
        let (id, spec): (Name, _) = (spec.id.as_str().into(), Rc::new(spec));
        self.log_problem(&spec);
        let entry = Entry {
            id: id.clone(),
            scope: scope.clone(),
            owner,
            target: self.version_of(spec.clone()),
            awaited: spec.presence == Presence::Awaited,
            spec,
            rejection: None,
            removed: false,
            current: None,
            candidate: None,
            fallback: None,
            viable: false,
            epoch: None,
            listed: false,
            shown: Shown::default(),
            woken: false,
            last_used: self.now,
            failure: None,
            faults: Vec::new(),
            restarts: 0,
            has_worked: false,
        };
        self.entries.insert(id, entry);
    }

    pub(super) fn sort_entries(&mut self) {
        let rank = |entry: &Entry| match entry.owner {
            Owner::Config(position) => (&*entry.scope != ROOT, position),
            _ => (true, usize::MAX),
        };
        let order = |a: &Entry, b: &Entry| rank(a).cmp(&rank(b)).then_with(|| a.id.cmp(&b.id));
        if !self.entries.values().is_sorted_by(|a, b| order(a, b).is_le()) {
            self.entries.sort_by(|_, a, _, b| order(a, b));
        }
    }

    fn revise(&mut self, spec: Spec) {
        let Some((index, _, entry)) = self.entries.get_full_mut(spec.id.as_str()) else { return };
        entry.awaited = spec.presence == Presence::Awaited;
        if !entry.awaited && *entry.spec != spec {
            if std::mem::replace(&mut entry.spec, Rc::new(spec)).disabled {
                self.forget_version(index);
            }
            self.retarget(index);
        }
    }

    /// An entry that was switched off has no old version to fall back on.
    fn forget_version(&mut self, index: usize) {
        self.entries[index].target = self.version_of(self.entries[index].spec.clone());
    }

    /// Aims the entry at a new version of its spec, with a clean record.
    fn retarget(&mut self, index: usize) {
        let spec = self.entries[index].spec.clone();
        self.log_problem(&spec);
        let version = self.version_of(spec);
        let entry = &mut self.entries[index];
        self.needs_reconcile = true;
        if version.problem.is_some() && version.presence != Presence::Gone && entry.target.problem.is_none() {
            entry.rejection.clone_from(&version.problem);
            return;
        }
        entry.target = version;
        (entry.rejection, entry.failure, entry.has_worked) = (None, None, false);
        entry.faults.clear();
    }

    fn version_of(&mut self, spec: Rc<Spec>) -> Version {
        Version { effects: spec.manifest.effects().map(Rc::new).collect(), spec, number: self.fresh() }
    }

    fn log_problem(&mut self, spec: &Spec) {
        if let Some(problem) =
            spec.problem.as_ref().filter(|_| !spec.disabled && spec.presence != Presence::Awaited)
        {
            self.log(Level::Error, &spec.id, problem.clone());
        }
    }

    /// The version whose manifest counts: that of the process that serves, or else the target.
    pub(super) fn declared<'a>(&'a self, entry: &'a Entry) -> &'a Version {
        entry.current.map_or(&entry.target, |peer| &self.processes[&peer].version)
    }

    /// The entries that were mounted at run time.
    pub fn mounted(&self) -> impl Iterator<Item = (&str, &super::Mount)> {
        let enabled = self.entries.values().filter(|entry| !entry.removed);
        enabled.filter_map(|entry| Some((&*entry.id, entry.spec.mount.as_ref()?)))
    }
}
