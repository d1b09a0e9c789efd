//! Adding and undoing effects, and keeping the scopes' tables in step with the entries.

use std::rc::Rc;

use dshd_protocol::{
    Result,
    kernel::ROOT,
    limits,
    manifest::{Effect, Listener},
};

use super::{Entry, Owner, Phase, Process, Supervisor, entry::Published};
use crate::kernel::{
    effects::{Item, Slot, Table, too_many_listeners},
    io::{Io, Name, PeerId},
    spec::Presence,
    untrusted,
};

impl Supervisor {
    /// Brings all that is derived from the entries up to date.
    pub fn refresh(&mut self, io: &mut Io) {
        self.sort_entries();
        self.refresh_awaiting_manifest(io);
        for index in 0..self.entries.len() {
            let published = self.to_publish(&self.entries[index]);
            let entry = &mut self.entries[index];
            if entry.published != published {
                self.scopes.mark_stale(&entry.scope);
            } else if entry.was_listed != entry.listed {
                self.scopes.bump_revision(io, &entry.scope);
            }
            (entry.published, entry.was_listed) = (published, entry.listed);
        }
        for scope in self.scopes.stale() {
            let entries = self.entries.values().filter(|entry| entry.scope == scope);
            let table = Table::new(entries.flat_map(|entry| {
                let spec = &**self.declared(entry);
                self.effects_of(entry).map(move |effect| (&entry.id, spec, effect))
            }));
            self.scopes.set_table(io, &scope, table);
        }
        self.refresh_viability();
    }

    fn sort_entries(&mut self) {
        let rank = |entry: &Entry| match entry.owner {
            Owner::Config(position) => (&*entry.scope != ROOT, position),
            _ => (true, usize::MAX),
        };
        let order = |a: &Entry, b: &Entry| rank(a).cmp(&rank(b)).then_with(|| a.id.cmp(&b.id));
        if !self.entries.values().is_sorted_by(|a, b| order(a, b).is_le()) {
            self.entries.sort_by(|_, a, _, b| order(a, b));
        }
    }

    fn refresh_awaiting_manifest(&mut self, io: &mut Io) {
        let may_guard = self.entries.values().filter(|it| it.is_enabled() && it.spec.untrusted().is_none());
        let unread =
            may_guard.filter(|entry| entry.awaits_manifest || entry.spec.presence == Presence::Retried);
        let scopes: Vec<Name> = unread.map(|entry| entry.scope.clone()).collect();
        for scope in scopes.iter().filter(|scope| !self.awaiting_manifest.contains(scope)) {
            self.scopes.bump_revision(io, scope);
        }
        self.awaiting_manifest = scopes;
    }

    /// An enabled entry's manifest holds its place whatever state the entry is in.
    pub(super) fn to_publish(&self, entry: &Entry) -> Published {
        let serving = self.current(entry).filter(|it| (Phase::Active..=Phase::Undoing).contains(&it.phase));
        Published {
            declared: (entry.is_enabled() || serving.is_some()).then(|| self.declared(entry).clone()),
            added: serving.and_then(|process| Some((process.peer, process.ledger.revision()?))),
        }
    }

    pub(super) fn effects_of<'a>(&'a self, entry: &'a Entry) -> impl Iterator<Item = &'a Rc<Effect>> {
        let Published { declared, added } = &entry.published;
        let declared = declared.iter().flat_map(|version| version.effects.iter());
        declared.chain(added.iter().flat_map(|(peer, _)| self.processes[peer].ledger.effects()))
    }

    pub fn add_effect(&mut self, io: &mut Io, peer: PeerId, effect: Effect) -> Result<i64> {
        let process = self.check_may_add(peer)?;
        if let Effect::Listen(Listener { event, guard, .. }) = &effect {
            if *guard {
                bail!(
                    INVALID_PARAMS,
                    "declare a guard in the manifest, so that it holds while the plugin is down"
                );
            }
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
            && let Some(held) = self.scopes.table(&process.scope).services.get(service)
            && held.entry != process.entry
        {
            bail!(CONFLICT, "`{service}` is provided by `{}` already", held.entry);
        }
        Ok(self.record(io, peer, Item::Effect(Rc::new(effect))))
    }

    pub fn remove_effect(&mut self, io: &mut Io, peer: PeerId, id: u64) {
        let process = self.processes.get_mut(&peer);
        io.needs_reconcile |= process.is_some_and(|process| process.ledger.remove_effect(id.cast_signed()));
    }

    pub(super) fn record(&mut self, io: &mut Io, peer: PeerId, item: Item) -> i64 {
        let (id, process) = (io.next_id(), &mut self.processes[&peer]);
        process.ledger.push(id, item);
        io.needs_reconcile |= process.phase >= Phase::Active;
        id
    }

    pub(super) fn check_may_add(&self, peer: PeerId) -> Result<&Process> {
        match self.processes.get(&peer) {
            None => bail!(FORBIDDEN, "only a plugin can add effects"),
            Some(process) if !(Phase::Activating..=Phase::Draining).contains(&process.phase) => {
                bail!(UNAVAILABLE, "effects can be added only from `activate` until `deactivate`")
            }
            Some(process) if process.ledger.len() < limits::EFFECTS => Ok(process),
            Some(_) => bail!(LIMIT, "a plugin may add at most {} effects", limits::EFFECTS),
        }
    }

    pub(super) fn check_is_new(&self, id: &str, scope: &str, effect: &Effect) -> Result<()> {
        const RULE: &str = "an untrusted plugin may add only new names";
        // A service that is switched off leaves its name free, and its callers would trust a new provider.
        let mut trusted = self.entries.values().filter(|entry| self.declared(entry).untrusted().is_none());
        if let Effect::Provide(service) = effect
            && let Some(user) = trusted.find(|entry| self.declared(entry).manifest.may_call(service))
        {
            bail!(FORBIDDEN, "`{}` has a claim on `{service}`, and {RULE}", user.id);
        }
        let (name, held) = match effect {
            Effect::Provide(service) => (service, self.scopes.find_service(scope, service, None)),
            Effect::Contribute { point, item } => {
                (&item.name, self.scopes.tables(scope).find_map(|(_, it)| it.contribution(point, &item.name)))
            }
            Effect::Listen(_) => return Ok(()),
        };
        match held {
            Some(Slot { entry, .. }) if &**entry != id => {
                bail!(FORBIDDEN, "`{name}` belongs to `{entry}`, and {RULE}")
            }
            _ => Ok(()),
        }
    }

    /// Undoes the ledger from its end, and says whether it is done. A child entry has to be gone
    /// before the effect before it is undone.
    pub(super) fn undo_ledger(&mut self, io: &mut Io, peer: PeerId) -> bool {
        let ledger = &mut self.processes[&peer].ledger;
        while let Some(item) = ledger.last() {
            if let Item::Mount { id, .. } = item
                && let Some(child) =
                    self.entries.get_mut(id).filter(|child| child.owner == Owner::Process(peer))
            {
                io.needs_reconcile |= !std::mem::replace(&mut child.removed, true);
                return false;
            }
            ledger.pop();
            io.needs_reconcile = true;
        }
        true
    }
}
