//! What each key does.

use std::path::Path;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use dshd_frontend::{
    input::{image, image_type},
    sessions::is_readable,
};
use dshd_sdk::{
    Context, Error, Result,
    api::{
        commands,
        content::{Block, text_of},
        log::{Delivery, Input},
        sessions::GetState,
        user_shell,
    },
    client::Session,
    home::expand_tilde,
};

use crate::{Chat, Request, panel::Flow, tty::with_newlines};

pub const HELP: &[(&str, &str)] = &[
    ("enter", "Send; during a turn, steer it"),
    ("tab", "Complete a /command or an @file; during a turn, queue the next"),
    ("alt-enter", "New line; so do ctrl-j, shift-enter if the terminal can, and enter after a backslash"),
    ("!command", "Run it in your shell, and show the model; !!command does not show it"),
    ("esc", "Stop a command, or else interrupt the turn"),
    ("up, down", "Go through what you typed before; ctrl-r searches it"),
    ("ctrl-g", "Edit the draft in $EDITOR"),
    ("ctrl-c", "Clear the draft, or interrupt; twice, leave"),
    ("ctrl-d", "Leave; a running turn goes on"),
];

/// A key as the UI understands it.
#[derive(Clone, Copy, PartialEq)]
pub enum Key {
    Enter,
    Tab,
    Escape,
    /// Up is -1.
    Row(isize),
    NewLine,
    Control(char),
    Other,
}

impl Key {
    fn of(KeyEvent { code, modifiers, .. }: KeyEvent) -> Self {
        match (code, modifiers == KeyModifiers::CONTROL) {
            (KeyCode::Enter, _) if modifiers.is_empty() => Self::Enter,
            (KeyCode::Enter, _) | (KeyCode::Char('j'), true) => Self::NewLine,
            (KeyCode::Tab, _) => Self::Tab,
            (KeyCode::Esc, _) => Self::Escape,
            (KeyCode::Up, _) | (KeyCode::Char('p'), true) => Self::Row(-1),
            (KeyCode::Down, _) | (KeyCode::Char('n'), true) => Self::Row(1),
            (KeyCode::Char(c), true) => Self::Control(c),
            _ => Self::Other,
        }
    }
}

impl Chat {
    /// Says something in the last row until the next key, such as why this one did nothing.
    pub(super) fn hint(&mut self, text: impl Into<String>) {
        self.hint = Some(text.into());
    }

    pub(super) fn input(&mut self, event: Event) -> Option<Request> {
        match event {
            Event::Paste(text) => {
                self.hint = None;
                let text = with_newlines(&text);
                match &mut self.asking {
                    _ if self.panel.is_some() => self.with_panel(|panel, chat| {
                        panel.paste(chat, &text);
                        Flow::Stay
                    }),
                    Some(asking) if asking.focused => asking.typed.insert(&text),
                    _ => self.composer.insert(&text),
                }
                self.completion = None;
                None
            }
            Event::FocusGained | Event::FocusLost => {
                self.is_unfocused = event == Event::FocusLost;
                None
            }
            Event::Key(event) if event.kind != KeyEventKind::Release => self.key(Key::of(event), event),
            _ => None,
        }
    }

    fn key(&mut self, key: Key, event: KeyEvent) -> Option<Request> {
        self.hint = None;
        let about_to_leave = std::mem::take(&mut self.about_to_leave);
        let (is_empty, is_running) = (self.composer.text().is_empty(), self.on.transcript.running.is_some());
        match key {
            Key::Control('z') => return Some(Request::Suspend),
            Key::Control('l') => self.screen.clear(),
            _ if self.panel.is_some() => self.with_panel(|panel, chat| panel.key(chat, key, event)),
            _ if self.question_key(key, event) => {}
            _ if self.completion_key(key) => {}
            Key::Enter | Key::Tab if self.switching => self.hint("not sent: the session is still opening"),
            Key::Enter if self.composer.continue_line() => {}
            Key::Enter => return self.submit(if is_running { Delivery::Steer } else { Delivery::Queue }),
            Key::Tab if is_running => return self.submit(Delivery::Queue),
            Key::Control('c') if !is_empty => {
                self.completion = None;
                self.history.add(&self.composer.take());
            }
            Key::Control('c') if about_to_leave => return Some(Request::Leave { keep: false }),
            Key::Control('c') if !is_running && !self.commands.is_active() => self.about_to_leave = true,
            Key::Control('c') | Key::Escape => self.interrupt(),
            Key::Control('d') if is_empty || self.asking.as_ref().is_some_and(|asking| asking.focused) => {
                return Some(Request::Leave { keep: false });
            }
            Key::Control('g') => return Some(Request::Editor),
            Key::Control('r') => self.pick_from_history(),
            Key::Row(step) => {
                if !self.composer.step(step, self.screen.width() - 1)
                    && let Some(text) = self.history.browse(step, self.composer.text())
                {
                    self.composer.set(text);
                }
            }
            Key::NewLine => {
                self.composer.insert("\n");
                self.complete();
            }
            Key::Tab | Key::Control(_) | Key::Other => {
                self.composer.edit(event);
                self.complete();
            }
        }
        None
    }

    fn submit(&mut self, delivery: Delivery) -> Option<Request> {
        let text = self.composer.take().trim_end().to_owned();
        self.completion = None;
        self.history.add(&text);
        // A space before the slash makes it a message, as in " /tmp is full".
        if text.starts_with('/') && commands::parse(&text).is_some() {
            return self.command(text, delivery);
        }
        if user_shell::parse(&text).is_some() {
            self.run_typed(text, delivery);
        } else if !text.is_empty() && !self.hold(&text, delivery) {
            self.send(text, delivery);
        }
        None
    }

    pub(super) fn send(&mut self, text: String, delivery: Delivery) {
        self.send_for(text.clone(), text, delivery);
    }

    /// Only what was typed may name an image. What a command made of it may hold a program's output.
    pub(super) fn send_for(&mut self, typed: String, text: String, delivery: Delivery) {
        self.warned_of.clear();
        let (session, draft) = (self.session(), text.clone());
        let sending = async move { session.send(content(&session, &typed, text).await?, delivery).await };
        self.commands.sending += 1;
        self.spawn_job(sending, move |chat, sent| {
            chat.commands.sending -= 1;
            if let Err(error) = sent {
                chat.show_error(&error);
                chat.composer.restore(&user_shell::as_message(&draft));
            }
        });
    }

    /// A cancel drops the input that waits, so that goes back to the composer.
    pub(super) fn interrupt(&mut self) {
        if self.stop_command() {
            return;
        }
        let is_dropped = |input: &mut Input| input.source.is_none() && input.delivery != Delivery::Inject;
        let dropped: Vec<_> = self.on.transcript.inbox.extract_if(.., is_dropped).collect();
        dropped
            .iter()
            .rev()
            .for_each(|input| self.composer.restore(&user_shell::as_message(&text_of(&input.content))));
        let session = self.session();
        self.spawn(async move { session.cancel().await }, |_, ()| {});
    }
}

/// The text, and the images that it mentions with `@`. Any other file is for the agent to read.
async fn content(session: &Session, typed: &str, text: String) -> Result<Vec<Block>> {
    let mut content = vec![Block::text(&text)];
    for path in mentions(typed).filter(|path| image_type(path).is_some()) {
        let state = session.call(GetState { session: session.id().to_owned() }).await?;
        let path = Path::new(&state.cwd).join(expand_tilde(path));
        if state.settings.remote.is_none() && path.is_file() {
            if !is_readable(session, &path).await? {
                return Err(Error::invalid(format!(
                    "{}: your settings keep it from the agent",
                    path.display()
                )));
            }
            content.push(image(&path).context(path.display())?);
        }
    }
    Ok(content)
}

/// The paths in `@a.png, @b.png?` and `@"a b.png"`.
fn mentions(text: &str) -> impl Iterator<Item = &Path> {
    let starts = text.match_indices('@').map(|(at, _)| (&text[..at], &text[at + 1..]));
    let starts = starts.filter(|(before, _)| !before.ends_with(|c: char| c.is_ascii_alphanumeric()));
    let paths = starts.filter_map(|(_, rest)| match rest.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => {
            Some(rest.split(char::is_whitespace).next()?.trim_end_matches(|c: char| !c.is_alphanumeric()))
        }
    });
    paths.map(Path::new)
}
