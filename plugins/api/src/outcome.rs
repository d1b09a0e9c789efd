//! How a turn or a subagent's task ended. It is public as part of [`log`](crate::log).

use dshd_protocol::wire;

#[wire(public)]
#[derive(Copy, Eq)]
pub enum Outcome {
    Completed,
    Cancelled,
    Failed,
}
