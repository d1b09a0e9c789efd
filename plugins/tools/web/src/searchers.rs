//! The two search providers that ship.

use dshd_model_http::proxied;
use dshd_sdk::{
    Code, Context, Cx, Declare, Error, Result,
    api::{
        llm::{Endpoint, GetEndpoint, UNAUTHORIZED},
        scope::AnyScope,
        web::{Searcher, WebHit, WebQuery},
    },
};
use reqwest::{Client, RequestBuilder, StatusCode, header::CONTENT_TYPE};
use serde::Deserialize;
use serde_json::json;
use url::Url;

use crate::{Web, brief};

/// The most that DeepSeek's API takes as `count`.
const DEEPSEEK_HITS: usize = 50;

/// Both answer in this shape.
#[derive(Deserialize)]
struct Results {
    results: Vec<Found>,
}

#[derive(Deserialize)]
struct Found {
    url: Option<String>,
    title: Option<String>,
    summary: Option<String>,
    snippet: Option<String>,
    content: Option<String>,
    #[serde(alias = "publishedDate")]
    date: Option<String>,
}

/// SearXNG is the later one, and so is preferred where both are set up.
pub fn declare(declare: &mut Declare<Web>) {
    declare.contribute("deepseek", Searcher {}, deepseek).contribute("searxng", Searcher {}, searxng);
}

/// It has the address and key of the model provider `deepseek`, so a gateway's key goes to the gateway.
async fn deepseek(web: &Web, cx: Cx, WebQuery { query, limit }: WebQuery) -> Result<Vec<WebHit>> {
    let endpoint =
        cx.call(GetEndpoint { provider: "deepseek".into() }).await.map_err(|error| match error.code {
            UNAUTHORIZED => Error { code: Code::UNAVAILABLE, ..error },
            _ => error,
        })?;
    let root = endpoint.base_url.as_deref().unwrap_or_default().trim_end_matches('/');
    let root = root.trim_end_matches("/v1").trim_end_matches("/anthropic");
    let url: Url = format!("{root}/v1/tools/search").parse()?;
    let body = json!({"query": query, "count": limit.clamp(1, DEEPSEEK_HITS)});
    let mut request = web.client(&url, &endpoint)?.post(url).header(CONTENT_TYPE, "application/json");
    if let Some(key) = &endpoint.api_key {
        request = request.bearer_auth(key);
    }
    let request = endpoint.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
    web.hits(request.body(body.to_string()), "check the key").await
}

async fn searxng(web: &Web, cx: Cx, WebQuery { query, .. }: WebQuery) -> Result<Vec<WebHit>> {
    let env = cx.scope_data::<AnyScope>().await?.env.unwrap_or_default();
    let mut root = web.config.searxng_url.iter().chain(env.get("SEARXNG_URL")).map(|root| root.trim());
    let Some(root) = root.find(|root| !root.is_empty()) else {
        let message = "set SEARXNG_URL, or `searxng_url` in the config of `tool-web`";
        return Err(Error::new(Code::UNAVAILABLE, message));
    };
    let url = format!("{}/search", root.trim_end_matches('/').trim_end_matches("/search"));
    let url =
        Url::parse_with_params(&url, [("q", query.as_str()), ("format", "json")]).ok().filter(Url::has_host);
    let url =
        url.ok_or_else(|| Error::invalid("its address must be a whole URL, such as http://localhost:8888"))?;
    let request = web.client(&url, &proxied(url.as_str(), &env, Endpoint::default()))?.get(url);
    web.hits(request, "add `json` to `search.formats` in its settings.yml").await
}

impl Web {
    fn client(&self, url: &Url, endpoint: &Endpoint) -> Result<Client> {
        let limit = self.config.timeout_ms;
        self.clients.get(url, &Endpoint { idle_ms: limit, ..endpoint.clone() }, limit)
    }

    async fn hits(&self, request: RequestBuilder, if_refused: &str) -> Result<Vec<WebHit>> {
        let response = request.send().await.map_err(reqwest::Error::without_url)?;
        let (status, body) = (response.status(), self.body(response).await?);
        if !status.is_success() {
            // The answer to a wrong key may repeat it.
            let more = match status {
                StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => if_refused.to_owned(),
                _ => brief(&String::from_utf8_lossy(&body), self.config.max_snippet_chars),
            };
            return Err(Error::failed(format!("it answered {status}: {more}")));
        }
        let Results { results } =
            serde_json::from_slice(&body).context("its answer is not a list of results")?;
        let hit = |Found { url, title, summary, snippet, content, date }| {
            let snippet = [summary, snippet, content].into_iter().flatten().find(|text| !text.is_empty());
            Some(WebHit { url: url?, title: title.unwrap_or_default(), snippet, date })
        };
        Ok(results.into_iter().filter_map(hit).collect())
    }
}
