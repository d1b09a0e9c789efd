//! What ends `dshd run` early: a signal, or the loss of its reader.

use std::{
    fs::File,
    future::pending,
    io,
    os::{fd::AsFd, unix::fs::FileTypeExt},
    thread,
    time::Duration,
};

use dshd_frontend::terminal::Signals;
use dshd_sdk::Result;
use tokio::{
    io::Interest,
    net::unix::pipe::Sender,
    runtime::{Builder, Handle},
    sync::oneshot,
    time::{sleep, timeout},
};

/// The exit codes by which a shell reports a death by SIGINT and by SIGPIPE.
pub const CTRL_C: u8 = 130;
const BROKEN_PIPE: u8 = 141;

/// After the first cause, how long the main thread may be blocked in a write that nobody reads.
const PATIENCE: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(100);

/// Gives the exit code for the first cause. A signal after that ends the program at once.
///
/// It listens on a thread of its own, since printing blocks the main one while a reader is behind. If
/// that lasts, it ends the program, which the daemon takes as a kill. After Ctrl-C it runs `cancel` first.
pub async fn listen(cancel: impl Future<Output = ()> + Send + 'static) -> Result<oneshot::Receiver<u8>> {
    let (main, (ready, is_ready), (first, stop)) =
        (Handle::current(), oneshot::channel(), oneshot::channel());
    let listen = async move {
        let mut signals = Signals::listen()?;
        _ = ready.send(());
        let code = tokio::select! {
            code = signals.next() => code,
            Ok(()) = output_closed() => BROKEN_PIPE,
        };
        _ = first.send(code);
        let give_up = async {
            while timeout(PATIENCE, main.spawn(async {})).await.is_ok() {
                sleep(POLL).await;
            }
            if code == CTRL_C {
                cancel.await;
            }
        };
        let code = tokio::select! {
            code = signals.next() => code,
            () = give_up => code,
        };
        std::process::exit(code.into())
    };
    let run = move || -> Result<()> { Builder::new_current_thread().enable_all().build()?.block_on(listen) };
    let listener = thread::Builder::new().spawn(run)?;
    // It ends only with an error.
    if is_ready.await.is_err()
        && let Ok(failed) = listener.join()
    {
        failed?;
    }
    Ok(stop)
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
