//! What differs between the formats of plugins: how to tell one, and how to build it.

use std::{fs, io, path::Path, process::Command};

use dshd_claude::packages::{Marketplace, has_manifest, has_parts};
use dshd_packages::Format;
use dshd_sdk::{Context, Result};

use crate::authoring::{
    node::{self, Package},
    project::{self, Project},
};

/// The lock files that say which program installs a Claude Code plugin's packages. The first wins.
const INSTALLERS: [(&str, &str); 4] = [
    ("bun.lock", "bun install --frozen-lockfile --ignore-scripts"),
    ("bun.lockb", "bun install --frozen-lockfile --ignore-scripts"),
    ("npm-shrinkwrap.json", "npm ci --ignore-scripts"),
    ("package-lock.json", "npm ci --ignore-scripts"),
];

/// `None` for a marketplace. `is_listed` says that one lists this folder, and its entry may define the plugin.
pub fn of(folder: &Path, is_listed: bool) -> Option<Format> {
    let has_code = node::main_of(folder).is_ok();
    let names_dshd =
        |it: Package| it.dependencies.contains_key("dshd") || it.dev_dependencies.contains_key("dshd");
    if folder.is_file() || folder.join("plugin.toml").exists() {
        Some(Format::Dshd)
    } else if has_manifest(folder) {
        Some(Format::ClaudeCode)
    } else if is_listed {
        let is_ours = has_code && (Package::of(folder).is_ok_and(names_dshd) || uses_sdk(folder));
        Some(if is_ours { Format::Dshd } else { Format::ClaudeCode })
    } else if Marketplace::is_at(folder) {
        None
    } else {
        Some(if has_parts(folder) && !has_code { Format::ClaudeCode } else { Format::Dshd })
    }
}

fn uses_sdk(folder: &Path) -> bool {
    let main = node::main_of(folder).ok().and_then(|file| fs::read_to_string(file).ok());
    main.is_some_and(|text| text.contains("from \"dshd\"") || text.contains("from 'dshd'"))
}

/// What [`build`] runs, each as what it is and its command.
pub fn build_steps(format: Format, folder: &Path) -> Result<Vec<(String, String)>> {
    match format {
        Format::Dshd => Project::at(folder)?.build_steps(),
        Format::ClaudeCode => Ok(Vec::from_iter(installer(folder).map(|it| ("build".into(), it.into())))),
    }
}

pub fn build(format: Format, folder: &Path) -> Result<()> {
    match (format, installer(folder).and_then(|command| command.split_once(' '))) {
        (Format::Dshd, _) => Project::at(folder)?.build(),
        (Format::ClaudeCode, None) => Ok(()),
        (Format::ClaudeCode, Some((program, arguments))) => {
            let mut command = Command::new(program);
            command.args(arguments.split(' ')).current_dir(folder).stdout(io::stderr());
            project::run(&mut command)
                .map(drop)
                .context("its packages are not installed, and `--no-build` skips them")
        }
    }
}

fn installer(folder: &Path) -> Option<&'static str> {
    Package::of(folder).ok().filter(|it| !it.dependencies.is_empty() || !it.dev_dependencies.is_empty())?;
    INSTALLERS.iter().find(|(lock, _)| folder.join(lock).exists()).map(|(_, command)| *command)
}
