//! The user's standing rules for tool calls. No bundle has this plugin, so a step pays for it only
//! where there are rules. Each layer of scope may have an entry, and all of them apply.

mod typos;

use std::{cell::RefCell, collections::HashSet};

use dshd_matching::{Call, Rule};
use dshd_sdk::{
    Cx, Declare, Error, Next, Plugin, Result,
    api::{
        log::Permission,
        tools::{PreExecute, Role, Tool, Verdict, asked_exceptions, asked_permission},
    },
    kernel::Initialize,
    wire,
};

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
    /// A tool that one of these names runs only the calls that they cover.
    only: Vec<Rule>,
}

impl Plugin for Rules {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().lazy().optional(&["fs", "sessions"]);
        // Just before `history-guard` and `approval`, so that it sees the final arguments.
        declare.wrap("apply", Self::apply).guard().priority(i32::MIN + 2).writes("granted").writes("ask");
    }

    async fn initialize(config: Config, _: Initialize) -> Result<Self> {
        let Config { deny, ask, allow, only } = &config;
        let is_name = |tool: &str| !tool.is_empty() && !tool.contains(['(', ' ', '|', ',', ':']);
        if let Some(Rule { tool, .. }) =
            deny.iter().chain(ask).chain(allow).chain(only).find(|rule| !is_name(&rule.tool))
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

    /// The rules in which a name that matches nothing is a mistake.
    fn required(&self) -> impl Iterator<Item = &Rule> {
        self.restricting().chain(&self.only).filter(|rule| !rule.optional)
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
        let Config { deny, ask, allow, only } = &self.config;
        // There may be thousands of these, and most calls want nothing that they could give.
        let wants_more =
            asked_permission(&call.arguments).is_some() || !asked_exceptions(&call.arguments).is_empty();
        let allow = if wants_more { &allow[..] } else { &[] };
        let [mut deny, mut ask, allow] = [&deny[..], ask, allow]
            .map(|rules| rules.iter().filter(|rule| rule.names(&call.name)).collect::<Vec<_>>());
        deny.extend(&inherited_deny);
        ask.extend(&inherited_ask);
        let traits = call.traits();
        let is_for_call =
            |rule: &&Rule| traits.stands_for.iter().chain([&call.name]).any(|tool| rule.names(tool));
        let only: Vec<_> = only.iter().filter(is_for_call).collect();
        let all = [&deny[..], &ask, &allow, &only, &misspelt].concat();
        if all.is_empty() {
            return next.run(call).await;
        }
        for rule in deny.iter().chain(&ask).filter(|rule| !rule.optional) {
            typos::check_arguments(rule, &cx, &call, &traits).await?;
        }
        let judged = Call::new(&cx, &call.arguments, &traits, &all).await?;
        if let Some(rule) = deny.iter().find(|rule| judged.matches(rule)) {
            let why = rule.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            return Ok(Verdict::Deny { reason: format!("a rule of the user's forbids it{why}") });
        }
        if !only.is_empty() && !judged.is_covered_by(&only) {
            return Ok(Verdict::Deny { reason: not_covered(&only) });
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
        } else if judged.permission() > Some(Permission::ReadOnly) && judged.is_allowed_by(&allow) {
            call.granted = Some(Permission::Full);
        }
        next.run(call).await
    }
}

/// Tells the model what it may do instead.
fn not_covered(only: &[&Rule]) -> String {
    const SHOWN: usize = 30;
    let patterns = only
        .iter()
        .flat_map(|rule| rule.arguments.values().chain(&rule.reads).chain(&rule.writes).chain(&rule.hosts));
    let shown: Vec<_> = patterns.take(SHOWN).map(|pattern| format!("`{pattern}`")).collect();
    let why =
        only.iter().find_map(|rule| rule.reason.as_ref()).map(|it| format!(" ({it})")).unwrap_or_default();
    format!("the user's rules allow this tool only for some calls{why}, such as {}", shown.join(", "))
}
