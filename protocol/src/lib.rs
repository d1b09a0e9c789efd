//! What the daemon, its plugins and its clients say to each other.
//!
//! The wire is JSON-RPC 2.0, one message a line, in both directions, and the same on a plugin's
//! stdio and on the socket. This crate knows nothing of agents, and holds no policy.

#[doc(hidden)]
pub mod allow_list;
mod backlog;
mod contract;
mod error;
pub mod home;
mod json;
pub mod kernel;
pub mod limits;
pub mod link;
pub mod manifest;
mod message;
pub mod open_files;
pub mod peer;
pub mod saved;
pub mod socket;

pub use contract::{Contract, ContractKind, Data, Event, Method, Point, mode, schema_of};
pub use dshd_protocol_macros::wire;
pub use error::{Code, Context, Error, Result, did_you_mean};
pub use json::Json;
pub use message::{Id, Message, Meta, Request};

/// What `#[wire]` expands to needs these.
#[doc(hidden)]
pub mod wire {
    pub use {schemars, serde};
}

/// The version of the wire. It changes only when old peers could not go on.
pub const PROTOCOL: u32 = 1;

/// The release that this code belongs to.
pub const RELEASE: &str = env!("CARGO_PKG_VERSION");
