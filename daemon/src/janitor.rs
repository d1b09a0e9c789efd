//! A process that outlives the daemon for a moment, to end what the daemon had started.

use std::{
    collections::HashSet,
    fs::File,
    io,
    process::{ExitCode, Stdio},
    time::Duration,
};

use dshd_protocol::{kernel::TREE_VARIABLE, link::Outbox};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use crate::{child::Children, kernel::Launch, launch, sys};

/// The argument with which the daemon starts its own executable to run [`janitor`].
pub const JANITOR: &str = "janitor";

/// Ends the processes that a daemon leaves behind, however it died. It is told the plugins' ids on
/// its input, `+ID` or `-ID` a line, and acts when that ends.
pub fn janitor() -> ExitCode {
    let Ok(tree) = std::env::var(TREE_VARIABLE) else {
        eprintln!("This is a part of dshd that the daemon starts by itself.");
        return ExitCode::FAILURE;
    };
    // It can do its work without leading a session.
    _ = sys::lead_tree();
    let mut leaders = HashSet::new();
    for id in io::stdin().lines().map_while(Result::ok).filter_map(|line| line.parse::<i32>().ok()) {
        _ = if id > 0 { leaders.insert(id) } else { leaders.remove(&-id) };
    }
    let mark = format!("{TREE_VARIABLE}={tree}");
    for _ in 0..400 {
        let left = sys::find_processes(&leaders, mark.as_bytes());
        if left.is_empty() {
            return ExitCode::SUCCESS;
        }
        left.into_iter().for_each(|id| _ = kill(Pid::from_raw(id), Signal::SIGKILL));
        std::thread::sleep(Duration::from_millis(5));
    }
    ExitCode::FAILURE
}

/// Keeps a janitor running until this is dropped. The janitor holds the service's lock too, so the
/// next daemon starts only once the last one's processes are gone.
pub(crate) async fn keep_running(children: Children, lock: Option<File>) {
    let mut is_failing = false;
    loop {
        // It cannot be started while descriptors or memory are short, and that passes.
        let outcome = run_one(&children, lock.as_ref()).await;
        if let (Err(error), false) = (&outcome, is_failing) {
            tracing::warn!("the janitor could not be started, and is tried each second: {error}");
        }
        is_failing = outcome.is_err();
        tokio::time::sleep(Duration::from_millis(if is_failing { 1000 } else { 100 })).await;
    }
}

async fn run_one(children: &Children, lock: Option<&File>) -> io::Result<()> {
    let arguments = vec![JANITOR.to_owned()];
    let launch = Launch { arguments, dir: "/".into(), leads_itself: true, ..Launch::default() };
    let lock = lock.map(File::try_clone).transpose()?;
    let mut command = launch::command(&launch);
    command.stdin(Stdio::piped()).stdout(lock.map_or_else(Stdio::null, Stdio::from)).stderr(Stdio::null());
    let mut janitor = tokio::process::Command::from(command).kill_on_drop(true).spawn()?;
    children.set_janitor(janitor.id(), janitor.stdin.take().map(|input| Outbox::start(input).0));
    janitor.wait().await.map(drop)
}
