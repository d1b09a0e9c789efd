use std::marker::PhantomData;

use dshd_protocol::{
    Code, Error, Json, Meta, Result,
    peer::{Peer, Pending, Update},
};
use futures_util::future::BoxFuture;
use serde::de::DeserializeOwned;

use crate::Cx;

/// How often an idempotent call is made again after its callee was interrupted.
const REPEATS: u32 = 5;

/// A call that has been sent. Await it for its result, perhaps after reading its stream with
/// [`next`](Self::next). Dropping it cancels it.
#[must_use = "dropping a call cancels it"]
pub struct Call<Output, Progress> {
    raw: RawCall,
    types: PhantomData<fn() -> (Output, Progress)>,
}

impl<Output: DeserializeOwned, Progress: DeserializeOwned> Call<Output, Progress> {
    pub(crate) fn start(peer: &Peer, method: &str, meta: Meta, params: Json, idempotent: bool) -> Self {
        let pending = peer.call(method, meta.clone(), params.clone());
        let repeats = if idempotent { REPEATS } else { 0 };
        let raw = RawCall {
            peer: peer.clone(),
            method: method.to_owned(),
            meta,
            params,
            pending,
            repeats,
            outcome: None,
        };
        Self { raw, types: PhantomData }
    }

    /// The next item of the stream, or `None` once the call has ended. Cancel-safe. An item of the
    /// wrong shape, as from a newer plugin, is skipped. Of a batch, only such elements are.
    pub async fn next(&mut self) -> Option<Progress> {
        loop {
            if let Some(item) = self.raw.next().await?.parse_known() {
                return Some(item);
            }
        }
    }

    /// Waits for the result, and passes the stream on as that of the call which `cx` is answering.
    pub async fn relay(mut self, cx: &Cx) -> Result<Output> {
        while let Some(item) = self.raw.next().await {
            cx.progress(&item).await?;
        }
        self.finish().await
    }

    /// Asks the callee to stop. Unlike dropping the call, this lets one wait until it has.
    pub fn cancel(&mut self) {
        self.raw.repeats = 0;
        self.raw.pending.cancel();
    }

    async fn finish(mut self) -> Result<Output> {
        while self.raw.next().await.is_some() {}
        typed(&self.raw.method, &self.raw.outcome.unwrap_or_else(|| Err(Error::cancelled()))?)
    }
}

impl<Output: DeserializeOwned + 'static, Progress: DeserializeOwned + 'static> IntoFuture
    for Call<Output, Progress>
{
    type Output = Result<Output>;
    type IntoFuture = BoxFuture<'static, Result<Output>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.finish())
    }
}

/// Reads an answer. Where none is expected, any will do.
pub(crate) fn typed<T: DeserializeOwned>(method: &str, answer: &Json) -> Result<T> {
    answer.parse().or_else(|error| match Json::null().parse() {
        Ok(nothing) if size_of::<T>() == 0 => Ok(nothing),
        _ => {
            Err(Error::new(Code::INTERNAL, format!("the answer to `{method}` has the wrong shape: {error}")))
        }
    })
}

struct RawCall {
    peer: Peer,
    method: String,
    meta: Meta,
    params: Json,
    pending: Pending,
    repeats: u32,
    outcome: Option<Result<Json>>,
}

impl RawCall {
    async fn next(&mut self) -> Option<Json> {
        while self.outcome.is_none() {
            match self.pending.update().await {
                Update::Progress(item) => {
                    // The caller would see the start of the stream twice.
                    self.repeats = 0;
                    return Some(item);
                }
                Update::Done(Err(error)) if error.is_interruption() && self.repeats > 0 => {
                    self.repeats -= 1;
                    self.pending = self.peer.call(&self.method, self.meta.clone(), self.params.clone());
                }
                Update::Done(outcome) => self.outcome = Some(outcome),
                Update::Action(_) => {}
            }
        }
        None
    }
}
