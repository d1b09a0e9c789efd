//! The `workflow` tool: a script that fans work out to subagents.

use std::cell::Cell;

use dshd_sdk::{
    Code, Context, Cx, Declare, Error, Plugin, Result, Role, Shown, ToolKind,
    api::{
        sessions::new_key,
        subagents::{Delegate, SubagentEnded},
    },
    kernel::Initialize,
    tool, wire,
};
use jsonschema::Validator;
use serde_json::{Map, Value};

use crate::program::{CallRequest, Limits, Program};

/// How much of its prompt describes a subagent that has no description.
const DESCRIPTION_CHARS: usize = 60;

pub struct Workflow {
    config: Config,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// How many subagents one script may start.
    max_agents: u32,
    /// How often a subagent is asked again for a reply that fits its schema.
    repairs: u32,
    limits: Limits,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_agents: 100, repairs: 2, limits: Limits::default() }
    }
}

/// What `agent` takes.
#[wire(config)]
struct Task {
    prompt: String,
    schema: Option<Value>,
    model: Option<String>,
    preset: Option<String>,
    #[serde(alias = "label")]
    description: Option<String>,
}

impl Plugin for Workflow {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe("The tool `workflow`, whose scripts direct subagents").seamless().lazy();
        declare.optional(&["subagents"]).add(Self::workflow);
    }

    async fn initialize(config: Config, _: Initialize) -> Result<Self> {
        Ok(Self { config })
    }
}

impl Workflow {
    /// Run an async TypeScript body that directs many subagents. It has `args`,
    /// `agent(prompt, {schema?, model?, preset?})` (the reply; JSON if a JSON Schema is given), `parallel(thunks)`,
    /// `pipeline(items, ...stages)` (a failed item is null), `phase(title)` and `log`. You see what it logs and returns.
    #[tool(category = "subagents", timeout_ms = 0, kind = ToolKind::Execute, role("script", Role::Code))]
    async fn workflow(
        &self,
        cx: Cx,
        script: String,
        args: Option<Map<String, Value>>,
    ) -> Result<Shown<String>> {
        let started = Cell::new(0);
        let agent = async |request: CallRequest| {
            let task = serde_json::from_str(&request.input).context("`agent`")?;
            if started.replace(started.get() + 1) >= self.config.max_agents {
                let most = self.config.max_agents;
                let message = format!("a workflow may start at most {most} subagents");
                return Err(Error::new(Code::LIMIT, message));
            }
            self.delegate(&cx, task).await
        };
        let program = Program { source: script, tools: None, args: args.into(), limits: &self.config.limits };
        program.run(&cx, agent).await
    }

    async fn delegate(&self, cx: &Cx, task: Task) -> Result<Value> {
        let Task { prompt, schema, model, preset, description } = task;
        let validator = schema.as_ref().map(jsonschema::validator_for).transpose();
        let validator =
            validator.map_err(|error| Error::invalid(format!("`schema` is not a JSON Schema: {error}")))?;
        let description = description.unwrap_or_else(|| {
            prompt.lines().next().unwrap_or_default().chars().take(DESCRIPTION_CHARS).collect()
        });
        let form =
            schema.map(|schema| format!("\n\nAnswer with JSON alone, which fits this schema: {schema}"));
        let (prompt, call_id) = (prompt + &form.unwrap_or_default(), cx.call_id().map(str::to_owned));
        let mut delegate = Delegate { description, prompt, model, preset, call_id, ..Delegate::default() };
        let mut repairs = self.config.repairs;
        loop {
            let subagent = cx.call(Delegate { key: new_key(), ..delegate.clone() }).await?;
            let reply = match subagent.ended {
                Some(SubagentEnded { error: Some(error), .. }) => {
                    return Err(error).context("the subagent failed");
                }
                Some(SubagentEnded { reply: Some(reply), .. }) => reply,
                _ => return Err(Error::failed("the subagent was interrupted")),
            };
            let Some(validator) = &validator else { return Ok(reply.into()) };
            match read_json(&reply, validator) {
                Err(fault) if repairs > 0 => {
                    repairs -= 1;
                    delegate.prompt =
                        format!("That does not fit the schema: {fault}. Answer again, with JSON alone.");
                    (delegate.subagent, delegate.model, delegate.preset) = (Some(subagent.id), None, None);
                }
                read => return read.context("the subagent's reply does not fit the schema"),
            }
        }
    }
}

/// Models often fence their JSON, whatever they are told.
fn read_json(reply: &str, validator: &Validator) -> Result<Value> {
    let fenced = || Some(reply.split("```").nth(1)?.trim_start_matches("json"));
    let value =
        serde_json::from_str(reply).or_else(|error| fenced().map_or(Err(error), serde_json::from_str))?;
    validator.validate(&value).map_err(Error::invalid)?;
    Ok(value)
}
