//! Set-ups in other programs' formats. A translator turns one into ordinary entries and scope data, which
//! `trust` gives to each session, and says what became of each part.

use std::path::PathBuf;

use dshd_protocol::{contracts, kernel::EntryConfig, wire};
use indexmap::IndexMap;

use crate::{
    agent_types::{ActiveAgentType, Limits, ListedAgentType},
    sandbox::Denial,
    skills::SkillSettings,
    trust::TrustedSnapshot,
};

contracts! {
    point(Survey) "translators": Translator => Translation;
    point(()) "parts": PartSource => Vec<Part>;
}

/// Reads another program's files. It is asked when a session opens, at each turn and slash command, and every
/// few seconds within a turn. If it fails, so does the turn, since the files may hold guards.
#[wire(public)]
#[derive(Default)]
pub struct Translator {
    /// It is asked only where one of these exists. A relative path is looked for from the session's directory
    /// up to the root of its repository. A path may also start with `~`, `$DSHD_HOME` or another variable.
    pub paths: Vec<String>,
}

#[wire(public)]
#[derive(Default)]
pub struct Survey {
    /// Absent for a remote session, whose workspace is not on this machine.
    pub cwd: Option<PathBuf>,
    pub env: IndexMap<String, String>,
    /// What names a program or an endpoint, or allows something, counts only if it is read from here.
    pub trusted: Option<TrustedSnapshot>,
    /// A subagent has its parent's guards already.
    #[serde(default)]
    pub is_subagent: bool,
    /// The name of the agent type that the session was started with.
    pub agent_type: Option<String>,
}

#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct Translation {
    /// For the session's scope, by id. The workspace's config may have an entry of the same id, whose keys win.
    pub entries: IndexMap<String, EntryConfig>,
    pub additions: Additions,
    pub parts: Vec<Part>,
    /// Further files of the workspace for `dshd trust` to show and copy, because they name programs.
    pub to_trust: Vec<WorkspaceFile>,
    pub offer: Option<SetupOffer>,
}

/// Files that are followed only if the user agrees. The first session that has a frontend asks.
#[wire(public)]
pub struct SetupOffer {
    /// Such as `your Claude Code set-up in ~/.claude`.
    pub what: String,
    /// The key of `config.toml` that gets the answer, as a boolean.
    pub key: String,
    /// What the user would get.
    pub summary: String,
}

#[wire(public)]
pub struct WorkspaceFile {
    pub workspace: PathBuf,
    /// From the workspace.
    pub path: PathBuf,
}

/// The data that translators add to a session's scope. Read it as part of [`Added`].
#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct Additions {
    /// Variables for the session's commands, over those of its client.
    pub env: IndexMap<String, String>,
    /// More of those, which could make a program run code that the agent wrote. A command that leaves its
    /// session's sandbox does not get them.
    pub confined_env: IndexMap<String, String>,
    /// These eight add to the fields of the sandbox's policy that have the same names.
    pub denials: Vec<Denial>,
    pub denied_hosts: Vec<String>,
    pub secret_variables: Vec<String>,
    pub hidden: Vec<String>,
    pub hidden_names: Vec<String>,
    pub read_only: Vec<String>,
    pub writable: Vec<String>,
    pub allowed_hosts: Option<Vec<String>>,
    /// Further read-only paths, as in `wherePossible` of the policy.
    pub read_only_where_possible: Vec<String>,
    /// Files of instructions, and folders of them, on the daemon's machine. They count as the user's own.
    pub instructions: Vec<PathBuf>,
    pub excluded_instructions: Vec<Exclusion>,
    pub skills: Vec<SkillSource>,
    pub skill_settings: SkillSettings,
    /// The kinds of subagent that it can start. They win over those of the point `agent-types`.
    pub agent_types: Vec<ListedAgentType>,
    /// The agent type that it runs as, unless its settings have one.
    pub agent_type: Option<ActiveAgentType>,
    pub limits: Vec<Limits>,
}

#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct Added {
    pub additions: Additions,
}

/// A folder of skills, or one skill, on the daemon's machine.
#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct SkillSource {
    pub path: PathBuf,
    /// Each Markdown file is a skill, and needs no front matter.
    pub is_commands: bool,
    /// Its skills are named `NAMESPACE:NAME`.
    pub namespace: Option<String>,
    /// Each `${NAME}` in their text is replaced.
    pub variables: IndexMap<String, String>,
}

/// Instructions files that the model does not get.
#[wire(public)]
pub struct Exclusion {
    /// A glob for absolute paths.
    pub pattern: String,
    /// The file that asks for it.
    pub file: PathBuf,
    /// If not, it leaves the user's own files alone.
    pub is_trusted: bool,
}

/// Tells what became of the user's files that a plugin reads by itself. Its handler is called in a scope that
/// has a session's data and no log.
#[wire(public)]
#[derive(Default)]
pub struct PartSource {}

/// One thing that a user's file asks for. All of its text may be a stranger's.
#[wire(public)]
pub struct Part {
    pub file: PathBuf,
    /// Such as ``the deny rule `Bash(rm:*)` ``.
    pub what: String,
    pub status: PartStatus,
    /// How it is changed, or why it is left out.
    pub reason: Option<String>,
}

#[wire(public)]
#[derive(Copy, Eq, PartialOrd, Ord)]
pub enum PartStatus {
    Honoured,
    Changed,
    LeftOut,
    /// It has a mistake that the user can fix.
    Broken,
}

impl PartStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Honoured => "honoured",
            Self::Changed => "changed",
            Self::LeftOut => "left out",
            Self::Broken => "broken",
        }
    }
}
