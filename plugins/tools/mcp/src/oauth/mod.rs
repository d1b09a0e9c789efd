//! OAuth for servers that are reached over HTTP.
//!
//! `dshd mcp login` or `mcpServers.logIn` runs a [`Flow`], and stores what it is granted. Each connection has a
//! [`Login`], which reads that store for every request and renews the token. The two meet only in the store, so
//! a login reaches every session of every daemon of this home.

mod account;
mod assertion;
mod callback;
mod discovery;
mod flow;
mod login;
mod store;
mod tokens;
mod web;

pub use self::{
    account::{Account, has_token},
    callback::{Answer, Callback},
    flow::{Ended, Flow, has_login, log_out},
    login::{Login, Refusal, denial},
};
