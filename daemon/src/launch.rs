//! The command that starts a plugin's program, and the words for how that went.

use std::{
    io,
    os::unix::process::{CommandExt, ExitStatusExt},
    path::PathBuf,
    process::{Command, ExitStatus},
    sync::LazyLock,
};

use dshd_protocol::{
    kernel::TREE_VARIABLE,
    open_files::{self, UserLimit},
};
use nix::sys::signal::Signal;

use crate::{
    kernel::Launch,
    sys::{OWN_EXECUTABLE, lead_tree, own_path},
};

/// Marks the processes that descend from this daemon.
static TREE: LazyLock<String> = LazyLock::new(|| {
    format!("{}-{}", std::process::id(), std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros())
});

pub(crate) fn command(launch: &Launch) -> Command {
    let mut command = match (&launch.program, launch.wrapper.split_first()) {
        (Some(program), None) => Command::new(program),
        (None, None) => {
            let mut command = Command::new(OWN_EXECUTABLE);
            command.arg0("dshd");
            command
        }
        (program, Some((wrapper, arguments))) => {
            let mut command = Command::new(wrapper);
            command.args(arguments).arg(program.clone().unwrap_or_else(own_path));
            command
        }
    };
    command.args(&launch.arguments).current_dir(&launch.dir).env(TREE_VARIABLE, &*TREE);
    let limit = UserLimit::get();
    if !launch.leads_itself || !launch.wrapper.is_empty() {
        command.env_remove(open_files::VARIABLE);
        #[allow(unsafe_code, reason = "both only make system calls, which is safe between fork and exec")]
        unsafe {
            command.pre_exec(move || lead_tree().and_then(|()| limit.apply()));
        }
    } else if let Some(limit) = limit.0 {
        command.env(open_files::VARIABLE, limit.to_string());
    }
    command
}

pub(crate) fn cannot_start(launch: &Launch, error: &io::Error) -> String {
    let program =
        launch.wrapper.first().map(PathBuf::from).or(launch.program.clone()).unwrap_or_else(own_path);
    let remedy = match error.kind() {
        io::ErrorKind::NotFound if program.is_file() => {
            "; the interpreter on its `#!` line is missing, or that line ends in CRLF"
        }
        io::ErrorKind::NotFound => "; install or build it, or correct `command` in plugin.toml",
        io::ErrorKind::PermissionDenied => "; make it executable with `chmod +x`",
        _ => "",
    };
    format!("`{}` could not be started: {error}{remedy}", program.display())
}

pub(crate) fn describe_exit(status: ExitStatus, stderr: &str) -> String {
    let how = match (status.code(), status.signal().and_then(|number| Signal::try_from(number).ok())) {
        (Some(code), _) => format!("it exited with status {code}"),
        (None, Some(signal)) => format!("it was killed by {signal}"),
        (None, None) => format!("it ended with {status}"),
    };
    if stderr.is_empty() { how } else { format!("{how}: {stderr}") }
}
