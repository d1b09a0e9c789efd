//! Confining a command to its rules.
//!
//! Where it can, a command enters its session's [view](view) of the disk. Otherwise Landlock works alone. It
//! can only allow, and a rule applies to everything beneath its path, so a protected path inside a writable
//! one (a *hole*) then needs bubblewrap, as does a kernel without Landlock. seccomp governs sockets.

#![allow(unsafe_code)]

mod bubblewrap;
mod landlock;
mod namespace;
pub mod seccomp;
mod spawner;
mod view;

use std::{
    cell::Cell,
    collections::BTreeSet,
    io,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
    time::Duration,
};

use dshd_sdk::{
    Context, Error, Result,
    api::{log::Permission, sandbox::NO_SANDBOX},
    wire,
};
use indexmap::IndexMap;
use nix::{errno::Errno, libc, sys::prctl, unistd::chdir};
pub use spawner::Spawner;
pub use view::{Cover, Covers, Plan, Stage, View};

use crate::{
    copies::CopiedDir,
    network::{Gate, UnixSockets},
    rules::{Access, Paths},
    scan::Scanner,
    sys::program::Program,
};

#[wire(config)]
#[serde(default)]
pub struct SandboxConfig {
    /// Use no newer Landlock ABI than this. 0 turns Landlock off.
    max_landlock_abi: Option<u32>,
    /// Whether dshd may make mount namespaces itself.
    namespaces: bool,
    /// Where Landlock cannot tell Unix sockets apart, allow all but those in hidden paths, and not only the writable.
    unix_sockets: bool,
    /// The absolute path of bubblewrap. It is not looked for on PATH, where a command might put another.
    bubblewrap: PathBuf,
    /// How many levels of the session's directory are searched for `hidden_names` and `secret_names`.
    scan_depth: usize,
    /// How long that search holds. The first level is searched before each command.
    scan_seconds: u64,
}

impl Default for SandboxConfig {
    fn default() -> Self {
        Self {
            max_landlock_abi: None,
            namespaces: true,
            unix_sockets: false,
            bubblewrap: "/usr/bin/bwrap".into(),
            scan_depth: Scanner::default().depth,
            scan_seconds: Scanner::default().max_age.as_secs(),
        }
    }
}

pub struct Confiner {
    config: SandboxConfig,
    abi: u32,
    rulesets: landlock::Rulesets,
    /// Only success is remembered, so that a remedy works without a restart.
    bubblewrap_works: Cell<bool>,
}

/// A command without its arguments.
pub struct Start<'a> {
    pub program: &'a Path,
    pub cwd: &'a Path,
    pub env: &'a IndexMap<String, String>,
    pub gate: &'a Gate,
}

impl Start<'_> {
    pub fn command(&self) -> Command {
        let mut command = Command::new(self.program);
        command.current_dir(self.cwd).env_clear().envs(self.env);
        command
    }
}

impl Confiner {
    pub fn new(config: SandboxConfig) -> Self {
        let abi = landlock::abi().min(config.max_landlock_abi.unwrap_or(u32::MAX));
        Self { abi, config, rulesets: landlock::Rulesets::default(), bubblewrap_works: Cell::default() }
    }

    pub fn scanner(&self) -> Scanner {
        Scanner { depth: self.config.scan_depth, max_age: Duration::from_secs(self.config.scan_seconds) }
    }

    pub fn has_landlock(&self) -> bool {
        self.abi >= landlock::OLDEST_ABI
    }

    /// Whether the commands of one [`Spawner`] can signal only each other.
    pub fn limits_signals(&self) -> bool {
        self.abi >= landlock::SCOPE_ABI
    }

    /// As a [`Spawner`] does, for a process that is about to become the command.
    pub fn limit_signals(&self) -> Result<()> {
        if self.limits_signals() { landlock::enter_domain() } else { Ok(()) }
    }

    pub fn stage(&self, dirs: &[CopiedDir]) -> Result<Stage> {
        match self.config.namespaces && self.has_landlock() {
            true => Stage::new(dirs),
            false => Err(Error::failed("it is turned off, or Landlock is missing")),
        }
    }

    pub fn view(&self, stage: &Stage, plan: Plan) -> Result<View> {
        View::new(stage, plan, self.abi)
    }

    pub fn in_view(&self, view: Arc<View>, start: &Start) -> Result<Program> {
        let (filter, cwd) =
            (self.filter(start, true, || access_under(&view.plan))?, namespace::c_path(start.cwd));
        let mut command = start.command();
        // The directory may exist only in the view.
        command.current_dir("/");
        let confine = move || {
            view.namespace.enter()?;
            chdir(cwd.as_c_str())?;
            restrict(&view.ruleset, &filter)
        };
        // SAFETY: these only make system calls, with data that was prepared above.
        Ok(unsafe { Program::new(command).before_exec(confine) })
    }

    /// The first protected path that Landlock cannot protect alone.
    pub fn hole<'a>(&self, paths: &'a Paths) -> Option<&'a Path> {
        // Then only a cover keeps a command from the daemon's socket.
        let covers_hidden = self.config.unix_sockets && self.abi < landlock::UNIX_SOCKET_ABI;
        let mut protected = paths.iter().filter(|(_, access)| **access != Access::Write);
        let hole = protected
            .find(|(path, access)| is_hole(paths, path) || (covers_hidden && **access == Access::Hidden));
        hole.map(|(path, _)| path.as_path())
    }

    pub fn with_landlock(&self, paths: &Paths, permission: Permission, start: &Start) -> Result<Program> {
        let (ruleset, filter) = (
            self.rulesets.get(self.abi, paths, permission).context("Landlock")?,
            self.filter(start, true, || paths.clone())?,
        );
        // SAFETY: it only makes system calls, with data that was prepared above.
        Ok(unsafe { Program::new(start.command()).before_exec(move || restrict(&ruleset, &filter)) })
    }

    pub fn with_bubblewrap(&self, plan: &Plan, start: &Start) -> Result<Program> {
        let command = bubblewrap::command(&self.config.bubblewrap, plan, start)?;
        let filter = self.filter(start, false, || access_under(plan))?;
        let confine = move || {
            prctl::set_no_new_privs()?;
            filter.enforce()
        };
        // SAFETY: both only make system calls.
        Ok(unsafe { Program::new(command).before_exec(confine) })
    }

    pub fn check_bubblewrap(&self) -> Result<()> {
        if !self.bubblewrap_works.get() {
            bubblewrap::probe(&self.config.bubblewrap).context(self.config.bubblewrap.display())?;
            self.bubblewrap_works.set(true);
        }
        Ok(())
    }

    /// `paths` gives the access in the command's view of the disk.
    fn filter(
        &self,
        start: &Start,
        uses_landlock: bool,
        paths: impl FnOnce() -> Paths,
    ) -> Result<seccomp::Filter> {
        let by_landlock = uses_landlock && self.abi >= landlock::UNIX_SOCKET_ABI;
        Ok(start.gate.filter(UnixSockets { by_landlock, allow_all: self.config.unix_sockets }, || {
            let paths = paths();
            move |path: &Path| *path.ancestors().find_map(|above| paths.get(above)).unwrap_or(&Access::Read)
        })?)
    }
}

/// What a plan's covers allow. A socket of the user's shows in an overlay, but the kernel connects nothing to it.
fn access_under(plan: &Plan) -> Paths {
    let access = |cover: &Cover| match cover {
        Cover::Writable(_) => Access::Write,
        Cover::ReadOnly(_) => Access::Read,
        Cover::Empty | Cover::Unreadable => Access::Hidden,
    };
    plan.covers.iter().map(|(path, cover)| (path.clone(), access(cover))).collect()
}

/// The error for a command that nothing here can confine.
pub fn refusal(cause: &str, remedy: &str, bubblewrap: &Error) -> Error {
    let message = format!(
        "the command was not run, because there is no usable sandbox: {cause}, and bubblewrap does not \
         work ({bubblewrap}). Install bubblewrap, or {remedy}. `--permission full` runs without a sandbox."
    );
    Error::new(NO_SANDBOX, message)
}

/// It makes system calls only.
fn restrict(ruleset: &landlock::Ruleset, filter: &seccomp::Filter) -> io::Result<()> {
    prctl::set_no_new_privs()?;
    drop_capabilities()?;
    ruleset.enforce()?;
    filter.enforce()
}

/// The access to the path's parent directory.
pub fn parent_access(paths: &Paths, path: &Path) -> Option<Access> {
    path.ancestors().skip(1).find_map(|above| paths.get(above)).copied()
}

fn is_hole(paths: &Paths, path: &Path) -> bool {
    path.ancestors().skip(1).any(|above| paths.get(above) == Some(&Access::Write))
}

/// A mount for each path where the access changes.
pub fn covers(paths: &Paths) -> Covers {
    let changes = paths.iter().filter(|(path, access)| parent_access(paths, path) != Some(**access));
    let cover = |path: &PathBuf, access| match access {
        Access::Write => Cover::Writable(path.clone()),
        Access::Read => Cover::ReadOnly(path.clone()),
        Access::Hidden if path.is_dir() => Cover::Empty,
        Access::Hidden => Cover::Unreadable,
    };
    changes.map(|(path, access)| (path.clone(), cover(path, *access))).collect()
}

/// A command could rename these directories to move a protected path away, and put its own file
/// there. So each is made a mount point, which cannot be renamed.
pub fn dirs_to_pin(paths: &Paths) -> BTreeSet<PathBuf> {
    let protected = paths.iter().filter(|(_, access)| **access != Access::Write);
    let above = protected.flat_map(|(path, _)| path.ancestors().skip(1));
    let is_movable = |dir: &&Path| {
        parent_access(paths, dir) == Some(Access::Write)
            && paths.get(*dir).is_none_or(|own| *own == Access::Write)
    };
    above.filter(is_movable).map(Path::to_owned).collect()
}

/// Root keeps what installing and building need. The rest would let it unmount a cover, open a file
/// by its handle, or read another process's memory.
fn drop_capabilities() -> io::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    // CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL, SETGID, SETUID and NET_BIND_SERVICE.
    const KEPT: u32 = 0b100_1111_1011;
    // Two words each of the effective, permitted and inheritable sets, low words first.
    let (mut header, mut sets) = ([VERSION_3, 0], [[0u32; 3]; 2]);
    // SAFETY: both calls take a header and sets of these layouts.
    unsafe {
        Errno::result(libc::syscall(libc::SYS_capget, &mut header, &mut sets))?;
        sets = [sets[0].map(|set| set & KEPT), [0; 3]];
        Errno::result(libc::syscall(libc::SYS_capset, &mut header, &sets))?;
    }
    Ok(())
}
