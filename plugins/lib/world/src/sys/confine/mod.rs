//! Confining a command to its rules.
//!
//! Landlock is cheap, but it can only allow, and a rule applies to everything beneath its path. So a
//! protected path inside a writable one (a *hole*) first gets a mount over it (a *cover*).
//! If the kernel lacks Landlock or namespaces, bubblewrap does both jobs. seccomp governs sockets.

#![allow(unsafe_code)]

mod landlock;
mod mounts;
mod names;
pub mod seccomp;

use std::{
    cell::Cell,
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Duration,
};

use dshd_sdk::{
    Context, Error, Result,
    api::sandbox::{NO_SANDBOX, Policy},
    wire,
};
use indexmap::IndexMap;
use mounts::{Cover, Namespace};
use names::Names;
use nix::{errno::Errno, libc, sys::prctl};

use crate::{
    network::{Gate, UnixSockets},
    rules::{Access, Rules},
    sys::program::Program,
};

type Paths = BTreeMap<PathBuf, Access>;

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
    /// How many levels of the session's directory are searched for `hidden_names`.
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
            scan_depth: 4,
            scan_seconds: 60,
        }
    }
}

pub struct Confiner {
    config: SandboxConfig,
    abi: u32,
    names: Names,
    rulesets: landlock::Rulesets,
    // Only success is remembered, so that a remedy works without a restart.
    namespaces_work: Cell<bool>,
    bubblewrap_works: Cell<bool>,
}

impl Confiner {
    pub fn new(config: SandboxConfig) -> Self {
        Self {
            abi: landlock::abi().min(config.max_landlock_abi.unwrap_or(u32::MAX)),
            names: Names::new(config.scan_depth, Duration::from_secs(config.scan_seconds)),
            config,
            rulesets: landlock::Rulesets::default(),
            namespaces_work: Cell::default(),
            bubblewrap_works: Cell::default(),
        }
    }

    /// A command that runs the program under the rules. The program's arguments are still to be added.
    pub async fn command(
        &self,
        rules: &Rules,
        policy: &Policy,
        gate: &Gate,
        program: &Path,
        cwd: &Path,
        env: &IndexMap<String, String>,
    ) -> Result<Program> {
        let mut command = Command::new(program);
        command.current_dir(cwd).env_clear().envs(env);
        if !rules.is_confined() {
            return Ok(Program::new(command));
        }
        let mut paths = rules.paths.clone();
        paths.retain(|path, _| path.symlink_metadata().is_ok());
        let pinned = dirs_to_pin(&paths);
        let named = self.names.find(rules, &policy.hidden_names).await?;
        paths.extend(named.into_iter().map(|file| (file, Access::Hidden)));
        let mut covers = covers(&paths);
        covers.extend(pinned.into_iter().map(|dir| (dir, Cover::Writable)));
        let (landlock_has_sockets, unix_sockets) =
            (self.abi >= landlock::UNIX_SOCKET_ABI, self.config.unix_sockets);
        // Then only a cover keeps a command from the daemon's socket.
        let covers_hidden = unix_sockets && !landlock_has_sockets;
        let is_in_hidden =
            |path: &Path| path.ancestors().any(|above| paths.get(above) == Some(&Access::Hidden));
        let mut holes = covers.clone();
        holes.retain(|path, _| is_hole(&paths, path) || (covers_hidden && is_in_hidden(path)));
        let filter = |by_landlock| {
            gate.filter(UnixSockets { by_landlock, allow_all: unix_sockets }, || {
                let paths = rules.paths.clone();
                move |path: &Path| {
                    *path.ancestors().find_map(|above| paths.get(above)).unwrap_or(&Access::Hidden)
                }
            })
        };

        let has_landlock = self.abi >= landlock::OLDEST_ABI;
        if has_landlock && (holes.is_empty() || self.has_namespaces()) {
            let mut namespace = (!holes.is_empty()).then(|| Namespace::plan(&holes, cwd)).transpose()?;
            let ruleset = self.rulesets.get(self.abi, &paths, rules.permission).context("Landlock")?;
            let filter = filter(landlock_has_sockets)?;
            let confine = move || {
                namespace.as_mut().map_or(Ok(()), Namespace::enter)?;
                prctl::set_no_new_privs()?;
                drop_capabilities()?;
                ruleset.enforce()?;
                filter.enforce()
            };
            // SAFETY: these only make system calls, with data that was prepared above.
            return Ok(unsafe { Program::new(command).before_exec(confine) });
        }
        self.check_bubblewrap().map_err(|why| self.refusal(&holes, &why))?;
        let mut command = mounts::bubblewrap(&self.config.bubblewrap, &covers, cwd, env)?;
        let filter = filter(false)?;
        command.arg(program);
        let confine = move || {
            prctl::set_no_new_privs()?;
            filter.enforce()
        };
        // SAFETY: both only make system calls.
        Ok(unsafe { Program::new(command).before_exec(confine) })
    }

    fn has_namespaces(&self) -> bool {
        if self.config.namespaces && !self.namespaces_work.get() {
            let plan = Namespace::plan(&[("/dev".into(), Cover::Empty)].into(), "/".as_ref());
            self.namespaces_work.set(plan.is_ok_and(|mut namespace| {
                // SAFETY: `enter` only makes system calls, with the data of its plan.
                let trial =
                    unsafe { Program::new(Command::new("/bin/sh")).before_exec(move || namespace.enter()) };
                probe(&mut trial.into_command()).is_ok()
            }));
        }
        self.namespaces_work.get()
    }

    fn check_bubblewrap(&self) -> Result<()> {
        if !self.bubblewrap_works.get() {
            let program = &self.config.bubblewrap;
            let covers = [("/".into(), Cover::ReadOnly)].into();
            let mut trial = mounts::bubblewrap(program, &covers, "/".as_ref(), &IndexMap::new())?;
            probe(trial.arg("/bin/sh")).context(program.display())?;
            self.bubblewrap_works.set(true);
        }
        Ok(())
    }

    fn refusal(&self, holes: &BTreeMap<PathBuf, Cover>, bubblewrap: &Error) -> Error {
        let hole = holes.iter().find(|(_, cover)| **cover != Cover::Writable);
        let (cause, remedy) = match hole {
            Some((hole, _)) if self.abi >= landlock::OLDEST_ABI => (
                format!("protecting {} needs a mount namespace, which cannot be made here", hole.display()),
                "allow unprivileged user namespaces, move that path out of the workspace, or stop hiding it \
                 (`lift.hidden` and `lift.hidden_names` in the config of `sandbox`)",
            ),
            _ => ("Landlock is missing or too old".into(), "use Linux 6.2 or later with Landlock enabled"),
        };
        let message = format!(
            "the command was not run, because there is no usable sandbox: {cause}, and bubblewrap does not \
             work ({bubblewrap}). Install bubblewrap, or {remedy}. `--permission full` runs without a sandbox."
        );
        Error::new(NO_SANDBOX, message)
    }
}

/// Runs a shell that does nothing.
fn probe(shell: &mut Command) -> Result<()> {
    let output = shell.args(["-c", ":"]).stdin(Stdio::null()).output()?;
    if output.status.success() {
        Ok(())
    } else {
        Err(Error::failed(String::from_utf8_lossy(&output.stderr).trim()))
    }
}

/// The access to the path's parent directory.
fn parent_access(paths: &Paths, path: &Path) -> Option<Access> {
    path.ancestors().skip(1).find_map(|above| paths.get(above)).copied()
}

fn is_hole(paths: &Paths, path: &Path) -> bool {
    path.ancestors().skip(1).any(|above| paths.get(above) == Some(&Access::Write))
}

/// A mount for each path where the access changes.
fn covers(paths: &Paths) -> BTreeMap<PathBuf, Cover> {
    let changes = paths.iter().filter(|(path, access)| parent_access(paths, path) != Some(**access));
    let cover = |path: &Path, access| match access {
        Access::Write => Cover::Writable,
        Access::Read => Cover::ReadOnly,
        Access::Hidden if path.is_dir() => Cover::Empty,
        Access::Hidden => Cover::Unreadable,
    };
    changes.map(|(path, access)| (path.clone(), cover(path, *access))).collect()
}

/// A command could rename these directories to move a protected path away, and put its own file
/// there. So each is made a mount point, which cannot be renamed.
fn dirs_to_pin(paths: &Paths) -> Vec<PathBuf> {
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
