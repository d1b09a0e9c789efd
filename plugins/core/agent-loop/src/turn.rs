//! The loop: each pass does what the log's state calls for, and logs it.

use std::time::{Duration, Instant};

use dshd_sdk::{
    Code, Cx, Error, Result,
    api::{
        agents::{Admission, FinalReply, Finished, PreStep, TurnStopping},
        llm::{OVERSIZED, REFUSED, Stop},
        log::{Delivery, Input, InputDropped, NewEvent, StepStart, UserMessage},
        sessions::{Append, Appended, GetState, OpenTurn, Phase, State, UNWRITABLE},
    },
    draining,
};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::{AgentLoop, Config, pause::Pauses, request::Setup};

const OVERSIZED_REPLY: &str = "the model's reply was cut, because it passed `max_event_bytes` of `sessions` or the \
    adapter's `stream_bytes`; the log has its text up to there. Set `max_tokens` for a model that does not stop";

/// How long a reply or a result waits for room in the log. After that it is lost, as in a crash.
const DISK_WAIT: Duration = Duration::from_secs(5);
const DISK_RETRY: Duration = Duration::from_millis(200);

pub struct Turn {
    pub config: &'static Config,
    pub pauses: &'static Pauses,
    pub cx: Cx,
    pub session: String,
    pub cancel: CancellationToken,
    /// As of the last append.
    pub state: State,
    pub setup: Setup,
    /// `agent/acting` has been emitted.
    pub has_acted: bool,
    /// The request's tokens after room was last asked for.
    pub crowded_tokens: u64,
}

impl Turn {
    pub fn new(
        AgentLoop { config, pauses, .. }: &'static AgentLoop,
        cx: Cx,
        session: String,
        cancel: CancellationToken,
    ) -> Self {
        let (state, setup) = Default::default();
        Self { config, pauses, cx, session, cancel, state, setup, has_acted: false, crowded_tokens: 0 }
    }

    pub async fn run(mut self) -> Result<Finished> {
        self.refresh().await?;
        let number = self.state.turns;
        loop {
            let Some(turn) = self.state.turn.clone().filter(|_| self.state.turns == number) else {
                return Err(Error::new(
                    Code::CONFLICT,
                    format!("session `{}` has no open turn", self.session),
                ));
            };
            self.check_safe_point()?;
            let cancel = self.cancel.clone();
            let advanced = match turn.phase {
                // Calls see to their own cancellation, in order to wait until their commands are dead.
                Phase::Calling { calls } => self.call_tools(calls).await.map(|()| None),
                // So does a request, in order to log what it has of the reply.
                Phase::Requesting => self.request().await.map(|()| None),
                _ => cancel.run_until_cancelled(self.advance(turn)).await.unwrap_or(Err(Error::cancelled())),
            };
            match advanced {
                Ok(Some(reply)) => return Ok(Finished { reply }),
                Ok(None) => {}
                // Someone else may have moved the log on, as by withdrawing input that we were taking.
                Err(error) if error.code == Code::CONFLICT => {
                    let seen = std::mem::take(&mut self.state);
                    self.refresh().await?;
                    if (&self.state.turn, &self.state.inbox) == (&seen.turn, &seen.inbox) {
                        return Err(error);
                    }
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Gives the answer, once there is one.
    async fn advance(&mut self, turn: OpenTurn) -> Result<Option<String>> {
        let is_steered = self.state.inbox.iter().any(|input| input.delivery == Delivery::Steer);
        match turn.phase {
            Phase::Answered { stop: Stop::Stopped, .. } => Err(Error::failed("the reply was stopped")),
            Phase::Answered { stop: Stop::Oversized, .. } => Err(Error::new(OVERSIZED, OVERSIZED_REPLY)),
            Phase::Answered { reply, stop } if !is_steered => self.finish(reply, stop).await,
            _ => self.start_step(&turn).await,
        }
    }

    async fn start_step(&mut self, turn: &OpenTurn) -> Result<Option<String>> {
        self.prepare().await?;
        let joins = |input: &&Input| input.key == turn.input || input.delivery != Delivery::Queue;
        let input: Vec<Input> = self.state.inbox.iter().filter(joins).cloned().collect();
        let taken: Vec<String> = input.iter().map(|input| input.key.clone()).collect();
        let (session, step) = (self.session.clone(), self.state.steps.saturating_add(1));
        let event = PreStep { session, step, turn_steps: turn.steps, repeats: turn.repeats, input };
        let admission =
            self.cx.waterfall(event, async |_, event| Ok(Admission::Accept { input: event.input }));
        let accepted = match admission.await? {
            Admission::Accept { input } => input,
            Admission::Reject { reason } => {
                self.log(dropping(&taken, &reason)).await?;
                return Err(Error::new(Code::FORBIDDEN, reason));
            }
        };
        let refused = taken.iter().filter(|key| accepted.iter().all(|input| input.key != **key));
        let mut events = dropping(refused, "a listener of `agent/pre-step` took it out");
        if accepted.is_empty() && (turn.steps == 0 || turn.phase != Phase::Due) {
            // There is nothing new for the model.
            self.log(events).await?;
            return Ok((turn.steps == 0).then(String::new));
        }
        events.push(StepStart { step }.into());
        events.extend(self.changed_facts());
        let mut unused = taken;
        events.extend(accepted.into_iter().map(|Input { key, content, source, .. }| {
            let input = unused.iter().position(|taken| *taken == key).map(|index| unused.remove(index));
            UserMessage { content, source, input, fact: None }.into()
        }));
        self.log(events).await.map(|()| None)
    }

    async fn finish(&mut self, text: String, stop: Stop) -> Result<Option<String>> {
        let event = FinalReply { session: self.session.clone(), text };
        let reply = self.cx.waterfall(event, async |_, event| Ok(event.text)).await?;
        let stopping = TurnStopping { session: self.session.clone(), reply: reply.clone() };
        match (self.cx.serial(stopping).await?, stop) {
            (Some(more), _) => {
                let source = Some("agent/turn-stopping".to_owned());
                self.log(vec![
                    UserMessage { content: more.content, source, ..UserMessage::default() }.into(),
                ])
                .await?;
                Ok(None)
            }
            (None, Stop::Length) => Err(Error::new(
                Code::LIMIT,
                "the model's answer was cut at its limit of output tokens; ask it to go on, or raise `max_tokens`",
            )),
            (None, Stop::Refusal) => Err(Error::new(
                REFUSED,
                format!("the model refused, or its provider's filter cut the answer; reword the request, or rewind. {reply}").trim_end(),
            )),
            (None, _) => Ok(Some(reply)),
        }
    }

    /// Between two appends, nothing is lost by stopping.
    pub fn check_safe_point(&self) -> Result<()> {
        if self.cancel.is_cancelled() {
            return Err(Error::cancelled());
        }
        if draining().is_cancelled() {
            return Err(Error::new(Code::AGAIN, "`agent-loop` is being replaced; call again"));
        }
        Ok(())
    }

    pub async fn log(&mut self, events: Vec<NewEvent>) -> Result<()> {
        self.state = append(&self.cx, &self.session, events).await?;
        Ok(())
    }

    pub async fn refresh(&mut self) -> Result<()> {
        self.state = self.cx.call(GetState { session: self.session.clone() }).await?;
        Ok(())
    }
}

pub async fn append(cx: &Cx, session: &str, events: Vec<NewEvent>) -> Result<State> {
    let appended = append_when_room(cx, Append::new(session, events).with_state()).await?;
    appended.state.ok_or_else(|| Error::new(Code::INTERNAL, "`sessions.append` gave no state"))
}

pub async fn append_when_room(cx: &Cx, append: Append) -> Result<Appended> {
    let began = Instant::now();
    loop {
        match cx.call(append.clone()).await {
            Err(error) if error.code == UNWRITABLE && began.elapsed() < DISK_WAIT => sleep(DISK_RETRY).await,
            appended => return appended,
        }
    }
}

fn dropping<'a>(keys: impl IntoIterator<Item = &'a String>, reason: &str) -> Vec<NewEvent> {
    keys.into_iter().map(|key| InputDropped { key: key.clone(), reason: reason.to_owned() }.into()).collect()
}
