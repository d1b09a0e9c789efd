//! Finds the commands of a line that could destroy something, where each runs, and what came before it.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use dshd_shell::{Command, Line, Word};

use crate::{
    arguments::Arguments,
    hazard::{self, Hazard},
    removal::Removal,
};

/// A line without any of these words is not parsed.
const PROGRAMS: [&str; 4] = ["git", "rm", "mv", "find"];

pub struct Candidate {
    /// The program and its arguments, without quotes.
    pub text: String,
    pub place: Place,
    pub hazard: Hazard,
    pub earlier: Earlier,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Place {
    /// As `fs` takes it. `None` if it is known only when the line runs.
    pub dir: Option<PathBuf>,
    /// Where the command runs if the last `cd` fails.
    pub fallback: Option<PathBuf>,
    /// `--git-dir` and `--work-tree`, with their values.
    pub options: Vec<String>,
}

/// What the line has done in the same place by then. The repository is looked at before the line runs, and
/// so does not show it.
#[derive(Clone, Default)]
pub struct Earlier {
    /// The changes to tracked files are in a stash or a commit. Likewise the untracked files.
    pub saved_changes: bool,
    pub saved_untracked: bool,
    /// The newest stash is one that the line has made. Likewise, it has been applied.
    pub stashed: bool,
    pub applied: bool,
    /// The current commit has got another name.
    pub backed_up: bool,
    /// The branch that it has switched to.
    pub head: Option<String>,
    /// The branches that it has merged or pushed.
    pub merged: Vec<String>,
    added_all: bool,
}

pub fn candidates(text: &str, dir: &Path) -> Vec<Candidate> {
    let mut walk = Walk::default();
    if text.split(|char: char| !char.is_ascii_alphanumeric()).any(|word| PROGRAMS.contains(&word)) {
        walk.line(text, Place { dir: Some(dir.to_owned()), ..Place::default() });
    }
    walk.found
}

#[derive(Default)]
struct Walk {
    found: Vec<Candidate>,
    earlier: HashMap<Place, Earlier>,
    /// The line has made a folder or a repository, so one that is not there or not known may be that.
    has_made_folder: bool,
    has_made_repository: bool,
    is_in_submodules: bool,
}

impl Walk {
    fn line(&mut self, text: &str, start: Place) {
        let line = Line::parse(text);
        // By shell: its place, and then those that `popd` and `cd -` go back to.
        let mut shells = HashMap::<usize, (Place, Option<Place>)>::new();
        let mut wrapper = None;
        for command in &line.commands {
            let mut outer =
                std::iter::successors(Some(command.shell), |at| (*at > 0).then(|| line.shells[*at]));
            let inherited = outer.find_map(|shell| shells.get(&shell)).cloned();
            let (mut place, last) = inherited.unwrap_or_else(|| (start.clone(), None));
            if let Some(dir) = wrapper.take().filter(|_| command.is_nested) {
                place = dir;
            }
            let words = command.words.get(1..).unwrap_or_default();
            match command.name() {
                "cd" | "pushd" | "popd" => {
                    let next = match Arguments::split(words, "").operands.first() {
                        Some(word) if word.text != "-" => place.enter(word),
                        None if command.name() == "cd" => Place { dir: Some("~".into()), ..Place::default() },
                        _ => last.unwrap_or_default(),
                    };
                    let fallback = place.dir.clone().filter(|_| !self.has_made_folder);
                    shells.insert(command.shell, (Place { fallback, ..next }, Some(place)));
                }
                "env" | "sudo" => wrapper = Some(wrapped(command, place)),
                "mktemp" => (self.has_made_folder, self.has_made_repository) = (true, true),
                "mkdir" | "cp" | "tar" | "unzip" | "rsync" => self.has_made_folder = true,
                "git" => self.git(command, words, place),
                "git-filter-repo" => {
                    self.add(command, &place, hazard::of_git("filter-repo", &Arguments::split(words, "")))
                }
                name => self.add(command, &place, Removal::of(name, words).map(Hazard::Removal)),
            }
        }
    }

    fn git(&mut self, command: &Command, mut words: &[Word], mut place: Place) {
        if names_repository(command) {
            place = Place::default();
        }
        let (subcommand, rest) = loop {
            words = match words {
                [option, dir, rest @ ..] if option.text == "-C" => {
                    place = place.enter(dir);
                    rest
                }
                [option, value, rest @ ..] if ["--git-dir", "--work-tree"].contains(&&*option.text) => {
                    place.add_option(format!("{}={}", option.text, value.text), value);
                    rest
                }
                [option, _, rest @ ..] if ["-c", "--namespace", "--config-env"].contains(&&*option.text) => {
                    rest
                }
                [option, rest @ ..] if option.text.starts_with('-') => {
                    if option.text.starts_with("--git-dir=") || option.text.starts_with("--work-tree=") {
                        place.add_option(option.text.clone(), option);
                    }
                    rest
                }
                [subcommand, rest @ ..] => break (subcommand.text.as_str(), rest),
                [] => return,
            };
        };
        if subcommand == "submodule"
            && let Some(at) = rest.iter().position(|word| word.text == "foreach")
            && !std::mem::replace(&mut self.is_in_submodules, true)
        {
            let script =
                rest[at + 1..].iter().map(|word| &*word.text).skip_while(|word| word.starts_with('-'));
            self.line(&script.collect::<Vec<_>>().join(" "), Place::default());
            self.is_in_submodules = false;
        }
        let args = Arguments::split(rest, hazard::valued(subcommand));
        self.add(command, &place, hazard::of_git(subcommand, &args));
        if matches!((subcommand, args.operand(0)), ("init" | "clone", _) | ("worktree", Some("add"))) {
            (self.has_made_folder, self.has_made_repository) = (true, true);
        }
        self.earlier.entry(place).or_default().note(subcommand, &args);
    }

    fn add(&mut self, command: &Command, place: &Place, hazards: impl IntoIterator<Item = Hazard>) {
        for hazard in hazards {
            let is_local = !matches!(hazard, Hazard::Push { .. });
            if place.dir.is_none() && is_local && self.has_made_repository {
                continue;
            }
            let words =
                [command.name()].into_iter().chain(command.words.iter().skip(1).map(|word| &*word.text));
            let (text, earlier) = (words.collect::<Vec<_>>().join(" "), self.earlier.get(place).cloned());
            self.found.push(Candidate {
                text,
                place: place.clone(),
                hazard,
                earlier: earlier.unwrap_or_default(),
            });
        }
    }
}

/// The place of the command that `env` or `sudo` runs.
fn wrapped(wrapper: &Command, place: Place) -> Place {
    let mut own = wrapper.words.iter().skip(1).take_while(|word| !PROGRAMS.contains(&word.file_name()));
    match own.find(|word| ["-C", "-D"].contains(&&*word.text) || word.text.starts_with("--chdir")) {
        _ if names_repository(wrapper) => Place::default(),
        Some(option) if option.text.contains('=') => Place::default(),
        Some(_) => own.next().map(|dir| place.enter(dir)).unwrap_or_default(),
        None => place,
    }
}

/// Whether it sets a variable that leads git to another repository.
fn names_repository(command: &Command) -> bool {
    let source = command.source.as_deref().unwrap_or_default();
    let mut before = source.split_whitespace().take_while(|word| *word != "git");
    before.any(|word| word.starts_with("GIT_DIR=") || word.starts_with("GIT_WORK_TREE="))
}

/// A word as a path that `fs` takes, if it is known before the line runs.
pub fn path_of(word: &Word) -> Option<String> {
    if word.is_known() {
        return Some(word.text.clone());
    }
    let (first, rest) = word.text.split_at(word.text.find('/').unwrap_or(word.text.len()));
    let start = match first.strip_prefix('$')?.trim_matches(['{', '}']) {
        "HOME" => "~",
        "PWD" => ".",
        // Whichever it is, it has only scratch repositories.
        "TMPDIR" | "TMPDIR:-" => "/tmp",
        _ => return None,
    };
    (!rest.contains(['$', '`', '{', '}'])).then(|| format!("{start}{rest}"))
}

impl Place {
    fn enter(&self, word: &Word) -> Self {
        let dir =
            path_of(word).filter(|_| !word.is_glob).and_then(|path| match path.starts_with(['/', '~']) {
                true => Some(path.into()),
                false => Some(self.dir.as_ref()?.join(path)),
            });
        Self { dir, fallback: None, options: self.options.clone() }
    }

    fn add_option(&mut self, option: String, value: &Word) {
        self.options.push(option);
        self.dir.take_if(|_| !value.is_known());
    }
}

impl Earlier {
    fn note(&mut self, subcommand: &str, args: &Arguments) {
        match (subcommand, args.operand(0)) {
            ("stash", Some("apply")) => {
                (self.applied, self.saved_changes, self.saved_untracked) = (true, false, false)
            }
            ("stash", Some("pop")) => {
                (self.stashed, self.saved_changes, self.saved_untracked) = (false, false, false)
            }
            ("stash", Some("drop")) => (self.stashed, self.applied) = (false, false),
            ("stash", None | Some("push" | "save")) => {
                let is_whole = args.operands.len() < 2 || args.operand(0) == Some("save");
                (self.stashed, self.applied) = (true, false);
                self.saved_changes |= is_whole && !args.has("p S patch staged");
                self.saved_untracked |= is_whole && args.has("u a include-untracked all");
            }
            ("add", first) => self.added_all |= first == Some(".") || (first.is_none() && args.has("A all")),
            ("commit", _) => {
                self.saved_changes |= self.added_all || args.has("a all");
                self.saved_untracked |= self.added_all;
                self.backed_up = false;
            }
            ("merge" | "push", _) => self.merged.extend(args.known(0)),
            ("checkout" | "switch", _) if args.has("b c create") => self.backed_up = true,
            ("checkout" | "switch", Some(name))
                if args.operands.len() == 1 && args.dashes.is_none() && name != "." =>
            {
                (self.head, self.backed_up) = (Some(name.to_owned()), false);
            }
            ("branch" | "tag", Some(_)) => {
                self.backed_up |= args.operands.len() == 1 && !args.has("d D m M l delete move list")
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_candidate_has_the_directory_that_it_runs_in() {
        for (text, expected) in [
            ("git reset --hard", "w"),
            ("cd a && git -C b -c x=y reset --hard", "w/a/b"),
            ("(cd a; git status); git reset --hard", "w"),
            ("x=$(cd a; pwd); sh -c 'cd b'; git reset --hard", "w"),
            ("cd a; (cd b && timeout 5 git reset --hard)", "w/a/b"),
            ("cd /a && bash -c 'git reset --hard'", "/a"),
            ("pushd a; popd; git reset --hard", "w"),
            ("cd \"$HOME/a\"; git reset --hard", "~/a"),
            ("env -C a A=1 git reset --hard; git stash clear", "w/a w"),
            ("cd $a; git reset --hard", "?"),
            ("GIT_DIR=a git reset --hard", "?"),
            ("git submodule foreach --recursive 'git reset --hard'", "?"),
            ("cd \"$(mktemp -d)\"; git reset --hard; git push -f", "?"),
        ] {
            let dir = |it: Candidate| it.place.dir.map_or("?".to_owned(), |dir| dir.display().to_string());
            let found: Vec<_> = candidates(text, "w".as_ref()).into_iter().map(dir).collect();
            assert_eq!(found.join(" "), expected, "{text}");
        }
    }

    #[test]
    fn ordinary_commands_are_no_candidates() {
        for text in [
            "git status; git diff; git add -A; git commit --amend -m 'git reset --hard'",
            "git reset HEAD~1; git reset --soft HEAD~1; git restore --staged .",
            "git stash; git stash pop; git rebase main; git pull; git gc",
            "git switch main; git switch -c new; git checkout -b new origin/main",
            "git branch -d old; git branch -Dr origin/old; git worktree remove a",
            "git push -u origin main --follow-tags; git push -nf; git push -o +x origin :",
            "git clean -fdn; git reset --hard --help; git filter-repo --analyze; git rm -rf --cached .",
            "echo rm -rf .git; rm a b; rm -f .gitignore; find . -name '*.o' -delete",
        ] {
            let found: Vec<_> = candidates(text, "".as_ref()).into_iter().map(|it| it.text).collect();
            assert_eq!(found, [""; 0]);
        }
    }
}
