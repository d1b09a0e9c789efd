//! How slash commands and `!commands` look: while they run, and afterwards.

use std::time::Duration;

use dshd_sdk::api::{
    commands::{CommandOutcome, CommandProgress, CommandResult},
    log::{Event, LogEvent},
    user_shell::ShellRan,
};

use super::{
    Transcript, calls,
    entry::Part,
    live::{add_output, output_tail, spinner},
    markdown,
    text::{ACCENT, BAD, DIM, Line, NOTICE, PLAIN},
};
use crate::terminal::one_line;

/// How many lines of the start and of the end are shown of a slash command's result, and of a shell command's.
const RESULT_LINES: (usize, usize) = (300, 700);
const SHELL_LINES: (usize, usize) = (20, 40);

const LABEL_BYTES: usize = 16;

/// How much of a running command's Markdown is kept. It cannot be cut, so it stops growing instead.
const MARKDOWN_BYTES: usize = 64 << 10;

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
            CommandProgress::Output(text) => add_output(&mut self.output, &text),
        }
    }

    /// The last rows of its text, and then a row with a spinner and its time. What was typed gives way to those.
    pub fn rows(&self, typed: &str, time: Duration, hint: &str, width: usize, height: usize) -> Vec<Line> {
        let lines = markdown::render(&self.markdown);
        let mut rows: Vec<_> =
            lines[lines.len().saturating_sub(height)..].iter().flat_map(|line| line.rows(width)).collect();
        rows.extend(output_tail(&self.output));
        let mut rows = rows.split_off(rows.len().saturating_sub(height));

        let end = Line::new(format!(" · {}s{hint}", time.as_secs()), DIM);
        let start = spinner(time.as_millis()).with(format!(" {}", one_line(typed)), PLAIN);
        rows.push(start.clipped(width.saturating_sub(end.width()).max(width / 3)).join(&end));
        rows.extend((!self.status.is_empty()).then(|| calls::indented(&one_line(&self.status), DIM)));
        rows
    }
}

impl Transcript {
    /// Shows the event if it is the end of a command, and says whether it was.
    pub(super) fn logged_command(&mut self, event: &Event) -> bool {
        match event.kind.as_str() {
            ShellRan::TYPE => event.data.parse().map(|ran| self.shell(&ran)).is_ok(),
            CommandResult::TYPE => {
                let Ok(CommandResult { line, outcome }) = event.data.parse() else { return false };
                self.command_line(&line);
                self.command_result(&outcome);
                true
            }
            _ => false,
        }
    }

    pub fn command_line(&mut self, line: &str) {
        self.long(Line::marked(Line::new("› ", ACCENT), line, DIM), SHELL_LINES, false);
    }

    pub fn command_result(&mut self, outcome: &CommandOutcome) {
        let lines = match outcome.text.as_deref().unwrap_or_default() {
            text if outcome.is_diff => calls::diff(text),
            text if outcome.is_markdown => markdown::render(text),
            text => text.lines().map(plain).collect(),
        };
        self.long(lines, RESULT_LINES, false);
    }

    fn shell(&mut self, ran: &ShellRan) {
        self.command_line(&ran.line());
        let mut lines: Vec<_> =
            ran.output.trim_end().lines().map(|line| calls::indented(line, PLAIN)).collect();
        let style = match ran.exit {
            None => NOTICE,
            Some(exit) if exit.code == Some(0) => DIM,
            Some(_) => BAD,
        };
        let private = if ran.is_private { " · kept from the model" } else { "" };
        lines.push(Line::new(ran.ending(), style).with(private, DIM));
        self.long(lines, SHELL_LINES, true);
    }

    fn long(&mut self, lines: Vec<Line>, ends: (usize, usize), continued: bool) {
        if !lines.is_empty() {
            self.entries.push(Part::Long { lines, ends }, continued);
        }
    }
}

/// A line that wraps goes on beneath its text: after its indent, and after a short label with a gap.
fn plain(line: &str) -> Line {
    let indent = line.len() - line.trim_start().len();
    let label = line[indent..].find("  ").map(|gap| line.len() - line[indent + gap..].trim_start().len());
    let (start, rest) = line.split_at(label.filter(|end| *end <= LABEL_BYTES).unwrap_or(indent));
    Line::new(start, PLAIN).hanging().with(rest, PLAIN)
}
