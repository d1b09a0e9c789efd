//! What a plugin needs and adds. One statement gives both the manifest's line and its handler.

use std::{collections::HashMap, rc::Rc};

use dshd_protocol::{
    Data, Event, Json, Method, Point, Result,
    manifest::{Contribution, Definition, Listener, Manifest},
    mode::{self, Marker},
    schema_of,
};
use futures_util::future::LocalBoxFuture;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{Cx, Next};

/// What a request is looked up by.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Route {
    Method(String),
    Contribution { point: String, name: String },
    Listener { event: String, name: String },
}

type Answer = LocalBoxFuture<'static, Result<Json>>;
type Unbound<P> = Box<dyn Fn(&'static P, Cx, Json) -> Answer>;
pub(crate) type Handler = Rc<dyn Fn(Cx, Json) -> Answer>;
pub(crate) type Handlers = HashMap<Route, Handler>;

/// Every handler takes the plugin, the call's context and a typed input.
pub struct Declare<P: 'static> {
    pub(crate) manifest: Manifest,
    handlers: Vec<(Route, Unbound<P>)>,
}

impl<P> Declare<P> {
    pub(crate) fn by(declare: impl FnOnce(&mut Self)) -> Self {
        let mut declared = Self { manifest: Manifest::default(), handlers: Vec::new() };
        declare(&mut declared);
        declared
    }

    pub(crate) fn bind(self, plugin: &'static P) -> Handlers {
        let bind = |handler: Unbound<P>| -> Handler { Rc::new(move |cx, input| handler(plugin, cx, input)) };
        self.handlers.into_iter().map(|(route, handler)| (route, bind(handler))).collect()
    }

    /// One line on what the plugin does.
    pub fn describe(&mut self, description: &str) -> &mut Self {
        self.manifest.description = description.to_owned();
        self
    }

    /// Services that must be there before it is activated.
    pub fn inject(&mut self, services: &[&str]) -> &mut Self {
        self.manifest.inject.extend(services.iter().map(ToString::to_string));
        self
    }

    /// Services that it may call, and can be active without.
    pub fn optional(&mut self, services: &[&str]) -> &mut Self {
        self.manifest.optional.extend(services.iter().map(ToString::to_string));
        self
    }

    /// Entries or services that are activated first, if they are there.
    pub fn after(&mut self, names: &[&str]) -> &mut Self {
        self.manifest.after.extend(names.iter().map(ToString::to_string));
        self
    }

    /// A restart loses nothing that callers rely on, so dependents stay active through it.
    pub fn seamless(&mut self) -> &mut Self {
        self.manifest.seamless = true;
        self
    }

    /// Two of it must never be active at once.
    pub fn exclusive(&mut self) -> &mut Self {
        self.manifest.exclusive = true;
        self
    }

    /// It has no process until it is first used, nor after long disuse.
    pub fn lazy(&mut self) -> &mut Self {
        self.manifest.lazy = true;
        self
    }

    /// Adds a function that is marked `#[tool]` or `#[listener]`.
    pub fn add(&mut self, item: impl FnOnce(&mut Self)) -> &mut Self {
        item(self);
        self
    }

    /// Answers a method, and so provides its service.
    pub fn serve<M: Method>(
        &mut self,
        handler: impl AsyncFn(&'static P, Cx, M) -> Result<M::Output> + 'static,
    ) -> &mut Self {
        let service = M::NAME.split_once('.').map_or(M::NAME, |(service, _)| service);
        if !self.manifest.provides.iter().any(|provided| provided == service) {
            self.manifest.provides.push(service.to_owned());
        }
        self.route(Route::Method(M::NAME.to_owned()), handler)
    }

    /// States that the plugin emits this event.
    pub fn define<E: Event>(&mut self) -> &mut Self {
        let payload = Some(schema_of::<E>());
        self.manifest.defines.push(Definition::new(E::NAME, E::Mode::MODE).with_payload(payload));
        self
    }

    /// Contributes an item that is data alone, such as a fixed section of the prompt.
    pub fn offer<T: Point>(&mut self, name: &str, data: T) -> &mut Self {
        let data = match serde_json::to_value(data) {
            Ok(Value::Object(data)) => data,
            _ => Map::new(),
        };
        let items = self.manifest.contributes.entry(T::NAME.to_owned()).or_default();
        items.push(Contribution::new(name, data));
        self
    }

    /// Contributes an item with a handler.
    pub fn contribute<T: Point>(
        &mut self,
        name: &str,
        data: T,
        handler: impl AsyncFn(&'static P, Cx, T::Input) -> Result<T::Output> + 'static,
    ) -> &mut Self {
        self.offer(name, data)
            .route(Route::Contribution { point: T::NAME.to_owned(), name: name.to_owned() }, handler)
    }

    /// Listens to an event. In a waterfall, it answers in the place of all that follows.
    pub fn listen<E: Event>(
        &mut self,
        name: &str,
        handler: impl AsyncFn(&'static P, Cx, E) -> Result<E::Output> + 'static,
    ) -> ListenerOptions<'_> {
        let (event, name) = (E::NAME.to_owned(), name.to_owned());
        self.route(Route::Listener { event: event.clone(), name: name.clone() }, handler);
        ListenerOptions(self.manifest.listens.push_mut(Listener::new(event).with_name(name)))
    }

    /// Listens to a waterfall, around the rest of it.
    pub fn wrap<E: Event<Mode = mode::Waterfall>>(
        &mut self,
        name: &str,
        handler: impl AsyncFn(&'static P, Cx, E, Next<E>) -> Result<E::Output> + 'static,
    ) -> ListenerOptions<'_> {
        self.listen(name, async move |plugin, cx: Cx, event: E| {
            let next = Next::new(cx.clone(), &event);
            handler(plugin, cx, event, next).await
        })
    }

    fn route<I: DeserializeOwned, O: Data>(
        &mut self,
        route: Route,
        handler: impl AsyncFn(&'static P, Cx, I) -> Result<O> + 'static,
    ) -> &mut Self {
        let handler = Rc::new(handler);
        let unbound: Unbound<P> = Box::new(move |plugin, cx, input| {
            let handler = handler.clone();
            Box::pin(async move { Ok(Json::of(&handler(plugin, cx, input.parse()?).await?)) })
        });
        self.handlers.push((route, unbound));
        self
    }
}

pub struct ListenerOptions<'a>(&'a mut Listener);

impl ListenerOptions<'_> {
    /// Higher runs first. The default is 0, and equals run in config order.
    pub fn priority(self, priority: i32) -> Self {
        self.0.priority = priority;
        self
    }

    /// The event fails if this listener fails or is absent. Otherwise it would be skipped.
    pub fn guard(self) -> Self {
        self.0.guard = true;
        self
    }

    /// How long it may take, not counting `next` and waits for the user. 0 is no limit.
    pub fn timeout_ms(self, milliseconds: u64) -> Self {
        self.0.timeout_ms = Some(milliseconds);
        self
    }

    /// A field of the payload that it may change before `next`.
    pub fn writes(self, field: &str) -> Self {
        self.0.writes.push(field.to_owned());
        self
    }
}
