//! The launcher's process, and calls over its standard input and output.

use std::{process::Stdio, time::Duration};

use dshd_protocol::{
    Meta, RELEASE,
    link::{Line, Lines},
    peer::{Peer, Pending, Update},
};
use dshd_sdk::{
    Code, Cx, Error, Json, Method, Result,
    kernel::{Initialize, Ping},
};
use tokio::{
    process::{ChildStderr, Command},
    task::spawn_local,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::far::{HEARTBEATS, ROLE, Watch};

/// How much of the launcher's standard error is quoted, and how long its exit is waited for.
const QUOTED_LINES: usize = 5;
const QUOTED_LINE_BYTES: usize = 500;
const EXIT_WAIT: Duration = Duration::from_secs(1);

/// Dropping it ends the launcher.
pub struct Link {
    peer: Peer,
    /// The launcher, for messages.
    name: String,
    lost: CancellationToken,
}

impl Link {
    pub async fn open(
        launcher: &[String],
        dshd: &str,
        env: impl IntoIterator<Item = (String, String)>,
        init: Initialize,
        limit: Duration,
    ) -> Result<Self> {
        let name = launcher.join(" ");
        let mut command = Command::new(&launcher[0]);
        command.args(&launcher[1..]).args([dshd, ROLE]).env_clear().envs(env).kill_on_drop(true);
        let mut child = (command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn())
            .map_err(|error| {
                Error::new(Code::UNAVAILABLE, format!("the launcher `{name}` cannot be run: {error}"))
            })?;
        let ((stdin, stdout), stderr) =
            child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take()).expect("they are piped");
        let (peer, mut requests) = Peer::start(stdout, stdin);
        let link = Self { peer, name, lost: CancellationToken::new() };
        let (lost, stderr_tail) = (link.lost.clone(), spawn_local(log(stderr)));
        spawn_local(async move {
            // The far side is not trusted with the daemon, so whatever it asks is dropped.
            lost.run_until_cancelled(async { while requests.recv().await.is_some() {} }).await;
            lost.cancel();
            _ = timeout(EXIT_WAIT, child.wait()).await;
        });

        let handshaking = timeout(limit, handshake(&link.peer, &init, limit));
        let cause = match handshaking.await {
            Ok(Ok(heartbeats)) => {
                spawn_local(watch(link.peer.clone(), heartbeats, limit, link.lost.clone()));
                return Ok(link);
            }
            Ok(Err(error)) if error.code == Code::DISCONNECTED => {
                let text = timeout(EXIT_WAIT, stderr_tail).await.ok().and_then(Result::ok);
                text.filter(|text| !text.is_empty()).unwrap_or_else(|| "it ended and printed nothing".into())
            }
            Ok(Err(error)) => error.message,
            Err(_) => format!("no answer came in {} ms", limit.as_millis()),
        };
        let name = &link.name;
        let message = format!(
            "the remote world cannot be reached: {cause}. `{name} {dshd} --version` must print {RELEASE} \
             without asking for a password; install dshd {RELEASE} there, on the PATH or where the entry's \
             `dshd` says."
        );
        Err(Error::new(Code::UNAVAILABLE, message))
    }

    pub fn is_lost(&self) -> bool {
        self.lost.is_cancelled()
    }

    pub fn notify<M: Method>(&self, params: M) -> Result<()> {
        self.peer.notify(M::NAME, Meta::default(), Json::of(&params))
    }

    /// Answers the call of `cx` from the far side, with its stream and its cancellation.
    pub async fn relay<M: Method>(&self, cx: &Cx, params: M) -> Result<M::Output> {
        let meta = Meta { scope: Some(cx.scope().to_owned()), ..Meta::default() };
        let mut pending = self.peer.call(M::NAME, meta, Json::of(&params));
        let (cancellation, mut passed_on) = (cx.handle_cancel(), false);
        loop {
            tokio::select! {
                biased;
                () = cancellation.token.cancelled(), if !passed_on => {
                    pending.cancel();
                    passed_on = true;
                }
                update = pending.update() => match update {
                    Update::Progress(item) => cx.progress(&item).await?,
                    Update::Done(Err(error)) if error.code == Code::DISCONNECTED => break,
                    Update::Done(outcome) => return outcome?.parse(),
                    Update::Action(_) => {}
                },
                () = self.lost.cancelled() => break,
            }
        }
        self.lost.cancel();
        Err(Error::new(Code::OUTCOME_UNKNOWN, format!("the link through `{}` was lost", self.name)))
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.lost.cancel();
    }
}

/// Returns the stream of the far side's heartbeats. No command is sent before it watches the link.
async fn handshake(peer: &Peer, init: &Initialize, limit: Duration) -> Result<Pending> {
    answer(peer.call(Initialize::NAME, Meta::default(), Json::of(init))).await?;
    let watch = Watch { timeout_ms: limit.as_millis() as u64 };
    let mut heartbeats = peer.call(Watch::NAME, Meta::default(), Json::of(&watch));
    match heartbeats.update().await {
        Update::Done(Err(error)) if error.code == Code::DISCONNECTED => Err(error),
        Update::Done(_) => Err(Error::failed("the dshd there is an older build")),
        _ => Ok(heartbeats),
    }
}

/// Exchanges heartbeats with the far side, and gives the link up once it has gone silent. Any byte
/// is a sign of life, so a heartbeat that waits behind a flood does no harm.
async fn watch(peer: Peer, theirs: Pending, limit: Duration, lost: CancellationToken) {
    let ours = async {
        while peer.notify(Ping::NAME, Meta::default(), Json::empty()).is_ok() {
            sleep(limit / HEARTBEATS).await;
        }
    };
    tokio::select! {
        _ = answer(theirs) => {}
        () = ours => {}
        () = peer.silence(2 * limit) => {}
        () = lost.cancelled() => {}
    }
    lost.cancel();
}

async fn answer(mut pending: Pending) -> Result<Json> {
    loop {
        if let Update::Done(outcome) = pending.update().await {
            return outcome;
        }
    }
}

/// Passes the launcher's standard error to the daemon's log, and returns its last lines.
async fn log(stderr: ChildStderr) -> String {
    let (mut lines, mut last) = (Lines::new(stderr, QUOTED_LINE_BYTES), Vec::new());
    while let Some(Line::Whole(line) | Line::Cut(line)) = lines.next().await {
        let line = String::from_utf8_lossy(&line).trim().trim_end_matches('.').to_owned();
        eprintln!("{line}");
        last.push(line);
        last.drain(..last.len().saturating_sub(QUOTED_LINES));
    }
    last.join("; ")
}
