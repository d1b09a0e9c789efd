//! `trust.parts`: what a session would make of the user's files.

use dshd_sdk::{
    Cx, Json, Result,
    api::{
        sessions::new_key,
        setup::{Part, PartSource, Survey, Translation},
        trust::{GetSnapshot, ListParts, TrustedSnapshot},
    },
    kernel::{ScopeClose, ScopeOpen},
};
use serde_json::json;

use crate::{Trust, waiting::Depth};

impl Trust {
    pub(crate) async fn parts(
        &self,
        cx: Cx,
        ListParts { cwd, env, as_trusted }: ListParts,
    ) -> Result<Vec<Part>> {
        let more = if as_trusted { self.wanted_files(&cx, &cwd).await? } else { Vec::new() };
        let trusted = match self.workspaces.nearest(&cwd, &more).filter(|_| as_trusted) {
            Some(workspace) => Some(TrustedSnapshot { path: workspace.clone(), workspace }),
            None => self.snapshot(cx.clone(), GetSnapshot { cwd: Some(cwd.clone()) }).await?,
        };
        let survey = Survey { cwd: Some(cwd.clone()), env, trusted, is_subagent: false, agent_type: None };
        let Translation { mut parts, additions, to_trust, .. } = self.translate(&cx, &survey).await?;

        let name = format!("parts:{}", new_key());
        let data = json!({"session": name, "cwd": survey.cwd, "env": survey.env, "additions": additions, "asTrusted": as_trusted});
        cx.call(ScopeOpen { name: name.clone(), data: Json::of(&data).parse()?, ..ScopeOpen::default() })
            .await?;
        let more = of_plugins(&cx.within(&name)).await;
        cx.call(ScopeClose { name }).await?;
        parts.extend(more?);
        if !as_trusted
            && let Some(waiting) =
                self.blocking(move |this| this.waiting(&cwd, &to_trust, Depth::All)).await?
        {
            parts.extend(waiting.parts(&parts));
        }
        Ok(parts)
    }
}

async fn of_plugins(cx: &Cx) -> Result<Vec<Part>> {
    let mut parts = Vec::new();
    for source in cx.contributions::<PartSource>().await? {
        parts.extend(cx.invoke::<PartSource>(&source.name, &()).await?);
    }
    Ok(parts)
}
