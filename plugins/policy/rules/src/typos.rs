//! Finds typos in rules. A rule with one never matches, so the call that it should stop would run.

use dshd_matching::{Rule, arguments_for};
use dshd_sdk::{
    Cx, Error, Point, Result,
    api::{
        log::Notice,
        sessions::Append,
        tools::{PreExecute, Tool, ToolTraits},
    },
    did_you_mean,
    kernel::ContributionList,
};

use crate::Rules;

impl Rules {
    /// Tells a session, at its first call, of each rule that names none of its tools.
    pub(crate) async fn report_unknown_tools(&self, cx: &Cx, call: &PreExecute) -> Result<()> {
        let Some(session) = call.session.as_ref().filter(|it| !self.checked.borrow().contains(*it)) else {
            return Ok(());
        };
        let tools = tools(cx).await?;
        let unknown = self.config.required().filter(|rule| !tools.iter().any(|tool| rule.names(tool)));
        let notice = |Rule { tool, .. }: &Rule| {
            let hint = did_you_mean(tool, &tools);
            Notice::once(format!("A rule names the tool `{tool}`, which this session does not have{hint}"))
        };
        let notices: Vec<_> = unknown.map(notice).collect();
        if !notices.is_empty() {
            cx.call(Append::new(session, notices)).await?;
        }
        self.checked.borrow_mut().insert(session.clone());
        Ok(())
    }

    /// The rules whose tool does not exist, and is spelt almost like the one that is called.
    pub(crate) async fn misspelt_for(&self, cx: &Cx, call: &PreExecute) -> Result<Vec<&Rule>> {
        let is_near =
            |rule: &&Rule| !rule.names(&call.name) && !did_you_mean(&rule.tool, [&call.name]).is_empty();
        let mut near: Vec<&Rule> =
            self.config.restricting().filter(|rule| !rule.optional).filter(is_near).collect();
        if !near.is_empty() {
            let tools = tools(cx).await?;
            near.retain(|rule| !tools.iter().any(|tool| rule.names(tool)));
        }
        Ok(near)
    }
}

async fn tools(cx: &Cx) -> Result<Vec<String>> {
    let offered = cx.cached(ContributionList { point: Tool::NAME.to_owned() }).await?;
    Ok(offered.iter().map(|tool| tool.name.clone()).collect())
}

/// Fails if the rule is for this tool, and names an argument that the tool does not take.
pub(crate) async fn check_arguments(
    rule: &Rule,
    cx: &Cx,
    call: &PreExecute,
    traits: &ToolTraits,
) -> Result<()> {
    let mut absent = rule.arguments.keys().filter(|name| call.arguments.get(name).is_none()).peekable();
    if !rule.tool.eq_ignore_ascii_case(&call.name) || absent.peek().is_none() {
        return Ok(());
    }
    let tool = cx.contribution::<Tool>(&call.name).await?;
    let schema = tool.and_then(|tool| tool.data.input).unwrap_or_default();
    let Some(known) = schema["properties"].as_object() else { return Ok(()) };
    let is_unknown = |key: &&String| !arguments_for(traits, key).any(|name| known.contains_key(name));
    let Some(name) = absent.find(is_unknown) else { return Ok(()) };
    let (tool, known) = (&call.name, known.keys().cloned().collect::<Vec<_>>().join(", "));
    Err(Error::invalid(format!(
        "a rule in the config of `rules` names the argument `{name}`, and `{tool}` has only {known}"
    )))
}
