//! Rewrites a tool's schema for servers that take only a part of JSON Schema. One schema that a server
//! refuses fails every request.
//!
//! A rewritten schema is only what the model reads. `tools` checks a call against the original.

mod flatten;
mod repair;
#[cfg(test)]
mod tests;

use serde_json::{Map, Value, json};

use self::{
    flatten::{flatten, kind_of, values_of},
    repair::Repair,
};

type Schema = Map<String, Value>;

/// The keywords that [`plain`] moves into the description.
const DESCRIBED: [&str; 11] = [
    "default",
    "format",
    "pattern",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
];

/// The schema without the forms that most servers refuse. Its top is one object with `properties`, each
/// array has `items`, no schema is a boolean, and each `$ref` names a definition. Others stay as they are.
pub fn portable(schema: &Value) -> Value {
    one_object(Repair::keeping_definitions(schema)).into()
}

/// The schema with only `type`, `description`, `properties`, `required`, `items` and an `enum` of strings.
/// Each part has one type. What other keywords said is in the descriptions.
pub fn plain(schema: &Value) -> Value {
    let mut plain = cut_down(one_object(Repair::inlining(schema)));
    plain.entry("properties").or_insert_with(|| json!({}));
    plain.into()
}

fn one_object(mut schema: Schema) -> Schema {
    schema.insert("type".into(), json!("object"));
    let mut schema = flatten(schema);
    schema.retain(|keyword, _| !matches!(keyword.as_str(), "enum" | "const" | "not"));
    schema.entry("properties").or_insert_with(|| json!({}));
    schema
}

fn cut_down(schema: Schema) -> Schema {
    let mut schema = flatten(schema);
    let kind = kind_of(&schema).map(str::to_owned);
    let mut plain = Schema::from_iter([("type".to_owned(), json!(kind.as_deref().unwrap_or("string")))]);
    describe(&mut plain, schema.get("description").and_then(Value::as_str).unwrap_or_default());
    match kind.as_deref() {
        // Moonshot wants a type on every schema.
        None => describe(&mut plain, "Any JSON value."),
        Some("object") => cut_down_object(&mut schema, &mut plain),
        Some("array") => {
            let mut items = into_list(schema.shift_remove("prefixItems"));
            items.extend(schema.shift_remove("items").map(into_schema).filter(|item| !item.is_empty()));
            let items = Schema::from_iter([("anyOf".to_owned(), json!(items))]);
            plain.insert("items".into(), cut_down(items).into());
        }
        Some(_) => {}
    }
    let types = schema.get("type").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
    for other in types.filter(|other| *other != "null" && Some(*other) != kind.as_deref()) {
        describe(&mut plain, &format!("Also takes: {other}."));
    }
    let values: Vec<&Value> = values_of(&schema).iter().filter(|value| !value.is_null()).collect();
    // Gemini takes only strings that are not empty, and xAI none with a slash.
    let is_plain =
        |value: &&Value| value.as_str().is_some_and(|text| !text.is_empty() && !text.contains('/'));
    if !values.iter().all(is_plain) {
        describe(&mut plain, &format!("One of {}.", json!(values)));
    } else if !values.is_empty() {
        plain.insert("enum".into(), json!(values));
    }
    let limits = DESCRIBED.iter().filter_map(|keyword| {
        schema.get(*keyword).filter(|value| !value.is_null()).map(|value| format!("{keyword}: {value}"))
    });
    let limits: Vec<String> = limits.collect();
    if !limits.is_empty() {
        describe(&mut plain, &format!("({})", limits.join(", ")));
    }
    plain
}

fn cut_down_object(schema: &mut Schema, plain: &mut Schema) {
    let properties = schema.shift_remove("properties").map(into_schema).unwrap_or_default().into_iter();
    let properties: Schema =
        properties.map(|(name, property)| (name, cut_down(into_schema(property)).into())).collect();
    // Gemini refuses a required name that is not a property.
    let required: Vec<&str> = required_of(schema).filter(|name| properties.contains_key(*name)).collect();
    if !properties.is_empty() {
        plain.insert("properties".into(), properties.into());
    }
    if !required.is_empty() {
        plain.insert("required".into(), json!(required));
    }
    if let Some(kind) = schema.get("additionalProperties").and_then(Value::as_object).and_then(kind_of) {
        describe(plain, &format!("Takes any keys, with values of type {kind}."));
    }
}

/// Adds a sentence to the description.
fn describe(schema: &mut Schema, more: &str) {
    match schema.get_mut("description") {
        _ if more.is_empty() => {}
        Some(Value::String(text)) if text == more => {}
        Some(Value::String(text)) if !text.is_empty() => text.extend([" ", more]),
        _ => _ = schema.insert("description".into(), json!(more)),
    }
}

fn required_of(schema: &Schema) -> impl Iterator<Item = &str> {
    schema.get("required").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
}

fn into_schema(value: Value) -> Schema {
    if let Value::Object(schema) = value { schema } else { Schema::new() }
}

fn into_list(value: Option<Value>) -> Vec<Schema> {
    if let Some(Value::Array(list)) = value {
        list.into_iter().map(into_schema).collect()
    } else {
        Vec::new()
    }
}
