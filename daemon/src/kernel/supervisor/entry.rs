//! One entry: its target, the roles of its processes, and its record of faults.

use std::{ops::Deref, rc::Rc};

use dshd_protocol::{kernel::Level, manifest::Effect};

use crate::kernel::{
    io::{Io, Name, PeerId, Time},
    spec::{Presence, Spec},
};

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

/// Whether an error is the machine's and may pass. A dead plugin leaves only text to judge by.
pub fn is_shortage(error: &str) -> bool {
    let error = error.to_lowercase();
    SHORTAGES.iter().any(|sign| error.contains(sign))
}

#[derive(Default)]
pub struct Entry {
    pub id: Name,
    pub scope: Name,
    pub owner: Owner,
    /// As it was last configured.
    pub spec: Rc<Spec>,
    /// What it should run. That is `spec`, unless `spec` proved broken while another version served.
    pub target: Version,
    /// Why `target` is not `spec`.
    pub rejection: Option<String>,
    pub removed: bool,
    /// A newer spec follows once its manifest has been read.
    pub awaits_manifest: bool,

    /// The process that serves, or will.
    pub current: Option<PeerId>,
    /// A new version, loading while `current` serves.
    pub candidate: Option<PeerId>,
    /// An old version that has deactivated, kept alive in case `current` fails to activate.
    pub fallback: Option<PeerId>,

    /// It is enabled, has not failed, and the same goes for all that it needs.
    pub viable: bool,
    /// Present while its services satisfy `inject`. Dependents are cycled when it changes.
    pub epoch: Option<i64>,
    /// It has been up since it became viable, so its contributions are listed.
    pub listed: bool,
    /// `listed`, when the tables were last refreshed.
    pub was_listed: bool,
    pub published: Published,

    /// A lazy entry has been called, and has not been idle for long since.
    pub woken: bool,
    pub last_used: Time,
    pub failure: Option<Failure>,
    pub restarts: u32,
    pub has_worked: bool,
    /// When its recent faults were.
    faults: Vec<Time>,
    retry: Option<Retry>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Owner {
    /// A config file or a preset, which lists it at this position.
    Config(usize),
    #[default]
    Scope,
    Process(PeerId),
}

/// Which of an entry's effects are in its scope's table.
#[derive(Default, PartialEq)]
pub struct Published {
    pub declared: Option<Version>,
    /// A process, and the revision of its ledger.
    pub added: Option<(PeerId, u64)>,
}

pub struct Failure {
    pub why: String,
    /// With none, it has failed for good.
    pub retry_at: Option<Time>,
}

/// Another try for a version that was given up, since a shortage may have been the cause.
struct Retry {
    at: Time,
    version: Version,
    /// The entry's spec at the time. An edit since makes the try needless.
    spec: Rc<Spec>,
}

/// A spec that was accepted for running. Each is distinct, so a reload is a new version of the same spec.
#[derive(Clone, Default)]
pub struct Version {
    spec: Rc<Spec>,
    pub effects: Rc<[Rc<Effect>]>,
    number: i64,
}

impl Version {
    fn new(io: &mut Io, spec: &Rc<Spec>) -> Self {
        Self {
            effects: spec.manifest.effects().map(Rc::new).collect(),
            spec: spec.clone(),
            number: io.next_id(),
        }
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number
    }
}

impl Deref for Version {
    type Target = Spec;

    fn deref(&self) -> &Spec {
        &self.spec
    }
}

impl Entry {
    pub fn new(io: &mut Io, spec: Spec, scope: Name, owner: Owner) -> Self {
        log_problem(io, &spec);
        let (id, awaits_manifest, spec) =
            (spec.id.as_str().into(), spec.presence == Presence::Awaited, Rc::new(spec));
        let target = Version::new(io, &spec);
        Self { id, scope, owner, spec, target, awaits_manifest, last_used: io.now, ..Self::default() }
    }

    pub fn is_enabled(&self) -> bool {
        !self.removed && !self.spec.disabled
    }

    pub fn has_failed(&self) -> bool {
        self.target.problem.is_some() || (self.failure.is_some() && self.restart_at().is_none())
    }

    pub fn restart_at(&self) -> Option<Time> {
        self.failure.as_ref()?.retry_at
    }

    pub fn wants_process(&self) -> bool {
        self.woken || !self.target.manifest.lazy
    }

    pub fn has_role_for(&self, peer: PeerId) -> bool {
        [self.current, self.candidate, self.fallback].contains(&Some(peer))
    }

    pub fn update(&mut self, io: &mut Io, spec: Spec) {
        self.awaits_manifest = spec.presence == Presence::Awaited;
        if self.awaits_manifest || *self.spec == spec {
            return;
        }
        if self.spec.disabled {
            return self.switch_on(io, spec);
        }
        self.spec = Rc::new(spec);
        self.retarget(io);
    }

    /// Takes its removal back.
    pub fn restore(&mut self, io: &mut Io, spec: Spec) {
        (self.removed, self.awaits_manifest) = (false, spec.presence == Presence::Awaited);
        self.switch_on(io, spec);
    }

    /// An entry that was switched off has no old version to fall back on.
    fn switch_on(&mut self, io: &mut Io, spec: Spec) {
        self.spec = Rc::new(spec);
        self.target = Version::new(io, &self.spec);
        self.retarget(io);
    }

    /// Makes a new version of its spec the target, and forgets its faults.
    pub fn retarget(&mut self, io: &mut Io) {
        log_problem(io, &self.spec);
        let version = Version::new(io, &self.spec);
        io.needs_reconcile = true;
        if version.problem.is_some() && version.presence != Presence::Gone && self.target.problem.is_none() {
            return self.rejection.clone_from(&version.problem);
        }
        (self.target, self.rejection, self.failure, self.has_worked) = (version, None, None, false);
        self.faults.clear();
    }

    /// From now on its services satisfy `inject`, and its contributions are listed.
    pub fn offer(&mut self, io: &mut Io) {
        self.epoch.get_or_insert(io.next_id());
        self.listed = true;
        io.needs_reconcile = true;
    }

    /// Takes a failed process's role away. False if it neither served nor was going to.
    pub fn drop_role(&mut self, peer: PeerId) -> bool {
        self.fallback.take_if(|fallback| *fallback == peer);
        if self.current == Some(peer) {
            self.current = self.fallback.take();
            return true;
        }
        self.candidate.take_if(|candidate| *candidate == peer).is_some()
    }

    /// Its target has failed. The `old` version steps in if there is one, and otherwise the entry restarts or
    /// fails. A fault that is `lasting` is not retried unless the entry has worked. One that comes from a
    /// shortage does not count, and is retried for as long as it takes.
    pub fn record_fault(&mut self, io: &mut Io, old: Option<&Version>, why: String, lasting: bool) {
        let (now, timing) = (io.now, io.timing);
        // That is how Linux ends a process when memory runs out.
        let was_killed = why.starts_with("it was killed by SIGKILL");
        let retry =
            Retry { at: now + timing.restart_window, version: self.target.clone(), spec: self.spec.clone() };
        if let Some(old) = old {
            (self.target, self.rejection, self.has_worked) = (old.clone(), Some(why.clone()), true);
            if was_killed || is_shortage(&why) {
                self.retry = Some(retry);
            }
        } else if is_shortage(&why) {
            let retry_at = Some(now + timing.backoff * SHORTAGE_BACKOFFS);
            let earlier = self.failure.replace(Failure { why: why.clone(), retry_at });
            if earlier.is_some_and(|earlier| earlier.why == why) {
                return;
            }
        } else {
            // Faults with no activation between them all count, however slowly they come.
            let recovered = self.failure.is_none();
            self.faults.retain(|time| !recovered || now < *time + timing.restart_window);
            let earlier = self.faults.len();
            self.faults.push(now);
            let restarts = earlier < timing.restarts && (self.has_worked || !lasting);
            let retry_at = restarts.then(|| now + timing.backoff * (1 << earlier.min(8)));
            self.failure = Some(Failure { why: why.clone(), retry_at });
            if was_killed && !restarts {
                self.retry = Some(retry);
            }
        }
        io.log(Level::Error, &self.id, why);
    }

    pub fn retry_if_due(&mut self, now: Time) {
        let due = self.retry.take_if(|retry| retry.at <= now);
        let Some(retry) = due.filter(|retry| Rc::ptr_eq(&self.spec, &retry.spec)) else { return };
        if self.target != retry.version {
            if self.rejection.take().is_some() {
                self.target = retry.version;
            }
        } else if let Some(failure) = &mut self.failure {
            failure.retry_at.get_or_insert(now);
        }
    }

    pub fn next_deadline(&self, now: Time) -> Option<Time> {
        let restart = self.restart_at().filter(|time| *time > now);
        restart.into_iter().chain(self.retry.as_ref().map(|retry| retry.at)).min()
    }
}

fn log_problem(io: &mut Io, spec: &Spec) {
    if let Some(problem) =
        spec.problem.as_ref().filter(|_| !spec.disabled && spec.presence != Presence::Awaited)
    {
        io.log(Level::Error, &spec.id, problem.clone());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn restarts_back_off_and_run_out_except_in_a_shortage() {
        for (why, lasting, faults, expected_ms) in [
            ("it exited", false, 1, Some(50)),
            ("it exited", false, 5, Some(800)),
            ("it exited", false, 6, None),
            ("`initialize` failed", true, 1, None),
            ("Too many open files", true, 9, Some(1000)),
        ] {
            let io = &mut Io::default();
            let mut entry = Entry::new(io, Spec::default(), "root".into(), Owner::Scope);
            (0..faults).for_each(|_| entry.record_fault(io, None, why.into(), lasting));
            assert_eq!(entry.restart_at(), expected_ms.map(Time::from_millis), "{faults} times: {why}");
        }
    }
}
