//! The session that is displayed: its questions, its mode, and the way to the daemon's other sessions.

pub mod asking;
pub mod attached;
pub mod mode;
pub mod others;
pub mod polls;
pub mod switch;
