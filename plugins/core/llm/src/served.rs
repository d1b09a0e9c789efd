//! What a server says of its own model.

mod ask;
mod cut;
mod servers;
mod watch;

use std::{cell::RefCell, collections::HashMap};

use dshd_model_http::Clients;
use dshd_sdk::{
    Cx, Result,
    api::llm::{Endpoint, Reasoning},
    kernel::ROOT,
};
use serde_json::{Value, json};

pub use self::servers::{Row, add_rows, with_addresses};
use self::{cut::Counts, servers::Server};
use crate::{Environment, Llm, config::Config, providers::Route};

/// The window that dshd asks for, where it can choose. An agent needs about this much, and a larger one
/// takes gigabytes of memory.
const AGENT_WINDOW: u64 = 32_768;

/// A local server is silent while it reads a prompt, which on a CPU can take many minutes.
const LOCAL_IDLE_MS: u64 = 1_800_000;

/// What the servers have said, by scope and model. Losing it costs a question, no more.
#[derive(Default)]
pub struct Servers {
    clients: Clients,
    known: RefCell<HashMap<(String, String), Known>>,
}

#[derive(Clone, Default)]
struct Known {
    facts: Facts,
    /// The trace of the turn in which the server was last asked.
    asked_in: Option<String>,
    /// Many servers know the window only once a request has loaded the model.
    asked_after_reply: bool,
    counts: Counts,
    /// The notices that the session has been given.
    told: Vec<String>,
}

/// What a server says of a model.
#[derive(Clone, Debug, Default, PartialEq)]
struct Facts {
    window: Option<u64>,
    /// No config can make the window larger than this.
    largest_window: Option<u64>,
    /// The server, if it is one that cuts a long prompt and reports no error.
    cut_by: Option<Server>,
    images: Option<bool>,
    /// Its chat template has no place for tools, so the server leaves them out of the prompt.
    drops_tools: bool,
    reasoning: Option<Reasoning>,
}

impl Servers {
    pub fn forget(&self, scope: &str) {
        self.known.borrow_mut().retain(|(known, _), _| known != scope);
    }

    fn get(&self, cx: &Cx, route: &Route) -> Known {
        self.known.borrow().get(&(cx.scope().to_owned(), route.name.clone())).cloned().unwrap_or_default()
    }

    /// Nothing is kept for the root scope, whose callers each bring their own environment.
    fn update(&self, cx: &Cx, route: &Route, change: impl FnOnce(&mut Known)) {
        if cx.scope() != ROOT {
            change(self.known.borrow_mut().entry((cx.scope().to_owned(), route.name.clone())).or_default());
        }
    }
}

impl Llm {
    /// The route for a model's name, or for the default model.
    pub(crate) async fn route(&self, cx: &Cx, name: Option<&str>, env: Option<Environment>) -> Result<Route> {
        let route = self.providers(cx, env).await?.find(name)?;
        Ok(self.as_served(cx, route).await)
    }

    /// Adds what the server says. A local one is asked once in a turn, since it may have been started again
    /// with another window. Any other is first asked after it has replied, so that no request waits.
    pub(crate) async fn as_served(&self, cx: &Cx, mut route: Route) -> Route {
        let (server, mut known) = (self.server_of(&route), self.servers.get(cx, &route));
        let may_change = server.is_some() || (known.facts.window.is_some() && is_nearby(&route.endpoint));
        if may_change && known.asked_in.as_deref() != Some(cx.trace().unwrap_or_default()) {
            known.facts = self.ask_and_keep(cx, &route, false).await;
        }

        let (context_window, images) = (self.window_of(&route, &known), self.images_in_config(&route));
        let endpoint = &mut route.endpoint;
        endpoint.context_window = context_window;
        endpoint.images = images.or(known.facts.images).unwrap_or(endpoint.images);
        endpoint.reasoning = known.facts.reasoning.or(endpoint.reasoning.take());
        if server.is_some() && endpoint.idle_ms == Config::default().idle_ms {
            endpoint.idle_ms = LOCAL_IDLE_MS;
        }
        if server == Some(Server::Ollama) {
            ask_ollama_for_window(endpoint);
        }
        // The window in force also goes before the one in a server's list, which may be the largest.
        if known.facts.window.is_some() {
            route.settings.context_window = endpoint.context_window;
            // Such a server runs the model itself, whatever name it answers to.
            if is_nearby(endpoint) {
                route.facts.prices.clear();
            }
        }
        route
    }

    async fn ask_and_keep(&self, cx: &Cx, route: &Route, after_reply: bool) -> Facts {
        let facts = ask::ask(cx, &self.servers.clients, route, self.server_of(route)).await;
        self.servers.update(cx, route, |known| {
            known.facts = facts.clone();
            known.asked_in = Some(cx.trace().unwrap_or_default().to_owned());
            known.asked_after_reply = after_reply;
        });
        facts
    }

    /// Config goes first, then the server, then the catalogue.
    fn window_of(&self, route: &Route, Known { facts, counts, .. }: &Known) -> Option<u64> {
        let provider = self.config.providers.get(&route.endpoint.provider);
        let configured = provider.and_then(|provider| provider.settings(&route.model).context_window);
        let window = configured.or(facts.window).or(counts.window()).or(route.endpoint.context_window);
        window.map(|window| window.min(facts.largest_window.unwrap_or(u64::MAX)))
    }

    fn images_in_config(&self, route: &Route) -> Option<bool> {
        self.config.providers.get(&route.endpoint.provider)?.settings(&route.model).images
    }

    pub(crate) fn server_of(&self, route: &Route) -> Option<Server> {
        let row = self.config.providers.get(&route.endpoint.provider).and_then(|provider| provider.row);
        match row {
            Some(row) => Some(row.server),
            None => (route.adapter == "ollama").then_some(Server::Ollama),
        }
    }
}

/// A server with no TLS is on this machine or its network, where a question costs next to nothing.
fn is_nearby(endpoint: &Endpoint) -> bool {
    endpoint.base_url.as_deref().is_some_and(|url| url.starts_with("http://"))
}

/// Ollama takes its window from each request. One that is in the user's `body` stays.
fn ask_ollama_for_window(endpoint: &mut Endpoint) {
    if let (Some(window), Value::Object(options)) =
        (endpoint.context_window, endpoint.body.entry("options").or_insert_with(|| json!({})))
    {
        endpoint.context_window = options.entry("num_ctx").or_insert(window.into()).as_u64();
    }
}
