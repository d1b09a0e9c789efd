//! The kernel's promises.

use dshd_protocol::{
    Json, Result,
    kernel::{Dispatched, EntryStatus},
    manifest::Effect,
};
use serde_json::Value;

use super::{PeerId, World, plugins::Fake};
use crate::kernel::{
    Kernel,
    io::Link,
    supervisor::{Owner, Phase},
};

impl World {
    /// No effect outlives its owner.
    pub fn check_effects(&self) {
        let supervisor = &self.kernel.supervisor;
        for table in supervisor.scopes().all_tables() {
            let contributions = table.points.values().flat_map(|items| items.values());
            for slot in contributions.chain(table.services.values()).chain(table.listeners.values().flatten())
            {
                let entry = supervisor.entry(&slot.entry).unwrap();
                let is_owner = |fake: &Fake| fake.spec.id == *slot.entry && fake.activated;
                assert!(
                    entry.is_enabled() || self.fakes.values().any(is_owner),
                    "`{}` left an effect",
                    slot.entry
                );
                if let Effect::Contribute { item, .. } = &*slot.effect
                    && let Some(owner) = item.data.get("owner")
                {
                    let mut activated = self.fakes.iter().filter(|(_, fake)| fake.activated);
                    assert!(
                        activated.any(|(peer, _)| *owner == format!("{peer:?}")),
                        "{owner} left {}",
                        item.name
                    );
                }
            }
        }
        for entry in supervisor.entries() {
            if let Owner::Process(owner) = entry.owner {
                let phase = supervisor.process(owner).map(|process| process.phase);
                let is_over = phase.is_none_or(|p| {
                    p < Phase::Active || matches!(p, Phase::Deactivating | Phase::ShuttingDown)
                });
                assert!(!is_over, "`{}` outlived its parent", entry.id);
            }
        }
    }

    /// While a child is undone, what was added after it is gone and what was added before it is not.
    pub fn check_order_of_undo(&mut self) {
        let supervisor = &self.kernel.supervisor;
        for child in supervisor.entries().filter(|child| child.removed) {
            let Owner::Process(owner) = child.owner else { continue };
            self.seen.insert("undo of a child");
            let position = if child.id.ends_with("child1") { 1 } else { 3 };
            let ledger = &supervisor.process(owner).unwrap().ledger;
            let first_was_disposed = position == 3 && ledger.len() == 3;
            assert!(
                ledger.len() == position + 1 || first_was_disposed,
                "`{}` is undone out of turn",
                child.id
            );
            let mut siblings =
                supervisor.entries().filter(|other| other.owner == child.owner && other.id != child.id);
            assert!(
                siblings.all(|other| other.id < child.id && !other.removed),
                "`{}` is not undone alone",
                child.id
            );
        }
    }

    pub fn check_request(&mut self, peer: PeerId, method: &str, params: &Json) {
        match method {
            "activate" => self.check_activation(peer),
            "plugin/ping" => self.pings += 1,
            "deactivate" => self.fakes.get_mut(&peer).unwrap().activated = false,
            "event/action" => {
                let serial = params.parse::<Value>().unwrap()["payload"]["serial"].as_u64().unwrap();
                self.check_guards(serial);
                self.seen.insert("guarded action");
            }
            _ if method == "event/handle" || method.ends_with(".work") => {
                assert!(self.fakes[&peer].activated, "`{method}` went to a plugin that is not active");
            }
            _ => {}
        }
    }

    /// Nobody is activated without what it injects, nor beside its exclusive self.
    fn check_activation(&mut self, peer: PeerId) {
        self.seen.insert("activation");
        let (spec, supervisor) = (&self.fakes[&peer].spec, &self.kernel.supervisor);
        for service in &spec.manifest.inject {
            let runs = self
                .fakes
                .values()
                .any(|fake| fake.activated && fake.spec.manifest.provides.contains(service));
            let mut targets =
                supervisor.entries().filter(|entry| entry.is_enabled()).map(|entry| &entry.target.manifest);
            let is_lazy = targets.any(|manifest| manifest.lazy && manifest.provides.contains(service));
            assert!(runs || is_lazy, "`{}` was activated without `{service}`", spec.id);
        }
        for twin in self.fakes.values().filter(|other| other.live && other.spec.id == spec.id) {
            assert!(
                !twin.spec.manifest.exclusive && !spec.manifest.exclusive,
                "two of `{}` are active",
                spec.id
            );
        }
        self.fakes.get_mut(&peer).unwrap().live = true;
    }

    /// No guarded event passes without its guard.
    fn check_guards(&self, serial: u64) {
        assert!(self.unpassed[&serial].is_empty(), "an event passed without {:?}", self.unpassed[&serial]);
    }

    pub fn check_dispatched(&mut self, serial: u64, mode: &str, outcome: Result<Json>) {
        let Ok(dispatched) = outcome.map(|answer| answer.parse::<Dispatched>().unwrap()) else { return };
        // A listener may answer in the place of the action, which then has not passed.
        let is_answered =
            matches!(mode, "waterfall" | "serial") && dispatched.heard && !dispatched.result.is_null();
        if !is_answered && (mode != "waterfall" || !dispatched.heard) {
            self.check_guards(serial);
        }
    }

    /// Every call has ended, and nothing is left over.
    pub fn check_rest(&self) {
        let Kernel { io, supervisor, router } = &self.kernel;
        assert!(self.open.is_empty(), "calls never ended: {:?}", self.open.keys());
        assert!(router.calls().is_empty());
        assert!(io.links.values().all(|link| *link == Link::default()));
        assert!(supervisor.has_settled("last", true));
        let current = supervisor.entries().filter_map(|entry| entry.current).count();
        assert_eq!(
            (supervisor.processes().len(), self.fakes.len(), io.links.len() - 1),
            (current, current, current)
        );
        assert_eq!(supervisor.scopes().all_tables().len(), 3);
    }
}

pub fn describe(EntryStatus { id, state, reason, provides, contributes, .. }: EntryStatus) -> String {
    format!("{id} {state:?} {reason:?} {provides:?} {contributes:?}")
}
