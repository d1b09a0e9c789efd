//! The changes of a turn or a session, in the format of `git diff`.

use std::{
    collections::{BTreeMap, HashMap},
    fmt::Write,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::Duration,
};

use dshd_sdk::{
    Result,
    api::rewind::{DiffPart, FileChange, TurnDiff},
};
use similar::TextDiff;

use super::{
    Worker,
    origin::Author,
    scan::Scanner,
    secrets::SecretNames,
    span::{changes, pruned, spans},
    store::{Change, REWIND_RESERVE_BYTES, Store},
    tree::{Entry, Hash, Kind, State, Tree, has_content, is_saved, upward},
};
use crate::{
    diffs::parts::Collector,
    job::{DiffRequest, Mark},
};

/// After so long on one file, its diff is still right but may not be the shortest.
pub const DIFF_TIMEOUT: Duration = Duration::from_secs(1);

/// Once so many times the limit of text has been written, further files are only named.
pub const COMPARED_LIMITS: usize = 4;

/// As in git, a file is binary if this much of its start has a NUL.
const SNIFFED_BYTES: usize = 8000;

/// A file or a link at a path.
pub type Side<'a> = Option<(&'a Path, Entry)>;

/// What the agent changed.
pub struct Found {
    /// Each file goes from before the agent's first change to after its last. Its path is as the user is shown it.
    pub changes: Vec<Change>,
    /// The paths that lack a side, since they are ignored or too large.
    pub unsaved: Vec<PathBuf>,
    /// The snapshot that they end at.
    pub end: i64,
    /// The files as they are, if they had to be read.
    pub now: Tree,
}

pub fn find(worker: &Worker, store: &Store, scanner: &mut Scanner, request: &DiffRequest) -> Result<Found> {
    let DiffRequest { marks, to, calls } = request;
    store.leave_room_on_disk(REWIND_RESERVE_BYTES)?;
    let marks: Vec<_> = marks.iter().chain(to).cloned().collect();
    let is_stored = |mark: &Mark| store.find(&mark.snapshot.tree).is_ok_and(|found| found.is_some());
    let now =
        if to.is_some() && marks.iter().all(is_stored) { Default::default() } else { scanner.scan()? };
    let mut spans = spans(worker, store, &marks, &now)?;
    let end = match to {
        Some(_) => spans.pop().filter(|_| !spans.is_empty()).ok_or_else(pruned)?.from,
        None => store.save(&now)?.number,
    };

    let mut by_path = BTreeMap::<_, Change>::new();
    for (change, author) in changes(worker, store, &spans, end, calls)? {
        if author == Author::Agent || (author == Author::Rewind && by_path.contains_key(&change.path)) {
            let new = change.new;
            by_path.entry(change.path.clone()).or_insert(change).new = new;
        }
    }
    let (saved, unsaved): (Vec<_>, Vec<_>) = by_path
        .into_values()
        .filter(|change| !is_hidden(scanner, &change.path))
        .map(|change| Change { path: scanner.folder.shown(&change.path), ..change })
        .partition(|change| is_saved(change.old) && is_saved(change.new));
    Ok(Found { changes: saved, unsaved: unsaved.into_iter().map(|change| change.path).collect(), end, now })
}

pub fn is_hidden(scanner: &Scanner, path: &Path) -> bool {
    upward(path).any(|above| scanner.hides(above, above != path))
}

pub fn diff(worker: &Worker, request: &DiffRequest) -> Result<TurnDiff> {
    let store = worker.store()?;
    let mut scanner = Scanner::new(worker, &store)?;
    let Found { changes, unsaved, .. } = find(worker, &store, &mut scanner, request)?;
    let limit = worker.job.config.max_diff_bytes;
    let (mut collector, mut written) = (Collector::new(limit), 0);
    for (old, new) in pairs(&changes, true) {
        worker.check_time()?;
        let Some(part) = part_of(old, new) else { continue };
        if written > limit * COMPARED_LIMITS {
            collector.leave_out(part);
            continue;
        }
        let mut text = String::new();
        write_file(&mut text, &store, &scanner.secret_names, old, new)?;
        written += text.len().min(limit);
        collector.add(part, &text);
    }
    collector.diff.notes.extend(super::unsaved::note(&unsaved, !changes.is_empty()));
    Ok(collector.diff)
}

pub fn part_of(old: Side, new: Side) -> Option<DiffPart> {
    let name = |side: Side| side.map(|(path, _)| path.to_string_lossy().into_owned());
    let (change, path, old_path) = match (name(old), name(new)) {
        (None, None) => return None,
        (None, Some(path)) => (FileChange::Added, path, None),
        (Some(path), None) => (FileChange::Deleted, path, None),
        (Some(from), Some(path)) if from != path => (FileChange::Renamed, path, Some(from)),
        (Some(_), Some(path)) => (FileChange::Modified, path, None),
    };
    Some(DiffPart { path, old_path, change, ..DiffPart::default() })
}

pub fn is_binary(bytes: &[u8]) -> bool {
    bytes.iter().take(SNIFFED_BYTES).any(|byte| *byte == 0)
}

/// Each file's old and new side. A file that went and one that came with the same content are one rename. In a
/// patch, a file that became a link is two.
pub fn pairs(changes: &[Change], is_patch: bool) -> Vec<(Side<'_>, Side<'_>)> {
    let mut pairs = Vec::new();
    for Change { path, old, new, .. } in changes {
        let side = |state: State| state.filter(|_| has_content(state)).map(|entry| (path.as_path(), entry));
        match (side(*old), side(*new)) {
            (Some(old), Some(new)) if is_patch && old.1.kind != new.1.kind => {
                pairs.extend([(Some(old), None), (None, Some(new))])
            }
            (Some((_, old)), Some((_, new))) if (old.content, mode(old)) == (new.content, mode(new)) => {}
            pair => pairs.push(pair),
        }
    }
    let mut gone = HashMap::<(Kind, Hash), usize>::new();
    for (at, pair) in pairs.iter().enumerate() {
        if let (Some((_, old)), None) = pair {
            gone.insert((old.kind, old.content), at);
        }
    }
    for at in 0..pairs.len() {
        if let (None, Some((_, new))) = pairs[at]
            && let Some(source) = gone.remove(&(new.kind, new.content))
        {
            pairs[at].0 = pairs[source].0.take();
        }
    }
    pairs
}

fn write_file(text: &mut String, store: &Store, secrets: &SecretNames, old: Side, new: Side) -> Result<()> {
    let (Some((from, _)), Some((to, _))) = (old.or(new), new.or(old)) else { return Ok(()) };
    writeln!(text, "diff --git {} {}", quoted("a/", from), quoted("b/", to))?;
    match (old.map(|(_, old)| mode(old)), new.map(|(_, new)| mode(new))) {
        (None, Some(new)) => writeln!(text, "new file mode {new}")?,
        (Some(old), None) => writeln!(text, "deleted file mode {old}")?,
        (Some(old), Some(new)) if old != new => writeln!(text, "old mode {old}\nnew mode {new}")?,
        _ => {}
    }
    if from != to {
        writeln!(
            text,
            "similarity index 100%\nrename from {}\nrename to {}",
            quoted("", from),
            quoted("", to)
        )?;
    }
    let is_secret = secrets.covers(from) || secrets.covers(to);
    let content = |side: Side| side.map_or(Ok(Vec::new()), |(_, entry)| store.get(entry.content));
    let name = |prefix, side: Side| side.map_or("/dev/null".to_owned(), |(path, _)| quoted(prefix, path));
    let (before, after, from, to) = (content(old)?, content(new)?, name("a/", old), name("b/", new));
    if before == after {
        return Ok(());
    }
    if is_secret {
        return Ok(writeln!(text, "Files {from} and {to} differ, and may hold secrets")?);
    }
    if is_binary(&before) || is_binary(&after) {
        return Ok(writeln!(text, "Binary files {from} and {to} differ")?);
    }
    let ended = |name: String| if name.contains(' ') { name + "\t" } else { name };
    writeln!(text, "--- {}\n+++ {}", ended(from), ended(to))?;
    // Only a line feed ends a line here. The library's own splitting would end one at a lone carriage return.
    let [before, after] = [&before, &after].map(|bytes| String::from_utf8_lossy(bytes));
    let [before, after] = [&before, &after].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_slices(&before, &after);
    for hunk in diff.unified_diff().iter_hunks() {
        writeln!(text, "{}", hunk.header())?;
        for line in hunk.iter_changes() {
            let end = if line.value().ends_with('\n') { "" } else { "\n\\ No newline at end of file\n" };
            write!(text, "{}{}{end}", line.tag(), line.value())?;
        }
    }
    Ok(())
}

fn mode(entry: Entry) -> &'static str {
    match entry.kind {
        Kind::Link => "120000",
        _ if entry.mode & 0o100 != 0 => "100755",
        _ => "100644",
    }
}

/// In quotes and with octal escapes, if the name needs that.
fn quoted(prefix: &str, path: &Path) -> String {
    let is_plain = |c: char| !c.is_control() && !matches!(c, '"' | '\\');
    if let Some(name) = path.to_str().filter(|name| name.chars().all(is_plain)) {
        return format!("{prefix}{name}");
    }
    let escape = |byte: &u8| match char::from(*byte) {
        c if c.is_ascii() && is_plain(c) => c.to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{prefix}{}\"", path.as_os_str().as_bytes().iter().map(escape).collect::<String>())
}
