//! git, with the user's logins and with no hook, submodule or remote helper.

use std::{fs, path::Path, process::Command};

use dshd_sdk::{Error, Result};

use crate::{Format, Record, Source, checked_path, fetch::run};

/// Set by git for its hooks. They would point these commands at the user's own repository.
const REPOSITORY_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"];

/// Gives the commit. Of a large repository it fetches only `folder`, if the server can do that.
pub(crate) fn check_out(url: &str, rev: Option<&str>, folder: &str, to: &Path) -> Result<String> {
    let folder = checked_path(folder)?;
    let is_part = folder != Path::new("") && folder.extension().is_none_or(|it| it != "json");
    let clone = |depth: &[&str]| {
        let mut clone = git();
        clone.args(["clone", "--quiet", "--no-checkout", "--template=", "--origin=origin"]).args(depth);
        run("git clone", clone.args(is_part.then_some("--filter=blob:none")).args(["--", url]).arg(to))
    };
    match clone(&["--depth=1"]) {
        // A plain web server cannot leave out the history.
        Err(error) if error.message.contains("shallow") => clone(&[]),
        outcome => outcome,
    }?;
    let within = |args: &[&str]| run(&format!("git {}", args[0]), git().current_dir(to).args(args));
    let commit_of = |name: &str| within(&["rev-parse", "--verify", &format!("{name}^{{commit}}")]);
    let is_hex = |rev: &str| rev.len() >= 7 && rev.bytes().all(|byte| byte.is_ascii_hexdigit());
    let commit = match rev {
        None => commit_of("HEAD").map_err(|_| Error::failed("it has no default branch; add `#BRANCH`"))?,
        Some(rev) => match within(&["fetch", "--quiet", "--depth=1", "--", "origin", rev]) {
            Ok(_) => commit_of("FETCH_HEAD")?,
            // Some servers give a commit only as part of a branch, and none does for a short id.
            Err(_) => {
                let all = ["--quiet", "--tags", "origin", "+refs/heads/*:refs/remotes/origin/*"];
                let depth = to.join(".git/shallow").exists().then_some("--unshallow");
                within(&["fetch"].into_iter().chain(depth).chain(all).collect::<Vec<_>>())?;
                let found = commit_of(rev).or_else(|_| commit_of(&format!("origin/{rev}")));
                found.map_err(|_| Error::failed(format!("it has no branch, tag or commit `{rev}`")))?
            }
        },
    };
    if rev.is_some_and(|rev| is_hex(rev) && rev.len() >= 40 && !commit.eq_ignore_ascii_case(rev)) {
        return Err(Error::failed(format!(
            "the server gave the commit {commit} in place of the one asked for"
        )));
    }
    // An old git checks out everything.
    let is_sparse = is_part && within(&["sparse-checkout", "set", "--", &folder.to_string_lossy()]).is_ok();
    within(&["checkout", "--quiet", "--detach", &commit])?;
    if is_sparse && has_link(&to.join(folder)) {
        within(&["sparse-checkout", "disable"])?;
    }
    Ok(commit)
}

/// The names of a repository's tags.
pub fn tags(url: &str) -> Result<Vec<String>> {
    Source::Git { url: url.into(), rev: None, folder: None }.check()?;
    let listed =
        run("git ls-remote", git().args(["ls-remote", "--tags", "--refs", "--", url]).current_dir("/"))?;
    Ok(listed.lines().filter_map(|line| Some(line.split_once("refs/tags/")?.1.to_owned())).collect())
}

/// What a clone of one of dshd's own was made from. `folder` is from the home. It is an error if an update would
/// take the place of the user's own work.
pub fn record_of_clone(home: &Path, folder: &Path) -> Result<Record> {
    let path = home.join(folder);
    let within = |args: &[&str]| run(&format!("git {}", args[0]), git().current_dir(&path).args(args));
    let own_work = |what: &str| Error::failed(format!("{} {what}; update it with git", path.display()));
    // A build may have written to the lock files.
    let edits =
        ["status", "--porcelain", "--untracked-files=no", "--", ":!package-lock.json", ":!Cargo.lock"];
    let upstream = within(&["rev-parse", "--abbrev-ref", "@{upstream}"]).unwrap_or_default();
    let branch = upstream.strip_prefix("origin/").ok_or_else(|| own_work("follows no branch of `origin`"))?;
    if !within(&edits)?.is_empty() || within(&["rev-list", "--count", "@{upstream}..HEAD"])? != "0" {
        return Err(own_work("has changes of your own"));
    }
    let is_default = within(&["rev-parse", "--abbrev-ref", "origin/HEAD"]).is_ok_and(|it| it == upstream);
    let (url, rev) = (within(&["config", "remote.origin.url"])?, (!is_default).then(|| branch.to_owned()));
    Ok(Record {
        format: Format::Dshd,
        folder: folder.to_owned(),
        source: Some(Source::Git { url, rev, folder: None }),
        marketplace: None,
        entry: Default::default(),
        version: None,
        pin: format!("commit {}", within(&["rev-parse", "HEAD"])?),
        digest: String::new(),
        is_dependency: false,
    })
}

fn git() -> Command {
    let mut git = Command::new("git");
    for setting in ["core.hooksPath=/dev/null", "core.fsmonitor=false", "submodule.recurse=false"] {
        git.args(["-c", setting]);
    }
    // A script with CRLF does not run, and nothing may go on in the background in a folder that is soon deleted.
    git.args(["-c", "core.autocrlf=false", "-c", "maintenance.auto=false"]);
    git.env("GIT_ALLOW_PROTOCOL", "file:git:http:https:ssh").env("GIT_LFS_SKIP_SMUDGE", "1");
    REPOSITORY_VARIABLES.iter().for_each(|name| _ = git.env_remove(name));
    git
}

/// Its target may be in a part that is not checked out.
fn has_link(path: &Path) -> bool {
    path.is_symlink() || fs::read_dir(path).into_iter().flatten().flatten().any(|item| has_link(&item.path()))
}
