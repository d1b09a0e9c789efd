use std::{
    any::Any,
    collections::HashMap,
    fmt::Display,
    future::poll_fn,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    task::Poll,
    time::Duration,
};

use dshd_protocol::{
    Context, Error, Id, Json, Meta, Method, Point, Request, Result,
    kernel::{
        Contributed, ContributionCall, ContributionList, DeadlineSuspend, Level, LogWrite, ROOT, ScopeData,
    },
    peer::{Cancellation, Peer},
};
use serde::{Serialize, de::DeserializeOwned};

use crate::{Call, events::NoListeners, fold::Folds};

/// Past this many answers, the cache starts afresh.
const CACHED_ANSWERS: usize = 512;

/// A shorter wait is not worth a message to the daemon.
const BRIEF_WAIT: Duration = Duration::from_millis(100);

/// The context of a call: its scope, its trace and its cancellation, which the calls made through
/// it inherit. Cheap to clone.
#[derive(Clone)]
pub struct Cx {
    pub(crate) peer: Peer,
    /// What goes out with each call.
    pub(crate) meta: Meta,
    served: Arc<Served>,
    cache: Arc<Mutex<Cache>>,
    pub(crate) folds: Arc<Folds>,
    pub(crate) no_listeners: Arc<NoListeners>,
    tap: Option<Tap>,
    call_id: Option<Arc<str>>,
    whole: bool,
}

type Tap = Arc<dyn Fn(&Json) + Send + Sync>;

/// Answers by scope, method and params, each with the revision that it holds for.
type Cache = HashMap<(String, &'static str, String), (u64, Arc<dyn Any + Send + Sync>)>;

#[derive(Default)]
struct Served {
    id: Option<Id>,
    meta: Meta,
    cancellation: Arc<Cancellation>,
    handles_cancel: AtomicBool,
}

/// A contribution as a scope sees it.
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Offered<T> {
    pub name: String,
    /// The entry that contributes it.
    pub entry: String,
    pub data: T,
}

impl Cx {
    pub(crate) fn new(peer: Peer) -> Self {
        Self {
            peer,
            meta: Meta::default(),
            served: Arc::default(),
            cache: Arc::default(),
            folds: Arc::default(),
            no_listeners: Arc::default(),
            tap: None,
            call_id: None,
            whole: false,
        }
    }

    /// Calls a method of a service, or of the kernel.
    pub fn call<M: Method>(&self, params: M) -> Call<M::Output, M::Progress> {
        Call::start(&self.peer, M::NAME, self.meta.clone(), Json::of(&params), M::IDEMPOTENT)
    }

    /// Calls a method that has no contract in this program.
    pub fn call_raw(&self, method: &str, params: Json) -> Call<Json, Json> {
        Call::start(&self.peer, method, self.meta.clone(), params, false)
    }

    /// Calls a method, and does not wait to hear how it went.
    pub fn notify<M: Method>(&self, params: M) -> Result<()> {
        self.peer.notify(M::NAME, self.meta.clone(), Json::of(&params))
    }

    /// Calls the handler of a contribution.
    pub fn invoke<T: Point>(&self, name: &str, input: &T::Input) -> Call<T::Output, T::Progress> {
        let call = ContributionCall::new(T::NAME, name).with_input(Json::of(input));
        Call::start(&self.peer, ContributionCall::NAME, self.meta.clone(), Json::of(&call), false)
    }

    /// The contributions to a point, in config order. One of the wrong shape is logged and left out.
    pub async fn contributions<T: Point>(&self) -> Result<Vec<Offered<T>>> {
        self.contributions_named(|_| true).await
    }

    /// One of the [`contributions`](Self::contributions), without the cost of reading the others.
    pub async fn contribution<T: Point>(&self, name: &str) -> Result<Option<Offered<T>>> {
        Ok(self.contributions_named(|found| found == name).await?.pop())
    }

    async fn contributions_named<T: Point>(&self, wanted: impl Fn(&str) -> bool) -> Result<Vec<Offered<T>>> {
        let all = self.cached(ContributionList::new(T::NAME)).await?;
        let read = |Contributed { name, entry, data, .. }: &Contributed| match data.parse() {
            Ok(data) => Some(Offered { name: name.clone(), entry: entry.clone(), data }),
            Err(error) => {
                let point = T::NAME;
                self.log(
                    Level::Warn,
                    format!("`{name}`, which `{entry}` contributes to `{point}`, is left out: {error}"),
                );
                None
            }
        };
        Ok(all.iter().filter(|found| wanted(&found.name)).filter_map(read).collect())
    }

    /// The scope's data, as one of the types in [`api::scope`](crate::api::scope).
    pub async fn scope_data<T: DeserializeOwned>(&self) -> Result<T> {
        self.cached(ScopeData::new())
            .await?
            .parse()
            .context(format_args!("the data of the scope `{}`", self.scope()))
    }

    /// Sends one item of the stream of the call being answered. Waits if the reader is far behind.
    pub async fn progress(&self, item: &impl Serialize) -> Result<()> {
        let item = Json::of(item);
        if let Some(tap) = &self.tap {
            tap(&item);
        }
        match &self.served.id {
            Some(id) => self.peer.progress(id, item).await,
            None => Ok(()),
        }
    }

    /// Writes to the daemon's log, with the trace id. A plain print gets there too, perhaps without it.
    pub fn log(&self, level: Level, message: impl Display) {
        _ = self.detached().notify(LogWrite::new(message.to_string()).with_level(level));
    }

    /// For an error that nobody can be given, as that of clean-up after another error.
    pub fn warn_on_error<T>(&self, what: &str, outcome: Result<T, impl Display>) {
        if let Err(error) = outcome {
            self.log(Level::Warn, format_args!("{what}: {error}"));
        }
    }

    pub fn scope(&self) -> &str {
        self.meta.scope.as_deref().unwrap_or(ROOT)
    }

    pub fn trace(&self) -> Option<&str> {
        self.meta.trace.as_deref()
    }

    /// The entry that made the call being answered. `None` for a client of the socket.
    pub fn caller(&self) -> Option<&str> {
        self.served.meta.caller.as_deref()
    }

    /// The id of the tool call being answered. It is unique within its step.
    pub fn call_id(&self) -> Option<&str> {
        self.call_id.as_deref()
    }

    /// Whether a program made the tool call being answered. It must get the whole value, or an error.
    pub fn wants_whole(&self) -> bool {
        self.whole
    }

    pub(crate) fn answering(self, call_id: &str, whole: bool) -> Self {
        Self { call_id: Some(call_id.into()), whole, ..self }
    }

    /// The same context in another scope, which must be the plugin's own or one beneath it.
    pub fn within(&self, scope: impl Into<String>) -> Self {
        Self { meta: Meta { scope: Some(scope.into()), ..self.meta.clone() }, ..self.clone() }
    }

    /// The same context under another trace id.
    pub fn traced(&self, trace: impl Into<String>) -> Self {
        Self { meta: Meta { trace: Some(trace.into()), ..self.meta.clone() }, ..self.clone() }
    }

    /// The same context, with a function that sees each item which is streamed through it.
    pub fn tapped(&self, tap: impl Fn(&Json) + Send + Sync + 'static) -> Self {
        Self { tap: Some(Arc::new(tap)), ..self.clone() }
    }

    /// For work that outlives the call: the same scope and trace, with fresh cancellation and depth.
    pub fn detached(&self) -> Self {
        Self {
            meta: Meta { parent: None, ..self.meta.clone() },
            served: Arc::default(),
            tap: None,
            ..self.clone()
        }
    }

    /// Keeps the handler running when its call is cancelled; without this it is dropped. Its further
    /// calls are refused then, unless they are [`detached`](Self::detached).
    pub fn handle_cancel(&self) -> Arc<Cancellation> {
        self.served.handles_cancel.store(true, Ordering::Relaxed);
        self.served.cancellation.clone()
    }

    /// Waits for the user, or for work that has a time limit of its own. Meanwhile the listeners
    /// that wait for the call being answered have no deadline.
    pub async fn without_deadline<T>(&self, wait: impl Future<Output = T>) -> T {
        let mut wait = std::pin::pin!(wait);
        if let Ok(outcome) = tokio::time::timeout(BRIEF_WAIT, &mut wait).await {
            return outcome;
        }
        let _suspended = self.call(DeadlineSuspend::new());
        wait.await
    }

    /// Ends once nothing has come over this program's connection for this long.
    pub async fn silence(&self, limit: Duration) {
        self.peer.silence(limit).await;
    }

    /// The context in which to answer a request.
    pub(crate) fn serving(&self, request: &Request, cancellation: Arc<Cancellation>) -> Self {
        let Meta { scope, trace, .. } = request.meta.clone();
        let meta = Meta { scope, trace, parent: request.id.clone(), ..Meta::default() };
        let served =
            Served { id: request.id.clone(), meta: request.meta.clone(), cancellation, ..Served::default() };
        Self { meta, served: Arc::new(served), tap: None, ..self.clone() }
    }

    /// Runs the handler of this context's call until it ends or is cancelled.
    pub(crate) async fn until_cancelled<T>(&self, handler: impl Future<Output = Result<T>>) -> Result<T> {
        let mut handler = std::pin::pin!(handler);
        // It always gets to start, since that is where it calls `handle_cancel`.
        if let Poll::Ready(outcome) = poll_fn(|task| Poll::Ready(handler.as_mut().poll(task))).await {
            return outcome;
        }
        // The cancel is looked at first: an answer that came behind it must not let the handler go on.
        tokio::select! {
            biased;
            () = self.served.cancellation.token.cancelled() => {
                if self.served.handles_cancel.load(Ordering::Relaxed) { handler.await } else { Err(Error::cancelled()) }
            }
            outcome = &mut handler => outcome,
        }
    }

    /// Calls a method whose answer changes only with the scope's revision, unless it has answered
    /// at the revision that this call was stamped with.
    pub async fn cached<M: Method<Output: Send + Sync>>(&self, question: M) -> Result<Arc<M::Output>> {
        let key = (self.scope().to_owned(), M::NAME, Json::of(&question).text().to_owned());
        let revision = self.served.meta.revision.filter(|_| self.served.meta.scope == self.meta.scope);
        let cache = || self.cache.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, answer)) = cache().get(&key).filter(|(at, _)| Some(*at) == revision)
            && let Ok(answer) = answer.clone().downcast()
        {
            return Ok(answer);
        }
        let answer = Arc::new(self.call(question).await?);
        if let Some(revision) = revision {
            let mut cache = cache();
            if cache.len() >= CACHED_ANSWERS {
                cache.clear();
            }
            cache.insert(key, (revision, answer.clone()));
        }
        Ok(answer)
    }
}
