//! The `llm` service. It finds the provider and the adapter for a model, and is the only one to retry.

mod commands;
mod config;
mod fallback;
mod keys;
mod partial;
mod providers;
mod remedies;
mod request;
mod served;

use std::{cell::RefCell, collections::HashMap, rc::Weak};

use dshd_sdk::{
    Code, Cx, Declare, Error, Plugin, Result,
    api::{
        agents::scope_of,
        llm::{
            Adapter, Catalog, Endpoint, GetEndpoint, ListModels, Listing, Login, Model, Resolve, Served,
            Streaming,
        },
        scope::AnyScope,
    },
    did_you_mean,
    kernel::{Initialize, ROOT, ScopeClosed},
};
use futures_util::future::try_join_all;
use indexmap::IndexMap;
use tokio_util::sync::CancellationToken;

use crate::{
    config::Config,
    keys::Keys,
    providers::{ENV, Providers, Route},
    request::Learned,
};

pub struct Llm {
    config: Config,
    keys: Keys,
    /// By scope and model. Losing it costs a failed attempt, no more.
    learned: RefCell<IndexMap<(String, String), Learned>>,
    /// What stops the open `llm.stream` of each session's scope.
    streams: RefCell<HashMap<String, Weak<CancellationToken>>>,
}

type Environment = IndexMap<String, String>;

impl Plugin for Llm {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare
            .describe("Sends requests to models: providers, keys, retries and cost")
            .inject(&["sessions"])
            .seamless()
            .define::<Streaming>()
            .serve(Self::resolve)
            .serve(Self::stream)
            .serve(Self::stop)
            .serve(Self::complete)
            .serve(Self::list)
            .serve(Self::endpoint)
            .serve(Self::login)
            .add(fallback::declare)
            .add(commands::declare);
        declare.listen("forget", async |this: &Self, _, closed: ScopeClosed| {
            this.learned.borrow_mut().retain(|(scope, _), _| *scope != closed.scope);
            Ok(())
        });
    }

    async fn initialize(config: Config, init: Initialize) -> Result<Self> {
        let keys = Keys { path: init.home.join("keys.toml") };
        Ok(Self {
            config: config.complete()?,
            keys,
            learned: RefCell::default(),
            streams: RefCell::default(),
        })
    }
}

impl Llm {
    async fn resolve(&self, cx: Cx, Resolve { model, env }: Resolve) -> Result<Model> {
        let route = self.route(&cx, model.as_deref(), env).await?;
        let learned = self.learned(&cx, &route.name);
        let mut model = describe(route, learned.context_window);
        model.images &= !learned.text_only;
        Ok(model)
    }

    async fn list(&self, cx: Cx, ListModels { provider, env }: ListModels) -> Result<Vec<Listing>> {
        let providers = self.providers(&cx, env).await?;
        let names = match &provider {
            Some(name) => vec![name.as_str()],
            None => providers.ready()?,
        };
        try_join_all(names.into_iter().map(|name| self.listing(&cx, &providers, name, provider.is_some())))
            .await
    }

    /// A provider that cannot be used is an error only if it was `named`.
    async fn listing(&self, cx: &Cx, providers: &Providers<'_>, name: &str, named: bool) -> Result<Listing> {
        let mut listing = Listing { provider: name.to_owned(), models: Vec::new(), error: None };
        let route = match providers.route(name, "") {
            Err(error) if !named => return Ok(Listing { error: Some(error.message), ..listing }),
            route => route?,
        };
        let mut windows: IndexMap<String, Option<u64>> =
            providers.models_of(name).into_iter().map(|model| (model.to_owned(), None)).collect();
        let endpoint = Endpoint { deadline_ms: self.config.list_ms, ..route.endpoint.clone() };
        match cx.invoke::<Catalog>(&route.adapter, &endpoint).await {
            Ok(served) => {
                windows.extend(
                    served.into_iter().map(|Served { model, context_window }| (model, context_window)),
                );
            }
            // An adapter need not be able to list.
            Err(error) if error.code == Code::UNKNOWN_METHOD => {}
            Err(error) => listing.error = Some(route.with_key_remedy(error).message),
        }
        for (model, window) in windows {
            listing.models.push(describe(providers.route(name, &model)?, window));
        }
        Ok(listing)
    }

    async fn endpoint(&self, cx: Cx, GetEndpoint { provider }: GetEndpoint) -> Result<Endpoint> {
        if cx.caller().is_none() {
            return Err(Error::new(
                Code::FORBIDDEN,
                "`llm.endpoint` gives keys, so only a plugin may call it",
            ));
        }
        Ok(self.providers(&cx, None).await?.route(&provider, "")?.endpoint)
    }

    async fn login(&self, _: Cx, Login { provider, key }: Login) -> Result<String> {
        let key = key.as_deref().map(|key| key.trim_start_matches('\u{feff}').trim());
        if let Some(key) = key {
            let known = || self.config.providers.keys().filter(|name| *name != ENV);
            if !known().any(|name| *name == provider) {
                let (all, hint) =
                    (known().cloned().collect::<Vec<_>>().join(", "), did_you_mean(&provider, known()));
                return Err(Error::invalid(format!(
                    "keys can be stored for {all}, and not for `{provider}`{hint}"
                )));
            }
            if key.is_empty() || !key.chars().all(|c| c.is_ascii_graphic()) {
                return Err(Error::invalid(
                    "that is not a key: a key is one word of ASCII; nothing was stored",
                ));
            }
        }
        self.keys.set(&provider, key)?;
        Ok(self.keys.path.display().to_string())
    }

    async fn providers(&self, cx: &Cx, env: Option<Environment>) -> Result<Providers<'_>> {
        let env = match env {
            Some(env) => env,
            None => cx.scope_data::<AnyScope>().await?.env.unwrap_or_default(),
        };
        let adapters = cx.contributions::<Adapter>().await?.into_iter().map(|adapter| adapter.name).collect();
        Ok(Providers::new(&self.config, &self.keys, env, adapters))
    }
}

/// Config comes before what a server says of its window.
fn describe(route: Route, served_window: Option<u64>) -> Model {
    let context_window = route.endpoint.context_window.or(served_window);
    Model { name: route.name, context_window, images: route.endpoint.images }
}

/// A client of the socket calls from the root scope, which has no keys.
fn in_session(cx: Cx, session: &str) -> Cx {
    if cx.scope() == ROOT { cx.within(scope_of(session)) } else { cx }
}
