//! From a key press to a message that is sent: the draft, its completions and its attachments.

mod attachments;
pub mod complete;
pub mod composer;
pub mod history;
mod history_search;
pub mod keys;
mod paste;
pub mod send;

pub use dshd_mentions as mentions;
