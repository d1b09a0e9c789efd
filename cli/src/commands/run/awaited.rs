//! What `dshd run` still waits for, by the events of the log.

use std::collections::HashSet;

use dshd_sdk::{
    Code, Error, Result,
    api::{
        log::{Delivery, Outcome, Record, TurnEnd},
        tasks::Goal,
        terms::TermReached,
    },
};

/// The run's own input, and each message that a plugin sends the agent once its turn has begun, such as
/// a subagent's report. Other people's input is not waited for.
#[derive(Default)]
pub struct Awaited {
    own: String,
    /// The keys of those that no turn has taken yet.
    inputs: HashSet<String>,
    has_begun: bool,
    /// The open turn has taken one of them.
    in_turn: bool,
    /// The keys of the tasks that subagents are at work on.
    pub tasks: HashSet<String>,
    pub has_delegated: bool,
    /// How the last of those turns ended.
    pub end: Option<Result<TurnEnd>>,
    /// As its last change during the run has left it.
    pub goal: Option<Goal>,
    pub reached: Option<TermReached>,
}

impl Awaited {
    pub fn new(input: &str) -> Self {
        Self { own: input.to_owned(), inputs: [input.to_owned()].into(), ..Self::default() }
    }

    pub fn take(&mut self, record: Record) {
        match record {
            Record::InputQueued(input)
                if self.has_begun && input.source.is_some() && input.delivery != Delivery::Inject =>
            {
                self.inputs.insert(input.key);
            }
            Record::TurnStart(start) => self.taken(&start.input),
            Record::UserMessage(message) => message.input.iter().for_each(|key| self.taken(key)),
            Record::InputDropped(dropped) => {
                let was_waiting = self.inputs.remove(&dropped.key);
                if was_waiting && dropped.key == self.own {
                    let message = format!("the input was dropped: {}", dropped.reason);
                    self.end = Some(Err(Error::new(Code::CANCELLED, message)));
                }
            }
            Record::TurnEnd(end) if self.in_turn => (self.in_turn, self.end) = (false, Some(Ok(end))),
            Record::SubagentStarted(task) => {
                self.has_delegated = true;
                self.tasks.insert(task.key);
            }
            Record::SubagentEnded(end) => _ = self.tasks.remove(&end.key),
            Record::Goal(goal) => self.goal = Some(goal),
            _ => {}
        }
    }

    pub fn reach(&mut self, reached: TermReached) {
        if reached.input == self.own {
            self.reached = Some(reached);
        }
    }

    /// Nothing is left for the model to answer, though a subagent may yet report.
    pub fn is_answered(&self) -> bool {
        self.inputs.is_empty() && !self.in_turn
    }

    /// After a turn that did not complete, nothing more is waited for.
    pub fn has_failed(&self) -> bool {
        self.end.as_ref().is_some_and(|end| !end.as_ref().is_ok_and(|end| end.outcome == Outcome::Completed))
    }

    fn taken(&mut self, key: &str) {
        if self.inputs.remove(key) {
            (self.has_begun, self.in_turn) = (true, true);
        }
    }
}
