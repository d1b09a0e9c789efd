//! Reading the layers of config, and the presets.

use std::{fs, path::PathBuf};

use dshd_protocol::{Error, Result, did_you_mean, kernel::EntryConfig};
use indexmap::{IndexMap, IndexSet};

use super::{
    files::Watches,
    installed::why_renamed,
    node::{Node, Origin},
    restrictions::{self, Kind, LIFT},
};
use crate::{
    kernel::{Timing, is_name},
    setup::Setup,
};

pub const CONFIG: &str = "config.toml";

/// The files of a profile and the user's, each checked for its own shape.
#[derive(Clone)]
pub struct Layers {
    /// The bundles and the profile, which lie under the installed plugins.
    lower: Vec<Node>,
    /// `config.toml` and the patches.
    upper: Vec<Node>,
}

impl Layers {
    /// With `config`, that text stands for the home's `config.toml`.
    pub fn read(setup: &Setup, config: Option<&str>, watches: &mut Watches) -> Result<Self> {
        let own = setup.home.join(CONFIG);
        let files: Vec<&PathBuf> =
            [&own].into_iter().chain(&setup.patches).filter(|_| !setup.safe_mode).collect();
        files.iter().for_each(|path| watches.file(path));

        let profile = named(setup, "profile", &setup.profile, !setup.safe_mode, watches)?;
        let mut lower = Vec::new();
        for bundle in profile.get::<Vec<String>>("bundles")?.unwrap_or_default() {
            let found = named(setup, "bundle", &bundle, !setup.safe_mode, watches);
            lower.push(checked(found?, "a bundle", &["plugins", "daemon"])?);
        }
        lower.push(checked(profile, "a profile", &["bundles", "plugins", "daemon"])?);

        let mut upper = Vec::new();
        for path in files {
            let text = match config.filter(|_| *path == own) {
                Some(text) => text.to_owned(),
                None if *path == own => watches.read(path)?.unwrap_or_default(),
                None => watches
                    .read(path)?
                    .ok_or_else(|| Error::failed(format!("there is no file {}", path.display())))?,
            };
            upper.push(checked(
                Node::parse(&path.to_string_lossy(), &text)?,
                "the config",
                &["plugins", "daemon"],
            )?);
        }
        Ok(Self { lower, upper })
    }

    pub fn merge(&self, installed: &IndexMap<String, PathBuf>) -> Node {
        // A plugin that is there to be named by another entry's `use` or `path` does not also run by itself.
        let entries = || self.lower.iter().chain(&self.upper).flat_map(|layer| layer.each("plugins"));
        let uses = |entry: &Node, name: &str, path: &PathBuf| {
            let named = plugin_of(entry);
            let is_it = |written: PathBuf| entry.nearest(["path"]).origin.locate(&written) == *path;
            named.plugin.as_deref() == Some(name)
                || (why_renamed(name, path).is_some() && named.path.is_some_and(is_it))
        };
        let stands_alone = |name: &str, path: &PathBuf| {
            entries().any(|(id, _)| id == name) || !entries().any(|(_, entry)| uses(entry, name, path))
        };
        let paths = installed.iter().filter(|(name, path)| stands_alone(name, path));
        let found: serde_json::Value = paths
            .map(|(name, path)| (name.clone(), serde_json::json!({ "path": path.to_string_lossy() })))
            .collect();
        let found =
            Node::of_json(&serde_json::json!({ "plugins": found }), &Origin::named("the plugins folder"));

        let mut merged = Node::table(Origin::default());
        self.lower
            .iter()
            .chain([&found])
            .chain(&self.upper)
            .for_each(|layer| lay_over(&mut merged, layer.clone()));
        merged
    }
}

/// `use` and `path` are two ways to say one thing, so either replaces the other.
fn lay_over(merged: &mut Node, later: Node) {
    for (id, entry) in later.each("plugins") {
        let earlier = merged.children.get_mut("plugins").and_then(|entries| entries.children.get_mut(id));
        if let Some(earlier) = earlier.filter(|_| names_plugin(entry)) {
            earlier.children.retain(|key, _| key != "use" && key != "path");
        }
    }
    let configs = later
        .each("plugins")
        .filter_map(|(id, entry)| Some((id.clone(), entry.children.get("config")?.clone())));
    let configs: Vec<(String, Node)> = configs.collect();
    merged.merge(later);
    for (id, config) in configs {
        merged.children["plugins"].children[&id].layers.push(config);
    }
}

fn checked(layer: Node, what: &str, keys: &[&str]) -> Result<Node> {
    layer.check_keys(what, keys)?;
    layer.get::<serde_json::Map<_, _>>("plugins")?;
    if let Some(daemon) = layer.children.get("daemon") {
        daemon.check_keys("`[daemon]`", Timing::KEYS)?;
        daemon.children.keys().try_for_each(|key| daemon.get::<u32>(key).map(drop))?;
        layer.get::<Timing>("daemon")?;
    }
    Ok(layer)
}

/// The names of the shipped files of a kind, then those of the user's.
pub fn names(setup: &Setup, kind: &str) -> IndexSet<String> {
    let folder = format!("{kind}s/");
    let shipped =
        setup.shipped.files.iter().filter_map(|(path, _)| Some(path.strip_prefix(&folder)?.to_owned()));
    let own = fs::read_dir(setup.home.join(&folder)).into_iter().flatten().filter(|_| !setup.safe_mode);
    let mut own: Vec<String> = own.filter_map(|item| item.ok()?.file_name().into_string().ok()).collect();
    own.sort();
    let stem = |file: String| Some(file.strip_suffix(".toml").filter(|name| is_name(name))?.to_owned());
    shipped.chain(own).filter_map(stem).collect()
}

/// A bundle, profile or preset: the user's of that name, or else the shipped one.
fn named(setup: &Setup, kind: &str, name: &str, users: bool, watches: &mut Watches) -> Result<Node> {
    let file = format!("{kind}s/{name}.toml");
    let path = setup.home.join(&file);
    if users && let Some(text) = watches.read(&path)? {
        return Node::parse(&path.to_string_lossy(), &text);
    }
    match setup.shipped.files.iter().find(|(shipped, _)| *shipped == file) {
        Some((_, text)) => Node::parse(&format!("{kind} {name}"), text),
        None => {
            let known = names(setup, kind);
            let hint = Some(did_you_mean(name, &known)).filter(|hint| !hint.is_empty());
            let hint = hint.unwrap_or_else(|| format!("; write {}", path.display()));
            Err(Error::failed(format!("there is no {kind} `{name}`{hint}")))
        }
    }
}

/// A preset, laid over those that it extends. One that extends its own name extends the shipped one.
/// With `draft`, that text stands for its file.
pub fn preset(setup: &Setup, name: &str, mut draft: Option<&str>, watches: &mut Watches) -> Result<Node> {
    let mut chain: Vec<(String, Node)> = Vec::new();
    let mut next = Some(name.to_owned());
    while let Some(name) = next {
        let own_name = chain.last().is_some_and(|(last, _)| *last == name);
        let seen = chain.iter().filter(|(earlier, _)| *earlier == name).count();
        if seen > usize::from(own_name) {
            let names: Vec<&str> = chain.iter().map(|(name, _)| name.as_str()).collect();
            bail!(FAILED, "presets extend each other: {} → {name}", names.join(" → "));
        }
        let file = match draft.take() {
            Some(text) => {
                Node::parse(&setup.home.join(format!("presets/{name}.toml")).to_string_lossy(), text)?
            }
            None => named(setup, "preset", &name, !setup.safe_mode && !own_name, watches)?,
        };
        let file =
            checked(file, "a preset", &["name", "description", "extends", "allow", "hide", LIFT, "plugins"])?;
        next = file.get("extends")?;
        chain.push((name, file));
    }
    let mut merged = Node::table(Origin::default());
    let files: Vec<Node> = chain.into_iter().rev().map(|(_, file)| file).collect();
    restrictions::check_lifts(&files, &["hide"])?;
    let hidden = restrictions::add_up("hide", Kind::Adds, None, &files, &mut watches.notes)?;
    files.into_iter().for_each(|file| lay_over(&mut merged, file));
    merged.children.extend(hidden.map(|hidden| ("hide".to_owned(), hidden)));
    Ok(merged)
}

pub fn names_plugin(entry: &Node) -> bool {
    entry.children.contains_key("use") || entry.children.contains_key("path")
}

pub fn is_disabled(entry: &Node) -> bool {
    matches!(entry.get("disabled"), Ok(Some(true)))
}

/// What can be read of a faulty table still says which plugin is meant.
pub fn plugin_of(entry: &Node) -> EntryConfig {
    EntryConfig {
        plugin: entry.get("use").unwrap_or_default(),
        path: entry.get("path").unwrap_or_default(),
        ..EntryConfig::default()
    }
}

pub fn written(id: &str, node: &Node) -> Result<EntryConfig> {
    if !is_name(id) {
        bail!(FAILED, "{}: `{id}` cannot be an id; use letters, digits, `-` and `_`", node.origin);
    }
    node.check_keys(&format!("`[plugins.{id}]`"), &["use", "path", "disabled", "lazy", "config"])?;
    if node.children.contains_key("use") && node.children.contains_key("path") {
        bail!(FAILED, "{}: `[plugins.{id}]` has both `use` and `path`; keep one", node.origin);
    }
    Ok(EntryConfig {
        plugin: node.get("use")?,
        path: node.get("path")?,
        disabled: node.get("disabled")?.unwrap_or_default(),
        lazy: node.get("lazy")?,
        config: node.get("config")?.unwrap_or_default(),
    })
}
