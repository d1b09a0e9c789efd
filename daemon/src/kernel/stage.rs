//! The four modes of an event: which listeners run when, and what their answers mean.
//!
//! An `event/dispatch` is a *stage*, which runs the listeners. In a waterfall each `event/next` is a
//! further stage, which runs those that are left. A stage only decides; the router makes the calls.

use std::rc::Rc;

use dshd_protocol::{
    Code, Error, Id, Json, Result,
    kernel::{Dispatched, EventAction},
    manifest::Mode,
};
use foldhash::HashMap;
use indexmap::IndexMap;

use super::{
    effects::Slot,
    io::{CallId, PeerId},
};

/// What the stages of one event share.
pub struct Dispatch {
    pub event: String,
    pub mode: Mode,
    pub listeners: Vec<Slot>,
    /// Who runs a waterfall's action, and the id of its request.
    pub emitter: Option<(PeerId, Id)>,
    /// See `EventDispatch::guarded`.
    pub guarded: Vec<String>,
}

pub struct Stage {
    pub dispatch: Rc<Dispatch>,
    pub payload: Json,
    /// The stage whose listener began this one.
    pub outer: Option<CallId>,
    /// What has become of the running listener's `next`.
    pub next: Next,
    /// The listener whose turn is next.
    position: usize,
    /// The calls that it waits for, each with its listener's position. An action or a stage has none.
    running: HashMap<CallId, Option<usize>>,
    /// The answer of a serial event so far, or the first failure of a guard.
    outcome: Result<Json>,
}

#[derive(Default)]
pub enum Next {
    #[default]
    Unused,
    Running(CallId),
    Done(Result<Json>),
}

/// What a stage needs next.
pub enum Step {
    Wait,
    /// Call the listeners at these positions.
    Listeners(Vec<usize>),
    Action(PeerId, EventAction),
    End(Result<Json>),
    /// End, and cancel the inner stage, whose listener has not waited for it.
    EndEarly(Result<Json>, CallId),
    /// Wait for the inner stage, whose listener was skipped.
    TakeOver(CallId),
}

impl Stage {
    pub fn new(dispatch: Rc<Dispatch>, payload: Json) -> Self {
        let (outer, next, position, running) = Default::default();
        Self { dispatch, payload, outer, next, position, running, outcome: Ok(Json::null()) }
    }

    /// The stage that runs the rest of a waterfall when the listener in `call` sends `event/next`.
    /// `None` unless `call` is such a listener's.
    pub fn inner(&self, own: CallId, call: CallId, changes: &IndexMap<String, Json>) -> Result<Option<Self>> {
        let Dispatch { event, mode: Mode::Waterfall, listeners, guarded, .. } = &*self.dispatch else {
            return Ok(None);
        };
        let Some(&Some(position)) = self.running.get(&call) else { return Ok(None) };
        if !matches!(self.next, Next::Unused) {
            bail!(INVALID_PARAMS, "`event/next` may be called only once for an event");
        }
        let slot = &listeners[position];
        let writes = |slot: &Slot, field| slot.listener().is_some_and(|it| it.writes.contains(field));
        if let Some(field) = changes.keys().find(|field| !writes(slot, field)) {
            bail!(
                FORBIDDEN,
                "`{}` changed `{field}` of `{event}`; add it to the listener's `writes`",
                slot.entry
            );
        }
        let is_guarded = |field| {
            guarded.contains(field) || listeners.iter().any(|slot| slot.is_guard() && writes(slot, field))
        };
        if let Some(field) = changes.keys().find(|field| !slot.trusted && is_guarded(field)) {
            bail!(FORBIDDEN, "an untrusted plugin may not change `{field}`, which a guard writes");
        }
        let inner = Self::new(self.dispatch.clone(), changed(&self.payload, changes));
        Ok(Some(Self { outer: Some(own), position: position + 1, ..inner }))
    }

    pub fn wait_for(&mut self, call: CallId, position: Option<usize>) {
        self.running.insert(call, position);
    }

    pub fn advance(&mut self, cancelled: bool) -> Step {
        if !self.running.is_empty() {
            return Step::Wait;
        }
        if cancelled {
            return Step::End(Err(Error::cancelled()));
        }
        let Dispatch { mode, listeners, emitter, .. } = &*self.dispatch;
        // An answer ends a serial event for all but its guards.
        let answered = self.outcome.as_ref().is_ok_and(|answer| !answer.is_null());
        let left = (self.position..listeners.len()).filter(|at| !answered || listeners[*at].is_guard());
        let at_once = if matches!(mode, Mode::Emit | Mode::Parallel) { usize::MAX } else { 1 };
        let turn: Vec<usize> = left.take(at_once).collect();
        match (turn.last(), mode, emitter) {
            (Some(last), ..) => {
                (self.position, self.next) = (last + 1, Next::Unused);
                Step::Listeners(turn)
            }
            (None, Mode::Waterfall, Some((peer, call))) => {
                Step::Action(*peer, EventAction { call: call.clone(), payload: self.payload.clone() })
            }
            (None, ..) => Step::End(self.outcome.clone()),
        }
    }

    /// A call that the stage waited for has ended. Also returns its listener and error, if that is skipped.
    pub fn call_ended(
        &mut self,
        call: CallId,
        outcome: Result<Json>,
        cancelled: bool,
        is_enabled: impl Fn(&str) -> bool,
    ) -> (Step, Option<(Slot, Error)>) {
        let Some(position) = self.running.remove(&call).flatten() else { return (Step::End(outcome), None) };
        let Dispatch { event, mode, listeners, .. } = &*self.dispatch;
        let (slot, next, mut skipped) = (&listeners[position], std::mem::take(&mut self.next), None);
        // A guard that the user has switched off guards no more.
        let is_guard = slot.is_guard() && is_enabled(&slot.entry);
        // `None` if the event goes on as if the listener were not there.
        let verdict = match outcome {
            Ok(_) if !slot.trusted && listeners.iter().any(Slot::is_guard) => None,
            Err(error) if !is_guard && !cancelled => {
                let is_relayed = matches!(&next, Next::Done(Err(inner)) if inner.code == error.code);
                skipped = (!is_relayed).then(|| (slot.clone(), error));
                None
            }
            // The emitter's action has not begun, so the outcome of the event is known. The
            // cause goes along, for an emitter that would try again.
            Err(error) if error.is_interruption() && matches!(next, Next::Unused) => {
                let message = format!("a guard of `{event}` failed: {error}");
                Some(Err(Error::new(Code::UNAVAILABLE, message).with_data(&error)))
            }
            outcome => Some(outcome),
        };
        let step = match (*mode, verdict, next) {
            (Mode::Waterfall, Some(outcome), Next::Running(inner)) => Step::EndEarly(outcome, inner),
            (Mode::Waterfall, Some(outcome), _) | (Mode::Waterfall, None, Next::Done(outcome)) => {
                Step::End(outcome)
            }
            (Mode::Waterfall, None, Next::Running(inner)) => {
                self.wait_for(inner, None);
                Step::TakeOver(inner)
            }
            (Mode::Serial, Some(Err(error)), _) => Step::End(Err(error)),
            (Mode::Serial, Some(Ok(answer)), _) if is_guard && !answer.is_null() => Step::End(Ok(answer)),
            (mode, verdict, _) => {
                match verdict {
                    Some(Ok(answer)) if mode != Mode::Serial || answer.is_null() => {}
                    Some(outcome) if self.outcome.is_ok() => self.outcome = outcome,
                    _ => {}
                }
                self.advance(cancelled)
            }
        };
        (step, skipped)
    }

    /// The answer for whoever began the stage.
    pub fn answer(&self, result: Json) -> Json {
        if self.outer.is_some() { result } else { Json::of(&Dispatched { heard: true, result }) }
    }

    /// Whether a listener that gives this answer replaces or changes the answer of the rest.
    pub fn is_overridden_by(&self, answer: &Json) -> bool {
        let tree = |json: &Json| json.parse::<serde_json::Value>().ok();
        self.running.values().all(Option::is_some)
            && match (self.dispatch.mode, &self.next) {
                (Mode::Waterfall, Next::Done(Ok(inner))) => inner != answer && tree(inner) != tree(answer),
                (Mode::Waterfall, _) => true,
                (mode, _) => mode == Mode::Serial && !answer.is_null(),
            }
    }
}

fn changed(payload: &Json, changes: &IndexMap<String, Json>) -> Json {
    let Some(fields) = payload.fields().filter(|_| !changes.is_empty()) else { return payload.clone() };
    let mut fields: IndexMap<String, Json> =
        fields.into_iter().map(|(name, raw)| (name, raw.into())).collect();
    fields.extend(changes.clone());
    Json::of(&fields)
}

#[cfg(test)]
mod tests {
    use dshd_protocol::manifest::{Effect, Listener};

    use super::*;

    /// Each word is a listener's answer, or `fail`. A guard's begins with `!`.
    fn run(mode: Mode, listeners: &str) -> String {
        let words: Vec<&str> = listeners.split(' ').collect();
        let slot = |word: &&str| {
            let effect =
                Rc::new(Effect::Listen(Listener { guard: word.starts_with('!'), ..Listener::default() }));
            Slot { entry: "entry".into(), effect, trusted: true }
        };
        let (listeners, emitter) =
            (words.iter().map(slot).collect(), Some((PeerId::Client(1), Id::Number(1))));
        let mut stage = Stage::new(
            Rc::new(Dispatch { event: "event".into(), mode, listeners, emitter, guarded: Vec::new() }),
            Json::null(),
        );
        let mut step = stage.advance(false);
        while let Step::Listeners(positions) = &step {
            positions.iter().for_each(|at| stage.wait_for(*at as CallId, Some(*at)));
            for at in positions.clone() {
                let outcome = serde_json::from_str(words[at].trim_start_matches('!')).map_err(Error::failed);
                step = stage.call_ended(at as CallId, outcome, false, |_| true).0;
            }
        }
        match step {
            Step::End(outcome) => outcome.map_or("fail".into(), |answer| answer.text().to_owned()),
            Step::Action(..) => "action".into(),
            _ => panic!("the stage waits for nothing"),
        }
    }

    #[test]
    fn a_listener_that_fails_is_skipped_and_a_guard_never_is() {
        for (mode, listeners, expected) in [
            (Mode::Serial, "null fail 1 2", "1"),
            (Mode::Serial, "1 !null", "1"),
            (Mode::Serial, "1 !2", "2"),
            (Mode::Serial, "1 !fail", "fail"),
            (Mode::Parallel, "1 fail !2", "null"),
            (Mode::Parallel, "!fail 1", "fail"),
            (Mode::Waterfall, "fail fail", "action"),
            (Mode::Waterfall, "fail 1", "1"),
            (Mode::Waterfall, "!fail 1", "fail"),
        ] {
            assert_eq!(run(mode, listeners), expected, "{mode:?}: {listeners}");
        }
    }
}
