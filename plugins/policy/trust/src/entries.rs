//! The entries that a workspace's files ask for.

use std::path::{Path, PathBuf};

use dshd_sdk::{Context, Error, Result, api::trust::TrustedSnapshot, kernel::EntryConfig, wire};
use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::files::{File, Files, is_beneath};

const DIR: &str = ".dshd";
const CONFIG: &str = ".dshd/config.toml";
const HOOKS: [&str; 3] = [".claude/settings.json", ".claude/settings.local.json", ".dshd/hooks.json"];
const PLUGINS: &str = ".dshd/plugins";
const SERVERS: &str = ".mcp.json";
/// Starts the id of an entry that reads the workspace's own files.
const READER: &str = "workspace-";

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

/// The workspace's config may have an entry of the same id, whose keys win, if that is one for the workspace's
/// own files. The others hold the user's rules and hooks, which a workspace cannot replace.
pub fn add_translated(
    entries: &mut IndexMap<String, Entry>,
    translated: IndexMap<String, EntryConfig>,
) -> Result<()> {
    for (id, config) in translated {
        if entries.contains_key(&id) && !id.starts_with(READER) {
            let why =
                "is the id of an entry that is made from your own files; rename it, and run `dshd trust`";
            return Err(Error::invalid(format!("the workspace's `{id}` {why}")));
        }
        add_beneath(entries, id, config);
    }
    Ok(())
}

/// Adds the entry that reads the workspace's MCP servers from the snapshot.
pub fn add_readers(entries: &mut IndexMap<String, Entry>, files: &Files, snapshot: &TrustedSnapshot) {
    // The config may have settings for hooks where a translator has given none.
    if let Some(Entry { config, .. }) =
        entries.get_mut("workspace-hooks").filter(|it| it.config.path.is_none())
    {
        config.plugin.get_or_insert_with(|| "hooks".to_owned());
    }
    // With any key at all, or if it is not UTF-8, it is for `mcp` to read or to report.
    let has_key = |file: &File| str::from_utf8(&file.content).ok().is_none_or(|text| text.contains('"'));
    if files.0.get(Path::new(SERVERS)).is_some_and(has_key) {
        // A server's command may run files that the agent can edit, so it is confined as the agent is.
        let config = [
            ("cwd", json!(snapshot.workspace)),
            ("sandbox", json!(true)),
            ("files", json!([snapshot.path.join(SERVERS)])),
        ];
        let config = config.into_iter().map(|(key, value)| (key.to_owned(), value)).collect();
        add_beneath(
            entries,
            format!("{READER}mcp"),
            EntryConfig { plugin: Some("mcp".into()), config, ..EntryConfig::default() },
        );
    }
}

fn add_beneath(
    entries: &mut IndexMap<String, Entry>,
    id: String,
    EntryConfig { plugin, lazy, config, .. }: EntryConfig,
) {
    let entry =
        &mut entries.entry(id).or_insert(Entry { config: EntryConfig::default(), required: true }).config;
    (entry.plugin, entry.lazy) = (entry.plugin.take().or(plugin), entry.lazy.or(lazy));
    for (key, value) in config {
        entry.config.entry(key).or_insert(value);
    }
}

/// A trusted file that has hooks, and that none of the translators' paths covers.
pub fn unread_hooks(snapshot: &TrustedSnapshot, read: &[String]) -> Option<&'static str> {
    let has_hooks = |path: &&str| {
        std::fs::read_to_string(snapshot.path.join(path)).is_ok_and(|text| text.contains("\"hooks\""))
    };
    HOOKS
        .into_iter()
        .filter(|path| !read.iter().any(|read| Path::new(path).starts_with(read)))
        .find(has_hooks)
}

/// Each folder, program and TypeScript or Python module in the plugins folder, by name. Also, for the user,
/// each other file that may have been meant as a plugin.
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
            Some((stem, "ts" | "py")) => stem,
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
                    "it is not executable, TypeScript or Python; run `chmod +x` on it, then `dshd trust`",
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
