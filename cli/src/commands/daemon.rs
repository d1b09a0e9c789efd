//! `dshd serve`, `start`, `stop` and `status`.

use std::{
    fs::File,
    io::{self, Write},
    process::ExitCode,
    time::{Duration, Instant},
};

use dshd_daemon::{Handover, Role, Setup};
use dshd_frontend::terminal::{complain, say, say_json, table};
use dshd_sdk::{
    Code, Connection, Error, Json, Method, Result,
    api::agents::{ListRunningTurns, ListWork, RunningTurn},
    client::staleness,
    kernel::{self, DaemonStatus, DaemonStop, PluginList, ScopeSettle, State},
    wire,
};
use nix::unistd;

use crate::{options::Options, sys};

/// Run the daemon in the foreground
#[derive(clap::Args)]
#[command(after_help = "Examples:
  dshd serve
  dshd serve --patch experiment.toml")]
pub struct Serve {
    /// How a client starts a daemon; see `Launch`.
    #[arg(long, hide = true, value_parser = ["service", "private"])]
    launched: Option<String>,
    /// These two are how a daemon tries the next executable, and then lets it take over.
    #[arg(long, hide = true)]
    check: bool,
    #[arg(long, hide = true, conflicts_with = "launched")]
    handover: bool,
}

impl Serve {
    pub fn run(self, options: &Options) -> Result<ExitCode> {
        let role = if self.launched.as_deref() == Some("private") { Role::Private } else { Role::Service };
        if self.launched.is_some() {
            // The daemon would hold the client's locks for good, and sandboxed commands could write to its files.
            sys::close_inherited(&options.patches);
        }
        let mut setup = options.setup(role)?;
        if role == Role::Private {
            // It reads the service's config, but only the service listens. So it needs no process for that.
            let plugins = setup.shipped.plugins.iter_mut();
            plugins.filter(|it| it.name == super::gateway::ENTRY).for_each(|it| it.lazy = true);
        }
        if self.check {
            say(dshd_daemon::check_start(setup)?);
        } else if self.handover {
            // Whoever read the first daemon's output may be gone.
            let ready = |status: &kernel::Status| _ = writeln!(io::stdout(), "{}", describe(status));
            dshd_daemon::serve(setup, role, Some(Handover::receive()?), ready)?;
        } else if self.launched.is_none() {
            dshd_daemon::serve(setup, role, None, |status| say(describe(status)))?;
        } else if let Err(error) = serve_detached(setup, role) {
            report(Err(&error));
            return Ok(ExitCode::FAILURE);
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Lets go of the client's terminal and directory, which may both go away.
fn serve_detached(setup: Setup, role: Role) -> Result<()> {
    unistd::setsid()?;
    std::env::set_current_dir("/")?;
    let panics = setup.home.join("logs/stderr.log");
    dshd_daemon::serve(setup, role, None, |status| {
        if role == Role::Service
            && let Ok(file) = File::options().append(true).create(true).open(panics)
        {
            // If this fails, only the text of a panic is lost.
            _ = unistd::dup2_stderr(file);
        }
        report(Ok(status));
    })
}

/// Tells the client that launched this daemon how it went. The client may be gone.
fn report(outcome: Result<&kernel::Status, &Error>) {
    _ = writeln!(io::stdout(), "{}", Json::of(&outcome).text());
}

/// Start the daemon in the background, and wait until it has settled
#[derive(clap::Args)]
#[command(after_help = "Examples:
  dshd start
  dshd start --safe-mode         When your config or a plugin is in the way")]
pub struct Start {}

impl Start {
    pub async fn run(self, options: &Options) -> Result<ExitCode> {
        announce(&options.service().await?.connection().await?).await?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Waits until a new daemon has settled, and names what does not work in it.
pub async fn announce(daemon: &Connection) -> Result<()> {
    daemon.call(ScopeSettle { strict: true }).await?;
    let status = daemon.call(DaemonStatus {}).await?;
    say(describe(&status));
    status.problems.iter().for_each(complain);
    for entry in daemon.call(PluginList {}).await? {
        if let (State::Failed | State::Pending | State::Loading, Some(reason)) = (entry.state, entry.reason) {
            complain(format_args!("`{}` is not running: {reason}", entry.id));
        }
    }
    Ok(())
}

/// Stop the daemon, and wait until it has gone. It names the turns, subagents, jobs and terminals that this ends
#[derive(clap::Args)]
#[command(after_help = "Examples:
  dshd stop")]
pub struct Stop {}

const EXIT: Duration = Duration::from_secs(1);

/// A daemon whose `agents` hangs must still stop, restart and give its status.
pub const LISTING: Duration = Duration::from_secs(5);

#[wire]
struct Process {
    pid: u32,
}

impl Stop {
    pub async fn run(self, options: &Options) -> Result<ExitCode> {
        let Some(daemon) = options.running().await? else {
            say("dshd is not running");
            return Ok(ExitCode::SUCCESS);
        };
        // Only the pid is read, since the daemon may be of any version.
        let status = daemon.call_raw(DaemonStatus::NAME, Json::empty()).await;
        let process = status.and_then(|status| status.parse::<Process>());
        match tokio::time::timeout(LISTING, daemon.call(ListWork::default())).await {
            // It fails if the daemon runs no agents, or is of a release that cannot list their work.
            Ok(work) => work.into_iter().flatten().for_each(|work| complain(format_args!("ending {work}"))),
            Err(_) => complain("`agents` does not answer, so what this ends cannot be named"),
        }
        match daemon.call(DaemonStop {}).await {
            Err(error) if error.code != Code::DISCONNECTED => return Err(error),
            _ => _ = daemon.closed().await,
        }
        if let Ok(Process { pid }) = process {
            // The connection closes just before the exit.
            let began = Instant::now();
            while sys::is_alive(pid) && began.elapsed() < EXIT {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        }
        say("dshd has stopped");
        Ok(ExitCode::SUCCESS)
    }
}

/// Say whether the daemon is running, and list its turns. Exits with 1 if it is not
#[derive(clap::Args)]
#[command(after_help = "Examples:
  dshd status
  dshd status --json | jq -r .socket")]
pub struct Status {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Status {
    pub async fn run(self, options: &Options) -> Result<ExitCode> {
        let Some(daemon) = options.running().await? else {
            if self.json {
                say_json(&serde_json::json!({ "pid": null, "socket": null }))?;
            }
            complain("not running; start it with `dshd start`");
            return Ok(ExitCode::FAILURE);
        };
        let status = daemon.call(DaemonStatus {}).await?;
        let turns = match tokio::time::timeout(LISTING, daemon.call(ListRunningTurns {})).await {
            // The daemon runs no agents, or is of a release that cannot list their turns.
            Ok(Err(error)) if error.code == Code::UNKNOWN_METHOD => None,
            Ok(Ok(turns)) => Some(turns),
            Ok(Err(error)) => unlisted(&error.message),
            Err(_) => unlisted("`agents` does not answer"),
        };
        if self.json {
            say_json(&Report { status: status.clone(), turns })?;
        } else {
            say(describe(&status));
            say(format_args!("release  {}\nuptime   {}", status.release, span(status.uptime_seconds)));
            status.program.iter().for_each(|program| say(format_args!("program  {}", program.display())));
            say(format_args!("home     {}\nsocket   {}", status.home.display(), status.socket.display()));
            turns.into_iter().for_each(show_turns);
            status.problems.iter().for_each(complain);
        }
        staleness(&status.release, status.protocol, status.is_replaced).into_iter().for_each(complain);
        Ok(ExitCode::SUCCESS)
    }
}

#[wire]
struct Report {
    #[serde(flatten)]
    status: kernel::Status,
    /// Absent if they cannot be listed.
    turns: Option<Vec<RunningTurn>>,
}

fn unlisted(cause: &str) -> Option<Vec<RunningTurn>> {
    complain(format_args!("the running turns cannot be listed: {cause}"));
    None
}

fn show_turns(turns: Vec<RunningTurn>) {
    if turns.is_empty() {
        return say("turns    none is running");
    }
    let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let row = |RunningTurn { session, title, cwd, started, question }| {
        let state = if question.is_some() { "waits for an answer" } else { "running" };
        [session, state.to_owned(), span(now.saturating_sub(started / 1000)), cwd, title.unwrap_or_default()]
    };
    say("");
    table(["SESSION", "TURN", "FOR", "DIRECTORY", "TITLE"], turns.into_iter().map(row));
    say("Join one with `dshd attach ID`, or end it with `dshd session cancel ID`.");
}

/// Such as `2h 5m 1s`.
fn span(seconds: u64) -> String {
    format!("{:#}", jiff::SignedDuration::from_secs(seconds.try_into().unwrap_or(i64::MAX)))
}

fn describe(status: &kernel::Status) -> String {
    let mode = if status.safe_mode { ", in safe mode" } else { "" };
    format!("dshd is running: pid {}, profile {}{mode}", status.pid, status.profile)
}
