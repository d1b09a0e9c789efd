//! Taking arguments as models write them. It all happens before policy, which sees only the schema's names and types.

use serde_json::{Map, Value};

/// In a property's schema: other names that it is taken under.
const ALIASES: &str = "x-aliases";
/// In a property's schema: it is taken, and the model is not shown it.
const UNLISTED: &str = "x-unlisted";

/// `$ref`s may form a loop.
const MAX_ALTERNATIVES: usize = 32;

const MAX_ENCODINGS: usize = 3;

/// A schema as the model is shown it.
pub fn listed(mut schema: Value) -> Value {
    fn strip(schema: &mut Value) {
        let Some(schema) = schema.as_object_mut() else { return };
        schema.shift_remove(ALIASES);
        if let Some(Value::Object(properties)) = schema.get_mut("properties") {
            properties.retain(|_, property| property[UNLISTED] != true);
            properties.values_mut().for_each(strip);
        }
        schema.get_mut("items").into_iter().for_each(strip);
    }
    strip(&mut schema);
    schema
}

/// Fails if one argument has two different values.
pub fn rename_aliases(schema: &Value, value: &mut Value) -> Result<(), String> {
    if let (Some(items), Some(schema)) = (value.as_array_mut(), schema.get("items")) {
        return items.iter_mut().try_for_each(|item| rename_aliases(schema, item));
    }
    let (Some(given), Some(properties)) = (value.as_object_mut(), schema["properties"].as_object()) else {
        return Ok(());
    };
    for (name, property) in properties {
        let aliases = property[ALIASES].as_array().into_iter().flatten().filter_map(Value::as_str);
        for alias in aliases.filter(|alias| !properties.contains_key(*alias)) {
            let Some(mut value) = given.shift_remove(alias).filter(|value| !value.is_null()) else {
                continue;
            };
            to_integer(&mut value);
            if given.get(name).is_some_and(|other| !other.is_null() && *other != value) {
                return Err(format!(
                    "`{alias}` is another name for `{name}`, and their values differ; give one"
                ));
            }
            given.insert(name.clone(), value);
        }
        given.get_mut(name).map_or(Ok(()), |value| rename_aliases(property, value))?;
    }
    Ok(())
}

/// To a schema 5.0 is an integer, and to a handler it may not be.
pub fn to_integer(value: &mut Value) {
    if value.is_f64()
        && let Some(Ok(integer)) = value.to_string().strip_suffix(".0").map(str::parse::<i64>)
    {
        *value = integer.into();
    }
}

/// Reads each string as JSON where the schema wants no string and does want what it holds.
pub fn unquote(root: &Value, value: &mut Value) {
    unquote_as(root, vec![root], value);
}

/// The JSON in a text, which may have been encoded more than once. Chat templates write Python's constants.
pub fn decode(text: &str) -> Option<Value> {
    let once = |text: &str| match text.trim() {
        "True" => Some(true.into()),
        "False" => Some(false.into()),
        "None" => Some(Value::Null),
        text => serde_json::from_str::<Value>(text).ok(),
    };
    let decodings = std::iter::successors(once(text), |value| once(value.as_str()?));
    decodings.take(MAX_ENCODINGS).find(|value| !value.is_string())
}

/// The schemas, and those that they refer to or are made of.
pub fn alternatives<'a>(root: &'a Value, mut schemas: Vec<&'a Value>) -> Vec<&'a Value> {
    let mut next = 0;
    while let Some(schema) = schemas.get(next).copied().filter(|_| next < MAX_ALTERNATIVES) {
        let pointer = schema["$ref"].as_str().and_then(|target| target.strip_prefix('#'));
        schemas.extend(pointer.and_then(|pointer| root.pointer(pointer)));
        schemas.extend(["anyOf", "oneOf", "allOf"].iter().filter_map(|key| schema[key].as_array()).flatten());
        next += 1;
    }
    schemas
}

fn unquote_as<'a>(root: &'a Value, schemas: Vec<&'a Value>, value: &mut Value) {
    let schemas = alternatives(root, schemas);
    let allows = |kind: &str| {
        let mut types = schemas.iter().map(|schema| &schema["type"]);
        types
            .any(|types| types == kind || types.as_array().is_some_and(|all| all.iter().any(|it| it == kind)))
    };
    let is_open = |schema: &Value| *schema == true || schema.as_object().is_some_and(Map::is_empty);
    let mut choices = schemas.iter().filter_map(|schema| schema["anyOf"].as_array()).flatten();
    let takes_anything = choices.any(is_open);
    let is_choice = |text: &Value| {
        let is_in = |schema: &&Value| schema["enum"].as_array().is_some_and(|all| all.contains(text));
        schemas.iter().any(|schema| schema.get("const") == Some(text) || is_in(schema))
    };
    if let Some(text) = value.as_str().filter(|_| !allows("string") && !is_choice(value) && !takes_anything)
        && let Some(mut parsed) = decode(text)
    {
        to_integer(&mut parsed);
        let is_wanted = match &parsed {
            _ if is_choice(&parsed) => true,
            Value::Bool(_) => allows("boolean"),
            Value::Number(_) => allows("integer") || allows("number"),
            Value::Array(_) => allows("array"),
            Value::Object(_) => allows("object"),
            Value::Null => allows("null"),
            Value::String(_) => false,
        };
        if is_wanted {
            *value = parsed;
        }
    }
    let inner = |find: &dyn Fn(&'a Value) -> Option<&'a Value>| -> Vec<&'a Value> {
        schemas.iter().copied().filter_map(find).collect()
    };
    match value {
        Value::Array(items) => {
            for (at, item) in items.iter_mut().enumerate() {
                let of_item = |schema: &'a Value| {
                    schema["prefixItems"].get(at).or(schema["items"].get(at)).or(schema.get("items"))
                };
                unquote_as(root, inner(&of_item), item);
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                let of_field = |schema: &'a Value| {
                    let others = schema.get("additionalProperties");
                    schema["properties"]
                        .get(name)
                        .or(others.filter(|_| schema["patternProperties"].is_null()))
                };
                unquote_as(root, inner(&of_field), field);
            }
        }
        _ => {}
    }
}

/// Many models write null for an argument that they leave out, also in the objects of a list.
pub fn drop_nulls(schema: &Value, arguments: &mut Value) {
    let Some(arguments) = arguments.as_object_mut() else { return };
    arguments.retain(|_, value| !value.is_null());
    for (name, value) in arguments {
        let fields = &schema["properties"][name]["items"]["properties"];
        for item in value.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
            item.retain(|name, value| {
                !value.is_null() || fields[name]["type"].as_str().is_none_or(|kind| kind == "null")
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_string_is_unquoted_only_into_what_the_schema_wants() {
        let flags =
            json!({"type": "array", "items": {"type": "object", "properties": {"on": {"type": "boolean"}}}});
        for (schema, given, expected) in [
            (json!({"type": "integer"}), json!("2"), json!(2)),
            (json!({"type": "integer"}), json!("2.0"), json!(2)),
            (json!({"type": ["number", "null"]}), json!("0.5"), json!(0.5)),
            (json!({"anyOf": [{"type": "boolean"}, {"type": "null"}]}), json!("true"), json!(true)),
            (json!({"$ref": "#/$defs/count"}), json!("3"), json!(3)),
            (
                flags.clone(),
                json!(r#"[{"on": "false", "other": "1"}]"#),
                json!([{"on": false, "other": "1"}]),
            ),
            (flags, json!([r#"{"on": true}"#]), json!([{"on": true}])),
            (json!({"type": "boolean"}), json!("True"), json!(true)),
            (json!({"type": ["integer", "null"]}), json!("null"), json!(null)),
            (json!({"enum": [1, 2]}), json!("2"), json!(2)),
            (json!({"type": "array"}), json!(r#""[1]""#), json!([1])),
            (json!({"additionalProperties": {"type": "number"}}), json!({"x": "1"}), json!({"x": 1})),
            (
                json!({"prefixItems": [{"type": "string"}], "items": {"type": "integer"}}),
                json!(["1", "2"]),
                json!(["1", 2]),
            ),
            // These stay.
            (json!({"type": ["string", "null"]}), json!("null"), json!("null")),
            (json!({"anyOf": [{"type": "integer"}, {}]}), json!("2"), json!("2")),
            (json!({"type": "integer"}), json!("null"), json!("null")),
            (json!({"type": "string"}), json!("2"), json!("2")),
            (json!({"type": ["integer", "string"]}), json!("2"), json!("2")),
            (json!({"anyOf": [{"type": "integer"}, {"enum": ["2"]}]}), json!("2"), json!("2")),
            (json!({"type": "integer"}), json!("true"), json!("true")),
            (json!({"type": "integer"}), json!("soon"), json!("soon")),
            (json!({}), json!("[]"), json!("[]")),
            (json!({"$ref": "#/properties/a"}), json!("1"), json!("1")),
        ] {
            let root = json!({"properties": {"a": schema}, "$defs": {"count": {"type": "integer"}}});
            let mut arguments = json!({"a": given});
            unquote(&root, &mut arguments);
            assert_eq!(arguments["a"], expected, "{given} for {schema}");
        }
    }

    #[test]
    fn an_alias_takes_its_argument_s_name_and_is_not_listed() {
        let item = json!({"properties": {"a": {ALIASES: ["x"]}}});
        let schema = json!({"properties": {"a": {ALIASES: ["x", "y", "b"]}, "b": {UNLISTED: true}, "c": {"items": item}}});
        for (mut given, expected) in [
            (json!({"x": 1, "b": 2}), Some(json!({"a": 1, "b": 2}))),
            (json!({"x": 1, "a": 1}), Some(json!({"a": 1}))),
            (json!({"x": null, "a": null, "y": 1}), Some(json!({"a": 1}))),
            (json!({"c": [{"x": 1}]}), Some(json!({"c": [{"a": 1}]}))),
            (json!({"x": 1, "a": 2}), None),
            (json!({"x": 1, "y": 2}), None),
        ] {
            assert_eq!(rename_aliases(&schema, &mut given).ok().map(|()| given), expected);
        }
        assert_eq!(
            listed(schema),
            json!({"properties": {"a": {}, "c": {"items": {"properties": {"a": {}}}}}})
        );
    }
}
