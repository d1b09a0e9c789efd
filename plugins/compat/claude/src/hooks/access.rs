//! The files of hooks that the agent may not change, and those that the hooks may.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

use super::{
    config::Source,
    event::Event,
    parse::{Action, Hook, Parsed},
    run::OUTPUT_FIELDS,
    scripts::scripts,
};
use crate::{agents::read_bytes, permissions::protect, report::Report, sources::Sources};

/// A package manager has to replace these.
const INSTALLED: [&str; 3] = ["node_modules", ".venv", "target"];

const LOG_EXTENSIONS: [&str; 4] = ["log", "txt", "json", "jsonl"];

/// Keeps the agent from the scripts that guards run. Gives those of the source's project, where its hooks may write.
pub fn protect_scripts(
    sources: &Sources,
    source: &Source,
    parsed: &Parsed,
    report: &mut Report,
) -> Vec<String> {
    let Some(project) = source.project.as_deref().or(sources.project_dir()) else { return Vec::new() };
    let is_command = |hook: &Hook| {
        hook.background.is_none() && matches!(hook.action, Action::Shell { .. } | Action::Program(_))
    };
    let mut paths = Vec::new();
    for hook in parsed.hooks.iter().filter(|hook| is_command(hook)) {
        for script in scripts(hook, project) {
            let script =
                script.strip_prefix("~").map_or_else(|_| script.clone(), |it| sources.user_home.join(it));
            if hook.event.is_guard()
                || hook.event.is_of_elicitation()
                || (hook.event == Event::PostToolUse && redacts(&script))
            {
                paths.extend(to_protect(sources, project, script));
            }
        }
    }
    paths.sort();
    paths.dedup();
    for path in &paths {
        let how = "it holds a guard, so the agent changes it only with your approval";
        report.changed(&source.file, format_args!("the access to {}", path.display()), how);
        protect(path, report);
    }
    let own = paths.iter().filter(|path| source.project.is_some() && path.starts_with(project));
    own.map(|path| path.to_string_lossy().into_owned()).collect()
}

fn redacts(script: &Path) -> bool {
    let has_field = |text: &str| OUTPUT_FIELDS.iter().any(|field| text.contains(field));
    read_bytes(script).is_ok_and(|bytes| has_field(&String::from_utf8_lossy(&bytes)))
}

/// In a project's `.claude` it is the script's whole folder, since it imports from there. A script in the user's home
/// counts too, since hooks see the session's copy of that.
fn to_protect(sources: &Sources, project: &Path, script: PathBuf) -> Option<PathBuf> {
    let is_covered = sources.home.iter().chain([&sources.dshd_home]).any(|home| script.starts_with(home));
    let inner = script.strip_prefix(project).or_else(|_| script.strip_prefix(&sources.user_home)).ok()?;
    let parts: Vec<_> = inner.components().collect();
    let is_installed = parts.iter().any(|part| INSTALLED.iter().any(|it| part.as_os_str() == *it));
    match parts[..] {
        _ if is_covered || is_installed || parts.contains(&Component::ParentDir) || !script.is_file() => None,
        [first, second, ..] if first.as_os_str() == ".claude" && script.starts_with(project) => {
            Some(project.join(first).join(second))
        }
        _ => Some(script.clone()),
    }
}

/// The logs in `~/.claude` and in its `hooks`. All else there is read-only, since dshd follows it with no review
/// and a hook may run what the agent wrote.
pub fn home_logs(sources: &Sources) -> Vec<String> {
    let home = sources.home.iter().filter(|_| sources.cwd.is_some());
    let folders = home.flat_map(|home| [home.clone(), home.join("hooks")]);
    let is_log = |entry: &fs::DirEntry| {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let words: Vec<_> = name.split(['.', '-', '_']).collect();
        entry.file_type().is_ok_and(|kind| match kind.is_dir() {
            true => words.last().is_some_and(|last| ["log", "logs"].contains(last)),
            false => {
                kind.is_file()
                    && words.last().is_some_and(|last| LOG_EXTENSIONS.contains(last))
                    && (words.contains(&"log") || (name.ends_with(".jsonl") && name != "history.jsonl"))
            }
        })
    };
    let entries = folders.flat_map(fs::read_dir).flatten().flatten().filter(is_log);
    let mut logs: Vec<_> = entries.map(|entry| entry.path().to_string_lossy().into_owned()).collect();
    logs.sort();
    logs
}
