//! One request to a server, and the reading of its answer.

use std::{
    cell::{Cell, RefCell},
    pin::pin,
    time::Duration,
};

use dshd_sdk::{
    Code, Cx, Error, Result,
    api::{
        content::{Block, calls_of, text_of},
        llm::{Endpoint, NO_MODEL, OVERFLOW, Reply, Served, Stop, TRANSIENT, UNAUTHORIZED, UNREACHABLE},
    },
};
use futures_util::{Stream, StreamExt, stream};
use reqwest::{
    Client, RequestBuilder, Response, Url,
    header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
};
use serde_json::Value;
use sse_stream::SseByteStream;
use tokio::time::{Instant, sleep, timeout};

use crate::{Clients, Flow, Format, Live, Reader, adapter::Config, failure, meter::Meter};

/// The error for a reply with neither text nor a call.
pub const EMPTY_REPLY: &str = "the reply was empty";

/// How much of a body is read to explain a failure.
const ERROR_BYTES: usize = 64 << 10;

/// How long a finished stream has to end, so that its connection can be used again.
const DRAIN: Duration = Duration::from_secs(1);

/// The names of events whose data means nothing, and need not be JSON.
const KEEP_ALIVES: [&str; 4] = ["ping", "keepalive", "keep-alive", "heartbeat"];

pub(crate) struct Exchange<'a> {
    client: Client,
    base: Url,
    headers: HeaderMap,
    config: &'a Config,
    endpoint: &'a Endpoint,
    lines: bool,
}

impl<'a> Exchange<'a> {
    pub fn new<F: Format>(clients: &Clients, config: &'a Config, endpoint: &'a Endpoint) -> Result<Self> {
        let Some(base) = &endpoint.base_url else {
            let provider = &endpoint.provider;
            return Err(Error::new(NO_MODEL, format!("`{provider}` is not a provider with a `base_url`")));
        };
        let base = base_url(base, F::PATH)?;
        let own = F::headers(endpoint.api_key.as_deref());
        let configured = endpoint.headers.iter().map(|(name, value)| (name.as_str(), value));
        let mut headers = HeaderMap::new();
        for (name, value) in own.iter().map(|(name, value)| (*name, value)).chain(configured) {
            let (Ok(parsed), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
                let message = format!("the header `{name}` holds a character that HTTP does not allow");
                return Err(Error::new(UNAUTHORIZED, message));
            };
            headers.insert(parsed, value);
        }
        Ok(Self {
            client: clients.get(&base, endpoint, config.connect_ms)?,
            base,
            headers,
            config,
            endpoint,
            lines: F::LINES,
        })
    }

    pub async fn generate(
        &self,
        cx: &Cx,
        path: &str,
        body: Vec<u8>,
        reader: impl Reader,
        has_images: bool,
    ) -> Result<Reply> {
        let request = self.client.post(join(&self.base, path)).header(CONTENT_TYPE, "application/json");
        let request = request.header(ACCEPT, "text/event-stream").body(body);
        let outcome =
            self.with_deadline(async { self.read(cx, self.send(request).await?, reader).await }).await;
        outcome.map_err(|error| failure::sanitized(error, self.endpoint, has_images))
    }

    pub async fn list(&self, query: Option<&str>) -> Result<Vec<Served>> {
        let mut url = join(&self.base, "models");
        url.set_query(self.base.query().or(query));
        let listed = self.with_deadline(async {
            let body = read_up_to(self.send(self.client.get(url)).await?, self.config.stream_bytes).await;
            let list: Value = serde_json::from_slice(&body).unwrap_or_default();
            // Ollama's list of no models is null.
            if list.get("data").is_some_and(Value::is_null) && list["object"] == "list" {
                return Ok(Vec::new());
            }
            let models = list.get("data").unwrap_or(&list).as_array();
            let models = models.ok_or_else(|| failure::unexpected(&body))?;
            Ok(models.iter().filter_map(|model| served(model, models.len() == 1)).collect())
        });
        listed.await.map_err(|error| failure::sanitized(error, self.endpoint, false))
    }

    async fn with_deadline<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let limit = Duration::from_millis(self.endpoint.deadline_ms);
        let late =
            |_| Err(Error::new(TRANSIENT, format!("no whole answer came in {limit:?} (`deadline_ms`)")));
        timeout(limit, work).await.unwrap_or_else(late)
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let sent = request.headers(self.headers.clone()).send().await;
        let response = sent.map_err(|error| self.transport_error(&error))?;
        if response.status().is_success() {
            return Ok(response);
        }
        let (status, headers, url) =
            (response.status(), response.headers().clone(), without_secrets(response.url()));
        Err(failure::from_status(status, &headers, &url, &read_up_to(response, ERROR_BYTES).await))
    }

    fn transport_error(&self, error: &reqwest::Error) -> Error {
        let cause = innermost_cause(error);
        if error.is_connect() {
            let route = if self.endpoint.proxy.is_some() { " (a proxy is set)" } else { "" };
            Error::new(UNREACHABLE, format!("cannot reach {}{route}: {cause}", without_secrets(&self.base)))
        } else if error.is_timeout() {
            let limit = Duration::from_millis(self.endpoint.idle_ms);
            Error::new(TRANSIENT, format!("the server was silent for {limit:?} (`idle_ms`)"))
        } else {
            Error::new(TRANSIENT, format!("the connection broke: {cause}"))
        }
    }

    async fn read(&self, cx: &Cx, response: Response, mut reader: impl Reader) -> Result<Reply> {
        let mut body = response.bytes_stream().fuse();
        // The body is kept until it turns out to be a stream.
        let (start, had_event) = (RefCell::new(Vec::new()), Cell::new(false));
        let meter = Meter::new(self.config.stream_bytes, self.endpoint.reply_bytes);
        let body_error = RefCell::new(None);
        let chunks = body.by_ref().scan((), |(), chunk| {
            let chunk = chunk.map_err(|error| self.transport_error(&error)).and_then(|chunk| {
                if !had_event.get() {
                    start.borrow_mut().extend_from_slice(&chunk);
                }
                meter.chunk(chunk.len()).map(|()| chunk)
            });
            std::future::ready(chunk.map_err(|error| body_error.replace(Some(error))).ok())
        });
        let mut as_events = crate::lines::as_events();
        let chunks = chunks.map(|chunk| if self.lines { as_events(&chunk).into() } else { chunk });
        // Some servers leave out the blank line after their last event.
        let chunks = chunks.chain(stream::iter(["\n\n".into()])).map(Ok::<_, std::convert::Infallible>);
        let events = SseByteStream::new(chunks).inspect(|_| had_event.set(true));
        let events_read = self.read_events(cx, events, &mut reader, &meter).await;
        if events_read.is_ok() && body_error.borrow().is_none() {
            tokio::spawn(timeout(DRAIN, body.count()));
        }

        let whole = Some(start.take()).filter(|start| !had_event.get() && !is_only_comments(start));
        if let Some(whole) = &whole {
            let (whole, mut live) = (String::from_utf8_lossy(whole), Live::default());
            if let Some(error) = failure::in_success(&whole) {
                return Err(error);
            }
            // If it cannot be read, there is no reply, and the body is shown. A full window is the exception.
            if let Err(error) = reader.read(&whole, &mut live)
                && error.code == OVERFLOW
            {
                return Err(error);
            }
            cx.progress(&live.0).await?;
        }
        let reply = events_read.and_then(|()| {
            reader.finish().ok_or_else(|| match whole {
                Some(whole) => failure::unexpected(&whole),
                None => Error::new(TRANSIENT, "the stream ended before the reply did"),
            })
        });
        // A broken connection matters only if the reply is incomplete. Then it is the error to report.
        match reply.map_err(|error| body_error.take().unwrap_or(error))? {
            reply if reply.stop == Stop::End && has_no_answer(&reply.content) => {
                Err(Error::new(TRANSIENT, EMPTY_REPLY))
            }
            reply => Ok(reply),
        }
    }

    /// Feeds the events to the reader. The first delta is passed on at once, and later ones in batches.
    async fn read_events(
        &self,
        cx: &Cx,
        events: impl Stream<Item = Result<sse_stream::Sse, sse_stream::Error>>,
        reader: &mut impl Reader,
        meter: &Meter,
    ) -> Result<()> {
        let unreadable = |error: Error| match error.code {
            Code::FAILED => {
                Error::new(TRANSIENT, format!("the server sent an event that cannot be read: {error}"))
            }
            _ => error,
        };
        let (mut events, mut pause) = (pin!(events), pin!(sleep(Duration::ZERO)));
        let (mut live, mut flow, mut measured) = (Live::default(), Flow::More, Ok(()));
        while flow == Flow::More {
            let due = tokio::select! {
                biased;
                () = &mut pause, if !live.0.is_empty() => true,
                event = events.next() => {
                    let event = event.transpose().map_err(|error| unreadable(error.into()))?;
                    let bytes = event.as_ref().and_then(|event| event.data.as_ref()).map_or(0, String::len);
                    flow = match event {
                        Some(event) => match event.data.as_deref().map(str::trim) {
                            Some("[DONE]") => Flow::Done,
                            Some("" | "null") | None => Flow::More,
                            _ if event.event.as_deref().is_some_and(|name| KEEP_ALIVES.contains(&name)) => Flow::More,
                            Some(data) if let Some(error) = failure::in_success(data) => return Err(error),
                            Some(data) => reader.read(data, &mut live).map_err(unreadable)?,
                        },
                        None => Flow::Done,
                    };
                    measured = meter.event(bytes, &*reader);
                    if measured.is_err() {
                        flow = Flow::Done;
                    }
                    flow == Flow::Done
                }
            };
            if due && !live.0.is_empty() {
                cx.progress(&std::mem::take(&mut live.0)).await?;
                pause.as_mut().reset(Instant::now() + Duration::from_millis(self.config.coalesce_ms));
            }
        }
        measured
    }
}

/// People often paste the URL of the request itself, so its `path` is removed.
fn base_url(configured: &str, path: &str) -> Result<Url> {
    let mut url = Url::parse(configured)?;
    let whole = url.path().trim_end_matches('/').to_owned();
    url.set_path(whole.strip_suffix(&format!("/{path}")).unwrap_or(&whole));
    Ok(url)
}

/// A path beneath a base URL, whose query is kept.
pub fn join(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{path}", base.path().trim_end_matches('/')));
    url
}

/// As much of a body as arrives, up to about `limit`.
async fn read_up_to(mut response: Response, limit: usize) -> Vec<u8> {
    let mut body = Vec::new();
    while body.len() < limit
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk);
    }
    body
}

/// Reasoning alone would end the turn as a success with no answer.
fn has_no_answer(content: &[Block]) -> bool {
    calls_of(content).next().is_none() && text_of(content).trim().is_empty()
}

fn is_only_comments(body: &[u8]) -> bool {
    body.split(|byte| *byte == b'\n').all(|line| matches!(line.trim_ascii().first(), None | Some(b':')))
}

pub fn innermost_cause(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |cause| cause.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

/// Without the parts that may hold a secret.
pub fn without_secrets(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

fn served(model: &Value, is_alone: bool) -> Option<Served> {
    const WINDOW: [&str; 5] =
        ["/context_window", "/context_length", "/max_input_tokens", "/max_model_len", "/meta/n_ctx"];
    let aliases = model["aliases"].as_array().into_iter().flatten().filter_map(Value::as_str);
    // With one model loaded, llama.cpp answers to any name.
    let any = (is_alone && model["owned_by"] == "llamacpp").then_some("*");
    Some(Served {
        aliases: aliases.chain(any).map(str::to_owned).collect(),
        model: model.get("id")?.as_str()?.to_owned(),
        context_window: WINDOW.iter().find_map(|field| model.pointer(field)?.as_u64()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_url_is_taken_as_people_paste_it() {
        const PATH: &str = "chat/completions";
        for (end, query) in [("/", ""), ("/chat/completions", ""), (" \r", ""), ("?v=1", "?v=1")] {
            let base = base_url(&format!("http://host/v1{end}"), PATH).unwrap();
            assert_eq!(join(&base, PATH).as_str(), format!("http://host/v1/chat/completions{query}"));
        }
    }
}
