//! Open calls: how they begin, stream, are cancelled, and end exactly once.

use std::collections::BTreeSet;

use dshd_protocol::{
    Code, Error, Id, Json, Message, Meta, Method, Request, Result,
    kernel::{DaemonStopping, Level},
};
use foldhash::HashMap;

use super::{
    Action, CallId, Kernel, Name, PeerId, Time, entry::Owner, events::Stage, listeners::Clock, route::Target,
};
use crate::logs::{Span, SpanKind};

/// A peer's side of the open calls.
#[derive(Default)]
pub(super) struct Link {
    /// Its requests, by the ids that it gave them.
    pub ids: HashMap<Id, CallId>,
    /// Its requests and notifications.
    pub made: BTreeSet<CallId>,
    /// The size of their params.
    pub bytes: usize,
    pub served: BTreeSet<CallId>,
    pub congested: bool,
    /// It is a client that has ended its input.
    finished: bool,
}

impl Link {
    pub fn is_quiet(&self) -> bool {
        self.made.is_empty() && self.served.is_empty()
    }
}

pub(super) struct Call {
    pub origin: Origin,
    pub context: Context,
    pub state: State,
    pub children: BTreeSet<CallId>,
    pub cancelled: bool,
    /// Its caller has paused its stream.
    pub paused: bool,
    /// Present if it runs a listener that has a deadline.
    pub clock: Option<Clock>,
    /// The listeners whose deadlines are suspended while it is open.
    pub suspends: Vec<CallId>,
    deadline: Option<Time>,
    bytes: usize,
    /// Present if the call is traced.
    pub span: Option<Box<Span>>,
}

/// Who hears of a call's stream and its end.
#[derive(Clone)]
pub(super) enum Origin {
    /// With no id, it is a notification.
    Peer(PeerId, Option<Id>),
    /// It runs a listener, or the emitter's action, for this stage of an event.
    Stage(CallId),
    /// It runs a listener that nobody waits for.
    Unawaited,
    /// It fetches the value of the reference at this position in a process's config.
    Reference(PeerId, usize),
}

impl Origin {
    pub fn peer(&self) -> Option<PeerId> {
        match self {
            Self::Peer(peer, _) => Some(*peer),
            _ => None,
        }
    }
}

#[derive(Clone)]
pub(super) struct Context {
    pub scope: Name,
    pub trace: Option<Name>,
    /// The call on whose behalf it is made.
    pub parent: Option<CallId>,
    pub depth: u32,
    pub caller: Option<Name>,
}

impl Context {
    pub fn within(scope: Name) -> Self {
        Self { scope, trace: None, parent: None, depth: 0, caller: None }
    }
}

pub(super) enum State {
    /// Its callee is not there yet.
    Waiting(Target, Json),
    Sent(PeerId),
    Stage(Box<Stage>),
    /// It is a [`Question`](super::Question).
    Asked,
    Mounting(Owner),
    Unmounting(Name),
    Settling {
        strict: bool,
    },
    Watching,
    /// It is a `deadline/suspend`.
    Suspending,
}

impl Kernel {
    pub(super) fn connect(&mut self, peer: PeerId) {
        self.links.insert(peer, Link::default());
        if self.stopping {
            self.notify(peer, DaemonStopping {});
        }
    }

    pub(super) fn notify<M: Method>(&mut self, peer: PeerId, params: M) {
        let request = Request {
            id: None,
            method: M::NAME.to_owned(),
            meta: Meta::default(),
            params: Json::of(&params),
        };
        self.send(peer, Message::Request(request));
    }

    pub(super) fn finish(&mut self, peer: PeerId) {
        self.links.entry(peer).and_modify(|link| link.finished = true);
        self.close_if_answered(peer);
    }

    fn close_if_answered(&mut self, peer: PeerId) {
        if self.links.get(&peer).is_some_and(|link| link.finished && link.ids.is_empty()) {
            self.actions.push(Action::Close(peer));
        }
    }

    pub(super) fn disconnect(&mut self, peer: PeerId, message: &str) {
        let Some(link) = self.links.remove(&peer) else { return };
        self.told_no_listeners.remove(&peer);
        // Failing a listener hands the rest of its waterfall on, which must not be cancelled with it.
        for call in link.served {
            self.end(call, Err(Error::new(Code::OUTCOME_UNKNOWN, message)));
        }
        self.orphan(peer, link.made);
    }

    pub(super) fn orphan_calls_of(&mut self, peer: PeerId) {
        let made = self.links.get(&peer).map(|link| link.made.clone());
        self.orphan(peer, made.unwrap_or_default());
    }

    /// Notifications go on: their sender never meant to hear of them again.
    fn orphan(&mut self, peer: PeerId, made: BTreeSet<CallId>) {
        for call in made {
            if matches!(self.calls.get(&call), Some(Call { origin: Origin::Peer(from, Some(_)), .. }) if *from == peer)
            {
                self.cancel(call, true);
            }
        }
    }

    pub(super) fn receive(&mut self, peer: PeerId, message: Message) {
        let Some(link) = self.links.get(&peer) else { return };
        match message {
            Message::Request(request) => self.request_from(peer, request),
            Message::Cancel { id, .. } => {
                link.ids.get(&id).copied().into_iter().for_each(|c| self.cancel(c, false))
            }
            Message::Flow { id, paused } => {
                link.ids.get(&id).copied().into_iter().for_each(|call| self.set_paused(call, paused))
            }
            Message::Progress { id: Id::Number(call), value } if link.served.contains(&call) => {
                self.restart_clock(call);
                self.progress(call, value)
            }
            Message::Response { id: Some(Id::Number(call)), outcome } if link.served.contains(&call) => {
                self.end(call, outcome);
            }
            Message::Response { id: Some(Id::Number(id)), outcome } => {
                let Some(process) = self.processes.get_mut(&peer) else { return };
                process.ping.take_if(|(ping, _)| *ping == id);
                if process.awaiting == Some(id) {
                    self.answered(peer, outcome);
                }
            }
            // It is late: the call has ended without it.
            Message::Progress { .. } | Message::Response { .. } => {}
        }
    }

    pub(super) fn begin(
        &mut self,
        origin: Origin,
        context: Context,
        state: State,
        span: Option<(SpanKind, &str)>,
        bytes: usize,
    ) -> CallId {
        let call = self.fresh();
        let notification = matches!(origin, Origin::Peer(_, None));
        if let Origin::Peer(peer, id) = &origin
            && let Some(link) = self.links.get_mut(peer)
        {
            link.ids.extend(id.clone().map(|id| (id, call)));
            link.made.insert(call);
            link.bytes += bytes;
        }
        // Cancellation flows down to what is waited for, and no further.
        let awaited = !notification && !matches!(origin, Origin::Unawaited);
        if let Some(parent) =
            context.parent.filter(|_| awaited).and_then(|parent| self.calls.get_mut(&parent))
        {
            parent.children.insert(call);
        }
        let span = span.filter(|(kind, _)| !notification || *kind == SpanKind::Dispatch);
        let span = span.zip(context.trace.as_ref()).map(|((kind, name), trace)| {
            Box::new(Span {
                trace: trace.to_string(),
                id: call.cast_unsigned(),
                parent: self.traced_ancestor(context.parent),
                name: name.to_owned(),
                kind,
                caller: context.caller.as_deref().map(str::to_owned),
                start: self.now.as_micros() as u64,
                ..Span::default()
            })
        });
        let (children, cancelled, paused, clock, suspends, deadline) = Default::default();
        self.calls.insert(
            call,
            Call {
                origin,
                context,
                state,
                children,
                cancelled,
                paused,
                clock,
                suspends,
                deadline,
                bytes,
                span,
            },
        );
        call
    }

    fn traced_ancestor(&self, call: Option<CallId>) -> Option<u64> {
        self.ancestry(call).find_map(|call| Some(call.span.as_ref()?.id))
    }

    /// The call, then the one on whose behalf it was made, and so on.
    pub(super) fn ancestry(&self, call: Option<CallId>) -> impl Iterator<Item = &Call> {
        std::iter::successors(call.and_then(|call| self.calls.get(&call)), |call| {
            self.calls.get(&call.context.parent?)
        })
    }

    /// Sends a call to the peer that will answer it.
    pub(super) fn deliver(&mut self, id: CallId, peer: PeerId, method: String, params: Json) {
        self.parked.remove(&id);
        self.set_deadline(id, None);
        let Some(link) = self.links.get_mut(&peer) else {
            return self.end(id, Err(Error::new(Code::UNAVAILABLE, "the emitter of the event is gone")));
        };
        link.served.insert(id);
        self.resume_pings();
        let Some(call) = self.calls.get_mut(&id) else { return };
        call.state = State::Sent(peer);
        if let Some(span) = &mut call.span {
            span.callee = self.processes.get(&peer).map(|process| process.entry.to_string());
        }
        let Context { scope, trace, caller, .. } = call.context.clone();
        let meta = Meta {
            revision: Some(self.revision(&scope)),
            scope: Some(scope.to_string()),
            trace: trace.as_deref().map(str::to_owned),
            caller: caller.as_deref().map(str::to_owned),
            parent: None,
        };
        self.send(peer, Message::Request(Request { id: Some(Id::Number(id)), method, meta, params }));
        self.restart_clock(id);
    }

    /// Asks for a call and all beneath it to stop. One that was sent ends when its callee answers.
    pub(super) fn cancel(&mut self, id: CallId, orphaned: bool) {
        let Some(call) = self.calls.get_mut(&id).filter(|call| !call.cancelled) else { return };
        call.cancelled = true;
        let children = call.children.clone();
        match call.state {
            State::Sent(peer) => {
                self.send(peer, Message::Cancel { id: Id::Number(id), orphaned });
                self.set_deadline(id, Some(self.timing.cancel));
                self.stop_holding(id);
            }
            // It ends with its listeners.
            State::Stage(_) => {}
            _ => self.end(id, Err(Error::cancelled())),
        }
        children.into_iter().for_each(|child| self.cancel(child, orphaned));
    }

    /// Ends a call at once, and tells whoever works on it to stop.
    pub(super) fn abandon(&mut self, id: CallId, error: Error) {
        let Some(call) = self.calls.get(&id) else { return };
        let children = call.children.clone();
        if let State::Sent(peer) = call.state {
            self.send(peer, Message::Cancel { id: Id::Number(id), orphaned: true });
        }
        self.end(id, Err(error));
        for child in children {
            // The rest of a waterfall may have been handed on.
            if self.calls.get(&child).is_some_and(|child| child.context.parent == Some(id)) {
                self.cancel(child, true);
            }
        }
    }

    pub(super) fn end(&mut self, id: CallId, outcome: Result<Json>) {
        self.set_deadline(id, None);
        let Some(mut call) = self.calls.remove(&id) else { return };
        self.parked.remove(&id);
        if let Some(parent) = call.context.parent.and_then(|parent| self.calls.get_mut(&parent)) {
            parent.children.remove(&id);
        }
        self.stream_ended(id, &call);
        self.end_suspensions(&call);
        let outcome = match &call.state {
            State::Sent(peer) => {
                self.served(*peer, id);
                outcome
            }
            State::Stage(stage) => self.stage_ended(stage, outcome),
            _ => outcome,
        };
        if let Some(mut span) = call.span.take() {
            span.micros = self.now.as_micros() as u64 - span.start;
            span.error = outcome.as_ref().err().map(|error| error.code);
            span.answered = self.answers_in_place(&call, &outcome);
            self.actions.push(Action::Span(span));
        }
        self.release(&call.origin, id, call.bytes);
        match call.origin {
            Origin::Stage(stage) => self.hook_ended(stage, id, outcome),
            Origin::Reference(peer, position) => self.reference_resolved(peer, position, outcome),
            origin => self.reply(&origin, &call.context, outcome),
        }
    }

    /// Makes `stage` the one that waits for a call, in the place of the peer that made it.
    pub(super) fn hand_over(&mut self, id: CallId, stage: CallId) {
        let Some(call) = self.calls.get_mut(&id) else { return };
        let (origin, bytes) = (std::mem::replace(&mut call.origin, Origin::Stage(stage)), call.bytes);
        call.context.parent = Some(stage);
        let context = call.context.clone();
        self.calls.entry(stage).and_modify(|stage| _ = stage.children.insert(id));
        self.release(&origin, id, bytes);
        self.reply(&origin, &context, Err(Error::cancelled()));
        self.set_paused(id, false);
    }

    fn release(&mut self, origin: &Origin, call: CallId, bytes: usize) {
        if let Origin::Peer(peer, id) = origin
            && let Some(link) = self.links.get_mut(peer)
        {
            id.iter().for_each(|id| _ = link.ids.remove(id));
            link.made.remove(&call);
            link.bytes -= bytes;
        }
    }

    /// A failure that nobody waits to hear of goes to the log.
    pub(super) fn reply(&mut self, origin: &Origin, context: &Context, outcome: Result<Json>) {
        match (origin, outcome) {
            (Origin::Peer(peer, Some(id)), outcome) => {
                self.send(*peer, Message::Response { id: Some(id.clone()), outcome });
                self.close_if_answered(*peer);
            }
            (_, Err(error)) if error.code != Code::CANCELLED && !self.stopping => {
                self.log_in(context, Level::Warn, format!("a call that was not waited for failed: {error}"));
            }
            _ => {}
        }
    }

    pub(super) fn log_in(&mut self, context: &Context, level: Level, message: String) {
        let owned = |name: &Option<Name>| name.as_deref().map(str::to_owned);
        self.actions.push(Action::Log {
            level,
            entry: owned(&context.caller),
            trace: owned(&context.trace),
            message,
        });
    }

    fn served(&mut self, peer: PeerId, call: CallId) {
        self.links.entry(peer).and_modify(|link| _ = link.served.remove(&call));
        if let Some(process) = self.processes.get(&peer) {
            self.entries[&process.entry].last_used = self.now;
            self.needs_reconcile |= process.phase == super::process::Phase::Draining;
        }
    }

    pub(super) fn set_deadline(&mut self, id: CallId, limit: Option<Time>) {
        let Some(call) = self.calls.get_mut(&id) else { return };
        let deadline = limit.map(|limit| self.now + limit);
        if let Some(old) = std::mem::replace(&mut call.deadline, deadline) {
            self.call_deadlines.remove(&(old, id));
        }
        self.call_deadlines.extend(deadline.map(|deadline| (deadline, id)));
    }

    /// The trace of a plugin's open calls, if they have one and the same.
    pub fn trace_of(&self, peer: PeerId) -> Option<&str> {
        let served = self.links.get(&peer)?.served.iter();
        let mut traces = served.filter_map(|call| self.calls[call].context.trace.as_deref());
        let first = traces.next()?;
        traces.all(|trace| trace == first).then_some(first)
    }
}
