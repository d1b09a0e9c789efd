//! A plugin's parts, from its manifest, its marketplace's entry and the usual places.

use std::{
    fs,
    path::{Path, PathBuf},
};

use dshd_packages::{checked_name, checked_path, inside};
use dshd_sdk::Error;
use serde_json::Value;

use super::{
    Found, Package,
    found::MANIFEST,
    json::{self, is_one_of, key, text},
};
use crate::report::Report;

#[rustfmt::skip]
const PART_KEYS: [&str; 12] = [
    "skills", "commands", "agents", "outputStyles", "hooks", "mcpServers", "lspServers", "workflows", "themes",
    "monitors", "channels", "settings",
];

/// These only describe a plugin, or are read elsewhere.
#[rustfmt::skip]
const OTHER_KEYS: [&str; 21] = [
    "$schema", "name", "displayName", "version", "description", "author", "homepage", "repository", "license",
    "keywords", "metadata", "category", "tags", "relevance", "icon", "source", "strict", "defaultEnabled",
    "dependencies", "userConfig", "experimental",
];

/// A key, the usual place, and why it is left out.
const UNSUPPORTED: [(&str, Option<&str>, &str); 5] = [
    ("workflows", Some("workflows"), "dshd does not run Claude Code's workflow scripts"),
    ("themes", Some("themes"), "dshd has no themes"),
    ("monitors", Some("monitors/monitors.json"), "dshd has no monitors, so their commands do not run"),
    ("settings", Some("settings.json"), "a plugin cannot choose the main agent or a status line in dshd"),
    ("channels", None, "a server cannot send messages into a session; its tools work"),
];

/// Hooks of these events can refuse something.
const GUARD_EVENTS: [&str; 4] =
    ["pretooluse", "permissionrequest", "userpromptsubmit", "userpromptexpansion"];

pub fn read(found: &Found, report: &mut Report) -> Package {
    let file = json::existing(&found.root, MANIFEST).unwrap_or_else(|| found.root.clone());
    let (own, extra) = match (&found.manifest, key(&found.entry, "strict") != false) {
        (Value::Null, _) | (_, false) => (&found.entry, &Value::Null),
        (manifest, true) => (manifest, &found.entry),
    };
    let mut reader = Reader { found, file, own, extra, report };
    reader.name_the_rest();
    let (root, name) = (found.root.clone(), text(&found.manifest, "name"));
    let paths = [("CLAUDE_PLUGIN_ROOT", &root), ("CLAUDE_PLUGIN_DATA", &found.data)];
    Package {
        name: name.filter(|name| checked_name(name).is_ok()).unwrap_or_else(|| found.name.clone()),
        variables: paths.map(|(name, path)| (name.to_owned(), path.display().to_string())).into(),
        secrets: Default::default(),
        skills: reader.skills(),
        commands: reader.replacing("commands", "commands"),
        agents: reader.replacing("agents", "agents"),
        output_styles: reader.replacing("outputStyles", "output-styles"),
        hooks: reader.configs("hooks", "hooks/hooks.json"),
        mcp_servers: reader.configs("mcpServers", ".mcp.json"),
        lsp_servers: reader.configs("lspServers", ".lsp.json"),
        bin: reader.usual("bin").filter(|bin| bin.is_dir()),
        root,
    }
}

fn may_guard(text: &str) -> bool {
    let text = text.to_lowercase();
    GUARD_EVENTS.iter().any(|event| text.contains(event))
}

struct Reader<'a> {
    found: &'a Found,
    /// The manifest, or the plugin's folder if it has none.
    file: PathBuf,
    /// What defines the plugin.
    own: &'a Value,
    /// What its marketplace adds to that.
    extra: &'a Value,
    report: &'a mut Report,
}

impl Reader<'_> {
    fn name_the_rest(&mut self) {
        let Self { found, own, extra, .. } = *self;
        let what = |key: &str| format!("the `{key}` of `{}`", found.name);
        if let Some(error) = &found.unreadable {
            self.unreadable(&self.file.clone(), "\"hooks\"", error);
        }
        if key(&found.entry, "strict") == false {
            for (name, _) in json::pairs(&found.manifest).filter(|(name, _)| is_one_of(name, &PART_KEYS)) {
                let why = "its marketplace has `strict: false`, and so defines the plugin alone";
                self.report.left_out(&self.file, what(name), why);
            }
        }
        let tables = [own, key(own, "experimental"), extra, key(extra, "experimental")];
        for (name, _) in tables.into_iter().flat_map(json::pairs) {
            if !is_one_of(name, &PART_KEYS) && !is_one_of(name, &OTHER_KEYS) {
                self.report.left_out(&self.file, what(name), "dshd does not know this key");
            }
        }
        for (name, usual, why) in UNSUPPORTED {
            let named = tables.iter().any(|table| !key(table, name).is_null()).then(|| self.file.clone());
            if let Some(file) = named.or_else(|| json::existing(&found.root, usual?)) {
                self.report.left_out(&file, what(name), why);
            }
        }
    }

    /// Those that are listed add to `skills/`, unless the plugin shares that folder with others of its marketplace.
    fn skills(&mut self) -> Vec<PathBuf> {
        let root = &self.found.root;
        let mut paths = self.listed("skills", &[self.own, self.extra]);
        let is_root = |source: String| checked_path(&source).is_ok_and(|path| path == Path::new(""));
        let is_shared = text(&self.found.entry, "source").is_some_and(is_root);
        match self.usual("skills") {
            Some(_) if is_shared && !paths.is_empty() && !paths.contains(root) => {}
            Some(usual) => {
                paths.retain(|path| *path != usual && path.parent() != Some(&usual));
                paths.retain(|path| path != root || json::existing(root, "SKILL.md").is_some());
                paths.insert(0, usual);
            }
            None if paths.is_empty() => paths.extend(self.usual("SKILL.md").map(|_| root.clone())),
            None => {}
        }
        paths
    }

    /// Those that the plugin lists take the place of the usual folder.
    fn replacing(&mut self, name: &str, folder: &str) -> Vec<PathBuf> {
        let mut paths = self.listed(name, &[self.own, self.extra]);
        match self.usual(folder) {
            Some(usual) if key(self.own, name).is_null() => paths.insert(0, usual),
            Some(usual) if !paths.iter().any(|path| path.starts_with(&usual)) => {
                let what = format!("the folder `{folder}` of `{}`", self.found.name);
                self.report.left_out(&usual, what, format_args!("the plugin's `{name}` does not list it"));
            }
            _ => {}
        }
        let all = paths.clone();
        paths.retain(|path| !all.iter().any(|folder| path != folder && path.starts_with(folder)));
        paths
    }

    fn listed(&mut self, name: &str, tables: &[&Value]) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for item in tables.iter().flat_map(|table| json::list(key(table, name))) {
            match item {
                Value::String(path) => paths.extend(self.path(name, path)),
                // A table of commands by name.
                Value::Object(_) if name == "commands" => {
                    for (command, body) in json::pairs(item) {
                        let what = format!("the command `{command}` of `{}`", self.found.name);
                        match text(body, "source").map(|path| self.path(name, &path)) {
                            Some(path) => {
                                let how =
                                    "its name and settings are those of its file, and not of the manifest";
                                path.iter().for_each(|_| self.report.changed(&self.file, &what, how));
                                paths.extend(path);
                            }
                            None => {
                                self.report.left_out(&self.file, what, "dshd reads commands only from files")
                            }
                        }
                    }
                }
                _ => self.broken(name, "it is not a path or a list of paths"),
            }
        }
        paths.into_iter().collect::<indexmap::IndexSet<_>>().into_iter().collect()
    }

    /// The usual file, and the files and objects that are listed. Each may have its content under the key `name`.
    fn configs(&mut self, name: &str, usual: &str) -> Vec<(PathBuf, Value)> {
        let (mut files, mut inline) = (Vec::from_iter(self.usual(usual)), Vec::new());
        for item in [self.own, self.extra].into_iter().flat_map(|table| json::list(key(table, name))) {
            match item {
                Value::String(path) if path.ends_with(".mcpb") || path.ends_with(".dxt") => {
                    let what = format!("the bundle {path}");
                    self.report.left_out(
                        &self.file,
                        what,
                        "dshd does not unpack MCP bundles; use `dshd mcp add`",
                    );
                }
                Value::String(path) => files.extend(self.path(name, path)),
                Value::Object(_) => inline.push((self.file.clone(), item.clone())),
                _ => self.broken(name, "it is not a path, an object or a list of those"),
            }
        }
        let (mut configs, mut seen) = (Vec::new(), std::collections::HashSet::new());
        for file in files.into_iter().filter(|file| seen.insert(file.canonicalize().ok())) {
            match json::read(&file) {
                Ok(config) => configs.push((file, config)),
                Err(error) => self.unreadable(&file, "pretooluse", &error),
            }
        }
        configs.extend(inline);
        for (file, config) in &mut configs {
            let content = key(config, name).clone();
            if let Some(table) = config.as_object_mut() {
                table
                    .retain(|key, value| !(value.is_string() && is_one_of(key, &["$schema", "description"])));
            }
            if !content.is_null() {
                for (other, _) in json::pairs(config).filter(|(other, _)| !other.eq_ignore_ascii_case(name)) {
                    self.report.left_out(file, format_args!("the key `{other}`"), "dshd does not know it");
                }
                *config = content;
            }
        }
        configs.retain(|(_, config)| config.as_object().is_none_or(|table| !table.is_empty()));
        configs
    }

    fn usual(&mut self, path: &str) -> Option<PathBuf> {
        let found = json::existing(&self.found.root, path)?;
        self.path(path, &found.strip_prefix(&self.found.root).ok()?.to_string_lossy())
    }

    fn path(&mut self, name: &str, path: &str) -> Option<PathBuf> {
        let root = &self.found.root;
        let path = path.strip_prefix("${CLAUDE_PLUGIN_ROOT}/").unwrap_or(path);
        let in_any_case = checked_path(path).ok().and_then(|it| json::existing(root, &it.to_string_lossy()));
        let actual = in_any_case.as_deref().and_then(|it| it.strip_prefix(root).ok()?.to_str());
        inside(root, actual.unwrap_or(path)).inspect_err(|error| self.broken(name, &error.message)).ok()
    }

    fn broken(&mut self, name: &str, cause: &str) {
        self.report.broken(&self.file, format_args!("the `{name}` of `{}`", self.found.name), cause);
    }

    /// `sign` is one more word by which the file may lead to a guard.
    fn unreadable(&mut self, file: &Path, sign: &str, error: &Error) {
        let content = Some(file).filter(|file| file.is_file()).map(fs::read);
        let is_guard = content.is_some_and(|content| {
            let text = content.map(|bytes| String::from_utf8_lossy(&bytes).replace('\0', "").to_lowercase());
            text.ok().is_none_or(|text| may_guard(&text) || text.contains(sign))
        });
        let what = format!("a file of `{}`", self.found.name);
        match is_guard {
            true => {
                let cause =
                    format!("{error}; to go without it, run `dshd plugin disable {}`", self.found.id());
                self.report.broken_guard(file, what, cause);
            }
            false => self.report.broken(file, what, error),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::packages::preview;

    /// Each path or config of the package, then each part that is not honoured.
    #[track_caller]
    fn check(files: &[&str], manifest: &str, entry: Value, expected: &[&str]) {
        let top = tempfile::tempdir().unwrap();
        let root = top.path().join("kit");
        let manifest = Some((MANIFEST, manifest)).filter(|(_, text)| !text.is_empty());
        for (path, text) in files.iter().map(|it| it.split_once('=').unwrap_or((it, ""))).chain(manifest) {
            fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
            match text.strip_prefix("->") {
                Some(target) => std::os::unix::fs::symlink(target, root.join(path)).unwrap(),
                None => fs::write(root.join(path), text).unwrap(),
            }
        }
        let found = Found::at(&root, "kit", None, entry);
        let Package { skills, commands, agents, hooks, mcp_servers, .. } =
            read(&found, &mut Report::default());
        let mut lines = Vec::new();
        for (kind, paths) in [("skills", skills), ("commands", commands), ("agents", agents)] {
            lines.extend(
                paths.iter().map(|it| format!("{kind} ./{}", it.strip_prefix(&root).unwrap().display())),
            );
        }
        for (kind, configs) in [("hooks", hooks), ("servers", mcp_servers)] {
            let names = configs.iter().flat_map(|(_, config)| json::pairs(config));
            lines.extend(names.map(|(name, _)| format!("{kind} {name}")));
        }
        let parts = preview(&found).parts.into_iter().filter(|part| part.what.ends_with("of `kit`"));
        lines.extend(parts.filter_map(|part| Some(format!("{}: {}", part.what, part.reason?))));
        let agrees = lines.iter().zip(expected).all(|(line, start)| line.starts_with(start));
        assert!(agrees && lines.len() == expected.len(), "{lines:#?}");
    }

    #[test]
    fn the_usual_places_need_no_manifest_and_may_be_in_any_letter_case() {
        let hooks =
            "Hooks/Hooks.JSON=\u{feff}{\"description\": \"\", // mine\r\n\"Hooks\": {\"Stop\": [],},}";
        let files = ["Skills/a/SKILL.md", "commands/b.md", hooks, r#".mcp.json={"bare": {}}"#];
        check(
            &files,
            "",
            Value::Null,
            &["skills ./Skills", "commands ./commands", "hooks Stop", "servers bare"],
        );
        let files = ["SKILL.md", r#".mcp.json={"mcpServers": {"wrapped": {}}}"#];
        check(&files, "", Value::Null, &["skills ./", "servers wrapped"]);
    }

    #[test]
    fn a_manifest_adds_skills_hooks_and_servers_and_replaces_commands() {
        let files = [
            "skills/a/SKILL.md",
            "more/b/SKILL.md",
            "commands/c.md",
            "d.md",
            r#"hooks/hooks.json={"Stop":[]}"#,
        ];
        let manifest = r#"{"skills": ["./more/", "./skills/a"], "Commands": "./d.md",
            "hooks": ["./hooks/hooks.json", {"SessionEnd": []}], "mcpServers": {"inline": {}}}"#;
        let paths = ["skills ./skills", "skills ./more", "commands ./d.md"];
        let rest = ["hooks Stop", "hooks SessionEnd", "servers inline", "the folder `commands` of `kit`"];
        check(&files, manifest, Value::Null, &[&paths[..], &rest].concat());
    }

    #[test]
    fn a_marketplace_adds_to_a_manifest_unless_it_is_not_strict() {
        let (files, manifest) = (["commands/a.md", "b.md"], r#"{"mcpServers": {"own": {}}}"#);
        let expected = ["commands ./commands", "commands ./b.md", "servers own"];
        check(&files, manifest, json!({"commands": ["./b.md", "./commands/a.md"]}), &expected);
        let expected = ["commands ./commands/a.md", "the `mcpServers` of `kit`: its marketplace has `strict"];
        check(&files, manifest, json!({"strict": false, "commands": "./commands/a.md"}), &expected);
        let files = ["skills/a/SKILL.md", "skills/b/SKILL.md"];
        check(&files, "", json!({"source": "./", "skills": ["./skills/b"]}), &["skills ./skills/b"]);
    }

    #[test]
    fn what_leads_out_of_the_plugin_or_has_no_counterpart_is_named() {
        let manifest =
            r#"{"skills": ["../other", "/usr", "./gone"], "experimental": {"monitors": []}, "new": 1}"#;
        let expected = [
            "the `new` of `kit`: dshd does not know",
            "the `themes` of `kit`",
            "the `monitors` of `kit`",
            "the `skills` of `kit`: the path ../other leads out",
            "the `skills` of `kit`: the path /usr leads out",
            "the `skills` of `kit`: there is no ./gone",
            "the `agents` of `kit`: the path agents leads out",
        ];
        check(&["../other/SKILL.md", "agents=->../other", "themes/a.json"], manifest, Value::Null, &expected);
    }
}
