//! Opening a connection to a server, over its standard streams or over HTTP.

use std::{
    path::Path,
    process::{ExitStatus, Stdio},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use dshd_sdk::{Error, Result, home::expand_tilde};
use rmcp::{
    ClientHandler, RoleClient,
    model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion},
    service::{
        ClientInitializeError, ClientLifecycleMode, ClientServiceExt, NotificationContext, RunningService,
    },
};
use tokio::{
    process::Command,
    sync::{Notify, watch},
    task::JoinHandle,
    time::timeout,
};
use tokio_util::io::InspectReader;

use crate::{
    config::{Config, Target},
    http,
    stdio::Pipes,
    sys::ProcessGroup,
};

/// How much of a line that a server prints is logged.
const LINE_BYTES: usize = 1000;

/// How many lines are searched for the cause of its end.
const LAST_LINES: usize = 30;

pub struct Connection {
    pub service: RunningService<RoleClient, Listener>,
    pub process: Option<Process>,
}

/// Is notified when the server's lists have changed.
#[derive(Default)]
pub struct Listener {
    pub changed: Arc<Notify>,
}

impl ClientHandler for Listener {
    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(
            ClientCapabilities::default(),
            Implementation::new("dshd", env!("CARGO_PKG_VERSION")),
        )
        .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.changed.notify_one();
    }

    async fn on_prompt_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.changed.notify_one();
    }
}

impl Connection {
    /// `initialize` is tried first, since an older server may not survive any other first request.
    pub async fn open(name: &str, target: &Target, config: &Config) -> Result<Self> {
        match Self::handshake(name, target, config, ClientLifecycleMode::Initialize).await {
            Err(HandshakeError { error, answered: true }) => {
                let newer =
                    ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
                Self::handshake(name, target, config, newer).await.map_err(|_| error)
            }
            outcome => outcome.map_err(|failure| failure.error),
        }
    }

    async fn handshake(
        name: &str,
        target: &Target,
        config: &Config,
        mode: ClientLifecycleMode,
    ) -> Result<Self, HandshakeError> {
        if let Some(url) = &target.launch.url {
            let transport = http::connect(url, target, config)?;
            let service = Listener::default().serve_with_lifecycle(transport, mode).await;
            let service =
                service.map_err(|error| HandshakeError { error: explain(&error, url), answered: true })?;
            return Ok(Self { service, process: None });
        }
        let (process, pipes) = Process::start(name, target)?;
        match Listener::default().serve_with_lifecycle(pipes, mode).await {
            Ok(service) => Ok(Self { service, process: Some(process) }),
            Err(ClientInitializeError::JsonRpcError(error)) => {
                Err(HandshakeError { error: Error::failed(error.message), answered: true })
            }
            Err(
                ClientInitializeError::ConnectionClosed(_) | ClientInitializeError::TransportError { .. },
            ) => Err(process.end(config).await.into()),
            Err(error) => Err(Error::failed(error).into()),
        }
    }
}

struct HandshakeError {
    error: Error,
    /// The server answered, so the other kind of handshake may work.
    answered: bool,
}

impl From<Error> for HandshakeError {
    fn from(error: Error) -> Self {
        Self { error, answered: false }
    }
}

/// The innermost cause, which is the one that a person can act on. A URL may hold a key.
pub fn explain(error: &(dyn std::error::Error + 'static), url: &str) -> Error {
    let error = match error.downcast_ref() {
        Some(refused @ ClientInitializeError::TransportError { error, .. }) => {
            if refused.is_authorization_required() {
                return Error::failed(
                    "it wants a login; give it a token in `headers`, since OAuth is not supported",
                );
            }
            error
        }
        _ => error,
    };
    let cause = std::iter::successors(Some(error), |cause| cause.source()).last().unwrap_or(error);
    let cause: String = cause.to_string().chars().take(LINE_BYTES).collect();
    Error::failed(if url.is_empty() { cause } else { cause.replace(url, "its URL") })
}

/// A server's process. Dropping this kills its whole group, which a wrapper's children are in.
pub struct Process {
    exit: watch::Receiver<Option<ExitStatus>>,
    group: ProcessGroup,
    stderr: JoinHandle<()>,
    stderr_tail: Arc<Mutex<Vec<String>>>,
}

impl Process {
    fn start(name: &str, Target { launch, cwd, env, wrapper }: &Target) -> Result<(Self, Pipes)> {
        let program = expand_tilde(launch.command.as_deref().unwrap_or_default().as_ref());
        let mut command = Command::new(wrapper.first().map_or(&*program, Path::new));
        command.env_clear().envs(env).envs(&launch.env).current_dir(cwd);
        if let [_, arguments @ ..] = wrapper.as_slice() {
            // The sandbox drops variables that look secret, so the server's own cross it under other names.
            let mut script = String::from(r#"cd "$0" || exit; "#);
            for (at, (name, value)) in launch.env.iter().enumerate() {
                command.env(format!("MCP_ENV_{at}"), format!("{name}={value}"));
                script += &format!(r#"export "$MCP_ENV_{at}"; unset MCP_ENV_{at}; "#);
            }
            command
                .args(arguments)
                .args(["/bin/sh", "-c"])
                .arg(script + r#"exec "$@""#)
                .arg(cwd)
                .arg(&program);
        }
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
        let mut stderr = InspectReader::new(stderr, logging(name, Arc::clone(&stderr_tail), |_| true));
        let stderr =
            tokio::spawn(async move { drop(tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await) });
        let (input, output) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        let output = InspectReader::new(output, logging(name, Arc::default(), |line| !line.starts_with('{')));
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

/// Logs the lines of a stream that are `wanted`, and keeps the last few.
fn logging(name: &str, last: Arc<Mutex<Vec<String>>>, wanted: fn(&str) -> bool) -> impl FnMut(&[u8]) + use<> {
    let (name, mut line) = (name.to_owned(), Vec::new());
    move |bytes| {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            line.extend(piece.iter().take(LINE_BYTES - line.len()));
            if !piece.ends_with(b"\n") {
                continue;
            }
            let text = String::from_utf8_lossy(&std::mem::take(&mut line)).trim().to_owned();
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
