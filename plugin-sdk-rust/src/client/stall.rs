use std::time::{Duration, Instant};

use dshd_api::sessions::{Followed, Live, UNWRITABLE};
use dshd_protocol::{Code, Result};

/// Decides how long a client waits for a turn whose log cannot be written.
#[derive(Default)]
pub struct Stall {
    since: Option<Instant>,
}

impl Stall {
    /// How long a shortage, as of disk, may last.
    pub const PATIENCE: Duration = Duration::from_secs(10);

    /// Takes each item of a feed. It fails with the cause once there is no point in waiting.
    pub fn check(&mut self, item: &Followed) -> Result<()> {
        match item {
            Followed::Event(_) => self.since = None,
            Followed::Live(Live::Stalled(error)) => {
                let waited = self.since.get_or_insert_with(Instant::now).elapsed();
                if !matches!(error.code, UNWRITABLE | Code::UNAVAILABLE) || waited >= Self::PATIENCE {
                    return Err(error.clone());
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub fn is_waiting(&self) -> bool {
        self.since.is_some()
    }
}
