//! `dshd restart`. The daemon replaces itself; what concerns agents is done here, before and after.

use std::{process::ExitCode, time::Duration};

use dshd_frontend::{
    terminal::{complain, one_line, say},
    view::plural,
};
use dshd_sdk::{
    Call, Code, Connection, Error, Result,
    api::{
        agents::{self, ActiveCall, ListWork, PauseCalls, Work, carried_scope_of},
        approval::Attach,
        content::{Block, ToolCall},
        log::{Delivery, Notice},
        sessions::{Append, GetState, OpenCall, Phase},
    },
    kernel::{DaemonRestart, ScopeList},
};
use dshd_user_shell::{ID_VARIABLE, TypedCommand, WatchTyped};
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::daemon::{LISTING, announce};
use crate::options::Options;

/// How long it waits for the sessions to be open again, before it leaves that to the daemon.
const REOPENING: Duration = Duration::from_secs(15);

/// How much of a command is named.
const SUBJECT_CHARS: usize = 100;

/// Move the daemon to this executable. Running turns go on
///
/// The set-up stays the same, and attached terminals, editors and pages carry on. Jobs and terminals of the agent
/// end, and are named. If this executable cannot start, the old daemon goes on. If none is running, it starts one.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  dshd restart                   After an upgrade
  dshd restart --wait 600        Let a long build finish first")]
pub struct Restart {
    /// How long to wait for running commands, the agent's and your `!commands`, before they are cut off
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    wait: u32,
}

type Pause = Call<(), Vec<ActiveCall>>;

impl Restart {
    pub async fn run(self, options: &Options) -> Result<ExitCode> {
        let Some(old) = options.running().await? else {
            announce(&options.service().await?.connection().await?).await?;
            return Ok(ExitCode::SUCCESS);
        };
        if options.is_custom() {
            // It refuses flags that the daemon does not have already.
            options.service().await?;
        }
        let restart = DaemonRestart { program: Some(options.launch()?.program), dry_run: false };
        match old.call(DaemonRestart { dry_run: true, ..restart.clone() }).await {
            Err(error) if error.code == Code::UNKNOWN_METHOD => {
                let message = "the running daemon is too old to restart; run `dshd stop`, then `dshd start`";
                return Err(Error::failed(message));
            }
            tried => tried?,
        }

        // The turns go on by themselves if this command fails or is interrupted, since that ends the pause.
        let mut pause = old.call(PauseCalls {});
        let deadline = Instant::now() + Duration::from_secs(self.wait.into());
        let active = self.wait_for_calls(&old, &mut pause, deadline).await;
        let typed = self.wait_for_typed(&old, deadline).await;
        let listing = async { (started(&old, &active).await, old.call(ListWork::default()).await) };
        let (cut, work) = timeout(LISTING, listing).await.unwrap_or_else(|_| {
            complain("`agents` does not answer, so what this ends cannot be named");
            (Vec::new(), Ok(Vec::new()))
        });
        // The list fails if the daemon runs no agents.
        let goes_on = |work: &Work| [Work::TURN, Work::SUBAGENT].contains(&work.kind.as_str());
        let (kept, ended): (Vec<_>, Vec<_>) = work.into_iter().flatten().partition(goes_on);
        old.call(restart).await?;
        cut.iter().for_each(|call| complain(format_args!("cut off {call}; the agent is told so")));
        typed.iter().for_each(|command| complain(format_args!("cut off {}", name_of(command))));
        ended.iter().for_each(|work| complain(format_args!("ended {work}")));
        old.closed().await;

        let new = options.running().await?;
        let new = new.ok_or_else(|| Error::failed("the daemon has not come back; see `dshd logs`"))?;
        announce(&new).await?;
        if timeout(REOPENING, sessions_are_open(&new)).await.is_err() {
            complain("some sessions are still being opened; see `dshd logs`");
        }
        for work in &ended {
            if !matches!(timeout(LISTING, tell_of_end(&new, work)).await, Ok(Ok(()))) {
                complain(format_args!("session {} could not be told of the end of {work}", work.session));
            }
        }
        for TypedCommand { session, line, .. } in &typed {
            let text = format!("A restart of dshd cut off `{}`.", shortened(line));
            if !matches!(timeout(LISTING, new.call(Append::new(session, [Notice { text }]))).await, Ok(Ok(_)))
            {
                complain(format_args!("session {session} could not be told of that"));
            }
        }
        match kept.iter().filter(|work| work.kind == Work::TURN).count() {
            0 => {}
            turns => say(format_args!("{} carried over", plural(turns, "running turn"))),
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Gives the calls that are still active. One that waits for the user is not waited for.
    async fn wait_for_calls(
        &self,
        daemon: &Connection,
        pause: &mut Pause,
        deadline: Instant,
    ) -> Vec<ActiveCall> {
        let mut active = timeout(LISTING, pause.next()).await.ok().flatten().unwrap_or_default();
        if active.is_empty() || self.wait == 0 {
            return active;
        }
        let mut attach = daemon.call(Attach::default());
        let mut questions = timeout(LISTING, attach.next()).await.ok().flatten().unwrap_or_default();
        let mut is_told = false;
        let wait = async {
            while active.iter().any(|call| questions.iter().all(|open| open.session != call.session)) {
                if !std::mem::replace(&mut is_told, true) {
                    let calls = Some(started(daemon, &active).await.join(", ")).filter(|it| !it.is_empty());
                    self.say_waiting(calls.as_deref().unwrap_or("a tool call"));
                }
                tokio::select! {
                    Some(now) = pause.next() => active = now,
                    Some(now) = attach.next() => questions = now,
                    else => break,
                }
            }
        };
        _ = timeout_at(deadline, wait).await;
        active
    }

    /// Gives the user's `!commands` that are still running, but not one that this process is part of.
    async fn wait_for_typed(&self, daemon: &Connection, deadline: Instant) -> Vec<TypedCommand> {
        let own = std::env::var(ID_VARIABLE).ok();
        let others = |all: Vec<TypedCommand>| {
            Vec::from_iter(all.into_iter().filter(|command| Some(&command.id) != own.as_ref()))
        };
        let mut watch = daemon.call(WatchTyped {});
        let mut running = others(timeout(LISTING, watch.next()).await.ok().flatten().unwrap_or_default());
        if !running.is_empty() && Instant::now() < deadline {
            self.say_waiting(&Vec::from_iter(running.iter().map(name_of)).join(", "));
        }
        while !running.is_empty()
            && let Ok(Some(now)) = timeout_at(deadline, watch.next()).await
        {
            running = others(now);
        }
        running
    }

    fn say_waiting(&self, names: &str) {
        complain(format_args!("waiting up to {} s for {names}; Ctrl-C leaves all as it is", self.wait));
    }
}

fn name_of(TypedCommand { session, line, .. }: &TypedCommand) -> String {
    format!("`{}` of session {session}", shortened(line))
}

/// Names those of the calls that have passed their approval, and so cannot be run again.
async fn started(daemon: &Connection, active: &[ActiveCall]) -> Vec<String> {
    let mut names = Vec::new();
    for ActiveCall { session, call_id } in active {
        let state = daemon.call(GetState { session: session.clone() }).await;
        if let Some(Phase::Calling { calls }) = state.ok().and_then(|state| Some(state.turn?.phase)) {
            let found = calls.iter().find(|OpenCall { call, started }| *started && call.id == *call_id);
            names.extend(found.map(|open| format!("`{}` of session {session}", subject(&open.call))));
        }
    }
    names
}

fn subject(call: &ToolCall) -> String {
    let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
    shortened(arguments["command"].as_str().unwrap_or(&call.name))
}

fn shortened(command: &str) -> String {
    let mut subject = one_line(command);
    if let Some((end, _)) = subject.char_indices().nth(SUBJECT_CHARS) {
        subject.replace_range(end.., "…");
    }
    subject
}

async fn sessions_are_open(daemon: &Connection) {
    while let Ok(scopes) = daemon.call(ScopeList {}).await
        && scopes.iter().any(|scope| scope.name.starts_with(&carried_scope_of("")))
    {
        sleep(Duration::from_millis(10)).await;
    }
}

/// The agent would otherwise go on counting on it.
async fn tell_of_end(daemon: &Connection, work: &Work) -> Result<()> {
    let (session, text) = (work.session.clone(), format!("A restart of dshd ended {work}."));
    daemon.call(Append::new(&session, [Notice { text: text.clone() }])).await?;
    if work.kind == Work::USER_TERMINAL {
        return Ok(());
    }
    let (content, source) = (vec![Block::text(text)], Some("restart".to_owned()));
    daemon.call(agents::Send { session, content, key: None, delivery: Delivery::Inject, source }).await
}
