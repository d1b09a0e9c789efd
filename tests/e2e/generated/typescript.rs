//! JSON Schema, as schemars writes it, in the notation of TypeScript.

use serde_json::{Value, json};

use super::{
    COMMAND,
    catalog::{Catalog, Kind, Row, Type, description_of},
};

pub fn module(catalog: &Catalog) -> String {
    let (mut methods, mut events, mut points, mut idempotent, mut modes) = <[String; 5]>::default().into();
    for row in catalog.modules.iter().flat_map(|module| &module.rows) {
        let of = |schema| notation(catalog, schema);
        let (table, head) = match &row.kind {
            Kind::Method { idempotent: repeats } => {
                if *repeats {
                    idempotent += &format!("{:?},\n", row.name);
                }
                (&mut methods, format!("input: {};", of(&row.subject)))
            }
            Kind::Event(mode) => {
                modes += &format!("[{:?}, {}],\n", row.name, json!(mode));
                (&mut events, format!("mode: {};\ninput: {};", json!(mode), of(&row.subject)))
            }
            Kind::Point { input } => {
                (&mut points, format!("data: {};\ninput: {};", of(&row.subject), of(input)))
            }
        };
        let progress = row.progress.as_ref().map_or("never".into(), of);
        let members = format!("{head}\noutput: {};\nprogress: {progress};", output(catalog, row));
        *table += &format!("{}{:?}: {};\n", comment(&row.description), row.name, block(&members));
    }
    let codes = catalog.modules.iter().flat_map(|module| &module.codes);
    let codes: String = codes
        .map(|code| format!("{}{}: {},\n", comment(&code.description), code.name, code.number))
        .collect();
    let parts = [
        format!("// Generated from the Rust contracts by `{COMMAND}`."),
        format!("/** The version of the wire. */\nexport const PROTOCOL = {};", dshd_protocol::PROTOCOL),
        format!("/** What kind of error it is. */\nexport const Code = {} as const;", block(&codes)),
        format!("export const IDEMPOTENT: ReadonlySet<string> = new Set([\n{}\n]);", indent(&idempotent)),
        format!("export const MODES: ReadonlyMap<string, Mode> = new Map([\n{}\n]);", indent(&modes)),
        format!("export interface Methods {}", block(&methods)),
        format!("export interface Events {}", block(&events)),
        format!("export interface Points {}", block(&points)),
    ];
    let types = catalog.types.iter().filter_map(|it| declaration(catalog, it, "export "));
    parts.into_iter().chain(types).collect::<Vec<_>>().join("\n\n") + "\n"
}

pub fn declaration(catalog: &Catalog, it: &Type, prefix: &str) -> Option<String> {
    let (name, comment) = (it.name.as_ref()?, comment(&description_of(&it.schema)));
    let body = match it.schema["oneOf"].as_array().or(it.schema["anyOf"].as_array()) {
        Some(variants) if it.schema.get("properties").is_none() => {
            let line = |variant| {
                format!("{}| {}\n", self::comment(&description_of(variant)), notation(catalog, variant))
            };
            format!("\n{}", indent(&variants.iter().map(line).collect::<String>()))
        }
        _ => format!(" {}", notation(catalog, &it.schema)),
    };
    Some(format!("{comment}{prefix}type {name} ={body};"))
}

/// A handler that has nothing to say returns nothing.
pub fn output(catalog: &Catalog, row: &Row) -> String {
    match notation(catalog, &row.output) {
        nothing if nothing == "null" => "void".into(),
        optional if matches!(row.kind, Kind::Event(_)) && optional.ends_with("| null") => {
            optional + " | void"
        }
        other => other,
    }
}

pub fn notation(catalog: &Catalog, schema: &Value) -> String {
    let mut parts = Vec::new();
    if let Some(it) = catalog.referred(schema) {
        parts.push(it.name.clone().unwrap_or_else(|| notation(catalog, &it.schema)));
    }
    let variants = schema["oneOf"].as_array().or(schema["anyOf"].as_array());
    if let Some(values) =
        schema["enum"].as_array().cloned().or(schema.get("const").map(|value| vec![value.clone()]))
    {
        parts.push(union(values.iter().map(Value::to_string)));
    } else if let Some(kinds) =
        schema.get("type").filter(|_| schema.get("properties").is_some() || variants.is_none())
    {
        let kinds = kinds.as_array().cloned().unwrap_or_else(|| vec![kinds.clone()]);
        parts.push(union(kinds.iter().map(|kind| of_kind(catalog, kind.as_str().unwrap(), schema))));
    }
    parts.extend(variants.map(|variants| union(variants.iter().map(|variant| notation(catalog, variant)))));
    match &parts[..] {
        [] => "unknown".into(),
        [only] => only.clone(),
        _ => parts.iter().map(|part| grouped(part)).collect::<Vec<_>>().join(" & "),
    }
}

fn of_kind(catalog: &Catalog, kind: &str, schema: &Value) -> String {
    match (kind, schema["prefixItems"].as_array()) {
        ("integer", _) => "number".into(),
        ("array", Some(items)) => {
            format!("[{}]", items.iter().map(|item| notation(catalog, item)).collect::<Vec<_>>().join(", "))
        }
        ("array", None) => grouped(&notation(catalog, &schema["items"])) + "[]",
        ("object", _) => object(catalog, schema),
        _ => kind.into(),
    }
}

fn object(catalog: &Catalog, schema: &Value) -> String {
    let mut members = Vec::new();
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let required = schema["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
        let of = notation(catalog, field);
        // An option is left out, unless its default says that it is written as null.
        let of =
            if required || field.get("default").is_some() { &of } else { of.trim_end_matches(" | null") };
        let name = if name.chars().all(|c| c.is_alphanumeric() || c == '_') {
            name.clone()
        } else {
            format!("{name:?}")
        };
        members.push(format!(
            "{}{name}{}: {of}",
            comment(&description_of(field)),
            if required { "" } else { "?" }
        ));
    }
    if let Some(rest) = schema.get("additionalProperties").filter(|rest| **rest != false) {
        members.push(format!("[key: string]: {}", notation(catalog, rest)));
    }
    match members.join("; ") {
        line if line.is_empty() => "object".into(),
        line if line.len() < 70 && !line.contains('\n') => format!("{{ {line} }}"),
        _ => block(&(members.join(";\n") + ";")),
    }
}

fn union(members: impl Iterator<Item = String>) -> String {
    members.collect::<Vec<_>>().join(" | ")
}

fn grouped(notation: &str) -> String {
    if notation.contains(" | ") || notation.contains(" & ") {
        format!("({notation})")
    } else {
        notation.into()
    }
}

fn comment(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("/** {text} */\n") }
}

fn block(members: &str) -> String {
    format!("{{\n{}\n}}", indent(members))
}

fn indent(text: &str) -> String {
    text.lines().map(|line| format!("  {line}")).collect::<Vec<_>>().join("\n")
}
