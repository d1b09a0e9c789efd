//! The `subprocess` service: the processes of the execution world, which may be on another machine.
//!
//! A command runs under the scope's [`Policy`](crate::sandbox::Policy), in a process session of its
//! own. Cancelling its call ends it and all that it started. What it leaves running when it exits
//! lives until the scope closes.

use dshd_protocol::{contracts, wire};
use indexmap::IndexMap;

use crate::{fs::Bytes, log::Permission};

contracts! {
    method "subprocess.run": RunCommand => Ran, streams String;
    method "subprocess.spawn": Spawn => Exit, streams Activity;
    method "subprocess.write": WriteInput => ();
    method "subprocess.signal": SendSignal => ();
    method(idempotent) "subprocess.resize": Resize => ();
    method(idempotent) "subprocess.programs": ListPrograms => Vec<RunningProgram>;

    event(Waterfall) "shell/environment": ShellEnvironment => IndexMap<String, String>;
}

#[wire(public)]
#[derive(Default)]
pub struct Command {
    /// The program and its arguments. A program that is not there fails with `NOT_FOUND`.
    pub argv: Vec<String>,
    /// The default is the scope's directory.
    pub cwd: Option<String>,
    /// Laid over the scope's environment, which has lost its secrets.
    #[serde(default)]
    pub env: IndexMap<String, String>,
    /// For this command alone, in place of the scope's.
    pub permission: Option<Permission>,
    /// For this command alone, besides the `exceptions` of the scope's policy.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exceptions: Vec<String>,
    /// Its output is for a model or a person. At its end the world adds lines in brackets to its standard
    /// error, which say what the sandbox refused or held back, and the remedy.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub explain: bool,
    /// Its standard error goes where its standard output does, so the two stay in order.
    #[serde(default)]
    pub merge_output: bool,
    pub timeout_ms: Option<u64>,
    /// It is a shell that lasts from one command to the next. What it has started counts as left
    /// running, and so is named to the user before the session ends it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_shell: bool,
    /// The user wrote it, as a hook, so the policy's `denials` do not bind it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_users_own: bool,
    /// The user has just typed it. With the permission `full`, it also gets the secret variables, and its
    /// output has a placeholder for each known secret. In a terminal it has as many stars.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_typed: bool,
}

/// A shell for the model's commands is about to start. The answer is laid over its environment. It is not
/// emitted for a command with a wider permission or an exception, which such variables could steer.
#[wire(public)]
#[derive(Default)]
pub struct ShellEnvironment {}

/// Runs a command to its end, and keeps a bounded part of its output. The stream is a preview of
/// both outputs, which skips when the command writes fast.
#[wire(public)]
pub struct RunCommand {
    pub command: Command,
    /// All of its standard input.
    #[serde(default)]
    pub input: Bytes,
    /// How much of each output to keep.
    pub keep_bytes: usize,
}

#[wire(public)]
pub struct Ran {
    pub exit: Exit,
    pub stdout: Captured,
    pub stderr: Captured,
    /// The one that it ran under.
    pub permission: Permission,
}

#[wire(public)]
#[derive(Copy)]
pub struct Exit {
    /// Absent if a signal ended it.
    pub code: Option<i32>,
    pub signal: Option<i32>,
    pub timed_out: bool,
}

#[wire(public)]
#[derive(Default)]
pub struct Captured {
    /// The whole output, unless there is an `overflow`.
    pub head: String,
    pub overflow: Option<Overflow>,
}

#[wire(public)]
pub struct Overflow {
    /// How many bytes lie between the head and the tail.
    pub omitted: u64,
    pub tail: String,
    /// A capped, expiring file with the output from its start. Absent if it could not be written.
    pub spill: Option<String>,
    /// The file reached its cap.
    pub capped: bool,
}

/// The output as a model is shown it.
impl std::fmt::Display for Captured {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.head)?;
        let Some(Overflow { omitted, tail, spill, capped }) = &self.overflow else { return Ok(()) };
        let part = if *capped { "The first part of the" } else { "The whole" };
        let saved = spill.as_ref().map(|path| format!(" {part} output is in {path}")).unwrap_or_default();
        write!(f, "\n[{omitted} bytes left out.{saved}]\n{tail}")
    }
}

/// Runs a command and streams all of its output. The call lasts as long as the process.
#[wire(public)]
#[derive(Default)]
pub struct Spawn {
    pub command: Command,
    #[serde(default)]
    pub input: Stdin,
}

/// When the service is reloaded, a process with no input runs on. Any other is ended, and its call
/// fails with `AGAIN`.
#[wire(public)]
#[derive(Copy, Default)]
pub enum Stdin {
    #[default]
    Closed,
    Pipe,
    /// A terminal of its own, whose output is streamed as `stdout`.
    Terminal(Size),
}

#[wire(public)]
#[derive(Copy)]
pub struct Size {
    pub rows: u16,
    pub columns: u16,
}

/// A chunk of output may end within a character.
#[wire(public)]
pub enum Activity {
    /// It comes first. The other methods know the process by this name, in the same scope.
    Started {
        process: String,
    },
    Stdout(Bytes),
    Stderr(Bytes),
}

/// Answers once the process's input has taken the data. Writes arrive in the order of the calls.
#[wire(public)]
#[derive(Default)]
pub struct WriteInput {
    pub process: String,
    #[serde(default)]
    pub data: Bytes,
    /// Then ends its input.
    #[serde(default)]
    pub close: bool,
}

/// Signals the process's group or, in a terminal, the group in the foreground.
#[wire(public)]
pub struct SendSignal {
    pub process: String,
    /// Such as `SIGINT`.
    pub signal: String,
}

#[wire(public)]
pub struct Resize {
    pub process: String,
    pub size: Size,
}

/// What a process runs: itself first, then those that it has started, without their descendants.
#[wire(public)]
pub struct ListPrograms {
    pub process: String,
}

#[wire(public)]
pub struct RunningProgram {
    /// Such as `vim`. It has no arguments, which might hold a secret.
    pub name: String,
    /// It gets what is typed into the terminal.
    pub is_foreground: bool,
}
