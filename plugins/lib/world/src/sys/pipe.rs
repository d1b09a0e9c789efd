//! This side's end of a pipe or a terminal.

#![allow(unsafe_code)]

use std::{
    fs::File,
    io::{self, Read, Write},
    os::fd::{AsRawFd, FromRawFd, OwnedFd},
};

use dshd_sdk::api::subprocess::Size;
use nix::{
    errno::Errno,
    fcntl::{FcntlArg, OFlag, fcntl, open, openat},
    libc,
    sys::stat::Mode,
    unistd::Pid,
};
use tokio::io::{Interest, unix::AsyncFd};

pub const CHUNK: usize = 32 << 10;

pub struct Pipe(AsyncFd<File>);

impl Pipe {
    pub fn new(end: impl Into<OwnedFd>) -> io::Result<Self> {
        let file = File::from(end.into());
        fcntl(&file, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        // SAFETY: the file owns its descriptor, and is never swapped for another.
        Ok(Self(unsafe { AsyncFd::register(file) }?))
    }

    /// `None` at the end, which a terminal reports as an error. Cancel-safe.
    pub async fn read(&self) -> Option<Vec<u8>> {
        self.0.async_io(Interest::READABLE, read_chunk).await.ok().filter(|chunk| !chunk.is_empty())
    }

    /// What is there already.
    pub fn read_now(&self) -> Option<Vec<u8>> {
        read_chunk(self.0.get_ref()).ok().filter(|chunk| !chunk.is_empty())
    }

    pub async fn write_all(&self, mut data: &[u8]) -> io::Result<()> {
        while !data.is_empty() {
            let mut ready = self.0.writable().await?;
            // A full terminal whose other end has gone stays ready, and takes nothing.
            if ready.ready().is_write_closed() {
                return Err(io::ErrorKind::BrokenPipe.into());
            } else if let Ok(written) = ready.try_io(|end| end.get_ref().write(data)) {
                data = &data[written?..];
            }
        }
        Ok(())
    }
}

fn read_chunk(mut file: &File) -> io::Result<Vec<u8>> {
    let mut chunk = [0; CHUNK];
    file.read(&mut chunk).map(|length| chunk[..length].to_vec())
}

/// A new terminal: this side's end, and the command's. `root` is that of a view, which has terminals of its own.
pub fn terminal(size: Size, root: Option<&OwnedFd>) -> io::Result<(File, OwnedFd)> {
    let flags = OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC;
    let ours = File::from(match root {
        Some(root) => openat(root, "dev/pts/ptmx", flags, Mode::empty())?,
        None => open("/dev/ptmx", flags, Mode::empty())?,
    });
    resize(&ours, size)?;
    // SAFETY: neither call takes a pointer, and the second returns a descriptor that nobody else owns.
    let theirs = unsafe {
        Errno::result(libc::unlockpt(ours.as_raw_fd()))?;
        OwnedFd::from_raw_fd(Errno::result(libc::ioctl(ours.as_raw_fd(), libc::TIOCGPTPEER, flags.bits()))?)
    };
    Ok((ours, theirs))
}

pub fn resize(terminal: &File, size: Size) -> io::Result<()> {
    let size = libc::winsize { ws_row: size.rows, ws_col: size.columns, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: the call reads one `winsize`.
    Errno::result(unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCSWINSZ, &size) })?;
    Ok(())
}

/// The process group that has the terminal.
pub fn foreground(terminal: &File) -> Option<Pid> {
    // SAFETY: the call takes no pointer.
    let group = unsafe { libc::tcgetpgrp(terminal.as_raw_fd()) };
    (group > 0).then(|| Pid::from_raw(group))
}
