use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use dshd_api::{
    agents::{self, ListAgents, Open, Opened},
    approval::{Answer, GiveAnswer, OpenQuestion},
    content::Block,
    log::{Delivery, Record, TurnEnd},
    sessions::{Follow, Followed, new_key},
};
use dshd_protocol::{Code, Error, Method, Result};
use indexmap::IndexMap;
use tokio::{
    sync::{Mutex, mpsc, watch},
    task::JoinHandle,
};

use super::{Client, Connection, Stall, attendance::Attendance};

/// How long the processes of a dead daemon may keep a session's lock.
const LOCK_HANDOVER: Duration = Duration::from_secs(10);

/// How often an opening that met a plugin's restart is tried again, on top of the call's own repeats.
const OPEN_REPEATS: u32 = 3;

/// An open session. After the daemon's death it opens itself again, so its turn goes on. Cheap to clone.
#[derive(Clone)]
pub struct Session(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub client: Client,
    pub opened: Opened,
    reopen: Open,
    /// It was open already, with an environment that this client must not replace.
    is_guest: bool,
    /// The connection through which it was last opened.
    connection: Mutex<Connection>,
    pub attendance: Attendance,
}

impl Client {
    /// Opens a session, or makes one if `open` names none. An empty `env` stands for this process's.
    pub async fn open(&self, mut open: Open) -> Result<Session> {
        if open.session.is_none() {
            (open.session, open.create) = (Some(agents::new_session_id()), true);
        }
        if open.env.is_empty() {
            open.env = environment();
        }
        self.open_with(open.env.clone(), open).await
    }

    /// Joins a session where it is. If it is open, it keeps the environment that it has.
    pub async fn attach(&self, id: &str) -> Result<Session> {
        let is_open = self.call(ListAgents::new()).await?.iter().any(|agent| agent.session == id);
        let env = if is_open { IndexMap::new() } else { environment() };
        self.open_with(environment(), Open::new().with_session(id.to_owned()).with_env(env)).await
    }

    /// `env` is for when the session has to be opened again.
    async fn open_with(&self, env: IndexMap<String, String>, open: Open) -> Result<Session> {
        let (attendance, is_guest) = (Attendance::default(), open.env.is_empty());
        let (connection, opened) = self.open_through(&open, &attendance, Duration::ZERO).await?;
        // The log has the directory and the settings, which may change before the next opening.
        let reopen = Open::new().with_session(open.session).with_env(env).with_parent(open.parent);
        Ok(Session(Arc::new(Shared {
            client: self.clone(),
            opened,
            reopen,
            is_guest,
            connection: connection.into(),
            attendance,
        })))
    }

    async fn open_through(
        &self,
        open: &Open,
        attendance: &Attendance,
        mut patience: Duration,
    ) -> Result<(Connection, Opened)> {
        let (mut began, mut repeats) = (Instant::now(), 0..OPEN_REPEATS);
        loop {
            let connection = self.connection().await?;
            // A turn that goes on at the opening may ask at once.
            if self.attended {
                attendance.begin(&connection, open.session.clone());
            }
            match connection.call(open.clone()).await {
                Err(error) if connection.was_lost(&error).await => {
                    (began, patience) = (Instant::now(), LOCK_HANDOVER);
                }
                Err(error) if error.is_interruption() && repeats.next().is_some() => {}
                Err(error) if error.code == Code::CONFLICT && began.elapsed() < patience => {
                    tokio::time::sleep(Duration::from_millis(20)).await;
                }
                opened => return Ok((connection, opened?)),
            }
        }
    }
}

impl Session {
    pub fn id(&self) -> &str {
        &self.0.opened.session
    }

    /// The position from which the log has all that has happened since the session was opened.
    pub fn opened_at(&self) -> u64 {
        self.0.opened.next
    }

    /// Puts input in the inbox, once. Returns its key when it is on the disk.
    pub async fn send(&self, content: Vec<Block>, delivery: Delivery) -> Result<String> {
        let (session, key) = (self.id().to_owned(), new_key());
        self.call(agents::Send::new(session, content).with_key(key.clone()).with_delivery(delivery)).await?;
        Ok(key)
    }

    /// Queues input, and follows the session from a position until the input has been answered.
    pub async fn prompt(&self, content: Vec<Block>, from: u64) -> Result<Turn> {
        let feed = self.follow(from);
        let key = self.send(content, Delivery::Queue).await?;
        Ok(Turn { feed, key, taken: false, stall: Stall::default(), end: None })
    }

    /// Each event from a position on, exactly once, and what is published meanwhile.
    pub fn follow(&self, mut from: u64) -> Feed {
        let (sender, items) = mpsc::channel(256);
        let session = self.clone();
        let task = tokio::spawn(async move {
            let error = loop {
                let connection = match session.connection().await {
                    Ok(connection) => connection,
                    Err(error) => break error,
                };
                let mut call = connection.call(Follow::new(session.id()).with_from(from));
                while let Some(items) = call.next().await {
                    for item in items {
                        if let Followed::Event(event) = &item {
                            from = event.seq + 1;
                        }
                        _ = sender.send(Ok(item)).await;
                    }
                }
                let error = call.await.err().unwrap_or_else(ended);
                if !(connection.was_lost(&error).await || error.is_interruption()) {
                    break error;
                }
            };
            _ = sender.send(Err(error)).await;
        });
        Feed { items, task }
    }

    /// The open questions of the session and its subagents, oldest first. There are none unless the
    /// client is [attended](Client::attended).
    pub fn questions(&self) -> watch::Receiver<Vec<OpenQuestion>> {
        self.0.attendance.questions()
    }

    /// False if the question is no longer open, as when another frontend has answered it.
    pub async fn answer(&self, question: &str, answer: Answer) -> Result<bool> {
        match self.call(GiveAnswer::new(question, answer)).await {
            Err(error) if error.code == Code::NOT_FOUND => Ok(false),
            given => given.map(|()| true),
        }
    }

    /// Ends the running turn and its commands.
    pub async fn cancel(&self) -> Result<()> {
        // After the daemon's death the session is not opened for this, since that would resume the turn.
        let cancel = agents::Cancel::new(self.id());
        match self.0.client.call(cancel.clone()).await {
            // The dead daemon still has the lock, or the daemon is of an older release.
            Err(error) if matches!(error.code, Code::CONFLICT | Code::SCOPE_CLOSED) => {
                self.call(cancel).await
            }
            cancelled => cancelled,
        }
    }

    /// Lets go of the session once it is idle. Without this it stays open, and a turn runs on.
    pub async fn close(&self) -> Result<()> {
        self.0.attendance.end().await;
        let connection = self.0.connection.lock().await.clone();
        connection.call(agents::Close::new(self.id())).await
    }

    /// Calls a method while the session is open. An idempotent one is made again if the daemon dies.
    pub async fn call<M: Method + Clone>(&self, params: M) -> Result<M::Output> {
        let mut reopened = false;
        loop {
            let connection = self.connection().await?;
            let error = match connection.call(params.clone()).await {
                Ok(output) => return Ok(output),
                Err(error) => error,
            };
            if error.code == Code::SCOPE_CLOSED && !std::mem::replace(&mut reopened, true) {
                // Another frontend has closed it.
                self.0.client.open_through(&self.0.reopen, &self.0.attendance, Duration::ZERO).await?;
            } else if !(connection.was_lost(&error).await && M::IDEMPOTENT) {
                return Err(error);
            }
        }
    }

    /// A connection to a daemon in which the session has been opened.
    pub async fn connection(&self) -> Result<Connection> {
        let mut connection = self.0.connection.lock().await;
        if connection.is_closed() {
            let mut open = self.0.reopen.clone();
            // After `dshd restart`, the new daemon has the environment that the old one had.
            if self.0.is_guest
                && let Ok(agents) = self.0.client.call(ListAgents::new()).await
                && agents.iter().any(|agent| agent.session == self.id())
            {
                open.env.clear();
            }
            *connection = self.0.client.open_through(&open, &self.0.attendance, LOCK_HANDOVER).await?.0;
        }
        Ok(connection.clone())
    }
}

fn ended() -> Error {
    Error::failed("the session can no longer be followed")
}

/// A stream that lasts through the death of any plugin, and of the daemon.
pub struct Feed {
    items: mpsc::Receiver<Result<Followed>>,
    task: JoinHandle<()>,
}

impl Feed {
    /// Cancel-safe. An error is the end.
    pub async fn next(&mut self) -> Result<Followed> {
        self.items.recv().await.unwrap_or_else(|| Err(ended()))
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// What follows from one input, up to the end of the turn that takes it.
pub struct Turn {
    feed: Feed,
    key: String,
    taken: bool,
    stall: Stall,
    end: Option<Result<TurnEnd>>,
}

impl Turn {
    /// The next item, or `None` once the turn has ended. Cancel-safe.
    pub async fn next(&mut self) -> Option<Followed> {
        if self.end.is_some() {
            return None;
        }
        let item = self.feed.next().await.map_err(|error| self.end = Some(Err(error))).ok()?;
        self.end = self.stall.check(&item).err().map(Err);
        if let Followed::Event(event) = &item {
            match event.record() {
                Ok(Some(Record::TurnStart(start))) => self.taken |= start.input == self.key,
                Ok(Some(Record::UserMessage(message))) => {
                    self.taken |= message.input.as_ref() == Some(&self.key)
                }
                Ok(Some(Record::TurnEnd(end))) if self.taken => self.end = Some(Ok(end)),
                Ok(Some(Record::InputDropped(dropped))) if dropped.key == self.key && !self.taken => {
                    let message = format!("the input was dropped: {}", dropped.reason);
                    self.end = Some(Err(Error::new(Code::CANCELLED, message)));
                }
                _ => {}
            }
        }
        Some(item)
    }

    /// Waits for the turn's end. It is an error if that cannot come.
    pub async fn end(mut self) -> Result<TurnEnd> {
        while self.next().await.is_some() {}
        self.end.unwrap_or_else(|| Err(Error::cancelled()))
    }
}

/// This process's environment, but for the variables that are not UTF-8.
pub fn environment() -> IndexMap<String, String> {
    let text = |text: std::ffi::OsString| text.into_string().ok();
    std::env::vars_os().filter_map(|(name, value)| text(name).zip(text(value))).collect()
}
