//! Mistakes in the tables of entries, and which of them would leave a restriction off.

use dshd_protocol::{did_you_mean, kernel::EntryConfig, manifest::Manifest, saved};

use super::{
    layers::{is_disabled, names_plugin, plugin_of, written},
    node::Node,
    pass::Pass,
    restrictions::{self, Kind},
};
use crate::kernel::Spec;

impl Pass<'_> {
    /// Misspelt keys and ids.
    pub fn mistakes(&self, merged: &Node) -> Vec<String> {
        let mistake = |(id, node): (&String, &Node)| match written(id, node) {
            Ok(entry) => {
                self.unknown(id, &entry, node, merged).filter(|(_, misspelt)| *misspelt).map(|(why, _)| why)
            }
            Err(error) => Some(error.message),
        };
        merged.each("plugins").filter_map(mistake).collect()
    }

    /// The entries that are meant to restrict, and would neither do that nor hold their place.
    pub fn lost_restrictions(&mut self, merged: &Node) -> Vec<String> {
        let enabled: Vec<(&String, &Node)> =
            merged.each("plugins").filter(|(_, it)| !is_disabled(it)).collect();
        let mut lost = Vec::new();
        for (at, (id, node)) in enabled.iter().enumerate() {
            lost.extend(
                self.without_plugin(id, node, merged)
                    .or_else(|| self.duplicate_provider(id, node, &enabled[..at])),
            );
        }
        lost
    }

    /// An entry whose plugin is not there, and whose name or keys are those of a plugin that restricts.
    fn without_plugin(&self, id: &str, node: &Node, merged: &Node) -> Option<String> {
        let entry = plugin_of(node);
        let mut restricting = self.setup.shipped.plugins.iter().filter(|it| restrictions::restricts(it));
        let why = match &entry.path {
            Some(path) => {
                let origin = &node.nearest(["path"]).origin;
                let path = origin.locate(path);
                let is_missing = !path.exists() && !saved::is_unfinished(&path);
                is_missing.then(|| format!("{origin}: there is no plugin at {}", path.display()))?
            }
            None => {
                let (why, _) = self.unknown(id, &entry, node, merged)?;
                let names = restricting.clone().map(|it| &it.name);
                if !did_you_mean(entry.plugin.as_deref().unwrap_or(id), names).is_empty() {
                    return Some(why);
                }
                why
            }
        };
        let (key, plugin) = restricting.find_map(|it| Some((written_restriction(it, node)?, &it.name)))?;
        Some(format!(
            "{why}. Its `{key}` would be off; if that is meant for `{plugin}`, write `use = \"{plugin}\"`"
        ))
    }

    /// A second entry of a plugin that provides a service never runs, since the first keeps the service.
    fn duplicate_provider(&mut self, id: &str, node: &Node, earlier: &[(&String, &Node)]) -> Option<String> {
        let source = |id: &str, node: &Node| {
            let entry = plugin_of(node);
            let name = entry.plugin.unwrap_or_else(|| id.to_owned());
            let path = entry.path.map(|path| node.nearest(["path"]).origin.locate(&path));
            path.or_else(|| self.installed.get(&name).cloned()).ok_or(name)
        };
        let own = source(id, node);
        let (first, _) = earlier.iter().find(|(id, node)| source(id, node) == own)?;
        let spec = self.describe(id, node, None);
        let service = spec.manifest.provides.first()?;
        let key = written_restriction(&spec.manifest, node)?;
        Some(format!(
            "{}: `{id}` would never run, since `{first}` provides `{service}` already; move its `{key}` to \
             `[plugins.{first}.config]`",
            node.origin
        ))
    }

    /// A mounted file that has the name of a built-in plugin, and is given that plugin's restrictions.
    pub fn clash_with_built_in(&self, spec: &Spec, node: &Node) -> Option<String> {
        let path = spec.path.as_ref()?;
        let built_in =
            self.setup.shipped.plugins.iter().find(|it| path.file_stem() == Some(it.name.as_ref()))?;
        let key = written_restriction(built_in, node)?;
        let takes_it = spec.manifest.config.as_ref().is_some_and(|it| !it["properties"][key].is_null());
        (!takes_it).then(|| {
            format!(
                "`{key}` is a restriction of the built-in `{}`, and would go to {} instead; rename that plugin",
                built_in.name,
                path.display()
            )
        })
    }

    /// If the entry names no plugin that exists: a message, and whether a known name is near.
    pub fn unknown(
        &self,
        id: &str,
        entry: &EntryConfig,
        node: &Node,
        merged: &Node,
    ) -> Option<(String, bool)> {
        let name = entry.plugin.as_deref().unwrap_or(id);
        let plugins =
            || self.installed.keys().chain(self.setup.shipped.plugins.iter().map(|manifest| &manifest.name));
        if entry.path.is_some() || plugins().any(|known| known == name) {
            return None;
        }
        let ids = merged
            .each("plugins")
            .filter(|(_, other)| entry.plugin.is_none() && names_plugin(other))
            .map(|(id, _)| id);
        let hint = did_you_mean(name, plugins().chain(ids));
        let remedy = if hint.is_empty() { "; install it under that name, or give its `path`" } else { &hint };
        Some((
            format!("{}: there is no plugin `{name}`{remedy}", node.nearest(["use"]).origin),
            !hint.is_empty(),
        ))
    }
}

/// A restriction of this plugin's that the entry has in its `config`, or beside it by mistake.
fn written_restriction<'a>(plugin: &'a Manifest, entry: &Node) -> Option<&'a str> {
    let is_written = |(key, kind): &(&str, Kind)| {
        let tables = entry.children.get("config").into_iter().chain([entry]);
        tables.filter_map(|table| table.children.get(*key)).any(|value| kind.is_restricted_by(value))
    };
    restrictions::marked(plugin.config.as_ref()).into_iter().find(is_written).map(|(key, _)| key)
}
