//! Turns what a follower of a session gets into lines: finished ones, and those that still change.

use std::collections::{HashMap, HashSet, VecDeque};

use dshd_sdk::api::{
    approval::{Answered, OpenQuestion},
    content::{Block, calls_of, text_of},
    llm::{Delta, Reply, Stop},
    log::{Event, Input, LoggedCall, Outcome, Record, Settings, TurnEnd},
    sessions::{Followed, Live},
    tasks::{Goal, GoalStatus, Todo, TodoStatus},
};

use super::{
    calls, commands, markdown, question,
    tally::Tally,
    text::{ACCENT, BAD, BOLD, DIM, Line, NOTICE, PLAIN},
    text_and_reasoning,
};

/// How much of a running command's output is kept, and how many of its last lines are shown.
const OUTPUT_BYTES: usize = 8192;
const OUTPUT_LINES: usize = 8;

/// A longer message that a command has made is shown as the command.
const PROMPT_LINES: usize = 8;

pub(super) const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];

#[derive(Clone, Copy, Default)]
pub struct Detail {
    /// The user's messages, the answers and the turns' ends. Without it, there is only the work between.
    pub dialogue: bool,
    pub reasoning: bool,
    /// Whole results, and the messages that plugins wrote.
    pub full: bool,
}

#[derive(Default)]
pub struct Transcript {
    pub settings: Settings,
    /// The model of the last request.
    pub model: Option<String>,
    pub inbox: Vec<Input>,
    todos: Vec<Todo>,
    pub goal: Option<Goal>,
    /// The keys of the tasks that subagents are at work on.
    pub subagents: HashSet<String>,
    /// The tokens of the last request and its reply.
    pub context: u64,
    pub tally: Tally,
    /// When the open turn started, in milliseconds since 1970.
    pub running: Option<u64>,
    /// The key of the input that started it.
    turn_input: String,
    /// When a request that failed is sent again.
    retry_at: u64,
    detail: Detail,
    finished: Vec<Line>,
    /// Whether a line has been finished, so that the next block needs a blank one before it.
    begun: bool,
    reasoning: Growing,
    text: Growing,
    /// The last reply that made no call.
    answer: String,
    /// Results are logged in the order of the calls, so only the first has its heading printed.
    calls: VecDeque<(LoggedCall, String)>,
    asked: Vec<OpenQuestion>,
    /// By the long message that a command has made, what the user typed.
    typed: HashMap<String, String>,
}

/// Text that is streamed, and how much of it is in finished lines.
#[derive(Default)]
struct Growing {
    source: String,
    shown: usize,
}

impl Growing {
    fn rest(&self) -> &str {
        &self.source[self.shown..]
    }

    fn advance(&mut self, settled: fn(&str) -> usize) -> String {
        let part = self.rest()[..settled(self.rest())].to_owned();
        self.shown += part.len();
        part
    }

    /// What is left to show of the logged text: all of it, if it is not what was streamed.
    fn conclude(&mut self, whole: &str) -> String {
        let Self { source, shown } = std::mem::take(self);
        whole.strip_prefix(&source[..shown]).unwrap_or(whole).to_owned()
    }
}

impl Transcript {
    pub fn new(detail: Detail) -> Self {
        Self { detail, ..Self::default() }
    }

    pub fn feed(&mut self, item: Followed) {
        match item {
            Followed::Event(event) if event.kind == "approval/asked" => self.asked.extend(event.data.parse()),
            Followed::Event(event) if event.kind == "approval/answered" => {
                event.data.parse().into_iter().for_each(|answered| self.answered(answered));
            }
            Followed::Event(event) => {
                self.command_ended(&event);
                if let Ok(Some(record)) = event.record() {
                    self.record(record, event.time);
                }
            }
            Followed::Live(Live::Delta(Delta::Text(text))) => self.text.source += &text,
            Followed::Live(Live::Delta(Delta::Reasoning(text))) if self.detail.reasoning => {
                self.reasoning.source += &text;
            }
            Followed::Live(Live::Output { call_id, text }) => {
                if let Some((_, output)) = self.calls.iter_mut().find(|(call, _)| call.id == call_id) {
                    *output += &text;
                    output.drain(..output.ceil_char_boundary(output.len().saturating_sub(OUTPUT_BYTES)));
                }
            }
            Followed::Live(Live::Stalled(error)) if self.detail.dialogue => self.note(&error.message, BAD),
            Followed::Live(_) => {}
        }
    }

    /// The lines that have been finished since the last call.
    pub fn take(&mut self) -> Vec<Line> {
        let continued = self.reasoning.shown > 0;
        let whole_lines = |text: &str| text.trim_end().rfind('\n').map_or(0, |at| at + 1);
        let part = self.reasoning.advance(if self.text.source.is_empty() { whole_lines } else { str::len });
        self.add(thought(&part), continued);
        if self.detail.dialogue {
            let part = self.text.advance(markdown::settled);
            self.block(markdown::render(&part));
        }
        std::mem::take(&mut self.finished)
    }

    /// The last rows of what is under way.
    pub fn live(&self, width: usize, height: usize) -> Vec<Line> {
        let mut lines = thought(self.reasoning.rest());
        if !lines.is_empty() && self.reasoning.shown == 0 {
            lines.insert(0, Line::default());
        }
        if !self.text.rest().trim().is_empty() {
            lines.push(Line::default());
            lines.extend(markdown::render(self.text.rest()));
        }
        for (at, (call, output)) in self.calls.iter().enumerate() {
            if at > 0 {
                lines.extend(calls::heading(call, false).first().map(|line| line.clipped(width)));
            }
            let tail = output.lines().skip(output.lines().count().saturating_sub(OUTPUT_LINES));
            lines.extend(tail.map(|line| calls::output(line).clipped(width)));
        }
        let lines = &lines[lines.len().saturating_sub(height)..];
        let mut rows: Vec<_> = lines.iter().flat_map(|line| line.rows(width)).collect();
        rows.split_off(rows.len().saturating_sub(height))
    }

    /// What the open turn is doing, and for how long it has run.
    pub fn activity(&self) -> Option<Line> {
        let now = u64::try_from(jiff::Timestamp::now().as_millisecond()).unwrap_or(0);
        let elapsed = now.saturating_sub(self.running?);
        let doing = match self.calls.front() {
            Some((call, _)) => format!("Running {}", call.name),
            None if self.retry_at > now => {
                format!("Trying again in {}s", (self.retry_at - now).div_ceil(1000))
            }
            None if self.text.source.is_empty() => "Thinking".to_owned(),
            None => "Writing".to_owned(),
        };
        let spinner = SPINNER[(elapsed / 100 % 10) as usize];
        Some(Line::new(spinner, ACCENT).with(format!(" {doing} · {}s", elapsed / 1000), DIM))
    }

    /// How far the todos have got, and the one that is in progress. `None` once all are done.
    pub fn todo(&self) -> Option<Line> {
        let having = |status| self.todos.iter().filter(move |todo| todo.status == status);
        let next = having(TodoStatus::InProgress).chain(having(TodoStatus::Pending)).next()?;
        let done = having(TodoStatus::Completed).count();
        Some(Line::new(format!("  todo {done}/{}: {}", self.todos.len(), next.content), DIM))
    }

    /// Adds finished lines, set apart from those before.
    pub fn block(&mut self, lines: Vec<Line>) {
        self.add(lines, false);
    }

    /// Call it before the message is sent.
    pub fn show_as_typed(&mut self, message: &str, typed: &str) {
        if message.lines().count() > PROMPT_LINES + typed.lines().count() {
            self.typed.insert(message.to_owned(), typed.to_owned());
        }
    }

    pub fn note(&mut self, text: &str, style: anstyle::Style) {
        self.block(Line::marked(Line::default(), text, style));
    }

    fn add(&mut self, lines: Vec<Line>, continued: bool) {
        if !lines.is_empty() && std::mem::replace(&mut self.begun, true) && !continued {
            self.finished.push(Line::default());
        }
        self.finished.extend(lines);
    }

    fn record(&mut self, record: Record, time: u64) {
        match record {
            Record::Settings(settings) => {
                self.model = self.model.take().filter(|_| settings.model.is_none());
                self.settings = settings.over(&self.settings);
            }
            Record::SessionMoved(moved) => {
                self.note(&format!("The session now works in {}", moved.cwd), NOTICE)
            }
            Record::Notice(notice) => self.note(&notice.text, NOTICE),
            Record::InputQueued(input) => self.inbox.push(input),
            Record::InputDropped(dropped) => {
                // A turn that failed before its first step has logged no message.
                let input = self.inbox.extract_if(.., |input| input.key == dropped.key).last();
                if let Some(input) = input.filter(|input| input.key == self.turn_input) {
                    self.said(&input.content, input.source.as_deref());
                }
            }
            Record::TurnStart(start) => {
                self.turn_input = start.input;
                (self.running, self.retry_at) = (Some(time), 0);
                self.tally.start_turn();
            }
            Record::TurnResumed(resumed) => {
                self.note(&format!("Resumed after a fault: {}", resumed.cause), NOTICE)
            }
            Record::StepStart(_) => {
                self.tally.steps += 1;
                let answer = std::mem::take(&mut self.answer);
                if !self.detail.dialogue {
                    self.block(markdown::render(&answer));
                }
            }
            Record::UserMessage(message) => {
                self.inbox.retain(|input| Some(&input.key) != message.input.as_ref());
                self.said(&message.content, message.source.as_deref());
            }
            Record::RequestHeader(header) => self.model = Some(header.header.model),
            Record::RequestStart(start) if start.purpose.is_none() => {
                (self.reasoning, self.text) = Default::default();
            }
            Record::RequestFailed(failed) if failed.purpose.is_none() => {
                (self.reasoning, self.text) = Default::default();
                if let Some(pause) = failed.retry_in_ms {
                    self.retry_at = time.saturating_add(pause);
                    let seconds = pause as f64 / 1e3;
                    self.note(&format!("Trying again in {seconds:.1}s: {}", failed.error), NOTICE);
                }
            }
            Record::RequestFailed(failed) if failed.retry_in_ms.is_none() => {
                // A failed title is not worth a notice. A failed summary explains why the window is full.
                if let Some(purpose) = failed.purpose.filter(|purpose| purpose != "title") {
                    self.note(&format!("The {purpose} request failed: {}", failed.error), NOTICE);
                }
            }
            Record::AssistantMessage(reply) => self.replied(&reply),
            Record::SideReply(side) => self.tally.add(side.reply.usage),
            Record::ToolCall(call) => {
                if self.calls.is_empty() {
                    self.block(calls::heading(&call, self.detail.full));
                }
                self.calls.push_back((call, String::new()));
            }
            Record::NestedCall(nested) => {
                let heading = calls::heading(&nested.call, false);
                self.add(
                    heading.iter().take(1).map(|line| Line::new("  ", PLAIN).join(line)).collect(),
                    true,
                );
            }
            Record::ToolResult(result) => {
                let at = self.calls.iter().position(|(call, _)| call.id == result.id);
                let Some((call, _)) = at.and_then(|at| self.calls.remove(at)) else { return };
                if at != Some(0) {
                    self.block(calls::heading(&call, self.detail.full));
                }
                self.add(calls::result(&call, &result, self.detail.full), true);
                if let (Some(0), Some((next, _))) = (at, self.calls.front()) {
                    self.block(calls::heading(next, self.detail.full));
                }
            }
            Record::HistoryReplaced(replaced) => {
                self.note(&format!("The history was shortened ({})", replaced.reason), DIM);
            }
            Record::HistoryRewound(_) => self.note("The conversation was rewound", NOTICE),
            Record::Todos(written) => self.todos = written.todos,
            Record::Goal(goal) => {
                let is_same = |old: &Goal| old.objective == goal.objective && old.status == goal.status;
                if !self.goal.as_ref().is_some_and(is_same) {
                    self.note(&format!("Goal {}: {}", goal_status(goal.status), goal.objective), NOTICE);
                }
                self.goal = Some(goal);
            }
            Record::SubagentStarted(task) => {
                let id = task.subagent.unwrap_or_default();
                self.add(vec![Line::new(format!("  subagent {id}: {}", task.description), DIM)], true);
                self.subagents.insert(task.key);
            }
            Record::SubagentEnded(ended) => _ = self.subagents.remove(&ended.key),
            Record::TurnEnd(end) => self.ended(end, time),
            _ => {}
        }
    }

    fn command_ended(&mut self, event: &Event) {
        let mut blocks =
            if self.detail.dialogue { commands::logged(event, self.detail.full) } else { Vec::new() };
        // The result of a call that is running must not seem to belong to the command.
        let running = self.calls.front().filter(|_| !blocks.is_empty());
        blocks.extend(running.map(|(call, _)| calls::heading(call, false)));
        blocks.into_iter().for_each(|lines| self.block(lines));
    }

    fn answered(&mut self, Answered { id, answer }: Answered) {
        let Some(open) = self.asked.extract_if(.., |open| open.id == id).last() else { return };
        let verdict =
            format!("{} → {}", open.question.title, question::verdict(&open.question, answer.as_ref()));
        self.add(Line::marked(Line::new("  ", PLAIN), &verdict, NOTICE), true);
    }

    fn said(&mut self, content: &[Block], source: Option<&str>) {
        let images = content.iter().filter(|block| matches!(block, Block::Image(_))).count();
        let text = text_of(content);
        let text = self.typed.remove(&text).unwrap_or(text) + &"\n[image]".repeat(images);
        match source {
            None if self.detail.dialogue => {
                self.block(Line::marked(Line::new("› ", ACCENT), text.trim(), BOLD))
            }
            Some(source) if self.detail.full => self.note(&format!("[{source}] {text}"), DIM),
            _ => {}
        }
    }

    fn replied(&mut self, reply: &Reply) {
        let (text, reasoning) = text_and_reasoning(reply);
        let continued = self.reasoning.shown > 0;
        let rest = self.reasoning.conclude(if self.detail.reasoning { &reasoning } else { "" });
        self.add(thought(rest.trim_end()), continued);
        let is_finished = !matches!(reply.stop, Stop::Stopped | Stop::Oversized);
        let (rest, is_answer) =
            (self.text.conclude(&text), is_finished && calls_of(&reply.content).next().is_none());
        if self.detail.dialogue || !is_answer {
            self.block(markdown::render(&rest));
        }
        if is_answer {
            self.answer = text_of(&reply.content);
        }
        match reply.stop {
            Stop::Length => self.note("The reply was cut at the limit of output tokens", NOTICE),
            Stop::Refusal => self.note("The model refused", NOTICE),
            Stop::Stopped => self.note("The reply was stopped", NOTICE),
            Stop::Oversized => self.note("The reply was cut, because it grew too long", NOTICE),
            Stop::End => {}
        }
        // A provider counts only at the end of a reply.
        if is_finished {
            self.context = reply.usage.input.saturating_add(reply.usage.output);
        }
        self.tally.add(reply.usage);
    }

    fn ended(&mut self, end: TurnEnd, time: u64) {
        self.tally.seconds = time.saturating_sub(self.running.take().unwrap_or(time)) as f64 / 1e3;
        self.calls.clear();
        self.asked.clear();
        let (reasoning, text) = (std::mem::take(&mut self.reasoning), std::mem::take(&mut self.text));
        self.add(thought(reasoning.rest()), reasoning.shown > 0);
        self.block(markdown::render(text.rest()));
        let answer = std::mem::take(&mut self.answer);
        if !self.detail.dialogue {
            return;
        }
        // A plugin may have changed the answer on its way.
        if let Some(reply) = end.reply.filter(|reply| reply.trim() != answer.trim()) {
            self.block(markdown::render(&reply));
        }
        match end.outcome {
            Outcome::Completed => self.note(&self.tally.summary(), DIM),
            Outcome::Cancelled => self.note("Interrupted", NOTICE),
            Outcome::Failed => {
                self.note(end.error.as_ref().map_or("The turn failed", |error| &error.message), BAD)
            }
        }
    }
}

fn goal_status(status: GoalStatus) -> &'static str {
    match status {
        GoalStatus::Active => "set",
        GoalStatus::Paused => "paused",
        GoalStatus::Complete => "reached",
        GoalStatus::Blocked => "blocked",
        GoalStatus::OutOfRounds => "out of rounds",
    }
}

fn thought(text: &str) -> Vec<Line> {
    Line::marked(Line::default(), text, DIM.italic())
}
