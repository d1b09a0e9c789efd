//! What the address of a `connect` leads to.

use std::{
    collections::HashSet,
    ffi::OsStr,
    fs, io,
    net::{IpAddr, SocketAddr},
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::{Path, PathBuf},
};

use nix::{
    errno::Errno,
    fcntl::{OFlag, OpenHow, ResolveFlag, openat2},
    libc::{self, c_int},
};
use socket2::{Domain, Type};

use super::Call;
use crate::sys::tree::Tree;

/// How often a lookup is repeated because something was renamed or mounted during it.
const LOOKUPS: usize = 16;

pub struct Target {
    pub place: Place,
    pub address: Address,
}

pub enum Place {
    Inet(SocketAddr),
    /// The real path of a Unix socket, as the command sees the disk.
    File(PathBuf),
    /// The name of an abstract Unix socket.
    Abstract(Vec<u8>),
    /// The kernel itself, or an end to the socket's connection.
    Nowhere,
}

/// Our own copy of a `sockaddr`.
pub struct Address {
    pub(super) bytes: Vec<u8>,
    /// The socket's file, which `bytes` names by this descriptor, so it cannot be swapped after the check.
    _file: Option<OwnedFd>,
}

impl Address {
    /// For an address of either kind of IP.
    pub fn with_port(mut self, port: u16) -> Self {
        self.bytes[2..4].copy_from_slice(&port.to_be_bytes());
        self
    }
}

impl Target {
    pub(super) fn of(call: &Call, domain: Domain, bytes: Vec<u8>) -> io::Result<Self> {
        let (family, rest) = bytes.split_first_chunk().ok_or(Errno::EINVAL)?;
        let inet = |ip: IpAddr| -> io::Result<Place> {
            Ok(Place::Inet((ip.to_canonical(), u16::from_be_bytes(field(rest, 0)?)).into()))
        };
        let place = match (c_int::from(domain), c_int::from(u16::from_ne_bytes(*family))) {
            (_, libc::AF_UNSPEC) => Place::Nowhere,
            (libc::AF_INET | libc::AF_INET6, libc::AF_INET) => inet(field::<4>(rest, 2)?.into())?,
            (libc::AF_INET6, libc::AF_INET6) => inet(field::<16>(rest, 6)?.into())?,
            (libc::AF_NETLINK, libc::AF_NETLINK) if field(rest, 2)? == [0; 8] => Place::Nowhere,
            // Whether it may talk to another process would be judged by our privileges.
            (libc::AF_NETLINK, libc::AF_NETLINK) => return Err(Errno::EPERM.into()),
            (libc::AF_UNIX, libc::AF_UNIX) => match rest {
                [] => return Err(Errno::EINVAL.into()),
                [0, name @ ..] => Place::Abstract(name.to_vec()),
                _ => {
                    let path = rest.split(|byte| *byte == 0).next().unwrap_or_default();
                    return Self::of_file(call, OsStr::from_bytes(path).as_ref());
                }
            },
            _ => return Err(Errno::EAFNOSUPPORT.into()),
        };
        Ok(Self { place, address: Address { bytes, _file: None } })
    }

    /// The path is looked up under the root that the command started with. In a namespace of its own
    /// making, a command could put any socket at a path that is allowed.
    fn of_file(call: &Call, path: &Path) -> io::Result<Self> {
        let path = absolute(call.thread(), path)?;
        let how =
            OpenHow::new().flags(OFlag::O_PATH | OFlag::O_CLOEXEC).resolve(ResolveFlag::RESOLVE_IN_ROOT);
        let mut lookups = std::iter::repeat_with(|| openat2(&call.root, &path, how)).take(LOOKUPS);
        let file = lookups.find(|file| !matches!(file, Err(Errno::EAGAIN))).ok_or(Errno::EAGAIN)??;
        let link = format!("/proc/self/fd/{}", file.as_raw_fd());
        let bytes = [&(libc::AF_UNIX as u16).to_ne_bytes(), link.as_bytes()].concat();
        Ok(Self { place: Place::File(fs::read_link(link)?), address: Address { bytes, _file: Some(file) } })
    }
}

fn field<const N: usize>(bytes: &[u8], offset: usize) -> Result<[u8; N], Errno> {
    bytes.get(offset..).and_then(<[u8]>::first_chunk).copied().ok_or(Errno::EINVAL)
}

/// Programs reach a socket whose path is too long for an address through `/proc/self/fd`.
fn absolute(thread: i32, path: &Path) -> io::Result<PathBuf> {
    let mut of_descriptor = path.strip_prefix("/proc/self/fd").unwrap_or("".as_ref()).iter();
    let (link, rest) = match (of_descriptor.next(), path.strip_prefix("/")) {
        (Some(number), _) => (Path::new("fd").join(number), of_descriptor.as_path()),
        (None, Ok(rest)) => ("root".into(), rest),
        (None, Err(_)) => ("cwd".into(), path),
    };
    let start = fs::read_link(Path::new(&format!("/proc/{thread}")).join(link))?;
    Ok(start.iter().chain(rest).collect())
}

/// Whether a process of the scope holds the abstract socket. With no such socket, it fails as `connect` would.
pub fn is_of_scope(scope: &str, name: &[u8], kind: Type) -> io::Result<bool> {
    // The kernel's table has no way to show such a name.
    if name.contains(&b'\n') {
        return Ok(false);
    }
    let mut foreign = servers(&fs::read("/proc/self/net/unix")?, name, kind);
    if foreign.is_empty() {
        return Err(Errno::ECONNREFUSED.into());
    }
    let members = Tree::of_scope(scope).members();
    let held = members.iter().flat_map(|pid| fs::read_dir(format!("/proc/{pid}/fd"))).flatten().flatten();
    Ok(held.flat_map(|descriptor| fs::read_link(descriptor.path())).any(|socket| {
        foreign.remove(&socket);
        foreign.is_empty()
    }))
}

/// The sockets of the table that may answer to an abstract name, as links in `/proc/PID/fd` name them.
/// There can be several, since the table shows NUL as `@`.
fn servers(table: &[u8], name: &[u8], kind: Type) -> HashSet<PathBuf> {
    const LISTENING: &str = "00010000";
    let shown: Vec<u8> = b" @".iter().chain(name).map(|byte| if *byte == 0 { b'@' } else { *byte }).collect();
    let kind_shown = format!("{:04X}", c_int::from(kind));
    let server = |line: &[u8]| {
        let columns: Vec<&str> =
            str::from_utf8(line.strip_suffix(&shown[..])?).ok()?.split_whitespace().collect();
        let [_, _, _, flags, its_kind, _, inode] = columns[..] else { return None };
        let answers = its_kind == kind_shown && (flags == LISTENING || kind == Type::DGRAM);
        answers.then(|| format!("socket:[{inode}]").into())
    };
    table.split(|byte| *byte == b'\n').filter_map(server).collect()
}
