//! The servers that are written in the home's `config.toml`, with their secrets and references as they are there.

use std::{
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use dshd_mcp_config::Launch;
use dshd_sdk::{Context, Error, Json, Result, kernel::ConfigSet, saved};
use serde_json::{Map, Value, json};

/// The keys of an entry's config that have servers by name.
const TABLES: [&str; 2] = ["servers", "mcp_servers"];

pub struct Own {
    pub path: PathBuf,
    entries: Map<String, Value>,
}

pub struct OwnServer<'a> {
    pub entry: &'a str,
    pub name: &'a str,
    table: &'static str,
    pub value: &'a Value,
}

impl Own {
    pub fn read(home: &Path) -> Result<Self> {
        let path = home.join("config.toml");
        let text = match saved::open(&path).and_then(io::read_to_string) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            text => text.context(path.display())?,
        };
        Self::parse(path, &text)
    }

    fn parse(path: PathBuf, text: &str) -> Result<Self> {
        // The whole error quotes the line, which may have a secret.
        let wrong = |error: toml::de::Error| {
            let line =
                text.get(..error.span().map_or(0, |span| span.start)).unwrap_or(text).split('\n').count();
            Error::failed(format!("{}:{line}: {}", path.display(), error.message()))
        };
        let file = json!(text.parse::<toml::Table>().map_err(wrong)?);
        Ok(Self { entries: file["plugins"].as_object().cloned().unwrap_or_default(), path })
    }

    pub fn servers(&self) -> impl Iterator<Item = OwnServer<'_>> {
        let is_of_servers = |id: &str, entry: &Value| entry["use"].as_str().unwrap_or(id) == "mcp";
        let entries = self.entries.iter().filter(move |(id, entry)| is_of_servers(id, entry));
        entries.flat_map(|(id, entry)| {
            TABLES.into_iter().flat_map(move |table| {
                let servers = entry["config"][table].as_object().into_iter().flatten();
                servers.map(move |(name, value)| OwnServer { entry: id, name, table, value })
            })
        })
    }

    /// The config of an entry, without its servers.
    pub(super) fn settings(&self, entry: &str) -> Map<String, Value> {
        let config = self.entries.get(entry).and_then(|entry| entry["config"].as_object());
        let mut config = config.cloned().unwrap_or_default();
        config.retain(|key, _| !TABLES.contains(&key.as_str()) && key != "files" && key != "disabled");
        config
    }

    /// Each server gets an entry of its own, so that no other restarts with it. `taken` has further ids.
    pub fn addition(&self, name: &str, launch: &Launch, taken: &[String]) -> ConfigSet {
        let (mut id, mut number) = (format!("mcp-{name}"), 1);
        while self.entries.contains_key(&id) || taken.contains(&id) {
            number += 1;
            id = format!("mcp-{name}-{number}");
        }
        ConfigSet { key: key(&id, &[]), value: json!({"use": "mcp", "config": {"servers": {name: launch}}}) }
    }

    /// Removes the server of this name, or else the entry that was made for it, if that has no server left.
    pub fn removal_of(&self, name: &str) -> Option<ConfigSet> {
        if let Some(server) = self.servers().find(|server| server.name == name) {
            return Some(self.removal(&server));
        }
        let id = format!("mcp-{name}");
        let is_empty = self.entries.get(&id)?["config"]["files"].is_null()
            && self.servers().all(|server| server.entry != id.as_str());
        is_empty.then(|| ConfigSet { key: key(&id, &[]), value: Value::Null })
    }

    /// An entry that was made for a server goes with it, unless it has others.
    pub(super) fn removal(&self, server: &OwnServer) -> ConfigSet {
        let is_alone = self.servers().filter(|other| other.entry == server.entry).count() == 1
            && self.entries[server.entry]["config"]["files"].is_null();
        let is_whole = is_alone && server.entry.starts_with("mcp-");
        ConfigSet { key: if is_whole { key(server.entry, &[]) } else { server.key() }, value: Value::Null }
    }
}

impl OwnServer<'_> {
    pub(super) fn key(&self) -> String {
        key(self.entry, &["config", self.table, self.name])
    }

    pub(super) fn digest(&self) -> String {
        blake3::hash(Json::of(self.value).text().as_bytes()).to_hex()[..32].to_owned()
    }

    /// `None` if it is in another program's form, or has a mistake.
    pub(super) fn launch(&self) -> Option<Launch> {
        serde_json::from_value(self.value.clone()).ok().filter(|_| self.table == "servers")
    }
}

/// The dotted key of something in an entry.
pub(super) fn key(entry: &str, path: &[&str]) -> String {
    let part = |part: &&str| match !part.is_empty() && part.chars().all(super::typed::is_of_name) {
        true => (*part).to_owned(),
        false => json!(part).to_string(),
    };
    Vec::from_iter(["plugins", entry].iter().chain(path).map(part)).join(".")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_removal_takes_nothing_but_the_server() {
        let entry = "[plugins.mcp-a]\nuse = 'mcp'\nconfig.servers.a.url = 'u'\n";
        for (text, expected) in [
            (entry.to_owned(), "plugins.mcp-a"),
            (format!("{entry}config.servers.b.url = 'u'"), "plugins.mcp-a.config.servers.a"),
            (format!("{entry}config.mcp_servers.b.url = 'u'"), "plugins.mcp-a.config.servers.a"),
            (format!("\u{feff}{entry}config.files = ['b.json']"), "plugins.mcp-a.config.servers.a"),
            ("plugins.mcp.config.servers.'a.b'.url = 'u'".to_owned(), r#"plugins.mcp.config.servers."a.b""#),
        ] {
            let own = Own::parse(PathBuf::new(), &text).unwrap();
            assert_eq!(own.removal(&own.servers().next().unwrap()).key, expected, "{text}");
        }
    }

    #[test]
    fn an_addition_replaces_no_entry() {
        let own = Own::parse(PathBuf::new(), "[plugins.mcp-a]").unwrap();
        assert_eq!(own.addition("a", &Launch::default(), &["mcp-a-2".into()]).key, "plugins.mcp-a-3");
    }
}
