//! How tool calls and their results look.

use anstyle::Style;
use dshd_sdk::api::{
    content::{Block, ToolCall, text_of},
    tools::ToolResult,
};
use serde_json::Value;

use super::{
    plural,
    text::{ACCENT, BAD, BOLD, DIM, GOOD, Line, PLAIN},
};

/// The arguments that say what a call is about, in the order in which they are shown.
const SUBJECTS: &[&str] =
    &["command", "operation", "pattern", "file_path", "path", "url", "queries", "name", "code"];

/// How many lines are shown of a call, a result and a diff, unless all is asked for.
const CALL_LINES: usize = 8;
const RESULT_LINES: usize = 6;
const DIFF_LINES: usize = 60;
const LINE_WIDTH: usize = 300;

/// What a call is about, such as its command or its file.
pub fn subject(call: &ToolCall) -> String {
    let Ok(Value::Object(arguments)) = serde_json::from_str(&call.arguments) else {
        return call.arguments.clone();
    };
    if let Some(Value::Array(todos)) = arguments.get("todos") {
        return todos.iter().map(todo).collect::<Vec<_>>().join("\n");
    }
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let telling: Vec<_> = SUBJECTS.iter().filter_map(|name| arguments.get(*name)).map(text).collect();
    match arguments.get("description") {
        _ if !telling.is_empty() => telling.join(" "),
        Some(description) => text(description),
        // A question or a plan is shown when it is asked.
        None if arguments.keys().all(|name| name == "questions" || name == "plan") => String::new(),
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

pub fn heading(call: &ToolCall, full: bool) -> Vec<Line> {
    let mark = Line::new("• ", ACCENT).with(&call.name, BOLD).with(" ", PLAIN);
    let subject = subject(call);
    match Line::marked(mark.clone(), &subject, PLAIN) {
        lines if lines.is_empty() => vec![mark],
        lines if full => lines,
        lines => abridged(lines, CALL_LINES),
    }
}

pub fn result(name: &str, result: &ToolResult, full: bool) -> Vec<Line> {
    let text = text_of(&result.content);
    let changes = result.detail.as_ref().and_then(|detail| detail["diff"].as_str());
    let (mut lines, limit) = match changes {
        Some(changes) => (diff(changes), DIFF_LINES),
        None if name == "read" && result.error.is_none() && !full => {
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

fn indented(text: &str, style: Style) -> Line {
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
