//! Every call that only Linux has, apart from `dshd service`, which is for systemd.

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
