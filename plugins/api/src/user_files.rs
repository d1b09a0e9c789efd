//! The `userFiles` service: an open session's files, as its user browses and edits them in a frontend.
//!
//! Paths are as `fs` takes them. What `fs` hides or masks stays so.

use dshd_protocol::{contracts, wire};

use crate::fs::FileKind;

contracts! {
    method(idempotent) "userFiles.list": ListUserFolder => UserFolder;
    method(idempotent) "userFiles.open": OpenUserFile => UserFile;
    method(idempotent) "userFiles.save": SaveUserFile => UserFile;
    method(idempotent) "userFiles.compare": CompareUserFile => UserFileComparison;
}

/// The first entries of a folder: its folders and then the rest, each by name.
#[wire(public)]
pub struct ListUserFolder {
    pub session: String,
    pub path: String,
    /// At most 5,000 are given.
    pub limit: usize,
}

#[wire(public)]
pub struct UserFolder {
    pub entries: Vec<UserFolderEntry>,
    /// With those that were left out.
    pub total: usize,
}

#[wire(public)]
pub struct UserFolderEntry {
    pub name: String,
    pub kind: FileKind,
    /// By git.
    pub is_ignored: bool,
}

/// As much of a file as a frontend can show at once.
#[wire(public)]
#[derive(Default)]
pub struct OpenUserFile {
    pub session: String,
    pub path: String,
    /// The first line to give, if the text is too large to give whole.
    pub from: Option<u64>,
}

#[wire(public)]
pub struct UserFile {
    /// Absolute, with no symlinks.
    pub path: String,
    pub kind: UserFileKind,
    pub size: u64,
    /// As `fs.stat` gave it before the file was read.
    pub modified: u64,
    /// Present if it can be saved.
    pub version: Option<String>,
    /// With no BOM, and LF for CRLF.
    pub text: Option<String>,
    /// Such as `UTF-16LE`, `BOM` or `CRLF`: how the bytes differ from `text`. A save keeps that.
    pub format: Vec<String>,
    /// Present for the kind `part`.
    pub part: Option<UserFilePart>,
    /// A `data:` address. An SVG file has this and a `text`.
    pub image: Option<String>,
    /// So a frontend should not store an edit of it.
    pub may_hold_secrets: bool,
    /// `text` has placeholders for secrets. A save puts their values back.
    pub has_placeholders: bool,
}

#[wire(public)]
#[derive(Copy, Eq)]
pub enum UserFileKind {
    Text,
    /// Some lines of a text that is large, or has a very long line.
    Part,
    /// A text in neither UTF-8 nor UTF-16. It has U+FFFD for the bytes that cannot be read.
    UnknownEncoding,
    Image,
    Binary,
    Folder,
    /// A device, a socket, a pipe or a broken link.
    Other,
}

#[wire(public)]
pub struct UserFilePart {
    /// The number of its first line.
    pub from: u64,
    pub lines: u64,
    /// How many lines the file has, if that is known.
    pub total: Option<u64>,
    /// How many of its lines have lost their end.
    pub cut_lines: u64,
}

/// Stores the user's edit of a file in the workspace, also if the session is read-only, and tells the model
/// that the file has changed. Only a client of the socket may call it. It fails with `CONFLICT` if the file
/// has neither this version nor, as after a repeat, this text.
#[wire(public)]
pub struct SaveUserFile {
    pub session: String,
    pub path: String,
    pub text: String,
    /// The one that was edited. Left out, the file must not exist.
    pub version: Option<String>,
}

/// What saving this text would do to the file as it is now.
#[wire(public)]
pub struct CompareUserFile {
    pub session: String,
    pub path: String,
    pub text: String,
}

#[wire(public)]
pub struct UserFileComparison {
    /// A unified diff.
    pub diff: String,
    /// Absent if there is no such file.
    pub version: Option<String>,
}
