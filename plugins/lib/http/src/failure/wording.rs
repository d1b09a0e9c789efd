//! From an error's status and words to its code, its cause and the figures that it names.

use dshd_sdk::{
    Code,
    api::llm::{Cause, Hints, NO_MODEL, OVERFLOW, REFUSED, TRANSIENT, UNAUTHORIZED},
};

use super::phrases;

/// What follows this many characters is mostly a copy of the request, whose words say nothing of the cause.
const READ_CHARS: usize = 2000;

/// A smaller figure is not a window.
const LEAST_WINDOW: u64 = 256;

/// The limit of output tokens to suggest for an overflow that has no figures.
const MODEST_OUTPUT: u64 = 4096;

/// With more images than this, Anthropic takes only smaller ones.
const MANY_IMAGES: u64 = 20;

/// An error's text, in the form of `phrases`.
pub struct Words(String);

impl Words {
    pub fn new(text: &str) -> Self {
        let kept: String = text.chars().take(READ_CHARS).filter(|c| !"`'\"\\".contains(*c)).collect();
        // An MCP tool may be named `get_rate_limit`, which says nothing of the cause.
        let kept =
            kept.split_whitespace().filter(|word| !word.contains("mcp__")).collect::<Vec<_>>().join(" ");
        Self(kept.to_lowercase().replace('_', " ").split_whitespace().collect::<Vec<_>>().join(" "))
    }

    /// The order matters: servers word one cause like another, and give it the status of a third.
    pub fn classify(&self, status: Option<u16>) -> (Code, Hints) {
        // Such a refusal quotes the names of a tool and its arguments, which may be any words.
        if matches!(status, Some(400 | 422)) && self.says(phrases::INVALID_SCHEMA) {
            return (
                REFUSED,
                Hints { tool_index: self.figure(phrases::TOOL_INDEXES), ..because(Cause::Schema) },
            );
        }
        if let Some(found) = self.of_account(status) {
            return found;
        }
        let plain = |code| (code, Hints::default());
        match status {
            _ if status == Some(451) || self.says(phrases::FILTER) => (REFUSED, because(Cause::Filter)),
            Some(401) => plain(UNAUTHORIZED),
            Some(403) if !self.says(phrases::OVERFLOW) => plain(UNAUTHORIZED),
            Some(408 | 409 | 498) => plain(TRANSIENT),
            _ if let Some(found) = self.of_size(status) => found,
            _ if self.says(phrases::MODEL) => plain(NO_MODEL),
            Some(404) if self.0.contains("model") => plain(NO_MODEL),
            // A chat template's refusal comes as a 500. The other 5xx are never about the request.
            _ if let Some(hints) = self.of_shape().filter(|_| status <= Some(500)) => (REFUSED, hints),
            Some(501 | 505) => plain(REFUSED),
            Some(500..) => (TRANSIENT, Hints { retry_after_ms: self.wait_ms(), ..Hints::default() }),
            _ if self.says(phrases::KEY) => plain(UNAUTHORIZED),
            None if self.says(phrases::PASSING) => plain(TRANSIENT),
            _ if self.says(phrases::PARAMETER) && !self.says(phrases::IN_HISTORY) => {
                (REFUSED, because(Cause::Parameter))
            }
            Some(400 | 422) => (REFUSED, because(Cause::Unexplained)),
            _ => plain(REFUSED),
        }
    }

    pub fn mentions_images(&self) -> bool {
        self.says(phrases::IMAGES) && !self.says(phrases::INVALID_SCHEMA)
    }

    /// An empty balance, and the limits of a plan.
    fn of_account(&self, status: Option<u16>) -> Option<(Code, Hints)> {
        let has_no_quota = self.says(phrases::QUOTA_OF_CREDIT);
        if status == Some(402)
            || self.says(phrases::BALANCE)
            || (has_no_quota && !self.says(phrases::QUOTA_OF_RATE))
        {
            let max_tokens = self.figure(&["can only afford #"]).map(|tokens| tokens / 2);
            return Some((UNAUTHORIZED, Hints { max_tokens, ..because(Cause::Balance) }));
        }
        if status != Some(429) && !has_no_quota && !self.says(phrases::RATE) {
            return None;
        }
        if let (Some(limit), Some(requested)) = (self.figure(&["limit #"]), self.figure(&["requested #"]))
            && requested > limit
            && limit > 0
            && self.0.contains("tokens per min")
        {
            let (tokens_per_minute, max_tokens) = (Some(limit), Some(limit / 4));
            return Some((OVERFLOW, Hints { tokens_per_minute, max_tokens, ..because(Cause::Allowance) }));
        }
        // Gemini names a wait of seconds also when the day's quota is gone.
        if self.0.contains("perday") {
            return Some((TRANSIENT, because(Cause::Quota)));
        }
        let cause = if self.says(phrases::LONG_QUOTA) { Cause::Quota } else { Cause::RateLimit };
        Some((TRANSIENT, Hints { retry_after_ms: self.wait_ms(), ..because(cause) }))
    }

    /// Too many tokens, images or bytes.
    fn of_size(&self, status: Option<u16>) -> Option<(Code, Hints)> {
        let limit = self
            .figure(phrases::OUTPUT_LIMITS)
            .or_else(|| self.figure(&["to # (exclusive)"])?.checked_sub(1));
        let is_overflow = self.says(phrases::OVERFLOW);
        if self.says(phrases::OUTPUT_FIELDS)
            && (limit.is_some() || (!is_overflow && self.says(phrases::TOO_HIGH)))
        {
            return Some((REFUSED, Hints { max_tokens: limit, ..because(Cause::OutputLimit) }));
        }
        if is_overflow {
            return Some((OVERFLOW, self.overflow()));
        }
        if self.says(phrases::IMAGE_COUNT) {
            let max_images =
                self.figure(phrases::IMAGE_LIMITS).or(self.0.contains("many-image").then_some(MANY_IMAGES));
            // With none allowed, the model takes only text.
            let hints = Hints { max_images, ..because(Cause::ImageCount) };
            return Some((REFUSED, if max_images == Some(0) { Hints::default() } else { hints }));
        }
        if self.says(phrases::BAD_IMAGE) {
            return Some((REFUSED, because(Cause::BadImage)));
        }
        let is_bytes = status == Some(413)
            || (self.says(phrases::BYTES) && self.figure(phrases::TOOL_INDEXES).is_none());
        is_bytes.then(|| (OVERFLOW, because(Cause::Bytes)))
    }

    fn overflow(&self) -> Hints {
        let context_window = self.figure(phrases::WINDOWS).filter(|window| *window >= LEAST_WINDOW);
        let from_total = || self.figure(phrases::TOTALS)?.checked_sub(self.figure(phrases::OUTPUTS)?);
        let input = self.figure(phrases::INPUTS).or_else(from_total);
        let mut hints = Hints { context_window, ..Hints::default() };
        match (context_window, input) {
            _ if !self.says(phrases::COUNTS_OUTPUT) => {}
            (Some(window), Some(input)) => {
                let room = window.saturating_sub(input);
                // Half, so that the next steps fit too.
                hints.max_tokens = Some(room / 2).filter(|tokens| *tokens > 0);
                // A prompt that leaves less than a fifth of the window is itself too long.
                hints.cause = (room >= window / 5).then_some(Cause::OutputLimit);
            }
            (window, _) => {
                hints.max_tokens = Some(window.map_or(MODEST_OUTPUT, |it| MODEST_OUTPUT.min(it / 4)))
            }
        }
        hints
    }

    /// A tool, an image or a history in a form that the server does not take.
    fn of_shape(&self) -> Option<Hints> {
        let tool_index = self.figure(phrases::TOOL_INDEXES);
        if tool_index.is_none() && self.0.contains("image") && self.says(phrases::FLAWS) {
            return Some(because(Cause::BadImage));
        }
        if tool_index.is_some() || self.says(phrases::SCHEMA) {
            return Some(Hints { tool_index, ..because(Cause::Schema) });
        }
        let causes = [(phrases::ROLES, Cause::Roles), (phrases::REASONING, Cause::Reasoning)];
        causes.into_iter().find(|(phrases, _)| self.says(phrases)).map(|(_, cause)| because(cause))
    }

    fn says(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.0.contains(phrase))
    }

    /// The number in the first pattern that fits.
    fn figure(&self, patterns: &[&str]) -> Option<u64> {
        patterns.iter().find_map(|pattern| {
            let (before, after) = pattern.split_once('#')?;
            self.0.match_indices(before).find_map(|(at, _)| {
                let (number, rest) = leading_number(&self.0[at + before.len()..])?;
                rest.starts_with(after).then_some(number)
            })
        })
    }

    /// A wait such as `try again in 1m4.5s` or `retry after 20 seconds`.
    fn wait_ms(&self) -> Option<u64> {
        phrases::WAITS.iter().find_map(|phrase| {
            let (mut rest, mut total) = (self.0.split_once(phrase)?.1, None);
            while let Some((ms, after)) = leading_duration(rest) {
                (rest, total) = (after, Some(total.unwrap_or(0.0) + ms));
            }
            total.map(|ms: f64| ms.ceil() as u64)
        })
    }
}

fn because(cause: Cause) -> Hints {
    Hints { cause: Some(cause), ..Hints::default() }
}

/// Such as `131072` or `131,072`, and what follows it.
fn leading_number(text: &str) -> Option<(u64, &str)> {
    let digits = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count();
    let mut end = Some(digits(text)).filter(|end| *end > 0)?;
    while text[end..].strip_prefix(',').is_some_and(|rest| digits(rest) == 3) {
        end += ",000".len();
    }
    Some((text[..end].replace(',', "").parse().ok()?, &text[end..]))
}

/// In milliseconds, and what follows it.
fn leading_duration(text: &str) -> Option<(f64, &str)> {
    let (number, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.')?);
    let rest = rest.trim_start();
    let (unit, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(rest.len()));
    let unit_ms = match unit {
        "ms" | "milliseconds" => 1.0,
        "s" | "sec" | "second" | "seconds" => 1e3,
        "m" | "min" | "minute" | "minutes" => 60e3,
        "h" | "hour" | "hours" => 3600e3,
        _ => return None,
    };
    Some((number.parse::<f64>().ok()? * unit_ms, rest))
}
