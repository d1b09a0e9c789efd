//! One log's file. A line is an event, and each line of a write but the last has `"more": true`, so
//! that a write which a crash cut short is left out whole.

use std::{
    fs::{File, Metadata},
    io::{self, BufRead, BufReader, Read, Write},
    os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use dshd_sdk::{
    Context, Error, Result,
    api::{
        log::Event,
        sessions::{DAMAGED, Page},
    },
};
use dshd_store_locks::{read_failed, rescue, write_failed};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// No event that crossed the wire is longer, so a longer line is not read into memory.
const LINE_BYTES: u64 = 33 << 20;

/// The same for a log's first event, which holds little more than a path.
const FIRST_LINE_BYTES: u64 = 64 << 10;

pub struct LogFile {
    path: PathBuf,
    file: Arc<File>,
    /// Where each whole event's line ends.
    ends: Vec<u64>,
    /// What is wrong with what follows them, unless that is a torn write.
    damage: Option<Error>,
    /// The file as it was scanned.
    scanned: Metadata,
    /// A write failed, and what it left could not be removed.
    dirty: bool,
    /// The last line lacks its line feed.
    unterminated: bool,
    folder_synced: Arc<AtomicBool>,
}

#[derive(Serialize, Deserialize)]
struct Line<'a> {
    seq: u64,
    #[serde(rename = "type")]
    kind: String,
    time: u64,
    #[serde(borrow)]
    data: &'a RawValue,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    key: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    more: bool,
}

impl LogFile {
    /// Opens it for reading, and changes nothing. `None` if there is no log.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        Self::scan(path, File::open(path), false)
    }

    /// Opens it for the holder of its lock. A torn write at its end is moved to `ID.torn`.
    pub fn open(path: &Path, create: bool) -> Result<Option<Self>> {
        let file = File::options().read(true).write(true).create(create).mode(0o600).open(path);
        let Some(mut log) = Self::scan(path, file, create)? else { return Ok(None) };
        if let Some(damage) = log.damage.take() {
            return Err(damage);
        }
        if log.scanned.len() > log.end() {
            log.set_tail_aside().map_err(|error| write_failed(path, error))?;
        }
        Ok(Some(log))
    }

    pub fn len(&self) -> u64 {
        self.ends.len() as u64
    }

    /// Whether the file is as it was scanned.
    pub fn is_still(&self) -> bool {
        let version = |file: &Metadata| (file.ino(), file.len(), file.modified().ok());
        self.path.metadata().is_ok_and(|now| version(&now) == version(&self.scanned))
    }

    /// The events before any damage can be read, so that they can be rescued.
    pub fn page(&self, from: u64, bytes: u64) -> Result<Page> {
        if from >= self.len() {
            return self.damage.clone().map_or(Ok(Page { events: Vec::new(), next: None }), Err);
        }
        let start = self.start_of(from);
        let last = self.ends.partition_point(|end| *end < start.saturating_add(bytes));
        let last = last.clamp(from as usize, self.ends.len() - 1);
        let mut text = vec![0; (self.ends[last] - start) as usize];
        self.file.read_exact_at(&mut text, start).map_err(|error| read_failed(&self.path, error))?;
        let lines = text.split(|byte| *byte == b'\n').filter_map(parse);
        let events = lines.map(|line| line.map(Event::from)).collect::<Result<_, _>>();
        let events = events.context(format_args!("{} was changed while it was open", self.path.display()))?;
        let next = last as u64 + 1;
        Ok(Page { events, next: (next < self.len() || self.damage.is_some()).then_some(next) })
    }

    pub fn append(&mut self, events: &[Event]) -> Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        let (len, start) = (self.len(), self.end());
        if self.dirty {
            self.cut_to(len).map_err(|error| write_failed(&self.path, error))?;
        }
        let mut text = if self.unterminated { vec![b'\n'] } else { Vec::new() };
        let mut ends = Vec::new();
        for (index, Event { seq, kind, time, data, key }) in events.iter().cloned().enumerate() {
            let line = Line { seq, kind, time, data: data.parse()?, key, more: index + 1 < events.len() };
            serde_json::to_writer(&mut text, &line)?;
            text.push(b'\n');
            ends.push(start + text.len() as u64);
        }
        if let Err(error) = self.file.write_all_at(&text, start) {
            _ = self.cut_to(len);
            return Err(write_failed(&self.path, error));
        }
        if let Some(end) = self.ends.last_mut().filter(|_| self.unterminated) {
            *end += 1;
        }
        self.unterminated = false;
        self.ends.extend(ends);
        Ok(())
    }

    /// Takes back all but the first `len` events.
    pub fn cut_to(&mut self, len: u64) -> io::Result<()> {
        self.ends.truncate(len as usize);
        let cut = self.file.set_len(self.end());
        self.dirty = cut.is_err();
        cut
    }

    /// The blocking work that puts the log on the disk.
    pub fn syncer(&self) -> impl FnOnce() -> io::Result<()> + Send + use<> {
        let (file, path, folder_synced) = (self.file.clone(), self.path.clone(), self.folder_synced.clone());
        move || {
            file.sync_data()?;
            if let Some(folder) = path.parent().filter(|_| !folder_synced.load(Ordering::Relaxed)) {
                File::open(folder)?.sync_all()?;
                folder_synced.store(true, Ordering::Relaxed);
            }
            Ok(())
        }
    }

    fn scan(path: &Path, file: io::Result<File>, may_be_empty: bool) -> Result<Option<Self>> {
        let failed = |error| read_failed(path, error);
        let file = match file {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file.map_err(failed)?,
        };
        let mut log = Self {
            path: path.to_owned(),
            scanned: file.metadata().map_err(failed)?,
            file: Arc::new(file),
            ends: Vec::new(),
            damage: None,
            dirty: false,
            unterminated: false,
            folder_synced: Arc::default(),
        };
        log.index().map_err(failed)?;
        Ok((log.scanned.len() > 0 || may_be_empty).then_some(log))
    }

    fn index(&mut self) -> io::Result<()> {
        let mut reader = BufReader::with_capacity(64 << 10, self.file.as_ref().take(self.scanned.len()));
        let (mut text, mut end, mut whole) = (Vec::new(), 0, 0);
        for number in 1.. {
            text.clear();
            let read = reader.by_ref().take(LINE_BYTES).read_until(b'\n', &mut text)?;
            if read == 0 {
                break;
            }
            end += read as u64;
            let (expected, terminated) = (self.ends.len() as u64, text.ends_with(b"\n"));
            let fault = match parse(&text) {
                None => continue,
                Some(Ok(line)) if line.seq == expected => {
                    self.ends.push(end);
                    if !line.more {
                        (whole, self.unterminated) = (self.ends.len(), !terminated);
                    }
                    continue;
                }
                Some(Ok(line)) => format!("it is event {}, where {expected} is due", line.seq),
                Some(Err(_)) if !terminated && end == self.scanned.len() && whole > 0 => break,
                Some(Err(error)) => cause(&text, &error),
            };
            self.damage = Some(damaged(&self.path, number, &fault, whole));
            break;
        }
        self.ends.truncate(whole);
        if whole == 0 && end > 0 && self.damage.is_none() {
            self.damage = Some(damaged(&self.path, 1, "it holds no whole event", 0));
        }
        Ok(())
    }

    fn set_tail_aside(&mut self) -> io::Result<()> {
        let mut tail = vec![0; (self.scanned.len() - self.end()) as usize];
        self.file.read_exact_at(&mut tail, self.end())?;
        if !tail.trim_ascii().is_empty() {
            let path = self.path.with_extension("torn");
            let mut aside = File::options().append(true).create(true).mode(0o600).open(path)?;
            tail.push(b'\n');
            aside.write_all(&tail)?;
            aside.sync_data()?;
        }
        self.cut_to(self.len())
    }

    fn start_of(&self, seq: u64) -> u64 {
        seq.checked_sub(1).map_or(0, |before| self.ends[before as usize])
    }

    fn end(&self) -> u64 {
        self.start_of(self.len())
    }
}

/// A log's first event, without reading its body.
pub fn first(path: &Path) -> Result<Event> {
    let log = File::open(path).map_err(|error| read_failed(path, error))?;
    for (text, number) in BufReader::new(log.take(FIRST_LINE_BYTES)).split(b'\n').zip(1..) {
        let text = text.map_err(|error| read_failed(path, error))?;
        if let Some(line) = parse(&text) {
            return line.map(Event::from).map_err(|error| damaged(path, number, &cause(&text, &error), 0));
        }
    }
    Err(damaged(path, 1, "it holds no whole event", 0))
}

/// `None` for a blank line.
fn parse(text: &[u8]) -> Option<serde_json::Result<Line<'_>>> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii();
    (!text.is_empty()).then(|| serde_json::from_slice(text))
}

fn cause(text: &[u8], error: &serde_json::Error) -> String {
    match text.contains(&0) {
        true => "it holds zero bytes, as after a power cut or a save as UTF-16".to_owned(),
        false => {
            format!("it is not an event ({})", error.to_string().replace("at line 1 column", "at column"))
        }
    }
}

fn damaged(path: &Path, line: u64, fault: &str, whole: usize) -> Error {
    let remedy = rescue(&path.file_stem().unwrap_or_default().to_string_lossy(), whole as u64);
    Error::new(DAMAGED, format!("{}, line {line}: {fault}; fix that line, or {remedy}", path.display()))
}

impl From<Line<'_>> for Event {
    fn from(Line { seq, kind, time, data, key, .. }: Line) -> Self {
        Self { seq, kind, time, data: data.into(), key }
    }
}
