//! What each preset gives a session, and the way on for a session whose preset is gone.

use dshd_preview::{Preview, default_of, for_user, require_user};
use dshd_sdk::{
    Code, Cx, Error, Json, Result,
    api::{
        agent_types::Limits,
        extensions::{
            DescribePresets, DescribedPreset, DescribedPresets, ExtensionKind, FindLostPreset,
            ListPresetTools, LostPreset, PresetTool, RestorePreset,
        },
        llm::Resolve,
        log::{Permission, RequestHeader, Settings},
        sessions::{GetState, Read},
        tools,
    },
    did_you_mean,
    kernel::{ContributionCall, ContributionList, PresetCheck, PresetInfo, PresetList},
};
use serde_json::json;
use wildmatch::WildMatch;

use crate::{Extensions, files};

/// The keys of a preset's own file that matter here. The daemon reports a file that does not parse.
pub struct Written {
    pub extends: Option<String>,
    hidden_tools: Vec<String>,
    allowed_tools: Vec<String>,
}

impl Written {
    pub fn of(text: &str) -> Self {
        let file = json!(text.parse::<toml::Table>().unwrap_or_default());
        let tools = |filter: &str| serde_json::from_value(file[filter]["tools"].clone()).unwrap_or_default();
        let extends = file["extends"].as_str().map(str::to_owned);
        Self { extends, hidden_tools: tools("hide"), allowed_tools: tools("allow") }
    }

    /// A sentence for each pattern that matches none of the root's tools.
    fn unmatched(&self, tools: &[String]) -> Vec<String> {
        let hidden = self.hidden_tools.iter().map(|pattern| ("hide", pattern));
        let all = hidden.chain(self.allowed_tools.iter().map(|pattern| ("allow", pattern)));
        let warning = |(filter, pattern): (&str, &String)| {
            let matcher = WildMatch::new(pattern);
            let hint = match pattern.strip_suffix('*') {
                Some(start) => {
                    let starts = tools.iter().filter_map(|tool| tool.get(..start.len()));
                    did_you_mean(pattern, starts.map(|start| format!("{start}*")))
                }
                None => did_you_mean(pattern, tools),
            };
            (!tools.iter().any(|tool| matcher.matches(tool)))
                .then(|| format!("`{pattern}` under `[{filter}]` matches no tool, so it does nothing{hint}"))
        };
        all.filter_map(warning).collect()
    }
}

impl Extensions {
    pub(crate) async fn presets(&self, cx: Cx, _: DescribePresets) -> Result<DescribedPresets> {
        require_user(&cx)?;
        let tools = cx.call(ContributionList { point: "tools".into() }).await?;
        let tools: Vec<String> = tools.into_iter().map(|tool| tool.name).collect();
        let mut presets = Vec::new();
        for PresetInfo { name, description } in cx.call(PresetList {}).await? {
            let file = self.preset_file(&name);
            let (problem, mut warnings) = match files::read(&file) {
                Ok(None) => (None, Vec::new()),
                Ok(Some(text)) => {
                    let warnings = Written::of(&text).unmatched(&tools);
                    (cx.call(PresetCheck { name: name.clone(), text }).await.err(), warnings)
                }
                Err(error) => (Some(error), Vec::new()),
            };
            let problem = problem.map(|error| error.message);
            // The daemon names a near miss too.
            warnings.retain(|warning| {
                let pattern = warning.split(" under ").next().unwrap_or_default();
                problem.as_ref().is_none_or(|problem| !problem.contains(pattern))
            });
            let file = file.exists().then_some(file);
            presets.push(DescribedPreset { name, description, file, problem, warnings });
        }
        Ok(DescribedPresets { default: default_of(&cx, "preset").await, presets })
    }

    pub(crate) async fn preset_tools(&self, cx: Cx, asked: ListPresetTools) -> Result<Vec<PresetTool>> {
        let (daemon, ListPresetTools { cwd, env, name }) = (for_user(&cx).await?, asked);
        let preview = Preview { cwd, env, preset: Some(name), starts_servers: true };
        let listed = preview.run(&daemon, &self.home, async |cx, _| {
            // As a turn does, it waits for the MCP servers that are starting.
            let servers = cx.call(ContributionList { point: "mcp-servers".into() }).await?;
            let wait = |name| {
                cx.call(ContributionCall {
                    point: "mcp-servers".into(),
                    name,
                    input: Json::of(&json!({"wait": true})),
                })
            };
            for waiting in Vec::from_iter(servers.into_iter().map(|server| wait(server.name))) {
                _ = waiting.await;
            }
            let model = cx.call(Resolve { model: None, env: None }).await.ok();
            let context_window = model.as_ref().and_then(|model| model.context_window);
            cx.call(tools::List { model: model.map(|model| model.name), may_defer: true, context_window })
                .await
        });
        let tool = |tools::Listed { schema, deferred, .. }| PresetTool {
            bytes: Json::of(&schema).text().len(),
            name: schema.name,
            description: schema.description,
            deferred,
        };
        Ok(listed.await?.into_iter().map(tool).collect())
    }

    pub(crate) async fn lost_preset(
        &self,
        cx: Cx,
        FindLostPreset { session }: FindLostPreset,
    ) -> Result<Option<LostPreset>> {
        require_user(&cx)?;
        let (state, presets) = (cx.call(GetState { session: session.clone() }), cx.call(PresetList {}));
        let (state, presets) = (state.await?, presets.await?);
        let is_lost = |name: &String| presets.iter().all(|preset| preset.name != *name);
        let Some(name) = state.settings.preset.filter(is_lost) else { return Ok(None) };
        let (mut last, mut next) = (None, Some(0));
        while let Some(from) = next {
            let types = vec!["request/header".to_owned()];
            let mut page = cx.call(Read { session: session.clone(), from, types, limit: None }).await?;
            (last, next) = (page.events.pop().or(last), page.next);
        }
        let last = last.map(|event| event.data.parse::<RequestHeader>()).transpose()?;
        // With no request, nothing shows which tools it was allowed.
        let tools = last.into_iter().flat_map(|it| it.header.tools).map(|tool| tool.name).collect();
        let limits =
            vec![Limits { name: Some("lost-preset".into()), tools: Some(tools), ..Limits::default() }];
        let settings = Settings { permission: Some(Permission::ReadOnly), limits, ..Settings::default() };
        Ok(Some(LostPreset { can_restore: self.removed_copy(&name).exists(), name, settings }))
    }

    pub(crate) async fn restore_preset(&self, cx: Cx, RestorePreset { name }: RestorePreset) -> Result<()> {
        require_user(&cx)?;
        let _changing = self.changing.lock().await;
        let file = self.preset_file(&name);
        self.kind_of(&file)?;
        if !file.exists() {
            let text = files::read(&self.removed_copy(&name))?;
            let text =
                text.ok_or_else(|| Error::new(Code::NOT_FOUND, format!("no copy of `{name}` was kept")))?;
            files::replace(&file, &text)?;
        }
        files::apply(&cx, ExtensionKind::Preset).await;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_that_matches_no_tool_is_named_with_the_nearest() {
        let tools = ["bash", "web_fetch", "mcp__docs__search"].map(String::from);
        for (text, expected) in [
            ("hide.tools = ['bash', 'web_*']", ""),
            (
                "\u{feff}[hide]\r\ntools = ['shell']\r\n",
                "`shell` under `[hide]` matches no tool, so it does nothing",
            ),
            ("hide.tools = ['wbe_*']", "did you mean `web_*`?"),
            ("allow.tools = ['mcp__docs__serch']", "did you mean `mcp__docs__search`?"),
        ] {
            let warning = Written::of(text).unmatched(&tools).concat();
            assert!(
                warning.ends_with(expected) && warning.is_empty() == expected.is_empty(),
                "{text}: {warning}"
            );
        }
    }
}
