//! The process in which one program runs. The engine has no files, network, environment or timers:
//! it can only write a line on standard output, which asks the parent to make a call.

use std::{
    io::{self, Write},
    process::ExitCode,
};

use dshd_sdk::{Error, Result, wire};
use rquickjs::{CatchResultExt, Context, Ctx, Function, Object, Runtime, context::EvalOptions};
use serde_json::Value;

/// The argument that makes the executable the engine.
pub const ROLE: &str = "engine";

/// Well within the stack of a main thread, so that deep recursion is an error and not a crash.
const STACK_BYTES: usize = 2 << 20;

/// The first line of input. Each later one is a [`Settled`].
#[wire]
pub(crate) struct Start {
    pub source: String,
    /// The names that `tools` lists. A workflow has none, and gets `agent`, `parallel` and the like.
    pub tools: Option<Vec<String>>,
    pub args: Value,
    pub memory_bytes: usize,
}

/// How a call ended.
#[wire]
pub(crate) struct Settled {
    pub id: u64,
    pub value: Value,
    pub error: Option<Error>,
}

/// A line of output.
#[wire]
pub(crate) enum EngineMessage {
    Print(String),
    /// `input` is JSON, as text.
    Call {
        id: u64,
        name: String,
        input: String,
    },
    /// It has done all that it can with the last line of input.
    Idle,
    /// The result as text, unless it is `undefined`.
    Returned(Option<String>),
    Threw(String),
}

pub fn run() -> Result<ExitCode> {
    let mut lines = io::stdin().lines();
    let first = lines.next().transpose()?.unwrap_or_default();
    let start: Start = serde_json::from_str(&first)?;
    let runtime = Runtime::new()?;
    runtime.set_memory_limit(start.memory_bytes);
    runtime.set_max_stack_size(STACK_BYTES);
    runtime.set_host_promise_rejection_tracker(Some(Box::new(|js, promise, reason, is_handled| {
        let track = js.globals().get::<_, Function>("$rejected");
        _ = track.and_then(|track| track.call::<_, ()>((promise, reason, is_handled))).catch(&js);
    })));
    let outcome = Context::full(&runtime)?.with(|js| {
        let body =
            dshd_strip::body(&start.source).map_err(|error| format!("SyntaxError: program:{error}"))?;
        let drive = || {
            let begin: Function = evaluate(&js, "prelude", include_str!("prelude.js"))?;
            // On the first line, so that every line keeps its number.
            let program: Function = evaluate(&js, "program", &format!("(async () => {{{body}\n}})"))?;
            let running: Object = begin.call((Function::new(js.clone(), write_line)?, first, program))?;
            let (settle, rest): (Function, Function) = (running.get("settle")?, running.get("rest")?);
            loop {
                while js.drain_jobs().is_err() {}
                rest.call::<_, ()>(())?;
                send(&EngineMessage::Idle);
                let Some(Ok(line)) = lines.next() else { return Ok(()) };
                settle.call::<_, ()>((line,))?;
            }
        };
        drive().catch(&js).map_err(|error| error.to_string())
    });
    outcome.unwrap_or_else(|error: String| send(&EngineMessage::Threw(error)));
    Ok(ExitCode::SUCCESS)
}

fn evaluate<'js>(js: &Ctx<'js>, name: &str, source: &str) -> rquickjs::Result<Function<'js>> {
    let mut options = EvalOptions::default();
    options.filename = Some(name.to_owned());
    js.eval_with_options(source, options)
}

fn send(message: &EngineMessage) {
    write_line(dshd_sdk::Json::of(message).text().to_owned());
}

/// If the parent has gone, so does this process.
fn write_line(line: String) {
    if writeln!(io::stdout(), "{line}").is_err() {
        std::process::exit(1);
    }
}
