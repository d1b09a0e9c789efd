//! The merged config, for people to read. References stay as written, and secrets are hidden.

use std::fmt::Write;

use dshd_protocol::{Code, Error, Result, did_you_mean, kernel::ConfigHides};
use dshd_secrets::{key_of_item, secret_parts};
use serde_json::Value;
use toml_edit::Key;

use super::{
    edit,
    files::Watches,
    layers::{self, Layers},
    node::{Node, Origin, to_toml},
    pass::Pass,
    plugins::Inspector,
};
use crate::{kernel::Timing, setup::Setup};

/// What stands in the place of a secret.
pub(super) const HIDDEN: &str = "(hidden)";

/// The merged tree as TOML, with the layer that each value came from, and what is wrong with it.
pub fn dump(setup: &Setup) -> Result<(String, Vec<String>)> {
    let (merged, problems) = merged(setup, &mut Inspector::default(), &mut Watches::default())?;
    let mut text = String::new();
    let entries = merged.each("plugins").map(|(id, node)| (format!("plugins.{}", Key::new(id)), node));
    for (header, table) in
        merged.children.get("daemon").map(|node| ("daemon".to_owned(), node)).into_iter().chain(entries)
    {
        writeln!(text, "[{header}]  # {}", table.origin)?;
        table
            .children
            .iter()
            .try_for_each(|(key, node)| write_values(&mut text, &Key::new(key).to_string(), node))?;
        text.push('\n');
    }
    Ok((text.trim_end().to_owned(), problems))
}

/// A preset as the files have it now.
pub struct PresetFile {
    pub name: String,
    pub description: String,
    /// As TOML, laid over those that it extends. Empty if it cannot be read.
    pub merged: String,
    pub problems: Vec<String>,
}

/// The shipped presets, then the user's.
pub fn presets(setup: &Setup) -> Result<Vec<PresetFile>> {
    let (mut inspector, mut watches) = (Inspector::default(), Watches::default());
    let mut pass = Pass::new(setup, &mut inspector, &mut watches, Timing::default())?;
    // A fault of the root's config is not a preset's.
    if let Ok(root) = Layers::read(setup, None, pass.watches) {
        let root = root.merge(&pass.installed);
        pass.inspector.probes.cache_only = true;
        pass.entries(&root, None);
        pass.inspector.probes.cache_only = false;
    }
    let read = |name: String| {
        let (checked, mut merged) = (pass.preset(&name), String::new());
        let mut ineffective = Vec::new();
        if let Ok(file) = layers::preset(setup, &name, None, pass.watches) {
            ineffective = pass.ineffective_lines(&file);
            let mut settings = file.children.iter().filter(|(key, _)| *key != "plugins");
            settings.try_for_each(|(key, node)| write_values(&mut merged, key, node))?;
            for (id, entry) in file.each("plugins") {
                writeln!(merged, "\n[plugins.{}]  # {}", Key::new(id), entry.origin)?;
                entry.children.iter().try_for_each(|(key, node)| write_values(&mut merged, key, node))?;
            }
        }
        let (description, problems) = match checked {
            Ok(preset) => {
                let enabled = preset.entries.into_iter().filter(|entry| !entry.disabled);
                (preset.description, enabled.filter_map(|entry| entry.problem).chain(ineffective).collect())
            }
            Err(error) => (String::new(), vec![error.message]),
        };
        Ok(PresetFile { name, description, merged, problems })
    };
    layers::names(setup, "preset").into_iter().map(read).collect()
}

/// One value or table of the merged tree.
pub fn get(setup: &Setup, key: &str) -> Result<Value> {
    find(setup, &mut Inspector::default(), &mut Watches::default(), key)
}

pub(super) fn find(
    setup: &Setup,
    inspector: &mut Inspector,
    watches: &mut Watches,
    key: &str,
) -> Result<Value> {
    let (merged, _) = merged(setup, inspector, watches)?;
    let mut node = &merged;
    for part in edit::parse_key(key)? {
        let missing = || {
            Error::new(
                Code::NOT_FOUND,
                format!("`{key}` is not set{}", did_you_mean(&part, node.children.keys())),
            )
        };
        node = node.children.get(part.get()).ok_or_else(missing)?;
    }
    Ok(hidden_at(key, node.to_json()))
}

fn merged(setup: &Setup, inspector: &mut Inspector, watches: &mut Watches) -> Result<(Node, Vec<String>)> {
    let mut pass = Pass::new(setup, inspector, watches, Timing::default())?;
    let written = Layers::read(setup, None, pass.watches)?.merge(&pass.installed);
    let mut merged = Node::of_json(
        &serde_json::json!({ "daemon": Timing::default(), "plugins": {} }),
        &Origin::named("default"),
    );
    merged.merge(written.clone());
    for (id, node) in written.each("plugins").filter(|(_, node)| node.value.is_none()) {
        let entry = &mut merged.children["plugins"].children[id];
        entry
            .children
            .insert("config".to_owned(), pass.entry(id.clone(), id, node, &written, None, &[]).config);
        entry
            .children
            .entry("disabled".to_owned())
            .or_insert(Node::of_json(&false.into(), &Origin::named("default")));
    }
    Ok((merged, pass.problems))
}

fn write_values(text: &mut String, key: &str, node: &Node) -> Result<()> {
    let is_noise = key == "disabled" && &*node.origin.layer == "default";
    if let Some(value) = node.value.as_ref().filter(|value| !value.is_null() && !is_noise) {
        let value = hidden_at(key, value.clone());
        let shown = to_toml(&value).map_or_else(|_| value.to_string(), |value| value.to_string());
        return Ok(writeln!(text, "{key} = {shown}  # {}", node.origins())?);
    }
    node.children
        .iter()
        .try_for_each(|(name, child)| write_values(text, &format!("{key}.{}", Key::new(name)), child))
}

/// `path` is a dotted key.
fn hidden_at(path: &str, value: Value) -> Value {
    let path = edit::parse_key(path).unwrap_or_default();
    let from_end = |back: usize| path.iter().nth_back(back).map_or("", Key::get);
    hidden(from_end(1), from_end(0), value)
}

pub fn hides(ConfigHides { path, value }: &ConfigHides) -> bool {
    let from_end = |back: usize| path.iter().nth_back(back).map_or("", String::as_str);
    hidden(from_end(1), from_end(0), value.clone()) != *value
}

pub(super) fn hidden(table: &str, key: &str, value: Value) -> Value {
    match value {
        Value::String(text) => {
            let is_reference = |part: &&str| part.ends_with('}') && part.contains("${");
            let written = secret_parts(table, key, &text).into_iter().filter(|part| !is_reference(part));
            written.fold(text.clone(), |text, secret| text.replace(secret, HIDDEN)).into()
        }
        Value::Array(items) => {
            let previous = [None].into_iter().chain(items.iter().map(Value::as_str));
            let hide =
                |(item, previous): (&Value, _)| hidden(table, key_of_item(key, previous), item.clone());
            items.iter().zip(previous).map(hide).collect()
        }
        Value::Object(fields) => {
            fields.into_iter().map(|(name, field)| (name.clone(), hidden(key, &name, field))).collect()
        }
        value => value,
    }
}
