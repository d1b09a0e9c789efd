use std::{
    fs::{self, File},
    os::unix::fs::symlink,
    path::PathBuf,
    time::{Duration, UNIX_EPOCH},
};

use dshd_sdk::{
    Result,
    api::fs::{Expect, Glob, Grep, Grepped, Lines, ReadFile, ReadLines, WriteFile},
};
use nix::{sys::stat::Mode, unistd::mkfifo};
use tempfile::TempDir;

use super::{FilesConfig, Job};
use crate::rules::Rules;

struct Workspace {
    job: Job,
    dir: PathBuf,
    _root: TempDir,
}

impl Workspace {
    fn new() -> Self {
        let root = TempDir::new().unwrap();
        let dir = root.path().canonicalize().unwrap().join("work");
        fs::create_dir(&dir).unwrap();
        let rules = Rules::unconfined(dir.clone());
        Self { job: Job::new(rules, FilesConfig::default()), dir, _root: root }
    }

    /// Sources, of which the first is the oldest, among files that a search must skip.
    fn project() -> Self {
        let work = Self::new();
        work.write(".gitignore", "build/\n*.gen.rs\n");
        let sources =
            ["a.rs", "src/b.rs", "src/deep/c.ts", ".github/d.yml", "build/e.rs", "f.gen.rs", ".git/g.rs"];
        for (path, seconds) in sources.into_iter().zip(1..) {
            work.write(path, "hay\nthe needle\n");
            let file = File::open(work.dir.join(path)).unwrap();
            file.set_modified(UNIX_EPOCH + Duration::from_secs(seconds)).unwrap();
        }
        work.write("binary.o", "\0the needle\n");
        symlink(".", work.dir.join("src/loop")).unwrap();
        mkfifo(&work.dir.join("pipe"), Mode::S_IRWXU).unwrap();
        work
    }

    fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.dir.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn lines(&self, path: &str, from: u64, max_lines: usize) -> Result<Lines> {
        self.job.lines(ReadLines { path: path.into(), from, max_lines, max_line_chars: 4, max_bytes: 20 })
    }

    fn glob(&self, pattern: &str, path: Option<&str>) -> Result<Vec<String>> {
        Ok(self.job.glob(Glob::new(pattern, 100).with_path(path.map(Into::into)))?.paths)
    }

    /// Each match as `PATH:LINE:TEXT`.
    fn grep(&self, pattern: &str, path: Option<&str>, include: Option<&str>) -> Result<Vec<String>> {
        let (path, include) = (path.map(Into::into), include.map(Into::into));
        let call = Grep { path, include, ..Grep::new(pattern, 250, 300) };
        let Grepped { matches, .. } = self.job.grep(call)?;
        Ok(matches.iter().map(|it| format!("{}:{}:{}", it.path, it.line.number, it.line.text)).collect())
    }
}

/// Each line as `NUMBER:TEXT`, with `+` after one that is cut.
#[track_caller]
fn check_lines(read: Result<Lines>, expected: &str, total: Option<u64>) {
    let read = read.unwrap();
    let lines =
        read.lines.iter().map(|it| format!("{}:{}{}", it.number, it.text, if it.cut { "+" } else { "" }));
    assert_eq!((&*lines.collect::<Vec<_>>().join(" "), read.total), (expected, total));
}

#[track_caller]
fn check_fails<T>(outcome: Result<T>, cause: &str) {
    let message = outcome.err().expect("it must fail").message;
    assert!(message.contains(cause), "{message}");
}

#[test]
fn a_window_ends_at_its_count_of_lines_or_of_bytes() {
    let work = Workspace::new();
    work.write("short", "a\nb\nc\n");
    work.write("wide", "a你😀你😀\n".repeat(5));
    work.write("empty", "");
    check_lines(work.lines("short", 1, 2), "1:a 2:b", Some(3));
    check_lines(work.lines("short", 2, 9), "2:b 3:c", Some(3));
    check_lines(work.lines("short", 4, 9), "", Some(3));
    check_lines(work.lines("wide", 1, 9), "1:a你😀你+ 2:a你😀你+", Some(5));
    check_lines(work.lines("empty", 1, 9), "", Some(0));
}

#[test]
fn a_file_is_read_and_searched_the_same_however_it_was_saved() {
    let work = Workspace::new();
    let utf16: Vec<u8> = "\u{feff}一\r\ntwo\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = ["一\ntwo\n", "一\ntwo", "一\r\ntwo\r\n", "\u{feff}一\ntwo\n"].map(Vec::from);
    for saved in texts.into_iter().chain([utf16]) {
        work.write("a", &saved);
        check_lines(work.lines("a", 1, 9), "1:一 2:two", Some(2));
        assert_eq!(work.grep("^一$", None, None).unwrap(), ["a:1:一"], "{saved:?}");
    }
}

#[test]
fn a_lone_cr_is_kept_and_what_is_not_utf8_is_marked() {
    let work = Workspace::new();
    for (saved, expected) in [("一\rb\r".as_bytes(), "1:一\rb\r"), (b"caf\xE9\n", "1:caf\u{fffd}")] {
        work.write("a", saved);
        check_lines(work.lines("a", 1, 9), expected, Some(1));
    }
}

#[test]
fn what_cannot_be_read_or_written_gets_its_cause() {
    let work = Workspace::project();
    work.write("src/main.rs", "");
    work.write("image", b"\x89P\0\0");
    symlink("loop", work.dir.join("loop")).unwrap();
    for (path, cause) in [
        ("src/mian.rs", "does not exist; did you mean `main.rs`?"),
        ("src", "is a directory"),
        ("image", "is binary"),
        ("pipe", "not a regular file"),
        ("loop", "loop of symlinks"),
    ] {
        check_fails(work.lines(path, 1, 9), cause);
    }
    check_fails(work.job.read(ReadFile { path: "pipe".into() }), "not a regular file");
    for (path, cause) in [("pipe", "not a regular file"), ("new/", "does not name a file")] {
        let call = WriteFile {
            path: path.into(),
            data: Default::default(),
            expect: Expect::Absent,
            permission: None,
            is_typed: false,
        };
        check_fails(work.job.write(call), cause);
    }
}

#[test]
fn a_file_past_the_limit_is_read_by_lines_and_not_whole() {
    let work = Workspace::new();
    work.write("big", format!("one\n{}\nlast\n", "x".repeat(17 << 20)));
    check_lines(work.lines("big", 1, 1), "1:one", None);
    check_lines(work.lines("big", 3, 9), "3:last", Some(3));
    check_fails(work.job.read(ReadFile { path: "big".into() }), "`max_file_bytes`");
}

#[test]
fn glob_gives_the_newest_first_and_honours_ignore_files() {
    let work = Workspace::project();
    work.write("app/[id]/#page", "");
    let absolute = format!("{}/src/*.rs", work.dir.display());
    for (pattern, path, expected) in [
        ("*.rs", None, "src/b.rs a.rs"),
        ("**/*.{rs,ts}", None, "src/deep/c.ts src/b.rs a.rs"),
        ("./*.rs", None, "a.rs"),
        ("src/*", None, "src/b.rs"),
        ("src/**", None, "src/deep/c.ts src/b.rs"),
        ("src/b.rs", None, "src/b.rs"),
        (&absolute, None, "src/b.rs"),
        ("*.yml", None, ".github/d.yml"),
        ("*", Some("build"), "build/e.rs"),
        ("none/*.rs", None, ""),
        ("app/[id]/*", None, "app/[id]/#page"),
        ("#*", None, "app/[id]/#page"),
    ] {
        assert_eq!(work.glob(pattern, path).unwrap().join(" "), expected, "{pattern}");
    }
    check_fails(work.glob("*.{rs", None), "unclosed");
    check_fails(work.glob("*", Some("none")), "does not exist");
}

#[test]
fn grep_gives_matches_in_order_and_honours_ignore_files() {
    let work = Workspace::project();
    for (pattern, path, include, files) in [
        ("n.edle", None, None, ".github/d.yml a.rs src/b.rs src/deep/c.ts"),
        ("(?i)NEEDLE$", None, Some("*.rs"), "a.rs src/b.rs"),
        ("needle", Some("src"), Some("!*.rs"), "src/deep/c.ts"),
        ("needle", None, Some("*.yml, *.ts"), ".github/d.yml src/deep/c.ts"),
        ("needle", None, Some("*.{yml,ts}"), ".github/d.yml src/deep/c.ts"),
        ("needle", Some("f.gen.rs"), None, "f.gen.rs"),
        ("--version", None, None, ""),
    ] {
        let expected: Vec<_> = files.split_whitespace().map(|file| format!("{file}:2:the needle")).collect();
        assert_eq!(work.grep(pattern, path, include).unwrap(), expected, "{pattern} {include:?}");
    }
    check_fails(work.grep("f(", None, None), "unclosed group");
    assert_eq!(work.grep("needle", Some("binary.o"), None).unwrap(), ["binary.o:1:␀the needle"]);
    check_fails(work.grep("needle", Some("pipe"), None), "not a regular file");
}

#[test]
fn an_ignore_file_above_the_repository_does_not_count() {
    let work = Workspace::new();
    for (path, content) in [("../.gitignore", "*"), (".git/HEAD", ""), ("src/a", "needle"), ("b", "\0needle")]
    {
        work.write(path, content);
    }
    assert_eq!(work.grep("needle", None, None).unwrap(), ["src/a:1:needle"]);
    assert_eq!(work.glob("src/*", None).unwrap(), ["src/a"]);
}
