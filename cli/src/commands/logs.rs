//! `dshd logs`.

use std::{
    fs::{self, File},
    io::{Read, Seek, SeekFrom},
    os::unix::fs::MetadataExt,
    path::PathBuf,
    process::ExitCode,
    time::Duration,
};

use dshd_daemon::logs::{self, Line};
use dshd_frontend::terminal::{safe, say};
use dshd_sdk::{Result, home::Home};
use jiff::{Timestamp, tz::TimeZone};

use crate::options::Options;

/// Show the daemon's log, which has all that plugins print
#[derive(clap::Args)]
#[command(after_help = "Examples:
  dshd logs
  dshd logs -f --plugin greeter")]
pub struct Logs {
    /// Go on showing new lines
    #[arg(short, long)]
    follow: bool,
    /// Only this entry's lines
    #[arg(long, value_name = "ID")]
    plugin: Option<String>,
    /// Only the lines of this trace
    #[arg(long, value_name = "ID")]
    trace: Option<String>,
    /// How many of the last lines to show
    #[arg(short = 'n', long, default_value_t = 200)]
    lines: usize,
}

impl Logs {
    pub async fn run(self, _: &Options) -> Result<ExitCode> {
        let mut files = logs::files(&Home::from_env()?);
        let mut newest = Tail::of(files.pop().unwrap_or_default());
        let mut lines = self.wanted(newest.read());
        while let Some(older) = files.pop().filter(|_| lines.len() < self.lines) {
            lines.splice(..0, self.wanted(Tail::of(older).read()));
        }
        lines.iter().skip(lines.len().saturating_sub(self.lines)).for_each(show);
        if !self.follow {
            return Ok(ExitCode::SUCCESS);
        }
        loop {
            tokio::time::sleep(Duration::from_millis(100)).await;
            self.wanted(newest.read()).iter().for_each(show);
        }
    }

    fn wanted(&self, mut lines: Vec<Line>) -> Vec<Line> {
        let fits = |asked: &Option<String>, found: &Option<String>| asked.is_none() || asked == found;
        lines.retain(|line| fits(&self.plugin, &line.plugin) && fits(&self.trace, &line.trace));
        lines
    }
}

fn show(Line { timestamp, level, message, plugin, trace }: &Line) {
    let local = timestamp
        .parse()
        .map(|time: Timestamp| time.to_zoned_datetime(TimeZone::system()).strftime("%F %T%.3f").to_string());
    let (time, plugin) = (local.unwrap_or_default(), plugin.as_deref().unwrap_or("dshd"));
    let trace = trace.as_ref().map(|trace| format!(" [{trace}]")).unwrap_or_default();
    say(safe(&format!("{time} {level:<5} {plugin}{trace}: {}", message.replace('\n', "\n    "))));
}

/// Reads a file of the log as it grows, and goes on to the next when it is rotated.
pub struct Tail {
    path: PathBuf,
    file: Option<File>,
    unread: Vec<u8>,
}

impl Tail {
    fn of(path: PathBuf) -> Self {
        Self { path, file: None, unread: Vec::new() }
    }

    /// Reads only what is logged from now on.
    pub fn from_end(home: &Home) -> Self {
        let path = logs::files(home).pop().unwrap_or_default();
        let file = File::open(&path).and_then(|mut file| file.seek(SeekFrom::End(0)).map(|_| file));
        Self { file: file.ok(), ..Self::of(path) }
    }

    pub fn read(&mut self) -> Vec<Line> {
        let inode = |file: std::io::Result<fs::Metadata>| file.ok().map(|file| file.ino());
        if self.file.as_ref().and_then(|file| inode(file.metadata())) != inode(fs::metadata(&self.path)) {
            self.read_more();
            self.file = File::open(&self.path).ok();
        }
        self.read_more();
        let whole = self.unread.iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
        let text: Vec<u8> = self.unread.drain(..whole).collect();
        text.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect()
    }

    /// After an error, the next call goes on from the same place.
    fn read_more(&mut self) {
        _ = self.file.as_mut().map(|file| file.read_to_end(&mut self.unread));
    }
}
