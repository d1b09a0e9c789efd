//! The markup that a model was shown. If it repeats a call from a file or a web page, that call must not run.

use std::{cell::RefCell, rc::Rc};

use dshd_sdk::api::content::{Block, ToolCall};
use serde_json::Value;

use super::parse::Call;

/// Every markup of a call has one of these.
const SIGNS: &[&str] = &[
    "tool_call>",
    "tool_call_begin",
    "arg_key",
    "tool▁call",
    "TOOL_CALLS",
    "invoke name",
    "<function=",
    "start_function_call",
    "<|python_",
    "<|message|>",
    "<tools>",
    "\"arguments",
    "\"parameters",
];

/// A value with fewer letters would be found by chance, so it must directly follow its name.
const SHORT_VALUE: usize = 12;

/// The letters that the markups have between an argument's name and its value.
const BEFORE_VALUE: &[&str] = &["", "stringtrue", "stringfalse", "argkeyargvalue", "escape"];

#[derive(Clone, Default)]
pub struct Sources(Rc<RefCell<Seen>>);

#[derive(Default)]
struct Seen {
    /// The letters of each text that has markup.
    texts: Vec<String>,
    mention_thinking: bool,
}

impl Sources {
    pub fn add_all(&self, content: &[Block]) {
        for block in content {
            if let Block::Text { text, .. } = block {
                self.add(text);
            }
        }
    }

    /// What the model has put in a file or a command, it may quote later.
    pub fn add_written(&self, call: &ToolCall) {
        if has_markup(&call.arguments) {
            self.add(longest_string(&serde_json::from_str(&call.arguments).unwrap_or_default()));
        }
    }

    pub fn add(&self, text: &str) {
        let mut seen = self.0.borrow_mut();
        seen.mention_thinking |= text.contains("</think>");
        if has_markup(text) {
            seen.texts.push(letters(text));
        }
    }

    pub fn mention_thinking(&self) -> bool {
        self.0.borrow().mention_thinking
    }

    pub fn have_text(&self, text: &str) -> bool {
        let text = letters(text);
        self.0.borrow().texts.iter().any(|source| source.contains(&text))
    }

    /// Whether one text has the call's name and its longest argument, with that argument's name before it. This
    /// finds it in another markup too, and with its arguments in another order.
    pub fn have_call(&self, call: &Call) -> bool {
        let arguments = call.arguments.as_object().into_iter().flatten();
        let texts =
            arguments.map(|(key, value)| (letters(key), letters(longest_string(value)), value.is_string()));
        let (key, value, is_string) = texts.max_by_key(|(_, value, _)| value.len()).unwrap_or_default();
        let starts_with_value = |after: &str| {
            BEFORE_VALUE
                .iter()
                .any(|tag| after.strip_prefix(tag).is_some_and(|rest| rest.starts_with(&value)))
        };
        let has_argument = |source: &str| match is_string && value.len() < SHORT_VALUE {
            true => source.match_indices(&key).any(|(at, _)| starts_with_value(&source[at + key.len()..])),
            false => source.split_once(&key).is_some_and(|(_, after)| after.contains(&value)),
        };
        let name = letters(&call.name);
        self.0.borrow().texts.iter().any(|source| source.contains(&name) && has_argument(source))
    }
}

fn has_markup(text: &str) -> bool {
    SIGNS.iter().any(|sign| text.contains(sign))
}

fn longest_string(value: &Value) -> &str {
    let longest = match value {
        Value::Array(items) => items.iter().map(longest_string).max_by_key(|text| text.len()),
        Value::Object(fields) => fields.values().map(longest_string).max_by_key(|text| text.len()),
        _ => value.as_str(),
    };
    longest.unwrap_or_default()
}

/// Only the ASCII letters, so that line numbers, indentation and JSON's escapes make no difference.
fn letters(text: &str) -> String {
    let (mut letters, mut is_escaped, mut digits_left) = (String::new(), false, 0);
    for byte in text.bytes() {
        match byte {
            _ if digits_left > 0 && byte.is_ascii_hexdigit() => digits_left -= 1,
            b'u' if is_escaped => digits_left = 4,
            b'n' | b'r' | b't' if is_escaped => {}
            _ => {
                digits_left = 0;
                letters.extend(byte.is_ascii_alphabetic().then_some(char::from(byte)));
            }
        }
        is_escaped = byte == b'\\';
    }
    letters
}
