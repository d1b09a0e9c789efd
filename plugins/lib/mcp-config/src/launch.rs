//! A server as dshd's own config describes it.

use dshd_sdk::wire;
use indexmap::IndexMap;

use crate::OAuth;

pub type Variables = IndexMap<String, String>;

/// How to reach a server: by `command` or by `url`.
#[wire(config)]
#[derive(Default)]
#[serde(default)]
pub struct Launch {
    pub command: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub env: Variables,
    pub cwd: Option<String>,
    pub url: Option<String>,
    /// What the `url` speaks. Left out, streamable HTTP is tried, and then `sse`.
    pub transport: Option<Transport>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub headers: Variables,
    /// A shell command that prints further headers as a JSON object. It runs before each connection.
    pub headers_command: Option<String>,
    /// How to log in, if the server asks for that.
    pub oauth: Option<OAuth>,
    /// The newest revision of the protocol to speak. Left out, both kinds of handshake are tried.
    pub revision: Option<Revision>,
    /// In place of the entry's `call_ms`.
    pub call_ms: Option<u64>,
    /// With `true`, the model always sees its tools whole, and not in the index.
    pub always_load: Option<bool>,
    /// Whether it is told the session's directories. Left out, it is unless its config names a directory.
    pub roots: Option<bool>,
    /// If present, the only tools that are offered. These three lists take patterns with `*`.
    pub only_tools: Option<Vec<String>>,
    /// Tools that are not offered.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hidden_tools: Vec<String>,
    /// Tools whose calls the user approves one by one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ask_tools: Vec<String>,
}

#[wire]
#[derive(Copy, Eq)]
pub enum Transport {
    /// Streamable HTTP.
    Http,
    /// HTTP with server-sent events, of the revision 2024-11-05.
    Sse,
}

#[wire]
#[derive(Copy, Eq)]
pub enum Revision {
    /// It starts with `initialize`, as all older ones do.
    #[serde(rename = "2025-11-25")]
    WithSessions,
    #[serde(rename = "2026-07-28")]
    Stateless,
}
