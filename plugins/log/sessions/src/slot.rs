//! The sessions in memory. One is there only while it is in use and this daemon holds its lock.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::Duration,
};

use dshd_sdk::{
    Code, Cx, Error, Result,
    api::{
        agents::scope_of,
        log::Event,
        sessions::Live,
        store::{StoreLock, StoreUnlock},
    },
    kernel::{EntryDeactivated, ScopeList},
    spawn,
};
use tokio::{
    sync::{Mutex, broadcast},
    time::{Instant, sleep_until},
};

use crate::{Sessions, log::Log, underway::Underway};

/// A follower that falls further behind reads from the store.
const UPDATE_BACKLOG: usize = 128;

pub struct Slot {
    pub session: String,
    /// Calls take their turns here, in the order in which they came.
    pub log: Mutex<Option<Log>>,
    /// The session is open, so its lock outlasts a call.
    pub held: Cell<bool>,
    pub updates: broadcast::Sender<Update>,
    /// The position after the last event in the updates, unless the store may have more.
    pub announced: Cell<Option<u64>>,
    pub underway: RefCell<Underway>,
    used: Cell<Instant>,
    /// A task will drop the log once it is idle.
    watched: Cell<bool>,
}

#[derive(Clone)]
pub enum Update {
    Events(Rc<[Event]>),
    /// With the slot's `announced` at the time.
    Live {
        live: Rc<[Live]>,
        next: Option<u64>,
    },
    /// The store may have events that were not announced, or the log is gone.
    Unknown,
}

/// Keeps a slot in the table. It leaves with its last lease.
pub struct Lease {
    sessions: &'static Sessions,
    slot: Rc<Slot>,
}

impl Sessions {
    pub(crate) fn slot(&'static self, session: &str) -> Lease {
        let fresh = || Slot {
            session: session.to_owned(),
            log: Mutex::default(),
            held: Cell::default(),
            updates: broadcast::Sender::new(UPDATE_BACKLOG),
            announced: Cell::default(),
            underway: RefCell::default(),
            used: Cell::new(Instant::now()),
            watched: Cell::default(),
        };
        let slot =
            self.slots.borrow_mut().entry(session.to_owned()).or_insert_with(|| fresh().into()).clone();
        Lease { sessions: self, slot }
    }

    /// A store's locks end with its process, and an open session that is idle would not take its own again.
    pub(crate) async fn relock(&'static self, cx: Cx, _: EntryDeactivated) -> Result<()> {
        let cx = cx.detached();
        spawn(async move {
            for scope in cx.call(ScopeList {}).await.unwrap_or_default() {
                if let Some(session) = scope.name.strip_prefix(&scope_of("")) {
                    // In the session's scope, so that it fails if the session has closed since.
                    let locked = cx.within(&scope.name).call(StoreLock { session: session.to_owned() }).await;
                    if !locked.as_ref().is_err_and(|error| error.code == Code::SCOPE_CLOSED) {
                        cx.warn_on_error(&format!("cannot lock session `{session}` again"), locked);
                    }
                }
            }
        });
        Ok(())
    }

    /// Looks at a log, without its lock unless the session is open here.
    pub(crate) async fn inspect<T>(
        &'static self,
        cx: &Cx,
        session: &str,
        look: impl FnOnce(&Log) -> T,
    ) -> Result<T> {
        let slot = self.slot(session);
        let mut kept = slot.log.lock().await;
        if kept.is_none() && !is_open(cx, session).await? {
            return Ok(look(&Log::read(cx, session, u64::MAX).await?));
        }
        slot.held.set(true);
        Ok(look(slot.load(cx, &mut kept).await?))
    }

    /// Stages events with `stage`, and stores them, all or none. `answer` sees the log after them.
    pub(crate) async fn change<S, T>(
        &'static self,
        cx: &Cx,
        session: &str,
        sync: bool,
        stage: impl AsyncFnOnce(&Cx, &mut Log) -> Result<S>,
        answer: impl FnOnce(S, &Log) -> T,
    ) -> Result<T> {
        // A write that was broken off would leave memory and the store different.
        cx.handle_cancel();
        let (cx, slot) = (&cx.detached(), self.slot(session));
        let mut kept = slot.log.lock().await;
        if kept.is_none() {
            slot.held.set(is_open(cx, session).await?);
        }
        let write = async {
            let log = slot.load(cx, &mut kept).await?;
            let staged = stage(cx, log).await?;
            let has_new_label = log.has_new_label();
            let events = log.store(cx, sync).await.map_err(|error| match error.code {
                // The log has moved on, as by a write that our last process had under way.
                Code::CONFLICT => Error { code: Code::AGAIN, ..error },
                _ => error,
            })?;
            self.watchers.stored(log, &events, has_new_label);
            slot.announced.set(Some(log.view.state.seq + 1));
            events.iter().for_each(|event| slot.underway.borrow_mut().logged(event));
            _ = slot.updates.send(Update::Events(events.into()));
            Ok(answer(staged, log))
        };
        let outcome = write.await;
        if kept.take_if(|log| !log.is_stored()).is_some() {
            slot.announced.set(None);
            slot.underway.take();
            _ = slot.updates.send(Update::Unknown);
        }
        if !slot.held.get() {
            cx.warn_on_error("cannot unlock a log", slot.release(cx, &mut kept).await);
        }
        outcome
    }
}

impl Slot {
    pub fn publish(&self, live: Vec<Live>) {
        self.used.set(Instant::now());
        live.iter().for_each(|item| self.underway.borrow_mut().add(item));
        _ = self.updates.send(Update::Live { live: live.into(), next: self.announced.get() });
    }
}

impl Lease {
    /// The log, from memory or else from the store, under its lock.
    pub async fn load<'a>(&self, cx: &Cx, kept: &'a mut Option<Log>) -> Result<&'a mut Log> {
        self.used.set(Instant::now());
        let log = match kept.take() {
            Some(log) => log,
            None => {
                cx.call(StoreLock { session: self.session.clone() }).await?;
                if self.held.get() && !self.watched.replace(true) {
                    spawn(self.sessions.slot(&self.session).evict_when_idle());
                }
                Log::read(cx, &self.session, u64::MAX).await?
            }
        };
        Ok(kept.insert(log))
    }

    pub async fn release(&self, cx: &Cx, kept: &mut Option<Log>) -> Result<()> {
        *kept = None;
        self.held.set(false);
        self.announced.set(None);
        cx.call(StoreUnlock { session: self.session.clone() }).await
    }

    async fn evict_when_idle(self) -> Result<()> {
        let idle = Duration::from_millis(self.sessions.config.idle_ms);
        loop {
            sleep_until(self.used.get() + idle).await;
            let mut kept = self.log.lock().await;
            if self.used.get().elapsed() < idle {
                continue;
            }
            *kept = None;
            self.watched.set(false);
            // Whoever held it may have died before opening its scope, or after closing it.
            return match self.sessions.own.get() {
                Some(cx) if !is_open(cx, &self.session).await? => self.release(cx, &mut kept).await,
                _ => Ok(()),
            };
        }
    }
}

impl std::ops::Deref for Lease {
    type Target = Slot;

    fn deref(&self) -> &Slot {
        &self.slot
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if Rc::strong_count(&self.slot) == 2 {
            self.sessions.slots.borrow_mut().remove(&self.slot.session);
        }
    }
}

pub async fn is_open(cx: &Cx, session: &str) -> Result<bool> {
    let name = scope_of(session);
    Ok(cx.call(ScopeList {}).await?.iter().any(|scope| scope.name == name))
}
