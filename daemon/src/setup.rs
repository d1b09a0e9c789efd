//! What a daemon runs, and its folders in the home.

use std::{
    fs::{self, DirBuilder, Permissions},
    os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt},
    path::PathBuf,
};

use dshd_protocol::{Context, Result, home::Home, manifest::Manifest};
use nix::unistd::Uid;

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
    /// which must then call `lead_tree`.
    pub plugins: Vec<Manifest>,
    /// Config files by path: `bundles/NAME.toml`, `profiles/NAME.toml` and `presets/NAME.toml`.
    pub files: &'static [(&'static str, &'static str)],
    /// How to run a plugin that has no `plugin.toml`. The first that fits is taken.
    pub launchers: &'static [Launcher],
}

pub struct Launcher {
    /// A pattern for the name of a plugin that is one file, such as `*.ts`.
    pub file: &'static str,
    /// Patterns for a file in a plugin's folder, such as `package.json`.
    pub markers: &'static [&'static str],
    /// The argument that makes the executable this launcher. The plugin's path follows, and then perhaps
    /// `--manifest`.
    pub role: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// The one daemon of its home. If there is another, `serve` fails with `Code::CONFLICT`.
    Service,
    /// It has a socket of its own, watches no files, and stops when its standard input ends.
    Private,
}

pub(crate) fn data_dir(home: &Home, id: &str) -> PathBuf {
    home.join("data").join(id.replace('/', "+"))
}

/// Makes the home and the folder of the sockets, for their owner alone.
pub(crate) fn prepare_home(home: &Home) -> Result<()> {
    let dir = home.socket_dir();
    for dir in [home.path(), &dir] {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(dir)
            .context(format_args!("making {}", dir.display()))?;
    }
    let found = fs::symlink_metadata(&dir)?;
    if !found.is_dir() || found.uid() != Uid::effective().as_raw() {
        bail!(FAILED, "{} is not a folder of yours; remove it", dir.display());
    }
    Ok(fs::set_permissions(&dir, Permissions::from_mode(0o700))?)
}
