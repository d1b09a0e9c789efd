//! What a candidate would really destroy, in words that follow "would".

use std::path::{Component, Path};

use dshd_sdk::{Error, Result, api::fs::Stat};

use crate::{
    hazard::Hazard,
    line::{Candidate, Earlier},
    probe::{Repository, World},
};

/// How many of a list's items are named, and how much of each.
pub const NAMED: usize = 3;
const NAME_CHARS: usize = 80;

pub type Loss = Result<Option<String>>;

pub async fn of(world: &World<'_>, Candidate { place, hazard, earlier, .. }: &Candidate) -> Loss {
    let mut dir = place.dir.as_deref();
    if let Some((entered, fallback)) = dir.zip(place.fallback.as_deref())
        && world.cx.call(Stat { paths: vec![entered.to_string_lossy().into_owned()] }).await?[..]
            .iter()
            .all(Option::is_none)
        && !entered.starts_with("/tmp")
    {
        dir = Some(fallback);
    }
    if let Hazard::Removal(removal) = hazard {
        return removal.loss(world, dir).await;
    }
    let repository = match dir {
        Some(dir) => world.repository(dir, &place.options).await?,
        None => None,
    };
    let repository = match (repository, hazard) {
        (repository, Hazard::Push { remote, refspecs, is_mirror }) => {
            return push(repository.as_ref(), remote.as_deref(), refspecs, *is_mirror).await;
        }
        (Some(repository), _) => repository,
        (None, _) if dir.is_none() && hazard.is_plain() => {
            return Err(Error::failed("its repository is known only when it runs"));
        }
        (None, _) => return Ok(None),
    };
    let loss = local(world, &repository, hazard, earlier).await?;
    Ok(if loss.is_some() && repository.is_scratch().await? { None } else { loss })
}

async fn local(world: &World<'_>, repository: &Repository<'_>, hazard: &Hazard, earlier: &Earlier) -> Loss {
    match hazard {
        Hazard::Changes { .. } if earlier.saved_changes => Ok(None),
        Hazard::Changes { paths, staged, may_be_revision } => {
            let revision =
                paths.first().filter(|_| *may_be_revision).map(|first| format!("{first}^{{tree}}"));
            let is_revision = match revision {
                Some(name) => repository.query(&["rev-parse", "--verify", "--quiet", &name]).await?.is_some(),
                None => false,
            };
            let paths = &paths[usize::from(is_revision)..];
            if is_revision && paths.is_empty() {
                return Ok(None);
            }
            let mut lost = repository.changes(paths, *staged || is_revision, false).await?;
            lost.retain(|file| !names(repository, paths, Path::new(file)));
            Ok(discarded(&lost))
        }
        Hazard::Clean { options, paths } => clean(repository, options, paths, earlier).await,
        Hazard::Stash(which) => stash(repository, which.as_deref(), earlier).await,
        Hazard::Delete(names) => {
            let current = current_branch(repository, earlier).await?;
            let all = repository.git(&["for-each-ref", "--format=%(refname)", "refs/heads"], &[]).await?;
            let others =
                || all.lines().filter(|name| Some(*name) != current.as_deref()).map(str::to_owned).collect();
            let mut going: Vec<String> = names.clone().unwrap_or_else(others);
            going
                .iter_mut()
                .filter(|name| *name == "HEAD")
                .for_each(|name| *name = current.clone().unwrap_or_default());
            going.retain(|name| {
                name.starts_with("refs/") && !earlier.merged.iter().any(|it| it == short(name))
            });
            for name in &going {
                let base = current.as_deref().filter(|current| !going.iter().any(|name| name == current));
                if let Some(lost) = unique(repository, name, &going, base).await? {
                    return Ok(Some(format!(
                        "{}delete {} with {lost}",
                        if names.is_none() { "perhaps " } else { "" },
                        short(name)
                    )));
                }
            }
            Ok(None)
        }
        Hazard::Move { name, to } => {
            let current = current_branch(repository, earlier).await?;
            let name = match &current {
                _ if name != "HEAD" => name,
                Some(current) if !earlier.backed_up => current,
                _ => return Ok(None),
            };
            let to = match (to.strip_prefix("HEAD"), &earlier.head) {
                (Some(rest), Some(head)) => format!("{head}{rest}"),
                _ => to.clone(),
            };
            let lost = unique(repository, name, std::slice::from_ref(name), Some(&to)).await?;
            Ok(lost.map(|lost| format!("take from {} {lost}", short(name))))
        }
        Hazard::WorkTree(path) => {
            let dir = repository.top.clone().unwrap_or_default().join(&repository.prefix).join(path);
            let listed = repository.git(&["worktree", "list", "--porcelain"], &[]).await?;
            // Git also takes the end of a work tree's path for it.
            let mut all =
                listed.lines().filter_map(|line| line.strip_prefix("worktree ")).skip(1).map(Path::new);
            let dir = all.find(|tree| tree.ends_with(path)).map_or(dir, Path::to_owned);
            match world.repository(&dir, &[]).await?.filter(|tree| tree.prefix.as_os_str().is_empty()) {
                Some(tree) => Ok(discarded(&tree.changes(&[], true, true).await?)),
                None => Ok(None),
            }
        }
        Hazard::Reflogs => {
            let lost = repository
                .commits(&["--reflog", "--not", "--branches", "--tags", "--remotes"].map(String::from))
                .await?;
            Ok(listed(&lost, "commit", "commits")
                .map(|lost| format!("expire the reflog, the only way back to {lost}")))
        }
        Hazard::Unreachable => Ok(Some(
            "delete for good every commit that no ref or reflog leads to, such as a dropped stash".into(),
        )),
        Hazard::Rewrite => {
            let count = repository.git(&["rev-list", "--count", "--all"], &[]).await?;
            Ok(Some(format!("rewrite the repository's history, up to {} commits", count.trim())))
        }
        Hazard::Push { .. } | Hazard::Removal(_) => Ok(None),
    }
}

async fn current_branch(repository: &Repository<'_>, earlier: &Earlier) -> Result<Option<String>> {
    match &earlier.head {
        Some(name) => Ok(Some(format!("refs/heads/{name}"))),
        None => repository.query(&["symbolic-ref", "--quiet", "HEAD"]).await,
    }
}

/// The commits of a ref that nothing has but the refs that are `going`. Work that was rebased or squashed into
/// `base` is not lost.
async fn unique(repository: &Repository<'_>, name: &str, going: &[String], base: Option<&str>) -> Loss {
    let mut revisions = vec![name.to_owned()];
    revisions.extend(base.map(|base| format!("^{base}")));
    revisions.extend(["--not".into(), "--exclude=refs/stash".into()]);
    revisions.extend(going.iter().map(|name| format!("--exclude={name}")).chain(["--glob=refs/*".into()]));
    let lost = repository.commits(&revisions).await?;
    if let Some(base) = base.filter(|_| !lost.is_empty()) {
        let range = format!("{base}...{name}");
        let unmatched =
            ["rev-list", "--cherry-pick", "--right-only", "--no-merges", "--end-of-options", &range, "--"];
        if repository.query(&unmatched).await?.is_some_and(|ids| ids.is_empty())
            || repository.has_changes_of(&range, &[base, name]).await?
        {
            return Ok(None);
        }
    }
    Ok(listed(&lost, "commit that no other ref has", "commits that no other ref has"))
}

/// Ignored files are what builds make, except those with a project's secrets.
async fn clean(repository: &Repository<'_>, options: &[String], paths: &[String], earlier: &Earlier) -> Loss {
    let dry_run = async |options: &[String]| -> Result<Vec<String>> {
        let said =
            repository.git(&["clean", "--dry-run"], &[options, &["--".to_owned()], paths].concat()).await?;
        Ok(said.lines().filter_map(|line| line.strip_prefix("Would remove ")).map(str::to_owned).collect())
    };
    let has = |flag: &str| options.iter().any(|option| option == flag);
    let mut lost = Vec::new();
    if !has("-X") && !earlier.saved_untracked {
        lost = dry_run(&options.iter().filter(|option| *option != "-x").cloned().collect::<Vec<_>>()).await?;
    }
    if has("-x") || has("-X") {
        let is_dotenv = |path: &String| {
            path.rsplit('/').next().is_some_and(|name| name == ".env" || name.starts_with(".env."))
        };
        lost.extend(dry_run(options).await?.into_iter().filter(is_dotenv));
    }
    lost.sort();
    lost.dedup();
    lost.retain(|file| !names(repository, paths, &repository.prefix.join(file)));
    Ok(listed(&lost, "untracked path", "untracked paths").map(|lost| format!("delete {lost}")))
}

async fn stash(repository: &Repository<'_>, which: Option<&str>, earlier: &Earlier) -> Loss {
    let is_newest = which == Some("stash@{0}");
    if is_newest && earlier.applied {
        return Ok(None);
    }
    if earlier.stashed && !earlier.applied && (is_newest || which.is_none()) {
        let loss = discarded(&repository.changes(&[], true, earlier.saved_untracked).await?);
        if loss.is_some() || is_newest {
            return Ok(loss);
        }
    }
    let (all, mut lost) = (repository.git(&["stash", "list", "--format=%gd %gs"], &[]).await?, Vec::new());
    for (name, message) in all.lines().filter_map(|line| line.split_once(' ')) {
        if which.is_some_and(|which| which.trim_start_matches("refs/") != name) {
            continue;
        }
        // One stash that is lost is reason enough, so the others are not compared.
        let is_applied = lost.is_empty()
            && repository.query(&["rev-parse", "--verify", "--quiet", &format!("{name}^3")]).await?.is_none()
            && repository.has_changes_of(&format!("{name}^..{name}"), &[name]).await?;
        lost.extend((!is_applied).then(|| format!("\"{message}\"")));
    }
    Ok(listed(&lost, "stash", "stashes").map(|lost| format!("drop {lost}")))
}

/// Only the remote knows what it has, so this always asks. What was last fetched says more.
async fn push(
    repository: Option<&Repository<'_>>,
    remote: Option<&str>,
    refspecs: &[String],
    is_mirror: bool,
) -> Loss {
    let (mut acts, mut lost) = (Vec::new(), Vec::new());
    let mut compared = vec![["@{push}".to_owned(), "^HEAD".to_owned()]];
    compared.retain(|_| refspecs.is_empty());
    for refspec in refspecs {
        let (source, target) = refspec.split_once(':').unwrap_or((refspec, refspec));
        acts.push(format!(
            "{} {}",
            if source.is_empty() { "delete" } else { "overwrite" },
            clipped(short(target))
        ));
        let fetched = format!("refs/remotes/{}/{}", remote.unwrap_or_default(), short(target));
        let fetched = if target == "HEAD" { "@{push}".to_owned() } else { fetched };
        compared.push([fetched, format!("^{}", if source.is_empty() { "HEAD" } else { source })]);
    }
    if let Some(repository) = repository {
        for [fetched, kept] in compared {
            if let Some(id) = repository.query(&["rev-parse", "--verify", "--quiet", &fetched]).await? {
                lost.extend(repository.commits(&[id, kept]).await?);
            }
        }
    }
    let acts = match acts.join(" and ") {
        _ if is_mirror => "overwrite or delete every ref that differs".to_owned(),
        acts if acts.is_empty() => "overwrite the history".to_owned(),
        acts => acts,
    };
    let lost =
        listed(&lost, "commit", "commits").map(|lost| format!(", which loses {lost}")).unwrap_or_default();
    Ok(Some(format!("{acts} on {}{lost}", clipped(remote.unwrap_or("the remote")))))
}

/// Whether a command names this very file, from the top. It then means that file, as `rm FILE` does.
fn names(repository: &Repository<'_>, paths: &[String], file: &Path) -> bool {
    let top = repository.top.clone().unwrap_or_default();
    paths.iter().any(|path| {
        let mut named = top.join(&repository.prefix);
        for part in Path::new(path).components() {
            match part {
                Component::ParentDir => _ = named.pop(),
                part => named.push(part),
            }
        }
        named == top.join(file) && !path.ends_with('.')
    })
}

fn short(name: &str) -> &str {
    name.strip_prefix("refs/heads/").or(name.strip_prefix("refs/tags/")).unwrap_or(name)
}

pub fn discarded(files: &[String]) -> Option<String> {
    listed(files, "file", "files").map(|files| format!("discard the uncommitted changes in {files}"))
}

/// Such as `5 files (a, b, c, …)`. `None` if there are none.
pub fn listed(items: &[String], one: &str, many: &str) -> Option<String> {
    let named =
        items.iter().take(NAMED).map(|item| clipped(item)).chain((items.len() > NAMED).then(|| "…".into()));
    let (noun, named) = (if items.len() == 1 { one } else { many }, named.collect::<Vec<_>>().join(", "));
    (!items.is_empty()).then(|| format!("{} {noun} ({named})", items.len()))
}

/// A name or a subject is anyone's text, and goes into a question.
pub fn clipped(text: &str) -> String {
    let mut shown: String = text.chars().take(NAME_CHARS).filter(|char| !char.is_control()).collect();
    shown.extend((text.chars().count() > NAME_CHARS).then_some('…'));
    shown
}
