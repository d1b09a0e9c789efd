//! The `trust` service. Nothing in a workspace names a program or an endpoint until the user has
//! trusted it, and then only a copy is used.

use std::path::PathBuf;

use dshd_protocol::{contracts, kernel::EntryConfig, wire};
use indexmap::IndexMap;

use crate::setup::{Additions, Part};

contracts! {
    method(idempotent) "trust.snapshot": GetSnapshot => Option<TrustedSnapshot>;
    method(idempotent) "trust.review": Review => Reviewed;
    method(idempotent) "trust.grant": Grant => ();
    method(idempotent) "trust.revoke": Revoke => bool;
    method(idempotent) "trust.list": ListTrusted => Vec<TrustedSnapshot>;
    method(idempotent) "trust.parts": ListParts => Vec<Part>;
    method(idempotent) "trust.preview": PreviewSession => SessionPreview;
}

/// The trusted files of the workspace that a directory is in. Null if the user has trusted none.
#[wire(public)]
#[derive(Default)]
pub struct GetSnapshot {
    /// Left out, the directory of the call's session. A remote session has no snapshot.
    pub cwd: Option<PathBuf>,
}

#[wire(public)]
pub struct TrustedSnapshot {
    pub workspace: PathBuf,
    /// A folder on the daemon's machine. It holds the files as they were when trusted, each at its
    /// path in the workspace, such as `.mcp.json`. Other content gets another folder.
    pub path: PathBuf,
}

/// What `trust.grant` would trust.
#[wire(public)]
pub struct Review {
    pub cwd: PathBuf,
}

#[wire(public)]
pub struct Reviewed {
    pub workspace: PathBuf,
    /// Of the files as they are now.
    pub digest: String,
    pub files: Vec<ReviewedFile>,
}

#[wire(public)]
pub struct ReviewedFile {
    /// From the workspace.
    pub path: PathBuf,
    pub change: TrustChange,
    /// From the trusted version, as a unified diff. Absent if it is the same, binary or very long.
    pub diff: Option<String>,
}

#[wire(public)]
#[derive(Copy, Eq)]
pub enum TrustChange {
    Same,
    New,
    Changed,
    Removed,
}

/// Takes the snapshot. Only a client of the socket may. The error is `CONFLICT` if the files are no
/// longer those that were reviewed.
#[wire(public)]
pub struct Grant {
    pub cwd: PathBuf,
    pub digest: String,
}

/// What a session in that directory would get from its trusted workspace and from other programs' files.
/// Nothing is run. Only a client of the socket may ask, since config may hold secrets.
#[wire(public)]
#[derive(Default)]
pub struct PreviewSession {
    pub cwd: PathBuf,
    pub env: IndexMap<String, String>,
}

#[wire(public)]
pub struct SessionPreview {
    /// By id.
    pub entries: IndexMap<String, EntryConfig>,
    pub additions: Additions,
}

/// Removes the snapshot. Answers whether there was one.
#[wire(public)]
pub struct Revoke {
    pub cwd: PathBuf,
}

#[wire(public)]
pub struct ListTrusted {}

/// What a session in that directory would make of the user's instructions, skills and other programs' files.
#[wire(public)]
#[derive(Default)]
pub struct ListParts {
    pub cwd: PathBuf,
    pub env: IndexMap<String, String>,
    /// As if the workspace's present files were trusted. Nothing that they name is run.
    #[serde(default)]
    pub as_trusted: bool,
}
