//! How the part of a transcript looks that still changes.

use dshd_sdk::api::tasks::TodoStatus;

use super::{
    Transcript, calls,
    entry::end_of,
    text::{ACCENT, DIM, Line},
};

/// How many of the last lines are shown of a running command's output, and rows of reasoning that will fold.
const OUTPUT_LINES: usize = 8;
const REASONING_ROWS: usize = 8;

/// How much of a running command's output is kept.
const OUTPUT_BYTES: usize = 8192;

const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];

impl Transcript {
    /// The last rows of what has not been printed.
    pub fn live(&self, width: usize, height: usize) -> Vec<Line> {
        let underway = self.underway(width, if self.entries.keeps() { REASONING_ROWS } else { height });
        let mut lines = self.entries.last_waiting(height.saturating_sub(underway.len()));
        lines.extend(underway);
        last_rows(&lines, width, height)
    }

    /// What is in no entry yet, with so many rows of reasoning at most.
    pub fn underway(&self, width: usize, reasoning_rows: usize) -> Vec<Line> {
        let mut lines = last_rows(&thought(end_of(self.reasoning.rest())), width, reasoning_rows);
        if !lines.is_empty() && !self.reasoning.has_begun() {
            lines.insert(0, Line::default());
        }
        lines.extend(self.text.lines());
        if let Some(draft) = &self.draft {
            lines.push(Line::default());
            lines.extend(draft.lines().iter().map(|line| line.clipped(width)));
        }
        for (at, (call, output)) in self.calls.iter().enumerate() {
            if at > 0 && !self.subagents.is_at_work_for(&call.id) {
                lines.push(calls::brief(call).clipped(width));
            }
            lines.extend(output_tail(output).map(|line| line.clipped(width)));
        }
        lines.extend(self.subagents.lines(now(), width));
        lines
    }

    /// What the open turn is doing, and for how long it has run.
    pub fn activity(&self) -> Option<Line> {
        let now = now();
        let elapsed = now.saturating_sub(self.running?);
        let doing = match (self.calls.front(), &self.draft) {
            (Some((call, _)), _) => format!("Running {}", call.name),
            (_, Some(draft)) => format!("Writing {}", draft.progress()),
            _ if self.retry_at > now => format!("Trying again in {}s", (self.retry_at - now).div_ceil(1000)),
            _ if self.text.is_empty() => "Thinking".to_owned(),
            _ => "Writing".to_owned(),
        };
        Some(spinner(elapsed.into()).with(format!(" {doing} · {}s", elapsed / 1000), DIM))
    }

    /// How far the todos have got, and the one that is in progress. `None` once all are done.
    pub fn todo(&self) -> Option<Line> {
        let having = |status| self.todos.iter().filter(move |todo| todo.status == status);
        let next = having(TodoStatus::InProgress).chain(having(TodoStatus::Pending)).next()?;
        let done = having(TodoStatus::Completed).count();
        Some(Line::new(format!("  todo {done}/{}: {}", self.todos.len(), next.content), DIM))
    }
}

pub fn spinner(elapsed_ms: u128) -> Line {
    Line::new(SPINNER[(elapsed_ms / 100 % 10) as usize], ACCENT)
}

/// Adds to a running command's output, and keeps only its end.
pub fn add_output(output: &mut String, text: &str) {
    *output += text;
    output.drain(..output.ceil_char_boundary(output.len().saturating_sub(OUTPUT_BYTES)));
}

pub fn output_tail(output: &str) -> impl Iterator<Item = Line> {
    let skipped = output.lines().count().saturating_sub(OUTPUT_LINES);
    output.lines().skip(skipped).map(|line| calls::output(line, DIM))
}

pub fn thought(text: &str) -> Vec<Line> {
    Line::marked(Line::default(), text, DIM.italic())
}

fn last_rows(lines: &[Line], width: usize, height: usize) -> Vec<Line> {
    let backwards = lines.iter().rev().flat_map(|line| line.rows(width).into_iter().rev());
    let mut rows: Vec<_> = backwards.take(height).collect();
    rows.reverse();
    rows
}

/// As the log counts time.
fn now() -> u64 {
    u64::try_from(jiff::Timestamp::now().as_millisecond()).unwrap_or(0)
}
