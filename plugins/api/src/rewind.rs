//! The `rewind` service: going back to before a turn, and what a turn did to the files.
//!
//! The session must be open, and for `rewind.to` and `rewind.undo` idle.

use std::{
    collections::HashSet,
    fmt::{self, Display},
};

use dshd_protocol::{contracts, wire};

use crate::changes::{ReviewList, ReviewSide, ReviewSpan, SideContent};

contracts! {
    method(idempotent) "rewind.turns": ListTurns => Vec<PastTurn>;
    method(idempotent) "rewind.rewinds": ListRewinds => Vec<PastRewind>;
    method "rewind.to": RewindTo => Rewound;
    method "rewind.undo": UndoRewind => Rewound;
    method(idempotent) "rewind.diff": GetDiff => TurnDiff;
    method(idempotent) "rewind.sessionDiff": GetSessionDiff => TurnDiff;
    method(idempotent) "rewind.treeDiff": GetTreeDiff => TurnDiff;
    method(idempotent) "rewind.changed": ListChanged => ReviewList;
    method(idempotent) "rewind.contents": ReadSides => Vec<SideContent>;
}

/// Every turn of the log, those that a rewind has taken back too.
#[wire(public)]
pub struct ListTurns {
    pub session: String,
}

#[wire(public)]
pub struct PastTurn {
    pub turn: u32,
    /// The text of the input that started it.
    pub input: String,
    /// It or one of its subagents made a call with side effects.
    pub acted: bool,
    /// The plugin whose input started it. Absent for the user's.
    pub source: Option<String>,
    /// A rewind has taken it out of the conversation.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_rewound: bool,
}

/// Every rewind and undo of the log. `rewind.undo` goes back to the state that any of them left.
#[wire(public)]
pub struct ListRewinds {
    pub session: String,
}

#[wire(public)]
pub struct PastRewind {
    /// From 1.
    pub rewind: u32,
    /// Milliseconds since 1970.
    pub time: u64,
    /// What it went back to before, such as `turn 3` or `rewind 1`.
    pub to: Option<String>,
    /// Left out, it changed both.
    pub only: Option<RewindPart>,
}

/// Goes back to just before a turn. It is refused while another session's turn writes in the directory.
#[wire(public)]
#[derive(Default)]
pub struct RewindTo {
    pub session: String,
    pub turn: u32,
    /// Left out, both.
    pub only: Option<RewindPart>,
    /// Also takes back the changes that the session did not make.
    #[serde(default)]
    pub all: bool,
    /// Changes nothing, and answers with what would be done.
    #[serde(default)]
    pub preview: bool,
    /// The `digest` of a preview. If the call would now do anything else, it fails with `CONFLICT`.
    pub expect: Option<String>,
}

#[wire(public)]
#[derive(Copy, Eq)]
pub enum RewindPart {
    Conversation,
    Files,
}

/// Goes back to just before a rewind. An undo counts as one, so a second takes back the first.
#[wire(public)]
#[derive(Default)]
pub struct UndoRewind {
    pub session: String,
    /// Left out, the last.
    pub rewind: Option<u32>,
    /// Also takes back the changes that the session did not make.
    #[serde(default)]
    pub all: bool,
    /// Changes nothing, and answers with what would be done.
    #[serde(default)]
    pub preview: bool,
    /// The `digest` of a preview. If the call would now do anything else, it fails with `CONFLICT`.
    pub expect: Option<String>,
}

#[wire(public)]
pub struct Rewound {
    /// What was done, in a line for the user.
    pub summary: String,
    /// The files that were changed, made or removed, from the session's directory. A folder is listed, with a
    /// `/` at its end, only if nothing in it is.
    pub files: Vec<String>,
    /// Those of `files` that were removed.
    #[serde(default)]
    pub removed: Vec<String>,
    /// The files that are not as they were then.
    #[serde(default)]
    pub kept: Vec<KeptFile>,
    /// What git keeps and is not as it was then: each is put back, or says why it stays.
    #[serde(default)]
    pub refs: Vec<RewoundRef>,
    /// Of a preview: it stands for the turns and rewinds so far, and for the files and refs that would change.
    pub digest: Option<String>,
}

#[wire(public)]
pub struct RewoundRef {
    /// The folder of a repository within the session's own. Absent for that one.
    pub repository: Option<String>,
    pub kind: RefKind,
    /// The name of a branch, a tag or another ref, or the message of a stash. Empty for the other kinds.
    pub name: String,
    /// The commit or the branch that it is put back to.
    pub to: Option<String>,
    /// It was not there then.
    #[serde(default)]
    pub removed: bool,
    /// Present if it stays as it is. `busy` also stands for a branch that another work tree has checked out.
    pub kept: Option<KeptReason>,
}

#[wire(public)]
#[derive(Copy, Eq)]
pub enum RefKind {
    /// The `.git` itself.
    Repository,
    Head,
    Branch,
    Tag,
    Stash,
    Index,
    Config,
    /// A merge, rebase, cherry-pick or revert that is under way.
    Operation,
    /// Any other ref. Also any kind that the reader does not know.
    #[serde(other)]
    Other,
}

#[wire(public)]
pub struct KeptFile {
    pub path: String,
    pub reason: KeptReason,
}

#[wire(public)]
#[derive(Copy, Eq)]
pub enum KeptReason {
    /// The user, another session or another program changed it. `all` takes that back too.
    Others,
    /// The session changed it, but it is ignored, hidden or too large, so no snapshot has it.
    NotSaved,
    /// It changed again while the rewind ran.
    Busy,
}

impl Rewound {
    pub fn keeps_others(&self) -> bool {
        self.kept.iter().any(|file| file.reason == KeptReason::Others)
            || self.refs.iter().any(|it| it.kept == Some(KeptReason::Others))
    }

    pub fn changes_anything(&self) -> bool {
        !self.files.is_empty() || self.refs.iter().any(|it| it.kept.is_none())
    }
}

fn shown(text: &str) -> String {
    if text.contains(char::is_control) { format!("{text:?}") } else { text.to_owned() }
}

/// What it is, such as `branch main in vendor/lib`.
impl Display for RewoundRef {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = shown(&self.name);
        match self.kind {
            RefKind::Repository => f.write_str("the repository"),
            RefKind::Head => f.write_str("HEAD"),
            RefKind::Branch => write!(f, "branch {name}"),
            RefKind::Tag => write!(f, "tag {name}"),
            RefKind::Stash => write!(f, "stash \"{name}\""),
            RefKind::Index => f.write_str("git's index"),
            RefKind::Config => f.write_str("git's config"),
            RefKind::Operation => f.write_str("the unfinished merge or rebase"),
            RefKind::Other => write!(f, "ref {name}"),
        }?;
        self.repository.iter().try_for_each(|folder| write!(f, " in {}", shown(folder)))
    }
}

/// A line for each file and ref, then the summary.
impl Display for Rewound {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let removed: HashSet<_> = self.removed.iter().collect();
        for path in &self.files {
            writeln!(f, "{:<8} {}", if removed.contains(path) { "remove" } else { "restore" }, shown(path))?;
        }
        for KeptFile { path, reason } in &self.kept {
            let (verb, reason) = match reason {
                KeptReason::Others => ("keep", "changed by you or others"),
                KeptReason::NotSaved => ("skip", "the agent changed it, but it is ignored or too large"),
                KeptReason::Busy => ("keep", "still being written"),
            };
            writeln!(f, "{verb:<8} {} ({reason})", shown(path))?;
        }
        for it in &self.refs {
            match (it.kept, &it.to) {
                (Some(KeptReason::Others), _) => writeln!(f, "keep     {it} (changed by you or others)"),
                (Some(KeptReason::NotSaved), _) => {
                    writeln!(f, "skip     {it} (no snapshot has all that it needs)")
                }
                (Some(KeptReason::Busy), _) => writeln!(f, "keep     {it} (in use elsewhere)"),
                (None, _) if it.removed => writeln!(f, "remove   {it}"),
                (None, Some(to)) => writeln!(f, "restore  {it} (to {})", shown(to)),
                (None, None) => writeln!(f, "restore  {it}"),
            }?;
        }
        f.write_str(&self.summary)
    }
}

/// What it did, such as `took the files back to before turn 3`.
impl Display for PastRewind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let part = match self.only {
            Some(RewindPart::Conversation) => "the conversation",
            Some(RewindPart::Files) => "the files",
            None => "the conversation and the files",
        };
        write!(f, "took {part} back")?;
        self.to.iter().try_for_each(|to| write!(f, " to before {to}"))
    }
}

#[wire(public)]
pub struct GetDiff {
    pub session: String,
    /// Left out, the last turn that made a call with side effects.
    pub turn: Option<u32>,
}

/// Each file from before the session's first change to after its last, with its subagents' and its rewinds.
#[wire(public)]
pub struct GetSessionDiff {
    pub session: String,
}

/// The files of the git repository around the session's directory, untracked ones too, against a commit. Git runs
/// in the session's sandbox, starts no program that its config names, and changes nothing.
#[wire(public)]
pub struct GetTreeDiff {
    pub session: String,
    /// A branch, a tag or a commit. The diff starts where `HEAD` parted from it. Left out, `HEAD`.
    pub against: Option<String>,
}

/// The files of one of those diffs, all of them and with no text.
#[wire(public)]
pub struct ListChanged {
    pub session: String,
    pub span: ReviewSpan,
}

/// The content of sides that `rewind.changed` gave, of snapshots and commits. A large answer has only the first few.
#[wire(public)]
pub struct ReadSides {
    pub session: String,
    pub sides: Vec<WantedSide>,
    /// For one side. More than 7 MiB counts as that.
    pub max_bytes: usize,
}

#[wire(public)]
pub struct WantedSide {
    pub path: String,
    pub side: ReviewSide,
}

#[wire(public)]
#[derive(Default)]
pub struct TurnDiff {
    /// A unified diff, as git writes it. Empty if nothing changed.
    pub text: String,
    /// It was too long, so the files of `leftOut` are not in it.
    pub cut: bool,
    /// The parts of `text`, in its order.
    #[serde(default)]
    pub files: Vec<DiffPart>,
    /// The changed files that `text` has no room for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<DiffPart>,
    /// The turn that it is of, if it is of one.
    pub turn: Option<u32>,
    /// Of a tree: the commit that it starts from, if there is one.
    pub commit: Option<String>,
    /// Of a tree: the top of the repository. Paths start there, and not at the session's directory.
    pub root: Option<String>,
    /// For the user: what else it lacks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

#[wire(public)]
#[derive(Default)]
pub struct DiffPart {
    /// From the session's directory. Of a file that was renamed, the new one.
    pub path: String,
    /// How many lines of the text it takes. Only a line feed ends a line.
    pub lines: usize,
    #[serde(default)]
    pub change: FileChange,
    /// Of a file that was renamed.
    pub old_path: Option<String>,
    /// In lines. They are absent if the content is not compared.
    pub added: Option<usize>,
    pub removed: Option<usize>,
    /// Why the text has none of its content.
    pub withheld: Option<Withheld>,
}

#[wire(public)]
#[derive(Copy, Eq, Default)]
pub enum FileChange {
    Added,
    Deleted,
    Renamed,
    /// Also any kind that the reader does not know.
    #[default]
    #[serde(other)]
    Modified,
}

#[wire(public)]
#[derive(Copy, Eq)]
pub enum Withheld {
    Binary,
    /// It may hold secrets.
    Secret,
    TooLarge,
}
