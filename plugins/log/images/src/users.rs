//! Which sessions have used which images.
//!
//! A store lists only its own logs. After a change of store, these notes are all that tells which images
//! the other store's logs need.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
};

pub struct Users {
    /// Has a file for each session, with the ids of its images, one on each line.
    pub dir: PathBuf,
}

impl Users {
    pub fn note(&self, session: &str, image: &str) -> io::Result<()> {
        let path = self.path(session);
        if fs::read_to_string(&path).is_ok_and(|ids| ids.contains(image)) {
            return Ok(());
        }
        fs::create_dir_all(&self.dir)?;
        File::options().create(true).append(true).open(path)?.write_all(format!("{image}\n").as_bytes())
    }

    pub fn forget(&self, session: &str) -> io::Result<()> {
        match fs::remove_file(self.path(session)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }

    /// The images of all sessions but these.
    pub fn of_others<'a>(&self, sessions: impl Iterator<Item = &'a str>) -> io::Result<HashSet<String>> {
        let known: HashSet<PathBuf> = sessions.map(|session| self.path(session)).collect();
        let mut images = HashSet::new();
        for file in fs::read_dir(&self.dir).into_iter().flatten() {
            let path = file?.path();
            if !known.contains(&path) {
                images.extend(fs::read_to_string(path)?.lines().map(str::to_owned));
            }
        }
        Ok(images)
    }

    /// A store may allow ids that are not safe as a file's name.
    fn path(&self, session: &str) -> PathBuf {
        self.dir.join(&blake3::hash(session.as_bytes()).to_hex()[..32])
    }
}
