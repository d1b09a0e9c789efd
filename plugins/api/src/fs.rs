//! The `fs` service: the files of the execution world, which may be on another machine.
//!
//! A path is absolute, or starts with `~`, or is taken from the directory of the call's scope. A path
//! in an answer is absolute and has no symlinks. The scope's [`Policy`](crate::sandbox::Policy)
//! applies, and what it refuses fails with `FORBIDDEN`. What does not exist fails with `NOT_FOUND`.

// Under the preset `ptc`, each request has the comments on the fields of a tool's value. So those types have
// theirs at the top.

use base64::prelude::{BASE64_STANDARD, Engine};
use dshd_protocol::{contracts, wire};

use crate::log::Permission;

contracts! {
    method(idempotent) "fs.stat": Stat => Vec<Option<Info>>;
    method(idempotent) "fs.locate": Locate => Vec<Place>;
    method(idempotent) "fs.list": ListDir => Vec<Info>;
    method(idempotent) "fs.read": ReadFile => Contents;
    method(idempotent) "fs.lines": ReadLines => Lines;
    method "fs.write": WriteFile => Written;
    method "fs.remove": Remove => ();
    method "fs.rename": Rename => ();
    method(idempotent) "fs.glob": Glob => Globbed;
    method(idempotent) "fs.grep": Grep => Grepped;
    method(idempotent) "fs.spill": Spill => String;
    method "fs.appendSpill": AppendSpill => SpillFile;

    point(CheckFile) "checkers": Checker => Option<Vec<Problem>>;
}

/// Any bytes. On the wire they are a string if they are text, and otherwise `{"base64": ...}`.
#[wire(public)]
#[derive(Default)]
#[serde(into = "Encoded", try_from = "Encoded")]
pub struct Bytes(pub Vec<u8>);

#[wire]
#[serde(untagged)]
enum Encoded {
    Text(String),
    Binary { base64: String },
}

impl Bytes {
    /// With U+FFFD for what is not UTF-8.
    pub fn to_text(&self) -> String {
        String::from_utf8_lossy(&self.0).into_owned()
    }
}

impl<T: Into<Vec<u8>>> From<T> for Bytes {
    fn from(bytes: T) -> Self {
        Self(bytes.into())
    }
}

impl From<Bytes> for Encoded {
    fn from(Bytes(bytes): Bytes) -> Self {
        match str::from_utf8(&bytes) {
            Ok(text) if !text.contains('\0') => Self::Text(text.to_owned()),
            _ => Self::Binary { base64: BASE64_STANDARD.encode(bytes) },
        }
    }
}

impl TryFrom<Encoded> for Bytes {
    type Error = base64::DecodeError;

    fn try_from(encoded: Encoded) -> Result<Self, Self::Error> {
        match encoded {
            Encoded::Text(text) => Ok(text.into()),
            Encoded::Binary { base64 } => BASE64_STANDARD.decode(base64).map(Self),
        }
    }
}

/// Looks at many paths in one call. One that is missing or hidden gives null. A symlink to such a path
/// gives its own path, as `other`.
#[wire(public)]
pub struct Stat {
    pub paths: Vec<String>,
}

#[wire(public)]
pub struct Info {
    pub path: String,
    pub kind: FileKind,
    pub size: u64,
    /// Milliseconds since 1970.
    pub modified: u64,
}

#[wire(public)]
#[derive(Copy, Eq)]
pub enum FileKind {
    File,
    Directory,
    /// A device, a socket, a pipe or a broken link.
    Other,
}

/// Where each path leads, also one that is missing or hidden. It is for a question to the user.
#[wire(public)]
pub struct Locate {
    pub paths: Vec<String>,
}

#[wire(public)]
pub struct Place {
    pub path: String,
    /// Absent if nothing is there.
    pub kind: Option<FileKind>,
    /// Whether the scope's policy lets `fs` read it.
    pub readable: bool,
    pub writable: bool,
}

/// What a directory holds, by name. A symlink has its own path, and all else of its target.
#[wire(public)]
pub struct ListDir {
    pub path: String,
}

/// A whole file. One that passes the limit on a file's size fails with `LIMIT`.
#[wire(public)]
pub struct ReadFile {
    pub path: String,
}

#[wire(public)]
pub struct Contents {
    pub path: String,
    pub data: Bytes,
    /// It changes when the content does.
    pub version: String,
}

/// Some lines of a text file of any size, without a BOM or line ends. They are numbered from 1, and one
/// that is `cut` is longer than its `text`.
#[wire(public)]
pub struct ReadLines {
    pub path: String,
    /// From 1.
    pub from: u64,
    pub max_lines: usize,
    pub max_line_chars: usize,
    /// It stops after the line that passes this.
    pub max_bytes: usize,
}

/// `total` is how many lines the file has. It is absent if the file is very large, and its end was not reached.
#[wire(public)]
pub struct Lines {
    pub path: String,
    pub lines: Vec<Line>,
    pub total: Option<u64>,
    pub version: String,
}

#[wire(public)]
pub struct Line {
    pub number: u64,
    pub text: String,
    pub cut: bool,
}

/// Makes or replaces a file, and the directories above it. A file that is replaced keeps its mode,
/// and a symlink is written through.
#[wire(public)]
#[derive(Default)]
pub struct WriteFile {
    pub path: String,
    pub data: Bytes,
    /// If the file is otherwise, the call fails with `CONFLICT`.
    #[serde(default)]
    pub expect: Expect,
    /// For this call alone, in place of the scope's.
    pub permission: Option<Permission>,
    /// The user has typed the change. So it may drop a secret, and one that it adds is kept from the model.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_typed: bool,
}

#[wire(public)]
#[derive(Default)]
pub enum Expect {
    #[default]
    Any,
    Absent,
    Version(String),
}

#[wire(public)]
pub struct Written {
    pub path: String,
    pub version: String,
}

/// Removes a file, a symlink or an empty directory.
#[wire(public)]
#[derive(Default)]
pub struct Remove {
    pub path: String,
    /// For this call alone, in place of the scope's.
    pub permission: Option<Permission>,
}

/// Gives a file or a symlink another path, and makes the directories above that. If something is
/// there already, it fails with `CONFLICT`.
#[wire(public)]
pub struct Rename {
    pub from: String,
    pub to: String,
    /// For this call alone, in place of the scope's.
    pub permission: Option<Permission>,
}

/// The files that match, newest first. Ignore files are honoured, unless the search starts in an ignored directory.
#[wire(public)]
pub struct Glob {
    /// One without a slash matches a file's name at any depth.
    pub pattern: String,
    pub path: Option<String>,
    pub limit: usize,
    /// Also find what ignore files name.
    #[serde(default)]
    pub ignored: bool,
}

/// Paths within the scope's directory are relative to it.
#[wire(public)]
pub struct Globbed {
    pub paths: Vec<String>,
    pub total: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<Skipped>,
}

/// The lines that match a regular expression, by path and number. Ignore files count as for `fs.glob`.
/// Lines of a binary file are given only if it is the `path`.
#[wire(public)]
pub struct Grep {
    pub pattern: String,
    /// A directory or a file.
    pub path: Option<String>,
    /// A pattern as for `fs.glob`.
    pub include: Option<String>,
    pub limit: usize,
    /// Of a longer line, the part around the match is given.
    pub max_line_chars: usize,
    /// One of ripgrep's file types, or an extension.
    pub file_type: Option<String>,
    /// Also search what ignore files name.
    #[serde(default)]
    pub ignored: bool,
    #[serde(default)]
    pub ignore_case: bool,
    /// A match may span lines, and each of its lines counts.
    #[serde(default)]
    pub multiline: bool,
    /// Lines of context before each match.
    #[serde(default)]
    pub before: usize,
    /// Lines of context after each match.
    #[serde(default)]
    pub after: usize,
    /// Give `files` in place of `matches`. `limit` and `total` then count files.
    #[serde(default)]
    pub by_file: bool,
}

/// `context` has the lines around the matches. Paths within the scope's directory are relative to it.
#[wire(public)]
#[derive(Default)]
pub struct Grepped {
    pub matches: Vec<Match>,
    pub total: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub context: Vec<Match>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<MatchCount>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<Skipped>,
}

#[wire(public)]
pub struct MatchCount {
    pub path: String,
    pub count: usize,
}

/// What a search left out for one reason. `paths` has the first few, and a directory's ends with a slash.
/// Only a search that found nothing gives `ignored`, `symlink`, `hidden` and `binary`.
#[wire(public)]
pub struct Skipped {
    pub why: SkipReason,
    pub paths: Vec<String>,
    pub total: usize,
}

#[wire(public)]
#[derive(Copy, Eq, PartialOrd, Ord)]
pub enum SkipReason {
    Ignored,
    Symlink,
    /// The sandbox hides it.
    Hidden,
    /// It is binary and large.
    Binary,
    /// It is binary and matches.
    BinaryMatch,
    Unreadable,
    /// The search left it at a line that is too long.
    LongLine,
    /// The lines of context passed their limit in it.
    Context,
}

#[wire(public)]
pub struct Match {
    pub path: String,
    pub line: Line,
}

/// Keeps text that is too long for the model in a capped, expiring file. Answers with its path.
#[wire(public)]
pub struct Spill {
    pub text: String,
}

/// Adds to a spill file, for output that comes in parts.
#[wire(public)]
pub struct AppendSpill {
    /// From an earlier answer. Without it, a new file is made.
    pub path: Option<String>,
    pub data: Bytes,
    /// Nobody has been told of the file yet, so newer ones must not push it out. It is held until a call
    /// without this, or until its scope closes.
    #[serde(default)]
    pub hold: bool,
}

#[wire(public)]
pub struct SpillFile {
    pub path: String,
    /// The file reached its cap, so it has not taken all of the data.
    pub capped: bool,
}

/// Finds the errors in a file, before and after a tool changes it. It answers null for a file that it
/// cannot check.
#[wire(public)]
pub struct Checker {}

#[wire(public)]
pub struct CheckFile {
    pub path: String,
}

#[wire(public)]
pub struct Problem {
    /// From 1.
    pub line: usize,
    pub message: String,
}
