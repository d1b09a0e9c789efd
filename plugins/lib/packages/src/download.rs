//! One file from the web.

use std::{env, thread};

use dshd_model_http::{client_builder, innermost_cause, proxied};
use dshd_sdk::{Code, Error, Result, api::llm::Endpoint};
use reqwest::Url;

use crate::source::is_local_host;

const MAX_BYTES: usize = 256 << 20;
const MAX_REDIRECTS: usize = 10;
const PATIENCE_MS: u64 = 60_000;

pub fn get(url: &str) -> Result<Vec<u8>> {
    let url = Url::parse(url)?;
    // The caller's thread may have a runtime already.
    let get =
        move || tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(follow(url));
    thread::spawn(get).join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

async fn follow(mut url: Url) -> Result<Vec<u8>> {
    let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        name.into_string().ok().zip(value.into_string().ok())
    };
    let env = env::vars_os().filter_map(text).collect();
    let failed = |error: reqwest::Error| Error::failed(innermost_cause(&error.without_url()));
    for _ in 0..MAX_REDIRECTS {
        let endpoint = proxied(url.as_str(), &env, Endpoint { idle_ms: PATIENCE_MS, ..Endpoint::default() });
        let client = client_builder(&url, &endpoint, PATIENCE_MS)?.build().map_err(failed)?;
        let mut response = client.get(url.clone()).send().await.map_err(failed)?;
        let location = response.headers().get("location").filter(|_| response.status().is_redirection());
        if let Some(location) = location {
            let next = url.join(location.to_str()?)?;
            if next.origin() != url.origin() && (next.scheme() != "https" || is_local_host(&next)) {
                return Err(Error::failed("it redirects to plain HTTP or to this machine"));
            }
            url = next;
            continue;
        }
        if !response.status().is_success() {
            return Err(Error::failed(format!("the server answered {}", response.status())));
        }
        let (mut bytes, stated) = (Vec::new(), response.content_length().unwrap_or(0));
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > MAX_BYTES || stated > MAX_BYTES as u64 {
                return Err(Error::new(Code::LIMIT, format!("it is larger than {} MiB", MAX_BYTES >> 20)));
            }
        }
        return Ok(bytes);
    }
    Err(Error::failed("it redirects too often"))
}
