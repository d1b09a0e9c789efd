//! Puts many parts into few lines.

use std::path::Path;

use dshd_sdk::api::{agents::SessionData, setup::Part};
use indexmap::IndexMap;

/// How many parts of one line are named.
const NAMED: usize = 3;

/// One line for each reason, with the file or folder that has those parts.
pub fn lines<'a>(parts: impl IntoIterator<Item = &'a Part>, data: &SessionData) -> Vec<String> {
    let mut by_reason: IndexMap<_, Vec<&Part>> = IndexMap::new();
    for part in parts {
        by_reason
            .entry((part.file.parent(), part.reason.as_deref().unwrap_or_default()))
            .or_default()
            .push(part);
    }
    let line = |((folder, reason), parts): ((Option<&Path>, &str), Vec<&Part>)| {
        let first = &*parts[0].file;
        let place = folder.filter(|_| parts.iter().any(|part| part.file != first)).unwrap_or(first);
        let mut named: Vec<_> = parts.iter().take(NAMED).map(|part| part.what.clone()).collect();
        named.extend((parts.len() > NAMED).then(|| format!("and {} more", parts.len() - NAMED)));
        format!("{}: {}: {reason}", shortened(place, data), named.join(", "))
    };
    by_reason.into_iter().map(line).collect()
}

fn shortened(path: &Path, data: &SessionData) -> String {
    let beneath =
        |dir: &str| path.strip_prefix(dir).ok().filter(|rest| dir.len() > 1 && rest.iter().next().is_some());
    match (beneath(&data.cwd), data.env.get("HOME").and_then(|home| beneath(home))) {
        (Some(rest), _) => rest.display().to_string(),
        (None, Some(rest)) => format!("~/{}", rest.display()),
        (None, None) => path.display().to_string(),
    }
}
