//! The user's standing rules for tool calls. No bundle has this plugin, so a step pays for it only
//! where there are rules. Each layer of scope may have an entry, and all of them apply.

use std::path::{Component, Path, PathBuf};

use dshd_sdk::{
    Cx, Declare, Error, Next, Plugin, Result,
    api::{
        log::Permission,
        tools::{PreExecute, Tool, Verdict},
    },
    home::expand_tilde,
    kernel::Initialize,
    wire,
};
use indexmap::IndexMap;
use serde_json::Value;
use wildmatch::WildMatch;

/// What lets one shell command run another, or write to a file.
const OPERATORS: [char; 10] = [';', '&', '|', '\n', '(', ')', '`', '$', '<', '>'];

pub struct Rules {
    config: Config,
}

#[wire(config)]
#[derive(Default)]
#[serde(default)]
pub struct Config {
    /// Calls that never run.
    #[schemars(extend("x-restriction" = "adds"))]
    deny: Vec<Rule>,
    /// Calls that the user approves one by one.
    #[schemars(extend("x-restriction" = "adds"))]
    ask: Vec<Rule>,
    /// Calls that get the wider permission that they ask for, unless the session is read-only.
    #[schemars(extend("x-restriction" = "allows"))]
    allow: Vec<Rule>,
}

#[wire(config)]
struct Rule {
    /// The tool's name, with `*` and `?`.
    tool: String,
    /// Such patterns for its arguments. All must match.
    #[serde(default)]
    arguments: IndexMap<String, String>,
    /// For the model if the call is denied, and for the user if they are asked.
    reason: Option<String>,
}

/// The part of a scope's data that matters here. A scope that is not a session's may have none of it.
#[wire]
struct Place {
    #[serde(default)]
    cwd: PathBuf,
    permission: Option<Permission>,
}

impl Plugin for Rules {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().lazy();
        // Just before `approval`, so that it sees the final arguments.
        declare.wrap("apply", Self::apply).guard().priority(i32::MIN + 1).writes("granted").writes("ask");
    }

    async fn initialize(config: Config, _: Initialize) -> Result<Self> {
        let Config { deny, ask, allow } = &config;
        let is_name = |tool: &str| !tool.is_empty() && !tool.contains(['(', ' ', '|', ',', ':']);
        if let Some(Rule { tool, .. }) = deny.iter().chain(ask).chain(allow).find(|rule| !is_name(&rule.tool))
        {
            let example = r#"{ tool = "bash", arguments.command = "git push*" }"#;
            return Err(Error::invalid(format!(
                "`{tool}` is not one tool's name; a rule is written {example}"
            )));
        }
        Ok(Self { config })
    }
}

impl Rules {
    async fn apply(&self, cx: Cx, mut call: PreExecute, next: Next<PreExecute>) -> Result<Verdict> {
        let Config { deny, ask, allow } = &self.config;
        if !deny.iter().chain(ask).chain(allow).any(|rule| rule.names(&call)) {
            return next.run(call).await;
        }
        for rule in deny.iter().chain(ask) {
            rule.check(&cx, &call).await?;
        }
        let Place { cwd, permission } = cx.scope_data().await?;
        let touches = |name: &str, pattern: &str, value: &str| touches(&cwd, name, pattern, value);
        if let Some(rule) = deny.iter().find(|rule| rule.matches(&call, touches)) {
            let why = rule.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            return Ok(Verdict::Deny { reason: format!("a rule of the user's forbids it{why}") });
        }
        if let Some(rule) = ask.iter().find(|rule| rule.matches(&call, touches)) {
            call.ask.get_or_insert(
                rule.reason.clone().unwrap_or_else(|| "A rule in the config asks for it.".into()),
            );
        } else if permission > Some(Permission::ReadOnly)
            && allow.iter().any(|rule| rule.matches(&call, is_only))
        {
            call.granted = Some(Permission::Full);
        }
        next.run(call).await
    }
}

impl Rule {
    fn names(&self, call: &PreExecute) -> bool {
        WildMatch::new_case_insensitive(&self.tool).matches(&call.name)
    }

    /// A rule with a misspelt argument would never match, and so would let pass what it is to stop.
    async fn check(&self, cx: &Cx, call: &PreExecute) -> Result<()> {
        let mut absent = self.arguments.keys().filter(|name| call.arguments.get(name).is_none()).peekable();
        if !self.tool.eq_ignore_ascii_case(&call.name) || absent.peek().is_none() {
            return Ok(());
        }
        let tool = cx.contribution::<Tool>(&call.name).await?;
        let schema = tool.and_then(|tool| tool.data.input).unwrap_or_default();
        let Some(known) = schema["properties"].as_object() else { return Ok(()) };
        absent.find(|name| !known.contains_key(*name)).map_or(Ok(()), |name| {
            let known = known.keys().cloned().collect::<Vec<_>>().join(", ");
            Err(Error::invalid(format!(
                "a rule in the config of `rules` names the argument `{name}`, and `{}` has only {known}",
                call.name
            )))
        })
    }

    /// `fits` takes an argument's name, its pattern and its value.
    fn matches(&self, call: &PreExecute, fits: impl Fn(&str, &str, &str) -> bool) -> bool {
        self.names(call)
            && self.arguments.iter().all(|(name, pattern)| match &call.arguments[name] {
                Value::Null => false,
                Value::String(text) => fits(name, pattern, text),
                other => fits(name, pattern, &other.to_string()),
            })
    }
}

/// The value matches as it is, or in another spelling of its path, or any one of the commands in it does.
fn touches(cwd: &Path, name: &str, pattern: &str, value: &str) -> bool {
    let matches = |pattern: &str, value: &str| WildMatch::new_case_insensitive(pattern).matches(value);
    let spaced = |command: &str| command.split_whitespace().collect::<Vec<_>>().join(" ");
    matches(pattern, value)
        || match name {
            "command" => value.split(OPERATORS).any(|command| matches(&spaced(pattern), &spaced(command))),
            "file_path" | "path" | "workdir" => matches(&absolute(cwd, pattern), &absolute(cwd, value)),
            _ => false,
        }
}

/// By its text alone, since the files may be on another machine.
fn absolute(cwd: &Path, path: &str) -> String {
    let mut absolute = PathBuf::new();
    for part in cwd.join(expand_tilde(path.as_ref())).components() {
        if part == Component::ParentDir { _ = absolute.pop() } else { absolute.push(part) }
    }
    absolute.to_string_lossy().into_owned()
}

/// The value matches, and no wildcard stands for a second command or a way out of a directory.
fn is_only(name: &str, pattern: &str, value: &str) -> bool {
    let escapes =
        value.split(['/', ' ']).any(|part| part == "..") || (name == "command" && value.contains(OPERATORS));
    value == pattern || (!escapes && WildMatch::new(pattern).matches(value))
}
