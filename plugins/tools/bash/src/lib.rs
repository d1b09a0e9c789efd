//! The `bash` tool: one command in a fresh shell, waited for or as a background job.

mod jobs;
mod persistent;
mod report;
mod unread;

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use dshd_sdk::{
    Code, Cx, Declare, Error, Plugin, Result, Shown, ToolKind,
    api::{
        sandbox::NO_SANDBOX,
        subprocess::{Command, Exit, Ran, RunCommand},
        tools::{TIMED_OUT, WHOLE_BYTES, Wider},
    },
    kernel::{Initialize, Reason},
    tool, wire,
};
use jobs::Job;
pub use persistent::PersistentShell;
use report::{describe_exit, report, sandbox_hint};

/// Nobody is there to type, so no program may wait for an editor, a pager or a password.
const UNATTENDED: [(&str, &str); 9] = [
    ("EDITOR", "true"),
    ("VISUAL", "true"),
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
];

pub struct Bash {
    config: Config,
    /// Of all scopes, oldest first.
    jobs: RefCell<Vec<Rc<Job>>>,
    has_had_jobs: Cell<bool>,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// The shell and its arguments. The command follows them.
    shell: Vec<String>,
    /// For a call that names no time-out. A job has none unless its call names one.
    timeout_ms: u64,
    max_timeout_ms: u64,
    /// Longer output becomes its head, its tail and the path of a spill file.
    max_output_bytes: usize,
    /// How many jobs one agent may have running.
    max_jobs: usize,
    /// How many turns in a row the ends of jobs may start. Further notices wait for the next turn.
    max_self_wakes: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            shell: vec!["bash".into(), "-c".into()],
            timeout_ms: 120_000,
            max_timeout_ms: 600_000,
            max_output_bytes: 50_000,
            max_jobs: 10,
            max_self_wakes: 3,
        }
    }
}

fn time_limit(asked_ms: Option<u64>, default_ms: u64, max_ms: u64) -> u64 {
    asked_ms.filter(|ms| *ms > 0).unwrap_or(default_ms).min(max_ms)
}

fn shell_command(argv: Vec<String>) -> Command {
    let env = UNATTENDED.map(|(name, value)| (name.into(), value.into())).into();
    Command { argv, env, merge_output: true, ..Command::default() }
}

#[wire]
#[derive(Default)]
struct Outcome {
    /// Standard output and standard error, in the order in which they were written.
    output: String,
    /// Absent if a signal ended it, or it is a job.
    code: Option<i32>,
    signal: Option<i32>,
    timed_out: bool,
    job_id: Option<String>,
}

impl Outcome {
    fn shown(output: String, exit: Exit, text: String) -> Shown<Self> {
        let Exit { code, signal, timed_out } = exit;
        let shown =
            Shown::new(Self { output, code, signal, timed_out, job_id: None }, text).with_detail(&exit);
        Shown { error: timed_out.then_some(TIMED_OUT), ..shown }
    }
}

/// A program gets an error, because it could mistake cut output for the whole.
fn too_much_output(exit: Exit) -> Error {
    let (status, most) = (describe_exit(exit), WHOLE_BYTES >> 20);
    let remedy = "send it to a file, and read that in parts";
    let message = format!("the command ran ({status}), but its output is over {most} MiB; {remedy}");
    Error::new(Code::LIMIT, message)
}

impl Plugin for Bash {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe("The bash tool, and its background jobs").seamless().lazy();
        declare.inject(&["subprocess"]).optional(&["agents", "fs", "sessions"]);
        declare.add(Self::bash).add(Self::job_output).add(Self::job_list).add(Self::job_kill);
    }

    async fn initialize(config: Config, _: Initialize) -> Result<Self> {
        Ok(Self { config, jobs: RefCell::default(), has_had_jobs: Cell::default() })
    }

    async fn deactivate(&'static self, _: Cx, reason: Reason) -> Result<()> {
        self.abandon_jobs(reason).await;
        Ok(())
    }
}

impl Bash {
    /// Run a command in a fresh bash, with no input and no terminal. The directory and variables do
    /// not carry over between calls. Put scratch files in $TMPDIR.
    #[tool(
        kind = ToolKind::Execute, command = "command", directory = "workdir",
        category = "shell", timeout_ms = 0, error = TIMED_OUT, error = NO_SANDBOX
    )]
    async fn bash(
        &'static self,
        cx: Cx,
        command: String,
        /// What it does, in a few words, for the user.
        #[serde(rename = "description")]
        _description: Option<String>,
        /// Raise it for a command that takes minutes.
        #[serde(rename = "timeoutMs")]
        timeout_ms: Option<u64>,
        workdir: Option<String>,
        /// Returns a job id at once. You are told when the job ends.
        run_in_background: Option<bool>,
        /// Asks the user for what a sandbox note names.
        sandbox_allow: Option<Vec<String>>,
        /// Last resort, if sandbox_allow cannot help.
        sandbox_permissions: Option<Wider>,
        /// Why either is needed.
        #[serde(rename = "justification")]
        _justification: Option<String>,
    ) -> Result<Shown<Outcome>> {
        let config = &self.config;
        let command = Command {
            cwd: workdir,
            permission: sandbox_permissions.map(Into::into),
            exceptions: sandbox_allow.unwrap_or_default(),
            timeout_ms: timeout_ms.filter(|ms| *ms > 0),
            ..shell_command(config.shell.iter().cloned().chain([command]).collect())
        };
        if run_in_background == Some(true) {
            let id = self.start_job(&cx, command).await?;
            let text = format!("Started {id}.");
            return Ok(Shown::new(Outcome { job_id: Some(id), ..Outcome::default() }, text));
        }
        let limit = time_limit(timeout_ms, config.timeout_ms, config.max_timeout_ms);
        let command = Command { timeout_ms: Some(limit), ..command };
        let keep_bytes = if cx.wants_whole() { WHOLE_BYTES } else { config.max_output_bytes };
        let run = RunCommand { command, input: Default::default(), keep_bytes };
        let Ran { exit, stdout, permission, .. } = cx.call(run).relay(&cx).await?;
        if cx.wants_whole() && stdout.overflow.is_some() {
            return Err(too_much_output(exit));
        }

        let output = stdout.to_string();
        let notes = match exit {
            Exit { timed_out: true, .. } => [
                Some(format!("timed out after {limit} ms; timeoutMs can be up to {}", config.max_timeout_ms)),
                None,
            ],
            Exit { code: Some(0), .. } => [None, None],
            _ => [Some(describe_exit(exit)), sandbox_hint(&output, permission)],
        };
        let text = report(&output, notes);
        Ok(Outcome::shown(output, exit, text))
    }
}
