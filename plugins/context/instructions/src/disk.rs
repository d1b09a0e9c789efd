//! Looking at files, in the execution world or on this machine.

use std::{
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use dshd_sdk::{
    Code, Cx, Error, Result,
    api::fs::{FileKind, Info, ListDir, ReadLines, Stat},
};
use encoding_rs::UTF_8;

#[derive(Clone, Copy, PartialEq)]
pub enum Disk {
    /// Through `fs`, so hidden files stay hidden and secrets get their placeholders.
    World,
    /// For the user's own files. They are here whatever the world, and the sandbox may hide them.
    Local,
}

pub struct Text {
    /// With LF, and no BOM.
    pub text: String,
    /// The file goes on after it.
    pub is_cut: bool,
}

/// What was asked for, or why it cannot be had.
pub type Outcome<T> = Result<T, String>;

impl Disk {
    /// As `fs.stat`.
    pub async fn stat(self, cx: &Cx, paths: &[PathBuf]) -> Result<Vec<Option<Info>>> {
        if self == Self::Local || paths.is_empty() {
            return Ok(paths.iter().map(|path| stat_here(path)).collect());
        }
        cx.call(Stat { paths: paths.iter().map(|path| text(path)).collect() }).await
    }

    /// The paths in a folder, by name.
    pub async fn list(self, cx: &Cx, path: &str) -> Result<Outcome<Vec<PathBuf>>> {
        if self == Self::World {
            let listed = outcome(cx.call(ListDir { path: path.to_owned() }).await)?;
            return Ok(listed.map(|all| all.into_iter().map(|info| info.path.into()).collect()));
        }
        Ok(fs::read_dir(path).map_err(|error| explain(path, &error)).map(|entries| {
            let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
            paths.sort();
            paths
        }))
    }

    /// Reads about `limit` bytes at most.
    pub async fn read(self, cx: &Cx, path: &str, limit: usize) -> Result<Outcome<Text>> {
        if self == Self::Local {
            return Ok(read_here(path, limit).map_err(|error| explain(path, &error)));
        }
        let path = path.to_owned();
        let read = ReadLines { path, from: 1, max_lines: limit, max_line_chars: limit, max_bytes: limit };
        Ok(outcome(cx.call(read).await)?.map(|read| Text {
            is_cut: read.total != Some(read.lines.len() as u64) || read.lines.iter().any(|line| line.cut),
            text: read.lines.into_iter().map(|line| line.text).collect::<Vec<_>>().join("\n"),
        }))
    }
}

/// An interrupted call fails the whole, so that a restart of `fs` does not change the prompt.
pub fn outcome<T>(answer: Result<T, Error>) -> Result<Outcome<T>> {
    match answer {
        Err(error) if error.is_interruption() || error.code == Code::CANCELLED => Err(error),
        answer => Ok(answer.map_err(|error| error.message)),
    }
}

fn stat_here(path: &Path) -> Option<Info> {
    let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let found = real.symlink_metadata().ok()?;
    let kind = match () {
        () if found.is_file() => FileKind::File,
        () if found.is_dir() => FileKind::Directory,
        () => FileKind::Other,
    };
    let modified = found.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    let modified = modified.unwrap_or_default().as_millis() as u64;
    Some(Info { path: text(&real), kind, size: found.len(), modified })
}

fn read_here(path: &str, limit: usize) -> io::Result<Text> {
    // Opening a pipe would wait for its writer.
    let found = fs::metadata(path)?;
    if !found.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    fs::File::open(path)?.take(limit as u64).read_to_end(&mut bytes)?;
    let text = UTF_8.decode(&bytes).0.lines().collect::<Vec<_>>().join("\n");
    if text.contains('\0') {
        return Err(io::Error::other("it is binary, not text"));
    }
    Ok(Text { text, is_cut: found.len() > bytes.len() as u64 })
}

fn explain(path: &str, error: &io::Error) -> String {
    match fs::read_link(path) {
        Ok(target) if !Path::new(path).exists() => format!("{} does not exist", target.display()),
        _ => error.to_string(),
    }
}

pub fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
