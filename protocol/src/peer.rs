//! One end of a connection to the daemon, which both makes and answers calls.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::Duration,
};

use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::{mpsc, watch},
    time::sleep,
};
use tokio_util::sync::CancellationToken;

use crate::{
    Code, Error, Id, Json, Message, Meta, Method, Request, Result,
    backlog::Backlog,
    kernel::{EventAction, EventChanged},
    limits,
    link::{Counted, Line, Lines, Outbox},
};

/// Silence is counted in this many steps, so that a process which was itself stopped for a while
/// reads what has come before it gives up.
const SILENT_STEPS: u32 = 8;

/// Cheap to clone. The connection closes when the last clone, call and responder are dropped.
#[derive(Clone)]
pub struct Peer {
    outbox: Outbox,
    calls: Arc<Mutex<Calls>>,
}

#[derive(Default)]
struct Calls {
    last_id: i64,
    ended: bool,
    made: HashMap<Id, Made>,
    served: HashMap<Id, Arc<Cancellation>>,
    listener_changes: u64,
    bytes_read: Arc<AtomicUsize>,
}

struct Made {
    updates: mpsc::UnboundedSender<Update>,
    backlog: Backlog,
}

/// A request from the other end.
pub struct Incoming {
    pub request: Request,
    pub responder: Responder,
}

/// What can happen to a call that was made.
pub enum Update {
    Progress(Json),
    /// The call is a waterfall, and its listeners have reached the emitter's own action.
    Action(Box<Incoming>),
    Done(Result<Json>),
}

#[derive(Default)]
pub struct Cancellation {
    pub token: CancellationToken,
    orphaned: AtomicBool,
    /// The caller has paused the call's stream.
    paused: watch::Sender<bool>,
}

impl Cancellation {
    /// Whether the caller went away, rather than asked for the call to end.
    pub fn is_orphaned(&self) -> bool {
        self.orphaned.load(Ordering::Relaxed)
    }
}

impl Peer {
    /// The receiver yields the other end's requests, and closes when the connection does.
    pub fn start(
        reader: impl AsyncRead + Unpin + Send + 'static,
        writer: impl AsyncWrite + Unpin + Send + 'static,
    ) -> (Self, mpsc::UnboundedReceiver<Incoming>) {
        let peer = Self { outbox: Outbox::start(writer).0, calls: Arc::default() };
        let (requests, incoming) = mpsc::unbounded_channel();
        let (outbox, calls) = (peer.outbox.downgrade(), peer.calls.clone());
        let reader = Counted(reader, peer.calls().bytes_read.clone());
        tokio::spawn(async move {
            // The daemon has enforced the limit, and has then added `_meta`.
            let mut lines = Lines::new(reader, 2 * limits::MESSAGE_BYTES);
            while let Some(line) = lines.next().await {
                let Some(outbox) = outbox.upgrade() else { break };
                if let Line::Whole(line) = line
                    && let Ok(message) = Message::decode(&line)
                    && let Some(request) = (Self { outbox, calls: calls.clone() }).receive(message)
                {
                    _ = requests.send(request);
                }
            }
            let made = {
                let mut calls = calls.lock().unwrap_or_else(PoisonError::into_inner);
                calls.ended = true;
                std::mem::take(&mut calls.made)
            };
            drop(made);
        });
        (peer, incoming)
    }

    /// Sends the request at once, so calls reach the daemon in the order in which they were made.
    pub fn call(&self, method: &str, meta: Meta, params: Json) -> Pending {
        let (sender, updates) = mpsc::unbounded_channel();
        let mut calls = self.calls();
        calls.last_id += 1;
        let id = Id::Number(calls.last_id);
        let request = Request { id: Some(id.clone()), method: method.to_owned(), meta, params };
        match self.send(&Message::Request(request)) {
            Err(error) => _ = sender.send(Update::Done(Err(error))),
            Ok(()) if calls.ended => {}
            Ok(()) => {
                _ = calls.made.insert(id.clone(), Made { updates: sender, backlog: Backlog::default() })
            }
        }
        Pending { peer: self.clone(), id, updates }
    }

    pub fn notify(&self, method: &str, meta: Meta, params: Json) -> Result<()> {
        self.send(&Message::Request(Request { id: None, method: method.to_owned(), meta, params }))
    }

    /// How often `event/changed` has come. It is counted as it is read, and so before what follows it.
    pub fn listener_changes(&self) -> u64 {
        self.calls().listener_changes
    }

    /// Waits until all that was sent has been written.
    pub async fn flush(&self) {
        self.outbox.down_to(0).await;
    }

    /// Ends once not a byte has come for this long. A network that drops packets closes nothing.
    pub async fn silence(&self, limit: Duration) {
        let bytes_read = self.calls().bytes_read.clone();
        let (mut seen, mut steps) = (bytes_read.load(Ordering::Relaxed), 0);
        while steps < SILENT_STEPS {
            sleep(limit / SILENT_STEPS).await;
            let now = bytes_read.load(Ordering::Relaxed);
            steps = if std::mem::replace(&mut seen, now) == now { steps + 1 } else { 0 };
        }
    }

    /// Sends one item of the stream of the request `id`, and waits if the reader is far behind.
    /// A stream that is cancelled while it is paused takes no more items.
    pub async fn progress(&self, id: &Id, value: Json) -> Result<()> {
        let served = self.calls().served.get(id).cloned();
        let is_cut = |served: &Arc<Cancellation>| served.token.is_cancelled() && *served.paused.borrow();
        if served.as_ref().is_some_and(is_cut) {
            return Err(Error::cancelled());
        }
        self.send(&Message::Progress { id: id.clone(), value })?;
        self.outbox.down_to(limits::STREAM_WINDOW).await;
        if let Some(served) = served.filter(|served| *served.paused.borrow()) {
            let mut paused = served.paused.subscribe();
            served.token.run_until_cancelled(async { _ = paused.wait_for(|paused| !paused).await }).await;
        }
        Ok(())
    }

    /// Pauses or resumes the source of a call's stream, as its backlog asks.
    fn pace(&self, id: &Id, change: impl FnOnce(&mut Backlog) -> Option<bool>) {
        // Sent under the lock, so that a pause and a resume from two threads keep their order.
        let mut calls = self.calls();
        if let Some(paused) = calls.made.get_mut(id).and_then(|made| change(&mut made.backlog)) {
            _ = self.send(&Message::Flow { id: id.clone(), paused });
        }
    }

    fn send(&self, message: &Message) -> Result<()> {
        let line = message.encode();
        if line.len() > limits::MESSAGE_BYTES {
            return Err(limits::too_large());
        }
        self.outbox.send(line);
        Ok(())
    }

    fn calls(&self) -> MutexGuard<'_, Calls> {
        self.calls.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Hands a message to the call that it belongs to, or returns it as a new request.
    fn receive(&self, message: Message) -> Option<Incoming> {
        let (id, update) = match message {
            Message::Response { id, outcome } => (id?, Update::Done(outcome)),
            Message::Progress { id, .. } if self.calls().made.get(&id)?.backlog.is_overrun() => {
                _ = self.send(&Message::Cancel { id: id.clone(), orphaned: false });
                let error =
                    Error::new(Code::LIMIT, "the stream was broken off because its source did not pause");
                (id, Update::Done(Err(error)))
            }
            Message::Progress { id, value } => {
                self.pace(&id, |backlog| backlog.add(&value));
                (id, Update::Progress(value))
            }
            Message::Flow { id, paused } => {
                let served = self.calls().served.get(&id)?.clone();
                // Items may have been refused since the cancel, and a resume would leave a gap.
                if paused || !served.token.is_cancelled() {
                    served.paused.send_replace(paused);
                }
                return None;
            }
            Message::Cancel { id, orphaned } => {
                let cancellation = self.calls().served.get(&id)?.clone();
                cancellation.orphaned.store(orphaned, Ordering::Relaxed);
                cancellation.token.cancel();
                return None;
            }
            Message::Request(request) if request.method == EventChanged::NAME => {
                self.calls().listener_changes += 1;
                return None;
            }
            Message::Request(request) => {
                let responder =
                    Responder { peer: self.clone(), id: request.id.clone(), cancellation: Arc::default() };
                if let Some(id) = &request.id {
                    self.calls().served.insert(id.clone(), responder.cancellation.clone());
                }
                let incoming = Incoming { request, responder };
                if incoming.request.method != EventAction::NAME {
                    return Some(incoming);
                }
                (
                    incoming.request.params.parse::<EventAction>().ok()?.call,
                    Update::Action(Box::new(incoming)),
                )
            }
        };
        let sender = match update {
            Update::Done(_) => self.calls().made.remove(&id).map(|made| made.updates),
            _ => self.calls().made.get(&id).map(|made| made.updates.clone()),
        };
        _ = sender?.send(update);
        None
    }
}

/// A call that has been sent. Dropping it cancels the call.
pub struct Pending {
    peer: Peer,
    id: Id,
    updates: mpsc::UnboundedReceiver<Update>,
}

impl Pending {
    /// Cancel-safe. `Done` comes last.
    pub async fn update(&mut self) -> Update {
        let lost =
            || Update::Done(Err(Error::new(Code::DISCONNECTED, "the connection to the daemon was lost")));
        let update = self.updates.recv().await.unwrap_or_else(lost);
        if let Update::Progress(item) = &update {
            self.peer.pace(&self.id, |backlog| backlog.take(item));
        }
        update
    }

    /// Asks the callee to stop. The call still ends with `Done`, once the callee has stopped.
    pub fn cancel(&self) {
        _ = self.peer.send(&Message::Cancel { id: self.id.clone(), orphaned: false });
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        if self.peer.calls().made.remove(&self.id).is_some() {
            self.cancel();
        }
    }
}

/// The duty to answer one request. If it is dropped, as by a panic, it answers with an error.
pub struct Responder {
    peer: Peer,
    id: Option<Id>,
    pub cancellation: Arc<Cancellation>,
}

impl Responder {
    pub fn reply(mut self, outcome: Result<Json>) {
        self.reply_once(outcome);
    }

    fn reply_once(&mut self, outcome: Result<Json>) {
        let Some(id) = self.id.take() else { return };
        self.peer.calls().served.remove(&id);
        // A task that the handler left behind may still wait to stream.
        self.cancellation.paused.send_replace(false);
        let send = |outcome| self.peer.send(&Message::Response { id: Some(id.clone()), outcome });
        _ = send(outcome).or_else(|too_large| send(Err(too_large)));
    }
}

impl Drop for Responder {
    fn drop(&mut self) {
        if self.id.is_some() {
            self.reply_once(Err(Error::new(
                Code::INTERNAL,
                "the handler ended without an answer; see `dshd logs`",
            )));
        }
    }
}
