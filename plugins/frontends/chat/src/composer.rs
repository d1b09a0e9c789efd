//! The text that the user is typing.

use std::ops::Range;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use dshd_frontend::view::text::{ACCENT, Line, PLAIN, printable};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

const MARK: &str = "› ";
const INDENT: &str = "  ";

#[derive(Default)]
pub struct Composer {
    text: String,
    /// A byte offset.
    caret: usize,
    /// What was last cut, for Ctrl-Y.
    cut: String,
}

impl Composer {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn set(&mut self, text: String) {
        (self.caret, self.text) = (text.len(), text);
    }

    pub fn take(&mut self) -> String {
        self.caret = 0;
        std::mem::take(&mut self.text)
    }

    pub fn insert(&mut self, text: &str) {
        self.replace(self.caret..self.caret, text);
    }

    /// Puts text that could not be sent back before what has been typed since.
    pub fn restore(&mut self, text: &str) {
        let typed = self.take();
        self.set(if typed.is_empty() { text.to_owned() } else { format!("{text}\n{typed}") });
    }

    /// What stands between the last white space and the caret.
    pub fn word(&self) -> &str {
        self.text[..self.caret].rsplit(char::is_whitespace).next().unwrap_or_default()
    }

    pub fn replace_word(&mut self, text: &str) {
        self.replace(self.caret - self.word().len()..self.caret, text);
    }

    /// Turns a backslash before the caret into a new line, if there is one.
    pub fn continue_line(&mut self) -> bool {
        let continued = self.text[..self.caret].ends_with('\\');
        if continued {
            self.replace(self.caret - 1..self.caret, "\n");
        }
        continued
    }

    /// Handles an editing key, as readline does.
    pub fn edit(&mut self, key: KeyEvent) {
        use KeyCode::{Backspace, Char, Delete, End, Home, Left, Right};
        let (control, alt) =
            (key.modifiers.contains(KeyModifiers::CONTROL), key.modifiers.contains(KeyModifiers::ALT));
        let (caret, line) = (self.caret, self.line());
        match (key.code, control, alt) {
            (Char(c), false, false) => self.insert(c.encode_utf8(&mut [0; 4])),
            (Left, false, false) | (Char('b'), true, _) => self.caret = self.previous(),
            (Right, false, false) | (Char('f'), true, _) => self.caret = self.next(),
            (Left, ..) | (Char('b'), ..) => self.caret = self.word_start(),
            (Right, ..) | (Char('f'), ..) => self.caret = self.word_end(),
            (Home, ..) | (Char('a'), true, _) => self.caret = line.start,
            (End, ..) | (Char('e'), true, _) => self.caret = line.end,
            (Backspace, _, false) | (Char('h'), true, _) => self.replace(self.previous()..caret, ""),
            (Delete, ..) | (Char('d'), true, _) => self.replace(caret..self.next(), ""),
            (Backspace, ..) | (Char('w'), true, _) => self.cut(self.word_start()..caret),
            (Char('d'), ..) => self.cut(caret..self.word_end()),
            (Char('u'), true, _) => self.cut(line.start..caret),
            (Char('k'), true, _) => self.cut(caret..line.end.max(self.next())),
            (Char('y'), true, _) => self.insert(&self.cut.clone()),
            _ => {}
        }
    }

    /// Moves the caret one row up or down. False if there is no such row.
    pub fn step(&mut self, rows: isize, width: usize) -> bool {
        let (row, column) = self.caret_place(width);
        let Some(wanted) = row.checked_add_signed(rows) else { return false };
        let there = self.places(width).filter(|place| place.row == wanted && place.column <= column).last();
        there.map(|place| place.offset).map(|offset| self.caret = offset).is_some()
    }

    /// At most `height` rows around the caret, and the caret's row and column among them.
    pub fn rows(&self, width: usize, height: usize) -> (Vec<Line>, (usize, usize)) {
        let (row, column) = self.caret_place(width);
        let first = (row + 1).saturating_sub(height);
        let mut rows = Vec::new();
        for place in self
            .places(width)
            .skip_while(|place| place.row < first)
            .take_while(|place| place.row < first + height)
        {
            if place.row - first == rows.len() {
                rows.push(Line::new(if place.row == 0 { MARK } else { INDENT }, ACCENT));
            }
            if place.cell != "\n" {
                rows[place.row - first].add(place.cell, PLAIN);
            }
        }
        (rows, (row - first, column))
    }

    fn caret_place(&self, width: usize) -> (usize, usize) {
        self.places(width)
            .find(|place| place.offset >= self.caret)
            .map_or((0, 0), |place| (place.row, place.column))
    }

    /// Where each character is shown, and last the end of the text.
    fn places(&self, width: usize) -> impl Iterator<Item = Place<'_>> {
        let (mut row, mut column) = (0, INDENT.len());
        self.text.grapheme_indices(true).chain([(self.text.len(), "\n")]).map(move |(offset, cell)| {
            let needs = printable(cell).width();
            // A word moves to the next row whole, if that has room for it.
            let word = match self.text.split_at(offset) {
                (before, rest) if before.ends_with(' ') => {
                    rest.split(char::is_whitespace).next().map_or(0, str::width)
                }
                _ => 0,
            };
            let kept = if INDENT.len() + word <= width { word.max(needs) } else { needs };
            if column + kept > width && column > INDENT.len() {
                (row, column) = (row + 1, INDENT.len());
            }
            let place = Place { offset, cell, row, column };
            (row, column) = if cell == "\n" { (row + 1, INDENT.len()) } else { (row, column + needs) };
            place
        })
    }

    fn replace(&mut self, range: Range<usize>, text: &str) {
        self.caret = range.start + text.len();
        self.text.replace_range(range, text);
    }

    fn cut(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.cut = self.text[range.clone()].to_owned();
            self.replace(range, "");
        }
    }

    fn previous(&self) -> usize {
        self.text[..self.caret].grapheme_indices(true).next_back().map_or(0, |(at, _)| at)
    }

    fn next(&self) -> usize {
        self.caret + self.text[self.caret..].graphemes(true).next().map_or(0, str::len)
    }

    fn word_start(&self) -> usize {
        self.text[..self.caret].trim_end().trim_end_matches(|c: char| !c.is_whitespace()).len()
    }

    fn word_end(&self) -> usize {
        self.text.len()
            - self.text[self.caret..].trim_start().trim_start_matches(|c: char| !c.is_whitespace()).len()
    }

    /// The line that the caret is in.
    fn line(&self) -> Range<usize> {
        let (before, after) = self.text.split_at(self.caret);
        before.rfind('\n').map_or(0, |at| at + 1)..self.caret + after.find('\n').unwrap_or(after.len())
    }
}

struct Place<'a> {
    offset: usize,
    cell: &'a str,
    row: usize,
    column: usize,
}
