//! What this crate needs of the system: process groups.

use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use tokio::process::{Child, Command};

/// A server and its children. Dropping it kills them. A signal to a group that has ended fails, which is ignored.
pub struct ProcessGroup(Pid);

impl ProcessGroup {
    pub fn spawn(command: &mut Command) -> std::io::Result<(Self, Child)> {
        let child = command.process_group(0).spawn()?;
        Ok((Self(Pid::from_raw(child.id().expect("it was just started").cast_signed())), child))
    }

    pub fn terminate(&self) {
        _ = killpg(self.0, Signal::SIGTERM);
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        _ = killpg(self.0, Signal::SIGKILL);
    }
}
