//! What a tool declares for policy and frontends, and the defaults for what it leaves out.

use std::{collections::HashMap, sync::LazyLock};

use dshd_protocol::wire;
use indexmap::IndexMap;

/// What a tool does, what its arguments are, and how it is shown. The model sees none of it.
#[wire(public, own_new)]
#[derive(Default)]
pub struct ToolTraits {
    pub kind: Option<ToolKind>,
    /// What each argument is, by its name.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub roles: IndexMap<String, Role>,
    /// The arguments that are shown after the tool's name. An empty list shows the name alone.
    pub heading: Option<Vec<String>>,
    pub result_format: Option<ResultFormat>,
    /// The tools whose work it does. It is available only where they all are, and their `deny` and `ask`
    /// rules apply to it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stands_for: Vec<String>,
}

/// What a tool does, as in the Agent Client Protocol. It grants nothing.
#[wire(public)]
#[derive(Copy, Eq)]
pub enum ToolKind {
    Read,
    Edit,
    Delete,
    Move,
    Search,
    /// It runs commands, code or agents.
    Execute,
    Think,
    Fetch,
    /// Also any kind that the reader does not know.
    #[serde(other)]
    Other,
}

/// What an argument is.
#[wire(public)]
#[derive(Copy, Eq)]
pub enum Role {
    /// A line of shell.
    Command,
    /// The directory in which a command runs.
    Directory,
    /// A path, or a list of paths.
    Path,
    /// A URL, or a list of URLs.
    Url,
    /// A program, shown as code.
    Code,
    /// A long text, shown as Markdown.
    Markdown,
    /// A list of `{content, status}`, shown as a checklist.
    Todos,
    /// A few words about the call, shown if it has no argument of the heading.
    Description,
    /// Any role that the reader does not know. It is skipped.
    #[serde(other)]
    Other,
}

/// What the text of a successful result is.
#[wire(public)]
#[derive(Copy, Eq)]
pub enum ResultFormat {
    /// Lines of the file that the call names.
    File,
    /// Lines of `PATH:NUMBER:TEXT`.
    Matches,
    /// Plain text. Also any format that the reader does not know.
    #[serde(other)]
    Text,
}

/// By a tool's name, and under `*` for every tool. The names are for logs that are older than declarations.
/// It is a JSON file because the web page reads it too.
static DEFAULTS: LazyLock<HashMap<String, ToolTraits>> =
    LazyLock::new(|| serde_json::from_str(include_str!("defaults.json")).expect("the defaults are valid"));

impl ToolTraits {
    pub fn new(kind: ToolKind) -> Self {
        Self { kind: Some(kind), ..Self::default() }
    }

    pub fn with_role(mut self, argument: &str, role: Role) -> Self {
        self.roles.insert(argument.to_owned(), role);
        self
    }

    /// Fills in what a tool has left out. An argument keeps its [fixed role](Role::fixed) whatever is
    /// declared, so a declaration cannot take a call out of a rule's reach.
    pub fn resolve(declared: Option<&Self>, tool: &str) -> Self {
        let Self { kind, mut roles, heading, result_format, stands_for } =
            declared.cloned().unwrap_or_default();
        let (all, named) = (&DEFAULTS["*"], DEFAULTS.get(tool).cloned().unwrap_or_default());
        roles.retain(|name, role| *role != Role::Other && Role::fixed(name).is_none());
        let heading = heading.or(named.heading).or_else(|| {
            let mut names = all.heading.clone()?;
            let own = roles.iter().filter(|(name, role)| {
                matches!(role, Role::Command | Role::Path | Role::Url | Role::Code) && !names.contains(name)
            });
            let own: Vec<_> = own.map(|(name, _)| name.clone()).collect();
            names.splice(..0, own);
            Some(names)
        });
        Self {
            kind: kind.or(named.kind),
            roles: all.roles.clone().into_iter().chain(roles).collect(),
            heading,
            result_format: result_format.or(named.result_format),
            stands_for,
        }
    }

    pub fn role(&self, argument: &str) -> Option<Role> {
        self.roles.get(argument).copied()
    }

    /// The names of the arguments that have this role.
    pub fn arguments(&self, role: Role) -> impl Iterator<Item = &str> {
        self.roles.iter().filter(move |(_, its)| **its == role).map(|(name, _)| name.as_str())
    }
}

impl Role {
    /// Whether the argument says what a call acts on, so that rules and approvals look at it.
    pub fn is_target(self) -> bool {
        matches!(self, Self::Command | Self::Directory | Self::Path | Self::Url)
    }

    /// The role that an argument of this name has in every tool.
    pub fn fixed(argument: &str) -> Option<Self> {
        DEFAULTS["*"].role(argument).filter(|role| role.is_target())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_declaration_is_completed_by_the_defaults() {
        for (tool, declared, field, expected) in [
            ("any", json!({}), "/kind", json!(null)),
            ("any", json!({}), "/roles/file_path", json!("path")),
            ("read", json!({}), "/resultFormat", json!("file")),
            ("read", json!({"kind": "fetch"}), "/kind", json!("fetch")),
            ("any", json!({"roles": {"script": "command"}}), "/roles/script", json!("command")),
            ("any", json!({"roles": {"in": "directory", "to": "path"}}), "/heading/0", json!("to")),
            ("any", json!({"roles": {"to": "path"}, "heading": ["why"]}), "/heading", json!(["why"])),
            // The fixed roles stay.
            ("any", json!({"roles": {"to": "path"}}), "/roles/path", json!("path")),
            ("any", json!({"roles": {"command": "markdown"}}), "/roles/command", json!("command")),
            ("any", json!({"roles": {"path": "url"}}), "/roles/path", json!("path")),
            // What a later release adds is skipped.
            ("any", json!({"kind": "teleport"}), "/kind", json!("other")),
            ("any", json!({"resultFormat": "table"}), "/resultFormat", json!("text")),
            ("any", json!({"roles": {"to": "planet"}}), "/roles/to", json!(null)),
            ("any", json!({"roles": {"code": "planet"}}), "/roles/code", json!("code")),
        ] {
            let resolved = ToolTraits::resolve(Some(&from_value(declared.clone()).unwrap()), tool);
            let found = json!(resolved).pointer(field).cloned().unwrap_or_default();
            assert_eq!(found, expected, "{field} of {tool} with {declared}");
            assert_eq!(ToolTraits::resolve(Some(&resolved), tool), resolved);
        }
    }
}
