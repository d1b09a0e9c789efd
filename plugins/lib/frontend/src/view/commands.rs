//! How slash commands and `!commands` look: while they run, and afterwards.

use std::time::Duration;

use dshd_sdk::api::{
    commands::{CommandOutcome, CommandProgress, CommandResult},
    log::{Event, LogEvent},
    user_shell::ShellRan,
};

use super::{
    calls,
    live::SPINNER,
    markdown, plural,
    text::{ACCENT, BAD, DIM, Line, NOTICE, PLAIN},
};
use crate::terminal::one_line;

/// The most lines that a slash command and a shell command print.
const RESULT_LINES: usize = 1000;
const SHELL_LINES: usize = 60;

/// A line that is wider counts as several.
const LINE_WIDTH: usize = 200;

const LABEL_BYTES: usize = 16;

/// How much of a running command's text is kept. Markdown cannot be cut, so it stops growing instead.
const OUTPUT_BYTES: usize = 8 << 10;
const MARKDOWN_BYTES: usize = 64 << 10;
const OUTPUT_LINES: usize = 8;

/// What a running command has streamed.
#[derive(Default)]
pub struct Preview {
    status: String,
    markdown: String,
    output: String,
}

impl Preview {
    pub fn add(&mut self, progress: CommandProgress) {
        match progress {
            CommandProgress::Started { .. } => {}
            CommandProgress::Status(status) => self.status = status,
            CommandProgress::Markdown(_) if self.markdown.len() > MARKDOWN_BYTES => {}
            CommandProgress::Markdown(text) => self.markdown += &text,
            CommandProgress::Output(text) => {
                self.output += &text;
                self.output
                    .drain(..self.output.ceil_char_boundary(self.output.len().saturating_sub(OUTPUT_BYTES)));
            }
        }
    }

    /// The last rows of its text, and then a row with a spinner and its time. What was typed gives way to those.
    pub fn rows(&self, typed: &str, time: Duration, hint: &str, width: usize, height: usize) -> Vec<Line> {
        let lines = markdown::render(&self.markdown);
        let mut rows: Vec<_> =
            lines[lines.len().saturating_sub(height)..].iter().flat_map(|line| line.rows(width)).collect();
        let skipped = self.output.lines().count().saturating_sub(OUTPUT_LINES);
        rows.extend(self.output.lines().skip(skipped).map(calls::output));
        let mut rows = rows.split_off(rows.len().saturating_sub(height));

        let end = Line::new(format!(" · {}s{hint}", time.as_secs()), DIM);
        let spinner = Line::new(SPINNER[(time.as_millis() / 100 % 10) as usize], ACCENT);
        let start = spinner.with(format!(" {}", one_line(typed)), PLAIN);
        rows.push(start.clipped(width.saturating_sub(end.width()).max(width / 3)).join(&end));
        rows.extend((!self.status.is_empty()).then(|| calls::indented(&one_line(&self.status), DIM)));
        rows
    }
}

/// The blocks for an event of the log. There are none unless it is the end of a command.
pub fn logged(event: &Event, full: bool) -> Vec<Vec<Line>> {
    match event.kind.as_str() {
        ShellRan::TYPE => event.data.parse().iter().map(|ran| shell(ran, full)).collect(),
        CommandResult::TYPE => {
            let blocks = |CommandResult { line, outcome }| [typed(&line), result(&outcome, full)];
            event.data.parse().into_iter().flat_map(blocks).collect()
        }
        _ => Vec::new(),
    }
}

pub fn typed(line: &str) -> Vec<Line> {
    bounded(Line::marked(Line::new("› ", ACCENT), line, DIM), SHELL_LINES)
}

pub fn result(outcome: &CommandOutcome, full: bool) -> Vec<Line> {
    let lines = match outcome.text.as_deref().unwrap_or_default() {
        text if outcome.is_diff => calls::diff(text),
        text if outcome.is_markdown => markdown::render(text),
        text => text.lines().map(plain).collect(),
    };
    if full { lines } else { bounded(lines, RESULT_LINES) }
}

/// A line that wraps goes on beneath its text: after its indent, and after a short label with a gap.
fn plain(line: &str) -> Line {
    let indent = line.len() - line.trim_start().len();
    let label = line[indent..].find("  ").map(|gap| line.len() - line[indent + gap..].trim_start().len());
    let (start, rest) = line.split_at(label.filter(|end| *end <= LABEL_BYTES).unwrap_or(indent));
    Line::new(start, PLAIN).hanging().with(rest, PLAIN)
}

fn shell(ran: &ShellRan, full: bool) -> Vec<Line> {
    let mut lines = typed(&ran.line());
    let output = ran.output.trim_end().lines().map(|line| calls::indented(line, PLAIN)).collect();
    lines.extend(if full { output } else { bounded(output, SHELL_LINES) });
    let style = match ran.exit {
        None => NOTICE,
        Some(exit) if exit.code == Some(0) => DIM,
        Some(_) => BAD,
    };
    let private = if ran.is_private { " · kept from the model" } else { "" };
    lines.push(Line::new(ran.ending(), style).with(private, DIM));
    lines
}

/// The start and the end of lines that would take more than about `limit` rows.
fn bounded(mut lines: Vec<Line>, limit: usize) -> Vec<Line> {
    let widest = limit / 3 * LINE_WIDTH;
    lines.iter_mut().filter(|line| line.width() > widest).for_each(|line| *line = line.clipped(widest));
    let fitting = |lines: &mut dyn Iterator<Item = &Line>, room: usize| {
        let ends = lines.scan(0, |used, line| {
            *used += line.width().div_ceil(LINE_WIDTH).max(1);
            Some(*used)
        });
        ends.take_while(|end| *end <= room).count()
    };
    if fitting(&mut lines.iter(), limit + 1) < lines.len() {
        let (head, tail) =
            (fitting(&mut lines.iter(), limit / 3), fitting(&mut lines.iter().rev(), limit - limit / 3));
        let left_out = head..lines.len() - tail;
        let note = calls::indented(&format!("… {}", plural(left_out.len(), "more line")), DIM);
        lines.splice(left_out, [note]);
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_result_keeps_its_start_and_its_end_also_if_its_lines_are_wide() {
        for (count, width, shown) in
            [(7, 1, 7), (8, 1, 7), (5000, 1, 7), (1, 100_000, 1), (50, 300, 4), (50, 9000, 4)]
        {
            let lines = bounded(vec![Line::new("x".repeat(width), PLAIN); count], 6);
            assert_eq!(lines.len(), shown, "{count} lines of {width}");
            assert!(lines.iter().all(|line| line.width() <= 2 * LINE_WIDTH));
        }
    }
}
