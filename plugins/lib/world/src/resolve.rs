//! Following the symlinks of a path.

use std::{
    collections::HashMap,
    ffi::OsString,
    fs,
    io::ErrorKind,
    path::{Component, Path, PathBuf},
};

use dshd_sdk::{Error, Result};

/// The kernel's own limit on the symlinks in one path.
const MAX_LINKS: usize = 40;

/// A path with its symlinks followed. Its end need not exist.
#[derive(Clone)]
pub struct Resolved {
    pub real: PathBuf,
    /// Where the links that were followed are.
    pub links: Vec<PathBuf>,
}

impl Resolved {
    pub fn of(path: &Path) -> Result<Self> {
        Self::with(path, &mut |step| fs::read_link(step).ok())
    }

    /// `read_link` gives the target of a path that is a symlink.
    pub fn with(path: &Path, read_link: &mut dyn FnMut(&Path) -> Option<PathBuf>) -> Result<Self> {
        let mut resolved = Self { real: PathBuf::new(), links: Vec::new() };
        match resolved.follow(&std::path::absolute(path)?, read_link) {
            Some(()) => Ok(resolved),
            None => Err(Error::failed(format!("{} leads through a loop of symlinks", path.display()))),
        }
    }

    fn follow(&mut self, path: &Path, read_link: &mut dyn FnMut(&Path) -> Option<PathBuf>) -> Option<()> {
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => _ = self.real.pop(),
                _ => {
                    self.real.push(component);
                    let Some(target) = read_link(&self.real) else { continue };
                    self.links.push(self.real.clone());
                    self.real.pop();
                    (self.links.len() <= MAX_LINKS).then(|| self.follow(&target, read_link))??;
                }
            }
        }
        Some(())
    }
}

/// Resolves many paths that share their start, and asks the kernel about each step once.
#[derive(Default)]
pub struct Resolver(HashMap<OsString, Step>);

enum Step {
    Missing,
    Plain,
    Link(PathBuf),
}

impl Resolver {
    pub fn resolve(&mut self, path: &Path) -> Result<Resolved> {
        Resolved::with(path, &mut |step| {
            if !self.0.contains_key(step.as_os_str()) {
                let found = match step.parent().is_some_and(|parent| self.is_missing(parent)) {
                    true => Step::Missing,
                    false => match fs::read_link(step) {
                        Ok(target) => Step::Link(target),
                        Err(error) if error.kind() == ErrorKind::NotFound => Step::Missing,
                        Err(_) => Step::Plain,
                    },
                };
                self.0.insert(step.into(), found);
            }
            if let Step::Link(target) = &self.0[step.as_os_str()] { Some(target.clone()) } else { None }
        })
    }

    /// Whether a real path that it has resolved is not there.
    pub fn is_missing(&self, real: &Path) -> bool {
        matches!(self.0.get(real.as_os_str()), Some(Step::Missing))
    }
}
