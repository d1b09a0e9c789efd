//! The supervisor: it loads and unloads plugins, and routes their messages. It knows nothing of agents.

mod child;
pub mod config;
mod events;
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

pub use janitor::{JANITOR, janitor};
pub use kernel::is_name;
pub use server::serve;
pub use setup::{Role, Setup, Shipped};
pub use sys::lead_tree;
