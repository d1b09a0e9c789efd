//! Each scope's own temp directory, and the spill files in it.
//! Clean-up is best effort: what cannot be removed now is removed when it expires.

use std::{
    env,
    fs::{self, DirBuilder, DirEntry, File, Metadata, Permissions},
    io::{self, ErrorKind},
    os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, symlink},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use dshd_sdk::{Context, Error, Result, api::sandbox::Policy};
use nix::unistd::geteuid;

use crate::{git::subdirectories, secrets::Known};

const SPILL_PREFIX: &str = "dshd-spill-";
/// An empty file with this extension stands beside each spill file that is held.
const HELD: &str = "held";
/// The extension of a session's private directory, which stands beside its temp directory.
const PRIVATE: &str = "sandbox";

#[derive(Clone)]
pub struct Temp {
    pub dir: PathBuf,
    /// What the sandbox keeps for the session and its subagents. Commands cannot change it. It may not exist yet.
    pub private: PathBuf,
    pub spill_bytes: u64,
    spill_files: usize,
}

impl Temp {
    /// Makes the directory if need be, and then removes those that have expired.
    pub fn of(policy: &Policy) -> Result<Self> {
        let base = base()?;
        let dir = base.join(name(&policy.scope));
        make_private(&base)?;
        if make_private(&dir)? {
            let age = Duration::from_hours(24 * u64::from(policy.temp_days.max(1)));
            let old = entries(&base).filter(|entry| modified(entry).elapsed().is_ok_and(|since| since > age));
            old.for_each(|entry| _ = remove_tree(&entry.path()));
        }
        let private =
            base.join(name(policy.top_scope.as_ref().unwrap_or(&policy.scope))).with_extension(PRIVATE);
        Ok(Self { dir, private, spill_bytes: policy.spill_bytes, spill_files: policy.spill_files })
    }

    /// What it holds may be named in a log that is resumed, so that is left to expire.
    pub fn clear(scope: &str) {
        if let Ok(dir) = base().map(|base| base.join(name(scope))) {
            let marks = entries(&dir).filter(is_spill).map(|entry| entry.path().with_extension(HELD));
            marks.for_each(|mark| _ = fs::remove_file(mark));
            _ = fs::remove_dir(&dir);
            // Of the private directory, a resumed session needs its `/tmp`, and what it knows of secrets.
            let private = dir.with_extension(PRIVATE);
            let is_kept =
                |name: &str| ["tmp", "known", "revealed"].contains(&name) || name.starts_with("undone-");
            for entry in entries(&private).filter(|entry| !is_kept(&entry.file_name().to_string_lossy())) {
                _ = fs::remove_file(entry.path()).or_else(|_| remove_tree(&entry.path()));
            }
            _ = fs::remove_dir(private.join("tmp")).and_then(|()| fs::remove_dir(&private));
        }
    }

    /// The private directory, made if need be, and marked as in use so that it does not expire.
    pub fn open_private(&self) -> Result<&Path> {
        make_private(&self.private)?;
        File::open(&self.private)?.set_modified(SystemTime::now())?;
        Ok(&self.private)
    }

    pub fn known(&self) -> Known {
        Known(self.private.join("known"))
    }

    /// A file that exists once a program of the session has had real secrets. It may have written them anywhere.
    pub fn revealed_mark(&self) -> PathBuf {
        self.private.join("revealed")
    }

    /// Makes a spill file, in the place of the oldest if there are too many. Those that are held do not count.
    pub fn spill(&self) -> Result<(String, File)> {
        let mut spills: Vec<DirEntry> = entries(&self.dir).filter(is_spill).collect();
        spills.retain(|entry| !entry.path().with_extension(HELD).exists());
        spills.sort_by_cached_key(modified);
        let surplus = spills.iter().rev().skip(self.spill_files.saturating_sub(1));
        surplus.for_each(|entry| _ = fs::remove_file(entry.path()));
        let path = self.dir.join(format!("{SPILL_PREFIX}{:08x}.txt", fastrand::u32(..)));
        let file = File::create_new(&path).context(path.display())?;
        Ok((path.to_string_lossy().into_owned(), file))
    }

    /// A spill file that is held is not removed to make room for newer ones.
    pub fn hold(spill: &Path, is_held: bool) -> io::Result<()> {
        let mark = spill.with_extension(HELD);
        match if is_held { File::create_new(mark).map(drop) } else { fs::remove_file(mark) } {
            Err(error) if matches!(error.kind(), ErrorKind::AlreadyExists | ErrorKind::NotFound) => Ok(()),
            outcome => outcome,
        }
    }
}

/// Where a home's daemons have kept temp directories, since each may have another `TMPDIR`.
#[derive(Clone)]
pub struct TempBases {
    /// Has a symlink to each.
    links: PathBuf,
}

impl TempBases {
    /// Adds this process's own, and forgets those whose `TMPDIR` is gone.
    pub fn open(links: PathBuf) -> Self {
        let is_gone = |base: PathBuf| base.parent().is_some_and(|temp| !temp.exists());
        let gone = entries(&links).filter(|link| fs::read_link(link.path()).is_ok_and(is_gone));
        gone.for_each(|link| _ = fs::remove_file(link.path()));
        // Files must be served on a full disk too. The next start tries again.
        _ = fs::create_dir_all(&links);
        _ = base().map(|base| symlink(&base, links.join(name(&base.to_string_lossy()))));
        Self { links }
    }

    /// Removes the temp directories of a scope that will not be opened again.
    pub fn remove(&self, scope: &str) -> Result<()> {
        let known = entries(&self.links).filter_map(|link| fs::read_link(link.path()).ok());
        known.chain(base()).try_for_each(|base| remove_from(&base, scope))
    }
}

fn remove_from(base: &Path, scope: &str) -> Result<()> {
    let dir = base.join(name(scope));
    let is_own = |dir: &Path| fs::symlink_metadata(dir).is_ok_and(|found| is_own_directory(&found));
    let private = dir.with_extension(PRIVATE);
    if is_own(base) && is_own(&private) {
        remove_tree(&private).context(private.display())?;
    }
    if !is_own(base) || !is_own(&dir) || fs::remove_dir_all(&dir).is_ok() {
        return Ok(());
    }
    // What a command has made read-only is left to expire, but the spill files must go.
    let remove = |entry: DirEntry| if is_spill(&entry) { fs::remove_file(entry.path()) } else { Ok(()) };
    let removed = fs::read_dir(&dir).and_then(|mut entries| entries.try_for_each(|entry| remove(entry?)));
    removed.context(format_args!("cannot remove the spill files in {}", dir.display()))
}

/// Also removes what tools have made read-only, as Go does with its modules.
pub fn remove_tree(dir: &Path) -> io::Result<()> {
    if fs::remove_dir_all(dir).is_ok() || !dir.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        return Ok(());
    }
    let mut open = vec![dir.to_owned()];
    while let Some(dir) = open.pop() {
        fs::set_permissions(&dir, Permissions::from_mode(0o700))?;
        open.extend(subdirectories(&dir));
    }
    fs::remove_dir_all(dir)
}

fn is_spill(entry: &DirEntry) -> bool {
    entry.file_name().to_string_lossy().starts_with(SPILL_PREFIX)
}

fn is_own_directory(found: &Metadata) -> bool {
    found.is_dir() && found.uid() == geteuid().as_raw()
}

fn base() -> Result<PathBuf> {
    let temp = env::temp_dir();
    Ok(temp.canonicalize().context(temp.display())?.join(format!("dshd-temp-{}", geteuid())))
}

pub fn name(scope: &str) -> String {
    blake3::hash(scope.as_bytes()).to_hex()[..12].to_owned()
}

/// Whether it is new. Anyone can write to /tmp, so what is found there is checked.
fn make_private(dir: &Path) -> Result<bool> {
    let is_new = !dir.exists() && DirBuilder::new().mode(0o700).create(dir).is_ok();
    let found = fs::symlink_metadata(dir).context(format_args!("making {}", dir.display()))?;
    if is_own_directory(&found) {
        return Ok(is_new);
    }
    Err(Error::failed(format!("{} is not a directory of this user; remove it, or set TMPDIR", dir.display())))
}

fn entries(dir: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten()
}

fn modified(entry: &DirEntry) -> SystemTime {
    entry.metadata().and_then(|found| found.modified()).unwrap_or_else(|_| SystemTime::now())
}
