//! Plan mode: nothing changes until the user has approved a plan.
//!
//! This plugin switches it on and off. [`PlanMode`] enforces it, as an entry of the session's own, so
//! a session that never plans pays nothing. The tool list is the same in the mode and out of it.

mod first;
mod mode;

use dshd_sdk::{
    Code, Cx, Declare, Error, Json, Plugin, Result, Role,
    api::{
        agents::{Configure, SessionData},
        approval::{Ask, Choice, Exhibit, ExhibitFormat, Question, UNATTENDED},
        commands::{Command, CommandLine, CommandOutcome},
        log::{Kept, Settings},
        sessions::Append,
        tasks::PLAN_MODE,
    },
    kernel::{EntryConfig, Initialize, ScopeSettle},
    tool, wire,
};
pub use first::PlanFirst;
pub use mode::PlanMode;

const APPROVE: &str = "approve";
const REVISE: &str = "revise";

pub struct Plan {
    config: Config,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// The tools that run in plan mode although they are not read-only, with `*` and `?`. They must
    /// change files only through the sandbox, which is read-only then.
    #[schemars(extend("x-restriction" = "allows"))]
    allow: Vec<String>,
}

impl Default for Config {
    fn default() -> Self {
        let allow = ["bash", "job_*", "run_code", "workflow", "send_message", "interrupt_agent", "*_goal"];
        Self { allow: allow.map(String::from).into() }
    }
}

impl Plugin for Plan {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().lazy();
        declare.inject(&["agents", "sessions"]).optional(&["approval"]).add(Self::exit_plan_mode);
        let description = "Change nothing until you have approved a plan".to_owned();
        declare.contribute(
            "plan",
            Command { description, usage: Some("[TASK | off]".into()), ..Command::default() },
            Self::command,
        );
    }

    async fn initialize(config: Config, _: Initialize) -> Result<Self> {
        Ok(Self { config })
    }
}

impl Plan {
    async fn command(
        &self,
        cx: Cx,
        CommandLine { session, arguments, .. }: CommandLine,
    ) -> Result<CommandOutcome> {
        let is_on = !arguments.eq_ignore_ascii_case("off");
        self.switch(&cx, session, is_on).await?;
        if !is_on {
            return Ok(CommandOutcome::text("Plan mode is off."));
        }
        let text = "Plan mode is on: nothing changes until you approve a plan, or type /plan off.";
        let is_task = !arguments.is_empty() && !arguments.eq_ignore_ascii_case("on");
        Ok(CommandOutcome { prompt: is_task.then_some(arguments), ..CommandOutcome::text(text) })
    }

    /// In plan mode, ask the user to approve your plan.
    #[tool(
        role("plan", Role::Markdown), heading = &[],
        read_only, category = "tasks", timeout_ms = 0, error = UNATTENDED, error = Code::CONFLICT
    )]
    async fn exit_plan_mode(&self, cx: Cx, plan: String) -> Result<String> {
        let SessionData { session, plugins, .. } = cx.scope_data().await?;
        if plugins.get(PLAN_MODE).is_none_or(|entry| entry.disabled) {
            let message = "this session has no plan mode of its own to leave; if you were asked for a plan, answer with it";
            return Err(Error::new(Code::CONFLICT, message));
        }
        if plan.trim().is_empty() {
            return Err(Error::invalid("the plan is empty"));
        }
        let question = Question {
            title: "Carry out this plan?".to_owned(),
            exhibits: vec![Exhibit { format: ExhibitFormat::Markdown, text: plan.clone() }],
            choices: vec![
                Choice::new(APPROVE, "Yes").with_note(),
                Choice::new(REVISE, "No, keep planning").with_note(),
            ],
            call_id: cx.call_id().map(str::to_owned),
            ..Question::default()
        };
        let answer = cx.call(Ask { question }).await.map_err(|error| match error.code {
            UNATTENDED => Error::new(
                UNATTENDED,
                "Nobody is there to approve it, so plan mode stays on. Answer with the plan.",
            ),
            _ => error,
        })?;
        let note = answer.text.as_ref().filter(|note| !note.trim().is_empty());
        let note = note.map(|note| format!("\nThe user says: {note}")).unwrap_or_default();
        if !answer.is(APPROVE) {
            return Ok(format!("The user did not approve the plan, so plan mode stays on.{note}"));
        }
        let name = "the last plan that the user approved".to_owned();
        cx.call(Append::new(&session, [Kept { name, text: format!("{plan}{note}"), remedy: None }])).await?;
        self.switch(&cx, session, false).await?;
        Ok(format!("The user approved the plan, and plan mode is off. Carry it out.{note}"))
    }

    async fn switch(&self, cx: &Cx, session: String, is_on: bool) -> Result<()> {
        let config = if is_on { Json::of(&self.config).parse()? } else { Default::default() };
        let entry = EntryConfig { disabled: !is_on, config, ..EntryConfig::default() };
        let settings = Settings { plugins: [(PLAN_MODE.to_owned(), entry)].into(), ..Settings::default() };
        cx.call(Configure { session, settings }).await?;
        cx.call(ScopeSettle::default()).await.map(drop)
    }
}
