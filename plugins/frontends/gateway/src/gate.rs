//! What every HTTP request passes, whatever its verb and path, before jsonrpsee sees it.

use std::{
    net::IpAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use dshd_sdk::{Code, Error};
use http::{HeaderValue, Method, StatusCode, Version, header, request::Parts, uri::Authority};
use jsonrpsee::{
    core::http_helpers::{HttpError, read_body},
    server::{HttpBody, HttpRequest, HttpResponse, ws::is_upgrade_request},
};
use serde_json::json;

use crate::{
    Config, Shared, forbidden,
    keyring::Grant,
    link::Link,
    over_limit,
    rpc::{Caller, Notified, Rpc},
};

/// How long the refusal waits for an address that has failed too often.
const PENALTY: Duration = Duration::from_secs(1);

const JSON: HeaderValue = HeaderValue::from_static("application/json");

type Refusal = (StatusCode, Error);

pub struct Gate {
    shared: Arc<Shared>,
    rpc: Rpc,
}

impl Gate {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self { rpc: Rpc::new(&shared.config.limits), shared }
    }

    pub async fn answer(&self, link: Arc<Link>, request: HttpRequest) -> HttpResponse {
        let mut response = self.pass(&link, request).await.unwrap_or_else(refusal);
        response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
        link.set_answering(false);
        response
    }

    async fn pass(&self, link: &Arc<Link>, request: HttpRequest) -> Result<HttpResponse, Refusal> {
        let (limits, is_websocket) = (&self.shared.config.limits, is_upgrade_request(&request));
        let (mut head, body) = request.into_parts();
        let grant = match self.identify(&head, link.local, is_websocket) {
            Ok(grant) => grant,
            Err(refusal) => return Err(self.count_failure(link.peer, refusal).await),
        };
        check_route(&head, is_websocket)?;
        if !link.take_seat(&self.shared.seats) {
            let error = over_limit("there are too many connections", "connections", limits.connections);
            return Err((StatusCode::SERVICE_UNAVAILABLE, error));
        }
        let body = if is_websocket { body } else { self.read(&head, body).await? };
        // The token protects against other sites, so the type need not, and `curl -d` can do without.
        head.headers.insert(header::CONTENT_TYPE, JSON);
        link.set_answering(true);
        let caller =
            Caller { shared: self.shared.clone(), link: link.clone(), grant: grant.clone(), is_websocket };
        let answered = self.rpc.answer(caller, HttpRequest::from_parts(head, body)).await;
        let response = answered.map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, Error::failed(error)))?;
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            link.become_websocket(grant);
        } else if is_websocket {
            return Err(bad_request("this is not a valid WebSocket handshake"));
        }
        match response.extensions().get::<Notified>().cloned() {
            None => Ok(response),
            Some(Notified(Ok(()))) => Ok(with_status(StatusCode::NO_CONTENT, HttpBody::empty())),
            Some(Notified(Err(error))) => Err(match error.code {
                Code::FORBIDDEN => (StatusCode::FORBIDDEN, error),
                _ if wait_seconds(&error).is_some() => (StatusCode::TOO_MANY_REQUESTS, error),
                _ => (StatusCode::BAD_REQUEST, error),
            }),
        }
    }

    fn identify(&self, head: &Parts, local: IpAddr, is_websocket: bool) -> Result<Arc<Grant>, Refusal> {
        check_site(&self.shared.config, head, local).map_err(|error| (StatusCode::FORBIDDEN, error))?;
        let missing = || forbidden("send the header `Authorization: Bearer TOKEN`; see `dshd gateway token`");
        let found =
            secret(head, is_websocket).ok_or_else(missing).and_then(|it| self.shared.keyring.find(it));
        found.map_err(|error| (StatusCode::UNAUTHORIZED, error))
    }

    /// A valid token is never held up by this, or any program on its client's machine could lock it out.
    async fn count_failure(&self, peer: IpAddr, refusal: Refusal) -> Refusal {
        let Err(wait) = self.shared.failures.count(peer, Instant::now()) else {
            eprintln!("refused a request from {peer}: {}", refusal.1);
            return refusal;
        };
        tokio::time::sleep(PENALTY).await;
        let (what, limit) =
            ("too many requests had no valid token", self.shared.config.limits.failures_per_minute);
        (StatusCode::TOO_MANY_REQUESTS, with_wait(over_limit(what, "failures_per_minute", limit), wait))
    }

    /// The body is read here, so that the time for it is limited, and one that is too large gets dshd's code.
    async fn read(&self, head: &Parts, body: HttpBody) -> Result<HttpBody, Refusal> {
        let limits = &self.shared.config.limits;
        match read_body(&head.headers, body, limits.read_bytes() as u32).await {
            Ok((bytes, _)) => Ok(bytes.into()),
            Err(HttpError::Malformed) => Err((
                StatusCode::BAD_REQUEST,
                Error::new(Code::PARSE, "the body is not a JSON object or array"),
            )),
            Err(HttpError::TooLarge | HttpError::Stream(_)) => Err((
                StatusCode::PAYLOAD_TOO_LARGE,
                over_limit("the request is too large, or was cut off", "request_bytes", limits.request_bytes),
            )),
        }
    }
}

/// Keeps out the pages of other sites, also one whose name was made to point at this machine.
fn check_site(config: &Config, head: &Parts, local: IpAddr) -> Result<(), Error> {
    let values = |name| head.headers.get_all(name).iter().map(|value| value.to_str().unwrap_or_default());
    let hosts: Vec<&str> = values(header::HOST).chain(head.uri.authority().map(Authority::as_str)).collect();
    // Any port will do, since a tunnel may end at another.
    let is_known = |host: &&str| {
        host.parse::<Authority>().is_ok_and(|authority| {
            let name = authority.host();
            let address = name.trim_matches(['[', ']']).parse::<IpAddr>();
            let mut names = config.hosts.iter().map(String::as_str).chain(["localhost"]);
            address.is_ok_and(|address| address.is_loopback() || address == local)
                || names.any(|known| known.eq_ignore_ascii_case(name))
        })
    };
    if hosts.is_empty() || !hosts.iter().all(is_known) {
        return Err(forbidden("this Host is not among the gateway's `hosts`"));
    }
    // Some WebSocket libraries give the server as their origin. The gateway has no page that could.
    let is_allowed = |origin: &str| {
        origin.split_once("://").is_some_and(|(_, at)| hosts.contains(&at))
            || config.origins.iter().any(|known| known.eq_ignore_ascii_case(origin))
    };
    if !values(header::ORIGIN).all(is_allowed) {
        return Err(forbidden("this Origin is not among the gateway's `origins`"));
    }
    Ok(())
}

/// A page cannot give a WebSocket a header, so there the token may be in the URL.
fn secret(head: &Parts, is_websocket: bool) -> Option<&str> {
    match head.headers.get(header::AUTHORIZATION) {
        Some(value) => {
            let (scheme, secret) = value.to_str().ok()?.split_once(' ')?;
            scheme.eq_ignore_ascii_case("bearer").then(|| secret.trim())
        }
        None if is_websocket => head.uri.query()?.split('&').find_map(|pair| pair.strip_prefix("token=")),
        None => None,
    }
}

fn check_route(head: &Parts, is_websocket: bool) -> Result<(), Refusal> {
    let status = if head.version == Version::HTTP_2 {
        // A link's time-out and limits count on one request at a time.
        StatusCode::HTTP_VERSION_NOT_SUPPORTED
    } else if head.uri.path() != "/" {
        StatusCode::NOT_FOUND
    } else if head.method != if is_websocket { Method::GET } else { Method::POST } {
        StatusCode::METHOD_NOT_ALLOWED
    } else {
        return Ok(());
    };
    Err((status, bad_request("POST to `/` with HTTP/1.1, or open a WebSocket there").1))
}

fn bad_request(message: &str) -> Refusal {
    (StatusCode::BAD_REQUEST, Error::new(Code::INVALID_REQUEST, message))
}

/// Tells the client when to try again.
pub fn with_wait(error: Error, wait: Duration) -> Error {
    error.with_data(&json!({"retryAfterMs": wait.as_millis() as u64 + 1}))
}

fn wait_seconds(error: &Error) -> Option<u64> {
    Some(error.data.as_ref()?["retryAfterMs"].as_u64()?.div_ceil(1000))
}

fn refusal((status, error): Refusal) -> HttpResponse {
    let body = json!({"jsonrpc": "2.0", "id": null, "error": error});
    let mut response = with_status(status, format!("{body}\n").into());
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_TYPE, JSON);
    headers.extend(wait_seconds(&error).map(|seconds| (header::RETRY_AFTER, HeaderValue::from(seconds))));
    match status {
        StatusCode::UNAUTHORIZED => {
            headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
        }
        StatusCode::METHOD_NOT_ALLOWED => headers.insert(header::ALLOW, HeaderValue::from_static("POST")),
        _ => None,
    };
    response
}

fn with_status(status: StatusCode, body: HttpBody) -> HttpResponse {
    let mut response = HttpResponse::new(body);
    *response.status_mut() = status;
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_hosts_and_origins_pass() {
        let (hosts, origins) = (vec!["dshd.example".to_owned()], vec!["https://app.example".to_owned()]);
        let config = Config { hosts, origins, ..Config::default() };
        for (uri, hosts, origin, passes) in [
            ("/", &["127.0.0.1:3081"][..], None, true),
            ("/", &["[::1]"], None, true),
            ("/", &["LOCALHOST:1"], None, true),
            ("/", &["192.0.2.1"], None, true),
            ("/", &["dshd.example"], Some("https://app.example"), true),
            ("/", &["localhost:1"], Some("http://localhost:1"), true),
            ("/", &[], None, false),
            ("/", &["192.0.2.2"], None, false),
            ("/", &["localhost.other.example"], None, false),
            ("/", &["localhost", "other.example"], None, false),
            ("http://other.example/", &["localhost"], None, false),
            ("/", &["localhost:1"], Some("http://localhost:2"), false),
            ("/", &["localhost"], Some("http://app.example"), false),
            ("/", &["localhost"], Some("null"), false),
        ] {
            let headers = hosts.iter().map(|host| ("host", *host)).chain(origin.map(|it| ("origin", it)));
            let request = headers.fold(http::Request::post(uri), |it, (name, value)| it.header(name, value));
            let head = request.body(()).unwrap().into_parts().0;
            let outcome = check_site(&config, &head, [192, 0, 2, 1].into());
            assert_eq!(outcome.is_ok(), passes, "{uri} {hosts:?} {origin:?}");
        }
    }
}
