//! Finding the variables and files that hold the config's secrets, so that a sandbox can hide them.

use std::{
    fs,
    path::{Path, PathBuf},
};

use dshd_protocol::kernel::SecretPlaces;
use dshd_secrets::{Found, key_of_item};
use serde_json::Value;

use super::{
    layers::CONFIG,
    node::{Node, Origin},
};
use crate::setup::Setup;

/// Of an entry's table, as it was written.
pub fn places(entry: &Node) -> SecretPlaces {
    let mut places = SecretPlaces::default();
    let Some(config) = entry.children.get("config") else { return places };
    search(config, "", "", &mut places);
    // An entry may keep more of its config in JSON files.
    for item in config.children.get("files").and_then(Node::items).unwrap_or_default() {
        let Some(Value::String(path)) = &item.value else { continue };
        let path = item.origin.locate(Path::new(path));
        let text = dshd_secrets::read(&path);
        if text.trim_start().starts_with(['{', '/']) {
            add(Found::in_text(&text), &Origin::named(&path.to_string_lossy()), &mut places);
        }
    }
    places
}

/// Of every config file of the user's, also of one that is broken or not in use.
pub fn in_files(setup: &Setup) -> SecretPlaces {
    let folders = ["bundles", "presets", "profiles"].map(|folder| fs::read_dir(setup.home.join(folder)));
    let listed = folders.into_iter().flatten().flatten().flatten().map(|item| item.path());
    let files = listed.filter(|path| path.extension().is_some_and(|extension| extension == "toml"));
    let mut places = SecretPlaces::default();
    for path in files.chain([setup.home.join(CONFIG)]).chain(setup.patches.iter().cloned()) {
        add(Found::in_text(&dshd_secrets::read(&path)), &Origin::named(&path.to_string_lossy()), &mut places);
    }
    places
}

fn search(node: &Node, table: &str, key: &str, places: &mut SecretPlaces) {
    match &node.value {
        None => node.children.iter().for_each(|(name, child)| search(child, key, name, places)),
        Some(Value::String(text)) => {
            let mut found = Found::default();
            found.add(table, key, text);
            add(found, &node.origin, places);
        }
        Some(_) => {
            let mut previous = None;
            for item in &node.items().unwrap_or_default() {
                search(item, table, key_of_item(key, previous), places);
                previous = item.value.as_ref().and_then(Value::as_str);
            }
        }
    }
}

fn add(found: Found, origin: &Origin, places: &mut SecretPlaces) {
    let named = found.files.iter().map(|file| origin.locate(Path::new(file)));
    let files = named.chain(found.has_literal.then(|| PathBuf::from(&*origin.layer)));
    places.files.extend(files.filter(|file| file.is_absolute() && file.is_file()));
    places.variables.extend(found.variables);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(config: &str, expected: &[&str]) {
        let dir = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| fs::write(dir.path().join(name), text).unwrap();
        write("layer.toml", "");
        write("a", "token: 'not JSON'");
        write("more.json", r#"{"env": {"A_TOKEN": "${A}", "B_TOKEN": "written here"}}"#);
        let layer = dir.path().join("layer.toml");
        let found = places(&Node::parse(layer.to_str().unwrap(), &format!("[config]\n{config}")).unwrap());
        let files = found.files.iter().map(|file| file.strip_prefix(&dir).unwrap().display().to_string());
        assert_eq!(found.variables.iter().cloned().chain(files).collect::<Vec<_>>(), expected, "{config}");
    }

    #[test]
    fn a_secret_is_traced_to_its_variable_or_its_file() {
        check("providers.a.api_key_env = 'LLM'", &["LLM"]);
        check("api_key = '${file:a}'", &["a"]);
        check("api_key = 'written here'", &["layer.toml"]);
        check("headers.X-Team = 'Bearer ${env:TEAM}'", &["TEAM"]);
        check("servers = [{ env.GITHUB_PAT = '${env:GH}', args = ['--token', '${T}'] }]", &["GH", "T"]);
        check("files = ['a', 'more.json']", &["A", "more.json"]);
        check("base_url_env = 'URL'\ntext = '${file:a} ${env:B}'\nheaders.a = 'b'\nmax_tokens = 'x'", &[]);
    }
}
