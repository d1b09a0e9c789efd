//! `dshd session replay`.

use std::{
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
};

use dshd_frontend::{
    sessions::{each_event, pick},
    terminal::{Signals, say},
    view::{
        self, Screen, plural,
        text::{BOLD, Line},
    },
};
use dshd_sdk::{
    Code, Context, Cx, Error, Json, Result,
    api::{
        agents::{Configure, Open, Wait},
        content::text_of,
        llm::Header,
        log::{Delivery, Input, Outcome, Permission, Record, Settings},
        sessions::{Archive, List},
    },
    client::Client,
};
use indexmap::IndexMap;

use crate::{
    choice::{Allowed, current_directory, permissions},
    options::Options,
};

/// Run a session's recorded replies through today's plugins, and show where it departs
///
/// No model is asked, but the commands really run: in a scratch copy of the session's directory as
/// it is now, without its ignored files. It exits with 0 only if nothing departs.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  dshd session replay k3f9
  git worktree add ../before HEAD~1 && dshd session replay k3f9 --in ../before
  dshd session replay k3f9 --patch new-plugin.toml")]
pub struct Replay {
    id: String,
    /// Work in this directory, and change it
    #[arg(long = "in", value_name = "DIR")]
    directory: Option<PathBuf>,
    /// The most that it may change, whatever the recording was allowed
    #[arg(long, value_name = "MODE", value_parser = permissions(), default_value = "workspace-write")]
    permission: Permission,
    #[command(flatten)]
    allowed: Allowed,
}

impl Replay {
    pub async fn run(self, options: &Options) -> Result<ExitCode> {
        let mut signals = Signals::listen()?;
        let scratch =
            tempfile::Builder::new().prefix("dshd-replay-").tempdir().context("a scratch folder")?;
        // A private daemon has the plugins as they are on the disk now, and its turns end with this command.
        let client = Client::private(options.launch()?).await?;
        let outcome = tokio::select! {
            outcome = self.replay(&client, scratch.path()) => outcome,
            code = signals.next() => Ok(code.into()),
        };
        client.close().await;
        outcome
    }

    async fn replay(&self, client: &Client, scratch: &Path) -> Result<ExitCode> {
        let original = pick(client.call(List {}).await?, &self.id)?;
        let recorded = Course::read(&*client.connection().await?, &original.id).await?;
        let Some(first) = recorded.turns.first() else {
            return Err(Error::invalid(format!("`{}` has no turn to replay", original.id)));
        };
        let directory = match &self.directory {
            Some(directory) => directory.clone(),
            None if first.settings.remote.is_some() => {
                return Err(Error::invalid(
                    "the session's files are on another machine; give a copy with --in",
                ));
            }
            None => copy(Path::new(&original.cwd), scratch)
                .context(format_args!("cannot copy {}; give a directory with --in", original.cwd))?,
        };
        let cwd = directory.canonicalize().context(directory.display())?.to_str().map(str::to_owned);
        let settings = |turn: &Turn| Settings {
            model: Some(format!("replay/{}", original.id)),
            permission: Some(turn.settings.permission.unwrap_or_default().min(self.permission)),
            remote: None,
            ..turn.settings.clone()
        };

        let session = client.open(Open { cwd, settings: settings(first), ..Open::default() }).await?;
        let id = session.id().to_owned();
        session.call(Archive { session: id.clone(), archived: true }).await?;
        self.allowed.apply(&session, Some(current_directory()?.as_ref())).await?;
        // Turns that a plugin started are for today's plugins to start.
        for turn in recorded.turns.iter().filter(|turn| turn.by_user) {
            session.call(Configure { session: id.clone(), settings: settings(turn) }).await?;
            for input in &turn.inputs {
                session.send(input.content.clone(), input.delivery).await?;
            }
            session.call(Wait { session: id.clone() }).await?;
        }
        session.close().await?;

        let daemon = client.connection().await?;
        let departures = recorded.compare(&Course::read(&daemon, &id).await?);
        if departures > 0 {
            let places = plural(departures, "place");
            return Err(Error::failed(format!(
                "the replay departs in {places}; `dshd session show {id}` has it all"
            )));
        }
        super::delete::delete(&daemon, &[], id).await?;
        say(format_args!("no departure in {}", plural(recorded.turns.len(), "turn")));
        Ok(ExitCode::SUCCESS)
    }
}

/// What a session was asked, and what its plugins made of that.
#[derive(Default)]
struct Course {
    turns: Vec<Turn>,
    /// Texts by turn, step in the turn, and what they are.
    facts: IndexMap<(usize, u32, String), String>,
    /// The turns that did not run to their end, each with its first step that says nothing about plugins.
    broken_off: IndexMap<usize, u32>,
}

struct Turn {
    settings: Settings,
    by_user: bool,
    /// The input that waited for it, then the one that started it.
    inputs: Vec<Input>,
}

impl Course {
    async fn read(cx: &Cx, session: &str) -> Result<Self> {
        let (mut course, mut settings, mut cwd) = (Self::default(), Settings::default(), String::new());
        let (mut inbox, mut calls) = (IndexMap::<String, Input>::new(), IndexMap::new());
        let (mut step, mut whole_steps) = (0_u32, 0);
        let mut header: [String; 2] = Default::default();
        each_event(cx, session, &[], |event| {
            let mut facts = Vec::new();
            match event.record()? {
                Some(Record::SessionCreated(created)) => cwd = created.cwd,
                Some(Record::SessionMoved(moved)) => cwd = moved.cwd,
                Some(Record::Settings(new)) => settings = new.over(&settings),
                Some(Record::InputQueued(input)) if input.source.is_none() => {
                    _ = inbox.insert(input.key.clone(), input)
                }
                Some(Record::InputDropped(dropped)) => _ = inbox.shift_remove(&dropped.key),
                Some(Record::TurnStart(start)) => {
                    let waking = inbox.shift_remove(&start.input);
                    let waiting = inbox.extract_if(.., |_, input| input.delivery == Delivery::Inject);
                    let inputs = waiting.map(|(_, input)| input).chain(waking.clone()).collect();
                    course.turns.push(Turn { settings: settings.clone(), by_user: waking.is_some(), inputs });
                    (step, whole_steps) = (0, 0);
                    course.broken_off.insert(course.turns.len(), 1);
                }
                Some(Record::StepStart(_)) => step += 1,
                Some(Record::RequestHeader(logged)) => {
                    // The date and the like differ on any other day.
                    let blank = |text: String, (name, fact): (&String, &String)| match fact.is_empty() {
                        true => text,
                        false => text.replace(fact, &format!("({name})")),
                    };
                    let now = [
                        logged.facts.iter().fold(logged.header.system.clone(), blank),
                        tools(&logged.header),
                    ];
                    for ((what, now), before) in
                        ["the system prompt", "the tools"].iter().zip(now).zip(&mut header)
                    {
                        if now != std::mem::replace(before, now.clone()) {
                            facts.push((what.to_string(), now));
                        }
                    }
                }
                Some(Record::UserMessage(message)) if message.fact.is_none() => {
                    message.input.and_then(|key| inbox.shift_remove(&key));
                    facts.push(("the input".to_owned(), text_of(&message.content)));
                }
                Some(Record::AssistantMessage(_)) => whole_steps = step,
                Some(Record::ToolCall(call)) => _ = calls.insert(call.call.id, call.call.name),
                Some(Record::ToolResult(result))
                    if matches!(result.error, Some(Code::CANCELLED | Code::OUTCOME_UNKNOWN)) =>
                {
                    whole_steps = step.saturating_sub(1)
                }
                Some(Record::ToolResult(result)) => {
                    let name = calls.shift_remove(&result.id).unwrap_or_default();
                    facts.push((format!("the result of `{name}`"), text_of(&result.content)));
                }
                Some(Record::TurnEnd(end)) if end.outcome != Outcome::Cancelled => {
                    course.broken_off.shift_remove(&course.turns.len());
                    facts.push((
                        "the answer".to_owned(),
                        end.reply.unwrap_or_else(|| "(the turn failed)".into()),
                    ));
                }
                _ => {}
            }
            let turn = course.turns.len();
            course.broken_off.entry(turn).and_modify(|first| *first = whole_steps + 1);
            for (what, text) in facts {
                let text = if cwd == "/" { text } else { dshd_replay::moved(&text, &cwd, "(directory)") };
                *course.facts.entry((turn, step, what)).or_default() += &format!("{}\n", text.trim_end());
            }
            Ok(())
        })
        .await?;
        Ok(course)
    }

    /// Prints each departure as a diff, and counts them.
    fn compare(&self, replayed: &Self) -> usize {
        let new = replayed.facts.keys().filter(|key| !self.facts.contains_key(*key));
        let mut keys: Vec<_> = self.facts.keys().chain(new).collect();
        keys.sort_by_key(|(turn, step, _)| (turn, step));
        keys.retain(|key @ (turn, step, what)| {
            let comparable =
                self.broken_off.get(turn).is_none_or(|first| step < first && what != "the answer");
            comparable && self.facts.get(*key) != replayed.facts.get(*key)
        });
        let mut screen = Screen::stdout();
        for key @ (turn, step, what) in &keys {
            let [then, now] =
                [self, replayed].map(|course| course.facts.get(*key).map_or("", String::as_str));
            screen.print(&[Line::new(format!("Turn {turn}, step {step}: {what} (- recorded, + now)"), BOLD)]);
            screen.print(&view::diff(&similar::TextDiff::from_lines(then, now).unified_diff().to_string()));
        }
        keys.len()
    }
}

fn tools(header: &Header) -> String {
    let lines = header.tools.iter().map(|tool| {
        format!("{0}: {1}\n{0} takes {2}\n", tool.name, tool.description, Json::of(&tool.input).text())
    });
    lines.collect()
}

/// Copies a directory into another, without what git ignores. Returns the copy.
fn copy(from: &Path, into: &Path) -> Result<PathBuf> {
    if into.starts_with(from) {
        return Err(Error::invalid("it holds the folder for scratch files"));
    }
    let copy = into.join(from.file_name().unwrap_or_default());
    for entry in ignore::WalkBuilder::new(from).hidden(false).build() {
        let entry = entry?;
        let target = copy.join(entry.path().strip_prefix(from)?);
        match entry.file_type() {
            Some(kind) if kind.is_dir() => fs::create_dir_all(target)?,
            Some(kind) if kind.is_file() => _ = fs::copy(entry.path(), target)?,
            Some(kind) if kind.is_symlink() => {
                std::os::unix::fs::symlink(fs::read_link(entry.path())?, target)?
            }
            _ => {}
        }
    }
    Ok(copy)
}
