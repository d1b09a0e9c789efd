//! The supervisor: it loads and unloads plugins, and routes their messages. It knows nothing of agents.

mod child;
pub mod config;
mod garbled;
mod janitor;
mod kernel;
pub mod logs;
mod reloader;
mod server;
mod socket;

use std::path::PathBuf;

pub use child::lead_tree;
use dshd_protocol::{home::Home, manifest::Manifest};
pub use janitor::janitor;
pub use kernel::is_name;
pub use server::serve;

/// The argument with which the daemon starts its own executable to run [`janitor`].
pub const JANITOR: &str = "janitor";

/// What a daemon runs.
#[derive(Clone)]
pub struct Setup {
    pub home: Home,
    pub profile: String,
    /// Config files that are laid over all others, in this order.
    pub patches: Vec<PathBuf>,
    /// Reads nothing that the user wrote, so only built-in plugins run.
    pub safe_mode: bool,
    pub shipped: Shipped,
}

/// What the executable carries.
#[derive(Clone)]
pub struct Shipped {
    /// The built-in plugins. The `command` of each is the arguments for the executable itself,
    /// which must then call [`lead_tree`].
    pub plugins: Vec<Manifest>,
    /// Config files by path: `bundles/NAME.toml`, `profiles/NAME.toml` and `presets/NAME.toml`.
    pub files: &'static [(&'static str, &'static str)],
    /// How to run a plugin that has no `plugin.toml`: a pattern for its file's name (`*.ts`), or for
    /// that of a file in its folder (`package.json`), and the argument that makes the executable its
    /// launcher. The plugin's path follows, and then perhaps `--manifest`.
    pub launchers: &'static [(&'static str, &'static str)],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The one daemon of its home. If there is another, `serve` fails with `Code::CONFLICT`.
    Service,
    /// It has a socket of its own, watches no files, and stops when its standard input ends.
    Private,
}
