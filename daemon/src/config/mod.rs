//! From files to the tree of entries that the kernel runs.

mod dump;
mod edit;
mod files;
mod inquiries;
mod layers;
mod node;
mod plugins;
mod presets;
mod secrets;
mod values;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use dshd_protocol::{
    Context, Error, Result, did_you_mean,
    home::Home,
    kernel::{ConfigSet, EntryConfig},
};
use indexmap::IndexMap;

pub use self::{
    dump::{PresetFile, dump, get, presets},
    edit::parse_value,
};
pub(crate) use self::{files::Watches, inquiries::Bell};
use self::{
    layers::Layers,
    node::{Node, Origin},
    plugins::{Inspector, Terms},
};
use crate::{
    Setup,
    kernel::{Filter, Mount, Presence, Preset, Spec, Timing, Tree, is_name},
};

/// Changes one value in the home's `config.toml`, with no daemon.
pub fn set(setup: &Setup, change: &ConfigSet) -> Result<()> {
    Loader::new(setup.clone(), None).set(change)
}

/// The ids of the entries that the config has. It runs no plugin.
pub fn ids(setup: &Setup) -> Result<Vec<String>> {
    let mut watches = Watches::default();
    let merged = Layers::read(setup, None, &mut watches)?.merge(&plugins::installed(setup, &mut watches));
    Ok(merged.each("plugins").map(|(id, _)| id.clone()).collect())
}

pub(crate) fn data_dir(home: &Home, id: &str) -> PathBuf {
    home.join("data").join(id.replace('/', "+"))
}

pub(crate) struct Loaded {
    pub tree: Tree,
    /// What is wrong with the config files.
    pub problems: Vec<String>,
    /// The problem for which the last good layers were used.
    pub refusal: Option<String>,
    pub watches: Watches,
    pub sources: Vec<PathBuf>,
}

pub(crate) struct Loader {
    setup: Setup,
    inspector: Inspector,
    /// The layers in force.
    good: Option<Layers>,
    timing: Timing,
}

/// One reading of the files.
struct Pass<'a> {
    setup: &'a Setup,
    inspector: &'a mut Inspector,
    watches: &'a mut Watches,
    installed: IndexMap<String, PathBuf>,
    timing: Timing,
    /// Faults that are the config's, and not a plugin's.
    problems: Vec<String>,
}

impl Loader {
    /// With a `bell`, it waits for no plugin's manifest: load again when that rings.
    pub fn new(setup: Setup, bell: Option<Bell>) -> Self {
        let mut inspector = Inspector::default();
        inspector.inquiries.bell = bell;
        Self { setup, inspector, good: None, timing: Timing::default() }
    }

    /// Lets the programs that failed to print their manifests try again at the next load.
    pub fn forgive(&mut self) {
        self.inspector.inquiries.forget_failures(|_| true);
    }

    /// How long a program may take to print its manifest.
    pub fn patience(&self) -> Duration {
        self.timing.lifecycle
    }

    /// Fails only if there have never been good layers.
    pub fn load(&mut self, mounted: impl IntoIterator<Item = (String, Mount)>) -> Result<Loaded> {
        let mut watches = Watches::default();
        let mut pass = Pass::new(&self.setup, &mut self.inspector, &mut watches, self.timing);
        let read = Layers::read(&self.setup, None, pass.watches);
        let slips_of = |layers: &Layers| pass.slips(&layers.merge(&pass.installed));
        // At the start a slip costs only its entry. Later it may be an edit half done, which must
        // not undo what the entry had.
        let (layers, refusal) = match (read, &self.good) {
            (Err(error), None) => return Err(error),
            (Err(error), Some(good)) => (good, Some(error.message)),
            (Ok(layers), Some(good))
                if let slips @ [_, ..] = &slips_of(&layers)[..]
                    && slips.len() > slips_of(good).len() =>
            {
                (good, Some(slips.join("\n")))
            }
            (Ok(layers), _) => (&*self.good.insert(layers), None),
        };
        let mut tree = pass.tree(layers)?;
        let trusted = mounted.into_iter().filter(|(_, mount)| mount.untrusted.is_none());
        let problems = refusal.iter().cloned().chain(std::mem::take(&mut pass.problems)).collect();
        tree.mounted = trusted.map(|(id, mount)| pass.mounted(id, mount)).collect();
        self.timing = tree.timing;
        let sources = watches.outside(self.setup.home.path());
        // An idle service sleeps for minutes, and has to wake when its socket is removed.
        watches.file(&self.setup.home.socket());
        Ok(Loaded { tree, problems, refusal, sources, watches })
    }

    pub fn resolve(&mut self, id: String, mount: Mount, watches: &mut Watches) -> Spec {
        // An untrusted plugin changes only when it is mounted again.
        let watches = if mount.untrusted.is_some() { &mut Watches::default() } else { watches };
        let spec = Pass::new(&self.setup, &mut self.inspector, watches, self.timing).mounted(id, mount);
        if spec.presence != Presence::Awaited {
            self.inspector.inquiries.forget_failures(|path| spec.path.as_deref() == Some(path));
        }
        spec
    }

    pub fn get(&mut self, key: &str) -> Result<serde_json::Value> {
        dump::find(&self.setup, &mut self.inspector, key)
    }

    /// Refuses a change that would add a problem.
    pub fn set(&mut self, change: &ConfigSet) -> Result<()> {
        let setup = Setup { safe_mode: false, ..self.setup.clone() };
        let mut problems_of = |text: &str| {
            let mut watches = Watches::default();
            let mut pass = Pass::new(&setup, &mut self.inspector, &mut watches, self.timing);
            let layers = Layers::read(&setup, Some(text), pass.watches)?;
            pass.tree(&layers)?;
            Ok::<_, Error>(pass.problems)
        };
        edit::change(&setup.home, change, |old, new| {
            let (old, new) = (problems_of(old), problems_of(new).context("nothing was changed")?);
            let old = old.unwrap_or_else(|_| new.clone());
            match new.iter().rfind(|problem| !old.contains(problem)).filter(|_| new.len() > old.len()) {
                Some(problem) => Err(Error::invalid(format!("nothing was changed: {problem}"))),
                None => Ok(()),
            }
        })
    }
}

impl<'a> Pass<'a> {
    fn new(setup: &'a Setup, inspector: &'a mut Inspector, watches: &'a mut Watches, timing: Timing) -> Self {
        Self {
            installed: plugins::installed(setup, watches),
            setup,
            inspector,
            watches,
            timing,
            problems: Vec::new(),
        }
    }

    fn tree(&mut self, layers: &Layers) -> Result<Tree> {
        let merged = layers.merge(&self.installed);
        self.timing = merged.get("daemon")?.unwrap_or_default();
        let entries = merged
            .each("plugins")
            .map(|(id, node)| self.entry(id.clone(), id, node, &merged, None).0)
            .collect();
        if !self.setup.safe_mode {
            self.watches.dir(&self.setup.home.join("presets"));
        }
        let presets = layers::names(self.setup, "preset").into_iter().map(|name| {
            let preset = self.preset(&name).unwrap_or_else(|error| {
                self.problems.push(error.message.clone());
                Preset { problem: Some(error.message), ..Preset::default() }
            });
            (name, preset)
        });
        Ok(Tree { presets: presets.collect(), timing: self.timing, entries, mounted: Vec::new() })
    }

    fn preset(&mut self, name: &str) -> Result<Preset> {
        let merged = layers::preset(self.setup, name, None, self.watches)?;
        if let Some(slip) = self.slips(&merged).pop() {
            return Err(Error::failed(slip));
        }
        let filter = Filter {
            allow: merged.get("allow")?.unwrap_or_default(),
            hide: merged.get("hide")?.unwrap_or_default(),
        };
        let entries = merged
            .each("plugins")
            .map(|(id, node)| self.entry(format!("preset:{name}/{id}"), id, node, &merged, None).0);
        let entries = entries.collect();
        Ok(Preset {
            description: merged.get("description")?.unwrap_or_default(),
            filter,
            entries,
            problem: None,
        })
    }

    fn mounted(&mut self, id: String, mount: Mount) -> Spec {
        let mut written = mount.entry.clone();
        let base = mount.base.as_deref().unwrap_or(self.setup.home.path());
        written.path = written.path.map(|path| base.join(dshd_protocol::home::expand_tilde(&path)));
        let node =
            Node::of_json(&serde_json::to_value(written).unwrap_or_default(), &Origin::named("the mount"));
        self.entry(id, &mount.name.clone(), &node, &Node::table(Origin::default()), Some(mount)).0
    }

    /// Misspelt keys and ids.
    fn slips(&self, merged: &Node) -> Vec<String> {
        let slip = |(id, node): (&String, &Node)| match written(id, node) {
            Ok(entry) => {
                self.unknown(id, &entry, node, merged).filter(|(_, misspelt)| *misspelt).map(|(why, _)| why)
            }
            Err(error) => Some(error.message),
        };
        merged.each("plugins").filter_map(slip).collect()
    }

    /// If the entry names no plugin that exists: a message, and whether a known name is near.
    fn unknown(&self, id: &str, entry: &EntryConfig, node: &Node, merged: &Node) -> Option<(String, bool)> {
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

    /// The entry's spec, and its config as it was written, with the defaults.
    fn entry(
        &mut self,
        id: String,
        name: &str,
        node: &Node,
        merged: &Node,
        mount: Option<Mount>,
    ) -> (Spec, Node) {
        let home = &self.setup.home;
        let mut spec = Spec {
            plugin: name.to_owned(),
            home: home.path().to_owned(),
            data_dir: data_dir(home, &id),
            secrets: secrets::places(node),
            id,
            mount,
            ..Spec::default()
        };
        // What can be read of a faulty table still says which plugin is to hold the place.
        let written = written(name, node);
        let slip = written.as_ref().err().map(|error| error.message.clone());
        let entry = written.unwrap_or_else(|_| EntryConfig {
            plugin: node.get("use").unwrap_or_default(),
            path: node.get("path").unwrap_or_default(),
            ..EntryConfig::default()
        });
        self.find_plugin(&mut spec, name, &entry, node);
        let config =
            values::with_defaults(spec.manifest.config.as_ref(), node.children.get("config"), &node.origin);
        let (fault, serious) = match (slip, self.unknown(name, &entry, node, merged)) {
            (Some(slip), _) => (Some(slip), true),
            (_, Some((why, misspelt))) => {
                // A wrong `use` is a broken edit, and leaves the old version serving.
                spec.presence = if entry.plugin.is_none() { Presence::Gone } else { Presence::Found };
                (Some(why), misspelt)
            }
            _ if spec.problem.is_some() || spec.disabled => (None, false),
            _ => (
                self.configure(&mut spec, name, &config, !entry.config.is_empty())
                    .err()
                    .map(|error| error.message),
                true,
            ),
        };
        self.problems.extend(fault.clone().filter(|_| serious || !spec.disabled));
        spec.problem = fault.or(spec.problem);
        (spec, config)
    }

    fn find_plugin(&mut self, spec: &mut Spec, name: &str, entry: &EntryConfig, node: &Node) {
        let name = entry.plugin.as_deref().unwrap_or(name);
        let located = entry.path.as_deref().map(|path: &Path| node.nearest(["path"]).origin.locate(path));
        spec.path = located.or_else(|| self.installed.get(name).cloned());
        spec.disabled = entry.disabled;
        let wrapper = spec
            .mount
            .as_ref()
            .and_then(|mount| mount.untrusted.as_ref())
            .map_or(&[][..], |terms| &terms.wrapper);
        let terms = Terms {
            setup: self.setup,
            wrapper,
            patience: (!entry.disabled).then_some(self.timing.lifecycle),
        };
        let plugin = match &spec.path {
            Some(path) => Some(self.inspector.inspect(path, &terms, self.watches)),
            None => plugins::built_in(self.setup, name),
        };
        let Some(mut plugin) = plugin else { return };
        plugin.launch.wrapper = wrapper.to_vec();
        plugin.manifest.lazy = entry.lazy.unwrap_or(plugin.manifest.lazy);
        spec.plugin.clone_from(&plugin.manifest.name);
        spec.presence = plugin.presence;
        (spec.manifest, spec.launch, spec.fingerprint, spec.problem) =
            (plugin.manifest, plugin.launch, plugin.fingerprint, plugin.problem);
    }

    fn configure(&mut self, spec: &mut Spec, name: &str, config: &Node, is_written: bool) -> Result<()> {
        // An untrusted plugin's defaults must not fetch it the daemon's secrets.
        (spec.config, spec.templates) =
            match spec.mount.as_ref().is_some_and(|mount| mount.untrusted.is_some()) {
                true => (config.to_json(), Vec::new()),
                false => values::expand(config, self.watches)?,
            };
        // Compiling a schema is the dearest part of a boot, and defaults alone need no check.
        match spec.manifest.config.as_ref().filter(|schema| is_written || schema.get("required").is_some()) {
            Some(schema) => values::check(name, schema, &spec.config, config, &spec.templates),
            None => Ok(()),
        }
    }
}

fn names_plugin(entry: &Node) -> bool {
    entry.children.contains_key("use") || entry.children.contains_key("path")
}

fn written(id: &str, node: &Node) -> Result<EntryConfig> {
    if !is_name(id) {
        return Err(Error::failed(format!(
            "{}: `{id}` cannot be an id; use letters, digits, `-` and `_`",
            node.origin
        )));
    }
    node.check_keys(&format!("`[plugins.{id}]`"), &["use", "path", "disabled", "lazy", "config"])?;
    if node.children.contains_key("use") && node.children.contains_key("path") {
        return Err(Error::failed(format!(
            "{}: `[plugins.{id}]` has both `use` and `path`; keep one",
            node.origin
        )));
    }
    Ok(EntryConfig {
        plugin: node.get("use")?,
        path: node.get("path")?,
        disabled: node.get("disabled")?.unwrap_or_default(),
        lazy: node.get("lazy")?,
        config: node.get("config")?.unwrap_or_default(),
    })
}
