//! What may be appended. These rules hold whoever writes, so a history stays one that providers take.

use std::collections::HashSet;

use dshd_sdk::{
    Code, Error, Json, Result,
    api::{
        content::{Block, calls_of},
        log::{InputDropped, NewEvent, Outcome, Record, StepEnd, TurnEnd},
        sessions::OpenCall,
        tools::ToolResult,
    },
};

use crate::{Config, view::View};

/// Refuses an event that does not fit where the session stands.
pub fn check(view: &View, record: &Record, config: &Config) -> Result<()> {
    let (state, calls) = (&view.state, view.open_calls());
    let open_call = |id: &str| calls.iter().find(|open| open.call.id == id);
    let in_inbox = |key: &str| state.inbox.iter().any(|input| input.key == key);
    let fault = match record {
        Record::SessionCreated(_) => "the session exists",
        Record::InputQueued(input) if in_inbox(&input.key) => "the inbox has input with that key",
        Record::InputQueued(input) => {
            let bytes = Json::of(&(&state.inbox, input)).text().len() as u64;
            return within(bytes, config.max_inbox_bytes, "the inbox would hold", "max_inbox_bytes");
        }
        Record::SessionTitled(titled) => {
            return within(
                titled.title.len() as u64,
                config.max_title_bytes,
                "the title is",
                "max_title_bytes",
            );
        }
        Record::TurnStart(_) if state.turn.is_some() => "a turn is open",
        Record::TurnStart(start) if start.turn != state.turns.saturating_add(1) => "it is not the next turn",
        Record::TurnResumed(_) | Record::StepStart(_) | Record::TurnEnd(_) if state.turn.is_none() => {
            "no turn is open"
        }
        Record::TurnEnd(end) if end.turn != state.turns => "another turn is open",
        Record::StepStart(_) | Record::HistoryRewound(_) if view.is_in_step() => "a step is open",
        Record::StepStart(start) if start.step != state.steps.saturating_add(1) => "it is not the next step",
        Record::StepEnd(_) if !view.is_in_step() => "no step is open",
        Record::UserMessage(_) | Record::AssistantMessage(_) | Record::StepEnd(_) if !calls.is_empty() => {
            "a call waits for its result"
        }
        Record::UserMessage(message) if message.input.as_ref().is_some_and(|key| !in_inbox(key)) => {
            "its input is not in the inbox"
        }
        Record::AssistantMessage(reply) => {
            let mut ids = HashSet::new();
            match calls_of(&reply.content).all(|call| ids.insert(&call.id)) {
                false => "two of its calls have one id",
                true if state.turn.is_none() && !ids.is_empty() => "it makes calls, and no turn is open",
                true => return Ok(()),
            }
        }
        Record::ToolStarted(started) if open_call(&started.id).is_some_and(|open| open.started) => {
            "the call has started before"
        }
        Record::ToolResult(result) if open_call(&result.id).is_none() => "no such call waits for a result",
        Record::HistoryRewound(rewound) if rewound.position > state.seq => "the position is not in the log",
        Record::HistoryReplaced(replaced) => {
            let mut ranges: Vec<_> =
                replaced.edits.iter().map(|edit| (edit.range.from, edit.range.to)).collect();
            ranges.sort_unstable();
            if ranges.iter().any(|(from, to)| from > to || *from > state.seq) {
                "a range is backwards, or starts past the end of the log"
            } else if ranges.windows(2).any(|pair| pair[0].1 >= pair[1].0) {
                "two of its ranges overlap"
            } else {
                return Ok(());
            }
        }
        _ => return Ok(()),
    };
    Err(Error::new(Code::CONFLICT, fault))
}

/// Refuses a changed history in which a call and its result are not together.
pub fn check_pairs(view: &View) -> Result<()> {
    let open: HashSet<_> = view.open_calls().iter().map(|open| open.call.id.as_str()).collect();
    let parted = match view.messages.unanswered() {
        Ok(unanswered) => unanswered.symmetric_difference(&open).next().copied(),
        Err(id) => Some(id),
    };
    parted.map_or(Ok(()), |id| {
        Err(Error::new(Code::CONFLICT, format!("it would part the call `{id}` from its result")))
    })
}

/// What goes before a `turn/end`, so that the turn leaves nothing open.
pub fn closing(view: &View, end: &TurnEnd) -> Vec<NewEvent> {
    let Some(turn) = &view.state.turn else { return Vec::new() };
    let how = if end.outcome == Outcome::Cancelled { "was cancelled" } else { "ended" };
    let result = |OpenCall { call, started }: &OpenCall| {
        let (error, text) = match started {
            true => (
                Code::OUTCOME_UNKNOWN,
                format!("The turn {how} while this call ran. Its outcome is unknown."),
            ),
            false => (Code::CANCELLED, format!("The turn {how} before this call ran.")),
        };
        ToolResult { id: call.id.clone(), content: vec![Block::text(text)], detail: None, error: Some(error) }
    };
    let mut events: Vec<NewEvent> = view.open_calls().iter().map(result).map(Into::into).collect();
    if view.is_in_step() {
        events.push(StepEnd { step: view.state.steps }.into());
    }
    // Left in the inbox, it would start the same turn again.
    if view.state.inbox.iter().any(|input| input.key == turn.input) {
        events.push(InputDropped { key: turn.input.clone(), reason: format!("its turn {how}") }.into());
    }
    events
}

pub fn within(bytes: u64, limit: u64, what: &str, setting: &str) -> Result<()> {
    if bytes <= limit {
        return Ok(());
    }
    let message = format!("{what} {bytes} bytes, and the limit is {limit} (`{setting}` of `sessions`)");
    Err(Error::new(Code::LIMIT, message))
}
