//! What the sandbox and the searches need to know of git.

pub mod config;

use std::{
    collections::BTreeMap,
    fs,
    io::{Read, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use ignore::{WalkBuilder, gitignore::GitignoreBuilder};

const MAX_PATH_BYTES: u64 = 4096;

/// git runs outside the sandbox here, so it is not looked for on `PATH`, where a command might put another.
const PROGRAMS: [&str; 4] =
    ["/usr/bin/git", "/usr/local/bin/git", "/bin/git", "/run/current-system/sw/bin/git"];

/// How deep the names of submodules are followed in `.git/modules`.
const MODULE_DEPTH: usize = 8;

/// All of its paths are real.
#[derive(Clone, Debug, PartialEq)]
pub struct Repository {
    /// The top of the work tree.
    pub tree: PathBuf,
    /// Where the objects, the refs and the config are. For a linked worktree or a submodule it is outside `tree`.
    pub common: PathBuf,
}

impl Repository {
    /// The repository that `dir` is a part of. A home that is kept in git does not count, and neither does
    /// a repository that ignores `dir`: the user would not think of either as the project.
    pub fn around(dir: &Path, home: Option<&Path>) -> Option<Self> {
        let tree = dir.ancestors().find(|above| above.join(".git").symlink_metadata().is_ok())?;
        let is_too_wide = tree.parent().is_none()
            || tree == Path::new("/tmp")
            || home.is_some_and(|home| home.starts_with(tree));
        (tree == dir || !(is_too_wide || is_ignored(tree, dir))).then(|| Self::at(tree))?
    }

    /// A command can rewrite a `.git` file, so it is believed only if the repository names this tree in turn.
    pub fn at(tree: &Path) -> Option<Self> {
        let (tree, link) = (tree.to_owned(), tree.join(".git"));
        if link.symlink_metadata().ok()?.is_dir() {
            return Some(Self { tree, common: link });
        }
        let own = named_in(&link, "gitdir:")?;
        let (common, is_mutual) = match own.parent().filter(|all| all.ends_with("worktrees")) {
            Some(all) => (all.parent()?.to_owned(), named_in(&own.join("gitdir"), "")? == link),
            None => {
                let named = own.join(config::plain_value(&own.join("config"), "worktree")?);
                (own, named.canonicalize().ok()? == tree)
            }
        };
        (is_mutual && common.join("HEAD").is_file()).then_some(Self { tree, common })
    }

    /// Whether the `.git` file of a tree leads to this directory.
    pub fn names(tree: &Path, git_dir: &Path) -> bool {
        named_in(&tree.join(".git"), "gitdir:").is_some_and(|named| named == git_dir)
    }

    /// `common`, and those of the submodules. Each has a config and hooks.
    pub fn git_dirs(&self) -> Vec<PathBuf> {
        let (mut found, mut open) = (vec![self.common.clone()], vec![(self.common.join("modules"), 0)]);
        while let Some((parent, depth)) = open.pop() {
            for dir in subdirectories(&parent).filter(|_| depth < MODULE_DEPTH) {
                let is_module = dir.join("HEAD").is_file();
                open.push((if is_module { dir.join("modules") } else { dir.clone() }, depth + 1));
                found.extend(is_module.then_some(dir));
            }
        }
        found
    }

    /// The directory that `core.hooksPath` names, if it is in the tree and no diff would show a change to it.
    pub fn ignored_hooks(&self) -> Option<PathBuf> {
        let named = config::plain_value(&self.common.join("config"), "hookspath")?;
        let dir = self.tree.join(dshd_sdk::home::expand_tilde(named.as_ref())).canonicalize().ok()?;
        let is_unseen = dir.starts_with(&self.common) || is_ignored(&self.tree, &dir.join("pre-commit"));
        (is_unseen && dir.starts_with(&self.tree) && dir != self.common.join("hooks")).then_some(dir)
    }
}

pub fn subdirectories(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path())
}

/// By the nearest ignore file that says anything of the path.
fn is_ignored(tree: &Path, path: &Path) -> bool {
    let dirs = path.ancestors().skip(1).take_while(|dir| dir.starts_with(tree));
    let files = dirs.map(|dir| (dir, dir.join(".gitignore"))).chain([(tree, tree.join(".git/info/exclude"))]);
    let verdict = |(dir, file): (&Path, PathBuf)| {
        let mut builder = GitignoreBuilder::new(dir);
        // A line that is no pattern is passed over, as git does.
        builder.add(Some(file).filter(|file| file.is_file())?);
        let rules = builder.build().ok()?;
        let matched = rules.matched_path_or_any_parents(path, path.is_dir());
        (!matched.is_none()).then(|| matched.is_ignore())
    };
    files.into_iter().find_map(verdict).unwrap_or_default()
}

/// The real path that a file holds after `prefix`.
fn named_in(file: &Path, prefix: &str) -> Option<PathBuf> {
    file.symlink_metadata().ok().filter(|found| found.is_file() && found.len() < MAX_PATH_BYTES)?;
    file.parent()?.join(fs::read_to_string(file).ok()?.strip_prefix(prefix)?.trim()).canonicalize().ok()
}

/// A file as `HEAD` has it, up to `max_bytes`. Empty if git does not track it.
pub fn committed(file: &Path, max_bytes: u64) -> Vec<u8> {
    let read = || {
        let dir = file.parent().filter(|dir| is_in_repository(dir))?;
        let name = format!("HEAD:./{}", file.file_name()?.to_str()?);
        let mut git = git()?;
        git.args(["-c", "safe.directory=*", "cat-file", "blob", &name]);
        let mut child = git.current_dir(dir).stdin(Stdio::null()).spawn().ok()?;
        let mut text = Vec::new();
        let read = child.stdout.take()?.take(max_bytes).read_to_end(&mut text);
        // On the far side of a remote world, the reaper of commands may have been first.
        _ = child.wait();
        read.ok().map(|_| text)
    };
    read().unwrap_or_default()
}

/// The files that `HEAD` has at or beneath these paths of a work tree, each with whether it has the same bytes now.
/// `None` if git cannot be run.
pub fn tracked(tree: &Path, paths: &[PathBuf]) -> Option<BTreeMap<PathBuf, bool>> {
    let run = |arguments: &[&str], input: &str| {
        let mut git = git()?;
        git.args(["-c", "safe.directory=*", "-c", "core.fsmonitor=false"]).args(arguments).current_dir(tree);
        let mut child = git.spawn().ok()?;
        let (mut stdin, mut stdout, mut printed) = (child.stdin.take()?, child.stdout.take()?, Vec::new());
        let read = std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input.as_bytes()));
            stdout.read_to_end(&mut printed)
        });
        // The reaper of commands may have been first, so the exit status is not to be had.
        _ = child.wait();
        read.ok().map(|_| String::from_utf8_lossy(&printed).into_owned())
    };
    let mut arguments = vec!["--literal-pathspecs", "ls-tree", "-r", "-z", "HEAD", "--"];
    arguments.extend(paths.iter().filter_map(|path| path.strip_prefix(tree).ok()?.to_str()));
    let listed = run(&arguments, "")?;
    let blobs = listed.split('\0').filter_map(|line| line.split_once(" blob ")?.1.split_once('\t'));
    let (plain, others): (Vec<_>, Vec<_>) = blobs.partition(|(_, name)| {
        let is_file = tree.join(name).symlink_metadata().is_ok_and(|found| found.is_file());
        is_file && !name.contains(['\n', '\r', '"'])
    });
    let names: String = plain.iter().flat_map(|(_, name)| [*name, "\n"]).collect();
    let hashes = run(&["hash-object", "--no-filters", "--stdin-paths"], &names)?;
    let mut hashes = hashes.lines();
    Some(
        plain
            .iter()
            .chain(&others)
            .map(|(hash, name)| (tree.join(name), hashes.next() == Some(*hash)))
            .collect(),
    )
}

fn git() -> Option<Command> {
    let mut git = Command::new(PROGRAMS.into_iter().find(|program| Path::new(program).is_file())?);
    git.env_clear().env("GIT_CONFIG_NOSYSTEM", "1").current_dir("/");
    // With no protocol allowed, a partial clone cannot start a program of its config to fetch an object.
    git.env("GIT_ALLOW_PROTOCOL", "");
    git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    Some(git)
}

/// What git prints, if it succeeds.
fn output(arguments: &[&str], input: &[u8]) -> Option<Vec<u8>> {
    let mut child = git()?.args(arguments).spawn().ok()?;
    let mut stdin = child.stdin.take()?;
    std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().ok().filter(|ran| ran.status.success()).map(|ran| ran.stdout)
    })
}

fn is_in_repository(dir: &Path) -> bool {
    dir.ancestors().any(|dir| dir.join(".git").exists())
}

/// It sees dot files, and honours `.gitignore` also outside a repository. Within one it honours none
/// from above, such as the `*` of a home directory that is kept in git.
pub fn walker(root: &Path) -> WalkBuilder {
    let mut walker = WalkBuilder::new(root);
    walker.hidden(false).require_git(is_in_repository(root)).current_dir(root);
    walker
}
