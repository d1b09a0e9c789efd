//! The user's standing rules for tool calls. No bundle has this plugin, so a step pays for it only
//! where there are rules. Each layer of scope may have an entry, and all of them apply.

mod commands;
mod paths;
mod slips;

use std::{
    borrow::Cow,
    cell::{LazyCell, RefCell},
    collections::HashSet,
    path::{Path, PathBuf},
};

use dshd_sdk::{
    Cx, Declare, Error, Next, Plugin, Result,
    api::{
        log::Permission,
        scope::AnyScope,
        tools::{PreExecute, Verdict},
    },
    kernel::Initialize,
    wire,
};
use indexmap::IndexMap;
use serde_json::Value;
use wildmatch::WildMatch;

use crate::{
    commands::CommandLine,
    paths::{PATHS, RealPaths, absolute, goes_up},
};

/// The argument that holds a line of shell.
const COMMAND: &str = "command";

pub struct Rules {
    config: Config,
    /// The sessions whose tools this process has checked the rules against.
    told: RefCell<HashSet<String>>,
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

impl Plugin for Rules {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().lazy().optional(&["fs", "sessions"]);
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
        Ok(Self { config, told: RefCell::default() })
    }
}

impl Config {
    fn restricting(&self) -> impl Iterator<Item = &Rule> {
        self.deny.iter().chain(&self.ask)
    }
}

impl Rules {
    async fn apply(&self, cx: Cx, mut call: PreExecute, next: Next<PreExecute>) -> Result<Verdict> {
        self.report_unknown_tools(&cx, &call).await?;
        let misspelt = self.misspelt_for(&cx, &call).await?;
        let Config { deny, ask, allow } = &self.config;
        let [deny, ask, allow] = [deny, ask, allow]
            .map(|rules| rules.iter().filter(|rule| rule.names(&call.name)).collect::<Vec<_>>());
        let all = [&deny[..], &ask, &allow, &misspelt].concat();
        if all.is_empty() {
            return next.run(call).await;
        }
        for rule in deny.iter().chain(&ask) {
            rule.check_arguments(&cx, &call).await?;
        }
        let AnyScope { cwd, permission, .. } = cx.scope_data().await?;
        let cwd = PathBuf::from(cwd.unwrap_or_default());
        let real =
            RealPaths::of(&cx, &all.iter().flat_map(|rule| rule.paths(&call)).collect::<Vec<_>>()).await?;
        let command = argument(&call, COMMAND).unwrap_or_default().into_owned();
        let line = LazyCell::new(|| CommandLine::parse(&command));
        let touches = |name: &str, pattern: &str, value: &str| match name {
            COMMAND => line.runs(pattern),
            _ => touches(&cwd, &real, name, pattern, value),
        };
        let may_touch = |name: &str, pattern: &str, value: &str| match name {
            COMMAND => line.may_run(pattern),
            _ => touches(name, pattern, value),
        };
        // Each command of a line may have its own rule, so the patterns for commands are judged together.
        let stays = |name: &str, pattern: &str, value: &str| {
            name == COMMAND
                || (is_only(pattern, value)
                    && (!PATHS.contains(&name) || stays_within(&real, pattern, value)))
        };
        let is_allowed = || {
            let rules = allow.iter().filter(|rule| rule.matches(&call, stays));
            let patterns: Option<Vec<&str>> =
                rules.map(|rule| rule.arguments.get(COMMAND).map(String::as_str)).collect();
            // A rule that has no pattern for the command allows any.
            patterns.is_none_or(|patterns| !patterns.is_empty() && line.is_allowed_by(&patterns))
        };
        if let Some(rule) = deny.iter().find(|rule| rule.matches(&call, touches)) {
            let why = rule.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            return Ok(Verdict::Deny { reason: format!("a rule of the user's forbids it{why}") });
        }
        if let Some(Rule { tool, .. }) = misspelt.iter().find(|rule| rule.matches(&call, touches)) {
            let why = format!("A rule names the tool `{tool}`, which may be a slip for `{}`.", call.name);
            call.ask.get_or_insert(why);
        } else if let Some(rule) = ask.iter().find(|rule| rule.matches(&call, touches)) {
            call.ask.get_or_insert(
                rule.reason.clone().unwrap_or_else(|| "A rule in the config asks for it.".into()),
            );
        } else if let Some(rule) = deny.iter().chain(&ask).find(|rule| rule.matches(&call, may_touch)) {
            let pattern = &rule.arguments[COMMAND];
            call.ask.get_or_insert(format!(
                "A rule names `{pattern}`, and dshd cannot tell whether this command runs that."
            ));
        } else if permission > Some(Permission::ReadOnly) && is_allowed() {
            call.granted = Some(Permission::Full);
        }
        next.run(call).await
    }
}

impl Rule {
    fn names(&self, tool: &str) -> bool {
        WildMatch::new_case_insensitive(&self.tool).matches(tool)
    }

    /// Each of its patterns for a path, with the call's path.
    fn paths<'a>(&'a self, call: &'a PreExecute) -> impl Iterator<Item = (&'a str, &'a str)> {
        PATHS
            .into_iter()
            .filter_map(|name| Some((self.arguments.get(name)?.as_str(), call.arguments[name].as_str()?)))
    }

    /// Whether the call's arguments match. `fits` takes an argument's name, its pattern and its value.
    fn matches(&self, call: &PreExecute, fits: impl Fn(&str, &str, &str) -> bool) -> bool {
        self.arguments
            .iter()
            .all(|(name, pattern)| argument(call, name).is_some_and(|it| fits(name, pattern, &it)))
    }
}

fn argument<'a>(call: &'a PreExecute, name: &str) -> Option<Cow<'a, str>> {
    match &call.arguments[name] {
        Value::Null => None,
        Value::String(text) => Some(text.into()),
        other => Some(other.to_string().into()),
    }
}

/// The value matches as it is, or in another spelling of its path.
fn touches(cwd: &Path, real: &RealPaths, name: &str, pattern: &str, value: &str) -> bool {
    let matches = |pattern: &str, value: &str| WildMatch::new_case_insensitive(pattern).matches(value);
    if !PATHS.contains(&name) {
        return matches(pattern, value);
    }
    let patterns = [Some(pattern.to_owned()), Some(absolute(cwd, pattern)), real.pattern(pattern)];
    matches(pattern, value)
        || matches(&absolute(cwd, pattern), &absolute(cwd, value))
        || real.path(value).is_some_and(|path| patterns.iter().flatten().any(|it| matches(it, path)))
}

/// No symlink leads the path out of what the pattern names.
fn stays_within(real: &RealPaths, pattern: &str, value: &str) -> bool {
    let matches = |pattern: &str, path: &str| WildMatch::new(pattern).matches(path);
    match (real.pattern(pattern), real.path(value)) {
        (within, Some(path)) => matches(pattern, path) || within.is_some_and(|within| matches(&within, path)),
        // A hidden file is allowed only by a rule for a hidden place, or for every path.
        (within, None) => within.is_none() || pattern == "*",
    }
}

/// The value matches, and no wildcard stands for a way out of a directory.
fn is_only(pattern: &str, value: &str) -> bool {
    value == pattern || (!goes_up(value) && WildMatch::new(pattern).matches(value))
}
