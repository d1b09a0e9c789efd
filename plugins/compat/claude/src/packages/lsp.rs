//! The plugins' language servers, as the config of one `tool-lsp`.

use std::{collections::HashMap, fs};

use dshd_sdk::{Error, Result};
use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::{
    Package,
    json::{self, is_one_of, key, text},
    options::as_text,
};
use crate::{report::Report, sources::Sources};

/// Claude Code too speaks to each server on its standard input, whatever `transport` says.
const KNOWN_KEYS: [&str; 6] =
    ["command", "args", "env", "extensionToLanguage", "initializationOptions", "transport"];

pub fn translate(sources: &Sources, report: &mut Report) {
    if sources.packages.iter().all(|package| package.lsp_servers.is_empty()) {
        return;
    }
    // The session's entry hides the user's own, so it starts from that one's config.
    let mut config = own_config(sources);
    let has_reference = Value::Object(config.clone()).to_string().contains("${");
    let mut servers = config.get("servers").and_then(Value::as_object).cloned().unwrap_or_default();
    let (own_count, mut taken) = (servers.len(), HashMap::new());
    for package in &sources.packages {
        for (file, table) in &package.lsp_servers {
            if !table.is_object() {
                report.broken(file, "the language servers", "they are not an object of servers by name");
            }
            for (name, written) in json::pairs(table) {
                let (id, what) =
                    (format!("{}:{name}", package.name), format!("the language server `{name}`"));
                let server = match server(sources, package, written) {
                    Ok(_) if has_reference => {
                        let why = "your own config of `tool-lsp` has a `${...}`, so add the server there";
                        report.left_out(file, what, why);
                        continue;
                    }
                    Ok(server) => server,
                    Err(error) => {
                        report.broken(file, what, error);
                        continue;
                    }
                };
                let unknown = json::pairs(written).filter(|(key, _)| !is_one_of(key, &KNOWN_KEYS));
                let mut changes: Vec<_> = unknown.map(|(key, _)| format!("`{key}` has no effect")).collect();
                for (extension, _) in json::pairs(&server["languages"]) {
                    let first = taken.entry(extension.clone()).or_insert_with(|| id.clone());
                    changes
                        .extend((*first != id).then(|| format!("for .{extension}, `{first}` comes first")));
                }
                match changes.is_empty() {
                    true => report.honoured(file, what),
                    false => report.changed(file, what, changes.join("; ")),
                }
                servers.insert(id, server);
            }
        }
    }
    if servers.len() > own_count {
        config.insert("servers".into(), servers.into());
        report.entry("claude-lsp", "tool-lsp", config.into());
    }
}

fn server(sources: &Sources, package: &Package, written: &Value) -> Result<Value> {
    let project = sources.project_dir();
    let mut env: IndexMap<String, String> = package.variables.clone();
    env.retain(|name, _| name.starts_with("CLAUDE_PLUGIN_") && !name.starts_with("CLAUDE_PLUGIN_OPTION_"));
    env.extend(project.map(|path| ("CLAUDE_PROJECT_DIR".to_owned(), path.display().to_string())));
    let known = env.clone();
    let fill = |value: &Value| {
        json::fill(&as_text(value), |inside| {
            let (name, default) =
                inside.split_once(":-").map_or((inside, None), |(name, it)| (name, Some(it)));
            known.get(name).or(sources.env.get(name)).map(String::as_str).or(default).map(str::to_owned)
        })
    };
    env.extend(json::pairs(key(written, "env")).map(|(name, value)| (name.clone(), fill(value))));
    text(written, "command").ok_or_else(|| Error::invalid("it has no `command`"))?;
    let words = std::iter::once(key(written, "command")).chain(json::list(key(written, "args")));
    let languages: IndexMap<_, _> = json::pairs(key(written, "extensionToLanguage"))
        .map(|(extension, language)| (extension.rsplit('.').next().unwrap_or_default(), as_text(language)))
        .collect();
    if languages.is_empty() {
        return Err(Error::invalid("it has no `extensionToLanguage`"));
    }
    let mut server =
        json!({"command": words.map(fill).collect::<Vec<_>>(), "languages": languages, "env": env});
    if let options @ Value::Object(_) = key(written, "initializationOptions") {
        server["options"] = options.clone();
    }
    Ok(server)
}

fn own_config(sources: &Sources) -> Map<String, Value> {
    let text = fs::read_to_string(sources.dshd_home.join("config.toml")).unwrap_or_default();
    let all: Value = toml::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default();
    all["plugins"]["tool-lsp"]["config"].as_object().cloned().unwrap_or_default()
}
