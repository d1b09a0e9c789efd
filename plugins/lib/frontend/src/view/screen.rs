//! The bottom of a terminal: finished lines scroll away above a live part that is redrawn.

use std::{io::Write, process::Command, sync::LazyLock};

use console::{Term, TermTarget};

use super::text::Line;
use crate::terminal::say_styled;

/// Terminals that know these show a frame all at once.
const BEGIN_FRAME: &str = "\x1b[?2026h";
const END_FRAME: &str = "\x1b[?2026l";

/// The terminal's other screen has no scrollback. Leaving it brings back the first, with its cursor.
/// Mode 1007 has the wheel send arrow keys there, so the mouse can still select text.
const ENTER_FULL: &str = "\x1b[?1049h\x1b[?1007s\x1b[?1007h";
const LEAVE_FULL: &str = "\x1b[?1007r\x1b[?1049l";
const REPORT_MOUSE: &str = "\x1b[?1000h\x1b[?1006h";
const RELEASE_MOUSE: &str = "\x1b[?1006l\x1b[?1000l";
const SHOW_CURSOR: &str = "\x1b[?25h";
const HIDE_CURSOR: &str = "\x1b[?25l";

/// tmux ignores mode 1007. While it has the mouse, only a program that asks for reports gets the wheel.
static TMUX_HAS_MOUSE: LazyLock<bool> = LazyLock::new(|| {
    let asked = || Command::new("tmux").args(["display-message", "-p", "#{mouse}"]).output();
    std::env::var_os("TMUX").is_some() && asked().is_ok_and(|answer| answer.stdout.starts_with(b"1"))
});

/// A row and a column.
type Place = (usize, usize);

/// On a pipe or a file it prints finished lines alone, as plain text. A failed write to a terminal is
/// ignored, since there is nowhere to report it.
pub struct Screen {
    term: Term,
    interactive: bool,
    styled: bool,
    /// The live rows as they were drawn, and the cursor's row and column among them.
    live: Vec<Line>,
    cursor: (usize, usize),
    /// The rows and the cursor of the other screen, while that is shown.
    full: Option<(Vec<Line>, Option<Place>)>,
}

impl Screen {
    pub fn stdout() -> Self {
        Self::on(Term::stdout(), console::colors_enabled())
    }

    pub fn stderr() -> Self {
        Self::on(Term::stderr(), console::colors_enabled_stderr())
    }

    fn on(term: Term, styled: bool) -> Self {
        let interactive = term.is_term() && std::env::var_os("TERM").is_none_or(|name| name != "dumb");
        Self { term, interactive, styled, live: Vec::new(), cursor: (0, 0), full: None }
    }

    pub fn is_interactive(&self) -> bool {
        self.interactive
    }

    pub fn width(&self) -> usize {
        usize::from(self.term.size().1).max(4)
    }

    pub fn height(&self) -> usize {
        usize::from(self.term.size().0).max(2)
    }

    /// Prints finished lines, and leaves nothing live.
    pub fn print(&mut self, finished: &[Line]) {
        self.draw(finished, Vec::new(), None);
    }

    /// Prints finished lines and replaces the live rows, which must fit the screen. Without a row and
    /// column for the cursor, it follows the last.
    pub fn draw(&mut self, finished: &[Line], live: Vec<Line>, cursor: Option<(usize, usize)>) {
        if !self.interactive {
            let text: String = finished.iter().map(|line| line.render(self.styled) + "\n").collect();
            match (self.term.target(), text.strip_suffix('\n')) {
                // A failed write of output ends the program. One of progress is ignored.
                (TermTarget::Stdout, Some(text)) => say_styled(text),
                _ => _ = self.term.write_all(text.as_bytes()),
            }
            return;
        }
        if self.full.take().is_some() {
            let release = if *TMUX_HAS_MOUSE { RELEASE_MOUSE } else { "" };
            _ = self.term.write_all(format!("{release}{LEAVE_FULL}{SHOW_CURSOR}").as_bytes());
        }
        let last = live.len().saturating_sub(1);
        let cursor = cursor.unwrap_or((last, live.last().map_or(0, Line::width)));
        if finished.is_empty() && (&live, cursor) == (&self.live, self.cursor) {
            return;
        }
        let width = self.width();
        let mut frame = BEGIN_FRAME.to_owned();
        if !self.live.is_empty() {
            // If the window has become narrower, the terminal has wrapped the old rows.
            let above = self.live.iter().take(self.cursor.0).map(|row| row.rows(width).len());
            move_up(&mut frame, above.sum::<usize>() + self.cursor.1 / width);
            // Some terminals copy the screen to the scrollback when it is erased from its top left corner.
            frame.push_str("\x1b[2K\x1b[C\x1b[J\r");
        }
        for line in finished {
            // Code is left for the terminal to wrap, so that it can be copied whole.
            let rows = if line.is_prose() { line.rows(width) } else { vec![line.clone()] };
            frame.extend(rows.iter().map(|row| row.render(self.styled) + "\r\n"));
        }
        frame += &live.iter().map(|row| row.render(self.styled)).collect::<Vec<_>>().join("\r\n");
        move_up(&mut frame, last - cursor.0);
        let column = cursor.1.min(width - 1);
        frame += &format!("\x1b[{}G{END_FRAME}", column + 1);
        _ = self.term.write_all(frame.as_bytes());
        (self.live, self.cursor) = (live, (cursor.0, column));
    }

    /// Fills the window with rows that fit it, until the next `draw`. With no place, the cursor is hidden.
    pub fn draw_full(&mut self, rows: Vec<Line>, cursor: Option<(usize, usize)>) {
        let mut frame = BEGIN_FRAME.to_owned();
        match &self.full {
            Some((shown, at)) if (shown, *at) == (&rows, cursor) => return,
            Some(_) => {}
            None => {
                // A resize would rewrap the live rows unseen.
                self.print(&[]);
                frame += ENTER_FULL;
                frame += if *TMUX_HAS_MOUSE { REPORT_MOUSE } else { "" };
            }
        }
        let render = |row: &Line| if self.styled { row.render(true) } else { row.render_marks() };
        for at in 0..self.height() {
            let row = rows.get(at).map(render).unwrap_or_default();
            frame += &format!("\x1b[{}H{row}\x1b[K", at + 1);
        }
        frame += &match cursor {
            Some((row, column)) => format!("\x1b[{};{}H{SHOW_CURSOR}", row + 1, column + 1),
            None => HIDE_CURSOR.to_owned(),
        };
        _ = self.term.write_all((frame + END_FRAME).as_bytes());
        self.full = Some((rows, cursor));
    }

    /// Writes an escape sequence that moves nothing on the screen.
    pub fn send(&mut self, sequence: &str) {
        _ = self.term.write_all(sequence.as_bytes());
    }

    /// Empties the window. The scrollback stays.
    pub fn clear(&mut self) {
        _ = self.term.write_all(b"\x1b[H\x1b[2J");
        self.live.clear();
        self.full.iter_mut().for_each(|(rows, _)| rows.clear());
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        self.print(&[]);
    }
}

/// To the first column, some rows up.
fn move_up(frame: &mut String, rows: usize) {
    frame.push('\r');
    if rows > 0 {
        *frame += &format!("\x1b[{rows}A");
    }
}
