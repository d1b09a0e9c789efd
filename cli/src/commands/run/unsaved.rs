//! `--no-save`. The session is stored while it runs, since its turn must outlive any process, and is then deleted.
//!
//! If `run` is killed, a second process does that. If both are, the daemon does, or the next one that starts.

use std::{
    process::{ExitCode, Stdio},
    time::{Duration, Instant},
};

use dshd_frontend::terminal::complain;
use dshd_sdk::{
    Code, Context, Cx, Result,
    api::{
        agents::{Cancel, Close, new_session_id},
        sessions::{Delete, Expire},
    },
    client::Client,
};
use tokio::{
    io::AsyncReadExt,
    process::{Child, Command},
    time::sleep,
};

use crate::options::Options;

/// How long the session may take to close, or the daemon of a `run` that was killed to let go of it.
const PATIENCE: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(50);

pub struct Unsaved {
    pub session: String,
    stand_by: Child,
}

impl Unsaved {
    /// Comes before the session is made.
    pub async fn begin(client: &Client) -> Result<Self> {
        let (session, launch) = (new_session_id(), client.launch());
        client
            .call(Expire { session: session.clone(), pid: std::process::id() })
            .await
            .context("--no-save")?;
        let mut command = Command::new(&launch.program);
        command.args(["run", "--delete-at-end-of-input", &session]).env("DSHD_HOME", launch.home.path());
        if client.is_private() {
            command.args(launch.profile.iter().map(|name| format!("--profile={name}")));
            command.args(launch.patches.iter().flat_map(|patch| ["--patch".as_ref(), patch.as_os_str()]));
            command.args(launch.safe_mode.then_some("--safe-mode"));
        }
        // In a group of its own, since a shell or `timeout` signals the whole of this one.
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { session, stand_by: command.spawn().context("--no-save")? })
    }

    pub async fn delete(mut self, client: &Client) {
        match async { delete(&*client.connection().await?, &self.session).await }.await {
            Ok(()) => _ = self.stand_by.kill().await,
            Err(error) => complain(format_args!("session {} is deleted later: {error}", self.session)),
        }
    }
}

/// Its input ends when `run` does.
pub async fn stand_by(options: &Options, session: &str) -> Result<ExitCode> {
    tokio::io::stdin().read_to_end(&mut Vec::new()).await?;
    options.with_daemon(async |daemon| delete(daemon, session).await).await.map(|()| ExitCode::SUCCESS)
}

async fn delete(daemon: &Cx, session: &str) -> Result<()> {
    let (began, session) = (Instant::now(), || session.to_owned());
    loop {
        match daemon.call(Delete { session: session() }).await {
            Err(error) if error.code == Code::NOT_FOUND => return Ok(()),
            Err(error) if error.code == Code::CONFLICT && began.elapsed() < PATIENCE => {}
            deleted => return deleted,
        }
        // These fail while another daemon has it, and the deletion then says so.
        _ = daemon.call(Cancel { session: session() }).await;
        _ = daemon.call(Close { session: session() }).await;
        sleep(PAUSE).await;
    }
}
