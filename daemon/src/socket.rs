//! The Unix socket, and the lock that gives a home one service.

use std::{
    fs::{self, File, TryLockError},
    os::{
        fd::{AsFd, OwnedFd},
        unix::fs::MetadataExt,
    },
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use dshd_protocol::{
    Context, Message, Result,
    home::Home,
    limits,
    link::{Line, Lines},
    socket,
};
use tokio::{
    net::{UnixListener, UnixStream, unix::OwnedReadHalf},
    time::sleep,
};

use crate::{
    events::{Event, Events},
    kernel::{Input, PeerId},
    malformed::Malformed,
    setup::Role,
    sys,
};

/// How long a dead daemon's processes may take to go, and another's socket to appear.
const LOCK_WAIT: Duration = Duration::from_secs(10);

/// Its file is removed when it is dropped. If that fails, the next daemon removes it.
pub(crate) struct Socket {
    pub path: PathBuf,
    pub listener: UnixListener,
    inode: u64,
}

impl Socket {
    /// The service's socket, as the last daemon has left it.
    pub fn inherit(home: &Home, listener: OwnedFd) -> Result<Self> {
        let (path, listener) = (home.socket(), UnixListener::from_std(listener.into())?);
        Ok(Self { inode: fs::metadata(&path).context(path.display())?.ino(), path, listener })
    }

    /// Leaves the file in place. Clients that connect wait for the next daemon.
    pub fn pass_on(self) -> Result<OwnedFd> {
        let listener = self.listener.as_fd().try_clone_to_owned()?;
        std::mem::forget(self);
        Ok(listener)
    }

    /// False once its file was removed, as with the whole home. Another daemon may have the path by now.
    pub fn is_reachable(&self) -> bool {
        match fs::symlink_metadata(&self.path) {
            Ok(file) => file.ino() == self.inode,
            Err(error) => error.kind() != std::io::ErrorKind::NotFound,
        }
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        if self.is_reachable() {
            _ = fs::remove_file(&self.path);
        }
    }
}

pub(crate) fn lock(home: &Home) -> Result<File> {
    let path = home.join("dshd.lock");
    let file = File::create(&path).context(path.display())?;
    let started = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => {
                return Err(error).context(format_args!("locking {}", path.display()));
            }
            Err(TryLockError::WouldBlock) if is_answered(&home.socket()) || started.elapsed() > LOCK_WAIT => {
                let home = home.path().display();
                bail!(CONFLICT, "a daemon is already running in {home}");
            }
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(5)),
        }
    }
}

fn is_answered(socket: &Path) -> bool {
    std::os::unix::net::UnixStream::connect(socket).is_ok()
}

/// The service must hold the lock, which makes any socket that it finds a stale one.
pub(crate) fn listen(home: &Home, role: Role) -> Result<Socket> {
    let private = |pid: &str| home.socket_dir().join(format!("{pid}.sock"));
    for item in fs::read_dir(home.socket_dir())?.flatten().map(|item| item.path()) {
        let pid = item.file_stem().and_then(|stem| stem.to_str()).filter(|stem| stem.parse::<u32>().is_ok());
        if pid.is_some_and(|pid| item == private(pid) && !sys::process_exists(pid) && !is_answered(&item)) {
            _ = fs::remove_file(item);
        }
    }
    let path = if role == Role::Service { home.socket() } else { private(&std::process::id().to_string()) };
    // If a stale socket stays, binding says so.
    _ = fs::remove_file(&path);
    let listener = socket::bind(&path).context(format_args!("listening on {}", path.display()))?;
    Ok(Socket { inode: fs::metadata(&path)?.ino(), path, listener })
}

/// Reads a client until it has gone.
pub(crate) async fn read_client(mut reader: OwnedReadHalf, peer: PeerId, events: Events) {
    let mut lines = Lines::new(&mut reader, limits::MESSAGE_BYTES);
    while let Some(line) = lines.next().await {
        let (line, message) = match &line {
            Line::Whole(line) => (line, Message::decode(line)),
            Line::Cut(line) => (line, Err(limits::too_large())),
        };
        let event = match message {
            Ok(message) => Event::Input(Input::Message(peer, message)),
            Err(error) => Event::Unreadable(peer, Malformed::read(line).request_id(), error),
        };
        events.send(event).await;
    }
    // A client that has only closed its own direction, as `socat` does, still gets its answers.
    // Writing nothing tells the two cases apart.
    events.input(Input::Finished(peer)).await;
    while reader.as_ref().writable().await.is_ok() && !is_broken(reader.as_ref()) {
        sleep(Duration::from_millis(250)).await;
    }
    events.input(Input::Gone { peer, how: String::new() }).await;
}

fn is_broken(stream: &UnixStream) -> bool {
    stream.try_write(&[]).is_err_and(|error| error.kind() != std::io::ErrorKind::WouldBlock)
}
