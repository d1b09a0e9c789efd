//! The moment before there is a session: the composer already takes keys, while the daemon starts.

use std::pin::pin;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use dshd_frontend::{
    terminal::Signals,
    view::{
        Screen,
        text::{DIM, Line},
    },
};
use dshd_sdk::Result;

use crate::{
    terminal::tty::{Keyboard, with_newlines},
    typing::composer::Composer,
};

pub enum Started<T> {
    Opened(T),
    /// The user or a signal has ended it, with this exit code.
    Left(u8),
}

/// What was typed meanwhile.
#[derive(Default)]
pub struct TypedAhead {
    /// All of it, for the UI to take as if it came then.
    pub events: Vec<Event>,
    /// The same as text, to show.
    pub echo: Composer,
}

impl TypedAhead {
    pub async fn during<T>(
        &mut self,
        opening: impl Future<Output = Result<T>>,
        screen: &mut Screen,
        keyboard: &mut Keyboard,
        signals: &mut Signals,
    ) -> Result<Started<T>> {
        let mut opening = pin!(opening);
        loop {
            let (mut rows, cursor) = self.echo.rows(screen.width() - 1, screen.height() / 2);
            rows.push(Line::new("  starting…", DIM).clipped(screen.width() - 1));
            screen.draw(&[], rows, Some(cursor));
            let event = tokio::select! {
                biased;
                code = signals.next() => return Ok(Started::Left(code)),
                opened = &mut opening => return opened.map(Started::Opened),
                event = keyboard.next() => event?,
            };
            match &event {
                Event::Key(KeyEvent { kind: KeyEventKind::Release, .. }) => {}
                Event::Key(KeyEvent {
                    code: KeyCode::Char('c'), modifiers: KeyModifiers::CONTROL, ..
                }) => {
                    return Ok(Started::Left(130));
                }
                Event::Key(KeyEvent { code: KeyCode::Enter, .. }) => self.echo.insert("\n"),
                Event::Key(key) => _ = self.echo.edit(*key),
                Event::Paste(text) => _ = self.echo.paste(&with_newlines(text)),
                _ => {}
            }
            self.events.push(event);
        }
    }
}
