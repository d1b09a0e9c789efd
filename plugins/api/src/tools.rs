//! The `tools` service with its pipeline, and the `tools` point.

mod traits;

use dshd_protocol::{Code, contracts, wire};
use indexmap::IndexMap;
use serde_json::Value;
pub use traits::{ResultFormat, Role, ToolKind, ToolTraits};

use crate::{
    content::{Block, ToolCall},
    llm::ToolSchema,
    settings::Permission,
};

contracts! {
    method(idempotent) "tools.list": List => Vec<Listed>;
    method "tools.execute": Execute => Executed, streams String;

    event(Waterfall) "tools/pre-execute": PreExecute => Verdict;
    event(Parallel) "tools/starting": Starting => ();
    event(Waterfall) "tools/execute": Executing => Output, streams String;
    event(Waterfall) "tools/post-execute": PostExecute => Output;
    event(Parallel) "tools/file-used": FileUsed => ();
    event(Waterfall) "tools/spill": Spilling => Vec<Block>;

    point(Invocation) "tools": Tool => Output, streams String;
    point(Value) "tool-arguments": Completion => Value;
}

/// A listener of `tools/pre-execute` refused the call.
pub const DENIED: Code = Code(1200);
/// The tool ran out of time.
pub const TIMED_OUT: Code = Code(1201);

/// These two stand for the tools that are [deferred](Listed::deferred). The first gives their schemas.
pub const LOAD_TOOLS: &str = "load_tools";
pub const CALL_TOOL: &str = "call_tool";

/// An adapter makes a call of this name in place of one that the model wrote as text and that must not run.
/// Its arguments are `why` and `text`. It fails, with a message on what to send.
pub const UNSENT_CALL: &str = "call_written_as_text";

/// The most text that a built-in tool gives as a whole value. As JSON, it has to fit one message.
pub const WHOLE_BYTES: usize = 8 << 20;
/// The same for the lines, paths or matches of one value.
pub const WHOLE_ITEMS: usize = 250_000;

/// Whether a tool has that name, in any letter case. An MCP tool whose name had to be cut to 64 bytes, or made
/// plain, ends in 8 digits of a hash, and is also known by the name without them.
#[doc(hidden)]
pub fn is_named(tool: &str, name: &str) -> bool {
    let is_hash = |text: &str| text.len() == 8 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let stem = tool.rsplit_once('_').filter(|(stem, hash)| stem.starts_with("mcp__") && is_hash(hash));
    tool.eq_ignore_ascii_case(name)
        || stem.is_some_and(|(stem, _)| {
            let name = if tool.len() == 64 { name.get(..stem.len()) } else { Some(name) };
            name.is_some_and(|name| name.eq_ignore_ascii_case(stem))
        })
}

/// A tool's contract.
#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct Tool {
    pub description: String,
    /// With many tools, the model gets an index by category. A tool that has none is always shown whole.
    pub category: Option<String>,
    /// The JSON Schema of its arguments.
    pub input: Option<Value>,
    /// The JSON Schema of its value.
    pub output: Option<Value>,
    /// The codes that it fails with.
    pub errors: Vec<Code>,
    /// Left out, the `tools` service's default. 0 for a tool that keeps its own time.
    pub timeout_ms: Option<u64>,
    /// Arguments that are shown to the model.
    pub examples: Vec<Value>,
    /// It has no side effects, so it may run beside others, and again after a crash.
    pub read_only: bool,
    /// It is listed only for the models whose `PROVIDER/MODEL` matches one of these patterns, and then in
    /// place of the tools that it stands for. Left out, it is listed for all.
    pub models: Option<Vec<String>>,
    #[serde(flatten)]
    pub traits: ToolTraits,
}

impl Tool {
    /// The traits to log with each of its calls, without the arguments that it does not have. `None` if it
    /// declares nothing, since a reader then takes the defaults.
    pub fn logged_traits(&self, name: &str) -> Option<ToolTraits> {
        if self.traits == ToolTraits::default() {
            return None;
        }
        let mut traits = ToolTraits::resolve(Some(&self.traits), name);
        let known = self.input.as_ref().and_then(|schema| schema["properties"].as_object());
        if let Some(known) = known.filter(|known| !known.is_empty()) {
            let has = |name: &String| known.contains_key(name) || self.traits.roles.contains_key(name);
            traits.roles.retain(|name, _| has(name));
            if self.traits.heading.is_none() {
                let names = traits.heading.take().into_iter().flatten().filter(has).collect::<Vec<_>>();
                traits.heading = Some(names).filter(|names| !names.is_empty());
            }
        }
        Some(traits)
    }
}

/// Completes the arguments of its entry's tool of the same name before policy sees them, as with the paths
/// that a patch names. An error refuses the call.
#[wire(public)]
pub struct Completion {}

/// What a tool's handler takes.
#[wire(public)]
pub struct Invocation {
    pub call_id: String,
    /// Checked against the tool's schema.
    pub arguments: Value,
    /// A program reads the value, and would not notice a cut. Give all of it, or fail with `LIMIT`.
    #[serde(default)]
    pub whole: bool,
}

/// What a tool's handler gives. It may also fail: the model is then told the error's message.
#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct Output {
    /// For programs. It is not logged.
    pub value: Value,
    /// For the model. Left out, it is the value as text.
    pub content: Option<Vec<Block>>,
    /// For frontends and plugins. It is logged, and the model does not see it. Its field `diff` is shown as a
    /// unified diff of the file at the absolute `path`.
    pub detail: Option<Value>,
    /// Present if the call failed.
    pub error: Option<Code>,
}

/// The tools of the call's scope, in a stable order.
#[wire(public)]
#[derive(Default)]
pub struct List {
    /// The `PROVIDER/MODEL` that they are for. Without it, those for certain models are left out.
    pub model: Option<String>,
    /// The caller keeps deferred tools from the model, and unwraps its calls of `call_tool`.
    #[serde(default)]
    pub may_defer: bool,
    /// The model's, in tokens. With a small one, tools are deferred sooner.
    pub context_window: Option<u64>,
}

#[wire(public)]
pub struct Listed {
    /// As the model is shown it.
    pub schema: ToolSchema,
    pub read_only: bool,
    /// To log with each `tool/call`. Absent if the tool declares none.
    pub traits: Option<ToolTraits>,
    /// The model is not shown it. It finds it with `load_tools`, and calls it through `call_tool`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub deferred: bool,
}

/// The call that a call of `call_tool` stands for, or else the call itself. This is the one to log and to
/// run, so that policy and frontends see the real tool.
pub fn unwrapped(call: &ToolCall, tools: &[Listed]) -> ToolCall {
    let inner = || {
        let mut fields: serde_json::Map<String, Value> = serde_json::from_str(&call.arguments).ok()?;
        let name = fields.shift_remove("name")?.as_str()?.to_owned();
        // Some models put the arguments beside the name.
        let arguments = match fields.shift_remove("arguments") {
            None | Some(Value::Null) => Value::from(fields).to_string(),
            Some(_) if !fields.is_empty() => return None,
            Some(Value::String(encoded)) => encoded,
            Some(arguments) => arguments.to_string(),
        };
        Some(ToolCall { id: call.id.clone(), name, arguments, replay: None })
    };
    let is_wrapped = call.name == CALL_TOOL && tools.iter().any(|tool| tool.deferred);
    is_wrapped.then(inner).flatten().unwrap_or_else(|| call.clone())
}

/// Runs one call through the pipeline, in the call's scope. In a session's scope it logs
/// `tool/started` before a tool with side effects; the caller logs the result.
///
/// Whatever goes wrong with the tool or its policy is a result. The call itself fails only if it
/// was cancelled or the log could not be written.
#[wire(public)]
pub struct Execute {
    pub call: ToolCall,
    /// For a program: the limits that are meant for the model do not cut the value.
    #[serde(default)]
    pub whole: bool,
}

#[wire(public)]
pub struct Executed {
    pub result: ToolResult,
    pub value: Value,
}

/// The data of `tool/result`.
#[wire(public)]
pub struct ToolResult {
    /// The call's id.
    pub id: String,
    pub content: Vec<Block>,
    pub detail: Option<Value>,
    /// Present if the call failed.
    pub error: Option<Code>,
}

impl ToolResult {
    /// The change that the tool says it made, as a unified diff.
    pub fn diff(&self) -> Option<&str> {
        self.detail.as_ref()?["diff"].as_str()
    }
}

/// Policy. The tool runs only if every listener calls `next` and the answer is `allow`, and it runs
/// with the arguments that came through. A change to `name`, `readOnly` or `traits` denies the call.
#[wire(public)]
pub struct PreExecute {
    pub session: Option<String>,
    pub call_id: String,
    pub name: String,
    pub arguments: Value,
    pub read_only: bool,
    /// The tool's, with the defaults filled in.
    pub traits: Option<ToolTraits>,
    /// A listener writes this when the user has allowed the call a wider permission. Without it, a
    /// call that [asks](asked_permission) for more than its scope has is denied.
    pub granted: Option<Permission>,
    /// A listener writes this to have `approval` ask the user, and it says why. `approval` takes it
    /// out once the user agrees. A call that still has it at the end is denied.
    pub ask: Option<String>,
    /// A listener writes this when the user has allowed the call's `sandbox_allow`. Each item of that is a key,
    /// and the tool gets the value in its place: a real path, or null to leave out one that is not needed.
    /// A call with an item that is not here is denied.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub granted_exceptions: IndexMap<String, Option<String>>,
    /// A listener writes this when the sandbox allows the call as it is. The tool then gets no `sandbox_permissions`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stays_confined: bool,
}

impl PreExecute {
    /// The fields that hold the user's decision. No untrusted listener may write them.
    pub const GUARDED: [&str; 4] = ["granted", "ask", "grantedExceptions", "staysConfined"];

    /// The defaults, if the emitter sent none.
    pub fn traits(&self) -> ToolTraits {
        ToolTraits::resolve(self.traits.as_ref(), &self.name)
    }
}

/// The permission that a call asks for. Any tool may take it, as the argument `sandbox_permissions`,
/// and can rely on the pipeline to have had it granted.
pub fn asked_permission(arguments: &Value) -> Option<Permission> {
    arguments.get("sandbox_permissions")?.as_str()?.parse().ok()
}

/// The [exceptions](crate::sandbox::Exception) that a call asks for. Any tool may take them, as the argument
/// `sandbox_allow`, and can rely on the pipeline to have had each granted.
pub fn asked_exceptions(arguments: &Value) -> Vec<String> {
    let text = |item: &Value| item.as_str().map_or_else(|| item.to_string(), str::to_owned);
    match &arguments["sandbox_allow"] {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().map(text).collect(),
        one => vec![text(one)],
    }
}

/// The type of the argument `sandbox_permissions`.
#[wire(public)]
#[derive(Copy)]
pub enum Wider {
    WorkspaceWrite,
    Full,
}

impl From<Wider> for Permission {
    fn from(wider: Wider) -> Self {
        match wider {
            Wider::WorkspaceWrite => Self::WorkspaceWrite,
            Wider::Full => Self::Full,
        }
    }
}

/// The `detail` of a call that has shown the model a file, or changed one.
#[wire(public)]
pub struct FileDetail {
    /// As `fs` gave it.
    pub path: String,
    /// The version that the model now knows.
    pub version: String,
    /// The change, as a unified diff.
    pub diff: Option<String>,
}

impl FileDetail {
    /// A result's `detail` is one of these, or has a list of them as `files`.
    pub fn all_in(detail: &Value) -> impl Iterator<Item = Self> {
        let all = detail["files"].as_array().into_iter().flatten().chain([detail]);
        all.filter_map(|file| wire::serde::Deserialize::deserialize(file).ok())
    }
}

/// A call has ended with a [`FileDetail`]. Its result is logged after the listeners have answered.
#[wire(public)]
pub struct FileUsed {
    pub session: Option<String>,
    /// As `fs` gave it.
    pub path: String,
}

#[wire(public)]
#[serde(tag = "action")]
pub enum Verdict {
    Allow,
    /// The model is told the reason.
    Deny {
        reason: String,
    },
}

/// A call with side effects has passed policy. It starts once the listeners have answered.
#[wire(public)]
pub struct Starting {
    pub session: String,
    pub call_id: String,
}

/// Around the tool's handler. Policy has seen the arguments, so a change to them has no effect.
#[wire(public)]
pub struct Executing {
    pub session: Option<String>,
    pub call_id: String,
    pub name: String,
    pub arguments: Value,
}

/// The tool has ended, well or not, and the result is not yet logged. Its `content` is filled in.
#[wire(public)]
pub struct PostExecute {
    pub session: Option<String>,
    pub call_id: String,
    pub name: String,
    pub arguments: Value,
    /// The tool's, with the defaults filled in.
    pub traits: Option<ToolTraits>,
    pub output: Output,
}

impl PostExecute {
    /// The defaults, if the emitter sent none.
    pub fn traits(&self) -> ToolTraits {
        ToolTraits::resolve(self.traits.as_ref(), &self.name)
    }
}

/// A result is too long for the model. The emitter's own action answers with its head, its tail and
/// the path of a file that has it; a listener may shorten it in another way.
#[wire(public)]
pub struct Spilling {
    pub call_id: String,
    pub name: String,
    pub content: Vec<Block>,
    /// The bytes of text that the model should get at most.
    pub limit: usize,
}
