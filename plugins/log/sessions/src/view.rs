//! All that follows from a log, worked out one event at a time. It has no I/O.

use std::{
    collections::{HashMap, VecDeque},
    hash::{DefaultHasher, Hash, Hasher},
    rc::Rc,
};

use dshd_sdk::{
    Json,
    api::{
        content::{Block, Message, calls_of, text_of},
        llm::{Reply, Stop},
        log::{Edit, Record, SideRequest, UserMessage},
        sessions::{OpenCall, OpenTurn, Phase, State},
        store::Label,
        tools::ToolResult,
    },
};

use crate::history::{Head, Item, Messages, Origin, as_shown};

/// An older side request is rebuilt from the store.
const KEPT_SIDE_REQUESTS: usize = 2;

/// Bytes of JSON in a token, until a provider has counted, and the most that a true count gives.
const USUAL_DENSITY: f64 = 3.5;
const HIGHEST_DENSITY: f64 = 8.0;

/// The length of the first input that stands in for a title.
const PREVIEW_CHARS: usize = 80;

/// It stands in for a title until an input has text.
const IMAGE_TITLE: &str = "(image)";

#[derive(Default)]
pub struct View {
    pub state: State,
    pub label: Label,
    pub messages: Messages,
    /// The history at the positions that rewinds go back to. The reader of the log supplies it.
    pub snapshots: HashMap<u64, Messages>,
    head: Option<Rc<Head>>,
    /// The last event that changed the request other than by adding a message.
    rewritten: u64,
    sides: VecDeque<Side>,
    /// The digests of the changing sections in the header.
    header_facts: Vec<(String, String)>,
    /// Bytes in a token, by the provider's last count.
    density: Option<f64>,
    titled_by_user: bool,
    step: Step,
    /// Of the calls and results of the step before.
    last_step: Option<u64>,
}

/// A model request, as the log has it.
pub struct Request<'a> {
    pub head: &'a Head,
    pub items: &'a [Item],
    pub purpose: Option<&'a str>,
}

struct Side {
    seq: u64,
    purpose: String,
    head: Rc<Head>,
    messages: Messages,
}

#[derive(Default)]
struct Step {
    /// The reply, if the model has seen all there is and made no call.
    answer: Option<(String, Stop)>,
    calls_and_results: DefaultHasher,
}

impl View {
    /// It takes whatever is in the log. What may be appended is for `rules` to say.
    pub fn apply(&mut self, seq: u64, record: Option<Record>) {
        self.state.seq = seq;
        let Some(record) = record else { return };
        let state = &mut self.state;
        match record {
            Record::SessionCreated(created) => (state.cwd, state.parent) = (created.cwd, created.parent),
            Record::Settings(settings) => state.settings = settings.over(&state.settings),
            Record::SessionMoved(moved) => (self.label.cwd, state.cwd) = (Some(moved.cwd.clone()), moved.cwd),
            Record::SessionTitled(titled) if titled.source.is_none() || !self.titled_by_user => {
                self.titled_by_user = titled.source.is_none();
                (self.label.title, state.title) = (Some(titled.title.clone()), Some(titled.title));
            }
            Record::SessionArchived(archived) => self.label.archived = archived.archived,
            Record::InputQueued(input) => {
                let is_unnamed = state.title.is_none()
                    && self.label.title.as_ref().is_none_or(|title| title == IMAGE_TITLE);
                if is_unnamed && (input.source.is_none() || state.parent.is_some()) {
                    let has_image = input.content.iter().any(|block| matches!(block, Block::Image(_)));
                    let image = has_image.then(|| IMAGE_TITLE.to_owned());
                    self.label.title =
                        preview(&text_of(&input.content)).or(image).or(self.label.title.take());
                }
                state.inbox.push(input);
            }
            Record::InputDropped(dropped) => state.inbox.retain(|input| input.key != dropped.key),
            Record::TurnStart(start) => {
                let (trace, input, phase) = (start.trace, start.input, Phase::Due);
                state.turn = Some(OpenTurn { trace, input, steps: 0, resumes: 0, repeats: 0, phase });
                (state.turns, state.ended, self.last_step) = (start.turn, None, None);
            }
            Record::TurnResumed(_) => self.in_turn(|turn| turn.resumes += 1),
            Record::StepStart(start) => {
                (state.steps, self.step) = (start.step, Step::default());
                self.in_turn(|turn| (turn.steps, turn.phase) = (turn.steps + 1, Phase::Requesting));
            }
            Record::UserMessage(message) => self.user_message(seq, message),
            Record::RequestHeader(header) => {
                state.header = Some(seq);
                self.header_facts = header.facts.into_iter().map(|(name, text)| (name, hex(&text))).collect();
                self.head = Some(Head::new(header.header));
                self.rewrote(seq);
            }
            Record::AssistantMessage(reply) => self.reply(seq, reply),
            Record::ToolStarted(started) => self.with_calls(|calls| {
                calls
                    .iter_mut()
                    .filter(|open| open.call.id == started.id)
                    .for_each(|open| open.started = true);
            }),
            Record::ToolResult(result) => self.result(seq, result),
            Record::StepEnd(_) => self.end_step(),
            Record::TurnEnd(end) => (state.turn, state.ended) = (None, Some(end)),
            Record::HistoryReplaced(replaced) => {
                let is_result = |message: &Message| matches!(message, Message::Tool { .. });
                let prunes = |edit: &Edit| !edit.messages.is_empty() && edit.messages.iter().all(is_result);
                state.losses += u32::from(!replaced.edits.iter().all(prunes));
                self.messages.replace(replaced.edits);
                self.rewrote(seq);
            }
            Record::HistoryRewound(rewound) => {
                state.losses += 1;
                self.messages = self.snapshots.get(&rewound.position).cloned().unwrap_or_default();
                self.rewrote(seq);
            }
            Record::SideRequest(request) => self.side_request(seq, request),
            _ => {}
        }
        self.measure();
        self.state.position = self.rewritten.max(self.messages.items().last().map_or(0, |last| last.place));
    }

    /// The request at a position, if this view still holds what it was made of.
    pub fn request(&self, position: u64) -> Option<Request<'_>> {
        if let Some(side) = self.sides.iter().find(|side| side.seq == position) {
            return Some(Request {
                head: &side.head,
                items: side.messages.items(),
                purpose: Some(&side.purpose),
            });
        }
        // A position before the oldest side request that is kept may be an older one's.
        let forgotten = self.sides.front().filter(|_| self.sides.len() == KEPT_SIDE_REQUESTS);
        if position < self.rewritten.max(forgotten.map_or(0, |side| side.seq)) {
            return None;
        }
        let items = self.messages.items();
        let items = &items[..items.partition_point(|item| item.place <= position)];
        Some(Request { head: self.head.as_ref()?, items, purpose: None })
    }

    /// The calls that wait for their results.
    pub fn open_calls(&self) -> &[OpenCall] {
        match &self.state.turn {
            Some(OpenTurn { phase: Phase::Calling { calls }, .. }) => calls,
            _ => &[],
        }
    }

    pub fn is_in_step(&self) -> bool {
        matches!(self.state.turn, Some(OpenTurn { phase: Phase::Requesting | Phase::Calling { .. }, .. }))
    }

    fn user_message(&mut self, seq: u64, UserMessage { content, input, fact, .. }: UserMessage) {
        self.state.inbox.retain(|queued| Some(&queued.key) != input.as_ref());
        if let Some(fact) = &fact {
            self.state.facts.insert(fact.clone(), hex(&text_of(&content)));
        }
        let origin = fact.map_or(if input.is_some() { Origin::Input } else { Origin::Other }, Origin::Fact);
        self.messages.push(seq, Message::User { content }, origin);
        let inputs =
            self.state.size.input.into_iter().chain(self.messages.items().last().and_then(Item::as_input));
        self.state.size.input = inputs.max_by_key(|input| input.bytes);
        self.step.answer = None;
        self.in_turn(|turn| {
            if let Phase::Answered { .. } = turn.phase {
                turn.phase = Phase::Due;
            }
        });
    }

    fn reply(&mut self, seq: u64, Reply { content, model, stop, usage }: Reply) {
        let content = as_shown(content, stop);
        self.state.size.input = None;
        let calls: Vec<_> =
            calls_of(&content).map(|call| OpenCall { call: call.clone(), started: false }).collect();
        for OpenCall { call, .. } in &calls {
            (&call.name, &call.arguments).hash(&mut self.step.calls_and_results);
        }
        self.step.answer = calls.is_empty().then(|| (text_of(&content), stop));
        self.in_turn(|turn| turn.phase = Phase::Calling { calls });
        self.messages.push(seq, Message::Assistant { content, model }, Origin::Other);
        let density = self.bytes() as f64 / usage.input.saturating_add(usage.output) as f64;
        if density <= HIGHEST_DENSITY {
            self.density = Some(density);
            (self.state.size.usage, self.state.size.counted_bytes) = (Some(usage), self.bytes());
        }
    }

    fn result(&mut self, seq: u64, ToolResult { id, content, error, .. }: ToolResult) {
        self.with_calls(|calls| calls.retain(|open| open.call.id != id));
        Json::of(&content).text().hash(&mut self.step.calls_and_results);
        self.messages.push(
            seq,
            Message::Tool { call_id: id, content, is_error: error.is_some() },
            Origin::Other,
        );
    }

    fn end_step(&mut self) {
        let Step { answer, calls_and_results } = std::mem::take(&mut self.step);
        let this = answer.is_none().then(|| calls_and_results.finish());
        let last = std::mem::replace(&mut self.last_step, this);
        self.in_turn(|turn| {
            turn.repeats =
                if this.is_some() && this == last { turn.repeats + 1 } else { this.is_some().into() };
            turn.phase = answer.map_or(Phase::Due, |(reply, stop)| Phase::Answered { reply, stop });
            turn.resumes = 0;
        });
    }

    fn side_request(&mut self, seq: u64, request: SideRequest) {
        let mut messages = request.history.map(|range| self.messages.part(range)).unwrap_or_default();
        request.messages.into_iter().for_each(|message| messages.push(seq, message, Origin::Other));
        if self.sides.len() == KEPT_SIDE_REQUESTS {
            self.sides.pop_front();
        }
        self.sides.push_back(Side {
            seq,
            purpose: request.purpose,
            head: Head::new(request.header),
            messages,
        });
    }

    fn rewrote(&mut self, seq: u64) {
        self.rewritten = seq;
        (self.state.size.usage, self.state.size.counted_bytes) = (None, 0);
        let restated =
            self.messages.items().iter().filter_map(|item| match (&item.body.message, &item.body.origin) {
                (Message::User { content }, Origin::Fact(name)) => {
                    Some((name.clone(), hex(&text_of(content))))
                }
                _ => None,
            });
        self.state.facts = self.header_facts.iter().cloned().chain(restated).collect();
        let newest_first = self.messages.items().iter().rev();
        let unanswered =
            newest_first.take_while(|item| !matches!(item.body.message, Message::Assistant { .. }));
        self.state.size.input = unanswered.filter_map(Item::as_input).max_by_key(|input| input.bytes);
    }

    fn measure(&mut self) {
        let (bytes, size) = (self.bytes(), &mut self.state.size);
        let counted = size.usage.map_or(0, |usage| usage.input.saturating_add(usage.output));
        // A small request is mostly the provider's own framing, which says little about new text.
        let density = self.density.unwrap_or(USUAL_DENSITY).max(2.0);
        let uncounted = (bytes.saturating_sub(size.counted_bytes) as f64 / density) as u64;
        (size.bytes, size.tokens) = (bytes, counted.saturating_add(uncounted));
    }

    fn bytes(&self) -> u64 {
        self.head.as_ref().map_or(0, |head| head.bytes) + self.messages.bytes()
    }

    fn in_turn(&mut self, change: impl FnOnce(&mut OpenTurn)) {
        if let Some(turn) = &mut self.state.turn {
            change(turn);
        }
    }

    fn with_calls(&mut self, change: impl FnOnce(&mut Vec<OpenCall>)) {
        if let Some(OpenTurn { phase: Phase::Calling { calls }, .. }) = &mut self.state.turn {
            change(calls);
        }
    }
}

fn hex(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_string()
}

fn preview(text: &str) -> Option<String> {
    let line = text.lines().map(str::trim).find(|line| !line.is_empty())?;
    Some(line.chars().take(PREVIEW_CHARS).collect())
}
