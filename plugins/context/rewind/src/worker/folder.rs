//! The workspace's files, reached without following a link. The worker runs outside the sandbox, and a
//! command that is still running could swap a folder for a link to anywhere.

use std::{
    ffi::OsString,
    fs::{self, File, Metadata},
    io::{self, Read},
    os::{
        fd::OwnedFd,
        unix::{ffi::OsStringExt, fs::MetadataExt},
    },
    path::{Path, PathBuf},
};

use dshd_sdk::Result;
use nix::fcntl::OFlag;

use super::tree::split_outside;
use crate::sys;

pub struct Folder {
    dir: File,
    pub path: PathBuf,
    /// The name under which a rewind writes a file, before it moves it into place.
    pub temp_name: OsString,
}

/// A path to something in the workspace, for as long as this lives. No link leads to its last part.
pub struct Place {
    _open: OwnedFd,
    pub path: PathBuf,
}

impl Folder {
    pub fn open(path: &Path, workspace: &str) -> Result<Self> {
        let temp_name = format!(".dshd-rewind-{workspace}").into();
        Ok(Self { dir: File::open(path)?, path: path.canonicalize()?, temp_name })
    }

    pub fn absolute(&self, path: &Path) -> PathBuf {
        let (levels, rest) = split_outside(path).unwrap_or((0, path));
        self.above(levels).iter().chain(rest).collect()
    }

    /// The path as the user is shown it, which starts with `..` if it is outside the workspace.
    pub fn shown(&self, path: &Path) -> PathBuf {
        let path = self.absolute(path);
        let shared = self.path.iter().zip(&path).take_while(|(ours, its)| ours == its).count();
        self.path.iter().skip(shared).map(|_| "..".as_ref()).chain(path.iter().skip(shared)).collect()
    }

    fn above(&self, levels: usize) -> &Path {
        self.path.ancestors().nth(levels).unwrap_or(&self.path)
    }

    /// Calls `open` with the directory that a path starts from, and the rest of the path.
    fn start<T>(&self, path: &Path, open: impl Fn(&File, &Path) -> io::Result<T>) -> io::Result<T> {
        match split_outside(path) {
            Some((levels, rest)) => open(&File::open(self.above(levels))?, rest),
            None => open(&self.dir, path),
        }
    }

    pub fn open_file(&self, path: &Path) -> io::Result<File> {
        self.start(path, |dir, path| sys::open_beneath(dir, path, OFlag::O_NONBLOCK)).map(File::from)
    }

    /// For making, replacing or removing what is at a path.
    pub fn place(&self, path: &Path) -> io::Result<Place> {
        let mut place = self.open_place(path.parent().unwrap_or(path))?;
        place.path.extend(path.file_name());
        Ok(place)
    }

    /// For listing a folder, or changing a mode. It fails for a link.
    pub fn open_place(&self, path: &Path) -> io::Result<Place> {
        self.start(path, sys::pin_beneath).map(|(_open, path)| Place { _open, path })
    }

    /// `None` if nothing is there.
    pub fn metadata(&self, path: &Path) -> io::Result<Option<Metadata>> {
        match self.place(path).and_then(|place| place.path.symlink_metadata()) {
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                Ok(None)
            }
            found => found.map(Some),
        }
    }

    /// Without what has gone since the folder was read.
    pub fn list(&self, dir: &Path) -> io::Result<Vec<(PathBuf, Metadata)>> {
        let (place, mut found) = (self.open_place(dir)?, Vec::new());
        for entry in fs::read_dir(&place.path)? {
            let entry = entry?;
            match entry.metadata() {
                // A rewind that was killed has left it.
                Ok(_) if entry.file_name() == self.temp_name => _ = fs::remove_file(entry.path()),
                Ok(metadata) => found.push((dir.join(entry.file_name()), metadata)),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
        }
        Ok(found)
    }

    /// A link's target, or as much of a file as `metadata` says that it has. So a file that keeps growing ends.
    pub fn read(&self, path: &Path, metadata: &Metadata) -> io::Result<Vec<u8>> {
        if metadata.is_symlink() {
            return Ok(fs::read_link(&self.place(path)?.path)?.into_os_string().into_vec());
        }
        let mut bytes = Vec::with_capacity(metadata.len() as usize);
        self.open_file(path)?.take(metadata.len()).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

pub fn stamp(file: &Metadata) -> String {
    let (inode, size, modified) = (file.ino(), file.size(), file.mtime());
    format!("{inode:x} {size:x} {modified:x} {:x}.{:x}", file.ctime(), file.ctime_nsec())
}

/// The time of the last change to the inode. Unlike the modification time, no program can set it.
pub fn changed_ms(file: &Metadata) -> i64 {
    file.ctime() * 1000 + file.ctime_nsec() / 1_000_000
}

pub fn mode_of(metadata: &Metadata) -> u32 {
    metadata.mode() & 0o7777
}
