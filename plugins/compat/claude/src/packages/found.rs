//! Which plugins there are: those that dshd has installed, folders that the user has placed, and Claude Code's own.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use dshd_packages::{Format, Index, checked_name, inside, versions};
use dshd_sdk::{Error, Result, api::setup::Survey};
use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::{
    json::{self, key, text},
    marketplace, settings,
};
use crate::{report::Report, sources::Sources};

pub(super) const MANIFEST: &str = ".claude-plugin/plugin.json";

/// What follows the `@` in the id of a plugin that is from no marketplace.
const NO_MARKETPLACE: &str = "local";

pub struct Found {
    pub name: String,
    pub marketplace: Option<String>,
    pub root: PathBuf,
    pub keeper: Keeper,
    pub is_enabled: bool,
    pub version: Option<String>,
    /// Its `CLAUDE_PLUGIN_DATA`.
    pub data: PathBuf,
    /// Of its options.
    pub values: Map<String, Value>,
    /// What its marketplace says of it. Null if there is none.
    pub(super) entry: Value,
    /// Null if it has none, or if that cannot be read.
    pub(super) manifest: Value,
    pub(super) unreadable: Option<Error>,
}

/// Who installed a plugin, and so who updates it.
#[derive(Clone, Copy, PartialEq)]
pub enum Keeper {
    Dshd,
    ClaudeCode,
    /// The user has put its folder there.
    User,
}

#[derive(Clone)]
pub struct Dependency {
    pub name: String,
    pub marketplace: Option<String>,
    pub range: Option<String>,
}

/// The user's plugins, also those that are off, and those that Claude Code has installed for `cwd`. What a
/// project's settings switch does not count.
pub fn installed(home: &Path, follows_home: bool, cwd: PathBuf, env: IndexMap<String, String>) -> Vec<Found> {
    let (survey, report) = (Survey { cwd: Some(cwd), env, ..Survey::default() }, &mut Report::default());
    let mut sources = Sources::read(Arc::default(), home, survey, follows_home, report);
    sources.settings.retain(|file| file.project.is_none());
    all(&sources, report)
}

/// Claude Code's folder.
pub fn claude_home(env: &IndexMap<String, String>) -> PathBuf {
    crate::sources::homes(env).1
}

pub fn has_manifest(root: &Path) -> bool {
    json::existing(root, MANIFEST).is_some()
}

/// Whether a folder is a plugin even with no manifest.
pub fn has_parts(root: &Path) -> bool {
    let parts = ["skills", "commands", "agents", "output-styles", "SKILL.md", ".mcp.json", ".lsp.json"];
    parts.iter().chain(&["hooks/hooks.json"]).any(|part| json::existing(root, part).is_some())
}

impl Found {
    pub fn at(root: &Path, name: &str, marketplace: Option<&str>, entry: Value) -> Self {
        let read = |file: PathBuf| {
            json::read(&inside(root, &file.strip_prefix(root).unwrap_or(&file).to_string_lossy())?)
        };
        let (manifest, unreadable) = match json::existing(root, MANIFEST).map(read) {
            Some(Err(error)) => (Value::Null, Some(error)),
            read => (read.and_then(Result::ok).unwrap_or_default(), None),
        };
        let flag = [&entry, &manifest].into_iter().find_map(|it| key(it, "defaultEnabled").as_bool());
        Self {
            name: name.to_owned(),
            marketplace: marketplace.map(str::to_owned),
            root: root.to_owned(),
            keeper: Keeper::Dshd,
            is_enabled: flag.unwrap_or(true),
            version: text(&manifest, "version").or_else(|| text(&entry, "version")),
            data: PathBuf::new(),
            values: Map::new(),
            entry,
            manifest,
            unreadable,
        }
    }

    /// `NAME@MARKETPLACE`.
    pub fn id(&self) -> String {
        format!("{}@{}", self.name, self.marketplace.as_deref().unwrap_or(NO_MARKETPLACE))
    }

    /// The name in its manifest. It is an error if that cannot be read.
    pub fn own_name(&self) -> Result<Option<String>> {
        match &self.unreadable {
            Some(error) => Err(Error::invalid(format!("its {MANIFEST} cannot be read: {error}"))),
            None => Ok(text(&self.manifest, "name")),
        }
    }

    pub fn description(&self) -> Option<String> {
        text(&self.manifest, "description").or_else(|| text(&self.entry, "description"))
    }

    pub fn dependencies(&self) -> Vec<Dependency> {
        let dependency = |item: &Value| {
            let id = item.as_str().map(str::to_owned).or_else(|| text(item, "name"));
            let id = id.unwrap_or_else(|| item.to_string());
            let (name, marketplace) = id.split_once('@').map_or((&*id, None), |(name, at)| (name, Some(at)));
            let marketplace = marketplace.map(str::to_owned).or_else(|| text(item, "marketplace"));
            let marketplace = marketplace.or_else(|| self.marketplace.clone());
            Dependency { name: name.to_owned(), marketplace, range: text(item, "version") }
        };
        let lists = [&self.manifest, &self.entry].map(|it| json::list(key(it, "dependencies")));
        // In a manifest that is also a package.json, an object names npm packages.
        let is_plugin = |item: &&Value| item.is_string() || key(item, "name").is_string();
        lists.into_iter().flatten().filter(is_plugin).map(dependency).collect()
    }

    pub fn needs(&self, name: &str) -> bool {
        self.dependencies().iter().any(|dependency| dependency.name == name)
    }
}

impl Dependency {
    /// Why it is not met, with the remedy.
    pub fn problem(&self, all: &[Found]) -> Option<String> {
        let Some(found) = all.iter().find(|found| found.name == self.name) else {
            let marketplace = self.marketplace.as_deref().unwrap_or("MARKETPLACE");
            return Some(settings::not_installed(&format!("{}@{marketplace}", self.name)));
        };
        if !found.is_enabled {
            return Some(format!("it is off; run `dshd plugin enable {}`", found.id()));
        }
        let (range, version) = (self.range.as_ref()?, found.version.as_deref().unwrap_or("not known"));
        match versions::fits(version, range) {
            Ok(true) => None,
            Ok(false) => Some(format!("it needs the version {range}, and the installed one is {version}")),
            Err(error) => Some(error.message),
        }
    }
}

/// Of several that have one name, it gives the one that is on. If more are, dshd's own comes first.
pub(super) fn all(sources: &Sources, report: &mut Report) -> Vec<Found> {
    let home = &sources.dshd_home;
    let index = Index::read(home).unwrap_or_else(|error| {
        report.broken_guard(&Index::file(home), "the list of plugins", error);
        Index::default()
    });
    let mut all = Vec::new();
    for (name, record) in index.plugins.iter().filter(|(_, record)| record.format == Format::ClaudeCode) {
        let root = home.join(&record.folder);
        let found = Found::at(&root, name, record.marketplace.as_deref(), record.entry.clone());
        all.push(Found { version: record.version.clone(), ..found });
    }
    for root in json::items(&home.join("packages")) {
        all.extend(placed(&root, None, report));
    }
    // The sandbox lets no command write in dshd's home, not even a hook.
    let shared = sources.env.get("XDG_DATA_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let data = shared.unwrap_or_else(|| sources.user_home.join(".local/share")).join("dshd/plugin-data");
    all.iter_mut().for_each(|found| found.data = data_folder(&data, found));
    if let Some(home) = &sources.home {
        let mut theirs = of_claude_code(sources, home, report);
        for root in json::items(&home.join("skills")).iter().filter(|root| has_manifest(root)) {
            theirs.extend(placed(root, Some("skills-dir"), report));
        }
        theirs.iter_mut().for_each(|found| found.data = data_folder(&home.join("plugins/data"), found));
        all.extend(theirs);
    }
    settings::apply(sources, &index, &mut all, report);

    let mut by_name: IndexMap<String, Found> = IndexMap::new();
    for mut found in all {
        let what = format!("the plugin `{}`", found.id());
        if found.is_enabled && !found.root.is_dir() {
            let id = found.id();
            match found.keeper {
                Keeper::Dshd => {
                    let cause =
                        format!("its files are gone; run `dshd plugin remove {id}`, and add it again");
                    report.broken_guard(&found.root, &what, cause);
                }
                _ => report.broken(&found.root, &what, "its files are gone; install it again in Claude Code"),
            }
            found.is_enabled = false;
        }
        match by_name.get(&found.name) {
            Some(first) if first.is_enabled && found.is_enabled => {
                report.left_out(
                    &found.root,
                    what,
                    format_args!("{} has that name too", first.root.display()),
                );
            }
            Some(first) if first.keeper == Keeper::Dshd || !found.is_enabled => {}
            _ => _ = by_name.insert(found.name.clone(), found),
        }
    }
    by_name.into_values().collect()
}

fn placed(root: &Path, marketplace: Option<&str>, report: &mut Report) -> Option<Found> {
    let name = root.file_name()?.to_string_lossy();
    if name.starts_with('.') {
        return None;
    }
    let checked = checked_name(&name).and_then(|name| match root.is_dir() {
        true => Ok(name),
        false => Err(Error::invalid("it is not a folder")),
    });
    let name = checked.inspect_err(|error| report.broken(root, "the plugin", error)).ok()?;
    Some(Found { keeper: Keeper::User, ..Found::at(root, name, marketplace, Value::Null) })
}

fn data_folder(all: &Path, found: &Found) -> PathBuf {
    all.join(found.id().replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-"))
}

fn of_claude_code(sources: &Sources, home: &Path, report: &mut Report) -> Vec<Found> {
    let Some(file) = json::existing(home, "plugins/installed_plugins.json") else { return Vec::new() };
    let listed = json::read(&file).unwrap_or_else(|error| {
        report.broken_guard(&file, "the list of plugins", error);
        Value::Null
    });
    let is_here = |install: &&Value| match text(install, "projectPath") {
        Some(project) => sources.cwd.as_ref().is_some_and(|cwd| cwd.starts_with(project)),
        None => true,
    };
    let (known, mut catalogues) = (marketplace::of_claude_code(home), HashMap::new());
    let mut all = Vec::new();
    for (id, installs) in json::pairs(key(&listed, "plugins")) {
        let here = json::list(installs).iter().filter(is_here);
        let Some(install) = here.max_by_key(|install| text(install, "projectPath")) else { continue };
        let (Some((name, market)), Some(root)) = (id.split_once('@'), text(install, "installPath")) else {
            report.broken(
                &file,
                format_args!("the plugin `{id}`"),
                "it has no marketplace or no `installPath`",
            );
            continue;
        };
        // Some plugins are defined by their entries alone.
        let open = || {
            let (path, what) = (known.get(market)?, format!("the marketplace `{market}`"));
            marketplace::Marketplace::open(path).map_err(|error| report.broken(path, what, error)).ok()
        };
        let catalogue: &Option<_> = catalogues.entry(market).or_insert_with(open);
        let entry = catalogue.as_ref().and_then(|it| it.plugins.iter().find(|listed| listed.name == name));
        let entry = entry.map(|listed| listed.entry.clone()).unwrap_or_default();
        let found = Found::at(&home.join(root), name, Some(market), entry);
        let version = found.version.clone().or_else(|| text(install, "version"));
        all.push(Found { keeper: Keeper::ClaudeCode, version, ..found });
    }
    all
}
