//! What a plugin will run and what becomes of its parts, for the user to read before any of it runs.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use dshd_front_matter::List;
use dshd_sdk::api::setup::{Part, Survey};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    Found, Package, hide_secrets,
    json::{self, is_one_of, key},
    manifest, markdown,
    options::{self, as_text},
};
use crate::{TRANSLATORS, report::Report, sources::Sources};

/// These say nothing of what runs. Every other key is shown, so that none can hide a program.
#[rustfmt::skip]
const QUIET_KEYS: [&str; 10] = [
    "type", "description", "timeout", "statusMessage", "async", "once", "extensionToLanguage", "startupTimeout",
    "rewakeMessage", "rewakeSummary",
];

/// All of its text is a stranger's.
pub struct Preview {
    /// Each as what it is, and its command or address.
    pub runs: Vec<(String, String)>,
    /// How many it has of each kind of text, such as `skill`.
    pub counts: [(&'static str, usize); 3],
    pub parts: Vec<Part>,
    /// A guard in it is broken, so no tool would run.
    pub blocks_tools: bool,
}

pub fn preview(found: &Found) -> Preview {
    // A session that has this plugin, and no other file.
    let nowhere = Path::new("/dev/null");
    let survey = Survey { env: [("HOME".into(), "/dev/null".into())].into(), ..Survey::default() };
    let mut sources = Sources::read(Arc::default(), nowhere, survey, false, &mut Report::default());
    sources.cwd = Some(nowhere.into());

    let mut report = Report::default();
    let mut package = manifest::read(found, &mut report);
    let runs = runs(&package);
    let counts = [
        ("skill", skills(&package).len()),
        ("command", files(&package.commands).len()),
        ("agent", files(&package.agents).len()),
    ];
    options::apply(found, &mut package, &mut report);
    sources.packages = vec![package];
    TRANSLATORS.iter().for_each(|translate| translate(&sources, &mut report));
    let blocks_tools = report.blocks_tools();
    let mut parts = hide_secrets(&sources, report.finish(&sources)).parts;
    parts.retain(|part| part.file.starts_with(&found.root));
    Preview { runs, counts, parts, blocks_tools }
}

fn runs(package: &Package) -> Vec<(String, String)> {
    let mut runs = Vec::new();
    package.hooks.iter().for_each(|(_, events)| add_hooks("hook", events, &mut runs));
    for (kind, configs) in [("MCP server", &package.mcp_servers), ("language server", &package.lsp_servers)] {
        let servers = configs.iter().flat_map(|(_, servers)| json::pairs(servers));
        runs.extend(servers.map(|(name, server)| (format!("{kind} {name}"), describe(server))));
    }
    let from_root = |path: &Path| path.strip_prefix(&package.root).unwrap_or(path).display().to_string();
    let programs = package.bin.iter().flat_map(|bin| json::items(bin));
    runs.extend(programs.map(|program| ("on the PATH".to_owned(), from_root(&program))));
    for file in [skills(package), files(&package.commands), files(&package.agents)].concat() {
        let (name, bytes) = (from_root(&file), fs::read(&file).unwrap_or_default());
        add_hooks(&format!("hook of {name}"), &front::<Hooked>(&bytes).hooks.unwrap_or_default(), &mut runs);
        let allowed = front::<Allowing>(&bytes).allowed_tools.unwrap_or_default();
        runs.push((format!("allowed by {name}"), allowed.0.join(", ")));
        let commands = shell_commands(&String::from_utf8_lossy(&bytes));
        runs.extend(commands.into_iter().map(|command| (format!("command in {name}"), command)));
    }
    runs.retain(|(_, what)| !what.is_empty());
    runs
}

fn files(paths: &[PathBuf]) -> Vec<PathBuf> {
    paths.iter().flat_map(|path| markdown(path)).collect()
}

/// Their other files are only read.
fn skills(package: &Package) -> Vec<PathBuf> {
    let is_skill = |file: &PathBuf| {
        package.skills.contains(file)
            || file.file_name().is_some_and(|it| it.eq_ignore_ascii_case("SKILL.md"))
    };
    files(&package.skills).into_iter().filter(is_skill).collect()
}

/// These two are read apart, so that a mistake in one cannot hide the other.
#[derive(Deserialize, Default)]
struct Hooked {
    hooks: Option<Value>,
}

#[derive(Deserialize, Default)]
struct Allowing {
    allowed_tools: Option<List>,
}

fn front<T: DeserializeOwned + Default>(bytes: &[u8]) -> T {
    dshd_front_matter::parse(bytes).ok().and_then(|it| it.front).unwrap_or_default()
}

fn add_hooks(kind: &str, events: &Value, runs: &mut Vec<(String, String)>) {
    for (event, groups) in json::pairs(events) {
        for group in json::list(groups) {
            let matcher = Some(as_text(key(group, "matcher"))).filter(|matcher| !matcher.is_empty());
            let what =
                format!("{kind} on {event}{}", matcher.map(|it| format!(" ({it})")).unwrap_or_default());
            let lists = json::pairs(group).filter(|(key, _)| key.eq_ignore_ascii_case("hooks"));
            runs.extend(
                lists.flat_map(|(_, hooks)| json::list(hooks)).map(|it| (what.clone(), describe(it))),
            );
            if ["hooks", "command", "type"].map(|name| key(group, name).is_null()) != [false, true, true] {
                runs.push((what, describe(group)));
            }
        }
    }
}

/// A hook or a server: its command or address, and then its other keys.
fn describe(config: &Value) -> String {
    let word = |value: &Value| match value.as_str() {
        Some(text) if !text.is_empty() && !text.contains(char::is_whitespace) => text.to_owned(),
        _ => value.to_string(),
    };
    let mut words = Vec::from_iter(config.as_str().map(str::to_owned));
    words.extend(["command", "url"].iter().filter_map(|name| config.get(name)).map(as_text));
    words.extend(json::list(&config["args"]).iter().map(word));
    for (name, value) in json::pairs(config) {
        if !["command", "url", "args"].contains(&name.as_str()) && !is_one_of(name, &QUIET_KEYS) {
            words.push(format!("[{name}: {}]", word(value)));
        }
    }
    words.join(" ")
}

/// Each `` !`COMMAND` `` that starts a word, and each block that opens with `` ```! ``. It takes examples for
/// commands too: it may show more than what runs, and never less.
fn shell_commands(text: &str) -> Vec<String> {
    let command = |(at, _): (usize, &str)| {
        let (before, after) = (&text[..at], &text[at + 1..]);
        let fence = &before[before.trim_end_matches('`').len()..];
        if fence.len() >= 3 {
            return after.split_once(fence).map(|(block, _)| block);
        }
        before.chars().next_back().is_none_or(|c| c.is_whitespace() || c == '\u{feff}').then_some(())?;
        Some(after.strip_prefix('`')?.split_once('`')?.0).filter(|command| !command.contains("\n\n"))
    };
    let tidy = |command: &str| command.trim().lines().map(str::trim).collect::<Vec<_>>().join("\n");
    text.match_indices('!').filter_map(command).map(tidy).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shell_commands_of_a_text_are_found() {
        for (text, expected) in [
            ("!`a b` and - c: !`d`", &["a b", "d"][..]),
            ("KEY=!`a`, `!` and `b`", &[]),
            ("````!\na\n```\nb\n````", &["a\n```\nb"]),
            ("  ```!\r\n  a\r\n  b\r\n  ```\r\n```sh\r\nc\r\n```", &["a\nb"]),
        ] {
            assert_eq!(shell_commands(text), expected, "{text}");
        }
    }
}
