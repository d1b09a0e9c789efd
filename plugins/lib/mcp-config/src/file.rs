//! Finding the servers in a file.

use dshd_sdk::{Context, Error, Result, api::jsonc};
use serde_json::{Map, Value, json};

use crate::{LeftOut, plain, server::names};

/// The servers of a file, by name: its `mcpServers`, VS Code's `servers`, or else the file's own keys.
pub fn servers_in(text: &str) -> Result<Map<String, Value>> {
    // With this after it, a file that has only spaces and comments is an empty object.
    if jsonc::parse::<Map<String, Value>>(&format!("{text}\n{{}}")).is_ok() {
        return Ok(Map::new());
    }
    let mut file: Map<String, Value> = jsonc::parse(text)?;
    if !file.keys().any(|key| is_list(key)) {
        file.retain(|key, value| value.is_object() || !(is_comment(key) || key == "inputs"));
        return Ok(file);
    }
    let (mut servers, mut off) = (Map::new(), Vec::new());
    for (key, value) in file {
        match value {
            Value::Object(listed) if is_list(&key) => servers.extend(listed),
            Value::Null => {}
            _ if is_list(&key) => {
                return Err(Error::invalid(format!("`{key}` must be an object of servers by name")));
            }
            _ if is_off_list(&key) => off.extend(names(&value).context(format_args!("`{key}`"))?),
            // A server in the wrong place does not run, and reading it says so.
            _ if is_server(&value) => _ = servers.entry(key).or_insert(Value::Null),
            _ => {}
        }
    }
    servers.retain(|key, value| value.is_object() || !is_comment(key));
    for (_, server) in servers.iter_mut().filter(|(name, _)| off.contains(name)) {
        *server = json!({"disabled": true});
    }
    Ok(servers)
}

/// The keys beside a file's list of servers that have no effect.
pub fn keys_left_out(text: &str) -> Vec<LeftOut> {
    let mut file: Map<String, Value> = jsonc::parse(text).unwrap_or_default();
    let has_list = file.keys().any(|key| is_list(key));
    file.retain(|key, value| {
        let is_empty = value.is_null() || value.as_array().is_some_and(Vec::is_empty);
        has_list && !(is_empty || is_list(key) || is_off_list(key) || is_comment(key) || is_server(value))
    });
    file.into_iter().map(|(key, _)| LeftOut { key, why: "only the servers of this file are read" }).collect()
}

fn is_list(key: &str) -> bool {
    matches!(&*plain(key), "mcpservers" | "servers")
}

fn is_off_list(key: &str) -> bool {
    matches!(&*plain(key), "disabledmcpservers" | "disabledmcpjsonservers" | "disabledservers")
}

fn is_server(value: &Value) -> bool {
    value.get("command").or(value.get("url")).is_some()
}

/// JSON has no comments, so people write them as keys.
pub(crate) fn is_comment(key: &str) -> bool {
    key.starts_with(['$', '_', '/', '#'])
        || matches!(&*plain(key), "comment" | "description" | "note" | "notes")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_read_as_people_and_editors_save_it() {
        for text in [
            "\u{feff}{\r\n\"mcpServers\": {\"s\": {\"command\": \"a//\"}}\r\n}",
            "// VS Code's\n{\"inputs\": [], \"servers\": {\"s\": {\"command\": \"a//\", /* a note */},}}",
            r#"{"MCPServers": {"_comment": "ours", "s": {"command": "a//"}}, "theme": "dark"}"#,
            r#"{"mcp_servers": {"s": {"command": "a//"}}}"#,
            r#"{"$schema": "x", "s": {"command": "a//"}}"#,
        ] {
            assert_eq!(json!(servers_in(text).unwrap()), json!({"s": {"command": "a//"}}), "{text}");
        }
        for text in ["", "\u{feff}\r\n", "// none yet", "{}", r#"{"mcpServers": null}"#] {
            assert!(servers_in(text).unwrap().is_empty(), "{text}");
        }
    }

    #[test]
    fn a_server_beside_the_list_is_named_and_does_not_run() {
        let servers = servers_in(r#"{"mcpServers": {}, "s": {"command": "a"}}"#).unwrap();
        assert!(crate::read_server(&servers["s"]).unwrap_err().message.contains("inside `mcpServers`"));
    }

    #[test]
    fn a_key_beside_the_list_switches_servers_off_or_is_named() {
        let servers = json!({"a": {"command": "a"}, "b": {"command": "b"}});
        let file =
            json!({"mcpServers": servers, "disabledMcpServers": ["b"], "env": {}, "inputs": [], "_a": 1});
        let read = servers_in(&file.to_string()).unwrap();
        assert_eq!(
            ["a", "b"].map(|name| crate::read_server(&read[name]).unwrap().is_disabled),
            [false, true]
        );
        assert_eq!(Vec::from_iter(keys_left_out(&file.to_string()).into_iter().map(|it| it.key)), ["env"]);
        assert!(keys_left_out(&servers.to_string()).is_empty());
    }

    #[test]
    fn a_wrong_file_says_where_and_why() {
        for (text, expected) in [
            ("{\n\"mcpServers\": {1}}", "key must be a string at line 2"),
            ("{\"s\":", "EOF"),
            (r#"{"mcpServers": []}"#, "`mcpServers` must be an object"),
        ] {
            let error = servers_in(text).unwrap_err();
            assert!(error.message.contains(expected), "{text}: {error}");
        }
    }
}
