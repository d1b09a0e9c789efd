//! The snapshots. A workspace has a folder, with a record of what is trusted and a copy for each
//! digest. The sandbox hides them, as it does all of the home's `data`.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use dshd_sdk::{
    Context, Result,
    api::{setup::Part, trust::TrustedSnapshot},
    wire,
};

use crate::{Config, files::Files};

const RECORD: &str = "trusted.json";
/// A digest on each line.
const TOLD: &str = "told";

pub struct Store {
    pub dir: PathBuf,
}

#[wire]
struct Record {
    workspace: PathBuf,
    digest: String,
    /// Plugins may add files to their folders as they run, and those are not part of it.
    files: Vec<PathBuf>,
}

impl Store {
    pub fn has(&self, workspace: &Path) -> bool {
        self.folder(workspace).join(RECORD).exists()
    }

    pub fn get(&self, workspace: &Path) -> Result<Option<TrustedSnapshot>> {
        snapshot_in(&self.folder(workspace))
    }

    pub fn list(&self) -> Result<Vec<TrustedSnapshot>> {
        let mut all = Vec::new();
        for folder in fs::read_dir(&self.dir)? {
            all.extend(snapshot_in(&folder?.path())?);
        }
        all.sort_by(|a, b| a.workspace.cmp(&b.workspace));
        Ok(all)
    }

    /// Those of the trusted files, from the workspace.
    pub fn paths(&self, workspace: &Path) -> Result<Vec<PathBuf>> {
        Ok(record_in(&self.folder(workspace))?.map(|record| record.files).unwrap_or_default())
    }

    pub fn files(&self, snapshot: &TrustedSnapshot) -> Result<Files> {
        let paths = self.paths(&snapshot.workspace)?;
        let whole = Config { max_files: usize::MAX, max_bytes: u64::MAX, ..Config::default() };
        Files::read(&snapshot.path, &paths, &whole, |path| File::open(path)).context(damaged(&snapshot.path))
    }

    /// The snapshot before stays too, since a session of another daemon may be running from it.
    pub fn put(&self, workspace: &Path, files: &Files) -> Result<()> {
        let _lock = self.lock()?;
        let folder = self.folder(workspace);
        let before = record_in(&folder)?.map(|record| record.digest);
        let record = Record {
            workspace: workspace.into(),
            digest: files.digest(),
            files: files.0.keys().cloned().collect(),
        };
        if before.as_ref() == Some(&record.digest) {
            return Ok(());
        }
        let text = serde_json::to_string(&record)?;
        fs::create_dir_all(&folder)?;
        for item in fs::read_dir(&folder)? {
            let path = item?.path();
            if path.is_dir() && before.as_ref().is_none_or(|digest| !path.ends_with(digest)) {
                fs::remove_dir_all(path)?;
            }
        }
        files.write(&folder.join(&record.digest))?;
        Ok(dshd_sdk::saved::replace(&folder.join(RECORD), text, 0o600)?)
    }

    pub fn remove(&self, workspace: &Path) -> Result<()> {
        let (_lock, folder) = (self.lock()?, self.folder(workspace));
        fs::remove_file(folder.join(RECORD))?;
        Ok(fs::remove_dir_all(folder)?)
    }

    /// Remembers whether a plugin of the workspace has a guard, for when a later version is too broken to tell.
    pub fn note_guard(&self, workspace: &Path, id: &str, has_guard: bool) -> io::Result<()> {
        let mark = self.guard_mark(workspace, id);
        match if has_guard { File::create(mark).map(drop) } else { fs::remove_file(mark) } {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    }

    pub fn was_guard(&self, workspace: &Path, id: &str) -> bool {
        self.guard_mark(workspace, id).exists()
    }

    /// Keeps the parts that the user has not been told of before, and remembers them as told.
    pub fn keep_untold(&self, parts: &mut Vec<&Part>) -> io::Result<()> {
        let mut file = File::options().read(true).append(true).create(true).open(self.dir.join(TOLD))?;
        let told = io::read_to_string(&file)?;
        let (told, mut new): (HashSet<&str>, _) = (told.lines().collect(), String::new());
        parts.retain(|Part { file, what, reason, .. }| {
            let text = format!("{}: {what}: {}", file.display(), reason.as_deref().unwrap_or_default());
            let digest = &blake3::hash(text.as_bytes()).to_hex()[..16];
            let is_new = !told.contains(digest);
            new.extend([digest, "\n"].into_iter().filter(|_| is_new));
            is_new
        });
        file.write_all(new.as_bytes())
    }

    fn guard_mark(&self, workspace: &Path, id: &str) -> PathBuf {
        self.folder(workspace).join(format!("{id}.guard"))
    }

    fn folder(&self, workspace: &Path) -> PathBuf {
        self.dir.join(&blake3::hash(workspace.as_os_str().as_encoded_bytes()).to_hex()[..32])
    }

    /// Other daemons of this home write here too.
    fn lock(&self) -> io::Result<File> {
        let dir = File::open(&self.dir)?;
        dir.lock().map(|()| dir)
    }
}

fn snapshot_in(folder: &Path) -> Result<Option<TrustedSnapshot>> {
    let snapshot =
        |record: Record| TrustedSnapshot { workspace: record.workspace, path: folder.join(record.digest) };
    Ok(record_in(folder)?.map(snapshot))
}

fn record_in(folder: &Path) -> Result<Option<Record>> {
    match fs::read(folder.join(RECORD)) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            Ok(None)
        }
        read => serde_json::from_slice(&read?).context(damaged(folder)),
    }
}

fn damaged(path: &Path) -> String {
    format!("{} is damaged; run `dshd trust --revoke`, then `dshd trust`", path.display())
}
