//! Laying covers through bubblewrap, where this process may not make namespaces or the kernel has no Landlock.

use std::{
    path::Path,
    process::{Command, Stdio},
};

use dshd_sdk::{Error, Result, api::sandbox::NO_SANDBOX};
use indexmap::IndexMap;

use super::{Cover, Plan, Start};
use crate::network::Gate;

/// The command line, up to the program's arguments.
pub fn command(bubblewrap: &Path, plan: &Plan, start: &Start) -> Result<Command> {
    let mut command = Command::new(bubblewrap);
    command.env_clear();
    for (name, value) in start.env {
        // bubblewrap itself is not confined, so it must load no library that a command could have written.
        if name.starts_with("LD_") {
            command.args(["--setenv", name, value])
        } else {
            command.env(name, value)
        };
    }
    // From another user namespace, the environment and memory of dshd's processes cannot be read.
    command.args(["--unshare-user", "--cap-drop", "ALL"]);
    let mut covers = plan.covers.clone();
    covers.extend(plan.pinned.iter().map(|dir| (dir.clone(), Cover::Writable(dir.clone()))));
    for (path, cover) in &covers {
        if path.is_symlink() {
            let message = format!(
                "the command was not run: the symlink {} leads to a protected path, and bubblewrap cannot \
                 keep a command from replacing it. Replace it with what it points to, or work elsewhere.",
                path.display()
            );
            return Err(Error::new(NO_SANDBOX, message));
        }
        match cover {
            Cover::Writable(source) => command.arg("--dev-bind").arg(source),
            Cover::ReadOnly(source) => command.arg("--ro-bind").arg(source),
            Cover::Empty => command.arg("--tmpfs"),
            Cover::Unreadable => command.args(["--ro-bind", "/dev/null"]),
        };
        command.arg(path);
        if path.parent().is_none() {
            command.args(["--dev", "/dev"]);
        }
    }
    for (path, _) in covers.iter().filter(|(_, cover)| **cover == Cover::Empty) {
        command.arg("--remount-ro").arg(path);
    }
    command.arg("--chdir").arg(start.cwd).arg("--").arg(start.program);
    Ok(command)
}

/// Runs a shell that does nothing.
pub fn probe(bubblewrap: &Path) -> Result<()> {
    let plan = Plan { covers: [("/".into(), Cover::ReadOnly("/".into()))].into(), ..Plan::default() };
    let start =
        Start { program: "/bin/sh".as_ref(), cwd: "/".as_ref(), env: &IndexMap::new(), gate: &Gate::open() };
    let output = command(bubblewrap, &plan, &start)?.args(["-c", ":"]).stdin(Stdio::null()).output()?;
    if output.status.success() {
        Ok(())
    } else {
        Err(Error::failed(String::from_utf8_lossy(&output.stderr).trim()))
    }
}
