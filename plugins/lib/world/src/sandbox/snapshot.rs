//! The content of a small file or directory at one moment, to see what a command has changed and to put it back.

use std::{
    collections::BTreeMap,
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    rc::Rc,
    time::Duration,
};

use nix::unistd::symlinkat;

use crate::sys::{put_file, read_real, vacate};

const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_DEPTH: usize = 3;

/// A second change within one tick of the kernel's clock would not show in a file's times.
const CLOCK_TICK: Duration = Duration::from_millis(20);

/// By the path within the directory, which is empty for a file.
#[derive(Clone, Default)]
pub struct Snapshot(BTreeMap<PathBuf, Entry>);

#[derive(Clone)]
struct Entry {
    content: Content,
    /// The inode, size and time of change, if they can be relied on to show the next change.
    stamp: Option<[i64; 4]>,
}

#[derive(Clone, PartialEq)]
pub enum Content {
    File {
        bytes: Rc<[u8]>,
        mode: u32,
    },
    Link(PathBuf),
    /// Too large, unreadable, or no file.
    Other,
}

impl Snapshot {
    /// What has not changed since `earlier` is not read again.
    pub fn take(path: &Path, earlier: &Self, skips: impl Fn(&Path) -> bool) -> Self {
        let (mut entries, mut open) = (BTreeMap::new(), vec![PathBuf::new()]);
        while let Some(inner) = open.pop() {
            let at = within(path, &inner);
            let Ok(found) = at.symlink_metadata() else { continue };
            if found.is_dir() && inner.iter().count() < MAX_DEPTH {
                let names = fs::read_dir(&at)
                    .into_iter()
                    .flatten()
                    .flatten()
                    .map(|entry| inner.join(entry.file_name()));
                open.extend(names.filter(|name| !skips(name)));
                continue;
            }
            let stamp = [found.ino() as i64, found.len() as i64, found.ctime(), found.ctime_nsec()];
            let content = match earlier.0.get(&inner).filter(|entry| entry.stamp == Some(stamp)) {
                Some(entry) => entry.content.clone(),
                None if found.is_symlink() => fs::read_link(&at).map_or(Content::Other, Content::Link),
                None => read_real(&at, MAX_FILE_BYTES).map_or(Content::Other, |bytes| Content::File {
                    bytes: bytes.into(),
                    mode: found.mode() & 0o777,
                }),
            };
            let stamp = super::changed(&found).elapsed().is_ok_and(|age| age > CLOCK_TICK).then_some(stamp);
            entries.insert(inner, Entry { content, stamp });
        }
        Self(entries)
    }

    pub fn get(&self, inner: impl AsRef<Path>) -> Option<&Content> {
        self.0.get(inner.as_ref()).map(|entry| &entry.content)
    }

    /// The bytes, if it is of a file.
    pub fn bytes(&self) -> Option<&[u8]> {
        if let Content::File { bytes, .. } = self.get("")? { Some(bytes) } else { None }
    }

    /// The paths at which the two differ.
    pub fn changes<'a>(&'a self, other: &'a Self) -> Vec<&'a Path> {
        let added = other.0.keys().filter(|inner| !self.0.contains_key(*inner));
        self.0
            .keys()
            .chain(added)
            .filter(|inner| self.get(inner) != other.get(inner))
            .map(PathBuf::as_path)
            .collect()
    }

    /// Makes `path`, which now is as `present` says, like this snapshot.
    pub fn put(&self, path: &Path, present: &Self) -> io::Result<()> {
        let changes = self.changes(present);
        // A link in the place of a directory has to go before the directory's files come back.
        for inner in changes.iter().filter(|inner| present.get(inner).is_some()) {
            vacate(&within(path, inner))?;
        }
        for inner in changes {
            let at = within(path, inner);
            match self.get(inner) {
                Some(Content::File { bytes, mode }) => put_file(&at, bytes, *mode)?,
                Some(Content::Link(target)) => {
                    // An empty directory may be in its place.
                    _ = fs::remove_dir(&at);
                    vacate(&at).and_then(|(dir, name)| Ok(symlinkat(target, dir, name)?))?;
                }
                Some(Content::Other) | None => {}
            }
        }
        Ok(())
    }
}

/// `join` would end the path with a slash for an empty `inner`.
pub fn within(path: &Path, inner: &Path) -> PathBuf {
    path.components().chain(inner.components()).collect()
}
