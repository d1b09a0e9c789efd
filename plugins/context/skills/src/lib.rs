//! Skills and the commands in a user's files: names and descriptions up front, bodies on demand.
//!
//! The folders are read afresh for each turn and each use, so an edit needs no restart. The list is a
//! changing section of the prompt, so it does not break the provider's cache either.

mod catalog;
mod disk;
mod find;
mod inserts;
mod list;
mod parse;
mod report;
mod review;
mod shell;
mod start;
mod template;
mod told;
mod touched;
mod walk;

use std::{
    cell::{Cell, RefCell},
    collections::{HashMap, HashSet},
    path::PathBuf,
    rc::Rc,
};

use dshd_sdk::{
    Code, Cx, Declare, Error, Next, Plugin, Result,
    api::{
        agents::SessionData,
        commands::{Command, CommandLine, CommandOutcome, ListedCommand, Listing},
        log::Notice,
        prompt::{Build, Section},
        sessions::Append,
        setup::{Part, PartSource, PartStatus, Translator},
        skills::SkillCommand,
        tools::Completion,
    },
    did_you_mean,
    kernel::Initialize,
    listener, tool, wire,
};
use serde_json::Value;

use crate::{
    catalog::{Catalog, Skill, sentence},
    parse::Parsed,
    start::Starting,
    touched::{InPlay, Watch},
};

const SECTION: &str = "skills";

/// The terminal UI answers these itself.
const FRONTEND_COMMANDS: [&str; 14] = [
    "clear",
    "copy",
    "detach",
    "exit",
    "fork",
    "help",
    "login",
    "new",
    "preset",
    "quit",
    "rename",
    "resume",
    "sessions",
    "transcript",
];

/// How many problems a session is told of one by one.
const MAX_NOTICES: usize = 10;

/// A file's host, real path, size and time.
type Version = (Option<String>, String, u64, u64);

pub struct Skills {
    config: Config,
    home: PathBuf,
    data_dir: PathBuf,
    /// The files that have been read.
    kept: RefCell<HashMap<Version, Rc<Parsed>>>,
    kept_bytes: Cell<u64>,
    /// By scope.
    watches: RefCell<HashMap<String, Watch>>,
    /// The plugin's own context, until the listeners of [`touched`] are added through it.
    own: RefCell<Option<Cx>>,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// Where `NAME/SKILL.md` is looked for, in the project and in the user's home. The first wins.
    folders: Vec<String>,
    /// Where `NAME.md` is looked for, in the project.
    command_folders: Vec<String>,
    /// A larger file is reported, and left out.
    max_skill_bytes: u64,
    /// A description is cut to this in the prompt.
    max_description_chars: usize,
    /// The size of the list in the prompt. Names get the room first, and then descriptions.
    max_list_bytes: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            folders: [".dshd/skills", ".dsh/skills", ".agents/skills", ".claude/skills"]
                .map(Into::into)
                .into(),
            command_folders: vec![".claude/commands".into()],
            max_skill_bytes: 256 << 10,
            max_description_chars: 1024,
            max_list_bytes: 16 << 10,
        }
    }
}

impl Plugin for Skills {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().inject(&["fs", "sessions"]);
        declare.optional(&["tools", "trust"]).define::<SkillCommand>();
        declare.contribute(
            SECTION,
            Section { text: None, order: 50, changing: true, appended: false },
            Self::section,
        );
        declare.add(Self::skill).contribute("skill", Completion {}, Self::complete);
        declare.add(Self::list_commands).add(Self::run_command);
        declare.contribute(SECTION, PartSource {}, Self::parts).add(report::declare);
        let Config { folders, command_folders, .. } = Config::default();
        declare.contribute(
            SECTION,
            Translator { paths: [folders, command_folders].concat() },
            Self::files_to_trust,
        );
    }

    async fn initialize(config: Config, init: Initialize) -> Result<Self> {
        let (kept, kept_bytes, watches, own) = Default::default();
        Ok(Self { config, home: init.home, data_dir: init.data_dir, kept, kept_bytes, watches, own })
    }

    async fn activate(&'static self, cx: Cx) -> Result<()> {
        self.watches.take();
        self.own.replace(Some(cx));
        Ok(())
    }
}

impl Skills {
    async fn section(&'static self, cx: Cx, Build { session }: Build) -> Result<String> {
        let (data, in_play): (SessionData, InPlay) = (cx.scope_data().await?, cx.scope_data().await?);
        let catalog = self.find(&cx, &data, &in_play.skill_directories).await?;
        self.watch(&cx, &data, &catalog).await?;
        let mut problems = [&catalog.problems[..], &self.shadowed(&cx, &catalog).await?].concat();
        // Another name needs no fix, so the user hears of it once, and not in every session.
        problems.retain(|part| {
            part.status != PartStatus::Changed
                || (data.ancestors.is_empty() && told::is_new(&self.data_dir, &sentence(part)))
        });
        if !problems.is_empty() {
            let more = problems.len().saturating_sub(MAX_NOTICES);
            let rest =
                (more > 0).then(|| format!("`dshd doctor` names {more} more such skills and commands."));
            let notices = problems.iter().take(MAX_NOTICES).map(sentence).chain(rest);
            cx.call(Append::new(&session, notices.map(Notice::once))).await?;
        }
        let (listed, max_chars, max_bytes) = self.for_model(&catalog, &in_play);
        Ok(list::for_prompt(&listed, max_chars, max_bytes))
    }

    /// The skills that the prompt lists, the limit of a description, and that of the list.
    fn for_model<'a>(&self, catalog: &'a Catalog, in_play: &InPlay) -> (Vec<&'a Skill>, usize, usize) {
        let listed = catalog.skills.values().filter(|it| it.is_for_model() && in_play.has(it)).collect();
        let max_chars = catalog.settings.max_description_chars.unwrap_or(self.config.max_description_chars);
        (listed, max_chars, catalog.settings.max_list_bytes.unwrap_or(self.config.max_list_bytes))
    }

    /// Load a skill's instructions.
    #[tool(read_only, category = "skills", timeout_ms = 0, error = Code::NOT_FOUND)]
    async fn skill(
        &self,
        cx: Cx,
        #[schemars(extend("x-aliases" = ["skill"]))] name: String,
        #[schemars(extend("x-aliases" = ["args"]))] arguments: Option<String>,
    ) -> Result<String> {
        let (data, catalog) = self.in_session(&cx).await?;
        match catalog.get(&name)? {
            Some(skill) if skill.is_for_model() => {
                let starting = Starting { cx: &cx, data: &data, catalog: &catalog, call_id: cx.call_id() };
                cx.without_deadline(starting.start(skill, arguments.as_deref().unwrap_or_default().trim()))
                    .await
            }
            Some(skill) if skill.is_for_user() => Err(Error::new(
                Code::FORBIDDEN,
                format!("only the user can start `{name}`, with /{name}. Do not do its steps in another way"),
            )),
            Some(skill) => Err(turned_off(skill)),
            None => {
                let known =
                    catalog.skills.values().filter(|skill| skill.is_for_model()).map(|skill| &skill.name);
                let message = format!("there is no skill `{name}`{}", did_you_mean(&name, known));
                Err(Error::new(Code::NOT_FOUND, message))
            }
        }
    }

    /// Rules see a skill's own name, by whichever name the model asks for it.
    async fn complete(&self, cx: Cx, mut arguments: Value) -> Result<Value> {
        let (_, catalog) = self.in_session(&cx).await?;
        if let Some(Ok(Some(skill))) = arguments["name"].as_str().map(|name| catalog.get(name)) {
            arguments["name"] = skill.name.clone().into();
        }
        Ok(arguments)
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
            let ((_, catalog), taken) = (self.in_session(&cx).await?, built_in(&cx).await?);
            let is_replaced = |name: &String| {
                !taken.contains(name) && catalog.skills.get(name).is_some_and(|skill| skill.is_for_user())
            };
            commands.retain(|command| !is_replaced(&command.name));
            for skill in catalog.skills.values().filter(|skill| skill.is_for_user()) {
                let own = (!taken.contains(&skill.name)).then(|| skill.name.clone());
                let long = is_shadowed(skill, &taken).then(|| skill.long_name());
                commands.extend(own.into_iter().chain(long).map(|name| ListedCommand {
                    name,
                    description: skill.description(),
                    usage: skill.parsed.usage.clone(),
                }));
            }
        }
        Ok(commands)
    }

    /// A plugin's command wins unless it is replaceable, so that a project cannot take over `/plan` or `/permission`.
    #[listener]
    async fn run_command(
        &self,
        cx: Cx,
        line: CommandLine,
        next: Next<CommandLine>,
    ) -> Result<CommandOutcome> {
        if !has_skills(&cx).await? {
            return next.run(line).await;
        }
        if cx.contribution::<Command>(&line.name).await?.is_some_and(|command| !command.data.is_replaceable) {
            cx.warn_on_error("cannot look for a skill of that name", self.tell_of_shadowed(&cx, &line).await);
            return next.run(line).await;
        }
        match cx.without_deadline(self.start_typed(&cx, &line)).await {
            Ok(None) => next.run(line).await,
            Ok(prompt) => Ok(CommandOutcome { prompt, ..CommandOutcome::default() }),
            Err(error) => Ok(CommandOutcome { error: Some(error), ..CommandOutcome::default() }),
        }
    }

    /// The user may have meant their own. A remote host is not asked, since the command must work while it is down.
    async fn tell_of_shadowed(&self, cx: &Cx, line: &CommandLine) -> Result<()> {
        if cx.scope_data::<SessionData>().await?.remote.is_some() {
            return Ok(());
        }
        let (_, catalog) = self.in_session(cx).await?;
        if let Some(skill) =
            catalog.skills.get(&line.name).filter(|it| it.is_for_user() && it.place.is_some())
        {
            cx.call(Append::new(&line.session, [Notice::once(sentence(&renamed(skill)))])).await?;
        }
        Ok(())
    }

    /// `None` if the user has no skill of that name.
    async fn start_typed(&self, cx: &Cx, line: &CommandLine) -> Result<Option<String>> {
        let (data, mut catalog) = self.in_session(cx).await?;
        // The user need not wait until the model has used a file in that folder. In a home, the search would be long.
        if catalog.get(&line.name)?.is_none()
            && find::user_home(&data).is_none_or(|home| !home.starts_with(&data.cwd))
        {
            catalog = self.find(cx, &data, &self.search_nested(cx).await.unwrap_or_default()).await?;
        }
        match catalog.get(&line.name)? {
            Some(skill) if skill.is_for_user() => {
                let starting = Starting { cx, data: &data, catalog: &catalog, call_id: None };
                starting.start(skill, &line.arguments).await.map(Some)
            }
            Some(skill) if !skill.parsed.is_model_only => Err(turned_off(skill)),
            _ => Ok(None),
        }
    }

    async fn in_session(&self, cx: &Cx) -> Result<(SessionData, Catalog)> {
        let (data, in_play): (SessionData, InPlay) = (cx.scope_data().await?, cx.scope_data().await?);
        let catalog = self.find(cx, &data, &in_play.skill_directories).await?;
        Ok((data, catalog))
    }

    /// A part for each skill whose name a built-in command has.
    async fn shadowed(&self, cx: &Cx, catalog: &Catalog) -> Result<Vec<Part>> {
        let mut skills =
            catalog.skills.values().filter(|it| it.is_for_user() && it.place.is_some()).peekable();
        let taken = if skills.peek().is_some() { built_in(cx).await? } else { HashSet::new() };
        Ok(skills.filter(|skill| is_shadowed(skill, &taken)).map(renamed).collect())
    }
}

fn renamed(skill: &Skill) -> Part {
    let how = format!("dshd has its own /{}, so start this one with /{}", skill.name, skill.long_name());
    skill.part(skill.what(), PartStatus::Changed, Some(how))
}

async fn built_in(cx: &Cx) -> Result<HashSet<String>> {
    let commands = cx.contributions::<Command>().await?.into_iter();
    Ok(commands.filter(|command| !command.data.is_replaceable).map(|command| command.name).collect())
}

fn is_shadowed(skill: &Skill, built_in: &HashSet<String>) -> bool {
    built_in.contains(&skill.name) || FRONTEND_COMMANDS.contains(&skill.name.as_str())
}

fn turned_off(skill: &Skill) -> Error {
    Error::new(
        Code::FORBIDDEN,
        format!("{} is turned off, in the user's settings or in its file", skill.what()),
    )
}

/// A preset cannot hide a listener. So skills are commands only if it does not hide their prompt section.
async fn has_skills(cx: &Cx) -> Result<bool> {
    Ok(cx.contribution::<Section>(SECTION).await?.is_some())
}
