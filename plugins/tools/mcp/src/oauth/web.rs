//! Requests to the URLs that a server names for its login. None of them gets the server's `headers`.

use std::{
    net::IpAddr,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use dshd_mcp_config::Variables;
use dshd_model_http::{client_builder, proxied};
use dshd_sdk::{Context, Error, Result, api::llm::Endpoint};
use reqwest::{Url, redirect::Policy};
use rmcp::transport::{
    OAuthAddressPolicy,
    auth::{OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRequest},
};

const REQUEST_MS: u64 = 30_000;
const BODY_BYTES: usize = 1 << 20;
const REDIRECTS: usize = 5;

/// How much of a server's own words goes in a message.
const QUOTED_CHARS: usize = 400;

pub struct Web {
    pub server: Url,
    proxies: Variables,
    /// Why the last request failed. The library drops that from some of its errors.
    failure: Mutex<Option<Error>>,
}

impl Web {
    pub fn new(server: &str, proxies: &Variables) -> Result<Self> {
        let server = Url::parse(server).context("its `url`")?;
        if server.scheme() != "https" && !is_loopback(&server) {
            return Err(Error::invalid(
                "a token must not travel over plain http; give the server's https URL",
            ));
        }
        Ok(Self { server, proxies: proxies.clone(), failure: Mutex::default() })
    }

    /// A URL that may be asked, or opened in a browser. Only a server on this machine may name this machine.
    /// Since all else is https, a name that resolves to a private service fails on its certificate.
    pub fn allowed(&self, url: &str) -> Result<Url> {
        let addresses = OAuthAddressPolicy::new(&self.server).allowing_private_addresses();
        let is_allowed = |url: &Url| match is_loopback(url) {
            true => is_loopback(&self.server) && matches!(url.scheme(), "http" | "https"),
            false => url.scheme() == "https" && addresses.allows_url(url),
        };
        Url::parse(url).ok().filter(is_allowed).ok_or_else(|| {
            let url = quoted(url);
            Error::failed(format!(
                "`{url}` is refused: a login uses only https, or this machine for a server on it"
            ))
        })
    }

    pub async fn send(&self, request: http::Request<Vec<u8>>) -> Result<http::Response<Vec<u8>>> {
        let url = self.allowed(&request.uri().to_string())?;
        let origin = url.origin();
        let place = origin.ascii_serialization();
        let within_origin = Policy::custom(move |hop| {
            match hop.url().origin() == origin && hop.previous().len() <= REDIRECTS {
                true => hop.follow(),
                false => hop.stop(),
            }
        });
        let endpoint =
            proxied(url.as_str(), &self.proxies, Endpoint { idle_ms: REQUEST_MS, ..Endpoint::default() });
        let builder = client_builder(&url, &endpoint, REQUEST_MS)?;
        let client = builder.redirect(within_origin).timeout(Duration::from_millis(REQUEST_MS)).build()?;
        let failed =
            |error: reqwest::Error| Error::failed(format!("{place}: {}", Error::from(error.without_url())));
        let mut response = client.execute(request.try_into().map_err(failed)?).await.map_err(failed)?;
        let mut whole = http::Response::new(Vec::new());
        (*whole.status_mut(), *whole.headers_mut()) = (response.status(), response.headers().clone());
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            if whole.body().len() + chunk.len() > BODY_BYTES {
                return Err(Error::failed(format!("{place} answered with more than 1 MiB")));
            }
            whole.body_mut().extend_from_slice(&chunk);
            // Discovery asks the server's own URL for its challenge, and that may be a stream with no end.
            if whole
                .headers()
                .get("content-type")
                .is_some_and(|it| it.as_bytes().starts_with(b"text/event-stream"))
            {
                break;
            }
        }
        Ok(whole)
    }

    /// An error of the library, or the failed request that caused it.
    pub fn explain(&self, error: impl Into<Error>) -> Error {
        let failure = self.failure.lock().unwrap_or_else(PoisonError::into_inner).take();
        failure.unwrap_or_else(|| Error::failed(quoted(&error.into().message)))
    }
}

impl OAuthHttpClient for Web {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let response = self.send(request.request).await;
            *self.failure.lock().unwrap_or_else(PoisonError::into_inner) = response.as_ref().err().cloned();
            response.map_err(|error| error.message.into())
        })
    }
}

/// A server's words, as one short line with no control characters.
pub fn quoted(text: &str) -> String {
    text.chars().take(QUOTED_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']).trim_end_matches('.');
    let is_address = host.parse::<IpAddr>().is_ok_and(|address| address.to_canonical().is_loopback());
    is_address || host == "localhost" || host.ends_with(".localhost")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_https_is_allowed_and_this_machine_for_a_server_on_it() {
        let (remote, local) = ("https://mcp.example/mcp", "http://127.0.0.1:1/mcp");
        for (server, url, expected) in [
            (remote, "https://login.example/a", true),
            (remote, "http://login.example/a", false),
            (remote, "http://localhost:2/a", false),
            (remote, "https://[::1]/a", false),
            (local, "http://localhost:2/a", true),
            (local, "https://login.example/a", true),
            (local, "http://localhost.example/a", false),
            (local, "file://localhost/a", false),
            (local, "javascript:a", false),
            (local, "--flag", false),
        ] {
            assert_eq!(
                Web::new(server, &Variables::new()).unwrap().allowed(url).is_ok(),
                expected,
                "{server} {url}"
            );
        }
        assert!(Web::new("http://mcp.example/mcp", &Variables::new()).is_err());
    }
}
