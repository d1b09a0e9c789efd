//! The files outside dshd's home that are hidden because config has a secret in them.

use std::path::{Path, PathBuf};

use dshd_secrets::Found;

/// The daemon sees only the trusted copies of these, so it cannot name the workspace's own.
const WORKSPACE_CONFIG: [&str; 2] = [".dshd/config.toml", ".mcp.json"];

/// What editors put before and after a file's name, for a copy of it.
const BACKUPS: [(&str, &str); 5] = [("", "~"), ("", ".bak"), ("", ".orig"), (".", ".swp"), ("#", "#")];

/// The config files in and above a directory in which a secret is written out. The others stay ordinary
/// files, since git cannot add a hidden one.
pub fn of_workspace(cwd: &str) -> Vec<PathBuf> {
    let cwd = Path::new(cwd).canonicalize().unwrap_or_else(|_| cwd.into());
    let files = cwd.ancestors().flat_map(|dir| WORKSPACE_CONFIG.map(|file| dir.join(file)));
    let files = files.flat_map(with_backups);
    files.filter(|file| Found::in_text(&dshd_secrets::read(file)).has_literal).collect()
}

/// A file, and the copies that editors have left beside it.
pub fn with_backups(file: PathBuf) -> impl Iterator<Item = PathBuf> {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let backups = BACKUPS.map(|(before, after)| file.with_file_name(format!("{before}{name}{after}")));
    backups.into_iter().filter(|backup| backup.is_file()).chain([file])
}
