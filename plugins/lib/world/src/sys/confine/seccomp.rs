//! Governing the sockets that Landlock cannot.
//!
//! A filter sees a call's numbers, and not the address behind a pointer. So it refuses whole kinds of
//! socket, and hands `connect` to the [broker](crate::sys::broker). It is assembled here because
//! `seccompiler` has no action for that.

use std::{io, mem::offset_of, os::unix::net::UnixStream};

use nix::{
    errno::Errno,
    libc::{self, c_int, c_long, c_ulong, seccomp_data, sock_filter},
};

use crate::sys::broker;

/// On x86-64, a call's number with this bit set is the same call in the x32 ABI.
const X32_BIT: u32 = 0x4000_0000;

/// The kernel's `AUDIT_ARCH_*`.
#[cfg(target_arch = "x86_64")]
const ARCH: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const ARCH: u32 = 0xc000_00b7;
#[cfg(target_arch = "riscv64")]
const ARCH: u32 = 0xc000_00f3;

/// The part of a socket's type that is not flags.
const TYPE_MASK: u32 = 0xf;

/// How much of the network a command has.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Nothing,
    /// Loopback, and a list of hosts.
    Listed,
    Everything,
}

pub struct Filter {
    /// With the channel on which the broker waits.
    brokered: Option<(Code, UnixStream)>,
    /// For where there can be no broker. It refuses what the broker would judge.
    alone: Option<Code>,
}

impl Filter {
    pub fn needs_broker(reach: Reach, any_unix: bool) -> bool {
        reach == Reach::Listed || !any_unix
    }

    /// With `any_unix`, Unix sockets need nothing of this filter. `socketpair` is always allowed, since
    /// runtimes use it in the place of pipes.
    pub fn new(reach: Reach, any_unix: bool, broker: Option<UnixStream>) -> Self {
        Self {
            brokered: broker.map(|channel| (brokered(reach, any_unix), channel)),
            alone: (reach != Reach::Everything || !any_unix).then(|| alone(reach, any_unix)),
        }
    }

    /// It makes system calls only. The broker looks paths up in the view of the disk that the process has now.
    pub fn enforce(&self) -> io::Result<()> {
        if let Some((code, channel)) = &self.brokered {
            // Otherwise a signal could restart a call that the broker has already made.
            let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
            // A process has one listener at most, so this fails within another sandbox that has one.
            if let Ok(listener) = install(code, flags) {
                return broker::hand_over(channel, listener as c_int);
            }
        }
        self.alone.as_ref().map_or(Ok(()), |code| install(code, 0).map(drop))
    }
}

fn install(code: &Code, flags: c_ulong) -> io::Result<c_long> {
    let program = libc::sock_fprog { len: code.len() as u16, filter: code.as_ptr().cast_mut() };
    // SAFETY: the kernel only reads the program, which outlives the call.
    let installed =
        unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) };
    Ok(Errno::result(installed)?)
}

fn alone(reach: Reach, any_unix: bool) -> Code {
    let allow_if = |is_allowed| if is_allowed { allow() } else { refuse(libc::EACCES) };
    program(allow_if(any_unix), allow_if(reach == Reach::Everything), Vec::new())
}

fn brokered(reach: Reach, any_unix: bool) -> Code {
    let by_type = |cases| switch(argument(1), TYPE_MASK, cases, refuse(libc::EACCES));
    // A datagram names its own address, so it would pass the broker by.
    let connected = vec![(libc::SOCK_STREAM, allow()), (libc::SOCK_SEQPACKET, allow())];
    let unix = if any_unix { allow() } else { by_type(connected) };
    // Once the broker is gone, a command could otherwise answer its own calls.
    let own_listener = refuse_flag(1, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER as c_int, libc::EBUSY);
    let mut calls = vec![(libc::SYS_connect, notify()), (libc::SYS_seccomp, own_listener)];
    let inet = match reach {
        Reach::Nothing => refuse(libc::EACCES),
        Reach::Everything => allow(),
        Reach::Listed => {
            calls.extend(ways_around_connect());
            // Protocols such as SCTP and MPTCP can add addresses to a connection.
            let only = |protocol, then: Code| {
                let cases = vec![(0, then.clone()), (protocol, then)];
                switch(argument(2), !0, cases, refuse(libc::EPROTONOSUPPORT))
            };
            let (tcp, udp) = (only(libc::IPPROTO_TCP, allow()), only(libc::IPPROTO_UDP, notify()));
            by_type(vec![(libc::SOCK_STREAM, tcp), (libc::SOCK_DGRAM, udp)])
        }
    };
    program(unix, inet, calls)
}

/// TCP Fast Open connects as it sends, and an IPv6 routing header chooses where a packet goes first.
fn ways_around_connect() -> [(c_long, Code); 4] {
    let fast_open = |flags| refuse_flag(flags, libc::MSG_FASTOPEN, libc::EOPNOTSUPP);
    let routes = [libc::IPV6_RTHDR, libc::IPV6_2292PKTOPTIONS].map(|name| (name, refuse(libc::EACCES)));
    let of_ipv6 = switch(argument(2), !0, routes.into(), allow());
    [
        (libc::SYS_sendto, fast_open(3)),
        (libc::SYS_sendmsg, fast_open(2)),
        (libc::SYS_sendmmsg, fast_open(3)),
        (libc::SYS_setsockopt, switch(argument(1), !0, vec![(libc::IPPROTO_IPV6, of_ipv6)], allow())),
    ]
}

/// `unix` and `inet` judge a new socket of those families, and `calls` judge further calls.
fn program(unix: Code, inet: Code, mut calls: Vec<(c_long, Code)>) -> Code {
    let families = vec![
        (libc::AF_NETLINK, allow()),
        (libc::AF_UNIX, unix),
        (libc::AF_INET, inet.clone()),
        (libc::AF_INET6, inet),
    ];
    calls.push((libc::SYS_socket, switch(argument(0), !0, families, refuse(libc::EACCES))));
    // io_uring could open sockets past this filter.
    calls.push((libc::SYS_io_uring_setup, refuse(libc::EACCES)));
    let calls = calls.into_iter().map(|(number, code)| (number as c_int, code)).collect();
    let number = offset_of!(seccomp_data, nr);
    let x32 = vec![(X32_BIT as c_int, refuse(libc::EACCES))];
    let native = switch(number, X32_BIT, x32, switch(number, !0, calls, allow()));
    let kill = verdict(libc::SECCOMP_RET_KILL_PROCESS);
    switch(offset_of!(seccomp_data, arch), !0, vec![(ARCH as c_int, native)], kill)
}

/// Classic BPF in which every path ends with a verdict.
type Code = Vec<sock_filter>;

/// Goes on with the case that equals the masked word at `offset` of the call's data.
fn switch(offset: usize, mask: u32, cases: Vec<(c_int, Code)>, otherwise: Code) -> Code {
    let mut code = vec![instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset as u32)];
    code.extend((mask != !0).then(|| instruction(libc::BPF_ALU | libc::BPF_AND | libc::BPF_K, mask)));
    for (value, case) in cases {
        let jf = case.len().try_into().expect("no case is too long to jump over");
        code.push(sock_filter {
            jf,
            ..instruction(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, value as u32)
        });
        code.extend(case);
    }
    code.extend(otherwise);
    code
}

/// The offset of an argument's low half, which is all that the kernel reads of an `int`.
fn argument(index: usize) -> usize {
    offset_of!(seccomp_data, args) + index * size_of::<u64>()
}

fn refuse_flag(index: usize, flag: c_int, errno: c_int) -> Code {
    switch(argument(index), flag as u32, vec![(flag, refuse(errno))], allow())
}

fn allow() -> Code {
    verdict(libc::SECCOMP_RET_ALLOW)
}

fn notify() -> Code {
    verdict(libc::SECCOMP_RET_USER_NOTIF)
}

fn refuse(errno: c_int) -> Code {
    verdict(libc::SECCOMP_RET_ERRNO | errno as u32)
}

fn verdict(action: u32) -> Code {
    vec![instruction(libc::BPF_RET | libc::BPF_K, action)]
}

fn instruction(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k }
}
