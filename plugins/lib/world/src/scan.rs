//! Finding what the sandbox knows by name: hidden files, files with secrets, and repositories. The kernel
//! knows only paths, and a search of the whole workspace before each command would cost more than the command.

use std::{
    collections::{BTreeSet, HashMap},
    fs,
    path::{Path, PathBuf},
    sync::{LazyLock, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use dshd_sdk::{Result, api::sandbox::Policy};
use ignore::overrides::OverrideBuilder;

use crate::{
    git::{self, Repository},
    rules::{Access, Rules},
};

/// By directory and names.
type Searches = HashMap<(PathBuf, Vec<String>), (Instant, Vec<PathBuf>)>;

static SEARCHES: LazyLock<Mutex<Searches>> = LazyLock::new(Mutex::default);

#[derive(Clone, Copy)]
pub struct Scanner {
    pub depth: usize,
    pub max_age: Duration,
}

impl Default for Scanner {
    fn default() -> Self {
        Self { depth: 4, max_age: Duration::from_secs(60) }
    }
}

/// All of its paths are real.
#[derive(Default)]
pub struct Found {
    pub hidden: BTreeSet<PathBuf>,
    /// Those that may hold secrets, the policy's `secret_files` among them.
    pub secret_files: BTreeSet<PathBuf>,
    pub repositories: Vec<Repository>,
}

/// The deep search of one directory. It blocks.
pub struct Search(Scanner, PathBuf, Vec<String>);

impl Scanner {
    /// The searches to run before [`Self::found`].
    pub fn due(self, rules: &Rules, policy: &Policy) -> Vec<Search> {
        let (names, mut searches) = (names(policy), searches());
        searches.retain(|_, (at, _)| at.elapsed() < self.max_age);
        // If a file is gone, its directory may have been moved.
        let holds = |dir: &Path| {
            let known = searches.get(&(dir.to_owned(), names.clone()));
            known.is_some_and(|(_, found)| found.iter().all(|file| file.symlink_metadata().is_ok()))
        };
        roots(rules, true)
            .into_iter()
            .filter(|dir| !holds(dir))
            .map(|dir| Search(self, dir.into(), names.clone()))
            .collect()
    }

    /// What the last searches found, and what the first level of each directory holds now.
    pub fn found(rules: &Rules, names: &[String]) -> Found {
        let mut paths = BTreeSet::new();
        for dir in roots(rules, false) {
            paths.extend(
                searches()
                    .get(&(dir.to_owned(), names.to_vec()))
                    .into_iter()
                    .flat_map(|(_, found)| found.clone()),
            );
            for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
                let is_dir = entry.file_type().is_ok_and(|kind| kind.is_dir()) && entry.file_name() != ".git";
                paths.insert(if is_dir { entry.path().join(".git") } else { entry.path() });
            }
        }
        let mut found =
            Found { repositories: rules.repository.iter().cloned().collect(), ..Found::default() };
        let real_file = |path: &Path| {
            path.canonicalize().ok().filter(|real| real.is_file() && rules.access(real) != Access::Hidden)
        };
        let listed =
            rules.secret_files.iter().filter(|file| rules.access(file) != Access::Hidden && file.is_file());
        found.secret_files.extend(listed.cloned());
        for path in &paths {
            if let Some(tree) = path.parent().filter(|_| path.ends_with(".git")) {
                found
                    .repositories
                    .extend(Repository::at(tree).filter(|other| Some(other) != rules.repository.as_ref()));
            } else if rules.hides_name(path) {
                found.hidden.extend(real_file(path));
            } else if rules.may_hold_secrets(path) {
                found.secret_files.extend(real_file(path));
            }
        }
        found.secret_files.retain(|file| !found.hidden.contains(file));
        found
    }
}

impl Search {
    /// Ignored directories are skipped. Ignored files are not, since a secret usually is one.
    pub fn run(self) -> Result<()> {
        let Self(scanner, dir, names) = self;
        let mut wanted = OverrideBuilder::new(&dir);
        for name in &names {
            wanted.add(name)?;
        }
        let wanted = wanted.add(".git")?.add("!**/.git/*")?.build()?;
        let mut walker = git::walker(&dir);
        walker.same_file_system(true).max_depth(Some(scanner.depth)).overrides(wanted);
        let is_wanted = |entry: &ignore::DirEntry| {
            entry.file_name() == ".git" || entry.file_type().is_some_and(|kind| !kind.is_dir())
        };
        let found = walker.build().flatten().filter(is_wanted).map(ignore::DirEntry::into_path).collect();
        searches().insert((dir, names), (Instant::now(), found));
        Ok(())
    }
}

fn searches() -> MutexGuard<'static, Searches> {
    SEARCHES.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn names(policy: &Policy) -> Vec<String> {
    [&policy.hidden_names[..], &policy.secret_names].concat()
}

/// The workspace, and the directories that the user has added to it. Of a cache or `/tmp`, which are too large,
/// only the first level is searched.
fn roots(rules: &Rules, is_deep: bool) -> BTreeSet<&Path> {
    let is_searched = |dir: &&Path| {
        let is_dotted = dir.iter().any(|part| part.as_encoded_bytes().starts_with(b"."));
        let is_project = !is_dotted || dir.join(".git").exists();
        dir.iter().count() > 2 && dir.is_dir() && (is_project || !is_deep)
    };
    let added = rules.granted.iter().map(PathBuf::as_path).filter(is_searched);
    [rules.cwd.as_path(), rules.tree()].into_iter().chain(added).collect()
}
