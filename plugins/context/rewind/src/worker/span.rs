//! The time between two of a session's snapshots, and who made each change in it.

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
};

use dshd_sdk::{Code, Error, Result};

use super::{
    Worker, format1,
    origin::Author,
    store::{Change, Store},
    tree::{Kind, State, Tree, is, is_saved, upward},
};
use crate::{
    calls::Calls,
    job::{Activity, Mark, Snapshot},
};

/// A snapshot in the store, and what the session did from then to the next.
#[derive(Clone, Copy)]
pub struct Span {
    pub from: i64,
    /// When it was taken, by the daemon's clock. Format 1 does not say.
    began_ms: Option<i64>,
    pub activity: Activity,
}

/// The first mark must still have its snapshot. Where a later one has been pruned, the span before it grows.
pub fn spans(worker: &Worker, store: &Store, marks: &[Mark], now: &Tree) -> Result<Vec<Span>> {
    let (mut spans, mut importer) = (Vec::<Span>::new(), format1::Importer::new(worker, store, now));
    for Mark { snapshot, then: activity } in marks.iter().cloned() {
        let Snapshot { workspace, tree: id, .. } = &snapshot;
        let is_here = *workspace == worker.job.workspace;
        let found = match store.find(id)? {
            _ if !is_here => None,
            Some(from) => Some((from, Some(store.time_ms(from)? - worker.skew_ms))),
            None => importer.import(&snapshot)?.map(|from| (from, None)),
        };
        match (found, spans.last_mut()) {
            (Some((from, began_ms)), _) => spans.push(Span { from, began_ms, activity }),
            (None, Some(last)) if activity != Activity::Idle => last.activity = Activity::Turn,
            (None, Some(_)) => {}
            (None, None) if is_here => return Err(pruned()),
            (None, None) => {
                return Err(Error::failed(format!(
                    "the session worked in another directory then; run `dshd chat --resume {}` there, and rewind",
                    worker.job.session
                )));
            }
        }
    }
    if spans.is_empty() { Err(pruned()) } else { Ok(spans) }
}

pub fn pruned() -> Error {
    Error::new(
        Code::NOT_FOUND,
        "that snapshot was removed; see `keep_days` and `max_store_bytes` of `rewind`",
    )
}

/// The changes of each span in turn. The last span ends at the snapshot `end`.
pub fn changes(
    worker: &Worker,
    store: &Store,
    spans: &[Span],
    end: i64,
    calls: &Calls,
) -> Result<Vec<(Change, Author)>> {
    let mut all = Vec::new();
    for (span, end) in spans.iter().zip(spans.iter().skip(1).map(|span| span.from).chain([end])) {
        worker.check_time()?;
        all.extend(span.with_authors(store.changes(span.from, end)?, calls));
    }
    if !calls.reverted.is_empty() {
        find_reverts(worker, &mut all, calls)?;
    }
    Ok(all)
}

/// What the user's revert left of the agent's change is still the agent's work, so it counts as a rewind.
fn find_reverts(worker: &Worker, all: &mut [(Change, Author)], calls: &Calls) -> Result<()> {
    let (folder, mut agents) = (worker.folder()?, HashSet::new());
    let hex = |state: State| state.map(|entry| blake3::Hash::from(entry.content).to_string());
    for (change, author) in all {
        if *author == Author::Agent {
            agents.insert(change.path.clone());
        } else if agents.contains(&change.path)
            && calls.is_revert(
                &folder.shown(&change.path).to_string_lossy(),
                hex(change.old),
                hex(change.new),
            )
        {
            *author = Author::Rewind;
        }
    }
    Ok(())
}

impl Span {
    /// The time of a change says whose it is. A file that moved with its folder has an old time, and takes the
    /// folder's. A removal has none, and is the agent's if it was made during a turn.
    fn with_authors(self, changes: Vec<Change>, calls: &Calls) -> impl Iterator<Item = (Change, Author)> {
        let is_turn = self.activity == Activity::Turn;
        let mut new_folders = HashMap::<PathBuf, i64>::new();
        changes.into_iter().map(move |change| {
            let is_reliable =
                |time: &i64| !is_saved(change.old) || self.began_ms.is_some_and(|began| *time > began);
            let own_time = change.time_ms.filter(is_reliable);
            if is(change.new, Kind::Dir) && !is(change.old, Kind::Dir) {
                new_folders.extend(own_time.map(|time| (change.path.clone(), time)));
            }
            let time =
                own_time.or_else(|| upward(&change.path).find_map(|dir| new_folders.get(dir).copied()));
            let author = match time.map_or(is_turn, |time| calls.made(time, is_turn)) {
                _ if self.activity == Activity::Rewind => Author::Rewind,
                true => Author::Agent,
                false => Author::Other,
            };
            (change, author)
        })
    }
}
