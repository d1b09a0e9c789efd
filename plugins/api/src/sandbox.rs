//! The `sandbox` service, which says what a scope may touch. Each execution world enforces it.

#[doc(hidden)]
pub use dshd_protocol::allow_list;
use dshd_protocol::{Code, contracts, wire};

use crate::log::Permission;

contracts! {
    method(idempotent) "sandbox.policy": GetPolicy => Policy;
    method(idempotent) "sandbox.wrapper": GetWrapper => Vec<String>;
}

/// The world cannot enforce the policy, so the command was not run. The message has the remedy.
pub const NO_SANDBOX: Code = Code(1300);

/// The start of the note in a command's output that names the variables which it seemed to need. A full stop
/// follows the names.
#[doc(hidden)]
pub const WITHHOLDS: &str = "The sandbox withholds the user's variables ";

/// One thing that the user lets commands have beyond the policy. On the wire it is a string.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exception<'a> {
    /// `secrets`: programs get the real values of the files that hold secrets.
    Secrets,
    /// `$NAME`: a variable that is otherwise withheld.
    Variable(&'a str),
    /// `host:NAME`: a further host, where the policy has a list of hosts.
    Host(&'a str),
    /// `read:PATH`: a hidden path can be read.
    Read(&'a str),
    /// Any other string: a path that can be read and changed.
    Write(&'a str),
}

impl<'a> Exception<'a> {
    pub const SECRETS: &'static str = "secrets";

    pub fn parse(text: &'a str) -> Self {
        match (text.strip_prefix('$'), text.split_once(':')) {
            _ if text == Self::SECRETS => Self::Secrets,
            (Some(name), _) => Self::Variable(name),
            (_, Some(("host", name))) => Self::Host(name),
            (_, Some(("read", path))) => Self::Read(path),
            _ => Self::Write(text),
        }
    }
}

/// What `approval` adds to a session's scope, for `sandbox` to read.
#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct Exceptions {
    /// Those that last for the session or longer. See `exceptions` of the policy.
    pub sandbox_exceptions: Vec<String>,
}

/// The policy of the call's scope. Callers keep it while the scope's revision stays the same, so it
/// must follow from the scope's data and from config alone.
#[wire(public)]
pub struct GetPolicy {}

/// A program and its arguments which, put before a command, run it on this machine under the policy
/// that the call's scope has now. It is for what the daemon starts, such as an untrusted plugin.
#[wire(public)]
pub struct GetWrapper {
    /// In place of the scope's.
    pub permission: Option<Permission>,
}

/// Its paths are as `fs` takes them, and each covers what is beneath it, up to the next that is
/// named. The permission `full` lifts all that it says of paths and the network.
#[wire(public)]
pub struct Policy {
    /// The scope that it is for, which has a temp directory of its own.
    pub scope: String,
    /// For a subagent, the scope of the user's own session, whose `/tmp` and caches it shares.
    pub top_scope: Option<String>,
    pub cwd: String,
    pub permission: Permission,
    pub network: bool,
    /// What `workspace-write` may change besides `cwd` and the temp directory.
    pub writable: Vec<String>,
    /// What can be read and not changed. Nothing beneath it is writable.
    pub read_only: Vec<String>,
    /// Those of `readOnly` that no user asked for. On a machine that cannot keep commands from them, commands
    /// run all the same, and only the file tools are bound.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub where_possible: Vec<String>,
    /// What can be neither read nor changed.
    pub hidden: Vec<String>,
    /// The names of such files in `cwd` and beneath it, with `*` and `?`.
    pub hidden_names: Vec<String>,
    /// The names of the files in the workspace whose secret values are replaced with placeholders.
    #[serde(default = "dotenv_names")]
    pub secret_names: Vec<String>,
    /// The paths of more such files.
    #[serde(default)]
    pub secret_files: Vec<String>,
    /// What the user has allowed beyond the rest: `PATH` to change it, `read:PATH` to read it, `$NAME` for a
    /// variable, `host:NAME` for a host, and `secrets` for the real values in `secretNames` and `secretFiles`.
    #[serde(default)]
    pub exceptions: Vec<String>,
    /// The paths of `hidden` and `readOnly` that no exception lifts, because they are dshd's own.
    #[serde(default)]
    pub protected: Vec<String>,
    /// If present, the only hosts that commands reach without a question: names, addresses, `*.DOMAIN` or `*`.
    pub allowed_hosts: Option<Vec<String>>,
    /// Hosts that nobody is asked about, with `*` and `?`. They hold for `web_fetch` under every permission, and
    /// for commands where there is `allowedHosts`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub denied_hosts: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub denials: Vec<Denial>,
    /// The names of the variables that commands do not get, with `*` and `?`.
    pub secret_variables: Vec<String>,
    /// Exceptions to `secretVariables`.
    pub pass_variables: Vec<String>,
    /// The cap on one spill file.
    pub spill_bytes: u64,
    /// How many of a scope's spill files are kept.
    pub spill_files: usize,
    /// An unused temp directory is removed after this many days.
    pub temp_days: u32,
}

/// Paths that are kept from the model by pattern. For `fs` no permission or exception lifts that. For a confined
/// command, those that exist at its start are `hidden` or `readOnly`.
#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct Denial {
    /// Paths with the wildcards of `.gitignore`, in either case. One with `!` takes from those before it.
    pub patterns: Vec<String>,
    /// They only cannot be changed.
    pub allows_reading: bool,
    pub holds_for: HoldsFor,
}

#[wire(public)]
#[derive(Copy, Eq, Default)]
pub enum HoldsFor {
    #[default]
    All,
    FileTools,
    Commands,
}

impl Policy {
    /// `allowed_hosts`, with the hosts of the policy's exceptions and of these further ones.
    pub fn hosts(&self, exceptions: &[String]) -> Option<Vec<String>> {
        let excepted =
            self.exceptions.iter().chain(exceptions).filter_map(|text| match Exception::parse(text) {
                Exception::Host(host) => Some(host.to_owned()),
                _ => None,
            });
        Some(self.allowed_hosts.as_ref()?.iter().cloned().chain(excepted).collect())
    }
}

/// A plugin that wraps `sandbox` and drops the field must not uncover these.
fn dotenv_names() -> Vec<String> {
    vec![".env".into(), ".env.*".into()]
}
