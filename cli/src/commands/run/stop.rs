//! What ends `dshd run` early: a signal, its time limit, or the loss of its reader.

use std::{
    fs::File,
    future::pending,
    io,
    os::{fd::AsFd, unix::fs::FileTypeExt},
    sync::{Arc, Mutex, PoisonError},
    thread,
    time::Duration,
};

use dshd_frontend::terminal::Signals;
use dshd_sdk::{Error, Result};
use futures_util::future::{BoxFuture, OptionFuture};
use tokio::{
    io::Interest,
    net::unix::pipe::Sender,
    runtime::{Builder, Handle},
    sync::oneshot,
    time::{sleep, timeout},
};

use super::report::{self, LIMIT};

/// The exit codes by which a shell reports a death by SIGINT and by SIGPIPE.
pub const CTRL_C: u8 = 130;
const BROKEN_PIPE: u8 = 141;

/// After the first cause, how long the main thread may be blocked in a write that nobody reads.
const PATIENCE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(100);

/// The daemon keeps the time limit. This much later, `run` ends whatever the daemon does not see, such as a wait
/// for standard input.
const GRACE: Duration = Duration::from_secs(1);

/// How long the work may take to end after that.
const LAST_WAIT: Duration = Duration::from_secs(15);

#[derive(Default)]
pub struct Stop {
    /// The exit code for the cause that has ended the work.
    pub code: Option<u8>,
    first: Option<oneshot::Receiver<u8>>,
    cancel: Arc<Mutex<Option<BoxFuture<'static, ()>>>>,
}

impl Stop {
    /// From here on the first cause ends [`unless`](Self::unless), and a signal after that ends the program at once.
    ///
    /// It listens on a thread of its own, since printing blocks the main one while a reader is behind. If
    /// that lasts, it ends the program, which the daemon takes as a kill.
    pub async fn listen(&mut self, limit: Option<Duration>) -> Result<()> {
        if self.first.is_some() {
            return Ok(());
        }
        let (main, (ready, is_ready), (first, stop)) =
            (Handle::current(), oneshot::channel(), oneshot::channel());
        let cancel = self.cancel.clone();
        let listen = async move {
            let mut signals = Signals::listen()?;
            _ = ready.send(());
            let code = tokio::select! {
                code = signals.next() => code,
                Ok(()) = output_closed() => BROKEN_PIPE,
                Some(()) = OptionFuture::from(limit.map(|limit| sleep(limit + GRACE))) => LIMIT,
            };
            _ = first.send(code);
            let give_up = async {
                while timeout(PATIENCE, main.spawn(async {})).await.is_ok() {
                    sleep(POLL).await;
                }
                let cancel = cancel.lock().ok().and_then(|mut cancel| cancel.take());
                OptionFuture::from(cancel.filter(|_| code == CTRL_C)).await;
            };
            let code = tokio::select! {
                code = signals.next() => code,
                () = give_up => code,
                () = sleep(LAST_WAIT), if code == LIMIT => code,
            };
            report::exit_now(code)
        };
        let run =
            move || -> Result<()> { Builder::new_current_thread().enable_all().build()?.block_on(listen) };
        let listener = thread::Builder::new().spawn(run)?;
        // It ends only with an error.
        if is_ready.await.is_err()
            && let Ok(failed) = listener.join()
        {
            failed?;
        }
        self.first = Some(stop);
        Ok(())
    }

    /// What runs before the program ends, if the main thread stays blocked after Ctrl-C.
    pub fn cancel_with(&self, cancel: impl Future<Output = ()> + Send + 'static) {
        *self.cancel.lock().unwrap_or_else(PoisonError::into_inner) = Some(Box::pin(cancel));
    }

    /// Does the work, unless a cause comes first.
    pub async fn unless<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        if self.code.is_none() {
            tokio::select! {
                outcome = work => return outcome,
                Some(Ok(code)) = OptionFuture::from(self.first.as_mut()) => self.code = Some(code),
            }
        }
        Err(Error::cancelled())
    }
}

/// The answer is written last, so a failed write would tell only once all the work is done.
async fn output_closed() -> io::Result<()> {
    let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let kind = output.metadata()?.file_type();
    if !kind.is_fifo() && !kind.is_socket() {
        return pending().await;
    }
    // Unchecked, so that the descriptor stays blocking. Nothing is written through this.
    let output = Sender::from_file_unchecked(output)?;
    while !output.ready(Interest::WRITABLE).await?.is_write_closed() {
        // This makes the next wait last until something changes.
        _ = output.try_io(|| Err::<(), _>(io::ErrorKind::WouldBlock.into()));
    }
    Ok(())
}
