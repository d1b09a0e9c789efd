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
}

/// A listener of `tools/pre-execute` refused the call.
pub const DENIED: Code = Code(1200);
/// The tool ran out of time.
pub const TIMED_OUT: Code = Code(1201);

/// The most text that a built-in tool gives as a whole value. As JSON, it has to fit one message.
pub const WHOLE_BYTES: usize = 8 << 20;
/// The same for the lines, paths or matches of one value.
pub const WHOLE_ITEMS: usize = 250_000;

/// A tool's contract.
#[wire(public)]
#[derive(Default)]
#[serde(default)]
pub struct Tool {
    pub description: String,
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
pub struct List {}

#[wire(public)]
pub struct Listed {
    /// As the model is shown it.
    pub schema: ToolSchema,
    pub read_only: bool,
    /// To log with each `tool/call`. Absent if the tool declares none.
    pub traits: Option<ToolTraits>,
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
