//! What only Linux has.

use std::{
    fs::File,
    io,
    os::fd::{AsRawFd, OwnedFd},
    path::{Path, PathBuf},
};

use nix::fcntl::{OFlag, OpenHow, ResolveFlag, openat2};

/// For a process, the path of its own executable.
pub const OWN_EXECUTABLE: &str = "/proc/self/exe";

/// Opens a path beneath `dir`. It fails if any part of the path is a symlink.
pub fn open_beneath(dir: &File, path: &Path, flags: OFlag) -> io::Result<OwnedFd> {
    let resolve = ResolveFlag::RESOLVE_NO_SYMLINKS | ResolveFlag::RESOLVE_BENEATH;
    let how = OpenHow::new().flags(flags | OFlag::O_CLOEXEC).resolve(resolve);
    Ok(openat2(dir, &Path::new(".").join(path), how)?)
}

/// Finds a file as [`open_beneath`] does. The path leads to that same file while the descriptor is open.
pub fn pin_beneath(dir: &File, path: &Path) -> io::Result<(OwnedFd, PathBuf)> {
    let open = open_beneath(dir, path, OFlag::O_PATH)?;
    let path = format!("/proc/self/fd/{}", open.as_raw_fd());
    Ok((open, path.into()))
}
