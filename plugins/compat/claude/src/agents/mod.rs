//! Agents: the Markdown files in `agents` folders, as agent types for subagents.
//!
//! A session's scope gets only their names and descriptions. The rest is read when a subagent starts.

mod agent_type;
mod files;
mod programs;
mod prompt;
mod session;
#[cfg(test)]
mod tests;
pub(crate) mod tools;

use agent_type::{Built, Use};
use dshd_sdk::{
    Code, Cx, Declare, Error, Result,
    api::{
        agent_types::{AgentType, AgentTypeSource, Limits, ListedAgentType, ReadAgentType},
        agents::SessionData,
        log::Permission,
        setup::Survey,
        tools::Tool,
        trust::GetSnapshot,
    },
};
pub use files::read_bytes;

use crate::{Claude, report::Report, sources::Sources};

const SOURCE: &str = "claude";
const SETTING: &str = "agent";

const GENERAL: &str = "general-purpose";
const EXPLORE: &str = "You find things in the user's project, and change nothing. Search widely, then read what \
    matters. Answer with what you found, and give the path and line of each thing.";
const PLAN: &str = "You plan a change to the user's project, and change nothing. Read the code that it touches. \
    Answer with the steps, the files that each one changes, the risks, and how to check the result.";
const READING_TOOLS: &str = "read read_image glob grep lsp bash job_* web_* skill todo_write run_code";

pub fn declare(declare: &mut Declare<Claude>) {
    declare.optional(&["trust"]).contribute(SOURCE, AgentTypeSource {}, read);
    for (name, agent_type) in built_in() {
        declare.offer(name, agent_type);
    }
}

/// Commands and skills ask for these by name. With no description, they add nothing to a request.
fn built_in() -> [(&'static str, AgentType); 3] {
    let reader = |prompt: &str| AgentType {
        prompt: prompt.to_owned(),
        limits: Limits {
            tools: Some(READING_TOOLS.split(' ').map(Into::into).collect()),
            ..Limits::default()
        },
        permission: Some(Permission::ReadOnly),
        ..AgentType::default()
    };
    [(GENERAL, AgentType::default()), ("Explore", reader(EXPLORE)), ("Plan", reader(PLAN))]
}

pub fn translate(sources: &Sources, report: &mut Report) {
    report.take(&[SETTING]);
    let (agents, shadowed) = files::find_all(sources, report);
    for agent in &agents {
        let built = agent_type::build(sources, agent, Use::Listing, report);
        if let Ok(Built { servers: Some(servers), .. }) = &built
            && sources.agent_type.as_ref() == Some(&agent.name)
        {
            // Not among the agent type's entries, which are logged: a server's config may have a key.
            report.entry(programs::SERVERS_ENTRY, "mcp", servers.clone());
        }
        // One that is refused keeps its name, so that a call gets the cause, and no other agent of that name.
        let AgentType { description, background, .. } =
            built.map(|built| built.agent_type).unwrap_or_default();
        let (name, source) = (agent.name.clone(), Some(SOURCE.to_owned()));
        report.additions().agent_types.push(ListedAgentType { name, description, background, source });
    }
    session::translate(sources, &agents, &shadowed, report);
}

async fn read(claude: &Claude, cx: Cx, ReadAgentType { name }: ReadAgentType) -> Result<AgentType> {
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
        let built = agent_type::build(&sources, &agent, start, report);
        built
            .map(|built| built.agent_type)
            .map_err(|cause| Error::new(Code::FORBIDDEN, agent.refusal(&cause)))
    };
    tokio::task::spawn_blocking(read).await?
}
