use std::{cell::RefCell, collections::HashMap, time::Duration};

use dshd_sdk::{Context, Error, Result, api::llm::Endpoint};
use indexmap::IndexMap;
use reqwest::{Client, ClientBuilder, NoProxy, Proxy, Url, redirect::Policy};

/// When there are this many clients, all are dropped.
const CLIENTS: usize = 16;

/// HTTP clients, which keep their connections open between requests.
#[derive(Default)]
pub struct Clients(RefCell<HashMap<Settings, Client>>);

#[derive(PartialEq, Eq, Hash)]
struct Settings {
    tls: bool,
    proxy: Option<String>,
    no_proxy: Option<String>,
    connect_ms: u64,
    idle_ms: u64,
}

impl Clients {
    /// A client for the URL, with the endpoint's proxy and idle limit. It follows no redirect, since
    /// that could take a key to another host.
    pub fn get(&self, url: &Url, endpoint: &Endpoint, connect_ms: u64) -> Result<Client> {
        let settings = Settings::of(url, endpoint, connect_ms);
        let mut clients = self.0.borrow_mut();
        if let Some(client) = clients.get(&settings) {
            return Ok(client.clone());
        }
        if clients.len() >= CLIENTS {
            clients.clear();
        }
        let client = settings.builder()?.build().context("cannot set up HTTP")?;
        clients.insert(settings, client.clone());
        Ok(client)
    }
}

/// The start of a client like those of [`Clients`], for a caller that has more to set.
pub fn client_builder(url: &Url, endpoint: &Endpoint, connect_ms: u64) -> Result<ClientBuilder> {
    Settings::of(url, endpoint, connect_ms).builder()
}

/// Gives an endpoint the proxy that the usual variables name for a URL. A server on this machine is
/// never reached through one.
pub fn proxied(url: &str, env: &IndexMap<String, String>, endpoint: Endpoint) -> Endpoint {
    let first = |names: &[&str]| {
        names
            .iter()
            .filter_map(|name| env.get(*name))
            .map(|value| value.trim().to_owned())
            .find(|value| !value.is_empty())
    };
    let Ok(url) = Url::parse(url) else { return endpoint };
    let proxy = match (url.host_str(), url.scheme()) {
        (Some("localhost" | "127.0.0.1" | "[::1]"), _) => None,
        (_, "https") => first(&["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"]),
        _ => first(&["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"]),
    };
    Endpoint { no_proxy: proxy.as_ref().and_then(|_| first(&["no_proxy", "NO_PROXY"])), proxy, ..endpoint }
}

impl Settings {
    fn of(url: &Url, endpoint: &Endpoint, connect_ms: u64) -> Self {
        let Endpoint { proxy, no_proxy, idle_ms, .. } = endpoint;
        let tls = url.scheme() == "https" || proxy.as_ref().is_some_and(|proxy| proxy.starts_with("https:"));
        Self { tls, proxy: proxy.clone(), no_proxy: no_proxy.clone(), connect_ms, idle_ms: *idle_ms }
    }

    fn builder(&self) -> Result<ClientBuilder> {
        #[allow(
            deprecated,
            reason = "it lacks post-quantum key exchange, but the other takes minutes to build"
        )]
        let crypto = rustls::crypto::ring::default_provider();
        // It fails only if one is installed already.
        _ = crypto.install_default();
        let mut builder = Client::builder()
            .user_agent(concat!("dshd/", env!("CARGO_PKG_VERSION")))
            .redirect(Policy::none())
            .no_proxy()
            .connect_timeout(Duration::from_millis(self.connect_ms))
            .read_timeout(Duration::from_millis(self.idle_ms));
        if !self.tls {
            // Reading the system's roots would be most of a cold start.
            builder = builder.tls_certs_only([]);
        }
        if let Some(proxy) = &self.proxy {
            // Its URL may hold a password, so the message does not show it.
            let proxy = Proxy::all(proxy).map_err(|_| {
                Error::invalid("the proxy is not a URL; check HTTPS_PROXY, HTTP_PROXY and ALL_PROXY")
            })?;
            builder = builder.proxy(proxy.no_proxy(self.no_proxy.as_deref().and_then(NoProxy::from_string)));
        }
        Ok(builder)
    }
}
