//! The `searchers` point, of the providers that `web_search` can use.

use dshd_protocol::{contracts, wire};

contracts! {
    point(WebQuery) "searchers": Searcher => Vec<WebHit>;
}

/// A search provider. Its handler is called in the session's scope. It fails with `UNAVAILABLE` if
/// it is not set up, saying how to do that, and the next provider is tried.
#[wire(public)]
#[derive(Default)]
pub struct Searcher {}

#[wire(public)]
pub struct WebQuery {
    pub query: String,
    /// Further hits are dropped.
    pub limit: usize,
}

#[wire(public)]
pub struct WebHit {
    pub title: String,
    pub url: String,
    pub snippet: Option<String>,
    /// When the page was published, in the provider's words.
    pub date: Option<String>,
}
