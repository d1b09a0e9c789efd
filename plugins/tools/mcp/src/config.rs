//! The servers to connect to: from config, and from files in the usual `mcpServers` form.

use std::path::{Path, PathBuf};

use dshd_sdk::{Context, Error, Result, api::jsonc, home::expand_tilde, kernel::TREE_VARIABLE, wire};
use indexmap::IndexMap;
use serde_json::{Map, Value};

pub type Variables = IndexMap<String, String>;

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// By name.
    pub servers: IndexMap<String, Launch>,
    /// JSON files with an `mcpServers` object. A name in `servers` or in a later file wins.
    pub files: Vec<PathBuf>,
    /// Where servers run. The default is the session's directory for an entry of a session, and
    /// otherwise the user's home.
    pub cwd: Option<PathBuf>,
    /// Run the servers in the session's sandbox. It is for an entry of a session.
    #[schemars(extend("x-confines" = true))]
    pub sandbox: bool,
    /// For this long after the start, a turn waits for a server whose tools are not known yet.
    pub wait_ms: u64,
    /// How long a server may take to start and to list what it has.
    pub connect_ms: u64,
    /// How long a call may take.
    pub call_ms: u64,
    /// How often a server is tried again by itself. After that, only a call or a new turn does it.
    pub retries: u32,
    /// The wait before the first of those. It doubles.
    pub first_retry_ms: u64,
    /// How long a server has to end after the end of its input.
    pub stop_ms: u64,
    /// A longer description, or text of instructions, is cut, and says so.
    pub description_chars: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            servers: IndexMap::new(),
            files: Vec::new(),
            cwd: None,
            sandbox: false,
            wait_ms: 10_000,
            connect_ms: 60_000,
            call_ms: 300_000,
            retries: 5,
            first_retry_ms: 250,
            stop_ms: 500,
            description_chars: 2048,
        }
    }
}

/// How to reach a server: by `command` or by `url`.
#[wire(config)]
#[derive(Default)]
#[serde(default)]
pub struct Launch {
    pub command: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub env: Variables,
    pub cwd: Option<String>,
    /// Of a server that speaks streamable HTTP.
    pub url: Option<String>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub headers: Variables,
}

/// A [`Launch`] with its variables filled in.
#[derive(Clone)]
pub struct Target {
    pub launch: Launch,
    pub cwd: PathBuf,
    /// The environment that it starts from. The secrets in it are dropped at each start.
    pub env: Variables,
    /// What confines its command, if anything does.
    pub wrapper: Vec<String>,
}

impl Config {
    /// A file that cannot be read stands in for its servers, so that the user is told of it.
    pub fn launches(&self) -> IndexMap<String, Result<Launch>> {
        let mut launches = IndexMap::new();
        for path in self.files.iter().map(|path| expand_tilde(path)) {
            let servers = match jsonc::read(&path).context(path.display()) {
                Ok(File { mcp_servers }) => mcp_servers,
                Err(error) => {
                    launches.insert(path.file_name().unwrap_or_default().display().to_string(), Err(error));
                    continue;
                }
            };
            for (name, server) in servers {
                if server["disabled"] != true && server["enabled"] != false {
                    launches.insert(name, Launch::read(server).context(path.display()));
                }
            }
        }
        launches.extend(self.servers.iter().map(|(name, launch)| (name.clone(), Ok(launch.clone()))));
        launches
    }
}

#[wire]
struct File {
    /// The alias is VS Code's.
    #[serde(alias = "servers")]
    mcp_servers: Map<String, Value>,
}

impl Launch {
    /// Other programs keep keys of their own in these files, so unknown ones are passed over.
    fn read(mut server: Value) -> Result<Self> {
        if server["type"] == "sse" {
            return Err(Error::invalid("the `sse` transport is not supported; give its streamable HTTP URL"));
        }
        if server["envFile"].is_string() {
            return Err(Error::invalid("`envFile` is not supported; put its variables in `env`"));
        }
        if let Some(fields) = server.as_object_mut() {
            if let Some(url) = fields.remove("serverUrl").or(fields.remove("httpUrl")) {
                fields.insert("url".into(), url);
            }
            let known = ["command", "args", "env", "cwd", "url", "headers"];
            fields.retain(|key, value| known.contains(&key.as_str()) && !value.is_null());
            fields.values_mut().for_each(quote_scalars);
        }
        Ok(serde_json::from_value(server)?)
    }

    pub fn target(mut self, variables: &Variables, cwd: &Path, wrapper: Vec<String>) -> Result<Target> {
        if self.command.is_some() == self.url.is_some() {
            return Err(Error::invalid("it needs a `command` or a `url`, and not both"));
        }
        let Self { command, args, env, cwd: own, url, headers } = &mut self;
        let mut known = variables.clone();
        known.extend([("userHome", Path::new("~")), ("workspaceFolder", cwd)].map(|(name, path)| {
            (name.to_owned(), expand_tilde(path).components().as_path().display().to_string())
        }));
        let texts = [command, own, url].into_iter().flatten().chain(args);
        for text in texts.chain(env.values_mut()).chain(headers.values_mut()) {
            *text = expand(text, &known)?;
        }
        let cwd = expand_tilde(cwd).join(expand_tilde(self.cwd.as_deref().unwrap_or_default().as_ref()));
        let mut env = variables.clone();
        env.extend(std::env::var(TREE_VARIABLE).map(|tree| (TREE_VARIABLE.to_owned(), tree)));
        Ok(Target { launch: self, cwd, env, wrapper })
    }
}

/// People write `"PORT": 8080` and `["--port", 8080]`.
fn quote_scalars(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(quote_scalars),
        Value::Object(fields) => fields.values_mut().for_each(quote_scalars),
        Value::Number(_) | Value::Bool(_) => *value = value.to_string().into(),
        Value::String(_) | Value::Null => {}
    }
}

/// Fills in `${NAME}`, `${env:NAME}` and `${NAME:-DEFAULT}`.
fn expand(text: &str, variables: &Variables) -> Result<String> {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${")
        && let Some((inside, after)) = after.split_once('}')
    {
        let inside = inside.strip_prefix("env:").unwrap_or(inside);
        let value = match inside.split_once(":-") {
            Some((name, default)) => {
                Some(variables.get(name).filter(|set| !set.is_empty()).map_or(default, |set| set))
            }
            None => variables.get(inside).map(String::as_str),
        };
        expanded.extend([
            before,
            value.ok_or_else(|| Error::invalid(format!("the variable {inside} is not set")))?,
        ]);
        rest = after;
    }
    Ok(expanded + rest)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The servers of a file, each as its launch with the variables filled in, or as its error.
    fn servers(text: &str) -> IndexMap<String, Result<Value>> {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("servers.json");
        std::fs::write(&path, text).unwrap();
        let variables = [("WHO".to_owned(), "me".to_owned())].into();
        let fill = |launch: Result<Launch>| {
            Ok(json!(launch?.target(&variables, "/work".as_ref(), Vec::new())?.launch))
        };
        let launches = Config { files: vec![path], ..Config::default() }.launches();
        launches.into_iter().map(|(name, launch)| (name, fill(launch))).collect()
    }

    fn server(entry: &Value) -> Option<Result<Value>> {
        servers(&json!({"mcpServers": {"s": entry}}).to_string()).swap_remove("s")
    }

    #[test]
    fn a_server_is_read_with_the_keys_and_variables_of_other_programs() {
        let folders = format!("{} /work", expand_tilde("~".as_ref()).components().as_path().display());
        for (entry, expected) in [
            (json!({"type": "stdio", "command": "a", "autoApprove": []}), Some(json!({"command": "a"}))),
            (json!({"command": "a", "args": ["b", 1]}), Some(json!({"command": "a", "args": ["b", "1"]}))),
            (json!({"url": "a", "env": {"PORT": 8080}}), Some(json!({"url": "a", "env": {"PORT": "8080"}}))),
            (json!({"serverUrl": "a"}), Some(json!({"url": "a"}))),
            (json!({"command": "${WHO} ${env:WHO} ${NOBODY:-none}"}), Some(json!({"command": "me me none"}))),
            (json!({"command": "${userHome} ${workspaceFolder}"}), Some(json!({"command": folders}))),
            (json!({"command": "a", "disabled": true}), None),
            (json!({"command": "a", "enabled": false}), None),
        ] {
            assert_eq!(server(&entry).map(Result::unwrap), expected, "{entry}");
        }
    }

    #[test]
    fn a_wrong_server_says_why() {
        for (entry, expected) in [
            (json!({"type": "sse", "url": "a"}), "`sse` transport"),
            (json!({"command": "${NOBODY}"}), "NOBODY is not set"),
            (json!({}), "a `command` or a `url`"),
            (json!({"command": "a", "args": "one"}), "expected a sequence"),
            (json!({"command": "a", "envFile": ".env"}), "`envFile` is not supported"),
        ] {
            let error = server(&entry).unwrap().unwrap_err();
            assert!(error.message.contains(expected), "{entry}: {error}");
        }
    }

    #[test]
    fn a_file_is_read_as_people_and_editors_save_it() {
        for text in [
            "\u{feff}{\r\n\"mcpServers\": {\"s\": {\"command\": \"a//\"}}\r\n}",
            "// VS Code's\n{\"inputs\": [], \"servers\": {\"s\": {\"command\": \"a//\", /* a note */},}}",
        ] {
            assert_eq!(servers(text).swap_remove("s").unwrap().unwrap(), json!({"command": "a//"}), "{text}");
        }
        let error = servers("{\n\"mcpServers\": {1}}").swap_remove("servers.json").unwrap().unwrap_err();
        assert!(error.message.contains("servers.json: key must be a string at line 2"), "{error}");
    }
}
