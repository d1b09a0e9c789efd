//! How tool calls and their results look.

use anstyle::Style;
use dshd_sdk::api::{
    content::{Block, text_of},
    log::LoggedCall,
    tools::{ResultFormat, Role, ToolResult},
};
use serde_json::Value;

use super::{
    plural,
    text::{ACCENT, BAD, BOLD, DIM, GOOD, Line, PLAIN},
};

/// How many lines are shown of a call, a result and a diff, unless all is asked for.
const CALL_LINES: usize = 8;
const RESULT_LINES: usize = 6;
const DIFF_LINES: usize = 60;
const LINE_WIDTH: usize = 300;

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

pub fn heading(call: &LoggedCall, full: bool) -> Vec<Line> {
    let mark = Line::new("• ", ACCENT).with(&call.name, BOLD).with(" ", PLAIN);
    let subject = subject(call);
    match Line::marked(mark.clone(), &subject, PLAIN) {
        lines if lines.is_empty() => vec![mark],
        lines if full => lines,
        lines => abridged(lines, CALL_LINES),
    }
}

pub fn result(call: &LoggedCall, result: &ToolResult, full: bool) -> Vec<Line> {
    let text = text_of(&result.content);
    let is_file = call.traits().result_format == Some(ResultFormat::File);
    let (mut lines, limit) = match result.diff() {
        Some(changes) => (diff(changes), DIFF_LINES),
        None if is_file && result.error.is_none() && !full => {
            (vec![indented(&plural(text.lines().count(), "line"), DIM)], RESULT_LINES)
        }
        None if result.error.is_some() => {
            let text = console::strip_ansi_codes(text.trim_end());
            (Line::marked(Line::new("  ", PLAIN), &text, BAD), RESULT_LINES)
        }
        None => (text.trim_end().lines().map(output).collect(), RESULT_LINES),
    };
    let images = result.content.iter().filter(|block| matches!(block, Block::Image(_)));
    lines.extend(images.map(|_| indented("[image]", DIM)));
    if full { lines } else { abridged(lines, limit) }
}

/// A line that a program printed, without its colours and as its last carriage return left it.
pub fn output(line: &str) -> Line {
    let last = line.trim_end_matches('\r').rsplit('\r').next().unwrap_or_default();
    indented(&console::strip_ansi_codes(last), DIM)
}

/// A unified diff, without the names of the file if it starts with them.
pub fn diff(text: &str) -> Vec<Line> {
    let is_name = |line: &&str| line.starts_with("--- ") || line.starts_with("+++ ");
    text.lines().skip_while(is_name).map(|line| indented(line, diff_style(line))).collect()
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

/// The start and the end, which is where commands put their verdict.
fn abridged(mut lines: Vec<Line>, limit: usize) -> Vec<Line> {
    if lines.len() > limit + 1 {
        let left_out = limit / 3..lines.len() - (limit - limit / 3);
        let note = indented(&format!("… {} more lines", left_out.len()), DIM);
        lines.splice(left_out, [note]);
    }
    lines
        .into_iter()
        .map(|line| if line.width() > LINE_WIDTH { line.clipped(LINE_WIDTH) } else { line })
        .collect()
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
