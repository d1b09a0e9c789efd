//! Changing files: checked against a version, and all or nothing.

use std::{
    fs::File,
    io::{self, ErrorKind, Write},
    os::unix::fs::{MetadataExt, fchown},
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
    time::SystemTime,
};

use dshd_sdk::{
    Code, Error, Result,
    api::fs::{AppendSpill, Expect, Remove, Rename, Spill, SpillFile, WriteFile, Written},
};
use nix::{
    errno::Errno,
    fcntl::{AT_FDCWD, OFlag, openat, renameat},
    sys::stat::Mode,
    unistd::{UnlinkatFlags, unlinkat},
};
use xattr::FileExt as _;

use super::{Job, at, read::version_of, regular, text};
use crate::{
    copies::TMP,
    rules::Access,
    sys::{make_dir, open_dir, open_real, overwrite, read_real, split},
    temp::Temp,
};

/// Held from the check of a version to the write, so that of two writers one gets a conflict.
static WRITING: Mutex<()> = Mutex::new(());

impl Job {
    pub(super) fn write(&self, WriteFile { path, data, expect, is_typed, .. }: WriteFile) -> Result<Written> {
        let resolved = self.resolve(&self.rules.absolute(&path))?;
        let (real, place) = match self.in_own_tmp(&resolved.real) {
            Some(place) => (resolved.real, place),
            None => self.rules.allow_resolved(resolved, Access::Write).map(|real| (real.clone(), real))?,
        };
        let (dir, name) = split(&place).filter(|_| !path.ends_with('/')).ok_or_else(|| no_file(&path))?;
        let _writing = WRITING.lock().unwrap_or_else(PoisonError::into_inner);
        // Opened for writing, so that a read-only file is refused and not replaced by a rename.
        let old = match open_real(AT_FDCWD, &place, OFlag::O_RDWR | OFlag::O_NOCTTY) {
            Ok(file) => Some((regular(&file, &real)?, file)),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(at(&real)(error)),
        };
        let conflict = |why| Err(Error::new(Code::CONFLICT, format!("{} {why}", real.display())));
        match (expect, &old) {
            (Expect::Absent, Some(_)) => return conflict("already exists"),
            (Expect::Version(_), None) => return conflict("was removed since it was read"),
            (Expect::Version(version), Some((_, file))) if self.load(file, &real)?.0 != version => {
                return conflict("has changed since it was read");
            }
            _ => {}
        }
        let old_content = || read_real(&place, self.config.max_file_bytes).unwrap_or_default();
        let data = self.stored_content(&real, data.0, is_typed, old_content)?;
        let dir = make_dir(dir).map_err(at(dir))?;
        let written = match old {
            None => replace(&dir, name, &data, None),
            // Replacing the file would break its hard links.
            Some((found, file)) if found.nlink() > 1 => overwrite(&file, &data),
            Some((_, file)) => match replace(&dir, name, &data, Some(&file)) {
                // Its owner or attributes cannot be kept, its directory is not ours, or it is a mount point.
                Err(error)
                    if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ResourceBusy) =>
                {
                    overwrite(&file, &data)
                }
                outcome => outcome,
            },
        };
        written.map_err(at(&real))?;
        Ok(Written { path: text(&real), version: version_of(&data) })
    }

    pub(super) fn remove(&self, Remove { path, .. }: Remove) -> Result<()> {
        let (real, place) = self.writable_entry(&path)?;
        let (dir, name) = split(&place).ok_or_else(|| no_file(&path))?;
        self.check_removal(&real)?;
        let dir = open_dir(AT_FDCWD, dir).map_err(at(&real))?;
        match unlinkat(&dir, name, UnlinkatFlags::NoRemoveDir) {
            Err(Errno::EISDIR) => unlinkat(&dir, name, UnlinkatFlags::RemoveDir),
            outcome => outcome,
        }
        .map_err(at(&real))
    }

    pub(super) fn rename(&self, Rename { from, to, .. }: Rename) -> Result<()> {
        if to.ends_with('/') {
            return Err(no_file(&to));
        }
        let ((from, from_place), (to, to_place)) = (self.writable_entry(&from)?, self.writable_entry(&to)?);
        // Under another name, its secrets would get no placeholders.
        self.check_removal(&from)?;
        let _writing = WRITING.lock().unwrap_or_else(PoisonError::into_inner);
        // A directory may hold paths that the sandbox protects.
        if from_place.symlink_metadata().map_err(at(&from))?.is_dir() {
            return Err(Error::invalid(format!("{} is a directory", from.display())));
        } else if to_place.symlink_metadata().is_ok() {
            return Err(Error::new(Code::CONFLICT, format!("{} already exists", to.display())));
        }
        let both = split(&from_place).zip(split(&to_place));
        let ((from_dir, from_name), (to_dir, to_name)) = both.ok_or_else(|| no_file(&text(&to)))?;
        let from_dir = open_dir(AT_FDCWD, from_dir).map_err(at(&from))?;
        renameat(&from_dir, from_name, &make_dir(to_dir).map_err(at(&to))?, to_name).map_err(at(&from))
    }

    /// A real path that may be changed, and where it is kept. A symlink at its end is not followed.
    fn writable_entry(&self, path: &str) -> Result<(PathBuf, PathBuf)> {
        let absolute = self.rules.absolute(path);
        let (dir, name) = split(&absolute).ok_or_else(|| no_file(path))?;
        let real = self.resolve(dir)?.real.join(name);
        let place = match self.in_own_tmp(&real) {
            Some(place) => place,
            None => self.rules.check(&real, Access::Write).map(|()| real.clone())?,
        };
        Ok((real, place))
    }

    /// Where a file of the session's own `/tmp` is kept. Another program's file is refused, since a change
    /// to a copy of it would only seem to work.
    fn in_own_tmp(&self, real: &Path) -> Option<PathBuf> {
        let place = self.copies.changed_at(&self.rules, real)?;
        let temp = self
            .rules
            .temp
            .as_ref()
            .ok()
            .filter(|temp| real.starts_with(TMP) && place.starts_with(&temp.private))?;
        (temp.open_private().is_ok() && (place.symlink_metadata().is_ok() || !real.exists())).then_some(place)
    }

    pub(super) fn spill(&self, Spill { text }: Spill) -> Result<String> {
        let temp = self.rules.temp.clone()?;
        let (path, mut file) = temp.spill()?;
        let kept = &text[..text.floor_char_boundary(temp.spill_bytes as usize)];
        file.write_all(kept.as_bytes()).map_err(at(path.as_ref()))?;
        Ok(path)
    }

    pub(super) fn append_spill(&self, AppendSpill { path, data, hold }: AppendSpill) -> Result<SpillFile> {
        let temp = self.rules.temp.clone()?;
        let (path, mut file) = match path {
            None => temp.spill()?,
            Some(path) if Path::new(&path).parent() == Some(&temp.dir) => {
                let real = Path::new(&path);
                let file = open_real(AT_FDCWD, real, OFlag::O_WRONLY | OFlag::O_APPEND).map_err(at(real))?;
                (path, file)
            }
            Some(path) => return Err(Error::invalid(format!("{path} is not a spill file of this scope"))),
        };
        let found = regular(&file, path.as_ref())?;
        // Commands can write to the directory, and so could have put a hard link to another file there.
        if found.nlink() > 1 {
            return Err(Error::new(Code::FORBIDDEN, format!("{path} has another name too")));
        }
        Temp::hold(path.as_ref(), hold).map_err(at(path.as_ref()))?;
        let room = temp.spill_bytes.saturating_sub(found.len());
        let kept = &data.0[..data.0.len().min(room as usize)];
        file.write_all(kept).map_err(at(path.as_ref()))?;
        // The oldest spill files are removed first, so mark this one as in use. That is best effort.
        _ = file.set_modified(SystemTime::now());
        Ok(SpillFile { path, capped: kept.len() < data.0.len() })
    }
}

fn no_file(path: &str) -> Error {
    Error::invalid(format!("`{path}` does not name a file"))
}

/// Writes beside the file and renames, so that a crash or a full disk leaves the old content.
/// `tempfile` goes by path, where a command could put a symlink. This goes through the open directory.
fn replace(dir: &File, name: &Path, data: &[u8], old: Option<&File>) -> io::Result<()> {
    let draft = format!(".dshd-{:08x}.tmp", fastrand::u32(..));
    let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
    let mode = Mode::from_bits_truncate(if old.is_some() { 0o600 } else { 0o666 });
    let mut file = File::from(openat(dir, draft.as_str(), flags, mode)?);
    let mut finish = || {
        file.write_all(data)?;
        if let Some(old) = old {
            let found = old.metadata()?;
            fchown(&file, Some(found.uid()), Some(found.gid()))?;
            // Access lists and security labels are among these. Some file systems have none.
            for name in old.list_xattr().into_iter().flatten() {
                file.set_xattr(&name, &old.get_xattr(&name)?.unwrap_or_default())?;
            }
            file.set_permissions(found.permissions())?;
            file.sync_data()?;
        }
        Ok(renameat(dir, draft.as_str(), dir, name)?)
    };
    finish().inspect_err(|_| _ = unlinkat(dir, draft.as_str(), UnlinkatFlags::NoRemoveDir))
}
