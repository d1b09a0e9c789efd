//! Makes each part of a schema well formed, and replaces references with what they name.

use serde_json::{Value, json};

use super::{Schema, flatten::intersect, into_schema};
use crate::json_bytes;

const DEFINITIONS: [&str; 2] = ["$defs", "definitions"];

/// References may add this many times the schema's own size, and `EXTRA_BYTES` more. With no limit, a
/// chain of definitions that each use the next twice would double the size at each link.
const GROWTH: usize = 4;
const EXTRA_BYTES: usize = 8 << 10;

/// No reference is followed below this depth.
const DEPTH: usize = 24;

pub struct Repair<'a> {
    root: &'a Value,
    keeps_definitions: bool,
    needs_definitions: bool,
    /// The references that are being replaced. Meeting one of them again is a cycle.
    open: Vec<&'a str>,
    bytes_left: usize,
}

impl<'a> Repair<'a> {
    /// Leaves no reference.
    pub fn inlining(root: &'a Value) -> Schema {
        Self::new(root, false).schema(root, true, 0)
    }

    /// Leaves the references to definitions, unless they stand at the top.
    pub fn keeping_definitions(root: &'a Value) -> Schema {
        let mut repair = Self::new(root, true);
        let mut schema = repair.schema(root, true, 0);
        for keyword in DEFINITIONS {
            if let Some(definitions) = root[keyword].as_object().filter(|_| repair.needs_definitions) {
                schema.insert(keyword.into(), repair.each(definitions, 0));
            }
        }
        schema
    }

    fn new(root: &'a Value, keeps_definitions: bool) -> Self {
        let bytes_left = GROWTH * json_bytes(root) + EXTRA_BYTES;
        Self { root, keeps_definitions, needs_definitions: false, open: vec!["#"], bytes_left }
    }

    /// `at_top` says that it describes the arguments as a whole.
    fn schema(&mut self, value: &'a Value, at_top: bool, depth: usize) -> Schema {
        let (mut schema, mut named, depth) = (Schema::new(), None, depth + 1);
        for (keyword, value) in value.as_object().into_iter().flatten() {
            let repaired = match (keyword.as_str(), value) {
                ("$ref", Value::String(reference)) if !at_top && self.keeps(reference) => {
                    self.needs_definitions = true;
                    value.clone()
                }
                ("$ref", Value::String(reference)) => {
                    named = Some(self.follow(reference, at_top, depth));
                    continue;
                }
                ("properties" | "patternProperties" | "dependentSchemas", Value::Object(named)) => {
                    self.each(named, depth)
                }
                ("anyOf" | "oneOf" | "allOf" | "prefixItems", Value::Array(list)) if !list.is_empty() => {
                    self.all(list, at_top && keyword != "prefixItems", depth)
                }
                // A tuple, as older drafts write it.
                ("items", Value::Array(list)) if !list.is_empty() => {
                    json!({"anyOf": self.all(list, false, depth)})
                }
                ("items", _)
                | (
                    "additionalProperties" | "propertyNames" | "contains" | "not" | "if" | "then" | "else",
                    Value::Object(_),
                ) => self.schema(value, false, depth).into(),
                ("required", Value::Array(_)) | ("default" | "const", _) => value.clone(),
                // The draft that servers check against has no such forms.
                ("properties" | "anyOf" | "oneOf" | "allOf" | "required" | "$defs" | "definitions", _)
                | ("exclusiveMinimum" | "exclusiveMaximum", Value::Bool(_))
                | (_, Value::Null) => continue,
                _ => value.clone(),
            };
            schema.insert(keyword.clone(), repaired);
        }
        if let Some(named) = named {
            intersect(&mut schema, named);
        }
        let is_array = |kind: &Value| kind == "array";
        if schema.get("type").is_some_and(|kind| {
            is_array(kind) || kind.as_array().is_some_and(|kinds| kinds.iter().any(is_array))
        }) {
            schema.entry("items").or_insert_with(|| json!({}));
        }
        schema
    }

    /// A schema that is `false` allows no value, so it is left out.
    fn each(&mut self, named: &'a Schema, depth: usize) -> Value {
        let allowed = named.iter().filter(|(_, schema)| schema.as_bool() != Some(false));
        allowed.map(|(name, schema)| (name.clone(), self.schema(schema, false, depth))).collect()
    }

    fn all(&mut self, list: &'a [Value], at_top: bool, depth: usize) -> Value {
        list.iter().map(|schema| self.schema(schema, at_top, depth)).collect()
    }

    fn keeps(&self, reference: &str) -> bool {
        let is_definition = matches!(reference.split('/').collect::<Vec<_>>()[..], ["#", place, _] if DEFINITIONS.contains(&place));
        self.keeps_definitions && is_definition && self.find(reference).is_some_and(Value::is_object)
    }

    fn find(&self, reference: &str) -> Option<&'a Value> {
        self.root.pointer(&percent_decoded(reference.strip_prefix('#')?))
    }

    /// What a reference names. In a cycle or past a limit, it is only that schema's type.
    fn follow(&mut self, reference: &'a str, at_top: bool, depth: usize) -> Schema {
        let Some(target) = self.find(reference) else { return Schema::new() };
        if self.open.contains(&reference) || depth > DEPTH || self.bytes_left == 0 {
            return match target["type"].as_str() {
                Some("array") => into_schema(json!({"type": "array", "items": {}})),
                kind => into_schema(json!({"type": kind.unwrap_or("object")})),
            };
        }
        self.bytes_left = self.bytes_left.saturating_sub(json_bytes(target));
        self.open.push(reference);
        let schema = self.schema(target, at_top, depth);
        self.open.pop();
        schema
    }
}

/// A reference is a URI, so a name such as `Page<Item>` may be written with `%3C`.
fn percent_decoded(text: &str) -> String {
    let mut parts = text.split('%');
    let mut bytes = parts.next().unwrap_or_default().as_bytes().to_vec();
    for part in parts {
        let escaped =
            part.split_at_checked(2).and_then(|(hex, rest)| Some((u8::from_str_radix(hex, 16).ok()?, rest)));
        let (byte, rest) = escaped.unwrap_or((b'%', part));
        bytes.push(byte);
        bytes.extend(rest.bytes());
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
