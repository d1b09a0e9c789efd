//! Joins the parts of `allOf`, `anyOf` and `oneOf` into one schema.

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::{Schema, describe, into_list, into_schema, required_of};

/// The schema with none of the three keywords at its own level. The description names the choices.
pub fn flatten(mut schema: Schema) -> Schema {
    for part in into_list(schema.shift_remove("allOf")) {
        intersect(&mut schema, flatten(part));
    }
    for keyword in ["anyOf", "oneOf"] {
        let choices = into_list(schema.shift_remove(keyword)).into_iter().map(flatten);
        let joined =
            union(choices.filter(|choice| kind_of(choice) != Some("null")).collect(), kind_of(&schema));
        intersect(&mut schema, joined);
    }
    schema
}

/// Adds what `other` says. Where the two differ, `schema` wins.
pub fn intersect(schema: &mut Schema, other: Schema) {
    for (keyword, value) in other {
        match (keyword.as_str(), schema.get_mut(&keyword), value) {
            ("description", _, Value::String(more)) => describe(schema, &more),
            ("properties", Some(Value::Object(own)), Value::Object(more)) => {
                for (name, property) in more {
                    let own = own.entry(name).or_insert_with(|| json!({}));
                    if let Some(own) = own.as_object_mut().filter(|own| kind_of(own).is_none()) {
                        intersect(own, into_schema(property));
                    }
                }
            }
            ("required", Some(Value::Array(own)), Value::Array(more)) => {
                *own = own.drain(..).chain(more).collect::<IndexSet<_>>().into_iter().collect();
            }
            (_, None, value) => _ = schema.insert(keyword.clone(), value),
            _ => {}
        }
    }
}

/// The type that a schema states first, or that its other keywords imply.
pub fn kind_of(schema: &Schema) -> Option<&str> {
    match schema.get("type") {
        Some(Value::String(kind)) => Some(kind),
        Some(Value::Array(kinds)) => kinds.iter().filter_map(Value::as_str).find(|kind| *kind != "null"),
        _ if schema.contains_key("properties") => Some("object"),
        _ if schema.contains_key("items") => Some("array"),
        _ => values_of(schema).iter().find_map(|value| match value {
            Value::Null => None,
            Value::Bool(_) => Some("boolean"),
            Value::Number(_) => Some("number"),
            Value::String(_) => Some("string"),
            Value::Array(_) => Some("array"),
            Value::Object(_) => Some("object"),
        }),
    }
}

/// The values that `const` or `enum` allows. Empty if it has neither.
pub fn values_of(schema: &Schema) -> &[Value] {
    match (schema.get("const"), schema.get("enum")) {
        (Some(value), _) => std::slice::from_ref(value),
        (_, Some(Value::Array(values))) => values,
        _ => &[],
    }
}

/// One schema for the choices that have the `wanted` type, or else the type of the first.
fn union(choices: Vec<Schema>, wanted: Option<&str>) -> Schema {
    let kind = wanted.or_else(|| choices.iter().find_map(kind_of)).map(str::to_owned);
    let (mut same, others): (Vec<_>, Vec<_>) = choices
        .into_iter()
        .partition(|choice| kind_of(choice).is_none_or(|own| Some(own) == kind.as_deref()));
    let mut joined = match kind {
        Some(kind) if same.len() > 1 => join(same, &kind),
        _ => same.pop().unwrap_or_default(),
    };
    for other in others.iter().filter_map(kind_of).collect::<IndexSet<_>>() {
        describe(&mut joined, &format!("Also takes: {other}."));
    }
    joined
}

fn join(choices: Vec<Schema>, kind: &str) -> Schema {
    let mut joined = into_schema(json!({"type": kind}));
    if kind == "object" {
        join_objects(choices, &mut joined);
        return joined;
    }
    if kind == "array" {
        let items = choices.iter().filter_map(|choice| choice.get("items").cloned());
        joined.insert("items".into(), any_of(items.collect()));
    }
    if choices.iter().all(|choice| !values_of(choice).is_empty()) {
        let values: IndexSet<&Value> = choices.iter().flat_map(values_of).collect();
        joined.insert("enum".into(), json!(values));
    }
    let notes = choices.iter().filter_map(|choice| {
        let text = choice.get("description")?.as_str()?;
        Some(if let [value] = values_of(choice) { format!("{value}: {text}") } else { text.to_owned() })
    });
    for note in notes.collect::<IndexSet<_>>() {
        describe(&mut joined, &note);
    }
    joined
}

fn join_objects(choices: Vec<Schema>, joined: &mut Schema) {
    let forms: IndexSet<String> = choices.iter().map(form_of).collect();
    if forms.len() > 1 {
        describe(joined, &format!("Use one of these forms: {}.", Vec::from_iter(forms).join("; ")));
    }
    let mut counts: IndexMap<&str, usize> = IndexMap::new();
    for name in choices.iter().flat_map(required_of) {
        *counts.entry(name).or_default() += 1;
    }
    counts.retain(|_, count| *count == choices.len());
    let required: Vec<String> = counts.into_keys().map(str::to_owned).collect();

    let mut properties: IndexMap<String, IndexSet<Value>> = IndexMap::new();
    for mut choice in choices {
        for (name, property) in choice.shift_remove("properties").map(into_schema).unwrap_or_default() {
            properties.entry(name).or_default().insert(property);
        }
    }
    joined
        .insert("properties".into(), properties.into_iter().map(|(name, all)| (name, any_of(all))).collect());
    if !required.is_empty() {
        joined.insert("required".into(), json!(required));
    }
}

/// Such as `{kind: "page", id, depth?}`, and its description.
fn form_of(choice: &Schema) -> String {
    let required: IndexSet<&str> = required_of(choice).collect();
    let properties = choice.get("properties").and_then(Value::as_object);
    let mut names = required.clone();
    names.extend(properties.into_iter().flatten().map(|(name, _)| name.as_str()));
    let fields = names.iter().map(|name| {
        let optional = if required.contains(name) { "" } else { "?" };
        match properties.and_then(|all| all.get(*name)?.as_object()).map(values_of) {
            Some([value]) => format!("{name}{optional}: {value}"),
            _ => format!("{name}{optional}"),
        }
    });
    let form = format!("{{{}}}", fields.collect::<Vec<_>>().join(", "));
    match choice.get("description").and_then(Value::as_str) {
        Some(text) => format!("{form} ({text})"),
        None => form,
    }
}

fn any_of(mut schemas: IndexSet<Value>) -> Value {
    if schemas.len() > 1 { json!({"anyOf": schemas}) } else { schemas.pop().unwrap_or_else(|| json!({})) }
}
