//! The `llm` service. It finds the provider and the adapter for a model, and is the only one to retry.

mod access;
mod catalogue;
mod check;
mod choice;
mod commands;
mod config;
mod connect;
mod connections;
mod facts;
mod fallback;
mod keys;
mod known;
mod listing;
mod login;
mod partial;
mod providers;
mod remedies;
mod request;
mod served;
mod vendor;
mod wire;

use std::{cell::RefCell, collections::HashMap, path::PathBuf, rc::Weak};

use dshd_sdk::{
    Code, Cx, Declare, Error, Plugin, Result,
    api::{
        agents::scope_of,
        llm::{Adapter, Endpoint, GetAccess, GetEndpoint, Model, ModelAccess, Price, Resolve, Streaming},
        scope::AnyScope,
    },
    kernel::{Initialize, ROOT, ScopeClosed},
};
use indexmap::IndexMap;
use tokio_util::sync::CancellationToken;

use crate::{
    config::Config,
    keys::Keys,
    providers::{Providers, Route},
    request::Learned,
};

pub struct Llm {
    /// The id of its entry.
    id: String,
    config: Config,
    keys: Keys,
    /// Has an empty file for each model that its server need not be asked about again.
    checked: PathBuf,
    /// By scope and model. Losing it costs a failed attempt, no more.
    learned: RefCell<IndexMap<(String, String), Learned>>,
    /// What stops the open `llm.stream` of each session's scope.
    streams: RefCell<HashMap<String, Weak<CancellationToken>>>,
    servers: served::Servers,
    /// By scope: the adapter, the model and the endpoint of its last `request/route`.
    routes: RefCell<HashMap<String, (String, String, Endpoint)>>,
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
            .serve(Self::check_choice)
            .serve(Self::access)
            .serve(Self::stream)
            .serve(Self::stop)
            .serve(Self::wire)
            .serve(Self::complete)
            .serve(Self::list)
            .serve(Self::endpoint)
            .serve(Self::login)
            .serve(Self::known_providers)
            .serve(Self::list_with)
            .serve(Self::connect)
            .serve(Self::connections)
            .serve(Self::disconnect)
            .serve(Self::check)
            .add(fallback::declare)
            .add(commands::declare);
        declare.listen("forget", async |this: &Self, _, closed: ScopeClosed| {
            this.learned.borrow_mut().retain(|(scope, _), _| *scope != closed.scope);
            this.servers.forget(&closed.scope);
            this.routes.borrow_mut().remove(&closed.scope);
            Ok(())
        });
    }

    async fn initialize(config: Config, init: Initialize) -> Result<Self> {
        let keys = Keys { path: init.home.join("keys.toml") };
        Ok(Self {
            id: init.id,
            config: config.complete()?,
            keys,
            checked: init.data_dir.join("checked"),
            learned: RefCell::default(),
            streams: RefCell::default(),
            servers: served::Servers::default(),
            routes: RefCell::default(),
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

    async fn access(&self, cx: Cx, GetAccess { model }: GetAccess) -> Result<ModelAccess> {
        let Route { endpoint, key_source, .. } = self.providers(&cx, None).await?.find(model.as_deref())?;
        Ok(ModelAccess { origin: endpoint.base_url.map(|url| access::origin(Some(&url))), key_source })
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

    async fn providers(&self, cx: &Cx, env: Option<Environment>) -> Result<Providers<'_>> {
        let env = match env {
            Some(env) => env,
            None => cx.scope_data::<AnyScope>().await?.env.unwrap_or_default(),
        };
        let adapters = cx.contributions::<Adapter>().await?.into_iter().map(|adapter| adapter.name).collect();
        Ok(Providers::new(&self.config, &self.keys, served::with_addresses(&self.config, env), adapters))
    }
}

/// Config comes before what a server says of its window, and that before the catalogue.
fn describe(route: Route, served_window: Option<u64>) -> Model {
    let context_window = route.settings.context_window.or(served_window).or(route.endpoint.context_window);
    let price = route.settings.price.or(route.facts.price(0)).map(|price| Price {
        input: price.input,
        output: price.output,
        cached: price.cached.unwrap_or(price.input),
    });
    Model { name: route.name, context_window, images: route.endpoint.images, price }
}

/// A client of the socket calls from the root scope, which has no keys.
fn in_session(cx: Cx, session: &str) -> Cx {
    if cx.scope() == ROOT { cx.within(scope_of(session)) } else { cx }
}
