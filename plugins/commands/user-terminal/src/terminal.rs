//! One terminal: a shell in the execution world, what it has drawn, and what waits to be typed into it.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::{Duration, SystemTime},
};

use dshd_sdk::{
    Call, Code, Cx, Error, Result,
    api::{
        agents::Work,
        subprocess::{
            Activity, Command, Exit, ListPrograms, Resize, RunningProgram, Size, Spawn, Stdin, WriteInput,
        },
        user_terminal::{TerminalOutput, TerminalReceipt, UserTerminal, WriteUserTerminal},
    },
    spawn,
};
use futures_util::FutureExt;
use tokio::{
    sync::{Notify, watch},
    task::yield_now,
    time::{sleep, timeout},
};

use crate::{input::Input, recent::Recent, screen::Screen};

/// How much one call to `attach` streams.
const WINDOW_BYTES: usize = 128 << 10;

/// How much output is drawn at once, at most.
const BATCH_BYTES: usize = 512 << 10;

/// The pause after an item of the stream, in which small pieces of output gather.
const FRAME: Duration = Duration::from_millis(8);

/// The pause before a client that has fallen behind gets the whole screen, which is costly to make.
const FLOOD_FRAME: Duration = Duration::from_millis(80);

/// After output, the foreground is looked at twice: a program may start well after the echo of its command.
const LOOKS_AFTER: [Duration; 2] = [Duration::from_millis(150), Duration::from_millis(850)];

/// How long a world may take to say what runs in a terminal that is to be closed.
const LISTING: Duration = Duration::from_secs(10);

/// If the terminal's own process is none of these, the user has replaced the shell, as with `exec vim`.
const SHELLS: [&str; 13] =
    ["sh", "ash", "bash", "csh", "dash", "elvish", "fish", "ksh", "nu", "pwsh", "tcsh", "xonsh", "zsh"];

pub struct Terminal {
    pub session: String,
    /// Detached, in the session's scope.
    cx: Cx,
    process: String,
    listed: RefCell<UserTerminal>,
    list_changes: watch::Sender<()>,
    screen: RefCell<Screen>,
    recent: RefCell<Recent>,
    /// Wakes the streams after output, and at the end.
    changes: watch::Sender<()>,
    input: RefCell<Input>,
    has_input: Notify,
    has_drawn: Notify,
    kill: Notify,
    is_closed: Cell<bool>,
}

impl Terminal {
    pub async fn open(
        cx: Cx,
        session: String,
        listed: UserTerminal,
        command: Command,
        screen: Screen,
        list_changes: &watch::Sender<()>,
    ) -> Result<Rc<Self>> {
        let mut call = cx.call(Spawn { command, input: Stdin::Terminal(screen.size()) });
        let Some(Activity::Started { process }) = call.next().await else {
            return Err(call.await.err().unwrap_or_else(|| Error::failed("the terminal did not open")));
        };
        let terminal = Rc::new(Self {
            session,
            cx,
            process,
            listed: UserTerminal { program: "sh".into(), ..listed }.into(),
            list_changes: list_changes.clone(),
            screen: screen.into(),
            recent: RefCell::default(),
            changes: watch::Sender::new(()),
            input: RefCell::default(),
            has_input: Notify::new(),
            has_drawn: Notify::new(),
            kill: Notify::new(),
            is_closed: Cell::new(false),
        });
        spawn(terminal.clone().run(call));
        Ok(terminal)
    }

    pub fn listed(&self) -> UserTerminal {
        self.listed.borrow().clone()
    }

    /// `None` once its shell has ended.
    pub fn as_work(&self) -> Option<Work> {
        let UserTerminal { id, program, end: None, .. } = self.listed() else { return None };
        let (session, kind) = (self.session.clone(), Work::USER_TERMINAL.to_owned());
        Some(Work { session, kind, id, description: Some(program) })
    }

    /// Streams one window of output, or less if the terminal is closed.
    pub async fn stream(&self, cx: &Cx, mut from: Option<u64>) -> Result<()> {
        let (mut changes, mut sent) = (self.changes.subscribe(), 0);
        while sent < WINDOW_BYTES && !self.is_closed.get() {
            if from == Some(self.recent.borrow().position()) {
                changes.changed().await?;
                continue;
            }
            let recent = from.and_then(|from| self.recent.borrow().after(from));
            if recent.is_none() && from.is_some() {
                sleep(FLOOD_FRAME).await;
            }
            let output = recent.unwrap_or_else(|| self.whole());
            (from, sent) = (Some(output.position), sent + output.text.len());
            cx.progress(&output).await?;
            sleep(FRAME).await;
        }
        Ok(())
    }

    fn whole(&self) -> TerminalOutput {
        let (screen, position) = (self.screen.borrow(), self.recent.borrow().position());
        TerminalOutput { position, size: screen.size(), is_whole: true, text: screen.redraw() }
    }

    pub fn write(&self, call: WriteUserTerminal) -> Result<TerminalReceipt> {
        if let Some(end) = self.listed().end.filter(|_| !call.data.0.is_empty()) {
            return Err(Error::failed(format!("the terminal's shell has ended ({end}); open another")));
        }
        let time = u64::try_from(SystemTime::UNIX_EPOCH.elapsed()?.as_millis())?;
        let taken = self.input.borrow_mut().offer(call, time)?;
        self.has_input.notify_one();
        Ok(TerminalReceipt { taken, time })
    }

    pub async fn resize(&self, size: Size) -> Result<()> {
        if self.screen.borrow().size() == size {
            return Ok(());
        }
        self.screen.borrow_mut().resize(size)?;
        self.record(String::new());
        match self.cx.call(Resize { process: self.process.clone(), size }).await {
            // The shell has ended, and its screen can still be read.
            Err(error) if error.code == Code::NOT_FOUND => Ok(()),
            resized => resized,
        }
    }

    /// The names of the programs that closing it would end, but for its shell.
    pub async fn busy_with(&self) -> Result<Vec<String>> {
        if self.listed().end.is_some() {
            return Ok(Vec::new());
        }
        let programs = match timeout(LISTING, self.programs()).await {
            Ok(Ok(programs)) => programs,
            Ok(Err(error)) if error.code == Code::NOT_FOUND => Vec::new(),
            // The world cannot say. The user is asked all the same, and so can still close it.
            Ok(Err(_)) | Err(_) => return Ok(vec![self.listed().program]),
        };
        let mut names: Vec<String> = programs.into_iter().map(|program| program.name).collect();
        if names.first().is_some_and(|own| SHELLS.contains(&own.as_str())) {
            names.remove(0);
        }
        Ok(names)
    }

    pub fn close(&self) {
        self.is_closed.set(true);
        self.kill.notify_one();
        self.changes.send_replace(());
    }

    pub async fn ended(&self) {
        _ = self.changes.subscribe().wait_for(|()| self.listed.borrow().end.is_some()).await;
    }

    async fn run(self: Rc<Self>, mut call: Call<Exit, Activity>) {
        tokio::select! {
            () = self.read_output(&mut call) => {}
            () = self.send_input() => {}
            () = self.follow_foreground() => {}
        }
        self.listed.borrow_mut().end = Some(match call.await {
            Ok(Exit { code: Some(code), .. }) => format!("exit code {code}"),
            Ok(Exit { signal, .. }) => format!("ended by signal {}", signal.unwrap_or_default()),
            Err(error) if error.code == Code::CANCELLED => "closed".into(),
            Err(error) => format!("lost: {error}"),
        });
        self.changes.send_replace(());
        self.list_changes.send_replace(());
    }

    /// Returns when the process has ended.
    async fn read_output(&self, call: &mut Call<Exit, Activity>) {
        loop {
            let mut next = tokio::select! {
                activity = call.next() => activity,
                () = self.kill.notified() => {
                    call.cancel();
                    continue;
                }
            };
            if next.is_none() {
                return;
            }
            // All that has piled up is drawn at once, so that the screen can skip what would scroll out of it.
            let mut batch = Vec::new();
            while let Some(Activity::Stdout(bytes)) = next {
                batch.extend(bytes.0);
                next = if batch.len() < BATCH_BYTES { call.next().now_or_never().flatten() } else { None };
            }
            let (text, answers) = self.screen.borrow_mut().draw(&batch);
            self.input.borrow_mut().answer(&answers);
            self.has_input.notify_one();
            self.has_drawn.notify_one();
            self.record(text);
            // The other terminals, and this one's keys, share the thread.
            yield_now().await;
        }
    }

    fn record(&self, text: String) {
        self.recent.borrow_mut().push(self.screen.borrow().size(), text);
        self.changes.send_replace(());
    }

    /// It never ends.
    async fn send_input(&self) {
        loop {
            self.has_input.notified().await;
            let data = self.input.borrow_mut().take();
            if !data.is_empty() {
                // It fails only if the process has ended, which the list then shows.
                _ = self
                    .cx
                    .call(WriteInput { process: self.process.clone(), data: data.into(), close: false })
                    .await;
            }
        }
    }

    /// It never ends.
    async fn follow_foreground(&self) {
        loop {
            self.has_drawn.notified().await;
            for pause in LOOKS_AFTER {
                sleep(pause).await;
                // If the world cannot say, the last name stays.
                let programs = self.programs().await.unwrap_or_default();
                if let Some(program) = programs.into_iter().find(|program| program.is_foreground) {
                    self.listed.borrow_mut().program = program.name;
                    self.list_changes.send_replace(());
                }
            }
        }
    }

    async fn programs(&self) -> Result<Vec<RunningProgram>> {
        self.cx.call(ListPrograms { process: self.process.clone() }).await
    }
}
