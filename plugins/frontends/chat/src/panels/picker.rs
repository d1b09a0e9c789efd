//! A menu that has the keyboard to itself.

use crossterm::event::KeyEvent;
use dshd_frontend::view::text::{BOLD, DIM, Line};
use dshd_sdk::Result;

use crate::{
    Chat,
    panels::{
        Flow, Frame, Panel,
        menu::{Item, Menu},
    },
    terminal::draw::MENU_ROWS,
    typing::{composer::Composer, keys::Key},
};

pub struct Picker {
    title: &'static str,
    menu: Menu,
    filter: Composer,
    chosen: fn(&mut Chat, String),
    /// The value that is in force.
    present: Option<String>,
    is_loading: bool,
    /// Enter came before the items did.
    is_chosen: bool,
}

impl Chat {
    /// Takes what was typed after the command, or else lets the user pick.
    pub(crate) fn choose(
        &mut self,
        title: &'static str,
        typed: String,
        items: impl Future<Output = Result<Vec<Item>>> + 'static,
        chosen: fn(&mut Self, String),
    ) {
        if !typed.is_empty() {
            return chosen(self, typed);
        }
        // It opens at once, so that keys which are typed ahead go to it.
        let (menu, filter) = (Menu::new(Vec::new()), Composer::default());
        let picker =
            Picker { title, menu, filter, chosen, present: None, is_loading: true, is_chosen: false };
        self.panel = Some(Box::new(picker));
        self.spawn_job(items, move |chat, items| {
            let Some(picker) = chat.panel_as::<Picker>().filter(|picker| picker.title == title) else {
                return;
            };
            match items.map(|items| picker.fill(items)) {
                Ok(None) => {}
                Ok(Some(value)) => {
                    chat.panel = None;
                    chosen(chat, value);
                }
                Err(error) => {
                    chat.panel = None;
                    chat.show_error(&error);
                }
            }
        });
    }

    /// Has the picker that was just opened, if one was, begin at this value and mark it.
    pub(crate) fn mark_present(&mut self, value: Option<String>) {
        self.panel_as::<Picker>().into_iter().for_each(|picker| picker.present = value.clone());
    }
}

impl Picker {
    /// Gives the value that the user has chosen already, if they have.
    fn fill(&mut self, items: Vec<Item>) -> Option<String> {
        (self.menu, self.is_loading) = (Menu::new(items), false);
        self.present.iter().for_each(|value| self.menu.select(value));
        self.menu.filter(self.filter.text());
        self.menu.selected().filter(|_| self.is_chosen).map(|item| item.value.clone())
    }
}

impl Panel for Picker {
    fn is_full_screen(&self) -> bool {
        false
    }

    fn frame(&mut self, _: &Chat, width: usize, height: usize) -> Frame {
        let mut rows = vec![Line::new(self.title, BOLD).with(" · enter chooses · esc closes", DIM)];
        let (typed, (row, column)) = self.filter.rows(width, 1);
        let cursor = Some((rows.len() + row, column));
        rows.extend(typed);
        rows.extend(self.menu.rows(width, MENU_ROWS.min(height / 2)));
        if self.menu.selected().is_none() {
            rows.push(Line::new(if self.is_loading { "  loading…" } else { "  nothing matches" }, DIM));
        }
        Frame { rows, cursor }
    }

    fn key(&mut self, chat: &mut Chat, key: Key, event: KeyEvent) -> Flow {
        match (key, self.menu.selected()) {
            (Key::Escape | Key::Control('c'), _) => return Flow::Close,
            (Key::Row(step), _) => self.menu.step(step),
            (Key::Enter | Key::Tab, Some(item)) => {
                (self.chosen)(chat, item.value.clone());
                return Flow::Close;
            }
            (Key::Enter | Key::Tab, None) if self.is_loading => self.is_chosen = true,
            (Key::Enter | Key::Tab, None) => chat.hint("there is nothing to choose; esc closes this"),
            _ => {
                chat.hint = self.filter.edit(event).err();
                self.menu.filter(self.filter.text());
            }
        }
        Flow::Stay
    }

    fn paste(&mut self, _: &mut Chat, text: &str) {
        self.filter.insert(text);
        self.menu.filter(self.filter.text());
    }
}
