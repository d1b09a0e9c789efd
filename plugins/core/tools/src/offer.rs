//! Which tools a model gets: some are only for certain models, and some stand for others.

use std::collections::{BTreeMap, HashSet};

use dshd_sdk::{
    Cx, Error, Offered, Result,
    api::{
        llm::ToolSchema,
        profiles::Profiled,
        tools::{DENIED, Tool},
    },
};
use serde_json::json;
use wildmatch::WildMatch;

use crate::lenient;

/// A tool as the model is shown it.
pub fn schema(Offered { name, data: tool, .. }: &Offered<Tool>) -> ToolSchema {
    let examples = tool.examples.iter().map(|example| format!("\nExample: {example}"));
    let description = std::iter::once(tool.description.clone()).chain(examples).collect();
    let input =
        tool.input.clone().map_or_else(|| json!({ "type": "object", "properties": {} }), lenient::listed);
    ToolSchema { name: name.clone(), description, input }
}

/// `configured` has patterns of models by a tool's name.
pub fn keep_for_model(
    tools: &mut Vec<Offered<Tool>>,
    model: Option<&str>,
    configured: &BTreeMap<String, Vec<String>>,
) {
    let names: HashSet<String> = tools.iter().map(|tool| tool.name.clone()).collect();
    let fits =
        |pattern: &String| model.is_some_and(|model| WildMatch::new_case_insensitive(pattern).matches(model));
    let mut replaced = HashSet::new();
    tools.retain(|Offered { name, data: tool, .. }| {
        let models = configured.get(name).or(tool.models.as_ref());
        let is_kept = models.is_none_or(|models| models.iter().any(fits))
            && tool.traits.stands_for.iter().all(|other| names.contains(other));
        if is_kept && models.is_some() {
            replaced.extend(tool.traits.stands_for.iter().cloned());
        }
        is_kept
    });
    tools.retain(|tool| !replaced.contains(&tool.name));
}

/// The scope's tools, without those that its profile or an ancestor's forbids.
pub async fn within_limits(cx: &Cx) -> Result<Vec<Offered<Tool>>> {
    let (mut tools, scope) = (cx.contributions::<Tool>().await?, cx.scope_data::<Profiled>().await?);
    tools.retain(|tool| scope.may_use(&tool.name, &tool.data.traits.stands_for));
    Ok(tools)
}

/// Checks the session's limits. And a preset that hides a tool must not get its work done under another name.
pub async fn check_available(cx: &Cx, tool: &Offered<Tool>) -> Result<()> {
    if !cx.scope_data::<Profiled>().await?.may_use(&tool.name, &tool.data.traits.stands_for) {
        return Err(Error::new(DENIED, format!("`{}` was not run: this agent may not use it", tool.name)));
    }
    for other in &tool.data.traits.stands_for {
        if cx.contribution::<Tool>(other).await?.is_none() {
            let why = format!("it does the work of `{other}`, which this session does not have");
            return Err(Error::new(DENIED, format!("`{}` was not run: {why}", tool.name)));
        }
    }
    Ok(())
}
