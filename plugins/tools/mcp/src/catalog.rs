//! What a server has, and the tools and commands that stand for it.

use std::rc::Rc;

use dshd_sdk::{
    Cx, Declare,
    api::{
        commands::Command,
        tools::{Tool, ToolKind},
    },
    wire,
};

use crate::{Mcp, configured::Configured};

/// The longest name of a tool that providers take.
const NAME_BYTES: usize = 64;

/// Ends a text that is longer than `description_chars`.
pub const CUT: &str = " [The rest is left out.]";

#[wire]
#[derive(Default)]
pub struct Catalog {
    pub instructions: Option<String>,
    pub tools: Vec<ServerTool>,
    pub prompts: Vec<Prompt>,
    pub resources: bool,
    /// The parts that are left out or changed, each with the cause.
    pub faults: Vec<String>,
}

#[wire]
pub struct ServerTool {
    pub name: String,
    pub contract: Tool,
    /// A second call with the same arguments has no further effect.
    pub is_idempotent: bool,
    /// The user approves each call.
    pub asks: bool,
}

#[wire]
pub struct Prompt {
    pub name: String,
    pub description: String,
    /// Each with whether it is required.
    pub arguments: Vec<(String, bool)>,
}

#[wire]
struct NoArguments {}

#[wire]
struct Address {
    uri: String,
}

impl Catalog {
    /// Adds what this one lacks.
    pub fn merge(mut self, other: Self) -> Self {
        let tools = other.tools.into_iter().filter(|new| self.tools.iter().all(|it| it.name != new.name));
        self.tools.extend(tools.collect::<Vec<_>>());
        let prompts =
            other.prompts.into_iter().filter(|new| self.prompts.iter().all(|it| it.name != new.name));
        self.prompts.extend(prompts.collect::<Vec<_>>());
        self.resources |= other.resources;
        self
    }

    /// What the user is told of the texts that the model gets only in part. It follows the server's name.
    pub fn cuts(&self) -> Option<String> {
        let tools = self.tools.iter().filter(|tool| tool.contract.description.ends_with(CUT));
        let instructions = self.instructions.iter().filter(|text| text.ends_with(CUT));
        let cut: Vec<_> = instructions
            .map(|_| "its instructions".to_owned())
            .chain(tools.map(|tool| format!("`{}`", tool.name)))
            .collect();
        let names = cut.join(", ");
        (!cut.is_empty())
            .then(|| format!("has texts over `description_chars`, which the model gets cut: {names}"))
    }

    pub fn declare(&self, server: &Rc<Configured>, declare: &mut Declare<Mcp>) {
        let full = |name: &str| full_name(&server.name, name);
        let category = format!("mcp:{}", server.name);
        for tool in &self.tools {
            let (server, own) = (server.clone(), tool.name.clone());
            declare.contribute(&full(&tool.name), tool.contract.clone(), async move |_, cx, call| {
                server.for_call(&cx).await?.call(&cx, &own, call).await
            });
        }
        for prompt in &self.prompts {
            let command = Command {
                description: prompt.description.clone(),
                usage: Some(prompt.usage()).filter(|usage| !usage.is_empty()),
                ..Command::default()
            };
            let (server, own) = (server.clone(), prompt.clone());
            declare.contribute(&full(&prompt.name), command, async move |_, cx, line| {
                server.for_call(&cx).await?.prompt(&cx, &own, line).await
            });
        }
        let is_free = |name: &str| {
            self.resources && server.shows(name) && self.tools.iter().all(|tool| tool.name != name)
        };
        if is_free("list_resources") {
            let server = server.clone();
            let list =
                async move |_, cx: Cx, _: NoArguments| server.for_call(&cx).await?.list_resources(&cx).await;
            let tool = declare.tool(
                &full("list_resources"),
                "List this server's resources and URI templates.",
                list,
            );
            tool.read_only().category(&category).timeout_ms(0);
        }
        if is_free("read_resource") {
            let server = server.clone();
            let read = async move |_, cx: Cx, Address { uri }| {
                server.for_call(&cx).await?.read_resource(&cx, uri).await
            };
            let tool = declare.tool(&full("read_resource"), "Read one of this server's resources.", read);
            tool.kind(ToolKind::Read).heading(&["uri"]).read_only().category(&category).timeout_ms(0);
        }
    }
}

impl Prompt {
    pub fn usage(&self) -> String {
        let word = |(name, required): &(String, bool)| match required {
            true => name.to_uppercase(),
            false => format!("[{}]", name.to_uppercase()),
        };
        self.arguments.iter().map(word).collect::<Vec<_>>().join(" ")
    }
}

/// `mcp__SERVER__NAME`. One that had to be altered ends in a hash, so that two never become one.
pub fn full_name(server: &str, name: &str) -> String {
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
}
