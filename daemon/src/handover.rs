//! `daemon/restart`: a new executable takes this process over.
//!
//! The process id stays, so systemd and a shell notice nothing. The lock and the socket stay open, so no client
//! starts a daemon of its own meanwhile. The scopes' data holds secrets, so it goes through a file that is only
//! in memory.

use std::{
    fs::File,
    io::{self, Read, Seek, Write},
    os::{
        fd::{AsRawFd, OwnedFd, RawFd},
        unix::process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use dshd_protocol::{Context, Error, Result, kernel::ScopeOpen, open_files::UserLimit};
use serde::{Deserialize, Serialize};

use crate::{child, config::Loader, launch::describe_exit, setup::Setup, sys};

/// What `serve --check` prints. The number is the version of [`Passed`].
const CAN_START: &str = "dshd can take over: 1";

/// How long a new executable may take to read the config and the plugins' manifests.
const CHECK_LIMIT: Duration = Duration::from_secs(60);

/// What a daemon gets from the one before it.
pub struct Handover {
    pub(crate) lock: File,
    pub(crate) listener: OwnedFd,
    pub(crate) scopes: Vec<ScopeOpen>,
}

/// A [`Handover`], as the new executable reads it from its standard input.
#[derive(Serialize, Deserialize)]
struct Passed {
    lock: RawFd,
    listener: RawFd,
    scopes: Vec<ScopeOpen>,
}

/// For `serve --check`. It fails as the start of a daemon would, and otherwise gives the line to print.
pub fn check_start(setup: Setup) -> Result<&'static str> {
    Loader::new(setup, None).load([], true).map(|_| CAN_START)
}

/// Asks an executable whether it could start. It blocks, and must not run on the main thread, whose children
/// count as orphans.
pub(crate) fn try_program(program: &Path, setup: &Setup) -> Result<()> {
    let ask = || {
        if !program.is_absolute() {
            return Err(Error::invalid("give an absolute path"));
        }
        let mut output = sys::memory_file()?;
        let mut command = serve_command(program, setup);
        command.arg("--check").stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?);
        let (mut child, began) = (command.spawn()?, Instant::now());
        let status = loop {
            match child.try_wait()? {
                Some(status) => break status,
                None if began.elapsed() > CHECK_LIMIT => child.kill()?,
                None => {}
            }
            std::thread::sleep(Duration::from_millis(2));
        };
        let mut said = Vec::new();
        output.rewind()?;
        output.take(4096).read_to_end(&mut said)?;
        match String::from_utf8_lossy(&said).trim() {
            said if status.success() && said.lines().any(|line| line == CAN_START) => Ok(()),
            _ if status.success() => Err(Error::failed("it is no dshd that can take over from this one")),
            said => Err(Error::failed(describe_exit(status, said))),
        }
    };
    ask().context(format_args!("the daemon goes on as it was, since {} cannot start", program.display()))
}

impl Handover {
    /// For `serve --handover`. Call it before this process has opened or started anything.
    pub fn receive() -> Result<Self> {
        // Another thread of the last daemon may have started one while the descriptors could be inherited.
        child::kill_all();
        // The parser's own report could quote a secret.
        let Passed { lock, listener, scopes } = serde_json::from_reader(io::stdin().lock())
            .map_err(|_| Error::failed("`--handover` is only for `dshd restart`"))?;
        nix::unistd::dup2_stdin(File::open("/dev/null")?)?;
        Ok(Self {
            lock: sys::adopt_descriptor(lock)?.into(),
            listener: sys::adopt_descriptor(listener)?,
            scopes,
        })
    }

    /// Returns only if neither the new executable nor the running one can be executed.
    pub(crate) fn pass_to(self, program: PathBuf, setup: &Setup) -> Result<()> {
        let Self { lock, listener, scopes } = self;
        let passed = Passed { lock: lock.as_raw_fd(), listener: listener.as_raw_fd(), scopes };
        let mut input = sys::memory_file()?;
        input.write_all(&serde_json::to_vec(&passed)?)?;
        input.rewind()?;
        sys::keep_through_exec(&lock)?;
        sys::keep_through_exec(&listener)?;
        // The new daemon takes the limit that it finds for the user's own.
        let limit = UserLimit::get();
        // The file may have changed since it was tried.
        for program in [program, sys::OWN_EXECUTABLE.into()] {
            let mut command = serve_command(&program, setup);
            command.arg("--handover").stdin(input.try_clone()?);
            limit.apply()?;
            let error = command.exec();
            tracing::error!("cannot run {}: {error}", program.display());
        }
        Err(Error::failed("the daemon could not be started again; see `dshd logs`"))
    }
}

fn serve_command(program: &Path, setup: &Setup) -> Command {
    let mut command = Command::new(program);
    command.arg("serve").arg(format!("--profile={}", setup.profile)).env("DSHD_HOME", setup.home.path());
    command.args(setup.patches.iter().flat_map(|patch| ["--patch".as_ref(), patch.as_os_str()]));
    command.args(setup.safe_mode.then_some("--safe-mode"));
    command
}
