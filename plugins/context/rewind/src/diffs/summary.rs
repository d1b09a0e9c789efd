//! The list of files that `/diff` puts before the diff. `git apply` skips it.

use dshd_sdk::api::rewind::{DiffPart, FileChange, TurnDiff, Withheld};

/// How many files are named, of those in the text and of those that are left out.
const NAMED_FILES: usize = 50;

pub fn with_text(title: &str, diff: &TurnDiff) -> String {
    let all = || diff.files.iter().chain(&diff.left_out);
    let (count, added, removed): (_, usize, usize) =
        (all().count(), all().filter_map(|it| it.added).sum(), all().filter_map(|it| it.removed).sum());
    let is_partial = all().any(|part| part.added.is_none() && part.withheld.is_none());
    let (plural, more) = (if count == 1 { "" } else { "s" }, if is_partial { " or more" } else { "" });
    let mut lines = vec![title.to_owned(), format!("{count} file{plural}, +{added} -{removed}{more}")];
    lines.extend(rows(&diff.files));
    if !diff.left_out.is_empty() {
        lines.push("Left out, as the diff is too long".to_owned());
        lines.push("(see `max_diff_bytes` of `rewind`):".to_owned());
        lines.extend(rows(&diff.left_out));
    }
    lines.extend(diff.notes.iter().cloned());
    // Only the last line feed goes. A space before it may be a line of context.
    format!("{}\n\n{}", lines.join("\n"), diff.text.strip_suffix('\n').unwrap_or(&diff.text))
}

fn rows(parts: &[DiffPart]) -> impl Iterator<Item = String> {
    let more = (parts.len() > NAMED_FILES).then(|| format!("and {} more", parts.len() - NAMED_FILES));
    parts.iter().take(NAMED_FILES).map(row).chain(more)
}

fn row(part: &DiffPart) -> String {
    let shown =
        |path: &str| if path.contains(char::is_control) { format!("{path:?}") } else { path.to_owned() };
    let letter = match part.change {
        FileChange::Added => 'A',
        FileChange::Deleted => 'D',
        FileChange::Renamed => 'R',
        FileChange::Modified => 'M',
    };
    let from = part.old_path.as_deref().map(|path| shown(path) + " → ").unwrap_or_default();
    let size = match (part.withheld, part.added.unwrap_or(0), part.removed.unwrap_or(0)) {
        (Some(Withheld::Binary), ..) => " (binary)".to_owned(),
        (Some(Withheld::Secret), ..) => " (may hold secrets)".to_owned(),
        (Some(Withheld::TooLarge), ..) => " (too large to show)".to_owned(),
        (None, 0, 0) => String::new(),
        (None, added, 0) => format!(" +{added}"),
        (None, 0, removed) => format!(" -{removed}"),
        (None, added, removed) => format!(" +{added} -{removed}"),
    };
    format!("{letter}  {from}{}{size}", shown(&part.path))
}
