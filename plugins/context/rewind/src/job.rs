//! What the plugin asks of the [worker](crate::worker). Both are of one release, so this is no public wire.

use std::time::{SystemTime, UNIX_EPOCH};

use dshd_sdk::{
    api::rewind::{KeptFile, KeptReason, RewoundRef, WantedSide},
    wire,
};

use crate::{Config, calls::Calls};

#[wire]
pub struct Job {
    /// The folder that holds the store of each workspace.
    pub root: String,
    pub workspace: String,
    pub session: String,
    pub config: Config,
    /// The folders that are never saved.
    pub homes: Vec<String>,
    /// What the sandbox hides. It is saved only when a rewind is about to remove it, and is never shown.
    pub hidden: Vec<String>,
    pub hidden_names: Vec<String>,
    /// The names of the files that may hold secrets. They count as hidden unless git tracks them.
    pub secret_names: Vec<String>,
    /// The daemon's clock, if the worker runs on another machine.
    pub sent_ms: Option<i64>,
    pub task: Task,
}

#[wire]
pub enum Task {
    /// Answers with a [`Recorded`].
    Snapshot,
    Plan(PlanRequest),
    /// Changes the files and the refs from one snapshot of a [`Plan`] to the other. Answers with an [`Applied`].
    Apply {
        from: String,
        to: String,
    },
    Diff(DiffRequest),
    /// The same files, without their text.
    List(DiffRequest),
    /// Answers with the content of the first few.
    Read {
        sides: Vec<WantedSide>,
        max_bytes: usize,
    },
    /// Answers with the sessions that used the workspace's store of format 1, if it has one.
    Forget(Forget),
    /// Removes all from a store of format 1 that these snapshots do not need.
    PruneFormat1 {
        workspace: String,
        keep: Vec<String>,
    },
}

#[wire]
pub struct Recorded {
    pub id: String,
    pub top: Option<String>,
    /// What the snapshot lacks, for the user.
    pub notices: Vec<String>,
}

/// What a rewind left alone after all.
#[wire]
#[derive(Default)]
pub struct Applied {
    /// These have changed again.
    pub files: Vec<String>,
    /// By [`PlannedRef::id`].
    pub refs: Vec<(String, KeptReason)>,
    pub notices: Vec<String>,
}

/// A snapshot as a log names it.
#[wire]
pub struct Snapshot {
    /// Names the directory and its host.
    pub workspace: String,
    /// Its id.
    pub tree: String,
    /// The top of the work tree around the directory, if the snapshot covers that.
    pub top: Option<String>,
    /// In format 1, the files that were too large for it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub too_large: Vec<String>,
}

/// A snapshot, and what the session did from then to its next one.
#[wire]
pub struct Mark {
    pub snapshot: Snapshot,
    pub then: Activity,
}

#[wire]
#[derive(Copy, Eq)]
pub enum Activity {
    Turn,
    Rewind,
    Idle,
}

#[wire]
pub struct PlanRequest {
    /// The state to go to, and all that came after it.
    pub marks: Vec<Mark>,
    pub calls: Calls,
    pub all: bool,
    pub preview: bool,
}

#[wire]
#[derive(Default)]
pub struct Plan {
    /// The snapshots of the files as they are, and as they will be.
    pub from: String,
    pub to: String,
    pub files: Vec<String>,
    pub removed: Vec<String>,
    pub kept: Vec<KeptFile>,
    pub refs: Vec<PlannedRef>,
    pub notices: Vec<String>,
}

#[wire]
pub struct PlannedRef {
    pub id: String,
    pub shown: RewoundRef,
}

#[wire]
pub struct DiffRequest {
    /// Those of one turn, or of a whole session.
    pub marks: Vec<Mark>,
    /// Left out, the files as they are.
    pub to: Option<Mark>,
    pub calls: Calls,
}

/// A session was deleted.
#[wire]
pub struct Forget {
    pub session: String,
    pub cwd: String,
    pub workspace: String,
    /// Its forks, each with the ids of the snapshots that its log names.
    pub forks: Vec<(String, Vec<String>)>,
}

pub fn now_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64
}
