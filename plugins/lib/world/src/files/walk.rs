//! Which files a search visits, and the record of those that it leaves out.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError, atomic::Ordering},
};

use dshd_sdk::{
    Error, Result,
    api::fs::{SkipReason, Skipped},
};
use ignore::{
    WalkState,
    overrides::{Override, OverrideBuilder},
    types::{Types, TypesBuilder},
};

use super::{Job, text};
use crate::{git, rules::Access};

/// How many paths are named for each reason.
const NAMED: usize = 5;

pub struct Walk<'a> {
    job: &'a Job,
    root: PathBuf,
    /// These two are applied after the ignore files, so that they do not bring back what those leave out.
    globs: Override,
    types: Types,
    honours_ignore_files: bool,
    /// For each reason, how many there are and the first, with those nearest the root first.
    skipped: Mutex<BTreeMap<SkipReason, (usize, FirstPaths)>>,
}

pub struct Found<'a> {
    pub path: &'a Path,
    /// Where its content is.
    pub place: &'a Path,
    /// It is the search's `path`.
    pub is_named: bool,
}

type FirstPaths = BTreeSet<(usize, String)>;

impl<'a> Walk<'a> {
    pub fn new<'b>(
        job: &'a Job,
        root: PathBuf,
        patterns: impl IntoIterator<Item = &'b str>,
        file_type: Option<&str>,
        ignored: bool,
    ) -> Result<Self> {
        let mut globs = OverrideBuilder::new(&root);
        for pattern in patterns {
            // The syntax is that of an ignore file, where `#` would start a comment.
            globs.add(&pattern.trim_start_matches("./").replace('#', r"\#")).map_err(Error::invalid)?;
        }
        Ok(Self {
            job,
            globs: globs.build().map_err(Error::invalid)?,
            types: file_type.map_or_else(|| Ok(Types::empty()), types).map_err(Error::invalid)?,
            honours_ignore_files: !ignored && !is_ignored(&root, &job.rules.cwd),
            root,
            skipped: Mutex::default(),
        })
    }

    /// Gives the regular files that match to one visitor for each thread. It follows no symlink. Where commands
    /// write to a copy, it sees what they do.
    pub fn run<V: FnMut(&Found) + Send>(&self, visitor: impl Fn() -> V) {
        let changes = self.job.copies.changed_at(&self.job.rules, &self.root).filter(|dir| dir.exists());
        for start in [&self.root].into_iter().chain(&changes).filter(|start| start.exists()) {
            self.run_from(start, changes.is_some(), &visitor);
        }
    }

    /// `start` is the root, or where its changes are kept.
    fn run_from<V: FnMut(&Found) + Send>(&self, start: &Path, has_changes: bool, visitor: &impl Fn() -> V) {
        let rules = &self.job.rules;
        let hidden = rules.paths.iter().filter(|(_, access)| **access == Access::Hidden);
        let hidden = hidden.map(|(path, _)| path.as_path()).chain([Path::new("/proc")]);
        let hidden: Vec<_> =
            hidden.filter(|path| path.starts_with(&self.root)).map(Path::as_os_str).collect();
        let (hidden, mut walker, is_copy) = (&hidden, git::walker(start), start != self.root);
        if is_copy || !self.honours_ignore_files {
            walker.standard_filters(false);
        }
        walker.build_parallel().run(|| {
            let mut visit = visitor();
            Box::new(move |entry| {
                let entry = match entry {
                    Ok(entry) => entry,
                    Err(error) => {
                        if let Some(place) = unreadable(&error) {
                            self.skip(SkipReason::Unreadable, &self.real(start, place));
                        }
                        return WalkState::Continue;
                    }
                };
                let (place, is_root) = (entry.path(), entry.depth() == 0);
                let path = &*self.real(start, place);
                let is_file = entry.file_type().is_some_and(|kind| kind.is_file());
                let is_dir = entry.file_type().is_some_and(|kind| kind.is_dir());
                if self.is_cancelled() {
                    return WalkState::Quit;
                } else if !is_root && entry.file_name() == ".git" {
                    return WalkState::Skip;
                } else if !is_root
                    && (hidden.contains(&path.as_os_str()) || rules.denials.hide_entry(path, is_dir))
                {
                    self.skip_if_wanted(SkipReason::Hidden, path);
                    return WalkState::Skip;
                } else if has_changes && self.job.locate(path) != place {
                    // The other walk has it, or a command has removed it.
                } else if is_file && (is_root || self.wants(path)) {
                    match rules.hides_name(path) {
                        true => self.skip(SkipReason::Hidden, path),
                        false => visit(&Found { path, place, is_named: is_root }),
                    }
                } else if !is_root && entry.path_is_symlink() {
                    self.skip_if_wanted(SkipReason::Symlink, path);
                }
                WalkState::Continue
            })
        });
    }

    /// The path that commands know for something found under `start`.
    fn real<'p>(&self, start: &Path, place: &'p Path) -> Cow<'p, Path> {
        match (start != self.root).then(|| place.strip_prefix(start).ok()).flatten() {
            Some(inner) => self.root.iter().chain(inner).collect::<PathBuf>().into(),
            None => place.into(),
        }
    }

    pub fn skip(&self, why: SkipReason, path: &Path) {
        let name = self.shown(path) + if path.is_dir() { "/" } else { "" };
        let mut skipped = self.skipped.lock().unwrap_or_else(PoisonError::into_inner);
        let (total, first) = skipped.entry(why).or_default();
        *total += 1;
        first.insert((path.components().count(), name));
        if first.len() > NAMED {
            first.pop_last();
        }
    }

    /// What every search leaves out is told only if nothing was found, since it would be noise in each answer.
    pub fn skipped(self, found_nothing: bool) -> Vec<Skipped> {
        if found_nothing && self.honours_ignore_files {
            self.note_ignored();
        }
        let all = self.skipped.into_inner().unwrap_or_else(PoisonError::into_inner).into_iter();
        let is_usual = |why: &SkipReason| {
            matches!(why, SkipReason::Ignored | SkipReason::Symlink | SkipReason::Hidden | SkipReason::Binary)
        };
        all.filter(|(why, _)| found_nothing || !is_usual(why))
            .map(|(why, (total, first))| Skipped {
                why,
                paths: first.into_iter().map(|(_, name)| name).collect(),
                total,
            })
            .collect()
    }

    pub fn shown(&self, path: &Path) -> String {
        let inner = path.strip_prefix(&self.job.rules.cwd).ok();
        text(inner.filter(|inner| *inner != Path::new("")).unwrap_or(path))
    }

    pub fn is_cancelled(&self) -> bool {
        self.job.cancelled.load(Ordering::Relaxed)
    }

    /// The walker does not say what it ignores, so this lists the same directories again.
    fn note_ignored(&self) {
        let Some(mut rules) = git::walker(&self.root).build_matchers().pop() else { return };
        let mut dirs = vec![self.root.clone()];
        while let Some(dir) = dirs.pop().filter(|_| !self.is_cancelled()) {
            for entry in
                fs::read_dir(dir).into_iter().flatten().flatten().filter(|entry| entry.file_name() != ".git")
            {
                let (path, is_dir) = (entry.path(), entry.file_type().is_ok_and(|kind| kind.is_dir()));
                if rules.matched(path.strip_prefix(&self.root).unwrap_or(&path), is_dir).is_ignore() {
                    self.skip_if_wanted(SkipReason::Ignored, &path);
                } else if is_dir
                    && path != Path::new("/proc")
                    && self.job.rules.access(&path) != Access::Hidden
                    && !self.job.rules.denials.hide_entry(&path, true)
                {
                    dirs.push(path);
                }
            }
        }
    }

    fn skip_if_wanted(&self, why: SkipReason, path: &Path) {
        if self.wants(path) || path.is_dir() {
            self.skip(why, path);
        }
    }

    fn wants(&self, file: &Path) -> bool {
        !self.globs.matched(file, false).is_ignore() && !self.types.matched(file, false).is_ignore()
    }
}

/// Whether a directory that a search names is ignored, or ignores all that it holds, as a venv does. Either
/// way, a file of an unlikely name in it would be ignored.
fn is_ignored(dir: &Path, cwd: &Path) -> bool {
    if dir == cwd || !dir.is_dir() {
        return false;
    }
    let repository = dir.ancestors().find(|above| above.join(".git").exists());
    let top = repository.or(Some(cwd).filter(|cwd| dir.starts_with(cwd))).or(dir.parent()).unwrap_or(dir);
    let probe = dir.strip_prefix(top).unwrap_or(dir).join("dshd-probe");
    git::walker(top).build_matchers().pop().is_some_and(|mut rules| rules.matched(probe, false).is_ignore())
}

fn types(name: &str) -> Result<Types, ignore::Error> {
    let mut types = TypesBuilder::new();
    if types.add_defaults().definitions().iter().all(|known| known.name() != name) {
        types.add("extension", &format!("*.{}", name.trim_start_matches('.')))?;
        return types.select("extension").build();
    }
    types.select(name).build()
}

/// The path that the walker could not read. Its other errors are about lines of ignore files.
fn unreadable(error: &ignore::Error) -> Option<&Path> {
    match error {
        ignore::Error::WithDepth { err, .. } => unreadable(err),
        ignore::Error::WithPath { path, err } if err.is_io() => Some(path),
        _ => None,
    }
}
