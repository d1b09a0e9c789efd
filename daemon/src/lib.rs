//! The supervisor: it loads and unloads plugins, and routes their messages. It knows nothing of agents.

/// Returns an error with this code and a formatted message.
macro_rules! bail {
    ($code:ident, $($message:tt)+) => {
        return Err(dshd_protocol::Error::new(dshd_protocol::Code::$code, format_args!($($message)+)))
    };
}

mod child;
pub mod config;
mod events;
mod handover;
mod janitor;
mod kernel;
mod launch;
pub mod logs;
mod malformed;
mod reloader;
mod server;
mod setup;
mod socket;
mod sys;

pub use handover::{Handover, check_start};
pub use janitor::{JANITOR, janitor};
pub use kernel::is_name;
pub use server::serve;
pub use setup::{Role, Setup, Shipped};
pub use sys::lead_tree;
