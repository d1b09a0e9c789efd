//! Reading and replacing a file that people edit, and never half of a save.
//!
//! A save is under way while any process has the file open for writing, or while an editor has
//! moved it aside and has yet to write the new one.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Read, Write},
    os::fd::AsRawFd,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant, SystemTime},
};

/// How long a file may be missing in the middle of a save.
pub const GAP: Duration = Duration::from_secs(3);

/// How long [`open`] waits. It is less than a plugin has for `initialize`.
const PATIENCE: Duration = Duration::from_secs(8);

/// Where the system cannot tell who writes a file, it counts as saved after this much quiet.
const QUIET: Duration = Duration::from_secs(1);

/// The kernel's own limit on the symlinks in one path.
const MAX_LINKS: usize = 40;

/// A file that nobody is writing. Whoever opens it for writing waits until this is dropped, so
/// read it at once.
pub struct Saved(File);

/// Opens a file, once a save that is under way has ended. It fails as [`try_open`] does if that takes too long.
pub fn open(path: &Path) -> io::Result<Saved> {
    let began = Instant::now();
    loop {
        match try_open(path) {
            Err(error) if error.kind() == ErrorKind::WouldBlock && began.elapsed() < PATIENCE => {
                thread::sleep(Duration::from_millis(10));
            }
            outcome => return outcome,
        }
    }
}

/// Fails with [`ErrorKind::WouldBlock`] while a save is under way.
pub fn try_open(path: &Path) -> io::Result<Saved> {
    let unfinished = || io::Error::new(ErrorKind::WouldBlock, "another program is still writing it");
    let file = match File::open(path) {
        Ok(file) => Saved(file),
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
        Err(_) if links(path).any(|step| is_moved_aside(&step)) => return Err(unfinished()),
        // The save may have ended between the two looks.
        Err(_) => Saved(File::open(path)?),
    };
    let found = file.0.metadata()?;
    let is_recent = || found.modified().is_ok_and(|time| time.elapsed().is_ok_and(|age| age < QUIET));
    if found.is_file() && has_writer(&file.0).unwrap_or_else(is_recent) {
        return Err(unfinished());
    }
    Ok(file)
}

/// Replaces or creates a file whole, with `mode` less the umask. The content is synced, and the folder is not.
#[doc(hidden)]
pub fn replace(path: &Path, content: impl AsRef<[u8]>, mode: u32) -> io::Result<()> {
    let (folder, mode) = (path.parent().unwrap_or(path), PermissionsExt::from_mode(mode));
    let mut file = tempfile::Builder::new().permissions(mode).tempfile_in(folder)?;
    file.write_all(content.as_ref())?;
    file.as_file().sync_all()?;
    // It is closed before it gets its name, or a reader would take it for unfinished.
    Ok(file.into_temp_path().persist(path)?)
}

/// Whether a save of the file is under way.
pub fn is_unfinished(path: &Path) -> bool {
    // Opening a pipe would wait for its other end.
    fs::metadata(path).ok().is_none_or(|found| found.is_file())
        && try_open(path).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
}

/// The path, and then each place that its symlinks lead to. The last need not exist.
pub fn links(path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let next = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), next).take(MAX_LINKS)
}

/// Whether a file such as `NAME~` or `NAME.bak` has just appeared beside the missing `NAME`.
fn is_moved_aside(path: &Path) -> bool {
    let (Some(dir), Some(name)) = (path.parent(), path.file_name().and_then(|name| name.to_str())) else {
        return false;
    };
    let is_copy = |other: &str| {
        let suffix = other.strip_prefix(name).or_else(|| other.strip_prefix('.')?.strip_prefix(name));
        suffix.is_some_and(|suffix| suffix.starts_with(['~', '.', '_']))
    };
    // A rename sets the time of the last change of status.
    let is_fresh = |found: fs::Metadata| {
        let changed = Duration::new(found.ctime().unsigned_abs(), found.ctime_nsec() as u32);
        (SystemTime::UNIX_EPOCH + changed).elapsed().is_ok_and(|age| age < GAP)
    };
    let mut beside = fs::read_dir(dir).into_iter().flatten().flatten();
    beside.any(|item| item.file_name().to_str().is_some_and(is_copy) && item.metadata().is_ok_and(is_fresh))
}

/// Takes a read lease, which Linux grants only while nobody has the file open for writing. `None`
/// if that tells nothing: the file is another user's, or its filesystem has no local leases.
fn has_writer(file: &File) -> Option<bool> {
    const F_SETSIG: i32 = 10;
    // A writer's arrival is signalled. The default, SIGIO, would end this process; SIGURG is ignored.
    control(file, F_SETSIG, libc::SIGURG).ok()?;
    match control(file, libc::F_SETLEASE, libc::F_RDLCK) {
        Ok(()) => Some(false),
        Err(error) => (error.kind() == ErrorKind::WouldBlock && !is_on_a_server(file)).then_some(true),
    }
}

#[allow(unsafe_code, reason = "these commands take a number, and touch no memory")]
fn control(file: &File, command: i32, argument: i32) -> io::Result<()> {
    match unsafe { libc::fcntl(file.as_raw_fd(), command, argument) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// NFS and SMB refuse a lease whenever their server has not granted one.
#[allow(unsafe_code, reason = "all zeros are a valid `statfs`, and the call writes within it")]
fn is_on_a_server(file: &File) -> bool {
    const NFS_CIFS_SMB2: [u32; 3] = [0x6969, 0xFF53_4D42, 0xFE53_4D42];
    let mut found: libc::statfs = unsafe { std::mem::zeroed() };
    let status = unsafe { libc::fstatfs(file.as_raw_fd(), &raw mut found) };
    status == 0 && NFS_CIFS_SMB2.contains(&(found.f_type as u32))
}

impl Read for Saved {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Drop for Saved {
    /// Closing is not enough, since a child that another thread has just forked shares the lease.
    fn drop(&mut self) {
        _ = control(&self.0, libc::F_SETLEASE, libc::F_UNLCK);
    }
}
