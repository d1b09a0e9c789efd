//! Cancelling a turn so that no fault brings it back.
//!
//! The cancel is logged before the turn's commands have ended, and is answered only once `turn/end` is
//! on the disk, for the turn and for each subagent that it waits for.

use std::rc::Rc;

use dshd_sdk::{
    Cx, Fold, Handlers, Result,
    api::{
        agents::{Cancel, CancelInputs, TurnCancelling},
        log::{Delivery, Input, InputDropped, NewEvent, Outcome, TurnEnd},
        sessions::{Append, GetState, State},
    },
    kernel::Level,
};
use futures_util::future::join_all;

use crate::{Agent, Agents, work::unfinished_tasks};

impl Agents {
    pub(crate) async fn cancel(&'static self, cx: Cx, Cancel { session }: Cancel) -> Result<()> {
        self.cancel_session(&self.committed(&cx), &session).await
    }

    pub(crate) async fn cancel_chosen(&'static self, cx: Cx, chosen: CancelInputs) -> Result<()> {
        let (cx, agent) = (self.committed(&cx), self.find(&chosen.session)?);
        self.cancel_inputs(&cx, &agent, |key| chosen.keys.iter().any(|chosen| chosen == key)).await
    }

    async fn cancel_session(&'static self, cx: &Cx, session: &str) -> Result<()> {
        if self.find(session).is_err() {
            // An opening is waited for, but not its listeners, which may hang.
            let mut announcing = self.announcing.subscribe();
            let change = tokio::select! {
                change = self.changes.enter(session) => Some(change),
                _ = announcing.wait_for(|all| all.contains_key(session)) => None,
            };
            if self.find(session).is_err() {
                let had_turn = cancel_in_log(cx, session).await;
                drop(change);
                if matches!(had_turn, Ok(true)) {
                    self.cancel_foreground_subagents(cx, session).await;
                }
                // If it has opened meanwhile, its agent may have taken the turn up.
                if self.find(session).is_err() {
                    return had_turn.map(drop);
                }
            }
        }
        let agent = self.find(session)?;
        // First, so that the commands stop even if the log does not answer.
        agent.cancel.borrow().cancel();
        self.cancel_inputs(cx, &agent, |_| true).await
    }

    /// Drops the chosen inputs, given by their keys, and ends the turn if one of them started it.
    pub(crate) async fn cancel_inputs(
        &'static self,
        cx: &Cx,
        agent: &Rc<Agent>,
        is_chosen: impl Fn(&str) -> bool,
    ) -> Result<()> {
        let gate = agent.gate.lock().await;
        let state = cx.call(GetState { session: agent.session.clone() }).await?;
        let ends_turn = state.turn.as_ref().is_some_and(|turn| is_chosen(&turn.input));
        let mut events = dropped_inputs(&state, is_chosen);
        if ends_turn {
            agent.cancel.borrow().cancel();
            events.push(TurnCancelling { turn: state.turns }.into());
        }
        if !events.is_empty() {
            cx.call(Append::new(&agent.session, events).synced()).await?;
        }
        drop(gate);
        if !ends_turn {
            return Ok(());
        }
        self.wake(agent);
        agent.until(|now| now.ended >= state.turns).await
    }

    /// `subagents` cancels them too, but only from memory, and perhaps after the parent's turn has ended.
    pub(crate) async fn cancel_foreground_subagents(&'static self, cx: &Cx, session: &str) {
        let cancel_all = async {
            let tasks = unfinished_tasks(cx, session).await?.into_iter();
            let awaited = tasks.filter(|task| !task.background && task.call_id.is_some());
            let subagents: Vec<String> =
                awaited.filter_map(|task| task.subagent).filter(|subagent| subagent != session).collect();
            let cancels = subagents.iter().map(|subagent| Box::pin(self.cancel_session(cx, subagent)));
            join_all(cancels).await.into_iter().collect::<Result<()>>()
        };
        if let Err(error) = cancel_all.await {
            cx.log(Level::Warn, format!("cannot cancel the subagents of session `{session}`: {error}"));
        }
    }
}

pub async fn was_cancelled(cx: &Cx, session: &str, turn: u32) -> Result<bool> {
    Ok(cx.fold::<LastCancelled>(session).await?.0 == Some(turn))
}

#[derive(Clone, Default)]
struct LastCancelled(Option<u32>);

impl Fold for LastCancelled {
    fn declare(on: &mut Handlers<Self>) {
        on.event(|Self(last), TurnCancelling { turn }, _| *last = Some(turn));
    }
}

/// For a session that is not open, as after the daemon's death. Tells whether it had an open turn.
async fn cancel_in_log(cx: &Cx, session: &str) -> Result<bool> {
    let state = cx.call(GetState { session: session.to_owned() }).await?;
    let mut events = dropped_inputs(&state, |_| true);
    if state.turn.is_some() {
        let end = TurnEnd { turn: state.turns, outcome: Outcome::Cancelled, reply: None, error: None };
        events.push(keyed_end(end));
    }
    if !events.is_empty() {
        cx.call(Append::new(session, events).synced()).await?;
    }
    Ok(state.turn.is_some())
}

pub fn keyed_end(end: TurnEnd) -> NewEvent {
    NewEvent { key: Some(format!("turn-end:{}", end.turn)), ..end.into() }
}

/// The open turn's own input is left for `turn/end` to drop.
fn dropped_inputs(state: &State, is_chosen: impl Fn(&str) -> bool) -> Vec<NewEvent> {
    let own_input = state.turn.as_ref().map(|turn| &turn.input);
    let is_dropped = |input: &&Input| {
        input.delivery != Delivery::Inject && Some(&input.key) != own_input && is_chosen(&input.key)
    };
    let dropped = |input: &Input| InputDropped { key: input.key.clone(), reason: "it was cancelled".into() };
    state.inbox.iter().filter(is_dropped).map(dropped).map(Into::into).collect()
}
