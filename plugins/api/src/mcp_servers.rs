//! The `mcpServers` service: listing and changing the user's MCP servers. Only a client of the socket may call it.

use std::path::PathBuf;

use dshd_protocol::{contracts, wire};
use indexmap::IndexMap;

contracts! {
    method "mcpServers.watch": WatchMcpServers => (), streams Vec<ListedMcpServer>;
    method "mcpServers.save": SaveMcpServer => Vec<PlannedMcpServer>;
    method(idempotent) "mcpServers.switch": SwitchMcpServer => ();
    method(idempotent) "mcpServers.remove": RemoveMcpServer => ();
    method "mcpServers.logIn": LogInToMcpServer => (), streams McpLoginPage;
    method "mcpServers.finishLogin": FinishMcpLogin => ();
    method(idempotent) "mcpServers.logOut": LogOutOfMcpServer => Vec<String>;
}

/// Streams the servers of a new session in that directory, also those that do not run: now, and after each
/// change. The workspace's own servers run for as long as the call does.
#[wire(public)]
pub struct WatchMcpServers {
    pub cwd: PathBuf,
    pub env: IndexMap<String, String>,
}

#[wire(public)]
#[derive(Default)]
pub struct ListedMcpServer {
    pub name: String,
    pub entry: String,
    pub source: McpServerSource,
    /// Where it is written, if that is known.
    pub file: Option<PathBuf>,
    pub state: McpServerState,
    /// Why it does not run, or else which of its parts are left out.
    pub reason: Option<String>,
    /// Its URL or its command line, with `(hidden)` for each secret.
    pub target: Option<String>,
    pub headers: Vec<McpValue>,
    pub variables: Vec<McpValue>,
    /// Those that the model gets.
    pub tools: Vec<McpServerTool>,
    /// How many more it has, which the default preset hides.
    pub hidden_tools: usize,
    pub is_logged_in: bool,
    pub can_switch: bool,
    pub can_edit: bool,
    /// Of its lines in `config.toml`. Only a server that has one can be removed.
    pub digest: Option<String>,
}

#[wire(public)]
#[derive(Copy, Eq, Default)]
pub enum McpServerSource {
    /// The home's `config.toml`.
    Config,
    /// One of an entry's `files`.
    File,
    /// A bundle, a profile, a patch or a plugin.
    #[default]
    Other,
    Preset,
    Project,
    /// Claude Code's own file, or one of its plugins.
    Claude,
}

#[wire(public)]
#[derive(Copy, Eq, Default)]
pub enum McpServerState {
    #[default]
    Connecting,
    Connected,
    NeedsLogin,
    Failed,
    Disabled,
    /// Another server has its name.
    Shadowed,
    /// It is in a project's file that the user has not trusted.
    Untrusted,
}

/// A header or a variable.
#[wire(public)]
pub struct McpValue {
    pub name: String,
    /// In a list it is absent unless it only names variables. In a save, absent keeps the value that it has.
    pub value: Option<String>,
}

#[wire(public)]
pub struct McpServerTool {
    /// As the model calls it.
    pub name: String,
    pub description: String,
}

/// Adds servers to `config.toml`, or changes one. Each is started once first, and nothing is saved if one fails.
/// That error has the data `{"maySkipCheck": true}` unless a server that works would be replaced.
#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct SaveMcpServer {
    pub cwd: PathBuf,
    pub env: IndexMap<String, String>,
    /// It may be empty if `target` has a name.
    pub name: String,
    /// A URL, a command line, a line such as `claude mcp add ...`, or JSON with `mcpServers`.
    pub target: String,
    pub headers: Vec<McpValue>,
    pub variables: Vec<McpValue>,
    /// To change a server, its `digest`. The error is `CONFLICT` if it has changed since.
    pub digest: Option<String>,
    /// Only say what would be saved. Nothing is run.
    pub preview: bool,
    pub skip_check: bool,
}

#[wire(public)]
pub struct PlannedMcpServer {
    pub name: String,
    /// As in a list.
    pub target: String,
    /// The command lines that will run as the user, outside the sandbox.
    pub commands: Vec<String>,
    /// The names of its headers and variables.
    pub values: Vec<String>,
    /// The parts of what was given that are left out.
    pub left_out: Vec<String>,
}

/// Enables or disables one server, and no other of its entry.
#[wire(public)]
pub struct SwitchMcpServer {
    pub entry: String,
    pub name: String,
    pub enabled: bool,
}

/// Removes one server from `config.toml`. Its login is kept.
#[wire(public)]
pub struct RemoveMcpServer {
    pub entry: String,
    pub name: String,
    pub digest: String,
}

/// Streams the page that the user must open, and answers once the login is stored.
#[wire(public)]
pub struct LogInToMcpServer {
    pub cwd: PathBuf,
    pub env: IndexMap<String, String>,
    pub name: String,
}

#[wire(public)]
pub struct McpLoginPage {
    /// It is https, or on this machine.
    pub url: String,
    pub scopes: Vec<String>,
}

/// For a browser on another machine: the address of the login's last page, which did not load there.
#[wire(public)]
pub struct FinishMcpLogin {
    pub name: String,
    pub url: String,
}

/// Answers with a sentence for each token that could not be revoked.
#[wire(public)]
pub struct LogOutOfMcpServer {
    pub cwd: PathBuf,
    pub env: IndexMap<String, String>,
    pub name: String,
}
