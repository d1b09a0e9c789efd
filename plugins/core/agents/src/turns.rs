//! Runs an agent's turns, one after another: starts each, sees it through faults, and ends it.

use std::{mem::ManuallyDrop, rc::Rc, time::Duration};

use dshd_sdk::{
    Code, Cx, Error, Result,
    api::{
        agents::{Finished, Run, TurnEnded, scope_of},
        log::{Delivery, Input, Notice, Outcome, TurnEnd, TurnResumed, TurnStart},
        sessions::{Append, GetState, Live, Publish, State, UNWRITABLE, new_key},
    },
    kernel::Level,
    spawn,
};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::{
    Agent, Agents,
    cancel::{keyed_end, was_cancelled},
};

/// Between attempts on a log that cannot be written.
pub const STALL_PAUSE: Duration = Duration::from_millis(500);

/// Before each further resumption of one step, so that faults which come together count once.
const RESUME_PAUSE: Duration = Duration::from_millis(20);

struct Turn {
    number: u32,
    /// Under the turn's trace id.
    cx: Cx,
    cancel: CancellationToken,
    /// It was open in the log before this process came to it.
    found_open: bool,
}

impl Agents {
    /// Has the agent look at its log, and run what there is to run.
    pub(crate) fn wake(&'static self, agent: &Rc<Agent>) {
        if agent.paused.replace(false) {
            self.resume_subagents(agent);
        }
        agent.woken.set(true);
        if !agent.is_running() {
            agent.activity.send_modify(|now| (now.running, now.stalled) = (true, None));
            spawn(self.drive(agent.clone()));
        }
    }

    async fn drive(&'static self, agent: Rc<Agent>) {
        while agent.woken.replace(false) {
            let Ok(Some(turn)) = self.persist(&agent, async || self.next_turn(&agent).await).await else {
                continue;
            };
            let end = self.see_through(&agent, &turn).await;
            let append = Append::new(&agent.session, [keyed_end(end.clone())]).synced();
            let log_end = async || {
                let _gate = agent.gate.lock().await;
                turn.cx.call(append.clone()).await
            };
            if self.persist(&agent, log_end).await.is_ok() {
                agent.activity.send_modify(|now| now.ended = turn.number);
                agent.woken.set(true);
                announce(agent.clone(), &turn, end);
                if let Some(parent) = agent.parent() {
                    spawn(self.wake_subagents(parent));
                }
            }
        }
        agent.activity.send_modify(|now| now.running = false);
        if agent.closing.get().is_some()
            && let Err(error) = self.close_if_due(&agent).await
        {
            self.cx().log(Level::Warn, format!("cannot close session `{}`: {error}", agent.session));
        }
    }

    /// The open turn, or a new one for the first input that wakes the agent.
    async fn next_turn(&self, agent: &Agent) -> Result<Option<Turn>> {
        let _gate = agent.gate.lock().await;
        let state = self.cx().call(GetState { session: agent.session.clone() }).await?;
        let may_start = !self.stopping.get() && self.find(&agent.session).is_ok();
        let (number, trace) = match (&state.turn, agent.waking(&state)) {
            (Some(open), _) => {
                if was_cancelled(self.cx(), &agent.session, state.turns).await? {
                    agent.cancel.borrow().cancel();
                }
                (state.turns, open.trace.clone())
            }
            (None, Some(input)) if may_start => {
                agent.cancel.take();
                let (turn, trace) = (state.turns.saturating_add(1), new_key());
                let start = TurnStart { turn, trace: trace.clone(), input: input.key.clone() };
                self.cx().traced(&trace).call(Append::new(&agent.session, [start])).await?;
                (turn, trace)
            }
            _ => return Ok(None),
        };
        let (cx, cancel) = (self.cx().traced(trace), agent.cancel.borrow().clone());
        Ok(Some(Turn { number, cx, cancel, found_open: state.turn.is_some() }))
    }

    async fn see_through(&'static self, agent: &Agent, turn: &Turn) -> TurnEnd {
        let (outcome, reply, error) = match self.run_to_end(agent, turn).await {
            Ok(Finished { reply }) => (Outcome::Completed, Some(reply), None),
            Err(error) if turn.cancel.is_cancelled() || error.code == Code::SCOPE_CLOSED => {
                (Outcome::Cancelled, None, None)
            }
            Err(error) => (Outcome::Failed, None, Some(error)),
        };
        // Only a subagent that is open can be at work, unless a fault has closed it.
        if outcome == Outcome::Cancelled && (turn.found_open || !self.subagents(&agent.session).is_empty()) {
            self.cancel_foreground_subagents(&turn.cx, &agent.session).await;
        }
        TurnEnd { turn: turn.number, outcome, reply, error }
    }

    async fn run_to_end(&self, agent: &Agent, turn: &Turn) -> Result<Finished> {
        let follows_restart = !agent.has_run.replace(true) && agent.was_carried.get();
        turn.cancel.run_until_cancelled(self.make_ready(&turn.cx, agent)).await.transpose()?;
        if turn.found_open && !turn.cancel.is_cancelled() {
            if follows_restart {
                // The user asked for it, so it is no fault and does not count as one.
                let text = "dshd was restarted, and the turn goes on.".to_owned();
                let append = Append::new(&agent.session, [Notice { text }]);
                self.persist(agent, async || turn.cx.call(append.clone()).await).await?;
            } else {
                self.resume(agent, turn, "the daemon or `agents` was restarted".to_owned()).await?;
            }
        }
        loop {
            match run(agent, turn).await {
                Err(error) if turn.cancel.is_cancelled() => return Err(error),
                // A safe point was reached, so nothing was lost.
                Err(error) if error.code == Code::AGAIN => sleep(RESUME_PAUSE).await,
                // We did not ask for this cancel: a plugin was taken away with the call open.
                Err(error) if matches!(error.code, Code::OUTCOME_UNKNOWN | Code::CANCELLED) => {
                    self.resume(agent, turn, error.message).await?;
                }
                // This waits until the log has room again.
                Err(error) if error.code == UNWRITABLE => {
                    let resumed = self.resume(agent, turn, error.message.clone());
                    turn.cancel.run_until_cancelled(resumed).await.unwrap_or(Err(error))?;
                }
                ended => return ended,
            }
        }
    }

    /// The count is in the log, so a turn that takes the whole daemon down is closed too.
    async fn resume(&self, agent: &Agent, turn: &Turn, cause: String) -> Result<()> {
        let append = Append::new(&agent.session, [TurnResumed { cause: cause.clone() }]).with_state();
        let state = self.persist(agent, async || turn.cx.call(append.clone()).await).await?.state;
        let resumes = state.and_then(|state| state.turn).map_or(0, |open| open.resumes);
        if resumes > self.config.max_resumes {
            return Err(Error::failed(format!(
                "the turn was closed after {resumes} faults in one step, the last being: {cause}; see `dshd logs`"
            )));
        }
        turn.cancel.run_until_cancelled(sleep(RESUME_PAUSE * resumes.saturating_sub(1).pow(2))).await;
        Ok(())
    }

    /// Tries until the log takes it, since a full disk or a plugin that is down can be put right.
    async fn persist<T>(&self, agent: &Agent, attempt: impl AsyncFn() -> Result<T>) -> Result<T> {
        loop {
            let error = match attempt().await {
                Ok(done) => {
                    agent.activity.send_if_modified(|now| now.stalled.take().is_some());
                    return Ok(done);
                }
                Err(error) => error,
            };
            if !error.is_interruption() {
                if agent.activity.borrow().stalled.is_none() {
                    self.cx().log(Level::Error, format!("session `{}` is stalled: {error}", agent.session));
                }
                agent.activity.send_modify(|now| now.stalled = Some(error.clone()));
                _ = self.cx().notify(Publish {
                    session: agent.session.clone(),
                    live: vec![Live::Stalled(error.clone())],
                });
                if !matches!(error.code, UNWRITABLE | Code::UNAVAILABLE) || self.find(&agent.session).is_err()
                {
                    return Err(error);
                }
            }
            sleep(STALL_PAUSE).await;
        }
    }
}

/// Even for a turn that is cancelled already, the loop is called: it may be at work for our last process.
async fn run(agent: &Agent, turn: &Turn) -> Result<Finished> {
    let call = turn.cx.within(scope_of(&agent.session)).call(Run { session: agent.session.clone() });
    // Dropping a call cancels it, and this task is dropped in a reload, which the turn must outlive.
    let mut call = ManuallyDrop::new(call);
    if turn.cancel.run_until_cancelled(async { while call.next().await.is_some() {} }).await.is_none() {
        call.cancel();
    }
    ManuallyDrop::into_inner(call).await
}

fn announce(agent: Rc<Agent>, turn: &Turn, end: TurnEnd) {
    let cx = turn.cx.within(scope_of(&agent.session));
    agent.activity.send_modify(|now| now.observed += 1);
    spawn(async move {
        cx.warn_on_error(
            "a guard of `agent/turn-ended` failed",
            cx.parallel(TurnEnded { session: agent.session.clone(), end }).await,
        );
        agent.activity.send_modify(|now| now.observed -= 1);
    });
}

impl Agent {
    /// The input that starts its next turn.
    fn waking<'a>(&self, state: &'a State) -> Option<&'a Input> {
        let has_owner = |input: &Input| input.source.is_none() || !self.unowned.get();
        state.inbox.iter().find(|input| input.delivery != Delivery::Inject && has_owner(input))
    }

    pub fn has_work(&self, state: &State) -> bool {
        state.turn.is_some() || self.waking(state).is_some()
    }
}
