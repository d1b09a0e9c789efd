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
use nix::{
    sys::{prctl, signal::Signal},
    unistd::setsid,
};

use crate::kernel::Launch;

/// Marks the processes that descend from this daemon.
static TREE: LazyLock<String> = LazyLock::new(|| {
    format!("{}-{}", std::process::id(), std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros())
});

/// Makes this process lead a session, out of reach of the terminal's signals, and adopt its orphaned
/// descendants. So they come to the daemon only when it has ended.
///
/// Built-in plugins and the janitor call it themselves. Doing it for them would take a fork, and
/// copying the daemon for each was a third of its boot.
pub fn lead_tree() -> io::Result<()> {
    Ok(setsid().and_then(|_| prctl::set_child_subreaper(true))?)
}

pub(crate) fn command(launch: &Launch) -> Command {
    let mut command = match (&launch.program, launch.wrapper.split_first()) {
        (Some(program), None) => Command::new(program),
        (None, None) => {
            // This names the running executable even after its file was replaced.
            let mut command = Command::new("/proc/self/exe");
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

fn own_path() -> PathBuf {
    let path = std::env::current_exe().unwrap_or_default();
    path.to_string_lossy().trim_end_matches(" (deleted)").into()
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
