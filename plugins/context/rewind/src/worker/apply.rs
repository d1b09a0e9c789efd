//! Changes the files as a plan says. Each is checked just before, so only what was saved is overwritten.

use std::{
    ffi::OsStr,
    fs::{self, DirBuilder, File, Permissions},
    io::{self, Write},
    os::unix::{
        ffi::OsStrExt,
        fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt, symlink},
    },
    path::{Path, PathBuf},
};

use dshd_sdk::{Context, Result};

use super::{
    Worker,
    folder::{Folder, mode_of},
    git,
    span::pruned,
    store::{Change, Store},
    tree::{Entry, Kind, State, has_content, hash, is},
};
use crate::job::Applied;

/// The mode of a folder while its files change.
const OPEN_DIR: u32 = 0o700;

struct Applier {
    store: Store,
    folder: Folder,
    max_file_bytes: u64,
}

/// The refs come after the files, since a repository needs its folder.
pub fn apply(worker: &Worker, from: &str, to: &str) -> Result<Applied> {
    let store = worker.store()?;
    let (from, to) = (store.find(from)?.ok_or_else(pruned)?, store.find(to)?.ok_or_else(pruned)?);
    let changes = store.changes(from, to)?;
    let applier =
        Applier { store, folder: worker.folder()?, max_file_bytes: worker.job.config.max_file_bytes };
    let mut busy = Vec::<&PathBuf>::new();
    let shown = |change: &Change| applier.folder.shown(&change.path).to_string_lossy().into_owned();
    let at = |change: &Change| format!("{:?}", shown(change));

    for change in &changes {
        if let Some(dir) = change.old.filter(|old| old.kind == Kind::Dir && old.mode & OPEN_DIR != OPEN_DIR) {
            applier.set_mode(&change.path, dir.mode | OPEN_DIR).context(at(change))?;
        }
    }
    for change in changes.iter().rev().filter(|change| must_remove(change)) {
        if !applier.remove(change).context(at(change))? {
            busy.push(&change.path);
        }
    }
    for change in &changes {
        let is_blocked = busy.iter().any(|busy| change.path.starts_with(busy));
        if let Some(new) = change.new
            && (is_blocked || !applier.put(change, new).context(at(change))?)
        {
            busy.push(&change.path);
        }
    }
    for change in changes.iter().rev().filter(|change| !busy.contains(&&change.path)) {
        if let Some(dir) = change.new.filter(|new| new.kind == Kind::Dir) {
            applier.set_mode(&change.path, dir.mode).context(at(change))?;
        }
    }
    let is_file = |change: &&Change| has_content(change.old) || has_content(change.new);
    let left = changes.iter().filter(is_file).filter(|change| busy.contains(&&change.path));
    Ok(Applied { files: left.map(shown).collect(), ..git::apply(worker, &applier.store, from, to)? })
}

/// A file or a link takes the place of another in one step. All else needs the place to be empty.
fn must_remove(Change { old, new, .. }: &Change) -> bool {
    old.is_some() && (new.is_none() || is(*old, Kind::Dir) != is(*new, Kind::Dir))
}

impl Applier {
    /// `false` if it has changed, and stays.
    fn remove(&self, Change { path, old, .. }: &Change) -> Result<bool> {
        let now = self.state(path)?;
        if now.is_none() {
            Ok(true)
        } else if is(now, Kind::Dir) && is(*old, Kind::Dir) {
            match fs::remove_dir(&self.folder.place(path)?.path) {
                Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => Ok(false),
                removed => Ok(removed.map(|()| true)?),
            }
        } else {
            Ok(now == *old && fs::remove_file(&self.folder.place(path)?.path).map(|()| true)?)
        }
    }

    /// `false` if what is there has changed, and stays.
    fn put(&self, change: &Change, new: Entry) -> Result<bool> {
        let (place, expected) =
            (self.folder.place(&change.path)?, change.old.filter(|_| !must_remove(change)));
        if new.kind == Kind::Dir {
            let now = self.state(&change.path)?;
            if now.is_none() {
                DirBuilder::new().mode(OPEN_DIR).create(&place.path)?;
            }
            return Ok(now.is_none() || is(now, Kind::Dir));
        }
        let (bytes, temp) = (self.store.get(new.content)?, place.path.with_file_name(&self.folder.temp_name));
        let replace = || -> Result<bool> {
            if new.kind == Kind::Link {
                symlink(OsStr::from_bytes(&bytes), &temp)?;
            } else {
                let mut file = File::options().write(true).create_new(true).mode(0o600).open(&temp)?;
                file.write_all(&bytes)?;
                file.set_permissions(Permissions::from_mode(new.mode))?;
            }
            Ok(self.state(&change.path)? == expected && fs::rename(&temp, &place.path).map(|()| true)?)
        };
        let replaced = replace();
        // It is gone already if the rename was made.
        _ = fs::remove_file(&temp);
        replaced
    }

    fn set_mode(&self, dir: &Path, mode: u32) -> io::Result<()> {
        fs::set_permissions(&self.folder.open_place(dir)?.path, Permissions::from_mode(mode))
    }

    fn state(&self, path: &Path) -> Result<State> {
        let Some(found) = self.folder.metadata(path)? else { return Ok(None) };
        let content = || self.folder.read(path, &found).map(|bytes| hash(&bytes));
        Ok(Some(match found.file_type() {
            kind if kind.is_dir() => Entry::dir(mode_of(&found)),
            kind if kind.is_symlink() => Entry::link(content()?),
            kind if kind.is_file() && found.len() <= self.max_file_bytes => {
                Entry::file(mode_of(&found), content()?)
            }
            _ => Entry::LEFT_OUT,
        }))
    }
}
