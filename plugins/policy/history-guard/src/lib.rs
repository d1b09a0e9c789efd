//! Asks before a command plainly destroys git history or uncommitted work.
//!
//! The text of a line says which of its commands could. Only for those is the repository asked what they would
//! destroy, so other calls cost one parse. It guards against mistakes: a script is not looked into, and there
//! `rewind` is the remedy.

mod arguments;
mod hazard;
mod line;
mod loss;
mod probe;
mod removal;

use std::path::Path;

use dshd_sdk::{
    Code, Cx, Declare, Next, Plugin, Result,
    api::{
        log::Permission,
        scope::AnyScope,
        tools::{PreExecute, Role, Verdict, asked_permission},
    },
    kernel::Initialize,
    wire,
};
use hazard::Hazard;
use probe::World;
use wildmatch::WildMatch;

pub struct HistoryGuard {
    config: Config,
}

#[wire(config)]
#[derive(Default)]
#[serde(default)]
pub struct Config {
    /// Commands that run unasked, with `*` and `?`. Each command of a line is matched by itself.
    #[schemars(extend("x-restriction" = "allows"))]
    allow: Vec<String>,
    /// Also ask in a session that has the permission `full`.
    #[schemars(extend("x-widens" = [true, false]))]
    ask_under_full: bool,
}

impl Plugin for HistoryGuard {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().lazy().optional(&["fs", "subprocess"]);
        // Just before `approval`, so that it sees the final arguments.
        declare.wrap("check", Self::check).guard().priority(i32::MIN + 1).writes("ask");
    }

    async fn initialize(config: Config, _: Initialize) -> Result<Self> {
        Ok(Self { config })
    }
}

impl HistoryGuard {
    async fn check(&self, cx: Cx, mut call: PreExecute, next: Next<PreExecute>) -> Result<Verdict> {
        let reasons = self.reasons(&cx, &call).await?;
        if !reasons.is_empty() {
            call.ask = Some(call.ask.take().into_iter().chain(reasons).collect::<Vec<_>>().join(" "));
        }
        next.run(call).await
    }

    async fn reasons(&self, cx: &Cx, call: &PreExecute) -> Result<Vec<String>> {
        let traits = call.traits();
        let values = |role| traits.arguments(role).filter_map(|name| call.arguments[name].as_str());
        let dir = Path::new(values(Role::Directory).next().unwrap_or_default());
        let mut candidates: Vec<_> =
            values(Role::Command).flat_map(|text| line::candidates(text, dir)).collect();
        let is_allowed =
            |text: &str| self.config.allow.iter().any(|pattern| WildMatch::new(pattern).matches(text));
        candidates.retain(|candidate| !is_allowed(&candidate.text));
        if candidates.is_empty() {
            return Ok(Vec::new());
        }
        let AnyScope { permission, .. } = cx.scope_data().await?;
        if permission == Some(Permission::Full) && !self.config.ask_under_full {
            return Ok(Vec::new());
        }
        if permission.max(asked_permission(&call.arguments)) == Some(Permission::ReadOnly) {
            candidates.retain(|candidate| matches!(candidate.hazard, Hazard::Push { .. }));
        }
        let (world, mut reasons) = (World::new(cx), Vec::new());
        for candidate in &candidates {
            let command = loss::clipped(&candidate.text);
            match loss::of(&world, candidate).await {
                Ok(loss) => reasons.extend(loss.map(|loss| format!("`{command}` would {loss}."))),
                Err(error) if error.code == Code::CANCELLED => return Err(error),
                Err(error) => {
                    reasons.push(format!("dshd cannot tell what `{command}` would destroy: {error}."))
                }
            }
        }
        reasons.dedup();
        Ok(reasons)
    }
}
