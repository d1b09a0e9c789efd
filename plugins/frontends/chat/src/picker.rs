//! A menu that has the keyboard to itself.

use crossterm::event::KeyEvent;
use dshd_frontend::view::text::{BOLD, DIM, Line};
use dshd_sdk::Result;

use crate::{
    Chat,
    composer::Composer,
    draw::MENU_ROWS,
    keys::Key,
    menu::{Item, Menu},
    panel::{Flow, Frame, Panel},
};

pub struct Picker {
    title: &'static str,
    menu: Menu,
    filter: Composer,
    chosen: fn(&mut Chat, String),
}

impl Chat {
    /// Takes what was typed after the command, or else lets the user pick.
    pub(super) fn choose(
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
        let picker = Picker { title, menu: Menu::new(Vec::new()), filter: Composer::default(), chosen };
        self.panel = Some(Box::new(picker));
        self.spawn(items, move |chat, items| {
            if let Some(picker) = chat.panel_as::<Picker>().filter(|picker| picker.title == title) {
                picker.menu = Menu::new(items);
                picker.menu.filter(picker.filter.text());
            }
        });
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
            rows.push(Line::new("  nothing matches", DIM));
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
