//! What ends `dshd run` early: a signal, or the loss of its reader.

use std::{
    fs::File,
    future::pending,
    io,
    os::{fd::AsFd, unix::fs::FileTypeExt},
};

use dshd_sdk::Result;
use tokio::{io::Interest, net::unix::pipe::Sender, sync::oneshot};

use crate::terminal::Signals;

/// The exit codes by which a shell reports a death by SIGINT and by SIGPIPE.
pub const CTRL_C: u8 = 130;
const BROKEN_PIPE: u8 = 141;

/// Gives the exit code for the first cause. A signal after that ends the program at once.
pub fn listen() -> Result<oneshot::Receiver<u8>> {
    let (mut signals, (first, stop)) = (Signals::listen()?, oneshot::channel());
    tokio::spawn(async move {
        _ = first.send(tokio::select! {
            code = signals.next() => code,
            Ok(()) = output_closed() => BROKEN_PIPE,
        });
        std::process::exit(signals.next().await.into())
    });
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
