//! The index: SQLite's FTS5. Several daemons may use its file at once.

use std::{
    collections::{HashMap, HashSet},
    io,
    path::Path,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use dshd_sdk::{Code, Error, Result, api::search::ExcerptMatch};
use rusqlite::{Connection, ErrorCode, OptionalExtension, TransactionBehavior};

/// The file is not a sound index. This never leaves the plugin.
pub const CORRUPT: Code = Code(1);

/// Put around each character of a script that has no blanks. FTS5 reads it as one, so that a word of any
/// length is a phrase of its characters. (Trigrams would miss the many words of two.)
const SEPARATOR: char = '\u{1f}';

/// Around each match in a snippet. Unicode keeps these two for a program's own use.
const MATCH_START: char = '\u{fdd0}';
const MATCH_END: char = '\u{fdd1}';

const SCHEMA: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS marks (session TEXT PRIMARY KEY, created INTEGER, updated INTEGER, next INTEGER);
    CREATE TABLE IF NOT EXISTS places (id INTEGER PRIMARY KEY, session TEXT, seq INTEGER);
    CREATE INDEX IF NOT EXISTS places_by_session ON places (session);
    CREATE VIRTUAL TABLE IF NOT EXISTS texts USING fts5 (text, tokenize = 'unicode61 remove_diacritics 2');
";

pub struct Index(Arc<Mutex<Connection>>);

/// How far a session has been indexed.
#[derive(Clone, Copy)]
pub struct Mark {
    /// Tells it from an earlier session of the same id.
    pub created: u64,
    /// The time of the log's last change, if all up to then is indexed.
    pub updated: Option<u64>,
    pub next: u64,
}

pub struct Hit {
    pub session: String,
    pub seq: u64,
    pub excerpt: String,
    pub matches: Vec<ExcerptMatch>,
}

/// Each term as a quoted FTS5 phrase, so that nothing which the user types is syntax.
#[derive(Clone)]
pub struct Query(Vec<String>);

impl Query {
    pub fn parse(text: &str) -> Result<Self> {
        let parts = text.split(['"', '“', '”']).enumerate();
        let terms = parts.flat_map(|(at, part)| part.split(move |c: char| at % 2 == 0 && c.is_whitespace()));
        let terms = terms.filter(|term| term.contains(char::is_alphanumeric));
        match terms.map(|term| format!("\"{}\"*", separated(term))).collect::<Vec<_>>() {
            terms if terms.is_empty() => {
                Err(Error::invalid("the query needs a letter or a digit to search for"))
            }
            terms => Ok(Self(terms)),
        }
    }
}

impl Index {
    pub fn open(path: &Path, afresh: bool) -> Result<Self> {
        if afresh {
            Self::discard(path)?;
        }
        let open = || {
            let db = Connection::open(path)?;
            db.busy_timeout(Duration::from_secs(5))?;
            db.execute_batch(SCHEMA).map(|()| db)
        };
        Ok(Self(Arc::new(Mutex::new(open().map_err(explain)?))))
    }

    pub fn discard(path: &Path) -> Result<()> {
        for extension in ["sqlite-wal", "sqlite-shm", "sqlite"] {
            match std::fs::remove_file(path.with_extension(extension)) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
                _ => {}
            }
        }
        Ok(())
    }

    pub async fn marks(&self) -> Result<HashMap<String, Mark>> {
        self.with(|db| {
            let mut all = db.prepare("SELECT session, created, updated, next FROM marks")?;
            all.query_map([], |row| {
                let (session, created, updated, next): (_, i64, Option<i64>, i64) = row.try_into()?;
                let updated = updated.map(i64::cast_unsigned);
                Ok((session, Mark { created: created.cast_unsigned(), updated, next: next.cast_unsigned() }))
            })?
            .collect()
        })
        .await
    }

    /// Adds the texts of some events, by position, and moves the session's mark.
    pub async fn add(&self, session: String, texts: Vec<(u64, String)>, mark: Mark) -> Result<()> {
        self.with(move |db| {
            let db = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            // Another daemon may have got further meanwhile.
            let next = db.query_row("SELECT next FROM marks WHERE session = ?", [&session], |row| row.get(0));
            let next: i64 = next.optional()?.unwrap_or(0);
            {
                let mut place = db.prepare("INSERT INTO places (session, seq) VALUES (?, ?)")?;
                let mut insert = db.prepare("INSERT INTO texts (rowid, text) VALUES (?, ?)")?;
                for (seq, text) in
                    texts.iter().filter(|(seq, text)| seq.cast_signed() >= next && !text.is_empty())
                {
                    insert.execute((place.insert((&session, seq.cast_signed()))?, separated(text)))?;
                }
            }
            let (created, updated) = (mark.created.cast_signed(), mark.updated.map(u64::cast_signed));
            let row = (&session, created, updated, next.max(mark.next.cast_signed()));
            db.execute("REPLACE INTO marks VALUES (?, ?, ?, ?)", row)?;
            db.commit()
        })
        .await
    }

    /// Leaves none of the session's text in the file, its free pages or its write-ahead log.
    pub async fn remove(&self, session: String) -> Result<()> {
        let remove = move |db: &mut Connection| {
            let change = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            change.execute("INSERT INTO texts (texts, rank) VALUES ('secure-delete', 1)", [])?;
            change.execute(
                "DELETE FROM texts WHERE rowid IN (SELECT id FROM places WHERE session = ?)",
                [&session],
            )?;
            change.execute("DELETE FROM places WHERE session = ?", [&session])?;
            change.execute("DELETE FROM marks WHERE session = ?", [&session])?;
            change.commit()?;
            db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0))
        };
        match self.with(remove).await? {
            true => Err(Error::failed("the search index is busy in another process; try again")),
            false => Ok(()),
        }
    }

    /// The best event of each session that has every term somewhere, and the number of those sessions.
    pub async fn find(&self, Query(terms): Query, limit: usize) -> Result<(Vec<Hit>, u32)> {
        const MATCHES: &str = "FROM texts JOIN places ON id = texts.rowid WHERE texts MATCH ?";
        self.with(move |db| {
            let db = db.transaction()?;
            let mut having = db.prepare(&format!("SELECT DISTINCT session {MATCHES}"))?;
            let mut wanted = HashSet::<String>::new();
            for (at, term) in terms.iter().enumerate() {
                let sessions = having.query_map([term], |row| row.get(0))?.collect::<Result<_, _>>()?;
                wanted = if at == 0 { sessions } else { &wanted & &sessions };
            }
            let total = wanted.len() as u32;
            let any = terms.join(" OR ");
            let mut ranked = db.prepare(&format!("SELECT id, session, seq {MATCHES} ORDER BY rank"))?;
            let mut snippet =
                db.prepare(&format!("SELECT snippet(texts, 0, '{MATCH_START}', '{MATCH_END}', '…', 20) FROM texts(?) WHERE rowid = ?"))?;
            let (mut rows, mut hits) = (ranked.query([&any])?, Vec::new());
            while hits.len() < limit
                && !wanted.is_empty()
                && let Some(row) = rows.next()?
            {
                let (id, session, seq): (i64, String, i64) = row.try_into()?;
                if wanted.remove(&session) {
                    let marked: String = snippet.query_row((&any, id), |row| row.get(0))?;
                    let (excerpt, matches) = unmarked(&marked);
                    hits.push(Hit { session, seq: seq.cast_unsigned(), excerpt, matches });
                }
            }
            Ok((hits, total))
        })
        .await
    }

    /// Off the plugin's thread, which must go on answering pings.
    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let db = self.0.clone();
        let work = move || work(&mut db.lock().unwrap_or_else(PoisonError::into_inner));
        tokio::task::spawn_blocking(work).await?.map_err(explain)
    }
}

fn explain(error: rusqlite::Error) -> Error {
    let corrupt =
        matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase));
    let message = format!("the search index: {error}; `dshd session search --rebuild` makes a new one");
    Error::new(if corrupt { CORRUPT } else { Code::FAILED }, message)
}

/// A snippet's own text, and where its matches are.
fn unmarked(snippet: &str) -> (String, Vec<ExcerptMatch>) {
    let (mut text, mut matches, mut start, mut at) = (String::new(), Vec::new(), None, 0);
    for c in snippet.chars() {
        match c {
            SEPARATOR => {}
            MATCH_START => start = Some(at),
            MATCH_END => matches.extend(start.take().map(|start| ExcerptMatch { start, end: at })),
            _ => {
                text.push(c);
                at += 1;
            }
        }
    }
    (text, matches)
}

fn separated(text: &str) -> String {
    let mut separated = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            // Thai and Lao; kana and Han; Hangul; more Han.
            '\u{e00}'..='\u{eff}'
            | '\u{3005}'..='\u{9fff}'
            | '\u{ac00}'..='\u{d7af}'
            | '\u{f900}'..='\u{faff}'
            | '\u{20000}'..='\u{3ffff}' => separated.extend([SEPARATOR, c, SEPARATOR]),
            '\0' => separated.push(' '),
            _ => separated.push(c),
        }
    }
    separated
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_are_counted_in_the_characters_of_the_excerpt() {
        for (snippet, text, places) in [
            ("a [zebra] and [zebras]", "a zebra and zebras", vec![(2, 7), (12, 18)]),
            ("😀 |[斑||马]|", "😀 斑马", vec![(2, 4)]),
            ("] stray [ marks", " stray  marks", vec![]),
        ] {
            let marks = [('[', MATCH_START), (']', MATCH_END), ('|', SEPARATOR)];
            let mark = |c| marks.iter().find(|(plain, _)| *plain == c).map_or(c, |(_, mark)| *mark);
            let (excerpt, matches) = unmarked(&snippet.chars().map(mark).collect::<String>());
            let found: Vec<_> = matches.iter().map(|found| (found.start, found.end)).collect();
            assert_eq!((excerpt.as_str(), found), (text, places));
        }
    }
}
