//! What the user has typed before, in any session.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::PathBuf,
};

use dshd_sdk::Json;

/// How many entries are kept. The file is cut back when it has twice as many.
const KEPT: usize = 1000;

/// Its file has one JSON string a line, oldest first. Errors are ignored: the chat works without the file.
pub struct History {
    path: PathBuf,
    entries: Vec<String>,
    /// While the user browses: the displayed entry, and the draft that it hides.
    browsing: Option<(usize, String)>,
}

impl History {
    pub fn load(path: PathBuf) -> Self {
        let bytes = fs::read(&path).unwrap_or_default();
        let lines = bytes.split(|byte| *byte == b'\n');
        let mut entries: Vec<String> = lines.filter_map(|line| serde_json::from_slice(line).ok()).collect();
        if entries.len() > 2 * KEPT {
            entries.drain(..entries.len() - KEPT);
            _ = fs::write(&path, entries.iter().map(line).collect::<String>());
        }
        Self { path, entries, browsing: None }
    }

    pub fn add(&mut self, text: &str) {
        self.browsing = None;
        if !text.trim().is_empty() && self.entries.last().is_none_or(|last| last != text) {
            _ = self.append(text);
            self.entries.push(text.to_owned());
        }
    }

    pub fn newest_first(&self) -> impl Iterator<Item = &String> {
        self.entries.iter().rev()
    }

    /// The entry before or after the displayed one. After the newest comes the draft.
    pub fn browse(&mut self, step: isize, shown: &str) -> Option<String> {
        let (at, draft) = self.browsing.get_or_insert((self.entries.len(), String::new()));
        if *at == self.entries.len() {
            shown.clone_into(draft);
        }
        *at = at.checked_add_signed(step).filter(|at| *at <= self.entries.len())?;
        Some(self.entries.get(*at).unwrap_or(draft).clone())
    }

    fn append(&self, text: &str) -> io::Result<()> {
        let mut file = File::options().append(true).create(true).mode(0o600).open(&self.path)?;
        file.write_all(line(text).as_bytes())
    }
}

fn line(text: impl AsRef<str>) -> String {
    format!("{}\n", Json::of(&text.as_ref()).text())
}
