//! The snapshots of one workspace, in one SQLite file.
//!
//! Snapshots are numbered. A row of `versions` says what a path held from one number up to another, so a
//! snapshot adds rows only for what changed. Content is cut into chunks at places that depend on the bytes,
//! so two versions of a large file share all chunks but those around the change.

mod git;

use std::{
    cell::Cell,
    ffi::OsStr,
    fs::{self, DirBuilder, File},
    io::{Read, Write},
    os::unix::{
        ffi::OsStrExt,
        fs::{DirBuilderExt, MetadataExt},
    },
    path::{Path, PathBuf},
};

use dshd_sdk::{Code, Error, Result, api::sessions::new_key};
use fastcdc::v2020::FastCDC;
use flate2::{Compression, read::ZlibDecoder, write::ZlibEncoder};
use nix::sys::statvfs::statvfs;
use rusqlite::{Connection, ErrorCode, OptionalExtension, Row, params};

use super::tree::{Entry, Hash, Kind, Node, State, Tree, hash, state_by};

pub const FILE: &str = "snapshots.db";

/// The `until` of what the newest snapshot has.
const OPEN: i64 = i64::MAX;

const PAGE_BYTES: u64 = 4096;

/// The least, usual and largest size of a chunk.
const CHUNK_BYTES: [usize; 3] = [8 << 10, 32 << 10, 128 << 10];

/// Snapshots leave this much of the disk free, or a quarter of a small disk.
pub const RESERVE_BYTES: u64 = 256 << 20;

/// A rewind may use most of that, so that it works on a disk which the agent has nearly filled.
pub const REWIND_RESERVE_BYTES: u64 = 16 << 20;

const FORMAT: i64 = 3;

const SCHEMA: &str = "
    PRAGMA page_size = 4096;
    PRAGMA auto_vacuum = FULL;
    BEGIN;
    CREATE TABLE snapshots (
        number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, time INTEGER, pinned INTEGER DEFAULT 0
    );
    CREATE TABLE needs (snapshot INTEGER, session TEXT, PRIMARY KEY (snapshot, session)) WITHOUT ROWID;
    CREATE TABLE versions (
        path BLOB, since INTEGER, until INTEGER, kind INTEGER, mode INTEGER, content BLOB,
        changed INTEGER, stamp TEXT, racy INTEGER, PRIMARY KEY (path, since)
    ) WITHOUT ROWID;
    CREATE INDEX versions_by_since ON versions (since);
    CREATE INDEX versions_by_until ON versions (until);
    CREATE TABLE contents (id INTEGER PRIMARY KEY, hash BLOB UNIQUE);
    CREATE TABLE parts (content INTEGER, offset INTEGER, chunk INTEGER, PRIMARY KEY (content, offset)) WITHOUT ROWID;
    CREATE TABLE chunks (id INTEGER PRIMARY KEY, hash BLOB UNIQUE, data BLOB);
";

/// Holds the store's lock and one transaction. Dropped without a commit, it leaves the store as it was.
pub struct Store {
    db: Connection,
    dir: PathBuf,
    has_pruned: Cell<bool>,
    _lock: File,
}

pub struct Saved {
    pub number: i64,
    pub id: String,
}

pub struct Change {
    pub path: PathBuf,
    pub old: State,
    pub new: State,
    /// When it was made, if that is known.
    pub time_ms: Option<i64>,
}

impl Store {
    pub fn open(dir: &Path) -> Result<Self> {
        let lock = loop {
            DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
            let lock = File::open(dir)?;
            lock.lock()?;
            // The previous holder of the lock may have removed the folder. If so, make it again.
            if lock.metadata()?.nlink() > 0 {
                break lock;
            }
        };
        let db = Connection::open(dir.join(FILE))?;
        let store = Self { db, dir: dir.to_owned(), has_pruned: Cell::new(false), _lock: lock };
        match store.number("PRAGMA user_version")? {
            0 => store.db.execute_batch(&format!("{SCHEMA} {} COMMIT", git::SCHEMA)).map_err(explain)?,
            2 => store.db.execute_batch(&format!("BEGIN; {} COMMIT", git::SCHEMA)).map_err(explain)?,
            FORMAT => {}
            _ => return Err(Error::failed("a later release of dshd made them")),
        }
        store.db.execute_batch("PRAGMA secure_delete = FAST; PRAGMA temp_store = MEMORY; BEGIN IMMEDIATE")?;
        Ok(store)
    }

    pub fn commit(self) -> Result<()> {
        self.db.execute_batch("COMMIT").map_err(explain)?;
        // No rollback brings a file back, so these go only now.
        if self.has_pruned.get() { self.remove_unneeded_objects() } else { Ok(()) }
    }

    /// From now on, a write that would go into the disk's reserve fails.
    pub fn leave_room_on_disk(&self, reserve: u64) -> Result<()> {
        let spare = self.spare_bytes(reserve)? / PAGE_BYTES;
        let pages = self.number("PRAGMA page_count")? + spare.min(1 << 30) as i64;
        self.number(&format!("PRAGMA max_page_count = {pages}")).map(drop)
    }

    /// The room on the disk beyond a reserve.
    pub fn spare_bytes(&self, reserve: u64) -> Result<u64> {
        let disk = statvfs(&self.dir)?;
        let reserve = reserve.min(disk.blocks() * disk.fragment_size() / 4);
        Ok((disk.blocks_available() * disk.fragment_size()).saturating_sub(reserve))
    }

    pub fn bytes(&self) -> Result<u64> {
        let pages = self.number("PRAGMA page_count")? - self.number("PRAGMA freelist_count")?;
        Ok(pages as u64 * PAGE_BYTES + self.object_bytes()?)
    }

    pub fn put(&self, bytes: &[u8]) -> Result<Hash> {
        let whole = hash(bytes);
        if self.change("INSERT OR IGNORE INTO contents (hash) VALUES (?)", [whole])? == 0 {
            return Ok(whole);
        }
        let (content, [least, usual, most]) = (self.db.last_insert_rowid(), CHUNK_BYTES);
        for cut in FastCDC::new(bytes, least, usual, most) {
            let chunk = self.put_chunk(&bytes[cut.offset..][..cut.length])?;
            self.change("INSERT INTO parts VALUES (?, ?, ?)", [content, cut.offset as i64, chunk])?;
        }
        Ok(whole)
    }

    fn put_chunk(&self, bytes: &[u8]) -> Result<i64> {
        let hash = hash(bytes);
        if let Some(id) = self.first("SELECT id FROM chunks WHERE hash = ?", [hash], |row| row.get(0))? {
            return Ok(id);
        }
        let mut packer = ZlibEncoder::new(Vec::new(), Compression::fast());
        packer.write_all(bytes)?;
        self.change("INSERT INTO chunks (hash, data) VALUES (?, ?)", params![hash, packer.finish()?])?;
        Ok(self.db.last_insert_rowid())
    }

    pub fn get(&self, content: Hash) -> Result<Vec<u8>> {
        let query =
            "SELECT data FROM contents JOIN parts ON content = contents.id JOIN chunks ON chunk = chunks.id
                     WHERE contents.hash = ? ORDER BY offset";
        let mut bytes = Vec::new();
        for packed in self.all(query, [content], |row| row.get::<_, Vec<u8>>(0))? {
            ZlibDecoder::new(&packed[..]).read_to_end(&mut bytes)?;
        }
        if hash(&bytes) != content {
            return Err(Error::failed(format!("the snapshots in {} are damaged", self.dir.display())));
        }
        Ok(bytes)
    }

    /// The tree that was saved last, less what has been pruned.
    pub fn newest(&self) -> Result<Tree> {
        let query = "SELECT kind, mode, content, changed, stamp, racy, path FROM versions WHERE until = ?";
        let read = |row: &Row| {
            let node =
                Node { entry: entry(row)?, changed_ms: row.get(3)?, stamp: row.get(4)?, racy: row.get(5)? };
            Ok((path(row, 6)?, node))
        };
        Ok(self.all(query, [OPEN], read)?.into_iter().collect())
    }

    /// The snapshot lasts only if it is [kept](Self::keep_for).
    pub fn save(&self, tree: &Tree) -> Result<Saved> {
        let id = new_key() + &new_key();
        self.change("INSERT INTO snapshots (id, time) VALUES (?, ?)", params![id, crate::job::now_ms()])?;
        let (number, newest) = (self.db.last_insert_rowid(), self.newest()?);
        for (path, old) in &newest {
            let key = path.as_os_str().as_bytes();
            match tree.get(path).filter(|new| new.entry == old.entry) {
                Some(new) if (&new.stamp, new.racy) == (&old.stamp, old.racy) => 0,
                Some(new) => self.change(
                    "UPDATE versions SET stamp = ?, racy = ? WHERE path = ? AND +until = ?",
                    params![new.stamp, new.racy, key, OPEN],
                )?,
                None => self.change(
                    "UPDATE versions SET until = ? WHERE path = ? AND +until = ?",
                    params![number, key, OPEN],
                )?,
            };
        }
        for (path, Node { entry, changed_ms, stamp, racy }) in tree {
            if newest.get(path).is_none_or(|old| old.entry != *entry) {
                let (key, kind) = (path.as_os_str().as_bytes(), entry.kind as u8);
                self.change(
                    "INSERT INTO versions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    params![key, number, OPEN, kind, entry.mode, entry.content, changed_ms, stamp, racy],
                )?;
            }
        }
        Ok(Saved { number, id })
    }

    pub fn find(&self, id: &str) -> Result<Option<i64>> {
        self.first("SELECT number FROM snapshots WHERE id = ?", [id], |row| row.get(0))
    }

    /// When a snapshot was taken, by this machine's clock.
    pub fn time_ms(&self, snapshot: i64) -> Result<i64> {
        self.number(&format!("SELECT time FROM snapshots WHERE number = {snapshot}"))
    }

    pub fn state(&self, snapshot: i64, path: &Path) -> Result<State> {
        state_by(path, |at| Ok(self.version(snapshot, at)?.map(|(entry, _)| entry)))
    }

    fn version(&self, snapshot: i64, path: &Path) -> Result<Option<(Entry, Option<i64>)>> {
        let query = "SELECT kind, mode, content, changed, until > ?2 FROM versions
                     WHERE path = ?1 AND since <= ?2 ORDER BY since DESC LIMIT 1";
        let read = |row: &Row| Ok(row.get::<_, bool>(4)?.then_some((entry(row)?, row.get(3)?)));
        Ok(self.first(query, params![path.as_os_str().as_bytes(), snapshot], read)?.flatten())
    }

    /// In the order of a [`Tree`].
    pub fn changes(&self, from: i64, to: i64) -> Result<Vec<Change>> {
        let query = "SELECT path FROM versions WHERE since > ?1 AND since <= ?2
                     UNION SELECT path FROM versions WHERE until > ?1 AND until <= ?2";
        let mut paths = self.all(query, [from.min(to), from.max(to)], |row| path(row, 0))?;
        paths.sort();
        let mut changes = Vec::new();
        for path in paths {
            let (old, new) = (self.state(from, &path)?, self.state(to, &path)?);
            if old != new {
                let time_ms = self.version(to, &path)?.and_then(|(_, changed)| changed);
                changes.push(Change { path, old, new, time_ms });
            }
        }
        Ok(changes)
    }

    /// Does nothing if the store does not have that snapshot.
    pub fn keep_for(&self, id: &str, session: &str) -> Result<()> {
        self.change("INSERT OR IGNORE INTO needs SELECT number, ? FROM snapshots WHERE id = ?", [session, id])
            .map(drop)
    }

    /// Neither age nor the cap on size removes it.
    pub fn pin(&self, id: &str) -> Result<()> {
        self.change("UPDATE snapshots SET pinned = 1 WHERE id = ?", [id]).map(drop)
    }

    /// Those that need a pinned snapshot.
    pub fn pinning_sessions(&self) -> Result<Vec<String>> {
        let query = "SELECT DISTINCT session FROM needs JOIN snapshots ON snapshot = number WHERE pinned";
        self.all(query, [], |row| row.get(0))
    }

    /// Its snapshots go at the next [`prune`](Self::prune), unless another session needs them.
    pub fn release_session(&self, session: &str) -> Result<()> {
        self.change("DELETE FROM needs WHERE session = ?", [session]).map(drop)
    }

    /// Releases the oldest eighth of the snapshots before a number that are not pinned. Whether there were any.
    pub fn release_oldest(&self, before: i64) -> Result<bool> {
        let query = "WITH loose AS (SELECT number FROM snapshots WHERE number < ? AND NOT pinned)
                     DELETE FROM needs WHERE snapshot IN
                     (SELECT number FROM loose ORDER BY number LIMIT (SELECT count(*) / 8 + 1 FROM loose))";
        Ok(self.change(query, [before])? > 0)
    }

    pub fn release_unpinned(&self) -> Result<()> {
        self.change("DELETE FROM needs WHERE snapshot IN (SELECT number FROM snapshots WHERE NOT pinned)", [])
            .map(drop)
    }

    /// Removes the snapshots that no session needs, and all that only they had.
    pub fn prune(&self) -> Result<()> {
        let statements = "
            DELETE FROM snapshots WHERE number NOT IN (SELECT snapshot FROM needs);
            DELETE FROM versions WHERE NOT EXISTS (SELECT 1 FROM snapshots WHERE number >= since AND number < until);
            DELETE FROM objects WHERE NOT EXISTS (SELECT 1 FROM snapshots WHERE number >= since AND number < until);
            DELETE FROM holds WHERE snapshot NOT IN (SELECT number FROM snapshots);
            DELETE FROM contents WHERE hash NOT IN (SELECT content FROM versions UNION SELECT content FROM holds);
            DELETE FROM parts WHERE content NOT IN (SELECT id FROM contents);
            DELETE FROM chunks WHERE id NOT IN (SELECT chunk FROM parts);
        ";
        self.has_pruned.set(true);
        self.db.execute_batch(statements).map_err(explain)
    }

    /// Prunes and commits. If nothing is needed it removes the file, which takes no room on a full disk.
    pub fn shrink(self) -> Result<()> {
        if self.number("SELECT count(*) FROM needs")? == 0 {
            self.db.execute_batch("ROLLBACK")?;
            // The drop then finds the file empty, and removes it while the lock still holds.
            return Ok(File::create(self.dir.join(FILE)).map(drop)?);
        }
        self.prune()?;
        self.commit()
    }

    fn change(&self, statement: &str, params: impl rusqlite::Params) -> Result<usize> {
        self.db.prepare_cached(statement)?.execute(params).map_err(explain)
    }

    fn number(&self, query: &str) -> Result<i64> {
        Ok(self.db.query_row(query, [], |row| row.get(0))?)
    }

    fn first<T>(
        &self,
        query: &str,
        params: impl rusqlite::Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.db.prepare_cached(query)?.query_row(params, read).optional()?)
    }

    fn all<T>(
        &self,
        query: &str,
        params: impl rusqlite::Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.db.prepare_cached(query)?.query_map(params, read)?.collect::<rusqlite::Result<_>>()?)
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        // After a commit this fails, because no transaction is open.
        _ = self.db.execute_batch("ROLLBACK");
        // This read also finishes a rollback that a failed write has begun.
        let has_none = self.number("SELECT count(*) FROM snapshots").is_ok_and(|count| count == 0);
        if has_none || self.dir.join(FILE).metadata().is_ok_and(|file| file.len() == 0) {
            _ = fs::remove_dir_all(&self.dir);
        }
    }
}

/// From the first three columns.
fn entry(row: &Row) -> rusqlite::Result<Entry> {
    let kinds = [Kind::File, Kind::Link, Kind::Dir, Kind::LeftOut, Kind::TooLarge];
    let kind = kinds.get(usize::from(row.get::<_, u8>(0)?)).copied().unwrap_or(Kind::LeftOut);
    Ok(Entry { kind, mode: row.get(1)?, content: row.get(2)? })
}

fn path(row: &Row, column: usize) -> rusqlite::Result<PathBuf> {
    Ok(OsStr::from_bytes(&row.get::<_, Vec<u8>>(column)?).into())
}

fn explain(error: rusqlite::Error) -> Error {
    match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => {
            Error::new(Code::LIMIT, "the disk that holds the snapshots has too little room; free some")
        }
        _ => error.into(),
    }
}
