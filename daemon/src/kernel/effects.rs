//! The ledger of what a process has added, and the table in which a scope's names are looked up.
//!
//! A table is built from its entries' manifests and ledgers, and is never edited. So no effect can
//! outlive its owner.

use std::rc::Rc;

use dshd_protocol::{
    Code, Error, limits,
    manifest::{Effect, Listener},
};
use foldhash::HashMap;
use indexmap::IndexMap;

use super::{io::Name, spec::Spec};

/// What a process has added, oldest first, by id.
#[derive(Default)]
pub struct Ledger {
    items: IndexMap<i64, Item>,
    revision: u64,
}

pub enum Item {
    /// A service, a contribution or a listener.
    Effect(Rc<Effect>),
    /// A child entry. Until its owner is active, it is only a spec.
    Mount { id: Name, scope: Name, deferred: Option<Box<Spec>> },
}

impl Ledger {
    pub fn len(&self) -> usize {
        self.items.len()
    }

    /// Changes whenever the effects do. `None` while the ledger is empty.
    pub fn revision(&self) -> Option<u64> {
        (!self.items.is_empty()).then_some(self.revision)
    }

    pub fn effects(&self) -> impl Iterator<Item = &Rc<Effect>> {
        self.items.values().filter_map(|item| match item {
            Item::Effect(effect) => Some(effect),
            Item::Mount { .. } => None,
        })
    }

    pub fn last(&self) -> Option<&Item> {
        self.items.values().next_back()
    }

    pub fn push(&mut self, id: i64, item: Item) {
        self.revision += 1;
        self.items.insert(id, item);
    }

    pub fn pop(&mut self) {
        self.revision += 1;
        self.items.pop();
    }

    /// False if there is no such effect.
    pub fn remove_effect(&mut self, id: i64) -> bool {
        let is_effect = matches!(self.items.get(&id), Some(Item::Effect(_)));
        self.revision += u64::from(is_effect);
        is_effect && self.items.shift_remove(&id).is_some()
    }

    pub fn remove_mount(&mut self, child: &str) {
        self.items.retain(|_, item| !matches!(item, Item::Mount { id, .. } if &**id == child));
    }

    /// The children that are not entries yet, each with its scope.
    pub fn take_deferred(&mut self) -> Vec<(Spec, Name)> {
        let deferred = self.items.values_mut().filter_map(|item| match item {
            Item::Mount { scope, deferred, .. } => Some((*deferred.take()?, scope.clone())),
            Item::Effect(_) => None,
        });
        deferred.collect()
    }
}

/// An effect in a table, with its owner.
#[derive(Clone)]
pub struct Slot {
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

    pub fn listener_name(&self) -> &str {
        self.listener().map_or("", |listener| &listener.name)
    }

    pub fn is_guard(&self) -> bool {
        self.trusted && self.listener().is_some_and(|listener| listener.guard)
    }
}

/// Whom a call is for. It is looked up again for as long as the call waits.
pub enum Target {
    /// `above` is the scope of a caller that provides the service itself.
    Method { name: String, above: Option<Name> },
    /// The handler of a contribution.
    Contribution { point: String, name: String },
    /// A listener, as it was found when its event was dispatched.
    Listener(Slot),
}

#[derive(Default)]
pub struct Table {
    pub services: HashMap<String, Slot>,
    /// The providers that a wrapper in this same scope stands in front of. Only it reaches them.
    pub wrapped: HashMap<String, Slot>,
    pub points: HashMap<String, IndexMap<String, Slot>>,
    pub listeners: HashMap<String, Vec<Slot>>,
}

impl Table {
    /// Takes the effects in config order, each with the id and the spec of its entry. Of two providers the
    /// first keeps the name, and of two contributions the last takes it.
    pub fn new<'a>(effects: impl Iterator<Item = (&'a Name, &'a Spec, &'a Rc<Effect>)>) -> Self {
        let (mut table, mut wrappers) = (Self::default(), IndexMap::new());
        for (entry, spec, effect) in effects {
            let trusted = spec.untrusted().is_none();
            let slot = Slot { entry: entry.clone(), effect: effect.clone(), trusted };
            match &**effect {
                Effect::Provide(service) if trusted && spec.wraps(service) => {
                    wrappers.entry(service).or_insert(slot);
                }
                Effect::Provide(service) => {
                    if table.services.get(service).is_none_or(|held| !held.trusted && trusted) {
                        table.services.insert(service.clone(), slot);
                    }
                }
                Effect::Contribute { point, item } => {
                    let items = table.points.entry(point.clone()).or_default();
                    if trusted || !items.contains_key(&item.name) {
                        items.insert(item.name.clone(), slot);
                    }
                }
                Effect::Listen(it) => table.listeners.entry(it.event.clone()).or_default().push(slot),
            }
        }
        for (service, wrapper) in wrappers {
            let behind = table.services.insert(service.clone(), wrapper).filter(|slot| slot.trusted);
            table.wrapped.extend(behind.map(|slot| (service.clone(), slot)));
        }
        table
    }

    pub fn contribution(&self, point: &str, name: &str) -> Option<&Slot> {
        self.points.get(point)?.get(name)
    }

    pub fn listeners_of(&self, event: &str) -> &[Slot] {
        self.listeners.get(event).map_or(&[], Vec::as_slice)
    }
}

/// Listeners that fail are skipped by recursion, so their number bounds the daemon's stack.
pub fn too_many_listeners(event: &str) -> Error {
    Error::new(Code::LIMIT, format!("a plugin may have at most {} listeners of `{event}`", limits::LISTENERS))
}
