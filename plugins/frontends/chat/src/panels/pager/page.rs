//! The transcript as rows, and the part of them that is in the window. Only that part is laid out, so a
//! frame costs the same however long the transcript is.

use std::{
    collections::{HashMap, HashSet},
    rc::Rc,
    sync::Arc,
};

use dshd_frontend::view::{Entry, Look, Transcript, text::Line};

use super::search::Query;

/// How many entries keep their rows.
const LAYOUTS: usize = 500;

/// An entry. The one after the last stands for what is under way.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub entry: usize,
    /// From 1, an entry of the subagent's work that unfolds beneath it.
    pub inner: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot {
    pub place: Place,
    pub row: usize,
}

#[derive(Default)]
pub struct Layout {
    pub rows: Vec<Line>,
    /// The rows on which a match starts.
    pub matches: Vec<usize>,
    /// If it is a fold, the first row that is not blank.
    pub fold_row: Option<usize>,
    is_final: bool,
}

#[derive(Default)]
pub struct Page {
    width: usize,
    pub height: usize,
    /// The first row in the window. `None` follows the end.
    pub top: Option<Spot>,
    query: Option<Query>,
    is_all_open: bool,
    /// The folds that differ from the rest.
    toggled: HashSet<Place>,
    layouts: HashMap<Place, Rc<Layout>>,
}

impl Place {
    pub fn start(self) -> Spot {
        Spot { place: self, row: 0 }
    }

    pub fn outer(self) -> Self {
        Self { inner: 0, ..self }
    }

    pub fn end_of(transcript: &Transcript) -> Self {
        Self { entry: transcript.entries.all().len(), inner: 0 }
    }

    pub fn entry_in(self, transcript: &Transcript) -> Option<&Arc<Entry>> {
        match self.inner.checked_sub(1) {
            None => transcript.entries.all().get(self.entry),
            Some(inner) => work(transcript, self.entry).get(inner),
        }
    }

    /// The next one down or up, if the work of the entries is unfolded for which `is_open` says so.
    pub fn step(
        self,
        transcript: &Transcript,
        is_down: bool,
        is_open: impl Fn(Self) -> bool,
    ) -> Option<Self> {
        let Self { entry, inner } = self;
        let last = |entry| if is_open(Self { entry, inner: 0 }) { work(transcript, entry).len() } else { 0 };
        match is_down {
            true if inner < last(entry) => Some(Self { entry, inner: inner + 1 }),
            true => (self < Self::end_of(transcript)).then_some(Self { entry: entry + 1, inner: 0 }),
            false if inner > 0 => Some(Self { entry, inner: inner - 1 }),
            false => entry.checked_sub(1).map(|entry| Self { entry, inner: last(entry) }),
        }
    }
}

impl Page {
    pub fn resize(&mut self, width: usize, height: usize) {
        if width != self.width {
            self.layouts.clear();
        }
        (self.width, self.height) = (width, height);
    }

    pub fn query(&self) -> Option<&Query> {
        self.query.as_ref()
    }

    pub fn set_query(&mut self, query: Option<Query>) {
        self.query = query;
        self.layouts.clear();
    }

    pub fn is_open(&self, place: Place) -> bool {
        self.is_all_open != self.toggled.contains(&place)
    }

    pub fn set_open(&mut self, place: Place, is_open: bool) {
        if is_open != self.is_open(place) {
            _ = self.toggled.remove(&place) || self.toggled.insert(place);
            self.layouts.remove(&place);
        }
    }

    /// Unfolds all, or folds all if that was done last. The window stays on the entry that it starts with.
    pub fn toggle_all(&mut self) -> bool {
        self.is_all_open = !self.is_all_open;
        self.toggled.clear();
        self.layouts.clear();
        self.top = self.top.map(|top| if self.is_all_open { top.place } else { top.place.outer() }.start());
        self.is_all_open
    }

    /// The next entry down or up that is not hidden in a fold.
    pub fn step(&self, transcript: &Transcript, place: Place, is_down: bool) -> Option<Place> {
        place.step(transcript, is_down, |outer| self.is_open(outer))
    }

    /// The rows in the window.
    pub fn visible(&mut self, transcript: &Transcript) -> Vec<(Spot, Rc<Layout>)> {
        let (mut rows, mut next) = (Vec::new(), Some(self.first(transcript)));
        while let Some(Spot { place, row }) = next.filter(|_| rows.len() < self.height) {
            let (layout, room) = (self.layout(transcript, place), self.height - rows.len());
            rows.extend((row..layout.rows.len()).take(room).map(|row| (Spot { place, row }, layout.clone())));
            next = self.step(transcript, place, true).map(Place::start);
        }
        rows
    }

    /// The first row in the window.
    pub fn first(&mut self, transcript: &Transcript) -> Spot {
        let last = self.last_first(transcript);
        self.top.map_or(last, |top| top.min(last))
    }

    pub fn shows(&mut self, transcript: &Transcript, spot: Spot) -> bool {
        self.visible(transcript).iter().any(|(shown, _)| *shown == spot)
    }

    /// False if it cannot move that way. At the end, it follows again.
    pub fn scroll(&mut self, transcript: &Transcript, rows: isize) -> bool {
        let (from, last) = (self.first(transcript), self.last_first(transcript));
        let to = match usize::try_from(rows) {
            Ok(rows) => self.down(transcript, from, rows).min(last),
            Err(_) => self.up(transcript, from, rows.unsigned_abs()),
        };
        self.top = (to < last).then_some(to);
        to != from
    }

    /// Puts a row in the window, with so many above it.
    pub fn go_to(&mut self, transcript: &Transcript, spot: Spot, above: usize) {
        self.top = Some(self.up(transcript, spot, above.min(self.height.saturating_sub(1))));
    }

    pub fn layout(&mut self, transcript: &Transcript, place: Place) -> Rc<Layout> {
        let Some(entry) = place.entry_in(transcript) else {
            return Rc::new(self.lay_out(transcript.underway(self.width, usize::MAX), self.width));
        };
        let is_final = entry.is_ready();
        if let Some(layout) = self.layouts.get(&place).filter(|layout| layout.is_final == is_final) {
            return layout.clone();
        }
        let mut lines = entry.lines(if self.is_open(place) { Look::Whole } else { Look::Folded("") });
        let has_gap = entry.has_gap && !lines.is_empty();
        if has_gap {
            lines.insert(0, Line::default());
        }
        let width = if place.inner > 0 { self.width.saturating_sub(super::INDENT) } else { self.width };
        let fold_row = entry.is_fold().then_some(usize::from(has_gap));
        let layout = Rc::new(Layout { fold_row, is_final, ..self.lay_out(lines, width) });
        if self.layouts.len() >= LAYOUTS {
            self.layouts.clear();
        }
        self.layouts.insert(place, layout.clone());
        layout
    }

    fn lay_out(&self, lines: Vec<Line>, width: usize) -> Layout {
        let (mut layout, width) = (Layout::default(), width.max(1));
        for line in lines {
            let Some(marked) = self.query.as_ref().and_then(|query| query.marked(&line)) else {
                layout.rows.extend(line.rows(width));
                continue;
            };
            let (rows, first) = (marked.rows(width), layout.rows.len());
            layout.matches.extend(Query::starts(&rows).map(|row| first + row));
            layout.rows.extend(rows);
        }
        layout
    }

    /// The first row of a window that shows the end.
    fn last_first(&mut self, transcript: &Transcript) -> Spot {
        let place = Place::end_of(transcript);
        let row = self.layout(transcript, place).rows.len();
        self.up(transcript, Spot { place, row }, self.height)
    }

    fn down(&mut self, transcript: &Transcript, Spot { mut place, row }: Spot, rows: usize) -> Spot {
        let mut row = row.min(self.layout(transcript, place).rows.len()) + rows;
        loop {
            let length = self.layout(transcript, place).rows.len();
            match self.step(transcript, place, true) {
                Some(next) if row >= length => (place, row) = (next, row - length),
                _ => return Spot { place, row: row.min(length) },
            }
        }
    }

    fn up(&mut self, transcript: &Transcript, Spot { mut place, row }: Spot, mut rows: usize) -> Spot {
        let mut row = row.min(self.layout(transcript, place).rows.len());
        while rows > row {
            let Some(before) = self.step(transcript, place, false) else { return place.start() };
            (place, rows) = (before, rows - row);
            row = self.layout(transcript, place).rows.len();
        }
        Spot { place, row: row - rows }
    }
}

/// What has been read of the subagent's work that an entry stands for.
fn work(transcript: &Transcript, entry: usize) -> &[Arc<Entry>] {
    let task = transcript.entries.all().get(entry).and_then(|entry| entry.task());
    task.map_or(&[], |task| transcript.subagents.work(task))
}
