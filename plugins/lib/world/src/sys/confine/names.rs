//! Finding the files that are hidden by name. The kernel knows only paths, and a search of the whole
//! workspace before each command would cost more than the command.

use std::{
    cell::RefCell,
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use dshd_sdk::Result;
use ignore::overrides::OverrideBuilder;

use crate::{
    git,
    rules::{Access, Rules},
};

pub struct Names {
    depth: usize,
    max_age: Duration,
    /// By directory and names.
    searches: RefCell<HashMap<(PathBuf, Vec<String>), Search>>,
}

struct Search {
    at: Instant,
    found: Vec<PathBuf>,
}

impl Names {
    pub fn new(depth: usize, max_age: Duration) -> Self {
        Self { depth, max_age, searches: RefCell::default() }
    }

    /// The real paths of the files that have one of these names.
    pub async fn find(&self, rules: &Rules, names: &[String]) -> Result<Vec<PathBuf>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let key = (rules.cwd.clone(), names.to_vec());
        self.searches.borrow_mut().retain(|_, search| search.at.elapsed() < self.max_age);
        let known = self.searches.borrow().get(&key).map(|search| search.found.clone());
        // If a cached file is gone, its directory may have been moved, so search again.
        let deeper = match known.filter(|found| found.iter().all(|file| file.symlink_metadata().is_ok())) {
            Some(found) => found,
            None => {
                let ((dir, names), depth) = (key.clone(), self.depth);
                let found = tokio::task::spawn_blocking(move || search(&dir, &names, depth)).await??;
                self.searches.borrow_mut().insert(key, Search { at: Instant::now(), found: found.clone() });
                found
            }
        };
        let first_level = fs::read_dir(&rules.cwd).into_iter().flatten().flatten().map(|entry| entry.path());
        let files = first_level.chain(deeper).filter(|file| rules.hides_name(file));
        let real = files.filter_map(|file| file.canonicalize().ok());
        Ok(real.filter(|file| file.is_file() && rules.access(file) != Access::Hidden).collect())
    }
}

/// Ignored directories are skipped. Ignored files are not, since a secret usually is one.
fn search(dir: &Path, names: &[String], depth: usize) -> Result<Vec<PathBuf>> {
    let mut wanted = OverrideBuilder::new(dir);
    for name in names {
        wanted.add(name)?;
    }
    let wanted = wanted.add("!.git/")?.build()?;
    let mut walker = git::walker(dir);
    walker.same_file_system(true).max_depth(Some(depth)).overrides(wanted);
    let files = walker.build().flatten().filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
    Ok(files.map(ignore::DirEntry::into_path).collect())
}
