//! Sends each turn to an OpenTelemetry collector once it has ended. No bundle has this plugin, so it
//! runs only if the user adds it.

mod spans;

use std::{cell::RefCell, collections::BTreeMap, time::Duration};

use dshd_model_http::Clients;
use dshd_sdk::{
    Context, Cx, Declare, Error, Fold, Handlers, Plugin, Result,
    api::{agents::TurnEnded, llm::Endpoint, log::TurnStart, sessions::Read},
    kernel::{Initialize, Level, ROOT, Reason},
    wire,
};
use indexmap::IndexMap;
use reqwest::{Client, Url};
use serde_json::json;
use tokio::task::JoinSet;

use crate::spans::{Turn, attributes};

pub struct Telemetry {
    config: Config,
    client: Client,
    url: Url,
    release: String,
    exports: RefCell<JoinSet<()>>,
}

#[wire(config)]
pub struct Config {
    /// The collector's OTLP/HTTP address, such as `http://localhost:4318`.
    endpoint: String,
    #[serde(default)]
    headers: IndexMap<String, String>,
    proxy: Option<String>,
    /// How long the collector may take.
    #[serde(default = "default_timeout")]
    timeout_ms: u64,
}

fn default_timeout() -> u64 {
    3000
}

impl Plugin for Telemetry {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe("Sends each turn to a collector, as OpenTelemetry spans").inject(&["sessions"]);
        declare.listen("export", Self::turn_ended);
    }

    async fn initialize(config: Config, init: Initialize) -> Result<Self> {
        let url =
            Url::parse(config.endpoint.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url
            .ok_or_else(|| Error::invalid("`endpoint` must be a whole URL, such as http://localhost:4318"))?;
        if url.path() == "/" {
            url.set_path("/v1/traces");
        }
        let route =
            Endpoint { proxy: config.proxy.clone(), idle_ms: config.timeout_ms, ..Endpoint::default() };
        let client = Clients::default().get(&url, &route, config.timeout_ms)?;
        Ok(Self { config, client, url, release: init.release, exports: RefCell::default() })
    }

    /// `dshd run` stops its private daemon as soon as the turn has ended.
    async fn deactivate(&'static self, _: Cx, _: Reason) -> Result<()> {
        let mut exports = self.exports.take();
        while exports.join_next().await.is_some() {}
        Ok(())
    }
}

impl Telemetry {
    async fn turn_ended(&'static self, cx: Cx, ended: TurnEnded) -> Result<()> {
        // The session's scope may close before the export is done.
        let cx = cx.detached().within(ROOT);
        let mut exports = self.exports.borrow_mut();
        while exports.try_join_next().is_some() {}
        exports.spawn_local(async move {
            if let Err(error) = self.export(&cx, &ended.session, ended.end.turn).await {
                cx.log(
                    Level::Warn,
                    format!("turn {} of {} was not exported: {error}", ended.end.turn, ended.session),
                );
            }
        });
        Ok(())
    }

    async fn export(&self, cx: &Cx, session: &str, number: u32) -> Result<()> {
        let turn = read_turn(cx, session, number).await?;
        let resource =
            attributes([("service.name", json!("dshd")), ("service.version", json!(self.release))]);
        let spans = json!([{"scope": {"name": "dshd"}, "spans": turn.finish()}]);
        let body = json!({"resourceSpans": [{"resource": {"attributes": resource}, "scopeSpans": spans}]});
        let mut request = self.client.post(self.url.clone()).header("content-type", "application/json");
        for (name, value) in &self.config.headers {
            request = request.header(name, value);
        }
        let sent = request
            .timeout(Duration::from_millis(self.config.timeout_ms))
            .body(body.to_string())
            .send()
            .await;
        match sent.map_err(reqwest::Error::without_url).context("the collector")?.status() {
            status if status.is_success() => Ok(()),
            status => Err(Error::failed(format!("the collector answered {status}"))),
        }
    }
}

/// The position of each turn's start, by the turn's number.
#[derive(Clone, Default)]
struct Starts(BTreeMap<u32, u64>);

impl Fold for Starts {
    fn declare(on: &mut Handlers<Self>) {
        on.event(|Self(starts), start: TurnStart, event| _ = starts.insert(start.turn, event.seq));
    }
}

async fn read_turn(cx: &Cx, session: &str, number: u32) -> Result<Turn> {
    let missing = || Error::failed("its start is not in the log");
    let from = *cx.fold::<Starts>(session).await?.0.get(&number).ok_or_else(missing)?;
    let first = Read { session: session.to_owned(), from, limit: Some(1), ..Read::default() };
    let event = cx.call(first).await?.events.pop().ok_or_else(missing)?;
    let (mut turn, mut next) = (Turn::new(session, from, event.time, &event.data.parse()?), Some(from));
    while let Some(from) = next {
        let types = spans::TYPES.iter().map(ToString::to_string).collect();
        let page = cx.call(Read { session: session.to_owned(), from, types, limit: None }).await?;
        for event in page.events {
            if event.record()?.is_some_and(|record| turn.add(event.seq, event.time, record)) {
                return Ok(turn);
            }
        }
        next = page.next;
    }
    Ok(turn)
}
