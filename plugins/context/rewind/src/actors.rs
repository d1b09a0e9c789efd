//! When snapshots are taken: before a session or one of its subagents acts, again after each pause, and
//! when the last of them has finished.
//!
//! A pause is when the user may edit a file. The snapshot after it keeps their version, should the next
//! call change that file too.

use std::time::{Duration, Instant};

use dshd_sdk::{
    Code, Cx, Result,
    api::{
        agents::{Acting, Continue, SessionData, TurnEnded, TurnStopping, scope_of},
        log::{NewEvent, Notice},
        sessions::{Append, GetState},
        tools::Starting,
    },
    kernel::Level,
};

use crate::{
    Locked, Rewind,
    calls::SLACK_MS,
    job::{Recorded, Snapshot, Task},
    past::{Missed, Taken},
};

/// A change this close to a call counts as the agent's, so a shorter gap between calls needs no snapshot.
const PAUSE: Duration = Duration::from_millis(SLACK_MS as u64);

/// A session or a subagent that has made a call with side effects in its turn.
pub struct Actor {
    /// The user's own session, whose log has the snapshots.
    top: String,
    /// The number of the actor's own turn.
    turn: u32,
    /// When its last call started. `None` once a new turn is about to act.
    called: Option<Instant>,
    /// A snapshot failed. Another try in this turn would only cost the same time again.
    has_failed: bool,
}

impl Rewind {
    pub(crate) async fn acting(&self, _: Cx, Acting { session, .. }: Acting) -> Result<()> {
        self.actors.borrow_mut().entry(session).and_modify(|actor| actor.called = None);
        Ok(())
    }

    pub(crate) async fn starting(&self, cx: Cx, Starting { session, .. }: Starting) -> Result<()> {
        if !self.needs_snapshot(&session) {
            return Ok(());
        }
        let ancestors = cx.scope_data::<SessionData>().await?.ancestors;
        let top = ancestors.into_iter().next().unwrap_or_else(|| session.clone());
        let cx = cx.within(scope_of(&top));
        let locked = self.enter(&cx).await?;
        // A program's calls may start together.
        if !self.needs_snapshot(&session) {
            return Ok(());
        }
        if let Err(error) = self.forget_queued(&locked.workspace).await {
            cx.log(Level::Warn, format!("the snapshots of a deleted session are still there: {error}"));
        }
        let is_first = self.actors.borrow().get(&session).is_none_or(|actor| actor.called.is_none());
        let has_failed = !take(&locked, if is_first { Moment::First } else { Moment::Pause }).await?;
        let turn = cx.call(GetState { session: session.clone() }).await?.turns;
        self.actors
            .borrow_mut()
            .insert(session, Actor { top, turn, called: Some(Instant::now()), has_failed });
        Ok(())
    }

    /// If no snapshot is needed, it records the time of this call.
    fn needs_snapshot(&self, session: &str) -> bool {
        match self.actors.borrow_mut().get_mut(session) {
            Some(Actor { called: Some(called), has_failed, .. })
                if *has_failed || called.elapsed() < PAUSE =>
            {
                *called = Instant::now();
                false
            }
            _ => true,
        }
    }

    /// The turn waits for this, so neither the user's next change nor the session's closing can come first.
    pub(crate) async fn stopping(&self, cx: Cx, event: TurnStopping) -> Result<Option<Continue>> {
        self.leave(&cx, &event.session, u32::MAX).await.map(|()| None)
    }

    /// For a turn that was cancelled or has failed.
    pub(crate) async fn ended(&self, cx: Cx, TurnEnded { session, end }: TurnEnded) -> Result<()> {
        self.leave(&cx, &session, end.turn).await
    }

    async fn leave(&self, cx: &Cx, session: &str, turn: u32) -> Result<()> {
        let Some(cx) = self.actors.borrow().get(session).map(|actor| cx.within(scope_of(&actor.top))) else {
            return Ok(());
        };
        self.finish(&self.enter(&cx).await?, session, turn).await
    }

    /// A session's turns up to that one have ended. Takes the snapshot after them, if that is still due.
    pub(crate) async fn finish(&self, locked: &Locked<'_>, session: &str, turn: u32) -> Result<()> {
        let is_due = {
            let actors = self.actors.borrow();
            let Some(actor) = actors.get(session).filter(|actor| actor.turn <= turn) else { return Ok(()) };
            !actor.has_failed && actors.values().filter(|other| other.top == actor.top).count() == 1
        };
        if is_due {
            take(locked, Moment::End).await?;
        }
        self.actors.borrow_mut().remove(session);
        Ok(())
    }
}

#[derive(PartialEq)]
enum Moment {
    First,
    Pause,
    End,
}

/// Logs a snapshot, or why there is none. Returns whether it was taken.
async fn take(Locked { data, workspace, .. }: &Locked<'_>, moment: Moment) -> Result<bool> {
    let turn = workspace.cx.call(GetState { session: data.session.clone() }).await?.turns;
    let recorded = match workspace.run(Task::Snapshot).await {
        Err(error) if error.is_interruption() => workspace.run(Task::Snapshot).await,
        taken => taken,
    };
    let is_taken = recorded.is_ok();
    let events: Vec<NewEvent> = match recorded {
        Ok(Recorded { id, top, notices }) => {
            let files = Snapshot { top, ..workspace.snapshot(id) };
            let taken = Taken { turn, after: moment == Moment::End, files };
            notices.into_iter().map(Notice::once).chain([taken.into()]).collect()
        }
        Err(error) if error.code == Code::CANCELLED => return Err(error),
        Err(error) if moment == Moment::First => {
            vec![Missed { turn }.into(), Notice::once(format!("The files cannot be rewound: {error}"))]
        }
        Err(error) => vec![Notice::once(format!("This turn's changes are in no snapshot: {error}"))],
    };
    workspace.cx.call(Append::new(&data.session, events)).await.map(|_| is_taken)
}
