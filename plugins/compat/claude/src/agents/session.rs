//! The setting `agent`: the session itself runs as an agent.

use dshd_sdk::{
    api::agent_types::{ActiveAgentType, AgentType, Limits},
    did_you_mean,
};

use super::{
    SETTING,
    agent_type::{self, Built, Use},
    built_in,
    files::{Agent, Origin},
    programs,
};
use crate::{
    permissions::protect,
    report::Report,
    sources::{SettingsFile, Sources},
};

const WHAT: &str = "the setting `agent`";

/// One thing that a name may mean.
struct Meaning<'a> {
    name: String,
    /// Absent for a built-in one.
    agent: Option<&'a Agent<'a>>,
    built: Result<Built, String>,
}

pub fn translate(sources: &Sources, agents: &[Agent], shadowed: &[Agent], report: &mut Report) {
    let is_set = |file: &&SettingsFile| file.keys.get(SETTING).is_some_and(|it| !it.is_null() && it != "");
    let mut naming = sources.settings.iter().filter(is_set);
    let Some(last) = naming.next_back() else { return };
    let mut session = Session { sources, agents, shadowed, report, restricted: 0 };
    session.run_as(last, true);
    // A file that is not trusted may choose the agent, and may not lift the limits of an earlier choice.
    let mut has_trusted = last.is_trusted;
    for file in naming.rev() {
        if !has_trusted && file.keys[SETTING] != last.keys[SETTING] {
            session.run_as(file, false);
        } else if file.path != last.path {
            session.report.changed(&file.path, WHAT, "a nearer one takes its place");
        }
        has_trusted |= file.is_trusted;
    }
}

struct Session<'a> {
    sources: &'a Sources,
    agents: &'a [Agent<'a>],
    shadowed: &'a [Agent<'a>],
    report: &'a mut Report,
    /// By how many agents so far.
    restricted: usize,
}

impl<'a> Session<'a> {
    /// Unless it `is_chosen`, only what the agent restricts counts.
    fn run_as(&mut self, file: &SettingsFile, is_chosen: bool) {
        let (sources, written) = (self.sources, file.keys[SETTING].as_str().unwrap_or_default().trim());
        let mut meanings = self.meanings(written).into_iter();
        let Some(Meaning { name, agent, built }) = meanings.next() else {
            let hint = did_you_mean(written, self.agents.iter().map(|agent| &agent.name));
            return self.report.broken_guard(
                &file.path,
                WHAT,
                format_args!("there is no agent `{written}`{hint}"),
            );
        };
        let Built { agent_type, servers } = match built {
            Ok(built) => built,
            Err(cause) => return self.report.broken_guard(&file.path, WHAT, cause),
        };
        let mut changes = Vec::new();
        if !is_chosen {
            changes
                .push("a nearer one takes its place, and until that is trusted this agent's limits hold too");
        }
        if agent_type.model.is_some() || agent_type.effort.is_some() || agent_type.max_steps.is_some() {
            changes.push("the session keeps its own model, effort and limit of steps");
        }
        if agent_type.limits != Limits::default() {
            changes.push("the agent's limits on tools also hold for the session's subagents");
        }
        let prompt = agent_type.prompt.clone();
        if self.restrict(agent, agent_type) && agent.is_some() {
            changes.push("it changes its own file only with your approval");
        }
        // The session could write a file that takes the name of its own agent.
        if let Some(agent @ Agent { origin: Origin::Project(project), .. }) = agent {
            let others: Vec<_> = meanings.collect();
            if !others.is_empty() {
                self.report.needs_trust(project, &agent.path);
            }
            if !others.is_empty() && !agent.is_trusted(sources) {
                changes
                    .push("another agent has that name, and until you run `dshd trust` its limits hold too");
                for other in others {
                    match other.built {
                        Ok(built) => _ = self.restrict(other.agent, built.agent_type),
                        Err(cause) => self.report.broken_guard(&file.path, WHAT, cause),
                    }
                }
            }
        }
        match changes.is_empty() {
            true => self.report.honoured(&file.path, WHAT),
            false => self.report.changed(&file.path, WHAT, changes.join("; ")),
        }
        if is_chosen && !sources.is_subagent {
            servers
                .into_iter()
                .for_each(|servers| self.report.entry(programs::SERVERS_ENTRY, "mcp", servers));
            self.report.additions().agent_type = Some(ActiveAgentType { name, prompt, max_steps: None });
        }
    }

    /// Holds the session to what an agent restricts. False if that is nothing.
    fn restrict(&mut self, agent: Option<&Agent>, agent_type: AgentType) -> bool {
        let AgentType { limits, permission, mut entries, .. } = agent_type;
        entries.extend(permission.map(|_| agent_type::plan_mode()));
        let limits = Some(limits).filter(|limits| *limits != Limits::default());
        if limits.is_none() && entries.is_empty() {
            return false;
        }
        self.report.additions().limits.extend(limits);
        // Edits take effect at once, so the agent could lift its own limits.
        agent.into_iter().for_each(|agent| protect(&agent.path, self.report));
        self.restricted += 1;
        // Its subagents have the guards of these entries already.
        if !self.sources.is_subagent {
            let entries = entries.into_iter().map(|(id, entry)| (format!("{id}-{}", self.restricted), entry));
            self.report.entries().extend(entries);
        }
        true
    }

    /// The first is the one that counts. A plugin's agent is also found without the plugin's name.
    fn meanings(&self, name: &str) -> Vec<Meaning<'a>> {
        let is_whole = |agent: &&Agent| agent.name.eq_ignore_ascii_case(name);
        let is_short =
            |agent: &&Agent| agent.name.rsplit_once(':').is_some_and(|(_, it)| it.eq_ignore_ascii_case(name));
        let whole = self.agents.iter().chain(self.shadowed).filter(is_whole);
        let of_files = whole.chain(self.agents.iter().filter(is_short)).map(|agent| {
            let start = Use::Start { has_editor: true };
            let built = agent_type::build(self.sources, agent, start, &mut Report::default());
            let built = built.map_err(|cause| agent.refusal(&cause));
            Meaning { name: agent.name.clone(), agent: Some(agent), built }
        });
        let others = built_in().into_iter().chain([("claude", AgentType::default())]);
        let others =
            others.filter(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(name, agent_type)| Meaning {
                name: name.to_owned(),
                agent: None,
                built: Ok(Built { agent_type, servers: None }),
            });
        of_files.chain(others).collect()
    }
}
