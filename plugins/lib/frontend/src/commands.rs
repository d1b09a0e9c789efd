//! Running what the user has typed: a slash command of the session's plugins, or a `!command`.

use std::pin::pin;

use dshd_sdk::{
    Code, Error, Method, Result,
    api::{
        agents::Configure,
        commands::{self, CommandOutcome, CommandProgress},
        log::Settings,
        sessions::GetState,
        user_shell::{self, RunTyped, ShellRan},
    },
    client::Session,
};
use tokio::time::{Duration, timeout};

/// How long a command that was told to stop may take to say that it has.
const STOP_TIMEOUT: Duration = Duration::from_secs(5);

pub enum Done {
    Command(CommandOutcome),
    Shell(ShellRan),
}

/// Runs a line until it ends or `stop` does. With `after_turn`, it fails with [`commands::must_wait`] while the
/// agent has work.
///
/// A line that starts with `!` runs with no sandbox, so it must be the user's own.
pub async fn run(
    session: &Session,
    line: &str,
    after_turn: bool,
    stop: impl Future<Output = ()>,
    show: impl FnMut(CommandProgress),
) -> Result<Done> {
    let id = session.id().to_owned();
    let Some((command, is_private)) = user_shell::parse(line) else {
        let run = commands::Run { session: id, line: line.to_owned(), after_turn, input: None };
        return stream(session, run, stop, show).await.map(Done::Command);
    };
    if after_turn && session.call(GetState { session: id.clone() }).await?.is_busy() {
        return Err(commands::must_wait(line));
    }
    let run = RunTyped { session: id, command: command.to_owned(), is_private };
    stream(session, run, stop, show).await.map(Done::Shell)
}

async fn stream<M: Method<Progress = CommandProgress, Output: 'static> + Clone>(
    session: &Session,
    params: M,
    stop: impl Future<Output = ()>,
    mut show: impl FnMut(CommandProgress),
) -> Result<M::Output> {
    let (mut stop, mut may_repeat) = (pin!(stop), true);
    loop {
        let mut call = session.connection().await?.call(params.clone());
        loop {
            tokio::select! {
                biased;
                () = &mut stop => {
                    call.cancel();
                    return timeout(STOP_TIMEOUT, call).await.unwrap_or_else(|_| Err(Error::cancelled()));
                }
                item = call.next() => match item {
                    Some(item) => show(item),
                    None => break,
                },
            }
            may_repeat = false;
        }
        match call.await {
            // Another frontend has closed the session, and nothing has run. Any call opens it again.
            Err(error) if error.code == Code::SCOPE_CLOSED && std::mem::take(&mut may_repeat) => {
                session
                    .call(Configure { session: session.id().to_owned(), settings: Settings::default() })
                    .await?;
            }
            outcome => return outcome,
        }
    }
}
