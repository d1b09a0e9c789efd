//! What a diff says of the files that no snapshot has.

use super::{
    scan::Scanner,
    store::Change,
    tree::{is_saved, upward},
};

/// How many of them are named.
const NAMED: usize = 10;

/// A snapshot shows that such a file came or went, but not that an ignored one was written to. So a diff with
/// nothing in it must not claim that nothing changed.
pub fn note<'a>(scanner: &Scanner, changes: impl Iterator<Item = &'a Change> + Clone) -> Option<String> {
    let is_unsaved = |change: &&Change| !is_saved(change.old) || !is_saved(change.new);
    let is_named = |change: &&Change| {
        !change.path.ends_with(".git")
            && !upward(&change.path).any(|path| scanner.hides(path, path != change.path))
    };
    let unsaved = changes.clone().filter(is_unsaved).filter(is_named);
    let names: Vec<_> = unsaved.map(|change| format!("{:?}", scanner.folder.shown(&change.path))).collect();
    if names.is_empty() {
        let has_saved = changes.into_iter().any(|change| !is_unsaved(&change));
        return (!has_saved)
            .then(|| "Ignored and hidden files are not compared, and may have changed.".into());
    }
    let more = if names.len() > NAMED { " and more" } else { "" };
    let named = names[..names.len().min(NAMED)].join(", ");
    Some(format!("Changed, but ignored or too large, so not compared: {named}{more}."))
}
