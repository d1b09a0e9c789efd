//! Guessing which events a broken plugin was meant to guard, when it has no manifest to say so.
//!
//! To refuse every event for a plugin that only adds a tool would be needless, and to refuse none would
//! turn a guard off by a typing error. So its source decides.

use std::{collections::BTreeSet, fs::File, io::Read, path::Path};

use dshd_protocol::manifest::Listener;

use super::files;

/// How much of each file is searched.
const FILE_BYTES: u64 = 1 << 20;

/// For each source file that declares a guard, a guard of every event that the file names.
pub fn presumed(plugin: &Path) -> Vec<Listener> {
    let mut events = BTreeSet::new();
    for path in files::sources(plugin) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let mut bytes = Vec::new();
        if !name.contains(".d.") && !name.contains(".test.") {
            // A file that cannot be read names no event.
            _ = File::open(&path).and_then(|file| file.take(FILE_BYTES).read_to_end(&mut bytes));
        }
        events.extend(guarded_events(&String::from_utf8_lossy(&bytes)).into_iter().map(str::to_owned));
    }
    events.into_iter().map(|event| Listener { event, guard: true, ..Listener::default() }).collect()
}

fn guarded_events(source: &str) -> Vec<&str> {
    const QUOTES: [char; 3] = ['"', '\'', '`'];
    let is_true = |after: &str| {
        let value = after.trim_start_matches(QUOTES).trim_start().strip_prefix([':', '=']);
        value.is_some_and(|value| ["true", "True"].iter().any(|word| value.trim_start().starts_with(word)))
    };
    let is_word =
        |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    let is_event = |text: &&str| text.contains('/') && text.split('/').all(is_word);
    let declares_guard = source.split("guard").skip(1).any(is_true);
    source.split(QUOTES).filter(|_| declares_guard).filter(is_event).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_source_that_declares_a_guard_guards_the_events_that_it_names() {
        for (source, expected) in [
            (r#"import "./a.ts"; p.wrap("a/b-c", f, {guard:true}) }}"#, &["a/b-c"][..]),
            ("[[listens]]\nevent = 'a/b'\nguard = true\n[", &["a/b"]),
            (r#"{"event": "a/b", "guard": True"#, &["a/b"]),
            (r#"p.on("a/b", f, { guard: false }) // a guard"#, &[]),
        ] {
            assert_eq!(guarded_events(source), expected, "{source}");
        }
    }
}
