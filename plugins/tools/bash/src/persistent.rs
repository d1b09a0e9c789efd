//! A `bash` tool whose shell lasts from call to call, for a preset to mount over the plain one.

use std::{cell::RefCell, collections::HashMap, rc::Rc, time::Duration};

use dshd_sdk::{
    Call, Cx, Declare, Error, Plugin, Result, Shown, ToolKind,
    api::{
        log::Permission,
        sandbox::{GetPolicy, NO_SANDBOX},
        subprocess::{Activity, Command, Exit, Spawn, Stdin, WriteInput},
        tools::TIMED_OUT,
    },
    kernel::{Initialize, ScopeClosed},
    listener, spawn, tool, wire,
};
use tokio::{
    sync::{Mutex, Notify, mpsc},
    time::timeout,
};

use crate::{
    Outcome,
    report::{describe_exit, report},
    shell_command, time_limit,
    unread::Unread,
    with_added_variables,
};

/// The descriptor on which the shell reports, so that no redirection of a command's loses the report.
const REPORTS: u8 = 97;

const RESTARTS: &str = "The next command gets a new shell";

pub struct PersistentShell {
    config: Config,
    /// By scope. A call holds the lock, and takes the shell out while it runs, so that a cancel drops it.
    shells: RefCell<HashMap<String, Rc<Mutex<Option<Shell>>>>>,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// A shell that takes bash's syntax on its standard input.
    shell: Vec<String>,
    /// For a call that names no time-out.
    timeout_ms: u64,
    max_timeout_ms: u64,
    /// Longer output becomes its head, its tail and the path of a spill file.
    max_output_bytes: usize,
}

impl Default for Config {
    fn default() -> Self {
        let crate::Config { timeout_ms, max_timeout_ms, max_output_bytes, .. } = Default::default();
        Self { shell: vec!["bash".into()], timeout_ms, max_timeout_ms, max_output_bytes }
    }
}

/// Dropping it, as a cancel does, kills it with all that it runs.
struct Shell {
    process: String,
    /// The permission and the exceptions that it started with.
    sandbox: (Permission, Vec<String>),
    /// Comes before the status of each command, as three digits.
    marker: String,
    unread: Rc<Mutex<Unread>>,
    ends: mpsc::UnboundedReceiver<End>,
    kill: Rc<Notify>,
}

enum End {
    Command(i32),
    Shell(Result<Exit>),
}

impl Plugin for PersistentShell {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe("A bash tool whose shell lasts from call to call").seamless().lazy();
        declare.inject(&["subprocess", "sandbox"]).optional(&["fs"]).add(Self::bash).add(Self::forget);
    }

    async fn initialize(config: Config, _: Initialize) -> Result<Self> {
        Ok(Self { config, shells: RefCell::default() })
    }
}

impl PersistentShell {
    /// Run a command in bash, with no input and no terminal. The directory, variables and functions
    /// carry over between calls.
    #[tool(
        kind = ToolKind::Execute, command = "command",
        category = "shell", timeout_ms = 0, error = TIMED_OUT, error = NO_SANDBOX
    )]
    async fn bash(
        &self,
        cx: Cx,
        #[schemars(extend("x-aliases" = ["cmd"]))] command: String,
        /// Raise it for a command that takes minutes.
        #[serde(rename = "timeoutMs")]
        #[schemars(extend("x-aliases" = ["timeout", "timeout_ms"]))]
        timeout_ms: Option<u64>,
    ) -> Result<Shown<Outcome>> {
        let slot = self.shells.borrow_mut().entry(cx.scope().to_owned()).or_default().clone();
        let mut slot = slot.lock().await;
        let sandbox = cx.call(GetPolicy {}).await.map(|policy| (policy.permission, policy.exceptions))?;
        // A shell keeps the sandbox that it started in.
        let stale = slot.take_if(|shell| shell.sandbox != sandbox || !shell.ends.is_empty());
        let renewed =
            stale.map(|_| "This ran in a new shell: the old one had ended, or had another permission".into());
        let mut shell = match slot.take() {
            Some(shell) => shell,
            None => Shell::start(&cx, &self.config, sandbox).await?,
        };

        shell.unread.lock().await.keep_for(&cx);
        let limit = time_limit(timeout_ms, self.config.timeout_ms, self.config.max_timeout_ms);
        let (exit, note) = match timeout(Duration::from_millis(limit), shell.run(&cx, &command)).await {
            Ok(Ok(End::Command(code))) => (Exit { code: Some(code), signal: None, timed_out: false }, None),
            Ok(Ok(End::Shell(exit))) => (exit?, Some(format!("The shell has ended. {RESTARTS}"))),
            Ok(Err(error)) => return Err(error),
            Err(_) => {
                shell.kill.notify_one();
                while let Some(End::Command(_)) = shell.ends.recv().await {}
                let note = format!("The shell was killed after {limit} ms. {RESTARTS}");
                (Exit { code: None, signal: None, timed_out: true }, Some(note))
            }
        };
        let output = shell.unread.lock().await.take_for(&cx, &describe_exit(exit)).await;
        *slot = note.is_none().then_some(shell);
        let output = output?;
        let text = report(&output, [(exit.code != Some(0)).then(|| describe_exit(exit)), note, renewed]);
        Ok(Outcome::shown(output, exit, text))
    }

    #[listener]
    async fn forget(&self, closed: ScopeClosed) -> Result<()> {
        self.shells.borrow_mut().remove(&closed.scope);
        Ok(())
    }
}

impl Shell {
    async fn start(cx: &Cx, config: &Config, sandbox: (Permission, Vec<String>)) -> Result<Self> {
        let command = Command { is_shell: true, ..shell_command(config.shell.clone()) };
        let command = with_added_variables(cx, command).await?;
        let mut call = cx.detached().call(Spawn { command, input: Stdin::Pipe });
        let Some(Activity::Started { process }) = call.next().await else {
            return Err(call.await.err().unwrap_or_else(|| Error::failed("the shell did not start")));
        };
        let (sender, ends) = mpsc::unbounded_channel();
        let marker = format!("{:032x}", fastrand::u128(..));
        let unread = Rc::new(Mutex::new(Unread::new(cx, config.max_output_bytes)));
        let shell = Self { process, sandbox, marker, unread, ends, kill: Rc::default() };
        spawn(follow(call, shell.marker.clone(), shell.unread.clone(), sender, shell.kill.clone()));
        shell.write(cx, format!("exec {REPORTS}>&1; shopt -s expand_aliases\n")).await?;
        Ok(shell)
    }

    /// Through `eval`, a syntax error is the command's own, and cannot swallow what follows.
    async fn run(&mut self, cx: &Cx, command: &str) -> Result<End> {
        let quoted = command.replace('\'', r"'\''");
        // In two parts, so that a shell which echoes its input does not print the marker.
        let (start, end) = self.marker.split_at(1);
        let report = format!("{{ builtin printf '%s%s%03d' {start} {end} $? >&{REPORTS}; }} 2>/dev/null");
        // After an open quote in `eval`, bash's parser needs the empty line to know `{` again.
        self.write(cx, format!("builtin eval -- '{quoted}' </dev/null {REPORTS}>&-\n\n{report}\n")).await?;
        self.ends.recv().await.ok_or_else(Error::cancelled)
    }

    async fn write(&self, cx: &Cx, text: String) -> Result<()> {
        cx.call(WriteInput { process: self.process.clone(), data: text.into(), close: false }).await
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        self.kill.notify_one();
    }
}

/// Separates the shell's status reports from its output.
async fn follow(
    mut call: Call<Exit, Activity>,
    marker: String,
    unread: Rc<Mutex<Unread>>,
    ends: mpsc::UnboundedSender<End>,
    kill: Rc<Notify>,
) {
    let (marker, length) = (marker.as_bytes(), marker.len() + 3);
    // The end of the output so far, which may be the start of a report.
    let mut held = Vec::new();
    loop {
        tokio::select! {
            activity = call.next() => match activity {
                Some(Activity::Stdout(bytes)) => held.extend(bytes.0),
                Some(_) => {}
                None => break,
            },
            () = kill.notified() => call.cancel(),
        }
        // The call that a report wakes waits for this lock, so it sees all of its output.
        let mut unread = unread.lock().await;
        if let Some(at) = held.windows(length).position(|window| window.starts_with(marker)) {
            let digits = String::from_utf8_lossy(&held[at + marker.len()..at + length]);
            _ = ends.send(End::Command(digits.parse().unwrap_or(-1)));
            unread.push(&held[..at]).await;
            held.drain(..at + length);
        }
        unread.push(held.drain(..held.len().saturating_sub(length)).as_slice()).await;
    }
    unread.lock().await.push(&held).await;
    _ = ends.send(End::Shell(call.await));
}
