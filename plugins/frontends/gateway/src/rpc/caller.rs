//! A client with a valid token, and the way of its calls to the daemon.

use std::{sync::Arc, time::Instant};

use dshd_sdk::{Call, Code, Connection, Error, Json, Result};
use tokio::sync::SemaphorePermit;

use crate::{
    Shared,
    gate::with_wait,
    keyring::Grant,
    link::Link,
    lock,
    methods::{ENDLESS, check_call},
    over_limit,
    vetting::{Params, Vetting},
};

pub struct Caller {
    pub shared: Arc<Shared>,
    pub link: Arc<Link>,
    pub grant: Arc<Grant>,
    pub is_websocket: bool,
}

/// A call that has been sent. Dropping it cancels the call.
pub struct Stream<'a> {
    caller: &'a Caller,
    daemon: &'a Connection,
    method: String,
    call: Call<Json, Json>,
    _slot: SemaphorePermit<'a>,
}

impl Caller {
    /// The items of a method that streams are skipped.
    pub async fn call(&self, method: &str, params: Json) -> Result<Json> {
        self.admit(method, &params)?;
        if ENDLESS.contains(&method) {
            let message =
                format!("`{method}` is a stream; call `subscribe` on a WebSocket with its name and params");
            return Err(Error::new(Code::INVALID_REQUEST, message));
        }
        let limit = self.shared.config.limits.open_calls;
        let full = |_| over_limit("this connection has too many unanswered calls", "open_calls", limit);
        let slot = self.link.calls.try_acquire().map_err(full)?;
        let stream = self.while_allowed(self.start(method.to_owned(), params, slot)).await?;
        self.while_allowed(stream.finish()).await
    }

    pub async fn subscribe(&self, method: String, params: Json) -> Result<Stream<'_>> {
        self.admit(&method, &params)?;
        let limit = self.shared.config.limits.subscriptions;
        let full = |_| over_limit("this connection has too many subscriptions", "subscriptions", limit);
        let slot = self.link.subscriptions.try_acquire().map_err(full)?;
        self.while_allowed(self.start(method, params, slot)).await
    }

    /// Drops the work as soon as the token ends or the connection closes.
    pub async fn while_allowed<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let outcome = tokio::select! {
            biased;
            () = self.grant.ended.cancelled() => Err(self.grant.why_ended()),
            () = self.link.closed.cancelled() => Err(Error::cancelled()),
            outcome = work => outcome,
        };
        outcome.map_err(|error| match error.code {
            Code::DISCONNECTED => Error { code: Code::OUTCOME_UNKNOWN, ..error },
            _ => error,
        })
    }

    /// A notification gets no answer, so its failure goes to the log. The rate's own refusals would flood that.
    pub fn note_unanswered(&self, outcome: Result<Json>) -> Result<()> {
        if let Some(error) = outcome.as_ref().err().filter(|error| error.code != Code::LIMIT) {
            let message: String = error.message.chars().take(300).collect();
            eprintln!("a notification of the token `{}` failed: {message:?}", self.grant.token.name);
        }
        outcome.map(drop)
    }

    pub fn check_request_size(&self, bytes: usize) -> Result<()> {
        let limit = self.shared.config.limits.request_bytes;
        if bytes > limit {
            return Err(over_limit("the request is too large", "request_bytes", limit));
        }
        Ok(())
    }

    pub fn too_large_result(&self) -> Error {
        let limit = self.shared.config.limits.response_bytes;
        over_limit("the call was made, and its answer is too large", "response_bytes", limit)
    }

    fn admit(&self, method: &str, params: &Json) -> Result<()> {
        self.shared.keyring.refresh();
        lock(&self.grant.calls).take(Instant::now()).map_err(|wait| {
            let limit = self.shared.config.limits.calls_per_minute;
            with_wait(over_limit("this token has made too many calls", "calls_per_minute", limit), wait)
        })?;
        if self.grant.ended.is_cancelled() {
            return Err(self.grant.why_ended());
        }
        check_call(&self.grant.token, method)?;
        self.check_request_size(params.text().len())
    }

    async fn start<'a>(
        &'a self,
        method: String,
        params: Json,
        slot: SemaphorePermit<'a>,
    ) -> Result<Stream<'a>> {
        let params = Params::read(&params)?;
        let daemon = self.link.daemon.get_or_try_init(|| Connection::open(&self.shared.socket)).await;
        let unavailable = |error| Error::new(Code::UNAVAILABLE, format!("cannot reach the daemon: {error}"));
        let daemon = daemon.map_err(unavailable)?;
        let vetting = Vetting { token: &self.grant.token, daemon, method: &method };
        let call = vetting.start(params, &self.shared.env).await?;
        Ok(Stream { caller: self, daemon, method, call, _slot: slot })
    }

    /// What of an item or a result goes to the client.
    async fn hand_out(&self, daemon: &Connection, method: &str, output: Json) -> Result<Json> {
        let output = Vetting { token: &self.grant.token, daemon, method }.visible(output).await?;
        if output.text().len() > self.shared.config.limits.response_bytes {
            return Err(self.too_large_result());
        }
        Ok(output)
    }
}

impl Stream<'_> {
    pub async fn next(&mut self) -> Result<Option<Json>> {
        let Some(item) = self.call.next().await else { return Ok(None) };
        self.caller.hand_out(self.daemon, &self.method, item).await.map(Some)
    }

    pub async fn finish(self) -> Result<Json> {
        let Self { caller, daemon, method, call, _slot } = self;
        caller.hand_out(daemon, &method, call.await?).await
    }
}
