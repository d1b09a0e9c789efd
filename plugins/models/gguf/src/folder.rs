//! The plugin's data: `NAME.gguf` for each model, `NAME.gguf.DIGEST.part` for an unfinished download,
//! `NAME.source` for where a download came from, and a link to the server's program.

use std::{
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use dshd_sdk::{Context, Error, Result};

pub const PROGRAM: &str = "llama-server";

pub struct Folder(pub PathBuf);

impl Folder {
    /// Where a model is, or will be.
    pub fn model(&self, name: &str) -> Result<PathBuf> {
        if name.is_empty() || name.starts_with('.') || name.contains(|c: char| c == '/' || c.is_control()) {
            return Err(Error::invalid(format!("{name:?} cannot name a model")));
        }
        Ok(self.0.join(format!("{name}.gguf")))
    }

    pub fn models(&self) -> Vec<String> {
        let mut names: Vec<_> =
            self.files().filter_map(|file| Some(file.strip_suffix(".gguf")?.to_owned())).collect();
        names.sort();
        names
    }

    /// The digest keeps the parts of two versions of a file apart.
    pub fn part(&self, name: &str, digest: &str) -> PathBuf {
        self.0.join(format!("{name}.gguf.{digest:.16}.part"))
    }

    pub fn parts(&self, name: &str) -> Vec<PathBuf> {
        let start = format!("{name}.gguf.");
        let is_part = |file: &String| file.starts_with(&start) && file.ends_with(".part");
        self.files().filter(is_part).map(|file| self.0.join(file)).collect()
    }

    pub fn source(&self, name: &str) -> PathBuf {
        self.0.join(format!("{name}.source"))
    }

    pub fn program(&self) -> Option<PathBuf> {
        fs::read_link(self.0.join(PROGRAM)).ok()
    }

    pub fn choose_program(&self, program: &Path) -> Result<()> {
        link(program, &self.0.join(PROGRAM))
    }

    fn files(&self) -> impl Iterator<Item = String> + use<> {
        fs::read_dir(&self.0)
            .into_iter()
            .flatten()
            .filter_map(|entry| entry.ok()?.file_name().into_string().ok())
    }
}

/// Replaces what is at `path` with a link.
pub fn link(target: &Path, path: &Path) -> Result<()> {
    let made = match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => symlink(target, path),
    };
    made.context(format_args!("cannot write {}", path.display()))
}
