//! Fits a header to a server, before a format writes it.

use dshd_sdk::{
    Context, Error, Result,
    api::llm::{Endpoint, Header, ToolSchema},
};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{Format, effort, limit, schema};

/// The options that every adapter takes.
struct Options {
    strict_roles: bool,
    short_ids: bool,
    plain_schemas: bool,
    default_max_tokens: Option<u64>,
}

impl Options {
    /// These, and the format's own.
    fn parse<F: Format>(mut all: Map<String, Value>) -> Result<(Self, F::Options)> {
        let options = Self {
            strict_roles: take(&mut all, "strict_roles")?,
            short_ids: take(&mut all, "short_ids")?,
            plain_schemas: take(&mut all, "plain_schemas")?,
            default_max_tokens: take(&mut all, "default_max_tokens")?,
        };
        let own = serde_json::from_value(all.into()).map_err(|error| {
            let shared = "`strict_roles`, `short_ids`, `plain_schemas` and `default_max_tokens`";
            Error::failed(format!("{error}; every adapter also takes {shared}"))
        })?;
        Ok((options, own))
    }
}

fn take<T: DeserializeOwned + Default>(options: &mut Map<String, Value>, name: &str) -> Result<T> {
    let Some(value) = options.shift_remove(name) else { return Ok(T::default()) };
    serde_json::from_value(value).context(format_args!("`{name}`"))
}

/// What is changed in the messages, by an option or a repair.
#[derive(Clone, Copy)]
pub(crate) struct Rules {
    pub strict_roles: bool,
    pub short_ids: bool,
    pub without_reasoning: bool,
}

/// Gives the header the tools, the effort and the limit that the server takes.
pub(crate) fn prepare<F: Format>(
    header: &mut Header,
    model: &str,
    endpoint: &Endpoint,
) -> Result<(F, Rules)> {
    let (options, own) = Options::parse::<F>(endpoint.options.clone())
        .context(format_args!("`options` of the provider `{}`", endpoint.provider))?;
    let mut format = F::new(own, model);
    format.fit_to(endpoint);

    let cap = options.default_max_tokens.unwrap_or(F::DEFAULT_MAX_TOKENS);
    header.max_tokens =
        header.max_tokens.or(endpoint.max_tokens).or_else(|| limit::default_for(endpoint, cap));
    header.effort = match (header.effort.take().or_else(|| endpoint.effort.clone()), &endpoint.reasoning) {
        (Some(asked), Some(reasoning)) => effort::nearest(&asked, reasoning, model)?,
        (asked, _) => asked,
    };

    let repairs = header.repairs.clone().unwrap_or_default();
    header.tools.retain(|tool| !repairs.without_tools.contains(&tool.name));
    for tool in &mut header.tools {
        rewrite(tool, options.plain_schemas || repairs.plain_schemas);
    }
    let rules = Rules {
        strict_roles: options.strict_roles || repairs.strict_roles,
        // The servers that refuse an order of roles are mostly Mistral's, and no server refuses short ids.
        short_ids: options.short_ids || repairs.strict_roles,
        without_reasoning: repairs.without_reasoning,
    };
    Ok((format, rules))
}

fn rewrite(tool: &mut ToolSchema, plain: bool) {
    let mut input = if plain { schema::plain(&tool.input) } else { schema::portable(&tool.input) };
    // Some servers drop the description at the top of a schema, and it now names the choices of arguments.
    if input["description"] != tool.input["description"]
        && let Some(Value::String(note)) =
            input.as_object_mut().and_then(|top| top.shift_remove("description"))
    {
        tool.description = format!("{}\n\n{note}", tool.description).trim_start().to_owned();
    }
    tool.input = input;
}
