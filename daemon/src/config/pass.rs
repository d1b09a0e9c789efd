//! One reading of the files, from merged layers to the specs of entries.

use std::path::{Path, PathBuf};

use dshd_protocol::{Error, Result, kernel::EntryConfig};
use indexmap::IndexMap;

use super::{
    files::Watches,
    installed::{self, Installed, Skipped},
    layers::{self, Layers, plugin_of, written},
    manifests::Inspection,
    node::{Node, Origin},
    plugins::{self, Inspector},
    restrictions::{self, LIFT, Restricting},
    secrets, values,
};
use crate::{
    kernel::{Filter, Mount, Presence, Preset, Spec, Timing, Tree},
    setup::{Setup, data_dir},
};

#[derive(Clone, Default)]
pub struct Restrictions {
    /// The entries that restrict: the root's under `None`, and each preset's under its name.
    entries: IndexMap<Option<String>, Vec<Restricting>>,
    /// Each preset that has such entries, as it last was good.
    presets: IndexMap<String, Node>,
    /// The root's merged layers, as they are in force.
    pub root: Option<Node>,
}

pub struct Pass<'a> {
    pub setup: &'a Setup,
    pub inspector: &'a mut Inspector,
    pub watches: &'a mut Watches,
    pub installed: IndexMap<String, PathBuf>,
    timing: Timing,
    /// Faults that are the config's, and not a plugin's.
    pub problems: Vec<String>,
    pub skipped: Vec<Skipped>,
    pub restrictions: Restrictions,
}

pub struct Entry {
    pub spec: Spec,
    /// With the defaults, and with references as they were written.
    pub config: Node,
    restricting: Option<Restricting>,
}

impl<'a> Pass<'a> {
    pub fn new(
        setup: &'a Setup,
        inspector: &'a mut Inspector,
        watches: &'a mut Watches,
        timing: Timing,
    ) -> Result<Self> {
        let Installed { plugins: installed, skipped } = installed::plugins(setup, watches)?;
        let (problems, restrictions) = Default::default();
        Ok(Self { setup, inspector, watches, installed, timing, problems, skipped, restrictions })
    }

    pub fn tree(&mut self, layers: &Layers) -> Result<Tree> {
        let merged = layers.merge(&self.installed);
        let lost = self.lost_restrictions(&merged);
        self.problems.extend(lost);
        self.tree_of(merged)
    }

    pub fn tree_of(&mut self, merged: Node) -> Result<Tree> {
        self.timing = merged.get("daemon")?.unwrap_or_default();
        let entries = self.entries(&merged, None);
        self.restrictions.root = Some(merged);
        if !self.setup.safe_mode {
            self.watches.dir(&self.setup.home.join("presets"));
        }
        self.skipped.extend(installed::skipped_presets(self.setup));
        let presets = layers::names(self.setup, "preset").into_iter().map(|name| {
            let preset = self.preset(&name).unwrap_or_else(|error| {
                self.problems.push(error.message.clone());
                Preset { problem: Some(error.message), ..Preset::default() }
            });
            (name, preset)
        });
        let presets: IndexMap<String, Preset> = presets.collect();
        // Sessions go on under a preset that is broken or gone, and must get what the root adds meanwhile.
        let (mut lost, problems) = (self.restrictions.presets.clone(), self.problems.len());
        lost.retain(|name, _| presets.get(name).is_none_or(|preset| preset.problem.is_some()));
        let kept =
            lost.iter().map(|(name, merged)| (name.clone(), self.entries(merged, Some(name)))).collect();
        self.problems.truncate(problems);
        let secrets = secrets::in_files(self.setup);
        Ok(Tree { presets, kept, timing: self.timing, entries, mounted: Vec::new(), secrets })
    }

    pub fn preset(&mut self, name: &str) -> Result<Preset> {
        let mut merged = layers::preset(self.setup, name, None, self.watches)?;
        if let Some(mistake) = self.mistakes(&merged).pop().or_else(|| self.lost_restrictions(&merged).pop())
        {
            return Err(Error::failed(mistake));
        }
        if let Some(on_disk) =
            self.as_on_disk().and_then(|mut it| layers::preset(self.setup, name, None, &mut it).ok())
        {
            self.take_marked_settings(&mut merged, &on_disk);
        }
        let file = self.setup.home.join(format!("presets/{name}.toml"));
        if let Some(before) = self.restrictions.presets.get(name).cloned()
            && let Some(stricter) = self.with_lost_restrictions(&merged, &before)
            && self.watches.saves.may_return(&file)
        {
            merged = stricter;
        }
        let filter = Filter {
            allow: merged.get("allow")?.unwrap_or_default(),
            hide: merged.get("hide")?.unwrap_or_default(),
        };
        let description = merged.get("description")?.unwrap_or_default();
        let entries = self.entries(&merged, Some(name));
        match self.restrictions.entries[&Some(name.to_owned())].is_empty() {
            true => self.restrictions.presets.shift_remove(name),
            false => self.restrictions.presets.insert(name.to_owned(), merged),
        };
        Ok(Preset { description, filter, entries, problem: None })
    }

    /// The entries of the root or of a preset. The root's come first, since the others start from them.
    pub fn entries(&mut self, merged: &Node, preset: Option<&str>) -> Vec<Spec> {
        let outer = if preset.is_some() { self.outer(None) } else { Vec::new() };
        let (mut specs, mut restricting) = (Vec::new(), Vec::new());
        for (name, node) in merged.each("plugins") {
            let id = preset.map_or_else(|| name.clone(), |preset| format!("preset:{preset}/{name}"));
            let entry = self.entry(id, name, node, merged, None, &outer);
            restricting.extend(entry.restricting);
            specs.push(entry.spec);
        }
        for (name, path) in self.installed.iter().filter(|_| preset.is_none()) {
            let is_used = specs.iter().any(|spec| spec.path.as_ref() == Some(path));
            if let Some((_, entry)) = merged.each("plugins").find(|(id, _)| *id == name).filter(|_| !is_used)
            {
                let why = format!("{} gives the entry `{name}` another plugin", entry.origin);
                self.skipped.push(Skipped::new(path, &why));
            }
            let has_no_table = |(id, entry): (&String, &Node)| id == name && entry.origin.line.is_none();
            if merged.each("plugins").any(has_no_table) {
                self.watches.notes.extend(installed::why_renamed(name, path));
            }
        }
        self.restrictions.entries.insert(preset.map(str::to_owned), restricting);
        specs
    }

    /// The entries that restrict a scope beneath this preset, outermost first.
    pub fn outer(&self, preset: Option<&String>) -> Vec<Restricting> {
        let scopes = [None].into_iter().chain(preset.cloned().map(Some));
        scopes.filter_map(|scope| self.restrictions.entries.get(&scope)).flatten().cloned().collect()
    }

    pub fn mounted(&mut self, id: String, mount: Mount) -> Spec {
        let mut written = mount.entry.clone();
        let base = mount.base.as_deref().unwrap_or(self.setup.home.path());
        written.path = written.path.map(|path| base.join(dshd_protocol::home::expand_tilde(&path)));
        let mut node =
            Node::of_json(&serde_json::to_value(written).unwrap_or_default(), &Origin::named("the mount"));
        node.layers = node.children.get("config").cloned().into_iter().collect();
        // An untrusted plugin takes nobody's place.
        let outer = if mount.untrusted.is_some() { Vec::new() } else { self.outer(mount.preset.as_ref()) };
        let (name, merged) = (mount.name.clone(), Node::table(Origin::default()));
        let mut spec = self.entry(id, &name, &node, &merged, Some(mount), &outer).spec;
        if spec.problem.is_none() || spec.manifest.config.is_some() {
            spec.problem = self.clash_with_built_in(&spec, &node).or(spec.problem);
        }
        spec
    }

    pub fn entry(
        &mut self,
        id: String,
        name: &str,
        node: &Node,
        merged: &Node,
        mount: Option<Mount>,
        outer: &[Restricting],
    ) -> Entry {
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
        let written = written(name, node);
        let mistake = written.as_ref().err().map(|error| error.message.clone());
        let entry = written.unwrap_or_else(|_| plugin_of(node));
        self.find_plugin(&mut spec, name, &entry, node);
        spec.restricts = restrictions::restricts(&spec.manifest);
        let mut config =
            values::with_defaults(spec.manifest.config.as_ref(), node.children.get("config"), &node.origin);
        let (fault, serious) = match (mistake, self.unknown(name, &entry, node, merged)) {
            (Some(mistake), _) => (Some(mistake), true),
            (_, Some((why, misspelt))) => {
                // A wrong `use` is a broken edit, and leaves the old version serving.
                spec.presence = if entry.plugin.is_none() { Presence::Gone } else { Presence::Found };
                (Some(why), misspelt)
            }
            _ if spec.problem.is_some() || spec.disabled => (None, false),
            _ => {
                let applied =
                    restrictions::apply(&spec, outer, &node.layers, &config, &mut self.watches.notes);
                let configured = applied.and_then(|applied| {
                    let lift = config.children.shift_remove_entry(LIFT);
                    config = applied.clone();
                    config.children.extend(lift);
                    self.configure(&mut spec, name, &applied, !entry.config.is_empty())
                });
                (configured.err().map(|error| error.message), true)
            }
        };
        self.problems.extend(fault.clone().filter(|_| serious || !spec.disabled));
        let restricting = Restricting::of(&spec, &node.layers, fault.as_ref());
        spec.problem = fault.or(spec.problem);
        Entry { spec, config, restricting }
    }

    pub fn find_plugin(&mut self, spec: &mut Spec, name: &str, entry: &EntryConfig, node: &Node) {
        let name = entry.plugin.as_deref().unwrap_or(name);
        let located = entry.path.as_deref().map(|path: &Path| node.nearest(["path"]).origin.locate(path));
        spec.path = located.or_else(|| self.installed.get(name).cloned());
        spec.disabled = entry.disabled;
        let wrapper = spec
            .mount
            .as_ref()
            .and_then(|mount| mount.untrusted.as_ref())
            .map_or(&[][..], |terms| &terms.wrapper);
        let inspection = Inspection {
            setup: self.setup,
            wrapper,
            timeout: (!entry.disabled).then_some(self.timing.lifecycle),
        };
        let plugin = match &spec.path {
            Some(path) => Some(self.inspector.inspect(path, &inspection, self.watches)),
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

    /// The entry's plugin, as far as that is known without running it. One in the folder `own` comes first.
    pub fn describe(&mut self, id: &str, node: &Node, own: Option<&Path>) -> Spec {
        let mut entry = EntryConfig { disabled: true, ..plugin_of(node) };
        let in_own = own.map(|own| own.join(entry.plugin.as_deref().unwrap_or(id)));
        entry.path = entry.path.or(in_own.filter(|path| path.exists()));
        let mut spec = Spec { id: id.to_owned(), ..Spec::default() };
        self.find_plugin(&mut spec, id, &entry, node);
        Spec { disabled: false, ..spec }
    }

    fn configure(&mut self, spec: &mut Spec, name: &str, config: &Node, is_written: bool) -> Result<()> {
        // An untrusted plugin's defaults must not fetch it the daemon's secrets.
        (spec.config, spec.templates) =
            match spec.mount.as_ref().is_some_and(|mount| mount.untrusted.is_some()) {
                true => (config.to_json(), Vec::new()),
                false => values::expand(spec.manifest.config.as_ref(), config, self.watches)?,
            };
        // Compiling a schema is the slowest part of a boot, and defaults alone need no check.
        match spec.manifest.config.as_ref().filter(|schema| is_written || schema.get("required").is_some()) {
            Some(schema) => values::check(name, schema, &spec.config, config, &spec.templates),
            None => Ok(()),
        }
    }
}
