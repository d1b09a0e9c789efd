//! What a scope's data holds. Read it with `cx.scope_data()`.

use std::path::PathBuf;

use dshd_protocol::{kernel::EntryConfig, wire};
use indexmap::IndexMap;

use crate::{
    agent_types::{ActiveAgentType, Limits},
    settings::Permission,
};

/// The data of a session's scope. Secrets are in it, so it is held in memory only.
#[wire(public)]
pub struct SessionData {
    pub session: String,
    pub cwd: String,
    /// The environment of the client that opened it.
    pub env: IndexMap<String, String>,
    /// The one in force. A subagent's is never wider than its parent's.
    #[serde(default)]
    pub permission: Permission,
    pub preset: Option<String>,
    /// As in the settings.
    pub remote: Option<String>,
    #[serde(default)]
    pub plugins: IndexMap<String, EntryConfig>,
    /// The sessions that it is a subagent of: the user's own first, its parent last.
    #[serde(default)]
    pub ancestors: Vec<String>,
    /// These four are as in the settings.
    pub agent_type: Option<ActiveAgentType>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub limits: Vec<Limits>,
    pub system_prompt: Option<String>,
    pub append_system_prompt: Option<String>,
}

/// The data of any scope, for a plugin that is also called outside a session. The fields are those of
/// [`SessionData`]. The root scope has none of them, and one that a client opened has those that it gave.
#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct AnyScope {
    pub session: Option<String>,
    pub cwd: Option<String>,
    pub env: Option<IndexMap<String, String>>,
    pub permission: Option<Permission>,
    pub ancestors: Vec<String>,
}

/// What `trust` adds to the scope of a session that runs with its workspace's config.
#[doc(hidden)]
#[wire]
#[derive(Default)]
#[serde(default)]
pub struct Trusted {
    /// The folder of the snapshot whose entries are all mounted.
    pub trusted_snapshot: Option<PathBuf>,
    /// Their full ids, with those of the translators' entries.
    pub trusted_entries: Vec<String>,
    /// The digest of what the translators gave. Absent if they gave nothing.
    pub translated: Option<String>,
}
