//! `dshd run`.

mod asker;

use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    process::ExitCode,
    sync::{Arc, OnceLock},
    time::Duration,
};

use dshd_sdk::{
    Code, Context, Error, Json, Result,
    api::{
        commands::{self, CommandOutcome},
        content::{Block, text_of},
        log::{Outcome, Record, TurnEnd},
        sandbox::NO_SANDBOX,
        sessions::Followed,
    },
    client::{Client, Session},
};
use tokio::time::MissedTickBehavior;

use crate::{
    input::{image, piped},
    options::Options,
    sessions::Choice,
    terminal::{self, Signals, complain, say},
    view::{Detail, Screen, Transcript, markdown, text::DIM},
};

const FRAME: Duration = Duration::from_millis(50);

/// Do one task in the current directory
///
/// The answer goes to standard output and progress to standard error. Piped input is added to the
/// task, or is the task. It exits with 0 only if the turn completed.
#[derive(clap::Args, Default)]
#[command(after_help = "Examples:
  dshd run 'fix the failing test'
  git diff | dshd run --permission read-only 'review this change'
  dshd run --continue 'now add a test for it'
  dshd run --json 'update the changelog' | jq -r .type")]
pub struct Run {
    /// What to do
    pub task: Vec<String>,
    #[command(flatten)]
    pub choice: Choice,
    /// An image to send with the task; may be repeated
    #[arg(long = "image", value_name = "FILE")]
    pub images: Vec<PathBuf>,
    /// Print the session's events as JSON lines, in place of the answer and the progress
    #[arg(long)]
    pub json: bool,
}

impl Run {
    pub async fn run(self, options: &Options) -> Result<ExitCode> {
        let mut content = vec![Block::text(self.text().await?)];
        for path in &self.images {
            content.push(image(path).context(path.display())?);
        }
        let client = options.connect().await?;
        let client = if asker::is_attended() { client.attended() } else { client };
        let outcome = self.perform(&client, content).await;
        client.close().await;
        outcome
    }

    pub async fn perform(&self, client: &Client, content: Vec<Block>) -> Result<ExitCode> {
        let session = self.choice.open(client).await?;
        let outcome = self.in_session(&session, content).await;
        // Also in a private daemon, whose plugins would otherwise stop before they hear of the turn's end.
        _ = session.close().await;
        outcome
    }

    async fn in_session(&self, session: &Session, mut content: Vec<Block>) -> Result<ExitCode> {
        let line = text_of(&content);
        let command = commands::parse(&line).filter(|_| !self.task.is_empty() && line.starts_with('/'));
        if let Some((name, _)) = command {
            let run = commands::Run { session: session.id().to_owned(), line: line.clone() };
            match session.call(run).await {
                // `/tmp is full` is a task.
                Err(error) if error.code == Code::NOT_FOUND && Path::new("/").join(name).exists() => {}
                outcome => {
                    let CommandOutcome { text, prompt } = outcome?;
                    text.into_iter().for_each(|text| if self.json { complain(text) } else { say(text) });
                    let Some(prompt) = prompt else { return Ok(ExitCode::SUCCESS) };
                    content[0] = Block::text(prompt);
                }
            }
        }

        let interrupted = cancel_on_signal(session.clone())?;
        let from = if self.choice.is_new() { 0 } else { session.opened_at() };
        let mut turn = session.prompt(content, from).await?;
        let mut progress = Progress::new(self.json);
        let mut frames = tokio::time::interval(FRAME);
        frames.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                item = turn.next() => match item {
                    Some(item) => progress.feed(item),
                    None => break,
                },
                _ = frames.tick() => {
                    progress.draw();
                    let oldest = session.questions().borrow().first().cloned();
                    if let Some(open) = oldest {
                        asker::ask(session, &open, &mut progress.screen).await?;
                    }
                }
            }
        }
        let outcome = progress.conclude(session.id(), turn.end().await);
        match (outcome, interrupted.get()) {
            (Err(error), Some(&code)) => {
                complain(error);
                Ok(code.into())
            }
            (outcome, _) => outcome.map(|()| ExitCode::SUCCESS),
        }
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

/// The first signal cancels the turn, and sets the exit code. A second ends the program at once.
fn cancel_on_signal(session: Session) -> Result<Arc<OnceLock<u8>>> {
    let (mut signals, interrupted) = (Signals::listen()?, Arc::new(OnceLock::new()));
    let code = interrupted.clone();
    tokio::spawn(async move {
        _ = code.set(signals.next().await);
        tokio::spawn(async move { session.cancel().await });
        std::process::exit(signals.next().await.into())
    });
    Ok(interrupted)
}

/// What the user sees of the turn.
struct Progress {
    json: bool,
    screen: Screen,
    transcript: Transcript,
    /// Why a command could not be confined. The model can talk past that, and a script must not.
    unconfined: Option<String>,
}

impl Progress {
    fn new(json: bool) -> Self {
        let screen = Screen::stderr();
        let transcript = Transcript::new(Detail { reasoning: screen.is_interactive(), ..Detail::default() });
        Self { json, screen, transcript, unconfined: None }
    }

    fn feed(&mut self, item: Followed) {
        if let Followed::Event(event) = &item {
            if let Ok(Some(Record::ToolResult(result))) = event.record()
                && result.error == Some(NO_SANDBOX)
            {
                self.unconfined = Some(text_of(&result.content));
            }
            if self.json {
                say(Json::of(event).text());
            }
        }
        if !self.json {
            self.transcript.feed(item);
        }
    }

    fn draw(&mut self) {
        let (finished, mut live) = (self.transcript.take(), Vec::new());
        if self.screen.is_interactive() {
            let width = self.screen.width();
            live = self.transcript.live(width, self.screen.height().saturating_sub(3));
            live.extend(self.transcript.todo().map(|line| line.clipped(width - 1)));
            live.extend(self.transcript.activity().map(|line| line.clipped(width - 3)));
        }
        self.screen.draw(&finished, live, None);
    }

    fn conclude(mut self, session: &str, end: Result<TurnEnd>) -> Result<()> {
        self.screen.print(&self.transcript.take());
        let end = end?;
        match end.outcome {
            Outcome::Completed => {}
            Outcome::Failed => return Err(end.error.unwrap_or_else(|| Error::failed("the turn failed"))),
            Outcome::Cancelled => {
                return Err(Error::failed(format!(
                    "the turn was cancelled; go on with `--resume {session}`"
                )));
            }
        }
        if !self.json {
            let reply = end.reply.unwrap_or_default();
            let mut output = Screen::stdout();
            if output.is_interactive() {
                self.transcript.block(markdown::render(&reply));
                output.print(&self.transcript.take());
            } else {
                terminal::say(reply.strip_suffix('\n').unwrap_or(&reply));
            }
            self.transcript.note(&format!("{} · session {session}", self.transcript.tally.summary()), DIM);
            self.screen.print(&self.transcript.take());
        }
        self.unconfined.map_or(Ok(()), |why| Err(Error::new(NO_SANDBOX, why)))
    }
}
