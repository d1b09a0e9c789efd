//! What the user has typed before, in any session.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    thread::{self, JoinHandle},
};

use dshd_sdk::Json;

use crate::typing::composer::{Composer, Draft};

/// How many entries are kept, and how many bytes. The file is cut back when it has twice as much.
const KEPT: usize = 1000;
const KEPT_BYTES: usize = 32 << 20;

/// Its file has one JSON string a line, oldest first. Errors are ignored: the chat works without the file.
pub struct History {
    path: PathBuf,
    /// Pastes can make the file large, and the first key must not wait for it.
    loading: Option<JoinHandle<Vec<String>>>,
    entries: Vec<String>,
    /// How many steps back the displayed entry is. The draft is at 0.
    shown: usize,
    /// By their steps back, the draft and the entries as the user left them while browsing.
    left: HashMap<usize, Draft>,
}

impl History {
    pub fn load(path: PathBuf) -> Self {
        let file = path.clone();
        let loading = thread::Builder::new().spawn(move || read(&file)).ok();
        Self { path, loading, entries: Vec::new(), shown: 0, left: HashMap::new() }
    }

    pub fn add(&mut self, text: &str) {
        let (shown, left) = (std::mem::take(&mut self.shown), std::mem::take(&mut self.left));
        // The draft that a recalled entry hides would be lost otherwise.
        if let Some(draft) = left.get(&0).filter(|_| shown > 0) {
            self.add(&draft.whole());
        }
        if !text.trim().is_empty() && self.entries().last().is_none_or(|last| last != text) {
            _ = self.append(text);
            self.entries.push(text.to_owned());
        }
    }

    /// Oldest first.
    pub fn entries(&mut self) -> &[String] {
        if let Some(loading) = self.loading.take() {
            self.entries = loading.join().unwrap_or_default();
        }
        &self.entries
    }

    /// Shows the entry before or after the displayed one, if there is one. After the newest comes the draft.
    pub fn browse(&mut self, step: isize, composer: &mut Composer) -> bool {
        let count = self.entries().len();
        let Some(back) = self.shown.checked_add_signed(-step).filter(|back| *back <= count) else {
            return false;
        };
        self.left.insert(std::mem::replace(&mut self.shown, back), composer.draft().clone());
        let entry =
            self.left.remove(&back).unwrap_or_else(|| composer.folds.fold(&self.entries[count - back]));
        composer.recall(entry);
        true
    }

    fn append(&self, text: &str) -> io::Result<()> {
        let mut file = File::options().append(true).create(true).mode(0o600).open(&self.path)?;
        file.write_all(line(text).as_bytes())
    }
}

fn read(path: &Path) -> Vec<String> {
    let bytes = fs::read(path).unwrap_or_default();
    let lines = bytes.split(|byte| *byte == b'\n');
    let mut entries: Vec<String> = lines.filter_map(|line| serde_json::from_slice(line).ok()).collect();
    if entries.len() > 2 * KEPT || entries.iter().map(String::len).sum::<usize>() > 2 * KEPT_BYTES {
        entries = newest(entries, KEPT, KEPT_BYTES);
        _ = rewrite(path, &entries);
    }
    entries
}

/// An entry that does not fit is passed over, so that large pastes do not push out all the short ones.
fn newest(entries: Vec<String>, count: usize, mut bytes: usize) -> Vec<String> {
    let fits = |entry: &String| bytes.checked_sub(entry.len()).map(|rest| bytes = rest).is_some();
    let mut kept: Vec<_> = entries.into_iter().rev().filter(fits).take(count).collect();
    kept.reverse();
    kept
}

/// In one step, since the program may end meanwhile.
fn rewrite(path: &Path, entries: &[String]) -> io::Result<()> {
    let path = path.canonicalize()?;
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    file.write_all(entries.iter().map(line).collect::<String>().as_bytes())?;
    file.persist(&path)?;
    Ok(())
}

fn line(text: impl AsRef<str>) -> String {
    format!("{}\n", Json::of(&text.as_ref()).text())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn browsing_loses_neither_the_draft_nor_an_edit() {
        let home = tempfile::tempdir().unwrap();
        let path = home.path().join("history.jsonl");
        fs::write(&path, "\"one\"\nnot JSON\n\"two\"\n").unwrap();
        let (mut history, mut composer) = (History::load(path.clone()), Composer::default());
        composer.insert("draft");
        assert!(!history.browse(1, &mut composer) && history.browse(-1, &mut composer));
        composer.insert("!");
        assert_eq!([-1, -1, 1].map(|step| history.browse(step, &mut composer)), [true, false, true]);
        history.add(&composer.take());
        assert_eq!(read(&path), ["one", "two", "draft", "two!"]);
    }

    #[test]
    fn the_newest_entries_that_fit_are_kept() {
        let entries = ["a", "b", "long one", "c", "long two"].map(str::to_owned).to_vec();
        assert_eq!(newest(entries, 3, 12), ["b", "c", "long two"]);
    }
}
