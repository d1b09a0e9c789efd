//! The ledger of what each process has added, and the tables in which names are looked up.
//!
//! A scope's table is derived from its entries' manifests and ledgers, and is never edited. So no
//! effect can outlive its owner.

use std::rc::Rc;

use dshd_protocol::{
    Code, Error, Result,
    kernel::{EffectAdd, EffectRemove},
    limits,
    manifest::{Effect, Listener},
};
use foldhash::HashMap;
use indexmap::IndexMap;

use super::{
    Kernel, Name, PeerId, Spec,
    entry::{Entry, Owner, Version},
    process::Phase,
    untrusted,
};

/// What a process has added, oldest first, by id.
#[derive(Default)]
pub(super) struct Ledger {
    pub items: IndexMap<i64, Item>,
    /// Changes whenever `items` does.
    edition: u64,
}

pub(super) enum Item {
    Effect(Rc<Effect>),
    /// A child entry. Until its owner is active, it is only a spec.
    Mount {
        id: Name,
        scope: Name,
        deferred: Option<Box<Spec>>,
    },
}

impl Ledger {
    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    fn effects(&self) -> impl Iterator<Item = &Rc<Effect>> {
        self.items.values().filter_map(|item| match item {
            Item::Effect(effect) => Some(effect),
            Item::Mount { .. } => None,
        })
    }

    fn edit(&mut self) -> &mut IndexMap<i64, Item> {
        self.edition += 1;
        &mut self.items
    }
}

/// What of an entry is in its scope's table.
#[derive(Default, PartialEq)]
pub(super) struct Shown {
    declared: Option<Version>,
    /// A process, and the edition of its ledger.
    added: Option<(PeerId, u64)>,
    listed: bool,
}

impl Shown {
    pub fn is_nothing(&self) -> bool {
        self.declared.is_none()
    }
}

#[derive(Default)]
pub(super) struct Table {
    pub services: HashMap<String, Slot>,
    /// The providers that a wrapper in this same scope stands in front of. Only it reaches them.
    pub wrapped: HashMap<String, Slot>,
    pub points: HashMap<String, IndexMap<String, Slot>>,
    pub listeners: HashMap<String, Vec<Slot>>,
}

#[derive(Clone)]
pub(super) struct Slot {
    pub entry: Name,
    pub effect: Rc<Effect>,
    pub trusted: bool,
}

impl Slot {
    pub fn listener(&self) -> Option<&Listener> {
        match &*self.effect {
            Effect::Listen(listener) => Some(listener),
            _ => None,
        }
    }

    pub fn is_guard(&self) -> bool {
        self.trusted && self.listener().is_some_and(|listener| listener.guard)
    }
}

impl Table {
    /// Of two providers the first keeps the name, and of two contributions the last takes it.
    fn add(&mut self, slot: Slot) {
        match &*slot.effect.clone() {
            Effect::Provide(service) => {
                if self.services.get(service).is_none_or(|held| !held.trusted && slot.trusted) {
                    self.services.insert(service.clone(), slot);
                }
            }
            Effect::Contribute { point, item } => {
                let items = self.points.entry(point.clone()).or_default();
                if slot.trusted || !items.contains_key(&item.name) {
                    items.insert(item.name.clone(), slot);
                }
            }
            Effect::Listen(listener) => self.listeners.entry(listener.event.clone()).or_default().push(slot),
        }
    }
}

impl Kernel {
    pub(super) fn refresh_tables(&mut self) {
        self.sort_entries();
        self.refresh_holds();
        for index in 0..self.entries.len() {
            let shown = self.to_show(&self.entries[index]);
            let entry = &mut self.entries[index];
            let old = std::mem::replace(&mut entry.shown, shown);
            let scope = entry.scope.clone();
            if (&old.declared, old.added) != (&entry.shown.declared, entry.shown.added) {
                self.scopes[&scope].stale = true;
            } else if old.listed != entry.shown.listed {
                self.touch(&scope);
            }
        }
        for index in 0..self.scopes.len() {
            if std::mem::take(&mut self.scopes[index].stale) {
                let name = self.scopes.keys()[index].clone();
                self.scopes[index].table = self.table_of(&name);
                self.touch(&name);
            }
        }
    }

    pub(super) fn is_shown_stale(&self, entry: &Entry) -> bool {
        let shown = self.to_show(entry);
        (&shown.declared, shown.added) != (&entry.shown.declared, entry.shown.added)
    }

    /// An enabled entry's manifest holds its place whatever state the entry is in.
    fn to_show(&self, entry: &Entry) -> Shown {
        let serving = entry
            .current
            .filter(|peer| (Phase::Active..=Phase::Undoing).contains(&self.processes[peer].phase));
        let ledger = serving
            .map(|peer| (peer, &self.processes[&peer].ledger))
            .filter(|(_, ledger)| !ledger.is_empty());
        Shown {
            declared: (entry.is_enabled() || serving.is_some()).then(|| self.declared(entry).clone()),
            added: ledger.map(|(peer, ledger)| (peer, ledger.edition)),
            listed: entry.listed,
        }
    }

    fn table_of(&self, scope: &str) -> Table {
        let (mut table, mut wrappers) = (Table::default(), IndexMap::new());
        for entry in self.entries.values().filter(|entry| &*entry.scope == scope) {
            let trusted = self.declared(entry).untrusted().is_none();
            for effect in self.effects_of(entry) {
                let slot = Slot { entry: entry.id.clone(), effect: effect.clone(), trusted };
                match &**effect {
                    Effect::Provide(service) if trusted && self.declared(entry).wraps(service) => {
                        wrappers.entry(service).or_insert(slot);
                    }
                    _ => table.add(slot),
                }
            }
        }
        for (service, wrapper) in wrappers {
            let behind = table.services.insert(service.clone(), wrapper).filter(|slot| slot.trusted);
            table.wrapped.extend(behind.map(|slot| (service.clone(), slot)));
        }
        table
    }

    pub(super) fn effects_of<'a>(&'a self, entry: &'a Entry) -> impl Iterator<Item = &'a Rc<Effect>> {
        let declared = entry.shown.declared.iter().flat_map(|version| version.effects.iter());
        declared.chain(entry.shown.added.iter().flat_map(|(peer, _)| self.processes[peer].ledger.effects()))
    }

    pub(super) fn add_effect(&mut self, peer: PeerId, EffectAdd { effect }: EffectAdd) -> Result<i64> {
        self.check_ledger(peer)?;
        let process = &self.processes[&peer];
        if matches!(&effect, Effect::Listen(listener) if listener.guard) {
            return Err(Error::invalid(
                "declare a guard in the manifest, so that it holds while the plugin is down",
            ));
        }
        if let Effect::Listen(Listener { event, .. }) = &effect {
            let is_same =
                |held: &&Rc<Effect>| matches!(&***held, Effect::Listen(held) if held.event == *event);
            let held = process.version.effects.iter().chain(process.ledger.effects());
            if held.filter(is_same).count() >= limits::LISTENERS {
                return Err(too_many_listeners(event));
            }
        }
        if let Some(terms) = process.version.untrusted() {
            untrusted::check_effect(terms, &effect)?;
            self.check_is_new(&process.entry, &process.scope, &effect)?;
        }
        if let Effect::Provide(service) = &effect
            && let Some(held) = self.scopes[&process.scope].table.services.get(service)
            && held.entry != process.entry
        {
            return Err(Error::new(
                Code::CONFLICT,
                format!("`{service}` is provided by `{}` already", held.entry),
            ));
        }
        Ok(self.record(peer, Item::Effect(Rc::new(effect))))
    }

    pub(super) fn remove_effect(&mut self, peer: PeerId, EffectRemove { id }: EffectRemove) {
        let Some(process) = self.processes.get_mut(&peer) else { return };
        let id = id.cast_signed();
        if matches!(process.ledger.items.get(&id), Some(Item::Effect(_))) {
            process.ledger.edit().shift_remove(&id);
            self.needs_reconcile = true;
        }
    }

    pub(super) fn record(&mut self, peer: PeerId, item: Item) -> i64 {
        let id = self.fresh();
        let process = self.process_mut(peer);
        process.ledger.edit().insert(id, item);
        self.needs_reconcile |= process.phase >= Phase::Active;
        id
    }

    pub(super) fn check_ledger(&self, peer: PeerId) -> Result<()> {
        match self.processes.get(&peer) {
            None => Err(Error::new(Code::FORBIDDEN, "only a plugin can add effects")),
            Some(process) if !(Phase::Activating..=Phase::Draining).contains(&process.phase) => Err(
                Error::new(Code::UNAVAILABLE, "effects can be added only from `activate` until `deactivate`"),
            ),
            Some(process) if process.ledger.items.len() >= limits::EFFECTS => {
                Err(Error::new(Code::LIMIT, format!("a plugin may add at most {} effects", limits::EFFECTS)))
            }
            Some(_) => Ok(()),
        }
    }

    pub(super) fn check_is_new(&self, id: &str, scope: &str, effect: &Effect) -> Result<()> {
        // A service that is switched off leaves its name free, and its callers would believe the newcomer.
        let mut trusted = self.entries.values().filter(|entry| self.declared(entry).untrusted().is_none());
        if let Effect::Provide(service) = effect
            && let Some(user) = trusted.find(|entry| self.declared(entry).manifest.may_call(service))
        {
            let message = format!(
                "`{}` has a claim on `{service}`, and an untrusted plugin may add only new names",
                user.id
            );
            return Err(Error::new(Code::FORBIDDEN, message));
        }
        let (name, held) = match effect {
            Effect::Provide(service) => (service, self.find_service(scope, service, None)),
            Effect::Contribute { point, item } => {
                let mut on_path =
                    self.path(scope).filter_map(|(_, s)| s.table.points.get(point)?.get(&item.name));
                (&item.name, on_path.next())
            }
            Effect::Listen(_) => return Ok(()),
        };
        match held.filter(|held| &*held.entry != id) {
            None => Ok(()),
            Some(Slot { entry, .. }) => {
                let message =
                    format!("`{name}` belongs to `{entry}`, and an untrusted plugin may add only new names");
                Err(Error::new(Code::FORBIDDEN, message))
            }
        }
    }

    /// Undoes the ledger from its end, and says whether it is done. A child entry has to be gone
    /// before the effect before it is undone.
    pub(super) fn undo_ledger(&mut self, peer: PeerId) -> bool {
        while let Some((_, item)) = self.processes[&peer].ledger.items.last() {
            if let Item::Mount { id, .. } = item
                && let Some(child) =
                    self.entries.get_mut(id).filter(|child| child.owner == Owner::Process(peer))
            {
                self.needs_reconcile |= !std::mem::replace(&mut child.removed, true);
                return false;
            }
            self.process_mut(peer).ledger.edit().pop();
            self.needs_reconcile = true;
        }
        true
    }
}

/// Listeners that fail are passed over by recursion, so their number bounds the daemon's stack.
pub fn too_many_listeners(event: &str) -> Error {
    Error::new(Code::LIMIT, format!("a plugin may have at most {} listeners of `{event}`", limits::LISTENERS))
}
