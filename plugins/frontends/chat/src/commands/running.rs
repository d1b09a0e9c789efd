//! The plugins' commands and the `!commands` that run, and what waits for them or for the turn.
//!
//! A session's inbox holds only messages. So a command that must wait is held here, and with it each message
//! that is queued after it, which keeps their order.

use std::{cell::RefCell, collections::BTreeMap, future::pending, rc::Rc, time::Duration};

use dshd_frontend::{
    commands::{Done, run},
    sessions::{Leaving, leave},
    terminal::one_line,
    view::{
        commands::Preview,
        text::{DIM, Line, NOTICE},
    },
};
use dshd_sdk::{
    Code, Result,
    api::{
        commands::{self, CommandOutcome, CommandProgress},
        log::Delivery,
        user_shell,
    },
    client::Session,
};
use tokio::{
    sync::{RwLock, oneshot},
    time::{Instant, sleep_until, timeout},
};

use crate::{Chat, commands::with_own_names, session::asking::Asking};

/// A command that was typed just before leaving gets this long to end by itself.
const LEAVING_GRACE: Duration = Duration::from_secs(1);

/// The daemon may know of a turn that the feed has yet to bring.
const RETRY: Duration = Duration::from_millis(200);

const DRAIN: Duration = Duration::from_secs(3);

const WAITING_ROWS: usize = 3;

/// The keys of both maps count up in the order of typing.
#[derive(Default)]
pub struct Commands {
    running: BTreeMap<u64, Running>,
    waiting: BTreeMap<u64, Typed>,
    last_key: u64,
    retry_at: Option<Instant>,
    /// How many messages are on their way to the inbox.
    pub sending: usize,
    is_leaving: bool,
    /// Each running command holds it for reading.
    in_use: Rc<RwLock<()>>,
    /// Sessions that the user has left, and that stay open only for a command that runs in them.
    pub kept_open: Vec<Session>,
}

#[derive(Clone)]
struct Typed {
    session: String,
    text: String,
    is_message: bool,
    /// It changes what the next message goes to, as `/model` does.
    holds_messages: bool,
}

struct Running {
    typed: Typed,
    began: Instant,
    /// Takes the time at which to stop. Absent once it has been told.
    stop: Option<oneshot::Sender<Instant>>,
    streamed: Rc<RefCell<Streamed>>,
}

#[derive(Default)]
struct Streamed {
    preview: Preview,
    /// Messages need not wait for its end. That is known only once it has started.
    lets_pass: bool,
}

impl Commands {
    /// Whether there is something that Esc would stop or take back.
    pub fn is_active(&self) -> bool {
        !(self.running.is_empty() && self.waiting.is_empty())
    }

    /// Gives the running commands a moment to end, since a new preset would stop them.
    pub fn drained(&self) -> impl Future<Output = ()> + use<> {
        let in_use = self.in_use.clone();
        async move { _ = timeout(DRAIN, in_use.write()).await }
    }

    pub fn run_in(&self, session: &str) -> bool {
        self.running.values().any(|it| it.typed.session == session)
    }

    fn is_held_up(&self, session: &str) -> bool {
        self.running.values().any(|it| it.typed.session == session && !it.streamed.borrow().lets_pass)
    }

    fn next_key(&mut self) -> u64 {
        self.last_key += 1;
        self.last_key
    }
}

impl Chat {
    /// Runs a command of the session's plugins: at once, unless it has to wait for the turn.
    /// A message that follows it waits for its end.
    pub(crate) fn forward(&mut self, line: String, delivery: Delivery) {
        let (key, typed) = (self.commands.next_key(), self.typed(line, false));
        self.start_command(key, Typed { holds_messages: true, ..typed }, delivery, false);
    }

    /// The same for a line from the composer, which may be a `!command`, and which Tab queues.
    pub(crate) fn run_typed(&mut self, line: String, delivery: Delivery) {
        let is_queued = delivery == Delivery::Queue && self.on.transcript.running.is_some();
        let (key, typed) = (self.commands.next_key(), self.typed(line, false));
        if is_queued && !self.commands.waiting.is_empty() {
            self.commands.waiting.insert(key, typed);
        } else {
            self.start_command(key, typed, delivery, is_queued);
        }
    }

    /// Keeps a message back if a command comes before it. False if it can be sent now.
    pub(crate) fn hold(&mut self, text: &str, delivery: Delivery) -> bool {
        let is_behind = !self.commands.waiting.is_empty() || self.commands.is_held_up(self.on.session.id());
        let is_held = is_behind && delivery == Delivery::Queue;
        if is_held {
            let (key, typed) = (self.commands.next_key(), self.typed(text.to_owned(), true));
            self.commands.waiting.insert(key, typed);
        }
        is_held
    }

    /// Starts the first of what waits, if its time has come.
    pub(crate) fn run_waiting(&mut self) {
        let Some((&key, first)) = self.commands.waiting.first_key_value() else { return };
        let (first, transcript) = (first.clone(), &self.on.transcript);
        if first.session != self.on.session.id() {
            return self.take_back_waiting();
        }
        let is_busy =
            transcript.running.is_some() || transcript.inbox.iter().any(|it| it.delivery != Delivery::Inject);
        let is_early = self.commands.retry_at.is_some_and(|at| Instant::now() < at);
        if self.switching || self.commands.sending > 0 || self.commands.is_held_up(&first.session) {
            return;
        }
        if first.is_message {
            self.commands.waiting.remove(&key);
            self.send(first.text, Delivery::Queue);
        } else if !(is_busy || is_early || self.commands.is_leaving) {
            self.commands.waiting.remove(&key);
            self.start_command(key, first, Delivery::Queue, true);
        }
    }

    /// Closes each session that was kept open for its commands, once they have ended.
    pub(crate) fn close_kept_sessions(&mut self) {
        if self.switching {
            return;
        }
        for session in std::mem::take(&mut self.commands.kept_open) {
            if session.id() == self.on.session.id() {
                continue;
            }
            if self.commands.run_in(session.id()) {
                self.commands.kept_open.push(session);
            } else {
                self.spawn_job(async move { leave(&session, Leaving::CloseIfUnused).await }, |_, _| {});
            }
        }
    }

    /// Stops the newest command, and leaves the turn alone. If none runs, it takes back what waits and gives false.
    pub(crate) fn stop_command(&mut self) -> bool {
        let newest = self
            .commands
            .running
            .values_mut()
            .rev()
            .find_map(|running| Some((running.stop.take()?, running.streamed.borrow().lets_pass)));
        let Some((stop, lets_pass)) = newest else {
            self.take_back_waiting();
            return false;
        };
        _ = stop.send(Instant::now());
        if !lets_pass {
            self.take_back_waiting();
        }
        true
    }

    /// The UI is about to end, and the commands with it.
    pub(crate) fn wind_up_commands(&mut self) {
        self.commands.is_leaving = true;
        for Running { stop, began, .. } in self.commands.running.values_mut() {
            _ = stop.take().map(|stop| stop.send(*began + LEAVING_GRACE));
        }
        self.run_waiting();
    }

    /// Puts all that waits back in the draft.
    pub(crate) fn take_back_waiting(&mut self) {
        let waiting = std::mem::take(&mut self.commands.waiting);
        waiting.values().rev().for_each(|typed| self.give_back(typed));
        if self.commands.is_leaving && !waiting.is_empty() {
            let named: String =
                waiting.values().map(|typed| format!("Not sent: {}\n", one_line(&typed.text))).collect();
            self.on.transcript.note(&format!("{named}Up brings it back in the next chat"), NOTICE);
        }
    }

    /// False if nothing waits here.
    pub(crate) fn take_back_last_waiting(&mut self) -> bool {
        let Some((_, typed)) = self.commands.waiting.pop_last() else { return false };
        self.give_back(&typed);
        true
    }

    /// A row or more for each command that runs, so that two are never taken for one.
    pub(crate) fn running_rows(&self) -> Vec<Line> {
        let (running, width) = (&self.commands.running, self.screen.width() - 1);
        let question = self.asking.as_ref().filter(|asking| asking.is_focused() && self.panel.is_none());
        // A command's output would come between a question and its choices.
        let height = if question.is_some() { 0 } else { self.screen.height() / 2 / running.len().max(1) };
        let how = match question {
            Some(Asking { is_visit: false, .. }) => " · ctrl-c stops",
            _ if self.is_escape_taken() => "",
            _ => " · esc stops",
        };
        let newest = running.iter().rev().find(|(_, it)| it.stop.is_some()).map(|(key, _)| key);
        let rows = |(key, Running { typed, began, stop, streamed }): (&u64, &Running)| {
            let hint = match stop {
                None => " · stopping",
                Some(_) if Some(key) == newest => how,
                Some(_) => "",
            };
            streamed.borrow().preview.rows(&typed.text, began.elapsed(), hint, width, height)
        };
        running.iter().flat_map(rows).collect()
    }

    pub(crate) fn waiting_rows(&self) -> Vec<Line> {
        let row = |typed: &Typed| Line::new("  waiting: ", NOTICE).with(one_line(&typed.text), DIM);
        let mut rows: Vec<_> = self.commands.waiting.values().take(WAITING_ROWS).map(row).collect();
        let more = self.commands.waiting.len() - rows.len();
        rows.extend((more > 0).then(|| Line::new(format!("  and {more} more"), DIM)));
        rows
    }

    /// What Esc does while a turn runs.
    pub(crate) fn turn_hint(&self) -> &'static str {
        let stops_command = self.commands.running.values().any(|it| it.stop.is_some());
        if stops_command || self.is_escape_taken() { "" } else { " · esc interrupts" }
    }

    fn is_escape_taken(&self) -> bool {
        self.panel.is_some() || self.asking.as_ref().is_some_and(|asking| !asking.is_answered)
    }

    pub(crate) fn is_shell_draft(&self) -> bool {
        user_shell::parse(self.composer.text()).is_some()
    }

    /// Says that the draft is a shell command, if it is one.
    pub(crate) fn shell_rows(&self, width: usize) -> Vec<Line> {
        let Some((_, is_private)) = user_shell::parse(self.composer.text()) else { return Vec::new() };
        let model = if is_private { "kept from the model" } else { "the model sees it (!! hides it)" };
        let line = Line::new("  ", NOTICE).hanging().with("shell, no sandbox", NOTICE.bold());
        line.with(format!(" · {model} · a space before ! sends a message"), DIM).rows(width)
    }

    fn typed(&self, text: String, is_message: bool) -> Typed {
        Typed { session: self.on.session.id().to_owned(), text, is_message, holds_messages: false }
    }

    fn start_command(&mut self, key: u64, typed: Typed, delivery: Delivery, is_queued: bool) {
        let (session, line, streamed) =
            (self.session(), typed.text.clone(), Rc::<RefCell<Streamed>>::default());
        let ((stop, told), holds_messages) = (oneshot::channel(), typed.holds_messages);
        let running = Running { typed, began: Instant::now(), stop: Some(stop), streamed: streamed.clone() };
        self.commands.running.insert(key, running);
        let stopping = async {
            match told.await {
                Ok(time) => sleep_until(time).await,
                Err(_) => pending().await,
            }
        };
        let show = move |progress: CommandProgress| {
            let mut streamed = streamed.borrow_mut();
            if let CommandProgress::Started { waits_for_turn } = progress {
                streamed.lets_pass = !(waits_for_turn || is_queued || holds_messages);
            }
            streamed.preview.add(progress);
        };
        let in_use = self.commands.in_use.clone();
        let running = async move {
            let _in_use = in_use.read().await;
            run(&session, &line, is_queued, stopping, show).await
        };
        self.spawn_job(running, move |chat, done| {
            chat.command_ended(key, delivery, done);
            chat.close_kept_sessions();
        });
    }

    fn command_ended(&mut self, key: u64, delivery: Delivery, done: Result<Done>) {
        let Some(Running { typed, stop, .. }) = self.commands.running.remove(&key) else { return };
        let (is_here, is_leaving) = (typed.session == self.on.session.id(), self.commands.is_leaving);
        let (line, was_stopped) = (one_line(&typed.text), stop.is_none() && !is_leaving);
        // Otherwise the log shows the result.
        let is_unfollowed = is_leaving || !is_here;
        match done {
            Err(error) if commands::is_must_wait(&error) && was_stopped => self.give_back(&typed),
            Err(error) if commands::is_must_wait(&error) => {
                self.commands.retry_at = Some(Instant::now() + RETRY);
                self.commands.waiting.insert(key, typed);
            }
            Err(error) if error.code == Code::CANCELLED => {
                self.on.transcript.note(&format!("Stopped {line}"), NOTICE);
                self.take_back_if_leaving();
            }
            Err(error) if is_here && self.composer.text().is_empty() => {
                self.show_error(&with_own_names(error, &typed.text));
                self.give_back(&typed);
            }
            // The user has gone on to something else, and their draft must stay as it is.
            Err(error) => {
                self.on.transcript.command_line(&typed.text);
                self.show_error(&with_own_names(error, &typed.text));
            }
            Ok(Done::Shell(ran)) if is_unfollowed => {
                let place = if is_here { String::new() } else { format!(" · in session {}", typed.session) };
                self.on.transcript.note(&format!("{line}: {}{place}", ran.ending()), NOTICE);
                self.take_back_if_leaving();
            }
            Ok(Done::Shell(_)) => {}
            Ok(Done::Command(outcome)) if outcome.prompt.is_some() && (was_stopped || !is_here) => {
                self.on.transcript.note(&format!("Stopped {line}"), NOTICE);
                self.give_back(&typed);
            }
            Ok(Done::Command(outcome)) => {
                let is_logged = outcome.is_logged && !is_unfollowed;
                self.follow_outcome(typed.text, CommandOutcome { is_logged, ..outcome }, delivery);
            }
        }
    }

    /// A message must not go out without the command that it was queued after.
    fn take_back_if_leaving(&mut self) {
        if self.commands.is_leaving {
            self.take_back_waiting();
        }
    }

    fn follow_outcome(&mut self, line: String, outcome: CommandOutcome, delivery: Delivery) {
        if !outcome.is_logged {
            if outcome.prompt.is_none() {
                self.on.transcript.command_line(&line);
            }
            self.on.transcript.command_result(&outcome);
        }
        if let Some(draft) = outcome.draft {
            self.composer.restore(&user_shell::as_message(&draft));
        }
        if let Some(prompt) = outcome.prompt {
            self.on.transcript.show_as_typed(&prompt, &line);
            self.send_for(line, prompt, delivery);
        }
    }

    /// Above other text, a command gets a space before it, or it would take that text as its own.
    fn give_back(&mut self, Typed { text, is_message, .. }: &Typed) {
        if *is_message {
            self.composer.restore(&user_shell::as_message(text));
        } else if self.composer.text().is_empty() {
            self.composer.restore(text);
        } else {
            self.composer.restore(&format!(" {text}"));
            self.hint("several things came back: enter would send them as one message");
        }
    }
}
