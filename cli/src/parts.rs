//! Shows what becomes of each part of the user's files.

use std::{collections::BTreeMap, path::Path};

use console::style;
use dshd_frontend::terminal::{one_line, say_styled};
use dshd_sdk::api::setup::{Part, PartStatus};
use indexmap::IndexMap;

/// From this many on, the parts that differ only in their names share a line.
const MANY: usize = 4;

/// Such as `12 parts are honoured, 1 left out`.
pub fn count(parts: &[Part]) -> String {
    let mut counts: BTreeMap<PartStatus, usize> = BTreeMap::new();
    parts.iter().for_each(|part| *counts.entry(part.status).or_default() += 1);
    let text = |(index, (status, count)): (usize, (PartStatus, usize))| match (index, count) {
        (0, 1) => format!("1 part is {}", status.name()),
        (0, _) => format!("{count} parts are {}", status.name()),
        _ => format!("{count} {}", status.name()),
    };
    counts.into_iter().enumerate().map(text).collect::<Vec<_>>().join(", ")
}

/// By file. What needs the user's attention comes last, where a long list leaves it on the screen.
pub fn show(parts: &[Part]) {
    let mut by_file: BTreeMap<&Path, Vec<&Part>> = BTreeMap::new();
    parts.iter().for_each(|part| by_file.entry(&part.file).or_default().push(part));
    let mut files: Vec<_> = by_file.into_iter().collect();
    files.sort_by_key(|(_, parts)| parts.iter().map(|part| part.status).max());
    let here = std::env::current_dir().unwrap_or_default();
    let home = std::env::home_dir();
    for (file, mut parts) in files {
        parts.sort_by_key(|part| part.status);
        let in_home =
            home.as_ref().and_then(|home| file.strip_prefix(home).ok()).map(|rest| Path::new("~").join(rest));
        let name = file.strip_prefix(&here).ok().or(in_home.as_deref()).unwrap_or(file).to_string_lossy();
        say_styled(style(format!("  {}", one_line(&name))).bold());
        for (what, Part { status, reason, .. }) in merged(&parts) {
            let reason = reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            let line = style(format!("    {:<8}  {}", status.name(), one_line(&format!("{what}{reason}"))));
            say_styled(match status {
                PartStatus::Honoured | PartStatus::Changed => line,
                PartStatus::LeftOut => line.yellow(),
                PartStatus::Broken => line.red(),
            });
        }
    }
}

/// What each line is about, and one of its parts. A file may have hundreds of rules with one reason.
fn merged<'a>(parts: &[&'a Part]) -> Vec<(String, &'a Part)> {
    let mut alike: IndexMap<_, Vec<(&str, &Part)>> = IndexMap::new();
    for part in parts {
        let mut pieces = part.what.splitn(3, '`');
        let [before, name, after] = [(); 3].map(|()| pieces.next().unwrap_or_default());
        let key = (before, after, name.is_empty(), part.status.name(), &part.reason);
        alike.entry(key).or_default().push((name, part));
    }
    let mut lines = Vec::new();
    for ((before, after, has_no_name, ..), parts) in alike {
        if parts.len() < MANY || has_no_name {
            lines.extend(parts.into_iter().map(|(_, part)| (part.what.clone(), part)));
        } else {
            let names: Vec<_> = parts.iter().map(|(name, _)| *name).collect();
            lines.push((format!("{before}`{}`{after}", names.join("`, `")), parts[0].1));
        }
    }
    lines
}
