//! Telling a model what was wrong with its call, and what to send.

use dshd_sdk::{Code, Error, Offered, api::tools::Tool, did_you_mean};
use jsonschema::{ValidationError, error::ValidationErrorKind};
use serde_json::Value;

use crate::lenient;

/// How much of a value is shown. It may be a whole file.
const VALUE_BYTES: usize = 60;

/// How much of a schema a shape shows.
const SHAPE_DEPTH: usize = 3;
const SHAPE_FIELDS: usize = 12;
const SHAPE_CHOICES: usize = 8;
const SHAPE_BYTES: usize = 600;

/// How many tools the answer to an unknown name lists.
const NAMES_SHOWN: usize = 40;

/// The argument, what is expected of it, and what it was.
pub fn fault(fault: &ValidationError) -> String {
    let (path, given) = (fault.instance_path().as_str().trim_start_matches('/'), &**fault.instance());
    let place = if path.is_empty() { "the arguments".to_owned() } else { format!("`{path}`") };
    let rule = fault.masked_with(&place).to_string();
    match (fault.kind(), given) {
        (ValidationErrorKind::Required { .. }, Value::Object(fields)) => {
            let names = fields.keys().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
            let names = if names.is_empty() { "none".to_owned() } else { clipped(&names, 2 * VALUE_BYTES) };
            format!("{rule} of {place} (you sent {names})")
        }
        _ if path.is_empty() => rule,
        _ => format!("{rule} (you sent {})", clipped(&given.to_string(), VALUE_BYTES)),
    }
}

/// The form of a right call, such as `{"path": string, "limit"?: integer}`.
pub fn shape(schema: &Value) -> String {
    let schema = lenient::listed(schema.clone());
    let shape = clipped(&shape_of(&schema, &schema, SHAPE_DEPTH), SHAPE_BYTES);
    if shape.contains("\"?: ") { format!("{shape}, where ? marks what is optional") } else { shape }
}

fn shape_of(root: &Value, schema: &Value, depth: usize) -> String {
    let mut shapes = Vec::new();
    for schema in lenient::alternatives(root, vec![schema]).into_iter().take(SHAPE_CHOICES) {
        if let Some(choices) = schema["enum"].as_array() {
            shapes.extend(choices.iter().take(SHAPE_CHOICES).map(Value::to_string));
            shapes.extend((choices.len() > SHAPE_CHOICES).then(|| "…".to_owned()));
        } else if let Some(only) = schema.get("const") {
            shapes.push(only.to_string());
        } else if let Some(fields) = schema["properties"].as_object().filter(|_| depth > 0) {
            let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
            let mut fields: Vec<_> = fields
                .iter()
                .map(|(name, field)| (!required.iter().any(|it| it == name), name, field))
                .collect();
            fields.sort_by_key(|(is_optional, ..)| *is_optional);
            let shown = fields.iter().take(SHAPE_FIELDS).map(|(is_optional, name, field)| {
                let mark = if *is_optional { "?" } else { "" };
                format!("\"{name}\"{mark}: {}", shape_of(root, field, depth - 1))
            });
            let more = (fields.len() > SHAPE_FIELDS).then(|| "…".to_owned());
            shapes.push(format!("{{{}}}", shown.chain(more).collect::<Vec<_>>().join(", ")));
        } else if let Some(item) = schema.get("items").filter(|_| depth > 0) {
            shapes.push(format!("[{}]", shape_of(root, item, depth - 1)));
        } else {
            let types = schema["type"].as_array().into_iter().flatten().chain([&schema["type"]]);
            shapes.extend(types.filter_map(Value::as_str).filter(|kind| *kind != "null").map(str::to_owned));
        }
    }
    match shapes.join(" | ") {
        shape if !shape.is_empty() => shape,
        _ if depth == SHAPE_DEPTH => "a JSON object".to_owned(),
        _ => "any".to_owned(),
    }
}

/// Offers the nearest name, or else the tools of the category that the name mentions, or else all.
pub fn unknown(name: &str, tools: &[Offered<Tool>]) -> Error {
    let lower = name.to_lowercase();
    let words: Vec<&str> =
        lower.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 2).collect();
    let mentions =
        |known: &str| words.iter().any(|word| word.trim_end_matches('s') == known.trim_end_matches('s'));
    let names = |fits: &dyn Fn(&Offered<Tool>) -> bool| -> Vec<&str> {
        tools.iter().filter(|tool| fits(tool)).map(|tool| tool.name.as_str()).collect()
    };
    // Models leave out the server's part of a name, or add a namespace of their own.
    let last_part = |name: &str| name.rsplit("__").next().unwrap_or(name).replace('-', "_");
    let wanted = last_part(lower.rsplit(['.', ':', '/']).next().unwrap_or(&lower));
    let same = names(&|tool| last_part(&tool.name.to_lowercase()) == wanted);
    let related = names(&|tool| {
        let category = tool.data.category.as_deref().and_then(|category| category.rsplit(':').next());
        mentions(&tool.name) || category.is_some_and(mentions)
    });
    let list = |which: &str, mut names: Vec<&str>| {
        // The short names are those of the everyday tools.
        names.sort_unstable_by_key(|name| (name.contains("__"), *name));
        let more = names.len().saturating_sub(NAMES_SHOWN);
        let more = if more > 0 { format!(" and {more} more") } else { String::new() };
        format!("; {which} are {}{more}", names[..names.len().min(NAMES_SHOWN)].join(", "))
    };
    let hint = match (&same[..], did_you_mean(name, tools.iter().map(|tool| &tool.name))) {
        ([only], _) => format!("; did you mean `{only}`?"),
        ([_, ..], _) => list("the nearest", same.clone()),
        (_, nearest) if !nearest.is_empty() || tools.is_empty() => nearest,
        _ if related.is_empty() => list("the tools", names(&|_| true)),
        _ => list("the nearest", related),
    };
    Error::new(Code::UNKNOWN_METHOD, format!("there is no tool `{name}`{hint}"))
}

/// The answer to the call that an adapter makes in place of one that it would not take from a reply's text.
pub fn unsent(arguments: &str) -> Error {
    let arguments: Value = serde_json::from_str(arguments).unwrap_or_default();
    let why = arguments["why"].as_str().map(|why| format!(", and {}", clipped(why, 200))).unwrap_or_default();
    Error::invalid(format!(
        "Nothing was run: you wrote a tool call as text{why}. To run it, call that tool again, by its own name and \
         with nothing after the call. To only show it, answer with a sentence about it, and put it in a code fence."
    ))
}

pub fn clipped(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        text.to_owned()
    } else {
        format!("{}…", &text[..text.floor_char_boundary(bytes)])
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn schema() -> Value {
        let step = json!({"properties": {"mode": {"enum": ["on", "off"]}, "next": {"$ref": "#/$defs/step"}}, "required": ["mode"]});
        json!({
            "properties": {
                "limit": {"type": ["integer", "null"]},
                "path": {"type": "string"},
                "steps": {"type": "array", "items": {"$ref": "#/$defs/step"}},
                "old": {"x-unlisted": true},
            },
            "required": ["path"],
            "$defs": {"step": step},
        })
    }

    #[test]
    fn an_unknown_name_gets_the_nearest_ones() {
        let tool = |name: String| Offered { name, entry: "entry".into(), data: Tool::default() };
        let names = ["read", "mcp__a__get-sum"].map(String::from).into_iter();
        let tools: Vec<_> = names.chain((0..50).map(|n| format!("mcp__b__t{n}"))).map(tool).collect();
        for (name, end) in [
            ("raed", "did you mean `read`?"),
            ("functions.Read", "did you mean `read`?"),
            ("get_sum", "did you mean `mcp__a__get-sum`?"),
            ("read_file", "the nearest are read"),
            ("frobnicate", " and 12 more"),
        ] {
            let message = unknown(name, &tools).message;
            assert!(message.ends_with(end), "{message}");
        }
    }

    #[test]
    fn a_shape_has_the_required_arguments_first_and_ends_in_a_loop() {
        assert_eq!(
            shape(&schema()),
            r#"{"path": string, "limit"?: integer, "steps"?: [{"mode": "on" | "off", "next"?: any}]}, where ? marks what is optional"#
        );
        assert_eq!(shape(&Value::Null), "a JSON object");
    }

    #[test]
    fn a_fault_names_the_argument_the_rule_and_what_was_sent() {
        let validator = jsonschema::validator_for(&schema()).unwrap();
        for (given, expected) in [
            (
                json!({"file": "a"}),
                r#""path" is a required property of the arguments (you sent `file`)"#.to_owned(),
            ),
            (json!({"path": 7}), r#"`path` is not of type "string" (you sent 7)"#.into()),
            (
                json!({"path": "a", "steps": [{}]}),
                r#""mode" is a required property of `steps/0` (you sent none)"#.into(),
            ),
            (
                json!({"path": "a", "steps": "x".repeat(999)}),
                format!(r#"`steps` is not of type "array" (you sent "{}…)"#, "x".repeat(59)),
            ),
        ] {
            assert_eq!(fault(&validator.validate(&given).unwrap_err()), expected);
        }
    }
}
