//! Finds a server's own words in the body of an error, also inside the wrappers of gateways.

use serde_json::{Deserializer, Value};

use super::wording::Words;

/// How many wrappers are taken off.
const DEPTH: u32 = 4;

#[derive(Default)]
pub struct ErrorBody {
    /// For the user: what the innermost server said.
    pub message: String,
    /// The types, codes and details of every layer, as text.
    notes: String,
    /// The HTTP status that the innermost layer names.
    status: Option<u16>,
    is_wrapped: bool,
}

impl ErrorBody {
    pub fn of(body: &Value) -> Self {
        Self::within(body, DEPTH)
    }

    pub fn words(&self) -> Words {
        Words::new(&format!("{} {}", self.notes, self.message))
    }

    /// A gateway's own 5xx says less than the status of the server behind it.
    pub fn status(&self, http: Option<u16>) -> Option<u16> {
        match http {
            Some(500..) if self.is_wrapped => self.status.or(http),
            _ => http.or(self.status),
        }
    }

    fn within(body: &Value, depth: u32) -> Self {
        let body = body.get(0).unwrap_or(body);
        if let Some(status) = base_resp_status(body) {
            let (said, code) = (&body["base_resp"]["status_msg"], &body["base_resp"]["status_code"]);
            let message = format!("{} (code {code})", said.as_str().unwrap_or("an error"));
            return Self { message, status: Some(status), ..Self::default() };
        }
        let error = body.get("error").filter(|error| !error.is_null()).unwrap_or(body);
        let fields = [&error["message"], &body["message"], &body["detail"], error];
        let said =
            fields.into_iter().find_map(|field| field.as_str().map(str::to_owned).or_else(|| faults(field)));
        let outer = Self {
            message: said.unwrap_or_else(|| error.to_string()),
            notes: notes(error),
            status: ["code", "http_code", "status"].iter().find_map(|field| http_status(&error[field])),
            is_wrapped: false,
        };
        let inner = match &error["metadata"]["raw"] {
            _ if depth == 0 => None,
            Value::Null => embedded(&outer.message),
            raw => {
                let provider = error["metadata"]["provider_name"].as_str().unwrap_or(&outer.message);
                Some((format!("{provider}: "), raw.clone()))
            }
        };
        let Some((prefix, inner)) = inner else { return outer };
        let inner = Self::within(&inner, depth - 1);
        Self {
            message: prefix + &inner.message,
            notes: format!("{} {}", outer.notes, inner.notes),
            status: inner.status.or(outer.status),
            is_wrapped: inner.status.is_some(),
        }
    }
}

/// The HTTP status that means the same as MiniMax's code. `None` if the body reports no failure.
pub fn base_resp_status(body: &Value) -> Option<u16> {
    Some(match body["base_resp"]["status_code"].as_u64()? {
        0 => return None,
        1004 | 2049 => 401,
        1008 => 402,
        1002 | 1039 | 1041 | 2045 | 2056 => 429,
        1026 | 1027 => 451,
        1000 | 1001 | 1013 | 1024 | 1033 => 500,
        _ => 400,
    })
}

fn http_status(code: &Value) -> Option<u16> {
    let code = code.as_u64().or_else(|| code.as_str()?.parse().ok())?;
    u16::try_from(code).ok().filter(|code| (400..600).contains(code))
}

/// An error that stands as JSON inside a message, with the text before it.
fn embedded(message: &str) -> Option<(String, Value)> {
    let (before, json) = message.split_at(message.find('{')?);
    let inner = Deserializer::from_str(json).into_iter::<Value>().next()?.ok()?;
    let is_error = ["error", "message", "detail", "base_resp"].iter().any(|field| !inner[field].is_null());
    is_error.then(|| (before.trim_end_matches('[').to_owned(), inner))
}

/// A validator's list of faults, without the parts of the request that it repeats.
fn faults(field: &Value) -> Option<String> {
    let fault = |fault: &Value| {
        let path = fault["loc"].as_array()?.iter().map(|part| part.to_string().replace('"', ""));
        Some(format!("{}: {}", path.collect::<Vec<_>>().join("."), fault["msg"].as_str()?))
    };
    let all: Vec<_> = field.get("detail").unwrap_or(field).as_array()?.iter().filter_map(fault).collect();
    (!all.is_empty()).then(|| all.join("; "))
}

/// The fields beside the message, in words that `wording` knows.
fn notes(error: &Value) -> String {
    let kinds = ["type", "code", "status"].into_iter().filter_map(|field| error[field].as_str());
    let mut notes: Vec<String> = kinds.map(str::to_owned).collect();
    notes.extend(error["n_ctx"].as_u64().map(|window| format!("n_ctx: {window}")));
    for detail in error["details"].as_array().into_iter().flatten() {
        notes.extend(detail["retryDelay"].as_str().map(|delay| format!("retry in {delay}")));
        let violations = detail["violations"].as_array().into_iter().flatten();
        notes.extend(violations.filter_map(|violation| violation["quotaId"].as_str().map(str::to_owned)));
    }
    notes.join(" ")
}
