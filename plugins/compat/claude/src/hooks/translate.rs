//! Turns the hooks of the home, the packages and the project into two entries of the plugin `hooks`.

use std::path::{Path, PathBuf};

use dshd_sdk::api::{log::Permission, setup::PartStatus};
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{
    access::{home_logs, protect_scripts},
    config::{HooksFile, Owner, Source},
    event::Event,
    parse::{Finding, Parsed},
};
use crate::{
    report::Report,
    sources::{SettingsFile, Sources},
};

/// The entry for the home and the packages. The project has another, since its config may lift the sandbox.
pub const HOME_ENTRY: &str = "claude-hooks";
const PROJECT_ENTRY: &str = "workspace-hooks";
const OWN_FILE: &str = ".dshd/hooks.json";

const URLS: &str = "allowedHttpHookUrls";
const VARIABLES: &str = "httpHookAllowedEnvVars";
const DISABLE: &str = "disableAllHooks";
const MANAGED_ONLY: &str = "allowManagedHooksOnly";

const CONFINED: &str = "they run in the session's sandbox, so they reach no desktop, change only a copy of your \
    home, and in ~/.claude only the logs that exist; `plugins.claude.config.hooks_permission = \"full\"` lifts that";

/// One file's hooks.
struct Found {
    source: Source,
    parsed: Parsed,
    /// Why none of them runs.
    off: Option<&'static str>,
}

pub fn translate(sources: &Sources, report: &mut Report) {
    report.take(&["hooks", DISABLE, MANAGED_ONLY, URLS, VARIABLES]);
    report_settings(sources, report);
    let (mut home, mut project) = (Vec::<Source>::new(), Vec::new());
    for Found { mut source, parsed, off } in find(sources) {
        if let Some(why) = off {
            parsed.findings.iter().for_each(|finding| report.left_out(&source.file, &finding.what, why));
            continue;
        }
        add_findings(&source.file, &parsed, true, report);
        let is_confined = sources.config.hooks_permission != Some(Permission::Full);
        if source.project.is_none() && is_confined && !parsed.hooks.is_empty() {
            report.changed(&source.file, "the place where its hooks run", CONFINED);
        }
        if source.owner == Owner::Settings {
            source.protected = protect_scripts(sources, &source, &parsed, report);
        }
        if source.project.is_none() {
            source.protected.extend(home_logs(sources));
        }
        if source.project.is_some() {
            home.iter()
                .filter(|it| it.owner == Owner::Settings)
                .for_each(|it| drop_repeats(&mut source.hooks, &it.hooks));
        }
        // Tools wait for a broken guard because of the report, and prompts because of the entry.
        if !parsed.hooks.is_empty()
            || parsed.findings.iter().any(|it| it.guards.is_some_and(Event::is_of_prompt))
        {
            if source.project.is_some() { project.push(source) } else { home.push(source) }
        }
    }
    // The parent's entries listen as guards, and so run for its subagents too.
    if sources.is_subagent {
        return;
    }
    for (id, found, permission) in
        [(HOME_ENTRY, home, sources.config.hooks_permission), (PROJECT_ENTRY, project, None)]
    {
        if !found.is_empty() {
            let mut config = entry_config(sources, found);
            if let Some(permission) = permission {
                config["permission"] = json!(permission);
            }
            report.entry(id, "hooks", config);
        }
    }
}

/// Reports on the `hooks` of an agent's or a skill's front matter, which the caller has found trusted. Gives the
/// config of a `hooks` entry to mount where they apply, unless there is nothing to run. If a guard is broken,
/// that entry refuses all tools.
pub fn of_front_matter(
    sources: &Sources,
    report: &mut Report,
    (file, owner): (&Path, Owner),
    hooks: &Value,
    variables: &IndexMap<String, String>,
) -> Option<Value> {
    let is_of_project = sources.projects.iter().any(|project| file.starts_with(project));
    let mut source = Source {
        file: file.into(),
        owner,
        hooks: hooks.clone(),
        variables: variables.clone(),
        project: sources.project_dir().filter(|_| is_of_project).map(Into::into),
        protected: Vec::new(),
    };
    let parsed = Parsed::of(source.clone());
    if let Some(why) = disabled(sources, is_of_project) {
        parsed.findings.iter().for_each(|finding| report.left_out(file, &finding.what, why));
        return None;
    }
    add_findings(file, &parsed, false, report);
    // Only a translator's report reaches the session's sandbox, and a skill's is none.
    if owner == Owner::Agent {
        source.protected = protect_scripts(sources, &source, &parsed, report);
    }
    if !is_of_project {
        source.protected.extend(home_logs(sources));
    }
    let is_needed =
        !parsed.hooks.is_empty() || parsed.findings.iter().any(|finding| finding.guards.is_some());
    is_needed.then(|| entry_config(sources, vec![source]))
}

fn entry_config(sources: &Sources, found: Vec<Source>) -> Value {
    let mut config = json!({"sources": found});
    for (key, setting) in [("http_urls", URLS), ("http_variables", VARIABLES)] {
        if let Some(list) = allow_list(sources, setting) {
            config[key] = list.into();
        }
    }
    config
}

fn add_findings(file: &Path, parsed: &Parsed, blocks_session: bool, report: &mut Report) {
    for Finding { what, status, reason, guards } in &parsed.findings {
        match status {
            PartStatus::Honoured => report.honoured(file, what),
            PartStatus::Changed => report.changed(file, what, reason),
            PartStatus::LeftOut => report.left_out(file, what, reason),
            PartStatus::Broken if guards.is_some() && blocks_session => {
                report.broken_guard(file, what, reason)
            }
            PartStatus::Broken => report.broken(file, what, reason),
        }
    }
}

fn find(sources: &Sources) -> Vec<Found> {
    const UNTRUSTED: &str = "it is not trusted; run `dshd trust`";
    let of_file = |path: &Path, project: Option<PathBuf>, read: Result<HooksFile, _>, off| {
        let mut source = Source { file: path.into(), owner: Owner::Settings, project, ..Source::default() };
        let parsed = match read {
            Ok(file) => {
                source.hooks = file.hooks.clone();
                file.parse(source.clone())
            }
            Err(fault) => HooksFile::unreadable(fault),
        };
        Found { source, parsed, off }
    };
    let mut found: Vec<Found> = Vec::new();
    let mut add = |mut one: Found| {
        // Of an edit that is not trusted yet, only what is new is named.
        if let Some(trusted) = found.iter().find(|other| other.source.file == one.source.file) {
            one.parsed.findings.retain(|new| trusted.parsed.findings.iter().all(|old| old.what != new.what));
        }
        found.push(one);
    };
    for file in &sources.settings {
        // `keys` has lost the first hooks of an event that is written twice.
        let read = HooksFile::read(&file.read_from).or_else(|_| Ok(HooksFile::of(setting(file, "hooks"))));
        let off = if file.is_trusted { disabled(sources, file.project.is_some()) } else { Some(UNTRUSTED) };
        add(of_file(&file.path, file.project.clone(), read, off));
    }
    if let Some(project) = sources.project_dir() {
        let path = project.join(OWN_FILE);
        let copy = sources.trusted_copy(&path).filter(|copy| copy.exists());
        for (from, is_trusted) in
            copy.iter().map(|copy| (copy, true)).chain(path.exists().then_some((&path, false)))
        {
            let read = HooksFile::read(from);
            let is_disabled = read.as_ref().is_ok_and(|file| file.is_disabled == Some(true));
            let off =
                if is_trusted { is_disabled.then_some("`disableAllHooks` is set") } else { Some(UNTRUSTED) };
            add(of_file(&path, Some(project.into()), read, off));
        }
    }
    for package in &sources.packages {
        for (file, hooks) in &package.hooks {
            let (file, hooks, mut variables) = (file.clone(), hooks.clone(), package.variables.clone());
            variables.extend(package.secrets.clone());
            let source = Source { file, hooks, variables, owner: Owner::Plugin, ..Source::default() };
            found.push(Found { parsed: Parsed::of(source.clone()), source, off: disabled(sources, false) });
        }
    }
    found
}

fn setting<'a>(file: &'a SettingsFile, name: &str) -> Option<&'a Value> {
    file.keys.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}

/// A project decides on its own hooks only, since it may not lift the user's guards.
fn disabled(sources: &Sources, is_of_project: bool) -> Option<&'static str> {
    let mut files =
        sources.settings.iter().rev().filter(|it| it.is_trusted && (is_of_project || it.project.is_none()));
    files.find_map(|file| setting(file, DISABLE)?.as_bool())?.then_some("`disableAllHooks` is set")
}

/// The lists add up. One that is not trusted may restrict, and may not add to a trusted one.
fn allow_list(sources: &Sources, name: &str) -> Option<Vec<Value>> {
    [true, false].into_iter().find_map(|is_trusted| {
        let files = sources.settings.iter().filter(|file| file.is_trusted == is_trusted);
        let lists: Vec<_> = files.filter_map(|file| setting(file, name)).filter(|it| !it.is_null()).collect();
        let items = lists.iter().filter_map(|list| list.as_array()).flatten().filter(|item| item.is_string());
        (!lists.is_empty()).then(|| items.cloned().collect())
    })
}

fn report_settings(sources: &Sources, report: &mut Report) {
    for file in sources.settings.iter().filter(|file| !file.is_edit) {
        for name in [DISABLE, MANAGED_ONLY, URLS, VARIABLES] {
            let Some(value) = setting(file, name).filter(|value| !value.is_null()) else { continue };
            let (path, what) = (&file.path, format!("the setting `{name}`"));
            let is_list = value.as_array().is_some_and(|items| items.iter().all(Value::is_string));
            match name {
                MANAGED_ONLY => {
                    report.left_out(path, what, "it counts only in managed settings, as in Claude Code")
                }
                DISABLE if !value.is_boolean() => report.broken(path, what, "it must be true or false"),
                DISABLE if !file.is_trusted => report.untrusted(path, what),
                DISABLE if file.project.is_some() => {
                    report.changed(path, what, "it holds for the project's hooks only")
                }
                URLS | VARIABLES if !is_list => {
                    report.broken(path, what, "it must be a list of strings; all else allows nothing")
                }
                _ => report.honoured(path, what),
            }
        }
    }
}

/// A hook that the home has too runs only there.
fn drop_repeats(hooks: &mut Value, of_home: &Value) {
    for (event, groups) in hooks.as_object_mut().into_iter().flatten() {
        for group in groups.as_array_mut().into_iter().flatten() {
            let alike = of_home[event]
                .as_array()
                .into_iter()
                .flatten()
                .filter(|it| it["matcher"] == group["matcher"]);
            let known: Vec<_> = alike.filter_map(|it| it["hooks"].as_array()).flatten().collect();
            if let Some(Value::Array(own)) = group.get_mut("hooks") {
                own.retain(|hook| !known.contains(&hook));
            }
        }
    }
}
