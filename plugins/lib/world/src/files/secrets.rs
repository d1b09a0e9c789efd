//! The file tools' side of the placeholders: files are read with them, and written with the real values.

use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

use dshd_sdk::{Code, Error, Result};

use super::{Job, at};
use crate::{
    scan::{self, Scanner},
    secrets::{Known, Mask, SecretFile},
};

impl Job {
    /// Whether the content of this file may have to be changed before it is shown.
    pub(super) fn masks(&self, real: &Path) -> Result<bool> {
        Ok(self.may_hold_secrets(real) || self.is_git_config(real) || !self.mask()?.is_empty())
    }

    /// A file's content as the model may see it.
    pub(super) fn shown_content(&self, real: &Path, content: Vec<u8>) -> Result<Vec<u8>> {
        if self.may_hold_secrets(real) {
            return Ok(SecretFile::load(&self.locate(real), &self.known()).map_err(at(real))?.shown.clone());
        }
        let mut mask = self.mask()?.clone();
        if self.is_git_config(real) {
            SecretFile::credentials(content.clone()).iter().for_each(|secret| mask.add(secret));
        }
        Ok(if mask.is_empty() { content } else { mask.apply(&content).into_owned() })
    }

    /// What to store for `new`, which was made from what [`Self::shown_content`] gave. `old` reads the file.
    pub(super) fn stored_content(
        &self,
        real: &Path,
        new: Vec<u8>,
        is_typed: bool,
        old: impl FnOnce() -> Vec<u8>,
    ) -> Result<Vec<u8>> {
        if !self.may_hold_secrets(real) {
            let mask = self.mask()?;
            return Ok(if mask.is_empty() { new } else { mask.restore(&old(), &new) });
        }
        let file = match SecretFile::load(&self.locate(real), &self.known()) {
            Err(error) if error.kind() == ErrorKind::NotFound => SecretFile::new(Vec::new(), |_| true).into(),
            file => file.map_err(at(real))?,
        };
        if is_typed {
            let refused =
                |why| Error::new(Code::FORBIDDEN, format!("{} was not changed: {why}", real.display()));
            return file.fill_in_place(&new).map_err(refused);
        }
        let stored = match file.restore(&new) {
            Err(_) if self.is_let_out || self.rules.granted.iter().any(|path| path == real) => {
                file.fill(&new)
            }
            stored => stored.map_err(|why| {
                Error::new(
                    Code::FORBIDDEN,
                    format!("{} was not changed: {why}, or see sandbox_permissions", real.display()),
                )
            })?,
        };
        self.known().add(&new, |value| !crate::secrets::contains(&file.real, value));
        Ok(stored)
    }

    /// A file with secrets that the model has not seen could not be written again.
    pub(super) fn check_removal(&self, real: &Path) -> Result<()> {
        let has_secrets = || SecretFile::load(real, &self.known()).is_ok_and(|file| !file.secrets.is_empty());
        match self.rules.is_confined() && self.may_hold_secrets(real) && has_secrets() {
            true => Err(Error::new(
                Code::FORBIDDEN,
                format!("the sandbox forbids removing {}: it holds secrets", real.display()),
            )),
            false => Ok(()),
        }
    }

    pub(super) fn may_hold_secrets(&self, real: &Path) -> bool {
        self.rules.may_hold_secrets(real) || self.linked_secrets().iter().any(|file| file == real)
    }

    /// It starts with the links at the top of the workspace, and gets those that the call's path leads through.
    pub(super) fn linked_secrets(&self) -> MutexGuard<'_, Vec<PathBuf>> {
        let at_top = || {
            let entries = self.rules.cwd.read_dir().into_iter().flatten().flatten();
            let links = entries
                .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()))
                .map(|entry| entry.path());
            Mutex::new(
                links
                    .filter(|link| self.rules.may_hold_secrets(link))
                    .flat_map(|link| link.canonicalize())
                    .collect(),
            )
        };
        self.linked.get_or_init(at_top).lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn is_git_config(&self, real: &Path) -> bool {
        self.rules.is_confined() && real.ends_with(".git/config")
    }

    fn known(&self) -> Known {
        self.rules.temp.as_ref().map_or_else(|_| Known("/nonexistent/known".into()), |temp| temp.known())
    }

    /// Empty until a program of the session has had the real values, which it may have written anywhere.
    fn mask(&self) -> Result<&Mask> {
        let find = || {
            let (mut mask, rules) = (Mask::default(), &self.rules);
            let is_revealed = rules
                .temp
                .as_ref()
                .is_ok_and(|temp| (rules.is_confined() || self.is_let_out) && temp.revealed_mark().exists());
            let Some(policy) = self.policy.as_ref().filter(|_| is_revealed) else { return Ok(mask) };
            Scanner::default().due(rules, policy).into_iter().try_for_each(|search| search.run())?;
            let files = Scanner::found(rules, &scan::names(policy)).secret_files;
            for file in files.iter().filter_map(|path| SecretFile::load(path, &self.known()).ok()) {
                file.secrets.iter().for_each(|secret| mask.add(secret));
            }
            Ok(mask)
        };
        self.mask.get_or_init(find).as_ref().map_err(Clone::clone)
    }
}
