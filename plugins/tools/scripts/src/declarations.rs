//! Tools as the declarations of TypeScript functions.

use dshd_sdk::api::llm::ToolSchema;
use serde_json::{Value, json};

pub fn function(tool: &ToolSchema, output: Option<&Value>) -> String {
    let output = output.map_or("unknown".into(), notation);
    format!(
        "{}{}(input: {}): Promise<{output}>;",
        comment(&tool.description, "\n"),
        key(&tool.name),
        notation(&tool.input)
    )
}

/// What it cannot express is `unknown`. The pipeline checks against the schema itself.
fn notation(schema: &Value) -> String {
    let union = |members: &[Value], of: &dyn Fn(&Value) -> String| {
        members.iter().map(of).collect::<Vec<_>>().join(" | ")
    };
    if let Some(value) = schema.get("const") {
        return value.to_string();
    }
    if let Some(values) = schema["enum"].as_array() {
        return union(values, &Value::to_string);
    }
    match (&schema["type"], schema["anyOf"].as_array().or(schema["oneOf"].as_array())) {
        (_, Some(variants)) if schema.get("properties").is_none() => union(variants, &notation),
        (Value::Array(kinds), _) => union(kinds, &|kind| of_kind(kind, schema)),
        (kind, _) => of_kind(kind, schema),
    }
}

fn of_kind(kind: &Value, schema: &Value) -> String {
    match (kind.as_str(), schema["properties"].as_object()) {
        (Some("integer"), _) => "number".into(),
        (Some(plain @ ("string" | "number" | "boolean" | "null")), _) => plain.into(),
        (Some("array"), _) => format!("Array<{}>", notation(&schema["items"])),
        (_, Some(fields)) => {
            let member = |(name, field): (&String, &Value)| {
                let required =
                    schema["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
                let comment = comment(field["description"].as_str().unwrap_or_default(), " ");
                format!("{comment}{}{}: {}", key(name), if required { "" } else { "?" }, notation(field))
            };
            format!("{{{}}}", fields.iter().map(member).collect::<Vec<_>>().join("; "))
        }
        (Some("object"), None) => format!("Record<string, {}>", notation(&schema["additionalProperties"])),
        _ => "unknown".into(),
    }
}

fn key(name: &str) -> String {
    let is_word = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_word { name.to_owned() } else { json!(name).to_string() }
}

fn comment(text: &str, then: &str) -> String {
    if text.is_empty() { String::new() } else { format!("/** {} */{then}", text.replace("*/", "*\\/")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schema_becomes_a_typescript_type() {
        let fields = json!({"a": {"type": "string", "description": "x */"}, "b-c": {}});
        for (schema, expected) in [
            (json!({"type": ["integer", "null"]}), "number | null"),
            (json!({"enum": ["a", 1]}), r#""a" | 1"#),
            (json!({"anyOf": [{"const": true}, {"type": "string"}]}), "true | string"),
            (json!({"type": "array", "items": {"type": "boolean"}}), "Array<boolean>"),
            (json!({"type": "object"}), "Record<string, unknown>"),
            (
                json!({"properties": fields, "required": ["a"]}),
                r#"{/** x *\/ */ a: string; "b-c"?: unknown}"#,
            ),
        ] {
            assert_eq!(notation(&schema), expected);
        }
    }
}
