//! What the store has of repositories: a record for each snapshot, and files of git's objects in a folder.
//!
//! As in `versions`, a row of `objects` says from which snapshot up to which a repository had a file.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use dshd_sdk::Result;
use rusqlite::params;

use super::{Hash, OPEN, Store};

pub const SCHEMA: &str = "
    CREATE TABLE holds (snapshot INTEGER, content BLOB, is_record INTEGER, PRIMARY KEY (snapshot, content)) WITHOUT ROWID;
    CREATE TABLE objects (path TEXT, since INTEGER, until INTEGER, size INTEGER, PRIMARY KEY (path, since)) WITHOUT ROWID;
    PRAGMA user_version = 3;
";

impl Store {
    /// `contents` are those that the record names.
    pub fn save_record(
        &self,
        snapshot: i64,
        record: &[u8],
        contents: impl Iterator<Item = Hash>,
    ) -> Result<()> {
        for (content, is_record) in
            [(self.put(record)?, true)].into_iter().chain(contents.map(|it| (it, false)))
        {
            self.change(
                "INSERT OR IGNORE INTO holds VALUES (?, ?, ?)",
                params![snapshot, content, is_record],
            )?;
        }
        Ok(())
    }

    /// `None` for a snapshot of an earlier format.
    pub fn record(&self, snapshot: i64) -> Result<Option<Hash>> {
        self.first("SELECT content FROM holds WHERE snapshot = ? AND is_record", [snapshot], |row| row.get(0))
    }

    pub fn newest_record(&self) -> Result<Option<Hash>> {
        self.first("SELECT content FROM holds WHERE is_record ORDER BY snapshot DESC LIMIT 1", [], |row| {
            row.get(0)
        })
    }

    /// The paths of objects are from here.
    pub fn objects_dir(&self) -> PathBuf {
        self.dir.join("objects")
    }

    /// For the work of whoever holds the store's lock.
    pub fn scratch_dir(&self) -> PathBuf {
        self.dir.join("scratch")
    }

    /// Those that the newest snapshot has, with their sizes.
    pub fn open_objects(&self) -> Result<Vec<(String, u64)>> {
        let query = "SELECT path, size FROM objects WHERE until = ?";
        self.all(query, [OPEN], |row| Ok((row.get(0)?, row.get::<_, i64>(1)? as u64)))
    }

    pub fn open_object(&self, path: &str, size: u64, snapshot: i64) -> Result<()> {
        self.change("INSERT INTO objects VALUES (?, ?, ?, ?)", params![path, snapshot, OPEN, size as i64])
            .map(drop)
    }

    pub fn close_object(&self, path: &str, snapshot: i64) -> Result<()> {
        self.change(
            "UPDATE objects SET until = ? WHERE path = ? AND until = ?",
            params![snapshot, path, OPEN],
        )
        .map(drop)
    }

    /// What counts towards the cap. The objects of one whole snapshot do not, or removing a large repository
    /// would push out the very snapshot that has it. Nor do those which the cap cannot remove.
    pub(super) fn object_bytes(&self) -> Result<u64> {
        let query = "
            WITH loose AS (SELECT * FROM objects WHERE NOT EXISTS
                    (SELECT 1 FROM snapshots WHERE pinned AND number >= since AND number < until)),
                steps AS (SELECT since AS at, size FROM loose UNION ALL SELECT until, -size FROM loose)
            SELECT coalesce((SELECT sum(size) FROM (SELECT DISTINCT path, size FROM loose))
                - (SELECT max(held) FROM (SELECT sum(sum(size)) OVER (ORDER BY at) AS held FROM steps GROUP BY at)), 0)";
        Ok(self.number(query)?.max(0) as u64)
    }

    pub(super) fn remove_unneeded_objects(&self) -> Result<()> {
        let (root, query) = (self.objects_dir(), "SELECT path FROM objects");
        let needed = self.all(query, [], |row| Ok(root.join(row.get::<_, String>(0)?)))?;
        remove_all_but(&root, &needed.into_iter().collect());
        Ok(())
    }
}

/// What fails is tried again after the next pruning.
fn remove_all_but(dir: &Path, needed: &HashSet<PathBuf>) {
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            remove_all_but(&entry.path(), needed);
        } else if !needed.contains(&entry.path()) {
            _ = fs::remove_file(entry.path());
        }
    }
    _ = fs::remove_dir(dir);
}
