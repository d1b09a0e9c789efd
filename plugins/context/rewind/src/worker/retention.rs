//! When snapshots are removed: with their sessions, with age, and when a store passes its cap.

use std::{
    fs::{self, File},
    path::PathBuf,
    time::{Duration, SystemTime},
};

use dshd_sdk::{Code, Error, Result};

use super::{
    Worker, format1, over_limit,
    store::{FILE, Store},
};
use crate::job::Forget;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// Removes the oldest snapshots until the store is within its cap.
pub fn cap(store: &Store, newest: i64, max_bytes: u64) -> Result<()> {
    while store.bytes()? > max_bytes {
        if !store.release_oldest(newest)? {
            let what = format!("more than {max_bytes} bytes of snapshots");
            return Err(match store.pinning_sessions()?.join(" ") {
                ids if ids.is_empty() => over_limit(what, "max_store_bytes"),
                ids => Error::new(
                    Code::LIMIT,
                    format!(
                        "the directory has {what}, with those that rewinds keep for their undo; raise \
                        `max_store_bytes` of `rewind`, or run `dshd session delete {ids}`"
                    ),
                ),
            });
        }
        store.prune()?;
    }
    Ok(())
}

/// Removes the snapshots of the other workspaces that have had none for `keep_days`. What fails is tried again
/// at the next snapshot.
pub fn expire(worker: &Worker) {
    let is_recent = |path: PathBuf| {
        let age = path.metadata().and_then(|found| found.modified()).map(|time| time.elapsed());
        age.is_ok_and(|age| age.unwrap_or_default() < DAY * worker.job.config.keep_days)
    };
    for found in fs::read_dir(&worker.root).into_iter().flatten().flatten() {
        let dir = found.path().with_extension("");
        let (file, old_store) = (dir.join(FILE), dir.with_extension(format1::EXTENSION));
        if dir.ends_with(&worker.job.workspace) || is_recent(file.clone()) || is_recent(old_store.clone()) {
            continue;
        }
        if file.exists() {
            _ = Store::open(&dir).and_then(|store| store.release_unpinned().and_then(|()| store.shrink()));
            _ = File::open(&file).and_then(|file| file.set_modified(SystemTime::now()));
        }
        _ = fs::remove_dir_all(old_store);
    }
}

pub fn forget(
    worker: &Worker,
    Forget { session, workspace, forks, .. }: &Forget,
) -> Result<Option<Vec<String>>> {
    let store = Store::open(&worker.root.join(workspace))?;
    store.release_session(session)?;
    for (fork, snapshots) in forks {
        snapshots.iter().try_for_each(|id| store.keep_for(id, fork))?;
    }
    store.shrink()?;
    format1::forget(worker, workspace, session)
}
