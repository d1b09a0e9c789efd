//! Finding the servers in a file.

use dshd_sdk::{Error, Result, api::jsonc};
use serde_json::{Map, Value};

use crate::plain;

/// The servers of a file, by name: its `mcpServers`, VS Code's `servers`, or else the file's own keys.
pub fn servers_in(text: &str) -> Result<Map<String, Value>> {
    // With this after it, a file that has only spaces and comments is an empty object.
    if jsonc::parse::<Map<String, Value>>(&format!("{text}\n{{}}")).is_ok() {
        return Ok(Map::new());
    }
    let mut file: Map<String, Value> = jsonc::parse(text)?;
    let is_list = |key: &String| matches!(&*plain(key), "mcpservers" | "servers");
    if !file.keys().any(is_list) {
        file.retain(|key, value| value.is_object() || !(is_comment(key) || key == "inputs"));
        return Ok(file);
    }
    let mut servers = Map::new();
    for (key, value) in file {
        match value {
            Value::Object(listed) if is_list(&key) => servers.extend(listed),
            Value::Null => {}
            _ if is_list(&key) => {
                return Err(Error::invalid(format!("`{key}` must be an object of servers by name")));
            }
            // A server in the wrong place does not run, and reading it says so.
            _ if value.get("command").or(value.get("url")).is_some() => {
                _ = servers.entry(key).or_insert(Value::Null)
            }
            _ => {}
        }
    }
    servers.retain(|key, value| value.is_object() || !is_comment(key));
    Ok(servers)
}

/// JSON has no comments, so people write them as keys.
pub(crate) fn is_comment(key: &str) -> bool {
    key.starts_with(['$', '_', '/', '#'])
        || matches!(&*plain(key), "comment" | "description" | "note" | "notes")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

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
