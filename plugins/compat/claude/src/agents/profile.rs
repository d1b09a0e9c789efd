//! One agent as a profile, with a word on each of its keys.

use dshd_front_matter::one_line;
use dshd_sdk::{
    api::{profiles::Profile, tasks::PLAN_MODE},
    did_you_mean,
    kernel::EntryConfig,
};
use serde_json::Value;

use super::{
    files::{Agent, Content},
    programs, prompt,
    tools::{self, Tools},
};
use crate::{
    report::{Report, literal_entry},
    sources::Sources,
};

/// Every plugin of a session reads the list of agents, so it is kept small.
const MAX_DESCRIPTION_BYTES: usize = 600;

const EFFORTS: [&str; 5] = ["low", "medium", "high", "xhigh", "max"];
const ALIASES: [&str; 4] = ["haiku", "sonnet", "opus", "fable"];

const NO_WORKTREE: &str = "its `isolation` keeps it out of your files, and dshd makes no worktree for a subagent; \
    take that key out to let it work in them";

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    /// The prompt is not needed.
    Listing,
    /// `has_editor` says whether the session may have the editor of the preset `minimal`.
    Start { has_editor: bool },
}

pub struct Built {
    pub profile: Profile,
    /// The config of an entry of `mcp`, for its own servers.
    pub servers: Option<Value>,
}

/// The error says why the agent is refused, and is in the report too.
pub fn build(sources: &Sources, agent: &Agent, purpose: Use, report: &mut Report) -> Result<Built, String> {
    let content = agent.content.as_ref().map_err(String::clone);
    let built = content.and_then(|content| of_content(sources, agent, content, purpose, report));
    let what = format!("the agent `{}`", agent.name);
    match &built {
        Ok(built) if built.profile.description.is_empty() => {
            report.changed(
                &agent.path,
                what,
                "it has no `description`, so the model uses it only when you name it",
            );
        }
        Ok(_) => report.honoured(&agent.path, what),
        // What waits for trust, or for a feature, has no mistake.
        Err(cause) if [programs::UNTRUSTED_GUARD, NO_WORKTREE].contains(&cause.as_str()) => {
            report.left_out(&agent.path, what, cause);
        }
        Err(cause) => {
            report.broken(&agent.path, what, format_args!("{cause}. It is not started until that is fixed"))
        }
    }
    built
}

fn of_content(
    sources: &Sources,
    agent: &Agent,
    content: &Content,
    purpose: Use,
    report: &mut Report,
) -> Result<Built, String> {
    let Content { front, unknown, .. } = content;
    let mut profile = Profile { description: description(content), ..Profile::default() };
    report_unknown(agent, unknown, report)?;
    let programs = programs::read(sources, agent, content, report)?;
    if front.isolation.as_ref().is_some_and(|kind| !["none", "false", ""].contains(&&*kind.to_lowercase())) {
        return Err(NO_WORKTREE.into());
    }
    profile.max_steps = front.max_turns.filter(|turns| *turns > 0);
    profile.model = model(sources, agent, front.model.as_deref(), report);
    let mut choice = |key: &str, value: &Option<String>, known: &[&str]| {
        let value = value.as_ref()?.to_lowercase();
        if !known.contains(&&*value) {
            report.broken(
                &agent.path,
                agent.part(&format!("`{key}`")),
                format_args!("it must be one of {}", known.join(", ")),
            );
            return None;
        }
        Some(value)
    };
    profile.effort = choice("effort", &front.effort, &EFFORTS);
    let background = choice("background", &front.background, &["true", "yes", "false", "no"]);
    profile.background = matches!(background.as_deref(), Some("true" | "yes"));
    let memory = choice("memory", &front.memory, &["user", "project", "local"]);
    if is_planning(agent, front.permission_mode.as_deref(), report)? {
        profile.entries.extend([plan_mode()]);
    }

    let memory = memory.and_then(|scope| prompt::memory(sources, agent, &scope, report));
    let skills = prompt::find_skills(sources, agent, front.skills.as_ref(), report);
    let of_memory = ["Read", "Write", "Edit"].into_iter().filter(|_| memory.is_some()).map(String::from);
    let implied = of_memory.chain(programs.server_names.iter().map(|name| format!("mcp__{name}"))).collect();
    let Tools { limits, rules } =
        tools::read(agent, front, implied, purpose == Use::Start { has_editor: true }, report)?;
    profile.limits = limits;
    profile.entries.extend(rules.map(|config| ("agent-rules".into(), literal_entry("rules", config))));
    profile
        .entries
        .extend(programs.hooks.map(|config| ("agent-hooks".into(), literal_entry("hooks", config))));
    if purpose != Use::Listing {
        profile.prompt = prompt::text(agent, content, &skills, memory);
    }
    Ok(Built { profile, servers: programs.servers })
}

/// Under an id of its own, so that the agent cannot leave it.
pub fn plan_mode() -> (String, EntryConfig) {
    ("agent-plan-mode".into(), EntryConfig { plugin: Some(PLAN_MODE.into()), ..EntryConfig::default() })
}

/// Without its examples, which are most of many descriptions.
fn description(Content { front, .. }: &Content) -> String {
    let texts = [&front.description, &front.when_to_use].into_iter().flatten().map(|text| {
        let text = text.replace("\\n", " ");
        let before =
            text.split("<example>").next().unwrap_or_default().trim_end().trim_end_matches("Examples:");
        if before.trim().is_empty() { text.clone() } else { before.to_owned() }
    });
    let mut text = one_line(&texts.collect::<Vec<_>>().join(" "));
    text.truncate(text.floor_char_boundary(MAX_DESCRIPTION_BYTES));
    text
}

/// Fails for a key that looks like one that restricts.
fn report_unknown(agent: &Agent, keys: &[String], report: &mut Report) -> Result<(), String> {
    for key in keys {
        let why = match &*key.to_lowercase().replace(['-', '_'], "") {
            "color" => "dshd shows agents in no colour",
            "initialprompt" => "dshd sends no prompt by itself; type it as your first message",
            "omitclaudemd" => "every agent gets the instructions files",
            "autocompactwindow" => "a subagent is compacted as its parent is",
            "observer" | "observermessage" => "dshd has no observers",
            "deniedtools" | "denytools" | "disabledtools" | "blockedtools" | "forbiddentools"
            | "excludetools" => {
                return Err(format!("there is no key `{key}`; did you mean `disallowedTools`?"));
            }
            _ => {
                match did_you_mean(key, ["tools", "disallowedTools", "hooks", "permissionMode", "isolation"])
                {
                    hint if hint.is_empty() => "agents have no such key",
                    hint => return Err(format!("there is no key `{key}`{hint}")),
                }
            }
        };
        report.left_out(&agent.path, agent.part(&format!("`{key}`")), why);
    }
    Ok(())
}

fn model(sources: &Sources, agent: &Agent, written: Option<&str>, report: &mut Report) -> Option<String> {
    let variable = |name: &str| sources.env.get(name).map(String::as_str);
    let chosen = |name: &&str| !["", "inherit", "default"].contains(&&*name.to_lowercase());
    // `[1m]` asks for a long window, which dshd knows by the model.
    let name = variable("CLAUDE_CODE_SUBAGENT_MODEL")
        .filter(chosen)
        .or(written.filter(chosen))?
        .trim_end_matches("[1m]");
    let is_alias = ALIASES.iter().any(|alias| alias.eq_ignore_ascii_case(name));
    let pinned = variable(&format!("ANTHROPIC_DEFAULT_{}_MODEL", name.to_uppercase())).filter(|_| is_alias);
    let name = pinned.filter(chosen).unwrap_or(name);
    let how = "it is used if a provider of yours has it, and else the session's; `models` of `subagents` can choose";
    report.changed(&agent.path, agent.part(&format!("the model `{name}`")), how);
    Some(name.to_owned())
}

fn is_planning(agent: &Agent, mode: Option<&str>, report: &mut Report) -> Result<bool, String> {
    let Some(mode) = mode else { return Ok(false) };
    let (path, what) = (&agent.path, agent.part(&format!("`permissionMode: {mode}`")));
    match &*mode.to_lowercase().replace(['-', '_'], "") {
        "plan" => return Ok(true),
        "default" | "manual" | "acceptedits" => {}
        "dontask" => {
            report.changed(path, what, "a call that needs approval is put to you, and never runs unasked")
        }
        "auto" | "bypasspermissions" => {
            report.left_out(path, what, "a subagent never has more permission than its parent")
        }
        _ => {
            return Err(format!(
                "there is no `permissionMode` `{mode}`; use default, acceptEdits, dontAsk or plan"
            ));
        }
    }
    Ok(false)
}
