//! The terminal itself: what is drawn, its modes, its title and the clipboard.

pub mod attention;
pub mod clipboard;
pub mod draw;
mod status;
pub mod tty;
