//! The terminal UI. It is a client like any other: all that it knows of a session comes from the log.

mod asking;
mod attached;
mod commands;
mod complete;
mod composer;
mod draw;
mod history;
mod keys;
mod menu;
mod panel;
mod picker;
mod running;
mod tty;

use std::{io::IsTerminal, process::ExitCode, time::Duration};

use dshd_frontend::{
    sessions::{Leaving, leave, work_of},
    terminal::Signals,
    view::{
        Screen,
        text::{BAD, DIM, NOTICE},
    },
};
use dshd_sdk::{
    Error, Result,
    api::{agents::Work, llm::Model, log::Delivery, sessions::Followed},
    client::{Client, Session},
};
use futures_util::{FutureExt, StreamExt, future::LocalBoxFuture, stream::FuturesUnordered};
use nix::sys::signal::{Signal, raise};
use tokio::time::{Instant, sleep_until, timeout};

use self::{
    asking::Asking, attached::Attached, complete::Completion, composer::Composer, history::History,
    panel::Panel, tty::Keyboard,
};

/// The least time between two frames, and the time between those of the spinner.
const FRAME: Duration = Duration::from_millis(16);
const SPIN: Duration = Duration::from_millis(100);

/// How long leaving waits for a daemon that does not answer.
const EXIT_TIMEOUT: Duration = Duration::from_secs(3);

/// A call that is under way, and gives what to do with its result. The UI never waits for one.
type Job = LocalBoxFuture<'static, Box<dyn FnOnce(&mut Chat)>>;

struct Chat {
    client: Client,
    on: Attached,
    screen: Screen,
    composer: Composer,
    history: History,
    completion: Option<Completion>,
    panel: Option<Box<dyn Panel>>,
    asking: Option<Asking>,
    jobs: FuturesUnordered<Job>,
    /// The session's model by its full name, and its window in tokens.
    model: Option<Model>,
    commands: running::Commands,
    /// Another session is being opened. Until it is, nothing is sent.
    switching: bool,
    /// What the status row says until the next key.
    hint: Option<String>,
    /// The last key was Ctrl-C with nothing to clear or stop.
    about_to_leave: bool,
    /// The work that leaving would end, and of which the user was warned since their last message.
    warned_of: Vec<Work>,
    /// The terminal has said that another window has the keyboard.
    is_unfocused: bool,
}

/// What a key can ask for that needs the terminal itself.
enum Request {
    Editor,
    Suspend,
    Leave { keep: bool },
}

pub fn has_terminal() -> bool {
    std::io::stdin().is_terminal() && Screen::stdout().is_interactive()
}

/// Runs until the user leaves. `first` is sent at once.
pub async fn run(client: Client, session: Session, first: String) -> Result<ExitCode> {
    let mut signals = Signals::listen()?;
    let mut chat = Chat {
        on: Attached::to(session).await?,
        screen: Screen::stdout(),
        composer: Composer::default(),
        history: History::load(client.launch().home.join("history.jsonl")),
        completion: None,
        panel: None,
        asking: None,
        jobs: FuturesUnordered::new(),
        model: None,
        commands: running::Commands::default(),
        switching: false,
        hint: None,
        about_to_leave: false,
        warned_of: Vec::new(),
        is_unfocused: false,
        client,
    };
    chat.resolve_model();
    if !first.trim().is_empty() {
        chat.history.add(&first);
        chat.send(first, Delivery::Queue);
    }
    let outcome = chat.interact(&mut signals).await;
    chat.print();
    chat.wind_up_commands();
    let clean_up = async {
        // Input that was typed just before must not be lost.
        while let Some(then) = chat.jobs.next().await {
            then(&mut chat);
            chat.run_waiting();
        }
        let how = outcome.as_ref().map_or(Leaving::CloseIfUnused, |(how, _)| *how);
        if let Ok(Some(hint)) = leave(&chat.on.session, how).await {
            chat.on.transcript.note(&hint, DIM);
        }
    };
    _ = timeout(EXIT_TIMEOUT, clean_up).await;
    chat.take_back_waiting();
    chat.history.add(chat.composer.text());
    chat.print();
    outcome.map(|(_, code)| code)
}

impl Chat {
    /// Returns what is to become of the session, and the exit code.
    async fn interact(&mut self, signals: &mut Signals) -> Result<(Leaving, ExitCode)> {
        let mut keyboard = Keyboard::take()?;
        let (mut drawn, mut changed) = (Instant::now(), true);
        loop {
            let due = drawn + if changed { FRAME } else { SPIN };
            let mut request = None;
            tokio::select! {
                biased;
                code = signals.next() => return Ok((Leaving::CloseIfUnused, code.into())),
                () = sleep_until(due), if changed || self.on.transcript.running.is_some() || self.commands.is_active() => {
                    self.run_waiting();
                    self.update_question();
                    self.draw();
                    (drawn, changed) = (Instant::now(), false);
                    continue;
                }
                event = keyboard.next() => request = self.input(event?),
                Some(then) = self.jobs.next() => then(self),
                // The session that is being left may be deleted, which ends its feed with an error.
                item = self.on.feed.next(), if !self.switching => self.followed(item?),
                Ok(()) = self.on.questions.changed() => {}
            }
            changed = true;
            match request {
                Some(Request::Leave { keep: true }) => return Ok((Leaving::Detach, ExitCode::SUCCESS)),
                Some(Request::Leave { keep: false }) => {
                    if let Some(how) = self.confirm_leaving().await {
                        return Ok((how, ExitCode::SUCCESS));
                    }
                }
                Some(request) => {
                    self.print();
                    drop(keyboard);
                    self.release_terminal(request, signals).await?;
                    keyboard = Keyboard::take()?;
                }
                None => {}
            }
        }
    }

    /// `None` if closing the session would end something of which the user has not been told. They are told then.
    async fn confirm_leaving(&mut self) -> Option<Leaving> {
        let work = timeout(EXIT_TIMEOUT, work_of(&self.on.session))
            .await
            .ok()
            .and_then(Result::ok)
            .unwrap_or_default();
        // During a turn the session stays open.
        if work.is_empty() || work.iter().any(|work| work.kind == Work::TURN) {
            return Some(Leaving::CloseIfUnused);
        }
        if work.iter().all(|work| self.warned_of.iter().any(|known| known.id == work.id)) {
            return Some(Leaving::Close);
        }
        let named: String = work.iter().map(|work| format!("Leaving would end {work}\n")).collect();
        self.on
            .transcript
            .note(&format!("{named}Leave again to do so, or /detach to keep the session open"), NOTICE);
        self.warned_of = work;
        None
    }

    /// Leaves the terminal to the editor or the shell for a while.
    async fn release_terminal(&mut self, request: Request, signals: &mut Signals) -> Result<()> {
        if let Request::Suspend = request {
            return Ok(raise(Signal::SIGTSTP)?);
        }
        match tty::edit(self.composer.text()).await {
            Ok(text) => self.composer.set(text),
            Err(error) => self.show_error(&error),
        }
        signals.forget_interrupts()
    }

    fn followed(&mut self, item: Followed) {
        let before = self.on.transcript.settings.model.clone();
        if let Followed::Event(event) = &item
            && self.is_unfocused
            && matches!(event.kind.as_str(), "turn/end" | "approval/asked")
        {
            self.screen.ring();
        }
        self.on.transcript.feed(item);
        if self.on.transcript.settings.model != before {
            self.resolve_model();
        }
    }

    /// Starts a call. Its error is shown, and otherwise `then` gets its result.
    fn spawn<T: 'static>(
        &self,
        call: impl Future<Output = Result<T>> + 'static,
        then: impl FnOnce(&mut Self, T) + 'static,
    ) {
        self.spawn_job(call, |chat, outcome| match outcome {
            Ok(value) => then(chat, value),
            Err(error) => chat.show_error(&error),
        });
    }

    fn spawn_job<T: 'static>(
        &self,
        call: impl Future<Output = T> + 'static,
        then: impl FnOnce(&mut Self, T) + 'static,
    ) {
        let job = call.map(|outcome| Box::new(move |chat: &mut Self| then(chat, outcome)) as Box<_>);
        self.jobs.push(Box::pin(job));
    }

    fn session(&self) -> Session {
        self.on.session.clone()
    }

    fn show_error(&mut self, error: &Error) {
        self.on.transcript.note(&error.message, BAD);
    }
}
