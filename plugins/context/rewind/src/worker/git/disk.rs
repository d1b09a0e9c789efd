//! The files of repositories, by absolute path. As in the workspace, no link is followed.

use std::{
    fs::{self, File, Metadata},
    io::{self, Read},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

use dshd_sdk::Result;

use crate::worker::folder::{Folder, Place};

pub struct Disk(Folder);

impl Disk {
    pub fn new() -> Result<Self> {
        Folder::open(Path::new("/"), "").map(Self)
    }

    pub fn place(&self, path: &str) -> io::Result<Place> {
        self.0.place(relative(path))
    }

    pub fn open(&self, path: &str) -> io::Result<File> {
        self.0.open_file(relative(path))
    }

    /// `None` unless it is a plain file.
    pub fn file(&self, path: &str) -> Option<Metadata> {
        self.0.metadata(relative(path)).ok()?.filter(Metadata::is_file)
    }

    /// Whether it is a link, or lies beneath one.
    pub fn is_linked(&self, path: &str) -> bool {
        !self.0.metadata(relative(path)).is_ok_and(|found| found.is_none_or(|found| !found.is_symlink()))
    }

    pub fn read(&self, path: &str, metadata: &Metadata) -> io::Result<Vec<u8>> {
        self.0.read(relative(path), metadata)
    }

    /// The first line of one of git's short files.
    pub fn line(&self, path: &str) -> Option<String> {
        let bytes = self.read(path, &self.file(path).filter(|file| file.len() < 1 << 16)?).ok()?;
        Some(str::from_utf8(&bytes).ok()?.lines().next()?.to_owned())
    }

    /// Empty if there is no such folder.
    pub fn names(&self, dir: &str) -> Vec<String> {
        let Ok(place) = self.0.open_place(relative(dir)) else { return Vec::new() };
        let entries = fs::read_dir(&place.path).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
    }

    pub fn make_dirs(&self, dir: &str) -> io::Result<()> {
        if self.0.metadata(relative(dir))?.is_none() {
            self.make_dirs(parent(dir))?;
            fs::create_dir(&self.place(dir)?.path)?;
        }
        Ok(())
    }

    /// Replaces a file as git does, so it fails while git is writing that file.
    pub fn write(&self, path: &str, mode: u32, mut content: impl Read) -> io::Result<()> {
        self.make_dirs(parent(path))?;
        let (place, lock) = (self.place(path)?, self.place(&format!("{path}.lock"))?);
        let mut file = File::options().write(true).create_new(true).mode(mode).open(&lock.path)?;
        let written = io::copy(&mut content, &mut file).and_then(|_| file.sync_all());
        written
            .and_then(|()| fs::rename(&lock.path, &place.path))
            .inspect_err(|_| _ = fs::remove_file(&lock.path))
    }
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

fn relative(path: &str) -> &Path {
    Path::new(path.trim_start_matches('/'))
}
