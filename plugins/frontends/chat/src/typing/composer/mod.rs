//! The text that the user is typing.

mod draft;
mod editing;
mod layout;
#[cfg(test)]
mod tests;

use std::{collections::VecDeque, ops::Range};

use dshd_frontend::view::text::Line;

pub use self::draft::Draft;
use self::{
    draft::{Fold, KnownFolds},
    layout::Layout,
};

/// How many changes can be undone.
const UNDOS: usize = 500;

#[derive(Default)]
pub struct Composer {
    draft: Draft,
    /// A byte offset.
    caret: usize,
    pub folds: KnownFolds,
    /// What has been cut, newest first.
    cuts: VecDeque<Draft>,
    undos: VecDeque<Change>,
    redos: Vec<Change>,
    last: Last,
}

/// Puts `text` in the place of `range`, and the caret at `caret`.
struct Change {
    range: Range<usize>,
    text: Draft,
    caret: usize,
}

/// What the last key did, if the next one may continue it.
#[derive(Clone, Copy, Default, PartialEq)]
enum Last {
    #[default]
    Other,
    Typed,
    Deleted,
    Cut,
    PutBack {
        start: usize,
        cut: usize,
    },
    Recalled,
}

impl Composer {
    /// With one character for each fold. [`insert`](Self::insert) and typing make none.
    pub fn text(&self) -> &str {
        self.draft.text()
    }

    /// What would be sent.
    pub fn whole(&self) -> String {
        self.draft.whole()
    }

    pub fn draft(&self) -> &Draft {
        &self.draft
    }

    pub fn before_caret(&self) -> &str {
        &self.text()[..self.caret]
    }

    /// A long text is folded.
    pub fn set(&mut self, text: String) {
        self.replace(0..self.text().len(), self.folds.fold(&text));
    }

    /// Takes the draft back from the editor. What the user wrote there is folded only if the draft was.
    pub fn set_edited(&mut self, text: String) {
        if self.draft.fold_near(0).is_some() {
            self.set(text);
        } else {
            self.replace(0..self.text().len(), text.as_str().into());
        }
    }

    /// Shows an entry of the history.
    pub fn recall(&mut self, entry: Draft) {
        self.replace(0..self.text().len(), entry);
        self.last = Last::Recalled;
    }

    /// Empties the draft in a way that can be undone, and gives its whole text.
    pub fn clear(&mut self) -> String {
        self.replace(0..self.text().len(), Draft::default()).whole()
    }

    /// Gives the whole text, and starts a new draft.
    pub fn take(&mut self) -> String {
        let text = self.clear();
        self.undos.clear();
        text
    }

    pub fn insert(&mut self, text: &str) {
        self.insert_draft(text.into());
    }

    pub fn insert_draft(&mut self, draft: Draft) {
        self.replace(self.caret..self.caret, draft);
    }

    /// Whether the text was long, and so is folded.
    pub fn paste(&mut self, text: &str) -> bool {
        let folded = Fold::of_paste(text).map(|fold| self.folds.add(fold));
        let is_folded = folded.is_some();
        self.insert_draft(folded.unwrap_or_else(|| text.into()));
        is_folded
    }

    /// Shows an image by its name, in place of the `text` that attaches it.
    pub fn insert_image(&mut self, name: &str, text: String) {
        let is_apart = self.before_caret().chars().next_back().is_none_or(char::is_whitespace);
        let image = self.folds.add(Fold::of_image(name, text));
        self.insert_draft(Draft::from(if is_apart { "" } else { " " }).join(image).join(" "));
    }

    /// Puts text that could not be sent back before what has been typed since.
    pub fn restore(&mut self, text: &str) {
        self.replace(0..0, self.folds.fold(text).join(if self.text().is_empty() { "" } else { "\n" }));
        self.caret = self.text().len();
    }

    /// Replaces what is between an offset and the caret.
    pub fn replace_from(&mut self, start: usize, text: &str) {
        self.replace(start..self.caret, text.into());
    }

    /// Turns a backslash before the caret into a new line, if there is one.
    pub fn continue_line(&mut self) -> bool {
        let continued = self.before_caret().ends_with('\\');
        if continued {
            self.replace_from(self.caret - 1, "\n");
        }
        continued
    }

    /// Moves the caret one row up or down. False if there is no such row, and in an entry of the history
    /// that has not been touched, so that a long one does not stand in the way of the others.
    pub fn step(&mut self, rows: isize, width: usize) -> bool {
        let there = self.layout(width).step(rows).filter(|_| self.last != Last::Recalled);
        if let Some(offset) = there {
            (self.caret, self.last) = (offset, Last::Other);
        }
        there.is_some()
    }

    /// At most `height` rows around the caret, and the caret's row and column among them.
    pub fn rows(&self, width: usize, height: usize) -> (Vec<Line>, (usize, usize)) {
        self.layout(width).lines(height)
    }

    fn layout(&self, width: usize) -> Layout<'_> {
        Layout { draft: &self.draft, caret: self.caret, width }
    }

    /// Every edit comes here, so every one can be undone. Gives what was in the range.
    fn replace(&mut self, range: Range<usize>, text: Draft) -> Draft {
        let caret = range.start + text.text().len();
        let inverse = self.apply(Change { range, text, caret });
        let removed = inverse.text.clone();
        if self.undos.len() == UNDOS {
            self.undos.pop_front();
        }
        self.undos.push_back(inverse);
        self.redos.clear();
        self.last = Last::Other;
        removed
    }

    /// Gives the change that takes it back.
    fn apply(&mut self, Change { range, text, caret }: Change) -> Change {
        let now = range.start..range.start + text.text().len();
        let text = self.draft.replace(range, text);
        Change { range: now, text, caret: std::mem::replace(&mut self.caret, caret) }
    }
}
