//! The terminal UI. It is a client like any other: all that it knows of a session comes from the log.

mod commands;
mod panels;
mod session;
mod start;
mod terminal;
mod typing;

use std::{io::IsTerminal, process::ExitCode, time::Duration};

use crossterm::event::Event;
use dshd_frontend::{
    sessions::{Leaving, work_of},
    terminal::{HeldComplaints, Signals},
    view::{
        Screen, more_to_draw,
        text::{BAD, DIM, NOTICE},
    },
};
use dshd_sdk::{
    Error, Result,
    api::{agents::Work, llm::Model, log::Delivery, sessions::Followed},
    client::{Client, Session},
    home::Home,
};
use futures_util::{FutureExt, StreamExt, future::LocalBoxFuture, stream::FuturesUnordered};
use nix::sys::signal::{Signal, raise};
use tokio::time::{Instant, sleep_until, timeout};

use self::{
    commands::running::Commands,
    panels::{Panel, login::FirstRun},
    session::{asking::Asking, attached::Attached, mode::Mode, others::Others, switch::let_go},
    start::{Started, TypedAhead},
    terminal::{attention::Attention, tty::Keyboard},
    typing::{complete::Completion, composer::Composer, history::History, send::Sending},
};

/// The least time between two frames. After a key it is only long enough that keys which come together share one.
const FRAME: Duration = Duration::from_millis(16);
const KEY_FRAME: Duration = Duration::from_millis(1);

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
    sending: Sending,
    completion: Option<Completion>,
    panel: Option<Box<dyn Panel>>,
    asking: Option<Asking>,
    jobs: FuturesUnordered<Job>,
    /// The session's model by its full name, and its window in tokens.
    model: Option<Model>,
    /// Holds messages back until the session has a model.
    first_run: FirstRun,
    commands: Commands,
    /// Another session is being opened. Until it is, nothing is sent.
    switching: bool,
    /// What the status row says until the next key.
    hint: Option<String>,
    /// The last key was Ctrl-C with nothing to clear or stop.
    about_to_leave: bool,
    /// The work that leaving would end, and of which the user was warned since their last message.
    warned_of: Vec<Work>,
    /// The last key was Esc with nothing to stop.
    about_to_go_back: bool,
    attention: Attention,
    mode: Mode,
    others: Others,
}

/// Opens the stored session with this id.
pub type Opener = Box<dyn FnOnce(String) -> LocalBoxFuture<'static, Result<Session>>>;

/// What the UI begins with.
pub struct Opened {
    pub client: Client,
    pub session: Session,
    /// It is sent at once. With `pick`, it is the draft.
    pub message: String,
    /// The user is to pick a stored session in place of this one.
    pub pick: Option<Opener>,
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

/// Runs until the user leaves. It takes keys from the start, while `opening` is still at work.
pub async fn run(home: Home, opening: impl Future<Output = Result<Opened>>) -> Result<ExitCode> {
    let (mut signals, mut keyboard, mut screen) = (Signals::listen()?, Keyboard::take()?, Screen::stdout());
    let (complaints, mut typed) = (HeldComplaints::begin(), TypedAhead::default());
    let attaching = async {
        let opened = opening.await?;
        Ok((Attached::to(opened.session.clone()).await?, opened))
    };
    let started = typed.during(attaching, &mut screen, &mut keyboard, &mut signals).await;
    let mut history = History::load(home.join("history.jsonl"));
    let (on, Opened { client, message, pick, .. }) = match started {
        Ok(Started::Opened(opened)) => opened,
        ended => {
            history.add(typed.echo.whole().trim());
            // The complaints are printed once the terminal is as it was.
            drop((screen, keyboard, complaints));
            return ended.map(|ended| if let Started::Left(code) = ended { code } else { 0 }.into());
        }
    };
    let mut chat = Chat {
        on,
        screen,
        composer: Composer::default(),
        history,
        sending: Sending::default(),
        completion: None,
        panel: None,
        asking: None,
        jobs: FuturesUnordered::new(),
        model: None,
        first_run: FirstRun::default(),
        commands: Commands::default(),
        switching: false,
        hint: None,
        about_to_leave: false,
        warned_of: Vec::new(),
        about_to_go_back: false,
        attention: Attention::new(),
        mode: Mode::default(),
        others: Others::default(),
        client,
    };
    complaints.take().iter().for_each(|complaint| chat.on.transcript.note(complaint, NOTICE));
    chat.arrived();
    if pick.is_some() {
        chat.composer.set(dshd_sdk::api::user_shell::as_message(&message));
        chat.open_board(pick);
    } else if !message.trim().is_empty() {
        chat.history.add(&message);
        chat.send(message, Delivery::Queue);
    }
    let outcome = chat.interact(keyboard, typed.events, &mut signals).await;
    chat.print();
    chat.wind_up_commands();
    let clean_up = async {
        // Input that was typed just before must not be lost.
        while let Some(then) = chat.jobs.next().await {
            then(&mut chat);
            chat.run_waiting();
        }
        let how = outcome.as_ref().map_or(Leaving::CloseIfUnused, |(how, _)| *how);
        if let Ok(Some(hint)) = let_go(&chat.on.session, how).await {
            chat.on.transcript.note(&hint, DIM);
        }
    };
    _ = timeout(EXIT_TIMEOUT, clean_up).await;
    chat.take_back_waiting();
    chat.history.add(&chat.composer.whole());
    chat.print();
    outcome.map(|(_, code)| code)
}

impl Chat {
    /// Returns what is to become of the session, and the exit code.
    async fn interact(
        &mut self,
        mut keyboard: Keyboard,
        typed_ahead: Vec<Event>,
        signals: &mut Signals,
    ) -> Result<(Leaving, ExitCode)> {
        let mut typed_ahead = typed_ahead.into_iter();
        // How long after the last frame the next is due, if anything has changed.
        let (mut drawn, mut wait) = (Instant::now(), Some(Duration::ZERO));
        loop {
            let due = wait.or_else(|| self.pace()).map(|wait| drawn + wait);
            let mut request = None;
            tokio::select! {
                biased;
                code = signals.next() => {
                    // Each of the terminal's screens has its own keyboard modes, so the first must be back.
                    self.print();
                    return Ok((Leaving::CloseIfUnused, code.into()));
                }
                () = sleep_until(due.unwrap_or(drawn)), if due.is_some() => {
                    self.run_waiting();
                    self.update_question();
                    self.update_title();
                    self.draw();
                    (drawn, wait) = (Instant::now(), None);
                    continue;
                }
                Some(event) = async { typed_ahead.next() } => request = self.input(event),
                event = keyboard.next() => (request, wait) = (self.input(event?), Some(KEY_FRAME)),
                Some(then) = self.jobs.next() => then(self),
                // The session that is being left may be deleted, which ends its feed with an error.
                item = self.on.feed.next(), if !self.switching => {
                    let item = item.inspect_err(|_| self.print())?;
                    self.followed(item);
                }
                Ok(()) = self.on.questions.changed() => self.questions_changed(),
                () = sleep_until(self.others.due.unwrap_or(drawn)), if self.others.due.is_some() => self.poll_others(),
                () = more_to_draw() => {}
            }
            wait = wait.or(Some(FRAME));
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
                    self.attention.shown.clear();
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
        match terminal::tty::edit(&self.composer.whole()).await {
            Ok(text) => self.composer.set_edited(text),
            Err(error) => self.show_error(&error),
        }
        signals.forget_interrupts()
    }

    fn followed(&mut self, item: Followed) {
        let before = self.on.transcript.settings.model.clone();
        if let Followed::Event(event) = &item {
            self.notice_event(event);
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
