//! Keeps every session's log in one SQLite database, `sessions.db`.

mod database;

use std::{
    cell::RefCell,
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
};

use database::Database;
use dshd_sdk::{
    Code, Cx, Declare, Plugin, Result,
    api::{
        sessions::Page,
        store::{StoreList, StoreLock, StoreRead, StoreRemove, StoreUnlock, StoreWrite, StoredLog},
    },
    kernel::{Initialize, Reason},
    wire,
};
use dshd_store_locks::{Lock, checked, folder};

pub struct SqliteStore {
    dir: PathBuf,
    busy_ms: u32,
    /// Empty until a shortage at the start has passed.
    database: Arc<Mutex<Option<Database>>>,
    held: RefCell<HashMap<String, Lock>>,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// The folder of the database. A relative one is in dshd's home.
    dir: PathBuf,
    /// How long to wait for another daemon's write.
    busy_ms: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self { dir: "sessions".into(), busy_ms: 10_000 }
    }
}

impl Plugin for SqliteStore {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().exclusive();
        declare.serve(Self::write).serve(Self::read).serve(Self::list);
        declare.serve(Self::lock).serve(Self::unlock).serve(Self::remove);
    }

    async fn initialize(config: Config, init: Initialize) -> Result<Self> {
        let dir = folder(&init.home, &config.dir)?;
        let database = match Database::open(&dir, config.busy_ms) {
            Err(error) if error.code == Code::UNAVAILABLE => None,
            opened => Some(opened?),
        };
        Ok(Self {
            dir,
            busy_ms: config.busy_ms,
            database: Arc::new(database.into()),
            held: RefCell::default(),
        })
    }

    async fn deactivate(&'static self, _: Cx, _: Reason) -> Result<()> {
        self.held.take();
        Ok(())
    }
}

impl SqliteStore {
    async fn write(&self, _: Cx, write: StoreWrite) -> Result<()> {
        self.hold(&write.session, write.events.first().is_some_and(|first| first.seq == 0)).await?;
        self.query(move |database| database.write(&write)).await
    }

    async fn read(&self, _: Cx, StoreRead { session, from, bytes }: StoreRead) -> Result<Page> {
        self.query(move |database| database.page(checked(&session)?, from, bytes)).await
    }

    async fn list(&self, _: Cx, StoreList { children_of }: StoreList) -> Result<Vec<StoredLog>> {
        self.query(|database| database.list(children_of)).await
    }

    async fn lock(&self, _: Cx, StoreLock { session }: StoreLock) -> Result<()> {
        self.hold(&session, false).await
    }

    async fn unlock(&self, _: Cx, StoreUnlock { session }: StoreUnlock) -> Result<()> {
        self.held.borrow_mut().remove(&session);
        Ok(())
    }

    async fn remove(&self, _: Cx, StoreRemove { session }: StoreRemove) -> Result<()> {
        self.hold(&session, false).await?;
        let _lock = self.held.borrow_mut().remove(&session);
        self.query(move |database| database.remove(&session)).await
    }

    async fn hold(&self, session: &str, create: bool) -> Result<()> {
        if self.held.borrow().contains_key(session) {
            return Ok(());
        }
        let lock = Lock::take(&self.dir, session).await?;
        if !create {
            let session = session.to_owned();
            self.query(move |database| database.require(&session)).await?;
        }
        self.held.borrow_mut().insert(session.to_owned(), lock);
        Ok(())
    }

    /// On a thread, since SQLite blocks on syncs and on other daemons.
    async fn query<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Database) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (database, dir, busy_ms) = (self.database.clone(), self.dir.clone(), self.busy_ms);
        tokio::task::spawn_blocking(move || {
            let mut database = database.lock().unwrap_or_else(PoisonError::into_inner);
            let open = database.take().map_or_else(|| Database::open(&dir, busy_ms), Ok)?;
            work(database.insert(open))
        })
        .await?
    }
}
