//! What entries from elsewhere would take away from the user's restrictions, if they were mounted.

use std::path::Path;

use dshd_protocol::{Result, saved};
use serde_json::Value;

use super::{
    files::Watches,
    layers::{Layers, is_disabled, plugin_of},
    manifests::Plugin,
    node::{self, Node, Origin},
    pass::Pass,
    plugins::{self, Inspector},
    restrictions::{self, Kind, LIFT, Restricting},
    secrets, values,
};
use crate::{
    kernel::{Part, Spec, Timing},
    setup::Setup,
};

/// `workspace-NAME` is the entry of the built-in plugin NAME that reads the workspace's own files. It is
/// confined unless its table says otherwise.
const READER: &str = "workspace-";

/// One line for each restriction that the `config.toml` and the `plugins` in a folder lift, each
/// exception that they make, each entry whose place they take, and each such line that has no
/// effect. It runs no plugin.
pub fn widenings(setup: &Setup, dir: &Path) -> Result<Vec<String>> {
    let (mut inspector, mut watches) = (Inspector::default(), Watches::default());
    let mut pass = Pass::new(setup, &mut inspector, &mut watches, Timing::default())?;
    let root = Layers::read(setup, None, pass.watches)?.merge(&pass.installed);
    let mut users: Vec<(Spec, Option<Restricting>)> = Vec::new();
    for (id, node) in root.each("plugins").filter(|(_, node)| !is_disabled(node)) {
        let spec = pass.describe(id, node, None);
        let restricting = Restricting::of(&spec, &node.layers, None);
        users.push((spec, restricting));
    }
    let outer: Vec<Restricting> = users.iter().filter_map(|(_, restricting)| restricting.clone()).collect();

    let (file, own) = (dir.join("config.toml"), dir.join("plugins"));
    let layer = Node::parse(&file.to_string_lossy(), &node::read(&file, saved::open)?.unwrap_or_default())?;
    let mut entries = layer.children.get("plugins").map(|all| all.children.clone()).unwrap_or_default();
    for item in own.read_dir().into_iter().flatten().flatten().filter(|item| item.path().is_dir()) {
        let name = item.file_name().to_string_lossy().into_owned();
        entries.entry(name).or_insert(Node::table(Origin::default()));
    }
    let mut lines = Vec::new();
    for (id, node) in entries.iter().filter(|(_, node)| !is_disabled(node)) {
        let named = plugin_of(node);
        let read_by = id
            .strip_prefix(READER)
            .filter(|name| named.path.is_none() && named.plugin.as_ref().is_none_or(|it| it == name));
        let spec = match read_by.and_then(|name| plugins::built_in(setup, name)) {
            Some(Plugin { manifest, .. }) => {
                Spec { id: id.clone(), plugin: manifest.name.clone(), manifest, ..Spec::default() }
            }
            None => pass.describe(id, node, Some(&own)),
        };
        let written = node.children.get("config");
        for (user, _) in
            users.iter().filter(|(user, _)| restrictions::shadows(&spec.manifest, &user.manifest))
        {
            let is_same = (&user.plugin, &user.path) == (&spec.plugin, &spec.path);
            if !(is_same && restrictions::restricts(&spec.manifest)) {
                lines.push(format!("`{id}` takes the place of your `{}`", user.id));
            }
        }
        let unwritten = Node::table(node.origin.clone());
        let written = written.unwrap_or(&unwritten);
        let is_beside = restrictions::has_restrictions(&spec.manifest)
            && spec.manifest.provides.is_empty()
            && !users.iter().any(|(user, _)| restrictions::shadows(&spec.manifest, &user.manifest));
        match written.children.get(LIFT) {
            Some(_) if is_beside => lines.push(format!(
                "the `{LIFT}` of `{id}` takes back nothing of yours: your own entries apply beside it"
            )),
            Some(lift) => describe_lift(id, "", lift, &mut lines),
            None => {}
        }
        describe_exceptions(&spec, written, read_by.is_some(), &mut lines);
        describe_files(id, node, &written.to_json(), &mut lines);
        let config = values::with_defaults(spec.manifest.config.as_ref(), Some(written), &node.origin);
        let applied = restrictions::apply(&spec, &outer, std::slice::from_ref(written), &config, &mut lines);
        lines.extend(applied.err().map(|error| error.message));
    }
    Ok(lines)
}

/// The settings that allow more than the default does, or that leave the entry's programs unconfined.
fn describe_exceptions(spec: &Spec, written: &Node, is_reader: bool, lines: &mut Vec<String>) {
    let (id, schema) = (&spec.id, spec.manifest.config.as_ref());
    for (key, _) in restrictions::marked(schema).iter().filter(|it| it.1 == Kind::Allows) {
        let value =
            written.children.get(*key).map(Node::to_json).filter(|it| *it != Value::Array(Vec::new()));
        lines.extend(value.map(|value| format!("`{id}` allows more with `{key}`: {value}")));
    }
    let properties = schema.and_then(|schema| schema["properties"].as_object()).into_iter().flatten();
    for (key, property) in properties.filter(|(_, property)| property["x-confines"] == true) {
        let default = is_reader || property["default"] == true;
        if !written.children.get(key).map_or(default, |value| value.to_json() == true) {
            lines.push(format!("`{id}` runs its programs unconfined, as `{key}` is not `true`"));
        }
    }
}

/// The files that an entry's settings come from, and that are neither trusted nor hidden as secrets.
fn describe_files(id: &str, entry: &Node, value: &Value, lines: &mut Vec<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| describe_files(id, entry, item, lines)),
        Value::Object(table) => table.values().for_each(|item| describe_files(id, entry, item, lines)),
        Value::String(text) => {
            for part in values::split(text) {
                if let Part::Reference { scheme, key } = part
                    && scheme == "file"
                    && !Path::new(&key).starts_with("plugins")
                    && !secrets::places(entry).files.contains(&entry.origin.locate(key.as_ref()))
                {
                    lines.push(format!("`{id}` reads the file {key}, which can change after you trust this"));
                }
            }
        }
        _ => {}
    }
}

fn describe_lift(id: &str, key: &str, lift: &Node, lines: &mut Vec<String>) {
    match &lift.value {
        Some(Value::Bool(false)) => {}
        Some(Value::Bool(true)) if key.is_empty() => {
            lines.push(format!("`{id}` lifts all your restrictions of it"))
        }
        Some(Value::Bool(true)) => lines.push(format!("`{id}` lifts your restriction `{key}`")),
        Some(items) => lines.push(format!("`{id}` lifts {items} from your restriction `{key}`")),
        None => {
            for (name, lift) in &lift.children {
                describe_lift(id, format!("{key}.{name}").trim_start_matches('.'), lift, lines);
            }
        }
    }
}
