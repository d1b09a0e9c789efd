//! One rule, `Tool` or `Tool(specifier)`, as ordinary rules of `rules`.

use std::{fmt::Display, path::Path};

use dshd_matching::Rule;
use dshd_sdk::api::setup::PartStatus;

use super::{bash, paths};
use crate::{
    report::Report,
    tool_names::{claude_names, is_absent, our_tools},
};

pub(super) const EDITOR: &str = "str_replace_editor";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Purpose {
    Deny,
    Ask,
    /// An `allow` of `rules` lifts the sandbox, so most rules give none: their calls run unasked anyway.
    Allow,
    /// The calls that the rule is about, as for a hook's `if`, or for `only` of `rules`.
    Match,
}

pub struct Translated {
    pub rules: Vec<Rule>,
    pub status: PartStatus,
    pub reason: Option<String>,
    /// Present for `Read(PATH)` and `Edit(PATH)`.
    pub(super) files: Option<paths::Files>,
}

/// Splits at commas and white space outside parentheses.
pub fn split(list: &str) -> Vec<String> {
    let mut depth = 0usize;
    let is_gap = |char: char| {
        depth = (depth + usize::from(char == '(')).saturating_sub(usize::from(char == ')'));
        depth == 0 && (char == ',' || char.is_whitespace())
    };
    list.split(is_gap).filter(|rule| !rule.is_empty()).map(Into::into).collect()
}

/// `root` is where a `/path` starts. Without it, that is the session's directory.
pub fn translate(rule: &str, purpose: Purpose, root: Option<&Path>) -> Translated {
    let rule = rule.trim();
    if rule.starts_with(['#', '_'])
        || rule.starts_with("// ")
        || !rule.contains(|it: char| it.is_alphanumeric() || it == '*')
    {
        return Translated::left_out("it is a comment, or is empty");
    }
    let is_in_name = |char: char| {
        char.is_alphanumeric() || "_-*".contains(char) || (rule.starts_with("mcp__") && ".:".contains(char))
    };
    let (name, rest) = rule.split_at(rule.find(|char| !is_in_name(char)).unwrap_or(rule.len()));
    let inner = rest.trim_start().strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let translated = match inner {
        _ if rest.is_empty() => of_tool(name, "", purpose, root),
        Some(inner) if !name.is_empty() => of_tool(name, inner.trim(), purpose, root),
        _ => unreadable(rule, name, purpose, root),
    };
    match purpose == Purpose::Allow && translated.status == PartStatus::Broken {
        true => Translated { rules: Vec::new(), files: None, ..translated },
        false => translated,
    }
}

impl Purpose {
    pub(super) fn restricts(self) -> bool {
        matches!(self, Self::Deny | Self::Ask)
    }
}

impl Translated {
    pub fn report(&self, report: &mut Report, file: &Path, what: impl Display) {
        let reason = self.reason.as_deref().unwrap_or_default();
        match self.status {
            PartStatus::Honoured => report.honoured(file, what),
            PartStatus::Changed => report.changed(file, what, reason),
            PartStatus::LeftOut => report.left_out(file, what, reason),
            PartStatus::Broken => report.broken(file, what, reason),
        }
    }

    pub(super) fn of(rules: impl IntoIterator<Item = Rule>) -> Self {
        Self { rules: rules.into_iter().collect(), status: PartStatus::Honoured, reason: None, files: None }
    }

    pub(super) fn left_out(why: impl Display) -> Self {
        Self { status: PartStatus::LeftOut, reason: Some(why.to_string()), ..Self::of([]) }
    }

    /// A mistake stays the thing to tell.
    pub(super) fn changed(self, how: impl Display) -> Self {
        match (self.status, &self.reason) {
            (PartStatus::Honoured, _) => {
                Self { status: PartStatus::Changed, reason: Some(how.to_string()), ..self }
            }
            (PartStatus::Changed, Some(before)) => Self { reason: Some(format!("{before}; {how}")), ..self },
            _ => self,
        }
    }

    /// `meanwhile` says what its rules do, if it restricts.
    pub(super) fn broken(self, purpose: Purpose, cause: impl Display, meanwhile: impl Display) -> Self {
        let reason = match purpose.restricts() {
            true => format!("{cause}. Until it is fixed, {meanwhile}"),
            false => cause.to_string(),
        };
        Self { status: PartStatus::Broken, reason: Some(reason), ..self }
    }
}

/// A preset may lack any of the tools that a rule becomes.
pub(super) fn for_tool(tool: &str) -> Rule {
    Rule { tool: tool.to_owned(), optional: true, ..Rule::default() }
}

pub(super) fn with_argument(tool: &str, name: &str, pattern: &str) -> Rule {
    Rule { arguments: [(name.to_owned(), pattern.to_owned())].into(), ..for_tool(tool) }
}

/// It has neither of the two forms.
fn unreadable(rule: &str, name: &str, purpose: Purpose, root: Option<&Path>) -> Translated {
    let cause = "a rule is written `Tool` or `Tool(pattern)`";
    if is_absent(name) {
        return of_tool(name, "", purpose, root);
    } else if known(name).is_some() || name.starts_with("mcp__") {
        return of_tool(name, "", purpose, root).broken(
            purpose,
            cause,
            format_args!("it holds for all of `{name}`"),
        );
    } else if !purpose.restricts() {
        return Translated::of([]).broken(purpose, cause, "");
    }
    let tool = if rule.contains(char::is_whitespace) { "Bash" } else { "Read" };
    let guess = if tool == "Bash" && !rule.ends_with('*') { format!("{rule} *") } else { rule.to_owned() };
    of_tool(tool, &guess, purpose, root).broken(
        purpose,
        cause,
        format_args!("it is read as `{tool}({guess})`"),
    )
}

fn known(name: &str) -> Option<&'static str> {
    claude_names().find(|known| known.eq_ignore_ascii_case(name))
}

fn of_tool(name: &str, specifier: &str, purpose: Purpose, root: Option<&Path>) -> Translated {
    let specifier = if specifier == "*" { "" } else { specifier };
    let Some(name) = known(name) else { return of_other_tool(name, specifier, purpose, root) };
    if name == "Bash" {
        return bash::translate(specifier, purpose);
    } else if specifier.is_empty() {
        return whole_tool(name, purpose);
    } else if paths::takes_path(name) {
        return paths::translate(name, specifier, purpose, root);
    } else if purpose == Purpose::Allow {
        return Translated::of([]);
    }
    let tools = our_tools(name);
    let for_each = |key: &str, patterns: &[String]| {
        let rules = tools.iter().flat_map(|tool| patterns.iter().map(|it| with_argument(tool, key, it)));
        Translated::of(rules.collect::<Vec<_>>())
    };
    match (name, parameter(specifier)) {
        ("WebFetch", Some(("domain", host))) => domain(host, purpose),
        ("Skill" | "SlashCommand", _) => for_each("name", &skill_names(specifier, purpose)),
        ("Workflow", _) => Translated::left_out("dshd has no saved workflows"),
        ("Agent" | "Task", Some(("model", model))) => for_each("model", &[format!("*{model}*")]),
        ("Agent" | "Task", Some(("subagent_type", names))) => agents(names),
        ("Agent" | "Task", Some(("isolation" | "name" | "team_name" | "mode", _))) => {
            Translated::left_out("a subagent here is never started with that parameter")
        }
        ("Agent" | "Task", Some((key @ ("run_in_background" | "description" | "prompt"), value))) => {
            for_each(key, &[value.to_owned()])
        }
        ("Agent" | "Task", _) => agents(specifier),
        ("WebSearch", Some(("query", words))) => for_each("queries", &[format!("*{words}*")]),
        ("WebFetch", Some(("url", url))) => for_each("url", &[url.to_owned()]),
        ("WebFetch", _) if specifier.contains('.') => {
            let cause = "a host is written `WebFetch(domain:HOST)`";
            domain(specifier, purpose).broken(purpose, cause, "it holds for all of that host")
        }
        _ => whole_tool(name, purpose).broken(
            purpose,
            format_args!("dshd cannot try that pattern on `{name}`"),
            "it holds for all of that tool",
        ),
    }
}

fn whole_tool(name: &str, purpose: Purpose) -> Translated {
    let editor = |actions: &[&str]| -> Vec<_> {
        actions.iter().map(|it| with_argument(EDITOR, "command", it)).collect()
    };
    let more = match (name, purpose.restricts()) {
        _ if purpose == Purpose::Allow => return Translated::of([]),
        ("MultiEdit" | "LS", true) => {
            return Translated::left_out("neither Claude Code nor dshd has that tool now");
        }
        ("NotebookEdit" | "NotebookRead", true) => return paths::notebooks(name),
        ("Read", true) => [editor(&["view"]), vec![for_tool("grep")]].concat(),
        ("Read", false) => editor(&["view"]),
        ("Edit", true) => [editor(&["create", "str_replace", "insert"]), vec![for_tool("write")]].concat(),
        ("Edit", false) => [editor(&["str_replace", "insert"]), vec![for_tool("apply_patch")]].concat(),
        ("Write", _) => [editor(&["create"]), vec![for_tool("apply_patch")]].concat(),
        _ => Vec::new(),
    };
    Translated::of(our_tools(name).iter().map(|tool| for_tool(tool)).chain(more))
}

/// An MCP tool, a pattern for names, a tool of dshd's own, or a typo.
fn of_other_tool(name: &str, specifier: &str, purpose: Purpose, root: Option<&Path>) -> Translated {
    let lower = name.to_lowercase();
    let is_near = |known: &&str| name.len() > 2 && strsim::osa_distance(&known.to_lowercase(), &lower) == 1;
    let tool = match lower.strip_prefix("mcp__") {
        // Both programs replace what a provider would refuse in a name.
        Some(rest) if rest.contains("__") || rest.ends_with('*') => name.replace(['.', ':'], "_"),
        Some(_) => format!("{}__*", name.replace(['.', ':'], "_")),
        None if lower == "listmcpresourcestool" => "mcp__*__list_resources".into(),
        None if lower == "readmcpresourcetool" => "mcp__*__read_resource".into(),
        None if is_absent(name) => return Translated::left_out("dshd has no such tool"),
        None if name.contains(['*', '_']) => name.to_owned(),
        None if let Some(near) = claude_names().find(is_near) => {
            let cause = format_args!("no tool has that name; did you mean `{near}`?");
            return of_tool(near, specifier, purpose, root).broken(purpose, cause, "it is read so");
        }
        None if name == lower && purpose != Purpose::Allow => {
            return Translated::of([for_tool(name)])
                .changed("Claude Code has no such tool, so it holds only if a plugin adds one of that name");
        }
        None => return Translated::left_out("dshd has no such tool"),
    };
    if purpose == Purpose::Allow {
        return Translated::of([]);
    }
    let pattern = for_tool(&tool);
    let theirs = claude_names().filter(|name| tool != "*" && pattern.names(name));
    let theirs: Vec<_> = theirs.flat_map(|name| of_tool(name, specifier, purpose, root).rules).collect();
    match parameter(specifier) {
        Some((key, value)) => Translated::of([with_argument(&tool, key, value)].into_iter().chain(theirs)),
        None if specifier.is_empty() => Translated::of([pattern].into_iter().chain(theirs)),
        None => Translated::of([pattern].into_iter().chain(theirs)).broken(
            purpose,
            "such a tool takes only `parameter:value` in parentheses",
            "it holds for all of that tool",
        ),
    }
}

/// The two sides of `parameter:value`.
pub(super) fn parameter(specifier: &str) -> Option<(&str, &str)> {
    let (key, value) = specifier.split_once(':').map(|(key, value)| (key.trim(), value.trim()))?;
    (!key.is_empty() && key.chars().all(|char| char.is_ascii_alphanumeric() || "_-".contains(char)))
        .then_some((key, value))
}

fn domain(written: &str, purpose: Purpose) -> Translated {
    let host = host_of(written);
    let translated = Translated::of([Rule { hosts: vec![host.to_owned()], ..for_tool("web_fetch") }]);
    match host {
        "" => whole_tool("WebFetch", purpose).broken(purpose, "it names no host", "it holds for all hosts"),
        _ if host != written => translated.changed(format_args!("it holds for all of `{host}`")),
        _ => translated,
    }
}

/// Without a scheme, a port or a path.
pub(super) fn host_of(written: &str) -> &str {
    let rest = written.split_once("://").map_or(written, |(_, rest)| rest);
    let address = rest.split('/').next().unwrap_or_default();
    address.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).map_or(address, |(host, _)| host)
}

fn agents(names: &str) -> Translated {
    let rules = names.split(',').map(str::trim).flat_map(|name| {
        let named = our_tools("Agent").iter().map(move |tool| with_argument(tool, "preset", name));
        named.chain(match &*name.to_lowercase() {
            "general-purpose" => Some(with_argument("subagent", "preset", "")),
            "fork" => Some(for_tool("subagent_fork")),
            _ => None,
        })
    });
    Translated::of(rules.collect::<Vec<_>>())
}

/// A workflow starts subagents with no call of their tool. So a rule for that tool needs one for `workflow` too.
pub fn for_workflows(rules: &[Rule]) -> Option<Rule> {
    rules.iter().any(|rule| rule.tool == "subagent").then(|| for_tool("workflow"))
}

/// The tool takes a name with or without a slash. `NAME:*` is also all skills of the plugin of that name.
/// A short name starts a skill of a folder or a plugin too, so it restricts those.
fn skill_names(specifier: &str, purpose: Purpose) -> Vec<String> {
    let written = specifier.trim_start_matches('/');
    let name = written.split_whitespace().next().unwrap_or_default();
    let names = name.strip_suffix(":*").into_iter().chain([name]);
    let longer = (purpose.restricts() && !name.contains(':')).then(|| format!("*:{name}"));
    names.flat_map(|name| [name.to_owned(), format!("/{name}")]).chain(longer).collect()
}
