//! Turns a program's output into the text that a terminal would show: no colours, and each redrawn line once.
//!
//! It is not a terminal emulator, which would wrap long lines, expand tabs and drop the CR of a CRLF. Output
//! without redraws stays the same, byte for byte. Each character counts as one column.

#[cfg(test)]
mod tests;

use memchr::{memchr, memchr3, memrchr};

const ESC: u8 = 0x1b;
const BELL: u8 = 0x07;
const BACKSPACE: u8 = 0x08;

/// At least this much of the newest text can still be redrawn.
const WINDOW_BYTES: usize = 64 << 10;

/// The cursor moves no further than this at once.
const MAX_MOVE: usize = 1000;

/// What a terminal would show of a whole text.
pub fn render(text: &str) -> String {
    let mut screen = Screen::default();
    let mut shown = screen.push(text.as_bytes());
    shown.extend(screen.take());
    String::from_utf8_lossy(&shown).into_owned()
}

#[derive(Default)]
pub struct Screen {
    text: Vec<u8>,
    /// An index into `text`.
    cursor: usize,
    /// How many columns the cursor is past the end of its line.
    gap: usize,
    /// Where the text since the last clearing of the screen starts. What is above it does not change.
    top: usize,
    saved_cursor: Option<usize>,
    /// Carriage returns that have not been applied, since they may be part of a line's end.
    returns: usize,
    state: State,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Text,
    Escape,
    /// After an escape's intermediate byte, as in `ESC ( B`.
    Intermediate,
    /// After `ESC [`. Only the first parameter matters for the sequences that are applied.
    Control {
        number: usize,
        is_complete: bool,
    },
    /// In a title or a link's target.
    Hidden,
}

impl Screen {
    /// Takes any piece of the output. Returns the text that is now too far up to change.
    pub fn push(&mut self, mut bytes: &[u8]) -> Vec<u8> {
        while let Some(&byte) = bytes.first() {
            let used = match (self.state, byte) {
                (State::Text, b'\r') => {
                    self.returns = MAX_MOVE.min(self.returns + 1);
                    1
                }
                (State::Text, ESC) => {
                    self.state = State::Escape;
                    1
                }
                (State::Text, BACKSPACE) => {
                    self.control(b'D', 1);
                    1
                }
                (State::Text, _) => {
                    let length = memchr3(b'\r', ESC, BACKSPACE, bytes).unwrap_or(bytes.len());
                    self.print(&bytes[..length]);
                    length
                }
                _ => usize::from(self.escape(byte)),
            };
            bytes = &bytes[used..];
        }
        if self.text.len() < 2 * WINDOW_BYTES {
            return Vec::new();
        }
        self.remove_start(self.text.len() - WINDOW_BYTES)
    }

    /// The text that [`push`](Self::push) has not returned yet.
    pub fn text(&self) -> &[u8] {
        &self.text
    }

    /// Removes that text. What follows is drawn on an empty screen.
    pub fn take(&mut self) -> Vec<u8> {
        self.remove_start(self.text.len())
    }

    fn remove_start(&mut self, length: usize) -> Vec<u8> {
        (self.cursor, self.top) = (self.cursor.saturating_sub(length), self.top.saturating_sub(length));
        self.saved_cursor = self.saved_cursor.map(|saved| saved.saturating_sub(length));
        let rest = self.text.split_off(length);
        std::mem::replace(&mut self.text, rest)
    }

    /// Whether the byte is part of the sequence. A line's end stops any, so a stray ESC hides little.
    fn escape(&mut self, byte: u8) -> bool {
        let state = std::mem::take(&mut self.state);
        self.state = match (state, byte) {
            (_, ESC) => State::Escape,
            (_, b'\n') => return false,
            (State::Hidden, BELL) => State::Text,
            (State::Hidden, _) => State::Hidden,
            (_, ..b' ' | 0x7f..) => return false,
            (State::Control { number, is_complete: false }, b'0'..=b'9') => {
                let number = MAX_MOVE.min(number * 10 + usize::from(byte - b'0'));
                State::Control { number, is_complete: false }
            }
            // A private sequence, such as `ESC [ ? 25 l`, draws nothing.
            (State::Control { .. }, b'<'..=b'?') => State::Control { number: usize::MAX, is_complete: true },
            (State::Control { number, .. }, ..b'@') => State::Control { number, is_complete: true },
            (State::Control { number: usize::MAX, .. }, _) => State::Text,
            (State::Control { number, .. }, _) => self.control(byte, number),
            (_, ..b'0') => State::Intermediate,
            (State::Escape, b'[') => State::Control { number: 0, is_complete: false },
            (State::Escape, b']' | b'P' | b'X' | b'^' | b'_') => State::Hidden,
            (State::Escape, b'7') => self.control(b's', 0),
            (State::Escape, b'8') => self.control(b'u', 0),
            (State::Escape, b'M') => self.control(b'A', 1),
            (State::Escape, b'c') => self.control(b'H', 0),
            _ => State::Text,
        };
        true
    }

    /// Applies `ESC [ number action`, and gives the state after it.
    fn control(&mut self, action: u8, number: usize) -> State {
        if action == b'm' {
            return State::Text;
        }
        self.apply_returns();
        let count = number.max(1);
        match (action, number) {
            (b'A' | b'B', _) => {
                let column = self.column();
                self.move_lines(action == b'A', count);
                self.move_to(column);
            }
            (b'E' | b'F', _) => self.move_lines(action == b'F', count),
            (b'C', _) => self.move_to(self.column() + count),
            (b'D', _) => self.move_to(self.column().saturating_sub(count)),
            (b'G', _) => self.move_to(count - 1),
            (b'K', 0) => _ = self.text.drain(self.cursor..self.line_end()),
            (b'K', _) => {
                let (column, start) = (self.column(), self.line_start());
                let end = if number == 1 { self.advanced(1).0 } else { self.line_end() };
                let blanks = if end == self.line_end() { 0 } else { column + 1 };
                self.text.splice(start..end, std::iter::repeat_n(b' ', blanks));
                self.cursor = start;
                self.move_to(column);
            }
            (b'J', 0) => self.text.truncate(self.cursor),
            // What a program clears away may be an error, so it stays, as in a terminal's scrollback.
            (b'J', 2 | 3) | (b'H' | b'f', _) => {
                if self.text.last().is_some_and(|last| *last != b'\n') {
                    self.text.push(b'\n');
                }
                (self.cursor, self.top, self.gap) = (self.text.len(), self.text.len(), 0);
            }
            (b's', _) => self.saved_cursor = Some(self.cursor),
            (b'u', _) => {
                self.cursor = self.saved_cursor.unwrap_or(self.cursor).clamp(self.top, self.text.len());
                // The text may have changed since, so the index may be inside a character.
                (self.cursor, self.gap) = self.advanced(0);
            }
            _ => {}
        }
        State::Text
    }

    fn print(&mut self, mut bytes: &[u8]) {
        if bytes.starts_with(b"\n") && self.cursor == self.text.len() {
            self.text.extend(std::iter::repeat_n(b'\r', std::mem::take(&mut self.returns)));
            self.cursor = self.text.len();
        }
        self.apply_returns();
        while self.cursor < self.text.len() || self.gap > 0 {
            let end = memchr(b'\n', bytes);
            self.overwrite(&bytes[..end.unwrap_or(bytes.len())]);
            let Some(end) = end else { return };
            bytes = &bytes[end + 1..];
            let next = self.next_line().unwrap_or_else(|| {
                self.text.push(b'\n');
                self.text.len()
            });
            (self.cursor, self.gap) = (next, 0);
        }
        self.text.extend_from_slice(bytes);
        self.cursor = self.text.len();
    }

    fn overwrite(&mut self, part: &[u8]) {
        if !part.is_empty() {
            let drawn = [&b" ".repeat(std::mem::take(&mut self.gap)), part].concat();
            let (start, end) = (self.cursor, self.advanced(characters(part)).0);
            self.cursor += drawn.len();
            self.text.splice(start..end, drawn);
        }
    }

    fn apply_returns(&mut self) {
        if std::mem::take(&mut self.returns) > 0 {
            self.move_to(0);
        }
    }

    fn column(&self) -> usize {
        characters(&self.text[self.line_start()..self.cursor]) + self.gap
    }

    fn move_to(&mut self, column: usize) {
        self.cursor = self.line_start();
        let (cursor, gap) = self.advanced(column);
        (self.cursor, self.gap) = (cursor, gap.min(MAX_MOVE));
    }

    /// To the start of a line. As in a terminal, it stops at the first and the last.
    fn move_lines(&mut self, is_up: bool, count: usize) {
        for _ in 0..count {
            let above = || self.line_start().checked_sub(1).filter(|end| *end >= self.top);
            let Some(in_line) = (if is_up { above() } else { self.next_line() }) else { break };
            self.cursor = in_line;
        }
        self.move_to(0);
    }

    /// The index so many characters after the cursor, and how many of them its line lacks.
    fn advanced(&self, count: usize) -> (usize, usize) {
        let rest = &self.text[self.cursor..self.line_end()];
        let mut starts = rest.iter().enumerate().filter(|(_, byte)| starts_character(**byte));
        match starts.nth(count) {
            Some((index, _)) => (self.cursor + index, 0),
            None => (self.cursor + rest.len(), count - characters(rest)),
        }
    }

    fn line_start(&self) -> usize {
        memrchr(b'\n', &self.text[..self.cursor]).map_or(0, |end| end + 1)
    }

    /// Before its LF or CRLF.
    fn line_end(&self) -> usize {
        let end = self.next_line().map_or(self.text.len(), |next| next - 1);
        end - self.text[self.cursor..end].iter().rev().take_while(|byte| **byte == b'\r').count()
    }

    fn next_line(&self) -> Option<usize> {
        memchr(b'\n', &self.text[self.cursor..]).map(|end| self.cursor + end + 1)
    }
}

fn starts_character(byte: u8) -> bool {
    byte & 0xC0 != 0x80
}

fn characters(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| starts_character(**byte)).count()
}
