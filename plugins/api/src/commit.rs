//! The `commit` service: the user's own git commit, in an open session's world.
//!
//! git runs outside the sandbox, so only a client of the socket may call these methods.

use dshd_protocol::{contracts, wire};

use crate::rewind::FileChange;

contracts! {
    method(idempotent) "commit.status": GetCommitStatus => CommitStatus;
    method "commit.draft": DraftCommitMessage => String, streams String;
    method(idempotent) "commit.make": MakeCommit => CommitMade, streams String;
}

/// What a commit could hold, and what it would run. It runs no program that a repository names.
#[wire(public)]
pub struct GetCommitStatus {
    pub session: String,
}

#[wire(public)]
#[derive(Default)]
pub struct CommitStatus {
    /// It changes with the repository, its `HEAD`, its branch and `programs`.
    pub state: String,
    /// The top of the work tree.
    pub root: String,
    /// Absent if `HEAD` is detached.
    pub branch: Option<String>,
    /// Absent before the first commit.
    pub head: Option<String>,
    /// Why no commit can be made.
    pub obstacle: Option<CommitObstacle>,
    /// At most 5,000, with the staged ones first.
    pub files: Vec<CommitFile>,
    /// How many more have changed: past that limit, repositories of their own, and names that are not UTF-8.
    pub left_out: usize,
    /// What the commit runs outside the sandbox. A frontend must show these.
    pub programs: Vec<CommitProgram>,
}

#[wire(public)]
#[derive(Copy, Eq)]
pub enum CommitObstacle {
    NoRepository,
    NoIdentity,
    Merge,
    Rebase,
    CherryPick,
    Revert,
    Conflicts,
    /// A staged file's name is not UTF-8.
    StagedName,
}

#[wire(public)]
#[derive(Default)]
pub struct CommitFile {
    /// From the top of the work tree.
    pub path: String,
    pub change: FileChange,
    pub is_staged: bool,
    /// The work tree differs from the index.
    pub is_unstaged: bool,
    /// By its name, or because the sandbox hides it. The model that drafts does not see its content.
    pub looks_secret: bool,
    /// It goes in unless the user says otherwise: what is staged or, if nothing is, all. Never a secret.
    pub is_suggested: bool,
    /// It changes with the file, and with what is staged of it.
    pub version: String,
}

#[wire(public)]
pub struct CommitProgram {
    /// A hook's path, or a setting of git with its value.
    pub name: String,
    /// It is a hook among the project's own files, which the agent can change.
    pub is_in_work_tree: bool,
}

/// A file that goes in, as `commit.status` gave it.
#[wire(public)]
pub struct CommitChoice {
    pub path: String,
    pub version: String,
    /// Of a partly staged file, the rest goes in too.
    #[serde(default)]
    pub is_whole: bool,
}

/// Has the session's model write a message for these files, and streams its pieces. It is a logged side request.
#[wire(public)]
pub struct DraftCommitMessage {
    pub session: String,
    pub files: Vec<CommitChoice>,
}

/// Commits these files, and leaves the rest of the index as it is. Streams what the hooks print. It fails with
/// `CONFLICT` if `state` or a file's version is out of date, so a repeat never commits twice. Cancelling the
/// call stops git.
#[wire(public)]
pub struct MakeCommit {
    pub session: String,
    pub state: String,
    pub files: Vec<CommitChoice>,
    pub message: String,
}

#[wire(public)]
pub struct CommitMade {
    /// Abbreviated.
    pub id: String,
    pub subject: String,
    /// What went wrong after the commit was made.
    pub warning: Option<String>,
}
