//! What the model is told of a search.

use std::path::Path;

use dshd_sdk::api::fs::{Grepped, Match, SkipReason, Skipped};

/// As grep prints them: `:` marks a match, `-` a line of context, and `--` a gap.
pub fn lines(found: &Grepped) -> Vec<String> {
    let mut all: Vec<_> = found.matches.iter().map(|it| (it, ':')).collect();
    if !found.context.is_empty() {
        all.extend(found.context.iter().map(|it| (it, '-')));
        all.sort_by_key(|(it, _)| (Path::new(&it.path), it.line.number));
    }
    let (mut rows, mut expected) = (Vec::new(), None);
    for (Match { path, line }, mark) in all {
        if !found.context.is_empty() && expected.is_some_and(|next| next != (path, line.number)) {
            rows.push("--".into());
        }
        expected = Some((path, line.number + 1));
        let cut = if line.cut { " [line cut]" } else { "" };
        rows.push(format!("{path}{mark}{}{mark}{}{cut}", line.number, line.text));
    }
    rows
}

pub fn counted(rows: String, shown: usize, total: usize, things: &str) -> String {
    match total {
        0 => format!("No {things} found."),
        _ if total > shown => {
            format!("{rows}\n[{shown} of {total} {things} shown. Narrow the pattern or the path.]")
        }
        _ => rows,
    }
}

/// What was left out, and how to get it.
pub fn skipped(all: &[Skipped]) -> Option<String> {
    let note = |Skipped { why, paths, total }: &Skipped| {
        let (what, remedy) = match why {
            SkipReason::Ignored => {
                ("Ignored, so not searched", " Give one as `path`, or set `ignored` to true.")
            }
            SkipReason::Symlink => ("Symlinks, so not searched", " Give one as `path`."),
            SkipReason::Hidden => ("Hidden by the sandbox, so not searched", ""),
            SkipReason::Binary => ("Large and binary, so not searched", " Give one as `path`."),
            SkipReason::BinaryMatch => {
                ("Binary files (they have a NUL) that match", " Give one as `path` to see its lines.")
            }
            SkipReason::Unreadable => {
                ("Unreadable, so not searched", " `read` says why, or reads it in parts.")
            }
            SkipReason::LongLine => {
                ("Searched only up to a line that is too long", " Use grep -o in the shell.")
            }
            SkipReason::Context => ("The lines of context reached their limit in", " Ask for fewer."),
        };
        let more =
            if *total > paths.len() { format!(" and {} more", total - paths.len()) } else { String::new() };
        format!("[{what}: {}{more}.{remedy}]", paths.join(", "))
    };
    (!all.is_empty()).then(|| all.iter().map(note).collect::<Vec<_>>().join("\n"))
}
