//! What a change of preset would let an agent do, so that a frontend can ask first.

use dshd_sdk::{
    Cx, Result, ToolKind,
    api::{
        agents::{ComparePresets, PresetWidening},
        sessions::new_key,
        tools::{List, Listed},
    },
    kernel::{EntryStatus, PluginList, ScopeClose, ScopeOpen, ScopeSettle},
};

use crate::{Agents, choice::check_preset};

/// Whoever provides one of these decides what a call can reach.
const CONFINING: [&str; 4] = ["sandbox", "fs", "subprocess", "approval"];

struct Abilities {
    tools: Vec<Listed>,
    guards: Vec<String>,
}

impl Agents {
    pub(crate) async fn compare_presets(
        &'static self,
        cx: Cx,
        ComparePresets { from, to }: ComparePresets,
    ) -> Result<PresetWidening> {
        let cx = self.committed(&cx);
        let (old, new) = (abilities(&cx, &from).await?, abilities(&cx, &to).await?);
        let is_new = |tool: &Listed| {
            let is_same = |had: &Listed| match kind(tool) {
                ToolKind::Other => had.schema.name == tool.schema.name,
                wanted => kind(had) == wanted && (tool.read_only || !had.read_only),
            };
            let reaches_out =
                kind(tool) == ToolKind::Fetch || (!tool.read_only && kind(tool) != ToolKind::Think);
            reaches_out && !old.tools.iter().any(is_same)
        };
        let tools = new.tools.into_iter().filter(is_new).map(|tool| tool.schema.name).collect();
        Ok(PresetWidening { tools, guards: [old.guards, new.guards].concat() })
    }
}

fn kind(tool: &Listed) -> ToolKind {
    tool.traits.as_ref().and_then(|traits| traits.kind).unwrap_or(ToolKind::Other)
}

/// Plugins may add tools as they start, so this asks in a scope of the preset.
async fn abilities(cx: &Cx, preset: &str) -> Result<Abilities> {
    check_preset(cx, preset).await?;
    let name = format!("compare:{}", new_key());
    cx.call(ScopeOpen { name: name.clone(), preset: Some(preset.to_owned()), ..ScopeOpen::default() })
        .await?;
    let (scope, own) = (cx.within(&name), format!("preset:{preset}/"));
    let is_guard = |entry: &EntryStatus| {
        let guards_calls = entry.listens.iter().any(|it| it.guard && it.event.starts_with("tools/"));
        let confines = entry.provides.iter().any(|service| CONFINING.contains(&service.as_str()));
        entry.id.starts_with(&own) && (guards_calls || confines)
    };
    let look = async || -> Result<Abilities> {
        scope.call(ScopeSettle::default()).await?;
        let guards =
            cx.call(PluginList {}).await?.into_iter().filter(is_guard).map(|entry| entry.id).collect();
        Ok(Abilities { tools: scope.call(List::default()).await?, guards })
    };
    let found = look().await;
    cx.call(ScopeClose { name }).await?;
    found
}
