//! Decides what a rewind changes, and saves all that it will overwrite or remove.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use dshd_sdk::{
    Error, Result,
    api::rewind::{KeptFile, KeptReason},
};
use nix::unistd::{AccessFlags, access};

use super::{
    Worker, git,
    origin::{Author, Origins},
    scan::Scanner,
    span::{changes, spans},
    store::{REWIND_RESERVE_BYTES, Store},
    tree::{
        Entry, Kind, Node, State, Tree, beneath, has_content, is, is_saved, outside, split_outside, state_in,
        upward,
    },
};
use crate::job::{Plan, PlanRequest, now_ms};

struct Planner<'a> {
    request: &'a PlanRequest,
    store: &'a Store,
    scanner: Scanner<'a>,
    /// The snapshot to go to.
    target: i64,
    now: Tree,
    /// The paths that are to change.
    wanted: BTreeMap<PathBuf, State>,
}

pub fn plan(worker: &Worker, request: &PlanRequest) -> Result<Plan> {
    let store = worker.store()?;
    store.leave_room_on_disk(REWIND_RESERVE_BYTES)?;
    let mut scanner = Scanner::new(worker, &store)?;
    let now = scanner.scan()?;
    let spans = spans(worker, &store, &request.marks, &now)?;
    let (record, _) = git::read(worker, &store, &scanner)?;
    let is_covered = |levels: usize| -> Result<bool> {
        let top = outside(levels);
        Ok(is(state_in(&now, &top), Kind::Dir) && is(store.state(spans[0].from, &top)?, Kind::Dir))
    };
    let levels = scanner.top.as_ref().map(|top| scanner.folder.path.iter().count() - top.iter().count());
    let covered = if levels.map(is_covered).transpose()? == Some(true) { levels } else { None };
    let mut histories = BTreeMap::<PathBuf, Origins>::new();
    for (change, author) in changes(worker, &store, &spans, store.save(&now)?.number, &request.calls)? {
        if split_outside(&change.path).is_some_and(|(levels, _)| Some(levels) != covered) {
            continue;
        }
        let author = if request.all { Author::Agent } else { author };
        histories.entry(change.path).or_default().note(change.old, change.new, author);
    }

    let mut planner =
        Planner { request, store: &store, scanner, target: spans[0].from, now, wanted: BTreeMap::new() };
    for (path, origins) in &mut histories {
        planner.choose(path, origins)?;
    }
    planner.clear_folders()?;
    planner.make_folders()?;
    planner.check()?;
    let mut plan = planner.describe(&histories)?;
    let is_lost = |file: &KeptFile| file.reason == KeptReason::NotSaved && !file.path.ends_with(".git");
    let has_all_files = covered == levels && !plan.kept.iter().any(is_lost);
    let wanted_record = git::plan(worker, &store, &spans, &record, request, has_all_files, &mut plan)?;
    if covered != levels && !plan.refs.is_empty() {
        let notice =
            "No snapshot has the files outside the session's directory, so they and new stashes stay.";
        plan.notices.push(notice.into());
    }
    if request.preview {
        return Ok(plan);
    }

    let Planner { now: mut tree, wanted, .. } = planner;
    let from = store.save(&tree)?;
    record.save(&store, from.number)?;
    plan.notices.extend(git::keep_objects(worker, &store, &record, from.number)?);
    let changed_ms = Some(now_ms() - worker.skew_ms);
    for (path, state) in wanted {
        match state {
            Some(entry) => tree.insert(path, Node { changed_ms, ..entry.into() }),
            None => tree.remove(&path),
        };
    }
    let to = store.save(&tree)?;
    wanted_record.save(&store, to.number)?;
    (plan.from, plan.to) = (from.id, to.id);
    for id in [&plan.from, &plan.to] {
        store.keep_for(id, &worker.job.session)?;
        store.pin(id)?;
    }
    store.shrink()?;
    Ok(plan)
}

impl Planner<'_> {
    fn now(&self, path: &Path) -> State {
        state_in(&self.now, path)
    }

    fn shown(&self, path: &Path) -> String {
        self.scanner.folder.shown(path).to_string_lossy().into_owned()
    }

    fn after(&self, path: &Path) -> State {
        self.wanted.get(path).copied().unwrap_or_else(|| self.now(path))
    }

    fn want(&mut self, path: &Path, state: State) {
        if is_saved(state) && state != self.now(path) {
            self.wanted.insert(path.to_owned(), state);
        } else {
            self.wanted.remove(path);
        }
    }

    fn choose(&mut self, path: &Path, origins: &mut Origins) -> Result<()> {
        let (seen, then) = (self.now(path), self.store.state(self.target, path)?);
        let is_exact = self.request.all && is_saved(then) && (is_saved(seen) || then.is_some());
        let mut state = if is_exact { then } else { origins.of(seen) };
        if !is_saved(seen) && is_saved(state) {
            self.scanner.include(&mut self.now, path)?;
            if !self.request.all {
                // Nothing has watched it since it was left out, so someone else may have changed it.
                let (now, time) = (self.now(path), self.now.get(path).and_then(|node| node.changed_ms));
                let by_agent = time.is_none_or(|time| self.request.calls.made(time, false));
                if is_saved(now) {
                    origins.note(seen, now, if by_agent { Author::Agent } else { Author::Other });
                    state = origins.of(now);
                } else if !by_agent {
                    state = now;
                }
            }
        }
        self.want(path, state);
        Ok(())
    }

    /// A folder goes only once it is empty. One that must make way for a file or a link is emptied of what
    /// is ignored, but not of anyone else's files.
    fn clear_folders(&mut self) -> Result<()> {
        let going = self
            .wanted
            .iter()
            .filter(|(path, state)| is(self.now(path), Kind::Dir) && !is(**state, Kind::Dir));
        for (dir, state) in going.map(|(dir, state)| (dir.clone(), *state)).rev().collect::<Vec<_>>() {
            let stays = |path: &PathBuf| self.after(path).is_some();
            let is_in_the_way = |(path, node): (&PathBuf, &Node)| match state {
                None => stays(path),
                Some(_) => !self.request.all && has_content(Some(node.entry)) && stays(path),
            };
            if beneath(&self.now, &dir).any(is_in_the_way) {
                self.wanted.remove(&dir);
            } else if state.is_some() {
                self.scanner.include_beneath(&mut self.now, &dir)?;
                self.wanted.extend(beneath(&self.now, &dir).map(|(path, _)| (path.clone(), None)));
            }
        }
        Ok(())
    }

    /// What is to come back needs its folders, and cannot if a file stays in the place of one.
    fn make_folders(&mut self) -> Result<()> {
        let coming = self.wanted.iter().filter(|(_, state)| state.is_some());
        for path in coming.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            let missing: Vec<_> =
                upward(&path).skip(1).filter(|dir| !is(self.after(dir), Kind::Dir)).collect();
            if missing.iter().any(|dir| self.after(dir).is_some()) {
                self.wanted.remove(&path);
                continue;
            }
            for dir in missing {
                let known = [self.now(dir), self.store.state(self.target, dir)?];
                let state = known.into_iter().find(|state| is(*state, Kind::Dir));
                self.want(dir, state.unwrap_or(Some(Entry::dir(0o755))));
            }
        }
        Ok(())
    }

    /// Finds what would stop the rewind half-way, or would make it destroy something.
    fn check(&self) -> Result<()> {
        for (path, state) in &self.wanted {
            let refuse = |why: &str| Err(Error::failed(format!("{:?} {why}", self.shown(path))));
            if is(self.now(path), Kind::TooLarge) {
                return refuse("is too large to be brought back; move it away");
            } else if !is_saved(self.now(path)) {
                return refuse("cannot be saved, so it could not be brought back; move it away");
            }
            let dir = path.parent().unwrap_or(path);
            if !self.wanted.contains_key(dir)
                && access(&self.scanner.folder.absolute(dir), AccessFlags::W_OK).is_err()
            {
                return refuse("is in a folder that you cannot write to");
            }
            if let Some(entry) = state.filter(|_| has_content(*state)) {
                self.store.get(entry.content)?;
            }
        }
        Ok(())
    }

    fn describe(&self, histories: &BTreeMap<PathBuf, Origins>) -> Result<Plan> {
        let mut plan = Plan::default();
        for (path, state) in &self.wanted {
            let is_file = has_content(*state) || has_content(self.now(path));
            if is_file || beneath(&self.wanted, path).next().is_none() {
                let shown = self.shown(path) + if is_file { "" } else { "/" };
                let goes = state.is_none() || (is_file && !has_content(*state));
                plan.removed.extend(goes.then(|| shown.clone()));
                plan.files.push(shown);
            }
        }
        let mut kept = BTreeMap::new();
        for (path, origins) in histories {
            let (after, then) = (self.after(path), self.store.state(self.target, path)?);
            let is_file = |state: State| has_content(state) || is(state, Kind::TooLarge);
            let reason = match after {
                _ if after == then => continue,
                _ if origins.lost => KeptReason::NotSaved,
                _ if is(after, Kind::LeftOut) || is(then, Kind::LeftOut) => continue,
                _ if is_file(after) || is_file(then) => KeptReason::Others,
                _ => continue,
            };
            kept.insert(path, reason);
        }
        for path in self.now.keys().filter(|path| is(self.after(path), Kind::LeftOut)) {
            if self.stays_changed(path, histories)? {
                kept.insert(path, KeptReason::NotSaved);
            }
        }
        let listed = |(path, reason): (&PathBuf, _)| KeptFile { path: self.shown(path), reason };
        plan.kept = kept.into_iter().map(listed).collect();
        Ok(plan)
    }

    /// Whether the agent changed an ignored file that was there before, or has one in a folder that it made.
    fn stays_changed(&self, path: &Path, histories: &BTreeMap<PathBuf, Origins>) -> Result<bool> {
        let is_agents =
            |dir: &Path| histories.get(dir).is_some_and(|origins| origins.of(self.now(dir)).is_none());
        let by_agent = self.now[path].changed_ms.is_some_and(|time| self.request.calls.made(time, false));
        Ok(path.parent().is_some_and(is_agents)
            || (by_agent && is(self.store.state(self.target, path)?, Kind::LeftOut)))
    }
}
