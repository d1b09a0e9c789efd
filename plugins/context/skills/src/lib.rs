//! Skills: names and descriptions up front, bodies on demand.
//!
//! The folders are read afresh for each turn and each use, so an edit needs no restart. The list is a
//! changing section of the prompt, so it does not break the provider's cache either.

mod find;
mod parse;

use std::path::PathBuf;

use dshd_sdk::{
    Code, Cx, Declare, Error, Next, Plugin, Result,
    api::{
        agents::SessionData,
        commands::{Command, CommandLine, CommandOutcome, ListedCommand, Listing},
        log::{Kept, Notice},
        prompt::{Build, Section},
        sessions::Append,
    },
    did_you_mean,
    kernel::Initialize,
    listener, tool, wire,
};
use find::Found;
use parse::Skill;

const SECTION: &str = "skills";

pub struct Skills {
    config: Config,
    home: PathBuf,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// Where `NAME/SKILL.md` is looked for, in the project and in the user's home. The first wins.
    folders: Vec<String>,
    /// A larger `SKILL.md` is reported, and left out.
    max_skill_bytes: u64,
    /// A description is cut to this in the prompt.
    max_description_chars: usize,
    /// Past this, the prompt lists the remaining skills by name alone.
    max_list_bytes: usize,
}

impl Default for Config {
    fn default() -> Self {
        let folders =
            [".dshd/skills", ".dsh/skills", ".agents/skills", ".claude/skills"].map(String::from).into();
        Self { folders, max_skill_bytes: 256 << 10, max_description_chars: 1024, max_list_bytes: 16 << 10 }
    }
}

impl Plugin for Skills {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().inject(&["fs", "sessions"]);
        declare.contribute(
            SECTION,
            Section { text: None, order: 50, changing: true, appended: false },
            Self::section,
        );
        declare.add(Self::skill).add(Self::list_commands).add(Self::run_command);
    }

    async fn initialize(config: Config, init: Initialize) -> Result<Self> {
        Ok(Self { config, home: init.home })
    }
}

impl Skills {
    async fn section(&self, cx: Cx, Build { session }: Build) -> Result<String> {
        let Found { skills, broken } = self.find(&cx).await?;
        if !broken.is_empty() {
            cx.call(Append::new(&session, broken.into_iter().map(|(_, why)| Notice::once(why)))).await?;
        }
        let mut list = String::new();
        for Skill { name, description, .. } in skills.values().filter(|skill| skill.for_model) {
            let description: String = description.chars().take(self.config.max_description_chars).collect();
            let fits = list.len() + description.len() <= self.config.max_list_bytes;
            list += &if fits { format!("\n- {name}: {description}") } else { format!("\n- {name}") };
        }
        let heading = "These are your skills. When one fits the task, load it with the skill tool first.";
        Ok(if list.is_empty() { list } else { format!("{heading}{list}") })
    }

    /// Load a skill's instructions.
    #[tool(read_only, category = "skills", error = Code::NOT_FOUND)]
    async fn skill(&self, cx: Cx, name: String) -> Result<String> {
        let (found, name) = (self.find(&cx).await?, name.trim().trim_start_matches('/'));
        match found.get(name)? {
            Some(skill) if skill.for_model => {
                let SessionData { session, .. } = cx.scope_data().await?;
                start(&cx, &session, skill, "").await
            }
            Some(_) => {
                Err(Error::new(Code::FORBIDDEN, format!("only the user can start `{name}`, with /{name}")))
            }
            None => {
                let known = found.skills.values().filter(|skill| skill.for_model).map(|skill| &skill.name);
                Err(Error::new(
                    Code::NOT_FOUND,
                    format!("there is no skill `{name}`{}", did_you_mean(name, known)),
                ))
            }
        }
    }

    #[listener]
    async fn list_commands(
        &self,
        cx: Cx,
        listing: Listing,
        next: Next<Listing>,
    ) -> Result<Vec<ListedCommand>> {
        let mut commands = next.run(listing).await?;
        if has_skills(&cx).await? {
            let skills = self.find(&cx).await?.skills.into_values().filter(|skill| skill.for_user);
            commands.extend(skills.map(|Skill { name, description, usage, .. }| ListedCommand {
                name,
                description,
                usage,
            }));
        }
        Ok(commands)
    }

    /// A plugin's command wins, so that a project cannot take over `/plan` or `/permission`.
    #[listener]
    async fn run_command(
        &self,
        cx: Cx,
        line: CommandLine,
        next: Next<CommandLine>,
    ) -> Result<CommandOutcome> {
        if cx.contribution::<Command>(&line.name).await?.is_some() || !has_skills(&cx).await? {
            return next.run(line).await;
        }
        match self.find(&cx).await?.get(&line.name) {
            Ok(Some(skill)) if skill.for_user => Ok(CommandOutcome {
                prompt: Some(start(&cx, &line.session, skill, &line.arguments).await?),
                ..CommandOutcome::default()
            }),
            Ok(_) => next.run(line).await,
            // A listener that fails is skipped, and the user would hear only that there is no such command.
            Err(broken) => Ok(CommandOutcome::text(broken.message)),
        }
    }
}

/// Gives a skill's instructions, and logs that making room must keep them.
async fn start(cx: &Cx, session: &str, skill: &Skill, arguments: &str) -> Result<String> {
    let (name, text) = (format!("the skill `{}`", skill.name), skill.instructions(arguments));
    let remedy = match skill.for_model {
        true => "Load the skill again if you still need it.",
        false => "Ask the user to start the skill again if you still need it.",
    };
    cx.call(Append::new(session, [Kept { name, text: text.clone(), remedy: Some(remedy.to_owned()) }]))
        .await?;
    Ok(text)
}

/// A preset cannot hide a listener. So skills are commands only if it does not hide their prompt section.
async fn has_skills(cx: &Cx) -> Result<bool> {
    Ok(cx.contribution::<Section>(SECTION).await?.is_some())
}
