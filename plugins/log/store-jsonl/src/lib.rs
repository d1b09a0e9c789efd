//! Keeps each session's log as a file of JSON lines: `ID.jsonl`, with its label in `ID.label`.

mod file;
#[cfg(test)]
mod tests;

use std::{
    cell::RefCell,
    collections::{HashMap, VecDeque},
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use dshd_sdk::{
    Code, Context, Cx, Declare, Json, Plugin, Result,
    api::{
        sessions::Page,
        store::{Label, StoreList, StoreLock, StoreRead, StoreRemove, StoreUnlock, StoreWrite, StoredLog},
    },
    kernel::{Initialize, Reason},
    wire,
};
use dshd_store_locks::{
    Lock, check_order, checked, folder, is_shortage, not_found, read_failed, write_failed,
};
use file::LogFile;

/// How many logs can be paged through at once, with each scanned once. Each keeps a descriptor open.
const BROWSED_LOGS: usize = 16;

pub struct JsonlStore {
    dir: PathBuf,
    held: RefCell<HashMap<String, (LogFile, Lock)>>,
    /// The logs that were last read without their locks, the newest first.
    browsed: RefCell<VecDeque<(String, LogFile)>>,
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
        Ok(Self { dir, held: RefCell::default(), browsed: RefCell::default() })
    }

    async fn deactivate(&'static self, _: Cx, _: Reason) -> Result<()> {
        self.held.take();
        Ok(())
    }
}

impl JsonlStore {
    async fn write(&self, _: Cx, StoreWrite { session, events, sync, label }: StoreWrite) -> Result<()> {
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
                self.with_held(&session, |log| Ok(log.cut_to(len)))?.ok();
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

    async fn list(&self, _: Cx, _: StoreList) -> Result<Vec<StoredLog>> {
        let dir = self.dir.clone();
        tokio::task::spawn_blocking(move || {
            let failed = |error| read_failed(&dir, error);
            let paths = fs::read_dir(&dir).map_err(failed)?.map(|entry| entry.map(|entry| entry.path()));
            let paths = paths.collect::<io::Result<Vec<_>>>().map_err(failed)?;
            paths.iter().filter_map(|path| describe(path).transpose()).collect()
        })
        .await?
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
        for beside in ["label", "label~", "torn"] {
            _ = fs::remove_file(path.with_extension(beside));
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
            None => Err(dshd_sdk::Error::new(Code::AGAIN, format!("`{session}` was unlocked in mid-write"))),
        }
    }

    fn path(&self, session: &str) -> Result<PathBuf> {
        Ok(self.dir.join(format!("{}.jsonl", checked(session)?)))
    }
}

/// `None` for a file that is not a log, or is one whose first event is yet to be written. A shortage is
/// an error, since a list that hid a session or called it damaged would be believed.
fn describe(path: &Path) -> Result<Option<StoredLog>> {
    let name = path.file_name().and_then(|name| checked(name.to_str()?.strip_suffix(".jsonl")?).ok());
    let Some(session) = name.map(str::to_owned) else { return Ok(None) };
    let metadata = unless_shortage(path, path.metadata())?;
    let Some(metadata) = metadata.filter(|metadata| metadata.is_file() && metadata.len() > 0) else {
        return Ok(None);
    };
    let updated = metadata.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64;
    let label = unless_shortage(path, fs::read(path.with_extension("label")))?;
    let label = label.and_then(|label| serde_json::from_slice(&label).ok()).unwrap_or_default();
    let (first, damage) = match file::first(path) {
        Ok(first) => (Some(first), None),
        Err(error) if error.code == Code::UNAVAILABLE => return Err(error),
        // It was deleted meanwhile.
        Err(_) if matches!(path.try_exists(), Ok(false)) => return Ok(None),
        Err(error) => (None, Some(error.message)),
    };
    Ok(Some(StoredLog { session, first, damage, label, updated }))
}

fn unless_shortage<T>(path: &Path, read: io::Result<T>) -> Result<Option<T>> {
    match read {
        Err(error) if is_shortage(&error) => Err(read_failed(path, error)),
        read => Ok(read.ok()),
    }
}

/// It is not synced, since it follows from the log and is written again when that is next opened.
fn write_label(log: &Path, label: &Label) -> io::Result<()> {
    let fresh = log.with_extension("label~");
    let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&fresh)?;
    file.write_all(Json::of(label).text().as_bytes())?;
    fs::rename(fresh, log.with_extension("label"))
}
