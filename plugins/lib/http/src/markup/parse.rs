//! Reads the calls in each family's markup. Families share tags, and models mix them, so there is one grammar.

use serde_json::{Map, Value};

use super::scan::{BARS, is_in_name};

/// Tags that come before a call, and after one. They say nothing more.
const BEFORE: &[&str] = &[
    "calls",
    "function_calls",
    "python_start",
    "python_tag",
    "start_function_call",
    "tool_call",
    "tool_calls",
    "tool_calls_begin",
    "tool_calls_section_begin",
    "tools",
];
const AFTER: &[&str] = &[
    "call",
    "end",
    "end_function_call",
    "end_of_sentence",
    "eom_id",
    "eot_id",
    "im_end",
    "python_end",
    "tool_call_end",
    "tool_calls_end",
    "tool_calls_section_end",
];

/// What Gemma's models write on each side of a string.
const GEMMA_QUOTES: [&str; 2] = ["<|\"|>", "<escape>"];

const TAG_BYTES: usize = 256;

pub struct Call {
    pub name: String,
    /// An object. The values of some markups are all strings, which `tools` converts by the schema.
    pub arguments: Value,
}

/// The calls that `text` starts with, and their length. `None` if one of them is broken.
pub fn calls(text: &str) -> Option<(Vec<Call>, usize)> {
    let (mut cursor, mut calls, mut is_due) = (Cursor(text), Vec::new(), true);
    loop {
        let mut next = Cursor(cursor.0.trim_start());
        match next.tag() {
            Some(tag) if tag.closes && BEFORE.contains(&&*tag.name) || AFTER.contains(&&*tag.name) => {}
            Some(tag) if BEFORE.contains(&&*tag.name) => is_due = true,
            Some(tag) if tag.starts_call() => {
                calls.push(next.tagged_call(&tag)?);
                is_due = false;
            }
            Some(_) => break,
            None if next.eat("[TOOL_CALLS]") => is_due = true,
            None if is_due || next.has_another_object() => {
                next.untagged_calls(&mut calls)?;
                is_due = false;
            }
            None => break,
        }
        cursor = next;
    }
    (!is_due).then_some((calls, text.len() - cursor.0.len()))
}

struct Tag<'a> {
    /// Without bars, or a vendor's prefix.
    name: String,
    /// The name as it was written.
    spelling: &'a str,
    /// What follows the name, such as ` name="x"` or `=x`.
    rest: &'a str,
    closes: bool,
}

impl Tag<'_> {
    fn starts_call(&self) -> bool {
        !self.closes && matches!(&*self.name, "invoke" | "function" | "tool_call_begin" | "start" | "channel")
    }

    /// The name of the tool or the argument that it stands for.
    fn subject(&self) -> Option<String> {
        let value = self.rest.strip_prefix('=').or_else(|| Some(self.rest.split_once("name=")?.1))?;
        let name = value.trim_start_matches(['"', '\'']).split(['"', '\'', ' ']).next()?;
        (!name.is_empty()).then(|| name.to_owned())
    }
}

/// The text that has not been read.
#[derive(Clone, Copy)]
struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn eat(&mut self, wanted: &str) -> bool {
        self.0.trim_start().strip_prefix(wanted).map(|rest| self.0 = rest).is_some()
    }

    fn until(&mut self, end: &str) -> Option<&'a str> {
        let (before, after) = self.0.split_once(end)?;
        self.0 = after;
        Some(before)
    }

    fn word(&mut self) -> Option<&'a str> {
        let text = self.0.trim_start();
        let (word, rest) = text.split_at(text.find(|c| !is_in_name(c)).unwrap_or(text.len()));
        self.0 = rest;
        (!word.is_empty()).then_some(word)
    }

    fn tool_name(&mut self) -> Option<String> {
        self.word().map(|name| name.strip_prefix("functions.").unwrap_or(name).to_owned())
    }

    fn tag(&mut self) -> Option<Tag<'a>> {
        let text = self.0.trim_start().strip_prefix('<')?;
        let end = text.bytes().take(TAG_BYTES).position(|byte| byte == b'>')?;
        let inner = text[..end].trim_start_matches('/');
        let mut bare = inner.trim_start_matches(BARS);
        bare = bare.strip_prefix("DSML").unwrap_or(bare).trim_start_matches(BARS).trim_start();
        bare = bare.trim_start_matches(is_in_name).strip_prefix(':').unwrap_or(bare);
        let (name, rest) = bare.split_at(bare.find(|c| !is_in_name(c) && c != '▁').unwrap_or(bare.len()));
        // Gemma closes `<|x>` with `<x|>`.
        let closes = text.starts_with('/') || (rest == "|" && !inner.starts_with(BARS));
        self.0 = &text[end + 1..];
        Some(Tag {
            name: name.replace('▁', "_"), spelling: &inner[..inner.len() - rest.len()], rest, closes
        })
    }

    fn eat_tag(&mut self, name: &str, closes: bool) -> Option<Tag<'a>> {
        let mut next = *self;
        let tag = next.tag().filter(|tag| tag.name == name && tag.closes == closes)?;
        *self = next;
        Some(tag)
    }

    fn tagged_call(&mut self, tag: &Tag) -> Option<Call> {
        match &*tag.name {
            "invoke" | "function" => Some(Call { name: tag.subject()?, arguments: self.parameters(tag)? }),
            "tool_call_begin" => self.section_call(),
            _ => {
                let (_, recipient) = self.until("<|message|>")?.split_once("to=")?;
                Some(Call { name: Cursor(recipient).tool_name()?, arguments: self.object()? })
            }
        }
    }

    /// All that is inside `<invoke>` or `<function>`, and its closing tag.
    fn parameters(&mut self, call: &Tag) -> Option<Value> {
        let mut arguments = Map::new();
        if call.rest.ends_with('/') {
            return Some(arguments.into());
        }
        if self.0.trim_start().starts_with('{') {
            let arguments = self.object();
            self.eat_tag(&call.name, true);
            return arguments;
        }
        while let Some(tag) = self.eat_tag("parameter", false) {
            let mut text = self.until(&format!("</{}>", tag.spelling))?;
            // A closing tag is missing, and the value has swallowed the next argument.
            if text.contains(&format!("<{}", tag.spelling)) {
                return None;
            }
            if tag.rest.starts_with('=') {
                text = text.strip_prefix('\n').unwrap_or(text);
                text = text.strip_suffix('\n').unwrap_or(text);
            }
            let typed = tag.rest.contains("string=\"false\"").then(|| serde_json::from_str(text).ok());
            if arguments.insert(tag.subject()?, typed.flatten().unwrap_or_else(|| text.into())).is_some() {
                return None;
            }
        }
        self.eat_tag(&call.name, true).map(|_| arguments.into())
    }

    /// Kimi's, and DeepSeek's before DSML.
    fn section_call(&mut self) -> Option<Call> {
        let mut name = self.tool_name()?;
        if self.eat(":") {
            self.word()?;
        }
        self.tag()?;
        if name == "function" && !self.0.trim_start().starts_with('{') {
            name = self.tool_name()?;
        }
        let is_fenced = self.eat("```json");
        let arguments = self.object()?;
        (!is_fenced || self.eat("```")).then_some(Call { name, arguments })
    }

    /// Llama puts a semicolon between calls.
    fn has_another_object(&mut self) -> bool {
        self.eat(";");
        let mut next = *self;
        next.eat("{") && (next.eat("\"name\"") || next.eat("\"type\""))
    }

    fn untagged_calls(&mut self, calls: &mut Vec<Call>) -> Option<()> {
        if self.0.trim_start().starts_with(['{', '[']) {
            let objects = match self.json()? {
                Value::Array(objects) if !objects.is_empty() => objects,
                object => vec![object],
            };
            return objects.into_iter().try_for_each(|object| json_call(object).map(|call| calls.push(call)));
        }
        self.eat("call:");
        let name = self.tool_name()?;
        if self.eat("[CALL_ID]") {
            self.word()?;
        }
        let is_json = self.eat("[ARGS]") || self.0.trim_start().starts_with('{');
        calls.push(Call { name, arguments: if is_json { self.object()? } else { self.pairs()? } });
        Some(())
    }

    /// GLM's keys and values, and the tag that ends them.
    fn pairs(&mut self) -> Option<Value> {
        let mut arguments = Map::new();
        while self.eat("<arg_key>") {
            let key = self.until("</arg_key>")?.trim();
            self.eat("<arg_value>").then_some(())?;
            let value = self.until("</arg_value>").filter(|value| !value.contains("<arg_key>"))?;
            if arguments.insert(key.to_owned(), value.into()).is_some() {
                return None;
            }
        }
        self.eat("</tool_call>").then(|| arguments.into())
    }

    fn object(&mut self) -> Option<Value> {
        self.json().filter(Value::is_object)
    }

    /// An object or a list. It may have line breaks in its strings, keys with no quotes, and Gemma's quotes.
    fn json(&mut self) -> Option<Value> {
        let (mut json, mut depth) = (String::new(), 0usize);
        loop {
            self.0 = self.0.trim_start();
            let next = self.0.chars().next()?;
            if let Some(quote) = GEMMA_QUOTES.into_iter().find(|quote| self.eat(quote)) {
                json += &Value::from(self.until(quote)?).to_string();
            } else if next == '"' {
                self.string(&mut json)?;
            } else if let Some(word) = self.word() {
                let quote = if self.0.starts_with(':') { "\"" } else { "" };
                json.extend([quote, word, quote, if self.0.starts_with('+') { "" } else { " " }]);
            } else {
                match next {
                    '{' | '[' => depth += 1,
                    '}' | ']' => depth = depth.checked_sub(1)?,
                    ',' | ':' | '+' => {}
                    _ => return None,
                }
                json.push(next);
                self.0 = &self.0[1..];
            }
            if depth == 0 {
                return serde_json::from_str(&json).ok();
            }
        }
    }

    fn string(&mut self, json: &mut String) -> Option<()> {
        let mut is_escaped = false;
        for (at, c) in self.0.char_indices() {
            match c {
                '\n' | '\r' | '\t' if !is_escaped => json.extend(c.escape_default()),
                _ => json.push(c),
            }
            if c == '"' && at > 0 && !is_escaped {
                self.0 = &self.0[at + 1..];
                return Some(());
            }
            is_escaped = c == '\\' && !is_escaped;
        }
        None
    }
}

/// With any other field, such as a description, the object is not a call.
fn json_call(object: Value) -> Option<Call> {
    let Value::Object(mut fields) = object else { return None };
    let name = fields.shift_remove("name")?.as_str()?.to_owned();
    let arguments =
        match ["arguments", "parameters", "args", "input"].iter().find_map(|key| fields.shift_remove(*key)) {
            Some(Value::String(encoded)) => serde_json::from_str(&encoded).ok()?,
            Some(arguments) => arguments,
            None => Map::new().into(),
        };
    let is_call = arguments.is_object() && fields.keys().all(|key| key == "id" || key == "type");
    is_call.then_some(Call { name, arguments })
}
