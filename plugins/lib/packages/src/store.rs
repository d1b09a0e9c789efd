//! What is installed, in the home.
//!
//! A copy never changes once it has its place. It counts only when `packages.json` names it, and that file is
//! replaced in one step. So a command that fails or is killed leaves the old state.

use std::{
    fs::{self, File, TryLockError},
    io::ErrorKind,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use dshd_sdk::{Code, Context, Error, Result, api::jsonc, saved};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tempfile::TempDir;

use crate::Source;

/// It holds secrets, so it is not in `packages/`, which commands in the sandbox can read.
const INDEX: &str = "packages.json";
const LOCK: &str = "packages.lock";
const COPIES: &str = "packages/.copies";
const MARKETS: &str = "marketplaces";
const SCRATCH: &str = ".fetch-";

/// How long a copy stays after its last use, for the sessions whose programs still run from it.
const GRACE: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Serialize, Deserialize, Default, Clone)]
#[serde(default)]
pub struct Index {
    /// By name.
    pub plugins: IndexMap<String, Record>,
    pub marketplaces: IndexMap<String, Market>,
    /// What the user has switched on or off, by id. Another program may have installed it.
    pub enabled: IndexMap<String, bool>,
    /// The values that the user has given to a plugin's options, by its id.
    pub options: IndexMap<String, Map<String, Value>>,
}

#[derive(Serialize, Deserialize, Clone)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub format: Format,
    /// From the home.
    pub folder: PathBuf,
    /// Absent if its files are part of its marketplace.
    pub source: Option<Source>,
    pub marketplace: Option<String>,
    /// What its marketplace said of it.
    pub entry: Value,
    pub version: Option<String>,
    pub pin: String,
    /// Of its files as they were fetched, before any build.
    pub digest: String,
    /// It came with another plugin.
    pub is_dependency: bool,
}

#[derive(Serialize, Deserialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    Dshd,
    ClaudeCode,
}

#[derive(Serialize, Deserialize, Clone)]
pub struct Market {
    pub source: Source,
    /// From the home, or the user's own path.
    pub path: PathBuf,
    pub pin: Option<String>,
}

impl Index {
    pub fn file(home: &Path) -> PathBuf {
        home.join(INDEX)
    }

    pub fn read(home: &Path) -> Result<Self> {
        match fs::read_to_string(Self::file(home)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            text => jsonc::parse(&text.context(INDEX)?).context(Self::file(home).display()),
        }
    }

    fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.plugins.values().map(|it| &it.folder).chain(self.marketplaces.values().map(|it| &it.path))
    }
}

/// The right to change what is installed. One process has it at a time.
pub struct Store {
    pub home: PathBuf,
    /// Changes count from [`save`](Self::save).
    pub index: Index,
    _lock: File,
}

impl Store {
    pub fn open(home: &Path) -> Result<Self> {
        fs::create_dir_all(home).context(home.display())?;
        let lock = File::create(home.join(LOCK)).context(home.join(LOCK).display())?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            let message = "another `dshd plugin` command is changing the plugins; let it end first";
            return Err(Error::new(Code::CONFLICT, message));
        }
        let store = Self { home: home.to_owned(), index: Index::read(home)?, _lock: lock };
        store.sweep();
        Ok(store)
    }

    /// A folder for work in progress. What is in it is as deep as what is in `plugins/`, so the relative links
    /// that a build makes hold in both.
    pub fn scratch(&self) -> Result<TempDir> {
        tempfile::Builder::new().prefix(SCRATCH).tempdir_in(&self.home).context(self.home.display())
    }

    /// Moves a plugin from a scratch folder to a place of its own, and gives that from the home.
    pub fn keep_plugin(&self, folder: &Path) -> Result<PathBuf> {
        self.keep(folder, COPIES)
    }

    pub fn keep_marketplace(&self, path: &Path) -> Result<PathBuf> {
        self.keep(path, MARKETS)
    }

    fn keep(&self, path: &Path, area: &str) -> Result<PathBuf> {
        let area = self.home.join(area);
        fs::create_dir_all(&area).context(area.display())?;
        let place = tempfile::Builder::new().prefix("").tempdir_in(&area)?.keep();
        let place = place.join(path.file_name().unwrap_or_default());
        fs::rename(path, &place).context(place.display())?;
        Ok(place.strip_prefix(&self.home)?.to_owned())
    }

    pub fn save(&self) -> Result<()> {
        for path in Index::read(&self.home)?.paths().filter(|path| path.starts_with(COPIES)) {
            // The time of its last use. Without it the copy only goes sooner.
            let folder = File::open(self.home.join(path.parent().unwrap_or(path)));
            _ = folder.and_then(|folder| folder.set_modified(SystemTime::now()));
        }
        let file = Index::file(&self.home);
        saved::replace(&file, serde_json::to_string_pretty(&self.index)? + "\n", 0o600)
            .context(file.display())
    }

    /// Deletes what earlier commands left. What cannot be deleted now is tried again by the next.
    fn sweep(&self) {
        let items = |area: &str| fs::read_dir(self.home.join(area)).into_iter().flatten().flatten();
        for item in items("").filter(|item| item.file_name().to_string_lossy().starts_with(SCRATCH)) {
            _ = fs::remove_dir_all(item.path());
        }
        for (area, grace) in [(COPIES, GRACE), (MARKETS, Duration::ZERO)] {
            for item in items(area) {
                let is_used = self.index.paths().any(|path| self.home.join(path).starts_with(item.path()));
                let age = item.metadata().ok().and_then(|found| found.modified().ok()?.elapsed().ok());
                if !is_used && age.is_some_and(|age| age >= grace) {
                    _ = fs::remove_dir_all(item.path());
                }
            }
        }
    }
}
