//! Rules for tool calls, and whether a call matches one.

mod call;
mod commands;
mod files;
mod hosts;
mod paths;

pub use call::{Call, arguments_for};
use dshd_sdk::{
    Cx, Result,
    api::{log::Permission, tools::ToolTraits},
    wire,
};
use indexmap::IndexMap;
use serde_json::Value;
use wildmatch::WildMatch;

/// The longest name that `mcp` gives a tool, and how many digits of a hash end one that it had to alter.
const MCP_NAME_BYTES: usize = 64;
const HASH_DIGITS: usize = 8;

#[wire(config)]
#[derive(Default)]
pub struct Rule {
    /// The tool's name, with `*` and `?`.
    pub tool: String,
    /// Such patterns for its arguments. All must match.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub arguments: IndexMap<String, String>,
    /// Patterns for a file that it reads, with the wildcards of `.gitignore`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reads: Vec<String>,
    /// The same for a file that it changes. If there are both, one of them must match.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub writes: Vec<String>,
    /// Patterns for the host of its URL: `example.com`, `*.example.com`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
    /// It holds only in a session that has this permission.
    pub permission: Option<Permission>,
    /// A session may lack the tool or the argument, so that is not taken for a typo.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
    /// For the model if the call is denied, and for the user if they are asked.
    pub reason: Option<String>,
}

impl Rule {
    pub fn names(&self, tool: &str) -> bool {
        if self.tool.contains(['*', '?']) {
            return WildMatch::new_case_insensitive(&self.tool).matches(tool);
        }
        self.tool.eq_ignore_ascii_case(tool) || self.names_altered(tool)
    }

    /// Whether it matches every call of its tool.
    pub fn is_whole_tool(&self) -> bool {
        self.arguments.is_empty() && !self.has_files() && self.hosts.is_empty() && self.permission.is_none()
    }

    pub fn has_files(&self) -> bool {
        !self.reads.is_empty() || !self.writes.is_empty()
    }

    /// An MCP tool whose name had to be cut, or made plain, is also known without the hash that it got.
    fn names_altered(&self, tool: &str) -> bool {
        let Some((stem, hash)) = tool.rsplit_once('_').filter(|_| tool.starts_with("mcp__")) else {
            return false;
        };
        let own = if tool.len() == MCP_NAME_BYTES { self.tool.get(..stem.len()) } else { Some(&*self.tool) };
        hash.len() == HASH_DIGITS
            && hash.bytes().all(|byte| byte.is_ascii_hexdigit())
            && own.is_some_and(|own| own.eq_ignore_ascii_case(stem))
    }
}

/// Whether one of the rules matches the call, or may once its command is expanded. Rules for files need `fs`.
pub async fn any_may_match(
    cx: &Cx,
    rules: &[Rule],
    tool: &str,
    arguments: &Value,
    traits: &ToolTraits,
) -> Result<bool> {
    let rules: Vec<_> = rules.iter().filter(|rule| rule.names(tool)).collect();
    let call = Call::new(cx, arguments, traits, &rules).await?;
    Ok(rules.iter().any(|rule| call.matches(rule) || call.may_match(rule).is_some()))
}

/// Whether the rules for that tool cover all that the call does: each command of a line, and each path.
pub async fn covers(
    cx: &Cx,
    rules: &[Rule],
    tool: &str,
    arguments: &Value,
    traits: &ToolTraits,
) -> Result<bool> {
    let rules: Vec<_> = rules.iter().filter(|rule| rule.names(tool)).collect();
    Ok(Call::new(cx, arguments, traits, &rules).await?.is_covered_by(&rules))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_mcp_tool_is_named_with_or_without_its_hash() {
        let long = format!("mcp__s__{}", "a".repeat(70));
        for (rule, tool, expected) in [
            ("mcp__s__a_b", "mcp__s__a_b_0123abcd", true),
            (&long, &format!("{}_0123abcd", &long[..55]), true),
            ("mcp__s__get_issue", "mcp__s__get_issue_comments", false),
            ("mcp__s__a_b", "mcp__s__a_0123abcd", false),
            ("read", "read_0123abcd", false),
        ] {
            assert_eq!(
                Rule { tool: rule.into(), ..Rule::default() }.names(tool),
                expected,
                "{rule} for {tool}"
            );
        }
    }
}
