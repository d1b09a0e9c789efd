//! Listing the logs in the folder.

use std::{
    collections::HashMap,
    fs::{self, Metadata},
    io,
    os::unix::fs::MetadataExt,
    path::Path,
    time::UNIX_EPOCH,
};

use dshd_sdk::{
    Code, Result,
    api::{log::SessionCreated, store::StoredLog},
};
use dshd_store_locks::{checked, is_shortage, read_failed};

use crate::file;

/// Which sessions each log comes from, as a subagent or a fork. A search for a session's children opens only
/// those, and the files that have changed since the last list.
#[derive(Default)]
pub struct Sources(HashMap<String, Known>);

struct Known {
    /// The file's size and time of change, since another daemon may replace it. Inodes are used again too soon.
    version: (u64, i64, i64),
    sources: Vec<String>,
}

impl Sources {
    pub fn list(&mut self, dir: &Path, children_of: Option<&str>) -> Result<Vec<StoredLog>> {
        let mut before = std::mem::take(&mut self.0);
        let (mut logs, failed) = (Vec::new(), |error| read_failed(dir, error));
        for entry in fs::read_dir(dir).map_err(failed)? {
            let path = entry.map_err(failed)?.path();
            let Some((session, metadata)) = identify(&path)? else { continue };
            let version = (metadata.len(), metadata.ctime(), metadata.ctime_nsec());
            let is_unwanted = |known: &Known| {
                known.version == version
                    && children_of.is_some_and(|id| known.sources.iter().all(|it| it != id))
            };
            if let Some(known) = before.remove(session).filter(is_unwanted) {
                self.0.insert(session.to_owned(), known);
            } else if let Some(log) = describe(&path, session, &metadata)? {
                self.0
                    .extend(sources_of(&log).map(|sources| (session.to_owned(), Known { version, sources })));
                logs.push(log);
            }
        }
        Ok(logs)
    }
}

/// `None` for a damaged log, which may yet be repaired.
fn sources_of(log: &StoredLog) -> Option<Vec<String>> {
    let SessionCreated { parent, forked_from, .. } = log.first.as_ref()?.data.parse().ok()?;
    Some(parent.into_iter().chain(forked_from.map(|from| from.session)).collect())
}

/// `None` for a file that is not a log, or is one whose first event is yet to be written. A shortage is
/// an error, since a list that hid a session or called it damaged would be believed.
fn identify(path: &Path) -> Result<Option<(&str, Metadata)>> {
    let name = path.file_name().and_then(|name| checked(name.to_str()?.strip_suffix(".jsonl")?).ok());
    let Some(session) = name else { return Ok(None) };
    let metadata = unless_shortage(path, path.metadata())?;
    Ok(metadata
        .filter(|metadata| metadata.is_file() && metadata.len() > 0)
        .map(|metadata| (session, metadata)))
}

fn describe(path: &Path, session: &str, metadata: &Metadata) -> Result<Option<StoredLog>> {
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
    Ok(Some(StoredLog { session: session.to_owned(), first, damage, label, updated }))
}

fn unless_shortage<T>(path: &Path, read: io::Result<T>) -> Result<Option<T>> {
    match read {
        Err(error) if is_shortage(&error) => Err(read_failed(path, error)),
        read => Ok(read.ok()),
    }
}
