//! One command's call to `subprocess`. It streams, so that a command that is waited for can become a job.

use std::time::Duration;

use dshd_sdk::{
    Call, Cx, Error, Result,
    api::subprocess::{Activity, Command, Exit, Spawn, Stdin, WriteInput},
    spawn, utf8,
};
use tokio::time::{Instant, sleep, sleep_until};

use crate::{
    script::{Reports, SETUP, Script},
    unread::Unread,
};

/// A preview is sent at most this often, and holds the last bytes up to this many.
const PREVIEW_EVERY: Duration = Duration::from_millis(50);
const PREVIEW_BYTES: usize = 8 << 10;

/// Dropping it, as a cancel does, kills the command.
pub struct Process {
    pub call: Call<Exit, Activity>,
    /// Present if its shell is watched.
    pub reports: Option<Reports>,
}

impl Process {
    pub async fn start(cx: &Cx, mut command: Command, script: Script) -> Result<Self> {
        let Script { argv, setup, input, is_watched } = script;
        (command.argv, command.merge_output) = (argv, !is_watched);
        command.env.extend(setup.map(|setup| (SETUP.to_owned(), setup)));
        let (cx, stdin) = (cx.detached(), if input.is_some() { Stdin::Pipe } else { Stdin::Closed });
        let mut call = cx.call(Spawn { command, input: stdin });
        let Some(Activity::Started { process }) = call.next().await else {
            return Err(call.await.err().unwrap_or_else(|| Error::failed("the command did not start")));
        };
        if let Some(text) = input {
            // If this fails, the shell or its world has ended, and the command's own call says so.
            spawn(cx.call(WriteInput { process, data: text.into(), close: true }).into_future());
        }
        Ok(Self { call, reports: is_watched.then(Reports::default) })
    }

    /// The next piece of output, or `None` once the command has ended. Cancel-safe.
    pub async fn next(&mut self) -> Option<Vec<u8>> {
        Some(match (self.call.next().await?, &mut self.reports) {
            (Activity::Stderr(bytes), Some(reports)) => reports.push(&bytes.0),
            (Activity::Stdout(bytes) | Activity::Stderr(bytes), _) => bytes.0,
            (Activity::Started { .. }, _) => Vec::new(),
        })
    }

    /// Whether it ended in time. Meanwhile `cx` streams its output for a person to watch.
    pub async fn wait(&mut self, cx: &Cx, unread: &mut Unread, limit: Duration) -> Result<bool> {
        let mut timeout = std::pin::pin!(sleep(limit));
        let (mut unsent, mut preview_at) = (Vec::new(), None);
        loop {
            tokio::select! {
                bytes = self.next() => {
                    let Some(bytes) = bytes else { return Ok(true) };
                    unread.push(&bytes).await;
                    unsent.extend(bytes);
                    if let Some(surplus) = unsent.len().checked_sub(PREVIEW_BYTES) {
                        unsent = utf8::from_a_character(&unsent[surplus..]).to_vec();
                    }
                    preview_at.get_or_insert_with(|| Instant::now() + PREVIEW_EVERY);
                }
                () = sleep_until(preview_at.unwrap_or_else(Instant::now)), if preview_at.is_some() => {
                    preview_at = None;
                    let ready: Vec<u8> = unsent.drain(..utf8::whole_characters(&unsent)).collect();
                    if !ready.is_empty() {
                        cx.progress(&String::from_utf8_lossy(&ready)).await?;
                    }
                }
                () = &mut timeout => return Ok(false),
            }
        }
    }

    /// Returns once all that it started has ended.
    pub async fn kill(mut self, unread: &mut Unread) {
        self.call.cancel();
        while let Some(bytes) = self.next().await {
            unread.push(&bytes).await;
        }
    }
}
