//! The servers to connect to: from config, and from files in the usual `mcpServers` form.

use std::{io, path::PathBuf};

use dshd_mcp_config::{Described, Launch, Variables, keys_left_out, read_server, servers_in};
use dshd_sdk::{
    Context, Result,
    api::setup::{Part, PartStatus},
    home::expand_tilde,
    saved, wire,
};
use indexmap::IndexMap;
use serde_json::{Map, Value};

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// By name.
    #[schemars(extend("x-fills-env" = true))]
    pub servers: IndexMap<String, Launch>,
    /// More servers, in the form of a file's `mcpServers`. A name in `servers` wins.
    #[schemars(extend("x-fills-env" = true))]
    pub mcp_servers: Map<String, Value>,
    /// JSON files with servers. A name in one of the keys above, or in a later file, wins.
    #[schemars(extend("x-loads-files" = true))]
    pub files: Vec<PathBuf>,
    /// The names of servers to leave out.
    pub disabled: Vec<String>,
    /// They win over the environment in `${NAME}`, and the servers' commands get them.
    pub variables: Variables,
    /// Where servers run. The default is the session's directory for an entry of a session, and
    /// otherwise the user's home.
    pub cwd: Option<PathBuf>,
    /// Run the servers in the session's sandbox. It is for an entry of a session.
    #[schemars(extend("x-confines" = true))]
    pub sandbox: bool,
    /// For this long after the start, a turn waits for a server whose tools are not known yet.
    pub wait_ms: u64,
    /// How long a server may take to start and to list what it has.
    pub connect_ms: u64,
    /// How long a call may take, without the time that it waits for the user.
    pub call_ms: u64,
    /// How often a server is tried again by itself. After that, only a call or a new turn does it.
    pub retries: u32,
    /// The wait before the first of those. It doubles.
    pub first_retry_ms: u64,
    /// How long a server has to end after the end of its input.
    pub stop_ms: u64,
    /// A longer description, or text of instructions, is cut, and says so.
    pub description_chars: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            servers: IndexMap::new(),
            mcp_servers: Map::new(),
            files: Vec::new(),
            disabled: Vec::new(),
            variables: Variables::new(),
            cwd: None,
            sandbox: false,
            wait_ms: 10_000,
            connect_ms: 60_000,
            call_ms: 300_000,
            retries: 5,
            first_retry_ms: 250,
            stop_ms: 500,
            description_chars: 2048,
        }
    }
}

/// A server as the user wrote it.
#[derive(Clone, PartialEq)]
pub struct Written {
    pub file: Option<PathBuf>,
    /// A server whose description is wrong fails alone.
    pub server: Result<Described>,
}

impl Config {
    /// The servers that are enabled.
    pub fn written(&self) -> IndexMap<String, Written> {
        let mut all = self.all();
        all.retain(|name, Written { server, .. }| {
            !self.disabled.contains(name) && !server.as_ref().is_ok_and(|server| server.is_disabled)
        });
        all
    }

    /// A file that cannot be read stands in for its servers, so that the user is told of it.
    pub fn all(&self) -> IndexMap<String, Written> {
        let mut all = IndexMap::new();
        for path in self.files.iter().map(|path| expand_tilde(path)) {
            let text = saved::open(&path).and_then(io::read_to_string);
            let written = |server: Result<_>| Written {
                file: Some(path.clone()),
                server: server.context(path.display()),
            };
            match text.map_err(Into::into).and_then(|text| servers_in(&text)) {
                Ok(servers) => {
                    all.extend(servers.into_iter().map(|(name, it)| (name, written(read_server(&it)))))
                }
                Err(error) => {
                    all.insert(
                        path.file_name().unwrap_or_default().display().to_string(),
                        written(Err(error)),
                    );
                }
            }
        }
        let loose = self.mcp_servers.iter().map(|(name, server)| (name, read_server(server)));
        let own = |launch: &Launch| Ok(Described { launch: launch.clone(), ..Described::default() });
        let inline = loose.chain(self.servers.iter().map(|(name, launch)| (name, own(launch))));
        all.extend(inline.map(|(name, server)| (name.clone(), Written { file: None, server })));
        all
    }

    /// What became of each thing in the `files`.
    pub fn parts(&self) -> Vec<Part> {
        let mut parts: Vec<_> = self.written().iter().flat_map(|(name, it)| it.parts(name)).collect();
        for file in self.files.iter().map(|path| expand_tilde(path)) {
            let text = saved::open(&file).and_then(io::read_to_string).unwrap_or_default();
            parts.extend(keys_left_out(&text).into_iter().map(|it| Part {
                file: file.clone(),
                what: format!("the key `{}`", it.key),
                status: PartStatus::LeftOut,
                reason: Some(it.why.into()),
            }));
        }
        parts
    }
}

impl Written {
    /// What became of it, if it is from a file.
    fn parts(&self, name: &str) -> Vec<Part> {
        let Some(file) = &self.file else { return Vec::new() };
        let part = |what, status, reason| Part { file: file.clone(), what, status, reason };
        let what = format!("the MCP server `{name}`");
        match &self.server {
            Err(error) => vec![part(what, PartStatus::Broken, Some(error.message.clone()))],
            Ok(server) => {
                let keys = server.left_out.iter().map(|it| {
                    part(format!("the key `{}` of {what}", it.key), PartStatus::LeftOut, Some(it.why.into()))
                });
                [part(what.clone(), PartStatus::Honoured, None)].into_iter().chain(keys).collect()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_later_description_of_a_name_wins_and_a_broken_file_stands_for_its_servers() {
        let dir = tempfile::tempdir().unwrap();
        let files = ["good.json", "bad.json"].map(|name| dir.path().join(name));
        let servers = |names: &[&str], command: &str| -> Value {
            names.iter().map(|name| (*name, json!({"command": command}))).collect()
        };
        std::fs::write(&files[0], servers(&["a", "b", "c", "d", "e"], "file").to_string()).unwrap();
        std::fs::write(&files[1], "{\n1}").unwrap();
        let mut loose = servers(&["b", "c"], "loose");
        loose["e"] = json!({"disabled": true});
        let config = json!({"files": files, "mcp_servers": loose, "servers": servers(&["c"], "own"), "disabled": ["d"]});
        let mut written = serde_json::from_value::<Config>(config).unwrap().written();

        let error = written.shift_remove("bad.json").unwrap().server.unwrap_err();
        assert!(error.message.contains("bad.json: key must be a string at line 2"), "{error}");
        let commands = written.into_iter().map(|(name, it)| (name, it.server.unwrap().launch.command));
        assert_eq!(Value::from_iter(commands), json!({"a": "file", "b": "loose", "c": "own"}));
    }
}
