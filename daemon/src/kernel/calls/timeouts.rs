//! The deadlines of calls, and the time-out of a listener.
//!
//! A listener's time-out measures silence. It is stopped during `next`, during a `deadline/suspend`
//! beneath the listener, and while the listener's stream is paused. It starts again after each of
//! these, and with each item that the listener streams.

use super::{Call, Calls};
use crate::kernel::{
    effects::Slot,
    io::{CallId, Io, Time},
};

/// A longer time-out is as good as none, and could overflow the clock.
const LONGEST_MS: u64 = u32::MAX as u64;

impl Call {
    /// `None` also for a call that is not yet sent or is cancelled, which has a deadline for that instead.
    pub fn listener_timeout(&self) -> Option<Time> {
        self.timers.timeout.filter(|_| self.callee().is_some() && !self.cancelled)
    }
}

impl Calls {
    pub fn next_deadline(&self) -> Option<Time> {
        let stalls = self.blocked.values().map(|(_, time)| *time);
        stalls.chain(self.deadlines.first().map(|(time, _)| *time)).min()
    }

    pub fn pop_overdue(&mut self, now: Time) -> Option<CallId> {
        self.deadlines.first().filter(|(time, _)| *time <= now)?;
        self.deadlines.pop_first().map(|(_, call)| call)
    }

    pub fn set_deadline(&mut self, io: &Io, id: CallId, limit: Option<Time>) {
        let Some(call) = self.open.get_mut(&id) else { return };
        call.timers.set_deadline(&mut self.deadlines, id, limit.map(|limit| io.now + limit));
    }

    /// Gives a listener's call its time-out, which runs from when the call is sent.
    pub fn set_timeout(&mut self, io: &Io, id: CallId, slot: &Slot) {
        let stated = slot.listener().and_then(|listener| listener.timeout_ms).filter(|_| slot.trusted);
        let limit = stated.map_or(io.timing.listener, |stated| Time::from_millis(stated.min(LONGEST_MS)));
        self.open.entry(id).and_modify(|call| call.timers.timeout = (!limit.is_zero()).then_some(limit));
    }

    pub fn restart_timeout(&mut self, io: &Io, id: CallId) {
        if let Some(call) = self.get(id)
            && let Some(limit) = call.listener_timeout()
        {
            let runs = call.timers.suspensions == 0 && !self.paused.contains_key(&id);
            self.set_deadline(io, id, runs.then_some(limit));
        }
    }

    /// Stops the time-outs of `listeners` until the call `id` ends.
    pub fn suspend_timeouts(&mut self, io: &Io, id: CallId, listeners: Vec<CallId>) {
        for listener in &listeners {
            self.open.entry(*listener).and_modify(|call| call.timers.suspensions += 1);
            self.restart_timeout(io, *listener);
        }
        self.open.entry(id).and_modify(|call| call.timers.suspends = listeners);
    }

    pub(super) fn end_suspensions(&mut self, io: &Io, ended: &Call) {
        for listener in &ended.timers.suspends {
            self.open.entry(*listener).and_modify(|call| call.timers.suspensions -= 1);
            self.restart_timeout(io, *listener);
        }
    }
}
