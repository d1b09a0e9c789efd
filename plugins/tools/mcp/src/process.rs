//! The programs of a server: its own, and the one that prints its headers.

use std::{
    path::Path,
    process::{ExitStatus, Stdio},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use dshd_mcp_config::Variables;
use dshd_sdk::{Error, Result, home::expand_tilde};
use tokio::{process::Command, sync::watch, task::JoinHandle, time::timeout};
use tokio_util::io::InspectReader;

use crate::{config::Config, echoes::Echoes, stdio::Pipes, sys::ProcessGroup, target::Target};

/// How much of a line that a server prints is logged.
pub const LINE_BYTES: usize = 1000;

/// How many lines are searched for the cause of its end.
const LAST_LINES: usize = 30;

/// How long a `headers_command` may take.
const HEADERS_WAIT: Duration = Duration::from_secs(10);

/// A server's process. Dropping this kills its whole group, which a wrapper's children are in.
pub struct Process {
    exit: watch::Receiver<Option<ExitStatus>>,
    group: ProcessGroup,
    stderr: JoinHandle<()>,
    stderr_tail: Arc<Mutex<Vec<String>>>,
}

impl Process {
    pub fn start(name: &str, target: &Target, echoes: &Echoes) -> Result<(Self, Pipes)> {
        let Target { launch, cwd, .. } = target;
        let program = expand_tilde(launch.command.as_deref().unwrap_or_default().as_ref());
        let mut command = command(&program, target, &launch.env);
        command.args(&launch.args);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (group, mut child) = ProcessGroup::spawn(&mut command).map_err(|error| {
            let program = program.to_string_lossy();
            let hint = if program.contains(' ') {
                "; `command` is the program alone, and the rest goes in `args`"
            } else {
                ""
            };
            Error::failed(format!("cannot run `{program}` in {}: {error}{hint}", cwd.display()))
        })?;
        let stderr_tail = Arc::default();
        let stderr = child.stderr.take().expect("it is piped");
        let mut stderr =
            InspectReader::new(stderr, logging(name, echoes, Arc::clone(&stderr_tail), |_| true));
        let stderr =
            tokio::spawn(async move { drop(tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await) });
        let (input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        let output =
            InspectReader::new(output, logging(name, echoes, Arc::default(), |line| !line.starts_with('{')));
        let (exited, exit) = watch::channel(None);
        tokio::spawn(async move { exited.send_replace(child.wait().await.ok()) });
        let mut watched = exit.clone();
        let pipes = Pipes::new(input, output, async move { _ = watched.changed().await });
        Ok((Self { exit, group, stderr, stderr_tail }, pipes))
    }

    /// Gives it a moment to end by itself, once its input is closed. Returns how it ended.
    pub async fn end(mut self, config: &Config) -> Error {
        let grace = Duration::from_millis(config.stop_ms);
        _ = timeout(grace, self.exit.changed()).await;
        let status = *self.exit.borrow();
        let how = status.map_or("it closed its output".to_owned(), |status| format!("it ended ({status})"));
        self.group.terminate();
        _ = timeout(grace, &mut self.stderr).await;
        let lines = self.stderr_tail.lock().unwrap_or_else(PoisonError::into_inner);
        // Node prints its error first, and Python last.
        let cause = lines.iter().rfind(|line| line.contains("Error:")).or(lines.last());
        Error::failed(cause.map_or(how.clone(), |cause| format!("{how}: {cause}")))
    }
}

/// Runs a server's `headers_command`.
pub async fn printed_headers(name: &str, script: &str, target: &Target) -> Result<Variables> {
    // Scripts that serve several servers know them by these names.
    let url = target.launch.url.as_deref().unwrap_or_default();
    let about = [("CLAUDE_CODE_MCP_SERVER_NAME", name), ("CLAUDE_CODE_MCP_SERVER_URL", url)];
    let mut own = target.launch.env.clone();
    own.extend(about.map(|(name, value)| (name.to_owned(), value.to_owned())));
    let mut command = command("/bin/sh".as_ref(), target, &own);
    command.args(["-c", script]).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (_group, child) = ProcessGroup::spawn(&mut command)?;
    let silent = |_| Error::failed(format!("it did not end in {HEADERS_WAIT:?}"));
    let output = timeout(HEADERS_WAIT, child.wait_with_output()).await.map_err(silent)??;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        let last: String =
            stderr.trim().lines().last().unwrap_or_default().chars().take(LINE_BYTES).collect();
        return Err(Error::failed(format!("it ended ({}): {last}", output.status)));
    }
    // What it printed is secret, so the error does not quote it.
    serde_json::from_slice(&output.stdout)
        .map_err(|_| Error::failed("it must print a JSON object of strings"))
}

/// A program in the server's directory and sandbox, with its `own` variables over those that it is given.
fn command(program: &Path, Target { cwd, env, given, wrapper, .. }: &Target, own: &Variables) -> Command {
    let mut command = Command::new(wrapper.first().map_or(program, Path::new));
    command.env_clear().envs(env).current_dir(cwd);
    let [_, arguments @ ..] = wrapper.as_slice() else {
        command.envs(given).envs(own);
        return command;
    };
    // These cross into the sandbox under other names. It drops variables that look secret, and one such as
    // `LD_PRELOAD` must not act on the wrapper itself.
    let mut script = String::from(r#"cd "$0" || exit; "#);
    for (at, (name, value)) in given.iter().chain(own).enumerate() {
        command.env(format!("MCP_ENV_{at}"), format!("{name}={value}"));
        script += &format!(r#"export "$MCP_ENV_{at}"; unset MCP_ENV_{at}; "#);
    }
    command.args(arguments).args(["/bin/sh", "-c"]).arg(script + r#"exec "$@""#).arg(cwd).arg(program);
    command
}

/// Logs the lines of a stream that are `wanted`, and keeps the last few.
fn logging(
    name: &str,
    echoes: &Echoes,
    last: Arc<Mutex<Vec<String>>>,
    wanted: fn(&str) -> bool,
) -> impl FnMut(&[u8]) + use<> {
    let (name, echoes, mut line) = (name.to_owned(), echoes.clone(), Vec::new());
    move |bytes| {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            line.extend(piece.iter().take(LINE_BYTES - line.len()));
            if !piece.ends_with(b"\n") {
                continue;
            }
            let mut text = String::from_utf8_lossy(&std::mem::take(&mut line)).trim().to_owned();
            echoes.hide(&mut text);
            if !text.is_empty() && wanted(&text) {
                eprintln!("{name}: {text}");
                let mut last = last.lock().unwrap_or_else(PoisonError::into_inner);
                last.push(text);
                let extra = last.len().saturating_sub(LAST_LINES);
                last.drain(..extra);
            }
        }
    }
}
