//! Changes a request that the server refused, by the least step that helps.
//!
//! `ladder` lists the steps for a refusal, least first. This file tries one at a time, and takes back each
//! that the same refusal follows. What was tried is in the log, so a crash of any process changes nothing.

mod history;
mod ladder;
mod step;

use dshd_sdk::{
    Cx, Declare, NoConfig, Plugin, Result,
    api::{
        agents::{RequestError, Retry},
        images::GetImage,
        llm::{Cause, Header, Hints, OVERFLOW, REFUSED, Reply, Resolve},
        log::{Event, ForTurn, HistoryReplaced, LogEvent, NewEvent, Notice, Record, RequestHeader},
        sessions::{Append, GetState, Read, Size},
    },
    kernel::Initialize,
    wire,
};

use crate::{
    history::Request,
    ladder::{Facts, Problem},
    step::Step,
};

/// For one request, over all its refusals.
const MOST_TRIALS: usize = 40;

pub struct Repairer;

/// A change of the request, on trial until the server has answered.
#[wire]
struct Trial {
    step: u32,
    model: String,
    problem: Problem,
    /// Absent if the last change was taken back, and no other is left to try.
    change: Option<Step>,
    before: Before,
}

/// The request without the change.
#[wire]
#[derive(Copy)]
struct Before {
    position: u64,
    size: Size,
    /// The `maxTokens` of its header's `forTurn`.
    turn_limit: Option<u64>,
}

impl LogEvent for Trial {
    const TYPE: &str = "request/repaired";
}

impl Plugin for Repairer {
    type Config = NoConfig;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().lazy();
        declare.inject(&["sessions", "llm"]).optional(&["images"]);
        // A user's own listener knows more about its case, so it goes first.
        declare.listen("repair", Self::repair).priority(-100);
    }

    async fn initialize(_: NoConfig, _: Initialize) -> Result<Self> {
        Ok(Self)
    }
}

impl Repairer {
    async fn repair(&self, cx: Cx, failure: RequestError) -> Result<Option<Retry>> {
        let RequestError { session, step, error, header: Some(logged), can_make_room } = failure else {
            return Ok(None);
        };
        let (hints, for_turn) = (Hints::of(&error), logged.for_turn.clone().unwrap_or_default());
        let problem = Problem::of(&error, &hints, &logged.header.tools);
        let (model, mut trials) = (&logged.header.model, Vec::<Trial>::new());
        scan(&cx, &session, &[Trial::TYPE], |event| {
            trials.extend(
                event.data.parse().ok().filter(|trial: &Trial| trial.step == step && trial.model == *model),
            );
        })
        .await?;
        // Another refusal shows that the change has helped. Any other failure says nothing about a guess.
        let has_failed = |trial: &&Trial| match &problem {
            Some(problem) => trial.problem == *problem,
            None => trial.problem.is_guessed() && !matches!(error.code, REFUSED | OVERFLOW),
        };
        let on_trial = trials.last().filter(|trial| trial.change.is_some());
        let mut failed = on_trial.filter(has_failed);
        // A guess may itself cause the next refusal. So if nothing is left to try, no guess stays.
        let first_guess =
            trials.iter().find(|trial| trial.problem.is_guessed() && on_trial.is_some() && !can_make_room);
        let Some(subject) = problem.clone().or(failed.or(first_guess).map(|trial| trial.problem.clone()))
        else {
            return Ok(None);
        };

        let state = cx.call(GetState { session: session.clone() }).await?;
        let sent = Request::read(&cx, &session, state.position).await?;
        let now = Before { position: state.position, size: state.size, turn_limit: for_turn.max_tokens };
        let (mut before, mut request) = match failed {
            Some(Trial { before, .. }) => {
                (*before, sent.undone(Request::read(&cx, &session, before.position).await?))
            }
            None => (now, sent.clone()),
        };
        let mut change = None;
        if let Some(problem) = problem.filter(|_| trials.len() < MOST_TRIALS) {
            let facts =
                Facts { can_make_room, ..facts(&cx, &session, &problem, &request, before.size).await? };
            let is_like =
                |trial: &&Trial| trial.problem == problem && trial.before.size.bytes == before.size.bytes;
            let is_new =
                |step: &Step| trials.iter().filter(is_like).all(|trial| trial.change.as_ref() != Some(step));
            change = ladder::steps(&problem, &hints, &facts).into_iter().find(is_new);
        }

        if let Some(guess) = first_guess.filter(|_| change.is_none()) {
            (failed, before) = (Some(guess), guess.before);
            request = sent.undone(Request::read(&cx, &session, before.position).await?);
        }

        let mut turn_limit = before.turn_limit;
        let text = match (&change, failed) {
            (None, None) => return Ok(None),
            (None, Some(_)) => "That did not help, so the request is again as it was.".to_owned(),
            (Some(change), None) => format!("{model} refused {}. Trying again {change}.", subject.what()),
            (Some(change), Some(trial)) if trial.change == Some(Step::Unchanged) => {
                format!("It was refused again. Trying again {change}.")
            }
            (Some(change), Some(_)) => format!("That did not help, and is undone. Trying again {change}."),
        };
        if let Some(change) = &change {
            change.apply(&mut request, &mut turn_limit);
        }
        let retry = change.is_some().then_some(Retry { bounded: true });
        let mut events: Vec<NewEvent> = vec![
            Trial { step, model: model.clone(), problem: subject, change, before }.into(),
            Notice { text }.into(),
        ];
        let edits = sent.edits_to(&request);
        if !edits.is_empty() {
            events.push(HistoryReplaced { reason: "images".to_owned(), edits }.into());
        }
        let changed = sent.header.differences(&request.header);
        if !changed.is_empty() {
            let for_turn = Some(ForTurn { max_tokens: turn_limit, ..for_turn });
            let for_turn = for_turn.filter(|it| it.max_tokens.is_some() || it.instead_of.is_some());
            events.push(RequestHeader { header: request.header, changed, for_turn, ..logged }.into());
        }
        cx.call(Append::new(&session, events)).await?;
        Ok(retry)
    }
}

/// What is costly to find out is left empty, unless the problem needs it.
async fn facts(cx: &Cx, session: &str, problem: &Problem, request: &Request, size: Size) -> Result<Facts> {
    let (mut facts, header) = (request.facts(size), &request.header);
    // A model that takes only text is sent no images, so leaving them out cannot help.
    let resolve = Resolve { model: Some(header.model.clone()), env: None };
    if !facts.images.is_empty() && !cx.call(resolve).await?.images {
        facts.images.clear();
    }
    if matches!(problem.cause, Some(Cause::Bytes | Cause::BadImage)) {
        for (picture, image) in facts.images.iter_mut().zip(request.images()) {
            let stored = match (&image.data, &image.id) {
                (None, Some(id)) => cx.call(GetImage { id: id.clone() }).await.ok(),
                _ => None,
            };
            picture.bytes = stored.as_ref().unwrap_or(image).data.as_ref().map_or(0, String::len) as u64;
        }
    }
    if matches!(problem.cause, Some(Cause::Unexplained | Cause::Schema)) {
        let mut in_force = Header::default();
        scan(cx, session, &[RequestHeader::TYPE, Reply::TYPE], |event| {
            if let Ok(Some(Record::RequestHeader(logged))) = event.record() {
                in_force = logged.header;
            } else if event.kind == Reply::TYPE && in_force.model == header.model {
                facts.accepted_tools = Some(std::mem::take(&mut in_force).tools);
            }
        })
        .await?;
    }
    Ok(facts)
}

async fn scan(cx: &Cx, session: &str, types: &[&str], mut visit: impl FnMut(Event)) -> Result<()> {
    let types: Vec<_> = types.iter().map(|kind| (*kind).to_owned()).collect();
    let mut next = Some(0);
    while let Some(from) = next {
        let page =
            cx.call(Read { session: session.to_owned(), from, types: types.clone(), limit: None }).await?;
        page.events.into_iter().for_each(&mut visit);
        next = page.next;
    }
    Ok(())
}
