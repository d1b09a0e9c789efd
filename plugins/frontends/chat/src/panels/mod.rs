//! Views that take the keyboard for a while, in place of the composer or of the whole window.

pub mod board;
mod earlier;
pub mod login;
pub mod menu;
pub mod pager;
mod picker;

use std::any::Any;

use crossterm::event::KeyEvent;
use dshd_frontend::view::text::Line;

use crate::{Chat, typing::keys::Key};

pub trait Panel: Any {
    /// It is drawn on the terminal's other screen, which leaves the scrollback as it is.
    fn is_full_screen(&self) -> bool;

    /// At most `height` rows. Wider ones are clipped.
    fn frame(&mut self, chat: &Chat, width: usize, height: usize) -> Frame;

    fn key(&mut self, chat: &mut Chat, key: Key, event: KeyEvent) -> Flow;

    fn paste(&mut self, chat: &mut Chat, text: &str);
}

pub struct Frame {
    pub rows: Vec<Line>,
    /// A row and a column. Without it, the cursor follows the last row.
    pub cursor: Option<(usize, usize)>,
}

#[derive(PartialEq)]
pub enum Flow {
    Stay,
    Close,
}

impl Chat {
    /// The open panel, if it is of this kind. A call's result may come after the user has closed it.
    pub(super) fn panel_as<P: Panel>(&mut self) -> Option<&mut P> {
        (self.panel.as_deref_mut()? as &mut dyn Any).downcast_mut()
    }

    /// Lends the open panel, if there is one. It may open another in its place.
    pub(super) fn with_panel(&mut self, work: impl FnOnce(&mut dyn Panel, &mut Self) -> Flow) {
        let Some(mut panel) = self.panel.take() else { return };
        if work(&mut *panel, self) == Flow::Stay {
            self.panel.get_or_insert(panel);
        }
    }
}
