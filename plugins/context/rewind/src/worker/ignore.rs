//! What git ignores. Git itself says where a repository's rules are, and which files it tracks.

use std::{
    collections::HashSet,
    env,
    ffi::OsStr,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    rc::Rc,
};

use dshd_sdk::{Error, Result, home::expand_tilde};
use gix_ignore::glob::{Pattern, pattern::Case, wildmatch::Mode};

pub const FILE: &str = ".gitignore";

/// The variables by which git finds the user's config.
const CONFIG_VARIABLES: [&str; 5] =
    ["HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"];

/// The rules that hold in one folder. All paths are absolute.
#[derive(Clone)]
pub struct Ignores {
    /// The last that names a path decides.
    lists: Vec<Rc<List>>,
    /// The files that the repository tracks, and the folders above them.
    tracked: Rc<HashSet<PathBuf>>,
    case: Case,
}

struct List {
    base: PathBuf,
    patterns: Vec<Pattern>,
}

/// The `PATH` on which git is looked for.
#[derive(Clone, Copy)]
pub struct Git<'a>(pub &'a str);

impl Ignores {
    pub fn none() -> Self {
        Self { lists: Vec::new(), tracked: Rc::default(), case: Case::Sensitive }
    }

    /// What holds in a workspace, before its own `.gitignore`. A workspace that the repository around it
    /// ignores as a whole, as a home directory that is kept in git does, stands alone. Any other
    /// comes with the top of that repository, and what holds there.
    pub fn of_workspace<'a>(git: Git, workspace: &'a Path) -> Result<(Self, Option<(&'a Path, Self)>)> {
        let top = workspace.ancestors().find(|dir| dir.join(".git").exists()).unwrap_or(workspace);
        let (mut ignores, mut dir) = (Self::of_repository(git, top)?, top.to_owned());
        let around = (top != workspace).then(|| (top, ignores.clone()));
        for name in workspace.strip_prefix(top)? {
            ignores = ignores.enter(&dir);
            dir.push(name);
            if ignores.matches(&dir, true) {
                let tracked = ignores.tracked;
                return Ok((Self { tracked, ..Self::of_repository(git, workspace)? }, None));
            }
        }
        Ok((ignores, around))
    }

    /// What holds at the top of a repository, before its `.gitignore`. In a plain folder, the global file does.
    pub fn of_repository(git: Git, top: &Path) -> Result<Self> {
        let ask = |args: &[&str]| -> Result<Vec<u8>> {
            let mut command = git.command(&top.join(".git"));
            let output = command.arg("--work-tree=.").args(args).current_dir(top).output();
            Ok(output
                .map_err(|error| Error::failed(format!("git cannot be run: {error}; install it")))?
                .stdout)
        };
        let path_in = |line: &[u8]| top.join(OsStr::from_bytes(line.strip_suffix(b"\n").unwrap_or(line)));
        let global = match &ask(&["config", "--path", "core.excludesFile"])?[..] {
            [] => {
                let config = env::var_os("XDG_CONFIG_HOME").filter(|dir| !dir.is_empty());
                config.map_or_else(|| expand_tilde("~/.config".as_ref()), PathBuf::from).join("git/ignore")
            }
            named => path_in(named),
        };
        let mut ignores = Self::none().with(top, &read(&global));
        if !top.join(".git").exists() {
            return Ok(ignores);
        }
        ignores = ignores.with(top, &read(&path_in(&ask(&["rev-parse", "--git-path", "info/exclude"])?)));
        if ask(&["config", "--bool", "core.ignoreCase"])? == b"true\n" {
            ignores.case = Case::Fold;
        }
        let mut tracked = HashSet::new();
        for file in ask(&["ls-files", "-z"])?.split(|byte| *byte == 0) {
            let file = top.join(OsStr::from_bytes(file));
            _ = file.ancestors().all(|above| tracked.insert(above.to_owned()));
        }
        Ok(Self { tracked: tracked.into(), ..ignores })
    }

    /// Adds a folder's `.gitignore`. As in git, one that is a link does not count.
    pub fn enter(self, dir: &Path) -> Self {
        let file = dir.join(FILE);
        if file.is_symlink() { self } else { self.with(dir, &read(&file)) }
    }

    pub fn with(mut self, base: &Path, text: &[u8]) -> Self {
        let patterns: Vec<_> = gix_ignore::parse(text, false).map(|(pattern, ..)| pattern).collect();
        if !patterns.is_empty() {
            self.lists.push(Rc::new(List { base: base.to_owned(), patterns }));
        }
        self
    }

    /// Whether the rules name this very path. They may also name a folder above it.
    pub fn matches(&self, path: &Path, is_dir: bool) -> bool {
        let verdict = self.lists.iter().rev().find_map(|list| {
            let path = path.strip_prefix(&list.base).ok()?.as_os_str().as_bytes();
            let name_at = path.iter().rposition(|byte| *byte == b'/').map(|slash| slash + 1);
            let mode = Mode::NO_MATCH_SLASH_LITERAL;
            let names = |pattern: &&Pattern| {
                pattern.matches_repo_relative_path(path.into(), name_at, Some(is_dir), self.case, mode)
            };
            list.patterns.iter().rfind(names).map(|pattern| !pattern.is_negative())
        });
        verdict == Some(true)
    }

    pub fn tracks(&self, path: &Path) -> bool {
        self.tracked.contains(path)
    }
}

impl Git<'_> {
    /// The model can write a repository's config, so git is kept from running any program that it names.
    pub fn command(self, git_dir: &Path) -> Command {
        let mut command = Command::new("git");
        let variables = CONFIG_VARIABLES.iter().filter_map(|name| Some((name, env::var_os(name)?)));
        command.env_clear().envs(variables).env("PATH", self.0).env("GIT_DIR", git_dir);
        command.env("GIT_ALLOW_PROTOCOL", "").env("GIT_OPTIONAL_LOCKS", "0").env("GIT_NO_LAZY_FETCH", "1");
        command.args(["-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null"]).stdin(Stdio::null());
        command
    }
}

/// Git too reads a file of rules that is missing or cannot be read as an empty one.
fn read(file: &Path) -> Vec<u8> {
    if file.is_file() { fs::read(file).unwrap_or_default() } else { Vec::new() }
}
