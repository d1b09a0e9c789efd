//! What a git command could destroy, as far as its arguments say.

use dshd_shell::Word;

use crate::{arguments::Arguments, removal::Removal};

#[derive(Debug, Clone, PartialEq)]
pub enum Hazard {
    /// Changes to tracked files: beneath these paths, or with none everywhere.
    Changes {
        paths: Vec<String>,
        staged: bool,
        /// The first path may be a branch or a commit.
        may_be_revision: bool,
    },
    /// Untracked files. The options are those of `git clean` that choose them.
    Clean {
        options: Vec<String>,
        paths: Vec<String>,
    },
    /// One stash, or with `None` all.
    Stash(Option<String>),
    /// Refs are deleted. With `None`, the branches are known only when it runs.
    Delete(Option<Vec<String>>),
    /// A ref, or with `HEAD` the current branch, is set to another commit.
    Move {
        name: String,
        to: String,
    },
    /// A linked work tree with all its files.
    WorkTree(String),
    /// The remote, if it is named, and each refspec. That of a deletion starts with `:`.
    Push {
        remote: Option<String>,
        refspecs: Vec<String>,
        is_mirror: bool,
    },
    Reflogs,
    Unreachable,
    Rewrite,
    Removal(Removal),
}

impl Hazard {
    /// Whether it is worth a question where the repository cannot be looked at.
    pub fn is_plain(&self) -> bool {
        let is_wide = |path: &String| path.ends_with(['.', '/']) || path.contains('*');
        match self {
            Self::Changes { paths, .. } => paths.is_empty() || paths.iter().any(is_wide),
            Self::Move { .. } | Self::Removal(_) => false,
            _ => true,
        }
    }
}

/// The options of a subcommand that take a value, as far as they matter.
pub fn valued(subcommand: &str) -> &'static str {
    match subcommand {
        "checkout" => "b B orphan conflict",
        "switch" => "c C create orphan conflict",
        "restore" => "s source conflict",
        "clean" => "e exclude",
        "push" => "o push-option repo receive-pack exec",
        "update-ref" | "stash" => "m message",
        "commit" | "merge" | "tag" => "m F C c message file",
        "prune" | "reflog" => "expire expire-unreachable",
        _ => "",
    }
}

pub fn of_git(subcommand: &str, args: &Arguments) -> Vec<Hazard> {
    let is_forced = args.has("f force");
    let is_dry = args.has("n dry-run");
    let everything = Hazard::Changes { paths: Vec::new(), staged: true, may_be_revision: false };
    let beneath = |paths: Vec<String>, staged, may_be_revision| {
        (!paths.is_empty()).then_some(Hazard::Changes { paths, staged, may_be_revision })
    };
    let moved = |name: String, to: Option<&&Word>| {
        let to = to.map_or(Some("HEAD"), |word| word.is_known().then_some(&*word.text))?;
        Some(Hazard::Move { name, to: to.to_owned() })
    };
    let deleted = |prefix: &str| {
        let names = args.known(0).into_iter().map(|name| format!("{prefix}{name}")).collect();
        Hazard::Delete(args.operands.iter().all(|word| word.is_known()).then_some(names))
    };
    let branch = |name: &str| format!("refs/heads/{name}");
    let is_now =
        |names| args.values(names).any(|time| ["now", "all", "0"].contains(&time) || time.starts_with("0."));
    let first = args.operand(0);
    let found = match subcommand {
        _ if args.has("h help") => None,
        "reset" if args.has("hard") => {
            return [Some(everything), first.and(moved("HEAD".into(), args.operands.first()))]
                .into_iter()
                .flatten()
                .collect();
        }
        "reset" if args.has("keep merge") => first.and(moved("HEAD".into(), args.operands.first())),
        "checkout" | "restore" if args.has("p patch") => None,
        "checkout" if let Some(at) = args.dashes.filter(|at| *at < args.operands.len()) => {
            beneath(args.known(at), at > 0, false)
        }
        "checkout" | "switch" if args.has("b c B C create force-create orphan") || subcommand == "switch" => {
            let name = args.values("B C force-create").next();
            let reset = name.and_then(|name| moved(branch(name), args.operands.first()));
            return reset
                .into_iter()
                .chain((is_forced || args.has("discard-changes")).then_some(everything))
                .collect();
        }
        "checkout" if is_forced && args.operands.len() < 2 => Some(everything),
        "checkout" => beneath(args.known(0), false, true),
        "restore" if args.has("S staged") && !args.has("W worktree") => None,
        "restore" => beneath(args.known(0), args.has("S staged"), false),
        "rm" if is_forced && !is_dry && !args.has("cached") => beneath(args.known(0), true, false),
        "read-tree" if args.has("reset") && args.has("u") && !is_dry => Some(everything),
        "checkout-index" if is_forced && args.has("a all") => beneath(vec![".".into()], false, false),
        "submodule" if first == Some("deinit") && is_forced => {
            return args.known(1).into_iter().map(Hazard::WorkTree).collect();
        }
        // The config may make `-f` needless.
        "clean" if !is_dry && !args.has("i interactive") => clean(args),
        "stash" if first == Some("clear") => Some(Hazard::Stash(None)),
        "stash" if first == Some("drop") => Some(Hazard::Stash(match args.operands.get(1) {
            None => Some("stash@{0}".into()),
            Some(word) if word.text.parse::<u32>().is_ok() => Some(format!("stash@{{{}}}", word.text)),
            Some(word) => word.is_known().then(|| word.text.clone()),
        })),
        "branch" if args.has("r remotes") => None,
        "branch" if args.has("D") || (args.has("d delete") && is_forced) => Some(deleted("refs/heads/")),
        "branch" if args.has("M C") || (args.has("m c move copy") && is_forced) => {
            let (target, source) = args.operands.split_last().unzip();
            target.and_then(|target| moved(branch(&target.text), source?.first()))
        }
        "branch" if is_forced => first.and_then(|name| moved(branch(name), args.operands.get(1))),
        "tag" if args.has("d delete") => Some(deleted("refs/tags/")).filter(|it| *it != Hazard::Delete(None)),
        "update-ref" if args.has("d") && first == Some("refs/stash") => Some(Hazard::Stash(None)),
        "update-ref" if args.has("d") => Some(deleted("")),
        "update-ref" => first.and_then(|name| moved(name.into(), args.operands.get(1))),
        "worktree" if first == Some("remove") && is_forced => args.known(1).pop().map(Hazard::WorkTree),
        "push" if !is_dry => push(args),
        "reflog" if !is_dry && first == Some("expire") => {
            is_now("expire expire-unreachable").then_some(Hazard::Reflogs)
        }
        "reflog" if !is_dry && matches!(first, Some("delete" | "drop")) => Some(Hazard::Reflogs),
        "gc" if is_now("prune") => Some(Hazard::Unreachable),
        "prune" if !is_dry && (!args.has("expire") || is_now("expire")) => Some(Hazard::Unreachable),
        "filter-branch" | "filter-repo" if !args.has("analyze dry-run version") => Some(Hazard::Rewrite),
        _ => None,
    };
    found.into_iter().collect()
}

fn clean(args: &Arguments) -> Option<Hazard> {
    let flags = ["d", "x", "X"].into_iter().filter(|flag| args.has(flag)).map(|flag| format!("-{flag}"));
    let options = flags.chain((args.count("f force") > 1).then(|| "-ff".into()));
    let options = options.chain(args.values("e exclude").map(|pattern| format!("--exclude={pattern}")));
    // A path that is not known could be any.
    let paths = Some(args.known(0)).filter(|known| known.len() == args.operands.len()).unwrap_or_default();
    Some(Hazard::Clean { options: options.collect(), paths })
}

fn push(args: &Arguments) -> Option<Hazard> {
    let (is_forced, is_deletion) = (args.has("f force force-with-lease"), args.has("d delete"));
    let refspecs = args.operands.iter().skip(1).filter_map(|word| match word.text.as_str() {
        name if is_deletion => Some(format!(":{name}")),
        refspec if is_forced || refspec.starts_with('+') || (refspec.starts_with(':') && refspec != ":") => {
            Some(refspec.trim_start_matches('+').to_owned())
        }
        _ => None,
    });
    let (refspecs, is_mirror): (Vec<_>, _) = (refspecs.collect(), args.has("mirror prune"));
    let remote = args.operand(0).map(str::to_owned);
    (is_forced || is_mirror || !refspecs.is_empty()).then_some(Hazard::Push { remote, refspecs, is_mirror })
}
