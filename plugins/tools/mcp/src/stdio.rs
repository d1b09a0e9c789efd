//! Messages over a server's standard streams. A request ends when its reply cannot be read, and the
//! connection ends when the server does, even if a child of the server keeps the pipe open.

use std::{
    io,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use dshd_protocol::link::{Line, Lines};
use rmcp::{
    RoleClient,
    model::{ClientJsonRpcMessage, ClientNotification, RequestId, ServerJsonRpcMessage},
    transport::{Transport, async_rw::AsyncRwTransport},
};
use tokio::{
    io::{AsyncRead, Empty},
    process::ChildStdin,
    sync::mpsc,
    time::sleep,
};

use crate::unreadable::{self, MESSAGE_BYTES, Outline, answered, is_same, stand_in};

/// How long the output is still read after the server's exit, for a reply that it wrote last.
const LINGER: Duration = Duration::from_millis(300);

pub struct Pipes {
    writer: AsyncRwTransport<RoleClient, Empty, ChildStdin>,
    messages: mpsc::Receiver<ServerJsonRpcMessage>,
    open: Arc<Mutex<OpenRequests>>,
}

#[derive(Default)]
struct OpenRequests {
    ids: Vec<RequestId>,
    /// Why each reply that had no id could not be read. Once there are as many as requests, they are theirs.
    unplaced: Vec<String>,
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
    while let Some(line) = lines.next().await {
        let messages = lock(&open).take(&line);
        for message in messages {
            // With nobody to hear it, the output is still drained, so that the server can end.
            _ = sender.send(message).await;
        }
    }
}

fn lock(open: &Mutex<OpenRequests>) -> MutexGuard<'_, OpenRequests> {
    open.lock().unwrap_or_else(PoisonError::into_inner)
}

impl OpenRequests {
    /// The messages that a line of output amounts to.
    fn take(&mut self, line: &Line) -> Vec<ServerJsonRpcMessage> {
        let message = match line {
            Line::Whole(text) => {
                self.read(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii())
            }
            Line::Cut(start) => self.refuse(start, format!("it is larger than {} MiB", MESSAGE_BYTES >> 20)),
        };
        if let Some(id) = message.as_ref().and_then(answered) {
            self.ids.retain(|open| !is_same(open, id));
        }
        let mut messages = Vec::from_iter(message);
        if self.unplaced.len() >= self.ids.len() {
            messages
                .extend(self.ids.drain(..).zip(self.unplaced.drain(..)).map(|(id, why)| stand_in(id, why)));
        }
        messages
    }

    fn read(&mut self, text: &[u8]) -> Option<ServerJsonRpcMessage> {
        match unreadable::parse(text) {
            Ok(ServerJsonRpcMessage::Error(error)) if error.id.is_none() => {
                self.unplaced.push(format!("it is an error for no request: {}", error.error.message));
                None
            }
            Ok(message) => Some(message),
            Err(why) if text.starts_with(b"{") || text.starts_with(b"[{") => self.refuse(text, why),
            Err(_) if text.starts_with(b"\"jsonrpc\"") => {
                self.unplaced.push("it is spread over several lines".into());
                None
            }
            // A print with no line end may have come before a reply.
            Err(_) => {
                let start = text.iter().position(|byte| *byte == b'{')?;
                unreadable::parse(&text[start..]).ok().filter(|message| answered(message).is_some())
            }
        }
    }

    fn refuse(&mut self, text: &[u8], why: String) -> Option<ServerJsonRpcMessage> {
        let outline = Some(Outline::of(text)).filter(Outline::is_reply)?;
        if outline.id.is_none() {
            self.unplaced.push(why.clone());
        }
        outline.id.map(|id| stand_in(id, why))
    }

    fn note(&mut self, sent: &ClientJsonRpcMessage) {
        match sent {
            ClientJsonRpcMessage::Request(request) => self.ids.push(request.id.clone()),
            ClientJsonRpcMessage::Notification(sent) => {
                if let ClientNotification::CancelledNotification(cancelled) = &sent.notification {
                    self.ids.retain(|id| Some(id) != cancelled.params.request_id.as_ref());
                    self.unplaced.truncate(self.ids.len());
                }
            }
            _ => {}
        }
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Requests 1 and 2 are open. Each line comes with the requests that it ends.
    fn check(lines: &[(&str, &[i64])]) {
        let mut open = OpenRequests { ids: [1, 2].map(RequestId::Number).into(), unplaced: Vec::new() };
        for (line, expected) in lines {
            let messages = open.take(&Line::Whole(line.as_bytes().to_vec()));
            let ended: Vec<_> = messages.iter().filter_map(answered).cloned().collect();
            assert_eq!(ended, expected.iter().copied().map(RequestId::Number).collect::<Vec<_>>(), "{line}");
        }
    }

    #[test]
    fn a_reply_that_cannot_be_read_ends_its_own_request_and_no_other() {
        let good = r#"{"jsonrpc":"2.0","id":1,"result":{}}"#;
        check(&[(r#"{"jsonrpc":"2.0","id":2,"result":NaN}"#, &[2]), (good, &[1])]);
        check(&[(r#"{"result":{"text":"cut"#, &[]), (good, &[1, 2])]);
        check(&[("Welcome {1}", &[]), (r#"{"level":"info","id":1}"#, &[]), (&format!("50%...{good}"), &[1])]);
    }
}
