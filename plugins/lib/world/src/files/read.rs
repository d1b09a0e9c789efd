//! Looking at files, and reading them whole or by lines.

use std::{
    fs::{self, File, Metadata},
    io::{self, BufRead, BufReader, Read},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::atomic::Ordering,
    time::UNIX_EPOCH,
};

use dshd_sdk::{
    Code, Error, Result,
    api::fs::{Contents, FileKind, Info, Line, Lines, ListDir, ReadFile, ReadLines, Stat},
    did_you_mean,
};
use encoding_rs_io::DecodeReaderBytesBuilder;
use nix::fcntl::{AT_FDCWD, OFlag};

use super::{Job, at, regular, text};
use crate::{resolve::Resolved, rules::Access, sys::open_real};

impl Job {
    pub(super) fn stat(&self, Stat { paths }: Stat) -> Result<Vec<Option<Info>>> {
        let look = |path: &String| {
            let real = self.readable(path).ok()?;
            Some(info(&real, &fs::metadata(self.locate(&real)).ok()?))
        };
        let broken_link = |path: &String| {
            let path = self.rules.absolute(path);
            let found = path.symlink_metadata().ok().filter(Metadata::is_symlink)?;
            let link = Resolved::of(path.parent()?).ok()?.real.join(path.file_name()?);
            self.rules.check(&link, Access::Read).ok().map(|()| info(&link, &found))
        };
        Ok(paths.iter().map(|path| look(path).or_else(|| broken_link(path))).collect())
    }

    pub(super) fn list(&self, ListDir { path }: ListDir) -> Result<Vec<Info>> {
        let dir = self.readable(&path)?;
        let look = |entry: fs::DirEntry| {
            let path = dir.join(entry.file_name());
            // Following each step of the path again would be most of the cost of a large directory.
            if entry.file_type().is_ok_and(|kind| !kind.is_symlink()) && self.locate(&path) == path {
                self.rules.check(&path, Access::Read).ok()?;
                return Some(info(&path, &entry.metadata().ok()?));
            }
            let real = self.allow(&path, Access::Read).ok()?;
            Some(info(&path, &fs::metadata(self.locate(&real)).or_else(|_| entry.metadata()).ok()?))
        };
        let added = self.copies.changed_at(&self.rules, &dir).into_iter().flat_map(fs::read_dir).flatten();
        let all = fs::read_dir(self.locate(&dir)).map_err(at(&dir))?.chain(added);
        let mut entries: Vec<Info> = all.flatten().filter_map(look).collect();
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        entries.dedup_by(|a, b| a.path == b.path);
        Ok(entries)
    }

    pub(super) fn read(&self, ReadFile { path }: ReadFile) -> Result<Contents> {
        let (real, file) = self.open(&path)?;
        match self.load_shown(&file, &real)? {
            (version, Some(data)) => Ok(Contents { path: text(&real), data: data.into(), version }),
            (_, None) => {
                let (path, limit) = (real.display(), self.config.max_file_bytes);
                let message = format!("{path} is larger than {limit} bytes, the `max_file_bytes` of `fs`");
                Err(Error::new(Code::LIMIT, message))
            }
        }
    }

    pub(super) fn lines(&self, call: ReadLines) -> Result<Lines> {
        let (real, file) = self.open(&call.path)?;
        let (version, data) = self.load_shown(&file, &real)?;
        let source: Box<dyn Read> = match &data {
            Some(data) => Box::new(data.as_slice()),
            None => Box::new(file),
        };
        let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
        let mut reader = BufReader::with_capacity(64 << 10, decoded);
        let (mut lines, mut bytes, mut passed) = (Vec::new(), 0, 0);
        let total = loop {
            let is_full = lines.len() >= call.max_lines || bytes >= call.max_bytes;
            if reader.fill_buf().map_err(at(&real))?.is_empty() {
                break Some(passed);
            } else if (is_full && data.is_none()) || self.cancelled.load(Ordering::Relaxed) {
                break None;
            }
            passed += 1;
            if is_full || passed < call.from {
                reader.skip_until(b'\n').map_err(at(&real))?;
                continue;
            }
            let mut line = next_line(&mut reader, passed, call.max_line_chars).map_err(at(&real))?;
            if data.is_none() {
                line.text =
                    String::from_utf8_lossy(&self.shown_content(&real, line.text.into())?).into_owned();
            }
            if line.text.contains('\0') {
                return Err(Error::invalid(format!("{} is binary, not text", real.display())));
            }
            bytes += line.text.len() + 1;
            lines.push(line);
        };
        Ok(Lines { path: text(&real), lines, total, version })
    }

    pub(super) fn readable(&self, path: &str) -> Result<PathBuf> {
        self.allow(&self.rules.absolute(path), Access::Read)
    }

    fn open(&self, path: &str) -> Result<(PathBuf, File)> {
        let real = self.readable(path)?;
        match open_real(AT_FDCWD, &self.locate(&real), OFlag::O_RDONLY | OFlag::O_NOCTTY).map_err(at(&real)) {
            Ok(file) => Ok((real, file)),
            Err(error) if error.code == Code::NOT_FOUND => {
                let siblings = real.parent().and_then(|dir| fs::read_dir(dir).ok()).into_iter().flatten();
                let names = siblings.flatten().filter_map(|entry| entry.file_name().into_string().ok());
                let hint = did_you_mean(&real.file_name().unwrap_or_default().to_string_lossy(), names);
                Err(Error::new(error.code, format!("{error}{hint}")).with_data(&text(&real)))
            }
            Err(error) => Err(error),
        }
    }

    /// As [`Self::load`], with placeholders for secrets.
    fn load_shown(&self, file: &File, real: &Path) -> Result<(String, Option<Vec<u8>>)> {
        let (version, data) = self.load(file, real)?;
        Ok((version, data.map(|data| self.shown_content(real, data)).transpose()?))
    }

    /// A file's version, and its content unless that passes the limit.
    pub(super) fn load(&self, file: &File, path: &Path) -> Result<(String, Option<Vec<u8>>)> {
        let (found, limit) = (regular(file, path)?, self.config.max_file_bytes);
        if found.len() > limit {
            let version = format!("{}-{}.{}", found.len(), found.mtime(), found.mtime_nsec());
            return Ok((version, None));
        }
        let mut data = Vec::with_capacity(found.len() as usize);
        file.take(limit).read_to_end(&mut data).map_err(at(path))?;
        Ok((version_of(&data), Some(data)))
    }
}

/// By content, so that neither `touch` nor two changes within one tick of the clock mislead it.
pub(super) fn version_of(data: &[u8]) -> String {
    blake3::hash(data).to_hex()[..16].to_owned()
}

/// Holds no more of a line than it keeps.
fn next_line(reader: &mut impl BufRead, number: u64, max_chars: usize) -> io::Result<Line> {
    let mut bytes = Vec::new();
    reader.take((max_chars as u64).saturating_add(2).saturating_mul(4)).read_until(b'\n', &mut bytes)?;
    if bytes.pop_if(|last| *last == b'\n').is_some() {
        bytes.pop_if(|last| *last == b'\r');
    } else {
        reader.skip_until(b'\n')?;
    }
    let whole = String::from_utf8_lossy(&bytes);
    let text: String = whole.chars().take(max_chars).collect();
    Ok(Line { number, cut: text.len() < whole.len(), text })
}

pub(super) fn info(path: &Path, found: &Metadata) -> Info {
    let kind = match found {
        _ if found.is_file() => FileKind::File,
        _ if found.is_dir() => FileKind::Directory,
        _ => FileKind::Other,
    };
    let modified = found.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    let modified = modified.unwrap_or_default().as_millis() as u64;
    Info { path: text(path), kind, size: found.len(), modified }
}
