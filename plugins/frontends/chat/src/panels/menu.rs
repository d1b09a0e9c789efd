//! A list to choose from, narrowed by what is typed.

use std::{cmp::Reverse, sync::Arc};

use dshd_frontend::{
    terminal::one_line,
    view::text::{ACCENT, DIM, GOOD, Line, PLAIN},
};
use nucleo_matcher::{
    Config, Matcher, Utf32Str, Utf32String,
    pattern::{Atom, AtomKind, CaseMatching, Normalization},
};
use unicode_width::UnicodeWidthChar;

/// No more of a filter counts. A longer one is a paste that went astray.
const FILTER_BYTES: usize = 1024;

/// Ranking more items takes a noticeable part of a frame.
const LONG: usize = 1000;

pub struct Menu {
    items: Arc<[(Item, Keys)]>,
    is_of_names: bool,
    filter: String,
    /// The items that pass the filter, best first.
    matches: Vec<usize>,
    selected: usize,
    /// The item that is the present value.
    marked: Option<usize>,
}

/// The items that pass a filter, best first.
pub struct Ranking {
    items: Arc<[(Item, Keys)]>,
    /// The menu's filter when the work began.
    before: String,
    filter: String,
    matches: Vec<usize>,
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

/// What a filter is matched against. It is made once, and not at each key.
struct Keys {
    label: Utf32String,
    /// Where the label's last part starts, in bytes and in the characters of `label`.
    name: (usize, usize),
    /// In lower case.
    note: String,
}

/// How well an item fits, best first. The name is the label's part after its last slash.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Label,
    Name,
    StartOfName,
    StartOfLabel,
    InName(Reverse<u32>),
    InLabel(Reverse<u32>),
    InNote,
}

impl Menu {
    /// Each word of a filter must be in the label, with or without gaps, or whole in the note.
    pub fn new(items: Vec<Item>) -> Self {
        Self::of(items, false)
    }

    /// For paths and commands. Notes are not searched, and a long label is cut at its start.
    pub fn of_names(items: Vec<Item>) -> Self {
        Self::of(items, true)
    }

    fn of(items: Vec<Item>, is_of_names: bool) -> Self {
        let keys = |Item { label, note, .. }: &Item| {
            let name = label.trim_end_matches('/').rfind('/').map_or(0, |at| at + 1);
            let before = if label.is_ascii() { name } else { Utf32String::from(&label[..name]).len() };
            let note = if is_of_names { String::new() } else { note.to_lowercase() };
            Keys { label: label.as_str().into(), name: (name, before), note }
        };
        let matches = (0..items.len()).collect();
        let items =
            items.into_iter().map(|item| (keys(&item), item)).map(|(keys, item)| (item, keys)).collect();
        Self { items, is_of_names, filter: String::new(), matches, selected: 0, marked: None }
    }

    /// Marks the item with this value as the present one. It is selected while there is no filter.
    pub fn select(&mut self, value: &str) {
        self.marked = self.items.iter().position(|(item, _)| item.value == value);
        self.select_first();
    }

    /// Keeps the items that fit, best first. Those that fit equally well keep their order.
    pub fn filter(&mut self, filter: &str) {
        if let Some(rank) = self.ranker(filter) {
            self.adopt(rank());
        }
    }

    /// The work of [`filter`](Self::filter), which another thread can do. `None` if the filter is the same.
    pub fn ranker(&self, filter: &str) -> Option<impl FnOnce() -> Ranking + Send + use<>> {
        let filter = filter[..filter.floor_char_boundary(FILTER_BYTES)].trim().to_owned();
        if filter == self.filter {
            return None;
        }
        let (items, before) = (self.items.clone(), self.filter.clone());
        // One more character can only take items away.
        let mut matches =
            if filter.starts_with(&before) { self.matches.clone() } else { (0..items.len()).collect() };
        Some(move || {
            if !filter.is_empty() {
                let mut fitting = Fitting::to(&filter);
                let rank = |at: &usize| Some((fitting.of(&items[*at].0.label, &items[*at].1)?, *at));
                let mut ranked: Vec<_> = matches.iter().filter_map(rank).collect();
                ranked.sort_unstable();
                matches = ranked.into_iter().map(|(_, at)| at).collect();
            }
            Ranking { items, before, filter, matches }
        })
    }

    /// A ranking is dropped if it is another menu's, or if the filter has changed since it began.
    pub fn adopt(&mut self, ranking: Ranking) {
        if Arc::ptr_eq(&self.items, &ranking.items) && self.filter == ranking.before {
            (self.filter, self.matches) = (ranking.filter, ranking.matches);
            self.select_first();
        }
    }

    pub fn is_long(&self) -> bool {
        self.items.len() > LONG
    }

    fn select_first(&mut self) {
        self.selected = self.marked.filter(|_| self.filter.is_empty()).unwrap_or(0);
    }

    pub fn step(&mut self, by: isize) {
        let count = self.matches.len().max(1).cast_signed();
        self.selected = (self.selected.cast_signed() + by).rem_euclid(count).cast_unsigned();
    }

    pub fn is_at_end(&self) -> bool {
        self.selected + 1 >= self.matches.len()
    }

    pub fn selected(&self) -> Option<&Item> {
        self.matches.get(self.selected).map(|at| &self.items[*at].0)
    }

    /// If not all fit, the last row says how many there are.
    pub fn rows(&self, width: usize, height: usize) -> Vec<Line> {
        if self.matches.len() <= height || height < 3 {
            return self.item_rows(width, height);
        }
        let mut rows = self.item_rows(width, height - 1);
        rows.push(Line::new(format!("  {} of {}", self.selected + 1, self.matches.len()), DIM));
        rows
    }

    fn item_rows(&self, width: usize, height: usize) -> Vec<Line> {
        let first = (self.selected + 1).saturating_sub(height);
        let shown = self.matches.iter().enumerate().skip(first).take(height);
        let labelled = shown.map(|(at, item)| {
            let (mark, style) = if at == self.selected { ("▸ ", ACCENT.bold()) } else { ("  ", PLAIN) };
            let Item { label, note, .. } = &self.items[*item].0;
            let tick = Line::new(if self.marked == Some(*item) { " ✓" } else { "" }, GOOD);
            let room = if note.is_empty() { width } else { width * 2 / 3 }.saturating_sub(tick.width());
            let label = if self.is_of_names { end_of(label, room.saturating_sub(2)) } else { label.clone() };
            (Line::new(mark, style).with(label, style).clipped(room).join(&tick), note)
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

/// The words of a filter, in lower case.
pub fn words_of(filter: &str) -> Vec<String> {
    filter[..filter.floor_char_boundary(FILTER_BYTES)].split_whitespace().map(str::to_lowercase).collect()
}

struct Fitting<'a> {
    filter: &'a str,
    words: Vec<(Atom, String)>,
    matcher: Matcher,
}

impl<'a> Fitting<'a> {
    fn to(filter: &'a str) -> Self {
        let atom =
            |word: &str| Atom::new(word, CaseMatching::Ignore, Normalization::Never, AtomKind::Fuzzy, false);
        let words = words_of(filter).into_iter().map(|word| (atom(&word), word)).collect();
        Self { filter, words, matcher: Matcher::new(Config::DEFAULT.match_paths()) }
    }

    fn of(&mut self, label: &str, keys: &Keys) -> Option<Fit> {
        let (filter, name) = (self.filter, label[keys.name.0..].trim_end_matches('/'));
        let starts = |text: &str| text.get(..filter.len()).is_some_and(|it| it.eq_ignore_ascii_case(filter));
        if label == filter {
            return Some(Fit::Label);
        } else if starts(name) {
            return Some(if name.len() == filter.len() { Fit::Name } else { Fit::StartOfName });
        } else if starts(label) {
            return Some(Fit::StartOfLabel);
        }
        let whole = keys.label.slice(..);
        if let Some(score) = self.score(whole.slice(keys.name.1.min(whole.len())..)) {
            return Some(Fit::InName(score));
        } else if let Some(score) = self.score(whole) {
            return Some(Fit::InLabel(score));
        }
        let is_found = |(atom, word): &(Atom, String)| {
            keys.note.contains(word.as_str()) || atom.score(whole, &mut self.matcher).is_some()
        };
        (!keys.note.is_empty() && self.words.iter().all(is_found)).then_some(Fit::InNote)
    }

    fn score(&mut self, text: Utf32Str) -> Option<Reverse<u32>> {
        let scores = self.words.iter().map(|(atom, _)| atom.score(text, &mut self.matcher).map(u32::from));
        scores.sum::<Option<u32>>().map(Reverse)
    }
}

/// As much of a text's end as fits, after an ellipsis if that is not all.
fn end_of(text: &str, width: usize) -> String {
    let start_for = |width: usize| {
        let mut used = 0;
        let beyond = text.char_indices().rfind(|(_, c)| {
            used += c.width().unwrap_or(1);
            used > width
        });
        beyond.map(|(at, c)| at + c.len_utf8())
    };
    match start_for(width).and(start_for(width.saturating_sub(1))) {
        Some(start) => format!("…{}", &text[start..]),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn items(labels: &[&str]) -> Vec<Item> {
        labels.iter().map(|label| Item::new(*label, "")).collect()
    }

    fn shown(menu: &Menu, width: usize) -> Vec<String> {
        menu.rows(width, 9).iter().map(|row| row.render(false)).collect()
    }

    #[test]
    fn a_match_in_the_name_comes_before_one_in_the_folders() {
        let paths = [
            "mock/client/tools/lib.rs",
            "src/main_controller.rs",
            "x/a.rs",
            "a.rs",
            "文档/使用说明.md",
            "src/",
        ];
        let mut menu = Menu::of_names(items(&paths));
        for (filter, best) in [
            ("mctl", Some("src/main_controller.rs")),
            ("MCTLIB", Some("mock/client/tools/lib.rs")),
            ("a.rs", Some("a.rs")),
            ("sr", Some("src/")),
            ("src/", Some("src/")),
            ("使明", Some("文档/使用说明.md")),
            ("lib mock", Some("mock/client/tools/lib.rs")),
            ("zz", None),
            ("", Some("mock/client/tools/lib.rs")),
        ] {
            menu.filter(filter);
            assert_eq!(menu.selected().map(|item| item.value.as_str()), best, "{filter}");
        }
    }

    #[test]
    fn a_word_may_be_in_the_note() {
        let mut menu = Menu::new(vec![Item::new("fix it", "~/Shop"), Item::new("shop list", "~/blog")]);
        menu.filter("shop");
        assert_eq!(shown(&menu, 40), ["▸ shop list  ~/blog", "  fix it     ~/Shop"]);
        menu.filter("shop fx");
        assert_eq!(shown(&menu, 40), ["▸ fix it  ~/Shop"]);
    }

    #[test]
    fn the_present_value_is_marked_and_is_selected_while_there_is_no_filter() {
        let mut menu = Menu::new(items(&["low", "high"]));
        menu.select("high");
        assert_eq!(shown(&menu, 40), ["  low", "▸ high ✓"]);
        menu.filter("l");
        assert_eq!(shown(&menu, 40), ["▸ low"]);
        menu.filter("");
        assert_eq!(shown(&menu, 40), ["  low", "▸ high ✓"]);
    }

    #[test]
    fn a_list_that_does_not_fit_says_how_long_it_is() {
        let mut menu = Menu::new(items(&["a", "b", "c", "d"]));
        menu.step(2);
        let rows: Vec<_> = menu.rows(40, 3).iter().map(|row| row.render(false)).collect();
        assert_eq!(rows, ["  b", "▸ c", "  3 of 4"]);
    }

    #[test]
    fn a_ranking_that_comes_late_is_dropped() {
        let (mut menu, mut other) = (Menu::new(items(&["a", "b"])), Menu::new(items(&["c"])));
        let [late, foreign] = [(); 2].map(|()| menu.ranker("b").unwrap());
        menu.filter("a");
        menu.adopt(late());
        other.adopt(foreign());
        assert_eq!([shown(&menu, 9), shown(&other, 9)], [["▸ a"], ["▸ c"]]);
    }

    #[test]
    fn a_long_path_keeps_its_name() {
        assert_eq!(
            shown(&Menu::of_names(items(&["deep/文档/说明.md", "a/b/c/d.rs"])), 12),
            ["▸ …/说明.md", "  a/b/c/d.rs"]
        );
    }
}
