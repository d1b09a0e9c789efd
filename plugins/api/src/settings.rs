//! A session's settings. They are public as part of [`log`](crate::log).

use dshd_protocol::{did_you_mean, kernel::EntryConfig, wire};
use indexmap::IndexMap;

use crate::agent_types::{ActiveAgentType, Limits};

/// The user's choices. Each field that is present replaces the earlier one.
#[wire(public)]
#[derive(Default)]
pub struct Settings {
    /// As the user named it.
    pub model: Option<String>,
    pub effort: Option<String>,
    pub preset: Option<String>,
    pub permission: Option<Permission>,
    /// The ssh host on which the session's files and commands are.
    pub remote: Option<String>,
    /// Entries of this session alone, such as plan mode's. They are mounted in its scope before any
    /// turn, also after a restart. Each replaces the earlier one of its id. Subagents inherit none.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub plugins: IndexMap<String, EntryConfig>,
    /// The agent type that it runs as. Subagents do not inherit it.
    pub agent_type: Option<ActiveAgentType>,
    /// These add to the earlier ones. Only one with a name can be replaced. Subagents inherit them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub limits: Vec<Limits>,
    /// Takes the place of the system prompt's first section. It has no `{{variables}}`. Subagents do not inherit it.
    pub system_prompt: Option<String>,
    /// Follows the system prompt's fixed sections. It has no `{{variables}}`. Subagents inherit it.
    pub append_system_prompt: Option<String>,
}

impl Settings {
    /// These settings, with `earlier` filling the gaps.
    pub fn over(self, earlier: &Self) -> Self {
        let mut limits = earlier.limits.clone();
        for new in self.limits {
            match limits.iter_mut().find(|old| **old == new || (old.name.is_some() && old.name == new.name)) {
                Some(old) => *old = new,
                None => limits.push(new),
            }
        }
        Self {
            model: self.model.or_else(|| earlier.model.clone()),
            effort: self.effort.or_else(|| earlier.effort.clone()),
            preset: self.preset.or_else(|| earlier.preset.clone()),
            permission: self.permission.or(earlier.permission),
            remote: self.remote.or_else(|| earlier.remote.clone()),
            plugins: earlier.plugins.clone().into_iter().chain(self.plugins).collect(),
            agent_type: self.agent_type.or_else(|| earlier.agent_type.clone()),
            limits,
            system_prompt: self.system_prompt.or_else(|| earlier.system_prompt.clone()),
            append_system_prompt: self.append_system_prompt.or_else(|| earlier.append_system_prompt.clone()),
        }
    }
}

/// What the model's tools may change, from the narrowest to the widest.
#[wire(public)]
#[derive(Copy, Eq, PartialOrd, Ord, Default)]
pub enum Permission {
    ReadOnly,
    /// The session's directory and a temp directory.
    #[default]
    WorkspaceWrite,
    Full,
}

impl Permission {
    pub const ALL: [Self; 3] = [Self::ReadOnly, Self::WorkspaceWrite, Self::Full];

    /// As it is typed, and as it is on the wire.
    pub fn name(self) -> &'static str {
        match self {
            Self::ReadOnly => "read-only",
            Self::WorkspaceWrite => "workspace-write",
            Self::Full => "full",
        }
    }
}

impl std::str::FromStr for Permission {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let known = Self::ALL.into_iter().find(|permission| permission.name() == name);
        known.ok_or_else(|| {
            let hint = did_you_mean(name, Self::ALL.map(Self::name));
            format!("`{name}` is not a permission; use read-only, workspace-write or full{hint}")
        })
    }
}
