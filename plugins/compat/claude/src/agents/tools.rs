//! An agent's `tools` and `disallowedTools`. Whole tools become limits, and patterns become rules.

use dshd_front_matter::List;
use dshd_matching::Rule;
use dshd_sdk::api::{agent_types::Limits, setup::PartStatus};
use serde_json::{Value, json};

use super::{
    GENERAL,
    files::{Agent, Front, Origin},
};
use crate::{
    permissions::{Purpose, Translated, translate},
    report::Report,
};

pub const EDITOR: &str = "str_replace_editor";
pub const PATCH: &str = "apply_patch";

/// What one of Claude Code's tools does is spread over several here.
const COMPANIONS: [(&str, &[&str]); 3] = [
    ("bash", &["job_*"]),
    ("terminal_open", &["terminal_*"]),
    ("subagent", &["send_message", "interrupt_agent", "list_agents"]),
];

/// In `Agent(KEY:VALUE)`, these are arguments and not a plugin's name.
const AGENT_ARGUMENTS: [&str; 6] =
    ["model", "subagent_type", "isolation", "run_in_background", "description", "prompt"];

pub struct Tools {
    pub limits: Limits,
    /// The config of an entry of `rules`.
    pub rules: Option<Value>,
}

/// `implied` are the tools that its other keys need. The error says why the agent is refused.
pub fn read(
    agent: &Agent,
    front: &Front,
    implied: Vec<String>,
    has_editor: bool,
    report: &mut Report,
) -> Result<Tools, String> {
    let (mut limits, mut only, mut deny) = (Limits::default(), Vec::new(), Vec::new());
    match (&front.tools, &front.allowed_tools) {
        (_, None) => {}
        (None, _) => report.changed(
            &agent.path,
            agent.part("`allowedTools`"),
            "Claude Code ignores it, and here it is `tools`",
        ),
        _ => report.left_out(
            &agent.path,
            agent.part("`allowedTools`"),
            "`tools` says which tools an agent has",
        ),
    }
    let is_all =
        |list: &&List| list.0.iter().any(|item| ["*", "all", "all tools"].contains(&&*item.to_lowercase()));
    if let Some(list) = front.tools.as_ref().or(front.allowed_tools.as_ref()).filter(|list| !is_all(list)) {
        let mut items = list.words();
        items.retain(|item| !item.eq_ignore_ascii_case("none"));
        let mut rules = allowed(agent, &items, &mut limits, report);
        if rules.is_empty() && !items.is_empty() {
            return Err(format!("dshd has none of its `tools`: {}", items.join(", ")));
        }
        rules.extend(implied.iter().flat_map(|name| translate(name, Purpose::Match, None).rules));
        // Each tool that a patch stands for is judged by itself. The editor would cost a process for its rules.
        rules.retain(|rule| rule.tool != PATCH && (has_editor || rule.tool != EDITOR));
        let is_whole = |tool: &str| rules.iter().any(|rule| rule.tool == tool && rule.is_whole_tool());
        only.extend(rules.iter().filter(|rule| !is_whole(&rule.tool)).cloned());
        if only.iter().any(|rule| ["edit", "write"].contains(&&*rule.tool)) {
            limits.hidden_tools.push(PATCH.into());
        }
        // Under the preset `ptc` all tools are reached through `run_code`, and each call there is checked.
        limits.tools = Some(with_companions(rules.iter().map(|rule| &*rule.tool).chain(["run_code"])));
    }
    for rule in forbidden(agent, front.disallowed_tools.as_ref(), &mut limits, report)? {
        if rule.is_whole_tool() || (rule.tool == EDITOR && !has_editor) {
            limits.hidden_tools.extend(with_companions([&*rule.tool]));
        } else {
            deny.push(Rule { reason: Some(format!("the agent `{}` may not do that", agent.name)), ..rule });
        }
    }
    let rules = (!only.is_empty() || !deny.is_empty()).then(|| json!({"only": only, "deny": deny}));
    Ok(Tools { limits, rules })
}

fn allowed(agent: &Agent, items: &[String], limits: &mut Limits, report: &mut Report) -> Vec<Rule> {
    let (mut rules, mut starts_any) = (Vec::new(), false);
    for item in items {
        let names = subagents_in(agent, item);
        let rule = match &names {
            Some(_) => "Agent",
            None if item.eq_ignore_ascii_case("NotebookEdit") => "NotebookEdit(//**/*.ipynb)",
            None => item,
        };
        let translated = translated(agent, rule, item, Purpose::Match, report);
        // A guess at what a broken one means could allow too much.
        if translated.status != PartStatus::Broken {
            starts_any |= names.is_none() && translated.rules.iter().any(|rule| rule.tool == "subagent");
            rules.extend(translated.rules);
        }
        if let Some(names) = names {
            limits.subagents.get_or_insert_default().extend(names);
        }
    }
    limits.subagents.take_if(|_| starts_any);
    rules
}

fn forbidden(
    agent: &Agent,
    list: Option<&List>,
    limits: &mut Limits,
    report: &mut Report,
) -> Result<Vec<Rule>, String> {
    let mut rules = Vec::new();
    for item in list.map(List::words).unwrap_or_default() {
        if let Some(names) = subagents_in(agent, &item) {
            limits
                .hidden_tools
                .extend(names.iter().any(|name| name == "fork").then(|| "subagent_fork".into()));
            limits.hidden_subagents.extend(names);
            continue;
        }
        // In `permissions` these two stand for all reading and all writing. Here each is one tool.
        let is_one_tool = ["Read", "Edit"].iter().any(|name| name.eq_ignore_ascii_case(&item));
        let translated =
            translated(agent, &item, &item, if is_one_tool { Purpose::Match } else { Purpose::Deny }, report);
        if translated.status == PartStatus::Broken {
            return Err(format!("`{item}` in its `disallowedTools` cannot be read"));
        }
        if translated.rules.iter().any(|rule| rule.tool == "subagent" && rule.is_whole_tool()) {
            limits.hidden_subagents.push("*".into());
            limits.hidden_tools.push("workflow".into());
        }
        rules.extend(translated.rules);
    }
    Ok(rules)
}

fn translated(agent: &Agent, rule: &str, written: &str, purpose: Purpose, report: &mut Report) -> Translated {
    let root = if let Origin::Project(project) = agent.origin { Some(project) } else { None };
    let translated = translate(rule, purpose, root);
    if translated.status != PartStatus::Honoured {
        translated.report(report, &agent.path, agent.part(&format!("the tool `{written}`")));
    }
    translated
}

/// The names in `Agent(a, b)`, each also as the name of an agent of the same plugin.
fn subagents_in(agent: &Agent, item: &str) -> Option<Vec<String>> {
    let (tool, names) = item.strip_suffix(')')?.split_once('(')?;
    let is_argument = names.split_once(':').is_some_and(|(key, _)| AGENT_ARGUMENTS.contains(&key.trim()));
    if is_argument || names.trim().is_empty() || !["agent", "task"].contains(&&*tool.to_lowercase()) {
        return None;
    }
    let forms = names.split(',').map(str::trim).filter(|name| !name.is_empty()).flat_map(|name| {
        let other = match agent.origin {
            // A call that names no agent starts this one.
            _ if name.eq_ignore_ascii_case(GENERAL) => Some(String::new()),
            Origin::Package(package) if !name.contains(':') => Some(format!("{}:{name}", package.name)),
            _ => None,
        };
        [name.to_owned()].into_iter().chain(other)
    });
    Some(forms.collect())
}

pub fn with_companions<'a>(tools: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let companions =
        |tool: &str| COMPANIONS.iter().find(|(it, _)| *it == tool).map_or(&[][..], |(_, more)| more);
    let all = tools.into_iter().flat_map(|tool| [tool].into_iter().chain(companions(tool).iter().copied()));
    all.collect::<indexmap::IndexSet<_>>().into_iter().map(Into::into).collect()
}
