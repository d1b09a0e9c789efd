//! Mount namespaces that last without a process, and the steps that build them.
//!
//! A process with threads cannot enter a user namespace. So a short-lived child takes the steps. It shares
//! this process's memory and descriptors, and leaves its results there.

use std::{
    ffi::{CStr, CString},
    io,
    os::{
        fd::{AsRawFd, FromRawFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::Path,
    sync::Arc,
};

use dshd_sdk::{Error, Result};
use nix::{
    errno::Errno,
    fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, open, openat2},
    libc,
    mount::{MsFlags, mount},
    sched::{CloneFlags, clone, setns, unshare},
    sys::{
        stat::{Mode, SFlag, mknod},
        wait::{WaitPidFlag, waitpid},
    },
    unistd::{getegid, geteuid, mkdir, write},
};

const STACK_BYTES: usize = 32 << 10;
const NONE: Option<&CStr> = None;

pub struct Namespace {
    /// Root needs none. In one, the files of other users would be nobody's.
    user: Option<Arc<OwnedFd>>,
    mounts: OwnedFd,
    /// Its `/`, through which this process can look in.
    pub root: OwnedFd,
}

#[derive(Debug)]
pub enum Step {
    /// Goes on in a new namespace, which starts as a copy.
    Unshare,
    /// Goes on in the second of the namespaces that the steps are run with.
    Switch,
    Mount {
        kind: &'static CStr,
        path: CString,
        options: CString,
    },
    /// Makes an overlay forget which files it has looked up, so that it shows what has changed beneath it.
    Refresh(CString),
    /// It does not fail. If the path is still missing, the mount on it will.
    Make {
        path: CString,
        is_dir: bool,
    },
    /// Copies the mounts at and beneath a path, for `Attach`.
    Copy {
        path: CString,
        is_writable: bool,
    },
    /// Attaches what the step at this index has copied.
    Attach {
        copied: usize,
        path: CString,
    },
    /// Makes a directory a mount point, which cannot be renamed or removed, even when another mount covers it.
    Pin(CString),
    ReadOnly {
        path: CString,
        is_recursive: bool,
    },
}

#[derive(Default)]
pub struct Steps {
    steps: Vec<Step>,
    /// For each step, whether the others go on if it fails.
    optional: Vec<bool>,
}

pub struct Outcome {
    /// If a step was `Unshare`.
    pub made: Option<Namespace>,
    /// For each step.
    pub errors: Vec<Option<Errno>>,
}

/// What the child writes to.
struct Scratch {
    id_maps: [(&'static CStr, String); 3],
    copies: Vec<Option<OwnedFd>>,
    errors: Vec<Option<Errno>>,
    user: Option<OwnedFd>,
    made: Option<(OwnedFd, OwnedFd)>,
}

pub fn c_path(path: impl AsRef<Path>) -> CString {
    // A path that the kernel gave has no NUL. One from config that has is never found to exist.
    CString::new(path.as_ref().as_os_str().as_bytes()).unwrap_or_default()
}

impl Steps {
    /// Gives the step's index.
    pub fn add(&mut self, step: Step) -> usize {
        self.add_if_possible(step, false)
    }

    pub fn add_if_possible(&mut self, step: Step, is_optional: bool) -> usize {
        self.steps.push(step);
        self.optional.push(is_optional);
        self.steps.len() - 1
    }

    /// Takes the steps in the first namespace or, with none, in this process's.
    pub fn run(&self, namespaces: &[&Namespace]) -> Result<Outcome> {
        let mut scratch = Scratch {
            id_maps: [
                (c"/proc/self/setgroups", "deny".into()),
                (c"/proc/self/uid_map", format!("{0} {0} 1", geteuid())),
                (c"/proc/self/gid_map", format!("{0} {0} 1", getegid())),
            ],
            copies: self.steps.iter().map(|_| None).collect(),
            errors: vec![None; self.steps.len()],
            user: None,
            made: None,
        };
        let (mut at, mut outcome) = (0, Err(Errno::ECHILD));
        let mut take_all = || {
            namespaces.first().map_or(Ok(()), |namespace| namespace.enter())?;
            for (index, step) in self.steps.iter().enumerate() {
                at = index;
                match step.take(index, namespaces, &mut scratch) {
                    Err(error) if self.optional[index] => scratch.errors[index] = Some(error),
                    taken => taken?,
                }
            }
            Ok(())
        };
        let child = Box::new(|| {
            outcome = take_all();
            0
        });
        let flags = CloneFlags::CLONE_VM | CloneFlags::CLONE_VFORK | CloneFlags::CLONE_FILES;
        // SAFETY: this thread sleeps until the child has ended, so the child alone uses what it borrows. It
        // only makes system calls. With no signal at its exit, the reaper of commands does not see it.
        let pid = unsafe { clone(child, &mut vec![0; STACK_BYTES], flags, None) }?;
        while waitpid(pid, Some(WaitPidFlag::__WCLONE)) == Err(Errno::EINTR) {}
        outcome.map_err(|error| Error::failed(format!("{:?}: {}", self.steps[at], error.desc())))?;
        let user = scratch.user.map(Arc::new).or_else(|| namespaces.first()?.user.clone());
        let made = scratch.made.map(|(mounts, root)| Namespace { user, mounts, root });
        Ok(Outcome { made, errors: scratch.errors })
    }
}

impl Step {
    /// It makes system calls only.
    fn take(&self, index: usize, namespaces: &[&Namespace], scratch: &mut Scratch) -> nix::Result<()> {
        match self {
            Self::Unshare => scratch.unshare(namespaces.is_empty()),
            Self::Switch => setns(&namespaces.get(1).ok_or(Errno::EINVAL)?.mounts, CloneFlags::CLONE_NEWNS),
            Self::Mount { kind, path, options } => {
                mount(Some(*kind), path.as_c_str(), Some(*kind), MsFlags::MS_NOSUID, Some(options.as_c_str()))
            }
            Self::Refresh(path) => {
                mount(NONE, path.as_c_str(), NONE, MsFlags::MS_REMOUNT | MsFlags::MS_NOSUID, NONE)
            }
            Self::Make { path, is_dir } => {
                _ = match is_dir {
                    true => mkdir(path.as_c_str(), Mode::from_bits_truncate(0o755)),
                    false => mknod(path.as_c_str(), SFlag::S_IFREG, Mode::S_IRUSR, 0),
                };
                Ok(())
            }
            Self::Copy { path, is_writable } => {
                let copy = scratch.copies[index].insert(copy_tree(path)?);
                let flags = libc::AT_EMPTY_PATH | libc::AT_RECURSIVE;
                if *is_writable {
                    Ok(())
                } else {
                    restrict(copy.as_raw_fd(), c"", flags, libc::MOUNT_ATTR_NODEV)
                }
            }
            Self::Attach { copied, path } => {
                attach(scratch.copies[*copied].as_ref().ok_or(Errno::ENOENT)?, path)
            }
            Self::Pin(path) => attach(&copy_tree(path)?, path),
            Self::ReadOnly { path, is_recursive } => {
                restrict(libc::AT_FDCWD, path, if *is_recursive { libc::AT_RECURSIVE } else { 0 }, 0)
            }
        }
    }
}

impl Scratch {
    fn unshare(&mut self, is_first: bool) -> nix::Result<()> {
        let read = |path: &CStr, flags| open(path, flags | OFlag::O_CLOEXEC, Mode::empty());
        match unshare(CloneFlags::CLONE_NEWNS) {
            Err(_) if is_first => {
                unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNS)?;
                for (file, map) in &self.id_maps {
                    write(read(file, OFlag::O_WRONLY)?, map.as_bytes())?;
                }
                self.user = Some(read(c"/proc/self/ns/user", OFlag::O_RDONLY)?);
            }
            outcome => outcome?,
        }
        mount(NONE, c"/", NONE, MsFlags::MS_REC | MsFlags::MS_SLAVE, NONE)?;
        self.made = Some((read(c"/proc/self/ns/mnt", OFlag::O_RDONLY)?, read(c"/", OFlag::O_PATH)?));
        Ok(())
    }
}

impl Namespace {
    /// It makes system calls only, and leaves the process in `/`.
    pub fn enter(&self) -> nix::Result<()> {
        self.user.iter().try_for_each(|user| setns(user, CloneFlags::CLONE_NEWUSER))?;
        setns(&self.mounts, CloneFlags::CLONE_NEWNS)
    }

    /// The device and inode of what is mounted at a path, if anything is.
    pub fn mounted_at(&self, path: &Path) -> io::Result<Option<(u64, u64)>> {
        let path = c_path(path.strip_prefix("/").unwrap_or(path));
        let flags = libc::AT_SYMLINK_NOFOLLOW | libc::AT_STATX_DONT_SYNC;
        // SAFETY: all zeros is a valid `statx`, and the call writes one.
        let found = unsafe {
            let mut found: libc::statx = std::mem::zeroed();
            Errno::result(libc::statx(
                self.root.as_raw_fd(),
                path.as_ptr(),
                flags,
                libc::STATX_INO,
                &mut found,
            ))?;
            found
        };
        let is_mounted = found.stx_attributes & libc::STATX_ATTR_MOUNT_ROOT as u64 != 0;
        Ok(is_mounted.then(|| (libc::makedev(found.stx_dev_major, found.stx_dev_minor), found.stx_ino)))
    }
}

/// A command may have put a symlink on the way since the path was checked.
fn open_itself(path: &CStr) -> nix::Result<OwnedFd> {
    let how = OpenHow::new().flags(OFlag::O_PATH | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC);
    openat2(AT_FDCWD, path, how.resolve(ResolveFlag::RESOLVE_NO_SYMLINKS))
}

fn copy_tree(path: &CStr) -> nix::Result<OwnedFd> {
    let source = open_itself(path)?;
    let flags = libc::OPEN_TREE_CLONE
        | libc::OPEN_TREE_CLOEXEC
        | (libc::AT_RECURSIVE | libc::AT_EMPTY_PATH) as libc::c_uint;
    // SAFETY: the string outlives the call, which returns a descriptor that nobody else owns.
    unsafe {
        let tree =
            Errno::result(libc::syscall(libc::SYS_open_tree, source.as_raw_fd(), c"".as_ptr(), flags))?;
        Ok(OwnedFd::from_raw_fd(tree as libc::c_int))
    }
}

fn attach(tree: &OwnedFd, path: &CStr) -> nix::Result<()> {
    let (target, empty) = (open_itself(path)?, c"".as_ptr());
    let flags = libc::MOVE_MOUNT_F_EMPTY_PATH | libc::MOVE_MOUNT_T_EMPTY_PATH;
    // SAFETY: the strings outlive the call.
    let moved = unsafe {
        libc::syscall(libc::SYS_move_mount, tree.as_raw_fd(), empty, target.as_raw_fd(), empty, flags)
    };
    Errno::result(moved).map(drop)
}

/// Makes mounts read-only, which also keeps the mode, times and attributes of their files as they are.
fn restrict(from: libc::c_int, path: &CStr, flags: libc::c_int, more: u64) -> nix::Result<()> {
    let change = libc::mount_attr {
        attr_set: libc::MOUNT_ATTR_RDONLY | more,
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    let size = size_of_val(&change);
    // SAFETY: the string and the structure outlive the call.
    Errno::result(unsafe {
        libc::syscall(libc::SYS_mount_setattr, from, path.as_ptr(), flags, &change, size)
    })
    .map(drop)
}
