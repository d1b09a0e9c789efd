//! Classifies a server's errors. Servers use different statuses and codes, so the message is read too.

mod body;
#[rustfmt::skip]
mod phrases;
#[cfg(test)]
mod vendors;
mod wording;

use dshd_sdk::{
    Code, Error,
    api::llm::{Cause, Endpoint, Hints, NO_IMAGES, NO_MODEL, REFUSED, TRANSIENT},
};
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use reqwest::{StatusCode, header::HeaderMap};
use serde_json::{Value, json};

use self::{body::ErrorBody, wording::Words};

/// The longest message, in characters.
const MESSAGE_CHARS: usize = 500;

/// Whether an event's `error` says anything. Some servers give every event an empty one.
pub fn is_error(error: Option<Value>) -> bool {
    error.is_some_and(|error| ![json!(""), json!({}), json!(false)].contains(&error))
}

/// Classifies an error that came inside a stream.
pub fn reported(body: &Value) -> Error {
    let parsed = ErrorBody::of(body);
    let (code, hints) = parsed.words().classify(parsed.status(None));
    error(code, parsed.message, &hints)
}

/// The error that an event or a body holds in `base_resp`, where MiniMax puts it with the status 200.
pub(crate) fn in_success(data: &str) -> Option<Error> {
    let body: Value = serde_json::from_str(Some(data).filter(|data| data.contains("\"base_resp\""))?).ok()?;
    body::base_resp_status(&body).map(|_| reported(&body))
}

/// The error for a status other than 2xx.
pub(crate) fn from_status(status: StatusCode, headers: &HeaderMap, url: &str, body: &[u8]) -> Error {
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).map(str::trim);
    let parsed = ErrorBody::of(&serde_json::from_slice(body).unwrap_or_else(|_| plain(body).into()));
    let words = parsed.words();
    let (code, mut hints) = words.classify(parsed.status(Some(status.as_u16())));
    let is_wrong_path =
        status == StatusCode::NOT_FOUND && (code, hints.cause) == (REFUSED, None) && !words.mentions_images();
    let message = match (header("location"), parsed.message.as_str()) {
        (Some(location), _) if status.is_redirection() => {
            format!("{url} has moved to {location}; correct the base URL")
        }
        (_, said) if is_wrong_path => {
            format!("check the base URL, which mostly ends in /v1, since {url} answered {status}. {said}")
        }
        (_, "") => format!("{url} answered {status}"),
        (_, said) if status == StatusCode::NOT_FOUND => format!("{said} (HTTP 404 from {url})"),
        (_, said) => format!("{said} (HTTP {})", status.as_u16()),
    };
    let code = match (code, header("x-should-retry")) {
        (TRANSIENT, Some("false")) => REFUSED,
        (REFUSED, Some("true")) => {
            hints = Hints::default();
            TRANSIENT
        }
        (code, _) => code,
    };
    let wait = header("retry-after-ms").and_then(|ms| ms.parse().ok());
    let wait = wait.or_else(|| milliseconds_until(header("retry-after")?)).map(|ms| f64::ceil(ms) as u64);
    hints.retry_after_ms = wait.or(hints.retry_after_ms).filter(|_| code == TRANSIENT);
    error(code, message, &hints)
}

/// The error for a 2xx whose body is not what was asked for.
pub(crate) fn unexpected(body: &[u8]) -> Error {
    // Older builds of llama.cpp send an error as a field `error` of the stream.
    match serde_json::from_slice::<Value>(body.strip_prefix(b"error:").unwrap_or(body)) {
        Ok(body) if ["error", "message", "detail"].iter().any(|field| !body[field].is_null()) => {
            reported(&body)
        }
        _ => Error::new(REFUSED, format!("check the base URL, since the server sent this: {}", plain(body))),
    }
}

/// Makes an error one short line with no API key in it.
pub(crate) fn sanitized(error: Error, endpoint: &Endpoint, has_images: bool) -> Error {
    let mut message = error.message;
    // A gateway takes its key in a header, alone or after a word such as `Bearer`.
    let in_headers = endpoint.headers.values().filter_map(|value| value.split_whitespace().next_back());
    // A key of a few letters is a dummy, and would be found inside ordinary words.
    for key in endpoint.api_key.as_deref().into_iter().chain(in_headers).filter(|key| key.len() >= 8) {
        message = message.replace(key, "[key]");
    }
    let words = message.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let mut message = words.collect::<Vec<_>>().join(" ");
    if let Some((end, _)) = message.char_indices().nth(MESSAGE_CHARS) {
        message.replace_range(end.., "…");
    }
    let error = Error { message, ..error };
    let blames_images = has_images
        && matches!(error.code, REFUSED | TRANSIENT | NO_MODEL)
        && matches!(
            Hints::of(&error).cause,
            None | Some(Cause::Unexplained | Cause::Parameter | Cause::Schema)
        )
        && Words::new(&error.message).mentions_images();
    if blames_images { Error::new(NO_IMAGES, error.message) } else { error }
}

fn error(code: Code, message: String, hints: &Hints) -> Error {
    let error = Error::new(code, message);
    if *hints == Hints::default() { error } else { error.with_data(hints) }
}

/// `Retry-After` is in seconds, or is a date.
fn milliseconds_until(retry_after: &str) -> Option<f64> {
    let until_date = || {
        let date = DateTimeParser::new().parse_timestamp(retry_after).ok()?;
        Some(date.duration_since(Timestamp::now()).as_secs_f64())
    };
    Some(retry_after.parse().ok().or_else(until_date)? * 1000.0)
}

fn plain(body: &[u8]) -> String {
    match String::from_utf8_lossy(body).trim() {
        page if page.starts_with('<') => {
            let title = page.split_once("<title>").and_then(|(_, rest)| rest.split_once("</title>"));
            title.map_or("a web page".into(), |(title, _)| format!("a web page, \"{title}\""))
        }
        text => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use dshd_sdk::api::llm::{OVERFLOW, UNAUTHORIZED};

    use super::*;

    fn http(status: u16, headers: &[(&'static str, &str)], body: Value) -> Error {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        let (status, url) = (StatusCode::from_u16(status).unwrap(), "http://host/v1/chat/completions");
        from_status(status, &headers.collect(), url, body.to_string().as_bytes())
    }

    fn saying(message: &str) -> Value {
        json!({"error": {"message": message}})
    }

    /// The user gets one short line that has `part`.
    #[track_caller]
    fn check(error: Error, code: Code, part: &str) {
        let endpoint = Endpoint { api_key: Some("test-key".into()), ..Endpoint::default() };
        let Error { code: found, message, .. } = sanitized(error, &endpoint, false);
        assert!(found == code && message.contains(part), "{found:?}: {message}");
        assert!(!message.contains(char::is_control) && message.chars().count() <= MESSAGE_CHARS + 1);
    }

    #[test]
    fn a_failed_request_is_classified_by_its_status_its_headers_and_its_words() {
        let typed = |kind: &str, message: &str| json!({"error": {"type": kind, "message": message}});
        for (status, headers, body, code, part) in [
            (401, &[][..], saying("Wrong key\ntest-key"), UNAUTHORIZED, "Wrong key [key] (HTTP 401)"),
            (402, &[], saying("Insufficient Balance"), UNAUTHORIZED, "Insufficient Balance"),
            (429, &[], typed("insufficient_quota", "Check your plan"), UNAUTHORIZED, "Check your plan"),
            (429, &[], saying("slow down"), TRANSIENT, "slow down"),
            (400, &[], saying("Model Not Exist"), NO_MODEL, "Model Not Exist"),
            (404, &[], json!({"error": "no such model"}), NO_MODEL, "/v1/chat/completions"),
            (404, &[], json!({"detail": "Not Found"}), REFUSED, "mostly ends in /v1"),
            (422, &[], json!({"detail": "bad \u{1b}[2Jfield"}), REFUSED, "bad [2Jfield"),
            (400, &[], json!([saying(&"你".repeat(5000))]), REFUSED, "你…"),
            (500, &[], saying("broken"), TRANSIENT, "broken (HTTP 500)"),
            (500, &[("x-should-retry", "false")], saying("broken"), REFUSED, "broken"),
            (400, &[("x-should-retry", "true")], saying("odd"), TRANSIENT, "odd"),
            (308, &[("location", "/v2")], json!({}), REFUSED, "has moved to /v2"),
            (400, &[], typed("exceed_context_size_error", "too much"), OVERFLOW, "too much"),
        ] {
            check(http(status, headers, body), code, part);
        }
    }

    #[test]
    fn the_name_of_a_refused_tool_says_nothing_of_the_cause() {
        for name in ["get_rate_limit", "get_credit_balance", "list_flagged", "generate_image"] {
            for message in [
                format!("Invalid schema for function '{name}': True is not of type 'array'"),
                format!("tools.3.custom.input_schema: the property {name} has no type"),
                format!("Tool mcp__site__{name} has a bad JSON schema"),
            ] {
                let error = sanitized(http(400, &[], saying(&message)), &Endpoint::default(), true);
                assert_eq!(
                    (error.code, Hints::of(&error).cause),
                    (REFUSED, Some(Cause::Schema)),
                    "{message}"
                );
            }
        }
    }

    #[test]
    fn a_200_whose_body_is_no_reply_is_classified_by_that_body() {
        for (body, code, part) in [
            (r#"{"error": {"message": "the prompt was flagged"}}"#, REFUSED, "the prompt was flagged"),
            ("error: {\"code\":503,\"message\":\"busy\"}\n\n", TRANSIENT, "busy"),
            ("<html>\n<title>Sign in</title>", REFUSED, "check the base URL"),
        ] {
            check(unexpected(body.as_bytes()), code, part);
        }
    }
}
