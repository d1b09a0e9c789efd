//! The tree of scopes, and looking names up along a scope's path.

use dshd_protocol::{
    Result,
    kernel::{ROOT, ScopeInfo, ScopeOpen, Tie},
};
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::{
    effects::{Slot, Table},
    io::{Io, Name},
    spec::Filter,
};

/// The root comes first, and each scope after its parent.
pub struct Scopes(IndexMap<Name, Scope, RandomState>);

#[derive(Default)]
struct Scope {
    parent: Option<Name>,
    tie: Option<Tie>,
    data: Map<String, Value>,
    /// As in `scope/open`.
    carry_to: Option<String>,
    filter: Filter,
    table: Table,
    /// The table has to be built again.
    stale: bool,
    revision: i64,
    /// A closed scope stays until its entries have unloaded.
    closed: bool,
}

/// Begins the name of a preset's scope, and of no other.
const PRESET: &str = "preset:";

pub fn preset_scope(preset: &str) -> Name {
    format!("{PRESET}{preset}").into()
}

impl Default for Scopes {
    fn default() -> Self {
        Self(IndexMap::from_iter([(ROOT.into(), Scope::default())]))
    }
}

impl Scopes {
    pub fn root(&self) -> &Name {
        self.0.keys().next().expect("the root is never removed")
    }

    pub fn contains(&self, scope: &str) -> bool {
        self.0.contains_key(scope)
    }

    pub fn check_is_open(&self, name: &str) -> Result<&Name> {
        match self.0.get_key_value(name) {
            Some((name, scope)) if !scope.closed => Ok(name),
            _ => bail!(SCOPE_CLOSED, "the scope `{name}` is not open"),
        }
    }

    pub fn list(&self) -> Vec<ScopeInfo> {
        let describe = |(name, scope): (&Name, &Scope)| ScopeInfo {
            name: name.to_string(),
            parent: scope.parent.as_deref().map(str::to_owned),
        };
        self.0.iter().filter(|(_, scope)| !scope.closed).map(describe).collect()
    }

    /// What a new daemon opens in the place of these scopes.
    pub fn carried(&self) -> Vec<ScopeOpen> {
        let carry = |scope: &Scope| {
            let (name, carry_to) = (scope.carry_to.clone()?, scope.carry_to.clone());
            Some(ScopeOpen { name, carry_to, data: scope.data.clone(), ..ScopeOpen::default() })
        };
        self.0.values().filter(|scope| !scope.closed).filter_map(carry).collect()
    }

    pub fn presets_in_use(&self) -> Vec<String> {
        self.0.keys().filter_map(|name| Some(name.strip_prefix(PRESET)?.to_owned())).collect()
    }

    pub fn preset_above(&self, scope: &str) -> Option<&str> {
        self.path(scope).find_map(|(name, _)| name.strip_prefix(PRESET))
    }

    pub fn table(&self, scope: &str) -> &Table {
        &self.0[scope].table
    }

    /// From the scope up to the root.
    pub fn tables<'a>(&'a self, scope: &str) -> impl Iterator<Item = (&'a Name, &'a Table)> + use<'a> {
        self.path(scope).map(|(name, scope)| (name, &scope.table))
    }

    fn path<'a>(&'a self, scope: &str) -> impl Iterator<Item = (&'a Name, &'a Scope)> + use<'a> {
        let parent = |(_, scope): &(&Name, &'a Scope)| self.0.get_key_value(scope.parent.as_ref()?);
        std::iter::successors(self.0.get_key_value(scope), parent)
    }

    fn path_from_root(&self, scope: &str) -> impl Iterator<Item = &Scope> {
        self.path(scope).map(|(_, scope)| scope).collect::<Vec<_>>().into_iter().rev()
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

    pub fn is_within(&self, scope: &str, outer: &str) -> bool {
        self.path(scope).any(|(name, _)| &**name == outer)
    }

    /// Whether a plugin of the scope `own` may be asked to work in `scope`.
    pub fn reaches(&self, own: &str, scope: &str) -> bool {
        self.is_within(scope, own) || self.tied_paths(scope).iter().any(|(name, _)| &***name == own)
    }

    pub fn revision(&self, scope: &str) -> u64 {
        let scopes = self.path(scope).chain(self.tied_paths(scope));
        scopes.map(|(_, scope)| scope.revision.cast_unsigned()).max().unwrap_or(0)
    }

    /// The nearest provider, or the nearest above the scope `above`. A trusted one beats any other.
    pub fn find_service(&self, scope: &str, service: &str, above: Option<&str>) -> Option<&Slot> {
        let mut untrusted = None;
        let mut next = self.0.get_key_value(scope);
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
            next = further.and_then(|further| self.0.get_key_value(further));
        }
        untrusted
    }

    pub fn find_contribution(&self, scope: &str, point: &str, name: &str) -> Option<&Slot> {
        let mut untrusted = None;
        for (_, scope) in self.path(scope) {
            match scope.table.contribution(point, name) {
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
    pub fn contributions(&self, scope: &str, point: &str) -> impl Iterator<Item = &Slot> {
        let mut seen: IndexMap<&str, &Slot> = IndexMap::new();
        for scope in self.path_from_root(scope) {
            seen.retain(|name, _| scope.filter.passes(point, name));
            for (name, slot) in scope.table.points.get(point).into_iter().flatten() {
                if slot.trusted || seen.get(name.as_str()).is_none_or(|held| !held.trusted) {
                    seen.insert(name, slot);
                }
            }
        }
        seen.into_values()
    }

    /// Those on the scope's path, and the guards of the scopes that it is tied to.
    pub fn listeners(&self, scope: &str, event: &str) -> Vec<Slot> {
        let own = self.path(scope).flat_map(|(_, scope)| scope.table.listeners_of(event));
        let tied = self.tied_paths(scope).into_iter().flat_map(|(_, scope)| scope.table.listeners_of(event));
        own.chain(tied.filter(|slot| slot.is_guard())).cloned().collect()
    }

    /// Outer scopes come first.
    pub fn data(&self, scope: &str) -> impl Iterator<Item = (&String, &Value)> {
        self.path_from_root(scope).flat_map(|scope| &scope.data)
    }

    /// Notes that what can be seen in the scope has changed.
    pub fn bump_revision(&mut self, io: &mut Io, scope: &str) {
        self.0[scope].revision = io.next_id();
        io.listeners_changed();
    }

    pub fn mark_stale(&mut self, scope: &str) {
        self.0[scope].stale = true;
    }

    pub fn stale(&self) -> Vec<Name> {
        self.0.iter().filter(|(_, scope)| scope.stale).map(|(name, _)| name.clone()).collect()
    }

    pub fn set_table(&mut self, io: &mut Io, name: &str, table: Table) {
        (self.0[name].table, self.0[name].stale) = (table, false);
        self.bump_revision(io, name);
    }

    pub fn set_filter(&mut self, io: &mut Io, name: &str, filter: Filter) {
        if self.0[name].filter != filter {
            self.0[name].filter = filter;
            self.bump_revision(io, name);
        }
    }

    pub fn add_preset(&mut self, preset: &str) {
        self.0.insert(preset_scope(preset), Scope { parent: Some(ROOT.into()), ..Scope::default() });
    }

    /// Whether a plugin of the scope `own` may open this scope. Returns true if it is not open yet.
    pub fn check_may_open(&self, own: &str, asked: &ScopeOpen) -> Result<bool> {
        let ScopeOpen { name, preset, tie, carry_to, .. } = asked;
        let is_allowed = |c: char| c.is_alphanumeric() || "-_.:".contains(c);
        for name in std::iter::once(name).chain(carry_to) {
            if !(1..=128).contains(&name.len()) || !name.chars().all(is_allowed) || name.starts_with(PRESET) {
                bail!(INVALID_PARAMS, "`{name}` cannot be the name of a scope");
            }
        }
        if carry_to.as_ref().is_some_and(|name| own != ROOT || name == ROOT) {
            bail!(FORBIDDEN, "`carryTo` names a scope beneath the root, and only the root may open one");
        }
        let (open, wanted) = (self.get_open(name), preset.as_deref().map(preset_scope));
        let is_beneath_own = match open {
            Some(scope) => self.is_beneath(scope, own),
            None => wanted.as_deref().is_none_or(|wanted| own == ROOT || own == wanted),
        };
        if !is_beneath_own {
            bail!(FORBIDDEN, "the scope `{name}` is not beneath the caller's own");
        }
        match (open.and_then(|scope| scope.parent.as_ref()), wanted) {
            (Some(parent), Some(wanted)) if *parent != wanted => {
                bail!(CONFLICT, "the scope `{name}` is open beneath `{parent}`; close it first")
            }
            (Some(_), _) => Ok(false),
            (None, _) => tie.as_ref().map_or(Ok(true), |tie| self.check_is_open(&tie.scope).map(|_| true)),
        }
    }

    /// Opens a scope beneath its preset or else beneath `from`, or adds to one that is open.
    pub fn open(&mut self, io: &mut Io, from: &Name, open: ScopeOpen) -> Result<()> {
        let ScopeOpen { name, preset, data, allow, hide, tie, carry_to } = open;
        if self.get_open(&name).is_none() {
            let parent = preset.as_deref().map_or_else(|| from.clone(), preset_scope);
            // An entry of a closed scope still calls, and could otherwise make that scope its own parent.
            self.check_is_open(&parent)?;
            // If it was open before, the entries that are still unloading keep their table.
            let table = self.0.shift_remove(name.as_str()).map(|old| old.table).unwrap_or_default();
            self.0
                .insert(name.as_str().into(), Scope { parent: Some(parent), tie, table, ..Scope::default() });
        }
        let scope = &mut self.0[name.as_str()];
        scope.data.extend(data);
        scope.carry_to = carry_to.or(scope.carry_to.take());
        scope.filter.allow.extend(allow);
        scope.filter.hide.extend(hide);
        self.bump_revision(io, &name);
        Ok(())
    }

    /// The scopes that close if a plugin of the scope `own` closes this one, outermost first.
    pub fn closed_with(&self, own: &str, name: &str) -> Result<Vec<Name>> {
        let Some(scope) = self.get_open(name) else { return Ok(Vec::new()) };
        if name.starts_with(PRESET) || !self.is_beneath(scope, own) {
            bail!(FORBIDDEN, "the scope `{name}` is not the caller's to close");
        }
        let closing = self.0.iter().filter(|(inner, scope)| !scope.closed && self.reaches(name, inner));
        Ok(closing.map(|(name, _)| name.clone()).collect())
    }

    /// Returns its parent.
    pub fn close(&mut self, name: &str) -> Name {
        self.0[name].closed = true;
        self.0[name].parent.as_ref().unwrap_or(self.root()).clone()
    }

    /// Forgets the closed scopes that are empty.
    pub fn sweep(&mut self, has_entries: impl Fn(&Name) -> bool) {
        // Inner scopes were opened later, so they go first.
        for index in (0..self.0.len()).rev() {
            let name = &self.0.keys()[index];
            let has_inner = || self.0.values().any(|inner| inner.parent.as_ref() == Some(name));
            if self.0[index].closed && !has_entries(name) && !has_inner() {
                self.0.shift_remove_index(index);
            }
        }
    }

    fn get_open(&self, name: &str) -> Option<&Scope> {
        self.0.get(name).filter(|scope| !scope.closed)
    }

    fn is_beneath(&self, scope: &Scope, outer: &str) -> bool {
        scope.parent.as_ref().is_some_and(|parent| self.is_within(parent, outer))
    }

    #[cfg(test)]
    pub fn all_tables(&self) -> impl ExactSizeIterator<Item = &Table> {
        self.0.values().map(|scope| &scope.table)
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use dshd_protocol::manifest::Effect;
    use serde_json::json;

    use super::*;

    #[test]
    fn the_nearest_trusted_provider_wins_unless_the_service_is_tied() {
        let (mut scopes, io) = (Scopes::default(), &mut Io::default());
        for (parent, open) in [
            (ROOT, json!({"name": "outer"})),
            ("outer", json!({"name": "inner"})),
            ("outer", json!({"name": "untrusted"})),
            (ROOT, json!({"name": "tied", "tie": {"scope": "outer", "services": ["fs"]}})),
        ] {
            scopes.open(io, &parent.into(), serde_json::from_value(open).unwrap()).unwrap();
        }
        for name in [ROOT, "outer", "untrusted", "tied"] {
            let effect = Rc::new(Effect::Provide("fs".into()));
            let slot = Slot { entry: name.into(), effect, trusted: name != "untrusted" };
            scopes.0[name].table.services.insert("fs".into(), slot);
        }
        for (scope, above, expected) in [
            ("inner", None, Some("outer")),
            ("untrusted", None, Some("outer")),
            ("tied", None, Some("outer")),
            ("inner", Some("outer"), Some(ROOT)),
            ("inner", Some(ROOT), None),
        ] {
            let found = scopes.find_service(scope, "fs", above).map(|slot| &*slot.entry);
            assert_eq!(found, expected, "in {scope}, above {above:?}");
        }
    }
}
