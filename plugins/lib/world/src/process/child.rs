//! One command, from its start to its end.

use std::{
    fs::File,
    future::pending,
    io,
    os::fd::OwnedFd,
    path::{Path, PathBuf},
    pin::pin,
    rc::Rc,
    time::Duration,
};

use dshd_sdk::{
    Code, Context, Error, Result,
    api::subprocess::{Exit, RunningProgram, Size, Stdin},
};
use nix::{
    sys::signal::{Signal, killpg},
    unistd::{AccessFlags, Pid, access},
};
use tokio::{
    sync::{Mutex, oneshot},
    task::{spawn_local, yield_now},
    time::{sleep, timeout},
};

use super::output::Output;
use crate::{
    environment::{Withheld, note_on_withheld},
    network::Gate,
    sandbox::Entered,
    secrets::Mask,
    sys::{
        self,
        mark::Mark,
        pipe::{self, Pipe},
        program::Program,
        tree::{self, Reaper, Tree},
    },
};

/// How long output may trail the exit, as from `> >(tee log)`. Only a command that leaves something
/// running with its output open waits this long.
const LINGER: Duration = Duration::from_millis(50);

/// How often the sandbox's stand-ins are brought in step while a command runs.
const SETTLE_EVERY: Duration = Duration::from_millis(500);

/// The most chunks that a pipe of the largest size holds.
const CHUNKS_IN_A_PIPE: usize = (1 << 20) / pipe::CHUNK;

pub struct Launch<'a> {
    pub scope: &'a str,
    pub stdin: Stdin,
    pub merge_output: bool,
    pub is_shell: bool,
    /// Its caller goes on writing to it.
    pub is_lasting: bool,
    pub explains: bool,
    pub entered: Option<Entered>,
    pub withheld: Option<Withheld>,
    pub mask: Mask,
    pub gate: Gate,
    pub timeout: Option<Duration>,
    pub grace: Duration,
}

/// If it is dropped before the command has ended, it kills all that the command started.
pub struct Child {
    pub name: String,
    pub control: Rc<Control>,
    tree: Tree,
    exited: oneshot::Receiver<Exit>,
    outputs: [Option<Pipe>; 2],
    timeout: Option<Duration>,
    grace: Duration,
    ended: bool,
    output: Output,
    /// It waits for input, so an end of its output that may start a secret cannot be held back for long.
    is_interactive: bool,
    /// Where the sandbox's notes go.
    notes_to: Option<Stream>,
    entered: Option<Entered>,
    withheld: Option<Withheld>,
    gate: Gate,
}

#[derive(Clone, Copy)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// What other calls can do to a running command.
pub struct Control {
    pid: Pid,
    /// The lock is fair, which keeps writes in order.
    input: Mutex<Option<Pipe>>,
    terminal: Option<File>,
    is_shell: bool,
}

/// The program that a command names, as a shell would find it.
pub fn locate(argv: &[String], cwd: &Path, path: Option<&String>) -> Result<PathBuf> {
    let program = argv.first().ok_or_else(|| Error::invalid("the command is empty"))?;
    let dirs =
        if program.contains('/') { "" } else { path.map_or("/usr/local/bin:/usr/bin:/bin", |path| path) };
    let mut candidates = dirs.split(':').map(|dir| cwd.join(dir).join(program));
    let found = candidates.find(|file| access(file, AccessFlags::X_OK).is_ok() && file.is_file());
    found.ok_or_else(|| Error::new(Code::NOT_FOUND, format!("`{program}` is not an installed program")))
}

impl Child {
    pub fn start(program: Program, launch: Launch, reaper: &Reaper) -> io::Result<Self> {
        let (mut input, mut stderr, mut terminal) = (None, None, None);
        let view = launch.entered.as_ref().and_then(Entered::view);
        let (stdout, theirs): (OwnedFd, [OwnedFd; 3]) = if let Stdin::Terminal(size) = launch.stdin {
            let (ours, theirs) = pipe::terminal(size, view.map(|view| &view.namespace.root))?;
            (input, terminal) = (Some(Pipe::new(ours.try_clone()?)?), Some(ours.try_clone()?));
            (ours.into(), [theirs.try_clone()?, theirs.try_clone()?, theirs])
        } else {
            let their_input = if launch.stdin == Stdin::Pipe {
                let (theirs, ours) = io::pipe()?;
                input = Some(Pipe::new(ours)?);
                theirs.into()
            } else {
                File::open("/dev/null")?.into()
            };
            let (ours, their_output) = io::pipe()?;
            let their_errors = if launch.merge_output {
                their_output.try_clone()?
            } else {
                let (ours, theirs) = io::pipe()?;
                stderr = Some(Pipe::new(ours)?);
                theirs
            };
            (ours.into(), [their_input, their_output.into(), their_errors.into()])
        };
        let (outputs, has_terminal) = ([Some(Pipe::new(stdout)?), stderr], terminal.is_some());
        // SAFETY: it only makes system calls.
        #[allow(unsafe_code)]
        let program = unsafe { program.before_exec(move || sys::lead_session(has_terminal)) };
        let name = format!("{:012x}", fastrand::u64(..1 << 48));
        let mark = Mark::of_command(launch.scope, &name);
        let pid = match launch.entered.as_ref().and_then(Entered::spawner) {
            Some(spawner) => spawner.spawn(mark.put_on(program), theirs)?,
            None => mark.put_on(program).spawn(theirs)?,
        };
        let sandbox = launch.entered.as_ref().map(|entered| entered.sandbox().clone());
        let is_merged = launch.merge_output || has_terminal;
        // A placeholder of another length would move the text on the screen of the user's terminal.
        let keeps_length = launch.is_lasting && (!is_merged || !launch.mask.is_empty());
        let exited = reaper.exit_of(pid);
        Ok(Self {
            name,
            control: Rc::new(Control { pid, input: Mutex::new(input), terminal, is_shell: launch.is_shell }),
            tree: Tree::of_command(mark, pid),
            exited,
            outputs,
            timeout: launch.timeout,
            grace: launch.grace,
            ended: false,
            output: Output::new(sandbox, launch.mask, keeps_length),
            is_interactive: launch.is_lasting,
            notes_to: launch.explains.then_some(if is_merged { Stream::Stdout } else { Stream::Stderr }),
            entered: launch.entered,
            withheld: launch.withheld,
            gate: launch.gate,
        })
    }

    /// Gives the output to `sink` until the command exits or runs out of time, or `stop` has a reason.
    pub async fn watch(
        mut self,
        stop: impl Future<Output = Error>,
        mut sink: impl AsyncFnMut(Stream, &[u8]),
    ) -> Result<Exit> {
        let run = async {
            let stopped = tokio::select! {
                exit = &mut self.exited => return Ok(exit?),
                () = self.gate.clock.sleep(self.timeout.unwrap_or_default()), if self.timeout.is_some() => None,
                reason = stop => Some(reason),
                () = keep_settled(self.entered.as_ref()) => None,
            };
            self.tree.end(self.grace).await;
            // A process that waits for a disk, or that belongs to another user, may outlive KILL.
            let exit = timeout(self.grace.max(LINGER), &mut self.exited).await.ok().and_then(Result::ok);
            let exit = exit.unwrap_or(Exit { code: None, signal: None, timed_out: true });
            stopped.map_or(Ok(Exit { timed_out: true, ..exit }), Err)
        };
        let outcome = {
            let pump = pump(&mut self.outputs, &mut self.output, self.is_interactive, &mut sink);
            let (mut run, mut pump) = (pin!(run), pin!(pump));
            tokio::select! {
                () = &mut pump => run.await,
                outcome = &mut run => {
                    _ = timeout(LINGER, pump).await;
                    outcome
                }
            }
        };
        self.ended = true;
        for (stream, pipe) in
            [Stream::Stdout, Stream::Stderr].into_iter().zip(std::mem::take(&mut self.outputs))
        {
            let Some(pipe) = pipe else { continue };
            // A slow sink may have left some of the command's own output in the pipe.
            for chunk in std::iter::from_fn(|| pipe.read_now()).take(CHUNKS_IN_A_PIPE) {
                sink(stream, &self.output.push(stream, &chunk)).await;
            }
            // Keep reading, or a background process would die of SIGPIPE at its next print.
            spawn_local(async move {
                while pipe.read().await.is_some() {
                    yield_now().await;
                }
            });
        }
        while let Some(stream) = self.output.holding() {
            sink(stream, &self.output.flush(stream)).await;
        }
        if let (Some(stream), entered, Ok(exit)) = (self.notes_to, self.entered.take(), &outcome) {
            let (tail, has_failed) = (self.output.tail(), exit.code != Some(0));
            // A command may have put a secret in the name of a host or a socket.
            let mask = self.output.mask();
            let masked = |note: String| String::from_utf8_lossy(&mask.apply(note.as_bytes())).into_owned();
            let of_sandbox = entered.into_iter().flat_map(|entered| {
                self.gate.notes().into_iter().map(&masked).chain(entered.explain(&tail, has_failed))
            });
            let withheld = self.withheld.as_ref().filter(|_| has_failed);
            let notes: String = of_sandbox
                .chain(withheld.and_then(|it| note_on_withheld(&it.names, &it.command, &tail, has_failed)))
                .map(|note| format!("[{note}]\n"))
                .collect();
            let line_end = if tail.is_empty() || tail.ends_with('\n') { "" } else { "\n" };
            if !notes.is_empty() {
                sink(stream, format!("{line_end}{notes}").as_bytes()).await;
            }
        }
        outcome
    }
}

/// It never ends.
async fn keep_settled(entered: Option<&Entered>) {
    let Some(entered) = entered else { return pending().await };
    loop {
        sleep(SETTLE_EVERY).await;
        entered.sandbox().settle(false);
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if !self.ended {
            self.tree.kill();
        }
    }
}

/// Runs until both outputs have ended.
async fn pump(
    outputs: &mut [Option<Pipe>; 2],
    output: &mut Output,
    is_interactive: bool,
    sink: &mut impl AsyncFnMut(Stream, &[u8]),
) {
    let next = async |pipe: &Option<Pipe>| match pipe {
        Some(pipe) => pipe.read().await,
        None => pending().await,
    };
    while outputs.iter().any(Option::is_some) {
        let (stream, chunk) = tokio::select! {
            chunk = next(&outputs[0]) => (Stream::Stdout, chunk),
            chunk = next(&outputs[1]) => (Stream::Stderr, chunk),
            () = sleep(LINGER), if is_interactive && output.holding().is_some() => {
                while let Some(stream) = output.holding() {
                    sink(stream, &output.flush(stream)).await;
                }
                continue;
            }
        };
        match chunk {
            Some(chunk) => {
                sink(stream, &output.push(stream, &chunk)).await;
                // A command that never stops printing must not keep its own time-out from being seen.
                yield_now().await;
            }
            None => outputs[stream as usize] = None,
        }
    }
}

impl Control {
    /// Its process, if it is a persistent shell.
    pub fn shell(&self) -> Option<i32> {
        self.is_shell.then_some(self.pid.as_raw())
    }

    pub async fn write(&self, data: &[u8], close: bool) -> Result<()> {
        let mut input = self.input.lock().await;
        let pipe = input.as_ref().ok_or_else(|| Error::failed("the process's input is closed"))?;
        pipe.write_all(data).await.context("writing to the process")?;
        match (close, &self.terminal) {
            (false, _) => {}
            (true, None) => *input = None,
            (true, Some(_)) => pipe.write_all(b"\x04").await?,
        }
        Ok(())
    }

    pub fn signal(&self, name: &str) -> Result<()> {
        let unknown = |_| Error::invalid(format!("`{name}` is not a signal; write it like SIGINT"));
        let signal: Signal = name.parse().map_err(unknown)?;
        let foreground = self.terminal.as_ref().and_then(pipe::foreground);
        Ok(killpg(foreground.unwrap_or(self.pid), signal)?)
    }

    pub fn programs(&self) -> Vec<RunningProgram> {
        let foreground = self.terminal.as_ref().and_then(pipe::foreground);
        let describe = |(name, group)| RunningProgram { name, is_foreground: Some(group) == foreground };
        tree::with_children(self.pid).into_iter().map(describe).collect()
    }

    pub fn resize(&self, size: Size) -> Result<()> {
        let terminal = self.terminal.as_ref().ok_or_else(|| Error::invalid("the process has no terminal"))?;
        Ok(pipe::resize(terminal, size)?)
    }
}
