//! Patches that came through a pipe. A daemon reads its patches again at each reload and restart, so they become
//! files in the home. They may hold secrets, so only those of the background service stay there.

use std::{
    fs::{self, DirBuilder, File},
    io::Write,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use dshd_sdk::{Context, Result, api::sessions::new_key, home::Home};

use crate::values;

const FOLDER: &str = "cache/patches";

/// The start of the name of a file that is kept only while a process has a lock on it.
const TEMPORARY: &str = "temporary-";

/// The locks of this command. Dropping it removes every temporary file that has none, also one of a command that
/// was killed.
pub struct Patches(Vec<File>);

impl Patches {
    /// Puts a file in the place of each pipe.
    pub fn store(paths: &mut [PathBuf], is_temporary: bool) -> Result<Self> {
        let mut locks = Self(Vec::new());
        for path in paths {
            if values::is_piped(path) {
                let text = values::text_of_file(path.clone())?;
                // The same text gets the same name, so a service that was started with it has the same set-up.
                let name = match is_temporary {
                    true => format!("{TEMPORARY}{}", new_key()),
                    false => blake3::hash(text.as_bytes()).to_hex()[..16].to_owned(),
                };
                *path = Home::from_env()?.join(FOLDER).join(format!("{name}.toml"));
                let file = write(path, &text).context(path.display())?;
                locks.0.extend(is_temporary.then_some(file));
            } else if is_temporary && is_temporary_file(path) {
                // The process that deletes a `--no-save` session needs the patches of a `run` that was killed.
                locks.0.extend(File::open(&*path).ok().filter(|file| file.lock_shared().is_ok()));
            }
        }
        Ok(locks)
    }
}

impl Drop for Patches {
    fn drop(&mut self) {
        self.0.clear();
        let Ok(home) = Home::from_env() else { return };
        let files = fs::read_dir(home.join(FOLDER)).into_iter().flatten().flatten();
        for path in files.map(|file| file.path()).filter(|path| is_temporary_file(path)) {
            if File::open(&path).is_ok_and(|file| file.try_lock().is_ok()) {
                _ = fs::remove_file(path);
            }
        }
    }
}

/// The file is locked before it has its name, and only for reading: a daemon waits while one is open for writing.
fn write(path: &Path, text: &str) -> Result<File> {
    let folder = path.parent().unwrap_or(Path::new("/"));
    DirBuilder::new().mode(0o700).recursive(true).create(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(text.as_bytes())?;
    let lock = File::open(draft.path())?;
    lock.lock_shared()?;
    draft.into_temp_path().persist(path).map_err(|failed| failed.error)?;
    Ok(lock)
}

fn is_temporary_file(path: &Path) -> bool {
    path.parent().is_some_and(|folder| folder.ends_with(FOLDER))
        && path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(TEMPORARY.as_bytes()))
}
