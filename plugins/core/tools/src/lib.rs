//! Lists the tools of a scope, and runs each call through the pipeline. The daemon holds the
//! contributions, so nothing is lost when this restarts.

mod advice;
mod arguments;
mod clock;
mod granted;
mod index;
mod lenient;
mod offer;
mod spill;
mod streamed;

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use arguments::Schemas;
use clock::Clocks;
use dshd_sdk::{
    Code, Cx, Declare, Error, Offered, Plugin, Result,
    api::{
        content::{Block, ToolCall, text_of},
        log::{NewEvent, Notice, Permission, ToolStarted},
        scope::AnyScope,
        sessions::Append,
        tools::{
            CALL_TOOL, DENIED, Execute, Executed, Executing, FileDetail, FileUsed, Invocation, LOAD_TOOLS,
            List, Listed, Output, PostExecute, PreExecute, Spilling, Starting, TIMED_OUT, Tool, ToolResult,
            ToolTraits, UNSENT_CALL, Verdict,
        },
    },
    kernel::Initialize,
    wire,
};
use index::{Index, IndexConfig};
use indexmap::IndexMap;
use serde_json::Value;
use streamed::Streamed;

/// For how many scopes the limit of the index is kept.
const KEPT_LIMITS: usize = 1024;

/// How often a read-only tool is called again after its plugin was interrupted.
const REPEATS: u32 = 2;

/// The same for policy, which may wait for a person through many reloads.
const POLICY_REPEATS: u32 = 4;

pub struct Tools {
    config: Config,
    schemas: Schemas,
    clocks: Clocks,
    /// For each scope whose last list had an index, the limit that its schemas passed. The newest is last.
    index_limits: RefCell<IndexMap<String, usize>>,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// For a tool that states no time-out of its own.
    timeout_ms: u64,
    /// A longer result becomes its head, its tail and the path of a spill file.
    max_result_bytes: usize,
    /// By a tool's name, the patterns of the models that it is listed for, in place of its own `models`.
    models: BTreeMap<String, Vec<String>>,
    /// With many tools, the model gets an index of them in place of their schemas.
    index: IndexConfig,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            timeout_ms: 120_000,
            max_result_bytes: 50 << 10,
            models: BTreeMap::new(),
            index: IndexConfig::default(),
        }
    }
}

impl Plugin for Tools {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().optional(&["sessions", "fs"]);
        declare.serve(Self::list).serve(Self::execute);
        declare.define::<PreExecute>().define::<Executing>().define::<PostExecute>();
        declare.define::<Starting>().define::<FileUsed>().define::<Spilling>();
    }

    async fn initialize(config: Config, _: Initialize) -> Result<Self> {
        Ok(Self {
            config,
            schemas: Schemas::default(),
            clocks: Clocks::default(),
            index_limits: RefCell::default(),
        })
    }
}

async fn report_left_out(cx: &Cx, Offered { name, entry, .. }: &Offered<Tool>, fault: Error) -> Result<()> {
    let AnyScope { session: Some(session), .. } = cx.scope_data().await? else { return Ok(()) };
    let text =
        format!("The tool `{name}` is left out until `{entry}` fixes the schema of its input: {fault}");
    let notice = NewEvent { key: Some(format!("broken-schema:{name}")), ..Notice { text }.into() };
    cx.call(Append::new(&session, [notice])).await.map(drop)
}

impl Tools {
    /// By name, so that the order does not depend on when a plugin added its tools.
    async fn list(&self, cx: Cx, List { model, may_defer, context_window }: List) -> Result<Vec<Listed>> {
        let mut tools = Vec::new();
        for tool in offer::within_limits(&cx).await? {
            // Providers refuse a whole request for one such schema.
            match self.schemas.check_schema(&tool) {
                Ok(()) => tools.push(tool),
                Err(fault) => report_left_out(&cx, &tool, fault).await?,
            }
        }
        offer::keep_for_model(&mut tools, model.as_deref(), &self.config.models);
        tools.sort_by(|a, b| a.name.cmp(&b.name));
        let limit = self.config.index.limit(context_window);
        let index = may_defer.then(|| self.config.index.index(&tools, limit)).flatten();
        let deferred: HashSet<_> = index.iter().flat_map(Index::tools).map(|tool| &tool.name).collect();
        if index.is_some() {
            self.keep_index_limit(cx.scope(), limit);
        } else if may_defer {
            self.index_limits.borrow_mut().shift_remove(cx.scope());
        }
        let listed = tools.iter().map(|tool| Listed {
            schema: offer::schema(tool),
            read_only: tool.data.read_only,
            traits: tool.data.logged_traits(&tool.name),
            deferred: deferred.contains(&tool.name),
        });
        Ok(listed.chain(index.iter().flat_map(Index::stand_ins)).collect())
    }

    fn keep_index_limit(&self, scope: &str, limit: usize) {
        let mut limits = self.index_limits.borrow_mut();
        limits.shift_remove(scope);
        limits.insert(scope.to_owned(), limit);
        if limits.len() > KEPT_LIMITS {
            limits.shift_remove_index(0);
        }
    }

    /// The answer to a call whose name no plugin has contributed.
    async fn without_tool(&self, cx: &Cx, call: &ToolCall) -> Result<Output> {
        let mut tools = offer::within_limits(cx).await?;
        tools.retain(|tool| self.schemas.check_schema(tool).is_ok());
        // After a restart the limit is not known, and a load must work all the same.
        let kept = self.index_limits.borrow().get(cx.scope()).copied();
        let index = self.config.index.index(&tools, 0);
        let index = index.map(|index| index.with_limit(kept.unwrap_or(self.config.index.limit(None))));
        match (call.name.as_str(), index) {
            (UNSENT_CALL, _) => Err(advice::unsent(&call.arguments)),
            (LOAD_TOOLS, Some(index)) => {
                // Room is left for the notes, so that no schema is cut in the middle.
                let text = index.load(&call.arguments, self.config.max_result_bytes / 4 * 3)?;
                Ok(Output { value: text.into(), ..Output::default() })
            }
            (CALL_TOOL, Some(_)) if kept.is_some() => Err(Error::invalid(format!(
                "`{CALL_TOOL}` was not run. Send {{\"name\": string, \"arguments\": object}} and nothing else, \
                 with the name of a tool that `{LOAD_TOOLS}` has described"
            ))),
            (name, _) => Err(advice::unknown(name, &tools)),
        }
    }

    /// Adds the schema to an error in the arguments of a deferred tool, since the model may not have it.
    fn with_schema(&self, cx: &Cx, tool: &Offered<Tool>, mut error: Error) -> Error {
        let is_deferred = self.index_limits.borrow().contains_key(cx.scope())
            && self.config.index.index(std::slice::from_ref(tool), 0).is_some();
        if is_deferred {
            error.message += &format!(". The tool is:\n{}", index::definition(&offer::schema(tool)));
        }
        error
    }

    async fn execute(&self, cx: Cx, Execute { call, whole }: Execute) -> Result<Executed> {
        let AnyScope { session, permission, .. } = cx.scope_data().await?;
        let Some(tool) = &cx.contribution::<Tool>(&call.name).await? else {
            let output = self.without_tool(&cx, &call).await.or_else(failure)?;
            return self.finish(&cx, call, output).await;
        };
        let traits = Some(ToolTraits::resolve(Some(&tool.data.traits), &tool.name));
        let admitted = async {
            offer::check_available(&cx, tool).await?;
            let arguments = self
                .schemas
                .read(tool, &call.arguments)
                .map_err(|error| self.with_schema(&cx, tool, error))?;
            let arguments = arguments::complete(&cx, tool, arguments).await?;
            granted::check_confined(&cx, tool, &arguments, permission).await?;
            let asked = PreExecute {
                session: session.clone(),
                call_id: call.id.clone(),
                name: call.name.clone(),
                read_only: tool.data.read_only,
                traits: traits.clone(),
                granted: None,
                ask: None,
                granted_exceptions: granted::unused(tool, &arguments),
                stays_confined: false,
                arguments,
            };
            let arguments = self.admit(&cx, tool, asked.clone(), permission).await?;
            if let Some(session) = session.clone().filter(|_| !tool.data.read_only) {
                cx.parallel(Starting { session, call_id: call.id.clone() }).await?;
            }
            Ok(((arguments != asked.arguments).then(|| arguments.clone()), arguments))
        };
        let (changed, arguments) = match admitted.await {
            Ok(admitted) => admitted,
            Err(refusal) => return self.finish(&cx, call, failure(refusal)?).await,
        };
        if let Some(session) = session.as_ref().filter(|_| !tool.data.read_only) {
            let started = ToolStarted { id: call.id.clone(), arguments: changed };
            cx.call(Append::new(session, [started]).synced()).await?;
        }
        let event = Executing { session, call_id: call.id.clone(), name: call.name.clone(), arguments };
        let run = async |cx: Cx, _| self.invoke(&cx, tool, &event, whole).await;
        let (streamed, cancellation) = (Streamed::default(), cx.handle_cancel());
        let ran =
            cancellation.token.run_until_cancelled(streamed.tap(&cx).waterfall(event.clone(), run)).await;
        let (cx, output) = match ran.unwrap_or_else(|| Err(Error::cancelled())).or_else(failure) {
            Ok(output) => (cx, with_content(output)),
            // The listeners get this too, since they may take secrets out of it.
            Err(cancelled) => (cx.detached(), streamed.as_cancelled().ok_or(cancelled)?),
        };

        let Executing { session, call_id, name, arguments } = event;
        let note = arguments::note_on_unknown(tool, &arguments);
        let event = PostExecute { session: session.clone(), call_id, name, arguments, traits, output };
        let output = cx.waterfall(event, async |_, event| Ok(event.output)).await.or_else(|error| {
            failure(Error::new(
                error.code,
                format!("`{}` ran, but its result is withheld: {error}", call.name),
            ))
        })?;
        for FileDetail { path, .. } in output.detail.iter().flat_map(FileDetail::all_in) {
            // The tool has run, so its result stands whatever becomes of this.
            cx.warn_on_error(
                "cannot report the file that a tool used",
                cx.parallel(FileUsed { session: session.clone(), path }).await,
            );
        }
        let mut output = with_content(output);
        if whole && output.value.is_null() {
            // The text stands in for the value, and is about to be cut for the model.
            output.value = text_of(output.content.as_deref().unwrap_or_default()).into();
        }
        output.content.get_or_insert_default().extend(note.map(Block::text));
        self.finish(&cx, call, output).await
    }

    /// Puts the call to policy. Answers with the arguments that it may run with.
    async fn admit(
        &self,
        cx: &Cx,
        tool: &Offered<Tool>,
        asked: PreExecute,
        permission: Option<Permission>,
    ) -> Result<Value> {
        let denied = |why: &str| Error::new(DENIED, format!("`{}` was not run: {why}", tool.name));
        let (clock, mut repeats) = (self.clocks.of(cx), POLICY_REPEATS);
        let answer = loop {
            let mut passed = None;
            let allow = async |_, event| {
                passed = Some(event);
                Ok(Verdict::Allow)
            };
            match clock.paused(cx.guarded_waterfall(asked.clone(), &PreExecute::GUARDED, allow)).await {
                Err(error) if was_interrupted(&error) && repeats > 0 => repeats -= 1,
                verdict => break (verdict, passed),
            }
        };
        let passed = match answer {
            (Ok(Verdict::Allow), Some(PreExecute { ask: Some(why), .. })) => {
                return Err(denied(&format!("the user has not approved it: {why}")));
            }
            // The guards after that listener have judged a tool other than the one that would run.
            (Ok(Verdict::Allow), Some(PreExecute { name, read_only, traits, .. }))
                if (&name, read_only, &traits) != (&asked.name, asked.read_only, &asked.traits) =>
            {
                return Err(denied("a listener changed its `name`, `readOnly` or `traits`"));
            }
            (Ok(Verdict::Allow), Some(passed)) => passed,
            (Ok(Verdict::Allow), None) => return Err(denied("a listener allowed it without calling `next`")),
            (Ok(Verdict::Deny { reason }), _) => return Err(denied(&reason)),
            (Err(error), _) if error.code == Code::CANCELLED => return Err(error),
            (Err(error), _) => return Err(denied(&format!("its policy failed: {error}"))),
        };
        self.schemas.check(tool, &passed.arguments)?;
        granted::check_confined(cx, tool, &passed.arguments, permission).await?;
        granted::arguments(passed, permission).map_err(|why| denied(&why))
    }

    async fn invoke(&self, cx: &Cx, tool: &Offered<Tool>, call: &Executing, whole: bool) -> Result<Output> {
        let limit = tool.data.timeout_ms.unwrap_or(self.config.timeout_ms);
        let invocation =
            Invocation { call_id: call.call_id.clone(), arguments: call.arguments.clone(), whole };
        let clock = self.clocks.of(cx);
        let mut repeats = if tool.data.read_only { REPEATS } else { 0 };
        let run = async {
            loop {
                match cx.invoke::<Tool>(&tool.name, &invocation).relay(cx).await {
                    Err(error) if error.is_interruption() && repeats > 0 => repeats -= 1,
                    outcome => return outcome,
                }
            }
        };
        let outcome = tokio::select! {
            outcome = run => outcome,
            () = clock.elapse(Duration::from_millis(limit)), if limit > 0 => {
                Err(Error::new(TIMED_OUT, format!("`{}` was stopped after {limit} ms", tool.name)))
            }
        };
        // Listeners get a failure as an output, like any other.
        outcome.or_else(failure)
    }

    async fn finish(&self, cx: &Cx, call: ToolCall, output: Output) -> Result<Executed> {
        let Output { value, content, detail, error } = with_content(output);
        let content =
            spill::bounded(cx, &call, content.unwrap_or_default(), self.config.max_result_bytes).await?;
        Ok(Executed { result: ToolResult { id: call.id, content, detail, error }, value })
    }
}

/// The daemon reports a guard that was interrupted as unavailable, with the cause as data.
fn was_interrupted(error: &Error) -> bool {
    let cause = error.data.clone().and_then(|data| serde_json::from_value::<Error>(*data).ok());
    error.is_interruption() || cause.is_some_and(|cause| cause.is_interruption())
}

/// Turns an error into a result for the model. A cancel stays an error.
fn failure(error: Error) -> Result<Output> {
    let text = match error.code {
        Code::CANCELLED => return Err(error),
        Code::OUTCOME_UNKNOWN => {
            format!("The outcome is unknown: {error}. Check what was done before you repeat the call.")
        }
        _ => error.message,
    };
    Ok(Output { content: Some(vec![Block::text(text)]), error: Some(error.code), ..Output::default() })
}

fn with_content(mut output: Output) -> Output {
    output.content.get_or_insert_with(|| match &output.value {
        Value::String(text) => vec![Block::text(text)],
        value => vec![Block::text(value.to_string())],
    });
    output
}
