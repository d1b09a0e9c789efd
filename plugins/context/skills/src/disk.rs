//! Where skills are read. A project's go through `fs`, since it may be on another machine and its links must
//! not reach what the sandbox hides. The user's own are on this machine.

use std::{
    fs,
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use dshd_sdk::{
    Cx, Result,
    api::fs::{FileKind, Info, ListDir, ReadFile, Stat},
};

#[derive(Clone, Copy)]
pub enum Disk<'a> {
    World(&'a Cx),
    Local,
}

impl Disk<'_> {
    /// As `fs.stat`.
    pub async fn stat(self, paths: &[PathBuf]) -> Result<Vec<Option<Info>>> {
        match self {
            Self::World(cx) if !paths.is_empty() => {
                cx.call(Stat { paths: paths.iter().map(|path| text(path)).collect() }).await
            }
            _ => Ok(paths.iter().map(|path| info(path)).collect()),
        }
    }

    /// The names in a folder, in order.
    pub async fn list(self, folder: &Path) -> Result<Vec<(String, FileKind)>> {
        let mut items: Vec<_> = match self {
            Self::World(cx) => {
                let listed = cx.call(ListDir { path: text(folder) }).await?;
                listed.into_iter().map(|info| (file_name(info.path.as_ref()), info.kind)).collect()
            }
            Self::Local => {
                let paths = fs::read_dir(folder)?.flatten().map(|item| item.path());
                paths.map(|path| (file_name(&path), kind(&path))).collect()
            }
        };
        items.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(items)
    }

    pub async fn read(self, path: &str) -> Result<Vec<u8>> {
        match self {
            Self::World(cx) => Ok(cx.call(ReadFile { path: path.to_owned() }).await?.data.0),
            Self::Local => Ok(fs::read(path)?),
        }
    }
}

fn kind(path: &Path) -> FileKind {
    match path.metadata() {
        Ok(found) if found.is_dir() => FileKind::Directory,
        Ok(found) if found.is_file() => FileKind::File,
        _ => FileKind::Other,
    }
}

fn info(path: &Path) -> Option<Info> {
    let found = path.metadata().or_else(|_| path.symlink_metadata()).ok()?;
    let modified = found.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    Some(Info {
        path: text(&path.canonicalize().unwrap_or_else(|_| path.to_owned())),
        kind: kind(path),
        size: found.len(),
        modified: modified.unwrap_or_default().as_millis() as u64,
    })
}

pub fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
