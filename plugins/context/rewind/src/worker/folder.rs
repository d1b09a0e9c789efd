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

    /// For making, replacing or removing what is at a path.
    pub fn place(&self, path: &Path) -> io::Result<Place> {
        let mut place = self.open_place(path.parent().unwrap_or(path))?;
        place.path.extend(path.file_name());
        Ok(place)
    }

    /// For listing a folder, or changing a mode. It fails for a link.
    pub fn open_place(&self, path: &Path) -> io::Result<Place> {
        sys::pin_beneath(&self.dir, path).map(|(_open, path)| Place { _open, path })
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
        let file = File::from(sys::open_beneath(&self.dir, path, OFlag::O_NONBLOCK)?);
        file.take(metadata.len()).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

pub fn mode_of(metadata: &Metadata) -> u32 {
    metadata.mode() & 0o7777
}
