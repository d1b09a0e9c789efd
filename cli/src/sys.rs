//! Every call that only Linux has, apart from `dshd service`, which is for systemd.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use nix::fcntl::{AT_FDCWD, RenameFlags, renameat2};

/// Opens an address in the user's browser.
pub const OPENER: &str = "xdg-open";

/// False also for a process that has exited and was not reaped.
pub fn is_alive(pid: u32) -> bool {
    procfs::process::Process::new(pid.cast_signed()).is_ok_and(|process| process.is_alive())
}

/// The daemon needs this to find a plugin's orphans.
pub fn can_list_children() -> bool {
    Path::new("/proc/thread-self/children").exists()
}

/// A file that is on no disk, and stays open through `exec`.
pub fn memory_file() -> io::Result<fs::File> {
    Ok(nix::sys::memfd::memfd_create(c"dshd", nix::sys::memfd::MFdFlags::empty())?.into())
}

/// Gives each of two folders the other's place, in one step where the filesystem can.
pub fn exchange(one: &Path, other: &Path) -> io::Result<()> {
    match renameat2(AT_FDCWD, one, AT_FDCWD, other, RenameFlags::RENAME_EXCHANGE) {
        Err(nix::Error::EINVAL) => {
            let aside = one.with_extension("aside");
            fs::rename(other, &aside)?;
            fs::rename(one, other).inspect_err(|_| _ = fs::rename(&aside, other))?;
            fs::rename(aside, one)
        }
        outcome => Ok(outcome?),
    }
}

/// Closes the descriptors past standard error, but for those that `kept` names as `/dev/fd/N`. Call it before
/// this process has opened any of its own.
pub fn close_inherited(kept: &[PathBuf]) {
    let open = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let open: Vec<i32> = open.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for number in open {
        if number > 2 && !kept.iter().any(|path| path.ends_with(format!("fd/{number}"))) {
            // One of them was the listing's own, and is closed already.
            _ = nix::unistd::close(number);
        }
    }
}
