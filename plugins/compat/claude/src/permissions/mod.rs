//! The settings `permissions`, `sandbox` and `env`, and the rules such as `Bash(git *)` that other files use too.

mod bash;
mod directories;
mod env;
mod lists;
mod modes;
mod paths;
mod protect;
mod rule;
mod sandbox;
#[cfg(test)]
mod tests;

use std::{collections::HashSet, path::Path};

use dshd_matching::Rule;
pub use protect::protect;
pub use rule::{Purpose, Translated, for_workflows, split, translate};
use serde_json::{Value, json};

use crate::{
    report::Report,
    sources::{SettingsFile, Sources},
};

/// A key that dshd does not know, and that has one of these, was meant to restrict.
const RESTRICTING_WORDS: [&str; 5] = ["deny", "denied", "disallow", "block", "forbid"];

/// What the files add up to, and what is made of them only once all are read.
struct Settings<'a> {
    sources: &'a Sources,
    report: &'a mut Report,
    deny: Vec<Rule>,
    ask: Vec<Rule>,
    allow: Vec<Rule>,
    /// The trusted `allow` rules as they are written, each with its file.
    allowed: Vec<(&'a SettingsFile, String)>,
    /// The trusted `additionalDirectories`.
    directories: Vec<String>,
}

/// One key of an object in a settings file.
struct Key<'a> {
    file: &'a SettingsFile,
    /// As it is written, from the top: `sandbox.network.allowedDomains`.
    name: String,
    value: &'a Value,
}

pub fn translate_settings(sources: &Sources, report: &mut Report) {
    report.take(&["permissions", "ignorePatterns", "sandbox", "env"]);
    let (deny, ask, allow, allowed, directories) = Default::default();
    let mut settings = Settings { sources, report, deny, ask, allow, allowed, directories };
    let mut modes = Vec::new();
    for key in settings.keys_of("permissions") {
        match &*key.lower() {
            "permissions.deny" => settings.restrict(&key, Purpose::Deny),
            "permissions.ask" => settings.restrict(&key, Purpose::Ask),
            "permissions.allow" => settings.allow(&key),
            "permissions.additionaldirectories" => settings.add_directories(&key),
            _ if key.value.is_array() && key.may_restrict() => settings.misspelt(&key),
            _ => modes.push(key),
        }
    }
    for file in &sources.settings {
        if let Some(value) = file.keys.get("ignorePatterns") {
            settings.ignore(&Key { file, name: "ignorePatterns".into(), value });
        }
    }
    settings.set_modes(&modes);
    settings.confine();
    settings.protect_own_files();
    let Settings { deny, ask, allow, .. } = settings;
    if !sources.is_subagent && [&deny, &ask, &allow].iter().any(|rules| !rules.is_empty()) {
        report.entry("claude-permissions", "rules", json!({"deny": deny, "ask": ask, "allow": allow}));
    }
    env::translate(sources, report);
}

impl<'a> Settings<'a> {
    /// Those of that setting in each file.
    fn keys_of(&mut self, setting: &str) -> Vec<Key<'a>> {
        let files = self.sources.settings.iter();
        let top =
            files.filter_map(|file| Some(Key { file, name: setting.into(), value: file.keys.get(setting)? }));
        top.collect::<Vec<_>>().iter().flat_map(|key| self.keys_in(key)).collect()
    }

    fn keys_in(&mut self, outer: &Key<'a>) -> Vec<Key<'a>> {
        let is_empty = outer.value.is_null() || outer.value.as_array().is_some_and(Vec::is_empty);
        if !outer.value.is_object() && !is_empty {
            self.report.broken_guard(
                &outer.file.path,
                outer.what(),
                format_args!("`{}` must be an object", outer.name),
            );
        }
        let is_comment = |name: &str| name.starts_with(['$', '_', '/']) || name == "comment";
        let keys = outer
            .value
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, it)| !is_comment(name) && !it.is_null());
        keys.map(|(name, value)| Key { file: outer.file, name: format!("{}.{name}", outer.name), value })
            .collect()
    }

    /// The strings of a list. One string counts as a list of one.
    fn strings(&mut self, key: &Key<'a>, is_guard: bool) -> Vec<&'a str> {
        let items = key.value.as_array().map_or(std::slice::from_ref(key.value), Vec::as_slice);
        if let Some(other) = items.iter().find(|item| !item.is_string() && !item.is_null()) {
            let report_as = if is_guard { Report::broken_guard } else { Report::broken };
            report_as(
                self.report,
                &key.file.path,
                key.what(),
                format!("`{}` takes strings, and not {other}", key.name),
            );
        }
        items.iter().filter_map(Value::as_str).collect()
    }

    fn misspelt(&mut self, key: &Key) {
        let cause = format!("there is no setting `{}`", key.name);
        match key.value.as_array().is_some_and(Vec::is_empty) {
            true => self.report.left_out(&key.file.path, key.what(), cause),
            false => self.report.broken_guard(&key.file.path, key.what(), cause),
        }
    }

    /// Whether the file's trusted version has that too, and so has been reported.
    fn is_known(&self, key: &Key, item: Option<&str>) -> bool {
        self.as_trusted(key) == Some(key.value)
            || item.is_some_and(|item| self.known_items(key).contains(item))
    }

    fn known_items(&self, key: &Key) -> HashSet<&'a str> {
        self.as_trusted(key)
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .collect()
    }

    /// For a key of a file that has been edited since it was trusted, the value that it had then.
    fn as_trusted(&self, key: &Key) -> Option<&'a Value> {
        let mut files = self.sources.settings.iter().filter(|_| key.file.is_edit);
        let trusted = files.find(|file| file.is_trusted && file.path == key.file.path)?;
        let (top, inner) = key.name.split_once('.').unwrap_or((&key.name, ""));
        inner.split_terminator('.').try_fold(trusted.keys.get(top)?, |outer, name| outer.get(name))
    }

    /// Where a `/path` of its rules starts.
    fn root(&self, file: &'a SettingsFile) -> Option<&'a Path> {
        match &file.project {
            Some(_) if file.path.to_string_lossy().to_lowercase().ends_with(".local.json") => None,
            Some(project) => Some(project),
            None => file.path.parent(),
        }
    }
}

impl Key<'_> {
    fn lower(&self) -> String {
        self.name.to_lowercase()
    }

    fn what(&self) -> String {
        format!("the setting `{}`", self.name)
    }

    fn may_restrict(&self) -> bool {
        RESTRICTING_WORDS
            .iter()
            .any(|word| self.lower().rsplit('.').next().is_some_and(|it| it.contains(word)))
    }

    /// People also write `"true"`, and `true` for `"disable"`.
    fn is_on(&self) -> bool {
        *self.value == true
            || self.value.as_str().is_some_and(|it| ["true", "disable"].contains(&&*it.to_lowercase()))
    }

    fn is_off(&self) -> bool {
        *self.value == false || self.value.as_str().is_some_and(|it| it.eq_ignore_ascii_case("false"))
    }
}
