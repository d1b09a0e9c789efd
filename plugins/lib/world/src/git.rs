//! What the sandbox and the searches need to know of git.

use std::{
    fs,
    path::{Path, PathBuf},
};

use ignore::WalkBuilder;

/// What a commit changes in the repository that worktrees share. Its config and hooks are not among them.
const SHARED: [&str; 5] = ["objects", "refs", "logs", "lfs", "rr-cache"];

const MAX_PATH_BYTES: u64 = 4096;

/// If `dir` is a linked worktree, the directories outside it that a commit writes to.
///
/// A command can rewrite `.git`, so it is believed only if a repository names this worktree in turn.
pub fn worktree_roots(dir: &Path) -> Option<Vec<PathBuf>> {
    let link = dir.join(".git");
    let own = named_in(&link, "gitdir:")?;
    let repository = own.parent().filter(|all| all.ends_with("worktrees"))?.parent()?;
    let is_mutual = repository.join("HEAD").is_file() && named_in(&own.join("gitdir"), "")? == link;
    is_mutual.then(|| SHARED.iter().map(|part| repository.join(part)).chain([own.clone()]).collect())
}

/// The real path that a file holds after `prefix`.
fn named_in(file: &Path, prefix: &str) -> Option<PathBuf> {
    file.symlink_metadata().ok().filter(|found| found.is_file() && found.len() < MAX_PATH_BYTES)?;
    file.parent()?.join(fs::read_to_string(file).ok()?.strip_prefix(prefix)?.trim()).canonicalize().ok()
}

/// It sees dot files, and honours `.gitignore` also outside a repository. Within one it honours none
/// from above, such as the `*` of a home directory that is kept in git.
pub fn walker(root: &Path) -> WalkBuilder {
    let mut walker = WalkBuilder::new(root);
    walker.hidden(false).require_git(root.ancestors().any(|dir| dir.join(".git").exists())).current_dir(root);
    walker
}
