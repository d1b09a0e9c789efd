//! Reads an object of hooks by event, with a word on each hook. The translator and the plugin both use it.

use std::{sync::Arc, time::Duration};

use dshd_sdk::{api::setup::PartStatus, did_you_mean};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{
    condition::Condition,
    config::{Owner, Source},
    event::{Event, Named},
    matcher::Matcher,
    scripts::reads_input_as_program,
};

const TYPES: [&str; 5] = ["command", "http", "mcp_tool", "prompt", "agent"];
#[rustfmt::skip]
const FIELDS: [&str; 22] = [
    "type", "if", "timeout", "statusMessage", "once", "onFailure", "command", "args", "shell", "async",
    "asyncRewake", "rewakeMessage", "rewakeSummary", "url", "headers", "allowedEnvVars", "server", "tool",
    "input", "prompt", "model", "continueOnBlock",
];
/// Notes for people, which ask for nothing.
const COMMENTS: [&str; 5] = ["description", "comment", "name", "id", "schema"];
/// How much of a command names its hook.
const LABEL_CHARS: usize = 80;

pub struct Hook {
    pub event: Event,
    pub matcher: Matcher,
    pub condition: Option<Condition>,
    pub action: Action,
    pub timeout: Option<Duration>,
    pub background: Option<Background>,
    pub once: bool,
    pub status_message: Option<String>,
    /// `onFailure`, if it is given.
    pub blocks_on_failure: Option<bool>,
    /// Such as ``the Stop hook `make test` ``.
    pub label: String,
    pub source: Arc<Source>,
}

#[derive(PartialEq)]
pub enum Action {
    Shell { command: String, is_powershell: bool },
    Program(Vec<String>),
    Http { url: String, headers: IndexMap<String, String>, variables: Vec<String> },
    McpTool { name: String, input: Value },
    Prompt { prompt: String, model: Option<String>, is_agent: bool, ends_turn: bool },
}

#[derive(PartialEq)]
pub struct Background {
    pub wakes: bool,
    pub message: Option<String>,
    pub summary: Option<String>,
}

pub struct Finding {
    pub what: String,
    pub status: PartStatus,
    pub reason: String,
    /// For a broken part, the event that it may guard.
    pub guards: Option<Event>,
}

#[derive(Default)]
pub struct Parsed {
    pub hooks: Vec<Arc<Hook>>,
    pub findings: Vec<Finding>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Written {
    r#type: Option<String>,
    r#if: Option<String>,
    /// In seconds.
    timeout: Option<f64>,
    status_message: Option<String>,
    once: bool,
    on_failure: Option<String>,
    command: Option<String>,
    args: Option<Vec<String>>,
    shell: Option<String>,
    r#async: bool,
    async_rewake: bool,
    rewake_message: Option<String>,
    rewake_summary: Option<String>,
    url: Option<String>,
    headers: IndexMap<String, String>,
    allowed_env_vars: Vec<String>,
    server: Option<String>,
    tool: Option<String>,
    input: Map<String, Value>,
    prompt: Option<String>,
    model: Option<String>,
    continue_on_block: bool,
}

impl Hook {
    /// Of the hooks that are the same, only one runs for an event.
    pub fn is_same(&self, other: &Self) -> bool {
        (&self.action, &self.background, &self.source.variables, self.blocks_on_failure)
            == (&other.action, &other.background, &other.source.variables, other.blocks_on_failure)
    }
}

impl Parsed {
    pub fn of(source: Source) -> Self {
        let (source, mut parsed) = (Arc::new(source), Self::default());
        match &source.hooks {
            Value::Null => {}
            Value::Object(table) => {
                table.iter().for_each(|(name, groups)| parsed.add_event(&source, name, groups))
            }
            other => {
                parsed.add_unreadable("`hooks`", "it must be an object of hooks by event", &other.to_string())
            }
        }
        parsed
    }

    /// What it guards is judged by the names of events in its text.
    pub fn add_unreadable(&mut self, what: &str, cause: &str, text: &str) {
        let text = text.to_lowercase();
        let guards = [
            Event::UserPromptSubmit,
            Event::UserPromptExpansion,
            Event::PreToolUse,
            Event::PermissionRequest,
        ]
        .into_iter()
        .find(|event| text.contains(&format!("{event:?}").to_lowercase()))
        .or(text.contains("posttooluse").then_some(Event::PostToolUse));
        self.findings.push(Finding {
            what: what.into(),
            status: PartStatus::Broken,
            reason: cause.into(),
            guards,
        });
    }

    pub fn add_broken(&mut self, event: Event, what: String, reason: String) {
        // A `PostToolUse` hook may keep a secret from the model.
        let guards =
            (event.is_guard() || event.is_of_elicitation() || event == Event::PostToolUse).then_some(event);
        self.findings.push(Finding { what, status: PartStatus::Broken, reason, guards });
    }

    fn add_left_out(&mut self, what: String, reason: String) {
        self.findings.push(Finding { what, status: PartStatus::LeftOut, reason, guards: None });
    }

    fn add_event(&mut self, source: &Arc<Source>, name: &str, groups: &Value) {
        let what = format!("the `{name}` hooks");
        let event = match Event::named(name) {
            Named::Event(Event::Stop) if source.owner == Owner::Agent => Event::SubagentStop,
            Named::Event(event) => event,
            _ if is_comment(name) || groups.as_array().is_some_and(Vec::is_empty) => return,
            Named::Absent(why) => return self.add_left_out(what, why),
            Named::Typo(event) => {
                return self.add_broken(
                    event,
                    what,
                    format!("there is no event `{name}`; did you mean `{event:?}`?"),
                );
            }
            Named::Unknown if name.eq_ignore_ascii_case("hooks") => {
                return self.add_unreadable(
                    "`hooks`",
                    "it has another `hooks` inside it",
                    &groups.to_string(),
                );
            }
            Named::Unknown => return self.add_left_out(what, "dshd knows no such event".into()),
        };
        match groups {
            Value::Null => {}
            Value::Array(groups) => groups.iter().for_each(|group| self.add_group(source, event, group)),
            _ => self.add_broken(
                event,
                what,
                "they must be a list of objects with `matcher` and `hooks`".into(),
            ),
        }
    }

    fn add_group(&mut self, source: &Arc<Source>, event: Event, group: &Value) {
        let what = format!("a group of {event:?} hooks");
        let (group, mut notes) = known_fields(group, &["matcher", "hooks"]);
        let Some(Value::Array(hooks)) = group.get("hooks") else {
            return self.add_broken(event, what, "it must be an object with a list `hooks`".into());
        };
        let matcher = match group.get("matcher").filter(|_| event.has_matcher()) {
            None => Ok(Matcher::All),
            Some(Value::String(text)) => Matcher::parse(text),
            Some(_) => Err("it must be a string".into()),
        };
        let matcher = match matcher {
            Ok(matcher) => matcher,
            Err(cause) => {
                return self.add_broken(event, what, format!("its `matcher` cannot be read: {cause}"));
            }
        };
        if event == Event::PermissionRequest
            && ["ExitPlanMode", "AskUserQuestion"].iter().any(|it| matcher.lists(it))
        {
            notes.push("`ExitPlanMode` and `AskUserQuestion` ask you without this event".into());
        }
        for hook in hooks {
            let (fields, more) = known_fields(hook, &FIELDS);
            let (label, mut notes) = (label(event, &fields), [&notes[..], &more].concat());
            match read_hook(source, event, &matcher, fields, &label, &mut notes) {
                Err(cause) => self.add_broken(event, label, [vec![cause], notes].concat().join("; ")),
                Ok(hook) => self.add_hook(hook, &notes),
            }
        }
    }

    fn add_hook(&mut self, hook: Hook, notes: &[String]) {
        let (event, what) = (hook.event, hook.label.clone());
        let subjects = event.subjects();
        if !subjects.is_empty() && !subjects.iter().any(|subject| hook.matcher.matches(subject)) {
            return self.add_left_out(what, format!("its matcher fits none of `{}`", subjects.join("`, `")));
        }
        if hook.condition.is_some() && !event.is_of_tool() {
            return self.add_left_out(what, "a hook with `if` runs only for the events of a tool".into());
        }
        if matches!(hook.action, Action::Prompt { .. }) && !event.takes_model() {
            return self.add_left_out(what, "a model cannot answer this event".into());
        }
        let status = if notes.is_empty() { PartStatus::Honoured } else { PartStatus::Changed };
        self.findings.push(Finding { what, status, reason: notes.join("; "), guards: None });
        self.hooks.push(Arc::new(hook));
    }
}

fn read_hook(
    source: &Arc<Source>,
    event: Event,
    matcher: &Matcher,
    mut fields: Map<String, Value>,
    label: &str,
    notes: &mut Vec<String>,
) -> Result<Hook, String> {
    // A number in quotes has only one meaning, and is no reason to stop all tools.
    if let Some(seconds) = fields.get("timeout").and_then(|it| it.as_str()?.trim().parse::<u32>().ok()) {
        fields.insert("timeout".into(), seconds.into());
    }
    for (name, value) in &fields {
        let one = Map::from_iter([(name.clone(), value.clone())]);
        Written::deserialize(one).map_err(|error| format!("its `{name}` is wrong: {error}"))?;
    }
    let written = Written::deserialize(fields).map_err(|error| error.to_string())?;
    let action = written.action(source)?;
    let blocks_on_failure =
        written.on_failure.as_deref().map(|text| one_of("onFailure", text, &["continue", "block"]));
    let once = written.once && matches!(source.owner, Owner::Config | Owner::Skill);
    if written.once && !once {
        notes.push("`once` counts only in a skill, as in Claude Code".into());
    }
    let is_command = matches!(action, Action::Shell { .. } | Action::Program(_));
    let is_async = written.r#async || written.async_rewake;
    if is_async && !is_command {
        notes.push("only a command runs in the background".into());
    }
    let rule = written.r#if.as_deref().filter(|rule| !rule.trim().is_empty());
    let condition = rule.and_then(|rule| Condition::parse(rule, source, notes));
    // The session's end would kill it.
    let background = (is_async && is_command && event != Event::SessionEnd).then_some(Background {
        wakes: written.async_rewake,
        message: written.rewake_message,
        summary: written.rewake_summary,
    });
    Ok(Hook {
        event,
        matcher: matcher.clone(),
        condition,
        action,
        timeout: written.timeout.filter(|it| *it > 0.0).map(|it| Duration::from_secs_f64(it.min(1e7))),
        background,
        once,
        status_message: written.status_message,
        blocks_on_failure: blocks_on_failure.transpose()?.map(|choice| choice == "block"),
        label: label.to_owned(),
        source: source.clone(),
    })
}

impl Written {
    fn action(&self, source: &Source) -> Result<Action, String> {
        let needs = |name: &str, value: &Option<String>| {
            let missing = || format!("it has no `{name}`, or an empty one; give it one, or remove the hook");
            value.clone().filter(|text| !text.trim().is_empty()).ok_or_else(missing)
        };
        Ok(match one_of("type", self.r#type.as_deref().unwrap_or("command"), &TYPES)? {
            "command" => self.command(needs("command", &self.command)?)?,
            "http" => {
                let url = source.fill(&needs("url", &self.url)?, |_| true);
                match reqwest::Url::parse(&url)
                    .map_err(|error| format!("its `url` is wrong: {error}"))?
                    .scheme()
                {
                    "http" | "https" => {}
                    _ => return Err("its `url` must start with http:// or https://".into()),
                }
                Action::Http { url, headers: self.headers.clone(), variables: self.allowed_env_vars.clone() }
            }
            "mcp_tool" => {
                let (server, tool) = (needs("server", &self.server)?, needs("tool", &self.tool)?);
                let name = format!("mcp__{}__{tool}", server.replace(':', "_"));
                Action::McpTool { name, input: self.input.clone().into() }
            }
            kind => Action::Prompt {
                prompt: needs("prompt", &self.prompt)?,
                model: self.model.clone(),
                is_agent: kind == "agent",
                ends_turn: kind == "prompt" && !self.continue_on_block,
            },
        })
    }

    fn command(&self, command: String) -> Result<Action, String> {
        let words: Vec<&str> = match &self.args {
            Some(args) => [&command].into_iter().chain(args).map(String::as_str).collect(),
            None => command.split_whitespace().collect(),
        };
        if reads_input_as_program(&words) {
            return Err(format!(
                "`{}` would run the event's text as a program; name a script in `args`",
                words[0]
            ));
        }
        if self.args.is_some() {
            return Ok(Action::Program(words.into_iter().map(Into::into).collect()));
        }
        if command.contains("${user_config.") {
            return Err("a shell would run the value of `${user_config.*}`; use `args`".into());
        }
        let shell = one_of("shell", self.shell.as_deref().unwrap_or("bash"), &["bash", "powershell"])?;
        Ok(Action::Shell { command: command.replace("\r\n", "\n"), is_powershell: shell == "powershell" })
    }
}

fn one_of(field: &str, text: &str, choices: &[&'static str]) -> Result<&'static str, String> {
    let found = choices.iter().copied().find(|choice| choice.eq_ignore_ascii_case(text.trim()));
    found.ok_or_else(|| format!("its `{field}` is `{text}`, and must be one of `{}`", choices.join("`, `")))
}

/// The fields under their proper names, and a note on each other one.
fn known_fields(object: &Value, known: &[&str]) -> (Map<String, Value>, Vec<String>) {
    let (mut fields, mut notes) = (Map::new(), Vec::new());
    for (key, value) in object.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        match known.iter().find(|name| name.eq_ignore_ascii_case(&key.replace('_', ""))) {
            Some(name) => _ = fields.insert((*name).to_owned(), value.clone()),
            None if is_comment(key) => {}
            None => notes.push(format!("the field `{key}` has no meaning{}", did_you_mean(key, known))),
        }
    }
    (fields, notes)
}

fn is_comment(key: &str) -> bool {
    key.starts_with("//") || COMMENTS.contains(&key.trim_start_matches(['_', '$']))
}

fn label(event: Event, fields: &Map<String, Value>) -> String {
    let Some(main) = ["command", "url", "tool", "prompt"].iter().find_map(|key| fields.get(*key)?.as_str())
    else {
        return format!("a {event:?} hook");
    };
    let args = fields.get("args").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
    let mut text =
        [main].into_iter().chain(args).flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ");
    if let Some(mut url) = fields.get("url").and_then(|_| reqwest::Url::parse(main).ok()) {
        // The rest may hold a key.
        url.set_query(None);
        text = format!("{}{}", url.origin().ascii_serialization(), url.path());
    }
    if let Some((cut, _)) = text.char_indices().nth(LABEL_CHARS) {
        text.replace_range(cut.., "…");
    }
    format!("the {event:?} hook `{text}`")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The only finding, as `STATUS[ guard]: REASON`.
    fn finding(hooks: Value) -> String {
        let parsed = Parsed::of(Source { hooks, owner: Owner::Settings, ..Source::default() });
        let [Finding { status, reason, guards, .. }] = &parsed.findings[..] else {
            panic!("not one finding")
        };
        assert_eq!(parsed.hooks.len(), usize::from(*status <= PartStatus::Changed));
        format!("{status:?}{}: {reason}", if guards.is_some() { " guard" } else { "" })
    }

    #[test]
    fn each_event_and_group_is_honoured_or_named() {
        let hooks = json!([{"command": "true"}]);
        for (table, expected) in [
            (json!({"pre_tool_use": [{"Matcher": "^(?!Read)", "HOOKS": hooks}]}), "Honoured"),
            (json!({"Setup": [{"hooks": hooks}]}), "LeftOut: dshd has no `--init`"),
            (json!({"ConfigChange": [{"hooks": hooks}]}), "LeftOut: they never run, so they guard nothing"),
            (json!({"Sunrise": [{"hooks": hooks}]}), "LeftOut: dshd knows no such event"),
            (
                json!({"PreTolUse": [{"hooks": hooks}]}),
                "Broken guard: there is no event `PreTolUse`; did you mean",
            ),
            (json!({"SesionStart": [{"hooks": hooks}]}), "Broken: there is no event"),
            (json!({"PreToolUse": [{"matcher": "(", "hooks": hooks}]}), "Broken guard: its `matcher`"),
            (json!({"PreToolUse": hooks}), "Broken guard: it must be an object with a list `hooks`"),
            (json!({"Stop": {"hooks": hooks}}), "Broken: they must be a list"),
            (json!({"Stop": [{"matcher": "(", "hooks": hooks}]}), "Honoured"),
            (
                json!({"SessionStart": [{"matcher": "clear", "hooks": hooks}]}),
                "LeftOut: its matcher fits none",
            ),
            (json!([{"event": "PreToolUse"}]), "Broken guard: it must be an object"),
        ] {
            let found = finding(table.clone());
            assert!(found.starts_with(expected), "{table}: {found}");
        }
    }

    #[test]
    fn each_field_of_a_hook_is_honoured_or_named() {
        for (hook, expected) in [
            (json!({"Type": "Command", "command": "bash", "args": ["a.sh"], "_comment": "mine"}), "Honoured"),
            (
                json!({"command": "a", "timeuot": 1}),
                "Changed: the field `timeuot` has no meaning; did you mean",
            ),
            (json!({"command": "a", "once": true}), "Changed: `once` counts only in a skill"),
            (json!({"command": " "}), "Broken guard: it has no `command`"),
            (json!({"command": "a", "timeout": "5"}), "Honoured"),
            (json!({"command": "a", "timeout": "soon"}), "Broken guard: its `timeout` is wrong"),
            (json!({"command": "a", "onFailure": "deny"}), "Broken guard: its `onFailure` is `deny`"),
            (json!({"command": "bash", "arg": ["a.sh"]}), "Broken guard: `bash` would run the event's text"),
            (
                json!({"command": "/bin/python3", "args": ["-u", "-"]}),
                "Broken guard: `/bin/python3` would run",
            ),
            (json!({"command": "a ${user_config.key}"}), "Broken guard: a shell would run"),
            (json!({"type": "function"}), "Broken guard: its `type` is `function`"),
            (json!({"type": "http", "url": "file:///a"}), "Broken guard: its `url` must start"),
            (json!({"type": "mcp_tool", "server": "a"}), "Broken guard: it has no `tool`"),
        ] {
            let found = finding(json!({"PreToolUse": [{"hooks": [hook]}]}));
            assert!(found.starts_with(expected), "{hook}: {found}");
        }
    }
}
