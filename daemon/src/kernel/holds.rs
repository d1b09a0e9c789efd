//! Events wait while a manifest on their path is being read, since it may declare a guard.
//!
//! The reading has a deadline of its own, so this wait needs none.

use dshd_protocol::{Json, Result, kernel::EventDispatch};

use super::{
    CallId, Kernel, Name, Presence,
    calls::{Context, Origin, State},
};

#[derive(Default)]
pub(super) struct Holds {
    /// The scopes that have an entry whose manifest is being read.
    scopes: Vec<Name>,
    /// The mounts that are no entries yet, each with its scope.
    mounts: Vec<(CallId, Name)>,
    /// Oldest first, each with the call that stands for it.
    events: Vec<(CallId, EventDispatch)>,
}

impl Kernel {
    pub(super) fn dispatch_or_hold(
        &mut self,
        origin: Origin,
        context: Context,
        event: EventDispatch,
    ) -> Result<Option<Json>> {
        if !self.is_held(&context.scope) {
            return self.dispatch(origin, context, event);
        }
        let call = self.begin(origin, context, State::Asked, None, event.payload.text().len());
        self.holds.events.push((call, event));
        Ok(None)
    }

    pub(super) fn hold_for_mount(&mut self, call: CallId, scope: Name) {
        // An emitter that was told of no listeners has to ask again.
        self.touch(&scope);
        self.holds.mounts.push((call, scope));
    }

    pub(super) fn end_hold_for_mount(&mut self, call: CallId) {
        self.holds.mounts.retain(|(mount, _)| *mount != call);
        self.needs_reconcile = true;
    }

    pub(super) fn refresh_holds(&mut self) {
        let enabled = self.entries.values().filter(|entry| entry.is_enabled());
        let unread = enabled.filter(|entry| entry.awaited || entry.spec.presence == Presence::Retried);
        let guarding = unread.filter(|entry| entry.spec.untrusted().is_none());
        let scopes: Vec<Name> = guarding.map(|entry| entry.scope.clone()).collect();
        let before = std::mem::replace(&mut self.holds.scopes, scopes.clone());
        scopes.iter().filter(|scope| !before.contains(scope)).for_each(|scope| self.touch(scope));
    }

    pub(super) fn release_events(&mut self) {
        for (id, event) in std::mem::take(&mut self.holds.events) {
            // One that is gone was cancelled.
            let Some(call) = self.calls.get(&id) else { continue };
            if self.is_held(&call.context.scope) {
                self.holds.events.push((id, event));
                continue;
            }
            let (origin, context) = (call.origin.clone(), call.context.clone());
            self.forget_stand_in(id, event.payload.text().len());
            if let Some(outcome) = self.dispatch(origin.clone(), context.clone(), event).transpose() {
                self.reply(&origin, &context, outcome);
            }
        }
    }

    fn is_held(&self, scope: &str) -> bool {
        let mut held = self.holds.scopes.iter().chain(self.holds.mounts.iter().map(|(_, scope)| scope));
        !self.stopping && held.any(|held| self.reaches(held, scope))
    }

    /// Undoes `begin`, and answers nobody.
    fn forget_stand_in(&mut self, id: CallId, bytes: usize) {
        let Some(call) = self.calls.remove(&id) else { return };
        if let Some(parent) = call.context.parent.and_then(|parent| self.calls.get_mut(&parent)) {
            parent.children.remove(&id);
        }
        if let Origin::Peer(peer, request) = call.origin
            && let Some(link) = self.links.get_mut(&peer)
        {
            request.iter().for_each(|request| _ = link.ids.remove(request));
            link.made.remove(&id);
            link.bytes -= bytes;
        }
    }
}
