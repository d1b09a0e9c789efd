//! What the words after `/review` mean.

use dshd_sdk::{Error, Result, did_you_mean};

use crate::git::Git;

const UNCOMMITTED: &str = "uncommitted";

/// The branches that others start from, if the remote does not name its own.
const TRUNKS: [&str; 4] = ["main", "master", "origin/main", "origin/master"];

pub struct Target {
    /// Such as `the uncommitted changes`.
    pub title: String,
    pub change: Change,
}

pub enum Change {
    WorkingTree,
    /// The ids of two commits. The first commit of all has no base.
    Commits {
        base: Option<String>,
        tip: String,
    },
    /// The user's words say what to review.
    Described,
}

impl Target {
    pub fn described() -> Self {
        Self { title: "what you described".to_owned(), change: Change::Described }
    }

    /// The target that the first word names, and the words that are left for the reviewer.
    pub async fn of<'a>(git: &Git<'_>, arguments: &'a str) -> Result<(Self, &'a str)> {
        let (first, rest) = arguments.split_once(char::is_whitespace).unwrap_or((arguments, ""));
        // git would take it for an option. Dashes alone start a list or a diff that was piped in.
        if first.starts_with('-') {
            return match first.trim_start_matches('-') {
                "" if !rest.is_empty() => Ok((Self::described(), arguments)),
                name => Err(Error::invalid(format!(
                    "`/review` takes no options, and no name that starts with a dash{}",
                    nearest(git, name).await?
                ))),
            };
        }
        if ["", UNCOMMITTED].contains(&first) {
            let title = "the uncommitted changes".to_owned();
            return Ok((Self { title, change: Change::WorkingTree }, rest.trim()));
        }
        if let Some(target) = Self::named(git, first).await? {
            return Ok((target, rest.trim()));
        }
        if rest.is_empty() && !is_path(git, first).await? {
            let hint = nearest(git, first).await?;
            // A language without spaces makes a whole sentence one word.
            if first.is_ascii() || !hint.is_empty() {
                return Err(unknown(first, &hint));
            }
        }
        Ok((Self::described(), arguments))
    }

    async fn named(git: &Git<'_>, name: &str) -> Result<Option<Self>> {
        if let Some((from, to)) = name.split_once("...").or(name.split_once(".."))
            && !from.is_empty()
            && !to.starts_with('-')
            && git.commit(from).await?.is_some()
        {
            return Self::since(git, from, if to.is_empty() { "HEAD" } else { to }).await.map(Some);
        }
        let Some(id) = git.commit(name).await? else { return Ok(None) };
        let full = git.ask(&["rev-parse", "--symbolic-full-name", name]).await?.unwrap_or_default();
        let is_branch = full.starts_with("refs/heads/") || full.starts_with("refs/remotes/");
        match is_branch && !["HEAD", "@"].contains(&name) {
            true => Self::branch(git, name, &id).await.map(Some),
            false => Self::commit(git, id).await.map(Some),
        }
    }

    async fn commit(git: &Git<'_>, tip: String) -> Result<Self> {
        let base = git.commit(&format!("{tip}^")).await?;
        if base.is_none() && is_shallow(git).await? {
            return Err(Error::failed(
                "this shallow clone lacks the commit's parent; run `git fetch --deepen=1`",
            ));
        }
        let summary = git.ask(&["log", "-1", "--no-show-signature", "--format=%h (%s)", &tip, "--"]).await?;
        Ok(Self {
            title: format!("commit {}", summary.unwrap_or_default()),
            change: Change::Commits { base, tip },
        })
    }

    /// People name either the branch that has the work, or the one that their work started from.
    async fn branch(git: &Git<'_>, name: &str, id: &str) -> Result<Self> {
        let current =
            git.ask(&["symbolic-ref", "--quiet", "--short", "HEAD"]).await?.unwrap_or_else(|| "HEAD".into());
        let trunk = trunk(git).await?;
        let local = |name: &str| name.trim_start_matches("origin/").to_owned();
        let is_trunk = trunk.as_deref().is_some_and(|trunk| local(trunk) == local(name));
        if name == current {
            let upstream = git.ask(&["rev-parse", "--abbrev-ref", "@{upstream}"]).await?;
            let base = trunk.filter(|_| !is_trunk).or(upstream).ok_or_else(|| {
                Error::invalid(format!(
                    "there is no branch to compare `{name}` with; name one, as in `/review BASE..{name}`"
                ))
            })?;
            return Self::since(git, &base, name).await;
        }
        let is_behind = git.ask(&["merge-base", id, "HEAD"]).await?.is_some_and(|base| base == id);
        match is_trunk || is_behind {
            true => Self::since(git, name, &current).await,
            false => Self::since(git, trunk.as_ref().unwrap_or(&current), name).await,
        }
    }

    /// What `to` has gained since it left `from`.
    async fn since(git: &Git<'_>, from: &str, to: &str) -> Result<Self> {
        let id = async |name: &str| match git.commit(name).await? {
            Some(id) => Ok(id),
            None => Err(unknown(name, &nearest(git, name).await?)),
        };
        let (start, tip) = (id(from).await?, id(to).await?);
        let Some(base) = git.ask(&["merge-base", &start, &tip]).await? else {
            let remedy = if is_shallow(git).await? {
                " in this shallow clone; run `git fetch --unshallow`"
            } else {
                ""
            };
            return Err(Error::failed(format!("`{from}` and `{to}` have no commit in common{remedy}")));
        };
        let title = format!("the commits of {to} since it left {from}");
        Ok(Self { title, change: Change::Commits { base: Some(base), tip } })
    }
}

async fn trunk(git: &Git<'_>) -> Result<Option<String>> {
    let named = git.ask(&["symbolic-ref", "--quiet", "--short", "refs/remotes/origin/HEAD"]).await?;
    for name in named.as_deref().into_iter().chain(TRUNKS) {
        if git.commit(name).await?.is_some() {
            return Ok(Some(name.to_owned()));
        }
    }
    Ok(None)
}

async fn is_shallow(git: &Git<'_>) -> Result<bool> {
    Ok(git.ask(&["rev-parse", "--is-shallow-repository"]).await?.is_some_and(|answer| answer == "true"))
}

/// Whether the word names files, from the session's directory. It may be a mention, as in `@src`.
async fn is_path(git: &Git<'_>, word: &str) -> Result<bool> {
    let (here, path) = (Git { cx: git.cx, root: None }, word.strip_prefix('@').unwrap_or(word));
    Ok(here.ask(&["ls-files", "--cached", "--others", "--exclude-standard", "--", path]).await?.is_some())
}

async fn nearest(git: &Git<'_>, name: &str) -> Result<String> {
    let refs = git
        .ask(&["for-each-ref", "--format=%(refname:short)", "refs/heads", "refs/remotes", "refs/tags"])
        .await?;
    let ids = git.ask(&["log", "-200", "--no-show-signature", "--format=%h"]).await?;
    let known =
        || [UNCOMMITTED, "HEAD"].into_iter().chain(refs.iter().chain(&ids).flat_map(|list| list.lines()));
    // A checkout in CI has `origin/main`, and no `main`.
    Ok(match known().find(|known| known.strip_suffix(name).is_some_and(|start| start.ends_with('/'))) {
        Some(longer) => did_you_mean(longer, [longer]),
        None => did_you_mean(name, known()),
    })
}

fn unknown(name: &str, hint: &str) -> Error {
    let hint = match hint {
        "" => format!("; to have the reviewer look for something, write `/review {UNCOMMITTED} {name}`"),
        hint => hint.to_owned(),
    };
    Error::invalid(format!("there is no commit, branch or file `{name}`{hint}"))
}
