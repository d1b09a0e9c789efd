//! Finding files by name and lines by content, on all cores. Memory is bounded by the call's limit.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError, atomic::Ordering},
};

use dshd_sdk::{
    Error, Result,
    api::fs::{Glob, Globbed, Grep, Grepped, Line, Match, ReadLines},
    home::expand_tilde,
};
use grep_matcher::{LineTerminator, Matcher};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, SearcherBuilder, sinks};
use ignore::{
    DirEntry, WalkState,
    overrides::{Override, OverrideBuilder},
};
use nix::fcntl::{AT_FDCWD, OFlag};

use super::{Job, at, text};
use crate::{git, rules::Access, sys::open_real};

impl Job {
    pub(super) fn glob(&self, Glob { pattern, path, limit }: Glob) -> Result<Globbed> {
        let mut root = self.root(path.as_deref())?;
        let mut pattern = pattern.as_str();
        // The walk starts at the directory that the pattern spells out.
        let literal_dir = |special: &[char]| {
            let slash = pattern[..pattern.find(special).unwrap_or(pattern.len())].rfind('/')?;
            Some((root.join(expand_tilde(pattern[..=slash].as_ref())), slash))
        };
        // Brackets are in the names of routes, as in `app/[id]/*.tsx`.
        let existing = literal_dir(&['*', '?']).filter(|(dir, _)| dir.is_dir());
        if let Some((start, slash)) = existing.or_else(|| literal_dir(&['*', '?', '[', '{', '!', '\\'])) {
            (root, pattern) = (self.allow(&start, Access::Read)?, &pattern[slash..]);
        }
        let found = Mutex::new(FirstByKey::new(limit));
        self.walk(&root, &matcher(&root, [pattern])?, || {
            |entry: &DirEntry| {
                let modified = entry.metadata().ok().and_then(|found| found.modified().ok());
                let key = (Reverse(modified), entry.path().to_owned());
                found.lock().unwrap_or_else(PoisonError::into_inner).add(1, [(key, ())]);
            }
        });
        let FirstByKey { items, total, .. } = found.into_inner().unwrap_or_else(PoisonError::into_inner);
        Ok(Globbed { paths: items.into_keys().map(|(_, path)| self.shown(&path)).collect(), total })
    }

    pub(super) fn grep(&self, call: Grep) -> Result<Grepped> {
        let root = self.root(call.path.as_deref())?;
        let regex = (RegexMatcherBuilder::new().multi_line(true).crlf(true).build(&call.pattern))
            .map_err(|error| Error::invalid(format!("the pattern is not a regular expression: {error}")))?;
        if !root.is_dir() {
            // "No matches" would be a wrong answer for a file that is unreadable or binary.
            let path = text(&root);
            self.lines(ReadLines { path, from: 1, max_lines: 1, max_line_chars: 1000, max_bytes: 1 })?;
        }
        let found = Mutex::new(FirstByKey::new(call.limit));
        let include = call.include.as_deref().unwrap_or_default();
        // Within braces, a comma is the pattern's own.
        let patterns = include.split(|mark| mark == ',' && !include.contains('{')).map(str::trim);
        self.walk(&root, &matcher(&root, patterns)?, || {
            let (regex, found, call) = (regex.clone(), &found, &call);
            let mut searcher = SearcherBuilder::new()
                .line_terminator(LineTerminator::crlf())
                .binary_detection(BinaryDetection::quit(0))
                .heap_limit(Some(self.config.max_search_line_bytes))
                .build();
            move |entry: &DirEntry| {
                let Ok(file) = open_real(AT_FDCWD, entry.path(), OFlag::O_RDONLY) else { return };
                let (mut lines, mut count) = (Vec::new(), 0);
                let sink = sinks::Bytes(|number, line| {
                    count += 1;
                    if lines.len() < call.limit {
                        let key = (entry.path().to_owned(), number);
                        lines.push((key, excerpt(&regex, number, line, call.max_line_chars)));
                    }
                    Ok(!self.cancelled.load(Ordering::Relaxed))
                });
                // A file that cannot be read to its end does not stop the search of the others.
                _ = searcher.search_file(&regex, &file, sink);
                if count > 0 {
                    found.lock().unwrap_or_else(PoisonError::into_inner).add(count, lines);
                }
            }
        });
        let FirstByKey { items, total, .. } = found.into_inner().unwrap_or_else(PoisonError::into_inner);
        let matches = items.into_iter().map(|((path, _), line)| Match { path: self.shown(&path), line });
        Ok(Grepped { matches: matches.collect(), total })
    }

    fn root(&self, path: Option<&str>) -> Result<PathBuf> {
        let root = self.readable(path.unwrap_or("."))?;
        fs::metadata(&root).map_err(at(&root))?;
        Ok(root)
    }

    /// Gives the regular files that match to one visitor for each thread. It follows no symlink.
    fn walk<V: FnMut(&DirEntry) + Send>(&self, root: &Path, wanted: &Override, visitor: impl Fn() -> V) {
        let hidden = self.rules.paths.iter().filter(|(_, access)| **access == Access::Hidden);
        let hidden = hidden.map(|(path, _)| path.as_path()).chain([Path::new("/proc")]);
        let hidden: Vec<_> = hidden.filter(|path| path.starts_with(root)).map(Path::as_os_str).collect();
        let hidden = &hidden;
        git::walker(root).build_parallel().run(|| {
            let mut visit = visitor();
            Box::new(move |entry| {
                let Ok(entry) = entry else { return WalkState::Continue };
                let (path, is_root) = (entry.path(), entry.depth() == 0);
                if self.cancelled.load(Ordering::Relaxed) {
                    return WalkState::Quit;
                } else if !is_root && (entry.file_name() == ".git" || hidden.contains(&path.as_os_str())) {
                    return WalkState::Skip;
                } else if entry.file_type().is_some_and(|kind| kind.is_file())
                    && (is_root || !wanted.matched(path, false).is_ignore())
                    && !self.rules.hides_name(path)
                {
                    visit(&entry);
                }
                WalkState::Continue
            })
        });
    }

    fn shown(&self, path: &Path) -> String {
        text(path.strip_prefix(&self.rules.cwd).unwrap_or(path))
    }
}

/// It is applied after the ignore files, so that it does not bring back what they leave out.
fn matcher<'a>(root: &Path, patterns: impl IntoIterator<Item = &'a str>) -> Result<Override> {
    let mut builder = OverrideBuilder::new(root);
    for pattern in patterns {
        // The syntax is that of an ignore file, where `#` would start a comment.
        builder.add(&pattern.trim_start_matches("./").replace('#', r"\#")).map_err(Error::invalid)?;
    }
    builder.build().map_err(Error::invalid)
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
    Line { number, cut: start > 0 || text.len() < part.len(), text }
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
