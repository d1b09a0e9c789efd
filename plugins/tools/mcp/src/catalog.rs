//! What a server has, and the tools and commands that stand for it.

use std::rc::Rc;

use dshd_sdk::{
    Code, Cx, Declare, Error, Result, Shown,
    api::{
        commands::{Command, CommandLine, CommandOutcome},
        content::text_of,
        log::Permission,
        scope::AnyScope,
        tools::{Invocation, Output, Tool, ToolKind, ToolTraits},
    },
    wire,
};
use rmcp::{
    Peer, RoleClient, ServiceError,
    model::{PromptArgument, ToolAnnotations},
};
use serde_json::{Map, Value, from_value, json, to_value};

use crate::{Mcp, content, server::Server};

/// The longest name of a tool that providers take.
const NAME_BYTES: usize = 64;

/// Ends a text that is longer than `description_chars`.
const CUT: &str = " [The rest is left out.]";

#[wire]
#[derive(Default)]
pub struct Catalog {
    pub instructions: Option<String>,
    pub tools: Vec<(String, Tool)>,
    pub prompts: Vec<Prompt>,
    resources: bool,
}

#[wire]
pub struct Prompt {
    name: String,
    description: String,
    /// Each with whether it is required.
    arguments: Vec<(String, bool)>,
}

#[wire]
struct NoArguments {}

#[wire]
struct Address {
    uri: String,
}

impl Catalog {
    pub async fn of(peer: &Peer<RoleClient>, chars: usize) -> Result<Self, ServiceError> {
        let Some(info) = peer.peer_info() else { return Ok(Self::default()) };
        let cut = |text: Option<&str>| {
            let text = text.unwrap_or_default().trim();
            text.char_indices()
                .nth(chars)
                .map_or_else(|| text.to_owned(), |(end, _)| text[..end].to_owned() + CUT)
        };
        let has = &info.capabilities;
        let tools = if has.tools.is_some() { peer.list_all_tools().await? } else { Vec::new() };
        let prompts = if has.prompts.is_some() { peer.list_all_prompts().await? } else { Vec::new() };
        let tools = tools.into_iter().map(|tool| {
            // Providers refuse a whole request for one schema that lacks these.
            let mut input = Value::from(Map::clone(&tool.input_schema));
            input["type"] = json!("object");
            if input["properties"].is_null() {
                input["properties"] = json!({});
            }
            let contract = Tool {
                description: cut(tool.description.as_deref()),
                input: Some(input),
                output: tool.output_schema.map(|schema| Map::clone(&schema).into()),
                traits: tool.annotations.as_ref().and_then(kind).map(ToolTraits::new).unwrap_or_default(),
                read_only: tool.annotations.is_some_and(|hints| hints.read_only_hint == Some(true)),
                timeout_ms: Some(0),
                ..Tool::default()
            };
            (tool.name.into_owned(), contract)
        });
        let argument = |it: PromptArgument| (it.name, it.required == Some(true));
        let prompts = prompts.into_iter().map(|prompt| Prompt {
            name: prompt.name,
            description: cut(prompt.description.as_deref()),
            arguments: prompt.arguments.into_iter().flatten().map(argument).collect(),
        });
        let instructions = Some(cut(info.instructions.as_deref())).filter(|text| !text.is_empty());
        let (tools, prompts) = (tools.collect(), prompts.collect());
        Ok(Self { instructions, tools, prompts, resources: has.resources.is_some() })
    }

    /// What the user is told of the texts that the model gets only in part. It follows the server's name.
    pub fn cuts(&self) -> Option<String> {
        let tools = self.tools.iter().filter(|(_, tool)| tool.description.ends_with(CUT));
        let instructions = self.instructions.iter().filter(|text| text.ends_with(CUT));
        let cut: Vec<_> = instructions
            .map(|_| "its instructions".to_owned())
            .chain(tools.map(|(name, _)| format!("`{name}`")))
            .collect();
        let names = cut.join(", ");
        (!cut.is_empty())
            .then(|| format!("has texts over `description_chars`, which the model gets cut: {names}"))
    }

    pub fn declare(&self, server: &Rc<Server>, declare: &mut Declare<Mcp>) {
        let full = |name: &str| full_name(&server.name, name);
        let category = format!("mcp:{}", server.name);
        for (name, tool) in &self.tools {
            let (server, own, read_only) = (server.clone(), name.clone(), tool.read_only);
            let tool = Tool { category: Some(category.clone()), ..tool.clone() };
            declare.contribute(&full(name), tool, async move |_, cx, call| {
                server.call(&cx, &own, read_only, call).await
            });
        }
        for prompt in &self.prompts {
            let command = Command {
                description: prompt.description.clone(),
                usage: Some(prompt.usage()).filter(|usage| !usage.is_empty()),
            };
            let (server, own) = (server.clone(), prompt.clone());
            declare.contribute(&full(&prompt.name), command, async move |_, _, line| {
                server.prompt(&own, line).await
            });
        }
        let is_free = |name: &str| self.resources && self.tools.iter().all(|(own, _)| own != name);
        if is_free("list_resources") {
            let server = server.clone();
            let list = async move |_, _, _: NoArguments| server.list_resources().await;
            let tool = declare.tool(
                &full("list_resources"),
                "List this server's resources and URI templates.",
                list,
            );
            tool.read_only().category(&category).timeout_ms(0);
        }
        if is_free("read_resource") {
            let server = server.clone();
            let read = async move |_, cx, Address { uri }| server.read_resource(&cx, uri).await;
            let tool = declare.tool(&full("read_resource"), "Read one of this server's resources.", read);
            tool.kind(ToolKind::Read).heading(&["uri"]).read_only().category(&category).timeout_ms(0);
        }
    }
}

/// MCP's defaults for these hints assume the worst, so only the hints that a server states count.
fn kind(hints: &ToolAnnotations) -> Option<ToolKind> {
    match (hints.read_only_hint, hints.open_world_hint, hints.destructive_hint) {
        (Some(true), Some(true), _) => Some(ToolKind::Fetch),
        (Some(true), _, _) => Some(ToolKind::Read),
        (_, _, Some(_)) => Some(ToolKind::Edit),
        _ => None,
    }
}

impl Prompt {
    fn usage(&self) -> String {
        let word = |(name, required): &(String, bool)| match required {
            true => name.to_uppercase(),
            false => format!("[{}]", name.to_uppercase()),
        };
        self.arguments.iter().map(word).collect::<Vec<_>>().join(" ")
    }
}

impl Server {
    async fn call(&self, cx: &Cx, name: &str, read_only: bool, call: Invocation) -> Result<Output> {
        // The server may be outside the sandbox, so only its own hint says whether the tool writes.
        if !read_only && cx.scope_data::<AnyScope>().await?.permission == Some(Permission::ReadOnly) {
            let message =
                format!("the session is read-only, and `{}` does not say that `{name}` is", self.name);
            return Err(Error::new(Code::FORBIDDEN, message));
        }
        let params = from_value(json!({"name": name, "arguments": call.arguments}))?;
        let mut result = to_value(self.ask(async |peer| peer.call_tool(params).await).await?)?;
        let (content, is_whole) = content::blocks(cx, &result["content"]).await;
        let value = match result["structuredContent"].take() {
            Value::Null if call.whole && !is_whole && result["isError"] != true => {
                return Err(not_whole(name));
            }
            Value::Null => text_of(&content).into(),
            structured => structured,
        };
        let error = (result["isError"] == true).then_some(Code::FAILED);
        let content = Some(content).filter(|content| !content.is_empty());
        Ok(Output { value, content, detail: None, error })
    }

    /// Each argument takes a word, and the last takes the rest of the line.
    async fn prompt(&self, prompt: &Prompt, line: CommandLine) -> Result<CommandOutcome> {
        let (mut arguments, mut rest) = (Map::new(), line.arguments.as_str());
        for (at, (name, required)) in prompt.arguments.iter().enumerate() {
            let split = rest.split_once(char::is_whitespace).filter(|_| at + 1 < prompt.arguments.len());
            let (word, after) = split.unwrap_or((rest, ""));
            if !word.is_empty() {
                arguments.insert(name.clone(), word.into());
            } else if *required {
                return Err(Error::invalid(format!("usage: /{} {}", line.name, prompt.usage())));
            }
            rest = after.trim_start();
        }
        let params = from_value(json!({"name": prompt.name, "arguments": arguments}))?;
        let result = to_value(self.ask(async |peer| peer.get_prompt(params).await).await?)?;
        let messages = result["messages"].as_array().into_iter().flatten();
        let texts: Vec<_> = messages.map(|message| content::text(&message["content"])).collect();
        Ok(CommandOutcome { prompt: Some(texts.join("\n\n")), ..CommandOutcome::default() })
    }

    async fn list_resources(&self) -> Result<String> {
        let resources = to_value(self.ask(async |peer| peer.list_all_resources().await).await?)?;
        // Many servers that have resources do not know this request.
        let templates = to_value(self.ask(async |peer| peer.list_all_resource_templates().await).await.ok())?;
        let all = [&resources, &templates].into_iter().filter_map(Value::as_array).flatten();
        let lines: Vec<String> = all.map(content::link).collect();
        Ok(if lines.is_empty() { "There are none.".into() } else { lines.join("\n") })
    }

    async fn read_resource(&self, cx: &Cx, uri: String) -> Result<Shown<String>> {
        let params = from_value(json!({"uri": uri}))?;
        let result = to_value(self.ask(async |peer| peer.read_resource(params).await).await?)?;
        let (content, is_whole) = content::blocks(cx, &result["contents"]).await;
        if cx.wants_whole() && !is_whole {
            return Err(not_whole("read_resource"));
        }
        Ok(Shown { value: text_of(&content), content, detail: None, error: None })
    }
}

fn not_whole(tool: &str) -> Error {
    let message = format!("`{tool}` ran, but its result has binary content, which a program cannot get");
    Error::new(Code::LIMIT, message)
}

/// `mcp__SERVER__NAME`. One that had to be altered ends in a hash, so that two never become one.
fn full_name(server: &str, name: &str) -> String {
    let exact = format!("mcp__{server}__{name}");
    let plain: String =
        exact.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).collect();
    if plain == exact && plain.len() <= NAME_BYTES {
        return plain;
    }
    let hash = &blake3::hash(exact.as_bytes()).to_hex()[..8];
    format!("{}_{hash}", &plain[..plain.len().min(NAME_BYTES - hash.len() - 1)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_providers_would_refuse_is_made_plain_and_stays_distinct() {
        assert_eq!(full_name("s", "get-sum"), "mcp__s__get-sum");
        let long = "long".repeat(20);
        let names = ["a_b", "a.b", "a b", "一", &long, &format!("{long}er")].map(|name| full_name("s", name));
        for (at, name) in names.iter().enumerate() {
            let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            assert!(is_plain && name.len() <= 64 && !names[..at].contains(name), "{name}");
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
            assert_eq!(kind(&from_value(hints.clone()).unwrap()), expected, "{hints}");
        }
    }
}
