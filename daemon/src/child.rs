//! A plugin's process: starting it, reading it, and ending it with all that it started.

use std::{
    cell::RefCell,
    collections::{HashSet, VecDeque},
    io,
    process::{ExitStatus, Stdio},
    rc::Rc,
    time::{Duration, Instant},
};

use dshd_protocol::{
    Error, Message,
    kernel::Level,
    limits,
    link::{Line, Lines, Outbox},
};
use nix::{
    sys::{
        signal::{Signal, kill, killpg},
        wait::{WaitPidFlag, waitpid},
    },
    unistd::Pid,
};
use tokio::{
    io::AsyncRead,
    process::{Child, ChildStdin},
    sync::{mpsc, watch},
    task::spawn_local,
    time::{sleep, timeout},
};

use crate::{
    events::{Event, Events},
    kernel::{Input, Launch, PeerId},
    launch::{command, describe_exit},
    malformed::Malformed,
    sys,
};

const PRINTED_LINE_BYTES: usize = 4 << 10;
const PRINTED_LINES_A_SECOND: u32 = 500;
const LARGE_LINE_BYTES: usize = 64 << 10;
const TAIL_LINES: usize = 12;

/// How long to wait for the exit once the output has ended, and the other way round.
const EXIT_GRACE: Duration = Duration::from_secs(1);

/// What the server can do to a plugin's process.
pub(crate) struct Controls {
    signals: mpsc::UnboundedSender<Signal>,
    reading: watch::Sender<Reading>,
}

#[derive(PartialEq)]
enum Reading {
    On,
    Off,
    /// The process has ended, so no more than a pipe's worth is left.
    ToTheEnd,
}

impl Controls {
    pub fn signal(&self, signal: Signal) {
        _ = self.signals.send(signal);
    }

    pub fn read(&self, on: bool) {
        if *self.reading.borrow() != Reading::ToTheEnd {
            self.reading.send_replace(if on { Reading::On } else { Reading::Off });
        }
    }
}

/// The daemon's own children. Any other child that it has is an orphan of a plugin that has ended.
#[derive(Clone, Default)]
pub(crate) struct Children(Rc<RefCell<Pids>>);

#[derive(Default)]
struct Pids {
    plugins: HashSet<u32>,
    janitor: Option<(u32, Outbox)>,
}

impl Children {
    /// Returns the process's id, and the way to write to it and to signal it.
    pub fn spawn(
        &self,
        peer: PeerId,
        entry: &str,
        launch: &Launch,
        events: Events,
    ) -> io::Result<(u32, ChildStdin, Controls)> {
        let mut command = tokio::process::Command::from(command(launch));
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (Some(pid), Some(stdin), Some(stdout), Some(stderr)) =
            (child.id(), child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        self.note(pid, true);
        let (signals, requested) = mpsc::unbounded_channel();
        let printer =
            Printer { peer, entry: entry.into(), events: events.clone(), since: Instant::now(), lines: 0 };
        let (children, reading) = (self.clone(), watch::Sender::new(Reading::On));
        let controls = Controls { signals, reading: reading.clone() };
        spawn_local(async move {
            let mut messages = spawn_local(read_messages(stdout, printer.clone(), reading.subscribe()));
            let mut tail = spawn_local(read_stderr(stderr, printer));
            let status = wait(&mut child, pid, requested).await;
            reading.send_replace(Reading::ToTheEnd);
            children.note(pid, false);
            children.kill_orphans().await;
            // The kernel must get its last messages before `Gone`.
            let output = timeout(EXIT_GRACE, async { tokio::join!(&mut messages, &mut tail).1 }).await;
            messages.abort();
            tail.abort();
            let stderr = output.ok().and_then(Result::ok).unwrap_or_default();
            let how = status.map_or_else(|error| error.to_string(), |status| describe_exit(status, &stderr));
            events.input(Input::Gone { peer, how }).await;
        });
        Ok((pid, stdin, controls))
    }

    pub fn set_janitor(&self, pid: Option<u32>, input: Option<Outbox>) {
        let mut pids = self.0.borrow_mut();
        input.iter().for_each(|input| pids.plugins.iter().for_each(|pid| input.send(format!("+{pid}\n"))));
        pids.janitor = pid.zip(input);
    }

    fn note(&self, pid: u32, alive: bool) {
        let mut pids = self.0.borrow_mut();
        _ = if alive { pids.plugins.insert(pid) } else { pids.plugins.remove(&pid) };
        if let Some((_, input)) = &pids.janitor {
            input.send(format!("{}{pid}\n", if alive { '+' } else { '-' }));
        }
    }

    /// Each one that ends passes its own children on to the daemon, so this goes on until none is left.
    async fn kill_orphans(&self) {
        let started = Instant::now();
        while started.elapsed() < 2 * EXIT_GRACE {
            let orphans = self.orphans();
            if orphans.is_empty() {
                return;
            }
            for orphan in orphans {
                _ = kill(orphan, Signal::SIGKILL);
                _ = waitpid(orphan, Some(WaitPidFlag::WNOHANG));
            }
            sleep(Duration::from_millis(1)).await;
        }
    }

    fn orphans(&self) -> Vec<Pid> {
        let pids = self.0.borrow();
        let is_known =
            |pid: u32| pids.plugins.contains(&pid) || pids.janitor.as_ref().is_some_and(|j| j.0 == pid);
        sys::children_of_thread().into_iter().filter(|pid| !is_known(pid.as_raw().cast_unsigned())).collect()
    }
}

/// Kills the programs that other threads are still asking for their manifests.
pub(crate) fn kill_manifest_probes() {
    for child in sys::children_of_all_threads() {
        _ = killpg(child, Signal::SIGKILL);
    }
}

/// Kills and reaps every child, with those that it passes on. It blocks, so it is for a daemon that serves nobody.
pub(crate) fn kill_all() {
    let started = Instant::now();
    while let children @ [_, ..] = &sys::children_of_all_threads()[..]
        && started.elapsed() < 2 * EXIT_GRACE
    {
        for child in children {
            _ = kill(*child, Signal::SIGKILL);
            _ = waitpid(*child, Some(WaitPidFlag::WNOHANG));
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Signals are sent from here, where the process is known not to have been reaped. One fails only if
/// nothing is left to receive it.
async fn wait(
    child: &mut Child,
    pid: u32,
    mut signals: mpsc::UnboundedReceiver<Signal>,
) -> io::Result<ExitStatus> {
    let group = Pid::from_raw(pid.cast_signed());
    loop {
        tokio::select! {
            status = child.wait() => return status.inspect(|_| _ = killpg(group, Signal::SIGKILL)),
            // Just after its start it may not have a group yet.
            Some(signal) = signals.recv() => drop(killpg(group, signal).or_else(|_| kill(group, signal))),
        }
    }
}

async fn read_messages(
    stdout: impl AsyncRead + Unpin,
    mut printer: Printer,
    mut reading: watch::Receiver<Reading>,
) {
    let (peer, events) = (printer.peer, printer.events.clone());
    let mut lines = Lines::new(stdout, limits::MESSAGE_BYTES);
    while let Some(line) = lines.next().await {
        _ = reading.wait_for(|reading| *reading != Reading::Off).await;
        // The kernel gets its turn between large messages, so that its inbox does not fill with them.
        if matches!(&line, Line::Whole(line) if line.len() > LARGE_LINE_BYTES) {
            tokio::task::yield_now().await;
        }
        match line {
            Line::Cut(_) => events.input(Input::Fault { peer, why: limits::too_large().message }).await,
            Line::Whole(line) => match Message::decode(&line) {
                Ok(message) => events.input(Input::Message(peer, message)).await,
                Err(error) => {
                    printer.print(&line).await;
                    // It ended in the middle of a line. The call then fails with the exit, not with this.
                    if !line.ends_with(b"\n") {
                        continue;
                    }
                    let malformed = Malformed::read(&line);
                    if let id @ Some(_) = malformed.request_id() {
                        events.send(Event::Unreadable(peer, id, error)).await;
                    } else if let id @ Some(_) = malformed.response_id() {
                        let outcome =
                            Err(Error::failed(format!("the answer of `{}` is {error}", printer.entry)));
                        events.input(Input::Message(peer, Message::Response { id, outcome })).await;
                    }
                }
            },
        }
    }
    // An exit closes the output too, and is the better explanation.
    if timeout(EXIT_GRACE, reading.wait_for(|reading| *reading == Reading::ToTheEnd)).await.is_err() {
        events.input(Input::Fault { peer, why: "it closed its stdout, which is the wire".to_owned() }).await;
    }
}

/// Returns the last lines.
async fn read_stderr(stderr: impl AsyncRead + Unpin, mut printer: Printer) -> String {
    let mut lines = Lines::new(stderr, PRINTED_LINE_BYTES);
    let mut tail = VecDeque::new();
    while let Some(Line::Whole(line) | Line::Cut(line)) = lines.next().await {
        printer.print(&line).await;
        tail.push_back(line);
        tail.drain(..tail.len().saturating_sub(TAIL_LINES));
    }
    String::from_utf8_lossy(&tail.make_contiguous().concat()).trim().to_owned()
}

/// Passes what a plugin prints to the log, up to a rate.
#[derive(Clone)]
struct Printer {
    peer: PeerId,
    entry: std::sync::Arc<str>,
    events: Events,
    since: Instant,
    lines: u32,
}

impl Printer {
    async fn print(&mut self, line: &[u8]) {
        if self.since.elapsed() >= Duration::from_secs(1) {
            (self.since, self.lines) = (Instant::now(), 0);
        }
        self.lines += 1;
        let (level, text) = match self.lines {
            ..PRINTED_LINES_A_SECOND => (
                Level::Info,
                String::from_utf8_lossy(&line[..line.len().min(PRINTED_LINE_BYTES)]).trim_end().to_owned(),
            ),
            PRINTED_LINES_A_SECOND => {
                (Level::Warn, "it prints too fast; the rest of this second is left out".to_owned())
            }
            // A flood is drained at a pace that leaves the daemon free.
            lines if lines.is_multiple_of(PRINTED_LINES_A_SECOND) => {
                return sleep(Duration::from_millis(1)).await;
            }
            _ => return,
        };
        self.events.send(Event::Printed { peer: self.peer, entry: self.entry.clone(), level, text }).await;
    }
}
