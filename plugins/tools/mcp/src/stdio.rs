//! Messages over a server's standard streams. A request ends when its reply cannot be read, and the
//! connection ends when the server does, even if a child of the server keeps the pipe open.

use std::{
    io,
    pin::pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use dshd_protocol::link::Lines;
use rmcp::{
    RoleClient,
    model::{ClientJsonRpcMessage, ServerJsonRpcMessage},
    transport::{Transport, async_rw::AsyncRwTransport},
};
use tokio::{
    io::{AsyncRead, Empty},
    process::ChildStdin,
    sync::mpsc,
    time::{Instant, sleep, sleep_until},
};

use crate::{open_requests::OpenRequests, unreadable::MESSAGE_BYTES};

/// How long the output is still read after the server's exit, for a reply that it wrote last.
const LINGER: Duration = Duration::from_millis(300);

/// How long the real reply may take after a line that is either a broken reply or a log of it.
const SUSPECT_WAIT: Duration = Duration::from_secs(1);

pub struct Pipes {
    writer: AsyncRwTransport<RoleClient, Empty, ChildStdin>,
    messages: mpsc::Receiver<ServerJsonRpcMessage>,
    open: Arc<Mutex<OpenRequests>>,
}

impl Pipes {
    pub fn new(
        input: ChildStdin,
        output: impl AsyncRead + Unpin + Send + 'static,
        exit: impl Future<Output = ()> + Send + 'static,
    ) -> Self {
        let ((sender, messages), open) = (mpsc::channel(1), Arc::default());
        let reading = read(Lines::new(output, MESSAGE_BYTES), Arc::clone(&open), sender);
        tokio::spawn(async move {
            tokio::select! {
                () = reading => {}
                () = async { exit.await; sleep(LINGER).await } => {}
            }
        });
        Self { writer: AsyncRwTransport::new(tokio::io::empty(), input), messages, open }
    }
}

async fn read(
    mut lines: Lines<impl AsyncRead + Unpin>,
    open: Arc<Mutex<OpenRequests>>,
    sender: mpsc::Sender<ServerJsonRpcMessage>,
) {
    let mut confirm_at = None;
    loop {
        // Dropping this would lose the part of a line that it has read.
        let mut next = pin!(lines.next());
        let line = loop {
            tokio::select! {
                line = &mut next => break line,
                () = sleep_until(confirm_at.unwrap_or_else(Instant::now)), if confirm_at.is_some() => {
                    confirm_at = None;
                    let messages = lock(&open).confirm_suspects();
                    send(&sender, messages).await;
                }
            }
        };
        let Some(line) = line else { return };
        let messages = {
            let mut open = lock(&open);
            let before = open.suspects();
            let messages = open.take(&line);
            if open.suspects() > before {
                confirm_at = Some(Instant::now() + SUSPECT_WAIT);
            }
            messages
        };
        send(&sender, messages).await;
    }
}

async fn send(sender: &mpsc::Sender<ServerJsonRpcMessage>, messages: Vec<ServerJsonRpcMessage>) {
    for message in messages {
        // If the receiver is gone, the output is still drained, so that the server can end.
        _ = sender.send(message).await;
    }
}

fn lock(open: &Mutex<OpenRequests>) -> MutexGuard<'_, OpenRequests> {
    open.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Transport<RoleClient> for Pipes {
    type Error = io::Error;

    fn send(&mut self, item: ClientJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        lock(&self.open).note(&item);
        self.writer.send(item)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        self.messages.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        self.writer.close().await
    }
}
