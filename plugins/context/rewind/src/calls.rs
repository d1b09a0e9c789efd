//! When the sessions in a directory ran calls with side effects. With the time at which a file changed, that
//! says whether the agent changed it.

use std::{collections::HashMap, path::Path};

use dshd_sdk::{
    Code, Cx, Error, Fold, Handlers, Result,
    api::{
        agents::{ListAgents, SessionData},
        changes::{FilesReverted, RevertedFile},
        log::{Permission, ToolStarted, TurnEnd, TurnStart},
        sessions::{DAMAGED, GetState, Hold, List, Read, Release, State, Summary},
        tools::ToolResult,
    },
    wire,
};

use crate::job::Mark;

/// The kernel stamps files from a clock that lags by up to this much.
const TICK_MS: i64 = 10;

/// The clock of a remote world or a file server may be off by this much.
pub const SLACK_MS: i64 = 1000;

/// Where two sessions' calls overlap, a change is ours only if our call is so many times shorter.
const SHORTER_FACTOR: i64 = 10;

#[wire]
#[derive(Default)]
pub struct Calls {
    /// Of the session and its subagents.
    own: Vec<Period>,
    others: Vec<Period>,
    /// What the user has reverted in a review, in order.
    pub reverted: Vec<RevertedFile>,
}

/// From the start of a call with side effects to its result.
#[wire]
#[derive(Copy)]
struct Period {
    start: i64,
    end: i64,
    /// The same with some slack. That stays well within the turn, since the user acts just before and after it.
    earliest: i64,
    latest: i64,
}

impl Calls {
    /// Reads the calls that ended at `since` or later.
    pub async fn read(cx: &Cx, data: &SessionData, marks: &[Mark], since: u64) -> Result<Self> {
        let sessions = cx.call(List {}).await?;
        let by_id: HashMap<_, _> = sessions.iter().map(|session| (session.id.as_str(), session)).collect();
        let chain = |from: &str, next: fn(&Summary) -> Option<&str>| -> Vec<&Summary> {
            let linked = std::iter::successors(by_id.get(from), |at| by_id.get(next(at)?));
            linked.take(sessions.len()).copied().collect()
        };
        // A fork's log begins with a copy of another's. The subagents of that part are its own too.
        let lineage = chain(&data.session, |at| Some(&at.forked_from.as_ref()?.session));
        let mut copied_until = None;
        if let Some(fork) = lineage.first().and_then(|session| session.forked_from.as_ref()) {
            let last = Read {
                session: data.session.clone(),
                from: fork.position,
                limit: Some(1),
                ..Read::default()
            };
            copied_until = cx.call(last).await?.events.first().map(|event| event.time as i64);
        }
        let Periods { all: own, reverted, .. } = cx.fold(&data.session).await?;
        let mut calls = Self { own, others: Vec::new(), reverted };
        for other in neighbours(&sessions, data, marks).filter(|other| other.updated >= since) {
            if state_here(cx, other, data).await?.is_none() {
                continue;
            }
            let top = chain(&other.id, |at| at.parent.as_deref()).last().map(|top| &top.id);
            for call in cx.fold::<Periods>(&other.id).await?.all {
                let is_copied =
                    Some(call.start) <= copied_until && lineage.iter().any(|at| Some(&at.id) == top);
                if call.start < other.created as i64 {
                    // It is a copy of a call that another session made.
                } else if top == Some(&data.session) || is_copied {
                    calls.own.push(call);
                } else if call.end < i64::MAX || is_running(cx, &other.id).await? {
                    calls.others.push(call);
                }
            }
        }
        for list in [&mut calls.own, &mut calls.others] {
            list.retain(|call| call.end >= since as i64);
        }
        Ok(calls)
    }

    /// Whether reverts alone lead from one content of a file to another.
    pub fn is_revert(&self, path: &str, old: Option<String>, new: Option<String>) -> bool {
        let mut reached = Vec::new();
        for file in self.reverted.iter().filter(|file| file.path == path) {
            if file.from == old || reached.contains(&&file.from) {
                reached.push(&file.to);
            }
        }
        reached.contains(&&new)
    }

    /// Whether the session made a change of that time. During its turn, a change close to a call counts too.
    pub fn made(&self, time: i64, in_turn: bool) -> bool {
        let covers = |call: &&Period| (call.start - TICK_MS..=call.end).contains(&time);
        let shortest = |calls: &[Period]| calls.iter().filter(covers).map(|call| call.end - call.start).min();
        let is_near = |call: &Period| (call.earliest..=call.latest).contains(&time);
        match (shortest(&self.own), shortest(&self.others)) {
            (Some(own), Some(other)) => own < other / SHORTER_FACTOR,
            (Some(_), None) => true,
            (None, Some(_)) => false,
            (None, None) => in_turn && self.own.iter().any(is_near),
        }
    }
}

/// Fails while another session's turn writes in what the snapshots cover, or in a directory above that.
pub async fn check_no_writer(cx: &Cx, data: &SessionData, marks: &[Mark]) -> Result<()> {
    for other in neighbours(&cx.call(List {}).await?, data, marks) {
        let Some(state) = state_here(cx, other, data).await? else { continue };
        if state.turn.is_none() || state.settings.permission == Some(Permission::ReadOnly) {
            continue;
        }
        if cx.fold::<Periods>(&other.id).await?.has_turn_acted && is_running(cx, &other.id).await? {
            let Summary { id, cwd, .. } = other;
            let message =
                format!("a turn of session {id} is writing in {cwd}; cancel it or wait, then rewind");
            return Err(Error::new(Code::CONFLICT, message));
        }
    }
    Ok(())
}

fn neighbours<'a>(
    sessions: &'a [Summary],
    data: &'a SessionData,
    marks: &'a [Mark],
) -> impl Iterator<Item = &'a Summary> {
    let covered = marks.iter().find_map(|mark| mark.snapshot.top.as_ref()).unwrap_or(&data.cwd);
    let overlaps = move |other: &str| {
        let other = Path::new(other);
        other.starts_with(covered) || other.starts_with(&data.cwd) || Path::new(&data.cwd).starts_with(other)
    };
    sessions
        .iter()
        .filter(move |other| other.id != data.session && other.damage.is_none() && overlaps(&other.cwd))
}

/// `None` if it is on another machine, or can no longer be read.
async fn state_here(cx: &Cx, other: &Summary, data: &SessionData) -> Result<Option<State>> {
    match cx.call(GetState { session: other.id.clone() }).await {
        Ok(state) => Ok(Some(state).filter(|state| state.settings.remote == data.remote)),
        Err(error) if matches!(error.code, Code::NOT_FOUND | DAMAGED) => Ok(None),
        Err(error) => Err(error),
    }
}

/// For a session whose log has an open turn: whether this daemon or another is at work on it.
async fn is_running(cx: &Cx, session: &str) -> Result<bool> {
    if let Some(agent) = cx.call(ListAgents {}).await?.iter().find(|agent| agent.session == session) {
        return Ok(agent.running);
    }
    match cx.call(Hold { session: session.to_owned() }).await {
        Err(error) if error.code == Code::CONFLICT => Ok(true),
        held => held.and(cx.call(Release { session: session.to_owned() }).await).map(|()| false),
    }
}

/// A session's calls. One that is still running has no end.
#[derive(Clone, Default)]
struct Periods {
    all: Vec<Period>,
    in_ended_turns: usize,
    turn_start: i64,
    has_turn_acted: bool,
    reverted: Vec<RevertedFile>,
}

impl Fold for Periods {
    fn declare(on: &mut Handlers<Self>) {
        on.event(|this, _: TurnStart, event| {
            (this.turn_start, this.has_turn_acted) = (event.time as i64, false)
        });
        on.event(|this, _: ToolStarted, event| this.start_call(event.time as i64));
        on.event(|this, _: ToolResult, event| this.end_call(event.time as i64));
        on.event(|this, reverted: FilesReverted, _| this.reverted.extend(reverted.files));
        on.event(|this, _: TurnEnd, event| this.end_turn(event.time as i64));
    }
}

impl Periods {
    fn open(&mut self) -> Option<&mut Period> {
        self.all.last_mut().filter(|last| last.end == i64::MAX)
    }

    fn start_call(&mut self, time: i64) {
        self.has_turn_acted = true;
        if self.open().is_none() {
            let earliest = (time - SLACK_MS).max(time.midpoint(self.turn_start));
            self.all.push(Period { start: time, end: i64::MAX, earliest, latest: i64::MAX });
        }
    }

    fn end_call(&mut self, time: i64) {
        if let Some(open) = self.open() {
            (open.end, open.latest) = (time, time + SLACK_MS);
        }
    }

    fn end_turn(&mut self, time: i64) {
        for period in &mut self.all[self.in_ended_turns..] {
            period.end = period.end.min(time);
            period.latest = period.latest.min(period.end.midpoint(time));
        }
        self.in_ended_turns = self.all.len();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn calls(own: &[(i64, i64)], others: &[(i64, i64)]) -> Calls {
        let period = |&(start, end): &(i64, i64)| Period {
            start,
            end,
            earliest: start - SLACK_MS,
            latest: end + SLACK_MS,
        };
        Calls {
            own: own.iter().map(period).collect(),
            others: others.iter().map(period).collect(),
            ..Calls::default()
        }
    }

    #[test]
    fn a_clock_that_is_a_little_off_is_allowed_for_during_a_turn_only() {
        let calls = calls(&[(5000, 5100)], &[]);
        assert_eq!(
            [3000, 4500, 5050, 5600, 7000].map(|time| calls.made(time, true)),
            [false, true, true, true, false]
        );
        assert_eq!([4500, 5050, 5600].map(|time| calls.made(time, false)), [false, true, false]);
    }

    #[test]
    fn a_change_within_two_sessions_calls_is_ours_only_if_our_call_is_far_shorter() {
        assert!(calls(&[(5000, 5020)], &[(1000, 60_000)]).made(5010, true));
        assert!(!calls(&[(1000, 60_000)], &[(5000, 5020)]).made(5010, true));
        assert!(!calls(&[(4000, 9000)], &[(1000, 12_000)]).made(5010, true));
    }
}
