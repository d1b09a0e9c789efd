//! The entries that a workspace's files ask for.

use std::path::{Path, PathBuf};

use dshd_sdk::{Context, Error, Result, api::trust::TrustedSnapshot, kernel::EntryConfig, wire};
use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::files::{File, Files, is_beneath};

const DIR: &str = ".dshd";
const CONFIG: &str = ".dshd/config.toml";
const PLUGINS: &str = ".dshd/plugins";

pub struct Entry {
    /// Its `path` is from the workspace.
    pub config: EntryConfig,
    /// The config names it, so no session runs without it.
    pub required: bool,
}

#[wire(config)]
#[derive(Default)]
struct Layer {
    #[serde(default)]
    plugins: IndexMap<String, EntryConfig>,
}

/// The plugins in the folder, with the config laid over them, by id.
pub fn read(files: &Files) -> Result<IndexMap<String, Entry>> {
    let (installed, _) = installed(files);
    let bytes = files.0.get(Path::new(CONFIG)).map_or(&[][..], |file| &file.content);
    let text = str::from_utf8(bytes).context(CONFIG)?.replace("\r\n", "\n");
    let layer: Layer = toml::from_str(&text).context(CONFIG)?;

    // A plugin that is there to be named by another entry's `use` does not also run by itself.
    let is_used = |name: &String| layer.plugins.values().any(|entry| entry.plugin.as_ref() == Some(name));
    let found = installed.iter().filter(|(name, _)| !is_used(name)).map(|(name, path)| {
        let config = EntryConfig { path: Some(path.clone()), ..EntryConfig::default() };
        (name.clone(), Entry { config, required: false })
    });
    let mut entries: IndexMap<String, Entry> = found.collect();
    for (id, mut config) in layer.plugins {
        let refuse = |why: String| Err(Error::invalid(format!("{CONFIG}: `[plugins.{id}]` {why}")));
        let has_no_source = config.plugin.is_none() && config.path.is_none();
        if let Some(written) = &config.path {
            let path = Path::new(DIR).join(written);
            if !is_beneath(&path) || !files.0.keys().any(|file| file.starts_with(&path)) {
                let written = written.display();
                return refuse(format!(
                    "has the path {written}, which is not trusted; put the plugin in {PLUGINS}"
                ));
            }
            config.path = Some(path);
        } else if let Some(path) = installed.get(config.plugin.as_ref().unwrap_or(&id)) {
            (config.plugin, config.path) = (None, Some(path.clone()));
        } else if config.disabled && has_no_source {
            return refuse("is not the workspace's own, so it cannot be disabled here; use a preset".into());
        }
        entries.insert(id, Entry { config, required: true });
    }
    entries.retain(|_, entry| !entry.config.disabled);
    Ok(entries)
}

/// A relative `${file:PATH}` starts from `.dshd`: the snapshot's if that has the file, or else the workspace's.
pub fn locate_files(entries: &mut IndexMap<String, Entry>, files: &Files, snapshot: &TrustedSnapshot) {
    const OPEN: &str = "${file:";
    let mut values: Vec<&mut Value> =
        entries.values_mut().flat_map(|it| it.config.config.values_mut()).collect();
    while let Some(value) = values.pop() {
        match value {
            Value::Array(items) => values.extend(items),
            Value::Object(table) => values.extend(table.values_mut()),
            Value::String(text) => {
                for (at, _) in text.clone().rmatch_indices(OPEN) {
                    let start = at + OPEN.len();
                    let Some((written, _)) = text[start..].split_once('}') else { continue };
                    // `$${` is text, and so is a shell's `${file:-default}`.
                    if text[..at].ends_with('$') || written.trim().starts_with(['/', '~', '-', '+', '=', '?'])
                    {
                        continue;
                    }
                    let (span, path) = (start..start + written.len(), Path::new(DIR).join(written.trim()));
                    let root = if files.0.contains_key(&path) { &snapshot.path } else { &snapshot.workspace };
                    text.replace_range(span, &root.join(path).to_string_lossy());
                }
            }
            _ => {}
        }
    }
}

/// The workspace's config may have an entry of the same id, whose keys win.
pub fn add_translated(entries: &mut IndexMap<String, Entry>, translated: IndexMap<String, EntryConfig>) {
    for (id, EntryConfig { plugin, lazy, config, .. }) in translated {
        let entry =
            &mut entries.entry(id).or_insert(Entry { config: EntryConfig::default(), required: true }).config;
        (entry.plugin, entry.lazy) = (entry.plugin.take().or(plugin), entry.lazy.or(lazy));
        for (key, value) in config {
            entry.config.entry(key).or_insert(value);
        }
    }
}

/// Adds the entries that read the workspace's MCP servers from the snapshot. The workspace's
/// config may have an entry of the same id, whose keys win.
pub fn add_readers(entries: &mut IndexMap<String, Entry>, files: &Files, snapshot: &TrustedSnapshot) {
    let having = |key: &str, paths: &[&str]| -> Vec<PathBuf> {
        // What is not UTF-8 may have it, and is left for its reader to report.
        let may_have = |file: &File| str::from_utf8(&file.content).ok().is_none_or(|text| text.contains(key));
        let has_key = |path: &&&str| files.0.get(Path::new(path)).is_some_and(may_have);
        paths.iter().filter(has_key).map(|path| snapshot.path.join(path)).collect()
    };
    // `.mcp.json` has no other use, so with any key at all it is for `mcp` to read, or to report.
    let servers = having("\"", &[".mcp.json"]);
    // A translator gives the hooks. The config may have settings for them where it has given none.
    if let Some(Entry { config, .. }) =
        entries.get_mut("workspace-hooks").filter(|it| it.config.path.is_none())
    {
        config.plugin.get_or_insert_with(|| "hooks".to_owned());
    }
    // A server's command may run files that the agent can edit, so it is confined as the agent is.
    let mcp = [("cwd", json!(snapshot.workspace)), ("sandbox", json!(true))];
    for (plugin, paths, settings) in [("mcp", servers, &mcp[..])] {
        if paths.is_empty() {
            continue;
        }
        let entry = entries.entry(format!("workspace-{plugin}"));
        let entry = &mut entry.or_insert(Entry { config: EntryConfig::default(), required: true }).config;
        entry.plugin.get_or_insert_with(|| plugin.to_owned());
        for (key, value) in settings.iter().cloned().chain([("files", json!(paths))]) {
            entry.config.entry(key).or_insert(value);
        }
    }
}

/// Each folder, program and TypeScript module in the plugins folder, by name. Also, for the user, each
/// other file that may have been meant as a plugin.
pub fn installed(files: &Files) -> (IndexMap<String, PathBuf>, Vec<String>) {
    let (mut plugins, mut skipped) = (IndexMap::new(), Vec::new());
    for (path, file) in &files.0 {
        let Some(top) = path.strip_prefix(PLUGINS).ok().and_then(|path| path.iter().next()) else { continue };
        let (plugin, top) = (Path::new(PLUGINS).join(top), &*top.to_string_lossy());
        let mut skip = |path: &Path, why: &str| {
            skipped.push(format!("The workspace's {} is not loaded: {why}.", path.display()));
        };
        let name = match top.split_once('.') {
            _ if top == "node_modules" || top.starts_with('.') => continue,
            _ if plugin != *path => top,
            Some((stem, "ts")) => stem,
            Some((stem, extension)) if file.executable && !extension.contains(['.', '~']) => stem,
            None if file.executable => top,
            Some((_, "d.ts" | "test.ts")) | Some(("package" | "package-lock" | "tsconfig", "json")) => {
                continue;
            }
            _ if top.starts_with("README") || top.starts_with("LICENSE") || top.ends_with('~') => continue,
            Some((_, extension)) if extension.contains('.') => {
                skip(path, "the name of a plugin's file has one dot at most");
                continue;
            }
            _ => {
                skip(
                    path,
                    "it is neither executable nor TypeScript; run `chmod +x` on it, then `dshd trust`",
                );
                continue;
            }
        };
        if let Some(other) = plugins.insert(name.to_owned(), plugin.clone()).filter(|other| *other != plugin)
        {
            skip(&other, &format!("{} has the name `{name}` too", plugin.display()));
        }
    }
    (plugins, skipped)
}
