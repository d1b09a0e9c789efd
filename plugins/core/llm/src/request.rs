//! One request, through all its attempts.

use std::{
    rc::Rc,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use dshd_sdk::{
    Code, Cx, Error, Json, Method, Result,
    api::{
        llm::{
            Adapter, Cause, Complete, Delta, Generate, Hints, NO_IMAGES, NO_MODEL, OVERFLOW, OVERSIZED,
            REFUSED, Reply, Stop, StopStream, Stream, Streaming, TRANSIENT, UNAUTHORIZED, UNREACHABLE,
        },
        log::{Notice, RequestFailed, SideReply, SideRequest},
        sessions::{Append, Appended, GetState, Live, Publish, Seal, Sealed, new_key},
    },
    kernel::Level,
};
use tokio_util::sync::CancellationToken;

use crate::{
    Llm, in_session,
    partial::{FRAME_BYTES, Partial},
    providers::Route,
    remedies::{remedy_for, repair_side_request},
};

/// How long a request whose adapter was taken away waits for an `llm.stop`.
const STOP_LAG: Duration = Duration::from_secs(2);

/// What a session has found out about a model.
#[derive(Clone, Copy, Default)]
pub struct Learned {
    /// Its server has answered, so a failure to connect is a passing fault and not a wrong URL.
    reached: bool,
    pub text_only: bool,
    pub context_window: Option<u64>,
}

impl Llm {
    pub(crate) async fn complete(
        &self,
        cx: Cx,
        Complete { session, mut request }: Complete,
    ) -> Result<Reply> {
        let cx = in_session(cx, &session);
        let name = match request.header.model.as_str() {
            "" => cx.call(GetState { session: session.clone() }).await?.settings.model,
            name => Some(name.to_owned()),
        };
        request.header.model = self.providers(&cx, None).await?.find(name.as_deref())?.name;
        let first = request.header.model.clone();
        loop {
            let error = match self.ask_aside(&cx, &session, request.clone()).await {
                Err(error) => error,
                reply => return reply,
            };
            if repair_side_request(&mut request.header, &error) {
                continue;
            }
            let Some(model) = self.next_model(&cx, &session, &first, &request.header.model, &error).await?
            else {
                return Err(error);
            };
            let text = format!("{error}. {model} takes over the {} request.", request.purpose);
            cx.call(Append::new(&session, [Notice::once(text)])).await?;
            request.header.model = model;
        }
    }

    async fn ask_aside(&self, cx: &Cx, session: &str, request: SideRequest) -> Result<Reply> {
        // The SDK would repeat an interrupted append, whose answer might then be a later event's position.
        let append = cx.call_raw(Append::NAME, Json::of(&Append::new(session, [request])));
        let position = append.await?.parse::<Appended>()?.seq;
        // The adapter has time-outs of its own, and a summary may take minutes.
        let streaming = self.stream(cx.clone(), Stream { session: session.to_owned(), position });
        let reply = cx.without_deadline(streaming).await?;
        cx.call(Append::new(session, [SideReply { request: position, reply: reply.clone() }])).await?;
        Ok(reply)
    }

    pub(crate) async fn stream(&self, cx: Cx, Stream { session, position }: Stream) -> Result<Reply> {
        let cx = in_session(cx, &session);
        self.check_fallback(&cx, &session).await?;
        let (mut attempt, mut stop) = (1, None);
        loop {
            let sealed =
                cx.call(Seal { session: session.clone(), position, attempt, key: new_key() }).await?;
            let Sealed { model, purpose, .. } = sealed.clone();
            let stop = stop.get_or_insert_with(|| self.stopper(&cx, &sealed));
            let event = Streaming { session: session.clone(), position, model: model.clone(), attempt };
            let mut error = match self.attempt(&cx, event, sealed, stop).await {
                Err(error) if error.code != Code::CANCELLED => error,
                outcome => return outcome,
            };
            let retry_in_ms = self.next_wait(&mut error, attempt, self.learned(&cx, &model));
            cx.log(Level::Warn, format!("a request of session `{session}` failed: {error}"));
            let failed = RequestFailed { error: error.clone(), retry_in_ms, purpose };
            let text_only = (error.code == NO_IMAGES).then(|| {
                Notice::once(format!("{model} takes no images, so it gets a note in the place of each."))
            });
            cx.call(Append::new(&session, [failed.into()].into_iter().chain(text_only))).await?;
            let wait = tokio::time::sleep(Duration::from_millis(retry_in_ms.ok_or(error)?));
            stop.run_until_cancelled(wait).await.ok_or_else(Error::cancelled)?;
            attempt += 1;
        }
    }

    pub(crate) async fn stop(&self, cx: Cx, StopStream { session }: StopStream) -> Result<bool> {
        let open = self.streams.borrow_mut().remove(in_session(cx, &session).scope());
        Ok(open.and_then(|stop| stop.upgrade()).inspect(|stop| stop.cancel()).is_some())
    }

    /// The token that `llm.stop` cancels, for as long as it is held. Side requests are not stopped.
    fn stopper(&self, cx: &Cx, sealed: &Sealed) -> Rc<CancellationToken> {
        let (stop, mut streams) = (Rc::default(), self.streams.borrow_mut());
        streams.retain(|_, open| open.strong_count() > 0);
        if sealed.purpose.is_none() {
            streams.insert(cx.scope().to_owned(), Rc::downgrade(&stop));
        }
        stop
    }

    pub(crate) fn learned(&self, cx: &Cx, model: &str) -> Learned {
        self.learned.borrow().get(&(cx.scope().to_owned(), model.to_owned())).copied().unwrap_or_default()
    }

    async fn attempt(
        &self,
        cx: &Cx,
        event: Streaming,
        sealed: Sealed,
        stop: &CancellationToken,
    ) -> Result<Reply> {
        let route = self.route(cx, Some(&event.model), None).await?;
        let mut endpoint = route.endpoint.clone();
        endpoint.images &= !self.learned(cx, &route.name).text_only;
        endpoint.reply_bytes = sealed.max_event_bytes;
        let (session, position, purpose) = (event.session.clone(), event.position, sealed.purpose);
        let (limit, is_side) =
            (sealed.max_event_bytes.map_or(usize::MAX, |bytes| bytes as usize), purpose.is_some());
        let (partial, end) = (Arc::new(Mutex::new(Partial::within(limit))), stop.child_token());
        let shown = collecting(cx, (!is_side).then(|| session.clone()), partial.clone(), end.clone());
        let request = Generate { session, position, model: route.model.clone(), endpoint, purpose };
        self.log_route(cx, &route.adapter, &request).await?;
        let generate = async |cx: Cx, _| ask_adapter(&cx, &route.adapter, &request).await;
        let generated = async {
            let outcome = shown.waterfall(event, generate).await;
            // A daemon that stops takes the adapter away a moment before it cancels the turn.
            if !is_side && outcome.as_ref().is_err_and(|error| error.code == Code::CANCELLED) {
                tokio::time::sleep(STOP_LAG).await;
            }
            outcome
        };
        let outcome =
            end.run_until_cancelled(self.watched(cx, &route, &request, sealed.size, generated)).await;
        let partial = std::mem::take(&mut *partial.lock().unwrap_or_else(PoisonError::into_inner));
        // The start of a title or a summary is of no use.
        let cut =
            |partial: Partial, error| partial.into_reply(Stop::Oversized).filter(|_| !is_side).ok_or(error);
        let outcome = match outcome {
            Some(Ok(reply)) if !fits(&reply, limit) => {
                cut(Partial::of(reply.content, limit), too_large(limit))
            }
            Some(Err(error)) if error.code == OVERSIZED => cut(partial, error),
            Some(outcome) => outcome,
            None if partial.is_cut => cut(partial, too_large(limit)),
            None => partial.into_reply(Stop::Stopped).ok_or_else(Error::cancelled),
        };
        self.learn(cx, &route.name, outcome.as_ref().err());

        let mut reply = outcome.map_err(|error| route.explain(error))?;
        reply.usage.cost = route.cost(&reply.usage);
        if reply.model.is_empty() {
            reply.model = route.name;
        }
        Ok(reply)
    }

    fn learn(&self, cx: &Cx, model: &str, error: Option<&Error>) {
        let mut all = self.learned.borrow_mut();
        let learned = all.entry((cx.scope().to_owned(), model.to_owned())).or_default();
        match error {
            None => learned.reached = true,
            Some(error) if error.code == TRANSIENT => learned.reached = true,
            Some(error) if error.code == NO_IMAGES => learned.text_only = true,
            Some(error) => {
                learned.context_window = Hints::of(error).context_window.or(learned.context_window)
            }
        }
    }

    /// How long to wait before another attempt, if there is to be one. If not, the error says why.
    fn next_wait(&self, error: &mut Error, attempt: u32, learned: Learned) -> Option<u64> {
        let config = &self.config;
        let doubled = config.first_retry_ms.saturating_mul(2u64.saturating_pow(attempt - 1));
        let backoff = doubled.min(config.longest_retry_ms);
        let Hints { retry_after_ms, cause, .. } = Hints::of(error);
        let wait = match (error.code, retry_after_ms) {
            // The next attempt has no images, so this cannot go round.
            (NO_IMAGES, _) if attempt <= config.retries.saturating_add(1) => return Some(0),
            _ if error.is_interruption() => 0,
            (TRANSIENT, Some(asked)) if asked > config.longest_retry_after_ms => {
                error.message += &format!("; the server asks for a wait of {} s", asked / 1000);
                return None;
            }
            (TRANSIENT, Some(asked)) => asked,
            (TRANSIENT, None) if cause == Some(Cause::Quota) => return None,
            (TRANSIENT | UNREACHABLE, _) if learned.reached => backoff - fastrand::u64(..=backoff / 4),
            _ => return None,
        };
        if attempt > config.retries && attempt > 1 {
            error.message += &format!("; gave up after {attempt} attempts");
        }
        (attempt <= config.retries).then_some(wait)
    }
}

impl Route {
    /// Adds the model's name and the remedy to an adapter's error.
    pub fn explain(&self, error: Error) -> Error {
        let remedy = match error.code {
            _ if let Some(cause) = Hints::of(&error).cause => remedy_for(cause),
            NO_MODEL if self.endpoint.base_url.is_some() => {
                "; choose one of `dshd models` with --model or /model"
            }
            UNREACHABLE => "; check the base URL, and that the server is running",
            OVERFLOW => {
                "; the request is too long for the model: /compact the history, or choose another /model"
            }
            NO_MODEL | UNAUTHORIZED | REFUSED | TRANSIENT | NO_IMAGES | OVERSIZED => "",
            _ => return error,
        };
        self.with_key_remedy(Error { message: format!("{}: {error}{remedy}", self.name), ..error })
    }

    pub fn with_key_remedy(&self, error: Error) -> Error {
        match error.code {
            UNAUTHORIZED if Hints::of(&error).cause.is_none() => {
                Error { message: format!("{error}; {}", self.key_remedy), ..error }
            }
            _ => error,
        }
    }
}

/// Passes the text and the reasoning on to the listeners of `llm/stream`. The pieces of a call only show progress,
/// and a listener is written for words, so those go straight to the session's followers.
async fn ask_adapter(cx: &Cx, adapter: &str, request: &Generate) -> Result<Reply> {
    let mut call = cx.invoke::<Adapter>(adapter, request);
    while let Some(deltas) = call.next().await {
        let (calls, words): (Vec<_>, Vec<_>) =
            deltas.into_iter().partition(|delta| matches!(delta, Delta::Call { .. }));
        if !words.is_empty() {
            cx.progress(&words).await?;
        }
        if !calls.is_empty() && request.purpose.is_none() {
            let live = calls.into_iter().map(Live::Delta).collect();
            _ = cx.notify(Publish { session: request.session.clone(), live });
        }
    }
    call.await
}

/// Keeps the deltas as the listeners of `llm/stream` have left them, and shows them to the followers of
/// `session`. It cancels `end` at the first that does not fit.
fn collecting(cx: &Cx, session: Option<String>, partial: Arc<Mutex<Partial>>, end: CancellationToken) -> Cx {
    let publisher = cx.clone();
    cx.tapped(move |deltas: &Json| {
        let mut partial = partial.lock().unwrap_or_else(PoisonError::into_inner);
        let deltas = deltas.parse_known::<Vec<Delta>>().unwrap_or_default().into_iter();
        let live = deltas.map(|delta| Live::Delta(partial.add(delta))).collect();
        if let Some(session) = session.clone() {
            _ = publisher.notify(Publish { session, live });
        }
        if partial.is_cut {
            end.cancel();
        }
    })
}

/// Whether the log takes it, with the type, the key, the model and the cost that its event adds.
fn fits(reply: &Reply, limit: usize) -> bool {
    Json::of(reply).text().len() + FRAME_BYTES / 2 <= limit
}

fn too_large(limit: usize) -> Error {
    Error::new(
        OVERSIZED,
        format!("the reply passed {limit} bytes (`max_event_bytes` of `sessions`), and was cut"),
    )
}
