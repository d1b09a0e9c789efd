//! Laying mounts over paths, in a namespace of the command's own: directly, or through bubblewrap.

use std::{
    collections::BTreeMap,
    ffi::{CStr, CString},
    io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::Command,
    ptr,
};

use dshd_sdk::{Error, Result, api::sandbox::NO_SANDBOX};
use indexmap::IndexMap;
use nix::{
    errno::Errno,
    fcntl::{OFlag, open},
    libc::{self, AT_FDCWD},
    sys::stat::Mode,
    unistd::{chdir, getegid, geteuid, write},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cover {
    /// The path itself.
    Writable,
    ReadOnly,
    /// For a directory: an empty, read-only one.
    Empty,
    /// For a file: a device that cannot be opened. An empty file would pass for the real one, and
    /// might be committed in its place.
    Unreadable,
}

/// The start of a command line, up to the program.
pub fn bubblewrap(
    program: &Path,
    covers: &BTreeMap<PathBuf, Cover>,
    cwd: &Path,
    env: &IndexMap<String, String>,
) -> Result<Command> {
    let mut command = Command::new(program);
    command.env_clear();
    for (name, value) in env {
        // bubblewrap itself is not confined, so it must load no library that a command could have written.
        if name.starts_with("LD_") {
            command.args(["--setenv", name, value])
        } else {
            command.env(name, value)
        };
    }
    // From another user namespace, the environment and memory of dshd's processes cannot be read.
    command.args(["--unshare-user", "--cap-drop", "ALL"]);
    for (path, cover) in covers {
        if path.is_symlink() {
            let message = format!(
                "the command was not run: the symlink {} leads to a protected path, and bubblewrap cannot \
                 keep a command from replacing it. Replace it with what it points to, or work elsewhere.",
                path.display()
            );
            return Err(Error::new(NO_SANDBOX, message));
        }
        match cover {
            Cover::Writable => command.arg("--dev-bind").arg(path),
            Cover::ReadOnly => command.arg("--ro-bind").arg(path),
            Cover::Empty => command.arg("--tmpfs"),
            Cover::Unreadable => command.args(["--ro-bind", "/dev/null"]),
        };
        command.arg(path);
        if path.parent().is_none() {
            command.args(["--dev", "/dev"]);
        }
    }
    for (path, _) in covers.iter().filter(|(_, cover)| **cover == Cover::Empty) {
        command.arg("--remount-ro").arg(path);
    }
    command.arg("--chdir").arg(cwd).arg("--");
    Ok(command)
}

/// All that entering the namespace needs, since nothing may be allocated after a fork.
pub struct Namespace {
    /// Outer ones first.
    mounts: Vec<Mount>,
    id_maps: [(&'static CStr, String); 3],
    cwd: CString,
}

struct Mount {
    path: CString,
    cover: Cover,
    /// The paths to create inside an empty cover, outer ones first, each with whether it is a directory.
    mount_points: Vec<(CString, bool)>,
    tree: libc::c_long,
}

impl Namespace {
    pub fn plan(covers: &BTreeMap<PathBuf, Cover>, cwd: &Path) -> Result<Self> {
        let c_path = |path: &Path| CString::new(path.as_os_str().as_bytes());
        let mut mounts = Vec::new();
        for (path, cover) in covers {
            let mut mount_points = Vec::new();
            if let Some((outer, Cover::Empty)) =
                path.ancestors().skip(1).find_map(|up| covers.get_key_value(up))
            {
                for point in path.ancestors().take_while(|point| point != outer) {
                    mount_points.insert(0, (c_path(point)?, point.is_dir()));
                }
            }
            mounts.push(Mount { path: c_path(path)?, cover: *cover, mount_points, tree: -1 });
        }
        let id_maps = [
            (c"/proc/self/setgroups", "deny".into()),
            (c"/proc/self/uid_map", format!("{0} {0} 1", geteuid())),
            (c"/proc/self/gid_map", format!("{0} {0} 1", getegid())),
        ];
        Ok(Self { mounts, id_maps, cwd: c_path(cwd)? })
    }

    pub fn enter(&mut self) -> io::Result<()> {
        // SAFETY: here and below, each pointer is null or to a string or structure that outlives the call.
        unsafe {
            // Root needs no user namespace, in which the files of others would be nobody's.
            if libc::unshare(libc::CLONE_NEWNS) != 0 {
                Errno::result(libc::unshare(libc::CLONE_NEWUSER | libc::CLONE_NEWNS))?;
                for (file, map) in &self.id_maps {
                    write(open(*file, OFlag::O_WRONLY, Mode::empty())?, map.as_bytes())?;
                }
            }
            let flags = libc::MS_REC | libc::MS_SLAVE;
            Errno::result(libc::mount(ptr::null(), c"/".as_ptr(), ptr::null(), flags, ptr::null()))?;
        }
        // All are copied first, because an outer cover hides the source of an inner one.
        self.mounts.iter_mut().try_for_each(Mount::copy)?;
        self.mounts.iter().try_for_each(Mount::attach)?;
        for empty in self.mounts.iter().filter(|mount| mount.cover == Cover::Empty) {
            restrict(AT_FDCWD.into(), &empty.path, 0)?;
        }
        // The directory that the process is in may now be beneath a cover.
        Ok(chdir(self.cwd.as_c_str())?)
    }
}

impl Mount {
    fn copy(&mut self) -> io::Result<()> {
        let source = match self.cover {
            Cover::Empty => return Ok(()),
            Cover::Unreadable => c"/dev/null",
            Cover::Writable | Cover::ReadOnly => &self.path,
        };
        let flags = libc::OPEN_TREE_CLONE
            | libc::OPEN_TREE_CLOEXEC
            | (libc::AT_RECURSIVE | libc::AT_SYMLINK_NOFOLLOW) as libc::c_uint;
        // SAFETY: as in `enter`.
        self.tree =
            Errno::result(unsafe { libc::syscall(libc::SYS_open_tree, AT_FDCWD, source.as_ptr(), flags) })?;
        if self.cover != Cover::Writable {
            restrict(self.tree, c"", libc::AT_EMPTY_PATH | libc::AT_RECURSIVE)?;
        }
        Ok(())
    }

    fn attach(&self) -> io::Result<()> {
        let (path, tmpfs, none) = (self.path.as_ptr(), c"tmpfs".as_ptr(), c"".as_ptr());
        // SAFETY: as in `enter`.
        let attached = unsafe {
            // Errors are ignored: an earlier mount may have made the path, and without it this mount fails.
            for (point, is_dir) in &self.mount_points {
                _ = if *is_dir {
                    libc::mkdir(point.as_ptr(), 0o755)
                } else {
                    libc::mknod(point.as_ptr(), 0o600, 0)
                };
            }
            match self.cover {
                Cover::Empty => libc::mount(tmpfs, path, tmpfs, 0, ptr::null()).into(),
                _ => libc::syscall(
                    libc::SYS_move_mount,
                    self.tree,
                    none,
                    AT_FDCWD,
                    path,
                    libc::MOVE_MOUNT_F_EMPTY_PATH,
                ),
            }
        };
        Errno::result(attached)?;
        Ok(())
    }
}

/// Makes a mount read-only, and its devices unusable.
fn restrict(from: libc::c_long, path: &CStr, flags: libc::c_int) -> io::Result<()> {
    let attr_set = libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NODEV;
    let change = libc::mount_attr { attr_set, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let size = size_of_val(&change);
    // SAFETY: as in `enter`.
    Errno::result(unsafe {
        libc::syscall(libc::SYS_mount_setattr, from, path.as_ptr(), flags, &change, size)
    })?;
    Ok(())
}
