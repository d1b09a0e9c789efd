//! `dshd run`.

mod asker;
mod awaited;
mod leave;
mod limits;
mod output;
mod progress;
mod report;
mod stop;
mod unsaved;
mod watch;

use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use dshd_budget::restate;
use dshd_frontend::{
    input::{image, piped},
    sessions::in_scope,
    terminal::{complain, say},
};
use dshd_sdk::{
    Code, Context, Error, Result,
    api::{
        commands::{self, CommandOutcome},
        content::{Block, text_of},
        llm::SideRequest,
        log::{Input, LogEvent},
        sessions::{Delete, Read},
        subagents::{Delegate, ListSubagents},
        terms::Terms,
    },
    client::{Client, Owner, Session},
};
pub use report::refuse_flags;

use self::{
    leave::Leaver, limits::Limits, output::OutputFile, report::Report, stop::Stop, unsaved::Unsaved,
    watch::Watch,
};
use crate::{choice::Choice, options::Options, values};

/// How long the subagents of a slash command that was broken off may take to end.
const COMMAND_END: Duration = Duration::from_secs(5);

/// Do one task in the current directory
///
/// The answer goes to standard output and progress to standard error. Piped input is added to the
/// task, or is the task. It waits for the model's subagents. If it is killed, its turn ends too, unless
/// another frontend is attached. It exits with 0 if the turn completed, 1 if it failed, 2 for wrong
/// flags, and 3 at a limit.
#[derive(clap::Args, Default)]
#[command(after_help = "Examples:
  dshd run 'fix the failing test'
  git diff | dshd run --permission read-only 'review this change'
  dshd run --continue 'now add a test for it'
  dshd run --max-steps 30 --timeout 10m --strict 'update the changelog'
  dshd run --output-schema todos.json 'list the TODOs' | jq .
  dshd run --json --quiet 'update the changelog' | jq .data.cost")]
pub struct Run {
    /// What to do
    pub task: Vec<String>,
    #[command(flatten)]
    pub choice: Choice,
    /// An image to send with the task; may be repeated
    #[arg(long = "image", short, value_name = "FILE")]
    pub images: Vec<PathBuf>,
    #[command(flatten)]
    pub limits: Limits,
    /// Exit with 3 also if an approval was refused or a goal is not met
    #[arg(long)]
    pub strict: bool,
    /// Print the session's events as JSON lines and then the result, in place of the answer and the progress
    #[arg(long)]
    pub json: bool,
    /// Also write the answer to this file, if there is one
    #[arg(long, short, alias = "output-last-message", value_name = "FILE")]
    #[arg(value_parser = values::path(OutputFile::new))]
    pub output: Option<OutputFile>,
    /// Show no progress. With --json, print only the result
    #[arg(long, short)]
    pub quiet: bool,
    /// Delete the session afterwards, with all that was stored for it
    #[arg(long, aliases = ["ephemeral", "no-session", "no-session-persistence"])]
    #[arg(conflicts_with_all = ["resume", "latest"])]
    pub no_save: bool,
    /// Makes this the process that deletes the session of a `--no-save` that is killed.
    #[arg(long, hide = true)]
    pub delete_at_end_of_input: Option<String>,
}

impl Run {
    pub async fn run(mut self, options: &Options) -> Result<ExitCode> {
        if let Some(session) = &self.delete_at_end_of_input {
            return unsaved::stand_by(options, session).await;
        }
        let (mut stop, mut report) = (Stop::default(), Report::new(&self));
        let outcome = self.connect_and_work(options, &mut stop, &mut report).await;
        Ok(report.conclude(outcome, stop.code))
    }

    pub async fn perform(&self, client: &Client, content: Vec<Block>) -> Result<ExitCode> {
        let (mut stop, mut report) = (Stop::default(), Report::new(self));
        let outcome = self.open_and_work(client, content, &mut stop, &mut report).await;
        Ok(report.conclude(outcome, stop.code))
    }

    async fn connect_and_work(
        &mut self,
        options: &Options,
        stop: &mut Stop,
        report: &mut Report,
    ) -> Result<()> {
        // Otherwise a signal may simply end the program, until it has a session.
        if self.json || self.limits.timeout.is_some() {
            stop.listen(self.limits.timeout).await?;
        }
        let mut content = vec![Block::text(stop.unless(self.text()).await?)];
        for path in &self.images {
            content.push(image(path).context(path.display())?);
        }
        let client = stop.unless(options.connect()).await?;
        let client = if asker::is_attended() { client.attended() } else { client };
        let work = async {
            let unsaved = if self.no_save { Some(Unsaved::begin(&client).await?) } else { None };
            self.choice.new_id = unsaved.as_ref().map(|unsaved| unsaved.session.clone());
            let outcome = self.open_and_work(&client, content, stop, report).await;
            if let Some(unsaved) = unsaved {
                unsaved.delete(&client).await;
            }
            outcome
        };
        let outcome = work.await;
        client.close().await;
        outcome
    }

    async fn open_and_work(
        &self,
        client: &Client,
        content: Vec<Block>,
        stop: &mut Stop,
        report: &mut Report,
    ) -> Result<()> {
        // Paused, so that an unfinished turn goes on only once this run owns it, and has input for it.
        let session = stop.unless(self.choice.open(client, true)).await?;
        report.opened(session.id());
        if !text_of(&content).starts_with('/') {
            super::local::offer(client, &session, &self.choice).await?;
        }
        let owner = session.own().await;
        let (leaver, input) = (Leaver { client, session: &session }, owner.input().to_owned());
        stop.cancel_with(leaver.cancel_apart(&owner));
        stop.listen(None).await?;
        let from = if self.choice.is_new() { 0 } else { session.opened_at() };
        let is_command = self.command_in(&text_of(&content)).is_some();

        let prepared = stop.unless(self.prepare(&session, &owner, content, report)).await;
        let is_refused = prepared.is_err() && stop.code.is_none();
        let outcome = match prepared {
            Ok(Some(content)) => self.see_through(&leaver, owner, content, from, stop, report).await,
            done => {
                if is_command && stop.code.is_some() {
                    let ended = async { in_scope(&session).await?.call(ListSubagents { wait: true }).await };
                    _ = tokio::time::timeout(COMMAND_END, ended).await;
                }
                leaver.after(owner, done.map(drop)).await
            }
        };
        if !report.has_all_spending || stop.code.is_some() {
            report.read_spending(client, session.id(), from, &input).await;
        }
        if outcome.is_ok() {
            report.check_cost(client, session.id(), from, &input).await;
        } else if is_refused
            && self.choice.is_new()
            && delete_if_unused(client, session.id()).await.unwrap_or(false)
        {
            report.session = None;
        }
        outcome
    }

    async fn see_through(
        &self,
        leaver: &Leaver<'_>,
        owner: Owner,
        content: Vec<Block>,
        from: u64,
        stop: &mut Stop,
        report: &mut Report,
    ) -> Result<()> {
        let mut watch = Watch::new(leaver.session, from, owner.input(), self);
        let work = async {
            owner.send(content).await?;
            watch.until_done(from > 0).await
        };
        let watched = stop.unless(work).await;
        let Some(code) = stop.code else {
            return leaver.after(owner, watch.conclude(watched, report)).await;
        };
        // Ctrl-C and a time-out mean to stop its turn, whoever else looks on. The other causes only take this
        // program away.
        let error = match leaver.early(owner, matches!(code, stop::CTRL_C | report::LIMIT)).await {
            Ok(true) => Error::failed(format!(
                "the session's turn goes on; see it with `dshd attach {}`",
                leaver.session.id()
            )),
            Ok(false) => watch.catch_up().await.err().unwrap_or_else(|| report.cancelled()),
            Err(error) => error,
        };
        watch.conclude(Err(error), report)
    }

    /// Gives what is to be sent to the agent, if anything is.
    async fn prepare(
        &self,
        session: &Session,
        owner: &Owner,
        mut content: Vec<Block>,
        report: &mut Report,
    ) -> Result<Option<Vec<Block>>> {
        let faults = self.choice.prepare(session).await?;
        let line = text_of(&content);
        let command = self.command_in(&line);
        let is_bound = self.limits.bind(owner, command.is_some()).await?;
        let mut goes_on = Ok(true);
        if let Some(name) = command {
            report.has_all_spending = false;
            goes_on = self.run_command(session, name, &line, &mut content, report).await;
        }
        let is_sent = matches!(goes_on, Ok(true));
        if is_bound && !is_sent {
            // They would end with this process too. This takes their guard out at once.
            _ = owner.set_terms(Terms::default(), false).await;
        }
        if is_sent && !self.json { faults.without_noticed(session).await } else { faults }.mention();
        Ok(goes_on?.then_some(content))
    }

    /// The name of the slash command that the task may be.
    fn command_in<'a>(&self, line: &'a str) -> Option<&'a str> {
        commands::parse(line).filter(|_| !self.task.is_empty() && line.starts_with('/')).map(|(name, _)| name)
    }

    /// Tells whether `content`, which it may change, is to be sent to the agent.
    async fn run_command(
        &self,
        session: &Session,
        name: &str,
        line: &str,
        content: &mut [Block],
        report: &mut Report,
    ) -> Result<bool> {
        let run = commands::Run::new(session.id(), line);
        let CommandOutcome { mut text, prompt, .. } = match asker::during(session, session.call(run)).await {
            // `/tmp is full` is a task.
            Err(error) if error.code == Code::NOT_FOUND && Path::new("/").join(name).exists() => {
                return Ok(true);
            }
            Err(error) if error.code == Code::DISCONNECTED => {
                return Err(error).context(format_args!("`/{name}` did not finish; run it again"));
            }
            outcome => outcome?,
        };
        let Some(prompt) = prompt else {
            let has_text = text.is_some();
            if let (Some(text), Some(schema)) = (&mut text, &self.limits.output_schema) {
                *text = restate(&in_scope(session).await?, session.id(), text, schema).await?;
            }
            let answer = report.accept(text.unwrap_or_default())?;
            if has_text && !self.json {
                say(answer);
            }
            return Ok(false);
        };
        let is_apart = self.json || report.has_schema();
        text.filter(|_| !self.quiet)
            .into_iter()
            .for_each(|text| if is_apart { complain(text) } else { say(text) });
        content[0] = Block::text(prompt);
        Ok(true)
    }

    /// The task, then what was piped in.
    async fn text(&self) -> Result<String> {
        let piped = if io::stdin().is_terminal() { String::new() } else { piped().await? };
        let task = self.task.join(" ");
        let parts = [task.as_str(), &piped].into_iter().filter(|part| !part.trim().is_empty());
        match parts.collect::<Vec<_>>().join("\n\n") {
            text if text.is_empty() => {
                Err(Error::invalid("there is no task; try `dshd run 'fix the tests'`"))
            }
            text => Ok(text),
        }
    }
}

/// A run that was refused has made a session with only its settings. Tells whether this was one.
async fn delete_if_unused(client: &Client, session: &str) -> Result<bool> {
    let types = [Input::TYPE, Delegate::TYPE, SideRequest::TYPE].map(String::from).into();
    let work = client.call(Read { session: session.to_owned(), from: 0, types, limit: None }).await?;
    if !work.events.is_empty() || work.next.is_some() {
        return Ok(false);
    }
    client.call(Delete { session: session.to_owned() }).await.map(|()| true)
}
