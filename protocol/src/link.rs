//! Lines over a byte stream: bounded on the way in, never waited for on the way out.

use std::{
    io,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    task::{Context, Poll},
};

use tokio::{
    io::{
        AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, BufWriter, ReadBuf,
    },
    sync::{mpsc, watch},
    task::JoinHandle,
};

/// Reads lines, and holds at most `limit` bytes of one.
pub struct Lines<R> {
    reader: BufReader<R>,
    limit: usize,
    skipping: bool,
}

pub enum Line {
    Whole(Vec<u8>),
    /// The start of a line that passed the limit. The rest of it is skipped.
    Cut(Vec<u8>),
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub fn new(reader: R, limit: usize) -> Self {
        Self { reader: BufReader::new(reader), limit, skipping: false }
    }

    /// The next line that is not blank. A read error counts as the end.
    pub async fn next(&mut self) -> Option<Line> {
        loop {
            let mut line = Vec::new();
            let mut bounded = (&mut self.reader).take(self.limit as u64 + 1);
            bounded.read_until(b'\n', &mut line).await.ok().filter(|read| *read > 0)?;
            let cut = line.len() > self.limit && !line.ends_with(b"\n");
            match std::mem::replace(&mut self.skipping, cut) {
                false if cut => return Some(Line::Cut(line)),
                false if !line.trim_ascii().is_empty() => return Some(Line::Whole(line)),
                _ => {}
            }
        }
    }
}

/// Counts the bytes that are read, so that a slow link can be told from a silent one.
pub(crate) struct Counted<R>(pub R, pub Arc<AtomicUsize>);

impl<R: AsyncRead + Unpin> AsyncRead for Counted<R> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        let polled = Pin::new(&mut self.0).poll_read(cx, buffer);
        self.1.fetch_add(buffer.filled().len() - before, Ordering::Relaxed);
        polled
    }
}

/// The lines that a peer has yet to read. Dropping the last clone closes the stream after them.
#[derive(Clone)]
pub struct Outbox {
    lines: mpsc::UnboundedSender<String>,
    queued: watch::Sender<usize>,
}

impl Outbox {
    /// Also returns the task that writes, which ends when the stream does.
    pub fn start(writer: impl AsyncWrite + Unpin + Send + 'static) -> (Self, JoinHandle<()>) {
        let (lines, mut waiting) = mpsc::unbounded_channel::<String>();
        let queued = watch::Sender::new(0);
        let outbox = Self { lines, queued: queued.clone() };
        let task = tokio::spawn(async move {
            let mut writer = BufWriter::new(writer);
            while let Some(line) = waiting.recv().await {
                if writer.write_all(line.as_bytes()).await.is_err()
                    || (waiting.is_empty() && writer.flush().await.is_err())
                {
                    return;
                }
                queued.send_modify(|queued| *queued -= line.len());
            }
            _ = writer.shutdown().await;
        });
        (outbox, task)
    }

    pub fn send(&self, line: String) {
        if !self.lines.is_closed() {
            self.queued.send_modify(|queued| *queued += line.len());
            _ = self.lines.send(line);
        }
    }

    pub(crate) fn downgrade(&self) -> WeakOutbox {
        WeakOutbox { lines: self.lines.downgrade(), queued: self.queued.clone() }
    }

    pub fn queued(&self) -> usize {
        *self.queued.borrow()
    }

    /// Waits until at most `bytes` are queued, or the stream has ended.
    pub async fn down_to(&self, bytes: usize) {
        let mut queued = self.queued.subscribe();
        tokio::select! {
            biased;
            _ = queued.wait_for(|queued| *queued <= bytes) => {}
            () = self.lines.closed() => {}
        }
    }
}

/// An [`Outbox`] that does not keep the stream open.
pub(crate) struct WeakOutbox {
    lines: mpsc::WeakUnboundedSender<String>,
    queued: watch::Sender<usize>,
}

impl WeakOutbox {
    pub(crate) fn upgrade(&self) -> Option<Outbox> {
        Some(Outbox { lines: self.lines.upgrade()?, queued: self.queued.clone() })
    }
}
