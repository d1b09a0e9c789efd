//! Every contract with its schemas, and a name for each type that they share.

use std::{collections::HashSet, fs};

use dshd_protocol::{Contract, ContractKind, Meta, manifest::Mode};
use dshd_sdk::{Error, api, kernel, wire::schemars::SchemaGenerator};
use serde_json::Value;

use crate::support::REPOSITORY;

/// Of types with one Rust name, that of the earliest module keeps it, and the others get their
/// module's in front. These come first, so that a new module renames nothing of theirs.
const SENIOR: [&str; 6] = ["kernel", "tools", "llm", "sessions", "agents", "prompt"];

pub struct Catalog {
    pub modules: Vec<Module>,
    pub types: Vec<Type>,
}

pub struct Module {
    pub name: &'static str,
    pub rows: Vec<Row>,
    pub codes: Vec<ErrorCode>,
}

pub struct Row {
    pub name: &'static str,
    pub kind: Kind,
    pub description: String,
    pub subject: Value,
    pub output: Value,
    pub progress: Option<Value>,
}

pub enum Kind {
    Method { idempotent: bool },
    Event(Mode),
    Point { input: Value },
}

pub struct Type {
    /// What a `$ref` calls it.
    pub key: String,
    /// `None` for one that is only ever the subject of rows, and is written out in them.
    pub name: Option<String>,
    pub module: &'static str,
    pub schema: Value,
}

pub struct ErrorCode {
    pub name: String,
    pub number: i32,
    pub description: String,
}

impl Catalog {
    pub fn read() -> Self {
        let mut tables: Vec<_> =
            api::CONTRACTS.iter().copied().chain([("kernel", kernel::CONTRACTS)]).collect();
        tables.sort_by_key(|(name, _)| {
            (SENIOR.iter().position(|senior| senior == name).unwrap_or(usize::MAX), *name)
        });
        let (mut schemas, mut modules, mut types) =
            (SchemaGenerator::default(), Vec::new(), Vec::<Type>::new());
        let mut shared = HashSet::new();
        for (name, table) in tables {
            let rows: Vec<_> = table.iter().map(|contract| row(contract, &mut schemas)).collect();
            for row in &rows {
                let input = if let Kind::Point { input } = &row.kind { Some(input) } else { None };
                [Some(&row.output), row.progress.as_ref(), input]
                    .into_iter()
                    .flatten()
                    .for_each(|it| refs(it, &mut shared));
            }
            outside_rows(name, &mut schemas).iter().for_each(|schema| refs(schema, &mut shared));
            for (key, schema) in schemas.definitions() {
                if !types.iter().any(|known| known.key == *key) {
                    refs(schema, &mut shared);
                    types.push(Type { key: key.clone(), name: None, module: name, schema: schema.clone() });
                }
            }
            modules.push(Module { name, rows, codes: codes(name) });
        }
        let mut taken: HashSet<String> = ["Code", "Methods", "Events", "Points"].map(String::from).into();
        for it in types.iter_mut().filter(|it| shared.contains(&it.key)) {
            // schemars tells types of one name apart by a number.
            let plain = it.key.trim_end_matches(|c: char| c.is_ascii_digit());
            let qualified = format!("{}{}{plain}", it.module[..1].to_uppercase(), &it.module[1..]);
            it.name = [plain.to_owned(), qualified, it.key.clone()]
                .into_iter()
                .find(|name| taken.insert(name.clone()));
        }
        Self { modules, types }
    }

    pub fn referred(&self, schema: &Value) -> Option<&Type> {
        let key = key_of(schema)?;
        self.types.iter().find(|it| it.key == key)
    }
}

fn row(contract: &Contract, schemas: &mut SchemaGenerator) -> Row {
    let [subject, output, progress] =
        [contract.subject, contract.output, contract.progress].map(|of| of(schemas).to_value());
    let kind = match contract.kind {
        ContractKind::Method { idempotent } => Kind::Method { idempotent },
        ContractKind::Event(mode) => Kind::Event(mode),
        ContractKind::Point { input } => Kind::Point { input: input(schemas).into() },
    };
    let description =
        key_of(&subject).map(|key| description_of(&schemas.definitions()[key])).unwrap_or_default();
    let progress = (progress["type"] != "null").then_some(progress);
    Row { name: contract.name, kind, description, subject, output, progress }
}

/// The types that cross the wire as raw JSON, so that no row leads to them.
fn outside_rows(module: &str, schemas: &mut SchemaGenerator) -> Vec<Value> {
    match module {
        "kernel" => vec![schemas.subschema_for::<(Meta, Error)>().into()],
        "sessions" => vec![schemas.subschema_for::<api::log::Record>().into()],
        "agents" => vec![schemas.subschema_for::<api::agents::SessionData>().into()],
        _ => Vec::new(),
    }
}

/// Constants have no schema, so they are read from the source, with their doc comments.
fn codes(module: &str) -> Vec<ErrorCode> {
    let file = if module == "kernel" {
        "protocol/src/error.rs".into()
    } else {
        format!("plugins/api/src/{module}.rs")
    };
    let (mut codes, mut comment) = (Vec::new(), Vec::new());
    for line in fs::read_to_string(format!("{REPOSITORY}/{file}")).unwrap().lines().map(str::trim) {
        if let Some(text) = line.strip_prefix("/// ") {
            comment.push(text);
            continue;
        }
        if let Some((name, value)) = line.strip_prefix("pub const ").and_then(|rest| rest.split_once(": "))
            && let Some(number) = value.strip_prefix("Code = Code(").or(value.strip_prefix("Self = Self("))
        {
            let number = number.trim_end_matches(");").parse().unwrap();
            codes.push(ErrorCode { name: name.to_owned(), number, description: comment.join(" ") });
        }
        comment.clear();
    }
    codes
}

/// On one line, with rustdoc's links as their text.
pub fn description_of(schema: &Value) -> String {
    let words: Vec<_> = schema["description"].as_str().unwrap_or_default().split_whitespace().collect();
    let mut text = words.join(" ");
    while let Some((before, rest)) = text.split_once("](")
        && let Some(((before, label), (_, after))) = before.rsplit_once('[').zip(rest.split_once(')'))
    {
        text = format!("{before}{label}{after}");
    }
    text.replace("[`", "`").replace("`]", "`").replace("*/", "*\\/")
}

fn key_of(schema: &Value) -> Option<&str> {
    schema["$ref"].as_str()?.strip_prefix("#/$defs/")
}

fn refs(schema: &Value, found: &mut HashSet<String>) {
    found.extend(key_of(schema).map(str::to_owned));
    match schema {
        Value::Object(members) => members.values().for_each(|member| refs(member, found)),
        Value::Array(items) => items.iter().for_each(|item| refs(item, found)),
        _ => {}
    }
}
