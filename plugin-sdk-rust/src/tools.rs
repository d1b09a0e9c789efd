//! Typed tools, on top of the `tools` point.

use dshd_api::{
    content::Block,
    tools::{Invocation, Output, ResultFormat, Role, Tool, ToolKind},
};
use dshd_protocol::{Code, Error, Point, Result, schema_of, wire::schemars::JsonSchema};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use crate::{Cx, Declare};

/// What a tool may return: any value that serde can write, or a [`Shown`].
pub trait ToolReturn {
    type Value: JsonSchema;
    fn into_output(self) -> Result<Output>;
}

impl<T: Serialize + JsonSchema> ToolReturn for T {
    type Value = T;

    fn into_output(self) -> Result<Output> {
        Ok(Output::new().with_value(serde_json::to_value(self)?))
    }
}

/// A tool's value, with its own text for the model.
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Shown<T> {
    pub value: T,
    pub content: Vec<Block>,
    /// For frontends and plugins. It is logged, and the model does not see it.
    pub detail: Option<Value>,
    /// Marks the call as failed, though it has a value.
    pub error: Option<Code>,
}

impl<T> Shown<T> {
    pub fn new(value: T, text: impl Into<String>) -> Self {
        Self { value, content: vec![Block::text(text)], detail: None, error: None }
    }

    pub fn with_detail(self, detail: &impl Serialize) -> Self {
        Self { detail: serde_json::to_value(detail).ok(), ..self }
    }

    /// Frontends show this unified diff of the file at an absolute path, in place of the text.
    pub fn with_diff(self, path: &str, diff: &str) -> Self {
        self.with_detail(&json!({"path": path, "diff": diff}))
    }
}

impl<T: Serialize + JsonSchema> ToolReturn for Shown<T> {
    type Value = T;

    fn into_output(self) -> Result<Output> {
        let Self { value, content, detail, error } = self;
        Ok(Output::new()
            .with_value(serde_json::to_value(value)?)
            .with_content(content)
            .with_detail(detail)
            .with_error(error))
    }
}

impl<P> Declare<P> {
    /// Contributes a tool whose arguments are the fields of `A`. `#[tool]` writes this call.
    pub fn tool<A: DeserializeOwned + JsonSchema, R: ToolReturn>(
        &mut self,
        name: &str,
        description: &str,
        handler: impl AsyncFn(&'static P, Cx, A) -> Result<R> + 'static,
    ) -> ToolOptions<'_> {
        let tool = Tool::new()
            .with_description(description)
            .with_input(for_model(schema_of::<A>()))
            .with_output(schema_of::<R::Value>());
        self.contribute(name, tool, async move |plugin, cx, call: Invocation| {
            let arguments = serde_json::from_value(call.arguments).map_err(Error::invalid)?;
            handler(plugin, cx.answering(&call.call_id, call.whole), arguments).await?.into_output()
        });
        let tools = &mut self.manifest.contributes[Tool::NAME];
        ToolOptions(&mut tools.last_mut().expect("it was just added").data)
    }
}

/// Drops what costs tokens and tells the model nothing: that an optional argument may be null, and
/// the width of an integer.
fn for_model(mut schema: Value) -> Value {
    fn simplify(schema: &mut Value) {
        let Some(schema) = schema.as_object_mut() else { return };
        if let Some(Value::Array(types)) = schema.get("type")
            && let [only, null] = types.as_slice()
            && null == "null"
        {
            schema.insert("type".into(), only.clone());
            schema.get_mut("enum").and_then(Value::as_array_mut).into_iter().for_each(|values| {
                values.retain(|value| !value.is_null());
            });
        }
        if schema.get("type").is_some_and(|kind| kind == "integer" || kind == "number") {
            schema.shift_remove("format");
        }
        if let Some(Value::String(description)) = schema.get_mut("description") {
            *description = description.replace('\n', " ");
        }
        schema
            .get_mut("properties")
            .and_then(Value::as_object_mut)
            .into_iter()
            .flat_map(Map::values_mut)
            .for_each(simplify);
        schema.get_mut("items").into_iter().for_each(simplify);
    }
    simplify(&mut schema);
    schema
}

pub struct ToolOptions<'a>(&'a mut Map<String, Value>);

impl ToolOptions<'_> {
    /// It has no side effects, so it may run beside others, and again after a crash.
    pub fn read_only(self) -> Self {
        self.set("readOnly", true)
    }

    pub fn kind(self, kind: ToolKind) -> Self {
        self.set("kind", json!(kind))
    }

    /// Says what an argument is. The name is the one that the model writes.
    pub fn role(self, argument: &str, role: Role) -> Self {
        self.0.entry("roles").or_insert(Value::Null)[argument] = json!(role);
        self
    }

    /// The argument is a line of shell.
    pub fn command(self, argument: &str) -> Self {
        self.role(argument, Role::Command)
    }

    /// The argument is the directory in which a command runs.
    pub fn directory(self, argument: &str) -> Self {
        self.role(argument, Role::Directory)
    }

    /// The argument is a path, or a list of paths.
    pub fn path(self, argument: &str) -> Self {
        self.role(argument, Role::Path)
    }

    /// The argument is a URL, or a list of URLs.
    pub fn url(self, argument: &str) -> Self {
        self.role(argument, Role::Url)
    }

    /// The arguments that frontends show after the tool's name.
    pub fn heading(self, arguments: &[&str]) -> Self {
        self.set("heading", arguments)
    }

    pub fn result_format(self, format: ResultFormat) -> Self {
        self.set("resultFormat", json!(format))
    }

    /// The tools whose work it does, and whose restrictions therefore apply to it.
    pub fn stands_for(self, tools: &[&str]) -> Self {
        self.set("standsFor", tools)
    }

    /// Lists it only for the models whose `PROVIDER/MODEL` matches one of these patterns.
    pub fn models(self, patterns: &[&str]) -> Self {
        self.set("models", patterns)
    }

    pub fn category(self, category: &str) -> Self {
        self.set("category", category)
    }

    /// Replaces the `tools` service's default. 0 is for a tool that keeps its own time.
    pub fn timeout_ms(self, milliseconds: u64) -> Self {
        self.set("timeoutMs", milliseconds)
    }

    /// Arguments to show to the model.
    pub fn example(self, arguments: Value) -> Self {
        self.push("examples", arguments)
    }

    /// A code that it fails with.
    pub fn error(self, code: Code) -> Self {
        self.push("errors", code.0.into())
    }

    fn set(self, field: &str, value: impl Into<Value>) -> Self {
        self.0.insert(field.to_owned(), value.into());
        self
    }

    fn push(self, field: &str, value: Value) -> Self {
        self.0
            .get_mut(field)
            .and_then(Value::as_array_mut)
            .into_iter()
            .for_each(|list| list.push(value.clone()));
        self
    }
}
