//! Reading a call's arguments, and checking them against the tool's schema.

use std::{cell::RefCell, collections::HashMap};

use dshd_sdk::{Error, Offered, Result, api::tools::Tool};
use jsonschema::Validator;
use serde_json::{Map, Value};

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

    /// The arguments as the model wrote them, checked.
    pub fn read(&self, tool: &Offered<Tool>, text: &str) -> Result<Value> {
        let text = if text.trim().is_empty() { "{}" } else { text };
        let mut arguments: Map<String, Value> = serde_json::from_str(text).map_err(|error| {
            let name = &tool.name;
            Error::invalid(format!("`{name}` was not run: its arguments are not a JSON object ({error})"))
        })?;
        // To a schema 5.0 is an integer, and to a handler it may not be.
        for value in arguments.values_mut().filter(|value| value.is_f64()) {
            if let Some(Ok(integer)) = value.to_string().strip_suffix(".0").map(str::parse::<i64>) {
                *value = integer.into();
            }
        }
        let whole = Value::Object(arguments.clone());
        if self.check(tool, &whole).is_ok() {
            return Ok(whole);
        }
        // Many models write null for an argument that they leave out.
        arguments.retain(|_, value| !value.is_null());
        let arguments = Value::Object(arguments);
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
        // Masked, because a value may be a whole file.
        let faults = compiled[&key].1.iter_errors(arguments).take(FAULTS_SHOWN).map(|fault| {
            let place = format!("`{}`", fault.instance_path().as_str().trim_start_matches('/'));
            fault.masked_with(if place == "``" { "the arguments" } else { &place }).to_string()
        });
        match faults.collect::<Vec<_>>().join("; ") {
            faults if faults.is_empty() => Ok(()),
            faults => Err(Error::invalid(format!("`{name}` was not run: {faults}"))),
        }
    }
}

/// A note on arguments that the schema lets pass and does not name, such as `cwd` for `workdir`.
pub fn note_on_unknown(tool: &Offered<Tool>, arguments: &Value) -> Option<String> {
    let known = all_arguments(tool.data.input.as_ref()?)?;
    let unknown = arguments.as_object()?.keys().find(|name| !known.contains_key(*name))?;
    let known = known.keys().cloned().collect::<Vec<_>>().join(", ");
    Some(format!("[`{}` has no argument `{unknown}`. It has {known}.]", tool.name))
}

/// `None` if the schema may have arguments that it does not list.
pub fn all_arguments(schema: &Value) -> Option<&Map<String, Value>> {
    let is_plain = EXTENDING_KEYWORDS.iter().all(|keyword| schema.get(keyword).is_none());
    schema["properties"].as_object().filter(|known| is_plain && !known.is_empty())
}
