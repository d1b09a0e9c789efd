//! Finding plugins, and learning their manifests.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::Duration,
};

use dshd_protocol::{
    Context, Error, Result, did_you_mean,
    home::expand_tilde,
    limits,
    manifest::{Listener, Manifest},
    schema_of,
};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;
use wildmatch::WildMatch;

use super::{
    files::{Fingerprints, Watches, is_code, is_ignored},
    inquiries::Inquiries,
    node::{self, Node},
};
use crate::{
    Setup,
    kernel::{Launch, Presence, is_name, too_many_listeners},
};

pub const MANIFEST: &str = "plugin.toml";

/// What is known of a plugin. With a problem, that may be its last good manifest or none.
#[derive(Default)]
pub struct Plugin {
    pub manifest: Manifest,
    pub launch: Launch,
    pub fingerprint: String,
    pub problem: Option<String>,
    pub presence: Presence,
}

/// The plugins in the home's `plugins` folder, by name.
pub fn installed(setup: &Setup, watches: &mut Watches) -> IndexMap<String, PathBuf> {
    let dir = setup.home.join("plugins");
    let mut found = IndexMap::new();
    if setup.safe_mode {
        return found;
    }
    watches.dir(&dir);
    let mut paths: Vec<PathBuf> =
        fs::read_dir(dir).into_iter().flatten().flatten().map(|item| item.path()).collect();
    paths.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    for path in paths.into_iter().filter(|path| !is_ignored(path)) {
        let is_aside = [".d.", ".test."]
            .iter()
            .any(|part| path.file_name().is_some_and(|n| n.to_string_lossy().contains(part)));
        let name = match fs::metadata(&path) {
            Ok(file) if file.is_file() => {
                let is_manifest = path.extension().is_some_and(|extension| extension == "json");
                let runs = file.mode() & 0o111 != 0 || launcher_for(setup, &path).is_some();
                path.file_stem().filter(|_| runs && !is_aside && !is_manifest)
            }
            _ => path.file_name(),
        };
        if let Some(name) = name.and_then(|name| name.to_str()) {
            found.entry(name.to_owned()).or_insert(path.clone());
        }
    }
    found
}

fn launcher_for(setup: &Setup, file: &Path) -> Option<&'static str> {
    let name = file.file_name()?.to_str()?;
    setup
        .shipped
        .launchers
        .iter()
        .find(|(pattern, _)| WildMatch::new(pattern).matches(name))
        .map(|(_, role)| *role)
}

pub fn built_in(setup: &Setup, name: &str) -> Option<Plugin> {
    let manifest = setup.shipped.plugins.iter().find(|manifest| manifest.name == name)?.clone();
    let launch = Launch {
        arguments: manifest.command.clone(),
        dir: setup.home.path().to_owned(),
        leads_itself: true,
        ..Launch::default()
    };
    Some(Plugin { manifest, launch, ..Plugin::default() })
}

/// Reads plugins from their files, and remembers what is slow to learn.
#[derive(Default)]
pub struct Inspector {
    fingerprints: Fingerprints,
    pub inquiries: Inquiries,
}

/// The terms on which a plugin is inspected.
pub struct Terms<'a> {
    pub setup: &'a Setup,
    pub wrapper: &'a [String],
    /// How long its program may take to print its manifest. With none, it is not run.
    pub patience: Option<Duration>,
}

impl Inspector {
    pub fn inspect(&mut self, path: &Path, terms: &Terms, watches: &mut Watches) -> Plugin {
        let (manifest, mut launch, problem) = match describe(terms.setup, path) {
            Ok((manifest, launch)) => (manifest, launch, None),
            Err(error) => (Manifest::default(), Launch::default(), Some(error.message)),
        };
        launch.wrapper = terms.wrapper.to_vec();
        // A script outside the folder, or a program in an ignored part of it, is the plugin's code too.
        let scripts = launch.arguments.iter().map(|argument| launch.dir.join(argument));
        let is_script = |path: &PathBuf| is_code(path) && path.is_file();
        let program = launch.program.clone().filter(|program| program.is_absolute());
        let programs: Vec<PathBuf> = program.into_iter().chain(scripts.filter(is_script)).collect();
        let fingerprint = self.fingerprints.of(path, &programs, watches);
        let mut plugin = Plugin { manifest, launch, fingerprint, problem, presence: Presence::Found };
        if plugin.manifest.introspect {
            match self.inquiries.complete(path, &mut plugin, terms).context(path.display()) {
                Ok(true) => {}
                Ok(false) => {
                    plugin.presence = Presence::Awaited;
                    plugin.problem = Some("it has not yet answered `--manifest`".to_owned());
                }
                Err(error) => plugin.problem = Some(error.message),
            }
        }
        if plugin.manifest.name.is_empty() {
            plugin.manifest.name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        }
        plugin.problem = plugin
            .problem
            .or_else(|| check(&plugin.manifest).context(path.display()).err().map(|e| e.message));
        plugin
    }
}

/// The manifest as far as it is written down, and the way to run the plugin.
fn describe(setup: &Setup, path: &Path) -> Result<(Manifest, Launch)> {
    let found = fs::metadata(path).context(path.display())?;
    let dir = if found.is_dir() { path } else { path.parent().unwrap_or(path) };
    let mut launch = Launch { dir: dir.to_owned(), ..Launch::default() };
    let file = path.join(MANIFEST);
    if found.is_dir()
        && let Some(text) = node::read(&file)?
    {
        let manifest = parse(&file.to_string_lossy(), &text)?;
        let Some((program, arguments)) = manifest.command.split_first() else {
            return Err(Error::failed(format!(
                r#"{}: it needs a `command`, such as ["python3", "main.py"]"#,
                file.display()
            )));
        };
        let is_path = program.contains('/') || dir.join(program).is_file();
        launch.program = Some(if is_path {
            dir.join(expand_tilde(program.as_ref())).components().collect()
        } else {
            program.into()
        });
        launch.arguments = arguments.to_vec();
        return Ok((manifest, launch));
    }
    let inside = fs::read_dir(path).into_iter().flatten().flatten().map(|item| item.path());
    match [path.to_owned()].into_iter().chain(inside).find_map(|file| launcher_for(setup, &file)) {
        Some(role) => launch.arguments = vec![role.to_owned(), path.to_string_lossy().into_owned()],
        None if found.is_file() => launch.program = Some(path.to_owned()),
        None => return Err(Error::failed(format!("{} has no {MANIFEST}", path.display()))),
    }
    Ok((Manifest { introspect: true, ..Manifest::default() }, launch))
}

/// Unknown keys are for later releases, unless they look like slips: `gaurd` must not pass for one.
fn parse(file: &str, text: &str) -> Result<Manifest> {
    let keys = |schema: Value| {
        schema["properties"].as_object().into_iter().flatten().map(|(key, _)| key.clone()).collect()
    };
    static KEYS: std::sync::OnceLock<(Vec<String>, Vec<String>)> = std::sync::OnceLock::new();
    let (known, of_listener) =
        KEYS.get_or_init(|| (keys(schema_of::<Manifest>()), keys(schema_of::<Listener>())));

    let table = Node::parse(file, text)?;
    let top = table.children.iter().map(|(key, node)| (key, node, known));
    let listeners = table.children.get("listens").into_iter().flat_map(|node| {
        let listeners = node.value.iter().filter_map(Value::as_array).flatten().filter_map(Value::as_object);
        listeners.flat_map(|listener| listener.keys()).map(move |key| (key, node, of_listener))
    });
    for (key, node, known) in top.chain(listeners).filter(|(key, _, known)| !known.contains(key)) {
        let hint = did_you_mean(key, known);
        if !hint.is_empty() {
            return Err(Error::failed(format!("{}: a manifest has no key `{key}`{hint}", node.origin)));
        }
    }
    serde_json::from_value(table.to_json()).map_err(|error| {
        let alone = |(key, node): &(&String, &Node)| {
            Manifest::deserialize(serde_json::json!({ *key: node.to_json() })).is_err()
        };
        match table.children.iter().find(alone) {
            Some((key, node)) => Error::failed(format!("{}: `{key}`: {error}", node.origin)),
            None => Error::failed(format!("{file}: {error}")),
        }
    })
}

fn check(manifest: &Manifest) -> Result<()> {
    let mut events: Vec<&str> = manifest.listens.iter().map(|listener| listener.event.as_str()).collect();
    events.sort_unstable();
    if let Some(same) = events.chunk_by(PartialEq::eq).find(|same| same.len() > limits::LISTENERS) {
        return Err(too_many_listeners(same[0]));
    }
    let services = manifest.provides.iter().chain(&manifest.inject).chain(&manifest.optional);
    match services.into_iter().find(|name| !is_name(name) || name.contains(['.', ' '])) {
        Some(name) => Err(Error::failed(format!(
            "`{name}` cannot be a service's name; use letters, digits, `-` and `_`"
        ))),
        None => Ok(()),
    }
}
