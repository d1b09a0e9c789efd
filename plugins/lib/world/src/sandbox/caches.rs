//! Where a project's commands keep their caches, apart from those that the user's own shell trusts.
//!
//! Each project has a *slot*: a directory that lasts from session to session. Two overlays cannot share
//! one, so a session holds a lock on it, and a second session at the same time takes the next.

use std::{
    fs::{self, File},
    os::unix::fs::{FileTypeExt, MetadataExt},
    path::{Path, PathBuf},
    time::{Duration, Instant, SystemTime},
};

use dshd_sdk::{Context, Result};
use indexmap::IndexMap;

use crate::{
    copies::{CopiedDir, is_tool_dir},
    git::subdirectories,
    resolve::Resolver,
    rules::Rules,
    secrets::SecretFile,
    sys::{put_file, vacate},
    temp::{name, remove_tree},
};

pub type Variables = IndexMap<String, String>;

/// In a slot that is in use: the id of the boot. The overlays do not sync, so after a crash of the
/// machine their files may be broken.
const IN_USE: &str = "in-use";
const LOCK: &str = "lock";

/// How long a closed session may take to end its processes and let go of its slot.
const RELEASE: Duration = Duration::from_secs(30);

/// Tools keep their settings and indexes within this many levels of the home.
const STALE_DEPTH: usize = 3;

pub struct Slot {
    pub dir: PathBuf,
    _lock: File,
}

impl Slot {
    /// Takes the project's first free slot in `all`, and removes the slots that have long been unused.
    pub fn take(all: &Path, rules: &Rules, max_age: Duration) -> Result<Self> {
        fs::create_dir_all(all).context(all.display())?;
        let all = all.canonicalize()?;
        let project = rules.repository.as_ref().map_or(&rules.cwd, |repository| &repository.common);
        let mut number = 0;
        let (dir, lock) = loop {
            let dir = all.join(format!("{}-{number}", name(&project.to_string_lossy())));
            fs::create_dir_all(&dir).context(dir.display())?;
            let lock = File::create(dir.join(LOCK)).context(dir.display())?;
            match lock.try_lock() {
                Ok(()) => break (dir, lock),
                Err(fs::TryLockError::WouldBlock) => number += 1,
                Err(fs::TryLockError::Error(error)) => return Err(error).context(dir.display()),
            }
        };
        lock.set_modified(SystemTime::now())?;
        let boot = fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        if fs::read(dir.join(IN_USE)).is_ok_and(|earlier| earlier != boot) {
            subdirectories(&dir).try_for_each(|part| remove_tree(&part)).context(dir.display())?;
        }
        fs::write(dir.join(IN_USE), boot).context(dir.display())?;
        let is_old = |slot: &PathBuf| {
            let used = slot.join(LOCK).metadata().and_then(|found| found.modified());
            used.is_ok_and(|used| used.elapsed().is_ok_and(|age| age > max_age))
        };
        let old: Vec<PathBuf> = subdirectories(&all).filter(is_old).collect();
        if !old.is_empty() {
            std::thread::spawn(move || old.iter().for_each(|slot| expire(slot)));
        }
        Ok(Self { dir, _lock: lock })
    }

    /// The home, and each cache outside it that a variable names.
    pub fn copied_dirs(&self, rules: &Rules, caches: &Variables, env: &Variables) -> Result<Vec<CopiedDir>> {
        let mut roots: Vec<PathBuf> = rules.home.iter().cloned().collect();
        let mut named: Vec<PathBuf> =
            places(rules, caches, env).map(|(_, place)| place).filter(|dir| dir.is_dir()).collect();
        named.sort();
        for place in named {
            let is_in_home = rules
                .home
                .as_ref()
                .is_some_and(|home| is_in_tool_dir(home, &place) || home.starts_with(&place));
            if !is_in_home
                && !roots.iter().any(|root| Some(root) != rules.home.as_ref() && place.starts_with(root))
            {
                roots.push(place);
            }
        }
        roots.retain(|root| rules.is_unnamed(root));
        let copy = |root: PathBuf| {
            let changes = self.dir.join(name(&root.to_string_lossy()));
            fs::create_dir_all(&changes)
                .and_then(|()| fs::set_permissions(&changes, root.metadata()?.permissions()))?;
            let dir = CopiedDir { root, changes, is_shadow: false };
            if Some(&dir.root) == rules.home.as_ref() {
                drop_stale(&dir, Path::new(""));
                name_pnpm_store(&dir, env);
            }
            Ok(dir)
        };
        roots.into_iter().map(copy).collect()
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        // If it stays, the caches only start cold after the next boot.
        _ = fs::remove_file(self.dir.join(IN_USE));
    }
}

/// Removes the slots of a directory, and of the repository at its top. `data_dir` is that of `subprocess`.
/// It waits a while for a session that is closing to let go of its slot.
pub fn remove_caches(data_dir: &Path, project: &Path) -> Result<()> {
    for project in [project.to_owned(), project.join(".git")] {
        let name = name(&project.to_string_lossy());
        let slots = (0..).map(|number| data_dir.join(format!("caches/{name}-{number}")));
        for slot in slots.take_while(|slot| slot.exists()) {
            let (lock, began) = (File::create(slot.join(LOCK)).context(slot.display())?, Instant::now());
            while let Err(error) = lock.try_lock() {
                if began.elapsed() > RELEASE {
                    return Err(std::io::Error::from(error)).context(slot.display());
                }
                std::thread::sleep(Duration::from_millis(2));
            }
            remove_tree(&slot).context(slot.display())?;
        }
    }
    Ok(())
}

/// Best effort: the next session tries again.
fn expire(slot: &Path) {
    if let Some(_held) = File::open(slot.join(LOCK)).ok().filter(|lock| lock.try_lock().is_ok()) {
        _ = subdirectories(slot).try_for_each(|part| remove_tree(&part)).and_then(|()| remove_tree(slot));
    }
}

/// Each variable that names a cache, with the cache's real path. One with `CACHE` in its name needs no config.
pub fn places<'a>(
    rules: &'a Rules,
    caches: &'a Variables,
    env: &'a Variables,
) -> impl Iterator<Item = (&'a String, PathBuf)> {
    let configured = caches.iter().map(|(variable, usual)| (variable, env.get(variable).unwrap_or(usual)));
    let others = env.iter().filter(|(variable, value)| {
        variable.to_ascii_uppercase().contains("CACHE")
            && !caches.contains_key(*variable)
            && Path::new(value).is_dir()
    });
    let absolute = configured.chain(others).filter(|(_, place)| place.starts_with(['/', '~']));
    let mut resolver = Resolver::default();
    absolute.filter_map(move |(variable, place)| {
        Some((variable, resolver.resolve(&rules.absolute(place)).ok()?.real))
    })
}

pub fn is_in_tool_dir(home: &Path, path: &Path) -> bool {
    path.strip_prefix(home)
        .is_ok_and(|inner| inner.iter().next().is_some_and(|top| is_tool_dir(top.as_ref())))
}

/// A changed file hides the user's for as long as it is kept. So those go that the user has changed since,
/// with all removals, and with the files at the top, such as `.bashrc`, which are no caches.
fn drop_stale(dir: &CopiedDir, inner: &Path) {
    let depth = inner.iter().count() + 1;
    for entry in fs::read_dir(dir.changes.join(inner)).into_iter().flatten().flatten() {
        let (Ok(kind), inner) = (entry.file_type(), inner.join(entry.file_name())) else { continue };
        let is_older = || {
            let (real, own) = (dir.root.join(&inner).symlink_metadata(), entry.metadata());
            real.is_ok_and(|real| {
                own.is_ok_and(|own| (own.ctime(), own.ctime_nsec()) < (real.ctime(), real.ctime_nsec()))
            })
        };
        if kind.is_dir() && depth < STALE_DEPTH {
            drop_stale(dir, &inner);
        } else if !kind.is_dir() && (depth == 1 || kind.is_char_device() || is_older()) {
            _ = fs::remove_file(entry.path());
        }
    }
}

/// pnpm takes its usual store only if it can link from there into the project, which it cannot across
/// mounts. It would put a store into the repository, and the user's own pnpm would then refuse `node_modules`.
fn name_pnpm_store(home: &CopiedDir, env: &Variables) {
    let dir = |variable, usual| env.get(variable).map_or_else(|| home.root.join(usual), PathBuf::from);
    let data =
        env.get("PNPM_HOME").map_or_else(|| dir("XDG_DATA_HOME", ".local/share").join("pnpm"), PathBuf::from);
    let store = data.join("store").to_string_lossy().into_owned();
    let quoted = serde_json::Value::from(store.as_str());
    for (file, key, line) in [
        ("rc", "store-dir", format!("store-dir={store}")),
        ("config.yaml", "storeDir", format!("storeDir: {quoted}")),
    ] {
        let real = dir("XDG_CONFIG_HOME", ".config").join("pnpm").join(file);
        let Ok(inner) = real.strip_prefix(&home.root) else { continue };
        let (own, theirs) =
            (home.changes.join(inner), SecretFile::new(dshd_secrets::read(&real).into(), |_| true).shown);
        let theirs = String::from_utf8_lossy(&theirs);
        // If this fails, only pnpm is affected.
        _ = match theirs.contains(key) {
            true => vacate(&own).map(drop),
            false => put_file(&own, format!("{theirs}\n{line}\n").as_bytes(), 0o600),
        };
    }
}
