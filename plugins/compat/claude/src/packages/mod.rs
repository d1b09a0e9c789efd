//! Claude Code's plugins. They are called packages here, to tell them from dshd's own.

use std::{fs, path::PathBuf};

use indexmap::IndexMap;
use serde_json::Value;

use crate::{report::Report, sources::Sources};

/// An enabled plugin. The user has installed it, so all of it is trusted.
#[derive(Default)]
pub struct Package {
    pub name: String,
    pub root: PathBuf,
    /// What `${NAME}` stands for in its files, such as `CLAUDE_PLUGIN_ROOT`. Its programs get them too.
    pub variables: IndexMap<String, String>,
    /// Each is a folder or a file.
    pub skills: Vec<PathBuf>,
    pub commands: Vec<PathBuf>,
    pub agents: Vec<PathBuf>,
    /// Each is an object of hooks by event, with the file that has it.
    pub hooks: Vec<(PathBuf, Value)>,
    /// Each is an object of servers by name, with the file that has it.
    pub mcp_servers: Vec<(PathBuf, Value)>,
}

pub fn find(sources: &Sources, _: &mut Report) -> Vec<Package> {
    let package = |root: PathBuf| {
        let folder = |name: &str| Vec::from_iter(Some(root.join(name)).filter(|path| path.exists()));
        let json = |name: &str, key: &str| {
            let file: Option<Value> = dshd_sdk::api::jsonc::read(&root.join(name)).ok();
            Vec::from_iter(file.map(|file| (root.join(name), file[key].clone())))
        };
        Package {
            name: root.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            variables: [("CLAUDE_PLUGIN_ROOT".to_owned(), root.display().to_string())].into(),
            skills: folder("skills"),
            commands: folder("commands"),
            agents: folder("agents"),
            hooks: json("hooks/hooks.json", "hooks"),
            mcp_servers: json(".mcp.json", "mcpServers"),
            root,
        }
    };
    let folders = fs::read_dir(sources.dshd_home.join("packages")).into_iter().flatten().flatten();
    folders.map(|item| package(item.path())).collect()
}
