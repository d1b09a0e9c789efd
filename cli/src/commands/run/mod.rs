//! `dshd run`.

mod asker;
mod awaited;
mod leave;
mod progress;
mod stop;
mod watch;

use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    process::ExitCode,
};

use dshd_frontend::{
    input::{image, piped},
    terminal::{complain, say},
};
use dshd_sdk::{
    Code, Context, Error, Result,
    api::{
        commands::{self, CommandOutcome},
        content::{Block, text_of},
    },
    client::{Client, Session},
};

use self::{leave::Leaver, watch::Watch};
use crate::{choice::Choice, options::Options};

/// Do one task in the current directory
///
/// The answer goes to standard output and progress to standard error. Piped input is added to the
/// task, or is the task. It waits for the model's subagents, and exits with 0 only if the turn
/// completed. If it is killed, its turn ends too, unless another frontend is attached.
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
        // Paused, so that an unfinished turn goes on only once this run owns it, and has input for it.
        let session = self.choice.open(client, true).await?;
        if !text_of(&content).starts_with('/') {
            super::local::offer(client, &session, &self.choice).await?;
        }
        let owner = session.own().await;
        let leaver = Leaver { client, session: &session };
        let content = match self.prepare(&session, content).await {
            Ok(Some(content)) => content,
            done => return leaver.after(owner, done.map(drop)).await,
        };

        let stop = stop::listen(leaver.cancel_apart(&owner)).await?;
        let from = if self.choice.is_new() { 0 } else { session.opened_at() };
        let mut watch = Watch::new(&session, from, owner.input(), self.json);
        let work = async {
            owner.send(content).await?;
            watch.until_done(from > 0).await
        };
        let ending = tokio::select! {
            watched = work => Ok(watched),
            Ok(code) = stop => Err(code),
        };
        let code = match ending {
            Ok(watched) => return leaver.after(owner, watch.conclude(watched)).await,
            Err(code) => code,
        };

        // Ctrl-C means to stop its turn, whoever else looks on. The other causes only take this program away.
        let error = match leaver.early(owner, code == stop::CTRL_C).await {
            Ok(true) => Error::failed(format!(
                "the session's turn goes on; see it with `dshd attach {}`",
                session.id()
            )),
            Ok(false) => watch.catch_up().await.err().unwrap_or_else(|| progress::cancelled(session.id())),
            Err(error) => error,
        };
        watch.conclude(Err(error)).err().into_iter().for_each(complain);
        Ok(code.into())
    }

    /// Gives what is to be sent to the agent, if anything is.
    async fn prepare(&self, session: &Session, content: Vec<Block>) -> Result<Option<Vec<Block>>> {
        let faults = self.choice.prepare(session).await?;
        let content = self.expand_command(session, content).await;
        let shows_notices = matches!(content, Ok(Some(_))) && !self.json;
        if shows_notices { faults.without_noticed(session).await } else { faults }.mention();
        content
    }

    /// Runs the task if it is a slash command. Gives what is left to send to the agent.
    async fn expand_command(&self, session: &Session, mut content: Vec<Block>) -> Result<Option<Vec<Block>>> {
        let line = text_of(&content);
        let command = commands::parse(&line).filter(|_| !self.task.is_empty() && line.starts_with('/'));
        if let Some((name, _)) = command {
            let run = commands::Run::new(session.id(), &line);
            match asker::during(session, session.call(run)).await {
                // `/tmp is full` is a task.
                Err(error) if error.code == Code::NOT_FOUND && Path::new("/").join(name).exists() => {}
                outcome => {
                    let CommandOutcome { text, prompt, .. } = outcome?;
                    text.into_iter().for_each(|text| if self.json { complain(text) } else { say(text) });
                    let Some(prompt) = prompt else { return Ok(None) };
                    content[0] = Block::text(prompt);
                }
            }
        }
        Ok(Some(content))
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
