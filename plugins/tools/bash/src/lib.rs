//! The `bash` tool: one command in a fresh shell, waited for or as a background job.

mod jobs;
mod lasting;
mod persistent;
mod process;
mod report;
mod script;
mod unread;
mod variables;

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::Duration,
};

use dshd_sdk::{
    Code, Cx, Declare, Error, Plugin, Result, Shown, ToolKind,
    api::{
        agents::WorkSource,
        insight::JobSource,
        sandbox::NO_SANDBOX,
        subprocess::{Command, Exit, ShellEnvironment},
        tools::{TIMED_OUT, WHOLE_BYTES, Wider},
    },
    kernel::{Initialize, Reason, ScopeClosed},
    listener, tool, wire,
};
use jobs::Job;
use lasting::{Carried, Lasting};
pub use persistent::PersistentShell;
use process::Process;
use report::{describe_exit, report};
use script::Script;
use unread::Unread;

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
    id: String,
    /// Of all scopes, oldest first.
    jobs: RefCell<Vec<Rc<Job>>>,
    lasting: Lasting,
    stays_running: Cell<bool>,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// The shell and its arguments. The command follows them.
    shell: Vec<String>,
    /// For a call that names no time-out. A job has none unless its call names one.
    timeout_ms: u64,
    max_timeout_ms: u64,
    /// Kill a command at its time-out. Otherwise it goes on as a job.
    kill_at_timeout: bool,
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
            kill_at_timeout: false,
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

async fn with_added_variables(cx: &Cx, mut command: Command) -> Result<Command> {
    if command.permission.is_none() && command.exceptions.is_empty() {
        command.env.extend(cx.waterfall(ShellEnvironment {}, async |_, _| Ok(Default::default())).await?);
    }
    Ok(command)
}

#[wire]
#[derive(Default)]
struct Outcome {
    /// Standard output and standard error, in the order in which they were written.
    /// A `cd` in a program lasts for that call only.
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

    fn of_job(self, job_id: String, text: String) -> Shown<Self> {
        Shown::new(Self { job_id: Some(job_id.clone()), ..self }, text).with_detail(&JobDetail { job_id })
    }
}

/// The `detail` of a call whose command runs on as a job.
#[wire]
struct JobDetail {
    job_id: String,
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
        declare.add(Self::restore).define::<ShellEnvironment>();
    }

    async fn initialize(config: Config, init: Initialize) -> Result<Self> {
        let (jobs, lasting, stays_running) = Default::default();
        Ok(Self { config, id: init.id, jobs, lasting, stays_running })
    }

    async fn deactivate(&'static self, _: Cx, reason: Reason) -> Result<()> {
        self.stays_running.set(false);
        self.lasting.clear().await;
        self.abandon_jobs(reason).await;
        Ok(())
    }
}

impl Bash {
    /// Run a command in bash, with no input or terminal. The directory and exports carry over.
    #[tool(
        kind = ToolKind::Execute, command = "command", directory = "workdir",
        category = "shell", timeout_ms = 0, error = TIMED_OUT, error = NO_SANDBOX
    )]
    async fn bash(
        &'static self,
        cx: Cx,
        #[schemars(extend("x-aliases" = ["cmd"]))] command: String,
        /// A few words for the user.
        #[serde(rename = "description")]
        _description: Option<String>,
        /// Then it becomes a job.
        #[serde(rename = "timeoutMs")]
        #[schemars(extend("x-aliases" = ["timeout", "timeout_ms"]))]
        timeout_ms: Option<u64>,
        #[schemars(extend("x-aliases" = ["cwd"]))] workdir: Option<String>,
        /// As a job. You are told when it ends.
        run_in_background: Option<bool>,
        /// Asks the user for what a sandbox note names.
        sandbox_allow: Option<Vec<String>>,
        /// Last resort, if sandbox_allow cannot help.
        sandbox_permissions: Option<Wider>,
        /// Why either is needed.
        #[serde(rename = "justification")]
        _justification: Option<String>,
    ) -> Result<Shown<Outcome>> {
        let (config, text) = (&self.config, command);
        let command = Command {
            cwd: workdir,
            permission: sandbox_permissions.map(Into::into),
            exceptions: sandbox_allow.unwrap_or_default(),
            timeout_ms: timeout_ms.filter(|ms| *ms > 0),
            explain: true,
            ..shell_command(Vec::new())
        };
        let is_job = run_in_background == Some(true);
        if is_job {
            self.make_room_for_job(&cx).await?;
        }
        let mut carried = self.carry_into(&cx, &command).await?;
        let may_watch = !is_job && carried.session.is_some();
        let script = Script::new(&config.shell, &text, &carried.variables, may_watch)?;
        // The time-out of a command that is waited for is kept here, since it may not end the command.
        let command = Command { timeout_ms: command.timeout_ms.filter(|_| is_job), ..command };
        let command = with_added_variables(&cx, command).await?;
        let process = match Process::start(&cx, command, script).await {
            Ok(process) => process,
            Err(error) => return Err(self.failed_to_start(&cx, &carried, error).await),
        };
        if !is_job {
            let limit = time_limit(timeout_ms, config.timeout_ms, config.max_timeout_ms);
            return self.wait_for(&cx, &text, process, carried, limit).await;
        }
        let id = self.add_job(&cx, &text, process, Unread::new(&cx, config.max_output_bytes));
        self.carry_from(&cx, &mut carried, None).await;
        let text = report(&format!("Started {id}."), carried.notes.into_iter().map(Some));
        Ok(Outcome::default().of_job(id, text))
    }

    async fn wait_for(
        &'static self,
        cx: &Cx,
        command: &str,
        mut process: Process,
        mut carried: Carried,
        limit: u64,
    ) -> Result<Shown<Outcome>> {
        let config = &self.config;
        let mut unread =
            Unread::new(cx, if cx.wants_whole() { WHOLE_BYTES } else { config.max_output_bytes });
        let has_ended =
            cx.without_deadline(process.wait(cx, &mut unread, Duration::from_millis(limit))).await?;
        let (exit, status, reports) = if has_ended {
            let exit = process.call.await?;
            let status = (exit.code != Some(0)).then(|| describe_exit(exit));
            (exit, status, process.reports.filter(|_| exit.code.is_some()))
        } else {
            // A program would take the output so far for the whole.
            let may_go_on = !config.kill_at_timeout && !cx.wants_whole();
            let room = if may_go_on { Some(self.make_room_for_job(cx).await) } else { None };
            if let Some(Ok(())) = room {
                let output = unread.take_for(cx, "running").await?;
                let id = self.add_job(cx, command, process, unread);
                self.carry_from(cx, &mut carried, None).await;
                let status =
                    format!("still running after {limit} ms, now as {id}; you are told when it ends");
                let text = report(&output, [status].into_iter().chain(carried.notes).map(Some));
                return Ok(Outcome { output, timed_out: true, ..Outcome::default() }.of_job(id, text));
            }
            process.kill(&mut unread).await;
            carried.notes.extend(room.and_then(Result::err).map(|why| format!("It was killed, since {why}")));
            let status =
                format!("timed out after {limit} ms; timeoutMs can be up to {}", config.max_timeout_ms);
            (Exit { code: None, signal: None, timed_out: true }, Some(status), None)
        };
        self.carry_from(cx, &mut carried, reports.as_ref()).await;
        let output = unread.take_for(cx, &describe_exit(exit)).await.map_err(|_| too_much_output(exit))?;
        let output = if exit.code == Some(0) { output } else { script::without_prefix(&output) };
        // A command often fails because the model has forgotten an earlier `cd`.
        let place = carried.directory.filter(|_| status.is_some()).map(|path| format!("It ran in {path}"));
        let text = report(&output, [status, place].into_iter().chain(carried.notes.into_iter().map(Some)));
        Ok(Outcome::shown(output, exit, text))
    }

    /// An effect that is added at run time keeps this process from being stopped as idle, and so keeps
    /// the variables, and the output of a job that has ended.
    async fn stay_running(&'static self, cx: &Cx) -> Result<()> {
        if !self.stays_running.replace(true) {
            let effects = |declare: &mut Declare<Self>| {
                declare.add(Self::forget).contribute("jobs", WorkSource {}, Self::running_jobs);
                declare.contribute("jobs", JobSource {}, Self::jobs_for_user);
            };
            cx.detached().add(self, effects).await.inspect_err(|_| self.stays_running.set(false))?;
        }
        Ok(())
    }

    #[listener]
    async fn forget(&self, closed: ScopeClosed) -> Result<()> {
        self.forget_jobs(&closed.scope);
        self.forget_lasting(&closed.scope).await
    }
}
