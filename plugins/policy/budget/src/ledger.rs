//! One session's log, as parts of work that each come of one input.
//!
//! The *origin* of work is the key of that input. A turn has the origin of the input that starts it. A subagent's
//! task has that of the turn which gave it, and its report has the task's. Any other input of a plugin has that of
//! the turn in which it came. All other input is its own origin.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use dshd_sdk::{
    Context, Cx, Fold, Handlers, Result,
    api::{
        llm::{Reply, Stop},
        log::{
            Delivery, Event, Input, InputDropped, LogEvent, Record, SessionCreated, SideReply, StepStart,
            TurnEnd, TurnStart, UserMessage,
        },
        sessions::Read,
        subagents::{Delegate, SubagentEnded},
        terms::{SetTerms, TermReached, Terms},
        usage::Spending,
    },
};

use crate::{
    answer::Missed,
    refusals::{self, Calls},
    spending, sys,
};

#[derive(Clone, Default)]
pub struct Ledger {
    session: String,
    is_subagent: bool,
    /// The end of the copied part of a fork, whose work is its source's.
    copied: Option<u64>,
    pub(crate) parts: Vec<Part>,
    pub(crate) tasks: Vec<Task>,
    /// The key of each input that a plugin sent, with the part that starts there.
    pub(crate) received: Vec<(String, usize)>,
    /// By origin. Those that have ended are dropped at the start of a turn.
    pub(crate) bound: BTreeMap<String, Bound>,
    /// The origins of the inputs that wait, by their keys.
    waiting: HashMap<String, String>,
    /// The key of the input that started the open turn.
    turn: Option<String>,
    /// The origin of the work outside turns.
    ahead: Option<String>,
    pub(crate) last_step: u32,
    /// How many answers of the open turn have missed their schema, and the step of the last.
    pub(crate) misses: (u32, u32),
    calls: Calls,
    /// Those of the side requests that have no reply yet, by their positions.
    purposes: HashMap<u64, String>,
}

#[derive(Clone, Default)]
pub struct Part {
    pub origin: Option<String>,
    pub spending: Spending,
}

#[derive(Clone)]
pub struct Task {
    pub key: String,
    pub subagent: String,
    /// The part that gave it.
    pub part: usize,
    pub origin: Option<String>,
    pub is_running: bool,
}

#[derive(Clone)]
pub struct Bound {
    pub terms: Arc<Terms>,
    /// In milliseconds since 1970.
    pub deadline: Option<u64>,
    pub reached: Option<TermReached>,
    /// A turn has taken the input.
    pub is_taken: bool,
    is_sent: bool,
    pid: Option<u32>,
}

/// Only what limits need. Results can be large, and are not read.
impl Fold for Ledger {
    fn declare(on: &mut Handlers<Self>) {
        fn take<T: LogEvent>(on: &mut Handlers<Ledger>, record: fn(T) -> Record) {
            on.event(move |ledger: &mut Ledger, data: T, event| ledger.record(record(data), event));
        }
        take::<SessionCreated>(on, Record::SessionCreated);
        take::<Input>(on, Record::InputQueued);
        take::<InputDropped>(on, Record::InputDropped);
        take::<TurnStart>(on, Record::TurnStart);
        take::<TurnEnd>(on, Record::TurnEnd);
        take::<StepStart>(on, Record::StepStart);
        take::<UserMessage>(on, Record::UserMessage);
        take::<Reply>(on, Record::AssistantMessage);
        take::<SideReply>(on, Record::SideReply);
        take::<Delegate>(on, Record::SubagentStarted);
        take::<SubagentEnded>(on, Record::SubagentEnded);
        on.event(Self::set);
        on.event(Self::reach);
        on.event(|ledger, Missed { step }, _| ledger.misses = (ledger.misses.0 + 1, step));
    }
}

impl Ledger {
    pub fn new(session: &str) -> Self {
        Self { session: session.to_owned(), ..Self::default() }
    }

    /// With the refused calls, unlike the fold.
    pub(crate) async fn read(cx: &Cx, session: &str, from: u64) -> Result<Self> {
        let (mut ledger, mut next) = (Self::new(session), Some(from));
        let page =
            |from, limit| cx.call(Read { session: session.to_owned(), from, types: Vec::new(), limit });
        if from > 0 {
            page(0, Some(1)).await?.events.iter().try_for_each(|first| ledger.take(first))?;
        }
        while let Some(from) = next {
            let page = page(from, None).await?;
            for event in &page.events {
                ledger.take(event).context(format_args!("event {} of session `{session}`", event.seq))?;
            }
            next = page.next;
        }
        Ok(ledger)
    }

    pub fn take(&mut self, event: &Event) -> Result<()> {
        match event.kind.as_str() {
            SetTerms::TYPE => self.set(event.data.parse()?, event),
            TermReached::TYPE => self.reach(event.data.parse()?, event),
            kind if refusals::TYPES.contains(&kind) && self.is_own(event) => {
                let part = last(&mut self.parts);
                self.calls.take(&self.session, event, &mut part.spending)?;
            }
            _ => event.record()?.into_iter().for_each(|record| self.record(record, event)),
        }
        Ok(())
    }

    /// That of this session alone.
    pub fn spending(&self) -> Spending {
        let mut all = Spending::default();
        self.parts.iter().for_each(|part| spending::add(&mut all, &part.spending));
        all
    }

    pub fn has_delegated(&self) -> bool {
        !self.tasks.is_empty()
    }

    /// The origin of what the session itself does now.
    pub(crate) fn origin(&self) -> Option<&str> {
        self.parts.last()?.origin.as_deref()
    }

    /// The terms for what this session does now, or one of its own subagents.
    pub(crate) fn terms_for(&self, subagent: Option<&str>) -> Option<(&str, &Bound)> {
        let origin = match subagent.and_then(|id| self.tasks.iter().rfind(|task| task.subagent == id)) {
            Some(task) => task.origin.as_deref(),
            None => self.origin(),
        };
        self.live().find(|(input, _)| Some(*input) == origin)
    }

    /// The terms whose work is under way, or may yet come.
    pub(crate) fn live(&self) -> impl Iterator<Item = (&str, &Bound)> {
        let is_live = |(origin, bound): &(&str, &Bound)| {
            (!bound.is_sent && bound.pid.is_none_or(sys::is_alive)) || self.has_work(origin)
        };
        self.bound.iter().map(|(origin, bound)| (origin.as_str(), bound)).filter(is_live)
    }

    pub(crate) fn has_work(&self, origin: &str) -> bool {
        !self.inputs_of(origin).is_empty() || self.subagents_of(origin).next().is_some()
    }

    /// The keys of those that wait, and of the one whose turn is open.
    pub(crate) fn inputs_of(&self, origin: &str) -> Vec<String> {
        let waiting = self.waiting.iter().filter(|(_, its)| *its == origin).map(|(key, _)| key);
        waiting.chain(self.turn.iter().filter(|_| self.origin() == Some(origin))).cloned().collect()
    }

    /// Those that are at work.
    pub(crate) fn subagents_of(&self, origin: &str) -> impl Iterator<Item = &str> {
        let tasks =
            self.tasks.iter().filter(move |task| task.is_running && task.origin.as_deref() == Some(origin));
        tasks.map(|task| task.subagent.as_str())
    }

    fn is_own(&self, event: &Event) -> bool {
        self.copied.is_none_or(|copied| event.seq > copied)
    }

    fn begin(&mut self, origin: Option<String>) {
        self.parts.push(Part { origin, ..Part::default() });
    }

    fn set(&mut self, SetTerms { input, terms, resumed, pid, .. }: SetTerms, event: &Event) {
        if !self.is_own(event) {
            return;
        }
        if terms.is_empty() {
            self.bound.remove(&input);
            return;
        }
        if resumed {
            self.waiting.values_mut().for_each(|origin| origin.clone_from(&input));
            self.tasks
                .iter_mut()
                .filter(|task| task.is_running)
                .for_each(|task| task.origin = Some(input.clone()));
        }
        self.ahead = pid.map(|_| input.clone()).or(self.ahead.take());
        if if self.turn.is_some() { resumed } else { pid.is_some() } {
            self.begin(Some(input.clone()));
        }
        let deadline = terms.timeout_ms.map(|limit| event.time.saturating_add(limit));
        let (is_sent, is_taken) =
            self.bound.get(&input).map_or((false, false), |old| (old.is_sent, old.is_taken));
        self.bound
            .insert(input, Bound { terms: terms.into(), deadline, reached: None, is_taken, is_sent, pid });
    }

    fn reach(&mut self, reached: TermReached, event: &Event) {
        if self.is_own(event) {
            let (origin, present) = (reached.input.clone(), self.origin().map(str::to_owned));
            self.bound.entry(origin.clone()).and_modify(|bound| bound.reached = Some(reached.clone()));
            // It may come of a subagent, while the session works on other input.
            let spending = Spending { reached: Some(reached), ..Spending::default() };
            self.parts.push(Part { origin: Some(origin), spending });
            self.begin(present);
        }
    }

    fn record(&mut self, record: Record, event: &Event) {
        match record {
            Record::SessionCreated(created) => {
                (self.is_subagent, self.copied) =
                    (created.parent.is_some(), created.forked_from.map(|at| at.position));
            }
            _ if !self.is_own(event) => {}
            Record::InputQueued(input) => self.queue(input),
            Record::InputDropped(dropped) => _ = self.waiting.remove(&dropped.key),
            Record::TurnStart(start) => {
                let origin = self.waiting.get(&start.input).unwrap_or(&start.input).clone();
                (self.turn, self.ahead, self.misses) = (Some(start.input), None, (0, 0));
                self.begin(Some(origin));
                let live: Vec<String> = self.live().map(|(origin, _)| origin.to_owned()).collect();
                self.bound.retain(|origin, bound| !bound.is_sent || live.contains(origin));
            }
            Record::UserMessage(UserMessage { input: Some(key), .. }) => {
                let origin = self.waiting.remove(&key);
                // Input that steers a turn with no terms brings its own along. So does a report.
                let is_bound = |origin: &str| self.bound.contains_key(origin);
                if origin.as_deref().is_some_and(is_bound) && !self.origin().is_some_and(is_bound) {
                    self.begin(origin);
                }
                self.bound.entry(key).and_modify(|bound| bound.is_taken = true);
            }
            Record::TurnEnd(_) => {
                self.turn = None;
                self.begin(self.ahead.clone());
            }
            Record::StepStart(start) => {
                self.last_step = start.step;
                last(&mut self.parts).spending.steps += 1;
            }
            Record::AssistantMessage(reply) => self.spend(reply, None),
            Record::SideRequest(request) => _ = self.purposes.insert(event.seq, request.purpose),
            Record::SideReply(SideReply { request, reply }) => {
                let purpose = self.purposes.remove(&request).unwrap_or_else(|| "other".to_owned());
                self.spend(reply, Some(purpose));
            }
            Record::SubagentStarted(Delegate { key, subagent: Some(subagent), .. }) => {
                let (origin, part) = (last(&mut self.parts).origin.clone(), self.parts.len() - 1);
                self.tasks.push(Task { key, subagent, part, origin, is_running: true });
            }
            Record::SubagentEnded(end) => {
                self.tasks
                    .iter_mut()
                    .filter(|task| task.key == end.key)
                    .for_each(|task| task.is_running = false);
            }
            _ => {}
        }
    }

    fn spend(&mut self, reply: Reply, purpose: Option<String>) {
        // A provider counts only at the end of a reply.
        if reply.stop != Stop::Stopped {
            spending::add(
                &mut last(&mut self.parts).spending,
                &spending::of(reply, purpose, self.is_subagent),
            );
        }
    }

    fn queue(&mut self, Input { key, delivery, source, .. }: Input) {
        let mut origin = None;
        if source.is_some() && !self.bound.contains_key(&key) {
            let present = self.origin().map(str::to_owned);
            // The key of a subagent's report ends with that of its task.
            origin = match self.tasks.iter().rfind(|task| key.ends_with(&task.key)) {
                Some(task) => task.origin.clone(),
                None => present.clone().filter(|_| self.turn.is_some()),
            };
            self.received.push((key.clone(), self.parts.len()));
            self.begin(present);
        }
        self.bound.entry(key.clone()).and_modify(|bound| bound.is_sent = true);
        // It starts no turn, and may wait for one of another origin.
        if delivery != Delivery::Inject || self.bound.contains_key(&key) {
            self.waiting.insert(key.clone(), origin.unwrap_or(key));
        }
    }
}

fn last(parts: &mut Vec<Part>) -> &mut Part {
    if parts.is_empty() {
        parts.push(Part::default());
    }
    parts.last_mut().expect("there is one now")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// `=key` sets terms, `~key` also for what is unfinished, `>key` starts a turn and `.` ends it. `+key` starts a
    /// task and `-key` ends it. Any other word is an input, and a plugin's if it has a colon.
    fn ledger(log: &str) -> Ledger {
        let mut ledger = Ledger::default();
        for (seq, word) in log.split(' ').enumerate() {
            let (key, terms) = (&word[1..], json!({"maxSteps": 1}));
            let events = match &word[..1] {
                mark @ ("=" | "~") => {
                    vec![(
                        "terms/set",
                        json!({"session": "s", "input": key, "terms": terms, "resumed": mark == "~"}),
                    )]
                }
                ">" => vec![
                    ("turn/start", json!({"turn": 1, "trace": "", "input": key})),
                    ("user/message", json!({"content": [], "input": key})),
                ],
                "." => vec![("turn/end", json!({"turn": 1, "outcome": "completed"}))],
                "+" => vec![(
                    "subagent/started",
                    json!({"key": key, "subagent": key, "description": "", "prompt": ""}),
                )],
                "-" => vec![("subagent/ended", json!({"key": key, "subagent": key, "outcome": "completed"}))],
                _ => {
                    let source = word.contains(':').then_some("plugin");
                    vec![(
                        "input/queued",
                        json!({"key": word, "delivery": "queue", "content": [], "source": source}),
                    )]
                }
            };
            for (kind, data) in events {
                let event = json!({"seq": seq, "type": kind, "time": 0, "data": data}).to_string();
                ledger.take(&serde_json::from_str(&event).unwrap()).unwrap();
            }
        }
        ledger
    }

    #[test]
    fn terms_hold_for_what_comes_of_their_input_and_for_nothing_else() {
        for (log, subagent, expected) in [
            ("=a a >a", None, Some("a")),
            ("=a a >a .", None, None),
            ("=a a >a . b >b", None, None),
            ("=a b >b", None, None),
            ("=a =b a b >a . >b", None, Some("b")),
            ("=a a >a +1 . b >b", Some("1"), Some("a")),
            ("b >b +1 . =a a >a", Some("1"), None),
            ("=a a >a +1 . b >b . report:1 -1 >report:1", None, Some("a")),
            ("b >b +1 . =a a >a . report:1 -1 >report:1", None, None),
            ("=a a >a hook:x . >hook:x", None, Some("a")),
            ("=a a >a . hook:x >hook:x", None, None),
            ("b >b +1 ~a a", None, Some("a")),
            ("b >b +1 ~a a", Some("1"), Some("a")),
        ] {
            assert_eq!(ledger(log).terms_for(subagent).map(|(input, _)| input), expected, "{log}");
        }
    }
}
