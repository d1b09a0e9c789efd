//! Reading a call's arguments, and checking them against the tool's schema.

use std::{cell::RefCell, collections::HashMap};

use dshd_sdk::{
    Code, Cx, Error, Offered, Result,
    api::tools::{Completion, Tool},
};
use jsonschema::Validator;
use serde_json::{Map, Value};

use crate::{advice, lenient};

/// More faults than this help the model no further.
const FAULTS_SHOWN: usize = 5;

/// With these a schema can have more arguments than its `properties`.
const EXTENDING_KEYWORDS: [&str; 6] =
    ["additionalProperties", "patternProperties", "$ref", "allOf", "anyOf", "oneOf"];

/// What is known of the schemas, by entry and tool.
#[derive(Default)]
pub struct Schemas {
    /// Those that are known to be valid.
    valid: RefCell<HashMap<(String, String), Value>>,
    /// Each with its source.
    compiled: RefCell<HashMap<(String, String), (Value, Validator)>>,
}

impl Schemas {
    /// Fails if the tool's input is not a JSON Schema, or lacks an argument that is declared as a command, a
    /// path or a URL. With a misspelt name, rules would not see the real argument.
    pub fn check_schema(&self, tool: &Offered<Tool>) -> Result<()> {
        let Offered { name, entry, data: Tool { input: Some(schema), traits, .. } } = tool else {
            return Ok(());
        };
        let is_missing = |name: &str| all_arguments(schema).is_some_and(|known| !known.contains_key(name));
        if let Some((name, _)) = traits.roles.iter().find(|(name, role)| role.is_target() && is_missing(name))
        {
            return Err(Error::invalid(format!("it has no argument `{name}`, which `roles` names")));
        }
        let (key, mut valid) = ((entry.clone(), name.clone()), self.valid.borrow_mut());
        if valid.get(&key) != Some(schema) {
            jsonschema::meta::validate(schema).map_err(Error::invalid)?;
            valid.insert(key, schema.clone());
        }
        Ok(())
    }

    /// The arguments that the model wrote, checked, under the names and with the types that the schema has.
    pub fn read(&self, tool: &Offered<Tool>, text: &str) -> Result<Value> {
        let schema = tool.data.input.as_ref().unwrap_or(&Value::Null);
        let refused = |why| Error::invalid(format!("`{}` was not run: {why}", tool.name));
        let text = if text.trim().is_empty() { "{}" } else { text };
        // The whole object may be quoted too.
        let mut arguments = match lenient::decode(text) {
            Some(Value::Object(arguments)) => arguments,
            _ => serde_json::from_str::<Map<String, Value>>(text).map_err(|error| {
                let (error, shape) = (advice::clipped(&error.to_string(), 160), advice::shape(schema));
                refused(format!("its arguments are not a JSON object ({error}). Send {shape}"))
            })?,
        };
        arguments.values_mut().for_each(lenient::to_integer);
        let mut arguments = Value::Object(arguments);
        lenient::rename_aliases(schema, &mut arguments).map_err(refused)?;
        if self.check(tool, &arguments).is_ok() {
            return Ok(arguments);
        }
        lenient::unquote(schema, &mut arguments);
        lenient::rename_aliases(schema, &mut arguments).map_err(refused)?;
        if self.check(tool, &arguments).is_ok() {
            return Ok(arguments);
        }
        lenient::drop_nulls(schema, &mut arguments);
        self.check(tool, &arguments).map(|()| arguments)
    }

    pub fn check(&self, tool: &Offered<Tool>, arguments: &Value) -> Result<()> {
        let Offered { name, entry, data: Tool { input: Some(schema), .. } } = tool else { return Ok(()) };
        let (key, mut compiled) = ((entry.clone(), name.clone()), self.compiled.borrow_mut());
        if compiled.get(&key).is_none_or(|(source, _)| source != schema) {
            let validator = jsonschema::validator_for(schema).map_err(|error| {
                Error::failed(format!("`{name}` cannot be run: `{entry}` gives it a broken schema ({error})"))
            })?;
            compiled.insert(key.clone(), (schema.clone(), validator));
        }
        let faults =
            compiled[&key].1.iter_errors(arguments).take(FAULTS_SHOWN).map(|fault| advice::fault(&fault));
        match faults.collect::<Vec<_>>().join("; ") {
            faults if faults.is_empty() => Ok(()),
            faults => {
                Err(Error::invalid(format!("`{name}` was not run: {faults}. Send {}", advice::shape(schema))))
            }
        }
    }
}

/// Lets the entry that runs a tool add what follows from its arguments.
pub async fn complete(cx: &Cx, tool: &Offered<Tool>, arguments: Value) -> Result<Value> {
    let Offered { name, entry, .. } = tool;
    if cx.contribution::<Completion>(name).await?.is_none_or(|found| found.entry != *entry) {
        return Ok(arguments);
    }
    let completed = cx.invoke::<Completion>(name, &arguments).await;
    completed.map_err(|error| match error.code {
        Code::CANCELLED => error,
        _ => Error::invalid(format!("`{name}` was not run: {error}")),
    })
}

/// A note on arguments that the schema lets pass and does not name, such as `dir` for `path`.
pub fn note_on_unknown(tool: &Offered<Tool>, arguments: &Value) -> Option<String> {
    let known = all_arguments(tool.data.input.as_ref()?)?;
    let unknown = arguments.as_object()?.keys().filter(|name| !known.contains_key(*name));
    let unknown: Vec<_> = unknown.map(|name| format!("`{name}`")).collect();
    let plural = if unknown.len() > 1 { "s" } else { "" };
    let (name, known) = (&tool.name, known.keys().cloned().collect::<Vec<_>>().join(", "));
    (!unknown.is_empty())
        .then(|| format!("[`{name}` has no argument{plural} {}. It has {known}.]", unknown.join(", ")))
}

/// `None` if the schema may have arguments that it does not list.
pub fn all_arguments(schema: &Value) -> Option<&Map<String, Value>> {
    let is_plain = EXTENDING_KEYWORDS.iter().all(|keyword| schema.get(keyword).is_none());
    schema["properties"].as_object().filter(|known| is_plain && !known.is_empty())
}
