//! What the `preset` of a call means: an agent type, or one of the daemon's presets.

use dshd_sdk::{
    Code, Cx, Error, Result,
    api::{
        agent_types::{
            ActiveAgentType, AgentType, AgentTypeData, AgentTypeSource, Limits, ListedAgentType,
            ReadAgentType,
        },
        log::Settings,
        subagents::{Delegate, FindAgentType},
    },
    did_you_mean,
    kernel::PresetList,
};

use crate::{Subagents, parent::Parent};

/// How many names an error offers.
const NAMES_SHOWN: usize = 30;

impl Subagents {
    pub(crate) async fn find_agent_type(
        &self,
        cx: Cx,
        asked: FindAgentType,
    ) -> Result<Option<ListedAgentType>> {
        find(&cx, &cx.scope_data().await?, &asked.name).await
    }

    /// The settings of a new subagent. `cx` is in the parent's scope.
    pub(crate) async fn settings(&self, cx: &Cx, parent: &Parent, asked: &Delegate) -> Result<Settings> {
        let named =
            |name: &Option<String>| Some(name.as_ref()?.trim().to_owned()).filter(|it| !it.is_empty());
        let (scope, preset): (AgentTypeData, _) = (cx.scope_data().await?, named(&asked.preset));
        let listed = match &preset {
            Some(name) => find(cx, &scope, name).await?,
            None => None,
        };
        // The limits say what the model may choose. A plain task that no call asked for, such as a hook's, is the
        // user's own, and its subagent is still held to them.
        let name = listed.as_ref().map(|it| &it.name).or(preset.as_ref());
        if (asked.call_id.is_some() || name.is_some()) && !scope.may_start(name.map_or("", String::as_str)) {
            let choices = choices(&offered(cx, &scope).await?, &scope);
            let message = format!("this agent may not start such a subagent{choices}");
            return Err(Error::new(Code::FORBIDDEN, message));
        }
        let (mut settings, wished) = match listed {
            Some(listed) => {
                let agent_type = read(cx, &listed).await?;
                let model = named(&agent_type.model);
                (settings_of(listed.name, agent_type), model)
            }
            None => (Settings { preset, ..Settings::default() }, None),
        };
        settings.permission = settings.permission.into_iter().chain(asked.permission).min();
        settings.limits.extend(asked.limits.clone());
        settings.model = match named(&asked.model) {
            // A name that is no alias is used as it is, or refused.
            Some(model) if self.config.alias(&model).is_none() => Some(model),
            alias => match alias.or(wished) {
                Some(wished) => self.model_for(cx, parent, &wished).await?,
                None => None,
            },
        };
        Ok(settings)
    }
}

fn settings_of(name: String, agent_type: AgentType) -> Settings {
    let AgentType { prompt, limits, effort, permission, max_steps, entries, .. } = agent_type;
    Settings {
        agent_type: Some(ActiveAgentType { name, prompt, max_steps }),
        limits: Vec::from_iter(Some(limits).filter(|limits| *limits != Limits::default())),
        effort,
        permission,
        plugins: entries,
        ..Settings::default()
    }
}

async fn offered(cx: &Cx, scope: &AgentTypeData) -> Result<Vec<ListedAgentType>> {
    Ok(scope.offered(cx.contributions::<AgentType>().await?.into_iter().map(|it| (it.name, it.data))))
}

async fn read(cx: &Cx, ListedAgentType { name, source, .. }: &ListedAgentType) -> Result<AgentType> {
    match source {
        Some(source) => cx.invoke::<AgentTypeSource>(source, &ReadAgentType { name: name.clone() }).await,
        None => match cx.contribution::<AgentType>(name).await? {
            Some(found) => Ok(found.data),
            None => Err(Error::new(Code::NOT_FOUND, format!("the agent `{name}` has just been removed"))),
        },
    }
}

/// `None` if the name is a preset's.
async fn find(cx: &Cx, scope: &AgentTypeData, name: &str) -> Result<Option<ListedAgentType>> {
    let (offered, name) = (offered(cx, scope).await?, name.trim());
    if let Some(exact) = offered.iter().find(|it| it.name == name) {
        return Ok(Some(exact.clone()));
    }
    let presets = cx.call(PresetList {}).await?;
    if presets.iter().any(|preset| preset.name == name) {
        return Ok(None);
    }
    match &loose_matches(&offered, name)[..] {
        [one] => Ok(Some((*one).clone())),
        [] => {
            let known = offered.iter().map(|it| &it.name).chain(presets.iter().map(|it| &it.name));
            let hint = match did_you_mean(name, known) {
                hint if hint.is_empty() => choices(&offered, scope),
                hint => hint,
            };
            Err(Error::new(Code::NOT_FOUND, format!("there is no agent or preset `{name}`{hint}")))
        }
        several => {
            let names: Vec<&str> = several.iter().map(|it| it.name.as_str()).collect();
            Err(Error::invalid(format!("`{name}` may be {}; give the whole name", names.join(" or "))))
        }
    }
}

/// By the first of these that finds any: another spelling, the form of a mention, or without the namespace.
fn loose_matches<'a>(offered: &'a [ListedAgentType], name: &str) -> Vec<&'a ListedAgentType> {
    let fold = |name: &str| name.to_lowercase().replace([' ', '_'], "-");
    let name = fold(name.trim_start_matches('@'));
    let bare = name.strip_prefix("agent-").unwrap_or(&name);
    let tests: [&dyn Fn(String) -> bool; 3] =
        [&|it| it == name, &|it| it == bare, &|it| it.ends_with(&format!(":{bare}"))];
    let mut found = tests.iter().map(|test| Vec::from_iter(offered.iter().filter(|it| test(fold(&it.name)))));
    found.find(|found| !found.is_empty()).unwrap_or_default()
}

fn choices(offered: &[ListedAgentType], scope: &AgentTypeData) -> String {
    let names = offered.iter().map(|it| it.name.as_str()).filter(|name| scope.may_start(name));
    match names.take(NAMES_SHOWN).collect::<Vec<_>>().join(", ") {
        names if names.is_empty() => names,
        names => format!("; `preset` may be {names}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_found_as_people_and_models_write_it() {
        let offered = ["Explore", "code-reviewer", "agent-maker", "a:lint", "b:lint", "b:x:fix", "a:explore"]
            .map(|name| ListedAgentType { name: name.into(), ..ListedAgentType::default() });
        for (name, expected) in [
            ("explore", &["Explore"][..]),
            ("Code Reviewer", &["code-reviewer"]),
            ("@agent-code_reviewer", &["code-reviewer"]),
            ("@agent-maker", &["agent-maker"]),
            ("fix", &["b:x:fix"]),
            ("lint", &["a:lint", "b:lint"]),
            ("reviewer", &[]),
        ] {
            assert_eq!(Vec::from_iter(loose_matches(&offered, name).iter().map(|it| &it.name)), expected);
        }
    }
}
