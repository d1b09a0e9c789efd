//! Taking the calls that a command's [filter](super::confine::seccomp) hands over.
//!
//! A call is never let through to the kernel after a check, since another thread could change its address
//! or its descriptor in between. The broker makes the call itself, on its own copies of both.

#![allow(unsafe_code)]

mod call;
mod target;

use std::{
    fs,
    io::{self, IoSlice, IoSliceMut},
    mem::zeroed,
    os::{
        fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd},
        unix::net::UnixStream,
    },
    sync::{Arc, OnceLock},
    time::Duration,
};

pub use call::{Call, Request};
use nix::{
    errno::Errno,
    fcntl::{OFlag, open},
    libc,
    sys::stat::Mode,
    unistd::{Pid, geteuid},
};
pub use target::{Address, Place, Target, is_of_scope};
use tokio::io::{Interest, unix::AsyncFd};

/// Whether this process may look into its descendants. A container's filter or Yama can forbid that.
pub fn is_possible() -> bool {
    // Only success is remembered, since a failure may come from a shortage of descriptors.
    static WORKS: OnceLock<()> = OnceLock::new();
    let works = || {
        let yama = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
        let (this, byte) = (Pid::this().as_raw(), [0u8]);
        let forbidding_scope = if geteuid().is_root() { 3 } else { 2 };
        yama.trim().parse().unwrap_or(0) < forbidding_scope
            && call::copy_descriptor(this, 0, libc::STDERR_FILENO).is_ok()
            && call::copy_memory(this, byte.as_ptr() as u64, byte.len()).is_ok()
    };
    if WORKS.get().is_none() && works() {
        _ = WORKS.set(());
    }
    WORKS.get().is_some()
}

/// A control message with a filter's listener, and the root directory of its command.
#[repr(C)]
struct Rights {
    header: libc::cmsghdr,
    descriptors: [RawFd; 2],
}

impl Rights {
    /// `byte` points to an `IoSlice` or an `IoSliceMut`.
    fn message(&mut self, byte: *mut libc::iovec) -> libc::msghdr {
        // SAFETY: zero is valid for each field.
        let mut message: libc::msghdr = unsafe { zeroed() };
        (message.msg_iov, message.msg_iovlen) = (byte, 1);
        (message.msg_control, message.msg_controllen) = ((&raw mut *self).cast(), size_of::<Self>() as _);
        message
    }
}

/// The command's side of [`Listener::receive`]. It makes system calls only.
pub fn hand_over(channel: &UnixStream, listener: RawFd) -> io::Result<()> {
    let root = open(c"/", OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty())?;
    // SAFETY: zero is valid for each field.
    let mut rights = Rights { header: unsafe { zeroed() }, descriptors: [listener, root.as_raw_fd()] };
    rights.header.cmsg_len = size_of::<Rights>() as _;
    (rights.header.cmsg_level, rights.header.cmsg_type) = (libc::SOL_SOCKET, libc::SCM_RIGHTS);
    let mut byte = IoSlice::new(&[0]);
    let message = rights.message((&raw mut byte).cast());
    // SAFETY: all that the message points to outlives the call.
    Errno::result(unsafe { libc::sendmsg(channel.as_raw_fd(), &message, libc::MSG_NOSIGNAL) })?;
    Ok(())
}

/// The calls of one command, and of all that it starts. Once it is dropped, they fail with `ENOSYS`.
pub struct Listener {
    calls: AsyncFd<Arc<OwnedFd>>,
    root: Arc<OwnedFd>,
}

impl Listener {
    /// Fails if the command did not start, or started without a listener.
    pub async fn receive(channel: UnixStream) -> io::Result<Self> {
        let receive = |channel: &UnixStream| {
            // SAFETY: zero is valid for each field.
            let (mut rights, mut byte): (Rights, _) = (unsafe { zeroed() }, [0]);
            let mut byte = IoSliceMut::new(&mut byte);
            let mut message = rights.message((&raw mut byte).cast());
            let flags = libc::MSG_DONTWAIT | libc::MSG_CMSG_CLOEXEC;
            // SAFETY: all that the message points to outlives the call.
            Errno::result(unsafe { libc::recvmsg(channel.as_raw_fd(), &mut message, flags) })?;
            // With few descriptors to spare, only some of them arrive.
            let bytes = (rights.header.cmsg_len).saturating_sub(size_of::<libc::cmsghdr>());
            let received = rights.descriptors.into_iter().take(bytes / size_of::<RawFd>());
            // SAFETY: the kernel has just opened them for us.
            Ok(received.map(|raw| Arc::new(unsafe { OwnedFd::from_raw_fd(raw) })).collect::<Vec<_>>())
        };
        // SAFETY: here and below, the value owns its descriptor, and is never swapped for another.
        let channel = unsafe { AsyncFd::register_with_interest(channel, Interest::READABLE) }?;
        let received = channel.async_io(Interest::READABLE, receive).await?;
        let [calls, root] = received.try_into().map_err(|_| io::ErrorKind::UnexpectedEof)?;
        Ok(Self { calls: unsafe { AsyncFd::register_with_interest(calls, Interest::READABLE) }?, root })
    }

    /// `None` once the last process under the filter has ended.
    pub async fn next(&self) -> Option<Call> {
        loop {
            let mut ready = self.calls.ready(Interest::READABLE | Interest::ERROR).await.ok()?;
            // With no call waiting, the ioctl would block, whatever the descriptor's flags say.
            match poll(self.calls.get_ref(), libc::POLLIN, Duration::ZERO) {
                Ok(0) => ready.clear_ready(),
                Ok(events) if events & libc::POLLHUP != 0 => return None,
                Ok(events) if events & libc::POLLIN != 0 => {
                    // It fails if a signal has taken the call back.
                    if let Ok(call) = Call::receive(self.calls.get_ref(), &self.root) {
                        return Some(call);
                    }
                }
                // A signal interrupted the poll.
                _ => tokio::task::yield_now().await,
            }
        }
    }
}

fn poll(descriptor: impl AsFd, events: libc::c_short, wait: Duration) -> io::Result<libc::c_short> {
    let mut polled = libc::pollfd { fd: descriptor.as_fd().as_raw_fd(), events, revents: 0 };
    // SAFETY: it is given one structure.
    Errno::result(unsafe { libc::poll(&mut polled, 1, wait.as_millis() as libc::c_int) })?;
    Ok(polled.revents)
}
