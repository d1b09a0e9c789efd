//! Agent types: named kinds of subagent, each with its own prompt, tools and model. A call names one in
//! `preset`, and the subagent runs under its parent's preset.

use dshd_protocol::{contracts, kernel::EntryConfig, wire};
use indexmap::IndexMap;
use wildmatch::WildMatch;

use crate::settings::Permission;

contracts! {
    point(()) "agent-types": AgentType => ();
    point(ReadAgentType) "agent-type-sources": AgentTypeSource => AgentType;
}

/// A kind of subagent. It has no handler. A subagent keeps what its agent type was at its start.
#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct AgentType {
    /// When to use it. With none, the model is not told of the agent type, which still works by name.
    pub description: String,
    /// Takes the place of the system prompt's first section. It has no `{{variables}}`.
    pub prompt: String,
    pub limits: Limits,
    /// A model's name, or an alias of the config of `subagents`. If no provider has it, the parent's is used.
    pub model: Option<String>,
    pub effort: Option<String>,
    /// It only narrows the parent's.
    pub permission: Option<Permission>,
    /// The most steps for one task.
    pub max_steps: Option<u32>,
    /// The subagent tools always start it in the background.
    pub background: bool,
    /// For the subagent's scope. They are logged, and their guards apply to its own subagents too.
    pub entries: IndexMap<String, EntryConfig>,
}

/// What a session and all its subagents may use. Each item is a name with `*` and `?`, in any letter case.
#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct Limits {
    /// In a session's settings, it replaces the earlier one of this name. A subagent cannot replace its parent's.
    pub name: Option<String>,
    /// Left out, all tools.
    pub tools: Option<Vec<String>>,
    pub hidden_tools: Vec<String>,
    /// The agent types and presets of the subagents that it may start. The empty name is for a call that names none.
    pub subagents: Option<Vec<String>>,
    pub hidden_subagents: Vec<String>,
    /// A call that asks for a wider permission or an exception is refused, whatever the user has allowed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stays_confined: bool,
}

/// Gives the agent types that a translator has listed in its additions. Its handler is called in the parent's
/// scope when a subagent starts, and an error refuses that subagent.
#[wire(public)]
#[derive(Default)]
pub struct AgentTypeSource {}

#[wire(public)]
pub struct ReadAgentType {
    pub name: String,
}

#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct ListedAgentType {
    pub name: String,
    /// These two are as in [`AgentType`].
    pub description: String,
    pub background: bool,
    /// The contribution to `agent-type-sources` that has the rest. Absent for one of the point `agent-types`.
    pub source: Option<String>,
}

/// The agent type that a session runs as.
#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct ActiveAgentType {
    pub name: String,
    /// These two are as in [`AgentType`].
    pub prompt: String,
    pub max_steps: Option<u32>,
}

/// What the data of any scope says of agent types: from the session's settings, and from translators.
#[doc(hidden)]
#[wire]
#[derive(Default)]
#[serde(default)]
pub struct AgentTypeData {
    agent_type: Option<ActiveAgentType>,
    limits: Vec<Limits>,
    additions: Translated,
}

#[wire]
#[derive(Default)]
#[serde(default)]
struct Translated {
    agent_type: Option<ActiveAgentType>,
    limits: Vec<Limits>,
    agent_types: Vec<ListedAgentType>,
}

impl AgentTypeData {
    pub fn active(&self) -> Option<&ActiveAgentType> {
        self.agent_type.as_ref().or(self.additions.agent_type.as_ref())
    }

    /// The translators' agent types, and then those of the point that have other names.
    pub fn offered(&self, of_point: impl IntoIterator<Item = (String, AgentType)>) -> Vec<ListedAgentType> {
        let mut all = self.additions.agent_types.clone();
        for (name, AgentType { description, background, .. }) in of_point {
            if all.iter().all(|listed| !listed.name.eq_ignore_ascii_case(&name)) {
                all.push(ListedAgentType { name, description, background, source: None });
            }
        }
        all
    }

    /// A tool that does the work of others is allowed when they all are.
    pub fn may_use(&self, tool: &str, stands_for: &[String]) -> bool {
        self.limits().all(|Limits { tools, hidden_tools, .. }| match stands_for {
            [] => passes(tool, tools.as_deref(), hidden_tools),
            others => {
                passes(tool, None, hidden_tools)
                    && others.iter().all(|other| passes(other, tools.as_deref(), hidden_tools))
            }
        })
    }

    pub fn may_start(&self, name: &str) -> bool {
        self.limits().all(|limits| passes(name, limits.subagents.as_deref(), &limits.hidden_subagents))
    }

    pub fn stays_confined(&self) -> bool {
        self.limits().any(|limits| limits.stays_confined)
    }

    fn limits(&self) -> impl Iterator<Item = &Limits> {
        self.limits.iter().chain(&self.additions.limits)
    }
}

fn passes(name: &str, allowed: Option<&[String]>, hidden: &[String]) -> bool {
    let has = |patterns: &[String]| {
        patterns
            .iter()
            .any(|it| crate::tools::is_named(name, it) || WildMatch::new_case_insensitive(it).matches(name))
    };
    allowed.is_none_or(has) && !has(hidden)
}
