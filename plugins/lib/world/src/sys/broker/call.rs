//! One system call that a command's thread waits in.

use std::{
    io,
    mem::zeroed,
    net::Shutdown,
    os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd},
    sync::Arc,
    time::{Duration, Instant},
};

use nix::{
    errno::Errno,
    libc::{self, c_int},
};
use procfs::{FromRead, process::Status};
use socket2::{Domain, Socket, Type};
use tokio::{task::spawn_blocking, time::sleep};

use super::{Address, Target, poll};

/// How often a call that waits is checked for a signal.
const SLICE: Duration = Duration::from_millis(20);

/// The kernel restarts a call that ends with this, or gives `EINTR`, as the signal's handler asks.
const ERESTARTSYS: c_int = 512;

#[derive(Clone)]
pub struct Call {
    listener: Arc<OwnedFd>,
    pub(super) root: Arc<OwnedFd>,
    notice: libc::seccomp_notif,
}

pub enum Request {
    Connect(Arc<Socket>, Target),
    /// For a new UDP socket.
    Datagrams,
}

impl Call {
    pub(super) fn receive(listener: &Arc<OwnedFd>, root: &Arc<OwnedFd>) -> io::Result<Self> {
        // SAFETY: zero is valid for each field, and the kernel wants it so.
        let mut notice: libc::seccomp_notif = unsafe { zeroed() };
        // SAFETY: the ioctl writes one such structure.
        Errno::result(unsafe {
            libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notice)
        })?;
        Ok(Self { listener: listener.clone(), root: root.clone(), notice })
    }

    pub(super) fn thread(&self) -> i32 {
        self.notice.pid as i32
    }

    /// It is read on another thread, since the command's memory and paths may be on a disk that hangs.
    pub async fn request(&self) -> io::Result<Request> {
        if libc::c_long::from(self.notice.data.nr) == libc::SYS_socket {
            return Ok(Request::Datagrams);
        }
        let call = self.clone();
        spawn_blocking(move || call.read_connect()).await?
    }

    fn read_connect(&self) -> io::Result<Request> {
        let [descriptor, address, length, ..] = self.notice.data.args;
        let (descriptor, length) = (descriptor as RawFd, length as u32 as usize);
        let socket = Socket::from(self.descriptor(descriptor)?);
        if length > size_of::<libc::sockaddr_storage>() {
            return Err(Errno::EINVAL.into());
        }
        let target = Target::of(self, socket.domain()?, copy_memory(self.thread(), address, length)?)?;
        // Had the thread ended, its id might be another's by now.
        self.control(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &self.notice.id)?;
        Ok(Request::Connect(Arc::new(socket), target))
    }

    /// Before Linux 6.9, only a process's first thread can be named. It may have ended before the others.
    fn descriptor(&self, number: RawFd) -> io::Result<OwnedFd> {
        copy_descriptor(self.thread(), 0, number)
            .or_else(|_| copy_descriptor(self.status()?.tgid, 0, number))
            .or_else(|error| copy_descriptor(self.thread(), libc::PIDFD_THREAD, number).map_err(|_| error))
    }

    /// Connects as the thread's own call would: a blocking socket waits, up to its time-out or a signal.
    pub async fn connect(&self, socket: &Arc<Socket>, address: Address) -> io::Result<()> {
        let (blocks, limit) = (!socket.nonblocking()?, socket.write_timeout()?);
        let (address, start) = (Arc::new(address), Instant::now());
        loop {
            let (socket, address) = (socket.clone(), address.clone());
            match spawn_blocking(move || attempt(&socket, &address, blocks)).await? {
                Err(errno @ (Errno::EALREADY | Errno::EAGAIN)) if blocks => {
                    if limit.is_some_and(|limit| start.elapsed() >= limit) {
                        return Err(if errno == Errno::EAGAIN { errno } else { Errno::EINPROGRESS }.into());
                    }
                    self.check_signals()?;
                }
                outcome => return Ok(outcome?),
            }
        }
    }

    /// Ends when the thread should stop waiting, with the error to give it.
    pub async fn interrupted(&self) -> io::Error {
        loop {
            sleep(SLICE).await;
            if let Err(error) = self.check_signals() {
                return error;
            }
        }
    }

    /// Only a signal that kills ends the thread's wait for us, so others have to be looked for.
    fn check_signals(&self) -> io::Result<()> {
        self.control(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &self.notice.id)?;
        let Status { sigpnd: own, shdpnd: shared, sigblk: blocked, threads, tgid, .. } = self.status()?;
        let (own, shared) = (own & !blocked != 0, shared & !blocked != 0);
        if own || (shared && threads == 1) {
            return Err(io::Error::from_raw_os_error(ERESTARTSYS));
        }
        // Another thread may yet take that signal, and the program would then see `ERESTARTSYS` itself.
        if shared && tgid == self.thread() { Err(Errno::EINTR.into()) } else { Ok(()) }
    }

    fn status(&self) -> io::Result<Status> {
        // A thread's name need not be UTF-8.
        let bytes = std::fs::read(format!("/proc/{}/status", self.thread()))?;
        Status::from_read(String::from_utf8_lossy(&bytes).as_bytes()).map_err(io::Error::other)
    }

    /// Answers with a UDP socket that cannot send. Each datagram may name an address that no filter sees,
    /// but Java and others need such a socket just to list the machine's interfaces.
    pub fn give_mute_socket(&self) -> io::Result<()> {
        let [domain, kind, ..] = self.notice.data.args.map(|argument| argument as c_int);
        let socket = Socket::new(Domain::from(domain), Type::DGRAM, None)?;
        socket.set_nonblocking(kind & libc::SOCK_NONBLOCK != 0)?;
        // Linux reports that it is not connected, and shuts it for good all the same.
        match socket.shutdown(Shutdown::Write) {
            Err(error) if error.kind() != io::ErrorKind::NotConnected => return Err(error),
            _ => {}
        }
        let gift = libc::seccomp_notif_addfd {
            id: self.notice.id,
            flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
            srcfd: socket.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: (kind & libc::SOCK_CLOEXEC) as u32,
        };
        self.control(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &gift)
    }

    pub fn answer(self, outcome: io::Result<()>) {
        let error = outcome.err().map_or(0, |error| -error.raw_os_error().unwrap_or(libc::EACCES));
        let response = libc::seccomp_notif_resp { id: self.notice.id, val: 0, error, flags: 0 };
        // It fails if the thread was killed, or has its answer.
        _ = self.control(libc::SECCOMP_IOCTL_NOTIF_SEND, &response);
    }

    fn control<T>(&self, request: libc::Ioctl, argument: &T) -> io::Result<()> {
        loop {
            // SAFETY: each caller gives the structure that its request reads.
            match Errno::result(unsafe {
                libc::ioctl(self.listener.as_raw_fd(), request, &raw const *argument)
            }) {
                Err(Errno::EINTR) => {}
                outcome => return Ok(outcome.map(drop)?),
            }
        }
    }
}

/// Waits for one slice at most. `EALREADY` and `EAGAIN` say that a blocking socket has to wait on.
fn attempt(socket: &Socket, address: &Address, blocks: bool) -> Result<(), Errno> {
    let connect = || {
        let (bytes, length) = (address.bytes.as_ptr().cast(), address.bytes.len() as libc::socklen_t);
        // SAFETY: the kernel reads that many bytes.
        Errno::result(unsafe { libc::connect(socket.as_raw_fd(), bytes, length) }).map(drop)
    };
    if !blocks {
        return connect();
    }
    // The flag is the command's too, so it is set only for a moment.
    let connect_now = || {
        let outcome = socket.set_nonblocking(true).map_or(Err(Errno::EBADF), |()| connect());
        socket.set_nonblocking(false).map_or(Err(Errno::EBADF), |()| outcome)
    };
    match connect_now() {
        Err(Errno::EINPROGRESS | Errno::EALREADY) => _ = poll(socket, libc::POLLOUT, SLICE),
        // A Unix server's queue is full, and nothing tells of room in it.
        Err(Errno::EAGAIN) => std::thread::sleep(SLICE / 10),
        outcome => return outcome,
    }
    connect_now()
}

pub(super) fn copy_descriptor(pid: i32, flags: libc::c_uint, descriptor: RawFd) -> io::Result<OwnedFd> {
    // SAFETY: neither call takes a pointer, and each gives a new descriptor.
    unsafe {
        let own = |raw| Errno::result(raw).map(|raw: libc::c_long| OwnedFd::from_raw_fd(raw as RawFd));
        let process = own(libc::syscall(libc::SYS_pidfd_open, pid, flags))?;
        Ok(own(libc::syscall(libc::SYS_pidfd_getfd, process.as_raw_fd(), descriptor, 0))?)
    }
}

pub(super) fn copy_memory(pid: i32, address: u64, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0u8; length];
    let ours = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: length };
    let theirs = libc::iovec { iov_base: address as *mut _, iov_len: length };
    // SAFETY: it writes at most `length` bytes, to `bytes`.
    let copied = Errno::result(unsafe { libc::process_vm_readv(pid, &ours, 1, &theirs, 1, 0) })?;
    if copied as usize == length { Ok(bytes) } else { Err(Errno::EFAULT.into()) }
}
