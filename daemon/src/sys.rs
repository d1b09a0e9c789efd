//! Every call that only Linux has. A port to another system starts here.

use std::{
    collections::HashSet,
    fs::{self, File},
    io,
    os::{
        fd::{AsFd, FromRawFd, OwnedFd, RawFd},
        unix::fs::MetadataExt,
    },
    path::{Path, PathBuf},
};

use nix::{
    fcntl::{FcntlArg, FdFlag, fcntl},
    sys::{
        memfd::{MFdFlags, memfd_create},
        prctl,
    },
    unistd::{Pid, close, setsid},
};
use procfs::process::{Stat, all_processes};

/// Names the running executable even after its file was replaced.
pub const OWN_EXECUTABLE: &str = "/proc/self/exe";

pub fn own_path() -> PathBuf {
    let path = std::env::current_exe().unwrap_or_default();
    path.to_string_lossy().trim_end_matches(" (deleted)").into()
}

/// Whether a path names another file than the running executable, or none.
pub fn is_replaced(program: &Path) -> bool {
    let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    identity(program) != identity(Path::new(OWN_EXECUTABLE))
}

/// A file that has no name, and is on no disk.
pub fn memory_file() -> io::Result<File> {
    Ok(memfd_create("dshd", MFdFlags::MFD_CLOEXEC)?.into())
}

pub fn keep_through_exec(descriptor: impl AsFd) -> io::Result<()> {
    Ok(fcntl(descriptor, FcntlArg::F_SETFD(FdFlag::empty())).map(drop)?)
}

/// Takes a descriptor that was kept through `exec`. No child inherits it.
pub fn adopt_descriptor(number: RawFd) -> io::Result<OwnedFd> {
    fs::symlink_metadata(format!("/proc/self/fd/{number}"))?;
    #[allow(unsafe_code, reason = "it is open, and the last executable has left it to this one")]
    let descriptor = unsafe { OwnedFd::from_raw_fd(number) };
    fcntl(&descriptor, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    Ok(descriptor)
}

/// Makes this process lead a session, out of reach of the terminal's signals, and adopt its orphaned
/// descendants. So they come to the daemon only when it has ended.
///
/// Built-in plugins and the janitor call it themselves. Doing it for them would take a fork, and
/// copying the daemon for each was a third of its boot.
pub fn lead_tree() -> io::Result<()> {
    setsid()?;
    adopt_orphans()
}

pub fn adopt_orphans() -> io::Result<()> {
    Ok(prctl::set_child_subreaper(true)?)
}

/// Once a process has a second thread, Linux stalls it for some 15 ms whenever its table of
/// descriptors doubles, as it would in every boot. So the table is grown before there is one.
/// If that fails, the boot is only slower.
pub fn reserve_descriptors() {
    _ = fcntl(std::io::stderr(), FcntlArg::F_DUPFD_CLOEXEC(512)).and_then(close);
}

pub fn process_exists(pid: &str) -> bool {
    Path::new("/proc").join(pid).exists()
}

/// Those that this thread has started, and on the main thread the orphans that were adopted.
pub fn children_of_thread() -> Vec<Pid> {
    children(Path::new("/proc/thread-self"))
}

pub fn children_of_all_threads() -> Vec<Pid> {
    let threads = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    threads.flat_map(|thread| children(&thread.path())).collect()
}

fn children(thread: &Path) -> Vec<Pid> {
    let list = fs::read_to_string(thread.join("children")).unwrap_or_default();
    list.split_whitespace().filter_map(|pid| pid.parse().ok()).map(Pid::from_raw).collect()
}

/// The processes in the sessions of `leaders` or with `mark` in their environment, and their descendants.
pub fn find_processes(leaders: &HashSet<i32>, mark: &[u8]) -> HashSet<i32> {
    let all = all_processes().into_iter().flatten().flatten().filter_map(|process| process.stat().ok());
    let living: Vec<Stat> = all.filter(|p| p.state != 'Z' && p.pid != Pid::this().as_raw()).collect();
    let is_marked = |id| {
        fs::read(format!("/proc/{id}/environ"))
            .is_ok_and(|all| all.split(|byte| *byte == 0).any(|one| one == mark))
    };
    let mut ours: HashSet<i32> =
        living.iter().filter(|p| leaders.contains(&p.session) || is_marked(p.pid)).map(|p| p.pid).collect();
    while let Some(child) = living.iter().find(|p| ours.contains(&p.ppid) && !ours.contains(&p.pid)) {
        ours.insert(child.pid);
    }
    ours
}

/// The proportional set size of a process, in bytes.
pub fn memory(pid: u32) -> Option<u64> {
    let sums = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).ok()?;
    let kibibytes = sums.lines().find_map(|line| line.strip_prefix("Pss:"))?.split_whitespace().next()?;
    Some(kibibytes.parse::<u64>().ok()? << 10)
}
