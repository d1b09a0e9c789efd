use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize, de::IgnoredAny};
use serde_json::{Value, value::RawValue};

use crate::{Code, Context, Error, Json, Result, wire};

/// One line of the wire.
#[derive(Debug, Clone, PartialEq)]
pub enum Message {
    Request(Request),
    /// With no id, it says that a line could not be read.
    Response {
        id: Option<Id>,
        outcome: Result<Json>,
    },
    /// `$/progress`: one item of a call's stream.
    Progress {
        id: Id,
        value: Json,
    },
    /// `$/cancelRequest`. A call is orphaned when its caller went away rather than asked.
    Cancel {
        id: Id,
        orphaned: bool,
    },
    /// `$/pause` or `$/resume`: the caller is behind with a call's stream, or has caught up.
    Flow {
        id: Id,
        paused: bool,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Request {
    /// `None` for a notification.
    pub id: Option<Id>,
    pub method: String,
    pub meta: Meta,
    /// The params without `_meta`.
    pub params: Json,
}

#[wire]
#[derive(Eq, Hash, PartialOrd, Ord)]
#[serde(untagged)]
pub enum Id {
    Number(i64),
    Text(String),
}

/// A call's context, which travels in `params._meta`.
#[wire]
#[derive(Default)]
pub struct Meta {
    /// Where names are looked up. The default is the parent's scope, then the caller's own.
    pub scope: Option<String>,
    /// Ties the calls of one piece of work together. The default is the parent's.
    pub trace: Option<String>,
    /// The id of the request that the sender is answering with this call.
    pub parent: Option<Id>,
    /// The calling entry, stamped by the daemon. Absent when a client of the socket calls.
    pub caller: Option<String>,
    /// Stamped by the daemon. While it stays the same, so do the scope's data, its contributions and who provides its services.
    pub revision: Option<u64>,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    jsonrpc: Option<IgnoredAny>,
    id: Option<Id>,
    method: Option<String>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(default, deserialize_with = "even_if_null")]
    result: Option<Json>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Control {
    id: Id,
    #[serde(default)]
    value: Json,
    #[serde(default)]
    orphaned: bool,
}

impl Message {
    pub fn decode(line: &[u8]) -> Result<Self> {
        let invalid = |why: &dyn std::fmt::Display| {
            Error::new(Code::INVALID_REQUEST, format!("not a JSON-RPC message: {why}"))
        };
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        if line.trim_ascii_start().starts_with(b"[") {
            return Err(invalid(&"batches are not supported; send one object a line"));
        }
        let envelope: Envelope = serde_json::from_slice(line).map_err(|error| {
            if error.is_data() {
                invalid(&error)
            } else {
                Error::new(Code::PARSE, format!("not JSON: {error}"))
            }
        })?;
        let params = envelope.params;
        let control = || {
            serde_json::from_str::<Control>(params.map_or("{}", RawValue::get))
                .map_err(|error| invalid(&error))
        };
        match envelope {
            Envelope { method: Some(method), id, .. } => match method.as_str() {
                "$/progress" => control().map(|c| Self::Progress { id: c.id, value: c.value }),
                "$/cancelRequest" => control().map(|c| Self::Cancel { id: c.id, orphaned: c.orphaned }),
                "$/pause" => control().map(|c| Self::Flow { id: c.id, paused: true }),
                "$/resume" => control().map(|c| Self::Flow { id: c.id, paused: false }),
                _ => {
                    let (meta, params) = split_meta(params).map_err(|error| invalid(&error))?;
                    Ok(Self::Request(Request { id, method, meta, params }))
                }
            },
            Envelope { id, error: Some(error), .. } => {
                Ok(Self::Response { id, outcome: Err(any_error(error)) })
            }
            Envelope { id, result: Some(result), .. } => Ok(Self::Response { id, outcome: Ok(result) }),
            // JavaScript leaves a result of `undefined` out.
            Envelope { jsonrpc: Some(_), id: id @ Some(_), params: None, .. } => {
                Ok(Self::Response { id, outcome: Ok(Json::null()) })
            }
            _ => Err(invalid(&"it has no `method`, `result` or `error`")),
        }
    }

    /// The line, with its line feed.
    pub fn encode(&self) -> String {
        let mut line = Line(Vec::with_capacity(512));
        line.text(r#"{"jsonrpc":"2.0""#);
        match self {
            Self::Request(Request { id, method, meta, params }) => {
                if let Some(id) = id {
                    line.member("id", id);
                }
                line.member("method", method).params(meta, params)
            }
            Self::Response { id, outcome: Ok(result) } => line.member("id", id).member("result", result),
            Self::Response { id, outcome: Err(error) } => line.member("id", id).member("error", error),
            Self::Progress { id, value } => line
                .text(r#","method":"$/progress","params":{"id":"#)
                .value(id)
                .member("value", value)
                .text("}"),
            Self::Cancel { id, orphaned } => {
                line.text(r#","method":"$/cancelRequest","params":{"id":"#);
                line.value(id).member("orphaned", orphaned).text("}")
            }
            Self::Flow { id, paused } => {
                line.member("method", &if *paused { "$/pause" } else { "$/resume" });
                line.text(r#","params":{"id":"#).value(id).text("}")
            }
        };
        line.finish()
    }
}

/// A message as it is written, in one buffer.
struct Line(Vec<u8>);

impl Line {
    fn text(&mut self, text: &str) -> &mut Self {
        self.0.extend_from_slice(text.as_bytes());
        self
    }

    fn value(&mut self, value: &impl Serialize) -> &mut Self {
        serde_json::to_writer(&mut self.0, value).expect("the value has a JSON form");
        self
    }

    fn member(&mut self, name: &str, value: &impl Serialize) -> &mut Self {
        self.text(",\"").text(name).text("\":").value(value)
    }

    /// Params that are not an object have no place for `_meta`, and go without.
    fn params(&mut self, meta: &Meta, params: &Json) -> &mut Self {
        match params.text().strip_prefix('{').filter(|_| *meta != Meta::default()) {
            Some(rest) => {
                let comma = if rest.trim_start().starts_with('}') { "" } else { "," };
                self.text(r#","params":{"_meta":"#).value(meta).text(comma).text(rest)
            }
            None => self.member("params", params),
        }
    }

    fn finish(self) -> String {
        let line = String::from_utf8(self.0).expect("JSON is UTF-8");
        // Raw JSON may come from a pretty-printed file. A line feed can only be white space in it.
        (if line.contains('\n') { line.replace('\n', " ") } else { line }) + "}\n"
    }
}

fn even_if_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Json>, D::Error> {
    Json::deserialize(deserializer).map(Some)
}

/// A malformed error still has to end its call.
fn any_error(error: Value) -> Error {
    Error::deserialize(&error).unwrap_or_else(|_| match error.get("message").unwrap_or(&error) {
        Value::String(message) => Error::failed(message),
        other => Error::failed(other),
    })
}

/// An object whose keys cannot be read is refused, or it would carry a `_meta` of its own past the daemon.
fn split_meta(params: Option<&RawValue>) -> Result<(Meta, Json)> {
    let Some(object) = params.filter(|params| params.get().starts_with('{')) else {
        return Ok((Meta::default(), params.map_or_else(Json::empty, Json::from)));
    };
    let mut fields: IndexMap<String, &RawValue> = serde_json::from_str(object.get()).context("its params")?;
    match fields.shift_remove("_meta") {
        Some(meta) => {
            let meta: Option<Meta> = serde_json::from_str(meta.get()).context("`_meta`")?;
            Ok((meta.unwrap_or_default(), Json::of(&fields)))
        }
        None => Ok((Meta::default(), object.into())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(line: &str, expected: &str) {
        let found = match Message::decode(line.as_bytes()) {
            Ok(message) => {
                let encoded = message.encode();
                assert_eq!(Message::decode(encoded.as_bytes()).unwrap().encode(), encoded);
                encoded.trim_end().replace(r#""jsonrpc":"2.0","#, "")
            }
            Err(error) => error.code.0.to_string(),
        };
        assert_eq!(found, expected, "for {line}");
    }

    #[test]
    fn payloads_pass_through_byte_for_byte() {
        check(
            r#"{"id":"a","method":"x.y","params":{"n":1.10, "_meta":{"scope":"s","new":1},"big":123456789012345678901234}}"#,
            r#"{"id":"a","method":"x.y","params":{"_meta":{"scope":"s"},"n":1.10,"big":123456789012345678901234}}"#,
        );
        check(r#"{"method":"x.y","params":[1, 2]}"#, r#"{"method":"x.y","params":[1, 2]}"#);
        check(
            r#"{"method":"x","params":{"_meta":{"trace":"t"}}}"#,
            r#"{"method":"x","params":{"_meta":{"trace":"t"}}}"#,
        );
        check("{\"id\":1,\"method\":\"x.y\"}\r\n", r#"{"id":1,"method":"x.y","params":{}}"#);
    }

    #[test]
    fn a_loosely_written_reply_still_ends_its_call() {
        check(r#"{"id":1,"result":null}"#, r#"{"id":1,"result":null}"#);
        check(r#"{"jsonrpc":"2.0","id":1}"#, r#"{"id":1,"result":null}"#);
        check("\u{feff}{\"id\":1,\"result\":2}", r#"{"id":1,"result":2}"#);
        check(r#"{"id":1,"result":2,"error":null}"#, r#"{"id":1,"result":2}"#);
        check(r#"{"id":1,"error":"no"}"#, r#"{"id":1,"error":{"code":-32000,"message":"no"}}"#);
        check(r#"{"id":1,"error":{"message":"no"}}"#, r#"{"id":1,"error":{"code":-32000,"message":"no"}}"#);
    }

    #[test]
    fn other_lines_are_refused() {
        check("Listening on stdio", "-32700");
        check(r#"{"id":1,"name":"a debug print"}"#, "-32600");
        check(r#"[{"id":1,"method":"x.y"}]"#, "-32600");
        check(r#"{"method":"$/progress"}"#, "-32600");
        check(r#"{"method":"x.y","params":{"\ud800":1,"_meta":{"caller":"forged"}}}"#, "-32600");
    }

    #[test]
    fn nesting_counts_brackets_outside_strings_only() {
        let json: Json = serde_json::from_str(r#"[{"a":"[[\"[[\\"},[]]"#).unwrap();
        assert!(json.is_deeper_than(1) && !json.is_deeper_than(2));
    }
}
