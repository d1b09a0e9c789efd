//! Decides which refs a rewind changes. As with files, each goes back as far as someone else's change.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::Path,
};

use dshd_sdk::{
    Result,
    api::rewind::{KeptReason, RefKind, RewoundRef},
};

use super::{
    CONFIG, HEAD, INDEX, Item, OPERATION, REPOSITORY, Record, Repository, STASH, line_id, scratch::Scratch,
};
use crate::{
    job::{Activity, Plan, PlanRequest, PlannedRef},
    worker::{
        Worker,
        origin::{Author, Origins},
        span::Span,
        store::Store,
        tree::{Entry, State, hash},
    },
};

const SHORT_ID: usize = 9;

/// Adds to the plan, and gives the repositories as they are to be. One that is newer than the target stays.
pub fn plan(
    worker: &Worker,
    store: &Store,
    spans: &[Span],
    now: &Record,
    request: &PlanRequest,
    has_all_files: bool,
    plan: &mut Plan,
) -> Result<Record> {
    let mut wanted = now.clone();
    let Some(mut content) = store.record(spans[0].from)? else { return Ok(wanted) };
    let target = Record::load(store, content)?;
    let mut histories: BTreeMap<_, _> =
        target.repositories.iter().map(|(dir, it)| (dir, History::new(it))).collect();
    let mut note = |record: &Record, activity| {
        for (git_dir, history) in &mut histories {
            history.note(record.repositories.get(*git_dir), |time| author(request, activity, time));
        }
    };
    let mut activity = spans[0].activity;
    for span in &spans[1..] {
        worker.check_time()?;
        let Some(next) = store.record(span.from)? else { continue };
        if next != content {
            note(&Record::load(store, next)?, activity);
        }
        (content, activity) = (next, span.activity);
    }
    note(now, activity);

    let folder = worker.folder()?;
    let own = now.top.as_ref().map_or(&*folder.path, Path::new);
    for (git_dir, history) in histories {
        let (mut to, mut kept) = history.wanted(request.all, has_all_files);
        history.spare_lost(worker, store, &mut to, &mut kept)?;
        let work_tree = Path::new(&to.work_tree);
        let name = (work_tree != own).then(|| folder.shown(work_tree).to_string_lossy().into_owned());
        plan.refs.extend(history.describe(git_dir, name, &to, &kept));
        if to.items.contains_key(REPOSITORY) {
            plan.kept.retain(|file| Path::new(&file.path) != folder.shown(&work_tree.join(".git")));
            wanted.repositories.insert(git_dir.clone(), to);
        }
    }
    Ok(wanted)
}

/// A removal has no time, and is the agent's if it was made during a turn.
fn author(request: &PlanRequest, activity: Activity, time: Option<i64>) -> Author {
    match activity {
        _ if request.all => Author::Agent,
        Activity::Rewind => Author::Rewind,
        Activity::Turn if time.is_none_or(|time| request.calls.made(time, true)) => Author::Agent,
        _ => Author::Other,
    }
}

/// What became of one repository since the target.
struct History<'a> {
    target: &'a Repository,
    /// As it was last seen, without items if it is gone.
    now: Repository,
    tracks: HashMap<String, Track>,
}

#[derive(Default)]
struct Track {
    origins: Origins,
    items: HashMap<State, Item>,
}

type Kept = HashMap<String, KeptReason>;

impl<'a> History<'a> {
    fn new(target: &'a Repository) -> Self {
        Self { target, now: target.clone(), tracks: HashMap::new() }
    }

    fn note(&mut self, next: Option<&Repository>, author: impl Fn(Option<i64>) -> Author) {
        let gone =
            || Repository { items: BTreeMap::new(), elsewhere: Default::default(), ..self.now.clone() };
        let next = next.cloned().unwrap_or_else(gone);
        let author = |key: &str| author(next.items.get(key).and_then(|item| item.changed_ms));
        let changed = self.now.changes(&next);
        let is_checkout = |key: &str| key == HEAD || Some(key) == next.branch() || key.starts_with(OPERATION);
        let movers: Vec<_> = changed.iter().filter(|key| is_checkout(key)).map(|key| author(key)).collect();
        for key in changed {
            let track = self.tracks.entry(key.to_owned()).or_default();
            let (old, new) = (self.now.items.get(key), next.items.get(key));
            track.items.extend(old.into_iter().chain(new).map(|item| (state(Some(item)), item.clone())));
            // The index's time may be that of a later `git status`.
            let mover = movers.first().filter(|_| key == INDEX).copied();
            track.origins.note(state(old), state(new), mover.unwrap_or_else(|| author(key)));
        }
        // Whoever commits or switches builds on HEAD, its branch and the index together, so none goes further back.
        if movers.contains(&Author::Other) {
            self.tracks.retain(|key, _| key != INDEX && !is_checkout(key));
        }
        self.now = next;
    }

    /// The repository as it is to be, and what stays for another reason than that others changed it.
    fn wanted(&self, all: bool, has_all_files: bool) -> (Repository, Kept) {
        let (mut to, mut kept) = (self.now.clone(), Kept::new());
        for (key, Track { origins, items }) in &self.tracks {
            let (now, then) = (self.now.items.get(key), self.target.items.get(key));
            let origin = if all { then } else { items.get(&origins.of(state(now))) };
            match origin {
                _ if state(origin) == state(now) || (is_mirror(key) && now.is_some()) => {}
                _ if self.now.elsewhere.contains(key) => _ = kept.insert(key.clone(), KeptReason::Busy),
                Some(item) if key == INDEX && item.content.is_none() => {
                    kept.insert(key.clone(), KeptReason::NotSaved);
                }
                Some(item) => _ = to.items.insert(key.clone(), item.clone()),
                // It may only have seemed to be gone, while git could not read the repository.
                None if then.is_some() => {}
                // It may hold changes that the rewind cannot put back into the files.
                None if key.starts_with(STASH) && !has_all_files => {
                    _ = kept.insert(key.clone(), KeptReason::NotSaved)
                }
                None => _ = to.items.remove(key),
            }
        }
        if !to.items.contains_key(REPOSITORY) {
            to.items.clear();
        }
        (to, kept)
    }

    /// No ref is put back to an object that is nowhere to be found.
    fn spare_lost(&self, worker: &Worker, store: &Store, to: &mut Repository, kept: &mut Kept) -> Result<()> {
        let moved: Vec<_> =
            self.now.changes(to).into_iter().filter_map(|key| Some((key, to.object(key)?))).collect();
        if moved.is_empty() {
            return Ok(());
        }
        let lost =
            Scratch::new(worker, store, to)?.lost(&moved.iter().map(|(_, id)| *id).collect::<Vec<_>>())?;
        let mut keys: Vec<_> =
            moved.iter().filter(|(_, id)| lost.contains(*id)).map(|it| it.0.to_owned()).collect();
        if keys.iter().any(|key| key == HEAD || Some(key.as_str()) == to.branch()) {
            let with_it =
                self.now.changes(to).into_iter().filter(|key| [REPOSITORY, HEAD, INDEX].contains(key));
            keys.extend(with_it.map(str::to_owned));
        }
        for key in keys {
            match self.now.items.get(&key) {
                Some(item) => to.items.insert(key.clone(), item.clone()),
                None => to.items.remove(&key),
            };
            kept.insert(key, KeptReason::NotSaved);
        }
        if !to.items.contains_key(REPOSITORY) {
            to.items.clear();
        }
        Ok(())
    }

    fn describe(
        &self,
        git_dir: &str,
        folder: Option<String>,
        to: &Repository,
        kept: &Kept,
    ) -> Vec<PlannedRef> {
        let (changed, is_gone) = (self.now.changes(to), self.now.items.is_empty());
        let staying =
            self.target.changes(to).into_iter().filter(|key| !changed.contains(key) && !is_mirror(key));
        let (mut lines, mut seen) = (Vec::new(), HashSet::new());
        for key in changed.iter().copied().chain(staying) {
            let item = [to, &self.now, self.target].into_iter().find_map(|it| it.items.get(key));
            let ((kind, name), id) = (name_of(key, item), line_id(git_dir, key));
            // The line of a whole repository stands for the rest.
            let is_work = matches!(kind, RefKind::Branch | RefKind::Stash) && !to.items.is_empty();
            if (is_gone && key != REPOSITORY && !is_work) || !seen.insert(id.clone()) {
                continue;
            }
            let goes = changed.contains(key);
            let commit = to.object(key).filter(|_| kind != RefKind::Stash).and_then(|id| id.get(..SHORT_ID));
            let branch =
                to.branch().filter(|_| key == HEAD).map(|name| name.trim_start_matches("refs/heads/"));
            let shown = RewoundRef {
                repository: folder.clone(),
                kind,
                name: name.to_owned(),
                to: commit.or(branch).filter(|_| goes).map(str::to_owned),
                removed: goes && kind != RefKind::Index && !to.items.contains_key(key),
                kept: (!goes).then(|| kept.get(key).copied().unwrap_or(KeptReason::Others)),
            };
            lines.push(PlannedRef { id, shown });
        }
        lines.sort_by_key(|line| (line.shown.kept.is_some(), line.shown.kind as u8));
        lines
    }
}

fn state(item: Option<&Item>) -> State {
    item.map(|item| Entry::file(0, hash(item.value.as_bytes())))
}

/// It says what a remote has, which a rewind does not change. So it only comes back if it is gone.
fn is_mirror(key: &str) -> bool {
    key.starts_with("refs/remotes/") || key.starts_with("refs/prefetch/")
}

fn name_of<'a>(key: &'a str, item: Option<&'a Item>) -> (RefKind, &'a str) {
    match key {
        REPOSITORY => (RefKind::Repository, ""),
        HEAD => (RefKind::Head, ""),
        INDEX => (RefKind::Index, ""),
        CONFIG => (RefKind::Config, ""),
        _ if key.starts_with(OPERATION) => (RefKind::Operation, ""),
        _ if key.starts_with(STASH) => {
            (RefKind::Stash, item.and_then(|item| item.stash.as_ref()).map_or("", |stash| &stash.message))
        }
        _ if let Some(name) = key.strip_prefix("refs/heads/") => (RefKind::Branch, name),
        _ if let Some(name) = key.strip_prefix("refs/tags/") => (RefKind::Tag, name),
        _ => (RefKind::Other, key),
    }
}
