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
    secrets::{Known, Mask, SecretFile, contains},
    sys::{open_real, overwrite, put_file},
    temp::name,
};

pub struct StandIns {
    /// No command can write there, but to a file that is mounted.
    dir: PathBuf,
    known: Known,
    /// By real path. Only files that have had secrets are here.
    files: BTreeMap<PathBuf, Arc<SecretFile>>,
    /// Each file as it was before it last lost a value, and where such files are saved, out of commands' sight.
    lost: BTreeMap<PathBuf, Arc<SecretFile>>,
    saved_dir: Option<PathBuf>,
}

pub struct Moment<'a> {
    /// A command is starting or has ended.
    pub is_between: bool,
    /// Whether a running command could change this real file, without the user having allowed just that.
    pub is_exposed: &'a dyn Fn(&Path) -> bool,
    pub mask: &'a Mask,
}

/// What a command gets in the place of a file.
pub enum Shown {
    Real,
    StandIn(PathBuf),
    /// Its secrets cannot be found.
    Nothing,
}

impl StandIns {
    pub fn new(dir: PathBuf, known: Known, saved_dir: Option<PathBuf>) -> Self {
        Self { dir, known, files: BTreeMap::new(), lost: BTreeMap::new(), saved_dir }
    }

    /// Call [`Self::settle`] first.
    pub fn show(&mut self, real: &Path) -> io::Result<Shown> {
        if !self.files.contains_key(real) {
            match SecretFile::load(real, &self.known) {
                Ok(file) if file.secrets.is_empty() => return Ok(Shown::Real),
                Ok(file) => {
                    self.store(real, &file)?;
                    self.files.insert(real.to_owned(), file);
                }
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Shown::Real),
                Err(_) => return Ok(Shown::Nothing),
            }
        }
        Ok(if self.files[real].secrets.is_empty() { Shown::Real } else { Shown::StandIn(self.path(real)) })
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

    /// Adds the values that the files have at this moment.
    pub fn add_all_to(&self, mask: &mut Mask) {
        let files = self.files.keys().filter_map(|real| SecretFile::load(real, &self.known).ok());
        files.for_each(|file| file.secrets.iter().for_each(|secret| mask.add(secret)));
    }

    /// The text with the real values of all files in the place of their placeholders.
    pub fn unmask(&self, mask: &Mask, text: &str) -> String {
        let filled =
            self.files.values().fold(text.as_bytes().to_vec(), |text, file| mask.restore(&file.real, &text));
        String::from_utf8_lossy(&filled).into_owned()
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
    pub fn settle(&mut self, moment: &Moment) -> Vec<Note> {
        let files = self.files.clone();
        let settle = |(real, file): (PathBuf, Arc<SecretFile>)| {
            let told = self.settle_one(&real, file, moment);
            told.unwrap_or_else(|error| {
                Some(format!("The change to {} was not kept: {error}", real.display()))
            })
        };
        files.into_iter().filter_map(settle).map(Note::always).collect()
    }

    /// Gives what the model has to be told.
    fn settle_one(
        &mut self,
        real: &Path,
        file: Arc<SecretFile>,
        moment: &Moment,
    ) -> io::Result<Option<String>> {
        let (now, edited) = (SecretFile::read(real).ok(), fs::read(self.path(real)).unwrap_or_default());
        let stored = match (edited != file.shown, &now) {
            (false, Some(now)) if *now == file.real => return Ok(None),
            (true, Some(now)) if *now == file.real => file.restore(&edited),
            (true, _) => Err("the file was moved or changed elsewhere meanwhile".into()),
            // A command that may change the real file has seen only placeholders in its output.
            (false, Some(now)) => Ok(self.fill(real, &file, now, moment.mask)),
            (false, None) => Ok(Vec::new()),
        };
        // A program may be half-way through the file, so nothing that it has written is taken from it yet.
        let has_new_secret =
            || !SecretFile::new(edited.clone(), |value| !self.known.has(value)).secrets.is_empty();
        if !moment.is_between && edited != file.shown && (stored.is_err() || has_new_secret()) {
            return Ok(None);
        }
        let path = real.display();
        let told = match &stored {
            Err(why) => Some(format!(
                "The change to {path} was not kept: {why}. To change secret values, run again with sandbox_allow: [\"{path}\"]"
            )),
            Ok(text) if (moment.is_exposed)(real) => self.save_if_lost(real, &file, text)?,
            Ok(_) => None,
        };
        self.files.remove(real);
        if let Some(now) = now {
            if let Some(text) = stored.as_ref().ok().filter(|text| **text != now) {
                // A rename would take the cover off in every view.
                overwrite(&open_real(AT_FDCWD, real, OFlag::O_WRONLY)?, text)?;
            }
            let loaded = SecretFile::load(real, &self.known)?;
            // What a program has added since it was read is carried over the next time.
            if loaded.shown != edited {
                self.store(real, &loaded)?;
            }
            self.files.insert(real.to_owned(), loaded);
        }
        Ok(told)
    }

    /// A copy such as `.env.bak` may bring back the placeholders of values that are gone.
    fn fill(&self, real: &Path, file: &SecretFile, text: &[u8], mask: &Mask) -> Vec<u8> {
        let filled = file.fill(&mask.restore(&file.real, text));
        self.lost.get(real).map_or_else(|| filled.clone(), |earlier| earlier.fill(&filled))
    }

    /// A command that has the real file can overwrite values which exist nowhere else.
    fn save_if_lost(
        &mut self,
        real: &Path,
        file: &Arc<SecretFile>,
        text: &[u8],
    ) -> io::Result<Option<String>> {
        let (Some(name), Some(dir)) = (file.lost_in(text), &self.saved_dir) else { return Ok(None) };
        let saved =
            dir.join(format!("{:08x}{}", fastrand::u32(..), real.file_name().unwrap_or_default().display()));
        put_file(&saved, &file.real, 0o600)?;
        self.lost.insert(real.to_owned(), file.clone());
        let (real, saved) = (real.display(), saved.display());
        Ok(Some(format!(
            "{real} has lost the real value of {name}. Tell the user that the old file is in {saved}"
        )))
    }

    /// In place, since it is mounted, and only if it differs, since programs watch it.
    fn store(&self, real: &Path, file: &SecretFile) -> io::Result<()> {
        let (path, found) = (self.path(real), real.metadata()?);
        if !fs::read(&path).is_ok_and(|text| text == file.shown) {
            _ = fs::set_permissions(&path, Permissions::from_mode(0o600));
            let stand_in = File::options().write(true).create(true).truncate(false).open(&path)?;
            overwrite(&stand_in, &file.shown)?;
            stand_in.set_modified(found.modified()?)?;
            stand_in.set_permissions(found.permissions())?;
        }
        Ok(())
    }

    fn path(&self, real: &Path) -> PathBuf {
        self.dir.join(name(&real.to_string_lossy()))
    }
}
