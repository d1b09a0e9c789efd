//! A strict server for each dialect of the three formats, with the config that it needs.

use super::{
    strict::{self, KEY, demand, has_all_reasoning, list, parts_of, schemas, text},
    wire::{Format, Said},
    *,
};

pub struct Vendor {
    pub name: &'static str,
    pub format: Format,
    /// More keys of its provider's table.
    config: &'static str,
    /// What it refuses, besides what all servers of its format do.
    rules: &'static [Rule],
    pub style: Style,
}

type Rule = fn(&Value) -> Result<(), String>;

/// Where a server of chat completions puts the reasoning.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Usual,
    /// In `reasoning`.
    Renamed,
    /// In `reasoning_details`.
    Details,
    /// In parts of the content.
    Parts,
    /// Nowhere, but it signs the first call.
    Signed,
}

const fn chat(name: &'static str, style: Style, rules: &'static [Rule], config: &'static str) -> Vendor {
    Vendor { name, format: Format::Chat, config, rules, style }
}

const fn other(name: &'static str, format: Format, rules: &'static [Rule], config: &'static str) -> Vendor {
    Vendor { name, format, config, rules, style: Style::Usual }
}

const REPAIRED: &[Rule] = &[takes_turns, has_plain_schemas, has_no_reasoning_and_no_glob];

/// The last three have no options. They take only requests whose header has every repair.
pub static VENDORS: [Vendor; 14] = [
    chat("plain", Style::Usual, &[], ""),
    chat("deepseek", Style::Usual, &[has_all_reasoning], "options.deepseek = true"),
    chat(
        "mistral",
        Style::Parts,
        &[takes_turns, has_short_ids, has_only_mistral_s_fields],
        "omit = ['stream_options']\noptions = { strict_roles = true, short_ids = true }",
    ),
    chat(
        "gemini",
        Style::Signed,
        &[has_signatures, has_plain_schemas],
        "options = { thought_signatures = true, plain_schemas = true }",
    ),
    chat(
        "moonshot",
        Style::Usual,
        &[has_all_reasoning, has_plain_schemas],
        "options = { thinking = 'type', always_reasoning = true, plain_schemas = true }",
    ),
    chat("groq", Style::Renamed, &[has_only_groq_s_fields], "options.max_completion_tokens = true"),
    chat("minimax", Style::Details, &[], "options = { thinking = 'adaptive', reasoning_split = true }"),
    chat("openrouter", Style::Details, &[], "options = { thinking = 'nested', cache_control = ['test-'] }"),
    other("anthropic", Format::Messages, &[], ""),
    other("openai", Format::Responses, &[], ""),
    other("xai", Format::Responses, &[has_plain_schemas], "options.plain_schemas = true"),
    chat("repaired-chat", Style::Usual, REPAIRED, ""),
    other("repaired-messages", Format::Messages, REPAIRED, ""),
    other("repaired-responses", Format::Responses, REPAIRED, ""),
];

impl Vendor {
    pub fn named(name: &str) -> &'static Self {
        VENDORS.iter().find(|vendor| vendor.name == name).unwrap()
    }

    pub fn model(&self) -> String {
        format!("{0}/test-{0}", self.name)
    }

    pub fn table(&self, server: &Model) -> String {
        let table = provider(self.name, self.format.adapter(), &server.url());
        format!("{table}api_key = '{KEY}'\nmax_tokens = 9000\neffort = 'high'\n{}\n", self.config)
    }

    /// The stamp for the reply, or why there is none.
    pub fn check(&self, request: &Request) -> Result<String, String> {
        let stamp = strict::check_format(self.format, request)?;
        self.rules.iter().try_for_each(|rule| rule(&request.body)).map(|()| stamp)
    }

    pub fn events(&self, said: &Said, stamp: &str) -> Vec<Value> {
        let mut events = self
            .format
            .events(said, stamp, &mut |text| text.split_inclusive(' ').map(str::to_owned).collect());
        if self.style != Style::Usual {
            events.iter_mut().for_each(|event| self.restyle(&mut event["choices"][0]["delta"], stamp));
        }
        events
    }

    fn restyle(&self, delta: &mut Value, stamp: &str) {
        if let Some(Value::String(piece)) = delta.as_object_mut().unwrap().remove("reasoning_content") {
            match self.style {
                Style::Renamed => delta["reasoning"] = json!(piece),
                Style::Details => {
                    delta["reasoning_details"] =
                        json!([{"type": "reasoning.text", "index": 0, "text": piece}]);
                }
                Style::Parts => {
                    delta["content"] =
                        json!([{"type": "thinking", "thinking": [{"type": "text", "text": piece}]}]);
                }
                Style::Usual | Style::Signed => {}
            }
        }
        let Some(call) = delta.pointer_mut("/tool_calls/0").filter(|call| call["id"].is_string()) else {
            return;
        };
        if self.style == Style::Parts {
            call["id"] = json!(format!("{}{}", &stamp[..8], call["index"]));
        } else if self.style == Style::Signed && call["index"] == 0 {
            call["extra_content"] = json!({"google": {"thought_signature": "signed"}});
        }
    }
}

fn calls(body: &Value) -> impl Iterator<Item = &[Value]> {
    list(&body["messages"]).iter().map(|message| list(&message["tool_calls"]))
}

fn takes_turns(body: &Value) -> Result<(), String> {
    let role = |item: &Value| match text(&item["role"]) {
        _ if item["type"] == "function_call_output" || item["content"][0]["type"] == "tool_result" => 't',
        role => role.chars().next().unwrap_or('a'),
    };
    let roles: String = list(body.get("input").unwrap_or(&body["messages"])).iter().map(role).collect();
    demand(!roles.contains("tu") && !roles.contains("uu"), "the user speaks out of turn")
}

fn has_short_ids(body: &Value) -> Result<(), String> {
    let is_short = |id: &str| id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric());
    demand(
        calls(body).flatten().all(|call| is_short(text(&call["id"]))),
        "an id must be nine letters or digits",
    )
}

fn has_only(object: &Value, fields: &str) -> Result<(), String> {
    let mut names = object.as_object().into_iter().flat_map(|object| object.keys());
    names.try_for_each(|name| {
        demand(fields.split(' ').any(|field| field == name), &format!("an unknown `{name}`"))
    })
}

fn has_only_mistral_s_fields(body: &Value) -> Result<(), String> {
    has_only(body, "model stream max_tokens temperature reasoning_effort tools messages")?;
    list(&body["messages"]).iter().try_for_each(|it| has_only(it, "role content tool_calls tool_call_id"))?;
    calls(body).flatten().try_for_each(|call| has_only(call, "id type function"))
}

fn has_only_groq_s_fields(body: &Value) -> Result<(), String> {
    list(&body["messages"])
        .iter()
        .try_for_each(|it| has_only(it, "role content tool_calls tool_call_id reasoning"))
}

fn has_signatures(body: &Value) -> Result<(), String> {
    calls(body).filter_map(<[Value]>::first).try_for_each(|call| {
        let own = text(&call["id"]).starts_with("functions.");
        let expected = if own { "signed" } else { "skip_thought_signature_validator" };
        demand(call["extra_content"]["google"]["thought_signature"] == expected, "a call has no signature")
    })
}

/// All that Gemini, Moonshot, xAI or Ollama is reported to refuse or to drop.
fn has_plain_schemas(body: &Value) -> Result<(), String> {
    schemas(body).flat_map(parts_of).try_for_each(|part| {
        has_only(part, "type description properties required items enum")?;
        demand(part["type"].is_string(), "a schema must have one type")?;
        let is_word = |value: &Value| !text(value).is_empty() && !text(value).contains('/');
        demand(list(&part["enum"]).iter().all(is_word), "an enum must be of words")?;
        let is_property = |name: &Value| part["properties"].get(text(name)).is_some();
        demand(list(&part["required"]).iter().all(is_property), "a required property is not defined")
    })
}

fn has_no_reasoning_and_no_glob(body: &Value) -> Result<(), String> {
    let sent = body.to_string();
    demand(!sent.contains("I need a tool") && !sent.contains("I will say"), "earlier reasoning")?;
    demand(!body["tools"].to_string().contains(r#""name":"glob""#), "a tool that this server cannot take")
}
