//! Shows the model a tool in other words, or with fewer arguments. The tool itself and its guards stay as they are.

use dshd_sdk::{api::llm::ToolSchema, did_you_mean, wire};
use serde_json::{Map, Value};

#[wire(config)]
#[derive(Default)]
#[serde(default)]
pub struct Wording {
    /// Replaces the tool's own.
    description: Option<String>,
    /// If either is set, the model is shown only these arguments, and those that the tool itself requires.
    required: Option<Vec<String>>,
    optional: Option<Vec<String>>,
}

impl Wording {
    /// If it does not fit the tool, it says why and changes nothing.
    pub fn apply(&self, tool: &mut ToolSchema) -> Result<(), String> {
        if self.required.is_some() || self.optional.is_some() {
            let all = tool.input["properties"].as_object().cloned().unwrap_or_default();
            let own = tool.input["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            let mut required: Vec<String> = own.map(Into::into).collect();
            for name in self.required.iter().flatten() {
                if !required.contains(name) {
                    required.push(name.clone());
                }
            }
            let shown =
                required.iter().chain(self.optional.iter().flatten()).map(|name| match all.get(name) {
                    Some(schema) => Ok((name.clone(), schema.clone())),
                    None => Err(format!("it has no argument `{name}`{}", did_you_mean(name, all.keys()))),
                });
            let shown = shown.collect::<Result<Map<_, _>, _>>()?;
            let schema = tool.input.as_object_mut().ok_or("its schema is not an object")?;
            schema.extend([("properties".into(), shown.into()), ("required".into(), required.into())]);
        }
        if let Some(description) = &self.description {
            tool.description.clone_from(description);
        }
        Ok(())
    }
}
