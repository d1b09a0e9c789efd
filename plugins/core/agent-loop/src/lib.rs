//! Takes a turn from its input to its answer, step by step.
//!
//! What to do next follows from `sessions.state` alone, so starting a turn and picking one up after
//! a crash are the same code. This file keeps one piece of work going for each session; `turn` is the loop.

mod calls;
mod pause;
mod recovery;
mod request;
mod room;
mod turn;

use std::{cell::RefCell, collections::HashMap};

use dshd_sdk::{
    Code, Cx, Declare, Error, Plugin, Result,
    api::agents::{
        Acting, Crowded, FinalReply, Finished, PreStep, Request, RequestError, Response, Run, TurnStopping,
    },
    kernel::Initialize,
    spawn, wire,
};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::{pause::Pauses, turn::Turn};

pub struct AgentLoop {
    config: Config,
    running: RefCell<HashMap<String, Work>>,
    pauses: Pauses,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// How many read-only calls of one step run together.
    #[schemars(range(min = 1))]
    max_parallel_calls: usize,
    /// The share of the model's window at which `agent/crowded` is emitted.
    #[schemars(range(min = 0.1, max = 1.0))]
    crowded_at: f64,
    /// How often one step's request is sent again after room was made, or a listener has fixed the cause of
    /// its failure. Listeners that limit themselves, as `repairs` does, are not counted.
    max_repairs: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_parallel_calls: 10, crowded_at: 0.8, max_repairs: 3 }
    }
}

/// A turn under way. It is not a child of the call that started it, so it outlives that call's maker.
#[derive(Clone)]
struct Work {
    trace: Option<String>,
    cancel: CancellationToken,
    outcome: watch::Receiver<Option<Result<Finished>>>,
}

impl Plugin for AgentLoop {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().exclusive().serve(Self::run);
        declare.serve(Self::pause);
        declare.inject(&["sessions", "llm", "tools", "systemPrompt"]);
        declare.define::<PreStep>().define::<Request>().define::<RequestError>().define::<Response>();
        declare.define::<Crowded>().define::<Acting>().define::<FinalReply>().define::<TurnStopping>();
    }

    async fn initialize(config: Config, _: Initialize) -> Result<Self> {
        Ok(Self { config, running: RefCell::default(), pauses: Pauses::default() })
    }

    async fn activate(&'static self, _: Cx) -> Result<()> {
        self.running.take();
        Ok(())
    }
}

impl AgentLoop {
    async fn run(&'static self, cx: Cx, Run { session }: Run) -> Result<Finished> {
        let cancellation = cx.handle_cancel();
        let mut work = loop {
            let running = self.running.borrow().get(&session).cloned();
            match running {
                None => break self.start(&cx, session),
                Some(work) if work.trace.as_deref() == cx.trace() => break work,
                // Its turn has been ended without it.
                Some(mut stale) => {
                    stale.cancel.cancel();
                    _ = stale.finished().await;
                    self.running.borrow_mut().retain(|_, work| work.outcome.has_changed().is_ok());
                }
            }
        };
        match cancellation.token.run_until_cancelled(work.finished()).await {
            Some(outcome) => outcome,
            // The caller died. Its successor will call again, and join.
            None if cancellation.is_orphaned() => Err(Error::cancelled()),
            None => {
                work.cancel.cancel();
                work.finished().await
            }
        }
    }

    fn start(&'static self, cx: &Cx, session: String) -> Work {
        let (sender, outcome) = watch::channel(None);
        let work = Work { trace: cx.trace().map(str::to_owned), cancel: CancellationToken::new(), outcome };
        self.running.borrow_mut().insert(session.clone(), work.clone());
        let turn = Turn::new(self, cx.detached(), session.clone(), work.cancel.clone());
        spawn(async move {
            sender.send_replace(Some(turn.run().await));
            self.running.borrow_mut().remove(&session);
        });
        work
    }
}

impl Work {
    async fn finished(&mut self) -> Result<Finished> {
        let outcome = self.outcome.wait_for(Option::is_some).await.ok().and_then(|outcome| outcome.clone());
        outcome.unwrap_or_else(|| Err(Error::new(Code::OUTCOME_UNKNOWN, "`agent-loop` stopped in mid-step")))
    }
}
