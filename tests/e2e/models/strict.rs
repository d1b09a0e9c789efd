//! Servers that refuse what the vendors' documents say that theirs refuse.

use std::{
    collections::{BTreeSet, VecDeque},
    hash::{DefaultHasher, Hash, Hasher},
    sync::Mutex,
};

use super::wire::{Format, Said};
use crate::support::*;

pub const KEY: &str = "strict-key";

/// Plays the script, to the requests that pass.
pub fn server(format: Format, script: impl IntoIterator<Item = Said>) -> Model {
    let script = Mutex::new(script.into_iter().collect::<VecDeque<_>>());
    Model::answers(move |request| match check(format, request) {
        Err(why) => Response::json(400, json!({"error": {"type": "invalid_request_error", "message": why}})),
        Ok(stamp) => format.response(&script.lock().unwrap().pop_front().expect("a reply"), &stamp),
    })
}

/// The stamp for the reply, or why there is none. The server is DeepSeek's, Anthropic's or OpenAI's.
pub fn check(format: Format, request: &Request) -> Result<String, String> {
    let stamp = check_format(format, request)?;
    if format == Format::Chat {
        has_all_reasoning(&request.body)?;
    }
    Ok(stamp)
}

/// The same, with only the rules that many servers of chat completions share.
pub fn check_format(format: Format, request: &Request) -> Result<String, String> {
    let header = |name: &str| request.headers.get(name).map_or("", String::as_str);
    let (path, keyed) = match format {
        Format::Chat => ("/v1/chat/completions", header("authorization") == format!("Bearer {KEY}")),
        Format::Messages => {
            ("/v1/messages", header("x-api-key") == KEY && !header("anthropic-version").is_empty())
        }
        Format::Responses => ("/v1/responses", header("authorization") == format!("Bearer {KEY}")),
    };
    demand(request.path == path && keyed && request.body["stream"] == true, "wrong path or headers")?;
    demand(request.body.get("tools") != Some(&json!([])), "an empty list of tools")?;
    schemas(&request.body).try_for_each(check_schema)?;
    match format {
        Format::Chat => chat(&request.body),
        Format::Messages => messages(&request.body),
        Format::Responses => responses(&request.body),
    }
}

/// The schema of each tool, in any format.
pub fn schemas(body: &Value) -> impl Iterator<Item = &Value> {
    let places = ["/function/parameters", "/input_schema", "/parameters"];
    list(&body["tools"]).iter().filter_map(move |tool| places.iter().find_map(|place| tool.pointer(place)))
}

/// A schema, and all that are inside it.
pub fn parts_of(schema: &Value) -> Vec<&Value> {
    let named = ["properties", "$defs"].into_iter().filter_map(|keyword| schema[keyword].as_object());
    let listed = ["anyOf", "oneOf", "allOf"].into_iter().flat_map(|keyword| list(&schema[keyword]));
    let inner = named.flat_map(|named| named.values()).chain(listed).chain(schema.get("items"));
    [schema].into_iter().chain(inner.flat_map(parts_of)).collect()
}

fn check_schema(schema: &Value) -> Result<(), String> {
    demand(schema["type"] == "object" && schema["properties"].is_object(), "a schema must be an object")?;
    let at_top =
        ["anyOf", "oneOf", "allOf", "enum", "not"].iter().any(|keyword| schema.get(keyword).is_some());
    demand(!at_top, "a schema has a keyword that cannot stand at its top")?;
    parts_of(schema).into_iter().try_for_each(|part| {
        demand(part.is_object(), "a part of a schema is not an object")?;
        demand(part["type"] != "array" || part.get("items").is_some(), "an array's schema has no items")?;
        let reference = part["$ref"].as_str().map(|reference| reference.trim_start_matches('#'));
        demand(reference.is_none_or(|place| schema.pointer(place).is_some()), "a broken reference")
    })
}

/// As DeepSeek.
pub fn has_all_reasoning(body: &Value) -> Result<(), String> {
    list(&body["messages"]).iter().filter(|message| message["role"] == "assistant").try_for_each(|message| {
        let own = list(&message["tool_calls"]).iter().any(|call| text(&call["id"]).starts_with("functions."));
        let reasoning = message["reasoning_content"].as_str();
        demand(reasoning.is_some_and(|reasoning| !own || !reasoning.is_empty()), "missing reasoning")
    })
}

fn chat(body: &Value) -> Result<String, String> {
    let mut calls = Calls::default();
    for (at, message) in list(&body["messages"]).iter().enumerate() {
        if message["role"] == "tool" {
            demand(message["content"].is_string(), "a tool's message must be text")?;
            calls.answer(&message["tool_call_id"])?;
            continue;
        }
        calls.all_answered()?;
        demand(message["role"] != "system" || at == 0, "a second system message")?;
        let says = !text(&message["content"]).trim().is_empty() || !list(&message["content"]).is_empty();
        demand(says || message["tool_calls"].is_array(), "a message with no content and no call")?;
        if message["role"] == "assistant" {
            demand(!message["content"].is_null(), "content must not be null")?;
            for call in list(&message["tool_calls"]) {
                calls.open(
                    &call["id"],
                    &call["function"]["name"],
                    &parsed(&call["function"]["arguments"]),
                )?;
            }
        }
    }
    calls.all_answered()?;
    Ok(stamp(&body["messages"]))
}

fn messages(body: &Value) -> Result<String, String> {
    demand(body["max_tokens"].is_u64(), "max_tokens is required")?;
    demand(["temperature", "top_p", "top_k"].iter().all(|field| body.get(field).is_none()), "no sampling")?;
    let budget = body["thinking"]["budget_tokens"].as_u64();
    demand(
        budget.is_none_or(|budget| budget >= 1024 && Some(budget) < body["max_tokens"].as_u64()),
        "a bad budget",
    )?;
    demand(body.to_string().matches("\"cache_control\"").count() <= 4, "too many breakpoints")?;
    let all = list(&body["messages"]);
    let before = |at: usize| stamp(&json!([body["model"], body["system"], body["tools"], all[..at]]));
    let mut calls = Calls::default();
    for (at, message) in all.iter().enumerate() {
        let blocks = list(&message["content"]);
        demand(blocks.last().is_some_and(|last| last["type"] != "thinking"), "empty, or ends in thinking")?;
        let results = blocks.iter().take_while(|block| block["type"] == "tool_result").count();
        for result in &blocks[..results] {
            let content = list(&result["content"]);
            let is_text = !content.is_empty() && content.iter().all(|block| block["type"] == "text");
            demand(is_text || result["is_error"] != true, "a failed result must be text")?;
            calls.answer(&result["tool_use_id"])?;
        }
        calls.all_answered()?;
        for block in &blocks[results..] {
            match text(&block["type"]) {
                "thinking" => {
                    let signature = format!("{} {}", before(at), text(&block["thinking"]));
                    demand(block["signature"] == signature, "the prefix of a thinking block has changed")?;
                }
                "tool_use" => {
                    let thought = text(&block["id"]).contains(&before(at));
                    demand(!thought || blocks[0]["type"] == "thinking", "missing reasoning")?;
                    demand(is_plain(text(&block["id"])), "a bad id")?;
                    calls.open(&block["id"], &block["name"], &block["input"])?;
                }
                "text" => demand(!text(&block["text"]).trim().is_empty(), "blank text")?,
                kind => demand(kind == "image", "a block that cannot stand here")?,
            }
        }
    }
    demand(all.last().is_some_and(|last| last["role"] == "user"), "the user's message must be last")?;
    Ok(before(all.len()))
}

fn responses(body: &Value) -> Result<String, String> {
    demand(body["store"] == false, "this account stores nothing")?;
    demand(body["include"] == json!(["reasoning.encrypted_content"]), "reasoning would be lost")?;
    let (items, model) = (list(&body["input"]), stamp(&body["model"]));
    let (mut calls, mut reasoned) = (Calls::default(), "");
    for (at, item) in items.iter().enumerate() {
        // An item's stamp is in its id.
        let own = text(item.get("id").unwrap_or(&item["call_id"])).split('_').nth(1).unwrap_or_default();
        match text(&item["type"]) {
            "reasoning" => {
                let sealed = own.starts_with(&model) && item["encrypted_content"] == format!("sealed {own}");
                demand(sealed && item["summary"].is_array(), "the reasoning cannot be decrypted")?;
                let followed = items.get(at + 1).is_some_and(|next| text(&next["id"]).contains(own));
                demand(followed, "reasoning without its following item")?;
                reasoned = own;
            }
            "function_call" => {
                demand(!own.starts_with(&model) || own == reasoned, "missing reasoning")?;
                demand(item.get("id").is_none() || own == reasoned, "an id without its reasoning")?;
                calls.open(&item["call_id"], &item["name"], &parsed(&item["arguments"]))?;
            }
            "function_call_output" => calls.answer(&item["call_id"])?,
            _ => {
                calls.all_answered()?;
                let wrong = if item["role"] == "user" { "output_text" } else { "input_text" };
                demand(list(&item["content"]).iter().all(|part| part["type"] != wrong), "a wrong part")?;
                demand(item.get("id").is_none() || item["phase"] == "final_answer", "the phase is lost")?;
            }
        }
    }
    calls.all_answered()?;
    Ok(model + &items.len().to_string())
}

#[derive(Default)]
struct Calls<'a> {
    open: BTreeSet<&'a str>,
    seen: BTreeSet<&'a str>,
}

impl<'a> Calls<'a> {
    fn open(&mut self, id: &'a Value, name: &Value, arguments: &Value) -> Result<(), String> {
        demand(is_plain(text(name)) && arguments.is_object(), "a bad name or bad arguments")?;
        self.open.insert(text(id));
        demand(self.seen.insert(text(id)), "ids must be unique")
    }

    fn answer(&mut self, id: &Value) -> Result<(), String> {
        demand(self.open.remove(text(id)), "unpaired result")
    }

    fn all_answered(&self) -> Result<(), String> {
        demand(self.open.is_empty(), "unpaired call")
    }
}

pub fn demand(holds: bool, why: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(why.to_owned()) }
}

fn is_plain(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

fn stamp(value: &Value) -> String {
    let mut hasher = DefaultHasher::new();
    value.to_string().hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn parsed(arguments: &Value) -> Value {
    serde_json::from_str(text(arguments)).unwrap_or_default()
}
