//! A JSON Schema that a user wrote, and the answers that are checked against it.

use dshd_sdk::{Error, Result, did_you_mean};
use jsonschema::{ValidationError, Validator};
use serde_json::{Map, Value};

/// Each request carries it.
const MAX_BYTES: usize = 256 << 10;

/// More faults than this help the model no further.
const FAULTS_SHOWN: usize = 8;
const FAULT_BYTES: usize = 400;

const TYPES: [&str; 7] = ["string", "number", "integer", "boolean", "object", "array", "null"];
const OTHER_NAMES: [(&str, &str); 7] = [
    ("str", "string"),
    ("text", "string"),
    ("int", "integer"),
    ("float", "number"),
    ("bool", "boolean"),
    ("dict", "object"),
    ("list", "array"),
];

/// The keywords whose value is a schema or a list of them, a table of them, and anything else.
const WITH_SCHEMAS: &str = "items prefixItems additionalItems unevaluatedItems contains additionalProperties \
    unevaluatedProperties propertyNames allOf anyOf oneOf not if then else contentSchema";
const WITH_TABLES: &str = "properties patternProperties dependentSchemas dependencies $defs definitions";
const PLAIN: &str = "type enum const required dependentRequired format pattern minLength maxLength minimum maximum \
    exclusiveMinimum exclusiveMaximum multipleOf minItems maxItems uniqueItems minContains maxContains minProperties \
    maxProperties $ref $dynamicRef $recursiveRef $recursiveAnchor $schema $id id $anchor $dynamicAnchor $vocabulary \
    $comment title description default example examples deprecated readOnly writeOnly contentEncoding contentMediaType";

pub struct Schema(Validator);

impl Schema {
    /// Also refuses what is valid and cannot be meant, since a misspelt keyword restricts nothing.
    pub fn new(schema: &Value) -> Result<Self> {
        match schema {
            Value::Object(_) if schema.to_string().len() > MAX_BYTES => {
                return Err(Error::invalid(format!("the schema is larger than {} KiB", MAX_BYTES >> 10)));
            }
            Value::Object(fields) => {
                check_root(fields).and_then(|()| check(schema, "")).map_err(Error::invalid)?
            }
            Value::Bool(true) => {}
            _ => return Err(Error::invalid(r#"a schema is a JSON object, such as {"type": "string"}"#)),
        }
        let built = jsonschema::options().should_validate_formats(true).build(schema);
        built.map(Self).map_err(|error| {
            let fault = describe(&error);
            Error::invalid(match has_foreign_reference(schema) {
                true => format!("a `$ref` must point into the same file, as \"#/$defs/NAME\" does: {fault}"),
                false => format!("the schema is not valid: {fault}"),
            })
        })
    }

    /// The value in an answer, on one line, or what is wrong with it. It is the model's own text, since a number
    /// that is read and written again may lose digits.
    pub fn read(&self, answer: &str) -> Result<String, String> {
        let (value, text) = value_in(answer)?;
        let (text, keys) = compact(text);
        // Only the last of the two is checked, and some programs read the first.
        if keys != count_keys(&value) {
            return Err("an object has the same key twice".to_owned());
        }
        let faults: Vec<String> =
            self.0.iter_errors(&value).take(FAULTS_SHOWN).map(|it| describe(&it)).collect();
        if faults.is_empty() { Ok(text) } else { Err(faults.join("; ")) }
    }
}

/// The whole answer, or else its one fenced block of JSON.
fn value_in(answer: &str) -> Result<(Value, &str), String> {
    let answer = answer.trim_start_matches('\u{feff}').trim();
    let error = match serde_json::from_str(answer) {
        Ok(value) => return Ok((value, answer)),
        Err(error) => error,
    };
    // The value is read up to its own end, since a string in it may hold a fence.
    let (mut values, mut rest) = (Vec::new(), answer);
    while let Some((_, after)) = rest.split_once("```") {
        rest = after.trim_start_matches('`');
        let body = ["json", "JSON"].iter().find_map(|name| rest.strip_prefix(name)).unwrap_or(rest);
        let mut stream = serde_json::Deserializer::from_str(body).into_iter::<Value>();
        if let Some(Ok(value)) = stream.next()
            && let Some(after) = body[stream.byte_offset()..].trim_start().strip_prefix("```")
        {
            values.push((value, &body[..stream.byte_offset()]));
            rest = after;
        }
    }
    match values.len() {
        0 => Err(format!("it is not one JSON value ({error})")),
        1 => Ok(values.remove(0)),
        _ => Err("it has more than one block of JSON".to_owned()),
    }
}

/// Valid JSON without the spaces between its parts, and the number of keys in it.
fn compact(json: &str) -> (String, usize) {
    let (mut text, mut keys) = (String::with_capacity(json.len()), 0);
    let (mut in_string, mut is_escaped) = (false, false);
    for c in json.chars() {
        in_string ^= c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        keys += usize::from(c == ':' && !in_string);
        if in_string || !c.is_ascii_whitespace() {
            text.push(c);
        }
    }
    (text, keys)
}

fn count_keys(value: &Value) -> usize {
    match value {
        Value::Object(fields) => fields.len() + fields.values().map(count_keys).sum::<usize>(),
        Value::Array(items) => items.iter().map(count_keys).sum(),
        _ => 0,
    }
}

fn describe(error: &ValidationError) -> String {
    let mut text = error.to_string();
    if text.len() > FAULT_BYTES {
        text = error.masked().to_string();
        text.truncate(text.floor_char_boundary(FAULT_BYTES));
    }
    at(error.instance_path().as_str(), &text)
}

fn at(path: &str, fault: &str) -> String {
    if path.is_empty() { fault.to_owned() } else { format!("at {path}: {fault}") }
}

fn keywords() -> impl Iterator<Item = &'static str> {
    [WITH_SCHEMAS, WITH_TABLES, PLAIN].into_iter().flat_map(str::split_whitespace)
}

/// An example of the answer, or a provider's wrapper around a schema, would let every answer pass.
fn check_root(fields: &Map<String, Value>) -> Result<(), String> {
    let wrapper = ["schema", "json_schema", "input_schema"];
    if let Some(key) = wrapper.iter().find(|key| fields.get(**key).is_some_and(Value::is_object)) {
        return Err(format!("the schema is wrapped; give only the value of `{key}`"));
    }
    let shapes = "type properties required items prefixItems enum const $ref allOf anyOf oneOf not if";
    let has_shape = fields.keys().any(|key| shapes.split(' ').any(|shape| shape == key));
    match fields.keys().find(|key| keywords().all(|known| known != *key)) {
        Some(key) if !has_shape && did_you_mean(key, keywords()).is_empty() => Err(format!(
            r#"`{key}` is no keyword of JSON Schema; for a field, write {{"type": "object", "properties": {{"{key}": {{...}}}}}}"#
        )),
        _ => Ok(()),
    }
}

fn check(schema: &Value, path: &str) -> Result<(), String> {
    if let Value::Array(all) = schema {
        return all.iter().enumerate().try_for_each(|(index, one)| check(one, &format!("{path}/{index}")));
    }
    for (key, value) in schema.as_object().into_iter().flatten() {
        let (is_in, inner) =
            (|list: &str| list.split_whitespace().any(|it| it == key), format!("{path}/{key}"));
        if key == "type" {
            let names = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            names
                .iter()
                .filter_map(Value::as_str)
                .try_for_each(check_type)
                .map_err(|fault| at(&inner, &fault))?;
        } else if is_in(WITH_SCHEMAS) {
            check(value, &inner)?;
        } else if is_in(WITH_TABLES) {
            let mut table = value.as_object().into_iter().flatten();
            table.try_for_each(|(name, one)| check(one, &format!("{inner}/{name}")))?;
        } else if !is_in(PLAIN) && !key.starts_with("x-") {
            let near = did_you_mean(key, keywords());
            if !near.is_empty() {
                return Err(at(path, &format!("`{key}` is no keyword of JSON Schema{near}")));
            }
        }
    }
    Ok(())
}

fn check_type(name: &str) -> Result<(), String> {
    if TYPES.contains(&name) {
        return Ok(());
    }
    let meant = OTHER_NAMES.iter().find(|(other, _)| other.eq_ignore_ascii_case(name));
    Err(match did_you_mean(meant.map_or(name, |(_, ours)| ours), TYPES) {
        near if near.is_empty() => format!("`{name}` is not a type; the types are {}", TYPES.join(", ")),
        near => format!("`{name}` is not a type{near}"),
    })
}

fn has_foreign_reference(schema: &Value) -> bool {
    match schema {
        Value::Object(fields) => {
            fields.get("$ref").and_then(Value::as_str).is_some_and(|target| !target.starts_with('#'))
                || fields.values().any(has_foreign_reference)
        }
        Value::Array(items) => items.iter().any(has_foreign_reference),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_wrong_schema_is_refused_with_the_nearest_right_value() {
        for (schema, expected) in [
            (json!({"type": "strnig"}), "did you mean `string`?"),
            (
                json!({"properties": {"a": {"type": ["int", "null"]}}}),
                "at /properties/a/type: `int` is not a type; did you mean `integer`?",
            ),
            (json!({"type": "object", "requird": ["a"]}), "did you mean `required`?"),
            (json!({"items": {"min_length": 1}}), "did you mean `minLength`?"),
            (json!({"name": "review", "schema": {"type": "object"}}), "only the value of `schema`"),
            (json!({"verdict": "string"}), r#""properties": {"verdict""#),
            (json!({"$ref": "other.json"}), "must point into the same file"),
            (json!({"$ref": "#/$defs/none"}), "/$defs/none"),
            (json!({"required": "a"}), "at /required"),
            (json!([]), "a schema is a JSON object"),
        ] {
            let error = Schema::new(&schema).err().map(|error| error.message).unwrap_or_default();
            assert!(error.contains(expected), "{schema}: {error}");
        }
    }

    #[test]
    fn an_answer_gives_its_one_value_or_says_what_is_wrong() {
        let tree =
            json!({"$ref": "#/$defs/n", "$defs": {"n": {"type": "array", "items": {"$ref": "#/$defs/n"}}}});
        let named = json!({"properties": {"type": {"type": "string"}, "requird": {"format": "date"}}});
        for (schema, answer, expected) in [
            (&tree, " [[], [[]]]\n", Ok("[[],[[]]]")),
            (&tree, "```json\n[]\n```", Ok("[]")),
            (&tree, "See:\n```sh\nls\n```\nSo:\n````\r\n[]\r\n````\nDone.", Ok("[]")),
            (&tree, "[[1]]", Err("at /0/0: 1 is not of type \"array\"")),
            (&tree, "[] and more", Err("it is not one JSON value")),
            (&tree, "```\n[]\n```\n```\n[[]]\n```", Err("more than one")),
            (&tree, "", Err("it is not one JSON value")),
            (&named, "```json\n{\"type\": \"``` 你好\"}\n```", Ok(r#"{"type":"``` 你好"}"#)),
            (&named, r#"{"requird": "today"}"#, Err("date")),
            (&named, r#"{"type": 1, "type": "a"}"#, Err("the same key twice")),
            (&named, r#"{ "a: \" b" : "\\" , "c" : { } }"#, Ok(r#"{"a: \" b":"\\","c":{}}"#)),
            (&named, "[ 123456789012345678901234567890, 1.10 ]", Ok("[123456789012345678901234567890,1.10]")),
            (&json!({"type": "null"}), "null", Ok("null")),
            (&json!({"type": "integer"}), "```\n42\n```", Ok("42")),
        ] {
            match (Schema::new(schema).unwrap().read(answer), expected) {
                (Ok(value), Ok(expected)) => assert_eq!(value, expected),
                (Err(faults), Err(expected)) => assert!(faults.contains(expected), "{answer}: {faults}"),
                (found, _) => panic!("{answer}: {found:?}"),
            }
        }
    }
}
