//! Takes each call to its callee, and ends it exactly once.

mod events;
mod methods;

use std::collections::BTreeSet;

use dshd_protocol::{
    Code, Error, Id, Json, Message, Meta, Method, Point, Request, Result,
    kernel::{ContributionCall, EntryStatus, EventHandle, Level, Scheme, Settled},
};

use super::{
    calls::{Calls, Context, Origin, State},
    effects::Target,
    io::{Action, CallId, Io, PeerId},
    stage::Next,
    supervisor::{Process, Route, StopCalls, Supervisor},
};

#[derive(Default)]
pub struct Router {
    calls: Calls,
    /// What `plugin/watch` streamed last.
    watched: Vec<EntryStatus>,
}

/// The rest of the kernel, as the router borrows it.
pub struct Cx<'a> {
    pub io: &'a mut Io,
    pub supervisor: &'a mut Supervisor,
}

impl Cx<'_> {
    /// A failure that nobody waits for goes to the log.
    fn reply(&mut self, context: &Context, outcome: Result<Json>) {
        match (&context.origin, outcome) {
            (Origin::Peer(peer, Some(id)), outcome) => {
                self.io.send(*peer, Message::Response { id: Some(id.clone()), outcome });
                self.io.close_if_answered(*peer);
            }
            (_, Err(error)) if error.code != Code::CANCELLED && !self.supervisor.is_stopping() => {
                context.log(self.io, Level::Warn, format!("a call that was not waited for failed: {error}"));
            }
            _ => {}
        }
    }
}

impl Router {
    pub fn calls(&self) -> &Calls {
        &self.calls
    }

    /// Begins a call, and sends it if its callee is there.
    fn call(&mut self, cx: &mut Cx, context: Context, target: Target, params: Json) {
        let call = self.park(cx.io, context, target, params);
        self.resume(cx, call);
    }

    /// Asks other plugins for the value of each `${scheme:key}` in the config of a new process.
    pub fn fetch_references(&mut self, io: &mut Io, process: &Process) {
        for (position, (scheme, key)) in process.version.references().enumerate() {
            let (point, name) = (Scheme::NAME.to_owned(), scheme.to_owned());
            let params = ContributionCall { point: point.clone(), name: name.clone(), input: Json::of(&key) };
            let mut context = Context::new(Origin::Reference(process.peer, position), process.scope.clone());
            context.caller = Some(process.entry.clone());
            self.park(io, context, Target::Contribution { point, name }, Json::of(&params));
        }
    }

    pub fn tell_watchers(&mut self, cx: &mut Cx) {
        let watchers = self.calls.parked(|state| matches!(state, State::Watching));
        let statuses = if watchers.is_empty() { Vec::new() } else { cx.supervisor.statuses() };
        if std::mem::replace(&mut self.watched, statuses) != self.watched {
            let list = Json::of(&self.watched);
            watchers.into_iter().for_each(|call| self.progress(cx, call, list.clone()));
        }
    }

    /// Begins a call that is sent once the entries have stopped changing.
    fn park(&mut self, io: &mut Io, context: Context, target: Target, params: Json) -> CallId {
        self.calls.park(io, context, State::Waiting(target, params), Some(io.timing.wait))
    }

    pub fn resume_parked(&mut self, cx: &mut Cx) {
        self.release_events(cx);
        for call in self.calls.parked(|_| true) {
            self.resume(cx, call);
        }
    }

    fn resume(&mut self, cx: &mut Cx, id: CallId) {
        // While a change is being worked through, the tables may be out of date.
        let Some(call) = self.calls.get(id).filter(|_| !cx.io.needs_reconcile) else { return };
        let Context { scope, parent, .. } = &call.context;
        match &call.state {
            State::Waiting(target, params) => {
                let is_beneath = |peer| self.calls.ancestry(*parent).any(|(_, it)| it.callee() == Some(peer));
                let method = match target {
                    Target::Method { name, .. } => name,
                    Target::Contribution { .. } => ContributionCall::NAME,
                    Target::Listener(_) => EventHandle::NAME,
                };
                match cx.supervisor.route(target, scope, is_beneath) {
                    Ok(Route::To(peer)) => self.deliver(cx, id, peer, method.to_owned(), params.clone()),
                    Ok(Route::WaitFor(entry)) => cx.supervisor.wake(cx.io, &entry),
                    Err(_) if !cx.supervisor.is_stopping() && cx.supervisor.awaits_manifest(scope) => {}
                    Err(error) => self.end(cx, id, Err(error)),
                }
            }
            State::Unmounting(entry) if !cx.supervisor.entry(entry).is_some_and(|entry| entry.removed) => {
                self.end(cx, id, Ok(Json::null()))
            }
            State::Settling { strict } if cx.supervisor.has_settled(scope, *strict) => {
                self.end(cx, id, Ok(settled(cx, scope, true)));
            }
            _ => {}
        }
    }

    /// Sends a call to the peer that will answer it.
    fn deliver(&mut self, cx: &mut Cx, id: CallId, peer: PeerId, method: String, params: Json) {
        let Some(call) = self.calls.assign(cx.io, id, peer) else {
            return self.end(cx, id, Err(Error::new(Code::UNAVAILABLE, "the emitter of the event is gone")));
        };
        cx.supervisor.call_began(cx.io);
        if let Some(span) = &mut call.span {
            span.callee = cx.supervisor.process(peer).map(|process| process.entry.to_string());
        }
        let Context { scope, trace, caller, .. } = &call.context;
        let meta = Meta {
            revision: Some(cx.supervisor.scopes().revision(scope)),
            scope: Some(scope.to_string()),
            trace: trace.as_deref().map(str::to_owned),
            caller: caller.as_deref().map(str::to_owned),
            parent: None,
        };
        cx.io.send(peer, Message::Request(Request { id: Some(Id::Number(id)), method, meta, params }));
    }

    pub fn progress(&mut self, cx: &mut Cx, call: CallId, value: Json) {
        if !self.calls.forward(cx.io, call, value) {
            self.break_off(cx, call);
        }
    }

    pub fn set_paused(&mut self, io: &mut Io, call: CallId, paused: bool) {
        self.calls.set_paused(io, call, paused);
    }

    pub fn set_congested(&mut self, io: &mut Io, peer: PeerId, congested: bool) {
        io.update_link(peer, |link| link.congested = congested);
        if !congested {
            self.calls.resume_streams(io);
        }
    }

    pub fn end(&mut self, cx: &mut Cx, id: CallId, mut outcome: Result<Json>) {
        let Some(mut call) = self.calls.remove(cx.io, id) else { return };
        // A `deadline/suspend` lasts no longer than its parent.
        for child in &call.children {
            if self.calls.get(*child).is_some_and(|child| matches!(child.state, State::Suspending)) {
                self.end(cx, *child, Ok(Json::null()));
            }
        }
        match &call.state {
            State::Sent(peer) => {
                cx.io.links.get_mut(peer).map(|link| link.served.remove(&id));
                cx.supervisor.call_ended(cx.io, *peer);
            }
            State::Stage(stage) => {
                outcome = outcome.map(|result| stage.answer(result));
                if let Some(outer) = stage.outer.and_then(|outer| self.calls.stage_mut(outer)) {
                    outer.next = Next::Done(outcome.clone());
                }
            }
            _ => {}
        }
        if let Some(mut span) = call.span.take() {
            span.micros = cx.io.now.as_micros() as u64 - span.start;
            span.error = outcome.as_ref().err().map(|error| error.code);
            if let (Origin::Stage(stage), Ok(answer)) = (&call.context.origin, &outcome) {
                span.answered =
                    self.calls.stage_mut(*stage).is_some_and(|stage| stage.is_overridden_by(answer));
            }
            cx.io.act(Action::Span(span));
        }
        call.release(cx.io);
        match call.context.origin {
            Origin::Stage(stage) => self.listener_ended(cx, stage, id, outcome),
            Origin::Reference(peer, position) => cx.supervisor.set_value(cx.io, peer, position, outcome),
            _ => cx.reply(&call.context, outcome),
        }
    }

    /// Asks for a call and all beneath it to stop. One that was sent ends when its callee answers.
    pub fn cancel(&mut self, cx: &mut Cx, id: CallId, orphaned: bool) {
        let Some(call) = self.calls.get_mut(id).filter(|call| !call.cancelled) else { return };
        call.cancelled = true;
        let children = call.children.clone();
        match call.state {
            State::Sent(peer) => {
                cx.io.send(peer, Message::Cancel { id: Id::Number(id), orphaned });
                self.calls.set_deadline(cx.io, id, Some(cx.io.timing.cancel));
                self.calls.unblock(cx.io, id);
            }
            // It ends with its listeners.
            State::Stage(_) => {}
            _ => self.end(cx, id, Err(Error::cancelled())),
        }
        children.into_iter().for_each(|child| self.cancel(cx, child, orphaned));
    }

    /// Ends a call at once, and tells whoever works on it to stop.
    fn abandon(&mut self, cx: &mut Cx, id: CallId, error: Error) {
        let Some(call) = self.calls.get(id) else { return };
        let children = call.children.clone();
        if let Some(peer) = call.callee() {
            cx.io.send(peer, Message::Cancel { id: Id::Number(id), orphaned: true });
        }
        self.end(cx, id, Err(error));
        for child in children {
            // The rest of a waterfall may have been handed over to its stage.
            if self.calls.get(child).is_some_and(|child| child.context.parent == Some(id)) {
                self.cancel(cx, child, true);
            }
        }
    }

    fn break_off(&mut self, cx: &mut Cx, call: CallId) {
        let error = match self.calls.get(call).is_some_and(|call| call.cancelled) {
            true => Error::cancelled(),
            false => Error::new(Code::AGAIN, "the stream was broken off because it was not being read"),
        };
        self.abandon(cx, call, error);
    }

    pub fn stop_calls_to(&mut self, cx: &mut Cx, peer: PeerId, how: StopCalls) {
        for call in cx.io.links[&peer].served.clone() {
            match &how {
                StopCalls::Cancel => self.cancel(cx, call, false),
                StopCalls::Abandon(error) => self.abandon(cx, call, error.clone()),
            }
        }
    }

    pub fn disconnect(&mut self, cx: &mut Cx, peer: PeerId, message: &str) {
        let Some(link) = cx.io.disconnect(peer) else { return };
        // Failing a listener hands the rest of its waterfall over, which must not be cancelled with it.
        for call in &link.served {
            self.end(cx, *call, Err(Error::new(Code::OUTCOME_UNKNOWN, message)));
        }
        self.cancel_orphans(cx, link.requests());
    }

    /// Cancels a peer's requests, except those that have been handed over to a stage. Its notifications
    /// go on, since it never meant to hear of them again.
    pub fn cancel_orphans(&mut self, cx: &mut Cx, requests: BTreeSet<CallId>) {
        for call in requests {
            if self.calls.get(call).is_some_and(|call| matches!(call.context.origin, Origin::Peer(..))) {
                self.cancel(cx, call, true);
            }
        }
    }

    pub fn tick(&mut self, cx: &mut Cx) {
        while let Some(call) = self.calls.pop_overdue(cx.io.now) {
            self.time_out(cx, call);
        }
        while let Some(call) = self.calls.next_stalled(cx.io, |peer| cx.supervisor.is_active(peer)) {
            self.break_off(cx, call);
        }
    }

    fn time_out(&mut self, cx: &mut Cx, id: CallId) {
        let Some(call) = self.calls.get(id) else { return };
        let outcome = match (&call.state, call.listener_timeout()) {
            (State::Sent(peer), Some(limit))
                if let Some(Process { entry, .. }) = cx.supervisor.process(*peer) =>
            {
                let message = format!(
                    "`{entry}` did not answer within {limit:?}; if it needs longer, raise its listener's `timeoutMs`"
                );
                return self.abandon(cx, id, Error::new(Code::LIMIT, message));
            }
            (State::Waiting(target, _), _) => Err(cx.supervisor.why_unreachable(target, &call.context.scope)),
            (State::Settling { .. }, _) => Ok(settled(cx, &call.context.scope, false)),
            _ => Err(Error::cancelled()),
        };
        self.end(cx, id, outcome);
    }
}

fn settled(cx: &Cx, scope: &str, settled: bool) -> Json {
    Json::of(&Settled { settled, revision: cx.supervisor.scopes().revision(scope) })
}
