//! `agents.turns`. While no turn runs, it calls nobody.

use std::{rc::Rc, time::Duration};

use dshd_sdk::{
    Cx, Fold, Handlers, Result,
    api::{
        agents::{ListTurns, RunningTurn},
        approval::{Attach, OpenQuestion},
        log::TurnStart,
        sessions::GetState,
    },
};
use futures_util::future::try_join_all;
use tokio::time::timeout;

use crate::{Agent, Agents};

/// An `approval` that is silent for this long has no question that could be answered.
const MAX_WAIT: Duration = Duration::from_secs(2);

impl Agents {
    pub(crate) async fn running_turns(&'static self, cx: Cx, _: ListTurns) -> Result<Vec<RunningTurn>> {
        let mut running = self.all();
        running.retain(|agent| agent.is_running());
        if running.is_empty() {
            return Ok(Vec::new());
        }
        let mut attach = cx.call(Attach { session: None });
        let questions = timeout(MAX_WAIT, attach.next()).await.ok().flatten().unwrap_or_default();
        let mut tops = self.all();
        tops.retain(|top| running.iter().any(|agent| agent.top() == top.session));
        let turns = try_join_all(tops.iter().map(|top| self.turn_of(&cx, top, &running, &questions))).await?;
        let mut turns: Vec<_> = turns.into_iter().flatten().collect();
        turns.sort_by_key(|turn| turn.started);
        Ok(turns)
    }

    /// A background subagent may outlast the turn that started it.
    async fn turn_of(
        &self,
        cx: &Cx,
        top: &Agent,
        running: &[Rc<Agent>],
        questions: &[OpenQuestion],
    ) -> Result<Option<RunningTurn>> {
        let session = top.session.clone();
        let own: Vec<_> = running.iter().filter(|agent| agent.top() == session).collect();
        let state = cx.call(GetState { session: session.clone() }).await?;
        if state.turn.is_none() && own.iter().all(|agent| agent.session == session) {
            return Ok(None);
        }
        let started = cx.fold::<LastStart>(&session).await?.0;
        let question = questions.iter().find(|open| own.iter().any(|agent| agent.session == open.session));
        let question = question.map(|open| open.question.title.clone());
        Ok(Some(RunningTurn { session, title: state.title, cwd: state.cwd, started, question }))
    }
}

impl Agent {
    /// The user's own session that it works for.
    fn top(&self) -> String {
        self.data.borrow().ancestors.first().unwrap_or(&self.session).clone()
    }
}

#[derive(Clone, Default)]
struct LastStart(u64);

impl Fold for LastStart {
    fn declare(on: &mut Handlers<Self>) {
        on.event(|Self(time), _: TurnStart, event| *time = event.time);
    }
}
