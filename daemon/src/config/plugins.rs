//! Finding plugins, and learning their manifests.

use std::{
    fs,
    path::{Path, PathBuf},
};

use dshd_protocol::{
    Code, Context, Error, Result, did_you_mean,
    home::expand_tilde,
    limits,
    manifest::{Listener, Manifest},
    saved, schema_of,
};
use serde::Deserialize;
use serde_json::Value;
use wildmatch::WildMatch;

use super::{
    files::{Fingerprints, Watches, is_code},
    guards,
    manifests::{self, Inspection, MANIFEST, Plugin, Probes},
    node::{self, Node},
};
use crate::{
    kernel::{Launch, Presence, is_name, too_many_listeners},
    setup::Setup,
};

pub fn launcher_for(setup: &Setup, plugin: &Path) -> Option<&'static str> {
    let fits = |pattern: &str, path: &Path| {
        path.file_name()
            .and_then(|name| name.to_str())
            .is_some_and(|name| WildMatch::new(pattern).matches(name))
    };
    let inside: Vec<_> =
        fs::read_dir(plugin).into_iter().flatten().flatten().map(|item| item.path()).collect();
    let found = setup.shipped.launchers.iter().find(|launcher| {
        fits(launcher.file, plugin)
            || launcher.markers.iter().any(|marker| inside.iter().any(|file| fits(marker, file)))
    });
    found.map(|launcher| launcher.role)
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
    pub probes: Probes,
}

impl Inspector {
    pub fn inspect(&mut self, path: &Path, inspection: &Inspection, watches: &mut Watches) -> Plugin {
        let described = describe(inspection.setup, path);
        let unfinished = match &described {
            Err(error) if error.code == Code::CONFLICT => Some(path.join(MANIFEST)),
            Err(_) => Some(path.to_owned()).filter(|path| saved::is_unfinished(path)),
            Ok(_) => None,
        };
        let (manifest, mut launch, problem) = match described {
            Ok((manifest, launch)) => (manifest, launch, None),
            Err(error) => (Manifest::default(), Launch::default(), Some(error.message)),
        };
        launch.wrapper = inspection.wrapper.to_vec();
        // A script outside the folder, or a program in an ignored part of it, is the plugin's code too.
        let scripts = launch.arguments.iter().map(|argument| launch.dir.join(argument));
        let is_script = |path: &PathBuf| is_code(path) && path.is_file();
        let program = launch.program.clone().filter(|program| program.is_absolute());
        let programs: Vec<PathBuf> = program.into_iter().chain(scripts.filter(is_script)).collect();
        let (fingerprint, unfinished_code) = self.fingerprints.of(path, &programs, watches);
        let mut plugin = Plugin { manifest, launch, fingerprint, problem, presence: Presence::Found };
        // Half of a program may run, and lack its guard.
        if let Some((file, timeout)) = unfinished.or(unfinished_code).zip(inspection.timeout) {
            if watches.saves.waits_for(&file, timeout) {
                plugin.presence = Presence::Awaited;
            }
            plugin.problem = Some(format!("{} is still being written", file.display()));
        }
        let inspection =
            &Inspection { timeout: inspection.timeout.filter(|_| plugin.problem.is_none()), ..*inspection };
        let prints_manifest = plugin.manifest.introspect;
        if prints_manifest {
            match self.probes.complete(path, &mut plugin, inspection).context(path.display()) {
                Ok(true) => {}
                Ok(false) => {
                    plugin.presence = Presence::Awaited;
                    plugin.problem = Some("waiting for its answer to `--manifest`".to_owned());
                }
                Err(error) => plugin.problem = Some(error.message),
            }
        }
        if plugin.manifest.name.is_empty() {
            plugin.manifest.name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        }
        if !prints_manifest && inspection.wrapper.is_empty() {
            manifests::keep_guards(path, &mut plugin, inspection.setup);
        }
        plugin.problem = plugin
            .problem
            .or_else(|| check(&plugin.manifest).context(path.display()).err().map(|e| e.message));
        let is_broken = plugin.problem.is_some() && plugin.presence != Presence::Awaited;
        if is_broken && inspection.wrapper.is_empty() && !plugin.manifest.listens.iter().any(|it| it.guard) {
            plugin.manifest.listens.extend(guards::presumed(path));
        }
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
        && let Some(text) = node::read(&file, saved::try_open)?
    {
        let manifest = parse(&file.to_string_lossy(), &text)?;
        let Some((program, arguments)) = manifest.command.split_first() else {
            bail!(FAILED, r#"{}: it needs a `command`, such as ["python3", "main.py"]"#, file.display());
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
    match launcher_for(setup, path) {
        Some(role) => launch.arguments = vec![role.to_owned(), path.to_string_lossy().into_owned()],
        None if found.is_file() => launch.program = Some(path.to_owned()),
        None => bail!(FAILED, "{} has no {MANIFEST}", path.display()),
    }
    Ok((Manifest { introspect: true, ..Manifest::default() }, launch))
}

/// Unknown keys are for later releases, unless they look like mistakes: `gaurd` must not pass for one.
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
            bail!(FAILED, "{}: a manifest has no key `{key}`{hint}", node.origin);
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
