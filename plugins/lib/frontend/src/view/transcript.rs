//! Turns what a follower of a session gets into entries, and keeps what is still under way.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use dshd_sdk::{
    Rewindable,
    api::{
        approval::{Answered, OpenQuestion},
        content::{Block, calls_of, text_of},
        llm::{Delta, Reply, Stop},
        log::{Event, Input, LoggedCall, Outcome, Record, Settings, TurnEnd},
        sessions::{Followed, Live},
        tasks::{Goal, GoalStatus, Todo},
    },
};

use super::{
    calls,
    draft::Draft,
    entries::Entries,
    entry::Part,
    growing::Growing,
    live::{add_output, thought},
    markdown,
    output::{Output, may_go_on},
    question,
    subagents::Subagents,
    tally::Tally,
    text::{BAD, DIM, Line, NOTICE, PLAIN},
    text_and_reasoning,
};

/// A longer message that a command has made is shown as the command.
const PROMPT_LINES: usize = 8;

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
    pub(super) todos: Vec<Todo>,
    pub goal: Option<Goal>,
    /// What the two have been, for a rewind.
    past_todos: Rewindable<Vec<Todo>>,
    past_goals: Rewindable<Goal>,
    pub subagents: Subagents,
    /// How many calls may have left a command running, as a job or in a terminal.
    pub left_running: usize,
    /// The tokens of the last request and its reply.
    pub context: u64,
    pub tally: Tally,
    /// When the open turn started, in milliseconds since 1970.
    pub running: Option<u64>,
    /// The key of the input that started it.
    turn_input: String,
    /// When a request that failed is sent again.
    pub(super) retry_at: u64,
    detail: Detail,
    /// The position of the last event.
    seq: u64,
    pub entries: Entries,
    pub(super) reasoning: Growing,
    /// The last delta was of reasoning.
    is_reasoning: bool,
    pub(super) text: Growing,
    /// The call that the model is writing.
    pub(super) draft: Option<Draft>,
    /// The last reply that made no call.
    answer: String,
    /// Results are logged in the order of the calls, so only the first has its heading printed.
    pub(super) calls: VecDeque<(Arc<LoggedCall>, String)>,
    asked: Vec<OpenQuestion>,
    /// By the long message that a command has made, what the user typed.
    typed: HashMap<String, String>,
}

impl Transcript {
    pub fn new(detail: Detail) -> Self {
        Self { detail, entries: Entries::printed(detail.full), ..Self::default() }
    }

    /// For the terminal UI. It keeps its entries and folds more of them, since the user can unfold them.
    pub fn kept() -> Self {
        let detail = Detail { dialogue: true, reasoning: true, full: false };
        Self { detail, entries: Entries::kept(), ..Self::default() }
    }

    pub fn feed(&mut self, item: Followed) {
        match item {
            Followed::Event(event) if event.kind == "approval/asked" => self.asked.extend(event.data.parse()),
            Followed::Event(event) if event.kind == "approval/answered" => {
                event.data.parse().into_iter().for_each(|answered| self.answered(answered));
            }
            Followed::Event(event) => {
                self.seq = event.seq;
                self.command_ended(&event);
                if let Ok(Some(record)) = event.record() {
                    self.record(record, event.time);
                }
            }
            Followed::Live(Live::Delta(delta)) => self.streamed(delta),
            Followed::Live(Live::Output { call_id, text }) => {
                if let Some((_, output)) = self.calls.iter_mut().find(|(call, _)| call.id == call_id) {
                    add_output(output, &text);
                }
            }
            Followed::Live(Live::Stalled(error)) if self.detail.dialogue => self.note(&error.message, BAD),
            Followed::Live(_) => {}
        }
    }

    /// The lines that have been finished since the last call.
    pub fn take(&mut self) -> Vec<Line> {
        self.settle();
        self.entries.take()
    }

    /// Makes entries of the streamed text that can no longer change.
    pub fn settle(&mut self) {
        let continued = self.reasoning.has_begun();
        let part = self.reasoning.advance(match self.is_reasoning {
            false => str::len,
            true if self.entries.keeps() => |_| 0,
            true => |text| text.trim_end().rfind('\n').map_or(0, |at| at + 1),
        });
        self.reasoned(&part, continued);
        if self.detail.dialogue {
            self.text.settle(&mut self.entries);
        }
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
        if !lines.is_empty() {
            self.entries.push(Part::Lines(lines), continued);
        }
    }

    fn streamed(&mut self, delta: Delta) {
        self.is_reasoning = matches!(delta, Delta::Reasoning(_));
        match delta {
            Delta::Text(text) => self.text.add(&text),
            Delta::Reasoning(text) if self.detail.reasoning => self.reasoning.add(&text),
            Delta::Reasoning(_) => {}
            Delta::Call { index, name, arguments } => {
                self.draft.take_if(|draft| draft.index != index);
                self.draft.get_or_insert_with(|| Draft::new(index, name)).add(&arguments);
            }
        }
    }

    fn reasoned(&mut self, text: &str, continued: bool) {
        if !self.entries.keeps() {
            self.add(thought(text), continued);
        } else if !text.trim().is_empty() {
            self.entries.push(Part::Thought(text.trim().to_owned()), false);
        }
    }

    fn heading(&mut self, call: Arc<LoggedCall>) {
        self.entries.push(Part::Heading(call), false);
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
                (self.reasoning, self.text, self.draft) = Default::default();
            }
            Record::RequestFailed(failed) if failed.purpose.is_none() => {
                (self.reasoning, self.text, self.draft) = Default::default();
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
                let call = Arc::new(call);
                if self.calls.is_empty() {
                    self.heading(call.clone());
                }
                self.calls.push_back((call, String::new()));
            }
            Record::NestedCall(nested) => {
                self.add(vec![Line::new("  ", PLAIN).join(&calls::brief(&nested.call).clipped(300))], true);
            }
            Record::ToolResult(result) => {
                let at = self.calls.iter().position(|(call, _)| call.id == result.id);
                let Some((call, _)) = at.and_then(|at| self.calls.remove(at)) else { return };
                self.left_running += usize::from(may_go_on(&call, &result));
                let output = Output::of(&call, &result);
                if at != Some(0) {
                    self.heading(call);
                }
                self.entries.push(Part::Output(output), true);
                if let (Some(0), Some((next, _))) = (at, self.calls.front()) {
                    self.heading(next.clone());
                }
            }
            Record::HistoryReplaced(replaced) => {
                self.note(&format!("The history was shortened ({})", replaced.reason), DIM);
            }
            Record::HistoryRewound(rewound) => self.rewound(rewound.position),
            Record::Todos(written) => {
                self.past_todos.set(self.seq, written.todos.clone());
                self.todos = written.todos;
            }
            Record::Goal(goal) => {
                let is_same = |old: &Goal| old.objective == goal.objective && old.status == goal.status;
                if !self.goal.as_ref().is_some_and(is_same) {
                    self.note(&format!("Goal {}: {}", goal_status(goal.status), goal.objective), NOTICE);
                }
                self.past_goals.set(self.seq, goal.clone());
                self.goal = Some(goal);
            }
            Record::SessionCreated(created) => {
                self.subagents.copied = created.forked_from.map_or(0, |fork| fork.position);
            }
            Record::SubagentStarted(task) => self.subagents.start(task, self.seq, time, &mut self.entries),
            Record::SubagentEnded(end) => {
                self.subagents.end(&end, time, !self.calls.is_empty(), &mut self.entries);
            }
            Record::TurnEnd(end) => self.ended(end, time),
            _ => {}
        }
    }

    fn rewound(&mut self, position: u64) {
        self.note("The conversation was rewound", NOTICE);
        self.past_todos.rewind(self.seq, position);
        self.past_goals.rewind(self.seq, position);
        self.todos = self.past_todos.get().cloned().unwrap_or_default();
        self.goal = self.past_goals.get().cloned().map(Goal::rewound);
    }

    fn command_ended(&mut self, event: &Event) {
        let is_shown = self.detail.dialogue && self.logged_command(event);
        // The result of a call that is running must not seem to belong to the command.
        if let Some((call, _)) = self.calls.front().filter(|_| is_shown) {
            self.heading(call.clone());
        }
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
        let part = match source {
            None if self.detail.dialogue && !text.trim().is_empty() => Part::Said(text.trim().to_owned()),
            Some(source) if self.detail.full || self.entries.keeps() => {
                Part::Told(format!("[{source}] {text}"))
            }
            _ => return,
        };
        self.entries.push(part, false);
    }

    fn replied(&mut self, reply: &Reply) {
        let (text, reasoning) = text_and_reasoning(reply);
        let continued = self.reasoning.has_begun();
        let rest = self.reasoning.conclude(if self.detail.reasoning { &reasoning } else { "" });
        self.reasoned(rest.trim_end(), continued);
        let is_finished = !matches!(reply.stop, Stop::Stopped | Stop::Oversized);
        let is_answer = is_finished && calls_of(&reply.content).next().is_none();
        let streamed = std::mem::take(&mut self.text);
        if self.detail.dialogue || !is_answer {
            streamed.finish(Some(text), &mut self.entries);
        }
        self.draft = None;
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
        self.reasoned(reasoning.rest(), reasoning.has_begun());
        text.finish(None, &mut self.entries);
        self.draft = None;
        let answer = std::mem::take(&mut self.answer);
        if !self.detail.dialogue {
            return;
        }
        // A plugin may have changed the answer on its way.
        if let Some(reply) = end.reply.filter(|reply| reply.trim() != answer.trim()) {
            self.entries.push(Part::Reply(reply), false);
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

#[cfg(test)]
mod tests {
    use dshd_sdk::api::{
        log::{HistoryRewound, NewEvent},
        tasks::{TodoStatus, Todos},
    };

    use super::*;

    #[test]
    fn the_todos_and_the_goal_go_back_with_the_conversation() {
        let todo = Todo { content: "look".into(), status: TodoStatus::Pending };
        let goal = Goal { objective: "tidy".into(), status: GoalStatus::Active, rounds: 0, max_rounds: 1 };
        let log: [(NewEvent, _); 4] = [
            (Todos { todos: vec![todo] }.into(), (1, None)),
            (goal.into(), (1, Some(GoalStatus::Active))),
            (HistoryRewound { position: 0 }.into(), (0, None)),
            (HistoryRewound { position: 2 }.into(), (1, Some(GoalStatus::Paused))),
        ];
        let mut transcript = Transcript::kept();
        for (seq, (NewEvent { kind, data, key }, expected)) in (1..).zip(log) {
            transcript.feed(Followed::Event(Event { seq, kind, time: 0, data, key }));
            assert_eq!((transcript.todos.len(), transcript.goal.as_ref().map(|goal| goal.status)), expected);
        }
    }
}
