//! Entries, their processes and their scopes. It starts and stops processes, and says which one serves a
//! name. It knows of calls only how many each process has open.

mod entry;
mod faults;
mod lifecycle;
mod lookup;
mod mounts;
mod needs;
mod phases;
mod pings;
mod process;
mod secrets;
mod status;
mod tables;

use std::collections::HashSet;

use dshd_protocol::{
    Result, did_you_mean,
    kernel::{PresetInfo, ROOT, ScopeOpen, SecretPlaces},
};
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use self::{entry::Version, pings::Pings};
pub use self::{
    entry::{Entry, Owner, is_shortage},
    process::{Phase, Process, StopCalls},
};
use super::{
    io::{CallId, Io, Name, PeerId, Time},
    scopes::{Scopes, preset_scope},
    spec::{Mount, Preset, Spec, Tree},
};

#[derive(Default)]
pub struct Supervisor {
    /// In config order. Mounted entries come last, by id.
    entries: IndexMap<Name, Entry, RandomState>,
    processes: IndexMap<PeerId, Process, RandomState>,
    scopes: Scopes,
    presets: IndexMap<String, Preset>,
    /// The mounts whose manifests are being read, by their calls.
    mounting: IndexMap<CallId, Mounting>,
    /// The scopes that have an entry whose manifest is being read.
    awaiting_manifest: Vec<Name>,
    environment: Vec<(String, String)>,
    secrets_in_files: SecretPlaces,
    pings: Pings,
    /// The earliest deadline of an entry or a process.
    deadline: Option<Time>,
    stopping: bool,
}

pub enum Route {
    To(PeerId),
    WaitFor(Name),
}

struct Mounting {
    scope: Name,
    owner: Owner,
    /// It may declare a guard.
    trusted: bool,
}

impl Supervisor {
    pub fn new(environment: Vec<(String, String)>) -> Self {
        Self { environment, ..Self::default() }
    }

    pub fn scopes(&self) -> &Scopes {
        &self.scopes
    }

    pub fn entry(&self, id: &str) -> Option<&Entry> {
        self.entries.get(id)
    }

    /// `None` for a client.
    pub fn process(&self, peer: PeerId) -> Option<&Process> {
        self.processes.get(&peer)
    }

    /// Oldest first.
    pub fn processes(&self) -> impl ExactSizeIterator<Item = &Process> {
        self.processes.values()
    }

    pub fn configure(&mut self, io: &mut Io, tree: Tree, reload: Option<&str>) {
        io.timing = tree.timing;
        self.pings.period_changed(io);
        let secrets = self.secret_places();
        (self.presets, self.secrets_in_files) = (tree.presets, tree.secrets);
        self.entries.values_mut().for_each(|entry| entry.awaits_manifest = false);
        self.set_entries(io, &ROOT.into(), tree.entries);
        for name in self.scopes.presets_in_use() {
            self.apply_preset(io, &name);
        }
        for (name, specs) in tree.kept {
            let scope = preset_scope(&name);
            if self.scopes.contains(&scope) {
                self.set_entries(io, &scope, specs);
            }
        }
        for spec in tree.mounted {
            let spec = self.with_problem_masked(spec);
            // It may have been mounted again while its files were read.
            match self.entries.get_mut(spec.id.as_str()) {
                Some(entry) if entry.spec.mount == spec.mount => entry.update(io, spec),
                _ => {}
            }
        }
        // One that awaits its manifest is reloaded when that has come.
        if let Some(entry) = reload.and_then(|id| self.entries.get_mut(id)).filter(|it| !it.awaits_manifest) {
            entry.retarget(io);
        }
        // Plugins keep what they have learned of these until a scope's revision changes.
        if self.secret_places() != secrets {
            self.scopes.bump_revision(io, ROOT);
        }
    }

    /// A preset whose file is broken or gone keeps what it had, for the sake of the scopes beneath it.
    fn apply_preset(&mut self, io: &mut Io, name: &str) {
        if let Some(preset) = self.presets.get(name).filter(|preset| preset.problem.is_none()).cloned() {
            let scope = preset_scope(name);
            self.scopes.set_filter(io, &scope, preset.filter);
            self.set_entries(io, &scope, preset.entries);
        }
    }

    fn set_entries(&mut self, io: &mut Io, scope: &Name, specs: Vec<Spec>) {
        let ids: HashSet<&str> = specs.iter().map(|spec| spec.id.as_str()).collect();
        for entry in self.entries.values_mut().filter(|entry| entry.scope == *scope) {
            entry.removed |= matches!(entry.owner, Owner::Config(_)) && !ids.contains(&*entry.id);
        }
        for (position, spec) in specs.into_iter().enumerate() {
            self.put(io, spec, scope, Owner::Config(position));
        }
        self.scopes.mark_stale(scope);
        io.needs_reconcile = true;
    }

    /// Adds an entry or changes it. One that is being removed stays after all.
    fn put(&mut self, io: &mut Io, spec: Spec, scope: &Name, owner: Owner) {
        let spec = self.with_problem_masked(spec);
        io.needs_reconcile = true;
        if let Some(entry) = self.entries.get_mut(spec.id.as_str()) {
            entry.owner = owner;
            if entry.removed { entry.restore(io, spec) } else { entry.update(io, spec) }
        } else {
            let entry = Entry::new(io, spec, scope.clone(), owner);
            self.entries.insert(entry.id.clone(), entry);
        }
    }

    pub fn presets(&self) -> Vec<PresetInfo> {
        let describe = |(name, preset): (&String, &Preset)| PresetInfo {
            name: name.clone(),
            description: preset.description.clone(),
        };
        self.presets.iter().map(describe).collect()
    }

    pub fn open_scope(&mut self, io: &mut Io, peer: PeerId, from: &Name, open: ScopeOpen) -> Result<()> {
        let is_new = self.scopes.check_may_open(self.scope_of(peer), &open)?;
        if let Some(name) = open.preset.as_ref().filter(|_| is_new) {
            // A preset is mounted at its first use.
            match self.presets.get(name).map(|preset| &preset.problem) {
                None => {
                    bail!(NOT_FOUND, "there is no preset `{name}`{}", did_you_mean(name, self.presets.keys()))
                }
                Some(_) if self.scopes.contains(&preset_scope(name)) => {}
                Some(Some(problem)) => bail!(FAILED, "the preset `{name}` is broken: {problem}"),
                Some(None) => {
                    self.scopes.add_preset(name);
                    self.apply_preset(io, name);
                }
            }
        }
        self.scopes.open(io, from, open)
    }

    /// Opens a scope that the last daemon has passed on.
    pub fn inherit_scope(&mut self, io: &mut Io, open: ScopeOpen) -> Result<()> {
        let root = self.scopes.root().clone();
        self.scopes.open(io, &root, open)
    }

    /// Returns its parent.
    pub fn close_scope(&mut self, io: &mut Io, name: &Name) -> Name {
        self.entries.values_mut().for_each(|entry| entry.removed |= entry.scope == *name);
        io.needs_reconcile = true;
        self.scopes.close(name)
    }

    pub fn stop(&mut self, io: &mut Io) {
        if !std::mem::replace(&mut self.stopping, true) {
            io.warn_clients_of_stop();
        }
        io.needs_reconcile = true;
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping
    }

    /// The entries that were mounted at run time.
    pub fn mounted(&self) -> impl Iterator<Item = (&str, &Mount)> {
        let enabled = self.entries.values().filter(|entry| !entry.removed);
        enabled.filter_map(|entry| Some((&*entry.id, entry.spec.mount.as_ref()?)))
    }

    /// The process that serves the entry, or will.
    fn current(&self, entry: &Entry) -> Option<&Process> {
        entry.current.map(|peer| &self.processes[&peer])
    }

    fn phase_of(&self, entry: &Entry) -> Option<Phase> {
        self.current(entry).map(|process| process.phase)
    }

    /// The version whose manifest counts: that of the process that serves, or else the target.
    fn declared<'a>(&'a self, entry: &'a Entry) -> &'a Version {
        self.current(entry).map_or(&entry.target, |process| &process.version)
    }

    #[cfg(test)]
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.values()
    }
}
