//! The limit of output tokens. Some servers refuse a request whose input and limit together pass the window.

use dshd_sdk::api::llm::Endpoint;
use serde_json::{Map, Value};

/// The default limit. A model's own may be ten times as high, but some servers count the whole limit
/// against a rate limit or the account's credit.
pub const MAX_TOKENS: u64 = 32_000;

/// The names of the limit in the three formats.
const FIELDS: [&str; 3] = ["max_tokens", "max_completion_tokens", "max_output_tokens"];

/// About the most that an image costs.
const IMAGE_TOKENS: u64 = 3_000;

/// The part of the window that the limit may always take. Room is made before less than this is left.
const LEAST_SHARE: u64 = 8;

/// What a reply needs besides its budget for thinking.
const ANSWER_TOKENS: u64 = 1024;

/// A limit that shrinks as the input fills the window. No server's cache depends on it.
pub(crate) struct Limit {
    pub field: &'static str,
    least: u64,
    most: u64,
    window: u64,
}

/// The limit for a request whose config has none: the model's own, up to `cap`. A cap of 0 gives none.
pub(crate) fn default_for(endpoint: &Endpoint, cap: u64) -> Option<u64> {
    let is_in_body = FIELDS.iter().any(|field| endpoint.body.get(*field).is_some_and(Value::is_u64));
    endpoint.output_limit.map(|limit| limit.min(cap)).filter(|limit| *limit > 0 && !is_in_body)
}

impl Limit {
    /// Takes the limit out of a request's fields, if the window is known and `body` did not set it.
    pub fn take(fields: &mut Map<String, Value>, endpoint: &Endpoint) -> Option<Self> {
        let window = endpoint.context_window?;
        let field = FIELDS
            .into_iter()
            .find(|field| fields.contains_key(*field) && !endpoint.body.contains_key(*field))?;
        let most = fields.shift_remove(field)?.as_u64()?;
        let budget = fields.get("thinking").and_then(|thinking| thinking["budget_tokens"].as_u64());
        let least = (window / LEAST_SHARE).max(budget.unwrap_or_default().saturating_add(ANSWER_TOKENS));
        Some(Self { field, least, most, window })
    }

    /// It takes a token to be 2.5 bytes, which is less than in most text and code.
    pub fn tokens(&self, text_bytes: usize, images: usize) -> u64 {
        let input = text_bytes as u64 * 2 / 5 + images as u64 * IMAGE_TOKENS;
        self.window.saturating_sub(input).max(self.least).min(self.most)
    }
}
