//! `rm`, `mv` and `find -delete`, where they take a repository or its history away.

use std::path::{Path, PathBuf};

use dshd_sdk::{Error, Result, api::fs::Stat};
use dshd_shell::Word;

use crate::{
    arguments::Arguments,
    line::path_of,
    loss::{Loss, NAMED, clipped, discarded, listed},
    probe::{Repository, World},
};

/// The parts of a `.git` without which history is lost.
const HISTORY: [&str; 6] = ["HEAD", "modules", "objects", "packed-refs", "refs", "reftable"];

/// Lists what the arguments after the directory name, and then each `.git` up to three levels beneath that. An
/// argument starts with `*` if it is a pattern, and otherwise with `=`. As in `rm`, no link is followed.
const EXPAND: &str = r#"cd -- "$1" 2>/dev/null || exit 0; shift; IFS=
emit() { [ ! -e "$1" ] || case $1 in /*) printf '%s\0' "$1";; *) printf '%s\0' "$PWD/$1";; esac; }
show() { [ -L "$1" ] || {
    emit "$1"; emit "$1"/.git
    for it in "$1"/*/.git; do [ -L "${it%/.git}" ] || emit "$it"; done
    for it in "$1"/*/*/.git; do [ -L "${it%/.git}" ] || [ -L "${it%/*/.git}" ] || emit "$it"; done
}; }
for word; do case $word in
    =*) show "${word#?}";;
    *) for path in ${word#?}; do case ${path##*/} in .|..) ;; *) show "$path";; esac; done;;
esac; done"#;

#[derive(Debug, Clone, PartialEq)]
pub struct Removal {
    /// Each with whether it is a pattern.
    paths: Vec<(String, bool)>,
    /// It names a `.git` in a folder that is known only when it runs.
    has_unknown: bool,
    is_move: bool,
}

impl Removal {
    pub fn of(program: &str, words: &[Word]) -> Option<Self> {
        let args = Arguments::split(words, if program == "mv" { "t S target-directory suffix" } else { "" });
        let mut operands = args.operands.clone();
        match program {
            "rm" if args.has("r R recursive") => {}
            "rm" => operands.retain(|word| Path::new(&word.text).iter().any(|part| part == ".git")),
            "mv" if args.has("t target-directory") => {}
            "mv" => _ = operands.pop(),
            "find" => return Self::of_find(words),
            _ => return None,
        }
        let paths: Vec<_> = operands.iter().filter_map(|word| Some((path_of(word)?, word.is_glob))).collect();
        let has_unknown =
            operands.iter().any(|word| path_of(word).is_none() && Path::new(&word.text).ends_with(".git"));
        (has_unknown || !paths.is_empty()).then_some(Self { paths, has_unknown, is_move: program == "mv" })
    }

    /// It is plain only where it removes all that it visits, or each `.git`.
    fn of_find(words: &[Word]) -> Option<Self> {
        let has = |texts: &[&str]| words.iter().any(|word| texts.contains(&word.file_name()));
        let is_test = |word: &&Word| {
            let chooses_all =
                ["-mindepth", "-maxdepth", "-depth", "-type", "-delete", "-exec", "-print", "-prune"];
            word.text.starts_with('-') && !chooses_all.contains(&&*word.text)
        };
        let names_git = words.windows(2).any(|pair| pair[0].text == "-name" && pair[1].text == ".git");
        let has_tests = words.iter().take_while(|word| word.text != "-exec").any(|word| is_test(&word));
        if !has(&["-delete", "rm"]) || has(&["!", "-not", "-o"]) || (has_tests && !names_git) {
            return None;
        }
        let starts = words.iter().take_while(|word| !word.text.starts_with('-'));
        let mut paths: Vec<_> = starts.filter_map(|word| Some((path_of(word)?, word.is_glob))).collect();
        paths.extend(words[0].text.starts_with('-').then(|| (".".to_owned(), false)));
        Some(Self { paths, has_unknown: false, is_move: false })
    }

    pub async fn loss(&self, world: &World<'_>, dir: Option<&Path>) -> Loss {
        let is_placed = |path: &str| dir.is_some() || path.starts_with(['/', '~']);
        if self.has_unknown
            || self.paths.iter().any(|(path, _)| !is_placed(path) && Path::new(path).ends_with(".git"))
        {
            return Err(Error::failed("which `.git` it means is known only when it runs"));
        }
        let (dirs, mut arguments) = (world.dirs().await?, Vec::new());
        let start = dirs.absolute(dir.unwrap_or("/".as_ref()));
        arguments.push(start.to_string_lossy().into_owned());
        for (path, is_pattern) in self.paths.iter().filter(|(path, _)| is_placed(path)) {
            let path = if path.starts_with('~') { dirs.absolute(path.as_ref()) } else { path.into() };
            arguments.push(format!("{}{}", if *is_pattern { '*' } else { '=' }, path.display()));
        }
        let named = world.shell(EXPAND, arguments).await?;
        let going: Vec<PathBuf> = world
            .cx
            .call(Stat { paths: named })
            .await?
            .into_iter()
            .flatten()
            .map(|it| it.path.into())
            .collect();

        let mut losses = Vec::new();
        // `rm -rf *` leaves the `.git`, and takes all else.
        for (pattern, _) in
            self.paths.iter().filter(|(path, is_pattern)| *is_pattern && is_placed(path) && !self.is_move)
        {
            let Some(folder) = pattern.strip_suffix('*').filter(|it| it.is_empty() || it.ends_with('/'))
            else {
                continue;
            };
            let folder = if folder.starts_with('~') { folder.into() } else { start.join(folder) };
            if let Some(repository) = world.repository(&folder, &[]).await?
                && (repository.prefix.as_os_str().is_empty() || dirs.absolute(&folder) == dirs.own)
                && !repository.is_scratch().await?
                && let Some(loss) = discarded(&repository.changes(&["[!.]*".into()], false, true).await?)
            {
                losses.push(loss);
            }
        }
        // The session's own repository may lie deeper than was looked.
        let is_above = going.iter().any(|path| dirs.own.starts_with(path));
        let mut tops: Vec<&Path> = going.iter().filter_map(|path| repository_of(path)).collect();
        tops.extend(is_above.then_some(&*dirs.own));
        tops.dedup();
        for top in tops {
            let Some(repository) = world.repository(top, &[]).await? else { continue };
            losses.extend(self.loss_in(world, &repository, &going).await?);
            losses.dedup();
            if losses.len() >= NAMED {
                losses.push("perhaps more".into());
                break;
            }
        }
        Ok((!losses.is_empty()).then(|| losses.join(", and ")))
    }

    async fn loss_in(&self, world: &World<'_>, repository: &Repository<'_>, going: &[PathBuf]) -> Loss {
        let (top, common) =
            (repository.top.as_deref().unwrap_or(&repository.common_dir), &repository.common_dir);
        let takes = |path: &Path| going.iter().any(|going| path.starts_with(going));
        let takes_history = takes(common)
            || going.iter().any(|path| path.starts_with(common) && repository_of(path).is_some());
        let (is_own, name) = (repository.is_own().await?, clipped(&top.to_string_lossy()));
        if self.is_move {
            let is_taken = is_own && (takes_history || takes(&top.join(".git")));
            return Ok(is_taken.then(|| format!("move the repository of {name} away")));
        }
        if !is_own && (repository.is_scratch().await? || is_built(world, top, going).await?) {
            return Ok(None);
        }
        // A clone of something else can be made again, as far as a remote has it.
        let revisions: &[&str] =
            if is_own { &["--all"] } else { &["--branches", "--glob=refs/stas[h]", "--not", "--remotes"] };
        let mut lost = Vec::new();
        if takes_history {
            let commits =
                repository.commits(&revisions.iter().map(ToString::to_string).collect::<Vec<_>>()).await?;
            let (one, many) = if is_own {
                ("commit", "commits")
            } else {
                ("commit that no remote has", "commits that no remote has")
            };
            lost.extend(
                listed(&commits, one, many)
                    .map(|commits| format!("delete the history of {name}, with {commits}")),
            );
        }
        if takes(top) {
            lost.extend(discarded(&repository.changes(&[], true, true).await?));
        }
        Ok(Some(lost.join(", and ")).filter(|lost| !lost.is_empty()))
    }
}

/// The work tree whose `.git` this is, or holds this part of its history.
fn repository_of(path: &Path) -> Option<&Path> {
    let git_dir = path.ancestors().find(|dir| dir.ends_with(".git"))?;
    let name = path.file_name()?.to_string_lossy();
    let part = path.strip_prefix(git_dir).ok()?.iter().next();
    let is_litter = name.ends_with(".lock") || name.starts_with("tmp_");
    let is_history = part.is_none_or(|part| HISTORY.iter().any(|name| part == *name) && !is_litter);
    git_dir.parent().filter(|_| is_history)
}

/// Whether a repository only lies somewhere in an ignored folder, as those that builds and tests make do.
async fn is_built(world: &World<'_>, top: &Path, going: &[PathBuf]) -> Result<bool> {
    let Some(folder) = going.iter().find(|folder| top.starts_with(folder) && top != *folder) else {
        return Ok(false);
    };
    let Some(own) = world.repository(Path::new(""), &[]).await? else { return Ok(false) };
    Ok(own.query(&["check-ignore", "--", &folder.to_string_lossy()]).await?.is_some())
}
