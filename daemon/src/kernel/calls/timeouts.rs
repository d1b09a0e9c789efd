//! The deadline of a listener, and the news that one was skipped.
//!
//! A listener's clock measures silence. It stands still during `next`, during a `deadline/suspend`
//! beneath the listener, and while the listener's stream is paused. It starts afresh after each of
//! these, and with each item that the listener streams.

use dshd_protocol::{
    Code, Error, Event, Json, Result,
    kernel::{Level, ListenerSkipped},
};

use super::{
    CallId, Kernel, Time,
    calls::{Call, Context, Origin, State},
    effects::Slot,
};

/// How much of a listener's error is passed on.
const REASON_BYTES: usize = 500;

/// A longer time-out is as good as none, and could overflow the clock.
const LONGEST_MS: u64 = u32::MAX as u64;

pub(super) struct Clock {
    limit: Time,
    suspensions: usize,
}

impl Kernel {
    /// Gives a listener's call its deadline, which runs from when the call is sent.
    pub(super) fn set_clock(&mut self, hook: CallId, slot: &Slot) {
        let stated = slot.listener().and_then(|listener| listener.timeout_ms).filter(|_| slot.trusted);
        let limit = stated.map_or(self.timing.listener, |stated| Time::from_millis(stated.min(LONGEST_MS)));
        let clock = (!limit.is_zero()).then_some(Clock { limit, suspensions: 0 });
        self.calls.entry(hook).and_modify(|hook| hook.clock = clock);
    }

    /// A call that is not yet sent, or is cancelled, keeps the deadline that it has for that.
    pub(super) fn restart_clock(&mut self, hook: CallId) {
        if let Some(clock) = self.running_clock(hook) {
            let runs = clock.suspensions == 0 && !self.is_stream_paused(hook);
            self.set_deadline(hook, runs.then_some(clock.limit));
        }
    }

    /// Stops the clocks of `hooks` until `call` ends.
    pub(super) fn suspend_clocks(&mut self, call: CallId, hooks: Vec<CallId>) {
        for hook in &hooks {
            self.change_suspensions(*hook, |count| count + 1);
        }
        self.calls.entry(call).and_modify(|call| call.suspends = hooks);
    }

    /// `deadline/suspend`. Answers at once if no listener waits for its parent.
    pub(super) fn suspend_deadlines(&mut self, origin: Origin, context: Context) -> Result<Option<Json>> {
        if !matches!(origin, Origin::Peer(_, Some(_))) {
            return Err(Error::invalid("`deadline/suspend` cannot be a notification"));
        }
        let above = std::iter::successors(context.parent, |call| self.calls.get(call)?.context.parent);
        let hooks: Vec<CallId> = above.filter(|call| self.running_clock(*call).is_some()).collect();
        if hooks.is_empty() {
            return Ok(Some(Json::null()));
        }
        let call = self.begin(origin, context, State::Suspending, None, 0);
        self.suspend_clocks(call, hooks);
        Ok(None)
    }

    /// Ends the suspensions that an ended call was, or was the parent of.
    pub(super) fn end_suspensions(&mut self, ended: &Call) {
        for hook in &ended.suspends {
            self.change_suspensions(*hook, |count| count - 1);
        }
        for child in &ended.children {
            if self.calls.get(child).is_some_and(|child| matches!(child.state, State::Suspending)) {
                self.end(*child, Ok(Json::null()));
            }
        }
    }

    /// False if the deadline that has passed is not a listener's.
    pub(super) fn listener_timed_out(&mut self, hook: CallId) -> bool {
        let Some(limit) = self.running_clock(hook).map(|clock| clock.limit) else { return false };
        let State::Sent(peer) = self.calls[&hook].state else { return false };
        let entry = &self.processes[&peer].entry;
        let message = format!(
            "`{entry}` did not answer within {limit:?}; if it needs longer, raise its listener's `timeoutMs`"
        );
        self.abandon(hook, Error::new(Code::LIMIT, message));
        true
    }

    /// Logs that an event goes on without a listener, and tells the event's scope.
    pub(super) fn skip_listener(&mut self, context: &Context, slot: &Slot, event: &str, error: &Error) {
        let context = Context { caller: Some(slot.entry.clone()), ..context.clone() };
        self.log_in(&context, Level::Warn, format!("its listener of `{event}` was skipped: {error}"));
        self.announce_skip(&context, slot, event, &error.message);
    }

    /// Tells the scope of a listener that is left out because its entry cannot run. One that is
    /// still starting for the first time is no news.
    pub(super) fn announce_absence(&mut self, context: &Context, slot: &Slot, event: &str) {
        let is_down = |entry: &&super::Entry| !entry.awaited && (!entry.viable || entry.failure.is_some());
        if let Some(entry) = self.entries.get(&slot.entry).filter(is_down) {
            let reason = format!("it is not active: {}", self.condition(entry).1.unwrap_or_default());
            self.announce_skip(context, slot, event, &reason);
        }
    }

    /// An entry that the user has switched off is not missed. A reason may quote anything, so
    /// untrusted plugins do not hear it.
    fn announce_skip(&mut self, context: &Context, slot: &Slot, event: &str, reason: &str) {
        let Some(entry) = self.entries.get(&slot.entry).filter(|entry| entry.is_enabled()) else { return };
        let reason = &reason[..reason.floor_char_boundary(2 * REASON_BYTES)];
        let reason = self.mask_for(self.declared(entry)).apply(reason);
        let reason = reason[..reason.floor_char_boundary(REASON_BYTES)].to_owned();
        let skipped = ListenerSkipped { entry: slot.entry.to_string(), event: event.to_owned(), reason };
        let mut hearers = self.find_listeners(&context.scope, ListenerSkipped::NAME);
        hearers.retain(|hearer| hearer.trusted);
        for call in self.tell_listeners(&context.scope, hearers, &skipped) {
            self.resume(call);
        }
    }

    fn running_clock(&self, hook: CallId) -> Option<&Clock> {
        let call = self.calls.get(&hook)?;
        call.clock.as_ref().filter(|_| matches!(call.state, State::Sent(_)) && !call.cancelled)
    }

    fn change_suspensions(&mut self, hook: CallId, change: fn(usize) -> usize) {
        if let Some(clock) = self.calls.get_mut(&hook).and_then(|hook| hook.clock.as_mut()) {
            clock.suspensions = change(clock.suspensions);
            self.restart_clock(hook);
        }
    }
}
