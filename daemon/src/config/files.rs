//! Which files a load has read, and whether a plugin's files have changed.

use std::{
    fs::{self, Metadata},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::LazyLock,
    time::{Duration, Instant},
};

use dshd_protocol::{Result, saved};
use foldhash::{HashMap, HashSet};
use wildmatch::WildMatch;

use super::saves::Saves;

/// Hidden files, caches, editors' temporary files, and what programs write as they run.
const IGNORED: &str = ".* node_modules target __pycache__ venv *~ #*# 4913 *.sw? *.tmp *.tmp.* *.bak *.orig *.crswap \
    *___jb_* *.kate-swp sed?????? *.pyc *.log *.pid *.sock *.db *.db-* *.sqlite *.sqlite-* nohup.out";

/// The extensions of source files. Any other file may be data that the plugin itself writes.
const CODE: &[&str] =
    &["cjs", "go", "js", "lua", "mjs", "mts", "php", "pl", "py", "rb", "rs", "sh", "toml", "ts"];

/// Past this, the rest of a plugin's folder is not watched.
const FOLDER_FILES: usize = 5_000;

pub fn is_ignored(path: &Path) -> bool {
    static PATTERNS: LazyLock<Vec<WildMatch>> =
        LazyLock::new(|| IGNORED.split_whitespace().map(WildMatch::new).collect());
    path.file_name()
        .and_then(|name| name.to_str())
        .is_none_or(|name| PATTERNS.iter().any(|p| p.matches(name)))
}

pub fn is_code(path: &Path) -> bool {
    path.extension().is_some_and(|extension| CODE.iter().any(|code| extension == *code))
}

#[derive(Debug, Clone, Default)]
pub struct Watches {
    files: HashSet<PathBuf>,
    /// Everything directly in these counts.
    dirs: HashSet<PathBuf>,
    pub saves: Saves,
    /// The lines of those files that have no effect.
    pub notes: Vec<String>,
}

impl Watches {
    pub fn after(saves: &Saves) -> Self {
        Self { saves: saves.clone(), ..Self::default() }
    }

    /// Watches a file, and gives its last saved text.
    pub fn read(&mut self, path: &Path) -> Result<Option<String>> {
        self.file(path);
        self.saves.read(path)
    }

    pub fn file(&mut self, path: &Path) {
        if self.files.insert(path.to_owned()) && path.is_symlink() {
            // The file at the end may be missing for now.
            let real = |step: PathBuf| Some(step.parent()?.canonicalize().ok()?.join(step.file_name()?));
            self.files.extend(saved::links(path).skip(1).filter_map(real));
        }
    }

    pub fn dir(&mut self, path: &Path) {
        self.file(path);
        // The system reports a folder under one name, however many it has.
        let is_real = path.parent().is_some_and(|parent| self.dirs.contains(parent))
            && path.file_name().is_some()
            && !path.is_symlink();
        self.dirs.extend(if is_real { Some(path.to_owned()) } else { path.canonicalize().ok() });
    }

    pub fn covers(&self, path: &Path) -> bool {
        let in_dir = path.parent().is_some_and(|dir| self.dirs.contains(dir)) && !is_ignored(path);
        // By name alone, since a link may give the path another beginning, and a folder on the way counts.
        in_dir || self.files.iter().any(|file| file.iter().any(|part| Some(part) == path.file_name()))
    }

    /// The folders to watch. A file is watched through its folder, because editors replace files,
    /// and through the nearest one that exists.
    pub fn folders(&self) -> HashSet<PathBuf> {
        let parents: HashSet<&Path> = self.files.iter().filter_map(|file| file.parent()).collect();
        let existing =
            parents.into_iter().filter_map(|dir| dir.ancestors().find_map(|dir| dir.canonicalize().ok()));
        existing.chain(self.dirs.iter().cloned()).collect()
    }

    /// The paths outside the home, with those inside another one left out.
    pub fn outside(&self, home: &Path) -> Vec<PathBuf> {
        let real_home = home.canonicalize().unwrap_or_default();
        let all = self.files.iter().chain(&self.dirs);
        let mut paths: Vec<PathBuf> =
            all.filter(|path| !path.starts_with(home) && !path.starts_with(&real_home)).cloned().collect();
        paths.sort();
        paths.dedup_by(|inner, outer| inner.starts_with(outer));
        paths
    }
}

/// Remembers how often data files change. A plugin that writes one in its own folder whenever it
/// starts would otherwise be reloaded for ever.
#[derive(Default)]
pub struct Fingerprints(HashMap<PathBuf, History>);

struct History {
    stamp: String,
    changed: Instant,
    /// Changes in a row, each soon after the last.
    streak: u32,
}

impl Fingerprints {
    /// For one file, and for all of a plugin's together, since it may write under ever new names.
    const STREAK: u32 = 3;
    const FOLDER_STREAK: u32 = 8;
    const SOON: Duration = Duration::from_secs(3);
    /// A file that has not changed for this long is not opened to look for a writer.
    const LONGEST_SAVE: Duration = Duration::from_secs(3600);

    /// A digest of the names, sizes and times of a plugin's files, and of the `programs` that it runs.
    /// Also a file of its code that is being saved, if there is one.
    pub fn of(
        &mut self,
        plugin: &Path,
        programs: &[PathBuf],
        watches: &mut Watches,
    ) -> (String, Option<PathBuf>) {
        let mut files: Vec<(PathBuf, Metadata)> = Vec::new();
        for path in [plugin].into_iter().chain(programs.iter().map(PathBuf::as_path)) {
            if files.iter().all(|(found, _)| found != path) {
                watches.file(path);
                collect(path, &mut files, watches);
            }
        }
        files.sort_by(|a, b| a.0.cmp(&b.0));
        let is_unfinished = |(path, file): &&(PathBuf, Metadata)| {
            let is_old =
                file.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age > Self::LONGEST_SAVE));
            !is_old
                && (is_code(path) || path == plugin || programs.contains(path))
                && saved::is_unfinished(path)
        };
        let unfinished = files.iter().find(is_unfinished).map(|(path, _)| path.clone());
        let (mut code, mut data) = (blake3::Hasher::new(), blake3::Hasher::new());
        for (path, file) in files {
            let stamp = format!("{} {}.{} {:o}", file.len(), file.mtime(), file.mtime_nsec(), file.mode());
            let (digest, stamp) = match is_code(&path) || file.mode() & 0o111 != 0 {
                true => (&mut code, stamp),
                false => (&mut data, self.stable_stamp(&path, stamp, Self::STREAK)),
            };
            digest.update(path.as_os_str().as_encoded_bytes()).update(stamp.as_bytes());
        }
        let data = self.stable_stamp(&plugin.join("*"), data.finalize().to_string(), Self::FOLDER_STREAK);
        (code.update(data.as_bytes()).finalize().to_hex()[..24].to_owned(), unfinished)
    }

    /// The stamp of some data, which stops changing once the data has changed `streak` times in quick succession.
    fn stable_stamp(&mut self, path: &Path, stamp: String, streak: u32) -> String {
        let fresh = || History { stamp: stamp.clone(), changed: Instant::now(), streak: 0 };
        let history = self.0.entry(path.to_owned()).or_insert_with(fresh);
        if history.stamp != stamp && history.streak < streak {
            history.streak = if history.changed.elapsed() < Self::SOON { history.streak + 1 } else { 1 };
            (history.stamp, history.changed) = (stamp, Instant::now());
            if history.streak == streak {
                let path = path.display();
                tracing::warn!(
                    "{path} keeps changing, so it no longer reloads its plugin; a plugin's data belongs in `dataDir`"
                );
            }
        }
        history.stamp.clone()
    }
}

/// A plugin's one file, or the source files in its folder.
pub fn sources(plugin: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    collect(plugin, &mut files, &mut Watches::default());
    files.into_iter().map(|(path, _)| path).filter(|path| path == plugin || is_code(path)).collect()
}

fn collect(path: &Path, files: &mut Vec<(PathBuf, Metadata)>, watches: &mut Watches) {
    match fs::metadata(path) {
        Ok(found) if found.is_file() => files.push((path.to_owned(), found)),
        Ok(found) if found.is_dir() && files.len() + watches.dirs.len() < FOLDER_FILES => {
            watches.dir(path);
            for item in fs::read_dir(path).into_iter().flatten().flatten() {
                let (path, linked) = (item.path(), item.file_type().is_ok_and(|kind| kind.is_symlink()));
                // A link to a folder may lead in a circle.
                if is_ignored(&path) || (linked && !path.is_file()) {
                    continue;
                }
                if linked {
                    watches.file(&path);
                }
                collect(&path, files, watches);
            }
        }
        _ => {}
    }
}
