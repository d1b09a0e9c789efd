//! `dshd doctor`.

use std::{fmt::Display, process::ExitCode};

use dshd_daemon::config;
use dshd_frontend::terminal::say;
use dshd_sdk::{
    Code, Connection, Error, Result,
    api::{
        llm::Resolve,
        login::{CheckModels, CheckedModel},
        setup::{Part, PartStatus},
        subprocess::{Command, RunCommand},
        trust::ListParts,
    },
    client::{environment, staleness},
    kernel::{DaemonStatus, PluginList, ScopeClose, ScopeOpen, ScopeSettle},
};
use serde_json::json;

use crate::{entries::has_trouble, options::Options, parts, sys};

/// Up to this many parts of the user's files are all listed. Of more, so many are shown beside the broken ones.
const FEW_PARTS: usize = 12;

/// Check the set-up, and say how to fix what is wrong
///
/// It sends a request of a few tokens to the default model and to each fallback model. It exits with 1 if a check
/// fails.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  dshd doctor
  dshd doctor --all --offline | less")]
pub struct Doctor {
    /// List every part of your .claude and other files, and not only a summary
    #[arg(long, short)]
    all: bool,
    /// Send no request to a model
    #[arg(long)]
    offline: bool,
}

#[derive(Default)]
struct Report {
    failed: bool,
}

impl Report {
    fn check(&mut self, subject: &str, outcome: Result<impl Display, impl Display>) {
        match outcome {
            Ok(finding) => line("ok", subject, finding),
            Err(problem) => self.fail(subject, problem),
        }
    }

    fn fail(&mut self, subject: &str, problem: impl Display) {
        self.failed = true;
        line("FAIL", subject, problem);
    }
}

fn line(mark: &str, subject: &str, text: impl Display) {
    say(format_args!("{mark:<4}  {subject:<8} {}", text.to_string().replace('\n', &format!("\n{:15}", ""))));
}

impl Doctor {
    pub async fn run(self, options: &Options) -> Result<ExitCode> {
        let mut report = Report::default();
        let running = options.running().await?;
        let setup = super::config::setup(options).await?;
        match &running {
            Some(daemon) => {
                let status = daemon.call(DaemonStatus {}).await?;
                let gap = staleness(&status.release, status.protocol, status.is_replaced);
                report.check(
                    "daemon",
                    gap.map_or(Ok(format!("pid {}, release {}", status.pid, status.release)), Err),
                );
            }
            None => line("ok", "daemon", "not running; commands start their own"),
        }
        if !sys::can_list_children() {
            report.fail("kernel", "it lacks CONFIG_PROC_CHILDREN, so a plugin's stray children outlive it");
        }
        let readable = config::dump(&setup).map(|(_, problems)| problems);
        match readable.clone().unwrap_or_else(|error| vec![error.message]).as_slice() {
            [] => line(
                "ok",
                "config",
                format_args!("{}, profile {}", setup.home.path().display(), setup.profile),
            ),
            problems => problems.iter().for_each(|problem| report.fail("config", problem)),
        }
        if let Ok(config::Unused { files, lines }) = config::unused(&setup) {
            files
                .into_iter()
                .map(|file| file.message)
                .chain(lines)
                .for_each(|note| line("note", "config", note));
        }
        if readable.is_ok() || running.is_some() {
            let checked =
                options.with_daemon(async |daemon| check_agent(&self, daemon, &mut report).await).await;
            checked.unwrap_or_else(|error| report.fail("daemon", error));
        }
        match std::process::Command::new("node").arg("--version").output() {
            Ok(output) => line("ok", "node", String::from_utf8_lossy(&output.stdout).trim()),
            Err(_) => line("note", "node", "not found; only TypeScript plugins need it"),
        }
        Ok(if report.failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}

async fn check_agent(doctor: &Doctor, daemon: &Connection, report: &mut Report) -> Result<()> {
    daemon.call(ScopeSettle { strict: true }).await?;
    let entries = daemon.call(PluginList {}).await?;
    for entry in entries.iter().filter(|entry| has_trouble(entry)) {
        let reason = entry.reason.as_deref().unwrap_or_default();
        report.fail("plugins", format_args!("`{}`: {reason}", entry.id));
    }
    if !entries.iter().any(has_trouble) {
        line("ok", "plugins", format_args!("{} entries", entries.len()));
    }
    check_models(doctor, daemon, report).await;
    report.check("sandbox", try_sandbox(daemon).await);
    let parts = ListParts { cwd: std::env::current_dir()?, env: environment(), as_trusted: false };
    match daemon.call(parts).await {
        // With no such method, the user has switched `trust` off.
        Err(error) if error.code == Code::UNKNOWN_METHOD => {}
        Err(error) => report.fail("files", error),
        Ok(parts) => {
            match parts.iter().map(|part| part.status).max() {
                None => {}
                Some(PartStatus::Honoured) => line("ok", "files", parts::count(&parts)),
                Some(PartStatus::Broken) => report.fail("files", parts::count(&parts)),
                Some(_) => line("note", "files", parts::count(&parts)),
            }
            show_parts(parts, doctor.all);
        }
    }
    Ok(())
}

async fn check_models(doctor: &Doctor, daemon: &Connection, report: &mut Report) {
    let default = match daemon.call(Resolve { model: None, env: Some(environment()) }).await {
        Ok(model) => model,
        Err(error) => return report.fail("model", error),
    };
    let window = default.context_window.map(|window| format!(", with a window of {window} tokens"));
    let default = default.name + &window.unwrap_or_default();
    if doctor.offline {
        return line("note", "model", format_args!("{default}; it was not asked"));
    }
    let checked = match daemon.call(CheckModels { env: environment() }).await {
        Ok(checked) => checked,
        Err(error) => return report.fail("model", format_args!("{default}, could not be asked: {error}")),
    };
    for CheckedModel { model, is_fallback, answer_ms, error } in checked {
        let (subject, model) = if is_fallback { ("fallback", &model) } else { ("model", &default) };
        match (error, answer_ms) {
            (Some(error), _) => report.fail(subject, error),
            (None, Some(ms)) => line("ok", subject, format_args!("{model}; it answered in {ms} ms")),
            (None, None) => line("note", subject, format_args!("{model}; its adapter has no trial request")),
        }
    }
}

fn show_parts(mut parts: Vec<Part>, all: bool) {
    let count = parts.len();
    if !all && count > FEW_PARTS {
        parts.retain(|part| part.status >= PartStatus::LeftOut);
        parts.sort_by_key(|part| std::cmp::Reverse(part.status));
        parts.truncate(parts.iter().filter(|part| part.status == PartStatus::Broken).count() + FEW_PARTS);
    }
    parts::show(&parts);
    if parts.len() < count {
        say(format_args!("  `dshd doctor --all` lists all {count} parts"));
    }
}

async fn try_sandbox(daemon: &Connection) -> Result<&'static str> {
    let name = format!("doctor:{}", std::process::id());
    let data = json!({"session": name, "cwd": std::env::current_dir()?, "env": environment()});
    daemon
        .call(ScopeOpen { name: name.clone(), data: serde_json::from_value(data)?, ..ScopeOpen::default() })
        .await?;
    let command = Command { argv: ["bash", "-c", ":"].map(String::from).into(), ..Command::default() };
    let ran =
        daemon.within(&name).call(RunCommand { command, input: Default::default(), keep_bytes: 2000 }).await;
    daemon.call(ScopeClose { name }).await?;
    match ran? {
        ran if ran.exit.code == Some(0) => Ok("a command ran in it"),
        ran => Err(Error::failed(format!("`bash` does not run in it: {}", ran.stderr))),
    }
}
