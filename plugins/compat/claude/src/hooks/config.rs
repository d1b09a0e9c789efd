//! The hooks to run: from config, and from files such as `.claude/settings.json`.

use std::path::{Path, PathBuf};

use dshd_sdk::{
    Context, Error, Result,
    api::{
        jsonc,
        log::Permission,
        tools::{Role, ToolKind},
    },
    did_you_mean,
    home::expand_tilde,
    wire,
};
use regex::Regex;
use serde::Deserialize;
use serde_json::{Map, Value};

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// JSON files with a `hooks` object.
    #[schemars(extend("x-restriction" = "adds"))]
    files: Vec<PathBuf>,
    /// Such an object itself.
    #[schemars(extend("x-restriction" = "adds"))]
    hooks: Map<String, Value>,
    /// What the commands run under. The default is the session's, since the model may be able to
    /// edit a script that a hook runs.
    #[schemars(extend("x-restriction" = "allows"))]
    pub permission: Option<Permission>,
    /// For a hook that has no `timeout`.
    timeout_ms: u64,
    /// How often Stop hooks may keep one turn going.
    pub stop_blocks: u32,
    /// How much of a command's output is read.
    pub output_bytes: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            files: Vec::new(),
            hooks: Map::new(),
            permission: None,
            timeout_ms: 60_000,
            stop_blocks: 8,
            output_bytes: 64 << 10,
        }
    }
}

macro_rules! events {
    ($($event:ident),*) => {
        #[derive(Debug, Clone, Copy, PartialEq)]
        pub enum Event {
            $($event,)*
        }

        const EVENTS: &[&str] = &[$(stringify!($event)),*];

        /// Unlike a map, it refuses an event that is written twice, whose first hooks would be lost.
        #[derive(Deserialize, Default)]
        #[serde(default, expecting = "an object of hooks by event")]
        #[allow(non_snake_case)]
        struct Table {
            $($event: Vec<Group>,)*
            #[serde(flatten)]
            others: Map<String, Value>,
        }

        impl Table {
            fn groups(self) -> impl Iterator<Item = (Event, Group)> {
                std::iter::empty()$(.chain(self.$event.into_iter().map(|group| (Event::$event, group))))*
            }
        }
    };
}

events!(SessionStart, UserPromptSubmit, PreToolUse, PostToolUse, Stop, SubagentStop);

pub struct Hook {
    pub event: Event,
    matcher: Option<Regex>,
    pub command: String,
    pub timeout_ms: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    hooks: Option<Table>,
    #[serde(default)]
    disable_all_hooks: bool,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `hooks`")]
struct Group {
    matcher: Option<String>,
    hooks: Vec<HookConfig>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with `command`")]
struct HookConfig {
    #[serde(rename = "type")]
    kind: Option<String>,
    command: Option<String>,
    /// In seconds.
    timeout: Option<f64>,
    #[serde(rename = "if")]
    condition: Option<String>,
}

impl Hook {
    /// An event that has nothing to match by runs all its hooks.
    pub fn matches(&self, names: &[&str]) -> bool {
        names.is_empty()
            || self.matcher.as_ref().is_none_or(|matcher| names.iter().any(|name| matcher.is_match(name)))
    }
}

impl Config {
    /// The hooks, and why each of the others is skipped. A mistake is an error, since a hook that
    /// silently did not run would turn a rule off.
    pub fn load(&self) -> Result<(Vec<Hook>, Vec<String>)> {
        let (mut hooks, mut skipped) = (Vec::new(), Vec::new());
        for path in self.files.iter().map(|path| expand_tilde(path)) {
            read(&path)
                .and_then(|table| self.add(table, &mut hooks, &mut skipped))
                .context(path.display())?;
        }
        self.add(Table::deserialize(&self.hooks).context("`hooks`")?, &mut hooks, &mut skipped)?;
        Ok((hooks, skipped))
    }

    fn add(&self, table: Table, hooks: &mut Vec<Hook>, skipped: &mut Vec<String>) -> Result<()> {
        for name in table.others.keys() {
            match did_you_mean(name, EVENTS) {
                // Claude Code has this event, which is two letters from ours.
                hint if hint.is_empty() || name == "SubagentStart" => {
                    skipped.push(format!("`{name}` hooks are not supported"))
                }
                hint => return Err(Error::invalid(format!("there is no event `{name}`{hint}"))),
            }
        }
        for (event, group) in table.groups() {
            let matcher =
                matcher(group.matcher.as_deref()).context(format_args!("a `matcher` of `{event:?}`"))?;
            for HookConfig { kind, command, timeout, condition } in group.hooks {
                if let Some(kind) = kind.filter(|kind| kind != "command") {
                    let why = format!("a `{event:?}` hook of the type `{kind}` is not supported");
                    match did_you_mean(&kind, ["command"]) {
                        hint if hint.is_empty() => skipped.push(why),
                        hint => return Err(Error::invalid(why + &hint)),
                    }
                    continue;
                }
                let Some(command) = command.filter(|command| !command.trim().is_empty()) else {
                    let why = "has no `command`, or an empty one; give it one, or remove the hook";
                    return Err(Error::invalid(format!("a `{event:?}` hook {why}")));
                };
                if condition.is_some() {
                    skipped.push(format!(
                        "`if` is not supported, so `{command}` runs at each match of `{event:?}`"
                    ));
                }
                let timeout_ms = timeout
                    .filter(|seconds| *seconds > 0.0)
                    .map_or(self.timeout_ms, |seconds| (seconds * 1e3) as u64);
                hooks.push(Hook { event, matcher: matcher.clone(), command, timeout_ms });
            }
        }
        Ok(())
    }
}

fn read(path: &Path) -> Result<Table> {
    let file: File = jsonc::read(path)?;
    if let Some(event) = EVENTS.iter().find(|event| file.others.contains_key(**event)) {
        return Err(Error::invalid(format!("`{event}` must be inside the object `hooks`")));
    }
    Ok(file.hooks.filter(|_| !file.disable_all_hooks).unwrap_or_default())
}

/// Plain names match whole, and anything else is a regular expression.
fn matcher(text: Option<&str>) -> Result<Option<Regex>> {
    let is_plain = |c: char| c.is_alphanumeric() || "_-|, ".contains(c);
    Ok(Some(Regex::new(&match text.unwrap_or_default().trim() {
        "" | "*" => return Ok(None),
        names if names.chars().all(is_plain) => format!("^({})$", names.replace(' ', "").replace(',', "|")),
        pattern => pattern.to_owned(),
    })?))
}

/// Claude Code's name for a tool, which existing hooks test for.
pub fn claude_name(tool: &str) -> &str {
    match tool {
        "bash" => "Bash",
        "read" | "read_image" => "Read",
        "write" => "Write",
        "edit" => "Edit",
        "glob" => "Glob",
        "grep" => "Grep",
        "web_fetch" => "WebFetch",
        "web_search" => "WebSearch",
        "todo_write" => "TodoWrite",
        "skill" => "Skill",
        "subagent" | "subagent_fork" => "Task",
        "ask_user_question" => "AskUserQuestion",
        "exit_plan_mode" => "ExitPlanMode",
        other => other,
    }
}

/// Claude Code's tools of a kind, the role of their main argument, and its name.
pub fn claude_equivalent(kind: ToolKind) -> Option<(&'static [&'static str], Role, &'static str)> {
    Some(match kind {
        ToolKind::Execute => (&["Bash"], Role::Command, "command"),
        ToolKind::Read => (&["Read"], Role::Path, "file_path"),
        ToolKind::Edit | ToolKind::Delete | ToolKind::Move => (&["Edit", "Write"], Role::Path, "file_path"),
        ToolKind::Fetch => (&["WebFetch"], Role::Url, "url"),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The commands of a settings file's hooks. In its text, `STOP` stands for one Stop hook.
    fn load(text: &str) -> Result<Vec<String>> {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("settings.json");
        let stop = r#""Stop": [{"hooks": [{"command": "echo a//b"},]}]"#;
        std::fs::write(&path, text.replace("STOP", stop)).unwrap();
        let (hooks, _) = Config { files: vec![path], ..Config::default() }.load()?;
        Ok(hooks.into_iter().map(|hook| hook.command).collect())
    }

    #[test]
    fn a_file_may_have_comments_or_no_hooks() {
        for (text, commands) in [
            ("// mine\n{\"hooks\": {STOP, /* more to come */}}", &["echo a//b"][..]),
            (r#"{"hooks": {STOP}, "disableAllHooks": true}"#, &[]),
            (r#"{"hooks": null}"#, &[]),
        ] {
            assert_eq!(load(text).unwrap(), commands, "{text}");
        }
    }

    #[test]
    fn a_mistake_is_an_error_that_names_the_file_and_the_cause() {
        for (text, cause) in [
            (r#"{"hooks": {"PreTooluse": []}}"#, "did you mean `PreToolUse`?"),
            (r#"{"hooks": {"PreToolUse": [{"matcher": "(", "hooks": []}]}}"#, "a `matcher` of `PreToolUse`"),
            (r#"{"hooks": {"Stop": [{"command": "true"}]}}"#, "missing field `hooks`"),
            (r#"{"hooks": {"Stop": [{"hooks": [{"cmd": "true"}]}]}}"#, "has no `command`"),
            (
                r#"{"hooks": {"PreToolUse": [{"hooks": [{"command": " "}]}]}}"#,
                "a `PreToolUse` hook has no `command`, or an empty one",
            ),
            (
                r#"{"hooks": {"Stop": [{"hooks": [{"type": "Command", "command": "true"}]}]}}"#,
                "did you mean `command`?",
            ),
            ("{\"hooks\": {STOP,\nSTOP}}", "duplicate field `Stop` at line 2"),
            ("{STOP}", "`Stop` must be inside the object `hooks`"),
        ] {
            let message = load(text).unwrap_err().message;
            assert!(message.contains(cause) && message.contains("settings.json"), "{text}: {message}");
        }
    }
}
