//! A command's time, which stands still while it waits for the user.

use std::time::Duration;

use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

/// Holds the number of pauses in progress.
#[derive(Clone, Default)]
pub struct Clock(watch::Sender<usize>);

impl Clock {
    pub async fn sleep(&self, mut left: Duration) {
        let mut pauses = self.0.subscribe();
        loop {
            _ = pauses.wait_for(|pauses| *pauses == 0).await;
            let start = Instant::now();
            tokio::select! {
                () = sleep(left) => return,
                _ = pauses.wait_for(|pauses| *pauses > 0) => left = left.saturating_sub(start.elapsed()),
            }
        }
    }

    pub(super) fn pause(&self) -> Pause<'_> {
        self.0.send_modify(|pauses| *pauses += 1);
        Pause(self)
    }
}

pub struct Pause<'a>(&'a Clock);

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        self.0.0.send_modify(|pauses| *pauses -= 1);
    }
}
