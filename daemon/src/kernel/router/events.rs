//! The four modes of an event.
//!
//! An `event/dispatch` is a stage, which runs the listeners. In a waterfall each `event/next` is a
//! further stage, which runs those that are left.

use std::rc::Rc;

use dshd_protocol::{
    Code, Error, Event, Id, Json, Method, Result,
    kernel::{Dispatched, EventAction, EventDispatch, EventHandle, EventNext},
    manifest::Mode,
};
use foldhash::HashMap;
use indexmap::IndexMap;

use super::{
    CallId, Kernel, Name, PeerId,
    calls::{Call, Context, Origin, State},
    effects::Slot,
    route::Target,
};
use crate::logs::SpanKind;

/// What the stages of one event share.
struct Flow {
    event: String,
    mode: Mode,
    listeners: Vec<Slot>,
    /// Who runs a waterfall's action, and the id of its dispatch.
    emitter: Option<(PeerId, Id)>,
}

pub(super) struct Stage {
    flow: Rc<Flow>,
    payload: Json,
    /// The listener whose turn is next.
    position: usize,
    /// The calls that it waits for, each with its listener's position. An action or a stage has none.
    running: HashMap<CallId, Option<usize>>,
    /// The stage whose listener began this one.
    outer: Option<CallId>,
    /// What has become of the running listener's `next`.
    next: Next,
    /// The answer of a serial event so far, or the first failure of a guard.
    outcome: Result<Json>,
}

#[derive(Default)]
enum Next {
    #[default]
    Unused,
    Running(CallId),
    Done(Result<Json>),
}

impl Kernel {
    /// Answers at once if nobody listens.
    pub(super) fn dispatch(
        &mut self,
        origin: Origin,
        context: Context,
        event: EventDispatch,
    ) -> Result<Option<Json>> {
        let EventDispatch { event, mode, payload, watch } = event;
        let found = self.find_listeners(&context.scope, &event).into_iter();
        let (listeners, absent): (Vec<Slot>, Vec<Slot>) =
            found.partition(|slot| slot.is_guard() || self.is_hearing(slot));
        absent.iter().for_each(|slot| self.announce_absence(&context, slot, &event));
        if listeners.is_empty() {
            self.told_no_listeners.extend(origin.peer().filter(|_| watch));
            return Ok(Some(Json::of(&Dispatched { heard: false, result: Json::null() })));
        }
        let emitter = match &origin {
            Origin::Peer(peer, Some(id)) => Some((*peer, id.clone())),
            _ if mode == Mode::Waterfall => {
                return Err(Error::invalid("a waterfall cannot be a notification"));
            }
            _ => None,
        };
        let flow = Rc::new(Flow { event, mode, listeners, emitter });
        let stage = self.begin_stage(origin, context, flow, payload, 0, None);
        self.advance(stage);
        Ok(None)
    }

    /// An observer that has never been up, or will not be again, is not waited for.
    fn is_hearing(&self, slot: &Slot) -> bool {
        self.entries.get(&slot.entry).is_some_and(|entry| entry.listed || self.is_running(&slot.entry))
    }

    fn is_running(&self, entry: &str) -> bool {
        let process = self.entries.get(entry).and_then(|entry| self.processes.get(&entry.current?));
        process.is_some_and(|process| process.takes_calls())
    }

    /// Emits one of the kernel's own events. A plugin with no process keeps nothing, and need not hear.
    pub(super) fn announce<E: Event>(&mut self, scope: Name, event: E) {
        let listeners = self.find_listeners(&scope, E::NAME);
        self.needs_reconcile |= !self.tell_listeners(&scope, listeners, &event).is_empty();
    }

    /// Returns the calls, which are parked.
    pub(super) fn tell_listeners<E: Event>(
        &mut self,
        scope: &Name,
        mut slots: Vec<Slot>,
        event: &E,
    ) -> Vec<CallId> {
        slots.retain(|slot| self.is_running(&slot.entry) && !self.stopping);
        let tell = |slot| {
            let params = handle(E::NAME, Mode::Emit, &slot, Json::of(event));
            self.park(Origin::Unawaited, Context::within(scope.clone()), Target::Listener(slot), params)
        };
        slots.into_iter().map(tell).collect()
    }

    /// A listener of a waterfall runs the rest.
    pub(super) fn next(
        &mut self,
        origin: Origin,
        context: Context,
        EventNext { changes }: EventNext,
    ) -> Result<()> {
        let misplaced =
            || Error::invalid("`event/next` needs an open `event/handle` of a waterfall as its parent");
        let hook = context.parent.ok_or_else(misplaced)?;
        let Origin::Stage(outer) = self.calls[&hook].origin else { return Err(misplaced()) };
        let stage =
            self.stage_mut(outer).filter(|stage| stage.flow.mode == Mode::Waterfall).ok_or_else(misplaced)?;
        let position = stage.running.get(&hook).copied().flatten().ok_or_else(misplaced)?;
        if !matches!(stage.next, Next::Unused) {
            return Err(Error::invalid("`event/next` may be called only once for an event"));
        }
        let (flow, slot) = (stage.flow.clone(), &stage.flow.listeners[position]);
        let is_declared =
            |field: &&String| slot.listener().is_some_and(|listener| listener.writes.contains(field));
        if let Some(field) = changes.keys().find(|field| !is_declared(field)) {
            let message = format!(
                "`{}` changed `{field}` of `{}`; add it to the listener's `writes`",
                slot.entry, flow.event
            );
            return Err(Error::new(Code::FORBIDDEN, message));
        }
        let guards = || flow.listeners.iter().filter(|slot| slot.is_guard()).filter_map(Slot::listener);
        let is_guarded = |field: &&String| guards().any(|guard| guard.writes.contains(field));
        if let Some(field) = changes.keys().find(|field| !slot.trusted && is_guarded(field)) {
            let message = format!("an untrusted plugin may not change `{field}`, which a guard writes");
            return Err(Error::new(Code::FORBIDDEN, message));
        }
        let payload = changed(&stage.payload, &changes);
        if let Some(span) = self.calls.get_mut(&hook).and_then(|hook| hook.span.as_mut()) {
            span.changes = changes.into_keys().collect();
        }
        // The rest runs as the emitter's, wherever the listener would have it.
        let context = Context { parent: Some(hook), ..self.calls[&outer].context.clone() };
        let inner = self.begin_stage(origin, context, flow, payload, position + 1, Some(outer));
        self.stage_mut(outer).into_iter().for_each(|stage| stage.next = Next::Running(inner));
        self.suspend_clocks(inner, vec![hook]);
        self.advance(inner);
        Ok(())
    }

    fn begin_stage(
        &mut self,
        origin: Origin,
        context: Context,
        flow: Rc<Flow>,
        payload: Json,
        position: usize,
        outer: Option<CallId>,
    ) -> CallId {
        let (bytes, span) =
            (payload.text().len(), outer.is_none().then_some((SpanKind::Dispatch, flow.event.as_str())));
        let (running, next, outcome) = (HashMap::default(), Next::Unused, Ok(Json::null()));
        let stage = Stage { flow: flow.clone(), payload, position, running, outer, next, outcome };
        self.begin(origin, context, State::Stage(Box::new(stage)), span, bytes)
    }

    /// Starts what the stage has to run next, or ends it.
    fn advance(&mut self, id: CallId) {
        let Some(Call { state: State::Stage(stage), context, cancelled, .. }) = self.calls.get_mut(&id)
        else {
            return;
        };
        if !stage.running.is_empty() {
            return;
        }
        if *cancelled {
            return self.end(id, Err(Error::cancelled()));
        }
        let (flow, payload) = (stage.flow.clone(), stage.payload.clone());
        let context = Context { parent: Some(id), ..context.clone() };
        // An answer ends a serial event for all but its guards.
        let answered = stage.outcome.as_ref().is_ok_and(|answer| !answer.is_null());
        let left =
            (stage.position..flow.listeners.len()).filter(|at| !answered || flow.listeners[*at].is_guard());
        let at_once = if matches!(flow.mode, Mode::Emit | Mode::Parallel) { usize::MAX } else { 1 };
        let turn: Vec<usize> = left.take(at_once).collect();
        let Some(last) = turn.last() else {
            let outcome = stage.outcome.clone();
            return match flow.emitter.clone().filter(|_| flow.mode == Mode::Waterfall) {
                Some((peer, call)) => {
                    let span = Some((SpanKind::Action, flow.event.as_str()));
                    let action = self.begin(Origin::Stage(id), context, State::Asked, span, 0);
                    self.await_in(id, action, None);
                    self.deliver(
                        action,
                        peer,
                        EventAction::NAME.to_owned(),
                        Json::of(&EventAction { call, payload }),
                    );
                }
                None => self.end(id, outcome),
            };
        };
        (stage.position, stage.next) = (last + 1, Next::Unused);
        let (mut hooks, mut waits) = (Vec::new(), false);
        for position in turn {
            let slot = flow.listeners[position].clone();
            let awaited = flow.mode != Mode::Emit || slot.is_guard();
            let origin = if awaited { Origin::Stage(id) } else { Origin::Unawaited };
            let params = handle(&flow.event, flow.mode, &slot, payload.clone());
            let hook = self.park(origin, context.clone(), Target::Listener(slot.clone()), params);
            if awaited {
                self.set_clock(hook, &slot);
                self.await_in(id, hook, Some(position));
            }
            waits |= awaited;
            hooks.push(hook);
        }
        hooks.into_iter().for_each(|hook| self.resume(hook));
        if !waits {
            self.advance(id);
        }
    }

    /// A call that the stage `id` waited for has ended.
    pub(super) fn hook_ended(&mut self, id: CallId, hook: CallId, outcome: Result<Json>) {
        let Some(Call { state: State::Stage(stage), context, cancelled, .. }) = self.calls.get_mut(&id)
        else {
            return;
        };
        let Some(position) = stage.running.remove(&hook).flatten() else { return self.end(id, outcome) };
        let (flow, next) = (stage.flow.clone(), std::mem::take(&mut stage.next));
        let slot = &flow.listeners[position];
        let (context, cancelled) = (context.clone(), *cancelled);

        // A guard that the user has switched off guards no more.
        let binds = slot.is_guard() && self.entries.get(&slot.entry).is_some_and(|entry| entry.is_enabled());
        let muted = !slot.trusted && flow.listeners.iter().any(Slot::is_guard);
        let relayed =
            matches!((&next, &outcome), (Next::Done(Err(inner)), Err(outer)) if inner.code == outer.code);
        let verdict = match outcome {
            Ok(_) if muted => None,
            Err(error) if !binds && !relayed && !cancelled => {
                self.skip_listener(&context, slot, &flow.event, &error);
                None
            }
            Err(_) if !binds && !cancelled => None,
            // The emitter's action has not begun, so the outcome of the event is known. The
            // cause goes along, for an emitter that would try again.
            Err(error) if error.is_interruption() && matches!(next, Next::Unused) => {
                let message = format!("a guard of `{}` failed: {error}", flow.event);
                Some(Err(Error::new(Code::UNAVAILABLE, message).with_data(&error)))
            }
            outcome => Some(outcome),
        };
        match (flow.mode, verdict, next) {
            (Mode::Waterfall, Some(outcome), Next::Running(rest)) => {
                self.end(id, outcome);
                self.cancel(rest, false);
            }
            (Mode::Waterfall, Some(outcome), _) | (Mode::Waterfall, None, Next::Done(outcome)) => {
                self.end(id, outcome)
            }
            (Mode::Waterfall, None, Next::Running(rest)) => {
                self.await_in(id, rest, None);
                self.hand_over(rest, id);
            }
            (Mode::Serial, Some(Err(error)), _) => self.end(id, Err(error)),
            (Mode::Serial, Some(Ok(answer)), _) if binds && !answer.is_null() => self.end(id, Ok(answer)),
            (mode, verdict, _) => {
                let counts = |outcome: &Result<Json>| {
                    outcome.as_ref().map_or(true, |a| mode == Mode::Serial && !a.is_null())
                };
                if let Some((stage, outcome)) = self.stage_mut(id).zip(verdict.filter(counts)) {
                    stage.outcome = stage.outcome.clone().and(outcome);
                }
                self.advance(id);
            }
        }
    }

    /// Returns the answer for whoever began the stage.
    pub(super) fn stage_ended(&mut self, stage: &Stage, outcome: Result<Json>) -> Result<Json> {
        let Some(outer) = stage.outer else {
            return outcome.map(|result| Json::of(&Dispatched { heard: true, result }));
        };
        self.stage_mut(outer).into_iter().for_each(|outer| outer.next = Next::Done(outcome.clone()));
        outcome
    }

    /// Whether the call was a listener's, and gave an answer other than that of the rest.
    pub(super) fn answers_in_place(&self, hook: &Call, outcome: &Result<Json>) -> bool {
        let (Origin::Stage(stage), Ok(answer)) = (&hook.origin, outcome) else { return false };
        let Some(Call { state: State::Stage(stage), .. }) = self.calls.get(stage) else { return false };
        let is_listener = stage.running.values().all(Option::is_some);
        let tree = |json: &Json| json.parse::<serde_json::Value>().ok();
        is_listener
            && match (stage.flow.mode, &stage.next) {
                (Mode::Waterfall, Next::Done(Ok(inner))) => inner != answer && tree(inner) != tree(answer),
                (Mode::Waterfall, _) => true,
                (mode, _) => mode == Mode::Serial && !answer.is_null(),
            }
    }

    fn await_in(&mut self, stage: CallId, call: CallId, position: Option<usize>) {
        self.stage_mut(stage).into_iter().for_each(|stage| _ = stage.running.insert(call, position));
    }

    fn stage_mut(&mut self, id: CallId) -> Option<&mut Stage> {
        match &mut self.calls.get_mut(&id)?.state {
            State::Stage(stage) => Some(stage),
            _ => None,
        }
    }
}

fn handle(event: &str, mode: Mode, slot: &Slot, payload: Json) -> Json {
    let listener = slot.listener().map(|listener| listener.name.clone()).unwrap_or_default();
    Json::of(&EventHandle { event: event.to_owned(), mode, listener, payload })
}

fn changed(payload: &Json, changes: &IndexMap<String, Json>) -> Json {
    let Some(fields) = payload.fields().filter(|_| !changes.is_empty()) else { return payload.clone() };
    let mut fields: IndexMap<String, Json> =
        fields.into_iter().map(|(name, raw)| (name, raw.into())).collect();
    fields.extend(changes.clone());
    Json::of(&fields)
}
