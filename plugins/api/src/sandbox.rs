//! The `sandbox` service, which says what a scope may touch. Each execution world enforces it.

use dshd_protocol::{Code, contracts, wire};

use crate::log::Permission;

contracts! {
    method(idempotent) "sandbox.policy": GetPolicy => Policy;
    method(idempotent) "sandbox.wrapper": GetWrapper => Vec<String>;
}

/// The world cannot enforce the policy, so the command was not run. The message has the remedy.
pub const NO_SANDBOX: Code = Code(1300);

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
    pub cwd: String,
    pub permission: Permission,
    pub network: bool,
    /// What `workspace-write` may change besides `cwd` and the temp directory.
    pub writable: Vec<String>,
    /// What can be read and not changed. Nothing beneath it is writable.
    pub read_only: Vec<String>,
    /// What can be neither read nor changed.
    pub hidden: Vec<String>,
    /// The names of such files in `cwd` and beneath it, with `*` and `?`.
    pub hidden_names: Vec<String>,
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
