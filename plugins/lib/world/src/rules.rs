//! A policy resolved for this machine: real paths, each with its access.

use std::{
    collections::BTreeMap,
    fs,
    path::{Component, Path, PathBuf},
};

use dshd_sdk::{
    Code, Error, Result,
    api::{
        log::Permission,
        sandbox::{Exception, Policy},
    },
    home::expand_tilde,
};
use wildmatch::WildMatch;

use crate::{git, temp::Temp};

/// The kernel's own limit on the symlinks in one path.
const MAX_LINKS: usize = 40;

/// The file tools check against it, and a command's sandbox is built from it.
pub struct Rules {
    pub cwd: PathBuf,
    pub permission: Permission,
    pub temp: Result<Temp>,
    /// The nearest of these at or above a path decides. `/` is always here.
    pub paths: BTreeMap<PathBuf, Access>,
    hidden_names: Vec<WildMatch>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Hidden,
    Read,
    Write,
}

impl Rules {
    /// `permission` takes the place of the policy's, and `exceptions` are added to the policy's.
    pub fn new(policy: &Policy, permission: Option<Permission>, exceptions: &[String]) -> Result<Self> {
        let cwd = Resolved::of(&expand_tilde(policy.cwd.as_ref()))?;
        let mut rules = Self {
            cwd: cwd.real.clone(),
            permission: permission.unwrap_or(policy.permission),
            temp: Temp::of(policy),
            paths: BTreeMap::from([("/".into(), Access::Write)]),
            hidden_names: Vec::new(),
        };
        if rules.is_confined() {
            rules.confine(policy, cwd, exceptions)?;
        }
        Ok(rules)
    }

    fn confine(&mut self, policy: &Policy, cwd: Resolved, exceptions: &[String]) -> Result<()> {
        let resolve = |paths: &[String]| -> Result<Vec<Resolved>> {
            paths.iter().map(|path| Resolved::of(&self.absolute(path))).collect()
        };
        let (read_only, hidden) = (resolve(&policy.read_only)?, resolve(&policy.hidden)?);
        let protected = resolve(&policy.protected)?;
        let mut writable = Vec::new();
        if self.permission == Permission::WorkspaceWrite {
            writable = resolve(&policy.writable)?;
            for root in git::worktree_roots(&self.cwd).into_iter().flatten() {
                writable.push(Resolved::of(&root)?);
            }
            writable.push(cwd);
        }
        // A command could have made a link within a writable path, to give the next command more access.
        let is_planted = |link: &PathBuf| writable.iter().any(|root| link.starts_with(&root.real));
        let trusted = writable.iter().filter(|root| !root.links.iter().any(is_planted));
        let mut roots: Vec<PathBuf> = trusted.map(|root| root.real.clone()).collect();
        roots.extend(self.temp.iter().map(|temp| temp.dir.clone()));
        roots.retain(|root| !read_only.iter().any(|kept| root.starts_with(&kept.real)));

        // Of two rules for one path, the narrower is inserted last.
        self.paths = BTreeMap::from([("/".into(), Access::Read), (self.cwd.clone(), Access::Read)]);
        self.paths.extend(roots.into_iter().map(|root| (root, Access::Write)));
        self.paths.extend(read_only.iter().map(|path| (path.real.clone(), Access::Read)));
        self.paths.extend(hidden.iter().map(|path| (path.real.clone(), Access::Hidden)));
        let lasting = policy.exceptions.iter().map(|text| (text, self.permission != Permission::ReadOnly));
        for (text, may_write) in lasting.chain(exceptions.iter().map(|text| (text, true))) {
            let (path, access) = match Exception::parse(text) {
                Exception::Write(path) if may_write => (path, Access::Write),
                Exception::Write(path) | Exception::Read(path) => (path, Access::Read),
                _ => continue,
            };
            let Resolved { real, links } = Resolved::of(&self.absolute(path))?;
            let is_protected = protected.iter().any(|kept| real.starts_with(&kept.real));
            if !is_protected && !links.iter().any(is_planted) && self.access(&real) < access {
                self.paths.insert(real, access);
            }
        }
        // Whoever replaces a link on the way to a protected path chooses what is found there.
        for link in read_only.into_iter().chain(hidden).flat_map(|path| path.links) {
            if self.access(&link) == Access::Write {
                self.paths.insert(link, Access::Read);
            }
        }
        self.hidden_names = policy.hidden_names.iter().map(|name| WildMatch::new(name)).collect();
        Ok(())
    }

    pub fn is_confined(&self) -> bool {
        self.permission != Permission::Full
    }

    pub fn absolute(&self, path: &str) -> PathBuf {
        self.cwd.join(expand_tilde(path.as_ref()))
    }

    /// What the rules for paths allow at a real path.
    pub fn access(&self, path: &Path) -> Access {
        path.ancestors().find_map(|above| self.paths.get(above)).map_or(Access::Hidden, |access| *access)
    }

    /// Whether a file there is hidden by its name.
    pub fn hides_name(&self, path: &Path) -> bool {
        let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        self.hidden_names.iter().any(|hidden| hidden.matches(name)) && path.starts_with(&self.cwd)
    }

    /// The real path, if the file tools may do that there.
    pub fn allow(&self, path: &Path, wanted: Access) -> Result<PathBuf> {
        let Resolved { real, links } = Resolved::of(path)?;
        links.iter().filter(|link| self.hides_name(link)).try_for_each(|link| self.check(link, wanted))?;
        self.check(&real, wanted).map(|()| real)
    }

    pub fn check(&self, real: &Path, wanted: Access) -> Result<()> {
        // The kernel would show this process its own environment, and the daemon's.
        let in_proc = self.is_confined() && real.starts_with("/proc");
        let by_name = self.hides_name(real) && !real.is_dir();
        let why = match self.access(real) {
            _ if in_proc || by_name => "it is hidden".into(),
            access if access >= wanted => return Ok(()),
            Access::Hidden => "it is hidden".into(),
            _ if self.permission == Permission::ReadOnly => "the permission is read-only".into(),
            _ if real.starts_with(&self.cwd) => "it is kept read-only".into(),
            _ => format!("it is outside the workspace, {}", self.cwd.display()),
        };
        let verb = if wanted == Access::Write { "writing" } else { "reading" };
        Err(Error::new(Code::FORBIDDEN, format!("the sandbox forbids {verb} {}: {why}", real.display())))
    }
}

/// A path with its symlinks followed. Its end need not exist.
pub struct Resolved {
    pub real: PathBuf,
    /// Where the links that were followed are.
    links: Vec<PathBuf>,
}

impl Resolved {
    pub fn of(path: &Path) -> Result<Self> {
        let mut resolved = Self { real: PathBuf::new(), links: Vec::new() };
        match resolved.follow(&std::path::absolute(path)?) {
            Some(()) => Ok(resolved),
            None => Err(Error::failed(format!("{} leads through a loop of symlinks", path.display()))),
        }
    }

    fn follow(&mut self, path: &Path) -> Option<()> {
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => _ = self.real.pop(),
                _ => {
                    self.real.push(component);
                    let Ok(target) = fs::read_link(&self.real) else { continue };
                    self.links.push(self.real.clone());
                    self.real.pop();
                    (self.links.len() <= MAX_LINKS).then(|| self.follow(&target))??;
                }
            }
        }
        Some(())
    }
}

#[cfg(test)]
impl Rules {
    /// Allows everything, and makes no temp directory.
    pub fn unconfined(cwd: PathBuf) -> Self {
        let (paths, temp) = ([("/".into(), Access::Write)].into(), Err(Error::failed("there is none")));
        Self { cwd, permission: Permission::Full, temp, paths, hidden_names: Vec::new() }
    }
}
