//! Keeping a save that is under way out of the config. Until it ends, the file's last text stands in.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use dshd_protocol::{Code, Result, saved};
use foldhash::HashMap;

use super::node;

/// What one load hands on to the next.
#[derive(Debug, Clone, Default)]
pub struct Saves {
    /// No read waits for a save, since another load follows when [`take_due`](Self::take_due) says so.
    pub in_background: bool,
    /// A command asked for this load, so what is missing or cut short is meant to be.
    is_asked: bool,
    /// What the plugins folder held, each with its name.
    pub plugins: HashMap<PathBuf, String>,
    /// `None` for a file that was not there.
    texts: HashMap<PathBuf, Option<Arc<str>>>,
    unfinished: HashMap<PathBuf, Wait>,
    /// Those of the load before.
    earlier: HashMap<PathBuf, Wait>,
}

#[derive(Debug, Clone, Copy)]
struct Wait {
    since: Instant,
    /// When it is given up.
    until: Option<Instant>,
    /// The system will tell when it is over.
    is_certain: bool,
}

impl Saves {
    pub fn begin_load(&mut self, is_asked: bool) {
        (self.earlier, self.is_asked) = (std::mem::take(&mut self.unfinished), is_asked);
    }

    /// Whether a file's last text stands in only because the file is gone or has been cut short.
    pub fn expects_more(&self) -> bool {
        self.unfinished.values().any(|wait| !wait.is_certain)
    }

    pub fn is_asked(&self) -> bool {
        self.is_asked
    }

    /// A file's last saved text, or `None` if there is no such file.
    pub fn read(&mut self, path: &Path) -> Result<Option<String>> {
        let waits = !self.in_background && !self.unfinished.contains_key(path);
        let now = node::read(path, if waits { saved::open } else { saved::try_open });
        match (now, self.texts.get(path).cloned()) {
            (Err(error), last) if error.code == Code::CONFLICT => {
                self.wait(path, None, true);
                last.map(|last| last.as_deref().map(str::to_owned)).ok_or(error)
            }
            (Ok(now), Some(Some(last))) if is_cut_short(now.as_deref(), &last) && self.may_return(path) => {
                Ok(Some(last.to_string()))
            }
            (now, _) => now.inspect(|text| self.remember(path, text.as_deref())),
        }
    }

    pub fn remember(&mut self, path: &Path, text: Option<&str>) {
        self.texts.insert(path.to_owned(), text.map(Arc::from));
    }

    /// Whether to go on as if something that has gone were still there. A program that saves by
    /// removing a file, or by writing it in parts, leaves no other sign that more is to come.
    pub fn may_return(&mut self, path: &Path) -> bool {
        !self.is_asked && self.wait(path, Some(saved::GAP), false)
    }

    /// Whether to go on waiting for a save that is under way.
    pub fn waits_for(&mut self, path: &Path, timeout: Duration) -> bool {
        let goes_on = self.wait(path, Some(timeout), true);
        if !goes_on {
            // Its end still calls for a load.
            self.wait(path, None, true);
        }
        goes_on
    }

    fn wait(&mut self, path: &Path, limit: Option<Duration>, is_certain: bool) -> bool {
        let known = self.unfinished.get(path).or(self.earlier.get(path));
        let since = known.map_or_else(Instant::now, |wait| wait.since);
        let until = limit.map(|limit| since + limit);
        let goes_on = until.is_none_or(|until| Instant::now() < until);
        if goes_on {
            self.unfinished.insert(path.to_owned(), Wait { since, until, is_certain });
        }
        goes_on
    }

    pub fn is_waiting(&self) -> bool {
        !self.unfinished.is_empty()
    }

    /// Whether a wait has ended, so that the files should be read again. It says so once.
    pub fn take_due(&mut self) -> bool {
        let before = self.unfinished.len();
        self.unfinished.retain(|path, wait| {
            wait.until.is_none_or(|until| Instant::now() < until)
                && (!wait.is_certain || saved::is_unfinished(path))
        });
        self.unfinished.len() < before
    }

    /// For the user, who may wonder why an edit has no effect.
    pub fn notes(&self) -> Vec<String> {
        let open = self.unfinished.iter().filter(|(_, wait)| wait.is_certain);
        let note = |path: &PathBuf| {
            format!("{} is still being written, and applies once it is saved", path.display())
        };
        let mut notes: Vec<String> = open.map(|(path, _)| note(path)).collect();
        notes.sort();
        notes
    }
}

fn is_cut_short(now: Option<&str>, last: &str) -> bool {
    now.is_none_or(|now| now.len() < last.trim_end().len() && last.starts_with(now))
}
