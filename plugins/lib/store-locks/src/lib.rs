//! What the stores share: their folder, and a lock on each log that names its holder.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
    time::Duration,
};

use dshd_sdk::{Code, Context, Error, Result, api::sessions::UNWRITABLE, home::expand_tilde};
use nix::{
    errno::Errno,
    sys::signal::kill,
    unistd::{Pid, getppid},
};
use tokio::time::{Instant, sleep};

/// How long the store of a daemon that has died gets to notice, and to exit.
const LINGER: Duration = Duration::from_secs(3);

/// An OS lock, so it ends with its process. Its file holds the pid of the holder's daemon.
pub struct Lock {
    path: PathBuf,
    _file: File,
}

impl Lock {
    pub async fn take(dir: &Path, session: &str) -> Result<Self> {
        let path = dir.join(format!("{}.lock", checked(session)?));
        let deadline = Instant::now() + LINGER;
        loop {
            if let Some(file) = try_lock(&path).map_err(|error| write_failed(&path, error))? {
                return Ok(Self { path, _file: file });
            }
            let holder = fs::read_to_string(&path).ok().and_then(|pid| pid.parse().ok()).map(Pid::from_raw);
            let is_alive = holder.is_some_and(|pid| pid != getppid() && kill(pid, None).is_ok());
            if is_alive || Instant::now() > deadline {
                let holder = holder.map(|pid| format!(" (pid {pid})")).unwrap_or_default();
                let message = format!(
                    "session `{session}` is open in another dshd{holder}; close it there, or work on a fork of it"
                );
                return Err(Error::new(Code::CONFLICT, message));
            }
            sleep(Duration::from_millis(10)).await;
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}

fn try_lock(path: &Path) -> io::Result<Option<File>> {
    loop {
        let mut file = File::options().write(true).create(true).truncate(false).mode(0o600).open(path)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(error),
            // The last holder removed the file between our opening and our locking it.
            Ok(()) if file.metadata()?.nlink() == 0 => {}
            Ok(()) => {
                // The holder's id is only for messages, so a failure is ignored. On a full disk, one must still be able to delete a session.
                _ = file.set_len(0).and_then(|()| file.write_all(getppid().to_string().as_bytes()));
                return Ok(Some(file));
            }
        }
    }
}

/// Makes a store's folder, which only its owner can enter. A relative one is in dshd's home.
pub fn folder(home: &Path, dir: &Path) -> Result<PathBuf> {
    let dir = home.join(expand_tilde(dir));
    let made = DirBuilder::new().recursive(true).mode(0o700).create(&dir);
    made.context(format_args!("cannot make {}", dir.display()))?;
    Ok(dir)
}

/// A session's id, if it is safe as a file's name.
pub fn checked(session: &str) -> Result<&str> {
    let is_plain = session.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    if is_plain && (1..=64).contains(&session.len()) {
        return Ok(session);
    }
    Err(Error::invalid(format!(
        "{session:.80?} is not a session's id, which is 1 to 64 letters, digits, `-` or `_`; see `dshd session list`"
    )))
}

pub fn not_found(session: &str) -> Error {
    Error::new(Code::NOT_FOUND, format!("there is no session `{session}`; see `dshd session list`"))
}

pub fn unwritable(path: &Path, cause: impl std::fmt::Display) -> Error {
    let path = path.display();
    Error::new(
        UNWRITABLE,
        format!("cannot write {path}: {cause}; see that its disk has room and is writable"),
    )
}

/// The error for a write that failed.
pub fn write_failed(path: &Path, cause: io::Error) -> Error {
    if is_shortage(&cause) { shortage(path, cause) } else { unwritable(path, cause) }
}

/// The error for a read that failed. It says nothing about the log's content.
pub fn read_failed(path: &Path, cause: io::Error) -> Error {
    match cause.kind() {
        _ if is_shortage(&cause) => shortage(path, cause),
        // Opening a log may make its file.
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => unwritable(path, cause),
        _ => Error::failed(format!("cannot read {}: {cause}", path.display())),
    }
}

/// The machine lacks something for now. Callers such as `agents` try again on this code.
pub fn shortage(path: &Path, cause: impl std::fmt::Display) -> Error {
    let path = path.display();
    Error::new(Code::UNAVAILABLE, format!("cannot use {path} for now: {cause}; try again"))
}

/// Whether descriptors, memory or locks have run out.
pub fn is_shortage(error: &io::Error) -> bool {
    use Errno::{EAGAIN, EMFILE, ENFILE, ENOBUFS, ENOLCK, ENOMEM};
    error.kind() == io::ErrorKind::OutOfMemory
        || matches!(
            error.raw_os_error().map(Errno::from_raw),
            Some(EMFILE | ENFILE | ENOMEM | ENOBUFS | ENOLCK | EAGAIN)
        )
}

/// What to do with a damaged log whose first `whole` events are sound.
pub fn rescue(session: &str, whole: u64) -> String {
    match whole.checked_sub(1) {
        Some(last) => format!("keep what precedes it with `dshd session fork {session} --position {last}`"),
        None => "delete the session".to_owned(),
    }
}

/// Refuses events that would not continue a log of `len` events.
pub fn check_order(session: &str, len: u64, positions: impl Iterator<Item = u64>) -> Result<()> {
    match positions.zip(len..).find(|(seq, expected)| seq != expected) {
        None => Ok(()),
        Some((seq, expected)) => Err(Error::new(
            Code::CONFLICT,
            format!("the next event of session `{session}` is {expected}, not {seq}"),
        )),
    }
}
