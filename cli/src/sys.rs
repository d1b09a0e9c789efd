//! Every call that only Linux has, apart from `dshd service`, which is for systemd.

use std::{fs, path::PathBuf};

/// Opens an address in the user's browser.
pub const OPENER: &str = "xdg-open";

/// False also for a process that has exited and was not reaped.
pub fn is_alive(pid: u32) -> bool {
    procfs::process::Process::new(pid.cast_signed()).is_ok_and(|process| process.is_alive())
}

/// The daemon needs this to find a plugin's orphans.
pub fn can_list_children() -> bool {
    std::path::Path::new("/proc/thread-self/children").exists()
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
