//! All of this crate's calls that only Linux has. A port to another system starts here.

pub mod broker;
pub mod confine;
pub mod mark;
pub mod pipe;
pub mod program;
pub mod rewrites;
pub mod tree;

use std::{
    fs::File,
    io::{self, ErrorKind, Read, Write},
    os::{fd::AsFd, unix::fs::FileExt},
    path::Path,
};

use nix::{
    errno::Errno,
    fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat, openat2},
    libc,
    sys::stat::{Mode, mkdirat},
    unistd::{UnlinkatFlags, setsid, unlinkat},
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

/// Opens a directory, and makes it first if need be.
pub fn make_dir(path: &Path) -> io::Result<File> {
    match (open_dir(AT_FDCWD, path), split(path)) {
        (Err(error), Some((parent, name))) if error.kind() == ErrorKind::NotFound => {
            let parent = make_dir(parent)?;
            match mkdirat(&parent, name, Mode::from_bits_truncate(0o777)) {
                Ok(()) | Err(Errno::EEXIST) => open_dir(&parent, name),
                Err(error) => Err(error.into()),
            }
        }
        (outcome, _) => outcome,
    }
}

pub fn split(path: &Path) -> Option<(&Path, &Path)> {
    path.parent().zip(path.file_name().map(Path::new))
}

/// The content of a regular file, as [`open_real`] opens it.
pub fn read_real(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let file = open_real(AT_FDCWD, path, OFlag::O_RDONLY | OFlag::O_NOCTTY)?;
    let found = file.metadata()?;
    if !found.is_file() {
        return Err(io::Error::new(ErrorKind::InvalidInput, "it is not a regular file"));
    } else if found.len() > max_bytes {
        return Err(ErrorKind::FileTooLarge.into());
    }
    let mut content = Vec::with_capacity(found.len() as usize);
    file.take(max_bytes).read_to_end(&mut content).map(|_| content)
}

/// Removes a file or a link, if there is one, from a directory that commands can change. Gives that
/// directory and the name, to put something new there.
pub fn vacate(path: &Path) -> io::Result<(File, &Path)> {
    let (dir, name) = split(path).ok_or(ErrorKind::InvalidInput)?;
    let dir = make_dir(dir)?;
    match unlinkat(&dir, name, UnlinkatFlags::NoRemoveDir) {
        Ok(()) | Err(Errno::ENOENT) => Ok((dir, name)),
        Err(error) => Err(error.into()),
    }
}

/// Puts a new file in the place of whatever a command has left there.
pub fn put_file(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    let (dir, name) = vacate(path)?;
    let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
    File::from(openat(&dir, name, flags, Mode::from_bits_truncate(mode & 0o777))?).write_all(content)
}

/// The new end is written first, so that a full disk is met before the old content is touched.
pub fn overwrite(file: &File, data: &[u8]) -> io::Result<()> {
    let length = file.metadata()?.len();
    let (over, beyond) = data.split_at(data.len().min(length as usize));
    file.write_all_at(beyond, length).inspect_err(|_| _ = file.set_len(length))?;
    file.write_all_at(over, 0)?;
    file.set_len(data.len() as u64)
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
