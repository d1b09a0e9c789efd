//! The lists of `--allowed-tools` and `--disallowed-tools`. They take dshd's names and Claude Code's, and
//! patterns such as `Bash(git diff *)`. Whole tools become limits, and patterns become rules.

use dshd_matching::Rule;
use dshd_sdk::{
    api::{agent_types::Limits, setup::PartStatus},
    did_you_mean,
};
use serde_json::{Map, Value, json};

use crate::{
    agents::tools::{EDITOR, PATCH, with_companions},
    permissions::{Purpose, for_workflows, split, translate},
};

#[derive(Debug, Default)]
pub struct Restriction {
    pub limits: Limits,
    /// The config of an entry of `rules`, if one is needed.
    pub rules: Option<Map<String, Value>>,
}

/// Only these may be used. `tools` are the names that the session has.
pub fn allowed(list: &str, tools: &[String]) -> Result<Restriction, String> {
    let items = split(list);
    let mut rules = Vec::new();
    for item in items.iter().filter(|item| *item != "default") {
        rules.extend(rules_of(item, Purpose::Match, tools)?);
    }
    if items.iter().any(|item| ["*", "default"].contains(&item.as_str())) {
        return Ok(Restriction::default());
    }
    // A patch is allowed where each tool that it stands for is.
    let is_whole =
        |rules: &[Rule], tool: &str| rules.iter().any(|rule| rule.names(tool) && rule.is_whole_tool());
    if items.iter().any(|item| item == PATCH) {
        rules.extend(["edit", "write"].map(|tool| Rule { tool: tool.into(), ..Rule::default() }));
    }
    rules.retain(|rule| {
        rule.tool != PATCH && (rule.tool != EDITOR || tools.iter().any(|tool| tool == EDITOR))
    });
    let only: Vec<&Rule> = rules.iter().filter(|rule| !is_whole(&rules, &rule.tool)).collect();
    let has_paths = only.iter().any(|rule| ["edit", "write"].contains(&&*rule.tool));
    // Under the preset `ptc` all tools are reached through `run_code`, and each call there is checked.
    let through = (!rules.is_empty()).then_some("run_code");
    let limits = Limits {
        tools: Some(with_companions(rules.iter().map(|rule| &*rule.tool).chain(through))),
        hidden_tools: has_paths.then(|| PATCH.to_owned()).into_iter().collect(),
        ..Limits::default()
    };
    Ok(Restriction { limits, rules: config("only", &only) })
}

/// These may not be used.
pub fn disallowed(list: &str, tools: &[String]) -> Result<Restriction, String> {
    let mut rules = Vec::new();
    for item in split(list) {
        rules.extend(rules_of(&item, Purpose::Deny, tools)?);
    }
    rules.extend(for_workflows(&rules));
    let has_editor = tools.iter().any(|tool| tool == EDITOR);
    let (whole, deny): (Vec<&Rule>, Vec<&Rule>) =
        rules.iter().partition(|rule| rule.is_whole_tool() || (rule.tool == EDITOR && !has_editor));
    let starts_none = whole.iter().any(|rule| rule.names("subagent"));
    let limits = Limits {
        hidden_tools: with_companions(whole.iter().map(|rule| &*rule.tool)),
        hidden_subagents: starts_none.then(|| "*".to_owned()).into_iter().collect(),
        ..Limits::default()
    };
    Ok(Restriction { limits, rules: config("deny", &deny) })
}

fn config(key: &str, rules: &[&Rule]) -> Option<Map<String, Value>> {
    (!rules.is_empty()).then(|| [(key.to_owned(), json!(rules))].into_iter().collect())
}

/// Fails unless the item names a tool that the session has.
fn rules_of(item: &str, purpose: Purpose, tools: &[String]) -> Result<Vec<Rule>, String> {
    let rule = if item.eq_ignore_ascii_case("NotebookEdit") { "NotebookEdit(//**/*.ipynb)" } else { item };
    let matching = translate(rule, Purpose::Match, None);
    let is_own = tools.iter().any(|tool| tool == item);
    let is_read = !matches!(matching.status, PartStatus::Broken | PartStatus::LeftOut);
    if is_read && matching.rules.iter().any(|rule| tools.iter().any(|tool| rule.names(tool))) {
        // As rules, `Read` and `Edit` stand for all reading and all writing. Here each is one tool.
        return Ok(if rule.contains('(') { translate(rule, purpose, None).rules } else { matching.rules });
    } else if is_own {
        return Ok(vec![Rule { tool: item.to_owned(), ..Rule::default() }]);
    }
    let name = item.split('(').next().unwrap_or_default();
    Err(match (matching.reason, did_you_mean(name, tools)) {
        (Some(reason), _) if matching.status == PartStatus::Broken => format!("`{item}`: {reason}"),
        (_, near) if near.is_empty() => {
            format!("this session has no tool `{name}`; it has {}", tools.join(", "))
        }
        (_, near) => format!("this session has no tool `{name}`{near}"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tools() -> Vec<String> {
        "bash read edit write web_fetch subagent workflow greps mcp__db__query"
            .split(' ')
            .map(Into::into)
            .collect()
    }

    #[test]
    fn a_whole_tool_is_hidden_and_a_pattern_is_a_rule() {
        for (list, hidden, has_rules) in [
            ("WebFetch", "web_fetch", false),
            ("web_fetch, greps", "web_fetch greps", false),
            ("mcp__db", "mcp__db__*", false),
            ("Bash(git push *)", "", true),
            ("Task", "subagent send_message interrupt_agent list_agents subagent_fork workflow", false),
            ("", "", false),
        ] {
            let found = disallowed(list, &tools()).unwrap();
            assert_eq!(
                (&*found.limits.hidden_tools.join(" "), found.rules.is_some()),
                (hidden, has_rules),
                "{list}"
            );
        }
    }

    #[test]
    fn only_what_is_listed_is_allowed() {
        for (list, expected) in
            [("", Some("")), ("Read", Some("read read_image run_code")), ("default", None)]
        {
            let found = allowed(list, &tools()).unwrap().limits.tools.map(|tools| tools.join(" "));
            assert_eq!(found.as_deref(), expected, "{list}");
        }
    }

    #[test]
    fn a_name_that_matches_no_tool_is_refused_with_the_nearest() {
        for (list, expected) in [
            ("read,bsh", "did you mean `Bash`?"),
            ("web_fech", "did you mean `web_fetch`?"),
            ("mcp__bd__query", "did you mean `mcp__db__query`?"),
            ("zzz*", "it has bash, read"),
            ("ToolSearch", "no tool `ToolSearch`"),
            ("Bash(git", "`Tool(pattern)`"),
        ] {
            for read in [allowed, disallowed] {
                let error = read(list, &tools()).unwrap_err();
                assert!(error.contains(expected), "{list}: {error}");
            }
        }
    }
}
