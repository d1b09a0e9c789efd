//! Every call that only Linux has.

/// Unlike its folder in /proc, the link goes before the process is reaped.
pub fn is_alive(pid: u32) -> bool {
    std::fs::read_link(format!("/proc/{pid}/exe")).is_ok()
}
