//! What the command line, the terminal UI and the editor bridge share.

pub mod commands;
pub mod input;
pub mod local;
pub mod sessions;
pub mod terminal;
pub mod view;
