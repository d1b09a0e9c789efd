//! Weighs the pieces of a request, and shares a total out among them. No provider counts by part.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
};

use dshd_sdk::{
    Json,
    api::{
        content::{Block, ToolCall, text_of},
        insight::{ContextItem, ContextKind, ContextPart, ContextUse},
        llm::ToolSchema,
        tools::CALL_TOOL,
    },
};
use serde_json::Value;

use crate::text::one_line;

/// About a token, in characters of ASCII. Any other character is about a token by itself.
const ASCII_CHARS: f64 = 3.5;

/// About what providers count for a screenshot.
const IMAGE_TOKENS: f64 = 1200.0;

const LARGEST: usize = 10;

/// How much of a text or an argument names it.
const LABEL_CHARS: usize = 120;

/// What `instructions` puts around each file.
const FILE_START: &str = "<instructions file=";
const FILE_END: &str = "\n</instructions>";

#[derive(Default)]
pub struct Pieces {
    all: Vec<Piece>,
    /// By the id of a call: its tool, and its label.
    calls: HashMap<String, (String, String)>,
}

struct Piece {
    kind: ContextKind,
    /// What it is added up with. It may be empty.
    group: String,
    label: String,
    weight: f64,
}

impl Pieces {
    pub fn add_section(&mut self, name: &str, text: &str) {
        match (name, name.strip_prefix("mcp__")) {
            (_, Some(server)) => {
                self.add(ContextKind::Mcp, server, format!("{server}: instructions"), weigh(text))
            }
            ("skills", _) => self.add(ContextKind::Skills, "", "the list of skills".into(), weigh(text)),
            ("instructions", _) if self.add_files(text) => {}
            _ => self.add(ContextKind::Prompt, name, format!("prompt: {name}"), weigh(text)),
        }
    }

    /// A message from a plugin.
    pub fn add_told(&mut self, plugin: &str, text: &str) {
        if !(plugin.ends_with("instructions") && self.add_files(text)) {
            self.add_text(ContextKind::Other, plugin, text);
        }
    }

    pub fn add_tool(&mut self, tool: &ToolSchema) {
        let server = tool.name.strip_prefix("mcp__").and_then(|rest| rest.split_once("__"));
        let (kind, group) =
            server.map_or((ContextKind::Tools, &*tool.name), |(server, _)| (ContextKind::Mcp, server));
        self.add(kind, group, format!("tool: {}", tool.name), weigh(Json::of(tool).text()));
    }

    pub fn add_text(&mut self, kind: ContextKind, group: &str, text: &str) {
        let speaker = match kind {
            ContextKind::User => "you",
            ContextKind::Replies => "reply",
            ContextKind::Reasoning => "reasoning",
            ContextKind::Summary => return self.add(kind, group, "the summary".into(), weigh(text)),
            _ => group,
        };
        self.add(kind, group, format!("{speaker}: {}", start_of(text)), weigh(text));
    }

    /// A model is sent no reasoning but its own.
    pub fn add_reply(&mut self, content: &[Block], is_own: bool) {
        for block in content {
            match block {
                Block::Text { text, .. } => self.add_text(ContextKind::Replies, "", text),
                Block::Reasoning { text, .. } if is_own => self.add_text(ContextKind::Reasoning, "", text),
                Block::ToolCall(call) => {
                    let (tool, label) = describe(call);
                    let weight = weigh(&call.name) + weigh(&call.arguments);
                    self.add(ContextKind::Calls, &tool, format!("call: {label}"), weight);
                    self.calls.insert(call.id.clone(), (tool, label));
                }
                Block::Reasoning { .. } | Block::Image(_) => {}
            }
        }
    }

    pub fn add_result(&mut self, call_id: &str, content: &[Block]) {
        let (tool, label) = self.calls.remove(call_id).unwrap_or_default();
        self.add_images(&label, content);
        self.add(ContextKind::Results, &tool, label, weigh(&text_of(content)));
    }

    pub fn add_images(&mut self, source: &str, content: &[Block]) {
        for _ in content.iter().filter(|block| matches!(block, Block::Image(_))) {
            self.add(ContextKind::Images, "", format!("image: {source}"), IMAGE_TOKENS);
        }
    }

    /// The parts add up to the total exactly. With none, the weights are the estimate.
    pub fn scaled_to(self, total: Option<u64>) -> ContextUse {
        let weight: f64 = self.all.iter().map(|piece| piece.weight).sum();
        let tokens = total.unwrap_or(weight.round() as u64);
        let mut groups = BTreeMap::<ContextKind, BTreeMap<String, u64>>::new();
        let (mut largest, mut weighed, mut given) = (Vec::new(), 0.0, 0);
        for Piece { kind, group, label, weight: own } in self.all {
            // Rounding the running sum loses nothing.
            weighed += own;
            let share = ((weighed / weight * tokens as f64).round() as u64).saturating_sub(given);
            given += share;
            *groups.entry(kind).or_default().entry(group).or_default() += share;
            largest.push(ContextItem { kind, name: label, tokens: share });
        }
        largest.sort_by_key(|item| Reverse(item.tokens));
        largest.truncate(LARGEST);
        let part = |(kind, groups): (_, BTreeMap<String, u64>)| {
            let tokens = groups.values().sum();
            let named = groups.into_iter().filter(|(name, _)| !name.is_empty());
            let mut items = Vec::from_iter(named.map(|(name, tokens)| ContextItem { kind, name, tokens }));
            items.sort_by_key(|item| Reverse(item.tokens));
            ContextPart { kind, tokens, items }
        };
        ContextUse { tokens, parts: groups.into_iter().map(part).collect(), largest, ..ContextUse::default() }
    }

    /// Says whether the text has any. The words before a file count as its own.
    fn add_files(&mut self, text: &str) -> bool {
        let mut has_any = false;
        for block in text.split_inclusive(FILE_END) {
            let quoted = block.lines().find_map(|line| line.strip_prefix(FILE_START)?.strip_suffix('>'));
            match (quoted, self.all.last_mut()) {
                (Some(quoted), _) => {
                    let path = serde_json::from_str(quoted).unwrap_or_else(|_| quoted.to_owned());
                    self.add(ContextKind::Instructions, &path, path.clone(), weigh(block));
                    has_any = true;
                }
                // The file quotes the end mark.
                (None, Some(last)) if has_any => last.weight += weigh(block),
                (None, _) => return false,
            }
        }
        has_any
    }

    fn add(&mut self, kind: ContextKind, group: &str, label: String, weight: f64) {
        if weight > 0.0 {
            self.all.push(Piece { kind, group: group.to_owned(), label, weight });
        }
    }
}

fn weigh(text: &str) -> f64 {
    let ascii = text.bytes().filter(u8::is_ascii).count();
    ascii as f64 / ASCII_CHARS + (text.chars().count() - ascii) as f64
}

fn start_of(text: &str) -> String {
    one_line(&String::from_iter(text.chars().take(LABEL_CHARS)))
}

/// The real tool of a call, and that with the argument that says most.
fn describe(call: &ToolCall) -> (String, String) {
    let all: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
    let (tool, arguments) = match all["name"].as_str() {
        Some(name) if call.name == CALL_TOOL => (name, &all["arguments"]),
        _ => (&*call.name, &all),
    };
    let usual = ["command", "file_path", "pattern", "url", "path"].iter().map(|name| &arguments[*name]);
    let subject =
        usual.chain(arguments.as_object().into_iter().flat_map(|all| all.values())).find_map(Value::as_str);
    (tool.to_owned(), format!("{tool} {}", start_of(subject.unwrap_or_default())).trim_end().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parts_add_up_to_any_total() {
        for total in [0, 1, 7, 1001, 987_654_321] {
            let mut pieces = Pieces::default();
            (1..300).for_each(|size| pieces.add_section(&format!("s{}", size % 7), &"文x".repeat(size)));
            pieces.add_text(ContextKind::User, "", "hello");
            let used = pieces.scaled_to(Some(total));
            assert_eq!(used.parts.iter().map(|part| part.tokens).sum::<u64>(), total);
            assert_eq!(used.parts[0].items.iter().map(|item| item.tokens).sum::<u64>(), used.parts[0].tokens);
        }
    }

    #[test]
    fn files_and_servers_are_told_apart() {
        let mut pieces = Pieces::default();
        let file = |path: &str, text: &str| format!("\n{FILE_START}{path:?}>\n{text}{FILE_END}");
        pieces.add_section(
            "instructions",
            &(file("/a \"b\".md", &FILE_END.repeat(9)) + &file("/规则.md", "x")),
        );
        pieces.add_section("mcp__docs", "Search first.");
        for name in ["mcp__docs__find", "read"] {
            pieces.add_tool(&ToolSchema {
                name: name.into(),
                description: String::new(),
                input: Value::Null,
            });
        }
        let items = pieces.scaled_to(None).parts.into_iter().flat_map(|part| part.items);
        assert_eq!(
            Vec::from_iter(items.map(|item| format!("{:?} {}", item.kind, item.name))),
            ["Instructions /a \"b\".md", "Instructions /规则.md", "Tools read", "Mcp docs"]
        );
    }
}
