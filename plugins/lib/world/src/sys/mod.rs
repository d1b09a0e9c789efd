//! All of this crate's calls that only Linux has. A port to another system starts here.

pub mod broker;
pub mod confine;
pub mod mark;
pub mod pipe;
pub mod program;
pub mod tree;

use std::{fs::File, io, os::fd::AsFd, path::Path};

use nix::{
    errno::Errno,
    fcntl::{OFlag, OpenHow, ResolveFlag, openat2},
    libc,
    unistd::setsid,
};

/// Opens a path that has passed the rules. It had no symlinks then, so this fails if a running command
/// has added one since. It does not block on a named pipe.
pub fn open_real(from: impl AsFd, path: &Path, flags: OFlag) -> io::Result<File> {
    let waiting = if flags.contains(OFlag::O_PATH) { OFlag::empty() } else { OFlag::O_NONBLOCK };
    let how = OpenHow::new().flags(flags | waiting | OFlag::O_CLOEXEC);
    Ok(openat2(from, path, how.resolve(ResolveFlag::RESOLVE_NO_SYMLINKS))?.into())
}

/// As [`open_real`], for a directory that need not be readable.
pub fn open_dir(from: impl AsFd, path: &Path) -> io::Result<File> {
    open_real(from, path, OFlag::O_PATH | OFlag::O_DIRECTORY)
}

/// Empty if the process has ended.
pub fn command_line(pid: i32) -> String {
    let line = std::fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    String::from_utf8_lossy(&line).replace('\0', " ")
}

/// In a session of its own, a command has no terminal but the one that it is given.
#[allow(unsafe_code)]
pub fn lead_session(has_terminal: bool) -> io::Result<()> {
    setsid()?;
    // SAFETY: the ioctl takes no pointer, and the default action needs no handler.
    unsafe {
        if has_terminal {
            Errno::result(libc::ioctl(libc::STDIN_FILENO, libc::TIOCSCTTY, 0))?;
        }
        // A shell cannot trap a signal that it inherits as ignored: by Rust, or under `nohup` or `&`.
        for signal in [libc::SIGPIPE, libc::SIGHUP, libc::SIGINT, libc::SIGQUIT] {
            libc::signal(signal, libc::SIG_DFL);
        }
    }
    Ok(())
}
