//! Sessions that are deleted when a process has ended, as that of `dshd run --no-save`.
//!
//! Each is noted in a file before its log is made, so a daemon that starts after a crash finds it.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use dshd_sdk::{
    Code, Cx, Error, Json, Result,
    api::sessions::{Delete, Expire, LEFT_BEHIND},
    wire,
};
use tokio::{
    sync::{Mutex, Notify},
    time::sleep,
};

use crate::{Sessions, sys::start_of};

/// Between two looks at the processes, and after a failure.
const POLL: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_mins(1);

pub struct Expiring {
    dir: PathBuf,
    added: Notify,
    deleting: Mutex<()>,
}

#[wire]
struct Note {
    session: String,
    pid: u32,
    started: u64,
}

impl Expiring {
    pub fn new(dir: &Path) -> Self {
        Self { dir: dir.to_owned(), added: Notify::new(), deleting: Mutex::default() }
    }

    /// For a session that is gone. Most have no note.
    pub fn forget(&self, session: &str) {
        _ = fs::remove_file(self.path(session));
    }

    fn path(&self, session: &str) -> PathBuf {
        self.dir.join(format!("{}.expires", &blake3::hash(session.as_bytes()).to_hex()[..32]))
    }

    fn all(&self) -> io::Result<Vec<(PathBuf, Note)>> {
        let mut all = Vec::new();
        for entry in fs::read_dir(&self.dir)? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "expires") {
                // Another daemon may have removed it just now.
                let note = fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
                all.extend(note.map(|note| (path, note)));
            }
        }
        Ok(all)
    }
}

impl Sessions {
    pub(crate) async fn expire(&'static self, _: Cx, Expire { session, pid }: Expire) -> Result<()> {
        let started =
            start_of(pid).ok_or_else(|| Error::invalid(format!("the daemon sees no process {pid}")))?;
        let path = self.expiring.path(&session);
        let mut file = tempfile::NamedTempFile::new_in(&self.expiring.dir)?;
        file.write_all(Json::of(&Note { session, pid, started }).text().as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        self.expiring.added.notify_one();
        Ok(())
    }

    pub(crate) async fn watch_expiring(&'static self, cx: Cx) {
        loop {
            match self.delete_expired(&cx).await {
                Ok(0) => self.expiring.added.notified().await,
                Ok(_) => sleep(POLL).await,
                failed => {
                    cx.warn_on_error("cannot delete a session that has expired", failed);
                    sleep(RETRY).await;
                }
            }
        }
    }

    /// Tells how many are left, because their process lives or they are open.
    pub(crate) async fn delete_expired(&'static self, cx: &Cx) -> Result<usize> {
        let (_deleting, mut left, mut outcome) = (self.expiring.deleting.lock().await, 0, Ok(()));
        for (path, Note { session, pid, started }) in self.expiring.all()? {
            if start_of(pid) == Some(started) {
                left += 1;
                continue;
            }
            match self.delete(cx.detached(), Delete { session }).await {
                Err(error) if error.code == Code::CONFLICT => left += 1,
                Err(error) if !matches!(error.code, Code::NOT_FOUND | LEFT_BEHIND) => outcome = Err(error),
                _ => _ = fs::remove_file(path),
            }
        }
        outcome.map(|()| left)
    }
}
