//! The one place where HTTP requests leave for a server. None goes to another origin, since each has its keys.

use std::{collections::HashMap, fmt, io, sync::Arc};

use dshd_model_http::{client_builder, proxied};
use dshd_sdk::{Context, Result, api::llm::Endpoint};
use reqwest::{
    StatusCode, Url,
    header::{HeaderName, HeaderValue},
    redirect::Policy,
};
use rmcp::{
    model::ClientJsonRpcMessage,
    transport::{
        common::client_side_sse::BoxedSseResponse,
        streamable_http_client::{StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse},
    },
};

use crate::{
    config::Config,
    echoes::Echoes,
    oauth::{Login, has_token},
    target::Target,
};

const MAX_REDIRECTS: usize = 5;

pub type Headers = HashMap<HeaderName, HeaderValue>;
pub type Failure = StreamableHttpError<reqwest::Error>;

#[derive(Clone)]
pub struct Sender {
    pub url: Url,
    /// Those of the server's config.
    pub headers: Headers,
    client: reqwest::Client,
    login: Option<Login>,
    echoes: Echoes,
}

/// Where a redirect leads. `reqwest` would follow some with a GET, which loses the message.
#[derive(Debug)]
struct Moved(Url);

impl fmt::Display for Moved {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("it redirects")
    }
}

impl std::error::Error for Moved {}

impl Sender {
    pub fn new(url: &str, target: &Target, config: &Config, echoes: &Echoes) -> Result<Self> {
        let parsed = Url::parse(url).context("its `url`")?;
        // The stream on which a server tells of changes may be silent for days.
        let endpoint =
            proxied(url, &target.env, Endpoint { idle_ms: u32::MAX.into(), ..Endpoint::default() });
        let redirects = Policy::custom(|attempt| {
            // After this status the request has had its effect, so it is not sent again.
            if attempt.status() == StatusCode::SEE_OTHER {
                return attempt.stop();
            }
            let moved = Moved(attempt.url().clone());
            attempt.error(moved)
        });
        // uvicorn and Node close a connection after 5 idle seconds, and gunicorn after 2. A call that is sent just
        // then is lost, and may not be repeated.
        let builder = client_builder(&parsed, &endpoint, config.connect_ms)?
            .pool_idle_timeout(std::time::Duration::from_secs(1));
        let client = builder.redirect(redirects).build()?;
        let header =
            |(name, value): (&String, &String)| -> Result<_> { Ok((name.parse()?, value.trim().parse()?)) };
        let headers =
            target.launch.headers.iter().map(header).collect::<Result<_>>().context("its `headers`")?;
        // Its command for headers may have given it a token.
        let login = target.login.clone().filter(|_| !has_token(&target.launch));
        Ok(Self { url: parsed, headers, client, login, echoes: echoes.clone() })
    }

    pub async fn post(
        &self,
        uri: &str,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Failure> {
        let post = |uri, token| {
            self.client.post_message(uri, message.clone(), session.clone(), token, headers.clone())
        };
        self.send(uri, post).await
    }

    pub async fn get(
        &self,
        uri: &str,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        headers: Headers,
    ) -> Result<BoxedSseResponse, Failure> {
        let get = |uri, token| {
            self.client.get_stream(uri, session.clone(), last_event.clone(), token, headers.clone())
        };
        self.send(uri, get).await
    }

    pub async fn delete(&self, uri: &str, session: Arc<str>, headers: Headers) -> Result<(), Failure> {
        self.send(uri, |uri, token| self.client.delete_session(uri, session.clone(), token, headers.clone()))
            .await
    }

    /// `attempt` takes the address, and a bearer token if there is one.
    async fn send<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        uri: &str,
        attempt: impl Fn(Arc<str>, Option<String>) -> F,
    ) -> Result<T, Failure> {
        match &self.login {
            Some(login) => login.send(|token| self.follow(uri, token, &attempt)).await,
            None => self.follow(uri, None, &attempt).await,
        }
    }

    async fn follow<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        uri: &str,
        token: Option<String>,
        attempt: &impl Fn(Arc<str>, Option<String>) -> F,
    ) -> Result<T, Failure> {
        token.iter().for_each(|token| self.echoes.add("token", token));
        let mut uri = Arc::<str>::from(uri);
        for _ in 0..=MAX_REDIRECTS {
            let error = match attempt(uri, token.clone()).await {
                Err(Failure::Client(error)) if error.status().is_none() => error,
                outcome => return outcome,
            };
            let cause = innermost(&error);
            let Some(Moved(url)) = cause.downcast_ref() else { return Err(failure(cause)) };
            uri = within_origin(&self.url, url.clone())?.as_str().into();
        }
        Err(failure("it redirects too often"))
    }
}

pub fn innermost<'a>(error: &'a (dyn std::error::Error + 'static)) -> &'a (dyn std::error::Error + 'static) {
    std::iter::successors(Some(error), |cause| cause.source()).last().unwrap_or(error)
}

pub fn failure(cause: impl fmt::Display) -> Failure {
    io::Error::other(cause.to_string()).into()
}

/// The address that a server has named, if it is of the server's own origin.
pub fn within_origin(own: &Url, mut named: Url) -> Result<Url, Failure> {
    // A server behind a proxy that ends TLS takes itself for plain HTTP.
    if (own.scheme(), named.scheme()) == ("https", "http") {
        _ = named.set_scheme("https");
    }
    if named.origin() != own.origin() {
        let origin = named.origin().ascii_serialization();
        return Err(failure(format_args!(
            "it points to {origin}, which is another origin and gets no request; if you trust that, put it in `url`"
        )));
    }
    Ok(named)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_address_of_the_same_origin_is_followed() {
        for (own, named, expected) in [
            ("http://a.test/mcp", "http://a.test:80/mcp/", Some("http://a.test/mcp/")),
            ("https://a.test/mcp", "http://a.test/mcp/", Some("https://a.test/mcp/")),
            ("https://a.test/mcp", "https://b.a.test/mcp", None),
            ("https://a.test/mcp", "http://a.test:8080/mcp", None),
            ("http://a.test/mcp", "https://a.test/mcp", None),
        ] {
            let followed = within_origin(&own.parse().unwrap(), named.parse().unwrap()).ok();
            assert_eq!(followed.as_ref().map(Url::as_str), expected, "{named}");
        }
    }
}
