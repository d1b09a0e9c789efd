//! The kernel: inputs and the time go in, actions come out.
//!
//! It has no I/O, no clock and no threads, so a simulation can drive it. The [`Router`] handles messages as
//! they come. Whatever could change an entry's state only sets `needs_reconcile`; the [`Supervisor`] then
//! moves every entry toward its target, which is why the result does not depend on the order of events.
//! The supervisor does not know the router, so [`Kernel`] joins the two where an input concerns both.

mod calls;
mod effects;
mod io;
mod router;
mod scopes;
#[cfg(test)]
mod simulation;
mod spec;
mod stage;
mod supervisor;
mod untrusted;

use dshd_protocol::{
    Id, Message, Result,
    kernel::{DaemonStopping, ScopeOpen},
};

pub use self::{
    effects::too_many_listeners,
    io::{Action, CallId, Input, PeerId, Question, Time},
    spec::{Filter, Launch, Mount, Part, Presence, Preset, Spec, Template, Timing, Tree, is_name},
    supervisor::is_shortage,
};
use self::{
    io::{Io, Link},
    router::{Cx, Router},
    supervisor::Supervisor,
};

pub struct Kernel {
    io: Io,
    supervisor: Supervisor,
    router: Router,
}

impl Kernel {
    /// `environment` holds the variables that plugins inherit.
    pub fn new(environment: Vec<(String, String)>) -> Self {
        Self { io: Io::default(), supervisor: Supervisor::new(environment), router: Router::default() }
    }

    pub fn handle(&mut self, now: Time, input: Input) -> Vec<Action> {
        self.io.now = now;
        let cx = &mut Cx { io: &mut self.io, supervisor: &mut self.supervisor };
        apply(&mut self.router, cx, input);
        if cx.io.needs_reconcile {
            reconcile(&mut self.router, cx);
        }
        self.io.take_actions()
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.router.calls().next_deadline().into_iter().chain(self.supervisor.next_deadline()).min()
    }

    /// The scopes that outlive `daemon/restart`.
    pub fn carried_scopes(&self) -> Vec<ScopeOpen> {
        self.supervisor.scopes().carried()
    }

    /// Opens the [`carried_scopes`](Self::carried_scopes) of the last daemon. Call it before the first input.
    pub fn inherit(&mut self, scopes: Vec<ScopeOpen>) -> Result<()> {
        scopes.into_iter().try_for_each(|open| self.supervisor.inherit_scope(&mut self.io, open))
    }

    /// For questions about the entries.
    pub fn supervisor(&self) -> &Supervisor {
        &self.supervisor
    }

    /// The trace of a plugin's open calls, if they all have the same one.
    pub fn trace_of(&self, peer: PeerId) -> Option<&str> {
        let served = self.io.links.get(&peer)?.served.iter();
        let mut traces = served.filter_map(|call| self.router.calls().get(*call)?.context.trace.as_deref());
        let first = traces.next()?;
        traces.all(|trace| trace == first).then_some(first)
    }
}

fn apply(router: &mut Router, cx: &mut Cx, input: Input) {
    match input {
        Input::Configure { tree, reload } => cx.supervisor.configure(cx.io, *tree, reload.as_deref()),
        Input::Connected(peer) => {
            cx.io.links.insert(peer, Link::default());
            if cx.supervisor.is_stopping() {
                cx.io.notify(peer, DaemonStopping {});
            }
        }
        Input::Spawned { peer, pid } => {
            cx.supervisor.spawned(peer, pid);
            router.tell_watchers(cx);
        }
        Input::SpawnFailed { peer, why } => {
            cx.supervisor.spawn_failed(cx.io, peer, &why);
            gone(router, cx, peer, &why);
        }
        Input::Message(peer, message) => receive(router, cx, peer, message),
        Input::Finished(peer) => {
            cx.io.update_link(peer, |link| link.finished = true);
            cx.io.close_if_answered(peer);
        }
        Input::Congested(peer, congested) => router.set_congested(cx.io, peer, congested),
        Input::Fault { peer, why } => cx.supervisor.fault(cx.io, peer, &why),
        Input::Gone { peer, how } => gone(router, cx, peer, &how),
        Input::Answer(call, outcome) => router.end(cx, call, outcome),
        Input::Resolved(call, spec) => {
            let is_open = router.calls().get(call).is_some();
            let outcome = cx.supervisor.finish_mount(cx.io, call, *spec, is_open);
            router.end(cx, call, outcome);
        }
        Input::Wake(id) if cx.supervisor.entry(&id).is_some() => cx.supervisor.wake_as_used(cx.io, &id),
        Input::Wake(_) => {}
        Input::Stop => cx.supervisor.stop(cx.io),
        Input::Tick => {
            router.tick(cx);
            cx.supervisor.tick(cx.io, |peer| router.calls().is_blocking(peer));
        }
    }
}

fn receive(router: &mut Router, cx: &mut Cx, peer: PeerId, message: Message) {
    let Some(link) = cx.io.links.get(&peer) else { return };
    match message {
        Message::Request(request) => router.serve(cx, peer, request),
        Message::Cancel { id, .. } if let Some(call) = link.call_with_id(&id) => {
            router.cancel(cx, call, false)
        }
        Message::Flow { id, paused } if let Some(call) = link.call_with_id(&id) => {
            router.set_paused(cx.io, call, paused);
        }
        Message::Progress { id: Id::Number(call), value } if link.served.contains(&call) => {
            router.progress(cx, call, value);
        }
        Message::Response { id: Some(Id::Number(id)), outcome } => {
            if link.served.contains(&id) {
                router.end(cx, id, outcome);
            } else if cx.supervisor.answered(cx.io, peer, id, outcome) {
                end_activation(router, cx, peer);
            }
        }
        // It is late: the call has ended without it.
        _ => {}
    }
}

fn gone(router: &mut Router, cx: &mut Cx, peer: PeerId, how: &str) {
    let Some(entry) = cx.supervisor.exited(cx.io, peer, how) else {
        return router.disconnect(cx, peer, "the client left");
    };
    router.disconnect(cx, peer, &format!("`{entry}` ended before it answered, so the outcome is unknown"));
    end_activation(router, cx, peer);
}

fn end_activation(router: &mut Router, cx: &mut Cx, peer: PeerId) {
    router.cancel_orphans(cx, cx.io.links.get(&peer).map(Link::requests).unwrap_or_default());
    if let Some((scope, event)) = cx.supervisor.end_activation(peer) {
        router.announce(cx, &scope, event);
    }
}

/// Runs every step that can be taken now, until none is left.
fn reconcile(router: &mut Router, cx: &mut Cx) {
    while std::mem::take(&mut cx.io.needs_reconcile) {
        cx.supervisor.refresh(cx.io);
        // Steps read what was just refreshed, so they run only once that has stopped changing.
        if !cx.io.needs_reconcile {
            step(router, cx);
        }
        if !cx.io.needs_reconcile {
            router.resume_parked(cx);
        }
    }
    router.tell_watchers(cx);
    cx.supervisor.update_deadline(cx.io);
    if cx.supervisor.is_stopping() && cx.supervisor.processes().len() == 0 {
        cx.io.act(Action::Stopped);
    }
}

fn step(router: &mut Router, cx: &mut Cx) {
    let before = cx.supervisor.processes().len();
    let are_tables_current = cx.supervisor.step_entries(cx.io);
    cx.supervisor.processes().skip(before).for_each(|new| router.fetch_references(cx.io, new));
    if !are_tables_current {
        return;
    }
    for peer in cx.supervisor.peers() {
        let Some(how) = cx.supervisor.step_process(cx.io, peer) else { continue };
        router.stop_calls_to(cx, peer, how);
        cx.supervisor.finish_draining(cx.io, peer);
    }
    cx.supervisor.sweep(cx.io);
}
