//! Keeping a session's signals within the session.
//!
//! Landlock lets a process signal only those of its own domain. One command must be able to stop the server
//! that another started, so they need a domain in common, and a domain can only be inherited. Landlock
//! restricts a single thread, so each session's commands are started by a thread of their own.

use std::{io, os::fd::OwnedFd, sync::mpsc, thread};

use dshd_sdk::Result;
use nix::unistd::Pid;

use super::landlock::enter_domain;
use crate::sys::program::Program;

const STACK_BYTES: usize = 256 << 10;

/// Its thread ends when it is dropped.
pub struct Spawner {
    programs: mpsc::Sender<(Program, [OwnedFd; 3])>,
    started: mpsc::Receiver<io::Result<Pid>>,
}

impl Spawner {
    pub fn new() -> Result<Self> {
        let (programs, queue) = mpsc::channel::<(Program, [OwnedFd; 3])>();
        let ((report, started), (report_entry, entered)) = (mpsc::channel(), mpsc::channel());
        thread::Builder::new().name("sandbox".into()).stack_size(STACK_BYTES).spawn(move || {
            // A send fails only if the spawner is gone.
            _ = report_entry.send(enter_domain());
            queue.into_iter().for_each(|(program, streams)| _ = report.send(program.spawn(streams)));
        })?;
        entered.recv()??;
        Ok(Self { programs, started })
    }

    /// As [`Program::spawn`], which also blocks until the exec.
    pub fn spawn(&self, program: Program, streams: [OwnedFd; 3]) -> io::Result<Pid> {
        let gone = || io::Error::other("the sandbox's thread has ended");
        self.programs.send((program, streams)).map_err(|_| gone())?;
        self.started.recv().map_err(|_| gone())?
    }
}
