//! The daemon's two rotating files of JSON lines: the log, and the spans of traced calls.

use std::{
    fs::{self, OpenOptions},
    io::Write,
    os::unix::fs::OpenOptionsExt,
    path::PathBuf,
    sync::Mutex,
};

use dshd_protocol::{Code, Context, Json, Result, home::Home, kernel::Level};
use file_rotate::{ContentLimit, FileRotate, compression::Compression, suffix::AppendCount};
use serde::{Deserialize, Serialize};

const FILE_BYTES: usize = 8 << 20;
const OLD_FILES: usize = 3;
const MESSAGE_BYTES: usize = 16 << 10;
const LOG: &str = "dshd.log";
const SPANS: &str = "spans.log";

/// One line of the log.
#[derive(Debug, Deserialize)]
pub struct Line {
    pub timestamp: String,
    pub level: String,
    pub message: String,
    pub plugin: Option<String>,
    pub trace: Option<String>,
}

/// One traced call. It holds names and times, never values, which may be secret.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Span {
    pub trace: String,
    pub id: u64,
    pub parent: Option<u64>,
    /// A method, `POINT:NAME`, an event, or the name of a listener.
    pub name: String,
    pub kind: SpanKind,
    pub caller: Option<String>,
    pub callee: Option<String>,
    /// Microseconds since 1970.
    pub start: u64,
    pub micros: u64,
    pub error: Option<Code>,
    /// The fields of the payload that a listener changed.
    pub changes: Vec<String>,
    /// A listener answered in the place of what follows it, or changed that answer.
    pub answered: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SpanKind {
    #[default]
    Call,
    Dispatch,
    Hook,
    Action,
}

/// The files of the log, oldest first. The last is the one being written.
pub fn files(home: &Home) -> Vec<PathBuf> {
    generations(home, LOG)
}

/// The spans that are still kept, in the order in which they ended. A running daemon has written
/// all of its own once it has answered `daemon/status`.
pub fn spans(home: &Home) -> Vec<Span> {
    let texts: Vec<_> = generations(home, SPANS).iter().filter_map(|path| fs::read(path).ok()).collect();
    let lines = texts.iter().flat_map(|text| text.split(|byte| *byte == b'\n'));
    lines.filter_map(|line| serde_json::from_slice(line).ok()).collect()
}

fn generations(home: &Home, name: &str) -> Vec<PathBuf> {
    let old = (1..=OLD_FILES).rev().map(|age| format!("{name}.{age}"));
    old.chain([name.to_owned()]).map(|name| home.join("logs").join(name)).collect()
}

fn rotating(home: &Home, name: &str) -> FileRotate<AppendCount> {
    let mut options = OpenOptions::new();
    options.read(true).create(true).append(true).mode(0o600);
    let limit = ContentLimit::BytesSurpassed(FILE_BYTES);
    FileRotate::new(
        home.join("logs").join(name),
        AppendCount::new(OLD_FILES),
        limit,
        Compression::None,
        Some(options),
    )
}

pub(crate) fn start(home: &Home) -> Result<()> {
    let dir = home.join("logs");
    fs::create_dir_all(&dir).context(dir.display())?;
    let format = tracing_subscriber::fmt().json().flatten_event(true).with_target(false);
    // A full disk must not take the daemon down by way of a closed stderr.
    let subscriber = format.log_internal_errors(false).with_writer(Mutex::new(rotating(home, LOG))).finish();
    Ok(tracing::subscriber::set_global_default(subscriber)?)
}

pub(crate) fn write(level: Level, plugin: Option<&str>, trace: Option<&str>, message: &str) {
    let message = &message[..message.floor_char_boundary(MESSAGE_BYTES)];
    match level {
        Level::Info => tracing::info!(message, plugin, trace),
        Level::Warn => tracing::warn!(message, plugin, trace),
        Level::Error => tracing::error!(message, plugin, trace),
    }
}

/// Collects spans, and writes whole lines in batches, as other daemons may share the file.
pub(crate) struct SpanWriter {
    file: FileRotate<AppendCount>,
    unwritten: String,
    /// When the daemon started. Added to ids too, it keeps them apart from an earlier daemon's.
    origin: u64,
}

impl SpanWriter {
    pub fn new(home: &Home) -> Self {
        let origin = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64;
        Self { file: rotating(home, SPANS), unwritten: String::new(), origin }
    }

    pub fn add(&mut self, mut span: Span) {
        [&mut span.id, &mut span.start]
            .into_iter()
            .chain(&mut span.parent)
            .for_each(|value| *value += self.origin);
        self.unwritten.extend([Json::of(&span).text(), "\n"]);
        if self.unwritten.len() > 32 << 10 {
            self.flush();
        }
    }

    pub fn flush(&mut self) {
        if let Err(error) = self.file.write_all(self.unwritten.as_bytes()) {
            tracing::warn!("some traced calls could not be written to {SPANS}: {error}");
        }
        self.unwritten.clear();
    }
}
