//! The part that runs beside the files, on whichever machine they are: the executable in a role of its own.
//!
//! It reads one [`Job`] from standard input and prints the result. It runs outside the sandbox, since the
//! model must not be able to change the snapshots.

mod apply;
mod diff;
mod folder;
mod format1;
mod git;
mod ignore;
mod listing;
mod origin;
mod plan;
mod retention;
mod scan;
mod secrets;
mod span;
mod store;
mod tree;
mod unsaved;

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use dshd_sdk::{Code, Context, Error, Json, Result, home::expand_tilde};
use folder::Folder;
use scan::Scanner;
use store::{RESERVE_BYTES, Store};

use crate::job::{Job, Recorded, Task, now_ms};

/// The argument that makes the executable the worker.
pub const ROLE: &str = "snapshots";

pub fn run() -> Result<ExitCode> {
    let job = serde_json::from_str(&io::read_to_string(io::stdin())?)?;
    let outcome = Worker::new(job).and_then(|worker| worker.work());
    io::stdout().write_all(&serde_json::to_vec(&outcome)?)?;
    Ok(ExitCode::SUCCESS)
}

struct Worker {
    job: Job,
    /// The folder that holds the store of each workspace.
    root: PathBuf,
    began: Instant,
    terminated: Arc<AtomicBool>,
    /// How far this machine's clock is ahead of the daemon's.
    skew_ms: i64,
}

impl Worker {
    fn new(job: Job) -> Result<Self> {
        let terminated = Arc::default();
        signal_hook::flag::register(signal_hook::consts::SIGTERM, Arc::clone(&terminated))?;
        let skew_ms = job.sent_ms.map_or(0, |sent| now_ms() - sent);
        Ok(Self { root: expand_tilde(job.root.as_ref()), job, began: Instant::now(), terminated, skew_ms })
    }

    fn work(&self) -> Result<Json> {
        Ok(match &self.job.task {
            Task::Snapshot => Json::of(&self.snapshot()?),
            Task::Plan(request) => Json::of(&plan::plan(self, request)?),
            Task::Apply { from, to } => Json::of(&apply::apply(self, from, to)?),
            Task::Diff(request) => Json::of(&diff::diff(self, request)?),
            Task::List(request) => Json::of(&listing::list(self, request)?),
            Task::Read { sides, max_bytes } => Json::of(&listing::read(self, sides, *max_bytes)?),
            Task::Forget(forget) => Json::of(&retention::forget(self, forget)?),
            Task::PruneFormat1 { workspace, keep } => Json::of(&format1::prune(self, workspace, keep)?),
        })
    }

    fn snapshot(&self) -> Result<Recorded> {
        retention::expire(self);
        let store = self.store()?;
        store.leave_room_on_disk(RESERVE_BYTES)?;
        let mut scanner = Scanner::new(self, &store)?;
        let snapshot = store.save(&scanner.scan()?)?;
        let (record, mut notices) = git::read(self, &store, &scanner)?;
        record.save(&store, snapshot.number)?;
        notices.extend(git::keep_objects(self, &store, &record, snapshot.number)?);
        notices.extend(scanner.notice);
        store.keep_for(&snapshot.id, &self.job.session)?;
        retention::cap(&store, snapshot.number, self.job.config.max_store_bytes)?;
        store.commit()?;
        Ok(Recorded { id: snapshot.id, top: record.top, notices })
    }

    fn store(&self) -> Result<Store> {
        let dir = self.root.join(&self.job.workspace);
        Store::open(&dir).context(format_args!("opening the snapshots in {}", dir.display()))
    }

    fn folder(&self) -> Result<Folder> {
        Folder::open(Path::new("."), &self.job.workspace)
    }

    /// Long work calls this often. An error rolls the store back, which a kill would leave for later.
    fn check_time(&self) -> Result<()> {
        if self.terminated.load(Ordering::Relaxed) {
            return Err(Error::cancelled());
        }
        if self.began.elapsed() > Duration::from_millis(self.job.config.timeout_ms) {
            return Err(timed_out());
        }
        Ok(())
    }
}

pub fn timed_out() -> Error {
    over_limit("more than can be read in time", "timeout_ms")
}

pub fn over_limit(what: impl std::fmt::Display, setting: &str) -> Error {
    let remedy = format!("ignore some in .gitignore, or see `{setting}` of `rewind`");
    Error::new(Code::LIMIT, format!("the directory has {what}; {remedy}"))
}
