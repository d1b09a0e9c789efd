//! Programmatic tool calling: the model is shown one tool, and reaches the others through programs.

use std::cell::RefCell;

use dshd_sdk::{
    Code, Cx, Declare, Error, Next, Plugin, Result, Shown, ToolReturn,
    api::{
        agents::{Request, SessionData},
        content::{Block, ToolCall, text_of},
        llm::Header,
        log::{LoggedCall, NestedCall, NestedResult},
        sessions::Append,
        tools::{
            CALL_TOOL, Execute, Executed, Invocation, LOAD_TOOLS, Role, Tool, ToolKind, ToolResult,
            ToolTraits,
        },
    },
    kernel::Initialize,
    listener, wire,
};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::{
    declarations,
    program::{CallRequest, Limits, Program},
};

const RUN_CODE: &str = "run_code";

const DESCRIPTION: &str = "Run the body of an async TypeScript function that calls `tools.NAME(input)`. You see only \
    what it prints with console.log, what it returns, and images that it reads. A call that fails throws. It has no \
    imports, files, network or timers of its own, and keeps nothing between runs.";

const PREFACE: &str = "Your tools are the functions below. Call them from `run_code`, as many in one program as you \
    can, and print only what you need. A value is never cut: a call gives all of it, or throws.";

const LOADED: &str =
    "Each tool that `load_tools` describes is a function of `tools` too, under its full name.";

pub struct Ptc {
    config: Config,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// For a whole run. Waiting for an approval does not count.
    timeout_ms: u64,
    /// How many read-only calls run together.
    #[schemars(range(min = 1))]
    max_parallel_calls: u32,
    limits: Limits,
}

impl Default for Config {
    fn default() -> Self {
        Self { timeout_ms: 600_000, max_parallel_calls: 10, limits: Limits::default() }
    }
}

#[wire]
struct Arguments {
    code: String,
}

impl Plugin for Ptc {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe("Shows the model one tool, `run_code`, whose programs call the others");
        declare.seamless().inject(&["tools", "sessions"]).add(Self::show_tools_as_functions);
    }

    async fn initialize(config: Config, _: Initialize) -> Result<Self> {
        Ok(Self { config })
    }

    /// The tool is not in the manifest, because its time-out comes from config.
    async fn activate(&'static self, cx: Cx) -> Result<()> {
        let text = json!({"type": "string"});
        let input = json!({"type": "object", "properties": {"code": text, "description": text}, "required": ["code"]});
        let timeout_ms = Some(self.config.timeout_ms);
        let traits = ToolTraits::new(ToolKind::Execute)
            .with_role("code", Role::Code)
            .with_role("description", Role::Description);
        let tool = Tool {
            description: DESCRIPTION.into(),
            input: Some(input),
            timeout_ms,
            traits,
            ..Tool::default()
        };
        let run = async |this: &Self, cx, call| this.run_code(cx, call).await?.into_output();
        cx.add(self, |declare| _ = declare.contribute(RUN_CODE, tool, run)).await.map(drop)
    }
}

impl Ptc {
    /// It runs last, to see the tools as other listeners have left them. As a guard, it holds its place in a restart.
    #[listener(guard, priority = -1000, writes = "header")]
    async fn show_tools_as_functions(
        &self,
        cx: Cx,
        mut request: Request,
        next: Next<Request>,
    ) -> Result<Header> {
        let header = &mut request.header;
        // A subagent keeps its parent's guards, whatever its own preset is.
        if header.tools.iter().any(|tool| tool.name == RUN_CODE) {
            let offered = cx.contributions::<Tool>().await?;
            // With an index, the model loads schemas directly, and its programs call those tools by name.
            let is_indexed = header.tools.iter().any(|tool| tool.name == LOAD_TOOLS)
                && offered.iter().all(|tool| tool.name != LOAD_TOOLS);
            header.tools.retain(|tool| !is_indexed || tool.name != CALL_TOOL);
            let stays = |name: &str| name == RUN_CODE || (is_indexed && name == LOAD_TOOLS);
            let functions = header.tools.extract_if(.., |tool| !stays(&tool.name)).map(|tool| {
                let output =
                    offered.iter().find(|it| it.name == tool.name).and_then(|it| it.data.output.as_ref());
                declarations::function(&tool, output) + "\n"
            });
            let functions: String = functions.collect();
            header.system += &format!("\n\n{PREFACE}\n\ndeclare const tools: {{\n{functions}}};");
            if is_indexed {
                header.system += &format!("\n\n{LOADED}");
            }
        }
        next.run(request).await
    }

    async fn run_code(
        &self,
        cx: Cx,
        Invocation { call_id, arguments, .. }: Invocation,
    ) -> Result<Shown<String>> {
        let Arguments { code } = serde_json::from_value(arguments).map_err(Error::invalid)?;
        let SessionData { session, .. } = cx.scope_data().await?;
        let mut tools = cx.contributions::<Tool>().await?;
        tools.retain(|tool| tool.name != RUN_CODE);
        let (open, images) = Default::default();
        let nested = Nested { cx: &cx, session, parent: call_id, open, images };
        // First come, first served: a call with side effects takes every permit, so it runs alone and in order.
        let permits = Semaphore::new(self.config.max_parallel_calls as usize);
        let call = async |request: CallRequest| {
            let tool = tools.iter().find(|tool| tool.name == request.name);
            let is_read_only = tool.is_some_and(|tool| tool.data.read_only);
            let _permit =
                permits.acquire_many(if is_read_only { 1 } else { self.config.max_parallel_calls }).await?;
            nested.execute(request, tool.and_then(|tool| tool.data.logged_traits(&tool.name))).await
        };
        let names = Some(tools.iter().map(|tool| tool.name.clone()).collect());
        let program = Program { source: code, tools: names, args: Value::Null, limits: &self.config.limits };
        let mut shown = program.run(&cx, call).await?;
        shown.content.extend(nested.images.take());
        Ok(shown)
    }
}

/// The calls of one program. Each runs the whole pipeline, and is logged outside the model's history.
struct Nested<'a> {
    cx: &'a Cx,
    session: String,
    parent: String,
    /// The ids of the calls that are logged and have no result.
    open: RefCell<Vec<String>>,
    images: RefCell<Vec<Block>>,
}

impl Nested<'_> {
    async fn execute(
        &self,
        CallRequest { number, name, input }: CallRequest,
        traits: Option<ToolTraits>,
    ) -> Result<Value> {
        if name == RUN_CODE {
            return Err(Error::invalid("a program cannot call `run_code`"));
        }
        let (parent, id) = (self.parent.clone(), format!("{}.{number}", self.parent));
        let call = ToolCall { id: id.clone(), name, arguments: input, replay: None };
        self.open.borrow_mut().push(id.clone());
        let logged = NestedCall { parent: parent.clone(), call: LoggedCall::new(call.clone(), traits) };
        self.cx.call(Append::new(&self.session, [logged])).await?;
        let Executed { result, value } = self.cx.call(Execute { call, whole: true }).await?;
        self.open.borrow_mut().retain(|open| *open != id);
        self.cx.call(Append::new(&self.session, [NestedResult { parent, result: result.clone() }])).await?;

        let text = text_of(&result.content);
        self.images
            .borrow_mut()
            .extend(result.content.into_iter().filter(|block| matches!(block, Block::Image(_))));
        match result.error {
            Some(code) => Err(Error::new(code, text)),
            None => Ok(value),
        }
    }
}

/// A program that is cancelled or stopped still leaves a result for each call.
impl Drop for Nested<'_> {
    fn drop(&mut self) {
        for id in self.open.take() {
            let content =
                vec![Block::text("The program ended while this call was open, so it was cancelled.")];
            let result = ToolResult { id, content, detail: None, error: Some(Code::CANCELLED) };
            let logged = NestedResult { parent: self.parent.clone(), result };
            // Sending fails only for a message that is too large, and this one is small.
            _ = self.cx.detached().notify(Append::new(&self.session, [logged]));
        }
    }
}
