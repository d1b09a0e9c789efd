//! Finding files by name and lines by content, on all cores. Memory is bounded by the call's limit.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Seek},
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use dshd_sdk::{
    Error, Result,
    api::fs::{Glob, Globbed, Grep, Grepped, Line, Match, MatchCount, SkipReason},
    home::expand_tilde,
};
use grep_matcher::{LineTerminator, Matcher};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use nix::fcntl::{AT_FDCWD, OFlag};

use super::{
    Job, at, regular,
    walk::{Found, Walk},
};
use crate::{rules::Access, sys::open_real};

/// A file with a NUL is searched up to this size, since it may be source code. Larger ones are mostly media.
const BINARY_BYTES: u64 = 1 << 20;

/// How many lines of context an answer has room for, besides its limit of matches.
const CONTEXT_LINES: usize = 2500;

impl Job {
    pub(super) fn glob(&self, Glob { pattern, path, limit, ignored }: Glob) -> Result<Globbed> {
        let mut root = self.root(path.as_deref())?;
        let mut pattern = pattern.as_str();
        // The walk starts at the directory that the pattern spells out.
        let literal_dir = |special: &[char]| {
            let slash = pattern[..pattern.find(special).unwrap_or(pattern.len())].rfind('/')?;
            Some((root.join(expand_tilde(pattern[..=slash].as_ref())), slash))
        };
        // Brackets are in the names of routes, as in `app/[id]/*.tsx`.
        let existing = literal_dir(&['*', '?']).filter(|(dir, _)| self.locate(dir).is_dir());
        if let Some((start, slash)) = existing.or_else(|| literal_dir(&['*', '?', '[', '{', '!', '\\'])) {
            (root, pattern) = (self.allow(&start, Access::Read)?, &pattern[slash..]);
        }
        let found = Mutex::new(FirstByKey::new(limit));
        let walk = Walk::new(self, root, [pattern], None, ignored)?;
        walk.run(|| {
            |entry: &Found| {
                let modified = entry.place.metadata().ok().and_then(|found| found.modified().ok());
                let key = (Reverse(modified), entry.path.to_owned());
                found.lock().unwrap_or_else(PoisonError::into_inner).add(1, [(key, ())]);
            }
        });
        let FirstByKey { items, total, .. } = found.into_inner().unwrap_or_else(PoisonError::into_inner);
        let paths = items.into_keys().map(|(_, path)| walk.shown(&path)).collect();
        Ok(Globbed { paths, total, skipped: walk.skipped(total == 0) })
    }

    pub(super) fn grep(&self, call: Grep) -> Result<Grepped> {
        let (root, regex) = (self.root(call.path.as_deref())?, regex(&call)?);
        if call.before > CONTEXT_LINES / 2 {
            return Err(Error::invalid(format!(
                "a match can have at most {} lines before it",
                CONTEXT_LINES / 2
            )));
        } else if !self.locate(&root).is_dir() {
            regular(&self.open_searched(&self.locate(&root)).map_err(at(&root))?, &root)?;
        }
        let include = call.include.as_deref().unwrap_or_default();
        // Within braces, a comma is the pattern's own.
        let patterns = include.split(|mark| mark == ',' && !include.contains('{')).map(str::trim);
        let walk = Walk::new(self, root, patterns, call.file_type.as_deref(), call.ignored)?;
        let room = match call.before.max(call.after) {
            _ if call.by_file => 0,
            0 => call.limit,
            _ => call.limit.saturating_add(CONTEXT_LINES),
        };
        let found = Mutex::new((FirstByKey::new(room), FirstByKey::new(call.limit)));
        walk.run(|| {
            let (regex, found, call, walk) = (regex.clone(), &found, &call, &walk);
            let mut searcher = SearcherBuilder::new()
                .line_terminator(LineTerminator::crlf())
                .multi_line(call.multiline)
                .before_context(call.before)
                .after_context(call.after)
                .heap_limit(Some(self.config.max_search_line_bytes))
                .build();
            move |entry: &Found| {
                let max_chars = call.max_line_chars;
                let mut rows = Rows {
                    regex: &regex,
                    walk,
                    room,
                    max_chars,
                    kept: Vec::new(),
                    matches: 0,
                    all: 0,
                    is_binary: false,
                };
                match self.search_file(&mut searcher, entry, &mut rows) {
                    Ok(None) => {}
                    Ok(Some(why)) => walk.skip(why, entry.path),
                    // The searcher's only error of its own is its limit on memory.
                    Err(error) if error.kind() == io::ErrorKind::Other => {
                        walk.skip(SkipReason::LongLine, entry.path)
                    }
                    Err(_) => walk.skip(SkipReason::Unreadable, entry.path),
                }
                if rows.matches > 0 {
                    let (lines, files) = &mut *found.lock().unwrap_or_else(PoisonError::into_inner);
                    let keyed =
                        rows.kept.into_iter().map(|row| ((entry.path.to_owned(), row.line.number), row));
                    lines.add(rows.all, keyed);
                    files.add(
                        if call.by_file { 1 } else { rows.matches },
                        [(entry.path.to_owned(), rows.matches)],
                    );
                }
            }
        });
        let (lines, files) = found.into_inner().unwrap_or_else(PoisonError::into_inner);
        let mut answer = Grepped { total: files.total, ..Grepped::default() };
        if call.by_file {
            let count = |(path, count): (PathBuf, usize)| MatchCount { path: walk.shown(&path), count };
            answer.files = files.items.into_iter().map(count).collect();
        } else {
            add_lines(&mut answer, lines, &call, &walk);
        }
        Ok(Grepped { skipped: walk.skipped(answer.total == 0), ..answer })
    }

    /// Says why the file's matches are not all in `rows`, if they are not.
    fn search_file(
        &self,
        searcher: &mut Searcher,
        entry: &Found,
        rows: &mut Rows,
    ) -> io::Result<Option<SkipReason>> {
        let (file, regex) = (self.open_searched(entry.place)?, rows.regex);
        let shown = self.masked(&file, entry.path).map_err(|_| io::ErrorKind::InvalidData)?;
        let search = |searcher: &mut Searcher, rows: &mut Rows| match &shown {
            Some(content) => searcher.search_slice(regex, content, rows),
            None => searcher.search_file(regex, &file, rows),
        };
        let is_named = entry.is_named;
        searcher.set_binary_detection(if is_named {
            BinaryDetection::none()
        } else {
            BinaryDetection::quit(0)
        });
        search(searcher, rows)?;
        if !rows.is_binary {
            return Ok(None);
        } else if rows.matches > 0 {
            return Ok(Some(SkipReason::BinaryMatch));
        } else if file.metadata()?.len() > BINARY_BYTES {
            return Ok(Some(SkipReason::Binary));
        }
        let mut counted = Rows { room: 0, kept: Vec::new(), ..*rows };
        (&file).rewind()?;
        searcher.set_binary_detection(BinaryDetection::none());
        search(searcher, &mut counted)?;
        Ok((counted.matches > 0).then_some(SkipReason::BinaryMatch))
    }

    /// A file's content with placeholders, if it may need any. The pattern is tried on that, since whether it
    /// matches would give a secret away too.
    fn masked(&self, file: &File, path: &Path) -> Result<Option<Vec<u8>>> {
        if !self.masks(path)? {
            return Ok(None);
        }
        let content = self.load(file, path)?.1.ok_or_else(|| Error::failed("it is too large to mask"))?;
        self.shown_content(path, content).map(Some)
    }

    /// Every file that a search reads is opened here.
    fn open_searched(&self, path: &Path) -> io::Result<File> {
        open_real(AT_FDCWD, path, OFlag::O_RDONLY | OFlag::O_NOCTTY)
    }

    fn root(&self, path: Option<&str>) -> Result<PathBuf> {
        let root = self.readable(path.unwrap_or("."))?;
        fs::metadata(self.locate(&root)).map_err(at(&root))?;
        Ok(root)
    }
}

fn regex(call: &Grep) -> Result<RegexMatcher> {
    let mut builder = RegexMatcherBuilder::new();
    builder.multi_line(true).crlf(true).case_insensitive(call.ignore_case);
    if call.multiline {
        builder.line_terminator(None).dot_matches_new_line(true);
    }
    builder.build(&call.pattern).map_err(|error| match error.kind() {
        grep_regex::ErrorKind::NotAllowed(_) => {
            Error::invalid("the pattern has a line end; set `multiline` to true")
        }
        _ => Error::invalid(format!("the pattern is not a regular expression: {error}")),
    })
}

/// Takes the first matches, and the context that belongs to them.
fn add_lines(answer: &mut Grepped, rows: FirstByKey<(PathBuf, u64), Row>, call: &Grep, walk: &Walk) {
    let cut_in = rows
        .items
        .last_key_value()
        .filter(|_| rows.total > rows.items.len())
        .map(|((path, _), _)| path.clone());
    for ((path, number), Row { line, is_match }) in rows.items {
        let path = walk.shown(&path);
        let follows = |last: &Match| last.path == path && number - last.line.number <= call.after as u64;
        if answer.matches.len() == call.limit && (is_match || !answer.matches.last().is_some_and(follows)) {
            return;
        }
        if is_match { &mut answer.matches } else { &mut answer.context }.push(Match { path, line });
    }
    if let Some(path) = cut_in.filter(|_| !answer.context.is_empty()) {
        walk.skip(SkipReason::Context, &path);
    }
}

struct Row {
    line: Line,
    is_match: bool,
}

/// What the search of one file finds.
struct Rows<'a> {
    regex: &'a RegexMatcher,
    walk: &'a Walk<'a>,
    /// How many are kept. The others are only counted.
    room: usize,
    max_chars: usize,
    kept: Vec<Row>,
    matches: usize,
    all: usize,
    is_binary: bool,
}

impl Rows<'_> {
    /// Every line of an answer is made here.
    fn add(&mut self, number: u64, line: &[u8], is_match: bool) {
        self.all += 1;
        self.matches += usize::from(is_match);
        if self.kept.len() < self.room {
            self.kept.push(Row { line: excerpt(self.regex, number, line, self.max_chars), is_match });
        }
    }
}

impl Sink for Rows<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch) -> io::Result<bool> {
        let numbers = found.line_number().unwrap_or(1)..;
        found.lines().zip(numbers).for_each(|(line, number)| self.add(number, line, true));
        Ok(!self.walk.is_cancelled())
    }

    fn context(&mut self, _: &Searcher, near: &SinkContext) -> io::Result<bool> {
        self.add(near.line_number().unwrap_or(1), near.bytes(), false);
        Ok(true)
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        self.is_binary = true;
        Ok(false)
    }
}

/// The line or, of a long one, the part around its first match.
fn excerpt(regex: &RegexMatcher, number: u64, line: &[u8], max_chars: usize) -> Line {
    let line = line.strip_suffix(b"\n").map_or(line, |line| line.strip_suffix(b"\r").unwrap_or(line));
    let first = regex.find(line).ok().flatten().filter(|first| first.end() > max_chars);
    let mut start = first.map_or(0, |first| first.start().saturating_sub(max_chars / 4));
    while start > 0 && line.get(start).is_some_and(|byte| byte & 0xC0 == 0x80) {
        start -= 1;
    }
    let end = line.len().min(start.saturating_add(max_chars.saturating_add(1).saturating_mul(4)));
    let part = String::from_utf8_lossy(&line[start..end]);
    let text: String = part.chars().take(max_chars).collect();
    Line { number, cut: start > 0 || text.len() < part.len(), text: text.replace('\0', "␀") }
}

/// The first items by key, so that the answer does not depend on which thread was faster.
struct FirstByKey<K, V> {
    items: BTreeMap<K, V>,
    limit: usize,
    total: usize,
}

impl<K: Ord, V> FirstByKey<K, V> {
    fn new(limit: usize) -> Self {
        Self { items: BTreeMap::new(), limit, total: 0 }
    }

    /// `count` were found, of which `items` are the first, in order.
    fn add(&mut self, count: usize, items: impl IntoIterator<Item = (K, V)>) {
        self.total += count;
        for (key, value) in items {
            if self.items.len() >= self.limit {
                match self.items.last_entry() {
                    Some(last) if *last.key() > key => _ = last.remove(),
                    _ => return,
                }
            }
            self.items.insert(key, value);
        }
    }
}
