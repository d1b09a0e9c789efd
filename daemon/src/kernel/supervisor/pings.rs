//! When plugins are pinged. An idle daemon pings ever more seldom, so that the machine can sleep.

use crate::kernel::io::{Io, Time};

/// After this many periods with no call, pings slow down, to at least one in `MAX_SLOWDOWN` periods.
const IDLE_PERIODS: u32 = 3;
const MAX_SLOWDOWN: u32 = 30;

#[derive(Default)]
pub struct Pings {
    next: Time,
    last_call: Time,
    /// `next` was put off, since nothing is happening.
    slowed: bool,
}

impl Pings {
    pub fn next_deadline(&self, now: Time) -> Time {
        self.next.max(now)
    }

    pub fn period_changed(&mut self, io: &Io) {
        self.next = self.next.min(io.now + io.timing.ping);
    }

    /// A call makes slowed pings due at once. True if it did.
    pub fn call_began(&mut self, now: Time) -> bool {
        self.last_call = now;
        if self.slowed {
            self.next = now;
        }
        self.slowed
    }

    /// Whether to ping now. They are put off only if `may_slow`.
    pub fn take_due(&mut self, io: &Io, may_slow: bool) -> bool {
        if io.now < self.next {
            return false;
        }
        let (period, idle) = (io.timing.ping, io.now.saturating_sub(self.last_call));
        self.slowed = !self.slowed && may_slow && idle >= period * IDLE_PERIODS;
        self.next = io.now + if self.slowed { idle.min(period * MAX_SLOWDOWN) } else { period };
        !self.slowed
    }
}
