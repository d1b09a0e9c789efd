//! The `export` service: a session as a file to keep or to pass on.

use dshd_protocol::{contracts, wire};

contracts! {
    method "export.read": ReadExport => ExportedFile, streams String;
}

/// Streams the file's text in pieces. It writes nothing, and the session need not be open.
#[wire(public)]
pub struct ReadExport {
    pub session: String,
    pub format: ExportFormat,
}

#[wire(public)]
#[derive(Copy, Eq)]
pub enum ExportFormat {
    /// The conversation. Turns that a rewind took back are marked.
    Markdown,
    /// Each event of the log on a line.
    Jsonl,
}

#[wire(public)]
pub struct ExportedFile {
    /// A name for it, with no folder.
    pub name: String,
}
