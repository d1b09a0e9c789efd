//! Who may ask. The token is in each URL and never in a cookie, because a browser sends its cookies
//! to every port of a host, and so to any server that the model starts.

use std::{
    fs,
    path::Path,
    sync::{Mutex, PoisonError},
};

use axum::{
    extract::{Query, Request},
    http::{StatusCode, header, uri::Authority},
    response::{IntoResponse, Redirect, Response},
};
use dshd_sdk::{Error, Result, wire};

const LOOPBACK: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

pub struct Access {
    pub token: String,
    hosts: Vec<String>,
    /// Can be exchanged for the token, once.
    ticket: Mutex<Option<String>>,
}

#[wire]
#[derive(Default)]
struct Credentials {
    token: Option<String>,
    ticket: Option<String>,
}

impl Access {
    /// Takes the token from its file, or makes one.
    pub fn new(file: &Path, hosts: Vec<String>) -> Result<Self> {
        let token =
            match fs::read_to_string(file).ok().and_then(|text| blake3::Hash::from_hex(text.trim()).ok()) {
                Some(token) => token.to_string(),
                None => secret().and_then(|token| crate::store(file, &token).map(|()| token))?,
            };
        Ok(Self { token, hosts, ticket: Mutex::default() })
    }

    pub fn new_ticket(&self) -> Result<String> {
        Ok(self.ticket.lock().unwrap_or_else(PoisonError::into_inner).insert(secret()?).clone())
    }

    /// The answer to a request that must not reach its route.
    pub fn intercept(&self, request: &Request) -> Option<Response> {
        let header = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
        let refuse = |status, why: &'static str| Some((status, why).into_response());

        // Any port will do, since a tunnel may end at another.
        let host = header(header::HOST).unwrap_or_default();
        let mut known = LOOPBACK.into_iter().chain(self.hosts.iter().map(String::as_str));
        if !host
            .parse::<Authority>()
            .is_ok_and(|host| known.any(|name| name.eq_ignore_ascii_case(host.host())))
        {
            return refuse(
                StatusCode::FORBIDDEN,
                "This Host is not among the `hosts` of the `web` plugin.\n",
            );
        }
        if header(header::ORIGIN)
            .is_some_and(|origin| origin.split_once("://").is_none_or(|(_, at)| at != host))
        {
            return refuse(StatusCode::FORBIDDEN, "Another site may not call dshd.\n");
        }

        let Query(given) = Query::<Credentials>::try_from_uri(request.uri()).unwrap_or_default();
        let mut ticket = self.ticket.lock().unwrap_or_else(PoisonError::into_inner);
        // A script imports others by relative addresses, which keep a path and lose a query.
        let in_path = request.uri().path().strip_prefix("/assets/").and_then(|rest| rest.split('/').next());
        if is_same(in_path.or(given.token.as_deref()), &self.token) {
            None
        } else if ticket.take_if(|ticket| is_same(given.ticket.as_deref(), ticket)).is_some() {
            Some(Redirect::to(&format!("/?token={}", self.token)).into_response())
        } else {
            refuse(StatusCode::UNAUTHORIZED, "Run `dshd web`, and open the address that it prints.\n")
        }
    }
}

/// Digests are compared in constant time.
fn is_same(given: Option<&str>, secret: &str) -> bool {
    given.is_some_and(|given| blake3::hash(given.as_bytes()) == blake3::hash(secret.as_bytes()))
}

fn secret() -> Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(Error::failed)?;
    Ok(blake3::Hash::from_bytes(bytes).to_string())
}
