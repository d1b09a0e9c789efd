//! The finished part of a transcript, and how much of it has been printed.

use std::{collections::VecDeque, sync::Arc};

use super::{
    background,
    entry::{Entry, Look, Part},
    text::Line,
};

/// How many lines one frame prints, so that the next key is not kept waiting.
const FRAME_LINES: usize = 400;

const HINT: &str = " · ctrl-o shows all";

#[derive(Default)]
pub struct Entries {
    all: Vec<Arc<Entry>>,
    /// Entries stay once they are printed.
    keeps: bool,
    is_full: bool,
    /// Whether there has been an entry, so that the next block needs a blank line before it.
    has_begun: bool,
    /// How many have been made into lines, and how many lines of the next are to be left out.
    taken: usize,
    skipped: usize,
    /// Lines that the last frame had no time for.
    waiting: VecDeque<Line>,
}

impl Entries {
    pub(super) fn printed(is_full: bool) -> Self {
        Self { is_full, ..Self::default() }
    }

    pub(super) fn kept() -> Self {
        Self { keeps: true, ..Self::default() }
    }

    pub(super) fn keeps(&self) -> bool {
        self.keeps
    }

    /// From the first, if they are kept.
    pub fn all(&self) -> &[Arc<Entry>] {
        &self.all
    }

    pub(super) fn push(&mut self, part: Part, continued: bool) -> Arc<Entry> {
        let has_gap = std::mem::replace(&mut self.has_begun, true) && !continued;
        let entry = Arc::new(Entry::new(part, has_gap));
        self.all.push(entry.clone());
        entry
    }

    /// All the lines that have not been taken, however long they take to make.
    pub(super) fn take(&mut self) -> Vec<Line> {
        while let Some(entry) = self.all.get(self.taken) {
            entry.finish();
            self.take_next();
        }
        if !self.keeps {
            (self.all, self.taken) = (Vec::new(), 0);
        }
        std::mem::take(&mut self.waiting).into()
    }

    /// Those that can be printed without holding up a frame. [`more_to_draw`](super::more_to_draw) tells of the rest.
    pub fn take_ready(&mut self) -> Vec<Line> {
        while self.waiting.len() < FRAME_LINES && self.all.get(self.taken).is_some_and(Entry::is_ready) {
            self.take_next();
        }
        if self.waiting.len() >= FRAME_LINES {
            background::ask_for_frame();
        }
        self.waiting.drain(..self.waiting.len().min(FRAME_LINES)).collect()
    }

    /// Has the slow ones among those that wait rendered in the background, in their order.
    pub fn prepare(&self) {
        self.all[self.taken..].iter().for_each(|entry| _ = entry.is_ready());
    }

    /// Leaves all but so many lines unprinted, and renders none of the others. True if there were others.
    pub fn skip_to_last(&mut self, mut lines: usize) -> bool {
        for at in (self.taken..self.all.len()).rev() {
            let count = self.shown(&self.all[at], Entry::lines).len();
            if count > lines {
                (self.taken, self.skipped) = (at, count - lines);
                return true;
            }
            lines -= count;
        }
        false
    }

    /// The last of the lines that wait to be printed.
    pub(super) fn last_waiting(&self, count: usize) -> Vec<Line> {
        let untaken = self.all[self.taken..].iter().rev();
        let backwards = untaken.flat_map(|entry| self.shown(entry, Entry::tail).into_iter().rev());
        let mut lines: Vec<_> = backwards.chain(self.waiting.iter().rev().cloned()).take(count).collect();
        lines.reverse();
        lines
    }

    fn take_next(&mut self) {
        let lines = self.shown(&self.all[self.taken], Entry::lines);
        self.waiting.extend(lines.into_iter().skip(std::mem::take(&mut self.skipped)));
        self.taken += 1;
    }

    /// An entry as it is printed, with the blank line before it.
    fn shown(&self, entry: &Entry, lines: fn(&Entry, Look) -> Vec<Line>) -> Vec<Line> {
        let mut lines = match (&entry.part, self.keeps) {
            // Only the full-screen view has these. A task is shown live instead, and then by its summary.
            (Part::Told(_) | Part::Task { .. }, true) => Vec::new(),
            (_, true) => lines(entry, Look::Folded(HINT)),
            (Part::Heading(_) | Part::Output(_), false) if !self.is_full => lines(entry, Look::Folded("")),
            (_, false) => lines(entry, Look::Whole),
        };
        if entry.has_gap && !lines.is_empty() {
            lines.insert(0, Line::default());
        }
        lines
    }
}
