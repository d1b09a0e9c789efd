//! Keeps each session's log as a file of JSON lines: `ID.jsonl`, with its label in `ID.label`.

mod file;
mod list;
#[cfg(test)]
mod tests;

use std::{
    cell::RefCell,
    collections::{HashMap, VecDeque},
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use dshd_sdk::{
    Code, Context, Cx, Declare, Error, Json, Plugin, Result,
    api::{
        sessions::{LEFT_BEHIND, Page},
        store::{Label, StoreList, StoreLock, StoreRead, StoreRemove, StoreUnlock, StoreWrite, StoredLog},
    },
    kernel::{Initialize, Reason},
    wire,
};
use dshd_store_locks::{Lock, check_order, checked, folder, not_found, write_failed};
use file::LogFile;
use list::Sources;
use tokio::sync::Mutex;

/// How many logs can be paged through at once, with each scanned once. Each keeps a descriptor open.
const BROWSED_LOGS: usize = 16;

pub struct JsonlStore {
    dir: PathBuf,
    held: RefCell<HashMap<String, (LogFile, Lock)>>,
    /// The logs that were last read without their locks, the newest first.
    browsed: RefCell<VecDeque<(String, LogFile)>>,
    sources: Arc<Mutex<Sources>>,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// The folder of the logs. A relative one is in dshd's home.
    dir: PathBuf,
}

impl Default for Config {
    fn default() -> Self {
        Self { dir: "sessions".into() }
    }
}

impl Plugin for JsonlStore {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().exclusive();
        declare.serve(Self::write).serve(Self::read).serve(Self::list);
        declare.serve(Self::lock).serve(Self::unlock).serve(Self::remove);
    }

    async fn initialize(config: Config, init: Initialize) -> Result<Self> {
        let dir = folder(&init.home, &config.dir)?;
        Ok(Self { dir, held: RefCell::default(), browsed: RefCell::default(), sources: Arc::default() })
    }

    async fn deactivate(&'static self, _: Cx, _: Reason) -> Result<()> {
        self.held.take();
        Ok(())
    }
}

impl JsonlStore {
    async fn write(&self, cx: Cx, StoreWrite { session, events, sync, label }: StoreWrite) -> Result<()> {
        let path = self.path(&session)?;
        self.hold(&session, events.first().is_some_and(|first| first.seq == 0)).await?;
        let len = self.with_held(&session, |log| Ok(log.len()))?;
        check_order(&session, len, events.iter().map(|event| event.seq))?;
        if let Some(label) = label {
            write_label(&path, &label).map_err(|error| write_failed(&path, error))?;
        }
        self.with_held(&session, |log| log.append(&events))?;
        if sync {
            // On a thread, so that the syncs of many sessions overlap.
            let sync = self.with_held(&session, |log| Ok(log.syncer()))?;
            if let Err(error) = tokio::task::spawn_blocking(sync).await? {
                let cut = self.with_held(&session, |log| Ok(log.cut_to(len)))?;
                cx.warn_on_error("cannot take back the events that were not synced", cut);
                return Err(write_failed(&path, error));
            }
        }
        Ok(())
    }

    async fn read(&self, _: Cx, StoreRead { session, from, bytes }: StoreRead) -> Result<Page> {
        if let Some((log, _)) = self.held.borrow().get(&session) {
            return log.page(from, bytes);
        }
        let path = self.path(&session)?;
        let mut browsed = self.browsed.borrow_mut();
        let log = match browsed.iter().position(|(id, _)| *id == session).and_then(|at| browsed.remove(at)) {
            Some((_, log)) if log.is_still() => log,
            _ => LogFile::read(&path)?.ok_or_else(|| not_found(&session))?,
        };
        let page = log.page(from, bytes);
        browsed.push_front((session, log));
        browsed.truncate(BROWSED_LOGS);
        page
    }

    async fn list(&self, _: Cx, StoreList { children_of }: StoreList) -> Result<Vec<StoredLog>> {
        let (dir, mut sources) = (self.dir.clone(), self.sources.clone().lock_owned().await);
        tokio::task::spawn_blocking(move || sources.list(&dir, children_of.as_deref())).await?
    }

    async fn lock(&self, _: Cx, StoreLock { session }: StoreLock) -> Result<()> {
        self.hold(&session, false).await
    }

    async fn unlock(&self, _: Cx, StoreUnlock { session }: StoreUnlock) -> Result<()> {
        self.held.borrow_mut().remove(&session);
        Ok(())
    }

    async fn remove(&self, _: Cx, StoreRemove { session }: StoreRemove) -> Result<()> {
        let path = self.path(&session)?;
        self.held.borrow_mut().remove(&session);
        self.browsed.take();
        let _lock = Lock::take(&self.dir, &session).await?;
        match fs::remove_file(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(not_found(&session)),
            removed => removed.context(format_args!("cannot remove {}", path.display()))?,
        }
        // These hold the session's title and perhaps some of its text.
        for beside in ["label", "label~", "torn"].map(|extension| path.with_extension(extension)) {
            if let Some(error) =
                fs::remove_file(&beside).err().filter(|error| error.kind() != io::ErrorKind::NotFound)
            {
                let message =
                    format!("session `{session}` is deleted, but {} is not: {error}", beside.display());
                return Err(Error::new(LEFT_BEHIND, message));
            }
        }
        Ok(())
    }

    async fn hold(&self, session: &str, create: bool) -> Result<()> {
        if self.held.borrow().contains_key(session) {
            return Ok(());
        }
        let path = self.path(session)?;
        let lock = Lock::take(&self.dir, session).await?;
        let log = LogFile::open(&path, create)?.ok_or_else(|| not_found(session))?;
        self.held.borrow_mut().insert(session.to_owned(), (log, lock));
        Ok(())
    }

    fn with_held<T>(&self, session: &str, work: impl FnOnce(&mut LogFile) -> Result<T>) -> Result<T> {
        match self.held.borrow_mut().get_mut(session) {
            Some((log, _)) => work(log),
            None => Err(Error::new(Code::AGAIN, format!("`{session}` was unlocked in mid-write"))),
        }
    }

    fn path(&self, session: &str) -> Result<PathBuf> {
        Ok(self.dir.join(format!("{}.jsonl", checked(session)?)))
    }
}

/// It is not synced, since it follows from the log and is written again when that is next opened.
fn write_label(log: &Path, label: &Label) -> io::Result<()> {
    let fresh = log.with_extension("label~");
    let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&fresh)?;
    file.write_all(Json::of(label).text().as_bytes())?;
    fs::rename(fresh, log.with_extension("label"))
}
