//! What this crate needs of Linux.

/// This executable. The name stays valid after an upgrade has replaced the file.
pub const EXECUTABLE: &str = "/proc/self/exe";
