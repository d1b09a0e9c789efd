//! The user's standing rules for tool calls. No bundle has this plugin, so a step pays for it only
//! where there are rules. Each layer of scope may have an entry, and all of them apply.

mod commands;
mod matching;
mod paths;
mod typos;

use std::{cell::RefCell, collections::HashSet};

use dshd_sdk::{
    Cx, Declare, Error, Next, Plugin, Result,
    api::{
        log::Permission,
        scope::AnyScope,
        tools::{PreExecute, Role, Tool, Verdict},
    },
    kernel::Initialize,
    wire,
};
use indexmap::IndexMap;
use wildmatch::WildMatch;

use crate::{matching::Call, paths::RealPaths};

pub struct Rules {
    config: Config,
    /// The sessions whose tools this process has checked the rules against.
    checked: RefCell<HashSet<String>>,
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
        // Just before `history-guard` and `approval`, so that it sees the final arguments.
        declare.wrap("apply", Self::apply).guard().priority(i32::MIN + 2).writes("granted").writes("ask");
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
        Ok(Self { config, checked: RefCell::default() })
    }
}

impl Config {
    fn restricting(&self) -> impl Iterator<Item = &Rule> {
        self.deny.iter().chain(&self.ask)
    }

    /// The `deny` and `ask` rules of the tools that the called one stands for. A pattern for an argument that
    /// only such a tool has cannot be tried, so its rule asks whenever the other patterns match.
    async fn inherited(&self, cx: &Cx, call: &PreExecute) -> Result<(Vec<Rule>, Vec<Rule>)> {
        let arguments_of = async |name: &str| -> Result<_> {
            let input = cx.contribution::<Tool>(name).await?.and_then(|tool| tool.data.input);
            Ok(input.unwrap_or_default()["properties"].clone())
        };
        let (mut deny, mut ask) = (Vec::new(), Vec::new());
        for other in call.traits.iter().flat_map(|traits| &traits.stands_for) {
            let (own, its) = (arguments_of(&call.name).await?, arguments_of(other).await?);
            let can_try =
                |key: &str| Role::fixed(key).is_some() || own.get(key).is_some() || its.get(key).is_none();
            for (index, rule) in self.restricting().enumerate().filter(|(_, rule)| rule.names(other)) {
                let mut tried = rule.clone();
                tried.arguments.retain(|key, _| can_try(key));
                let is_sure = index < self.deny.len() && tried.arguments.len() == rule.arguments.len();
                if is_sure { deny.push(tried) } else { ask.push(tried) }
            }
        }
        Ok((deny, ask))
    }
}

impl Rules {
    async fn apply(&self, cx: Cx, mut call: PreExecute, next: Next<PreExecute>) -> Result<Verdict> {
        self.report_unknown_tools(&cx, &call).await?;
        let misspelt = self.misspelt_for(&cx, &call).await?;
        let (inherited_deny, inherited_ask) = self.config.inherited(&cx, &call).await?;
        let Config { deny, ask, allow } = &self.config;
        let [mut deny, mut ask, allow] = [deny, ask, allow]
            .map(|rules| rules.iter().filter(|rule| rule.names(&call.name)).collect::<Vec<_>>());
        deny.extend(&inherited_deny);
        ask.extend(&inherited_ask);
        let all = [&deny[..], &ask, &allow, &misspelt].concat();
        if all.is_empty() {
            return next.run(call).await;
        }
        let traits = call.traits();
        for rule in deny.iter().chain(&ask) {
            rule.check_arguments(&cx, &call, &traits).await?;
        }
        let AnyScope { cwd, permission, .. } = cx.scope_data().await?;
        let mut judged = Call::new(&call.arguments, &traits, cwd.unwrap_or_default().into());
        let paths: Vec<_> = all.iter().flat_map(|rule| judged.paths(rule)).collect();
        judged.real = RealPaths::of(&cx, &paths).await?;
        if let Some(rule) = deny.iter().find(|rule| judged.matches(rule)) {
            let why = rule.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            return Ok(Verdict::Deny { reason: format!("a rule of the user's forbids it{why}") });
        }
        if let Some(Rule { tool, .. }) = misspelt.iter().find(|rule| judged.matches(rule)) {
            let why = format!("A rule names the tool `{tool}`, which may be a typo for `{}`.", call.name);
            call.ask.get_or_insert(why);
        } else if let Some(rule) = ask.iter().find(|rule| judged.matches(rule)) {
            call.ask.get_or_insert(
                rule.reason.clone().unwrap_or_else(|| "A rule in the config asks for it.".into()),
            );
        } else if let Some(pattern) = deny.iter().chain(&ask).find_map(|rule| judged.may_match(rule)) {
            call.ask.get_or_insert(format!(
                "A rule names `{pattern}`, and dshd cannot tell whether this command runs that."
            ));
        } else if permission > Some(Permission::ReadOnly) && judged.is_allowed_by(&allow) {
            call.granted = Some(Permission::Full);
        }
        next.run(call).await
    }
}

impl Rule {
    fn names(&self, tool: &str) -> bool {
        WildMatch::new_case_insensitive(&self.tool).matches(tool)
    }
}
