//! The tools that start and steer subagents.
//!
//! Those that start one count as read-only: a subagent's calls pass policy themselves, and a repeated
//! call joins the first. So several run together, and each outlives a crash.

use std::cell::RefCell;

use dshd_sdk::{
    Code, Cx, Declare, Error, NoConfig, Plugin, Result, Role, Shown, ToolKind,
    api::{
        agents::SessionData,
        log::Outcome,
        sessions::{GetState, new_key},
        subagents::{Delegate, FindProfile, Interrupt, ListSubagents, Subagent},
        tools::Completion,
    },
    kernel::Initialize,
    tool,
};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

#[derive(Default)]
pub struct SubagentTools {
    /// The background subagents that are starting, each with its scope and a token that fires once it has started.
    starting: RefCell<Vec<(String, CancellationToken)>>,
}

impl Plugin for SubagentTools {
    type Config = NoConfig;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().lazy().inject(&["subagents", "sessions"]);
        declare.add(Self::subagent).add(Self::subagent_fork).add(Self::send_message);
        declare.add(Self::interrupt_agent).add(Self::list_agents);
        for tool in ["subagent", "subagent_fork"] {
            declare.contribute(tool, Completion {}, Self::complete);
        }
    }

    async fn initialize(_: NoConfig, _: Initialize) -> Result<Self> {
        Ok(Self::default())
    }
}

impl SubagentTools {
    /// Give a task to a new agent that knows only `prompt`, and get its answer. Calls in one reply run
    /// together. A background answer comes as a message.
    #[tool(
        kind = ToolKind::Execute, role("description", Role::Description), role("prompt", Role::Markdown),
        read_only, category = "agents", timeout_ms = 0, error = Code::LIMIT
    )]
    async fn subagent(
        &self,
        cx: Cx,
        description: String,
        prompt: String,
        run_in_background: Option<bool>,
        #[schemars(extend("x-aliases" = ["subagent_type"]))] preset: Option<String>,
        model: Option<String>,
    ) -> Result<Shown<Subagent>> {
        let background = run_in_background == Some(true);
        let task = Delegate { description, prompt, background, preset, model, ..Delegate::default() };
        self.delegate(&cx, task).await
    }

    /// As subagent, but it knows this conversation.
    #[tool(
        kind = ToolKind::Execute, role("description", Role::Description), role("prompt", Role::Markdown),
        read_only, category = "agents", timeout_ms = 0, error = Code::LIMIT
    )]
    async fn subagent_fork(
        &self,
        cx: Cx,
        description: String,
        prompt: String,
        run_in_background: Option<bool>,
        #[schemars(extend("x-aliases" = ["subagent_type"]))] preset: Option<String>,
        model: Option<String>,
    ) -> Result<Shown<Subagent>> {
        let (background, fork) = (run_in_background == Some(true), true);
        let task = Delegate { description, prompt, background, fork, preset, model, ..Delegate::default() };
        self.delegate(&cx, task).await
    }

    /// Steer a subagent, or give a finished one more work.
    #[tool(category = "agents", error = Code::NOT_FOUND, error = Code::LIMIT)]
    async fn send_message(&self, cx: Cx, subagent_id: String, message: String) -> Result<Shown<Subagent>> {
        let (subagent, prompt) = (Some(subagent_id), message);
        let task = Delegate { subagent, prompt, background: true, ..Delegate::default() };
        self.delegate(&cx, task).await
    }

    /// Stop a subagent.
    #[tool(category = "agents", error = Code::NOT_FOUND)]
    async fn interrupt_agent(&self, cx: Cx, subagent_id: String) -> Result<Shown<Subagent>> {
        let subagent = cx.call(Interrupt { subagent: subagent_id }).await?;
        let text = row(&subagent);
        Ok(Shown::new(subagent, text))
    }

    /// List your subagents; with `wait`, once all have ended.
    #[tool(read_only, category = "agents", timeout_ms = 0)]
    async fn list_agents(&self, cx: Cx, wait: Option<bool>) -> Result<Shown<Vec<Subagent>>> {
        // An earlier call of the same reply runs beside this one.
        let starting = self.starting.borrow().clone();
        for (_, started) in starting.iter().filter(|(scope, _)| scope == cx.scope()) {
            started.cancelled().await;
        }
        let subagents = cx.call(ListSubagents { wait: wait == Some(true) }).await?;
        let rows: Vec<String> = subagents.iter().map(row).collect();
        let text = if rows.is_empty() { "You have no subagents.".to_owned() } else { rows.join("\n") };
        Ok(Shown::new(subagents, text))
    }

    /// Rules and hooks get a profile's whole name, however the model has written it.
    async fn complete(&self, cx: Cx, mut arguments: Value) -> Result<Value> {
        if arguments["isolation"].as_str().is_some_and(|kind| !["", "none"].contains(&kind)) {
            return Err(Error::invalid("it has no `isolation`: a subagent works in the same files as you"));
        }
        if let Some(name) = arguments["preset"].as_str().filter(|name| !name.trim().is_empty())
            && let Some(profile) = cx.call(FindProfile { name: name.to_owned() }).await?
        {
            arguments["preset"] = profile.name.into();
            if profile.background {
                arguments["run_in_background"] = true.into();
            }
        }
        Ok(arguments)
    }

    async fn delegate(&self, cx: &Cx, mut task: Delegate) -> Result<Shown<Subagent>> {
        let _starting = task.background.then(|| {
            let (mut starting, started) = (self.starting.borrow_mut(), CancellationToken::new());
            starting.retain(|(_, started)| !started.is_cancelled());
            starting.push((cx.scope().to_owned(), started.clone()));
            started.drop_guard()
        });
        let SessionData { session, .. } = cx.scope_data().await?;
        let step = cx.call(GetState { session }).await?.steps;
        task.call_id = cx.call_id().map(str::to_owned);
        task.key = task.call_id.as_ref().map_or_else(new_key, |call| format!("{step}:{call}"));
        let subagent = cx.call(task).await?;

        let id = &subagent.id;
        let (text, error) = match subagent.ended.as_ref().map(|end| (&end.reply, &end.error)) {
            None => {
                let text = "Its answer will come as a message. To wait for it, call list_agents with `wait`.";
                (format!("Subagent {id} is at work. {text}"), None)
            }
            Some((Some(reply), _)) => (format!("{reply}\n\n[subagent {id}]"), None),
            Some((None, Some(error))) => (format!("Subagent {id} failed: {error}"), Some(Code::FAILED)),
            Some((None, None)) => {
                (format!("Subagent {id} was stopped before it finished."), Some(Code::FAILED))
            }
        };
        Ok(Shown { error, ..Shown::new(subagent, text) })
    }
}

fn row(Subagent { id, description, ended }: &Subagent) -> String {
    let state = match ended.as_ref().map(|end| end.outcome) {
        None => "running",
        Some(Outcome::Completed) => "completed",
        Some(Outcome::Cancelled) => "stopped",
        Some(Outcome::Failed) => "failed",
    };
    format!("{id} ({description}): {state}")
}
