//! The files with placeholders that commands get for `.env` and its like, kept in step with the real ones.

use std::{
    collections::BTreeMap,
    fs::{self, File, Permissions},
    io::{self, ErrorKind},
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    sync::Arc,
};

use nix::fcntl::{AT_FDCWD, OFlag};

use super::Note;
use crate::{
    secrets::{Known, Mask, PLACEHOLDER, SecretFile, contains},
    sys::{open_real, overwrite},
    temp::name,
};

pub struct StandIns {
    /// No command can write there, but to a file that is mounted.
    dir: PathBuf,
    known: Known,
    /// By real path. Only files that have secrets are here.
    files: BTreeMap<PathBuf, Arc<SecretFile>>,
}

/// What a command gets in the place of a file.
pub enum Shown {
    Real,
    StandIn(PathBuf),
    /// Its secrets cannot be found.
    Nothing,
}

impl StandIns {
    pub fn new(dir: PathBuf, known: Known) -> Self {
        Self { dir, known, files: BTreeMap::new() }
    }

    /// Call [`Self::settle`] first.
    pub fn show(&mut self, real: &Path) -> io::Result<Shown> {
        if !self.files.contains_key(real) {
            match SecretFile::load(real, &self.known) {
                Ok(file) if file.secrets.is_empty() => return Ok(Shown::Real),
                Ok(file) => self.store(real, file)?,
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Shown::Real),
                Err(_) => return Ok(Shown::Nothing),
            }
        }
        Ok(Shown::StandIn(self.path(real)))
    }

    /// A symlink that leads to the real file or to its stand-in, and that no command can change.
    pub fn link(&self, real: &Path, is_revealed: bool) -> io::Result<PathBuf> {
        let stand_in = self.path(real);
        let (link, target) = (stand_in.with_extension("link"), if is_revealed { real } else { &stand_in });
        if !link.read_link().is_ok_and(|found| found == target) {
            _ = fs::remove_file(&link);
            symlink(target, &link)?;
        }
        Ok(link)
    }

    pub fn add_to(&self, mask: &mut Mask, real: &Path) {
        self.files.get(real).iter().flat_map(|file| &file.secrets).for_each(|secret| mask.add(secret));
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.keys()
    }

    /// Notes the values of a file that stand in the text of the command which has just written it.
    pub fn credit(&self, real: &Path, command: &str) {
        let is_typed = |value: &[u8]| contains(command.as_bytes(), value);
        match self.files.get(real) {
            Some(file) => {
                let is_old = |value: &[u8]| contains(&file.real, value);
                for text in [fs::read(self.path(real)), SecretFile::read(real)]
                    .into_iter()
                    .flatten()
                    .filter(|text| *text != file.shown && *text != file.real)
                {
                    self.known.add(&text, |value| is_typed(value) && !is_old(value));
                }
            }
            None => self.known.add(&SecretFile::read(real).unwrap_or_default(), is_typed),
        }
    }

    /// Carries a command's change of a stand-in to the real file, and the user's change the other way.
    pub fn settle(&mut self) -> Vec<Note> {
        let mut notes = Vec::new();
        for (real, file) in self.files.clone() {
            let path = real.display();
            match self.settle_one(&real, &file) {
                Ok(None) => {}
                Ok(Some(why)) => notes.push(Note::always(format!(
                    "The change to {path} was not kept: {why}. To change secret values, run again with sandbox_allow: [\"{path}\"]"
                ))),
                Err(error) => notes.push(Note::always(format!("The change to {path} was not kept: {error}"))),
            }
        }
        notes
    }

    /// Gives the reason if a change is refused.
    fn settle_one(&mut self, real: &Path, file: &SecretFile) -> io::Result<Option<String>> {
        let (Ok(now), edited) = (SecretFile::read(real), fs::read(self.path(real)).unwrap_or_default())
        else {
            self.files.remove(real);
            return Ok(None);
        };
        let stored = match (edited != file.shown, now != file.real) {
            (false, false) => return Ok(None),
            (true, false) => file.restore(&edited),
            (true, true) => Err("the file was changed elsewhere meanwhile".into()),
            // A command that may change the real file has seen only placeholders in its output.
            (false, true) if contains(&now, PLACEHOLDER.as_bytes()) => Ok(file.fill(&now)),
            (false, true) => Ok(now.clone()),
        };
        if let Some(text) = stored.as_ref().ok().filter(|text| **text != now) {
            // A rename would take the cover off in every view.
            overwrite(&open_real(AT_FDCWD, real, OFlag::O_WRONLY)?, text)?;
        }
        let file = SecretFile::load(real, &self.known)?;
        let has_secrets = !file.secrets.is_empty();
        self.store(real, file)?;
        if !has_secrets {
            self.files.remove(real);
        }
        Ok(stored.err())
    }

    /// In place, since it is mounted, and only if it differs, since programs watch it.
    fn store(&mut self, real: &Path, file: Arc<SecretFile>) -> io::Result<()> {
        let (path, found) = (self.path(real), real.metadata()?);
        if !fs::read(&path).is_ok_and(|text| text == file.shown) {
            _ = fs::set_permissions(&path, Permissions::from_mode(0o600));
            let stand_in = File::options().write(true).create(true).truncate(false).open(&path)?;
            overwrite(&stand_in, &file.shown)?;
            stand_in.set_modified(found.modified()?)?;
            stand_in.set_permissions(found.permissions())?;
        }
        self.files.insert(real.to_owned(), file);
        Ok(())
    }

    fn path(&self, real: &Path) -> PathBuf {
        self.dir.join(name(&real.to_string_lossy()))
    }
}
