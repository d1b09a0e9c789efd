//! What a skill's front matter asks of the turn that it starts in.

use dshd_front_matter::List;
use dshd_matching::Rule;
use dshd_sdk::api::{setup::PartStatus, skills::KeysUse};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    permissions::{Purpose, for_workflows, translate},
    report::Report,
};

pub const KEYS: [&str; 8] =
    ["allowed-tools", "disallowed-tools", "model", "effort", "context", "agent", "background", "hooks"];

const EFFORTS: [&str; 5] = ["low", "medium", "high", "xhigh", "max"];

/// Hooks of these events may refuse something.
const GUARD_EVENTS: [&str; 4] = ["pretooluse", "permissionrequest", "userprompt", "preskill"];

#[derive(Deserialize, Default)]
pub struct FrontMatter {
    allowed_tools: Option<List>,
    disallowed_tools: Option<List>,
    model: Option<String>,
    effort: Option<String>,
    context: Option<String>,
    agent: Option<String>,
    background: Option<bool>,
    pub hooks: Option<Value>,
}

#[derive(Default)]
pub struct Wishes {
    pub deny: Vec<Rule>,
    pub allow: Vec<Rule>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub is_fork: bool,
    pub agent: Option<String>,
    pub needs_trust: bool,
    pub refusal: Option<String>,
}

impl Wishes {
    /// Reports on all but the hooks of a trusted file.
    pub fn read(front: &FrontMatter, skill: &KeysUse, report: &mut Report) -> Self {
        let (mut wishes, file) = (Self::default(), &skill.file);
        let key = |key: &str| format!("the key `{key}` of `{}`", skill.name);
        wishes.read_rules(front, skill, report);
        if let Some(model) = front.model.as_ref() {
            let is_inherited = ["inherit", "default"].iter().any(|word| model.eq_ignore_ascii_case(word));
            // The ending only asks for a larger window.
            wishes.model = (!is_inherited).then(|| model.trim_end_matches("[1m]").to_owned());
            match is_inherited {
                true => report.honoured(file, key("model")),
                false => {
                    report.changed(file, key("model"), format_args!("`{model}` is used only if you have it"))
                }
            }
        }
        match front.effort.as_ref().map(|level| level.to_lowercase()) {
            Some(level) if EFFORTS.contains(&level.as_str()) => {
                report.honoured(file, key("effort"));
                wishes.effort = Some(level);
            }
            Some(_) => {
                report.broken(file, key("effort"), format_args!("it must be one of {}", EFFORTS.join(", ")))
            }
            None => {}
        }
        wishes.is_fork = front.context.as_ref().is_some_and(|context| context.eq_ignore_ascii_case("fork"));
        match &front.context {
            Some(context) if wishes.is_fork || context == "inline" => report.honoured(file, key("context")),
            Some(_) => report.left_out(file, key("context"), "its only value is `fork`"),
            None => {}
        }
        for (name, is_set) in [("agent", front.agent.is_some()), ("background", front.background.is_some())] {
            match name {
                _ if !is_set => {}
                _ if !wishes.is_fork => {
                    report.left_out(file, key(name), "it counts only with `context: fork`")
                }
                "background" if front.background == Some(true) => {
                    report.changed(file, key(name), "the turn waits for the subagent");
                }
                _ => report.honoured(file, key(name)),
            }
        }
        wishes.agent = front.agent.clone().filter(|_| wishes.is_fork);
        wishes.needs_trust |= front.hooks.is_some();
        if let (Some(hooks), Some(why)) = (&front.hooks, &skill.untrusted) {
            report.left_out(file, key("hooks"), why);
            let text = hooks.to_string().to_lowercase();
            if GUARD_EVENTS.iter().any(|event| text.contains(event)) {
                wishes.refusal = Some(format!("it has hooks that guard it, and {why}"));
            }
        }
        wishes
    }

    fn read_rules(&mut self, front: &FrontMatter, skill: &KeysUse, report: &mut Report) {
        let written = |list: &Option<List>| list.as_ref().map(List::words).unwrap_or_default();
        let filled = |rule: &str| {
            let fill = |rule: String, (name, value): (&String, &String)| {
                rule.replace(&format!("${{{name}}}"), value)
            };
            skill.variables.iter().fold(rule.to_owned(), fill)
        };
        for rule in written(&front.disallowed_tools) {
            let translated = translate(&filled(&rule), Purpose::Deny, None);
            translated.report(
                report,
                &skill.file,
                format_args!("the rule `{rule}` that `{}` forbids", skill.name),
            );
            if translated.status == PartStatus::Broken {
                self.refusal = Some(format!("`{rule}` in its `disallowed-tools` cannot be read; fix it"));
            }
            self.deny.extend(for_workflows(&translated.rules));
            self.deny.extend(translated.rules);
        }
        for rule in written(&front.allowed_tools) {
            let what = format!("the rule `{rule}` that `{}` allows", skill.name);
            let translated = translate(&filled(&rule), Purpose::Allow, None);
            self.needs_trust |= !translated.rules.is_empty();
            match skill.untrusted.as_ref().filter(|_| !translated.rules.is_empty()) {
                Some(why) => report.left_out(&skill.file, what, why),
                None => {
                    translated.report(report, &skill.file, what);
                    self.allow.extend(translated.rules);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(keys: &str, is_trusted: bool) -> (Wishes, Vec<PartStatus>) {
        let source = format!("---\n{keys}\n---\n");
        let front = dshd_front_matter::parse(source.as_bytes()).unwrap().front.unwrap();
        let skill = KeysUse {
            name: "a".into(),
            file: "/s/SKILL.md".into(),
            source,
            variables: [("DIR".to_owned(), "/s".to_owned())].into(),
            untrusted: (!is_trusted).then(|| "it is not trusted".into()),
            start: None,
        };
        let mut report = Report::default();
        let wishes = Wishes::read(&front, &skill, &mut report);
        (wishes, report.into_translation().parts.into_iter().map(|part| part.status).collect())
    }

    #[test]
    fn what_allows_needs_trust_and_what_forbids_does_not() {
        let keys = "allowedTools: Read Bash(${DIR}/run.sh now)\nDisallowed_Tools: [Write]";
        let (trusted, untrusted) = (read(keys, true).0, read(keys, false).0);
        assert!(serde_json::json!(trusted.allow).to_string().contains("/s/run.sh now"));
        assert!(untrusted.needs_trust && untrusted.allow.is_empty());
        assert!(!untrusted.deny.is_empty() && untrusted.deny == trusted.deny);
        assert!(!read("allowed-tools: Read, Grep", false).0.needs_trust);
    }

    #[test]
    fn a_guard_that_cannot_hold_refuses_the_skill() {
        for (keys, is_refused) in [
            ("hooks:\n  PreToolUse: []", true),
            ("hooks:\n  Stop: []", false),
            ("disallowed-tools: (rm)", true),
        ] {
            assert_eq!(read(keys, false).0.refusal.is_some(), is_refused, "{keys}");
        }
    }

    #[test]
    fn each_key_gets_a_part() {
        use PartStatus::*;
        for (keys, expected) in [
            ("model: inherit\neffort: High", &[Honoured, Honoured][..]),
            ("effort: hard", &[Broken]),
            ("context: fork\nagent: Explore\nbackground: yes", &[Honoured, Honoured, Changed]),
            ("context: |\n  notes\nagent: Explore", &[LeftOut, LeftOut]),
        ] {
            assert_eq!(read(keys, true).1, expected, "{keys}");
        }
    }
}
