//! The tree of scopes, and looking names up along a scope's path.

use dshd_protocol::{
    Code, Error, Json, Result, did_you_mean,
    kernel::{Contributed, EventChanged, ROOT, ScopeClose, ScopeClosed, ScopeOpen, Tie},
    manifest::Effect,
};
use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::{
    CallId, Filter, Kernel, Name, PeerId,
    effects::{Slot, Table},
    untrusted,
};

#[derive(Default)]
pub(super) struct Scope {
    pub parent: Option<Name>,
    pub tie: Option<Tie>,
    /// The preset that it was made for.
    pub preset: Option<Name>,
    pub data: Map<String, Value>,
    pub filter: Filter,
    pub table: Table,
    /// The table has to be derived again.
    pub stale: bool,
    pub revision: i64,
    /// A closed scope stays until its entries have unloaded.
    pub closed: bool,
}

pub(super) fn preset_scope(preset: &str) -> Name {
    format!("preset:{preset}").into()
}

impl Kernel {
    /// From the scope up to the root.
    pub(super) fn path<'a>(&'a self, scope: &str) -> impl Iterator<Item = (&'a Name, &'a Scope)> + use<'a> {
        let parent = |(_, scope): &(&Name, &'a Scope)| self.scopes.get_key_value(scope.parent.as_ref()?);
        std::iter::successors(self.scopes.get_key_value(scope), parent)
    }

    /// The scopes on the paths of those that this one is tied to, directly or not.
    fn tied_paths<'a>(&'a self, scope: &str) -> Vec<(&'a Name, &'a Scope)> {
        if self.path(scope).all(|(_, scope)| scope.tie.is_none()) {
            return Vec::new();
        }
        let mut reached: Vec<_> = self.path(scope).collect();
        let (own, mut visited) = (reached.len(), 0);
        while let Some(&(_, scope)) = reached.get(visited) {
            visited += 1;
            for next in scope.tie.iter().flat_map(|tie| self.path(&tie.scope)) {
                if !reached.iter().any(|(name, _)| *name == next.0) {
                    reached.push(next);
                }
            }
        }
        reached.split_off(own)
    }

    pub(super) fn is_within(&self, scope: &str, outer: &str) -> bool {
        self.path(scope).any(|(name, _)| &**name == outer)
    }

    /// Whether a plugin of the scope `own` may be asked to work in `scope`.
    pub(super) fn reaches(&self, own: &str, scope: &str) -> bool {
        self.is_within(scope, own) || self.tied_paths(scope).iter().any(|(name, _)| &***name == own)
    }

    pub(super) fn own_scope(&self, peer: Option<PeerId>) -> Name {
        let process = peer.and_then(|peer| self.processes.get(&peer));
        process.map_or_else(|| self.scopes.keys()[0].clone(), |process| process.scope.clone())
    }

    pub(super) fn open_scope_named(&self, name: &str) -> Result<Name> {
        match self.scopes.get_key_value(name) {
            Some((name, scope)) if !scope.closed => Ok(name.clone()),
            _ => Err(Error::new(Code::SCOPE_CLOSED, format!("the scope `{name}` is not open"))),
        }
    }

    /// Notes that the scope's data or table have changed.
    pub(super) fn touch(&mut self, scope: &str) {
        self.scopes[scope].revision = self.fresh();
        std::mem::take(&mut self.told_no_listeners)
            .into_iter()
            .for_each(|peer| self.notify(peer, EventChanged {}));
    }

    pub(super) fn revision(&self, scope: &str) -> u64 {
        let scopes = self.path(scope).chain(self.tied_paths(scope));
        scopes.map(|(_, scope)| scope.revision.cast_unsigned()).max().unwrap_or(0)
    }

    /// The nearest provider, or the nearest above the scope `above`. A trusted one beats any other.
    pub(super) fn find_service(&self, scope: &str, service: &str, above: Option<&str>) -> Option<&Slot> {
        let mut untrusted = None;
        let mut next = self.scopes.get_key_value(scope);
        let mut skipping = above.filter(|above| self.reaches(above, scope));
        while let Some((name, scope)) = next {
            let tie = scope.tie.as_ref().filter(|tie| tie.services.iter().any(|tied| tied == service));
            match scope.table.services.get(service).filter(|_| skipping.is_none() && tie.is_none()) {
                Some(slot) if slot.trusted => return Some(slot),
                slot => untrusted = untrusted.or(slot),
            }
            if skipping.take_if(|above| *above == &**name).is_some()
                && let Some(slot) = scope.table.wrapped.get(service).filter(|_| tie.is_none())
            {
                return Some(slot);
            }
            let further = tie.map(|tie| tie.scope.as_str()).or(scope.parent.as_deref());
            next = further.and_then(|further| self.scopes.get_key_value(further));
        }
        untrusted
    }

    pub(super) fn find_contribution(&self, scope: &str, point: &str, name: &str) -> Option<&Slot> {
        let mut untrusted = None;
        for (_, scope) in self.path(scope) {
            match scope.table.points.get(point).and_then(|items| items.get(name)) {
                Some(slot) if slot.trusted => return Some(slot),
                slot => untrusted = untrusted.or(slot),
            }
            if !scope.filter.passes(point, name) {
                break;
            }
        }
        untrusted
    }

    /// Outer scopes come first. A contribution that shadows another takes its position.
    pub(super) fn list_contributions(&self, scope: &str, point: &str) -> Vec<Contributed> {
        let mut seen: IndexMap<&str, &Slot> = IndexMap::new();
        for (_, scope) in self.path(scope).collect::<Vec<_>>().into_iter().rev() {
            seen.retain(|name, _| scope.filter.passes(point, name));
            for (name, slot) in scope.table.points.get(point).into_iter().flatten() {
                if slot.trusted || seen.get(name.as_str()).is_none_or(|held| !held.trusted) {
                    seen.insert(name, slot);
                }
            }
        }
        let listed = seen.into_values().filter(|slot| self.entries[&slot.entry].listed);
        let describe = |slot: &Slot| match &*slot.effect {
            Effect::Contribute { item, .. } => Some(Contributed {
                name: item.name.clone(),
                entry: slot.entry.to_string(),
                data: Json::of(&item.data),
            }),
            _ => None,
        };
        listed.filter_map(describe).collect()
    }

    /// In the order in which they run. Untrusted ones come before any guard, so they cannot undo its work.
    pub(super) fn find_listeners(&self, scope: &str, event: &str) -> Vec<Slot> {
        let slots =
            |(_, scope): (&Name, &'_ Scope)| scope.table.listeners.get(event).cloned().unwrap_or_default();
        let mut found: Vec<Slot> = self.path(scope).flat_map(slots).collect();
        found.extend(self.tied_paths(scope).into_iter().flat_map(slots).filter(Slot::is_guard));
        let guarded = found.iter().any(Slot::is_guard);
        found.sort_by_key(|slot| {
            let priority = slot.listener().map(|listener| listener.priority);
            (guarded && slot.trusted, std::cmp::Reverse(priority), self.entries.get_index_of(&slot.entry))
        });
        found
    }

    /// Scopes hold secrets, so an untrusted reader gets only the keys that its terms name.
    pub(super) fn scope_data(&self, reader: PeerId, scope: &str) -> IndexMap<&String, &Value> {
        let terms = self.processes.get(&reader).and_then(|process| process.version.untrusted());
        let all = self.path(scope).collect::<Vec<_>>().into_iter().rev().flat_map(|(_, scope)| &scope.data);
        all.filter(|(key, _)| terms.is_none_or(|terms| untrusted::matches(&terms.data, key))).collect()
    }

    pub(super) fn open_scope(&mut self, own: &str, from: &Name, open: ScopeOpen) -> Result<()> {
        let ScopeOpen { name, preset, data, allow, hide, tie } = open;
        let is_allowed = |c: char| c.is_alphanumeric() || "-_.:".contains(c);
        if !(1..=128).contains(&name.len()) || !name.chars().all(is_allowed) || name.starts_with("preset:") {
            return Err(Error::invalid(format!("`{name}` cannot be the name of a scope")));
        }
        let parent = preset.as_deref().map_or_else(|| from.clone(), preset_scope);
        let beneath_own = match self.scopes.get(name.as_str()).filter(|scope| !scope.closed) {
            Some(scope) => scope.parent.as_ref().is_some_and(|parent| self.is_within(parent, own)),
            None => preset.is_none() || own == ROOT || own == &*parent,
        };
        if !beneath_own {
            return Err(Error::new(
                Code::FORBIDDEN,
                format!("the scope `{name}` is not beneath the caller's own"),
            ));
        }
        match self.scopes.get(name.as_str()) {
            Some(scope) if !scope.closed => {
                if let Some(held) = scope.parent.as_ref().filter(|held| preset.is_some() && **held != parent)
                {
                    let message = format!("the scope `{name}` is open beneath `{held}`; close it first");
                    return Err(Error::new(Code::CONFLICT, message));
                }
            }
            _ => {
                tie.iter().try_for_each(|tie| self.open_scope_named(&tie.scope).map(drop))?;
                preset.iter().try_for_each(|preset| self.use_preset(preset))?;
                // An entry of a closed scope still calls, and could otherwise make that its own parent.
                self.open_scope_named(&parent)?;
                // Entries that are still unloading from its last life keep their table.
                let table = self.scopes.shift_remove(name.as_str()).map(|old| old.table).unwrap_or_default();
                let scope = Scope { parent: Some(parent), tie, table, ..Scope::default() };
                self.scopes.insert(name.as_str().into(), scope);
            }
        }
        let scope = &mut self.scopes[name.as_str()];
        scope.data.extend(data);
        scope.filter.allow.extend(allow);
        scope.filter.hide.extend(hide);
        self.touch(&name);
        Ok(())
    }

    /// Mounts the preset, unless it has been used before.
    fn use_preset(&mut self, name: &str) -> Result<()> {
        let mounted = self.scopes.contains_key(&preset_scope(name));
        match self.presets.get(name).map(|preset| &preset.problem) {
            None => {
                let hint = did_you_mean(name, self.presets.keys());
                Err(Error::new(Code::NOT_FOUND, format!("there is no preset `{name}`{hint}")))
            }
            Some(_) if mounted => Ok(()),
            Some(Some(problem)) => Err(Error::failed(format!("the preset `{name}` is broken: {problem}"))),
            Some(None) => {
                let scope =
                    Scope { parent: Some(ROOT.into()), preset: Some(name.into()), ..Scope::default() };
                self.scopes.insert(preset_scope(name), scope);
                self.apply_preset(name);
                Ok(())
            }
        }
    }

    pub(super) fn close_scope(&mut self, own: &str, ScopeClose { name }: ScopeClose) -> Result<()> {
        let Some(scope) = self.scopes.get(name.as_str()).filter(|scope| !scope.closed) else { return Ok(()) };
        if scope.preset.is_some() || !scope.parent.as_ref().is_some_and(|parent| self.is_within(parent, own))
        {
            return Err(Error::new(
                Code::FORBIDDEN,
                format!("the scope `{name}` is not the caller's to close"),
            ));
        }
        let closes = |(inner, scope): &(&Name, &Scope)| !scope.closed && self.reaches(&name, inner);
        let closing: Vec<Name> = self.scopes.iter().filter(closes).map(|(name, _)| name.clone()).collect();
        let is_inside = |call: &CallId| closing.contains(&self.calls[call].context.scope);
        let mut calls: Vec<CallId> = self.calls.keys().copied().filter(is_inside).collect();
        calls.sort_unstable();
        calls.into_iter().for_each(|call| self.cancel(call, false));
        for name in closing.into_iter().rev() {
            let scope = &mut self.scopes[&name];
            scope.closed = true;
            let parent = scope.parent.clone().unwrap_or_else(|| ROOT.into());
            self.entries
                .values_mut()
                .filter(|entry| entry.scope == name)
                .for_each(|entry| entry.removed = true);
            self.announce(parent, ScopeClosed { scope: name.to_string() });
        }
        self.needs_reconcile = true;
        Ok(())
    }

    pub(super) fn sweep_scopes(&mut self) {
        // Inner scopes were opened later, so they go first.
        for index in (0..self.scopes.len()).rev() {
            let name = &self.scopes.keys()[index];
            if self.scopes[index].closed
                && !self.entries.values().any(|entry| entry.scope == *name)
                && !self.scopes.values().any(|inner| inner.parent.as_ref() == Some(name))
            {
                self.scopes.shift_remove_index(index);
            }
        }
    }
}
