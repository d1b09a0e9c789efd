//! What the settings say of plugins. They can switch one that is installed, and install nothing.

use dshd_packages::Index;
use serde_json::Value;

use super::{
    Found, Keeper, has_manifest,
    json::{self, is_one_of, key},
    manifest, marketplace,
};
use crate::{
    report::Report,
    sources::{SettingsFile, Sources},
};

const SWITCHES: &str = "enabledPlugins";
const VALUES: &str = "pluginConfigs";
const MARKETPLACES: [&str; 2] = ["extraKnownMarketplaces", "additionalMarketplaces"];

/// Sets whether each plugin is on, and the values of its options.
pub fn apply(sources: &Sources, index: &Index, all: &mut [Found], report: &mut Report) {
    report.take(&[SWITCHES, VALUES]);
    report.take(&MARKETPLACES);
    for file in sources.settings.iter().filter(|file| !file.is_edit) {
        let is_ours = |name: &str| is_one_of(name, &[SWITCHES, VALUES]) || is_one_of(name, &MARKETPLACES);
        for (name, _) in file.keys.iter().filter(|(name, value)| is_ours(name) && !value.is_object()) {
            report.broken(
                &file.path,
                format_args!("the setting `{name}`"),
                "it must be an object, in `{` and `}`",
            );
        }
    }
    let (home, projects): (Vec<_>, Vec<_>) = sources.settings.iter().partition(|it| it.project.is_none());
    for file in home {
        switch(file, index, all, report);
        for (id, config) in entries(file, &[VALUES]) {
            let what = format!("the options of `{id}`");
            let Some(found) = all.iter_mut().find(|found| found.id() == *id) else {
                report.left_out(&file.path, what, "that plugin is not installed");
                continue;
            };
            let of_servers =
                json::pairs(key(config, "mcpServers")).flat_map(|(_, values)| json::pairs(values));
            let values = of_servers.chain(json::pairs(key(config, "options")));
            found.values.extend(values.map(|(name, value)| (name.clone(), value.clone())));
            report.honoured(&file.path, what);
        }
    }
    for found in all.iter_mut() {
        found.is_enabled = index.enabled.get(&found.id()).copied().unwrap_or(found.is_enabled);
        found.values.extend(index.options.get(&found.id()).cloned().unwrap_or_default());
    }
    for file in projects {
        switch(file, index, all, report);
        for (id, _) in entries(file, &[VALUES]).filter(|_| !file.is_edit) {
            let why = "a project cannot set them; run `dshd plugin config`";
            report.left_out(&file.path, format_args!("the options of `{id}`"), why);
        }
    }
    name_marketplaces(sources, index, report);
    for project in &sources.projects {
        for root in json::items(&project.join(".claude/skills")).iter().filter(|root| has_manifest(root)) {
            let name = root.file_name().unwrap_or_default().to_string_lossy();
            if !all.iter().any(|found| found.name == name) {
                let why = with_command("a project installs no plugin", "add", &root.to_string_lossy());
                report.left_out(root, format_args!("the plugin `{name}`"), why);
            }
        }
    }
}

fn switch(file: &SettingsFile, index: &Index, all: &mut [Found], report: &mut Report) {
    for (id, value) in entries(file, &[SWITCHES]) {
        let is_on = !matches!(value, Value::Bool(false) | Value::Null);
        let what = format!("switching {} `{id}`", if is_on { "on" } else { "off" });
        // The user may have added it here too. Then that is a choice of its own, unless a project says otherwise.
        let is_meant =
            |found: &Found| found.id() == *id && (file.project.is_some() || found.keeper != Keeper::Dshd);
        if is_on && !file.is_edit && !all.iter().any(|found| found.id() == *id) {
            report.left_out(&file.path, format_args!("the plugin `{id}`"), not_installed(id));
        }
        for found in all.iter_mut().filter(|found| is_meant(found) && found.is_enabled != is_on) {
            let has_hooks = || !manifest::read(found, &mut Report::default()).hooks.is_empty();
            if is_on && index.enabled.get(id) == Some(&false) {
                report.left_out(&file.path, &what, with_command("you have switched it off", "enable", id));
            } else if !file.is_trusted && (is_on || has_hooks()) {
                // Hooks may be guards, so to take them away is to allow something.
                report.untrusted(&file.path, &what);
            } else {
                found.is_enabled = is_on;
                report.honoured(&file.path, &what);
            }
        }
    }
}

fn name_marketplaces(sources: &Sources, index: &Index, report: &mut Report) {
    for file in sources.settings.iter().filter(|file| !file.is_edit) {
        for (name, config) in entries(file, &MARKETPLACES) {
            let what = format!("the marketplace `{name}`");
            let is_theirs = |home: &_| marketplace::of_claude_code(home).contains_key(name);
            if index.marketplaces.contains_key(name) || sources.home.as_deref().is_some_and(is_theirs) {
                report.honoured(&file.path, what);
                continue;
            }
            let base = file.project.as_ref().unwrap_or(&sources.user_home);
            let why = match marketplace::address(key(config, "source"), base) {
                Some(address) => with_command("it is not added", "marketplace add", &address),
                None => "dshd cannot add this kind; add each of its plugins with `dshd plugin add`".into(),
            };
            report.left_out(&file.path, what, why);
        }
    }
}

pub fn not_installed(id: &str) -> String {
    with_command("it is not installed", "add", id)
}

/// The word is a stranger's, and the user will paste the command into a shell.
fn with_command(cause: &str, verb: &str, word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.@/:".contains(c));
    let word = if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) };
    let guard = if word.trim_start_matches('\'').starts_with('-') { "-- " } else { "" };
    format!("{cause}; run `dshd plugin {verb} {guard}{word}`")
}

fn entries<'a>(file: &'a SettingsFile, keys: &'a [&str]) -> impl Iterator<Item = (&'a String, &'a Value)> {
    file.keys.iter().filter(|(key, _)| is_one_of(key, keys)).flat_map(|(_, table)| json::pairs(table))
}
