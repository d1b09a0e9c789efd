//! How tool calls look, and the lines of their results.

use anstyle::Style;
use dshd_sdk::api::{log::LoggedCall, tools::Role};
use serde_json::Value;

use super::text::{ACCENT, BAD, BOLD, DIM, GOOD, Line, PLAIN};

/// What a call is about, such as its command or its file.
pub fn subject(call: &LoggedCall) -> String {
    let Ok(Value::Object(arguments)) = serde_json::from_str(&call.arguments) else {
        return call.arguments.clone();
    };
    let traits = call.traits();
    let with_role = |role| traits.arguments(role).find_map(|name| arguments.get(name));
    if let Some(Value::Array(todos)) = with_role(Role::Todos) {
        return todos.iter().map(todo).collect::<Vec<_>>().join("\n");
    }
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let names = traits.heading.as_deref().unwrap_or_default();
    let shown: Vec<_> = names.iter().filter_map(|name| arguments.get(name)).map(text).collect();
    match with_role(Role::Description) {
        _ if !shown.is_empty() || names.is_empty() || arguments.is_empty() => shown.join(" "),
        Some(description) => text(description),
        None => call.arguments.clone(),
    }
}

fn todo(item: &Value) -> String {
    let mark = match item["status"].as_str() {
        Some("completed") => 'x',
        Some("in_progress") => '>',
        _ => ' ',
    };
    format!("[{mark}] {}", item["content"].as_str().unwrap_or_default())
}

pub fn heading(call: &LoggedCall) -> Vec<Line> {
    titled(&call.name, &subject(call))
}

pub fn titled(name: &str, subject: &str) -> Vec<Line> {
    let mark = Line::new("• ", ACCENT).with(name, BOLD).with(" ", PLAIN);
    if subject.is_empty() { vec![mark] } else { Line::marked(mark, subject, PLAIN) }
}

/// The first line of the heading.
pub fn brief(call: &LoggedCall) -> Line {
    titled(&call.name, subject(call).lines().next().unwrap_or_default()).swap_remove(0)
}

/// A line that a program printed, without its colours and as its last carriage return left it.
pub fn output(line: &str, style: Style) -> Line {
    let last = line.trim_end_matches('\r').rsplit('\r').next().unwrap_or_default();
    indented(&console::strip_ansi_codes(last), style)
}

/// A unified diff, without the names of the file if it starts with them.
pub fn diff(text: &str) -> Vec<Line> {
    hunks(text).map(|line| indented(line, diff_style(line))).collect()
}

pub fn hunks(diff: &str) -> impl Iterator<Item = &str> {
    diff.lines().skip_while(|line| line.starts_with("--- ") || line.starts_with("+++ "))
}

pub fn diff_style(line: &str) -> Style {
    match line.chars().next() {
        Some('+') => GOOD,
        Some('-') => BAD,
        Some('@') => DIM,
        _ => PLAIN,
    }
}

pub fn indented(text: &str, style: Style) -> Line {
    Line::new("  ", PLAIN).with(text, style)
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_call_is_shown_as_its_tool_declares_or_else_by_the_defaults() {
        let todos = json!([{"content": "a", "status": "completed"}]);
        for (name, traits, arguments, expected) in [
            ("any", json!({"roles": {"run": "command"}}), json!({"run": "ls", "description": "d"}), "ls"),
            ("any", json!({"heading": ["b", "a"]}), json!({"a": 1, "b": "x", "path": "p"}), "x 1"),
            ("any", json!({"heading": []}), json!({"path": "p"}), ""),
            ("any", json!({"roles": {"why": "description"}}), json!({"why": "d", "a": 1}), "d"),
            ("any", json!({"roles": {"steps": "todos"}}), json!({"steps": todos}), "[x] a"),
            // A tool that declares nothing, or a log of an earlier release.
            ("grep", json!(null), json!({"path": "src", "pattern": "x"}), "x src"),
            ("subagent", json!(null), json!({"description": "d", "prompt": "p"}), "d"),
            ("todo_write", json!(null), json!({"todos": todos}), "[x] a"),
            ("exit_plan_mode", json!(null), json!({"plan": "p"}), ""),
            ("any", json!(null), json!({"a": 1}), r#"{"a":1}"#),
            ("any", json!(null), json!({}), ""),
        ] {
            let call = json!({"id": "1", "name": name, "arguments": arguments.to_string(), "traits": traits});
            assert_eq!(subject(&from_value(call.clone()).unwrap()), expected, "{call}");
        }
    }
}
