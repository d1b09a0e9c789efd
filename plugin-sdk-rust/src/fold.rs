//! State that follows from a session's log.

use std::{
    any::{Any, TypeId},
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use dshd_api::{
    log::{Event, LogEvent},
    sessions::Read,
};
use dshd_protocol::{Context, Result};

use crate::Cx;

/// Past this many kept states, all are dropped. Each is rebuilt from its log when it is next asked for.
const KEPT_STATES: usize = 512;

/// State that is built from a session's events, so it survives crashes, reloads and forks. Get it with
/// [`Cx::fold`].
///
/// ```no_run
/// use dshd_sdk::{Cx, Fold, Handlers, Result, api::log::LogEvent, wire};
///
/// #[wire]
/// struct Noted {
///     text: String,
/// }
///
/// impl LogEvent for Noted {
///     const TYPE: &str = "notes/noted";
/// }
///
/// #[derive(Clone, Default)]
/// struct Notes(Vec<String>);
///
/// impl Fold for Notes {
///     fn declare(on: &mut Handlers<Self>) {
///         on.event(|notes, noted: Noted, _| notes.0.push(noted.text));
///     }
/// }
///
/// async fn count(cx: &Cx, session: &str) -> Result<usize> {
///     Ok(cx.fold::<Notes>(session).await?.0.len())
/// }
/// ```
pub trait Fold: Clone + Default + Send + 'static {
    fn declare(on: &mut Handlers<Self>);
}

/// How a fold takes each type of event that it reads.
pub struct Handlers<F>(HashMap<&'static str, Handler<F>>);

type Handler<F> = Box<dyn Fn(&mut F, &Event) -> Result<()> + Send + Sync>;

impl<F> Handlers<F> {
    /// The type of the handler's second argument chooses the events. The third has their position and time.
    pub fn event<T: LogEvent>(&mut self, handler: impl Fn(&mut F, T, &Event) + Send + Sync + 'static) {
        let parsing =
            move |state: &mut F, event: &Event| event.data.parse().map(|data| handler(state, data, event));
        self.0.insert(T::TYPE, Box::new(parsing));
    }
}

impl Cx {
    /// A fold's state at the end of a session's log. Only the events since the last call are read. It calls
    /// `sessions`.
    pub async fn fold<F: Fold>(&self, session: &str) -> Result<F> {
        let mut handlers = Handlers(HashMap::new());
        F::declare(&mut handlers);
        // A session may be deleted and its id used again, even for a fork with copies of the same events.
        let created =
            self.call(Read::new(session).with_limit(1)).await?.events.first().map(|first| first.time);
        let fresh = || Folded { state: F::default(), created, last: None };
        let mut folded = self.folds.get(session).filter(|kept| kept.created == created).unwrap_or_else(fresh);
        while !self.advance(session, &handlers, &mut folded).await? {
            folded = fresh();
        }
        self.folds.keep(session, folded.clone());
        Ok(folded.state)
    }

    /// All of a session's events of these types, or of any if none is given. It calls `sessions`.
    pub async fn logged(&self, session: &str, types: &[&str]) -> Result<Vec<Event>> {
        let (mut events, mut next) = (Vec::new(), Some(0));
        while let Some(from) = next {
            let page = self.call(read(session, from, types.iter())).await?;
            events.extend(page.events);
            next = page.next;
        }
        Ok(events)
    }

    /// Reading starts at the last event that the state has taken. If the log no longer has that event, as when
    /// a write failed and was taken back, the state is wrong and the answer is false.
    async fn advance<F>(
        &self,
        session: &str,
        handlers: &Handlers<F>,
        folded: &mut Folded<F>,
    ) -> Result<bool> {
        let mut expected = folded.last.clone();
        let mut next = Some(expected.as_ref().map_or(0, |last| last.seq));
        while let Some(from) = next {
            let page = self.call(read(session, from, handlers.0.keys())).await?;
            for event in &page.events {
                let stamp = Stamp { seq: event.seq, time: event.time, key: event.key.clone() };
                match (expected.take(), handlers.0.get(event.kind.as_str())) {
                    (Some(last), _) if last != stamp => return Ok(false),
                    (None, Some(handler)) => handler(&mut folded.state, event)
                        .context(format_args!("event {} of session `{session}`", event.seq))?,
                    _ => {}
                }
                folded.last = Some(stamp);
            }
            next = page.next;
        }
        Ok(expected.is_none())
    }
}

fn read<'a>(session: &str, from: u64, types: impl Iterator<Item = &'a &'a str>) -> Read {
    Read::new(session).with_from(from).with_types(types.map(ToString::to_string).collect())
}

#[derive(Clone)]
struct Folded<F> {
    state: F,
    /// The time of the log's first event.
    created: Option<u64>,
    last: Option<Stamp>,
}

/// What tells an event from one that has taken its position.
#[derive(Clone, PartialEq)]
struct Stamp {
    seq: u64,
    time: u64,
    key: Option<String>,
}

/// The states that a process has built, by their type and session.
#[derive(Default)]
pub(crate) struct Folds(Mutex<States>);

type States = HashMap<(TypeId, String), Box<dyn Any + Send>>;

impl Folds {
    fn get<F: Fold>(&self, session: &str) -> Option<Folded<F>> {
        self.lock().get(&(TypeId::of::<F>(), session.to_owned()))?.downcast_ref().cloned()
    }

    fn keep<F: Fold>(&self, session: &str, folded: Folded<F>) {
        let mut states = self.lock();
        if states.len() >= KEPT_STATES {
            states.clear();
        }
        states.insert((TypeId::of::<F>(), session.to_owned()), Box::new(folded));
    }

    fn lock(&self) -> MutexGuard<'_, States> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
