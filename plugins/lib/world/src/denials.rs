//! The paths that a policy denies by pattern. The file tools try each path. The kernel knows only paths, so for
//! commands the patterns are first looked for on the disk.

use std::{
    collections::{BTreeSet, HashMap},
    fs,
    path::{Path, PathBuf},
    sync::{LazyLock, Mutex, PoisonError},
    time::{Duration, Instant},
};

use dshd_path_patterns::PathPatterns;
use dshd_sdk::{
    api::sandbox::{Denial, HoldsFor, Policy},
    home::expand_tilde,
};

use crate::{
    git,
    resolve::Resolver,
    rules::{Access, Rules, is_in_any},
    scan::Scanner,
};

/// Each path costs a mount. Past this many, those nearest the root are covered.
const MAX_COVERS: usize = 500;

/// No program runs without these.
const SYSTEM: [&str; 8] = ["/bin", "/dev", "/lib", "/lib64", "/proc", "/sbin", "/sys", "/usr"];

/// By a description of the search.
type Searches = HashMap<String, (Instant, Vec<PathBuf>)>;

static SEARCHES: LazyLock<Mutex<Searches>> = LazyLock::new(Mutex::default);

#[derive(Default)]
pub struct Denials(Vec<(PathPatterns, Denial)>);

/// A real path that exists, and what is left of a command's access to it.
pub struct Denied {
    pub path: PathBuf,
    pub access: Access,
    /// Only the sandbox of commands enforces its denial, so no command may run without that.
    pub is_required: bool,
}

impl Denials {
    pub fn new(denials: &[Denial], cwd: &Path, resolver: &mut Resolver) -> Self {
        let mut locate = |path: &str| {
            Vec::from_iter(resolver.resolve(&cwd.join(expand_tilde(path.as_ref()))).map(|found| found.real))
        };
        // A search tries each file on each list, so those that differ only in what they name become one.
        let mut merged: Vec<(Vec<String>, Denial)> = Vec::new();
        for denial in denials {
            let mut named = denial.patterns.clone();
            let patterns = named.split_off(named.iter().take_while(|it| !it.starts_with('!')).count());
            let rest = Denial { patterns, ..*denial };
            match merged.iter_mut().find(|(_, other)| *other == rest) {
                Some((all, _)) => all.extend(named),
                None => merged.push((named, rest)),
            }
        }
        let compile = |(named, mut denial): (Vec<String>, Denial)| {
            denial.patterns.splice(..0, named);
            (PathPatterns::new(&denial.patterns, true, &mut locate), denial)
        };
        Self(merged.into_iter().map(compile).collect())
    }

    /// Whether the file tools may not do that at a real path.
    pub fn forbid(&self, real: &Path, wanted: Access) -> bool {
        self.for_file_tools(wanted).any(|patterns| patterns.covers(real, real.is_dir()))
    }

    /// The same for what a search finds in a directory that it may read.
    pub fn hide_entry(&self, real: &Path, is_dir: bool) -> bool {
        self.for_file_tools(Access::Read).any(|patterns| patterns.names(real, is_dir))
    }

    fn for_file_tools(&self, wanted: Access) -> impl Iterator<Item = &PathPatterns> {
        let holds = move |denial: &Denial| {
            denial.holds_for != HoldsFor::Commands && (wanted == Access::Write || !denial.allows_reading)
        };
        self.0.iter().filter(move |(_, denial)| holds(denial)).map(|(patterns, _)| patterns)
    }

    fn for_commands(&self) -> impl Iterator<Item = &(PathPatterns, Denial)> {
        self.0.iter().filter(|(_, denial)| denial.holds_for != HoldsFor::FileTools)
    }
}

pub fn bind_commands(policy: &Policy) -> bool {
    policy.denials.iter().any(|denial| denial.holds_for != HoldsFor::FileTools)
}

/// The policy, with these among its plain paths. So an exception can open one, and a refusal is explained.
pub fn added_to<'a>(policy: &Policy, denied: impl Iterator<Item = &'a Denied>) -> Policy {
    let mut policy = policy.clone();
    for Denied { path, access, .. } in denied {
        let list = if *access == Access::Hidden { &mut policy.hidden } else { &mut policy.read_only };
        list.push(path.to_string_lossy().into_owned());
    }
    policy
}

/// It blocks.
pub fn find(rules: &Rules, scanner: Scanner) -> Vec<Denied> {
    let (mut hidden, mut read_only, mut required) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
    for path in candidates(rules, scanner) {
        let (Ok(real), is_dir) = (path.canonicalize(), path.is_dir()) else { continue };
        // `../**` names the directory above the workspace, and not the workspace.
        let tried = if rules.cwd.starts_with(&real) { &rules.cwd } else { &path };
        for (_, denial) in rules.denials.for_commands().filter(|(patterns, _)| patterns.covers(tried, is_dir))
        {
            required.extend((denial.holds_for == HoldsFor::Commands).then(|| real.clone()));
            let paths = if denial.allows_reading { &mut read_only } else { &mut hidden };
            paths.insert(real.clone());
        }
    }
    let temp = rules.temp.iter().map(|temp| &temp.dir);
    let needed: Vec<&PathBuf> = temp.clone().chain([&rules.cwd]).chain(&rules.home).collect();
    hidden.retain(|path| {
        // These have placeholders, and git or a shell fails if it cannot open them.
        let has_placeholders =
            rules.secret_files.contains(path) || (rules.reveals_secrets && rules.may_hold_secrets(path));
        path.iter().count() > 2
            && !is_in_any(path, &SYSTEM)
            && !needed.iter().any(|dir| dir.starts_with(path))
            && rules.access(path) != Access::Hidden
            && !has_placeholders
    });
    let hidden = without_committed(rules, &outermost(hidden), scanner.max_age);
    // For a hidden path, being read-only would be more than it has now.
    let is_writable = |path: &PathBuf| {
        rules.access(path) == Access::Write
            || (rules.cwd.starts_with(path) && rules.access(path) == Access::Read)
    };
    read_only.retain(|path| {
        is_writable(path) && !is_in_any(path, &hidden) && !temp.clone().any(|dir| dir.starts_with(path))
    });
    let all = [(hidden, Access::Hidden), (outermost(read_only), Access::Read)].into_iter();
    let all = all.flat_map(|(paths, access)| paths.into_iter().map(move |path| (path, access)));
    let mut all: Vec<_> =
        all.map(|(path, access)| Denied { is_required: is_in_any(&path, &required), path, access }).collect();
    all.sort_by_key(|denied| (denied.access, denied.path.iter().count()));
    all.truncate(MAX_COVERS);
    all
}

/// The first level where a pattern starts is listed each time, and deeper ones as often as [`Scanner`] does.
fn candidates(rules: &Rules, scanner: Scanner) -> BTreeSet<PathBuf> {
    let (mut found, mut listed, mut walked) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for start in rules.denials.for_commands().flat_map(|(patterns, _)| patterns.starts()) {
        let depth = start.depth.unwrap_or(scanner.depth);
        let workspace =
            [rules.tree(), &rules.cwd].into_iter().filter(|dir| depth > 1 && dir.starts_with(start.path));
        // A walk of the whole home would take too long.
        let is_too_wide = rules.home.iter().chain([&rules.cwd]).any(|dir| dir.starts_with(start.path));
        match depth {
            0 => _ = found.insert(start.path.to_owned()),
            _ => listed.extend(workspace.clone().chain([start.path])),
        }
        walked.extend(workspace.chain((depth > 1 && !is_too_wide).then_some(start.path)));
    }
    let named_in = |dir: &Path| {
        let entries = fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| {
            (entry.path(), entry.file_type().is_ok_and(|kind| kind.is_dir() || kind.is_symlink()))
        });
        let named =
            entries.filter(|(path, is_dir)| rules.denials.for_commands().any(|it| it.0.names(path, *is_dir)));
        named.map(|(path, _)| path).collect::<Vec<_>>()
    };
    found.extend(listed.into_iter().flat_map(named_in));
    let patterns: Vec<_> = rules.denials.for_commands().map(|(_, denial)| &denial.patterns).collect();
    for dir in walked {
        found.extend(remembered(format!("{:?}", (dir, &rules.cwd, &patterns)), scanner.max_age, || {
            // Ignored directories are not entered, but are seen in the one above them, as ignored files are.
            let mut walker = git::walker(dir);
            walker.same_file_system(true).max_depth(Some(scanner.depth.saturating_sub(1)));
            walker.filter_entry(|it| {
                it.file_type().is_some_and(|kind| kind.is_dir()) && it.file_name() != ".git"
            });
            walker.build().flatten().flat_map(|entry| named_in(entry.path())).collect()
        }));
    }
    found
}

/// A file that is as `HEAD` has it stays: `git show` gives it anyway, and git would take a hidden directory for
/// deleted, and commit that. So a directory with tracked files gives way to what is in it.
fn without_committed(rules: &Rules, paths: &[PathBuf], max_age: Duration) -> Vec<PathBuf> {
    let tree = rules.repository.as_ref().map(|repository| &repository.tree);
    let (inside, mut hidden): (Vec<_>, Vec<_>) =
        paths.iter().cloned().partition(|path| tree.is_some_and(|tree| path.starts_with(tree)));
    let Some(tree) = tree.filter(|_| !inside.is_empty()) else { return hidden };
    let changed: Vec<_> =
        inside.iter().map(|path| path.metadata().and_then(|it| it.modified()).ok()).collect();
    hidden.extend(remembered(format!("{:?}", (&inside, changed)), max_age, || {
        let (tracked, mut pending, mut kept) = (git::tracked(tree, &inside), inside.clone(), Vec::new());
        while let Some(path) = pending.pop() {
            let first = tracked
                .as_ref()
                .map(|all| all.range(path.clone()..).next().filter(|(file, _)| file.starts_with(&path)));
            match first {
                _ if path.is_symlink() => {}
                Some(Some((file, true))) if *file == path => {}
                // If git cannot tell, any directory may have tracked files.
                None | Some(Some(_)) if path.is_dir() => {
                    pending
                        .extend(fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path()));
                }
                _ => kept.push(path),
            }
        }
        kept
    }));
    hidden
}

fn outermost(paths: BTreeSet<PathBuf>) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(paths);
    paths.dedup_by(|later, earlier| later.starts_with(earlier));
    paths
}

fn remembered(key: String, max_age: Duration, search: impl FnOnce() -> Vec<PathBuf>) -> Vec<PathBuf> {
    let searches = || SEARCHES.lock().unwrap_or_else(PoisonError::into_inner);
    searches().retain(|_, (at, _)| at.elapsed() < max_age);
    let known = searches().get(&key).map(|(_, found)| found.clone());
    // If a file is gone, its directory may have been moved.
    known.filter(|found| found.iter().all(|path| path.symlink_metadata().is_ok())).unwrap_or_else(|| {
        let found = search();
        searches().insert(key, (Instant::now(), found.clone()));
        found
    })
}
