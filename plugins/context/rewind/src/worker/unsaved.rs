//! What a diff says of the files that no snapshot has.

use std::path::PathBuf;

/// How many of them are named.
const NAMED: usize = 10;

/// A snapshot shows that such a file came or went, but not that an ignored one was written to. So a diff with
/// nothing in it must not claim that nothing changed.
pub fn note(unsaved: &[PathBuf], has_saved: bool) -> Option<String> {
    let names: Vec<_> =
        unsaved.iter().filter(|path| !path.ends_with(".git")).map(|path| format!("{path:?}")).collect();
    if names.is_empty() {
        return (!has_saved)
            .then(|| "Ignored and hidden files are not compared, and may have changed.".into());
    }
    let more = if names.len() > NAMED { " and more" } else { "" };
    let named = names[..names.len().min(NAMED)].join(", ");
    Some(format!("Changed, but ignored or too large, so not compared: {named}{more}."))
}
