//! What a terminal shows, kept so that it can be drawn again for a client that attaches.

use std::num::NonZeroU16;

use dshd_sdk::{Error, Result, api::subprocess::Size};
use vt100::{
    Parser,
    capture::{BasicFormattedCaptureRange, BasicFormattedCaptureState},
};

use crate::filter::{Filter, Piece};

const SCROLLBACK: usize = 2000;
const MOST_CELLS_ACROSS: u16 = 500;

pub struct Screen {
    parser: Parser,
    filter: Filter,
}

impl Screen {
    pub fn new(size: Size) -> Result<Self> {
        let (rows, columns) = checked(size)?;
        Ok(Self { parser: Parser::new(rows, columns, SCROLLBACK), filter: Filter::default() })
    }

    pub fn size(&self) -> Size {
        let (rows, columns) = self.parser.screen().size();
        Size { rows: rows.get(), columns: columns.get() }
    }

    /// Takes any piece of the output. Gives what clients are to draw, and the answers to the program's queries.
    pub fn draw(&mut self, bytes: &[u8]) -> (String, String) {
        let (mut drawn, mut answers) = (String::new(), String::new());
        for piece in self.filter.push(bytes) {
            match piece {
                Piece::Text(text) => {
                    let text = without_unseen(&text, SCROLLBACK + 2 * usize::from(self.size().rows));
                    self.parser.process(text.as_bytes());
                    drawn += &text;
                }
                Piece::AsksCursor => {
                    let (row, column) = self.parser.screen().cursor_position();
                    answers += &format!("\x1b[{};{}R", row + 1, self.size().columns.min(column + 1));
                }
                Piece::Asks(answer) => answers += answer,
            }
        }
        (drawn, answers)
    }

    /// The parser would cut the lines that no longer fit. At a prompt they are wrapped anew, as clients do.
    pub fn resize(&mut self, size: Size) -> Result<()> {
        let (rows, columns) = checked(size)?;
        let old = self.parser.screen();
        let ((row, column), (height, width)) = (old.cursor_position(), old.size());
        let is_at_end = old.rows(0, width.get()).skip(usize::from(row) + 1).all(|row| row.trim().is_empty());
        if columns == width || old.alternate_screen() || !is_at_end || old.row_wrapped(row) {
            self.parser.set_size(rows, columns);
            return Ok(());
        }
        let (text, below) = (lines(old), usize::from(height.get() - row - 1));
        let to_cursor = text.rsplitn(below + 1, "\r\n").last().unwrap_or_default();
        let wrapped = (0..row).rev().take_while(|row| old.row_wrapped(*row)).count();
        let column = (wrapped * usize::from(width.get()) + usize::from(column)) % usize::from(size.columns);
        let cursor = format!("\x1b[{}G\x1b[?25{}", column + 1, if old.hide_cursor() { 'l' } else { 'h' });
        let mut parser = Parser::new(rows, columns, SCROLLBACK);
        for part in [to_cursor, &cursor, &old.attributes_formatted(), &old.input_mode_formatted()] {
            parser.process(part.as_bytes());
        }
        self.parser = parser;
        Ok(())
    }

    /// Brings a terminal that was just reset to this one's state.
    pub fn redraw(&self) -> String {
        // The parser does not tell all of its state, so a copy is made to show it.
        let (screen, (rows, columns)) = (self.parser.screen(), self.parser.screen().size());
        let mut copy = Parser::new(rows, columns, 0);
        *copy.screen_mut() = screen.clone();
        let mut cursor_after = |sequence: &str| {
            copy.process(sequence.as_bytes());
            let (row, column) = copy.screen().cursor_position();
            (row + 1, column + 1)
        };
        let (saved_row, saved_column) = cursor_after("\x1b8");
        let (top, bottom) = (cursor_after("\x1b[?6h").0, cursor_after("\x1b[9999H").0);

        let mut text = if screen.alternate_screen() {
            copy.process(b"\x1b[?1049l");
            lines(copy.screen()) + &copy.screen().contents_formatted() + "\x1b[?1049h"
        } else {
            lines(screen)
        };
        text += &format!("\x1b[m\x1b[{saved_row};{saved_column}H\x1b7{}", screen.state_formatted());
        if (top, bottom) != (1, rows.get()) {
            text += &format!("\x1b[{top};{bottom}r{}", screen.cursor_state_formatted());
            text += &screen.attributes_formatted();
        }
        text
    }
}

fn checked(Size { rows, columns }: Size) -> Result<(NonZeroU16, NonZeroU16)> {
    let within =
        |count, least| NonZeroU16::new(count).filter(|_| (least..=MOST_CELLS_ACROSS).contains(&count));
    within(rows, 2).zip(within(columns, 10)).ok_or_else(|| {
        let most = MOST_CELLS_ACROSS;
        Error::invalid(format!("a terminal has from 2 to {most} rows, and from 10 to {most} columns"))
    })
}

/// The scrollback and the screen, with their colours. A line that was wrapped is one line.
fn lines(screen: &vt100::Screen) -> String {
    let (mut text, mut state) = (String::new(), BasicFormattedCaptureState::new());
    // Writing to a string cannot fail.
    _ = screen.write_contents_formatted_basic(&mut text, BasicFormattedCaptureRange::Full(&mut state));
    text.replace('\n', "\r\n")
}

/// Of each run of plain lines, leaves out those that the last `kept` would push out of the scrollback. Drawing
/// them would keep a flood on the screen long after Ctrl-C.
fn without_unseen(text: &str, kept: usize) -> String {
    let shorten = |run: &str| {
        let last = run.rmatch_indices('\n').nth(kept).filter(|(at, _)| run[..*at].ends_with('\r'));
        match last.zip(run.find('\n')) {
            Some(((last, _), first)) if first < last => [&run[..first], "\r", &run[last..]].concat(),
            _ => run.to_owned(),
        }
    };
    text.split_inclusive('\x1b').map(shorten).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn showing(rows: u16, columns: u16, output: &str) -> Screen {
        let mut screen = Screen::new(Size { rows, columns }).unwrap();
        screen.draw(output.as_bytes());
        screen
    }

    fn state(screen: &Screen) -> (String, String) {
        (lines(screen.parser.screen()), screen.parser.screen().state_formatted())
    }

    #[test]
    fn a_screen_that_is_drawn_again_goes_on_as_the_first_does() {
        for (case, before, after) in [
            ("scrollback", "1\r\n\x1b[31m2\r\n3 is longer than a row\r\n4\r\n宽字\r\n$ ", "ls\r\n"),
            (
                "inside an editor",
                "1\r\n2\r\n3\r\n4\r\n$ vim\r\n\x1b[?1049h\x1b[?1h\x1b[Htext",
                "\x1b[?1049l$ ",
            ),
            ("a region that scrolls", "\x1b[4Hbar\x1b[1;3r\x1b[3H\x1b[1ma", "\r\nb\r\nc"),
            ("a saved cursor", "ab\x1b7\r\ncd", "\x1b8x"),
            ("modes", "\x1b[?2004h\x1b[?1002h\x1b[?1006h\x1b[?25l", ""),
        ] {
            let mut first = showing(4, 12, before);
            let mut second = showing(4, 12, &first.redraw());
            assert_eq!(state(&second), state(&first), "{case}");
            first.draw(after.as_bytes());
            second.draw(after.as_bytes());
            assert_eq!(state(&second), state(&first), "{case}, later");
        }
    }

    #[test]
    fn a_narrower_screen_loses_no_text() {
        let output = "\x1b[?2004hone line that is quite long\r\n\x1b[32m$ ";
        let mut screen = showing(6, 40, output);
        for columns in [10, 30] {
            screen.resize(Size { rows: 6, columns }).unwrap();
            assert_eq!(state(&screen), state(&showing(6, columns, output)));
        }
        for (rows, columns) in [(0, 80), (1, 80), (24, 9), (24, 501)] {
            assert!(screen.resize(Size { rows, columns }).is_err());
        }
    }

    #[test]
    fn skipping_the_middle_of_a_flood_changes_nothing_that_can_be_seen() {
        let flood: String = (0..3 * SCROLLBACK).map(|line| format!("{line}\r\n")).collect();
        let (output, mut fast, mut slow) =
            (format!("$ \x1b[1m{flood}$ "), showing(4, 10, ""), showing(4, 10, ""));
        slow.parser.process(output.as_bytes());
        assert!(fast.draw(output.as_bytes()).0.len() < output.len() / 2);
        assert_eq!(state(&fast), state(&slow));
    }

    #[test]
    fn a_query_is_answered_from_where_the_cursor_was() {
        let drawn = showing(4, 10, "").draw(b"ab\x1b[6n\r\n\x1b[6n");
        assert_eq!(drawn, ("ab\r\n".into(), "\x1b[1;3R\x1b[2;1R".into()));
    }

    #[test]
    fn no_output_at_any_size_makes_it_panic() {
        let words: Vec<&str> = "宽 e\u{301} abc \r \n \t \x08 \x1bM \x1b7 \x1b8 \x1b[?1049h \x1b[?1049l \x1b[?47h \x1b[?6h \
            \x1b[2;3r \x1b[99C \x1b[99B \x1b[H \x1b[3@ \x1b[3P \x1b[2L \x1b[2M \x1b[X \x1b[1K \x1b[J \x1b[3J \x1b[9b \x1b[T"
            .split(' ')
            .collect();
        let (mut screen, mut seed) = (showing(4, 10, ""), 1_u32);
        let mut below = |limit: u16| {
            seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            (seed >> 16) as u16 % limit
        };
        for _ in 0..1500 {
            for _ in 0..20 {
                screen.draw(words[usize::from(below(1000)) % words.len()].as_bytes());
            }
            let size = Size { rows: 2 + below(5), columns: 10 + below(4) };
            screen.resize(size).unwrap();
            assert!(screen.size() == size && !screen.redraw().is_empty());
        }
    }
}
