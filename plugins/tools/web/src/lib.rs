//! The `web_fetch` and `web_search` tools. Their requests leave from the daemon's machine, also in a
//! remote world, and only while the sandbox's network is on.

mod address;
mod fetch;
mod markdown;
mod search;
mod searchers;

use std::time::Duration;

use dshd_model_http::Clients;
use dshd_sdk::{
    Code, Cx, Declare, Error, Plugin, Result,
    api::{log::Permission, sandbox::GetPolicy, tools::TIMED_OUT},
    kernel::Initialize,
    wire,
};
use reqwest::Response;

pub struct Web {
    /// The entry's.
    id: String,
    config: Config,
    clients: Clients,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// Hosts that `web_fetch` may reach though they are private, with `*` and `?`.
    #[schemars(extend("x-restriction" = "allows"))]
    allow_private: Vec<String>,
    /// A larger response is refused.
    max_bytes: usize,
    max_redirects: usize,
    /// A page whose elements nest deeper is given as plain text.
    max_depth: usize,
    /// For one page, or one query.
    timeout_ms: u64,
    /// The search provider. Left out, the first that is set up.
    searcher: Option<String>,
    /// The root of a SearXNG server. Left out, the session's `SEARXNG_URL`.
    searxng_url: Option<String>,
    /// In one call of `web_search`.
    max_queries: usize,
    /// For each query.
    max_hits: usize,
    max_snippet_chars: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            allow_private: Vec::new(),
            max_bytes: 5_000_000,
            max_redirects: 5,
            max_depth: 200,
            timeout_ms: 30_000,
            searcher: None,
            searxng_url: None,
            max_queries: 4,
            max_hits: 8,
            max_snippet_chars: 500,
        }
    }
}

impl Plugin for Web {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().lazy();
        declare.inject(&["sandbox"]).optional(&["llm"]);
        declare.add(Self::web_fetch).add(Self::web_search).add(searchers::declare);
    }

    async fn initialize(config: Config, init: Initialize) -> Result<Self> {
        Ok(Self { id: init.id, config, clients: Clients::default() })
    }
}

impl Web {
    async fn in_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let limit = self.config.timeout_ms;
        let late = |_| Error::new(TIMED_OUT, format!("there was no whole answer within {limit} ms"));
        tokio::time::timeout(Duration::from_millis(limit), work).await.map_err(late)?
    }

    async fn body(&self, mut response: Response) -> Result<Vec<u8>> {
        let (limit, mut body) = (self.config.max_bytes, Vec::new());
        let announced = response.content_length().unwrap_or(0);
        while announced <= limit as u64 && body.len() <= limit {
            match response.chunk().await.map_err(reqwest::Error::without_url)? {
                Some(chunk) => body.extend_from_slice(&chunk),
                None => return Ok(body),
            }
        }
        let message = format!("it is larger than {limit} bytes, the `max_bytes` of `tool-web`");
        Err(Error::new(Code::LIMIT, message))
    }
}

/// Gives the only hosts that may be reached, if the policy has such a list.
async fn require_network(cx: &Cx) -> Result<Option<Vec<String>>> {
    let policy = cx.call(GetPolicy {}).await?;
    if policy.permission == Permission::Full {
        return Ok(None);
    }
    if policy.network {
        return Ok(policy.hosts(&[]));
    }
    Err(Error::new(Code::FORBIDDEN, "the network is off: `network` is false in the config of `sandbox`"))
}

/// On one line, and cut to `chars`.
fn brief(text: &str, chars: usize) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    line.char_indices().nth(chars).map_or_else(|| line.clone(), |(end, _)| format!("{}…", &line[..end]))
}
