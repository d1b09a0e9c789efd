//! What is only text for the model: instructions, skills, an output style, and settings that say how to write.

use std::{
    fs,
    path::{Path, PathBuf},
};

use dshd_sdk::{api::setup::SkillSource, wire};
use serde_json::{Value, json};

use crate::{
    report::Report,
    settings::in_any_case,
    sources::{SettingsFile, Sources, git_root},
};

const MAX_STYLE_BYTES: u64 = 64 << 10;

/// What a `.claude` folder may have that dshd does not read, and why.
const UNREAD: [(&str, &str); 3] = [
    ("workflows", "dshd's `workflow` tool has a language of its own"),
    ("keybindings.json", "it is for Claude Code's own screen"),
    ("loop.md", "dshd has nothing like it"),
];

pub fn translate(sources: &Sources, report: &mut Report) {
    add_files(sources, report);
    for folder in sources.home.iter().cloned().chain(sources.projects.iter().map(|dir| dir.join(".claude"))) {
        for (name, why) in UNREAD.iter().filter(|(name, _)| folder.join(name).exists()) {
            report.left_out(&folder.join(name), "all of it", why);
        }
    }
    if sources.settings.iter().any(|file| file.keys.contains_key("outputStyle")) {
        for project in &sources.projects {
            style_files(&project.join(".claude")).iter().for_each(|file| report.needs_trust(project, file));
        }
    }
    report.take(&["outputStyle", "language", "attribution", "includeCoAuthoredBy"]);
    let mut texts = Vec::new();
    if let Some((file, Value::String(name))) = setting(sources, "outputStyle", Value::is_string, report) {
        texts.extend(output_style(sources, file, name, report));
    }
    if let Some((file, Value::String(language))) = setting(sources, "language", Value::is_string, report) {
        report.honoured(&file.path, "the setting `language`");
        texts.push(format!("Write to the user in this language: {language}"));
    }
    let is_attribution = |value: &Value| value.is_object() || value.is_boolean();
    if let Some((file, value)) = setting(sources, "attribution", is_attribution, report) {
        report.honoured(&file.path, "the setting `attribution`");
        for (key, place) in [("commit", "commit message"), ("pr", "pull request's description")] {
            let ending = value[key].as_str().filter(|text| !text.trim().is_empty());
            texts.extend(ending.map(|text| format!("End each {place} that you write with this:\n{text}")));
        }
    }
    match setting(sources, "includeCoAuthoredBy", Value::is_boolean, report) {
        Some((file, Value::Bool(false))) => report.honoured(&file.path, "the setting `includeCoAuthoredBy`"),
        Some((file, _)) => {
            report.left_out(
                &file.path,
                "the setting `includeCoAuthoredBy`",
                "dshd signs nothing; use `attribution`",
            );
        }
        None => {}
    }
    if !texts.is_empty() && !sources.is_subagent {
        report.entry("claude-style", "persona", json!({"text": texts.join("\n\n")}));
    }
}

/// `instructions` and `skills` read these themselves, as they do a project's.
fn add_files(sources: &Sources, report: &mut Report) {
    if let Some(home) = &sources.home {
        let existing =
            |name: &str| Some(in_any_case(home, name)).filter(|path| path.symlink_metadata().is_ok());
        let additions = report.additions();
        additions.instructions.extend(["CLAUDE.md", "rules"].into_iter().filter_map(existing));
        for (name, is_commands) in [("skills", false), ("commands", true)] {
            let source = |path| SkillSource { path, is_commands, ..SkillSource::default() };
            additions.skills.extend(existing(name).map(source));
        }
        add_memory(sources, home, report);
    }
    for package in &sources.packages {
        let skills = package.skills.iter().map(|path| (path, false));
        let all = skills.chain(package.commands.iter().map(|path| (path, true)));
        report.additions().skills.extend(all.map(|(path, is_commands)| SkillSource {
            path: path.clone(),
            is_commands,
            namespace: Some(package.name.clone()),
            variables: package.variables.clone(),
        }));
    }
}

fn add_memory(sources: &Sources, home: &Path, report: &mut Report) {
    const ENABLED: &str = "autoMemoryEnabled";
    const DIRECTORY: &str = "autoMemoryDirectory";
    report.take(&[ENABLED, DIRECTORY]);
    let (mut is_enabled, mut folder) = (true, sources.cwd.as_deref().map(|cwd| memory_folder(home, cwd)));
    for file in &sources.settings {
        for (key, value) in
            [ENABLED, DIRECTORY].into_iter().filter_map(|key| Some((key, file.keys.get(key)?)))
        {
            let what = format!("the setting `{key}`");
            match (key, value) {
                (ENABLED, Value::Bool(true)) if !file.is_trusted && !is_enabled => {
                    report.untrusted(&file.path, what)
                }
                (ENABLED, Value::Bool(value)) => {
                    is_enabled = *value;
                    report.honoured(&file.path, what);
                }
                // The notes are read outside the sandbox.
                (DIRECTORY, Value::String(_)) if file.project.is_some() => {
                    report.left_out(&file.path, what, "it counts only in the home's settings");
                }
                (DIRECTORY, Value::String(path)) if path.starts_with('/') || path.starts_with("~/") => {
                    folder = Some(sources.user_home.join(path.strip_prefix("~/").unwrap_or(path)));
                    report.honoured(&file.path, what);
                }
                _ => report.broken(&file.path, what, format_args!("it cannot be {value}")),
            }
        }
    }
    if let Some(notes) =
        folder.map(|folder| folder.join("MEMORY.md")).filter(|notes| is_enabled && notes.is_file())
    {
        report.changed(&notes, "Claude Code's notes on this project", "dshd reads them, and adds none");
        report.additions().instructions.push(notes);
    }
}

/// It is named after the root of the repository.
fn memory_folder(home: &Path, cwd: &Path) -> PathBuf {
    let root = git_root(cwd);
    let name = root.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    home.join("projects").join(name).join("memory")
}

/// The value that holds: that of the last trusted file that has a right one. The others are reported.
fn setting<'a>(
    sources: &'a Sources,
    key: &str,
    is_right: fn(&Value) -> bool,
    report: &mut Report,
) -> Option<(&'a SettingsFile, &'a Value)> {
    let (what, mut found) = (format!("the setting `{key}`"), None::<(&SettingsFile, &Value)>);
    for file in sources.settings.iter().rev().filter(|file| !file.is_edit) {
        match (file.keys.get(key), found) {
            (None | Some(Value::Null), _) => {}
            (Some(value), _) if !is_right(value) => {
                report.broken(&file.path, &what, format_args!("it cannot be {value}"))
            }
            _ if !file.is_trusted => report.untrusted(&file.path, &what),
            (_, Some((later, _))) => {
                report.changed(
                    &file.path,
                    &what,
                    format_args!("{} sets it too, and wins", later.path.display()),
                );
            }
            (Some(value), None) => found = Some((file, value)),
        }
    }
    found
}

#[wire]
#[derive(Default)]
struct StyleFront {
    name: Option<String>,
}

fn output_style(sources: &Sources, file: &SettingsFile, name: &str, report: &mut Report) -> Option<String> {
    let what = format!("the output style `{name}`");
    if name.eq_ignore_ascii_case("default") {
        report.honoured(&file.path, what);
        return None;
    }
    let of_projects = sources.projects.iter().map(|dir| (dir.join(".claude"), Some(dir)));
    let others = sources.home.iter().chain(sources.packages.iter().map(|package| &package.root));
    for (folder, project) in of_projects.chain(others.map(|folder| (folder.clone(), None))) {
        for path in style_files(&folder) {
            let Ok(bytes) = fs::read(&path) else { continue };
            let parsed = dshd_front_matter::parse::<StyleFront>(&bytes);
            let given = parsed.as_ref().ok().and_then(|it| it.front.as_ref()?.name.clone());
            let stem = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            let short = name.rsplit(':').next().unwrap_or(name);
            if !given.into_iter().chain([stem]).any(|its| its.eq_ignore_ascii_case(short)) {
                continue;
            }
            match parsed {
                Err(error) => report.broken(&path, what, error),
                // It is read outside the sandbox, and may be a link to anything.
                Ok(_) if project.is_some() && !sources.is_trusted(&path, &bytes) => {
                    report.untrusted(&path, what)
                }
                Ok(style) => {
                    report.changed(&path, what, "it is added to dshd's prompt, and replaces none of it");
                    return Some(style.body);
                }
            }
            return None;
        }
    }
    report.left_out(
        &file.path,
        what,
        "no file in `output-styles` has it, and Claude Code's own styles are not here",
    );
    None
}

fn style_files(folder: &Path) -> Vec<PathBuf> {
    let items = fs::read_dir(folder.join("output-styles")).into_iter().flatten().flatten();
    let is_style = |path: &PathBuf| {
        path.extension().is_some_and(|it| it.eq_ignore_ascii_case("md"))
            && path.metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_STYLE_BYTES)
    };
    let mut files: Vec<_> = items.map(|item| item.path()).filter(is_style).collect();
    files.sort();
    files
}
