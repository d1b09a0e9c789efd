//! A list to choose from, narrowed by what is typed.

use dshd_frontend::{
    terminal::one_line,
    view::text::{ACCENT, DIM, Line, PLAIN},
};

pub struct Menu {
    items: Vec<Item>,
    filter: String,
    /// The items that pass the filter, best first.
    matches: Vec<usize>,
    selected: usize,
}

#[derive(Clone)]
pub struct Item {
    /// What choosing it gives.
    pub value: String,
    pub label: String,
    pub note: String,
}

impl Item {
    pub fn new(value: impl Into<String>, note: impl Into<String>) -> Self {
        let value = value.into();
        Self { label: one_line(&value), value, note: note.into() }
    }
}

impl Menu {
    pub fn new(items: Vec<Item>) -> Self {
        Self { matches: (0..items.len()).collect(), items, filter: String::new(), selected: 0 }
    }

    /// Keeps the labels that hold every word. Those whose last part starts with the filter come first.
    pub fn filter(&mut self, filter: &str) {
        let filter = filter.to_lowercase();
        if filter == self.filter {
            return;
        }
        let rank = |(at, item): (usize, &Item)| {
            let label = item.label.to_lowercase();
            let name = label.rsplit('/').next().unwrap_or_default();
            let fits = filter.split_whitespace().all(|word| label.contains(word));
            fits.then(|| (name != filter, !name.starts_with(&filter), at))
        };
        let mut ranked: Vec<_> = self.items.iter().enumerate().filter_map(rank).collect();
        ranked.sort_unstable();
        (self.matches, self.filter, self.selected) =
            (ranked.into_iter().map(|(.., at)| at).collect(), filter, 0);
    }

    pub fn step(&mut self, by: isize) {
        let count = self.matches.len().max(1).cast_signed();
        self.selected = (self.selected.cast_signed() + by).rem_euclid(count).cast_unsigned();
    }

    pub fn selected(&self) -> Option<&Item> {
        self.matches.get(self.selected).map(|at| &self.items[*at])
    }

    pub fn rows(&self, width: usize, height: usize) -> Vec<Line> {
        let first = (self.selected + 1).saturating_sub(height);
        let shown = self.matches.iter().enumerate().skip(first).take(height);
        let labelled = shown.map(|(at, item)| {
            let (mark, style) = if at == self.selected { ("▸ ", ACCENT.bold()) } else { ("  ", PLAIN) };
            let Item { label, note, .. } = &self.items[*item];
            let room = if note.is_empty() { width } else { width * 2 / 3 };
            (Line::new(mark, style).with(label, style).clipped(room), note)
        });
        let labelled: Vec<_> = labelled.collect();
        let widest = labelled.iter().map(|(label, _)| label.width()).max().unwrap_or(0);
        let row = |(label, note): (Line, &String)| match " ".repeat(widest - label.width() + 2) {
            _ if note.is_empty() => label,
            gap => label.with(gap + &one_line(note), DIM).clipped(width),
        };
        labelled.into_iter().map(row).collect()
    }
}
