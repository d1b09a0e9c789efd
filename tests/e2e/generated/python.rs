//! JSON Schema, as schemars writes it, in the notation of Python.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{
    COMMAND,
    catalog::{Catalog, Kind, Row, Type, description_of},
};

const KEYWORDS: &str = "and as assert async await break class continue def del elif else except finally for from \
    global if import in is lambda nonlocal not or pass raise return try while with yield";

const TYPES_HEAD: &str = r#""""The types of every method, event, point and log event. Their keys are those of the wire."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict, final

if sys.version_info >= (3, 11):
    from typing import NotRequired
elif TYPE_CHECKING:
    from typing_extensions import NotRequired
"#;

const OVERLOADS_HEAD: &str = r#"# mypy: disable-error-code="overload-overlap, performance-limit"
"""What a method's or an event's name says of its types. Only type checkers import this."""

import typing
from typing import Any, Literal, overload

from . import _call, _declare
from .api import *
"#;

/// The package's modules, by file name. They are apart so that a program loads the types only if it imports them.
pub fn modules(catalog: &Catalog) -> [(&'static str, String); 3] {
    let taken = catalog.types.iter().filter_map(|it| it.name.clone()).collect();
    let mut writer =
        Writer { catalog, classes: String::new(), aliases: String::new(), taken, declared: HashSet::new() };
    let overloads = writer.overloads();
    for it in &catalog.types {
        writer.declare(it);
    }
    let types = format!("{TYPES_HEAD}{}\n\n{}", writer.classes, writer.aliases);
    [("api.py", types), ("_overloads.py", overloads), ("_tables.py", tables(catalog))]
        .map(|(file, text)| (file, format!("# Generated from the Rust contracts by `{COMMAND}`.\n{text}")))
}

fn rows(catalog: &Catalog) -> impl Iterator<Item = &Row> {
    catalog.modules.iter().flat_map(|module| &module.rows)
}

fn tables(catalog: &Catalog) -> String {
    let (mut codes, mut idempotent, mut modes) = <[String; 3]>::default().into();
    for code in catalog.modules.iter().flat_map(|module| &module.codes) {
        codes += &format!("    {}: Final = {}\n{}", code.name, code.number, docstring(&code.description, 4));
    }
    for row in rows(catalog) {
        match &row.kind {
            Kind::Method { idempotent: true } => idempotent += &format!("    {:?},\n", row.name),
            Kind::Event(mode) => modes += &format!("    {:?}: {},\n", row.name, json!(mode)),
            _ => {}
        }
    }
    format!(
        "from typing import Final\n\nPROTOCOL: Final = {}\n\n\n\
         class Code:\n    \"What kind of error it is.\"\n\n{codes}\n\n\
         IDEMPOTENT: Final = {{\n{idempotent}}}\n\nMODES: Final = {{\n{modes}}}\n",
        dshd_protocol::PROTOCOL
    )
}

/// Python has no type for an object without a name, so each gets one from the place where it stands.
struct Writer<'a> {
    catalog: &'a Catalog,
    classes: String,
    /// They are evaluated, so they come after the classes, and each after those that it uses.
    aliases: String,
    taken: HashSet<String>,
    declared: HashSet<String>,
}

impl Writer<'_> {
    fn overloads(&mut self) -> String {
        let (mut calls, mut blocking, mut streams) = <[String; 3]>::default().into();
        let (mut serves, mut listens, mut wraps) = <[String; 3]>::default().into();
        for row in rows(self.catalog) {
            let stem = pascal(row.name);
            let suffix = match row.kind {
                Kind::Method { .. } => "Params",
                Kind::Event(_) => "Payload",
                Kind::Point { .. } => "Data",
            };
            let subject = self.notation(&row.subject, &format!("{stem}{suffix}"));
            let output = self.notation(&row.output, &format!("{stem}Result"));
            let item = row.progress.as_ref().map(|item| self.notation(item, &format!("{stem}Item")));
            let name = format!("name: Literal[{:?}]", row.name);
            let doc = &row.description;
            match &row.kind {
                Kind::Method { .. } => {
                    let schema = self.catalog.referred(&row.subject).map_or(&row.subject, |it| &it.schema);
                    let default = if schema.get("required").is_some() { "" } else { " = ..." };
                    let given = format!("{name}, params: {subject}{default}, /");
                    let call = format!("_call.Call[{output}, {}]", item.as_deref().unwrap_or("None"));
                    calls += &overload(&given, &call, doc);
                    blocking += &overload(&given, &output, doc);
                    if let Some(item) = item {
                        let items = format!("typing.Generator[{item}, None, {output}]");
                        streams += &overload(&given, &items, "");
                    }
                    if row.name.contains('.') {
                        let handles = format!("_declare.Handles[{subject}, {output}]");
                        serves += &overload(&format!("{name}, /"), &handles, "");
                    }
                }
                Kind::Event(mode) => {
                    let (table, kind) = if json!(mode) == "waterfall" {
                        (&mut wraps, "Wraps")
                    } else {
                        (&mut listens, "Handles")
                    };
                    *table +=
                        &overload(&listening(&name), &format!("_declare.{kind}[{subject}, {output}]"), doc);
                }
                Kind::Point { input } => _ = self.notation(input, &format!("{stem}Input")),
            }
        }
        serves += &overload("name: str, /", "_declare.Handles[Any, Any]", "");
        listens += &overload(&listening("name: str"), "_declare.Handles[Any, Any]", "");
        wraps += &overload(&listening("name: str"), "_declare.Wraps[Any, Any]", "");
        let tables = [
            ("CallTable", calls),
            ("BlockingCallTable", blocking),
            ("BlockingStreamTable", streams),
            ("ServeTable", serves),
            ("OnTable", listens),
            ("WrapTable", wraps),
        ];
        let class = |(name, body)| format!("\n\nclass {name}(typing.Protocol):\n{body}");
        OVERLOADS_HEAD.to_owned() + &tables.map(class).concat()
    }

    fn declare(&mut self, it: &Type) {
        let Some(name) = it.name.as_ref().filter(|name| self.declared.insert((*name).clone())) else {
            return;
        };
        let is_class =
            is_class(&it.schema) && variants(&it.schema).is_none() && it.schema.get("$ref").is_none();
        if is_class {
            self.class(&it.schema, name);
        } else {
            let notation = self.notation(&it.schema, name);
            let doc = docstring(&description_of(&it.schema), 0);
            self.aliases += &format!("{name}: TypeAlias = {notation}\n{doc}");
        }
    }

    /// `hint` is for the name of an object that has none.
    fn notation(&mut self, schema: &Value, hint: &str) -> String {
        if let Some(it) = self.catalog.referred(schema) {
            self.declare(it);
            return match &it.name {
                Some(name) if schema.get("properties").is_none() => name.clone(),
                _ => self.notation(&with_fields(&it.schema, schema), hint),
            };
        }
        if let Some(values) =
            schema["enum"].as_array().cloned().or(schema.get("const").map(|it| vec![it.clone()]))
        {
            return union(values.iter().map(literal).collect());
        }
        if let Some(variants) = variants(schema) {
            let of = |variant: &Value| {
                self.notation(&with_fields(variant, schema), &format!("{hint}{}", pascal(tag_of(variant))))
            };
            return union(variants.iter().map(of).collect());
        }
        let Some(kinds) = schema.get("type") else { return "Any".into() };
        let kinds = kinds.as_array().cloned().unwrap_or_else(|| vec![kinds.clone()]);
        union(kinds.iter().map(|kind| self.of_kind(kind.as_str().unwrap(), schema, hint)).collect())
    }

    fn of_kind(&mut self, kind: &str, schema: &Value, hint: &str) -> String {
        match kind {
            "null" => "None".into(),
            "boolean" => "bool".into(),
            "integer" => "int".into(),
            "number" => "float".into(),
            "string" => "str".into(),
            "array" => format!("list[{}]", self.notation(&schema["items"], &format!("{hint}Item"))),
            _ if is_class(schema) => {
                let mut name = hint.to_owned();
                while !self.taken.insert(name.clone()) {
                    name += "Object";
                }
                self.class(schema, &name);
                name
            }
            _ if schema.get("properties").is_some() => "dict[str, Any]".into(),
            _ => format!(
                "dict[str, {}]",
                self.notation(&schema["additionalProperties"], &format!("{hint}Value"))
            ),
        }
    }

    fn class(&mut self, schema: &Value, name: &str) {
        let mut fields = Vec::new();
        for (key, field) in schema["properties"].as_object().unwrap() {
            let mut of = self.notation(field, &format!("{name}{}", pascal(key)));
            if !schema["required"].as_array().is_some_and(|keys| keys.contains(&json!(key))) {
                // An option is left out, unless its default says that it is written as null.
                let kept = if field.get("default").is_some() { &of } else { of.trim_end_matches(" | None") };
                of = format!("NotRequired[{kept}]");
            }
            fields.push((key, of, description_of(field)));
        }
        let is_name = |key: &str| {
            key.chars().all(|c| c.is_alphanumeric() || c == '_')
                && !KEYWORDS.split_whitespace().any(|it| it == key)
        };
        let doc = description_of(schema);
        self.classes += &if fields.iter().all(|(key, ..)| is_name(key)) {
            let lines: String = fields
                .iter()
                .map(|(key, of, doc)| format!("    {key}: {of}\n{}", docstring(doc, 4)))
                .collect();
            format!("\n\n@final\nclass {name}(TypedDict):\n{}{lines}", docstring(&doc, 4))
        } else {
            let lines: String = fields.iter().map(|(key, of, _)| format!("    {key:?}: {of:?},\n")).collect();
            format!("\n\n{name} = TypedDict({name:?}, {{\n{lines}}})\n{}", docstring(&doc, 0))
        };
    }
}

/// A `TypedDict` cannot have further keys of any name.
fn is_class(schema: &Value) -> bool {
    schema["properties"].as_object().is_some_and(|fields| !fields.is_empty())
        && schema.get("additionalProperties").is_none_or(|rest| *rest == false)
}

fn variants(schema: &Value) -> Option<&Vec<Value>> {
    schema["oneOf"].as_array().or(schema["anyOf"].as_array())
}

/// Python has no intersections, so the fields that stand beside a reference or a union are copied into it.
fn with_fields(schema: &Value, beside: &Value) -> Value {
    let mut merged = schema.clone();
    for (key, field) in beside["properties"].as_object().into_iter().flatten() {
        merged["properties"][key] = field.clone();
    }
    if let Some(more) = beside["required"].as_array() {
        merged["required"] =
            schema["required"].as_array().into_iter().flatten().chain(more).cloned().collect();
    }
    merged
}

/// What tells a variant from the others: the value of its tag, or its one key.
fn tag_of(variant: &Value) -> &str {
    let mut fields = variant["properties"].as_object().into_iter().flatten();
    let tag = fields.find_map(|(_, field)| field["const"].as_str());
    tag.or(variant["required"][0].as_str()).unwrap_or_default()
}

fn literal(value: &Value) -> String {
    match value {
        Value::Null => "None".into(),
        Value::Bool(true) => "Literal[True]".into(),
        Value::Bool(false) => "Literal[False]".into(),
        other => format!("Literal[{other}]"),
    }
}

fn union(members: Vec<String>) -> String {
    let is_literal = |member: &String| member.starts_with("Literal[") && !member.contains(" | ");
    let (literals, others): (Vec<_>, Vec<_>) = members.into_iter().partition(is_literal);
    let values: Vec<_> = literals.iter().map(|it| &it["Literal[".len()..it.len() - 1]).collect();
    let joined = (!values.is_empty()).then(|| format!("Literal[{}]", values.join(", ")));
    joined.into_iter().chain(others).collect::<Vec<_>>().join(" | ")
}

fn listening(name: &str) -> String {
    format!("{}, /, **options: _declare.Unpack[_declare.ListenerOptions]", name.replacen("name", "event", 1))
}

fn overload(parameters: &str, result: &str, doc: &str) -> String {
    let body = if doc.is_empty() { " ...\n".into() } else { format!("\n{}", docstring(doc, 8)) };
    format!("    @overload\n    def __call__(self, {parameters}) -> {result}:{body}")
}

fn pascal(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}

/// A string of JSON is one of Python too.
fn docstring(text: &str, indent: usize) -> String {
    if text.is_empty() { String::new() } else { format!("{}{}\n", " ".repeat(indent), json!(text)) }
}
