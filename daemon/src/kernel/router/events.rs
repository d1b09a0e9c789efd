//! Makes the calls that an event's stages ask for, and reports the listeners that were skipped.

use std::rc::Rc;

use dshd_protocol::{
    Error, Event, Json, Method, Result,
    kernel::{Dispatched, EventAction, EventDispatch, EventHandle, EventNext, Level, ListenerSkipped},
    manifest::Mode,
};

use super::{Cx, Router};
use crate::kernel::{
    calls::{Call, Context, Origin, State},
    effects::{Slot, Target},
    io::{CallId, Io, Name},
    stage::{Dispatch, Next, Stage, Step},
};

/// How much of a listener's error is passed on.
const REASON_BYTES: usize = 500;

impl Router {
    /// Answers at once if nobody listens.
    pub fn dispatch(&mut self, cx: &mut Cx, context: Context, event: EventDispatch) -> Result<Option<Json>> {
        // The reading of a manifest has a deadline of its own, so this wait needs none.
        if cx.supervisor.holds_events(&context.scope) {
            self.calls.park(cx.io, context, State::Held(Box::new(event)), None);
            return Ok(None);
        }
        let EventDispatch { event, mode, payload, watch, guarded } = event;
        let found = cx.supervisor.listeners(&context.scope, &event).into_iter();
        let (listeners, absent): (Vec<Slot>, Vec<Slot>) =
            found.partition(|slot| slot.is_guard() || cx.supervisor.is_listening(&slot.entry));
        for slot in absent {
            if let Some(why) = cx.supervisor.why_down(&slot.entry) {
                self.announce_skip(cx, &context.scope, &slot, &event, &format!("it is not active: {why}"));
            }
        }
        if listeners.is_empty() {
            if let (Origin::Peer(peer, _), true) = (context.origin, watch) {
                cx.io.note_told_no_listeners(peer);
            }
            return Ok(Some(Json::of(&Dispatched { heard: false, result: Json::null() })));
        }
        let emitter = match &context.origin {
            Origin::Peer(peer, Some(id)) => Some((*peer, id.clone())),
            _ if mode == Mode::Waterfall => bail!(INVALID_PARAMS, "a waterfall cannot be a notification"),
            _ => None,
        };
        let stage = Stage::new(Rc::new(Dispatch { event, mode, listeners, emitter, guarded }), payload);
        let id = self.calls.begin(cx.io, context, State::Stage(Box::new(stage)));
        self.advance(cx, id);
        Ok(None)
    }

    /// Dispatches the events that no longer have to wait for a manifest.
    pub(super) fn release_events(&mut self, cx: &mut Cx) {
        for id in self.calls.parked(|state| matches!(state, State::Held(_))) {
            if self.calls.get(id).is_some_and(|call| !cx.supervisor.holds_events(&call.context.scope))
                && let Some(call) = self.calls.remove(cx.io, id)
            {
                call.release(cx.io);
                if let State::Held(event) = call.state
                    && let Some(outcome) = self.dispatch(cx, call.context.clone(), *event).transpose()
                {
                    cx.reply(&call.context, outcome);
                }
            }
        }
    }

    /// A listener of a waterfall runs the rest.
    pub fn next(&mut self, cx: &mut Cx, context: Context, EventNext { changes }: EventNext) -> Result<()> {
        let misplaced =
            || Error::invalid("`event/next` needs an open `event/handle` of a waterfall as its parent");
        let (listener, call) = self.calls.ancestry(context.parent).next().ok_or_else(misplaced)?;
        let Origin::Stage(outer) = call.context.origin else { return Err(misplaced()) };
        let Some(Call { state: State::Stage(stage), context: emitter, .. }) = self.calls.get(outer) else {
            return Err(misplaced());
        };
        let inner = stage.inner(outer, listener, &changes)?.ok_or_else(misplaced)?;
        // The rest runs in the emitter's context, whatever the listener asks for.
        let context = Context { origin: context.origin, parent: Some(listener), ..emitter.clone() };
        if let Some(span) = self.calls.get_mut(listener).and_then(|call| call.span.as_mut()) {
            span.changes = changes.into_keys().collect();
        }
        let inner = self.calls.begin(cx.io, context, State::Stage(Box::new(inner)));
        self.update_stage(outer, |stage| stage.next = Next::Running(inner));
        self.calls.suspend_timeouts(cx.io, inner, vec![listener]);
        self.advance(cx, inner);
        Ok(())
    }

    /// `deadline/suspend`. Answers at once if no listener waits for its parent.
    pub(super) fn suspend_timeouts(&mut self, io: &mut Io, context: Context) -> Result<Option<Json>> {
        if !matches!(context.origin, Origin::Peer(_, Some(_))) {
            bail!(INVALID_PARAMS, "`deadline/suspend` cannot be a notification");
        }
        let above = self.calls.ancestry(context.parent);
        let listeners: Vec<CallId> =
            above.filter_map(|(id, call)| call.listener_timeout().map(|_| id)).collect();
        if listeners.is_empty() {
            return Ok(Some(Json::null()));
        }
        let call = self.calls.begin(io, context, State::Suspending);
        self.calls.suspend_timeouts(io, call, listeners);
        Ok(None)
    }

    fn advance(&mut self, cx: &mut Cx, id: CallId) {
        if let Some(Call { state: State::Stage(stage), cancelled, .. }) = self.calls.get_mut(id) {
            let step = stage.advance(*cancelled);
            self.take_step(cx, id, step);
        }
    }

    /// A call that the stage `id` waited for has ended.
    pub(super) fn listener_ended(&mut self, cx: &mut Cx, id: CallId, call: CallId, outcome: Result<Json>) {
        let Some(Call { state: State::Stage(stage), context, cancelled, .. }) = self.calls.get_mut(id) else {
            return;
        };
        let (step, skipped) = stage.call_ended(call, outcome, *cancelled, |id| cx.supervisor.is_enabled(id));
        if let Some((slot, error)) = skipped {
            let event = stage.dispatch.event.clone();
            let context = Context { caller: Some(slot.entry.clone()), ..context.clone() };
            context.log(cx.io, Level::Warn, format!("its listener of `{event}` was skipped: {error}"));
            self.announce_skip(cx, &context.scope, &slot, &event, &error.message);
        }
        self.take_step(cx, id, step);
    }

    fn take_step(&mut self, cx: &mut Cx, id: CallId, step: Step) {
        let Some(Call { state: State::Stage(stage), context, .. }) = self.calls.get(id) else { return };
        let inner_context = || Context { origin: Origin::Stage(id), parent: Some(id), ..context.clone() };
        match step {
            Step::Wait => {}
            Step::Listeners(positions) => {
                let (dispatch, payload, context) =
                    (stage.dispatch.clone(), stage.payload.clone(), inner_context());
                let (mut calls, mut waits) = (Vec::new(), false);
                for position in positions {
                    let slot = &dispatch.listeners[position];
                    let awaited = dispatch.mode != Mode::Emit || slot.is_guard();
                    let origin = if awaited { Origin::Stage(id) } else { Origin::Unawaited };
                    let params = handle(&dispatch.event, dispatch.mode, slot, payload.clone());
                    let context = Context { origin, ..context.clone() };
                    let call = self.park(cx.io, context, Target::Listener(slot.clone()), params);
                    if awaited {
                        self.calls.set_timeout(cx.io, call, slot);
                        self.update_stage(id, |stage| stage.wait_for(call, Some(position)));
                    }
                    waits |= awaited;
                    calls.push(call);
                }
                calls.into_iter().for_each(|call| self.resume(cx, call));
                if !waits {
                    self.advance(cx, id);
                }
            }
            Step::Action(peer, params) => {
                let call = self.calls.begin(cx.io, inner_context(), State::Action(stage.dispatch.clone()));
                self.update_stage(id, |stage| stage.wait_for(call, None));
                self.deliver(cx, call, peer, EventAction::NAME.to_owned(), Json::of(&params));
            }
            Step::End(outcome) => self.end(cx, id, outcome),
            Step::EndEarly(outcome, inner) => {
                self.end(cx, id, outcome);
                self.cancel(cx, inner, false);
            }
            Step::TakeOver(inner) => {
                if let Some(listener) = self.calls.hand_over(cx.io, inner, id) {
                    cx.reply(&listener, Err(Error::cancelled()));
                    self.calls.set_paused(cx.io, inner, false);
                }
            }
        }
    }

    fn update_stage(&mut self, id: CallId, update: impl FnOnce(&mut Stage)) {
        if let Some(stage) = self.calls.stage_mut(id) {
            update(stage);
        }
    }

    /// Emits one of the kernel's own events.
    pub fn announce<E: Event>(&mut self, cx: &mut Cx, scope: &Name, event: E) {
        let listeners = cx.supervisor.listeners(scope, E::NAME);
        cx.io.needs_reconcile |= !self.park_all(cx, scope, listeners, &event).is_empty();
    }

    /// An entry that the user has switched off is not reported. A reason may quote anything, so
    /// untrusted plugins are not sent it.
    fn announce_skip(&mut self, cx: &mut Cx, scope: &Name, slot: &Slot, event: &str, reason: &str) {
        if !cx.supervisor.is_enabled(&slot.entry) {
            return;
        }
        let mut reason =
            cx.supervisor.masked_for(&slot.entry, &reason[..reason.floor_char_boundary(2 * REASON_BYTES)]);
        reason.truncate(reason.floor_char_boundary(REASON_BYTES));
        let skipped = ListenerSkipped { entry: slot.entry.to_string(), event: event.to_owned(), reason };
        let mut listeners = cx.supervisor.listeners(scope, ListenerSkipped::NAME);
        listeners.retain(|slot| slot.trusted);
        self.park_all(cx, scope, listeners, &skipped).into_iter().for_each(|call| self.resume(cx, call));
    }

    /// A plugin with no process keeps no state, so it is not started for these.
    fn park_all<E: Event>(
        &mut self,
        cx: &mut Cx,
        scope: &Name,
        mut slots: Vec<Slot>,
        event: &E,
    ) -> Vec<CallId> {
        slots.retain(|slot| cx.supervisor.is_running(&slot.entry) && !cx.supervisor.is_stopping());
        let park = |slot| {
            let params = handle(E::NAME, Mode::Emit, &slot, Json::of(event));
            self.park(cx.io, Context::new(Origin::Unawaited, scope.clone()), Target::Listener(slot), params)
        };
        slots.into_iter().map(park).collect()
    }
}

fn handle(event: &str, mode: Mode, slot: &Slot, payload: Json) -> Json {
    let listener = slot.listener_name().to_owned();
    Json::of(&EventHandle { event: event.to_owned(), mode, listener, payload })
}
