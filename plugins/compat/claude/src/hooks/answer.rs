//! What hooks answer, by their exit code and their output.

use std::sync::Arc;

use dshd_sdk::api::mcp::{ElicitAction, Elicited};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{event::Event, parse::Hook};

/// The exit code by which a hook blocks.
pub const BLOCK: i32 = 2;

/// How a program says, in lower case, that the sandbox may have refused something.
const SANDBOX_SIGNS: [&str; 11] = [
    "permission denied",
    "read-only file system",
    "operation not permitted",
    "eacces",
    "erofs",
    "eperm",
    "network is unreachable",
    "could not resolve",
    "could not connect",
    "cannot open display",
    "d-bus",
];
/// The same for a script, or a part of one, that is not there.
const MISSING_SIGNS: [&str; 6] = [
    "cannot find module",
    "cannot find package",
    "module not found",
    "no module named",
    "no such file",
    "syntaxerror",
];

/// How a hook of any type has ended.
#[derive(Default)]
pub struct Ended {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub struct Failure {
    pub cause: String,
    /// It never came to a decision. An exit code such as 1 alone is how many hooks say "nothing to do".
    pub is_undecided: bool,
    pub may_be_sandbox: bool,
}

/// What the hooks of one event say together.
#[derive(Default)]
pub struct Answers {
    /// Why the prompt or the call is refused, or the turn may not end.
    pub block: Option<String>,
    /// Why the agent is to stop altogether.
    pub halt: Option<String>,
    /// Why the user is to be asked.
    pub ask: Option<String>,
    pub is_allowed: bool,
    /// Why the model may not see the tool's result.
    pub withheld: Option<String>,
    /// For the model.
    pub context: Vec<String>,
    pub inputs: Vec<Map<String, Value>>,
    pub outputs: Vec<(Arc<Hook>, Value)>,
    /// For an MCP server, in place of the user's answer.
    pub elicited: Vec<Elicited>,
    pub title: Option<String>,
    /// For the user.
    pub messages: Vec<String>,
    /// The same, and said once in a session.
    pub warnings: Vec<String>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Printed {
    r#continue: Option<bool>,
    stop_reason: Option<String>,
    decision: Option<String>,
    reason: Option<String>,
    system_message: Option<String>,
    terminal_sequence: Option<String>,
    hook_specific_output: Option<Specific>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Specific {
    permission_decision: Option<String>,
    permission_decision_reason: Option<String>,
    decision: Option<Decision>,
    updated_input: Option<Map<String, Value>>,
    updated_tool_output: Option<Value>,
    #[serde(rename = "updatedMCPToolOutput")]
    updated_mcp_tool_output: Option<Value>,
    additional_context: Option<String>,
    initial_user_message: Option<String>,
    session_title: Option<String>,
    watch_paths: Option<Vec<Value>>,
    action: Option<Value>,
    content: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Decision {
    behavior: String,
    message: Option<String>,
    interrupt: Option<bool>,
    updated_input: Option<Map<String, Value>>,
    updated_permissions: Option<Vec<Value>>,
}

impl Failure {
    pub fn undecided(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), is_undecided: true, may_be_sandbox: false }
    }

    fn of(Ended { code, stderr, .. }: &Ended) -> Self {
        let lower = stderr.to_lowercase();
        let has = |signs: &[&str]| signs.iter().any(|sign| lower.contains(sign));
        // A stack trace ends with lines that say little.
        let tells = |line: &&str| {
            SANDBOX_SIGNS.iter().chain(&MISSING_SIGNS).any(|it| line.to_lowercase().contains(it))
        };
        let line = stderr.lines().find(tells).or(stderr.trim().lines().next_back());
        let line = line.map(|line| format!(": {}", line.trim().chars().take(300).collect::<String>()));
        Self {
            cause: format!("it exited with {code}{}", line.unwrap_or_default()),
            is_undecided: *code >= 126 || has(&SANDBOX_SIGNS) || has(&MISSING_SIGNS),
            may_be_sandbox: has(&SANDBOX_SIGNS),
        }
    }
}

/// Python, dash and uv exit with 2 when they cannot start a script, which is not the hook's refusal.
fn has_not_started(Ended { stdout, stderr, .. }: &Ended) -> bool {
    let (mut lines, lower) = (stderr.trim().lines(), stderr.to_lowercase());
    let Some((program, message)) = lines.next().and_then(|line| line.split_once(": ")) else { return false };
    let starts = |signs: &[&str]| signs.iter().any(|sign| message.to_lowercase().starts_with(sign));
    stdout.trim().is_empty()
        && lines.all(|line| line.trim_start().starts_with("Caused by: "))
        && match program {
            "error" => starts(&["failed to "]) && lower.contains("(os error "),
            _ => {
                !program.contains(' ') && starts(&["can't open file '", "0: cannot open ", "0: can't open "])
            }
        }
}

impl Answers {
    pub fn add(&mut self, hook: &Arc<Hook>, ended: &Ended) -> Result<(), Failure> {
        let (event, stdout) = (hook.event, ended.stdout.trim_start_matches('\u{feff}').trim());
        let blocks = ended.code == BLOCK && event.can_block() && event != Event::PermissionRequest;
        // With `"onFailure": "continue"`, a refusal that only looks so would let the call pass.
        if blocks && hook.blocks_on_failure != Some(false) && has_not_started(ended) {
            return Err(Failure { is_undecided: true, ..Failure::of(ended) });
        }
        let mut own = Self::default();
        let printed = stdout.starts_with('{').then(|| {
            let printed = serde_json::from_str(stdout).map_err(|error| error.to_string())?;
            own.add_printed(hook, printed)
        });
        let takes_text = event == Event::SessionStart || event.is_of_prompt();
        match (printed, ended.code) {
            _ if blocks => _ = own.block.get_or_insert_with(|| reason(Some(&ended.stderr))),
            (Some(Ok(())), _) => {}
            (Some(Err(cause)), _) if event != Event::SessionStart => {
                return Err(Failure::undecided(format!(
                    "its output is not JSON of the right shape: {cause}"
                )));
            }
            (_, 0) => own.context.extend(filled(takes_text.then(|| stdout.to_owned()))),
            _ => return Err(Failure::of(ended)),
        }
        self.merge(own);
        Ok(())
    }

    fn add_printed(&mut self, hook: &Arc<Hook>, printed: Printed) -> Result<(), String> {
        let own = printed.hook_specific_output.unwrap_or_default();
        let request = own.decision.filter(|_| hook.event == Event::PermissionRequest);
        let is_before_call = matches!(hook.event, Event::PreToolUse | Event::PreSkillShellCommand);
        let of_call = own.permission_decision.as_ref().filter(|_| is_before_call);
        for (decision, why) in [
            (printed.decision.as_ref(), printed.reason.as_deref()),
            (of_call, own.permission_decision_reason.as_deref()),
            (request.as_ref().map(|it| &it.behavior), request.as_ref().and_then(|it| it.message.as_deref())),
        ] {
            match decision.map(|word| word.to_lowercase()).as_deref() {
                None => {}
                Some("block" | "deny") => join(&mut self.block, Some(reason(why))),
                // No call can be put off here, so the user decides on it.
                Some("ask" | "defer") => join(&mut self.ask, Some(reason(why))),
                Some("approve" | "allow") => self.is_allowed = true,
                Some(other) => return Err(format!("`{other}` is not a decision")),
            }
        }
        if printed.r#continue == Some(false) {
            self.halt = Some(reason(printed.stop_reason.as_deref()));
        }
        let mut unused = Vec::from_iter(printed.terminal_sequence.map(|_| "terminalSequence"));
        unused.extend(own.watch_paths.filter(|paths| !paths.is_empty()).map(|_| "watchPaths"));
        if let Some(request) = request {
            self.halt = self.halt.take().or(self.block.clone().filter(|_| request.interrupt == Some(true)));
            self.inputs.extend(request.updated_input);
            unused.extend(
                request.updated_permissions.filter(|all| !all.is_empty()).map(|_| "updatedPermissions"),
            );
        }
        self.warnings.extend(
            unused
                .iter()
                .map(|field| format!("`{field}` in the answer of {} has no effect in dshd.", hook.label)),
        );
        if let Some(action) = own.action.filter(|_| hook.event.is_of_elicitation()) {
            let action = ElicitAction::deserialize(action).map_err(|error| error.to_string())?;
            let content =
                Option::deserialize(own.content.unwrap_or_default()).map_err(|error| error.to_string())?;
            self.elicited.push(Elicited { action, content });
        }
        self.inputs.extend(own.updated_input);
        self.outputs.extend(
            own.updated_tool_output.or(own.updated_mcp_tool_output).map(|output| (hook.clone(), output)),
        );
        self.context
            .extend([own.additional_context, own.initial_user_message].into_iter().filter_map(filled));
        self.messages.extend(filled(printed.system_message));
        self.title = filled(own.session_title);
        Ok(())
    }

    pub fn merge(&mut self, other: Self) {
        join(&mut self.block, other.block);
        join(&mut self.halt, other.halt);
        join(&mut self.ask, other.ask);
        join(&mut self.withheld, other.withheld);
        self.is_allowed |= other.is_allowed;
        self.context.extend(other.context);
        self.inputs.extend(other.inputs);
        self.outputs.extend(other.outputs);
        self.elicited.extend(other.elicited);
        self.title = other.title.or(self.title.take());
        self.messages.extend(other.messages);
        self.warnings.extend(other.warnings);
    }
}

fn filled(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.trim().is_empty())
}

fn reason(text: Option<&str>) -> String {
    text.map(str::trim).filter(|text| !text.is_empty()).unwrap_or("it gave no reason").to_owned()
}

pub fn join(reasons: &mut Option<String>, more: Option<String>) {
    match (reasons.as_mut(), more) {
        (Some(earlier), Some(more)) if !earlier.contains(&more) => earlier.extend(["\n", &more]),
        (None, more) => *reasons = more,
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::hooks::{config::Source, parse::Parsed};

    #[test]
    fn the_exit_code_and_the_output_give_the_decision() {
        let decide = |word: &str| {
            json!({"hookSpecificOutput": {"permissionDecision": word, "permissionDecisionReason": "why"}})
                .to_string()
        };
        let refuse =
            json!({"hookSpecificOutput": {"decision": {"behavior": "deny", "message": "why"}}}).to_string();
        for (event, code, stdout, stderr, expected) in [
            ("PreToolUse", 1, decide("deny"), "", "block why"),
            ("PreToolUse", 2, decide("deny"), "other", "block why"),
            ("PreToolUse", 2, decide("allow"), "no", "block no"),
            ("PreToolUse", 2, "{broken".into(), "no", "block no"),
            ("PreToolUse", 0, decide("defer"), "", "ask why"),
            ("PreToolUse", 0, r#"{"decision": "approve"}"#.into(), "", "allow"),
            ("PreToolUse", 0, decide("nope"), "", "undecided"),
            ("PreToolUse", 0, r#"{"decision": "block", "reason": "a "b""}"#.into(), "", "undecided"),
            ("PreToolUse", 127, String::new(), "", "undecided"),
            ("PreToolUse", 1, String::new(), "Error: Cannot find module 'a'\n  at b", "undecided"),
            ("PreToolUse", 1, String::new(), "OSError: Read-only file system", "undecided"),
            (
                "PreToolUse",
                2,
                String::new(),
                "python3: can't open file '/a.py': [Errno 2] No such",
                "undecided",
            ),
            ("Stop", 2, String::new(), "sh: 0: cannot open a.sh: No such file", "undecided"),
            (
                "Stop",
                2,
                String::new(),
                "error: Failed to spawn: `a`\n  Caused by: No (os error 2)",
                "undecided",
            ),
            ("Stop", 2, String::new(), "sh: 0: cannot open a\nfix it", "block sh: 0: cannot open a\nfix it"),
            ("PreToolUse", 1, String::new(), "", "failed"),
            ("PreToolUse", 0, "text".into(), "", ""),
            ("PermissionRequest", 2, String::new(), "no", "failed"),
            ("PermissionRequest", 0, refuse, "", "block why"),
            ("SessionStart", 0, "{a} b".into(), "", "{a} b"),
            ("SessionStart", 2, String::new(), "no", "failed"),
        ] {
            let hooks = json!({event: [{"hooks": [{"command": "a"}]}]});
            let (hook, mut answers) =
                (&Parsed::of(Source { hooks, ..Source::default() }).hooks[0], Answers::default());
            let added = answers.add(hook, &Ended { code, stdout: stdout.clone(), stderr: stderr.into() });
            let found = match (added, answers.block, answers.ask) {
                (Err(failure), ..) => if failure.is_undecided { "undecided" } else { "failed" }.into(),
                (_, Some(why), _) => format!("block {why}"),
                (_, _, Some(why)) => format!("ask {why}"),
                _ if answers.is_allowed => "allow".into(),
                _ => answers.context.concat(),
            };
            assert_eq!(found, expected, "{event} {code} {stdout} {stderr}");
        }
    }
}
