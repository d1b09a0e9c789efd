//! The tasks that a session has given to subagents. Their work is in their own logs, which a frontend may read.

use std::{collections::VecDeque, sync::Arc};

use dshd_sdk::{
    Result,
    api::{
        log::{Input, LogEvent, LoggedCall, Outcome},
        sessions::{Followed, Page},
        subagents::{Delegate, SubagentEnded},
    },
};

use super::{
    Transcript, calls,
    entries::Entries,
    entry::{self, Entry, Part},
    plural,
    text::{BAD, DIM, Line, PLAIN},
};
use crate::terminal::one_line;

/// How many calls are shown of each subagent that is at work, and of all together.
const LATEST_CALLS: usize = 3;
const ALL_CALLS: usize = 8;

#[derive(Default)]
pub struct Subagents {
    tasks: Vec<Task>,
    /// The end of the part of a fork that is a copy. The tasks in it never end here.
    pub(super) copied: u64,
    /// The frontend does the [readings](Self::readings), so a summary can wait for the last.
    pub are_read: bool,
}

/// A page of a subagent's log that is wanted.
#[derive(Clone)]
pub struct Reading {
    pub session: String,
    pub from: u64,
    task: usize,
    /// The task had ended before, so the log has all of it.
    is_final: bool,
}

#[derive(Default)]
struct Task {
    asked: Delegate,
    session: String,
    /// In milliseconds since 1970.
    started: u64,
    ended: Option<(u64, Outcome)>,
    is_running: bool,
    /// Its log is to be read.
    is_wanted: bool,
    is_read: bool,
    next: u64,
    /// From the task's first input on.
    work: Option<Box<Transcript>>,
    calls: usize,
    latest: VecDeque<Line>,
    summary: Option<Arc<Entry>>,
}

impl Subagents {
    /// How many are at work.
    pub fn running(&self) -> usize {
        self.at_work().count()
    }

    /// As [`Transcript::left_running`], for the work that has been read.
    pub fn left_running(&self) -> usize {
        self.tasks.iter().filter_map(|task| task.work.as_ref()).map(|work| work.left_running).sum()
    }

    /// What has been read of a task's work.
    pub fn work(&self, task: usize) -> &[Arc<Entry>] {
        self.tasks.get(task).and_then(|task| task.work.as_ref()).map_or(&[], |work| work.entries.all())
    }

    /// Asks for the work of one task, or of all.
    pub fn want(&mut self, only: Option<usize>) {
        for (at, task) in self.tasks.iter_mut().enumerate() {
            task.is_wanted |= only.is_none_or(|only| only == at);
        }
    }

    /// Whether finished work has been asked for that is not here yet.
    pub fn is_behind(&self) -> bool {
        self.readings().any(|reading| reading.is_final)
    }

    /// Those of a task that is at work come again and again.
    pub fn readings(&self) -> impl Iterator<Item = Reading> {
        let wanted = self
            .tasks
            .iter()
            .enumerate()
            .filter(|(_, task)| (task.is_running || task.is_wanted) && !task.is_read);
        wanted.map(|(at, task)| Reading {
            session: task.session.clone(),
            from: task.next,
            task: at,
            is_final: !task.is_running,
        })
    }

    pub fn read(&mut self, reading: &Reading, page: Result<Page>) {
        let Some(task) = self.tasks.get_mut(reading.task).filter(|task| task.next == reading.from) else {
            return;
        };
        match page {
            Ok(page) => task.is_read = task.take(page) && reading.is_final,
            Err(error) if reading.is_final => {
                task.work().note(&format!("Its work cannot be read: {}", error.message), BAD);
                task.is_read = true;
            }
            // Its log may not exist yet.
            Err(_) => {}
        }
        if task.is_read
            && let Some(summary) = task.summary.take()
        {
            summary.fill(task.summary());
        }
    }

    pub(super) fn start(&mut self, asked: Delegate, seq: u64, time: u64, entries: &mut Entries) {
        let session = asked.subagent.clone().unwrap_or_default();
        let task = Task { asked, session, started: time, is_running: seq > self.copied, ..Task::default() };
        let (number, session, description) = (self.tasks.len(), task.session.clone(), task.name());
        entries.push(Part::Task { number, session, description }, true);
        self.tasks.push(task);
    }

    pub(super) fn end(&mut self, end: &SubagentEnded, time: u64, continued: bool, entries: &mut Entries) {
        let Some(task) = self.tasks.iter_mut().rfind(|task| task.asked.key == end.key) else { return };
        (task.ended, task.is_running) = (Some((time, end.outcome)), false);
        let summary = entries.push(Part::Summary(task.summary()), continued);
        match self.are_read {
            true => (task.is_wanted, task.summary) = (true, Some(summary)),
            false => summary.fill(task.summary()),
        }
    }

    pub(super) fn is_at_work_for(&self, call: &str) -> bool {
        self.at_work().any(|task| task.asked.call_id.as_deref() == Some(call))
    }

    /// Each one that is at work, with its latest calls.
    pub(super) fn lines(&self, now: u64, width: usize) -> Vec<Line> {
        let (mut lines, shown) = (Vec::new(), (ALL_CALLS / self.running().max(1)).clamp(1, LATEST_CALLS));
        for task in self.at_work() {
            let figures = Line::new(task.figures(now), DIM);
            let name =
                entry::task("").with(task.name(), PLAIN).clipped(width.saturating_sub(figures.width()));
            lines.push(name.join(&figures).clipped(width));
            let latest = task.latest.iter().skip(task.latest.len().saturating_sub(shown));
            lines.extend(latest.map(|call| Line::new("    ", PLAIN).join(call).clipped(width)));
        }
        lines
    }

    fn at_work(&self) -> impl Iterator<Item = &Task> {
        self.tasks.iter().filter(|task| task.is_running)
    }
}

impl Task {
    /// Takes the events of this task: a fork's log starts with a copy, and a subagent may have had other
    /// tasks. True if no more of them is in the log.
    fn take(&mut self, page: Page) -> bool {
        for event in page.events {
            if self.ended.is_some_and(|(ended, _)| event.time > ended) {
                return true;
            }
            self.next = event.seq + 1;
            if self.work.is_none() && (event.time < self.started || event.kind != Input::TYPE) {
                continue;
            }
            if event.kind == LoggedCall::TYPE
                && let Ok(call) = event.data.parse::<LoggedCall>()
            {
                self.calls += 1;
                self.latest.push_back(calls::brief(&call));
                self.latest.drain(..self.latest.len().saturating_sub(LATEST_CALLS));
            }
            self.work().feed(Followed::Event(event));
        }
        page.next.is_none()
    }

    fn work(&mut self) -> &mut Transcript {
        self.work.get_or_insert_with(|| Box::new(Transcript::kept()))
    }

    fn name(&self) -> String {
        match one_line(&self.asked.description) {
            name if name.is_empty() => format!("subagent {}", self.session),
            name => name,
        }
    }

    /// Such as ` · 3 calls · 12s`.
    fn figures(&self, time: u64) -> String {
        let calls = (self.calls > 0).then(|| format!(" · {}", plural(self.calls, "call")));
        format!("{} · {}s", calls.unwrap_or_default(), time.saturating_sub(self.started) / 1000)
    }

    fn summary(&self) -> Line {
        let (time, outcome) = self.ended.unwrap_or((self.started, Outcome::Cancelled));
        let (verdict, style) = match outcome {
            Outcome::Completed => ("done", DIM),
            Outcome::Cancelled => ("stopped", DIM),
            Outcome::Failed => ("failed", BAD),
        };
        entry::task(&format!("{}: ", self.name())).with(verdict, style).with(self.figures(time), DIM)
    }
}
