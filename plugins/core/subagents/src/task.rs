//! Seeing a task through, from its prompt to its result.

use std::{rc::Rc, time::Duration};

use dshd_sdk::{
    Code, Cx, Result,
    api::{
        agents::{Cancel, Close, Open, Send, Wait},
        content::Block,
        log::{Delivery, NewEvent, Outcome, TurnEnd},
        sessions::{Append, GetState, UNWRITABLE},
        subagents::{Delegate, SubagentEnded},
    },
    kernel::Level,
    spawn,
};
use tokio::{sync::MutexGuard, time::sleep};

use crate::{
    Subagents,
    parent::{Parent, Task},
};

const FRESH: &str =
    "You are a subagent. The agent that sent this sees only your last message, so make it complete.";
const FORKED: &str = "You are a subagent, forked from the conversation above. Do only the task below. \
    The agent that sent it sees only your last message, so make it complete.";

/// Between attempts while the log cannot be written.
const DISK_RETRY: Duration = Duration::from_millis(500);

impl Subagents {
    pub(crate) fn watch(&'static self, cx: Cx, parent: Rc<Parent>, task: Rc<Task>) {
        spawn(async move {
            let (_gate, end) = match self.see_through(&cx, &parent, &task).await {
                Ok((gate, end)) => (gate, Ok(end)),
                Err(error) => (parent.gate.lock().await, Err(error)),
            };
            let end = conclusion(&task, end);
            if let Err(error) = with_room(async || self.record(&cx, &parent, &task, &end).await).await {
                cx.log(
                    Level::Warn,
                    format!("cannot record the end of subagent `{}`: {error}", task.subagent),
                );
            }
            parent.end(&task, end);
        });
    }

    /// Gives the subagent's last turn, with the parent's gate held. A cancelled task has none.
    async fn see_through<'a>(
        &'static self,
        cx: &Cx,
        parent: &'a Parent,
        task: &Task,
    ) -> Result<(MutexGuard<'a, ()>, Option<TurnEnd>)> {
        let session = &task.subagent;
        // Under the gate, so that no later message overtakes the prompt.
        let gate = parent.gate.lock().await;
        cx.call(Open {
            session: Some(session.clone()),
            parent: Some(parent.session.clone()),
            ..Open::default()
        })
        .await?;
        with_room(async || self.send_task(cx, session, &task.asked).await).await?;
        drop(gate);
        loop {
            match task.cancel.run_until_cancelled(self.until_quiet(cx, session)).await {
                Some(Err(error)) if error.is_interruption() => continue,
                Some(quiet) => quiet?,
                None => {
                    // At once, since the gate may be held for a sibling that is slow to open.
                    cx.warn_on_error(
                        "cannot cancel the subagent",
                        cx.call(Cancel { session: session.clone() }).await,
                    );
                    // And again, for a message that came meanwhile.
                    let gate = parent.gate.lock().await;
                    return cx.call(Cancel { session: session.clone() }).await.map(|()| (gate, None));
                }
            }
            let gate = parent.gate.lock().await;
            let state = cx.call(GetState { session: session.clone() }).await?;
            if state.turn.is_none() && state.inbox.iter().all(|input| input.delivery == Delivery::Inject) {
                return Ok((gate, state.ended));
            }
        }
    }

    /// A subagent is not done while its own subagents work, since their results wake it.
    async fn until_quiet(&'static self, cx: &Cx, session: &str) -> Result<()> {
        loop {
            let end = with_room(async || cx.call(Wait { session: session.to_owned() }).await).await?;
            let own = self.parent(session).await?;
            if own.running().is_empty() || end.is_none_or(|end| end.outcome != Outcome::Completed) {
                return Ok(());
            }
            own.idle().await;
        }
    }

    pub(crate) async fn send_task(&self, cx: &Cx, subagent: &str, asked: &Delegate) -> Result<()> {
        let is_first = cx.call(GetState { session: subagent.to_owned() }).await?.turns == 0;
        let role = if asked.fork { Some(FORKED) } else { is_first.then_some(FRESH) };
        let text = role.map_or_else(|| asked.prompt.clone(), |role| format!("{role}\n\n{}", asked.prompt));
        self.send(cx, subagent, format!("task:{subagent}:{}", asked.key), text, Delivery::Steer).await
    }

    /// The end is logged after the report is sent, so that a crash between them loses neither.
    async fn record(&self, cx: &Cx, parent: &Parent, task: &Task, end: &SubagentEnded) -> Result<()> {
        // The parent knows of a task that it has interrupted itself.
        let reported = if task.asked.background && !task.cancel.is_cancelled() {
            let delivery = if end.outcome == Outcome::Cancelled { Delivery::Inject } else { Delivery::Steer };
            self.send(cx, &parent.session, format!("report:{}", end.key), self.report(task, end), delivery)
                .await
        } else {
            Ok(())
        };
        let ended = keyed(end.clone(), format!("subagent-ended:{}", end.key));
        let logged = cx.call(Append::new(&parent.session, [ended])).await;
        cx.call(Close { session: task.subagent.clone() }).await?;
        logged?;
        reported.or_else(|error| if error.code == Code::SCOPE_CLOSED { Ok(()) } else { Err(error) })
    }

    fn report(&self, task: &Task, end: &SubagentEnded) -> String {
        let how = match (&end.reply, &end.error) {
            (Some(reply), _) => format!("has finished. These are its words, not the user's:\n\n{reply}"),
            (None, Some(error)) => format!("has failed: {error}"),
            (None, None) => "was stopped before it finished.".to_owned(),
        };
        let mut text = format!("Subagent {} ({}) {how}", task.subagent, task.asked.description);
        if text.len() > self.config.max_report_bytes {
            text.truncate(text.floor_char_boundary(self.config.max_report_bytes));
            text += "\n[The rest is cut. Ask the subagent for what you miss.]";
        }
        text
    }

    async fn send(
        &self,
        cx: &Cx,
        session: &str,
        key: String,
        text: String,
        delivery: Delivery,
    ) -> Result<()> {
        let (session, content, source) = (session.to_owned(), vec![Block::text(text)], Some(self.id.clone()));
        cx.call(Send { session, content, key: Some(key), delivery, source }).await
    }
}

/// Repeats a step until the disk has room for it, so that a passing shortage loses no result.
async fn with_room<T>(step: impl AsyncFn() -> Result<T>) -> Result<T> {
    loop {
        match step().await {
            Err(error) if error.code == UNWRITABLE => sleep(DISK_RETRY).await,
            outcome => return outcome,
        }
    }
}

fn conclusion(task: &Task, end: Result<Option<TurnEnd>>) -> SubagentEnded {
    let (outcome, reply, error) = match end {
        Ok(Some(TurnEnd { outcome, reply, error, .. })) => (outcome, reply, error),
        // A subagent closes with its parent.
        Err(error) if error.code != Code::SCOPE_CLOSED => (Outcome::Failed, None, Some(error)),
        _ => (Outcome::Cancelled, None, None),
    };
    SubagentEnded { key: task.asked.key.clone(), subagent: task.subagent.clone(), outcome, reply, error }
}

pub fn keyed(event: impl Into<NewEvent>, key: String) -> NewEvent {
    NewEvent { key: Some(key), ..event.into() }
}
