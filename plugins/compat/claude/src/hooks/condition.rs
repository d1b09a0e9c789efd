//! A hook's `if`: one permission rule, which says for which calls it runs.

use dshd_matching::{Rule, any_may_match};
use dshd_sdk::api::{setup::PartStatus, tools::ToolTraits};

use super::{config::Source, parse::Hook, run::Firing, views::View};
use crate::{
    permissions::{Purpose, translate},
    tool_names::our_tools,
};

pub struct Condition(Vec<Rule>);

impl Condition {
    /// `None` if the rule cannot be read. The hook then runs for every call, since it may be a guard.
    pub fn parse(rule: &str, source: &Source, notes: &mut Vec<String>) -> Option<Self> {
        let translated = translate(rule, Purpose::Match, source.project.as_deref());
        let effect = match translated.status {
            PartStatus::Broken => "it runs whatever its `if` says",
            PartStatus::LeftOut => "its `if` fits no call",
            _ => "its `if` is changed",
        };
        notes.extend(translated.reason.map(|reason| format!("{effect}: {reason}")));
        (translated.status != PartStatus::Broken).then_some(Self(translated.rules))
    }
}

impl Firing {
    /// In doubt it holds.
    pub async fn condition_holds(&self, hook: &Hook, view: &View) -> bool {
        let Some(Condition(rules)) = &hook.condition else { return true };
        let tool = our_tools(&view.name).first().copied().unwrap_or(&view.name);
        let (mut arguments, traits) = (view.input.clone(), ToolTraits::resolve(None, tool));
        arguments.extend(view.input.get("notebook_path").map(|path| ("file_path".to_owned(), path.clone())));
        any_may_match(&self.cx, rules, tool, &arguments.into(), &traits).await.unwrap_or(true)
    }
}
