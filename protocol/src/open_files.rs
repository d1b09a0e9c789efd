//! The limit of open descriptors.
//!
//! The daemon raises it for itself and the built-in plugins. Any other program gets the user's own
//! back, since some fail or crawl under a high one, such as those that use `select`.

use std::{io, sync::OnceLock};

use nix::sys::resource::{Resource, getrlimit, rlim_t, setrlimit};

/// Passes the user's own soft limit to a process that inherits the raised one.
pub const VARIABLE: &str = "DSHD_OPEN_FILES";

/// Linux refuses more by default, even under a hard limit of "unlimited".
const HIGHEST: rlim_t = 1 << 20;

static BEFORE_RAISE: OnceLock<rlim_t> = OnceLock::new();

/// Raises this process's soft limit as far as its hard limit allows.
pub fn raise() -> io::Result<()> {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    BEFORE_RAISE.get_or_init(|| soft);
    Ok(setrlimit(Resource::RLIMIT_NOFILE, soft.max(hard.min(HIGHEST)), hard)?)
}

/// The soft limit that the user had, if it was raised by this process or for it.
#[derive(Debug, Clone, Copy)]
pub struct UserLimit(pub Option<rlim_t>);

impl UserLimit {
    pub fn get() -> Self {
        Self(BEFORE_RAISE.get().copied().or_else(|| std::env::var(VARIABLE).ok()?.parse().ok()))
    }

    /// Makes it this process's limit. It only makes system calls, so it may run between fork and exec.
    pub fn apply(self) -> io::Result<()> {
        let Some(soft) = self.0 else { return Ok(()) };
        let (_, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
        Ok(setrlimit(Resource::RLIMIT_NOFILE, soft.min(hard), hard)?)
    }
}
