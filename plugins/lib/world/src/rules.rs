//! A policy resolved for this machine: real paths, each with its access.

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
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

use crate::{
    denials::Denials,
    git::Repository,
    resolve::{Resolved, Resolver},
    temp::Temp,
};

pub type Paths = BTreeMap<PathBuf, Access>;

/// A file whose name ends in one of these shows what to fill in, and holds no secret.
pub const TEMPLATES: [&str; 4] = [".example", ".sample", ".template", ".dist"];

/// The file tools check against it, and a command's sandbox is built from it.
pub struct Rules {
    pub cwd: PathBuf,
    pub home: Option<PathBuf>,
    pub repository: Option<Repository>,
    pub permission: Permission,
    pub temp: Result<Temp>,
    /// The nearest of these at or above a path decides. `/` is always here.
    pub paths: Paths,
    /// Those of `paths` that exist.
    pub present: Paths,
    /// The paths that the user has made writable by an exception.
    pub granted: Vec<PathBuf>,
    /// dshd's own paths, which no exception opens.
    pub protected: Vec<PathBuf>,
    /// Programs get the real values of the files that hold secrets.
    pub reveals_secrets: bool,
    /// Those of the policy's that exist.
    pub secret_files: Vec<PathBuf>,
    /// They hold under every permission.
    pub denials: Denials,
    secret_names: Vec<WildMatch>,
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
        let mut resolver = Resolver::default();
        let cwd = resolver.resolve(&expand_tilde(policy.cwd.as_ref()))?;
        let mut rules = Self {
            permission: permission.unwrap_or(policy.permission),
            temp: Temp::of(policy),
            denials: Denials::new(&policy.denials, &cwd.real, &mut resolver),
            ..Self::unconfined(cwd.real.clone())
        };
        if rules.is_confined() {
            rules.confine(policy, exceptions, cwd, resolver)?;
        }
        Ok(rules)
    }

    /// Allows everything, and makes no temp directory.
    pub fn unconfined(cwd: PathBuf) -> Self {
        Self {
            cwd,
            home: None,
            repository: None,
            permission: Permission::Full,
            temp: Err(Error::failed("there is no temp directory")),
            paths: [("/".into(), Access::Write)].into(),
            present: Paths::new(),
            granted: Vec::new(),
            protected: Vec::new(),
            reveals_secrets: false,
            secret_files: Vec::new(),
            denials: Denials::default(),
            secret_names: Vec::new(),
            hidden_names: Vec::new(),
        }
    }

    fn confine(
        &mut self,
        policy: &Policy,
        exceptions: &[String],
        cwd: Resolved,
        mut resolver: Resolver,
    ) -> Result<()> {
        let base = self.cwd.clone();
        let mut resolve = |path: &str| resolver.resolve(&base.join(expand_tilde(path.as_ref())));
        let mut resolve_all =
            |paths: &[String]| paths.iter().map(|path| resolve(path)).collect::<Result<Vec<_>>>();
        let (read_only, hidden) = (resolve_all(&policy.read_only)?, resolve_all(&policy.hidden)?);
        let secret_files = resolve_all(&policy.secret_files)?;
        self.protected = resolve_all(&policy.protected)?.into_iter().map(|path| path.real).collect();
        let may_write = self.permission == Permission::WorkspaceWrite;
        let mut writable = resolve_all(if may_write { &policy.writable } else { &[] })?;
        self.home = env::home_dir().map(|_| resolve("~")).transpose()?.map(|home| home.real);
        self.home.take_if(|home| home.parent().is_none() || !home.is_dir());
        self.repository = Repository::around(&self.cwd, self.home.as_deref());
        if may_write {
            let parts = self.repository.iter().flat_map(|found| [&found.tree, &found.common]);
            writable.extend(parts.map(|real| Resolved { real: real.clone(), links: cwd.links.clone() }));
            writable.push(cwd);
        }
        let mut excepted = Vec::new();
        let lasting = policy.exceptions.iter().map(|text| (text, may_write));
        for (text, may_write) in lasting.chain(exceptions.iter().map(|text| (text, true))) {
            match Exception::parse(text) {
                Exception::Write(path) if may_write => excepted.push((resolve(path)?, Access::Write)),
                Exception::Write(path) | Exception::Read(path) => {
                    excepted.push((resolve(path)?, Access::Read))
                }
                Exception::Secrets => self.reveals_secrets = true,
                Exception::Variable(_) | Exception::Host(_) => {}
            }
        }

        // A command could have made a link within a writable path, to give the next command more access.
        let changeable = excepted.iter().filter(|(_, access)| *access == Access::Write).map(|(path, _)| path);
        let changeable: Vec<&Path> = changeable.chain(&writable).map(|root| root.real.as_path()).collect();
        let is_trusted = |path: &Resolved| !path.links.iter().any(|link| is_in_any(link, &changeable));
        let trusted = writable.iter().filter(|root| is_trusted(root));
        let mut roots: Vec<PathBuf> = trusted.map(|root| root.real.clone()).collect();
        roots.extend(self.temp.iter().map(|temp| temp.dir.clone()));
        roots.retain(|root| !read_only.iter().any(|kept| root.starts_with(&kept.real)));

        // Of two rules for one path, the narrower is inserted last.
        let tree = self.tree().to_owned();
        self.paths = ["/".into(), tree, self.cwd.clone()].map(|path| (path, Access::Read)).into();
        self.paths.extend(roots.into_iter().map(|root| (root, Access::Write)));
        self.paths.extend(read_only.iter().map(|path| (path.real.clone(), Access::Read)));
        self.paths.extend(hidden.iter().map(|path| (path.real.clone(), Access::Hidden)));
        for (Resolved { real, .. }, access) in excepted.iter().filter(|(path, _)| is_trusted(path)) {
            if !is_in_any(real, &self.protected) {
                self.granted.extend((*access == Access::Write).then(|| real.clone()));
                self.paths.insert(real.clone(), self.access(real).max(*access));
            }
        }
        // Whoever replaces a link on the way to a protected path chooses what is found there.
        for link in read_only.into_iter().chain(hidden).flat_map(|path| path.links) {
            if self.access(&link) == Access::Write {
                self.paths.insert(link, Access::Read);
            }
        }
        let present = self.paths.iter().filter(|(path, _)| !resolver.is_missing(path));
        self.present = present.map(|(path, access)| (path.clone(), *access)).collect();
        let secret_files = secret_files.into_iter().map(|file| file.real);
        self.secret_files = secret_files.filter(|file| !resolver.is_missing(file)).collect();
        let compile = |names: &[String]| names.iter().map(|name| WildMatch::new(name)).collect();
        (self.hidden_names, self.secret_names) =
            (compile(&policy.hidden_names), compile(&policy.secret_names));
        Ok(())
    }

    /// For a write that the user has let out of the sandbox. The model made it from a text with placeholders.
    pub fn keep_secrets_of(&mut self, session: Self) {
        (self.secret_names, self.secret_files) = (session.secret_names, session.secret_files);
    }

    pub fn is_confined(&self) -> bool {
        self.permission != Permission::Full
    }

    /// The top of the workspace: of the repository's work tree, if the session is in one.
    pub fn tree(&self) -> &Path {
        self.repository.as_ref().map_or(&self.cwd, |repository| &repository.tree)
    }

    pub fn absolute(&self, path: &str) -> PathBuf {
        self.cwd.join(expand_tilde(path.as_ref()))
    }

    /// What the rules for paths allow at a real path.
    pub fn access(&self, path: &Path) -> Access {
        path.ancestors().find_map(|above| self.paths.get(above)).map_or(Access::Hidden, |access| *access)
    }

    /// Whether no rule names the path or a directory above it.
    pub fn is_unnamed(&self, path: &Path) -> bool {
        let mut rules = path.ancestors().filter_map(|above| self.paths.get_key_value(above));
        rules.next().is_some_and(|(above, access)| above.parent().is_none() && *access == Access::Read)
    }

    /// Whether a file there is hidden by its name.
    pub fn hides_name(&self, path: &Path) -> bool {
        has_name(path, &self.hidden_names) && path.starts_with(self.tree())
    }

    /// Whether it is one of the files whose secret values get placeholders.
    pub fn may_hold_secrets(&self, path: &Path) -> bool {
        let is_template = || TEMPLATES.iter().any(|ending| path.to_string_lossy().ends_with(ending));
        (has_name(path, &self.secret_names) && !is_template())
            || self.secret_files.iter().any(|file| file == path)
    }

    /// Whether programs get this file with its real values.
    pub fn reveals(&self, file: &Path) -> bool {
        self.reveals_secrets || self.granted.iter().any(|path| path == file)
    }

    /// Whether the user has let commands change this part of a repository. An exception for a whole
    /// project does not: it only makes the project as writable as the workspace.
    pub fn opens_git_file(&self, path: &Path) -> bool {
        let is_inside = |granted: &Path| granted == path || granted.iter().any(|part| part == ".git");
        let opens = |granted: &PathBuf| {
            granted.starts_with(path) || (path.starts_with(granted) && is_inside(granted))
        };
        !self.is_confined() || self.granted.iter().any(opens)
    }

    /// The real path, if the file tools may do that there.
    pub fn allow_resolved(&self, Resolved { real, links }: Resolved, wanted: Access) -> Result<PathBuf> {
        links
            .iter()
            .filter(|link| self.hides_name(link) || self.denials.forbid(link, wanted))
            .try_for_each(|link| self.check(link, wanted))?;
        self.check(&real, wanted).map(|()| real)
    }

    pub fn check(&self, real: &Path, wanted: Access) -> Result<()> {
        // The kernel would show this process its own environment, and the daemon's.
        let in_proc = self.is_confined() && real.starts_with("/proc");
        let by_name = self.hides_name(real) && !real.is_dir();
        let why = match self.access(real) {
            _ if self.denials.forbid(real, wanted) => "a rule of the user's denies it".into(),
            _ if in_proc || by_name => "it is hidden".into(),
            Access::Write if wanted == Access::Write && self.is_run_by_git(real) => {
                "git would run what it names, and no diff would show it. `git config` can set ordinary keys"
                    .into()
            }
            access if access >= wanted => return Ok(()),
            Access::Hidden => "it is hidden".into(),
            _ if self.permission == Permission::ReadOnly => "the permission is read-only".into(),
            _ if real.starts_with(self.tree()) => "it is kept read-only".into(),
            _ => format!("it is outside the workspace, {}", self.cwd.display()),
        };
        let verb = if wanted == Access::Write { "writing" } else { "reading" };
        Err(Error::new(Code::FORBIDDEN, format!("the sandbox forbids {verb} {}: {why}", real.display())))
    }

    /// Hooks, config, and the files that say where those are.
    fn is_run_by_git(&self, real: &Path) -> bool {
        let common = self.repository.as_ref().map(|repository| repository.common.as_path());
        let git_dir = real.ancestors().find(|dir| dir.ends_with(".git") || Some(*dir) == common);
        let is_guarded = match git_dir.and_then(|dir| real.strip_prefix(dir).ok()) {
            Some(inner) => {
                let guarded = ["hooks", "config", "config.worktree", "commondir"];
                inner.as_os_str().is_empty()
                    || inner.iter().any(|part| guarded.iter().any(|name| part == *name))
            }
            None => {
                self.repository.iter().filter_map(Repository::ignored_hooks).any(|dir| real.starts_with(dir))
            }
        };
        is_guarded && !self.opens_git_file(real)
    }
}

pub fn is_in_any(path: &Path, dirs: &[impl AsRef<Path>]) -> bool {
    dirs.iter().any(|dir| path.starts_with(dir))
}

fn has_name(path: &Path, names: &[WildMatch]) -> bool {
    path.file_name()
        .and_then(|name| name.to_str())
        .is_some_and(|name| names.iter().any(|one| one.matches(name)))
}
