//! Matches the patterns of a rule against a call's arguments, each according to its role.

use std::{
    borrow::Cow,
    cell::OnceCell,
    collections::HashMap,
    path::{Path, PathBuf},
};

use dshd_sdk::{
    Cx, Result,
    api::{
        log::Permission,
        scope::AnyScope,
        tools::{Role, ToolKind, ToolTraits},
    },
};
use dshd_shell::{NamedFile, has_dot_dot};
use serde_json::Value;
use wildmatch::WildMatch;

use crate::{
    Rule,
    commands::CommandLine,
    files::Files,
    hosts,
    paths::{RealPaths, absolute},
};

pub struct Call<'a> {
    arguments: &'a Value,
    traits: &'a ToolTraits,
    cwd: PathBuf,
    permission: Option<Permission>,
    /// Where the paths that [`Self::paths`] gives lead.
    real: RealPaths,
    files: Files,
    /// By argument. Each is parsed when a rule first needs it.
    lines: HashMap<&'a str, OnceCell<CommandLine>>,
}

/// The arguments that a key of a `deny` or `ask` rule is tried on: the one of that name, and for a key
/// such as `command` also those that the tool declares in the same role.
pub fn arguments_for<'a>(traits: &'a ToolTraits, key: &'a str) -> impl Iterator<Item = &'a str> {
    let same_role = Role::fixed(key).into_iter().flat_map(|role| traits.arguments(role));
    std::iter::once(key).chain(same_role.filter(|name| Role::fixed(name).is_none()))
}

impl<'a> Call<'a> {
    /// It is ready to be matched against these rules, which all name its tool.
    pub async fn new(
        cx: &Cx,
        arguments: &'a Value,
        traits: &'a ToolTraits,
        rules: &[&'a Rule],
    ) -> Result<Self> {
        let AnyScope { cwd, permission, .. } = cx.scope_data().await?;
        let mut call =
            Self { permission, ..Self::as_written(arguments, traits, cwd.unwrap_or_default().into()) };
        let paths: Vec<_> = rules.iter().flat_map(|rule| call.paths(rule)).collect();
        call.real = RealPaths::of(cx, &paths).await?;
        if rules.iter().any(|rule| rule.has_files()) {
            call.files = Files::new(call.cwd.clone(), call.named_files());
            call.files.locate(cx, rules).await?;
        }
        Ok(call)
    }

    pub fn permission(&self) -> Option<Permission> {
        self.permission
    }

    fn as_written(arguments: &'a Value, traits: &'a ToolTraits, cwd: PathBuf) -> Self {
        let lines = traits.arguments(Role::Command).map(|name| (name, OnceCell::new())).collect();
        Self {
            arguments,
            traits,
            cwd,
            permission: None,
            real: RealPaths::default(),
            files: Files::default(),
            lines,
        }
    }

    /// Its paths, and the files that its commands plainly use. A search with no path is in the session's directory.
    fn named_files(&self) -> Vec<NamedFile> {
        // The editor tool both shows files and changes them.
        let is_changed = matches!(self.traits.kind, Some(ToolKind::Edit | ToolKind::Delete | ToolKind::Move))
            && self.arguments["command"] != "view";
        let mut paths: Vec<_> = self.all_strings(Role::Path).collect();
        if paths.is_empty()
            && self.traits.kind == Some(ToolKind::Search)
            && self.arguments["pattern"].is_string()
        {
            paths.push(".");
        }
        let mut files: Vec<_> =
            paths.iter().map(|path| NamedFile { path: path.into(), is_changed }).collect();
        let dir = Path::new(self.all_strings(Role::Directory).next().unwrap_or_default());
        for file in self
            .traits
            .arguments(Role::Command)
            .filter_map(|name| self.line(name))
            .flat_map(CommandLine::files)
        {
            let path = if file.path.starts_with("~") { file.path } else { dir.join(file.path) };
            files.push(NamedFile { path, is_changed: file.is_changed });
        }
        files
    }

    /// Each of the rule's patterns for a path, with each path that it is tried on.
    fn paths(&self, rule: &'a Rule) -> Vec<(&'a str, &'a str)> {
        let mut pairs = Vec::new();
        for (key, pattern) in rule.arguments.iter().filter(|(key, _)| self.is_path(key)) {
            let paths = arguments_for(self.traits, key).flat_map(|name| self.strings(name));
            pairs.extend(paths.map(|path| (pattern.as_str(), path)));
        }
        pairs
    }

    /// Whether a `deny` or `ask` rule matches.
    pub fn matches(&self, rule: &Rule) -> bool {
        rule.arguments.iter().all(|(key, pattern)| self.key_matches(key, pattern)) && self.meets_others(rule)
    }

    /// The conditions of a `deny` or `ask` rule besides its `arguments`.
    fn meets_others(&self, rule: &Rule) -> bool {
        rule.permission.is_none_or(|its| Some(its) == self.permission)
            && (rule.hosts.is_empty() || self.all_strings(Role::Url).any(|url| has_host(rule, url)))
            && (!rule.has_files() || self.files.any_named_by(rule))
    }

    /// The pattern of a `deny` or `ask` rule that might match, depending on what a command expands to when it runs.
    pub fn may_match<'r>(&self, rule: &'r Rule) -> Option<&'r str> {
        let mut in_doubt = None;
        for (key, pattern) in rule.arguments.iter().filter(|(key, pattern)| !self.key_matches(key, pattern)) {
            arguments_for(self.traits, key)
                .filter_map(|name| self.line(name))
                .find(|line| line.may_run(pattern))?;
            in_doubt = Some(pattern.as_str());
        }
        in_doubt.filter(|_| self.meets_others(rule))
    }

    /// Whether `allow` rules cover the call. A key means only the argument of that name, and a declared
    /// role only adds checks, so a tool cannot get more by what it declares.
    pub fn is_allowed_by(&self, rules: &[&Rule]) -> bool {
        self.is_within(rules, CommandLine::is_allowed_by)
    }

    /// The same for `only` rules, which grant nothing.
    pub fn is_covered_by(&self, rules: &[&Rule]) -> bool {
        self.is_within(rules, CommandLine::is_covered_by)
    }

    fn is_within(&self, rules: &[&Rule], fits_line: fn(&CommandLine, &[&str]) -> bool) -> bool {
        // The commands of this line may each have a rule of their own, so those patterns are judged together.
        let shared = self.traits.arguments(Role::Command).find(|name| Role::fixed(name).is_some());
        let fits = |(name, pattern): (&String, &String)| match Some(name.as_str()) == shared {
            true => self.text(name).is_some(),
            false => self.stays_within(name, pattern),
        };
        let urls: Vec<_> = self.all_strings(Role::Url).collect();
        let mut rules = rules.to_vec();
        rules.retain(|rule| {
            rule.arguments.iter().all(fits)
                && rule.permission.is_none_or(|its| Some(its) == self.permission)
                && (rule.hosts.is_empty() || (!urls.is_empty() && urls.iter().all(|url| has_host(rule, url))))
        });
        // A command may use other files than those that it names.
        let has_line = self.traits.kind != Some(ToolKind::Edit)
            && self.traits.arguments(Role::Command).any(|name| self.text(name).is_some());
        if has_line || !self.files.all_named_by(&rules) {
            rules.retain(|rule| !rule.has_files());
        }
        let patterns: Option<Vec<&str>> =
            rules.iter().map(|rule| Some(rule.arguments.get(shared?)?.as_str())).collect();
        // A rule that has no pattern for the line allows any.
        patterns.is_none_or(|patterns| {
            !patterns.is_empty()
                && shared.and_then(|name| self.line(name)).is_some_and(|line| fits_line(line, &patterns))
        })
    }

    fn key_matches(&self, key: &str, pattern: &str) -> bool {
        // A list of objects may do what several calls would, as the `edits` of `edit` do.
        let lists =
            self.arguments.as_object().into_iter().flat_map(|all| all.values()).filter_map(Value::as_array);
        let mut nested = lists.flatten().filter_map(|item| item.get(key));
        nested.any(|value| {
            matches_any_case(pattern, &value.as_str().map_or_else(|| value.to_string(), Into::into))
        }) || arguments_for(self.traits, key).any(|name| {
            let Some(text) = self.text(name) else { return pattern.is_empty() && name == key };
            let mut values = self.strings(name).chain([&*text]);
            match self.traits.role(name) {
                Some(Role::Command) => self.line(name).is_some_and(|line| line.runs(pattern)),
                Some(Role::Path | Role::Directory) => values.any(|path| self.path_matches(pattern, path)),
                Some(Role::Url) => values.any(|url| matches_any_case(pattern, url)),
                _ => matches_any_case(pattern, &text) || matches_any_case(pattern, text.trim()),
            }
        })
    }

    /// The path matches as it is written, made absolute, or with its symlinks followed.
    fn path_matches(&self, pattern: &str, path: &str) -> bool {
        let Self { cwd, real, .. } = self;
        let patterns = [Some(pattern.to_owned()), Some(absolute(cwd, pattern)), real.pattern(pattern)];
        matches_any_case(pattern, path)
            || matches_any_case(&absolute(cwd, pattern), &absolute(cwd, path))
            || real
                .path(path)
                .is_some_and(|path| patterns.iter().flatten().any(|it| matches_any_case(it, path)))
    }

    /// The argument matches, and no `..`, symlink or further command leads out of the pattern.
    fn stays_within(&self, name: &str, pattern: &str) -> bool {
        let matches = |pattern: &str, text: &str| WildMatch::new(pattern).matches(text);
        let really_matches = |path| match (self.real.pattern(pattern), self.real.path(path)) {
            (within, Some(path)) => {
                matches(pattern, path) || within.is_some_and(|within| matches(&within, path))
            }
            // A hidden file is allowed only by a rule for a hidden place, or for every path.
            (within, None) => within.is_none() || pattern == "*",
        };
        self.text(name)
            .is_some_and(|text| text == pattern || (!has_dot_dot(&text) && matches(pattern, &text)))
            && (!self.is_path(name) || self.strings(name).all(really_matches))
            && self.line(name).is_none_or(|line| line.is_allowed_by(&[pattern]))
    }

    fn is_path(&self, name: &str) -> bool {
        matches!(self.traits.role(name), Some(Role::Path | Role::Directory))
    }

    /// `None` if the argument is left out, or is no command.
    fn line(&self, name: &str) -> Option<&CommandLine> {
        let (line, text) = (self.lines.get(name)?, self.text(name)?);
        Some(line.get_or_init(|| CommandLine::parse(&text)))
    }

    /// A string as it is, and any other value as JSON.
    fn text(&self, name: &str) -> Option<Cow<'a, str>> {
        match &self.arguments[name] {
            Value::Null => None,
            Value::String(text) => Some(text.into()),
            other => Some(other.to_string().into()),
        }
    }

    fn all_strings(&self, role: Role) -> impl Iterator<Item = &'a str> {
        self.traits.arguments(role).flat_map(|name| self.strings(name))
    }

    /// A string, or the strings of a list.
    fn strings(&self, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let value = &self.arguments[name];
        value.as_array().into_iter().flatten().chain([value]).filter_map(Value::as_str)
    }
}

fn has_host(rule: &Rule, url: &str) -> bool {
    rule.hosts.iter().any(|pattern| hosts::matches(pattern, url))
}

fn matches_any_case(pattern: &str, text: &str) -> bool {
    WildMatch::new_case_insensitive(pattern).matches(text)
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    /// Whether a rule with this one pattern matches, may match, and allows the call of a tool with these roles.
    fn judge(roles: &Value, key: &str, pattern: &str, arguments: &Value) -> [bool; 3] {
        let traits = ToolTraits::resolve(Some(&from_value(json!({"roles": roles})).unwrap()), "any");
        let rule: Rule = from_value(json!({"tool": "*", "arguments": {key: pattern}})).unwrap();
        let call = Call::as_written(arguments, &traits, "/work".into());
        [call.matches(&rule), call.may_match(&rule).is_some(), call.is_allowed_by(&[&rule])]
    }

    #[test]
    fn an_argument_is_matched_by_its_role_and_a_declaration_only_restricts() {
        let roles =
            json!({"run": "command", "to": "path", "in": "directory", "at": "url", "command": "code"});
        let (no, matches, may_match, both) =
            ([false; 3], [true, false, false], [false, true, false], [true, false, true]);
        for (key, pattern, arguments, expected) in [
            ("run", "git push*", json!({"run": "git push"}), both),
            ("run", "git push*", json!({"run": "A=1 git push"}), matches),
            ("run", "git push*", json!({"run": "git push; rm a"}), matches),
            ("run", "git push*", json!({"run": "$a push"}), may_match),
            ("run", "git push", json!({"run": "git push; git push"}), matches),
            ("command", "git push*", json!({"run": "git push"}), matches),
            ("command", "git push*", json!({"command": "ls", "run": "git push"}), matches),
            ("command", "git push*", json!({"command": "(git push)", "run": "ls"}), matches),
            ("command", "git push", json!({"command": "git push; git push"}), both),
            ("command", "git push*", json!({"run": "echo git push", "to": "git push"}), no),
            ("to", "private/*", json!({"to": "/work/a/../private/b"}), matches),
            ("file_path", "private/*", json!({"to": ["a", "./private/b"]}), matches),
            ("file_path", "private/*", json!({"path": "private/b", "in": "private/b"}), no),
            ("workdir", "private", json!({"in": "./private"}), matches),
            ("url", "http://*", json!({"at": ["https://a", "http://b"]}), matches),
            ("note", "a*", json!({"note": "a; b"}), both),
            ("note", "*", json!({}), no),
            ("note", "", json!({}), matches),
            ("note", "", json!({"note": "a"}), no),
            ("note", "a*", json!({"steps": [{"note": "b"}, {"note": "ab"}]}), matches),
        ] {
            let declared = judge(&roles, key, pattern, &arguments);
            assert_eq!(declared, expected, "{key} = {pattern} for {arguments}");
            let plain = judge(&json!({}), key, pattern, &arguments);
            assert!(declared[0] >= plain[0] && declared[2] <= plain[2], "{key} = {pattern} for {arguments}");
        }
    }
}
