//! A model that gives the replies of a recorded session: `--model replay/SESSION`.
//!
//! Step N of turn M gets the reply that the recording had there, whatever the history has become.

use std::{cell::RefCell, collections::HashMap, rc::Rc};

use dshd_sdk::{
    Code, Cx, Declare, Error, NoConfig, Plugin, Result,
    api::{
        agents::Send,
        content::Block,
        llm::{Adapter, Generate, NO_MODEL, REFUSED, Reply, Usage},
        log::{Delivery, Input, Record},
        sessions::{GetState, ListChildren, Read},
    },
    kernel::Initialize,
};

const DESCRIPTION: &str = env!("CARGO_PKG_DESCRIPTION");

pub struct Replay {
    /// The last recording that was read, by the session that plays it and its model.
    last: RefCell<Option<([String; 2], Rc<Recording>)>>,
}

#[derive(Default)]
struct Recording {
    /// The steps of each turn.
    turns: Vec<Vec<Step>>,
    /// The replies to side requests, each with its purpose and its turn.
    sides: Vec<(String, usize, Reply)>,
}

#[derive(Default)]
struct Step {
    cwd: String,
    /// What the user said in mid-turn, and this step took.
    steering: Vec<Input>,
    /// Absent if the request failed or the step was interrupted, so that a command which the user
    /// stopped is not run to its end.
    reply: Option<Reply>,
}

impl Plugin for Replay {
    type Config = NoConfig;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(DESCRIPTION).inject(&["sessions"]).optional(&["agents"]).seamless().lazy();
        declare.contribute("replay", Adapter { description: DESCRIPTION.into() }, Self::generate);
    }

    async fn initialize(_: NoConfig, _: Initialize) -> Result<Self> {
        Ok(Self { last: RefCell::default() })
    }
}

impl Replay {
    async fn generate(&self, cx: Cx, Generate { session, model, purpose, .. }: Generate) -> Result<Reply> {
        let state = cx.call(GetState { session: session.clone() }).await?;
        let recording = self.recording(&cx, [session.clone(), model]).await?;
        let turn = state.turns as usize;
        if let Some(purpose) = purpose {
            let mut alike = recording.sides.iter().filter(|(kind, ..)| *kind == purpose);
            let found = alike.clone().find(|(_, at, _)| *at >= turn).or(alike.next_back());
            let missing = || Error::new(REFUSED, format!("the recording has no `{purpose}` request"));
            return Ok(Reply { usage: Usage::default(), ..found.ok_or_else(missing)?.2.clone() });
        }

        let step = state.turn.map_or(0, |turn| turn.steps as usize);
        let steps = recording.turns.get(turn.wrapping_sub(1)).map_or(&[][..], Vec::as_slice);
        let Some(Step { cwd, reply: Some(reply), .. }) = steps.get(step.wrapping_sub(1)) else {
            return Err(Error::new(
                REFUSED,
                format!("the recording has no reply for step {step} of turn {turn}"),
            ));
        };
        for Input { key, content, .. } in steps.get(step).into_iter().flat_map(|next| next.steering.clone()) {
            let (session, delivery) = (session.clone(), Delivery::Steer);
            cx.call(Send { session, content, key: Some(key), delivery, source: None }).await?;
        }
        let mut reply = Reply { model: String::new(), usage: Usage::default(), ..reply.clone() };
        for block in &mut reply.content {
            if let (Block::ToolCall(call), true) = (block, cwd != "/") {
                call.arguments = moved(&call.arguments, &in_json(cwd), &in_json(&state.cwd));
            }
        }
        Ok(reply)
    }

    async fn recording(&self, cx: &Cx, key: [String; 2]) -> Result<Rc<Recording>> {
        if let Some((_, recording)) = self.last.borrow().as_ref().filter(|(last, _)| *last == key) {
            return Ok(recording.clone());
        }
        let recorded = counterpart(cx, &key[0], &key[1]).await?;
        let recording = Rc::new(Recording::read(cx, &recorded).await?);
        self.last.replace(Some((key, recording.clone())));
        Ok(recording)
    }
}

/// The recorded session that a session plays. A subagent plays the one that was given the same task.
async fn counterpart(cx: &Cx, session: &str, recorded: &str) -> Result<String> {
    let Some(parent) = cx.call(GetState { session: session.to_owned() }).await?.parent else {
        return Ok(recorded.to_owned());
    };
    let parent = Box::pin(counterpart(cx, &parent, recorded)).await?;
    let children = cx.call(ListChildren { session: parent.clone() }).await?;
    let wanted = inputs(cx, session).await?;
    for child in children.into_iter().rev().filter(|child| child.parent.as_ref() == Some(&parent)) {
        if inputs(cx, &child.id).await?.starts_with(&wanted) {
            return Ok(child.id);
        }
    }
    Err(Error::new(REFUSED, "the recording has no subagent that was given this task"))
}

async fn inputs(cx: &Cx, session: &str) -> Result<Vec<Vec<Block>>> {
    let read = Read { session: session.to_owned(), types: vec!["input/queued".into()], ..Read::default() };
    let inputs = cx.call(read).await?.events.into_iter().filter_map(|event| event.data.parse::<Input>().ok());
    Ok(inputs.filter(|input| input.delivery != Delivery::Inject).map(|input| input.content).collect())
}

impl Recording {
    async fn read(cx: &Cx, session: &str) -> Result<Self> {
        let (mut recording, mut cwd) = (Self::default(), String::new());
        let (mut steering, mut purposes) = (HashMap::new(), HashMap::new());
        let events = cx.logged(session, &[]).await.map_err(|error| match error.code {
            Code::NOT_FOUND => Error { code: NO_MODEL, ..error },
            _ => error,
        })?;
        for event in events {
            let turns = &mut recording.turns;
            let step = turns.last_mut().and_then(|steps| steps.last_mut());
            match (event.record()?, step) {
                (Some(Record::SessionCreated(created)), _) => cwd = created.cwd,
                (Some(Record::SessionMoved(moved)), _) => cwd = moved.cwd,
                (Some(Record::TurnStart(_)), _) => turns.push(Vec::new()),
                (Some(Record::StepStart(_)), _) => {
                    let step = || Step { cwd: cwd.clone(), ..Step::default() };
                    turns.last_mut().into_iter().for_each(|steps| steps.push(step()));
                }
                (Some(Record::InputQueued(input)), _)
                    if input.source.is_none() && input.delivery == Delivery::Steer =>
                {
                    steering.insert(input.key.clone(), input);
                }
                (Some(Record::UserMessage(message)), Some(step)) => {
                    step.steering.extend(message.input.and_then(|key| steering.remove(&key)));
                }
                (Some(Record::AssistantMessage(reply)), Some(step)) => step.reply = Some(reply),
                (Some(Record::ToolResult(result)), Some(step))
                    if matches!(result.error, Some(Code::CANCELLED | Code::OUTCOME_UNKNOWN)) =>
                {
                    step.reply = None;
                }
                (Some(Record::SideRequest(request)), _) => _ = purposes.insert(event.seq, request.purpose),
                (Some(Record::SideReply(side)), _) => {
                    let purpose = purposes.remove(&side.request).unwrap_or_default();
                    recording.sides.push((purpose, turns.len(), side.reply));
                }
                _ => {}
            }
        }
        Ok(recording)
    }
}

/// Puts one directory for another, but not within a longer name: `/app` is no part of `src/app` or `/apple`.
pub fn moved(text: &str, from: &str, to: &str) -> String {
    let is_name = |c: char| c.is_alphanumeric() || "_-.".contains(c);
    let (mut moved, mut copied) = (String::new(), 0);
    for (at, _) in text.match_indices(from) {
        let (before, after) = (&text[..at], &text[at + from.len()..]);
        // The letter of an escape such as `\n`, or of a flag such as `-C`.
        let is_marked =
            before.strip_suffix(char::is_alphabetic).is_some_and(|rest| rest.ends_with(['\\', '-']));
        if (is_marked || !before.ends_with(is_name)) && !after.starts_with(is_name) {
            moved.extend([&text[copied..at], to]);
            copied = at + from.len();
        }
    }
    moved + &text[copied..]
}

/// The text as it stands inside a JSON string.
fn in_json(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}
