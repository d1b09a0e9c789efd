//! Ctrl-R: the entries of the history that hold each typed word, newest first.

use std::collections::HashSet;

use crossterm::event::KeyEvent;
use dshd_frontend::{
    terminal::one_line,
    view::text::{BOLD, DIM, Line},
};

use crate::{
    Chat,
    panels::{
        Flow, Frame, Panel,
        menu::{Item, Menu, words_of},
    },
    terminal::draw::MENU_ROWS,
    typing::{composer::Composer, keys::Key},
};

/// How many bytes of an entry its row has, and how many of them come before a match that is further in.
const EXCERPT: usize = 300;
const LEAD: usize = 20;

struct Search {
    /// The index of each entry in the history, and its text in lower case.
    entries: Vec<(usize, String)>,
    typed: Composer,
    /// An item's value is its index in the history.
    menu: Menu,
}

impl Chat {
    pub(crate) fn search_history(&mut self) {
        let (all, mut seen) = (self.history.entries(), HashSet::new());
        let distinct = all.iter().enumerate().rev().filter(|(_, entry)| seen.insert(*entry));
        let entries: Vec<_> = distinct.map(|(at, entry)| (at, entry.to_lowercase())).collect();
        if entries.is_empty() {
            return self.hint("the history is empty");
        }
        let mut search = Search { entries, typed: Composer::default(), menu: Menu::new(Vec::new()) };
        search.narrow(all);
        self.completion = None;
        self.panel = Some(Box::new(search));
    }
}

impl Search {
    fn narrow(&mut self, all: &[String]) {
        let words = words_of(self.typed.text());
        let item = |(at, lower): &(usize, String)| {
            let places: Vec<_> = words.iter().map(|word| lower.find(word.as_str())).collect::<Option<_>>()?;
            let entry = &all[*at];
            let start = entry.floor_char_boundary(places.first().map_or(0, |at| at.saturating_sub(LEAD)));
            let excerpt = one_line(&entry[start..entry.floor_char_boundary(start + EXCERPT)]);
            let label = if start > 0 { format!("…{excerpt}") } else { excerpt };
            Some(Item { label, ..Item::new(at.to_string(), "") })
        };
        self.menu = Menu::new(self.entries.iter().filter_map(item).collect());
    }
}

impl Panel for Search {
    fn is_full_screen(&self) -> bool {
        false
    }

    fn frame(&mut self, _: &Chat, width: usize, height: usize) -> Frame {
        let mut rows = vec![Line::new("History", BOLD).with(" · ctrl-r older · enter takes", DIM)];
        let (typed, (row, column)) = self.typed.rows(width, 1);
        let cursor = Some((rows.len() + row, column));
        rows.extend(typed);
        rows.extend(self.menu.rows(width, MENU_ROWS.min(height / 2)));
        rows.extend(self.menu.selected().is_none().then(|| Line::new("  nothing matches", DIM)));
        Frame { rows, cursor }
    }

    fn key(&mut self, chat: &mut Chat, key: Key, event: KeyEvent) -> Flow {
        match (key, self.menu.selected().and_then(|item| item.value.parse::<usize>().ok())) {
            (Key::Escape | Key::Control('c' | 'g'), _) => return Flow::Close,
            (Key::Enter | Key::Tab | Key::Row(_) | Key::Control('r'), None) => {
                chat.hint("change the words, or esc closes");
            }
            (Key::Enter | Key::Tab, Some(at)) => {
                let entry = chat.composer.folds.fold(&chat.history.entries()[at]);
                chat.composer.insert_draft(entry);
                return Flow::Close;
            }
            (Key::Control('r'), _) if self.menu.is_at_end() => chat.hint("no older match"),
            (Key::Control('r'), _) => self.menu.step(1),
            (Key::Row(step), _) => self.menu.step(step),
            _ => match self.typed.edit(event) {
                Ok(()) => self.narrow(chat.history.entries()),
                Err(why) => chat.hint(why),
            },
        }
        Flow::Stay
    }

    fn paste(&mut self, chat: &mut Chat, text: &str) {
        self.typed.insert(text);
        self.narrow(chat.history.entries());
    }
}
