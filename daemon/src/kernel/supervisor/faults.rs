//! Processes that die, hang or refuse, and what that costs their entries.

use std::rc::Rc;

use dshd_protocol::kernel::{Level, Ping};

use super::{
    Action, Kernel, PeerId, Spec, Time,
    entry::{Failure, Version},
    process::Phase,
};

/// For how many periods a ping may go unanswered. With one, a daemon that was itself stopped for a
/// while would kill plugins whose answers it had yet to read.
const SILENT_PERIODS: u32 = 2;

/// After this many periods with no call, pings come ever more seldom, down to one in `MAX_PING_SLOWDOWN`.
const IDLE_PERIODS: u32 = 3;
const MAX_PING_SLOWDOWN: u32 = 30;

/// In units of the backoff, the wait before each new try during a shortage.
const SHORTAGE_BACKOFFS: u32 = 20;

/// How the C library, Node, Python, Rust and SQLite say that descriptors, memory, processes or disk ran out.
const SHORTAGES: [&str; 11] = [
    "too many open files",
    "cannot allocate memory",
    "resource temporarily unavailable",
    "no space left on device",
    "disk quota exceeded",
    "disk is full",
    "out of memory",
    "memory allocation of",
    "memoryerror",
    "emfile",
    "enospc",
];

/// Whether an error is the machine's and may pass. A plugin's last words are all that is known of its death.
pub fn is_shortage(error: &str) -> bool {
    let error = error.to_lowercase();
    SHORTAGES.iter().any(|sign| error.contains(sign))
}

/// Another try for a version that was given up.
pub(super) struct Revival {
    pub at: Time,
    version: Version,
    /// The entry's spec at the time. An edit since makes the try needless.
    spec: Rc<Spec>,
}

impl Kernel {
    /// Ends a process that misbehaves.
    pub(super) fn fault(&mut self, peer: PeerId, why: String) {
        if self.processes.get(&peer).is_some_and(|process| process.phase < Phase::Terminated) {
            self.blame(peer, why, false);
            self.terminate(peer);
        }
    }

    pub(super) fn spawn_failed(&mut self, peer: PeerId, why: String) {
        self.blame(peer, why.clone(), true);
        self.process_mut(peer).phase = Phase::Killed;
        self.gone(peer, why);
    }

    pub(super) fn gone(&mut self, peer: PeerId, how: String) {
        let Some(process) = self.processes.get(&peer) else {
            return self.disconnect(peer, "the client left");
        };
        let message = format!("`{}` ended before it answered, so the outcome is unknown", process.entry);
        if process.phase < Phase::ShuttingDown {
            self.blame(peer, how, false);
        }
        self.enter(peer, Phase::Dead, None);
        self.process_mut(peer).pid = None;
        self.disconnect(peer, &message);
        self.end_activation(peer);
    }

    /// The process has passed its phase's deadline.
    pub(super) fn overran(&mut self, peer: PeerId) {
        let step = match self.processes[&peer].phase {
            Phase::Terminated => {
                self.actions.push(Action::Kill(peer));
                return self.enter(peer, Phase::Killed, None);
            }
            Phase::Resolving => "the values of its config did not come",
            Phase::Initializing => "it did not answer `initialize` on a line of its own, flushed to stdout,",
            Phase::Activating => "it did not answer `activate`",
            Phase::Deactivating => "it did not answer `deactivate`",
            _ => "it did not exit after `shutdown`",
        };
        self.blame(peer, format!("{step} within {:?}", self.timing.lifecycle), true);
        self.terminate(peer);
    }

    /// Takes the process's role from it. An old version steps in if there is one, and otherwise the
    /// entry restarts or fails. A fault that is `lasting` is not retried unless the entry has worked.
    /// One that comes from a shortage does not count, and is retried for as long as it takes.
    pub(super) fn blame(&mut self, peer: PeerId, why: String, lasting: bool) {
        let (now, timing, why) = (self.now, self.timing, self.masked(peer, &why));
        let process = &self.processes[&peer];
        let (id, version) = (process.entry.clone(), process.version.clone());
        let entry = &mut self.entries[&id];
        self.needs_reconcile = true;
        entry.fallback.take_if(|fallback| *fallback == peer);
        let old = if entry.candidate.take_if(|candidate| *candidate == peer).is_some() {
            entry.current
        } else if entry.current == Some(peer) {
            entry.current = entry.fallback.take();
            entry.current
        } else {
            return self.log(Level::Warn, &id, why);
        };
        if entry.current.is_none() && !version.manifest.seamless && process.live {
            entry.epoch = None;
        }
        let shortage = is_shortage(&why);
        // So the kernel ends a process when memory runs out.
        let was_killed = why.starts_with("it was killed by SIGKILL");
        let revival =
            Revival { at: now + timing.restart_window, version: version.clone(), spec: entry.spec.clone() };
        if version != entry.target {
            // It was being replaced anyway.
        } else if let Some(old) = old {
            entry.target = self.processes[&old].version.clone();
            (entry.rejection, entry.has_worked) = (Some(why.clone()), true);
            self.revivals.extend((shortage || was_killed).then(|| (id.clone(), revival)));
        } else if shortage {
            let retry_at = Some(now + timing.backoff * SHORTAGE_BACKOFFS);
            let earlier = entry.failure.replace(Failure { why: why.clone(), retry_at });
            if earlier.is_some_and(|earlier| earlier.why == why) {
                return;
            }
        } else {
            // Faults with no activation between them all count, however slowly they come.
            let recovered = entry.failure.is_none();
            entry.faults.retain(|time| !recovered || now < *time + timing.restart_window);
            let earlier = entry.faults.len();
            entry.faults.push(now);
            let retries = earlier < timing.restarts && (entry.has_worked || !lasting);
            let retry_at = retries.then(|| now + timing.backoff * (1 << earlier.min(8)));
            entry.failure = Some(Failure { why: why.clone(), retry_at });
            self.revivals.extend((was_killed && !retries).then(|| (id.clone(), revival)));
        }
        self.log(Level::Error, &id, why);
    }

    pub(super) fn revive(&mut self) {
        let now = self.now;
        let due: Vec<_> = self.revivals.extract_if(.., |_, revival| revival.at <= now).collect();
        for (id, Revival { version, spec, .. }) in due {
            let Some(entry) = self.entries.get_mut(&id).filter(|entry| Rc::ptr_eq(&entry.spec, &spec)) else {
                continue;
            };
            if entry.target != version {
                if entry.rejection.take().is_some() {
                    entry.target = version;
                }
            } else if let Some(failure) = entry.failure.as_mut().filter(|failure| failure.retry_at.is_none())
            {
                failure.retry_at = Some(now);
            }
        }
    }

    /// Whether no call has begun for some periods, none is being answered, and every ping has been.
    /// Only a ping between its calls can show that a plugin which is not `concurrent` hangs.
    fn is_idle(&self) -> bool {
        self.now >= self.last_call + self.timing.ping * IDLE_PERIODS
            && self.links.values().all(|link| link.served.is_empty())
            && self
                .processes
                .values()
                .all(|process| process.ping.is_none() && process.version.manifest.concurrent)
    }

    pub(super) fn resume_pings(&mut self) {
        self.last_call = self.now;
        if self.pings_slowed {
            self.next_ping = self.now;
            self.wake = self.lifecycle_deadline();
        }
    }

    pub(super) fn ping_all(&mut self) {
        if self.now < self.next_ping {
            return;
        }
        self.next_ping = self.now + self.timing.ping;
        // An idle daemon lets the machine sleep. Its next call resumes the pings; see `resume_pings`.
        if !std::mem::take(&mut self.pings_slowed) && self.is_idle() {
            let pause = (self.now - self.last_call).min(self.timing.ping * MAX_PING_SLOWDOWN);
            (self.pings_slowed, self.next_ping) = (true, self.now + pause);
            return;
        }
        for peer in self.processes.keys().copied().collect::<Vec<_>>() {
            let process = &self.processes[&peer];
            let occupied =
                |link: &super::Link| !link.served.is_empty() && !process.version.manifest.concurrent;
            let excused = process.awaiting.is_some()
                || !(Phase::Ready..Phase::ShuttingDown).contains(&process.phase)
                || self.links.get(&peer).is_some_and(occupied)
                || self.streams.holds(peer);
            let ping = match process.ping {
                ping if excused => ping.map(|(id, _)| (id, 0)),
                None => Some((self.send_request(peer, Ping {}), 0)),
                Some((id, periods)) if periods + 1 < SILENT_PERIODS => Some((id, periods + 1)),
                Some(_) => {
                    let silence = self.timing.ping * SILENT_PERIODS;
                    self.fault(peer, format!("it answered no ping for {silence:?}, so it was killed"));
                    None
                }
            };
            self.process_mut(peer).ping = ping;
        }
    }
}
