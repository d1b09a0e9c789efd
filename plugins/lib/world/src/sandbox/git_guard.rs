//! Keeping what git would run later, and no diff shows, as the user left it: hooks, config that names a
//! program, and the files that say where those are.
//!
//! In a view, commands get *stand-ins* for the hooks and config of the user's repositories, and the ordinary
//! changes of the config are carried over to the real one. Everything else is compared after each command,
//! and put back.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use nix::fcntl::{AT_FDCWD, OFlag};

use super::{
    Note,
    snapshot::{Content, Snapshot, within},
};
use crate::{
    git::{
        Repository,
        config::{self, Merged},
        subdirectories,
    },
    resolve::Resolved,
    rules::{Access, Rules},
    secrets::{contains, replace},
    sys::{
        confine::{Cover, Covers},
        open_real, overwrite, put_file, read_real,
        rewrites::{History, Rewrites},
    },
    temp::name,
};

/// git replaces its config by a rename, which a mount forbids, but it follows a symlink first. So a link is
/// mounted there. It leads into the stand-in for the hooks, and so also works in a copy of the repository.
const CONFIG_STAND_IN: &str = ".dshd-config";
const MAX_CONFIG_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Config,
    Hooks,
    /// A `.git` file, or `commondir`.
    Pointer,
}

struct Guarded {
    kind: Kind,
    /// The repository's `.git`. When that is removed, nothing in it is put back.
    git_dir: PathBuf,
    real: Snapshot,
    stand_in: Option<(PathBuf, Snapshot)>,
    /// For a config that has a stand-in. The user's git replaces it, which takes the cover off for a moment. That
    /// first change is the user's, and any further one may be a command's.
    rewrites: Option<Rewrites>,
}

pub struct GitGuard {
    /// For stand-ins, and for what was undone. No command can write there.
    dir: PathBuf,
    guarded: BTreeMap<PathBuf, Guarded>,
}

impl GitGuard {
    pub fn new(dir: PathBuf) -> Self {
        Self { dir, guarded: BTreeMap::new() }
    }

    /// Guards what it does not guard yet. What `is_new` says a command has just made is compared with nothing.
    pub fn watch(&mut self, rules: &Rules, repository: &Repository, is_new: impl Fn(&Path) -> bool) {
        let mut add = |path: PathBuf, kind: Kind, git_dir: &Path| {
            if !self.guarded.contains_key(&path) && rules.access(&path) == Access::Write {
                let is_made = path.starts_with(git_dir) && is_new(git_dir);
                let real =
                    if is_made { Snapshot::default() } else { kind.snapshot(&path, &Snapshot::default()) };
                self.guarded.insert(
                    path,
                    Guarded { kind, git_dir: git_dir.to_owned(), real, stand_in: None, rewrites: None },
                );
            }
        };
        for git_dir in repository.git_dirs() {
            add(git_dir.join("config"), Kind::Config, &git_dir);
            add(git_dir.join("hooks"), Kind::Hooks, &git_dir);
            for own in subdirectories(&git_dir.join("worktrees")).chain([git_dir.clone()]) {
                add(own.join("config.worktree"), Kind::Config, &own);
                add(own.join("commondir"), Kind::Pointer, &own);
            }
        }
        repository.ignored_hooks().into_iter().for_each(|dir| add(dir, Kind::Hooks, &repository.common));
        if repository.common != repository.tree.join(".git") {
            add(repository.tree.join(".git"), Kind::Pointer, &repository.common);
        }
    }

    /// Makes the stand-ins for these repositories.
    pub fn covers<'a>(
        &mut self,
        rules: &Rules,
        repositories: impl Iterator<Item = &'a Repository>,
    ) -> io::Result<Covers> {
        let mut covers = Covers::new();
        let is_guarded = |path: &Path| rules.access(path) == Access::Write && !rules.opens_git_file(path);
        let kind_of = |path: &Path| {
            path.symlink_metadata().ok().filter(|_| is_guarded(path)).map(|found| found.file_type())
        };
        for repository in repositories {
            let git_dirs =
                repository.git_dirs().into_iter().map(|dir| (dir.join("hooks"), Some(dir.join("config"))));
            for (hooks, config) in git_dirs.chain(repository.ignored_hooks().map(|dir| (dir, None))) {
                let dir = self.dir.join(name(&hooks.to_string_lossy()));
                let has_stand_in = kind_of(&hooks).is_some_and(|kind| kind.is_dir());
                if has_stand_in {
                    self.stand_in(&hooks, &dir, &dir)?;
                    covers.insert(hooks, Cover::Writable(dir.clone()));
                } else if kind_of(&hooks).is_some() {
                    covers.insert(hooks.clone(), Cover::ReadOnly(hooks));
                }
                let Some(config) = config.filter(|file| kind_of(file).is_some_and(|kind| kind.is_file()))
                else {
                    continue;
                };
                self.stand_in(&config, &dir, &dir.join(CONFIG_STAND_IN))?;
                let (link, target) = match has_stand_in {
                    true => (dir.with_extension("link"), Path::new("hooks").join(CONFIG_STAND_IN)),
                    false => (dir.with_extension("whole-link"), dir.join(CONFIG_STAND_IN)),
                };
                if !link.is_symlink() {
                    symlink(target, &link)?;
                }
                covers.insert(config, Cover::ReadOnly(link));
                covers.extend((!has_stand_in).then(|| (dir.clone(), Cover::Writable(dir))));
            }
        }
        let pointers = rules.repository.iter().map(|repository| repository.tree.join(".git"));
        let pointers = pointers.filter(|pointer| kind_of(pointer).is_some_and(|kind| kind.is_file()));
        covers.extend(pointers.map(|pointer| (pointer.clone(), Cover::ReadOnly(pointer))));
        Ok(covers)
    }

    /// Makes the stand-in at `path`, which is `dir` or a file in it, unless there is one.
    fn stand_in(&mut self, real: &Path, dir: &Path, path: &Path) -> io::Result<()> {
        if let Some(guarded) = self.guarded.get_mut(real).filter(|guarded| guarded.stand_in.is_none()) {
            fs::create_dir_all(dir)?;
            guarded.rewrites = (guarded.kind == Kind::Config).then(|| Rewrites::of(real));
            guarded.real.put(path, &guarded.kind.snapshot(path, &Snapshot::default()))?;
            guarded.stand_in = Some((path.to_owned(), guarded.kind.snapshot(path, &Snapshot::default())));
        }
        Ok(())
    }

    pub fn has_lost_cover(&self) -> bool {
        self.guarded
            .values()
            .filter_map(|it| it.rewrites.as_ref())
            .any(|it| it.peek() != History::NotReplaced)
    }

    /// Carries changes between the stand-ins and the real files. `blame` says whether a change of a real
    /// path is a command's (`true`) or the user's, or that this cannot be said yet. It is told whether the
    /// path has changed while its cover was off.
    pub fn settle(&mut self, blame: impl Fn(&Path, bool) -> Option<bool>) -> Vec<Note> {
        let mut notes = Vec::new();
        self.guarded.retain(|_, guarded| guarded.stand_in.is_some() || guarded.git_dir.exists());
        for (path, guarded) in &mut self.guarded {
            let was_exposed = guarded.rewrites.as_ref().is_some_and(|it| it.take() == History::ChangedAgain);
            let settled = guarded.carry_over(path, &self.dir).and_then(|held| {
                let undone = blame(path, was_exposed)
                    .map(|is_blamed| guarded.compare(path, &self.dir, is_blamed))
                    .transpose()?;
                Ok(held.into_iter().chain(undone.flatten()))
            });
            match settled {
                Ok(told) => notes.extend(told),
                Err(error) => notes.push(Note::always(format!(
                    "The sandbox cannot keep {} in step: {error}",
                    path.display()
                ))),
            }
        }
        notes
    }
}

impl Guarded {
    /// From the stand-in to the real file.
    fn carry_over(&mut self, path: &Path, scratch: &Path) -> io::Result<Option<Note>> {
        let Some((stand_in, seen)) = &self.stand_in else { return Ok(None) };
        let mut now = self.kind.snapshot(stand_in, seen);
        // `git init` tries a change of mode on the config. Through the link it seems to fail.
        if let (
            Kind::Config,
            Some(Content::File { bytes: before, mode }),
            Some(Content::File { bytes, mode: tried }),
        ) = (self.kind, seen.get(""), now.get(""))
            && mode != tried
        {
            let fixed = replace(bytes, b"filemode = false", b"filemode = true", |_| {
                contains(before, b"filemode = true")
            });
            put_file(stand_in, fixed.as_deref().unwrap_or(bytes), *mode)?;
            now = self.kind.snapshot(stand_in, &now);
        }
        let what = match (self.kind, seen.bytes(), now.bytes()) {
            _ if seen.changes(&now).is_empty() => None,
            (Kind::Config, Some(before), Some(after)) => {
                // This is git's own lock. If git has it, the next call tries again.
                let lock = path.with_extension("lock");
                if File::create_new(&lock).is_err() {
                    return Ok(None);
                }
                let merge = || {
                    let onto = read_real(path, MAX_CONFIG_BYTES)?;
                    let Some(Merged { text, held }) = self.merge([before, after, &onto], scratch) else {
                        return Ok((Some("it".into()), false));
                    };
                    // A rename would take the cover off in every view.
                    overwrite(&open_real(AT_FDCWD, path, OFlag::O_WRONLY)?, &text)?;
                    io::Result::Ok((
                        (!held.is_empty()).then(|| held.join(", ")),
                        self.real.bytes() == Some(&onto),
                    ))
                };
                let merged = merge();
                fs::remove_file(lock)?;
                let (held, was_current) = merged?;
                if was_current {
                    self.real = self.kind.snapshot(path, &Snapshot::default());
                }
                held
            }
            (Kind::Config, ..) => {
                self.real.put(stand_in, &now)?;
                now = self.kind.snapshot(stand_in, &now);
                None
            }
            _ => Some(names(path, &seen.changes(&now))),
        };
        self.stand_in = Some((stand_in.clone(), now));
        Ok(what.map(|what| {
            let path = path.display();
            Note::always(format!(
                "The change to {what} in {path} holds only in this sandbox, since git would run it later and no diff \
                would show it. If the user needs it, run again with sandbox_allow: [\"{path}\"]"
            ))
        }))
    }

    /// Undoes a command's change of the real file, or takes the user's change into the stand-in.
    fn compare(&mut self, path: &Path, scratch: &Path, is_blamed: bool) -> io::Result<Option<Note>> {
        let now = self.kind.snapshot(path, &self.real);
        let mut note = None;
        if self.real.changes(&now).is_empty() {
            self.real = now;
            return Ok(None);
        } else if is_blamed && (self.git_dir.join("HEAD").exists() || self.kind != Kind::Pointer) {
            note = self.undo(path, &now, scratch)?;
        }
        self.real = self.kind.snapshot(path, &now);
        if let Some((stand_in, seen)) = &mut self.stand_in {
            self.real.put(stand_in, seen)?;
            *seen = self.kind.snapshot(stand_in, seen);
        }
        Ok(note)
    }

    fn undo(&self, path: &Path, now: &Snapshot, scratch: &Path) -> io::Result<Option<Note>> {
        let before = self.real.bytes().unwrap_or_default();
        // A copy of the session's repository has the link to a stand-in.
        let is_copy = now.get("") == Some(&Content::Link(Path::new("hooks").join(CONFIG_STAND_IN)));
        let copied = is_copy
            .then(|| read_real(&self.git_dir.join("hooks").join(CONFIG_STAND_IN), MAX_CONFIG_BYTES))
            .transpose()?;
        let merged = copied.as_deref().or(now.bytes()).filter(|_| self.kind == Kind::Config);
        let what = match merged.and_then(|after| self.merge([before, after, before], scratch)) {
            Some(Merged { text, held }) => {
                if is_copy || !held.is_empty() {
                    put_file(path, &text, 0o666)?;
                }
                if held.is_empty() {
                    return Ok(None);
                }
                held.join(", ")
            }
            // `git worktree add` writes this one. A worktree or a submodule may also be removed.
            None if self.kind == Kind::Pointer && (now.get("").is_none() || self.is_usual_pointer(now)) => {
                return Ok(None);
            }
            None => {
                self.real.put(path, now)?;
                names(path, &self.real.changes(now))
            }
        };
        // The user may have made the change meanwhile, so it is not thrown away.
        let kept = scratch.with_file_name(format!("undone-{:08x}", fastrand::u32(..)));
        now.put(&kept, &Snapshot::default())?;
        let (path, kept) = (path.display(), kept.display());
        Ok(Some(Note::always(format!(
            "The change to {what} in {path} was undone, since git would run it later and no diff would show it. \
            It is kept in {kept}. If the user needs it, run again with sandbox_allow: [\"{path}\"]"
        ))))
    }

    fn is_usual_pointer(&self, now: &Snapshot) -> bool {
        now.bytes() == Some(b"../..\n") && self.git_dir.parent().is_some_and(|all| all.ends_with("worktrees"))
    }

    fn merge(&self, texts: [&[u8]; 3], scratch: &Path) -> Option<Merged> {
        // Only a submodule names its tree, which lies in the tree of the repository above it.
        let is_worktree = |value: &str| {
            let top =
                self.git_dir.ancestors().skip(1).find(|dir| dir.ends_with(".git")).and_then(Path::parent);
            let tree = Resolved::of(&self.git_dir.join(value)).map(|tree| tree.real);
            let is_named_back = |tree: &Path| Repository::names(tree, &self.git_dir);
            top.zip(tree.ok()).is_some_and(|(top, tree)| tree.starts_with(top) || is_named_back(&tree))
        };
        config::merge(texts, &scratch.join("merged"), is_worktree)
    }
}

impl Kind {
    fn snapshot(self, path: &Path, earlier: &Snapshot) -> Snapshot {
        let is_no_hook = |name: &Path| {
            name.extension().is_some_and(|ending| ending == "sample")
                || name.to_string_lossy().starts_with(CONFIG_STAND_IN)
        };
        Snapshot::take(path, earlier, |name| self == Kind::Hooks && is_no_hook(name))
    }
}

/// A few of the changed files, for a note.
fn names(path: &Path, changes: &[&Path]) -> String {
    let name =
        |inner: &&Path| within(path, inner).file_name().unwrap_or_default().to_string_lossy().into_owned();
    changes.iter().take(5).map(name).collect::<Vec<_>>().join(", ")
}
