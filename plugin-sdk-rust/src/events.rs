//! Emitting events in the four modes, and the `next` of a waterfall's listener.

use std::{
    collections::HashSet,
    marker::PhantomData,
    sync::{Mutex, PoisonError},
};

use dshd_protocol::{
    Event, Json, Method, Result,
    kernel::{Dispatched, EventAction, EventDispatch, EventNext},
    mode::{self, Marker},
    peer::{Incoming, Update},
};
use futures_util::future::OptionFuture;
use indexmap::IndexMap;

use crate::{Call, Cx, call::typed};

impl Cx {
    /// Tells the listeners, and does not wait for them.
    pub fn emit<E: Event<Mode = mode::Emit>>(&self, event: E) -> Result<()> {
        self.notify(dispatch(&event))
    }

    /// Runs all listeners at once, and waits for them.
    pub async fn parallel<E: Event<Mode = mode::Parallel>>(&self, event: E) -> Result<()> {
        self.call(dispatch(&event)).await.map(drop)
    }

    /// Asks the listeners in order, until one answers other than null.
    pub async fn serial<E: Event<Mode = mode::Serial>>(&self, event: E) -> Result<E::Output> {
        typed(E::NAME, &self.call(dispatch(&event)).await?.result)
    }

    /// Runs `action` inside the listeners, with the event as they have left it. They may answer in
    /// its place, so it runs at most once. What it streams through the `Cx` that it is given passes
    /// through them, and comes out as the stream of the call that `self` is answering.
    pub async fn waterfall<E: Event<Mode = mode::Waterfall>>(
        &self,
        event: E,
        action: impl AsyncFnOnce(Cx, E) -> Result<E::Output>,
    ) -> Result<E::Output> {
        self.guarded_waterfall(event, &[], action).await
    }

    /// As [`waterfall`](Self::waterfall), but no untrusted listener may change these fields of the payload.
    pub async fn guarded_waterfall<E: Event<Mode = mode::Waterfall>>(
        &self,
        event: E,
        guarded: &[&str],
        action: impl AsyncFnOnce(Cx, E) -> Result<E::Output>,
    ) -> Result<E::Output> {
        let (key, changes) = ((self.scope().to_owned(), E::NAME), self.peer.listener_changes());
        if self.no_listeners.as_of(changes, |events| events.contains(&key)) {
            return action(self.clone(), event).await;
        }
        let mut params = dispatch(&event).with_watch(true);
        params.guarded.extend(guarded.iter().map(ToString::to_string));
        let params = Json::of(&params);
        let mut pending = self.peer.call(EventDispatch::NAME, self.meta.clone(), params);
        let (mut action, mut running) = (Some(action), None);
        let dispatched: Dispatched = loop {
            tokio::select! {
                update = pending.update() => match update {
                    Update::Done(outcome) => break outcome?.parse()?,
                    Update::Progress(item) => self.progress(&item).await?,
                    Update::Action(asked) => running = action.take().map(|action| Box::pin(self.act(*asked, action))),
                },
                Some(()) = OptionFuture::from(running.as_mut()) => running = None,
            }
        };
        match action {
            Some(action) if !dispatched.heard => {
                self.no_listeners.as_of(changes, |events| events.insert(key));
                action(self.clone(), event).await
            }
            _ => typed(E::NAME, &dispatched.result),
        }
    }

    async fn act<E: Event>(&self, asked: Incoming, action: impl AsyncFnOnce(Cx, E) -> Result<E::Output>) {
        let cx = self.serving(&asked.request, asked.responder.cancellation.clone());
        let run = async {
            let event = asked.request.params.parse::<EventAction>()?.payload.parse()?;
            Ok(Json::of(&action(cx.clone(), event).await?))
        };
        let outcome = cx.until_cancelled(run).await;
        asked.responder.reply(outcome);
    }
}

fn dispatch<E: Event>(event: &E) -> EventDispatch {
    EventDispatch::new(E::NAME, E::Mode::MODE, Json::of(event))
}

/// The waterfalls that nobody listens to, as most of a step's are. They cost no message.
#[derive(Default)]
pub(crate) struct NoListeners(Mutex<(u64, ScopedEvents)>);

type ScopedEvents = HashSet<(String, &'static str)>;

impl NoListeners {
    /// What was learnt at another count of changes is forgotten first.
    fn as_of<T>(&self, changes: u64, work: impl FnOnce(&mut ScopedEvents) -> T) -> T {
        let (known_at, events) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if std::mem::replace(known_at, changes) != changes {
            events.clear();
        }
        work(events)
    }
}

/// The rest of a waterfall: the later listeners, then the emitter's own action.
pub struct Next<E> {
    cx: Cx,
    received: Json,
    event: PhantomData<E>,
}

impl<E: Event> Next<E> {
    pub(crate) fn new(cx: Cx, received: &E) -> Self {
        Self { cx, received: Json::of(received), event: PhantomData }
    }

    /// Runs the rest, and passes its stream on. Only fields that the listener `writes` may differ.
    pub async fn run(self, event: E) -> Result<E::Output> {
        let cx = self.cx.clone();
        self.start(event).relay(&cx).await
    }

    /// Starts the rest, for a listener that reads or changes its stream.
    pub fn start(self, event: E) -> Call<E::Output, E::Progress> {
        let event = Json::of(&event);
        let (old, new) = (self.received.fields().unwrap_or_default(), event.fields().unwrap_or_default());
        let changes: IndexMap<String, Json> = (old.keys().chain(new.keys()))
            .filter(|field| old.get(*field).map(|old| old.get()) != new.get(*field).map(|new| new.get()))
            .map(|field| (field.clone(), new.get(field).map_or_else(Json::null, |new| Json::from(*new))))
            .collect();
        Call::start(
            &self.cx.peer,
            EventNext::NAME,
            self.cx.meta.clone(),
            Json::of(&EventNext::new().with_changes(changes)),
            false,
        )
    }
}
