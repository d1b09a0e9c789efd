//! Tells the model the state of the git repository that it works in.

use std::{cell::RefCell, collections::HashMap, path::Path};

use dshd_sdk::{
    Code, Cx, Result,
    api::{
        agents::SessionData,
        fs::Stat,
        sessions::GetState,
        subprocess::{Command, RunCommand},
    },
};
use futures_util::future::join4;

const STATUS_LINES: usize = 20;
const LINE_CHARS: usize = 120;
const OUTPUT_BYTES: usize = 64 << 10;

/// Past this many sessions, what was told is forgotten. That costs each a new look at the status.
const KEPT_SESSIONS: usize = 256;

/// The files in git's directory that mark an operation, with its name. The first that exists counts.
const OPERATIONS: [(&str, &str); 7] = [
    ("rebase-merge", "rebase"),
    ("rebase-apply/applying", "git am"),
    ("rebase-apply", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("BISECT_LOG", "bisect"),
];

#[derive(Default)]
pub struct Git {
    /// By session: the text, and what it was made for.
    told: RefCell<HashMap<String, (Position, String)>>,
}

/// The model is told again when this changes. Changed files alone are no news, since most are its own.
#[derive(Clone, PartialEq)]
struct Position {
    root: String,
    branch: Option<String>,
    operation: Option<&'static str>,
    commits: String,
    /// A compaction or a rewind may have taken the message away.
    losses: u32,
}

impl Git {
    /// Empty outside a repository. No git command gets more than `limit_ms`.
    pub async fn describe(&self, cx: &Cx, session: &str, limit_ms: u64) -> Result<String> {
        let SessionData { cwd, .. } = cx.scope_data().await?;
        // Relative, since a remote world may have another directory.
        let paths = (0..Path::new(&cwd).ancestors().count()).map(|up| "../".repeat(up) + ".git").collect();
        if limit_ms == 0 || cx.call(Stat { paths }).await?.iter().all(Option::is_none) {
            return Ok(String::new());
        }
        let git = |arguments| run(cx, arguments, &[], limit_ms);
        let (places, branch, commits, filters) = join4(
            git("rev-parse --show-toplevel --absolute-git-dir"),
            git("symbolic-ref --quiet --short HEAD"),
            git("log -5 --no-show-signature --no-color --format=%h%x20%s"),
            git("config --show-scope --name-only --get-regexp ^filter\\."),
        )
        .await;
        let (places, branch, commits, filters) = (places?, branch?, commits?, filters?);
        let told = self.told.borrow().get(session).cloned();
        let (Some(places), Some(branch), Some(commits), Some(filters)) = (places, branch, commits, filters)
        else {
            return Ok(told.map(|(_, text)| text).unwrap_or_default());
        };
        let Some((root, own)) = places.trim_end().split_once('\n') else { return Ok(String::new()) };
        let state = cx.call(GetState { session: session.to_owned() });
        let marks =
            cx.call(Stat { paths: OPERATIONS.map(|(file, _)| format!("{own}/{file}")).into() }).await?;
        let position = Position {
            root: root.to_owned(),
            branch: branch.lines().next().map(str::to_owned),
            operation: marks.iter().position(Option::is_some).map(|index| OPERATIONS[index].1),
            commits,
            losses: state.await?.losses,
        };
        if let Some((_, text)) = told.filter(|(told, _)| *told == position) {
            return Ok(text);
        }
        let arguments = "status --porcelain --branch --no-renames --ignore-submodules=dirty";
        let text = render(&position, run(cx, arguments, &own_filters(&filters), limit_ms).await?.as_deref());
        let mut told = self.told.borrow_mut();
        if told.len() >= KEPT_SESSIONS {
            told.clear();
        }
        told.insert(session.to_owned(), (position, text.clone()));
        Ok(text)
    }
}

/// The keys of the filters that the repository's own config names. `git status` would run them.
fn own_filters(listed: &str) -> Vec<&str> {
    let keys = listed.lines().filter_map(|line| line.split_once('\t'));
    keys.filter(|(scope, _)| matches!(*scope, "local" | "worktree")).map(|(_, key)| key).collect()
}

/// Gives the output, which is empty if git fails, or `None` if it is too slow or cannot be run.
///
/// Nobody has asked for this command, so it changes nothing and runs no program that the repository names.
async fn run(cx: &Cx, arguments: &str, emptied_keys: &[&str], limit_ms: u64) -> Result<Option<String>> {
    let mut argv: Vec<String> = "git --no-optional-locks -c core.fsmonitor= -c core.quotePath=false"
        .split(' ')
        .map(Into::into)
        .collect();
    // With `-c`, a key that has a `=` would be misread.
    argv.extend(emptied_keys.iter().map(|key| format!("--config-env={key}=DSHD_EMPTY")));
    argv.extend(arguments.split(' ').map(Into::into));
    // With no protocol allowed, a partial clone fetches nothing.
    let env = [("DSHD_EMPTY", ""), ("GIT_ALLOW_PROTOCOL", ""), ("LC_ALL", "C")];
    let env = env.map(|(name, value)| (name.into(), value.into())).into();
    let command = Command { argv, env, timeout_ms: Some(limit_ms), ..Command::default() };
    match cx.call(RunCommand { command, input: Default::default(), keep_bytes: OUTPUT_BYTES }).await {
        Err(error) if error.is_interruption() || error.code == Code::CANCELLED => Err(error),
        // A list of filters that is cut would let the rest run.
        Ok(ran) if ran.stdout.overflow.is_some() && !arguments.starts_with("status") => Ok(None),
        Ok(ran) if ran.exit.code == Some(0) => Ok(Some(ran.stdout.head)),
        Ok(ran) if ran.exit.code.is_some() && !ran.exit.timed_out => Ok(Some(String::new())),
        _ => Ok(None),
    }
}

fn render(Position { root, branch, operation, commits, .. }: &Position, status: Option<&str>) -> String {
    let mut files = status.unwrap_or_default().lines();
    let heading = files.next();
    // It reads `## main...origin/main [ahead 1]`.
    let upstream = heading.and_then(|heading| heading.split_once("..."));
    let upstream = upstream.map(|(_, upstream)| format!(", upstream {upstream}")).unwrap_or_default();
    let mut lines = vec![format!("Git, at this point. The repository's root is {}", plain(root))];
    lines.push(
        branch.as_ref().map_or("HEAD is detached".into(), |name| plain(&format!("Branch {name}{upstream}"))),
    );
    lines.extend(operation.map(|name| format!("A {name} is in progress")));
    let shown: Vec<_> = files.by_ref().take(STATUS_LINES).map(brief).collect();
    lines.push(match (heading, shown.is_empty()) {
        (None, _) => "The status is left out, since git was slow or failed".into(),
        (_, true) => "No file has changed".into(),
        (_, false) => format!("Status, from the root:\n{}", shown.join("\n")),
    });
    lines.extend(files.next().map(|_| "(and more)".into()));
    lines.push(if commits.is_empty() { "No commits yet" } else { "Last commits:" }.into());
    lines.extend(commits.lines().map(brief));
    lines.join("\n")
}

fn plain(line: &str) -> String {
    line.replace(char::is_control, " ")
}

fn brief(line: &str) -> String {
    let cut = line.char_indices().nth(LINE_CHARS);
    plain(&cut.map_or_else(|| line.to_owned(), |(end, _)| format!("{}…", &line[..end])))
}
