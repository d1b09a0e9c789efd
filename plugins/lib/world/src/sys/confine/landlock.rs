//! The rules as a Landlock ruleset.

use std::{
    cell::RefCell,
    collections::{BTreeSet, VecDeque},
    fs, io,
    os::{fd::AsFd, unix::fs::MetadataExt},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use dshd_sdk::{Result, api::log::Permission};
use landlock::{
    ABI, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, Scope,
};
use nix::{
    fcntl::{AT_FDCWD, OFlag, openat},
    libc::EBADFD,
    sys::stat::Mode,
};

use super::{
    is_hole,
    view::{Cover, Covers, Stage},
};
use crate::{
    copies::TMP,
    rules::{Access, Paths},
};

/// Before this, Landlock lets any file be truncated.
pub const OLDEST_ABI: u32 = 3;
/// From this on, it can keep signals and abstract sockets within a domain.
pub const SCOPE_ABI: u32 = 6;
/// Before this, it lets any Unix socket be connected to.
pub const UNIX_SOCKET_ABI: u32 = 9;

const DEVICES: [&str; 8] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
];

const CACHED_RULESETS: usize = 16;
const CLOCK_TICK: Duration = Duration::from_millis(20);

/// The newest of the ABIs above that the kernel has, or 0.
pub fn abi() -> u32 {
    let mut known = [UNIX_SOCKET_ABI, SCOPE_ABI, OLDEST_ABI].into_iter();
    let has_scopes = strict().scope(Scope::Signal).is_ok();
    known
        .find(|abi| strict().handle_access(handled_rights(*abi)).is_ok() && (has_scopes || *abi < SCOPE_ABI))
        .unwrap_or(0)
}

/// All the rights on files that the sandbox governs.
fn handled_rights(abi: u32) -> BitFlags<AccessFs> {
    let rights = AccessFs::from_write(ABI::V3) | AccessFs::ReadFile;
    if abi >= UNIX_SOCKET_ABI { rights | AccessFs::ResolveUnix } else { rights }
}

/// Fails if the kernel is older. By default the crate would silently restrict less.
fn strict() -> landlock::Ruleset {
    landlock::Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

/// From now on, what this thread starts can signal, and reach the abstract sockets of, only what it starts.
pub fn enter_domain() -> Result<()> {
    // Every layer of a domain forbids moving a file to another directory, unless it has a rule for that.
    let scoped = strict().scope(Scope::Signal | Scope::AbstractUnixSocket)?.handle_access(AccessFs::Refer)?;
    let mut ruleset = Ruleset(scoped.create()?);
    ruleset.allow("/".as_ref(), AccessFs::Refer.into())?;
    Ok(ruleset.enforce()?)
}

/// The rulesets of the last commands. Making one opens every entry of several directories, the
/// user's home among them, which would be most of the sandbox's cost.
#[derive(Default)]
pub struct Rulesets(RefCell<VecDeque<(CacheKey, Arc<Ruleset>)>>);

/// Everything that a ruleset depends on. The ruleset holds its inodes open, so their numbers are not reused.
#[derive(PartialEq)]
struct CacheKey {
    paths: Paths,
    permission: Permission,
    inodes: Vec<Option<u64>>,
    /// When each directory on the way to a hidden path last had an entry added or removed.
    changed: Vec<Option<SystemTime>>,
}

impl Rulesets {
    pub fn get(&self, abi: u32, paths: &Paths, permission: Permission) -> Result<Arc<Ruleset>> {
        let parents = hidden_parents(paths);
        let named = paths.keys().map(PathBuf::as_path).chain(parents.iter().copied());
        let inodes = named.map(|path| Some(path.symlink_metadata().ok()?.ino())).collect();
        let changed = parents.iter().map(|parent| parent.metadata().ok()?.modified().ok()).collect();
        let key = CacheKey { paths: paths.clone(), permission, inodes, changed };
        let mut cache = self.0.borrow_mut();
        if let Some((_, ruleset)) = cache.iter().find(|(known, _)| *known == key) {
            return Ok(ruleset.clone());
        }
        // A second change within one tick of the kernel's clock would not show.
        let is_settled =
            key.changed.iter().flatten().all(|time| time.elapsed().is_ok_and(|age| age > CLOCK_TICK));
        let ruleset = Arc::new(Ruleset::new(abi, paths, &parents, permission)?);
        if is_settled {
            cache.push_front((key, ruleset.clone()));
            cache.truncate(CACHED_RULESETS);
        }
        Ok(ruleset)
    }
}

/// The rules for Landlock. Holes are left to mounts.
fn without_holes(paths: &Paths) -> impl Iterator<Item = (&PathBuf, &Access)> {
    paths.iter().filter(|(path, _)| !is_hole(paths, path))
}

/// The readable directories above hidden paths. Landlock can only allow, so a path is hidden
/// by allowing every other entry of these directories.
fn hidden_parents(paths: &Paths) -> BTreeSet<&Path> {
    let hidden = without_holes(paths).filter(|(_, access)| **access == Access::Hidden);
    let mut parents: BTreeSet<&Path> = hidden.flat_map(|(path, _)| path.ancestors()).collect();
    parents.retain(|parent| parent.ancestors().find_map(|above| paths.get(above)) == Some(&Access::Read));
    parents
}

pub struct Ruleset(RulesetCreated);

impl Ruleset {
    fn new(abi: u32, paths: &Paths, parents: &BTreeSet<&Path>, permission: Permission) -> Result<Self> {
        let (mut ruleset, all) =
            (Self(strict().handle_access(handled_rights(abi))?.create()?), handled_rights(abi));
        for entry in parents.iter().flat_map(fs::read_dir).flatten().flatten() {
            let path = entry.path();
            let is_sibling = !parents.contains(path.as_path()) && paths.get(&path) != Some(&Access::Hidden);
            if is_sibling && entry.file_type().is_ok_and(|kind| !kind.is_symlink()) {
                ruleset.allow(&path, AccessFs::ReadFile.into())?;
            }
        }
        for (path, access) in without_holes(paths).filter(|(path, _)| !parents.contains(path.as_path())) {
            let rights = match access {
                Access::Write if path.is_dir() => all,
                Access::Write => all & AccessFs::from_file(ABI::V9),
                Access::Read => AccessFs::ReadFile.into(),
                Access::Hidden => continue,
            };
            ruleset.allow(path, rights)?;
        }
        for device in DEVICES {
            ruleset.allow(device.as_ref(), AccessFs::WriteFile.into())?;
        }
        // POSIX semaphores are files there, and Python's multiprocessing needs them.
        let shared = Path::new("/dev/shm");
        if permission == Permission::WorkspaceWrite && !paths.keys().any(|path| path.starts_with(shared)) {
            ruleset.allow(shared, all & !AccessFs::ResolveUnix)?;
        }
        Ok(ruleset)
    }

    /// In a view, mounts decide what can be read and changed. This adds what they cannot govern: devices,
    /// sockets, other processes, and mounts that appear later.
    pub fn for_view(abi: u32, root: impl AsFd, covers: &Covers, stage: &Stage) -> Result<Self> {
        let all = handled_rights(abi) & !AccessFs::ReadFile;
        let mut ruleset = Self(strict().handle_access(all)?.create()?);
        for (path, cover) in covers {
            let Cover::Writable(source) = cover else { continue };
            // Real directories, with real sockets, are mounted within the copy of the home, and within a `/tmp`
            // that has no overlay.
            let is_overlay = stage.overlays.get(path) == Some(source);
            let holds_real = if path == Path::new(TMP) { !is_overlay && source != path } else { is_overlay };
            let rights = match path.is_dir() {
                true if holds_real => all & !AccessFs::ResolveUnix,
                true => all,
                false => all & AccessFs::from_file(ABI::V9),
            };
            ruleset.allow_in(&root, &Path::new(".").join(path.strip_prefix("/")?), rights)?;
        }
        for device in DEVICES {
            ruleset.allow_in(&root, device[1..].as_ref(), AccessFs::WriteFile.into())?;
        }
        Ok(ruleset)
    }

    fn allow(&mut self, path: &Path, rights: BitFlags<AccessFs>) -> Result<()> {
        self.allow_in(AT_FDCWD, path, rights)
    }

    /// A path that cannot be opened, or is on a file system that Landlock does not know, gets no rights.
    fn allow_in(&mut self, dir: impl AsFd, path: &Path, rights: BitFlags<AccessFs>) -> Result<()> {
        let flags = OFlag::O_PATH | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
        let Ok(parent) = openat(dir, path, flags, Mode::empty()) else { return Ok(()) };
        match (&mut self.0).add_rule(PathBeneath::new(parent, rights)) {
            Err(error) if *landlock::Errno::from(&error) != EBADFD => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// It makes system calls only.
    pub fn enforce(&self) -> io::Result<()> {
        let restricted = self.0.try_clone()?.restrict_self();
        restricted.map(drop).map_err(|error| io::Error::from_raw_os_error(*landlock::Errno::from(error)))
    }
}
