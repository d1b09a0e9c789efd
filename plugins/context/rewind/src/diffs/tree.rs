//! The diff of a git work tree. Git runs through `subprocess`, so beside the files and in the session's sandbox.
//!
//! With the permission `full` there is no sandbox, so each way in which a repository names a program is also
//! turned off: filters, hooks, fsmonitor, external diffs, textconv, fetches and submodules' own config.

use std::collections::HashMap;

use dshd_sdk::{
    Code, Cx, Error, Result,
    api::{
        fs::{Locate, Stat},
        rewind::{DiffPart, FileChange, TurnDiff, Withheld},
        subprocess::{Command, Ran, RunCommand},
    },
    did_you_mean,
};

use super::parts::Collector;
use crate::Config;

const SCRIPT: &str = include_str!("tree.sh");

/// How much of git's output is read. It has the names of all files first, and must fit one message.
pub const OUTPUT_BYTES: usize = 10 << 20;

const HEADER: &str = "diff --git ";

/// How many of git's own warnings are passed on.
const WARNINGS: usize = 10;

pub async fn diff(cx: &Cx, config: &Config, against: &str) -> Result<TurnDiff> {
    let Some(git) = Git::find(cx, config).await? else {
        let hint = Some(did_you_mean(against, ["session"])).filter(|hint| !hint.is_empty());
        let hint = hint.unwrap_or("; /diff session shows the agent's changes".to_owned());
        return Err(Error::invalid(format!("this directory is in no git repository{hint}")));
    };
    let commit = git.base(against).await?;
    let ran = git.compare(commit.as_deref(), "-p").await?;
    let (root, output) = (git.root.unwrap_or_default(), &ran.stdout.head);
    let (records, patch) = output.split_once("\0\0").unwrap_or((output.as_str(), ""));
    let mut parts = parts_of(records);
    let hidden = take_hidden(cx, &root, &mut parts, |part| (part.change, part.path.as_str())).await?;
    let mut diff = collect(parts, patch, output.len() + 4 >= OUTPUT_BYTES, config.max_diff_bytes);
    diff.notes = notes(&ran, &hidden);

    // Git calls a file binary also if it is over `core.bigFileThreshold`.
    let mut binary = Vec::from_iter(diff.files.iter_mut().filter(|part| part.withheld.is_some()));
    if !binary.is_empty() {
        let paths = binary.iter().map(|part| format!("{root}/{}", part.path)).collect();
        for (part, info) in binary.iter_mut().zip(cx.call(Stat { paths }).await.unwrap_or_default()) {
            if info.is_some_and(|info| info.size > config.max_diff_bytes as u64) {
                part.withheld = Some(Withheld::TooLarge);
            }
        }
    }
    Ok(TurnDiff { commit, root: Some(root), ..diff })
}

pub struct Git<'a> {
    cx: &'a Cx,
    timeout_ms: u64,
    /// The top of the work tree, once it is known.
    pub root: Option<String>,
    /// Laid over all of git's config.
    settings: Vec<(String, String)>,
}

impl<'a> Git<'a> {
    /// `None` if the directory is in no repository.
    pub async fn find(cx: &'a Cx, config: &Config) -> Result<Option<Self>> {
        let largest = config.max_diff_bytes.to_string();
        let settings = [
            ("core.fsmonitor", ""),
            ("core.hooksPath", "/dev/null"),
            ("core.splitIndex", "false"),
            ("core.untrackedCache", "false"),
            ("core.safecrlf", "false"),
            ("core.quotePath", "false"),
            ("core.bigFileThreshold", largest.as_str()),
        ];
        let settings = settings.map(|(key, value)| (key.to_owned(), value.to_owned())).into();
        let mut git = Self { cx, timeout_ms: config.timeout_ms, root: None, settings };
        let ran =
            git.run(&["git", "rev-parse", "--show-toplevel"]).await.map_err(|error| match error.code {
                Code::NOT_FOUND => {
                    Error::failed(format!("cannot run git ({error}); /diff session needs none"))
                }
                _ => error,
            })?;
        if ran.stderr.head.contains("not a git repository") {
            return Ok(None);
        } else if ran.exit.code != Some(0) {
            return Err(failure(&ran));
        }
        git.root = Some(ran.stdout.head.strip_suffix('\n').unwrap_or(&ran.stdout.head).to_owned());

        // The user's own filters go too, since one such as Git LFS runs what the repository's config names.
        let ran = git.run(&["git", "config", "-z", "--name-only", "--get-regexp", r"^filter\."]).await?;
        if !matches!(ran.exit.code, Some(0 | 1)) {
            return Err(failure(&ran));
        } else if ran.stdout.head.contains(char::REPLACEMENT_CHARACTER) {
            return Err(Error::failed(
                "git's config has a filter whose name is not UTF-8; remove or rename it",
            ));
        }
        git.settings
            .extend(ran.stdout.head.split_terminator('\0').map(|key| (key.to_owned(), String::new())));
        Ok(Some(git))
    }

    /// Runs the script. `format` is git's option for what follows the records.
    pub async fn compare(&self, commit: Option<&str>, format: &str) -> Result<Ran> {
        let limit = OUTPUT_BYTES.to_string();
        let ran = self.run(&["sh", "-c", SCRIPT, "sh", commit.unwrap_or_default(), &limit, format]).await?;
        if ran.exit.code == Some(0) { Ok(ran) } else { Err(failure(&ran)) }
    }

    /// Where `HEAD` parted from the name, or else the name's own commit. `None` before the first commit.
    pub async fn base(&self, name: &str) -> Result<Option<String>> {
        let revision = format!("{name}^{{commit}}");
        let verify = ["git", "rev-parse", "--verify", "--quiet", "--end-of-options", &revision];
        match self.query(&verify).await? {
            commit if name == "HEAD" => Ok(commit),
            Some(commit) => Ok(self.query(&["git", "merge-base", &commit, "HEAD"]).await?.or(Some(commit))),
            None => {
                let names = self.query(&["git", "for-each-ref", "--format=%(refname:short)"]).await?;
                let names =
                    ["session", "tree", "HEAD"].into_iter().chain(names.iter().flat_map(|it| it.lines()));
                let hint = Some(did_you_mean(name, names)).filter(|hint| !hint.is_empty());
                let hint = hint.unwrap_or(format!("; use /diff {}", super::USAGE));
                Err(Error::invalid(format!("git has no branch or commit `{name}`{hint}")))
            }
        }
    }

    /// `None` if git says no.
    pub async fn query(&self, argv: &[&str]) -> Result<Option<String>> {
        let ran = self.run(argv).await?;
        Ok((ran.exit.code == Some(0)).then(|| ran.stdout.head.trim_end().to_owned()))
    }

    pub fn command(&self, argv: &[&str]) -> Command {
        // With no protocol allowed, a partial clone fetches nothing.
        let fixed = [("LC_ALL", "C"), ("GIT_OPTIONAL_LOCKS", "0"), ("GIT_ALLOW_PROTOCOL", "")];
        let mut env = Vec::from_iter(fixed.map(|(name, value)| (name.to_owned(), value.to_owned())));
        // This is how git passes `-c` on to its own children, so it binds each git of the script.
        let quoted = |text: &str| format!("'{}'", text.replace('\'', r"'\''"));
        let settings = self.settings.iter().map(|(key, value)| format!("{}={}", quoted(key), quoted(value)));
        env.push(("GIT_CONFIG_PARAMETERS".to_owned(), Vec::from_iter(settings).join(" ")));
        Command {
            argv: argv.iter().map(ToString::to_string).collect(),
            cwd: self.root.clone(),
            env: env.into_iter().collect(),
            timeout_ms: Some(self.timeout_ms),
            ..Command::default()
        }
    }

    async fn run(&self, argv: &[&str]) -> Result<Ran> {
        let command = self.command(argv);
        let ran =
            self.cx.call(RunCommand { command, input: Default::default(), keep_bytes: OUTPUT_BYTES }).await?;
        if ran.exit.timed_out || ran.stdout.overflow.is_some() {
            return Err(crate::worker::timed_out());
        }
        Ok(ran)
    }
}

fn failure(ran: &Ran) -> Error {
    Error::failed(format!(
        "git failed: {}",
        Vec::from_iter(ran.stderr.head.lines().take(WARNINGS)).join("; ")
    ))
}

pub fn notes(ran: &Ran, hidden: &[String]) -> Vec<String> {
    let mut warnings =
        ran.stderr.head.lines().filter_map(warning).chain(hidden.iter().map(|it| unreadable(it)));
    let mut notes = Vec::from_iter(warnings.by_ref().take(WARNINGS));
    if let more @ 1.. = warnings.count() {
        notes.push(format!("There are {more} more such notes."));
    }
    notes
}

fn warning(line: &str) -> Option<String> {
    match (line.strip_prefix("Ignoring path "), line.strip_prefix("Cannot read ")) {
        (Some(path), _) => Some(format!("Left out: {path}, a repository of its own.")),
        (_, Some(path)) => Some(unreadable(path)),
        _ => (!line.trim().is_empty()).then(|| format!("Git says: {line}")),
    }
}

fn unreadable(path: &str) -> String {
    format!("Left out: {}, which is hidden or cannot be read.", path.replace(char::is_control, "?"))
}

/// The sandbox shows a hidden folder as empty, so git takes its files for deleted. Gives their paths.
pub async fn take_hidden<T>(
    cx: &Cx,
    root: &str,
    parts: &mut Vec<T>,
    about: fn(&T) -> (FileChange, &str),
) -> Result<Vec<String>> {
    let is_deleted = |part: &T| about(part).0 == FileChange::Deleted;
    let paths = parts.iter().filter(|part| is_deleted(part)).map(|part| format!("{root}/{}", about(part).1));
    let mut places = cx.call(Locate { paths: paths.collect() }).await.unwrap_or_default().into_iter();
    let hidden =
        parts.extract_if(.., |part| is_deleted(part) && places.next().is_some_and(|it| !it.readable));
    Ok(hidden.map(|part| about(&part).1.to_owned()).collect())
}

/// The script's output starts with a record for each file that may differ.
fn parts_of(records: &str) -> Vec<DiffPart> {
    let (mut parts, mut fields) = (Vec::new(), records.split('\0'));
    while let (Some(record), Some(first)) = (fields.next(), fields.next()) {
        let (change, path, old_path) =
            match record.rsplit(' ').next().and_then(|status| status.chars().next()) {
                Some('A') => (FileChange::Added, first, None),
                Some('D') => (FileChange::Deleted, first, None),
                Some('R') => (FileChange::Renamed, fields.next().unwrap_or_default(), Some(first.to_owned())),
                _ => (FileChange::Modified, first, None),
            };
        parts.push(DiffPart { path: path.to_owned(), old_path, change, ..DiffPart::default() });
    }
    parts
}

/// Gives each file its text. Only those that do differ have one.
fn collect(parts: Vec<DiffPart>, patch: &str, is_cut: bool, limit: usize) -> TurnDiff {
    let mut texts = HashMap::<String, String>::new();
    let mut starts = Vec::from_iter(patch.match_indices(&format!("\n{HEADER}")).map(|(at, _)| at + 1));
    starts.insert(0, 0);
    // The last text of an output that was cut is not whole.
    starts.extend((!is_cut).then_some(patch.len()));
    for text in starts.windows(2).map(|range| &patch[range[0]..range[1]]) {
        *texts.entry(new_name(text)).or_default() += text;
    }
    let mut collector = Collector::new(limit);
    for part in parts {
        match texts.remove(&part.path) {
            Some(text) => collector.add(part, &text),
            None if is_cut => collector.leave_out(part),
            None => {}
        }
    }
    collector.diff
}

/// The path that a file's text is for, as its record has it.
fn new_name(text: &str) -> String {
    let mut header = text.split('\n').take_while(|line| !line.starts_with("@@"));
    let names = header.next().unwrap_or_default().trim_start_matches(HEADER);
    match header.find_map(|line| line.strip_prefix("rename to ")) {
        Some(name) => unquoted(name),
        // It is `a/NAME b/NAME`, and the name may have spaces.
        None => unquoted(names.get(names.len() / 2 + 1..).unwrap_or_default()).chars().skip(2).collect(),
    }
}

fn unquoted(name: &str) -> String {
    let Some(inner) = name.strip_prefix('"').and_then(|name| name.strip_suffix('"')) else {
        return name.to_owned();
    };
    let (mut plain, mut bytes) = (Vec::new(), inner.bytes());
    while let Some(byte) = bytes.next() {
        let escaped = if byte == b'\\' { bytes.next() } else { None };
        plain.push(match escaped {
            None => byte,
            Some(first @ b'0'..=b'3') => {
                bytes.by_ref().take(2).fold(first & 7, |sum, digit| (sum << 3) | (digit & 7))
            }
            Some(letter) => b"abtnvfr".iter().position(|it| *it == letter).map_or(letter, |at| at as u8 + 7),
        });
    }
    String::from_utf8_lossy(&plain).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_files_name_is_read_from_its_header() {
        for (text, name) in [
            ("diff --git a/x b/y b/x b/y\n@@\n+rename to z", "x b/y"),
            ("diff --git a/新 b/新\n", "新"),
            (r#"diff --git "a/a\"\n\033" "b/a\"\n\033""#, "a\"\n\x1b"),
            ("diff --git a/old b/a new\nrename from old\nrename to a new\n", "a new"),
        ] {
            assert_eq!(new_name(text), name);
        }
    }

    #[test]
    fn a_file_with_no_text_is_unchanged_unless_the_output_was_cut() {
        let patch = "diff --git a/a b/a\n@@\n+1\ndiff --git a/b b/b\n@@\n+2\n";
        let paths = |parts: Vec<DiffPart>| String::from_iter(parts.into_iter().map(|part| part.path));
        for (is_cut, shown, left_out) in [(false, "ab", ""), (true, "a", "bc")] {
            let diff = collect(parts_of(":0 M\0a\0:0 A\0b\0:0 M\0c"), patch, is_cut, 1000);
            assert_eq!((&*paths(diff.files), &*paths(diff.left_out)), (shown, left_out));
        }
    }
}
