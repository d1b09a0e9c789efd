//! What the translators give: entries, scope data, and a word on each part.

use std::{collections::HashSet, fmt::Display, path::Path};

use dshd_sdk::{
    api::setup::{Additions, Part, PartStatus, Translation, WorkspaceFile},
    did_you_mean,
    kernel::EntryConfig,
};
use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::sources::Sources;

/// What an organisation gives to every user of Claude Code on a machine.
const MANAGED_SETTINGS: [&str; 3] = [
    "/etc/claude-code/managed-settings.json",
    "/etc/claude-code/managed-settings.d",
    "/etc/claude-code/managed-mcp.json",
];

const NEVER_TRUSTED: &str = "your home directory cannot be trusted as a project; move it to ~/.claude/settings.json, \
    or a server to ~/.claude.json";

#[derive(Default)]
pub struct Report {
    translation: Translation,
    /// The keys of the settings that a translator has answered for.
    taken: HashSet<&'static str>,
    /// Why no tool may run.
    blocks: Vec<String>,
}

impl Report {
    pub fn honoured(&mut self, file: &Path, what: impl Display) {
        self.add(file, what, PartStatus::Honoured, None);
    }

    pub fn changed(&mut self, file: &Path, what: impl Display, how: impl Display) {
        self.add(file, what, PartStatus::Changed, Some(how.to_string()));
    }

    pub fn left_out(&mut self, file: &Path, what: impl Display, why: impl Display) {
        self.add(file, what, PartStatus::LeftOut, Some(why.to_string()));
    }

    pub fn untrusted(&mut self, file: &Path, what: impl Display) {
        self.left_out(file, what, "it is not trusted; run `dshd trust`");
    }

    /// The part has a mistake, and the session goes on without it.
    pub fn broken(&mut self, file: &Path, what: impl Display, cause: impl Display) {
        self.add(file, what, PartStatus::Broken, Some(cause.to_string()));
    }

    /// The part has a mistake and may hold a guard, so no tool runs until it is fixed.
    pub fn broken_guard(&mut self, file: &Path, what: impl Display, cause: impl Display) {
        self.blocks.push(format!("{} may hold a guard, and needs a fix first: {cause}", file.display()));
        self.broken(
            file,
            what,
            format_args!("{cause}. It may hold a guard, so no tool runs until it is fixed"),
        );
    }

    pub fn blocks_tools(&self) -> bool {
        !self.blocks.is_empty()
    }

    fn add(&mut self, file: &Path, what: impl Display, status: PartStatus, reason: Option<String>) {
        self.translation.parts.push(Part { file: file.to_owned(), what: what.to_string(), status, reason });
    }

    /// The caller answers for these keys of the settings. All others are reported as left out.
    pub fn take(&mut self, keys: &[&'static str]) {
        self.taken.extend(keys);
    }

    pub fn additions(&mut self) -> &mut Additions {
        &mut self.translation.additions
    }

    /// Has `dshd trust` show and copy a file of the project. See [`Sources::is_trusted`].
    pub fn needs_trust(&mut self, project: &Path, file: &Path) {
        if let Ok(path) = file.strip_prefix(project) {
            self.translation.to_trust.push(WorkspaceFile { workspace: project.into(), path: path.into() });
        }
    }

    /// Adds an entry. Its plugin gets the strings of `config` as they are, with no reference filled in.
    pub fn entry(&mut self, id: &str, plugin: &str, config: Value) {
        self.entries().insert(id.to_owned(), literal_entry(plugin, config));
    }

    pub fn entries(&mut self) -> &mut IndexMap<String, EntryConfig> {
        &mut self.translation.entries
    }

    /// For a report on one file, which has no settings to answer for.
    pub fn into_translation(self) -> Translation {
        self.translation
    }

    pub fn finish(mut self, sources: &Sources) -> Translation {
        for file in MANAGED_SETTINGS.map(Path::new).into_iter().filter(|file| file.exists()) {
            self.left_out(
                file,
                "all of it",
                "dshd reads no managed settings, so their rules and hooks do not hold",
            );
        }
        for file in &sources.settings {
            for (key, value) in &file.keys {
                if key.starts_with(['$', '_', '/']) || self.taken.contains(key.as_str()) {
                    continue;
                }
                if let Some(remedy) = misplaced_guard(key, value) {
                    self.broken_guard(&file.path, format_args!("the setting `{key}`"), remedy);
                } else if !file.is_edit {
                    self.left_out(&file.path, format_args!("the setting `{key}`"), why_unused(key));
                }
            }
        }
        for part in &mut self.translation.parts {
            let is_in_home = || {
                let folder = part.file.ancestors().skip(1).find(|dir| !dir.ends_with(".claude"));
                folder.is_some_and(|folder| sources.is_user_home(folder))
            };
            if part.reason.as_ref().is_some_and(|why| why.ends_with("run `dshd trust`")) && is_in_home() {
                part.reason = Some(NEVER_TRUSTED.into());
            }
        }
        if !self.blocks.is_empty() && !sources.is_subagent {
            let deny = json!([{"tool": "*", "reason": self.blocks.join("; ")}]);
            self.entry("claude-broken", "rules", json!({ "deny": deny }));
        }
        self.translation
    }
}

/// For a key that dshd does not read, and whose author plainly meant to restrict something.
fn misplaced_guard(key: &str, value: &Value) -> Option<String> {
    let is_filled = |value: &Value| value.as_array().is_some_and(|items| !items.is_empty());
    let hint = did_you_mean(key, ["hooks", "permissions"]);
    match key {
        "deny" | "ask" if is_filled(value) => Some(format!("`{key}` must be inside `permissions`")),
        "PreToolUse" if is_filled(value) => Some(format!("`{key}` must be inside `hooks`")),
        _ if !hint.is_empty()
            && ["deny", "ask", "PreToolUse"].iter().any(|inner| is_filled(&value[inner])) =>
        {
            Some(format!("there is no setting `{key}`{hint}"))
        }
        _ => None,
    }
}

fn why_unused(key: &str) -> String {
    let why = match key {
        "model" | "fallbackModel" | "effortLevel" | "alwaysThinkingEnabled" | "modelOverrides" => {
            "dshd has its own choice of models; see `dshd models`"
        }
        "availableModels" | "deniedModels" => {
            "it is about Claude Code's models; dshd offers those of its own providers"
        }
        "apiKeyHelper" | "forceLoginMethod" | "awsAuthRefresh" | "awsCredentialExport" => {
            "dshd has its own keys; see `dshd login`"
        }
        "mcpServers" => "Claude Code does not read it here either; put the servers in .mcp.json",
        "statusLine" | "theme" | "editorMode" | "tui" => "it is for Claude Code's own screen",
        _ if key.starts_with("spinner") => "it is for Claude Code's own screen",
        _ => {
            return format!(
                "dshd has nothing like it{}",
                did_you_mean(key, ["hooks", "permissions", "sandbox"])
            );
        }
    };
    why.to_owned()
}

/// An entry whose plugin gets the strings of `config` as they are.
pub fn literal_entry(plugin: &str, mut config: Value) -> EntryConfig {
    escape(&mut config);
    let config = if let Value::Object(config) = config { config } else { Default::default() };
    EntryConfig { plugin: Some(plugin.to_owned()), config, ..EntryConfig::default() }
}

/// Config takes `${scheme:key}` for a reference, and `$${scheme:key}` for that text.
fn escape(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(escape),
        Value::Object(table) => table.values_mut().for_each(escape),
        Value::String(text) => {
            for (at, _) in text.clone().rmatch_indices("${") {
                if dshd_sdk::kernel::reference_at(&text[at + 2..]).is_some() {
                    text.insert(at, '$');
                }
            }
        }
        _ => {}
    }
}
