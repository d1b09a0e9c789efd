//! The keys of `permissions` that are no lists of rules.

use dshd_matching::Rule;
use dshd_path_patterns::escape;
use dshd_sdk::api::{log::Permission, setup::PartStatus};
use serde_json::json;

use super::{
    Key, Purpose, Settings,
    rule::{EDITOR, for_tool, with_argument},
    translate,
};

/// Claude Code runs these without a rule, in every mode.
const READ_ONLY_COMMANDS: [&str; 19] = [
    "ls",
    "cat",
    "echo",
    "pwd",
    "head",
    "tail",
    "grep",
    "find",
    "wc",
    "which",
    "diff",
    "stat",
    "du",
    "cd",
    "git status",
    "git diff",
    "git log",
    "git show",
    "git blame",
];

/// Claude Code asks before it runs these, unless a rule allows the call.
const ASKING_TOOLS: [&str; 9] =
    ["bash", "terminal_*", "edit", "write", EDITOR, "run_code", "workflow", "web_*", "mcp__*"];

const ONLY_SANDBOX: &str =
    "dshd asks about what leaves the sandbox; `--permission read-only` asks about each change";

impl<'a> Settings<'a> {
    pub(super) fn set_modes(&mut self, keys: &[Key<'a>]) {
        let is_mode = |key: &&Key| key.lower() == "permissions.defaultmode";
        let mode = |key: &Key| key.value.as_str().unwrap_or_default().to_lowercase();
        let counts = |key: &&Key| key.file.is_trusted || ["plan", "dontask"].contains(&&*mode(key));
        let chosen = keys.iter().filter(is_mode).filter(|key| !self.is_known(key, None)).rfind(counts);
        let mut blocked = [false, false];
        for key in keys {
            let (file, what) = (&key.file.path, key.what());
            match &*key.lower() {
                _ if self.is_known(key, None) => {}
                _ if chosen.is_some_and(|chosen| std::ptr::eq(chosen, key)) => self.start_in(key, &mode(key)),
                "permissions.defaultmode" if !counts(&key) => self.report.untrusted(file, what),
                "permissions.defaultmode" => self.report.left_out(file, what, "a later file sets it too"),
                "permissions.disablebypasspermissionsmode" if key.is_on() => {
                    let reason = format!(
                        "{} forbids the permission `full`; the user can type `/permission workspace-write`",
                        file.display()
                    );
                    self.deny.push(Rule {
                        permission: Some(Permission::Full),
                        reason: Some(reason),
                        ..for_tool("*")
                    });
                    self.report.changed(
                        file,
                        what,
                        "a session with the permission `full` opens, and runs no tool",
                    );
                }
                name @ ("permissions.blockreadsoutsideworkingdirectories"
                | "permissions.blockwritesoutsideworkingdirectories")
                    if key.is_on() =>
                {
                    blocked[usize::from(name.contains("writes"))] = true;
                    self.report.changed(
                        file,
                        what,
                        "it holds for the path that a file tool is given, and not for commands",
                    );
                }
                "permissions.disableautomode" => self.report.honoured(file, what),
                _ if key.is_off() => self.report.honoured(file, what),
                "permissions.denyinsteadofprompting" => {
                    self.report.left_out(
                        file,
                        what,
                        "a question is refused only when no frontend is attached",
                    );
                }
                _ => self.report.left_out(file, what, "dshd has nothing like it"),
            }
        }
        if blocked.contains(&true) {
            self.keep_to_directories(blocked);
        }
    }

    fn start_in(&mut self, key: &Key, mode: &str) {
        let (file, what) = (&key.file.path, format!("the default mode {}", key.value));
        match mode {
            "acceptedits" => self.report.honoured(file, what),
            "default" | "manual" | "auto" => self.report.changed(file, what, ONLY_SANDBOX),
            "bypasspermissions" => {
                self.report.left_out(file, what, "only `--permission full` turns the sandbox off")
            }
            "plan" => {
                self.report.honoured(file, what);
                if !self.sources.is_subagent {
                    self.report.entry("claude-plan", "plan-first", json!({}));
                }
            }
            "dontask" => {
                let how =
                    "only what a rule allows runs, and you are still asked before it leaves the sandbox";
                self.report.changed(file, what, how);
                self.run_only_what_is_allowed(&format!("`dontAsk` in {}", file.display()));
            }
            _ => self.report.broken(file, what, format_args!("there is no such mode; {ONLY_SANDBOX}")),
        }
    }

    fn run_only_what_is_allowed(&mut self, reason: &str) {
        // A rule that names no file covers no call, and so closes its tool to all that the others do not cover.
        let closed =
            |tool| Rule { writes: vec!["!**".into()], reason: Some(reason.into()), ..for_tool(tool) };
        let mut only: Vec<Rule> = ASKING_TOOLS.map(closed).into();
        only.push(with_argument(EDITOR, "command", "view"));
        let allowed = self.allowed.iter().map(|(file, text)| {
            // Here a bare `Edit` is each tool that changes files.
            let text = if text.eq_ignore_ascii_case("edit") { "Edit(//**)" } else { text };
            translate(text, Purpose::Match, self.root(file))
        });
        let reading =
            READ_ONLY_COMMANDS.map(|start| translate(&format!("Bash({start} *)"), Purpose::Match, None));
        let rules = allowed.chain(reading).filter(|it| it.status != PartStatus::Broken);
        let is_asking = |rule: &Rule| ASKING_TOOLS.iter().any(|tool| for_tool(tool).names(&rule.tool));
        only.extend(rules.flat_map(|it| it.rules).filter(|rule| is_asking(rule) && rule.tool != "mcp__*"));
        self.deny.append(&mut self.ask);
        if !self.sources.is_subagent {
            self.report.entry("claude-allowed", "rules", json!({ "only": only }));
        }
    }

    fn keep_to_directories(&mut self, [reads, writes]: [bool; 2]) {
        let dirs = self.directories.iter().map(|dir| escape(dir)).chain([".".to_owned()]);
        let within = |is_blocked| if is_blocked { dirs.clone().collect() } else { vec!["/".to_owned()] };
        let reason = Some("the settings keep the file tools to the working directories".to_owned());
        let rule = |tool| Rule {
            reads: within(reads),
            writes: within(writes),
            reason: reason.clone(),
            ..for_tool(tool)
        };
        let only = ["read", "read_image", "grep", "glob", "lsp", "edit", "write", EDITOR].map(rule);
        if !self.sources.is_subagent {
            self.report.entry("claude-directories", "rules", json!({ "only": only }));
        }
    }
}
