//! The editing keys, which are readline's.

use std::ops::Range;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthChar;

use super::{Composer, Draft, Last};
use crate::typing::keys::unused;

/// How many cuts Alt-Y goes through.
const CUTS: usize = 30;

/// What a word is made of. A word ends where this changes.
#[derive(Clone, Copy, PartialEq)]
enum Class {
    Gap,
    Narrow,
    /// Chinese, Japanese and Korean, which need no space before a Latin word.
    Wide,
    /// A word by itself.
    Fold,
}

/// `src/deep/util.rs` has four words, and so has `修改util.rs，好吗`.
fn by_parts(c: char) -> Class {
    match c.width() {
        _ if !c.is_alphanumeric() => Class::Gap,
        Some(2) => Class::Wide,
        _ => Class::Narrow,
    }
}

fn by_spaces(c: char) -> Class {
    if c.is_whitespace() { Class::Gap } else { Class::Narrow }
}

impl Composer {
    /// If the key does nothing, the error is a hint that says why.
    pub fn edit(&mut self, key: KeyEvent) -> Result<(), String> {
        use KeyCode::{Backspace, Char, Delete, End, Home, Left, Right};
        const NONE: KeyModifiers = KeyModifiers::NONE;
        const CONTROL: KeyModifiers = KeyModifiers::CONTROL;
        const ALT: KeyModifiers = KeyModifiers::ALT;
        let (caret, last) = (self.caret, std::mem::take(&mut self.last));
        let is_shifted = key.modifiers.contains(KeyModifiers::SHIFT);
        let done = match (key.code, key.modifiers - KeyModifiers::SHIFT) {
            (Char(c), NONE) => {
                self.type_char(c, last);
                Ok(())
            }
            (Left, NONE) | (Char('b'), CONTROL) => self.go(self.previous()),
            (Right, NONE) | (Char('f'), CONTROL) => self.go(self.next()),
            (Left, _) | (Char('b'), ALT) => self.go(self.word_start(by_parts)),
            (Right, _) | (Char('f'), ALT) => self.go(self.word_end()),
            (Home, CONTROL) | (Char('<'), ALT) => self.go(0),
            (End, CONTROL) | (Char('>'), ALT) => self.go(self.text().len()),
            // With the kitty keyboard protocol, these two come as the unshifted key.
            (Char(','), ALT) if is_shifted => self.go(0),
            (Char('.'), ALT) if is_shifted => self.go(self.text().len()),
            (Home, _) | (Char('a'), CONTROL) => self.go(self.line().start),
            (End, _) | (Char('e'), CONTROL) => self.go(self.line().end),
            (Backspace, NONE) | (Char('h'), CONTROL) => self.delete(self.previous()..caret, last),
            (Delete, NONE) | (Char('d'), CONTROL) => self.delete(caret..self.next(), Last::Other),
            (Backspace, _) => self.cut(self.word_start(by_parts)..caret, last),
            (Char('w'), CONTROL) => self.cut(self.word_start(by_spaces)..caret, last),
            (Delete, _) | (Char('d'), ALT) => self.cut(caret..self.word_end(), last),
            (Char('u'), CONTROL) => self.cut(self.line().start.min(self.previous())..caret, last),
            (Char('k'), CONTROL) => self.cut(caret..self.line().end.max(self.next()), last),
            (Char('y'), CONTROL) => self.put_back(caret, 0),
            (Char('y'), ALT) => match last {
                Last::PutBack { start, cut } => self.put_back(start, (cut + 1) % self.cuts.len()),
                _ => Err("alt-y follows ctrl-y, and puts back an earlier cut"),
            },
            // Most terminals send one byte for Ctrl-_, Ctrl-/ and Ctrl-7, which is read as the last.
            (Char('_' | '-' | '/' | '7'), CONTROL) => self.undo(),
            (Char('_' | '-' | '/'), ALT) => self.redo(),
            (Char('z' | 'Z'), CONTROL) if is_shifted => self.redo(),
            (Char('e'), ALT) => self.unfold(),
            _ => return Err(unused(key)),
        };
        done.map_err(str::to_owned)
    }

    /// Undo takes back a word at a time.
    fn type_char(&mut self, c: char, last: Last) {
        self.insert(c.encode_utf8(&mut [0; 4]));
        let starts_word = c.is_whitespace() || !(c.is_ascii() || c.is_alphanumeric());
        if last == Last::Typed
            && !starts_word
            && self.undos.pop_back().is_some()
            && let Some(earlier) = self.undos.back_mut()
        {
            earlier.range.end = self.caret;
        }
        self.last = Last::Typed;
    }

    fn go(&mut self, offset: usize) -> Result<(), &'static str> {
        if offset == std::mem::replace(&mut self.caret, offset) { Err(self.at_edge()) } else { Ok(()) }
    }

    fn delete(&mut self, range: Range<usize>, last: Last) -> Result<(), &'static str> {
        if range.is_empty() {
            return Err(self.at_edge());
        }
        self.replace(range, Draft::default());
        if last == Last::Deleted
            && let Some(change) = self.undos.pop_back()
            && let Some(earlier) = self.undos.back_mut()
        {
            earlier.range = change.range;
            earlier.text.replace(0..0, change.text);
        }
        self.last = Last::Deleted;
        Ok(())
    }

    /// Cuts that follow each other add up.
    fn cut(&mut self, range: Range<usize>, last: Last) -> Result<(), &'static str> {
        if range.is_empty() {
            // One press too many does not end the series.
            self.last = if last == Last::Cut { last } else { Last::Other };
            return Err(self.at_edge());
        }
        let is_backward = range.start < self.caret;
        let text = self.replace(range, Draft::default());
        let whole = match self.cuts.pop_front_if(|_| last == Last::Cut) {
            Some(earlier) if is_backward => text.join(earlier),
            Some(earlier) => earlier.join(text),
            None => text,
        };
        self.cuts.truncate(CUTS - 1);
        self.cuts.push_front(whole);
        self.last = Last::Cut;
        Ok(())
    }

    fn put_back(&mut self, start: usize, cut: usize) -> Result<(), &'static str> {
        let text = self.cuts.get(cut).ok_or("nothing has been cut; ctrl-w, ctrl-u and ctrl-k cut")?.clone();
        self.replace(start..self.caret, text);
        self.last = Last::PutBack { start, cut };
        Ok(())
    }

    fn undo(&mut self) -> Result<(), &'static str> {
        let change = self.undos.pop_back().ok_or("nothing to undo")?;
        let inverse = self.apply(change);
        self.redos.push(inverse);
        Ok(())
    }

    fn redo(&mut self) -> Result<(), &'static str> {
        let change = self.redos.pop().ok_or("nothing to redo")?;
        let inverse = self.apply(change);
        self.undos.push_back(inverse);
        Ok(())
    }

    fn unfold(&mut self) -> Result<(), &'static str> {
        let (range, fold) = self.draft.fold_near(self.caret).ok_or("there is no folded paste to unfold")?;
        let text = Draft::from(fold.text.as_str());
        self.replace(range, text);
        Ok(())
    }

    fn at_edge(&self) -> &'static str {
        match (self.text().len(), self.caret) {
            (0, _) => "nothing is typed yet",
            (_, 0) => "at the start of the text",
            (end, caret) if end == caret => "at the end of the text",
            _ if self.before_caret().ends_with('\n') => "at the start of the line",
            _ => "at the end of the line",
        }
    }

    fn previous(&self) -> usize {
        self.before_caret().grapheme_indices(true).next_back().map_or(0, |(at, _)| at)
    }

    fn next(&self) -> usize {
        self.caret + self.text()[self.caret..].graphemes(true).next().map_or(0, str::len)
    }

    fn word_start(&self, class: fn(char) -> Class) -> usize {
        self.caret - self.word_length(self.before_caret().grapheme_indices(true).rev(), class)
    }

    fn word_end(&self) -> usize {
        let cells = self.text()[self.caret..].grapheme_indices(true);
        self.caret + self.word_length(cells.map(|(at, cell)| (self.caret + at, cell)), by_parts)
    }

    /// The bytes of the first word, and of the gap before it.
    fn word_length<'a>(
        &self,
        cells: impl Iterator<Item = (usize, &'a str)>,
        class: fn(char) -> Class,
    ) -> usize {
        let (mut length, mut word) = (0, Class::Gap);
        for (at, cell) in cells {
            let here = match self.draft.fold_at(at) {
                Some(_) => Class::Fold,
                None => cell.chars().next().map_or(Class::Gap, class),
            };
            if word == Class::Fold || (word != Class::Gap && here != word) {
                break;
            }
            (length, word) = (length + cell.len(), here);
        }
        length
    }

    /// The line that the caret is in.
    fn line(&self) -> Range<usize> {
        let (before, after) = self.text().split_at(self.caret);
        before.rfind('\n').map_or(0, |at| at + 1)..self.caret + after.find('\n').unwrap_or(after.len())
    }
}
