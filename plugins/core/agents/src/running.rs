//! `agents.turns`. While no turn runs, it calls nobody.

use std::{rc::Rc, time::Duration};

use dshd_sdk::{
    Cx, Fold, Handlers, Result,
    api::{
        agents::{ListRunningTurns, RunningTurn},
        approval::{Attach, OpenQuestion},
        content::text_of,
        log::{Input, TurnStart},
        sessions::GetState,
    },
};
use futures_util::future::try_join_all;
use tokio::time::timeout;

use crate::{Agent, Agents};

/// An `approval` that is silent for this long has no question that could be answered.
const MAX_WAIT: Duration = Duration::from_secs(2);

const TITLE_CHARS: usize = 60;

impl Agents {
    pub(crate) async fn running_turns(
        &'static self,
        cx: Cx,
        _: ListRunningTurns,
    ) -> Result<Vec<RunningTurn>> {
        let mut running = self.all();
        running.retain(|agent| agent.is_running());
        if running.is_empty() {
            return Ok(Vec::new());
        }
        let mut attach = cx.call(Attach::default());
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
        let Starts { started, first_input } = cx.fold(&session).await?;
        let question = questions.iter().find(|open| own.iter().any(|agent| agent.session == open.session));
        let question = question.map(|open| open.question.title.clone());
        Ok(Some(RunningTurn {
            session,
            title: state.title.or(first_input),
            cwd: state.cwd,
            started,
            question,
        }))
    }
}

impl Agent {
    /// The user's own session that it works for.
    fn top(&self) -> String {
        self.data.borrow().ancestors.first().unwrap_or(&self.session).clone()
    }
}

#[derive(Clone, Default)]
struct Starts {
    /// When the last turn started.
    started: u64,
    /// It stands in for the title until there is one.
    first_input: Option<String>,
}

impl Fold for Starts {
    fn declare(on: &mut Handlers<Self>) {
        on.event(|this, _: TurnStart, event| this.started = event.time);
        on.event(|this, input: Input, _| {
            if this.first_input.is_none() && input.source.is_none() {
                this.first_input = Some(text_of(&input.content).trim().chars().take(TITLE_CHARS).collect());
            }
        });
    }
}
