//! The `changes` service: what a turn, the session or the branch changed, in a form to draw, comment on and revert.
//!
//! The session must be open, and for a revert or an undo idle. Paths start at its directory. The service keeps no
//! list: a client gives back the [`ReviewFile`]s that it wants to read.

use dshd_protocol::{contracts, wire};

use crate::{
    fs::Bytes,
    log::LogEvent,
    rewind::{FileChange, Withheld},
};

contracts! {
    method(idempotent) "changes.list": ListReview => ReviewList;
    method(idempotent) "changes.read": ReadReview => Vec<ReviewDiff>;
    method(idempotent) "changes.annotate": AnnotateDiffs => Vec<AnnotatedDiff>;
    method(idempotent) "changes.message": ComposeReview => ReviewMessage;
    method(idempotent) "changes.revert": RevertChange => PastRevert;
    method(idempotent) "changes.undo": UndoRevert => PastRevert;
    method(idempotent) "changes.reverts": ListReverts => Vec<PastRevert>;
}

/// The changed files, without their lines. What the user has reverted is not in it.
#[wire(public)]
pub struct ListReview {
    pub session: String,
    pub span: ReviewSpan,
}

#[wire(public)]
#[serde(tag = "kind")]
pub enum ReviewSpan {
    Turn {
        turn: u32,
    },
    Session,
    /// The work tree, from where `HEAD` parted from `base`. With `HEAD`, that is all that is not committed. Left
    /// out, it is the repository's main branch.
    Branch {
        base: Option<String>,
    },
}

#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct ReviewList {
    pub files: Vec<ReviewFile>,
    /// The first few paths that the agent changed and no snapshot has, since they are ignored or too large.
    pub unsaved: Vec<String>,
    pub unsaved_count: usize,
    /// Of a branch: what it is compared with. Absent if the directory is in no repository.
    pub base: Option<String>,
    /// Of a branch: the commit that it starts from. Absent before the first commit.
    pub commit: Option<String>,
    /// Of a branch: the repository's newest branches.
    pub branches: Vec<String>,
    /// For the user: what else it lacks.
    pub notes: Vec<String>,
}

#[wire(public)]
#[derive(Default)]
pub struct ReviewFile {
    /// Of a file that was renamed, the new one.
    pub path: String,
    pub old_path: Option<String>,
    pub change: FileChange,
    pub old: Option<ReviewSide>,
    pub new: Option<ReviewSide>,
    /// In lines. They are absent if the content is withheld, and for the later files of a very large change.
    pub added: Option<usize>,
    pub removed: Option<usize>,
    pub withheld: Option<Withheld>,
    /// It changes when either side does.
    pub stamp: String,
}

/// A file before or after the change.
#[wire(public)]
pub struct ReviewSide {
    pub place: SidePlace,
    /// In a snapshot or a revert, the BLAKE3 of the content, in hex. Empty if the file may hold secrets.
    pub id: String,
    /// The kind and the permissions, as in `stat` and git: 0o100644 is a file, and 0o120000 a symlink.
    pub mode: u32,
}

impl ReviewSide {
    pub const FILE: u32 = 0o100_000;
    pub const LINK: u32 = 0o120_000;
    pub const SUBMODULE: u32 = 0o160_000;
}

#[wire(public)]
#[derive(Copy, Eq)]
pub enum SidePlace {
    Snapshot,
    Commit,
    /// The file as it is.
    Disk,
    /// What a revert made of it.
    Revert,
}

#[wire(public)]
pub enum SideContent {
    /// Of a symlink, its target.
    Data(Bytes),
    TooLarge,
    /// The file has changed again, or its snapshot was removed.
    Gone,
}

/// The lines of up to 32 files. A large answer has only the first few of them.
#[wire(public)]
pub struct ReadReview {
    pub session: String,
    pub files: Vec<WantedDiff>,
}

#[wire(public)]
#[derive(Default)]
pub struct WantedDiff {
    pub file: ReviewFile,
    /// Left out, 500.
    pub max_lines: Option<usize>,
    /// Unchanged lines to give too, by their old numbers.
    #[serde(default)]
    pub context: Vec<LineSpan>,
    /// The `lines` of comments. They are looked for, and given too.
    #[serde(default)]
    pub quotes: Vec<Vec<ReviewLine>>,
}

#[wire(public)]
#[derive(Copy, Default)]
pub struct LineSpan {
    /// From 1.
    pub from: usize,
    pub count: usize,
}

#[wire(public)]
#[derive(Default)]
pub struct ReviewDiff {
    pub hunks: Vec<ReviewHunk>,
    /// The unchanged lines after the last hunk, by their old numbers.
    pub hidden: Option<LineSpan>,
    /// How many lines `maxLines` has left out.
    pub more: usize,
    pub added: usize,
    pub removed: usize,
    /// Where each of `quotes` is now. Null if those lines have changed.
    pub quotes: Vec<Option<QuotedLines>>,
    /// Names the bytes that were compared, for `changes.revert`.
    pub digest: Option<String>,
    pub withheld: Option<Withheld>,
    /// Why it could not be read.
    pub problem: Option<String>,
}

#[wire(public)]
#[derive(Default)]
pub struct ReviewHunk {
    /// The unchanged lines before it, by their old numbers.
    pub hidden: Option<LineSpan>,
    /// The last line before it that looks like the start of a function or a section.
    pub heading: Option<String>,
    /// Absent if it has only unchanged lines, or not all of its changes.
    pub range: Option<HunkRange>,
    pub lines: Vec<ReviewLine>,
}

/// From a hunk's first change to its last.
#[wire(public)]
#[derive(Copy)]
pub struct HunkRange {
    pub old: LineSpan,
    pub new: LineSpan,
}

/// An added line has no `old` number, and a removed line no `new` one.
#[wire(public)]
#[derive(Default)]
pub struct ReviewLine {
    pub old: Option<usize>,
    pub new: Option<usize>,
    /// Without its end. It has U+FFFD for what is not UTF-8.
    pub text: String,
    /// The changed words: each start and end in `text`, in UTF-16 units.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub marks: Vec<Vec<usize>>,
    /// How many bytes of a long line are left out.
    pub cut: Option<usize>,
    /// Only of a changed line whose end differs from that of others.
    pub end: Option<LineEnding>,
}

#[wire(public)]
#[derive(Copy, Eq)]
pub enum LineEnding {
    Crlf,
    Missing,
}

#[wire(public)]
#[derive(Copy)]
pub struct QuotedLines {
    pub lines: LineSpan,
    /// The numbers are old ones, since only removed lines are quoted.
    pub is_old: bool,
}

/// Says what each line of some unified diffs is, such as those of tool calls. It takes 8 MiB of text.
#[wire(public)]
pub struct AnnotateDiffs {
    pub texts: Vec<String>,
}

#[wire(public)]
#[derive(Default)]
pub struct AnnotatedDiff {
    /// One for each of the first 10,000 lines. Only a line feed ends a line.
    pub lines: Vec<AnnotatedLine>,
    pub added: usize,
    pub removed: usize,
}

#[wire(public)]
pub struct AnnotatedLine {
    pub kind: DiffLineKind,
    /// The old one of a removed line, and otherwise the new one.
    pub number: Option<usize>,
    /// As in a `ReviewLine`. They count from after the line's sign.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub marks: Vec<Vec<usize>>,
}

#[wire(public)]
#[derive(Copy, Eq)]
pub enum DiffLineKind {
    Added,
    Removed,
    Same,
    Hunk,
    /// It names a file.
    Name,
    #[serde(other)]
    Meta,
}

/// Writes the message for some comments, with the numbers that their lines have in the files now. It sends nothing.
#[wire(public)]
pub struct ComposeReview {
    pub session: String,
    pub comments: Vec<ReviewComment>,
}

#[wire(public)]
pub struct ReviewComment {
    pub path: String,
    /// As `changes.read` gave them.
    pub lines: Vec<ReviewLine>,
    pub text: String,
}

#[wire(public)]
pub struct ReviewMessage {
    /// In Markdown.
    pub text: String,
}

/// Puts a file or a hunk back to its old side, and tells the model. It fails with `CONFLICT` if the file is not its
/// new side any more.
#[wire(public)]
#[derive(Default)]
pub struct RevertChange {
    pub session: String,
    /// A second call with the same key changes nothing.
    pub key: String,
    pub file: ReviewFile,
    /// Left out, the whole file, with its name and mode.
    pub hunk: Option<HunkRange>,
    /// Of the diff or the preview that the user saw. A hunk needs it.
    pub digest: Option<String>,
    /// Only checks that it can be done.
    #[serde(default)]
    pub preview: bool,
}

/// It fails with `CONFLICT` if the file has changed since the revert.
#[wire(public)]
pub struct UndoRevert {
    pub session: String,
    pub key: String,
}

/// The session's last 100 reverts, oldest first.
#[wire(public)]
pub struct ListReverts {
    pub session: String,
}

#[wire(public)]
pub struct PastRevert {
    pub key: String,
    pub path: String,
    /// Of a hunk: its lines before the revert.
    pub lines: Option<LineSpan>,
    pub digest: String,
    pub is_undone: bool,
}

/// The data of the log's `changes/reverted`, for a revert and for its undo. With it, `rewind` does not take the
/// result for the user's own work.
#[wire(public)]
pub struct FilesReverted {
    pub files: Vec<RevertedFile>,
}

/// `from` and `to` are the BLAKE3 of the content, in hex. One is absent if there is no file.
#[wire(public)]
pub struct RevertedFile {
    pub path: String,
    pub from: Option<String>,
    pub to: Option<String>,
}

impl LogEvent for FilesReverted {
    const TYPE: &str = "changes/reverted";
}
