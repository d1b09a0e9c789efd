//! Starts each new session of its scope in plan mode.

use dshd_sdk::{
    Code, Cx, Declare, NoConfig, Plugin, Result,
    api::{
        agents::{Configure, SessionData, TurnStarting},
        commands::Run,
        log::{Notice, Permission, Settings},
        sessions::{Append, GetState},
        tasks::PLAN_MODE,
    },
    kernel::Initialize,
};

pub struct PlanFirst;

impl Plugin for PlanFirst {
    type Config = NoConfig;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe("Starts each new session in plan mode").seamless().lazy();
        declare.optional(&["agents", "commands", "sessions"]).listen("start", Self::start).guard();
    }

    async fn initialize(_: NoConfig, _: Initialize) -> Result<Self> {
        Ok(Self)
    }
}

impl PlanFirst {
    async fn start(&self, cx: Cx, TurnStarting { session }: TurnStarting) -> Result<()> {
        let SessionData { plugins, ancestors, permission, .. } = cx.scope_data().await?;
        // Whoever has typed `/plan off`, or has asked for `full`, has made a choice.
        let is_chosen = plugins.contains_key(PLAN_MODE) || permission == Permission::Full;
        if is_chosen
            || !ancestors.is_empty()
            || cx.call(GetState { session: session.clone() }).await?.steps > 0
        {
            return Ok(());
        }
        let text = match cx.call(Run::new(session.clone(), "/plan on")).await {
            Err(error) if error.code == Code::NOT_FOUND => {
                let settings = Settings { permission: Some(Permission::ReadOnly), ..Settings::default() };
                cx.call(Configure { session: session.clone(), settings }).await?;
                "This preset has no plan mode, so the session starts read-only. `/permission` changes that."
                    .into()
            }
            outcome => outcome?.text.unwrap_or_default(),
        };
        cx.call(Append::new(&session, [Notice { text }])).await.map(drop)
    }
}
