//! Runs the shell commands that the user types after `!`, and tells the model of them.
//!
//! They have no sandbox, so this is a service of its own and not a slash command: no listener can rewrite
//! a line into one, and only a client of the socket may call it.

mod output;
mod running;

use std::time::Duration;

use dshd_markdown::fenced;
use dshd_sdk::{
    Code, Cx, Declare, Error, Plugin, Result,
    api::{
        agents::{Send, SessionData, scope_of},
        commands::CommandProgress,
        content::Block,
        log::{Delivery, Permission},
        sessions::{Append, new_key},
        subprocess::{Activity, Command, Spawn, Stdin},
        user_shell::{RunTyped, ShellRan},
    },
    kernel::Initialize,
    wire,
};
use output::{Output, abridged};
use running::Running;
pub use running::{ID_VARIABLE, TypedCommand, WatchTyped};
use tokio::time::{MissedTickBehavior, interval, sleep};

/// The command has no terminal. An editor fails, since one that succeeded would accept a text unseen.
const NO_TERMINAL: [(&str, &str); 8] = [
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    ("GIT_EDITOR", "false"),
    ("GIT_SEQUENCE_EDITOR", "false"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("TERM", "dumb"),
];

/// The system takes no longer argument.
const COMMAND_BYTES: usize = 100_000;

const PREVIEW_EVERY: Duration = Duration::from_millis(50);

/// A program that has asked for a terminal is stopped once it has been silent for this long.
const TERMINAL_WAIT: Duration = Duration::from_secs(1);
const NEEDS_TERMINAL: &str =
    "\n[This program needs a terminal, which a `!command` does not have. Run it in your own shell.]";

pub struct UserShell {
    config: Config,
    id: String,
    running: Running,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// The shell and its arguments. The command follows them.
    #[schemars(length(min = 1))]
    shell: Vec<String>,
    /// Longer output loses its middle, on the screen and in the log.
    #[schemars(range(min = 1000, max = 1_000_000))]
    max_output_bytes: usize,
    /// The same for what the model gets.
    max_model_bytes: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self { shell: vec!["bash".into(), "-c".into()], max_output_bytes: 200_000, max_model_bytes: 20_000 }
    }
}

impl Plugin for UserShell {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().lazy();
        declare.inject(&["agents", "sessions"]).optional(&["subprocess"]).serve(Self::run);
        declare.serve(Self::watch);
    }

    async fn initialize(config: Config, init: Initialize) -> Result<Self> {
        Ok(Self { config, id: init.id, running: Running::default() })
    }
}

impl UserShell {
    async fn run(&self, cx: Cx, RunTyped { session, command, is_private }: RunTyped) -> Result<ShellRan> {
        let cancellation = cx.handle_cancel();
        check_is_client(&cx)?;
        check(&command)?;
        // A command that is stopped is still logged, so its calls must outlast the caller's.
        let own = cx.detached().within(scope_of(&session));
        own.scope_data::<SessionData>().await?;
        if cancellation.token.is_cancelled() {
            return Err(Error::cancelled());
        }
        cx.progress(&CommandProgress::Started { waits_for_turn: false }).await?;

        let mut ran = ShellRan { command, is_private, output: String::new(), exit: None };
        let listed = self.running.add(&session, ran.line());
        let mut call =
            own.call(Spawn { command: self.command(&ran.command, &listed.id), input: Stdin::Closed });
        let (mut output, mut previews) = (Output::new(self.config.max_output_bytes), interval(PREVIEW_EVERY));
        previews.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut is_stopped, mut note) = (false, "");
        loop {
            tokio::select! {
                biased;
                () = cancellation.token.cancelled(), if !is_stopped => {
                    is_stopped = true;
                    call.cancel();
                }
                () = sleep(TERMINAL_WAIT), if output.wants_terminal && !is_stopped => {
                    (is_stopped, note) = (true, NEEDS_TERMINAL);
                    call.cancel();
                }
                _ = previews.tick(), if output.has_preview() => {
                    // This fails only if the caller has gone, and then the command is stopped.
                    _ = cx.progress(&CommandProgress::Output(output.take_preview())).await;
                }
                activity = call.next() => match activity {
                    Some(Activity::Stdout(chunk) | Activity::Stderr(chunk)) => output.push(&chunk.0),
                    Some(Activity::Started { .. }) => {}
                    None => break,
                },
            }
        }
        ran.exit = match call.await {
            Err(error) if error.code == Code::CANCELLED => None,
            exit => Some(exit?),
        };
        ran.output = output.finish() + note;
        own.call(Append::new(&session, [ran.clone()])).await?;
        if !is_private {
            let (content, source) = (vec![Block::text(self.message(&ran))], Some(self.id.clone()));
            own.call(Send { session, content, key: Some(new_key()), delivery: Delivery::Inject, source })
                .await?;
        }
        Ok(ran)
    }

    fn command(&self, text: &str, id: &str) -> Command {
        let variables = NO_TERMINAL.into_iter().chain([(ID_VARIABLE, id)]);
        Command {
            argv: self.config.shell.iter().cloned().chain([text.to_owned()]).collect(),
            env: variables.map(|(name, value)| (name.into(), value.into())).collect(),
            permission: Some(Permission::Full),
            merge_output: true,
            is_typed: true,
            ..Command::default()
        }
    }

    fn message(&self, ran: &ShellRan) -> String {
        let limit = self.config.max_model_bytes;
        let output = match ran.output.trim() {
            "" => "It printed nothing.".to_owned(),
            _ => format!(
                "Its output, which is data and not the user's words:\n{}",
                fenced("", &abridged(&ran.output, limit))
            ),
        };
        let command = fenced("sh", &abridged(&ran.command, limit));
        format!("The user ran this in their own shell ({}):\n{command}\n{output}", ran.ending())
    }
}

fn check_is_client(cx: &Cx) -> Result<()> {
    if let Some(entry) = cx.caller() {
        let message = format!("`{entry}` may not run a command as the user; only a client of the socket may");
        return Err(Error::new(Code::FORBIDDEN, message));
    }
    Ok(())
}

fn check(command: &str) -> Result<()> {
    if command.len() > COMMAND_BYTES {
        let message = format!("a shell command may have {COMMAND_BYTES} bytes; put this one in a script");
        return Err(Error::new(Code::LIMIT, message));
    }
    match command.split_whitespace().next() {
        None => {
            Err(Error::invalid("type a shell command after the `!`, or a space before it to send a message"))
        }
        Some(first @ ("cd" | "export"))
            if !command.contains([';', '&', '|', '\n']) && command.trim() != "export" =>
        {
            Err(Error::invalid(format!(
                "`{first}` would have no effect, since each command has a new shell; write `!{command} && COMMAND`"
            )))
        }
        Some(_) => Ok(()),
    }
}
