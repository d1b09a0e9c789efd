//! Agents: the Markdown files in `agents` folders, as profiles for subagents.
//!
//! A session's scope gets only their names and descriptions. The rest is read when a subagent starts.

mod files;
mod profile;
mod programs;
mod prompt;
#[cfg(test)]
mod tests;
mod tools;

use dshd_sdk::{
    Code, Cx, Declare, Error, Result,
    api::{
        agents::SessionData,
        log::Permission,
        profiles::{ActiveProfile, Limits, ListedProfile, Profile, ProfileSource, ReadProfile},
        setup::Survey,
        tools::Tool,
        trust::GetSnapshot,
    },
    did_you_mean,
};
use files::Agent;
use profile::{Built, Use};

use crate::{
    Claude,
    report::Report,
    sources::{SettingsFile, Sources},
};

const SOURCE: &str = "claude";
const SETTING: &str = "agent";

const GENERAL: &str = "general-purpose";
const EXPLORE: &str = "You find things in the user's project, and change nothing. Search widely, then read what \
    matters. Answer with what you found, and give the path and line of each thing.";
const PLAN: &str = "You plan a change to the user's project, and change nothing. Read the code that it touches. \
    Answer with the steps, the files that each one changes, the risks, and how to check the result.";
const READING_TOOLS: &str = "read read_image glob grep lsp bash job_* web_* skill todo_write run_code";

pub fn declare(declare: &mut Declare<Claude>) {
    declare.optional(&["trust"]).contribute(SOURCE, ProfileSource {}, read);
    for (name, profile) in built_in() {
        declare.offer(name, profile);
    }
}

/// Commands and skills ask for these by name. With no description, they add nothing to a request.
fn built_in() -> [(&'static str, Profile); 3] {
    let reader = |prompt: &str| Profile {
        prompt: prompt.to_owned(),
        limits: Limits {
            tools: Some(READING_TOOLS.split(' ').map(Into::into).collect()),
            ..Limits::default()
        },
        permission: Some(Permission::ReadOnly),
        ..Profile::default()
    };
    [(GENERAL, Profile::default()), ("Explore", reader(EXPLORE)), ("Plan", reader(PLAN))]
}

pub fn translate(sources: &Sources, report: &mut Report) {
    report.take(&[SETTING]);
    let agents = files::find(sources, report);
    for agent in &agents {
        let built = profile::build(sources, agent, Use::Listing, report);
        if let Ok(Built { servers: Some(servers), .. }) = &built
            && sources.profile.as_ref() == Some(&agent.name)
        {
            // Not among the profile's entries, which are logged: a server's config may have a key.
            report.entry(programs::SERVERS_ENTRY, "mcp", servers.clone());
        }
        // One that is refused keeps its name, so that a call gets the cause, and no other agent of that name.
        let Profile { description, background, .. } = built.map(|built| built.profile).unwrap_or_default();
        let (name, source) = (agent.name.clone(), Some(SOURCE.to_owned()));
        report.additions().profiles.push(ListedProfile { name, description, background, source });
    }
    let mut naming = sources
        .settings
        .iter()
        .filter(|file| file.keys.get(SETTING).is_some_and(|it| !it.is_null() && it != ""));
    let Some(last) = naming.next_back() else { return };
    run_session_as(sources, &agents, last, true, report);
    // A file that is not trusted may choose the agent, and may not lift the limits of the user's choice.
    let mut has_trusted = last.is_trusted;
    for file in naming.rev() {
        if file.is_trusted && !has_trusted && file.keys[SETTING] != last.keys[SETTING] {
            run_session_as(sources, &agents, file, false, report);
        } else if file.path != last.path {
            report.changed(&file.path, "the setting `agent`", "a nearer one takes its place");
        }
        has_trusted |= file.is_trusted;
    }
}

/// The setting `agent`. Unless it `is_chosen`, only what the agent restricts counts.
fn run_session_as(
    sources: &Sources,
    agents: &[Agent],
    file: &SettingsFile,
    is_chosen: bool,
    report: &mut Report,
) {
    let (what, name) = ("the setting `agent`", file.keys[SETTING].as_str().unwrap_or_default().trim());
    let (name, Built { profile, servers }) = match main_agent(sources, agents, name) {
        Ok(found) => found,
        Err(cause) => return report.broken_guard(&file.path, what, cause),
    };
    let Profile { prompt, limits, model, effort, max_steps, permission, mut entries, .. } = profile;
    let mut changes = Vec::new();
    if !is_chosen {
        changes.push("a nearer one takes its place, and until that is trusted this agent's limits hold too");
    }
    if model.is_some() || effort.is_some() || max_steps.is_some() {
        changes.push("the session keeps its own model, effort and limit of steps");
    }
    if limits != Limits::default() {
        changes.push("the agent's limits on tools also hold for the session's subagents");
        report.additions().limits.push(limits);
        // Edits take effect at once, so the agent could lift its own limits.
        if let Some(agent) = agents.iter().find(|agent| agent.name == name) {
            changes.push("it changes its own file only with your approval");
            report.additions().read_only.push(agent.path.display().to_string());
        }
    }
    match changes.is_empty() {
        true => report.honoured(&file.path, what),
        false => report.changed(&file.path, what, changes.join("; ")),
    }
    // Its subagents have the guards of these entries already.
    if sources.is_subagent {
        return;
    }
    entries.extend(permission.map(|_| profile::plan_mode()));
    for (id, entry) in entries {
        report.entries().insert(format!("{id}-{}", if is_chosen { "main" } else { "trusted" }), entry);
    }
    if is_chosen {
        servers.into_iter().for_each(|servers| report.entry(programs::SERVERS_ENTRY, "mcp", servers));
        report.additions().profile = Some(ActiveProfile { name, prompt, max_steps: None });
    }
}

/// A plugin's agent is also found without the plugin's name.
fn main_agent(sources: &Sources, agents: &[Agent], name: &str) -> Result<(String, Built), String> {
    let is_short_for =
        |agent: &&Agent| agent.name.rsplit(':').next().is_some_and(|it| it.eq_ignore_ascii_case(name));
    let whole = agents.iter().find(|agent| agent.name.eq_ignore_ascii_case(name));
    if let Some(agent) = whole.or_else(|| agents.iter().find(is_short_for)) {
        let built = profile::build(sources, agent, Use::Start { has_editor: true }, &mut Report::default());
        return built.map(|built| (agent.name.clone(), built)).map_err(|cause| agent.refusal(&cause));
    }
    let mut others = built_in().into_iter().chain([("claude", Profile::default())]);
    let found = others.find(|(known, _)| known.eq_ignore_ascii_case(name));
    found.map(|(name, profile)| (name.to_owned(), Built { profile, servers: None })).ok_or_else(|| {
        format!("there is no agent `{name}`{}", did_you_mean(name, agents.iter().map(|agent| &agent.name)))
    })
}

async fn read(claude: &Claude, cx: Cx, ReadProfile { name }: ReadProfile) -> Result<Profile> {
    let SessionData { cwd, env, remote, .. } = cx.scope_data().await?;
    let trusted = cx.call(GetSnapshot::default()).await?;
    let survey = Survey { cwd: remote.is_none().then(|| cwd.into()), env, trusted, ..Survey::default() };
    let start = Use::Start { has_editor: cx.contribution::<Tool>(tools::EDITOR).await?.is_some() };
    let (config, home) = (claude.config.clone(), claude.home.clone());
    let read = move || {
        let (follows_home, report) = (config.home == Some(true), &mut Report::default());
        let sources = Sources::read(config, &home, survey, follows_home, report);
        let agent = files::find(&sources, report).into_iter().find(|agent| agent.name == name);
        let agent = agent
            .ok_or_else(|| Error::new(Code::NOT_FOUND, format!("the file of the agent `{name}` is gone")))?;
        let built = profile::build(&sources, &agent, start, report);
        built.map(|built| built.profile).map_err(|cause| Error::new(Code::FORBIDDEN, agent.refusal(&cause)))
    };
    tokio::task::spawn_blocking(read).await?
}
