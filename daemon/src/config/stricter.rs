//! The stricter of two versions of a config, while it is not known which one is meant.
//!
//! A script that writes a file in steps closes it between them, so what the file lacks may be yet to
//! come. For that short time a restriction of either version holds, and an exception needs both.

use dshd_protocol::manifest::Manifest;

use super::{
    files::Watches,
    layers::{is_disabled, names_plugin},
    node::Node,
    pass::Pass,
    restrictions::{self, Kind, LIFT},
};

impl Pass<'_> {
    /// If an earlier text stands in for a file that is gone or cut short: a way to read the files as they are.
    pub fn as_on_disk(&self) -> Option<Watches> {
        self.watches.saves.expects_more().then(|| {
            let mut watches = Watches::after(&self.watches.saves);
            watches.saves.begin_load(true);
            watches
        })
    }

    /// Gives `merged` the restrictions, exceptions and lifts of `on_disk`, and keeps its other settings.
    pub fn take_marked_settings(&mut self, merged: &mut Node, on_disk: &Node) {
        let entries = merged.children.get_mut("plugins").into_iter().flat_map(|all| &mut all.children);
        for (id, entry) in entries {
            let now = entry_of(on_disk, id);
            if now.is_some_and(|now| is_same(now, entry)) {
                continue;
            }
            let manifest = self.describe(id, entry, None).manifest;
            if restrictions::restricts(&manifest) && now.is_some_and(|now| !is_disabled(now)) {
                entry.children.shift_remove("disabled");
            }
            copy_marked(&manifest, entry, now);
        }
    }

    /// `merged` with the restrictions that `before` had and it lacks. `None` if it lacks none.
    pub fn with_lost_restrictions(&mut self, merged: &Node, before: &Node) -> Option<Node> {
        let mut stricter = None;
        for (id, old) in before.each("plugins").filter(|(_, old)| !is_disabled(old)) {
            let new = entry_of(merged, id);
            if new.is_some_and(|new| is_disabled(new) || is_same(new, old)) {
                continue;
            }
            let spec = self.describe(id, old, None);
            let is_removed = spec.path.as_ref().is_some_and(|path| !path.exists());
            if is_removed || restrictions::marked(spec.manifest.config.as_ref()).is_empty() {
                continue;
            }
            let mut entry = new.cloned().unwrap_or_else(|| {
                let mut bare = old.clone();
                copy_marked(&spec.manifest, &mut bare, None);
                bare
            });
            let lost_plugin = names_plugin(old) && !names_plugin(&entry);
            if lost_plugin {
                let names = old.children.iter().filter(|(key, _)| *key == "use" || *key == "path");
                entry.children.extend(names.map(|(key, node)| (key.clone(), node.clone())));
            }
            let is_same_plugin = self.describe(id, &entry, None).path == spec.path
                && entry.get::<String>("use").ok() == old.get("use").ok();
            let lost_setting = is_same_plugin && restore(&spec.manifest, &mut entry, old);
            let lost_entry = new.is_none() || lost_plugin;
            if lost_setting || (lost_entry && restrictions::restricts(&spec.manifest)) {
                let all = table(stricter.get_or_insert_with(|| merged.clone()), "plugins");
                all.children.insert(id.clone(), entry);
            }
        }
        stricter
    }
}

/// Adds a layer for each setting that a file has lost, and without which the entry would restrict less.
fn restore(manifest: &Manifest, entry: &mut Node, old: &Node) -> bool {
    let written = entry.layers.len();
    for (key, kind) in restrictions::marked(manifest.config.as_ref()) {
        for (layer, was) in old.layers.iter().filter_map(|layer| Some((layer, layer.children.get(key)?))) {
            let mut same_file =
                entry.layers[..written].iter().filter(|it| it.origin.layer == layer.origin.layer);
            let now = same_file.find_map(|it| it.children.get(key));
            let kept = match kind {
                Kind::Allows if setting(entry, key).is_some() => None,
                // The default may allow what the lost list did not.
                Kind::Allows => {
                    let default = restrictions::default_of(manifest, key);
                    let narrow = restrictions::narrowed(default.clone(), setting(old, key));
                    narrow.filter(|narrow| Some(narrow.to_json()) != default.map(|it| it.to_json()))
                }
                Kind::Only => now.is_none().then(|| was.clone()),
                _ => (kind.is_restricted_by(was) && is_cut(now, was)).then(|| was.clone()),
            };
            if let Some(kept) = kept {
                let mut layer = Node::table(layer.origin.clone());
                layer.children.insert(key.to_owned(), kept);
                table(entry, "config").merge(layer.clone());
                entry.layers.push(layer);
            }
        }
    }
    entry.layers.len() > written
}

/// Whether a value is gone, or has lost a key or the end of a list.
fn is_cut(now: Option<&Node>, was: &Node) -> bool {
    let Some(now) = now else { return true };
    match (&now.value, &was.value) {
        (None, None) => was.children.iter().any(|(key, was)| is_cut(now.children.get(key), was)),
        (Some(now), Some(was)) => {
            now.as_array().zip(was.as_array()).is_some_and(|(now, was)| now != was && was.starts_with(now))
        }
        _ => false,
    }
}

fn copy_marked(manifest: &Manifest, entry: &mut Node, from: Option<&Node>) {
    let marked = restrictions::marked(manifest.config.as_ref());
    if marked.is_empty() {
        return;
    }
    entry.layers = from.map(|from| from.layers.clone()).unwrap_or_default();
    for key in marked.iter().map(|(key, _)| *key).chain([LIFT]) {
        match from.and_then(|from| setting(from, key)) {
            Some(value) => table(entry, "config").children.insert(key.to_owned(), value.clone()),
            None => table(entry, "config").children.shift_remove(key),
        };
    }
}

fn is_same(one: &Node, other: &Node) -> bool {
    one.to_json() == other.to_json()
        && one.layers.iter().map(Node::to_json).eq(other.layers.iter().map(Node::to_json))
}

fn entry_of<'a>(merged: &'a Node, id: &str) -> Option<&'a Node> {
    merged.children.get("plugins")?.children.get(id)
}

fn setting<'a>(entry: &'a Node, key: &str) -> Option<&'a Node> {
    entry.children.get("config")?.children.get(key)
}

/// The table under a key, which is made if it is not there.
fn table<'a>(node: &'a mut Node, key: &str) -> &'a mut Node {
    let empty = Node::table(node.origin.clone());
    node.children.entry(key.to_owned()).or_insert(empty)
}
