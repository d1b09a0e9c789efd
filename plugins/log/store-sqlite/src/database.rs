//! The tables, and the blocking work on them.

use std::{
    fs::File,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use dshd_sdk::{
    Error, Json, Result,
    api::{
        log::Event,
        sessions::{DAMAGED, LEFT_BEHIND, Page},
        store::{StoreWrite, StoredLog},
    },
};
use dshd_store_locks::{check_order, not_found, rescue, shortage, unwritable};
use rusqlite::{Connection, ErrorCode, Row, TransactionBehavior, params};

/// The version of the tables, which the database has as its `user_version`.
const VERSION: u32 = 1;

const TABLES: &str = "
    CREATE TABLE IF NOT EXISTS logs (session TEXT PRIMARY KEY, label TEXT, updated INTEGER NOT NULL) STRICT;
    CREATE TABLE IF NOT EXISTS events (
        session TEXT NOT NULL, seq INTEGER NOT NULL, type TEXT NOT NULL, time INTEGER NOT NULL,
        data TEXT NOT NULL, key TEXT, PRIMARY KEY (session, seq)
    ) STRICT;";

pub struct Database {
    path: PathBuf,
    connection: Connection,
}

impl Database {
    pub fn open(dir: &Path, busy_ms: u32) -> Result<Self> {
        let path = dir.join("sessions.db");
        // Its journals get the same mode. Closing an existing file would drop SQLite's locks on it.
        _ = File::options().write(true).create_new(true).mode(0o600).open(&path);
        let (connection, version) = connect(&path, busy_ms).map_err(|error| failure(&path, error))?;
        if version > VERSION {
            let path = path.display();
            return Err(Error::failed(format!(
                "cannot open {path}: its tables have version {version}; upgrade dshd"
            )));
        }
        Ok(Self { path, connection })
    }

    pub fn write(&mut self, StoreWrite { session, events, sync, label }: &StoreWrite) -> Result<()> {
        let failed = |error: rusqlite::Error| unwritable(&self.path, error);
        // A full commit syncs the whole write-ahead log, so the earlier commits too.
        self.connection
            .pragma_update(None, "synchronous", if *sync { "full" } else { "normal" })
            .map_err(failed)?;
        let transaction =
            self.connection.transaction_with_behavior(TransactionBehavior::Immediate).map_err(failed)?;
        let count = "SELECT coalesce(max(seq) + 1, 0) FROM events WHERE session = ?";
        let len: i64 = transaction.query_row(count, [session], |row| row.get(0)).map_err(failed)?;
        check_order(session, len as u64, events.iter().map(|event| event.seq))?;
        let insert = || {
            let mut insert = transaction.prepare("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)")?;
            for Event { seq, kind, time, data, key } in events {
                insert.execute(params![session, *seq as i64, kind, *time as i64, data.text(), key])?;
            }
            let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64;
            // The row always changes, because a commit that changes nothing is not synced.
            transaction.execute(
                "INSERT INTO logs VALUES (?1, ?2, ?3)
                 ON CONFLICT DO UPDATE SET label = coalesce(?2, label), updated = max(?3, updated + 1)",
                params![session, label.as_ref().map(|label| Json::of(label).text().to_owned()), now],
            )
        };
        insert().map_err(failed)?;
        transaction.commit().map_err(failed)
    }

    pub fn page(&self, session: &str, from: u64, bytes: u64) -> Result<Page> {
        self.require(session)?;
        let failed = |error| failure(&self.path, error);
        let mut select = self
            .connection
            .prepare(
                "SELECT seq, type, time, data, key FROM events WHERE session = ? AND seq >= ? ORDER BY seq",
            )
            .map_err(failed)?;
        let mut rows =
            select.query(params![session, i64::try_from(from).unwrap_or(i64::MAX)]).map_err(failed)?;
        let (mut events, mut size) = (Vec::new(), 0);
        while let Some(row) = rows.next().map_err(failed)? {
            let due = from + events.len() as u64;
            match event(row, due) {
                Ok(event) if events.is_empty() || size < bytes => {
                    size += (event.data.text().len() + event.kind.len() + 64) as u64;
                    events.push(event);
                }
                Err(error) if events.is_empty() => return Err(self.damaged(session, due, error)),
                _ => return Ok(Page { events, next: Some(due) }),
            }
        }
        Ok(Page { events, next: None })
    }

    pub fn list(&self, children_of: Option<String>) -> Result<Vec<StoredLog>> {
        let failed = |error| failure(&self.path, error);
        let mut select = self
            .connection
            .prepare(
                "SELECT seq, type, time, data, key, logs.session, label, updated
             FROM logs LEFT JOIN events ON events.session = logs.session AND seq = 0
             WHERE ?1 IS NULL OR instr(data, ?1)",
            )
            .map_err(failed)?;
        let describe = |row: &Row| {
            let (session, label, updated): (String, Option<String>, i64) =
                (row.get(5)?, row.get(6)?, row.get(7)?);
            let label = label.and_then(|label| serde_json::from_str(&label).ok()).unwrap_or_default();
            let first = event(row, 0).map_err(|error| self.damaged(&session, 0, error).message);
            Ok(StoredLog {
                session,
                damage: first.clone().err(),
                first: first.ok(),
                label,
                updated: updated as u64,
            })
        };
        select.query_map([children_of], describe).map_err(failed)?.collect::<Result<_, _>>().map_err(failed)
    }

    pub fn remove(&mut self, session: &str) -> Result<()> {
        let mut remove = || {
            self.connection.pragma_update(None, "synchronous", "full")?;
            let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            transaction.execute("DELETE FROM events WHERE session = ?", [session])?;
            transaction.execute("DELETE FROM logs WHERE session = ?", [session])?;
            transaction.commit()
        };
        remove().map_err(|error| unwritable(&self.path, error))?;
        // The write-ahead log still has the pages as they were, and so has the file until they are moved there.
        let checkpoint = self.connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0));
        let cause = match checkpoint {
            Ok(false) => return Ok(()),
            Ok(true) => "another process is reading it".to_owned(),
            Err(error) => error.to_string(),
        };
        let path = self.path.display();
        let message = format!(
            "session `{session}` is deleted, but its text stays in {path} until the next deletion: {cause}"
        );
        Err(Error::new(LEFT_BEHIND, message))
    }

    pub fn require(&self, session: &str) -> Result<()> {
        let exists = self.connection.prepare("SELECT 1 FROM logs WHERE session = ?");
        let exists = exists
            .and_then(|mut select| select.exists([session]))
            .map_err(|error| failure(&self.path, error))?;
        exists.then_some(()).ok_or_else(|| not_found(session))
    }

    fn damaged(&self, session: &str, seq: u64, cause: Error) -> Error {
        let (path, remedy) = (self.path.display(), rescue(session, seq));
        Error::new(
            DAMAGED,
            format!("{path}, event {seq} of session `{session}`: {cause}; fix it, or {remedy}"),
        )
    }
}

/// With the version of its tables. A newer database is left as it is.
fn connect(path: &Path, busy_ms: u32) -> rusqlite::Result<(Connection, u32)> {
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(Duration::from_millis(busy_ms.into()))?;
    let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if version == 0 {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        transaction.execute_batch(TABLES)?;
        transaction.pragma_update(None, "user_version", VERSION)?;
        transaction.commit()?;
    }
    if version <= VERSION {
        connection.pragma_update(None, "journal_mode", "wal")?;
        // A deleted session leaves no text behind.
        connection.pragma_update(None, "secure_delete", true)?;
    }
    Ok((connection, version))
}

/// Tells what may pass from what will not.
fn failure(path: &Path, error: rusqlite::Error) -> Error {
    use ErrorCode::{CannotOpen, DatabaseBusy, DiskFull, OutOfMemory, SystemIoFailure};
    match error.sqlite_error_code() {
        Some(CannotOpen | DatabaseBusy | DiskFull | OutOfMemory | SystemIoFailure) => shortage(path, error),
        _ => Error::failed(format!("cannot read {}: {error}", path.display())),
    }
}

fn event(row: &Row, due: u64) -> Result<Event> {
    if row.get::<_, Option<i64>>(0)? != Some(due as i64) {
        return Err(Error::failed("it is missing"));
    }
    // The wire is made of lines, and an editor of the database may have spread JSON over several.
    let data = serde_json::from_str(&row.get::<_, String>(3)?.replace('\n', " "))?;
    Ok(Event { seq: due, kind: row.get(1)?, time: row.get::<_, i64>(2)? as u64, data, key: row.get(4)? })
}
