//! Asking a server what it has. A list that fails, or an item that is malformed, costs that part alone.

use std::{collections::HashSet, time::Duration};

use dshd_mcp_config::Launch;
use dshd_sdk::{
    Cx,
    api::tools::{Tool, ToolKind, ToolTraits},
};
use indexmap::IndexMap;
use rmcp::{
    ServiceError,
    model::{ServerJsonRpcMessage, ServerResult},
};
use serde_json::{Value, from_value, json};
use tokio::time::timeout;
use wildmatch::WildMatch;

use crate::{
    catalog::{CUT, Catalog, Prompt, ServerTool},
    session::Session,
    transport::explain,
};

const MAX_PAGES: usize = 1000;

/// How long the tools wait for the list of prompts.
const PROMPTS_WAIT: Duration = Duration::from_secs(5);

/// The key of `_meta` under which [`for_library`] keeps the tools as the server listed them.
const AS_LISTED: &str = "dshd/tools";

#[derive(Default)]
pub struct Listed {
    pub items: Vec<Value>,
    /// For how long it is fresh, if the server says so.
    ttl: Option<Duration>,
    /// The tools that the protocol's library has refused for their `x-mcp-header`.
    refused: HashSet<String>,
}

/// All the pages of a list.
pub async fn pages(
    session: &Session,
    cx: Option<&Cx>,
    method: &str,
    key: &str,
) -> Result<Listed, ServiceError> {
    let (mut listed, mut params, mut cursors) = (Listed::default(), json!({}), HashSet::new());
    for _ in 0..MAX_PAGES {
        let page = session.request(cx, method, params).await?;
        let (kept, all) = (&page[key], page["_meta"].get(AS_LISTED));
        let items = match all.unwrap_or(kept) {
            Value::Array(items) => items.as_slice(),
            Value::Null => &[],
            _ => return Err(ServiceError::UnexpectedResponse),
        };
        if all.is_some() {
            let kept: HashSet<_> = kept.as_array().into_iter().flatten().filter_map(name_of).collect();
            listed
                .refused
                .extend(items.iter().filter_map(name_of).filter(|it| !kept.contains(it)).map(Into::into));
        }
        listed.items.extend_from_slice(items);
        let ttl = page["ttlMs"].as_f64().map(|ms| Duration::from_millis(ms as u64));
        listed.ttl = listed.ttl.into_iter().chain(ttl).min();
        // Some servers give the last page a cursor that leads back.
        match page["nextCursor"].as_str().filter(|cursor| cursors.insert((*cursor).to_owned())) {
            Some(cursor) => params = json!({"cursor": cursor}),
            None => return Ok(listed),
        }
    }
    Err(ServiceError::ListPaginationExceeded { max_pages: MAX_PAGES })
}

/// The library learns from each list of tools which arguments go in HTTP headers, but only if it can read
/// every tool. So it gets the names and schemas alone.
pub fn for_library(mut message: ServerJsonRpcMessage) -> ServerJsonRpcMessage {
    if let ServerJsonRpcMessage::Response(response) = &mut message
        && matches!(response.result, ServerResult::ListToolsResult(_) | ServerResult::CustomResult(_))
        && let page = json!(response.result)
        && let Some(tools) = page["tools"].as_array()
    {
        let plain = |tool| {
            let name = name_of(tool)?;
            Some(
                json!({"name": name, "inputSchema": tool["inputSchema"].as_object().cloned().unwrap_or_default()}),
            )
        };
        let page = json!({
            "tools": tools.iter().filter_map(plain).collect::<Vec<_>>(),
            "nextCursor": page["nextCursor"].as_str(),
            "ttlMs": page["ttlMs"].as_f64().map(|ms| ms as u64),
            "_meta": {AS_LISTED: tools},
        });
        if let Ok(page) = from_value(page) {
            response.result = ServerResult::ListToolsResult(page);
        }
    }
    message
}

/// Whether a server's config lets it offer this tool.
pub fn shows(launch: &Launch, tool: &str) -> bool {
    launch.only_tools.as_ref().is_none_or(|only| matches(only, tool)) && !matches(&launch.hidden_tools, tool)
}

fn matches(patterns: &[String], tool: &str) -> bool {
    patterns.iter().any(|pattern| WildMatch::new_case_insensitive(pattern).matches(tool))
}

fn name_of(item: &Value) -> Option<&str> {
    item["name"].as_str().filter(|name| !name.is_empty())
}

pub struct Reader<'a> {
    pub name: &'a str,
    pub launch: &'a Launch,
    /// Where a description is cut.
    pub chars: usize,
}

impl Reader<'_> {
    /// Also gives for how long it is fresh. A part whose list fails stays as it was `before`, and is stale.
    pub async fn catalog(
        &self,
        session: &Session,
        before: Catalog,
    ) -> Result<(Catalog, Option<Duration>), ServiceError> {
        let Some(info) = session.peer.peer_info() else { return Ok(Default::default()) };
        let has = &info.capabilities;
        let instructions = Some(self.cut(info.instructions.as_deref())).filter(|text| !text.is_empty());
        let mut catalog = Catalog { instructions, resources: has.resources.is_some(), ..Catalog::default() };
        let (faults, mut ttls) = (&mut catalog.faults, Vec::new());
        let cause = |error: &ServiceError| explain(error, self.launch.url.as_deref().unwrap_or_default());
        if has.tools.is_some() {
            match pages(session, None, "tools/list", "tools").await {
                Ok(listed) => {
                    ttls.extend(listed.ttl);
                    catalog.tools = self.tools(&listed, faults);
                }
                Err(error @ (ServiceError::McpError(_) | ServiceError::UnexpectedResponse))
                    if has.prompts.is_some() || has.resources.is_some() =>
                {
                    faults.push(format!("its list of tools failed: {}", cause(&error)));
                    ttls.push(Duration::ZERO);
                    catalog.tools = before.tools;
                }
                Err(error) => return Err(error),
            }
        }
        if has.prompts.is_some() {
            let listed = timeout(PROMPTS_WAIT, pages(session, None, "prompts/list", "prompts")).await;
            catalog.prompts = before.prompts;
            match listed {
                Ok(Ok(listed)) => {
                    ttls.extend(listed.ttl);
                    let prompts = by_name(&listed.items, "prompt", faults);
                    catalog.prompts = prompts.into_iter().map(|(name, it)| self.prompt(name, it)).collect();
                }
                Ok(Err(error)) => faults.push(format!("its list of prompts failed: {}", cause(&error))),
                Err(_) => faults.push(format!("its list of prompts did not come in {PROMPTS_WAIT:?}")),
            }
        }
        Ok((catalog, ttls.into_iter().min()))
    }

    fn tools(&self, listed: &Listed, faults: &mut Vec<String>) -> Vec<ServerTool> {
        let mut tools = Vec::new();
        for (name, tool) in by_name(&listed.items, "tool", faults) {
            let mut fault = |what: &str| faults.push(format!("the tool `{name}` {what}"));
            match &tool["inputSchema"] {
                _ if !shows(self.launch, name) => {}
                _ if listed.refused.contains(name) => {
                    fault("is left out: an `x-mcp-header` of it is not valid")
                }
                Value::Object(_) => tools.push(self.tool(name, tool)),
                Value::Null => {
                    fault("has no `inputSchema`, so it is offered with no arguments");
                    tools.push(self.tool(name, tool));
                }
                _ => fault("is left out: its `inputSchema` is not an object"),
            }
        }
        tools
    }

    fn tool(&self, name: &str, tool: &Value) -> ServerTool {
        let (hints, meta) = (&tool["annotations"], &tool["_meta"]);
        // Providers refuse a whole request for one schema that lacks these.
        let mut input = tool["inputSchema"].clone();
        input["type"] = json!("object");
        if input["properties"].is_null() {
            input["properties"] = json!({});
        }
        let is_always_shown = meta["anthropic/alwaysLoad"].as_bool().or(self.launch.always_load)
            == Some(true)
            && self.launch.always_load != Some(false);
        let contract = Tool {
            description: self.cut(tool["description"].as_str()),
            category: (!is_always_shown).then(|| format!("mcp:{}", self.name)),
            input: Some(input),
            output: Some(tool["outputSchema"].clone()).filter(Value::is_object),
            traits: kind(hints).map(ToolTraits::new).unwrap_or_default(),
            read_only: hints["readOnlyHint"] == true,
            timeout_ms: Some(0),
            ..Tool::default()
        };
        let asks = meta["anthropic/requiresUserInteraction"] == true || matches(&self.launch.ask_tools, name);
        ServerTool { name: name.to_owned(), contract, is_idempotent: hints["idempotentHint"] == true, asks }
    }

    fn prompt(&self, name: &str, prompt: &Value) -> Prompt {
        let argument = |it: &Value| Some((name_of(it)?.to_owned(), it["required"] == true));
        Prompt {
            name: name.to_owned(),
            description: self.cut(prompt["description"].as_str()),
            arguments: prompt["arguments"].as_array().into_iter().flatten().filter_map(argument).collect(),
        }
    }

    fn cut(&self, text: Option<&str>) -> String {
        let text = text.unwrap_or_default().trim();
        text.char_indices()
            .nth(self.chars)
            .map_or_else(|| text.to_owned(), |(end, _)| text[..end].to_owned() + CUT)
    }
}

fn by_name<'a>(items: &'a [Value], what: &str, faults: &mut Vec<String>) -> IndexMap<&'a str, &'a Value> {
    let mut named = IndexMap::new();
    for (at, item) in items.iter().enumerate() {
        match name_of(item) {
            None => faults.push(format!("{what} number {} is left out: it has no name", at + 1)),
            Some(name) if *named.entry(name).or_insert(item) != item => {
                faults.push(format!("a second {what} `{name}` is left out"));
            }
            Some(_) => {}
        }
    }
    named
}

/// MCP's defaults for these hints assume the worst, so only the hints that a server states count.
fn kind(hints: &Value) -> Option<ToolKind> {
    match ["readOnlyHint", "openWorldHint", "destructiveHint"].map(|hint| hints[hint].as_bool()) {
        [Some(true), Some(true), _] => Some(ToolKind::Fetch),
        [Some(true), _, _] => Some(ToolKind::Read),
        [_, _, Some(_)] => Some(ToolKind::Edit),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(launch: Value, tools: Value) -> (Vec<ServerTool>, Vec<String>) {
        let (launch, mut faults) = (from_value(launch).unwrap(), Vec::new());
        let listed = Listed { items: from_value(tools).unwrap(), ..Listed::default() };
        (Reader { name: "s", launch: &launch, chars: 100 }.tools(&listed, &mut faults), faults)
    }

    #[test]
    fn a_malformed_tool_is_named_and_costs_no_other() {
        let good = json!({"name": "good", "inputSchema": {}, "annotations": "odd", "description": 7});
        let (bare, text) = (json!({"name": "bare"}), json!({"name": "text", "inputSchema": "{}"}));
        let (tools, faults) = read(json!({}), json!([good, 7, bare, text, good, {"name": "good"}]));
        assert_eq!(Vec::from_iter(tools.iter().map(|tool| &tool.name)), ["good", "bare"]);
        let expected =
            ["tool number 2 is left out", "a second tool `good`", "`bare` has no", "`text` is left out"];
        assert_eq!(faults.len(), expected.len(), "{faults:?}");
        faults.iter().zip(expected).for_each(|(fault, part)| assert!(fault.contains(part), "{fault}"));
    }

    #[test]
    fn the_config_and_the_server_say_which_tools_are_shown_and_which_ask() {
        let marked = json!({"anthropic/requiresUserInteraction": true, "anthropic/alwaysLoad": true});
        let tools = json!([{"name": "get_a"}, {"name": "get_b"}, {"name": "put", "_meta": marked}]);
        // Each with whether it asks, and whether it is kept out of the index.
        for (launch, expected) in [
            (json!({"only_tools": ["GET_*"], "hidden_tools": ["get_b"]}), json!([["get_a", false, false]])),
            (
                json!({"only_tools": ["get_a"], "ask_tools": ["*"], "always_load": true}),
                json!([["get_a", true, true]]),
            ),
            (json!({"hidden_tools": ["get*"]}), json!([["put", true, true]])),
            (json!({"only_tools": []}), json!([])),
        ] {
            let (tools, _) = read(launch.clone(), tools.clone());
            let seen =
                tools.iter().map(|tool| json!([tool.name, tool.asks, tool.contract.category.is_none()]));
            assert_eq!(Value::from_iter(seen), expected, "{launch}");
        }
    }

    #[test]
    fn a_kind_follows_from_the_hints_that_are_stated() {
        for (hints, expected) in [
            (json!({}), None),
            (json!({"readOnlyHint": false, "openWorldHint": true}), None),
            (json!({"readOnlyHint": true, "destructiveHint": true}), Some(ToolKind::Read)),
            (json!({"readOnlyHint": true, "openWorldHint": true}), Some(ToolKind::Fetch)),
            (json!({"destructiveHint": false}), Some(ToolKind::Edit)),
        ] {
            assert_eq!(kind(&hints), expected, "{hints}");
        }
    }
}
