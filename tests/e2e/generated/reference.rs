//! `docs/reference/api.md`.

use std::fs;

use dshd_sdk::manifest::Manifest;
use serde_json::{Value, json};

use super::{
    COMMAND,
    catalog::{Catalog, Kind, Module, Row, description_of},
    typescript::{declaration, notation, output},
};
use crate::support::{Dshd, REPOSITORY};

pub fn page(catalog: &Catalog) -> String {
    let links: Vec<_> = catalog.modules.iter().map(|module| format!("[{0}](#{0})", module.name)).collect();
    let mut page = format!(
        "# Reference\n\n\
         The methods, events, points and error codes of the kernel and the built-in plugins, and the config of\n\
         those plugins. Shapes are written as TypeScript, with the names that the SDK exports under `api`.\n\
         An *idempotent* method is safe to repeat, and the SDKs repeat it when its callee is interrupted.\n\n\
         This page is generated from the code by `{COMMAND}`.\n\n\
         Contracts: {}. Config: [built-in plugins](#built-in-plugins).\n",
        links.join(", ")
    );
    page.extend(catalog.modules.iter().map(|module| section(catalog, module)));
    page += "\n## Built-in plugins\n\nThe keys go under `[plugins.ID.config]`.\n";
    page.extend(manifests().iter().map(|manifest| plugin(catalog, manifest)));
    page
}

fn section(catalog: &Catalog, module: &Module) -> String {
    let mut text = format!("\n## {}\n", module.name);
    text.extend(module.rows.iter().map(|row| contract(catalog, row)));
    if !module.codes.is_empty() {
        text +=
            &format!("\n### Error codes of {}\n\n| Code | Name | Meaning |\n|---|---|---|\n", module.name);
        text.extend(
            module
                .codes
                .iter()
                .map(|it| format!("| {} | `{}` | {} |\n", it.number, it.name, cell(&it.description))),
        );
    }
    let own = catalog.types.iter().filter(|it| it.module == module.name);
    let types: Vec<_> = own.filter_map(|it| declaration(catalog, it, "")).collect();
    if !types.is_empty() {
        text += &format!("\n### Types of {}\n\n```ts\n{}\n```\n", module.name, types.join("\n"));
    }
    text
}

fn contract(catalog: &Catalog, row: &Row) -> String {
    let subject = notation(catalog, &row.subject);
    let (kind, mut shapes) = match &row.kind {
        Kind::Method { idempotent: true } => ("Idempotent method".into(), format!("params: {subject}")),
        Kind::Method { idempotent: false } => ("Method".into(), format!("params: {subject}")),
        Kind::Event(mode) => {
            (format!("Event ({})", json!(mode).as_str().unwrap()), format!("payload: {subject}"))
        }
        Kind::Point { input } => {
            ("Point".to_owned(), format!("data: {subject}\ninput: {}", notation(catalog, input)))
        }
    };
    shapes.extend(Some(output(catalog, row)).filter(|it| it != "void").map(|it| format!("\nresult: {it}")));
    shapes.extend(row.progress.iter().map(|item| format!("\nstream: {}", notation(catalog, item))));
    let summary = format!("{kind}. {}", row.description);
    format!("\n### `{}`\n\n{}\n\n```ts\n{shapes}\n```\n", row.name, summary.trim_end())
}

fn manifests() -> Vec<Manifest> {
    let table = fs::read_to_string(format!("{REPOSITORY}/cli/src/builtins.rs")).unwrap();
    let rows = table.lines().filter(|line| line.contains("Definition::of"));
    let mut names: Vec<_> = rows.filter_map(|row| row.split('"').nth(1)).collect();
    names.sort_unstable();
    let dshd = Dshd::new();
    names
        .iter()
        .map(|name| serde_json::from_value(dshd.run(["builtin", name, "--manifest"]).json()).unwrap())
        .collect()
}

fn plugin(catalog: &Catalog, manifest: &Manifest) -> String {
    let flags = [("seamless", manifest.seamless), ("exclusive", manifest.exclusive), ("lazy", manifest.lazy)];
    let mut lists = vec![
        ("Provides".to_owned(), manifest.provides.clone()),
        ("Injects".into(), manifest.inject.clone()),
        ("May call".into(), manifest.optional.clone()),
        ("Listens to".into(), manifest.listens.iter().map(|listener| listener.event.clone()).collect()),
    ];
    lists.extend(manifest.contributes.iter().map(|(point, items)| {
        (format!("Contributes to `{point}`:"), items.iter().map(|item| item.name.clone()).collect())
    }));
    lists.push((
        "Is".into(),
        flags.iter().filter(|(_, set)| *set).map(|(flag, _)| flag.to_string()).collect(),
    ));
    let mut text = format!("\n### Plugin `{}`\n\n", manifest.name);
    if !manifest.description.is_empty() {
        text += &format!("{}.\n", manifest.description.trim_end_matches('.'));
    }
    for (label, names) in lists.iter().filter(|(_, names)| !names.is_empty()) {
        text += &format!("{label} `{}`.\n", names.join("`, `"));
    }
    let keys = manifest.config.as_ref().map(|schema| keys(catalog, "", schema)).unwrap_or_default();
    if !keys.is_empty() {
        text += &format!("\n| Key | Type | Default | Meaning |\n|---|---|---|---|\n{keys}");
    }
    text
}

/// The rows for a table's keys, and for those of the tables within it.
fn keys(catalog: &Catalog, prefix: &str, schema: &Value) -> String {
    let mut rows = String::new();
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let key = format!("{prefix}{name}");
        let inner = [(field, "."), (&field["additionalProperties"], ".NAME."), (&field["items"], "[].")];
        let inner: String =
            inner.iter().map(|(table, joint)| keys(catalog, &format!("{key}{joint}"), table)).collect();
        let kind = match notation(catalog, field) {
            kind if inner.is_empty() && !kind.contains('\n') => {
                format!("`{}`", kind.trim_end_matches(" | null"))
            }
            _ => "table".into(),
        };
        let default = field.get("default").filter(|it| inner.is_empty() && !it.is_null());
        let default = default.map(|value| format!("`{value}`")).unwrap_or_default();
        rows += &format!(
            "| `{key}` | {} | {} | {} |\n{inner}",
            cell(&kind),
            cell(&default),
            cell(&description_of(field))
        );
    }
    rows
}

fn cell(text: &str) -> String {
    text.replace('|', "\\|")
}
