//! The plugins' language servers, as the config of one `tool-lsp`.

use std::{collections::HashMap, fs};

use dshd_sdk::{
    Code, Cx, Error, Result,
    api::setup::{PartStatus, Translation},
    kernel::ConfigGet,
};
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

const ENTRY: &str = "claude-lsp";
const PLUGIN: &str = "tool-lsp";

const PART: &str = "the language server ";

pub fn translate(sources: &Sources, report: &mut Report) {
    let (mut servers, mut taken) = (Map::new(), HashMap::new());
    for package in &sources.packages {
        for (file, table) in &package.lsp_servers {
            if !table.is_object() {
                report.broken(file, "the language servers", "they are not an object of servers by name");
            }
            for (name, written) in json::pairs(table) {
                let (id, what) = (format!("{}:{name}", package.name), format!("{PART}`{name}`"));
                let server = match server(sources, package, written) {
                    Ok(_) if workspace_has_entry(sources) => {
                        report.left_out(
                            file,
                            what,
                            "the workspace has its own `tool-lsp`, so add the server there",
                        );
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
    if !servers.is_empty() {
        report.entry(ENTRY, PLUGIN, json!({"servers": servers}));
    }
}

/// The session's entry hides the user's own, so it starts from that one's config, as all the layers give it.
pub async fn add_own_servers(cx: &Cx, translation: &mut Translation) {
    let Some(entry) = translation.entries.get_mut(ENTRY) else { return };
    let own = match cx.call(ConfigGet { key: format!("plugins.{PLUGIN}.config") }).await {
        Err(error) if error.code == Code::NOT_FOUND => return,
        own => own,
    };
    let why = match own {
        // The daemon shows neither a secret nor what a reference stands for.
        Ok(own) if ["${", "(hidden)"].iter().any(|mark| own.to_string().contains(mark)) => {
            "your own config of `tool-lsp` has a secret or a `${...}`, so add the server there".to_owned()
        }
        Ok(own) => {
            let mut config = own.as_object().cloned().unwrap_or_default();
            let servers = json::pairs(&own["servers"]).chain(json::pairs(&entry.config["servers"]));
            config.insert("servers".into(), servers.map(|(name, it)| (name.clone(), it.clone())).collect());
            entry.config = config;
            return;
        }
        Err(error) => format!("your own config of `tool-lsp` cannot be read: {error}"),
    };
    translation.entries.shift_remove(ENTRY);
    let parts = translation.parts.iter_mut().filter(|it| it.what.starts_with(PART));
    for part in parts.filter(|it| it.status != PartStatus::Broken) {
        (part.status, part.reason) = (PartStatus::LeftOut, Some(why.clone()));
    }
}

fn workspace_has_entry(sources: &Sources) -> bool {
    let text =
        sources.trusted.as_ref().and_then(|it| fs::read_to_string(it.path.join(".dshd/config.toml")).ok());
    let all: Value =
        toml::from_str(text.unwrap_or_default().trim_start_matches('\u{feff}')).unwrap_or_default();
    json::pairs(&all["plugins"]).any(|(id, entry)| entry["use"].as_str().unwrap_or(id) == PLUGIN)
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
