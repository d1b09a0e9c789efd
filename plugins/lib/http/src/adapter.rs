use std::cell::RefCell;

use dshd_sdk::{
    Cx, Declare, Plugin, Result,
    api::{
        agents::scope_of,
        llm::{Adapter, Body, Catalog, Endpoint, Generate, REFUSED, Reply, Served},
        login::{ModelProbe, ProbeRequest},
    },
    kernel::{Initialize, ScopeClosed},
    wire,
};
use indexmap::IndexMap;

use crate::{Clients, EMPTY_REPLY, Format, exchange::Exchange, transcript::Transcript};

/// The least limit of output that every vendor takes.
const PROBE_TOKENS: u64 = 16;

/// The plugin for a format.
pub struct HttpAdapter<F> {
    config: Config,
    clients: Clients,
    /// By the session's scope, least recently used first.
    kept: RefCell<IndexMap<String, Transcript<F>>>,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// The most history that is kept, over all sessions. What is dropped is fetched again.
    pub history_bytes: usize,
    /// The most that a server may send for one reply.
    pub stream_bytes: usize,
    /// How long a connection may take to open.
    pub connect_ms: u64,
    /// Deltas that arrive within this time are passed on together.
    pub coalesce_ms: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self { history_bytes: 32 << 20, stream_bytes: 256 << 20, connect_ms: 10_000, coalesce_ms: 25 }
    }
}

impl<F: Format> Plugin for HttpAdapter<F> {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(F::DESCRIPTION).inject(&["sessions"]).optional(&["images"]).seamless().lazy();
        declare.contribute(F::NAME, Adapter { description: F::DESCRIPTION.into() }, Self::generate);
        declare.contribute(F::NAME, Body {}, Self::body);
        declare.contribute(F::NAME, Catalog {}, Self::list);
        declare.contribute(F::NAME, ModelProbe {}, Self::probe);
        declare.listen("forget", async |this: &Self, _, closed: ScopeClosed| {
            this.kept.borrow_mut().shift_remove(&closed.scope);
            Ok(())
        });
    }

    async fn initialize(config: Config, _: Initialize) -> Result<Self> {
        Ok(Self { config, clients: Clients::default(), kept: RefCell::default() })
    }
}

impl<F: Format> HttpAdapter<F> {
    async fn generate(&self, cx: Cx, request: Generate) -> Result<Reply> {
        let exchange = Exchange::new::<F>(&self.clients, &self.config, &request.endpoint)?;
        // A side request has a history of its own, which must not displace the session's.
        let scope = request.purpose.is_none().then(|| scope_of(&request.session));
        let kept = scope.as_ref().and_then(|scope| self.kept.borrow_mut().shift_remove(scope));
        let transcript = Transcript::<F>::at(&cx, &request, kept).await?;
        let (body, reader) = transcript.request();
        let markup = transcript.markup.clone();
        let (has_images, call_ids) = (transcript.has_images(), transcript.call_ids.clone());
        if let Some(scope) = scope {
            self.keep(scope, transcript);
        }
        let mut reply = exchange.generate(&cx, F::PATH, body, markup.reader(reader), has_images).await?;
        markup.check(&reply)?;
        call_ids.make_unique(&mut reply.content);
        Ok(reply)
    }

    async fn body(&self, cx: Cx, request: Generate) -> Result<String> {
        let (body, _) = Transcript::<F>::at(&cx, &request, None).await?.request();
        Ok(String::from_utf8(body)?)
    }

    async fn list(&self, _: Cx, endpoint: Endpoint) -> Result<Vec<Served>> {
        Exchange::new::<F>(&self.clients, &self.config, &endpoint)?.list(F::LIST_QUERY).await
    }

    async fn probe(&self, cx: Cx, ProbeRequest { model, mut endpoint }: ProbeRequest) -> Result<()> {
        endpoint.effort = None;
        let request = Generate { session: "probe".into(), position: 0, model, endpoint, purpose: None };
        let exchange = Exchange::new::<F>(&self.clients, &self.config, &request.endpoint)?;
        let ask = async |limit| {
            let (body, reader) = Transcript::<F>::greeting(&request, limit)?.request();
            match exchange.generate(&cx, F::PATH, body, reader, false).await {
                // A model that reasons may spend all of the limit on that.
                Err(error) if error.message == EMPTY_REPLY => Ok(()),
                answered => answered.map(drop),
            }
        };
        match ask(Some(PROBE_TOKENS)).await {
            // The limit may be below a budget for thinking that config sets.
            Err(error) if error.code == REFUSED => ask(None).await,
            answered => answered,
        }
    }

    /// The newest history is never evicted, or a long session would fetch all of it at each step.
    fn keep(&self, scope: String, transcript: Transcript<F>) {
        let mut kept = self.kept.borrow_mut();
        kept.insert(scope, transcript);
        let mut bytes: usize = kept.values().map(Transcript::bytes).sum();
        while bytes > self.config.history_bytes && kept.len() > 1 {
            bytes -= kept.shift_remove_index(0).map_or(0, |(_, oldest)| oldest.bytes());
        }
    }
}
