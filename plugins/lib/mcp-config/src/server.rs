//! One server in the JSON of other programs. Each of its keys is honoured, or named as left out.

use std::fmt;

use dshd_sdk::{Context, Error, Result, wire::serde::de::DeserializeOwned};
use serde_json::Value;

use crate::{Launch, OAuth, Transport, file::is_comment, plain};

/// Claude Code ignores a shorter `timeout`, which other programs take for seconds.
const SHORTEST_TIMEOUT_MS: u64 = 1000;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Described {
    pub launch: Launch,
    pub is_disabled: bool,
    pub left_out: Vec<LeftOut>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct LeftOut {
    pub key: String,
    pub why: &'static str,
}

impl fmt::Display for LeftOut {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "the key `{}`: {}", self.key, self.why)
    }
}

/// Fails if the server cannot run as it is described. Its variables are not filled in.
pub fn read_server(server: &Value) -> Result<Described> {
    let fields = server.as_object().ok_or_else(|| {
        Error::invalid("a server must be an object, inside `mcpServers` if the file has that")
    })?;
    let mut described = Described::default();
    let is_off = |(key, value): (&String, &Value)| match &*plain(key) {
        "disabled" => flag(value) == Some(true),
        "enabled" => flag(value) == Some(false),
        _ => false,
    };
    if fields.iter().any(is_off) {
        return Ok(Described { is_disabled: true, ..described });
    }
    for (key, value) in fields.iter().filter(|(key, value)| !value.is_null() && !is_comment(key)) {
        if plain(key) == "oauth" && value.is_object() {
            described.launch.oauth = Some(OAuth::read(value, &mut described.left_out)?);
            continue;
        }
        let why = read_key(&mut described.launch, &plain(key), value).context(format_args!("`{key}`"))?;
        described.left_out.extend(why.map(|why| LeftOut { key: key.clone(), why }));
    }
    if described.launch.command.is_some() == described.launch.url.is_some() {
        return Err(Error::invalid("it needs a `command` or a `url`, and not both"));
    }
    Ok(described)
}

/// Answers with why the key is left out, if it is.
fn read_key(launch: &mut Launch, key: &str, value: &Value) -> Result<Option<&'static str>> {
    let switch = || flag(value).ok_or_else(|| Error::invalid("it must be true or false"));
    match key {
        "command" => launch.command = texts(value)?,
        "args" => launch.args = texts(value)?,
        "env" => launch.env = texts(value)?,
        "cwd" => launch.cwd = texts(value)?,
        "url" | "serverurl" | "httpurl" => launch.url = texts(value)?,
        "headers" => launch.headers = texts(value)?,
        "headershelper" => launch.headers_command = texts(value)?,
        "type" | "transport" | "transporttype" => launch.transport = transport(&texts::<String>(value)?)?,
        "timeout" => match texts::<String>(value).ok().and_then(|text| text.parse().ok()) {
            Some(limit @ SHORTEST_TIMEOUT_MS..) => launch.call_ms = Some(limit),
            _ => return Ok(Some("it must be a number of milliseconds, and at least 1000")),
        },
        "alwaysload" => launch.always_load = Some(switch()?),
        "roots" if flag(value).is_some() => launch.roots = flag(value),
        "disabled" | "enabled" => _ = switch()?,
        "tools" if value[0].is_object() => return read_policies(launch, value),
        "tools" | "includetools" | "enabledtools" | "allowedtools" => launch.only_tools = Some(names(value)?),
        "excludetools" | "disabledtools" => launch.hidden_tools.extend(names(value)?),
        // It may hold a setting that restricts the server, so the server does not run without it.
        "envfile" => return Err(Error::invalid("it is not supported; put its variables in `env`")),
        _ if value.as_array().is_some_and(Vec::is_empty) => {}
        "autoapprove" | "alwaysallow" | "trust" => return Ok(Some("dshd's own rules say what is allowed")),
        _ => return Ok(Some("dshd has nothing like it")),
    }
    Ok(None)
}

fn transport(name: &str) -> Result<Option<Transport>> {
    match &*plain(name) {
        "stdio" | "local" | "remote" => Ok(None),
        "http" | "streamablehttp" => Ok(Some(Transport::Http)),
        "sse" => Ok(Some(Transport::Sse)),
        _ => Err(Error::invalid(format!("the transport `{name}` is not supported; use stdio, http or sse"))),
    }
}

/// Claude Code's list of a policy for each tool. A policy that is not known asks.
fn read_policies(launch: &mut Launch, policies: &Value) -> Result<Option<&'static str>> {
    let mut why = None;
    for policy in policies.as_array().into_iter().flatten() {
        let name: String = texts(&policy["name"]).context("a policy's `name`")?;
        let fields = policy.as_object().into_iter().flatten().filter(|(key, _)| *key != "name");
        for (_, word) in fields.filter(|(key, value)| !value.is_null() && !is_comment(key)) {
            match &*plain(word.as_str().unwrap_or_default()) {
                "alwaysdeny" | "blocked" => launch.hidden_tools.push(name.clone()),
                "alwaysallow" => why = Some("`always_allow` lifts none of dshd's own rules"),
                "allow" => {}
                _ => launch.ask_tools.push(name.clone()),
            }
        }
    }
    Ok(why)
}

fn flag(value: &Value) -> Option<bool> {
    value.as_bool().or_else(|| value.as_str()?.to_lowercase().parse().ok())
}

pub(crate) fn names(value: &Value) -> Result<Vec<String>> {
    value.as_str().map_or_else(|| texts(value), |name| Ok(vec![name.to_owned()]))
}

/// People write `"PORT": 8080` and `["--port", 8080]`. An error does not quote the value, which may be a secret.
fn texts<T: DeserializeOwned>(value: &Value) -> Result<T> {
    fn quoted(value: &Value) -> Value {
        match value {
            Value::Array(items) => items.iter().map(quoted).collect(),
            Value::Object(fields) => {
                let set = fields.iter().filter(|(_, value)| !value.is_null());
                set.map(|(key, value)| (key.clone(), quoted(value))).collect()
            }
            Value::Number(_) | Value::Bool(_) => value.to_string().into(),
            Value::String(_) | Value::Null => value.clone(),
        }
    }
    serde_json::from_value(quoted(value)).map_err(|error| {
        Error::invalid(format!("expected {}", error.to_string().rsplit("expected ").next().unwrap_or("text")))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_key_of_other_programs_is_honoured_or_named() {
        let policies = json!([
            {"name": "a", "permission_policy": "always_deny"},
            {"name": "b", "permission_policy": "sometimes"},
            {"name": "c", "permission_policy": "always_allow"},
        ]);
        let cases: [(Value, Value, &[&str]); 10] = [
            (json!({"type": "stdio", "autoApprove": [], "_why": "ours", "cwd": null}), json!({}), &[]),
            (
                json!({"Args": ["b", 1], "ENV": {"Port": 80}}),
                json!({"args": ["b", "1"], "env": {"Port": "80"}}),
                &[],
            ),
            (
                json!({"type": "SSE", "headersHelper": "h"}),
                json!({"transport": "sse", "headers_command": "h"}),
                &[],
            ),
            (json!({"transport": "streamable-http"}), json!({"transport": "http"}), &[]),
            (
                json!({"timeout": 5000, "alwaysLoad": true, "roots": false}),
                json!({"call_ms": 5000, "always_load": true, "roots": false}),
                &[],
            ),
            (
                json!({"timeout": 60, "autoApprove": ["a"], "dev": {}}),
                json!({}),
                &["timeout", "autoApprove", "dev"],
            ),
            (
                json!({"tools": ["a"], "disabledTools": ["b"]}),
                json!({"only_tools": ["a"], "hidden_tools": ["b"]}),
                &[],
            ),
            (json!({"includeTools": []}), json!({"only_tools": []}), &[]),
            (json!({"tools": policies}), json!({"hidden_tools": ["a"], "ask_tools": ["b"]}), &["tools"]),
            (json!({"disabled": false, "enabled": true}), json!({}), &[]),
        ];
        for (mut server, mut expected, named) in cases {
            (server["serverUrl"], expected["url"]) = (json!("u"), json!("u"));
            let Described { launch, left_out, is_disabled } = read_server(&server).unwrap();
            assert_eq!((json!(launch), is_disabled), (expected, false), "{server}");
            assert_eq!(Vec::from_iter(left_out.iter().map(|it| &it.key)), named, "{server}");
        }
    }

    #[test]
    fn a_server_that_is_turned_off_may_have_mistakes() {
        for server in [json!({"type": "ws", "Disabled": "True"}), json!({"enabled": false})] {
            assert!(read_server(&server).unwrap().is_disabled, "{server}");
        }
    }

    #[test]
    fn a_wrong_server_says_why() {
        for (server, expected) in [
            (json!({"type": "ws", "url": "a"}), "`type`: the transport `ws` is not supported"),
            (json!({}), "a `command` or a `url`"),
            (json!("npx a"), "must be an object"),
            (json!({"command": "a", "args": "one"}), "`args`: expected a sequence"),
            (json!({"command": "a", "envFile": ".env"}), "`envFile`: it is not supported"),
            (json!({"command": "a", "disabled": "yes"}), "true or false"),
            (json!({"command": "a", "excludeTools": {"b": true}}), "`excludeTools`: expected a sequence"),
        ] {
            let error = read_server(&server).unwrap_err();
            assert!(error.message.contains(expected), "{server}: {error}");
        }
    }
}
