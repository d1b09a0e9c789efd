//! An entry's own config: its defaults, its `${scheme:key}` references, and its schema.

use std::path::Path;

use dshd_protocol::{Error, Result, did_you_mean, kernel::reference_at};
use jsonschema::error::ValidationErrorKind;
use serde_json::Value;

use super::{
    files::Watches,
    node::{Node, Origin},
};
use crate::kernel::{Part, Template};

/// The config that was written, laid over the schema's defaults.
pub fn with_defaults(schema: Option<&Value>, written: Option<&Node>, entry: &Origin) -> Node {
    let mut config = written.cloned().unwrap_or_else(|| Node::table(entry.clone()));
    schema.into_iter().for_each(|schema| fill(&mut config, schema));
    config
}

fn fill(table: &mut Node, schema: &Value) {
    for (key, schema) in schema["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .filter(|_| table.value.is_none())
        .collect::<Vec<_>>()
    {
        if let Some(default) = schema.get("default").filter(|default| !default.is_null()) {
            let mut merged = Node::of_json(default, &Origin::named("default"));
            table.children.get(key).into_iter().for_each(|written| merged.merge(written.clone()));
            table.children.insert(key.clone(), merged);
        }
        table.children.get_mut(key).into_iter().for_each(|child| fill(child, schema));
    }
}

/// Fills in `env` and `file`, and returns the strings that need other schemes. Beneath a key whose schema has
/// `x-fills-env`, `env` is left for the plugin, which knows each session's environment.
pub fn expand(
    schema: Option<&Value>,
    config: &Node,
    watches: &mut Watches,
) -> Result<(Value, Vec<Template>)> {
    let mut value = config.to_json();
    let mut strings = Vec::new();
    find_strings(&value, String::new(), &mut strings);
    let mut templates = Vec::new();
    for (pointer, text) in strings {
        let origin = &at(config, &pointer).origin;
        let top = pointer.split('/').nth(1).unwrap_or_default();
        let fills_env = schema.is_some_and(|schema| schema["properties"][top]["x-fills-env"] == true);
        let resolve = |part| match part {
            Part::Reference { scheme, key } if scheme == "env" && fills_env => {
                Ok(Part::Text(format!("${{env:{key}}}")))
            }
            Part::Reference { scheme, key } if scheme == "env" => {
                std::env::var(&key).map(Part::Text).map_err(|_| {
                    Error::failed(format!("{origin}: `{key}` is not set in the daemon's environment"))
                })
            }
            Part::Reference { scheme, key } if scheme == "file" => {
                file(origin, key.as_ref(), watches).map(Part::Text)
            }
            part => Ok(part),
        };
        let parts = split(&text).into_iter().map(resolve).collect::<Result<Vec<Part>>>()?;
        let known = parts.iter().map(|part| match part {
            Part::Text(text) => Some(text.as_str()),
            Part::Reference { .. } => None,
        });
        match (known.collect::<Option<String>>(), value.pointer_mut(&pointer)) {
            (Some(text), Some(place)) => *place = text.into(),
            _ => templates.push(Template { pointer, parts }),
        }
    }
    Ok((value, templates))
}

fn find_strings(value: &Value, pointer: String, found: &mut Vec<(String, String)>) {
    let mut enter = |key: &str, value| {
        find_strings(value, format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")), found)
    };
    match value {
        Value::Object(table) => table.iter().for_each(|(key, value)| enter(key, value)),
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(index, value)| enter(&index.to_string(), value))
        }
        Value::String(text) if text.contains("${") => found.push((pointer, text.clone())),
        _ => {}
    }
}

/// A reference that starts with `$${` stays text.
pub fn split(mut text: &str) -> Vec<Part> {
    let mut parts = Vec::new();
    while let Some((before, rest)) = text.split_once("${") {
        text = rest;
        match (reference_at(rest), before.strip_suffix('$')) {
            (None, _) => parts.push(Part::Text(format!("{before}${{"))),
            (Some(_), Some(before)) => parts.push(Part::Text(format!("{before}${{"))),
            (Some((scheme, key, after)), None) => {
                parts.extend([
                    Part::Text(before.to_owned()),
                    Part::Reference { scheme: scheme.into(), key: key.trim().into() },
                ]);
                text = after;
            }
        }
    }
    parts.push(Part::Text(text.to_owned()));
    parts
}

/// The text without the marks that an editor puts around it.
fn file(origin: &Origin, path: &Path, watches: &mut Watches) -> Result<String> {
    let path = origin.locate(path);
    let text = watches
        .read(&path)?
        .ok_or_else(|| Error::failed(format!("{origin}: there is no file {}", path.display())))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").trim_end_matches('\n').to_owned())
}

/// The message leaves the value out, as it may be a secret.
pub fn check(id: &str, schema: &Value, value: &Value, config: &Node, templates: &[Template]) -> Result<()> {
    let validator = jsonschema::validator_for(schema)
        .map_err(|error| Error::failed(format!("the config schema of `{id}` is not valid: {error}")))?;
    let is_final = |error: &jsonschema::ValidationError| {
        let is_type = matches!(error.kind(), ValidationErrorKind::Type { .. });
        is_type || !templates.iter().any(|template| template.pointer == error.instance_path().as_str())
    };
    let Some(error) = validator.iter_errors(value).find(is_final) else { return Ok(()) };
    let pointer = error.instance_path().as_str();
    let (node, key) = (at(config, pointer), format!("plugins.{id}.config{}", pointer.replace('/', ".")));
    Err(Error::failed(match error.kind() {
        ValidationErrorKind::AdditionalProperties { unexpected }
            if let Some(unknown) = unexpected.first() =>
        {
            let table =
                error.schema_path().as_str().rsplit_once('/').and_then(|(table, _)| schema.pointer(table));
            let known: Vec<&str> = table
                .and_then(|t| t["properties"].as_object())
                .into_iter()
                .flatten()
                .map(|(k, _)| k.as_str())
                .collect();
            let hint = match did_you_mean(unknown, &known) {
                hint if hint.is_empty() && !known.is_empty() => {
                    format!("; it takes `{}`", known.join("`, `"))
                }
                hint => hint,
            };
            format!("{}: `{key}` has no key `{unknown}`{hint}", node.nearest([unknown.as_str()]).origin)
        }
        _ => format!("{}: `{key}`: {}", node.origin, error.masked_with("the value")),
    }))
}

fn at<'a>(config: &'a Node, pointer: &str) -> &'a Node {
    let keys: Vec<String> =
        pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~")).collect();
    config.nearest(keys.iter().map(String::as_str))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(text: &str, expected: &str) {
        let show = |part| match part {
            Part::Text(text) => text,
            Part::Reference { scheme, key } => format!("<{scheme} {key}>"),
        };
        assert_eq!(split(text).into_iter().map(show).collect::<String>(), expected);
    }

    #[test]
    fn only_a_lower_case_scheme_makes_a_reference() {
        check("Bearer ${env:TOKEN}!", "Bearer <env TOKEN>!");
        check("${vault:a/b:c}${env: X }", "<vault a/b:c><env X>");
        check("echo ${HOME} ${X:-1} ${x:-1} $${HOME} ${env:", "echo ${HOME} ${X:-1} ${x:-1} $${HOME} ${env:");
        check("$${env:X}", "${env:X}");
    }
}
