//! Finding the variables and files that hold an entry's secrets, so that a sandbox can hide them.

use std::path::{Path, PathBuf};

use dshd_protocol::kernel::SecretPlaces;
use serde_json::Value;

use super::{
    node::{Node, Origin},
    values::split,
};
use crate::kernel::Part;

/// A key holds a secret if its name ends in one of these.
const ENDINGS: [&str; 10] = [
    "key",
    "token",
    "secret",
    "password",
    "passwd",
    "authorization",
    "cookie",
    "credentials",
    "_pat",
    "_auth",
];

/// These are part of a path or a name, as in `ssh_key = "${env:HOME}/id"`, and programs need them.
const ORDINARY: [&str; 7] = ["HOME", "PATH", "USER", "LOGNAME", "PWD", "TMPDIR", "XDG_CONFIG_HOME"];

/// Of an entry's table, as it was written.
pub fn places(entry: &Node) -> SecretPlaces {
    let mut found = SecretPlaces::default();
    entry.children.get("config").into_iter().for_each(|config| search(config, "", &mut found));
    found.variables.retain(|name| !name.is_empty() && !ORDINARY.contains(&name.as_str()));
    found.files.retain(|file| file.is_absolute() && file.is_file());
    found
}

fn search(table: &Node, table_key: &str, found: &mut SecretPlaces) {
    for (key, node) in &table.children {
        let key = key.to_lowercase();
        match &node.value {
            None => search(node, &key, found),
            Some(Value::String(name)) if key.strip_suffix("_env").is_some_and(is_secret) => {
                found.variables.insert(name.clone());
            }
            Some(Value::String(text)) if is_secret(&key) && !text.is_empty() && !text.contains("${") => {
                found.files.insert(PathBuf::from(&*node.origin.layer));
            }
            Some(Value::String(text)) if is_secret(&key) || table_key == "headers" => {
                add_references(text, &node.origin, found);
            }
            Some(Value::Array(items)) => {
                items.iter().for_each(|item| search(&Node::of_json(item, &node.origin), &key, found));
            }
            Some(_) => {}
        }
    }
}

fn add_references(text: &str, origin: &Origin, found: &mut SecretPlaces) {
    for part in split(text) {
        match part {
            Part::Reference { scheme, key } if scheme == "env" => _ = found.variables.insert(key),
            Part::Reference { scheme, key } if scheme == "file" => {
                found.files.insert(origin.locate(Path::new(&key)));
            }
            _ => {}
        }
    }
}

pub fn is_secret(key: &str) -> bool {
    ENDINGS.iter().any(|ending| key.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(config: &str, expected: &[&str]) {
        let mut found = SecretPlaces::default();
        search(&Node::parse("/etc/layer.toml", config).unwrap(), "", &mut found);
        let files = found.files.iter().map(|file| file.display().to_string());
        assert_eq!(found.variables.iter().cloned().chain(files).collect::<Vec<_>>(), expected, "{config}");
    }

    #[test]
    fn a_secret_is_traced_to_its_variable_or_its_file() {
        check("providers.a.api_key_env = 'LLM'", &["LLM"]);
        check("api_key = '${file:keys/a}'", &["/etc/keys/a"]);
        check("api_key = 'written here'", &["/etc/layer.toml"]);
        check("headers.X-Team = 'Bearer ${env:TEAM}'", &["TEAM"]);
        check("servers = [{ env.GITHUB_PAT = '${env:GH}' }]", &["GH"]);
        check("base_url_env = 'URL'\ntext = '${file:a.md} ${env:B}'\nheaders.a = 'b'\nmax_tokens = 'x'", &[]);
    }
}
