//! How to reach an MCP server, and reading that from the JSON that other programs keep.

mod file;
mod launch;
mod oauth;
mod server;

pub use crate::{
    file::{keys_left_out, servers_in},
    launch::{Launch, Revision, Transport, Variables},
    oauth::{GrantType, OAuth},
    server::{Described, LeftOut, read_server},
};

/// A key or a word without its letter case and its separators.
fn plain(word: &str) -> String {
    word.to_lowercase().replace(['_', '-'], "")
}
