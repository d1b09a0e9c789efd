//! A step's model request: its header, its sending, and its reply.

use std::{collections::HashSet, time::Duration};

use dshd_sdk::{
    Code, Error, Result,
    api::{
        agents::{Request, RequestError, Response},
        content::{Block, ToolCall, calls_of},
        llm::{Header, OVERFLOW, Reply, Resolve, StopStream, Stream},
        log::{LoggedCall, NewEvent, Record, RequestHeader, StepEnd, UserMessage},
        prompt::{Build, Prompt},
        sessions::{Phase, Read, new_key},
        tools::{self, Listed},
    },
    kernel::{ScopeSettle, Settled},
};
use futures_util::{FutureExt, future::BoxFuture};
use tokio::time::sleep;

use crate::turn::Turn;

/// How long a cancel waits for `llm`, and then for the listeners of `agent/response`, to give up the reply.
const CANCEL_GRACE: Duration = Duration::from_secs(5);

type OpenStream = BoxFuture<'static, Result<Reply>>;

/// What the scope's plugins give a request. It is asked for again only when they change.
#[derive(Default)]
pub struct Setup {
    /// The scope's revision and the model's name that it was made for.
    made_for: Option<(u64, Option<String>)>,
    pub model: String,
    /// The model's, in tokens, if it is known.
    pub window: Option<u64>,
    prompt: Prompt,
    pub tools: Vec<Listed>,
    /// The `request/header` at a position.
    logged: Option<(u64, RequestHeader)>,
}

impl Turn {
    /// Waits for the scope to settle, so that a plugin which is restarting never changes the header.
    pub async fn prepare(&mut self) -> Result<()> {
        let Settled { settled, revision } = self.cx.call(ScopeSettle::default()).await?;
        let named = self.state.settings.model.clone();
        let wanted = Some((revision, named.clone()));
        if self.setup.made_for != wanted {
            // A call is sent when it is made, so these run together.
            let prompt = self.cx.call(Build { session: self.session.clone() });
            let model = self.cx.call(Resolve { model: named, env: None }).await?;
            let list = tools::List {
                model: Some(model.name.clone()),
                may_defer: true,
                context_window: model.context_window,
            };
            let tools = self.cx.call(list.clone());
            let (prompt, mut tools) = (prompt.await?, tools.await?);
            // A section may have waited for its plugin's tools, as an MCP server's does.
            if !settled || self.cx.call(ScopeSettle::default()).await?.revision != revision {
                tools = self.cx.call(list).await?;
            }
            let (model, window) = (model.name, model.context_window);
            self.setup =
                Setup { made_for: wanted, model, window, prompt, tools, logged: self.setup.logged.take() };
        }
        Ok(())
    }

    pub async fn ensure_prepared(&mut self) -> Result<()> {
        if self.setup.made_for.is_none() { self.prepare().await } else { Ok(()) }
    }

    pub async fn request(&mut self) -> Result<()> {
        let (cancel, step, mut open) = (self.cancel.clone(), self.state.steps, None);
        let reply = match cancel.run_until_cancelled(self.ask(&mut open)).await {
            Some(reply) => reply?,
            None => self.stop(open.ok_or_else(Error::cancelled)?).await?,
        };
        let response = Response { session: self.session.clone(), step, reply };
        let response = self.cx.waterfall(response, async |_, event| Ok(event.reply));
        let mut reply = self.until_well_after_cancel(response).await?;
        if cancel.is_cancelled() {
            // Someone else may have ended the turn, and then the reply has no place in the log.
            self.refresh().await?;
            if self.state.steps != step
                || self.state.turn.as_ref().is_none_or(|turn| turn.phase != Phase::Requesting)
            {
                return Err(Error::cancelled());
            }
        }
        give_calls_ids(&mut reply);
        let logged = |call: &ToolCall| {
            let call = tools::unwrapped(call, &self.setup.tools);
            let tool = self.setup.tools.iter().find(|tool| tool.schema.name == call.name);
            LoggedCall::new(call, tool.and_then(|tool| tool.traits.clone())).into()
        };
        let calls: Vec<NewEvent> = calls_of(&reply.content).map(logged).collect();
        let end = calls.is_empty().then(|| StepEnd { step }.into());
        self.log([reply.into()].into_iter().chain(calls).chain(end).collect()).await
    }

    /// A message for each changing section whose text is not the last that the model was given.
    pub fn changed_facts(&self) -> Vec<NewEvent> {
        let (told, Prompt { facts, appended, .. }) = (&self.state.facts, &self.setup.prompt);
        // The first header has the changing sections, and never those that are appended.
        let now = facts.iter().filter(|_| self.state.header.is_some()).chain(appended);
        let gone = told.keys().filter(|name| !facts.contains_key(*name) && !appended.contains_key(*name));
        let texts = (now.map(|(name, text)| (name, text.clone())))
            .chain(gone.map(|name| (name, format!("What you were told about {name} no longer applies."))));
        texts
            .filter(|(name, text)| told.get(*name) != Some(&blake3::hash(text.as_bytes()).to_string()))
            .map(|(name, text)| {
                let (source, fact) = (Some("system-prompt".to_owned()), Some(name.clone()));
                UserMessage { content: vec![Block::text(text)], source, input: None, fact }.into()
            })
            .collect()
    }

    pub async fn log_header(&mut self) -> Result<()> {
        self.read_logged_header().await?;
        let (state, setup) = (&self.state, &self.setup);
        let logged = setup.logged.as_ref().map(|(_, logged)| logged);
        let facts = logged.map_or(&setup.prompt.facts, |logged| &logged.facts);
        let parts = [&setup.prompt.text].into_iter().chain(facts.values()).filter(|part| !part.is_empty());
        let header = Header {
            model: setup.model.clone(),
            system: parts.cloned().collect::<Vec<_>>().join("\n\n"),
            tools: setup.tools.iter().filter(|tool| !tool.deferred).map(|tool| tool.schema.clone()).collect(),
            effort: state.settings.effort.clone().filter(|effort| !effort.is_empty()),
            ..Header::default()
        };
        let request = Request { session: self.session.clone(), step: state.steps, header };
        let header = self.cx.waterfall(request, async |_, event| Ok(event.header)).await?;

        // A compaction may have taken a restated fact out of the history.
        let mut events = self.changed_facts();
        let fresh = logged.is_none_or(|logged| logged.header != header).then(|| {
            let changed = logged.map(|logged| differences(&logged.header, &header)).unwrap_or_default();
            RequestHeader { header, changed, facts: facts.clone() }
        });
        events.extend(fresh.clone().map(Into::into));
        if !events.is_empty() {
            self.log(events).await?;
        }
        if fresh.is_some() {
            self.setup.logged = self.state.header.zip(fresh);
        }
        Ok(())
    }

    async fn read_logged_header(&mut self) -> Result<()> {
        if let Some(from) = self.state.header
            && self.setup.logged.as_ref().is_none_or(|(position, _)| *position != from)
        {
            let read = Read { session: self.session.clone(), from, limit: Some(1), ..Read::default() };
            self.setup.logged = match self.cx.call(read).await?.events.first().map(|event| event.record()) {
                Some(Ok(Some(Record::RequestHeader(logged)))) => Some((from, logged)),
                _ => None,
            };
        }
        Ok(())
    }

    /// The call to `llm` is kept in `open`, so that it outlives this future if a cancel drops that.
    async fn ask(&mut self, open: &mut Option<OpenStream>) -> Result<Reply> {
        self.ensure_prepared().await?;
        self.log_header().await?;
        self.make_room_if_crowded().await?;
        match self.stream(open).await {
            Err(error) if error.code == OVERFLOW => Err(self.leave_out_refused_input(error).await?),
            outcome => outcome,
        }
    }

    /// The reply as far as it has come.
    async fn stop(&self, mut stream: OpenStream) -> Result<Reply> {
        let stop = self.cx.call(StopStream { session: self.session.clone() }).into_future();
        let stopped = async {
            tokio::select! {
                biased;
                reply = &mut stream => reply,
                stopped = stop => match stopped {
                    Ok(true) => stream.await,
                    // It may have ended by itself just now.
                    _ => stream.now_or_never().unwrap_or_else(|| Err(Error::cancelled())),
                },
            }
        };
        self.until_well_after_cancel(stopped).await
    }

    async fn until_well_after_cancel<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            outcome = work => outcome,
            () = self.cancel.cancelled().then(|()| sleep(CANCEL_GRACE)) => Err(Error::cancelled()),
        }
    }

    async fn stream(&mut self, open: &mut Option<OpenStream>) -> Result<Reply> {
        let mut repairs = 0;
        loop {
            let stream = Stream { session: self.session.clone(), position: self.state.position };
            let outcome = open.insert(self.cx.call(stream).into_future()).await;
            *open = None;
            let error = match outcome {
                Err(error) if !error.is_interruption() && error.code != Code::CANCELLED => error,
                outcome => return outcome,
            };
            if repairs == self.config.max_repairs {
                return Err(error);
            }
            repairs += 1;
            if error.code == OVERFLOW && self.recover_from_overflow().await? {
                continue;
            }
            let (session, step) = (self.session.clone(), self.state.steps);
            if self.cx.serial(RequestError { session, step, error: error.clone() }).await?.is_none() {
                return Err(error);
            }
            self.refresh().await?;
            self.prepare().await?;
            self.log_header().await?;
        }
    }
}

fn differences(old: &Header, new: &Header) -> Vec<String> {
    let Header { model, system, tools, effort, temperature, max_tokens, repairs } = old;
    let fields = [
        ("model", *model != new.model),
        ("system", *system != new.system),
        ("tools", *tools != new.tools),
        ("effort", *effort != new.effort),
        ("temperature", *temperature != new.temperature),
        ("maxTokens", *max_tokens != new.max_tokens),
        ("repairs", *repairs != new.repairs),
    ];
    fields.into_iter().filter(|(_, differs)| *differs).map(|(name, _)| name.to_owned()).collect()
}

/// A result finds its call by id, so within a reply each must have its own.
fn give_calls_ids(reply: &mut Reply) {
    let mut seen = HashSet::new();
    for block in &mut reply.content {
        if let Block::ToolCall(call) = block
            && (call.id.is_empty() || !seen.insert(call.id.clone()))
        {
            call.id = format!("call_{}", new_key());
        }
    }
}
