//! The read marks: a file for each session, which holds the number of the last turn that the user has seen.
//!
//! An open session with no mark is unread. A closed one is listed only while it has a mark that is behind.

use std::{cmp::Reverse, collections::BTreeSet, fs, io, path::PathBuf};

/// Scripts may leave any number of sessions that nobody will read.
const MAX_CLOSED: usize = 200;

pub struct Marks(PathBuf);

impl Marks {
    pub fn new(dir: PathBuf) -> io::Result<Self> {
        fs::create_dir_all(&dir).map(|()| Self(dir))
    }

    /// The sessions that have a mark and are not open. Past the limit, the oldest marks are removed.
    pub fn closed(&self, open: &BTreeSet<String>) -> io::Result<Vec<String>> {
        let names = fs::read_dir(&self.0)?.filter_map(|file| file.ok()?.file_name().into_string().ok());
        let mut closed: Vec<String> = names.filter(|session| !open.contains(session)).collect();
        if closed.len() > MAX_CLOSED {
            let written = |session: &String| self.0.join(session).metadata().and_then(|file| file.modified());
            closed.sort_by_cached_key(|session| Reverse(written(session).ok()));
            closed.drain(MAX_CLOSED..).for_each(|session| self.remove(&session));
        }
        Ok(closed)
    }

    pub fn get(&self, session: &str) -> Option<u32> {
        fs::read_to_string(self.0.join(session)).ok()?.parse().ok()
    }

    /// `session` must be known to be a session's id, and so fit for a file's name.
    pub fn set(&self, session: &str, turn: u32) -> io::Result<()> {
        fs::write(self.0.join(session), turn.to_string())
    }

    pub fn remove(&self, session: &str) {
        _ = fs::remove_file(self.0.join(session));
    }
}
