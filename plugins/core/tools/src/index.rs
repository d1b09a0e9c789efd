//! With many tools, the model gets an index and loads schemas as it needs them. A load is a tool's result, and
//! a call goes through one fixed tool, so the start of the request never changes and stays cached.

use std::collections::BTreeMap;

use dshd_sdk::{
    Code, Error, Offered, Result,
    api::{
        llm::ToolSchema,
        tools::{CALL_TOOL, LOAD_TOOLS, Listed, Tool, ToolKind, ToolTraits},
    },
    did_you_mean, wire,
};
use serde_json::{Value, json};
use wildmatch::WildMatch;

use crate::{advice::clipped, lenient, offer};

/// The categories of the built-in tools, which a model needs in most tasks.
const EVERYDAY: &[&str] = &[
    "agents",
    "files",
    "goals",
    "jobs",
    "notes",
    "plugins",
    "search",
    "shell",
    "skills",
    "subagents",
    "tasks",
    "terminal",
    "user",
    "web",
];

/// Schemas may take a tenth of the window, at about four bytes for a token.
const BYTES_PER_TEN_TOKENS: usize = 4;

/// Below this an index would save nothing.
const LEAST_BYTES: usize = 2 << 10;

/// How much of a description stands for a tool in a category that is too large to load.
const SUMMARY_BYTES: usize = 100;

#[wire(config)]
#[serde(default)]
pub struct IndexConfig {
    /// If false, the model always gets every schema.
    enabled: bool,
    /// The index is used when the schemas that it would replace are larger than this, or than a tenth of the
    /// model's window.
    over_bytes: usize,
    /// Patterns for the tools, and the categories, that are never put in the index.
    keep: Vec<String>,
}

impl Default for IndexConfig {
    fn default() -> Self {
        Self { enabled: true, over_bytes: 24 << 10, keep: Vec::new() }
    }
}

impl IndexConfig {
    /// In bytes of schemas, for a window in tokens.
    pub fn limit(&self, window: Option<u64>) -> usize {
        let share = window.map_or(usize::MAX, |tokens| tokens as usize / 10 * BYTES_PER_TEN_TOKENS);
        self.over_bytes.min(share.max(LEAST_BYTES))
    }

    /// `None` if the model gets all schemas.
    pub fn index<'a>(&self, tools: &'a [Offered<Tool>], limit: usize) -> Option<Index<'a>> {
        // A plugin's own tool of either name must stay reachable.
        if !self.enabled || tools.iter().any(|tool| [LOAD_TOOLS, CALL_TOOL].contains(&&*tool.name)) {
            return None;
        }
        let keep: Vec<_> = self.keep.iter().map(|pattern| WildMatch::new(pattern)).collect();
        let mut categories = BTreeMap::<&str, Vec<ToolSchema>>::new();
        for tool in tools.iter().filter(|tool| tool.data.models.is_none()) {
            if let Some(category) = tool.data.category.as_deref()
                && !EVERYDAY.contains(&category)
                && !keep.iter().any(|kept| kept.matches(&tool.name) || kept.matches(category))
            {
                categories.entry(category).or_default().push(offer::schema(tool));
            }
        }
        categories.values_mut().for_each(|tools| tools.sort_by(|a, b| a.name.cmp(&b.name)));
        let bytes: usize = categories.values().flatten().map(|tool| definition(tool).len()).sum();
        (bytes > limit).then_some(Index { categories, limit })
    }
}

pub struct Index<'a> {
    categories: BTreeMap<&'a str, Vec<ToolSchema>>,
    /// A category whose schemas are larger than this is not loaded whole.
    limit: usize,
}

impl Index<'_> {
    pub fn with_limit(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    pub fn tools(&self) -> impl Iterator<Item = &ToolSchema> {
        self.categories.values().flatten()
    }

    /// The two tools that stand for those in the index.
    pub fn stand_ins(&self) -> [Listed; 2] {
        let listed = |name: &str, description, input, read_only, traits| Listed {
            schema: ToolSchema { name: name.to_owned(), description, input },
            read_only,
            traits,
            deferred: false,
        };
        let load = format!(
            "You have more tools than are shown. Get their descriptions and arguments before you use them, and \
             again if those are no longer in the conversation. The categories and their tools:\n{}",
            self.contents()
        );
        let names = json!({"type": "array", "items": {"type": "string"}, "description": "Categories, or single tools"});
        let load_input = json!({"type": "object", "properties": {"names": names}, "required": ["names"]});
        let traits = ToolTraits { heading: Some(vec!["names".into()]), ..ToolTraits::new(ToolKind::Search) };
        let call = format!("Call a tool that `{LOAD_TOOLS}` has described, by its full name.");
        let fields = json!({"name": {"type": "string"}, "arguments": {"type": "object", "additionalProperties": true}});
        let call_input = json!({"type": "object", "properties": fields, "required": ["name", "arguments"]});
        [
            listed(CALL_TOOL, call, call_input, false, None),
            listed(LOAD_TOOLS, load, load_input, true, Some(traits)),
        ]
    }

    /// A line for each category. Together their names take at most about a quarter of the limit.
    fn contents(&self) -> String {
        let share = self.limit.max(LEAST_BYTES) / 4 / self.categories.len();
        let line = |(category, tools): (&&str, &Vec<ToolSchema>)| {
            let prefix = common_prefix(tools);
            let mut bytes = 0;
            let names = tools.iter().map(|tool| &tool.name[prefix.len()..]).take_while(|name| {
                bytes += name.len() + 2;
                bytes <= share
            });
            let mut names: Vec<String> = names.map(str::to_owned).collect();
            let left = tools.len() - names.len();
            names.extend((left > 0).then(|| format!("{left} more")));
            let prefix =
                if prefix.is_empty() { String::new() } else { format!(" (names start with {prefix})") };
            format!("- {category}{prefix}: {}", names.join(", "))
        };
        self.categories.iter().map(line).collect::<Vec<_>>().join("\n")
    }

    /// The result of `load_tools`. It gives at most `most_bytes` of schemas, and names what it leaves out.
    pub fn load(&self, arguments: &str, most_bytes: usize) -> Result<String> {
        let asked = names_in(&lenient::decode(arguments).unwrap_or_default());
        let (mut found, mut notes, mut unknown) = (BTreeMap::new(), Vec::new(), Vec::new());
        for name in &asked {
            let is_named = |full: &str, separator: &str| {
                full.strip_suffix(name).is_some_and(|start| start.is_empty() || start.ends_with(separator))
            };
            let mut tools: Vec<_> = self.tools().filter(|tool| is_named(&tool.name, "__")).collect();
            for (category, all) in self.categories.iter().filter(|(category, _)| is_named(category, ":")) {
                if all.len() == 1
                    || all.iter().map(|tool| definition(tool).len()).sum::<usize>() <= self.limit
                {
                    tools.extend(all);
                } else {
                    let lines = all.iter().map(summary).collect::<Vec<_>>().join("\n");
                    notes.push(format!(
                        "`{category}` is large. Load the tools that you need, by name:\n{lines}"
                    ));
                }
            }
            if tools.is_empty() && !self.categories.keys().any(|category| is_named(category, ":")) {
                let known = self.categories.keys().copied().chain(self.tools().map(|tool| &*tool.name));
                unknown.push(format!(
                    "the index has no `{}`{}",
                    clipped(name, 80),
                    did_you_mean(name, known)
                ));
            }
            found.extend(tools.into_iter().map(|tool| (&tool.name, tool)));
        }
        if found.is_empty() && notes.is_empty() {
            let categories = self.categories.keys().copied().collect::<Vec<_>>().join(", ");
            unknown
                .push(format!("Send {{\"names\": [string]}}, with tools or these categories: {categories}"));
            return Err(Error::new(Code::NOT_FOUND, unknown.join(". ")));
        }
        let (mut lines, mut left_out, mut bytes) = (Vec::new(), Vec::new(), 0);
        for (name, tool) in found {
            let line = definition(tool);
            bytes += line.len();
            if bytes <= most_bytes || lines.is_empty() { lines.push(line) } else { left_out.push(&**name) }
        }
        if !left_out.is_empty() {
            notes.push(format!("There was no room for these, so load them next: {}", left_out.join(", ")));
        }
        Ok([lines, notes, unknown].concat().join("\n"))
    }
}

/// A tool as one line of JSON.
pub fn definition(ToolSchema { name, description, input }: &ToolSchema) -> String {
    json!({"name": name, "description": description, "input": input}).to_string()
}

fn summary(tool: &ToolSchema) -> String {
    let words = tool.description.split_whitespace().collect::<Vec<_>>().join(" ");
    format!("- {}: {}", tool.name, clipped(&words, SUMMARY_BYTES))
}

/// Up to the last `__` that all the names share. The tools are sorted by name.
fn common_prefix(tools: &[ToolSchema]) -> &str {
    let [first, .., last] = tools else { return "" };
    let mut prefixes = first.name.rmatch_indices("__").map(|(at, _)| &first.name[..at + 2]);
    prefixes.find(|prefix| last.name.starts_with(prefix)).unwrap_or_default()
}

/// Every string in the arguments, since models also write `category` or `name`, and one name for a list.
fn names_in(value: &Value) -> Vec<String> {
    match value {
        Value::Object(fields) => fields.values().flat_map(names_in).collect(),
        Value::Array(items) => items.iter().flat_map(names_in).collect(),
        Value::String(text) => match lenient::decode(text) {
            Some(list @ Value::Array(_)) => names_in(&list),
            _ => vec![text.trim().to_owned()],
        },
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `mcp:a` has 2 tools and `mcp:b` has 40, each of about 300 bytes.
    fn tools() -> Vec<Offered<Tool>> {
        let tool = |name: String, category: Option<String>| {
            let data = Tool { description: "word ".repeat(45), category, ..Tool::default() };
            Offered { name, entry: "entry".into(), data }
        };
        let served = [("a", 2), ("b", 40)].into_iter().flat_map(|(server, count)| {
            (0..count)
                .map(move |n| tool(format!("mcp__{server}__{server}{n:02}"), Some(format!("mcp:{server}"))))
        });
        served.chain([tool("read".into(), Some("files".into())), tool("mine".into(), None)]).collect()
    }

    #[test]
    fn tools_are_deferred_only_over_the_limit_and_never_the_everyday_or_kept_ones() {
        let tools = tools();
        for (config, window, expected) in [
            (json!({}), None, 0),
            (json!({}), Some(200_000), 0),
            (json!({}), Some(8_192), 42),
            (json!({"over_bytes": 0}), None, 42),
            (json!({"over_bytes": 0, "enabled": false}), None, 0),
            (json!({"over_bytes": 0, "keep": ["mcp:a", "*b1?"]}), None, 30),
            (json!({"over_bytes": 0, "keep": ["*"]}), None, 0),
        ] {
            let parsed: IndexConfig = serde_json::from_value(config.clone()).unwrap();
            let deferred =
                parsed.index(&tools, parsed.limit(window)).map_or(0, |index| index.tools().count());
            assert_eq!(deferred, expected, "{config} in {window:?}");
        }
    }

    #[test]
    fn a_plugin_s_tool_with_a_stand_in_s_name_turns_the_index_off() {
        let mut tools = tools();
        tools[0].name = CALL_TOOL.into();
        assert!(IndexConfig::default().index(&tools, 0).is_none());
    }

    #[test]
    fn the_index_is_bounded_and_counts_the_names_that_it_leaves_out() {
        let mut tools = tools();
        tools[2..42].iter_mut().for_each(|tool| tool.name += &"x".repeat(100));
        let contents = IndexConfig::default().index(&tools, 0).unwrap().contents();
        assert!(contents.starts_with("- mcp:a (names start with mcp__a__): a00, a01\n"), "{contents}");
        assert!(contents.ends_with("x, 38 more"), "{contents}");
    }

    #[test]
    fn a_load_takes_categories_and_tools_however_they_are_named() {
        let tools = tools();
        let index = IndexConfig::default().index(&tools, 4000).unwrap();
        for (arguments, schemas, part) in [
            (json!({"names": ["mcp:a"]}), 2, "mcp__a__a01"),
            (json!({"category": "a"}), 2, "mcp__a__a01"),
            (json!({"names": r#"["b07", "mcp__b__b07"]"#}), 1, "mcp__b__b07"),
            (json!({"names": ["mcp:b"]}), 0, "\n- mcp__b__b39: word"),
            (json!({"names": ["a00", "mcp:c"]}), 1, "no `mcp:c`; did you mean"),
            (json!({"names": ["a", "b01", "b02"]}), 3, "load them next: mcp__b__b02"),
            (json!({"names": ["read"]}), 0, "these categories: mcp:a, mcp:b"),
            (json!({}), 0, "these categories: mcp:a, mcp:b"),
        ] {
            let text = index.load(&arguments.to_string(), 1000).unwrap_or_else(|error| error.message);
            assert!(
                text.matches("\"input\"").count() == schemas && text.contains(part),
                "{arguments}: {text}"
            );
        }
    }
}
