//! The hooks that run a command, call a URL or call a tool of an MCP server.

use std::time::Duration;

use dshd_model_http::{innermost_cause, proxied};
use dshd_sdk::{
    Code, Context, Error, Result,
    api::{
        content::text_of,
        llm::Endpoint,
        log::Permission,
        sandbox::{GetPolicy, allow_list},
        sessions::new_key,
        setup::Added,
        subprocess::{Command, RunCommand},
        tools::{Invocation, Tool, is_named},
    },
};
use indexmap::IndexMap;
use reqwest::{Url, header::CONTENT_TYPE};
use serde_json::Value;
use wildmatch::WildMatch;

use super::{
    answer::Ended,
    config::fill,
    parse::{Action, Hook},
    run::Firing,
};

/// The hook's own time limit ends a request first.
const NO_LIMIT_MS: u64 = Duration::from_secs(86_400).as_millis() as u64;

impl Firing {
    pub async fn handle(&self, hook: &Hook, input: &Value) -> Result<Ended> {
        match &hook.action {
            Action::Shell { command, is_powershell } => {
                // Any other value is left for the shell to take from the environment, so it stays text.
                let is_plain =
                    |value: &str| value.chars().all(|c| c.is_alphanumeric() || "/._-@+".contains(c));
                let variables = self.variables(hook, input);
                let command =
                    fill(command, |name| variables.get(name).filter(|value| is_plain(value)).cloned());
                let shell =
                    if *is_powershell { &["pwsh", "-NoProfile", "-Command"][..] } else { &["bash", "-c"] };
                self.run_program(
                    hook,
                    shell.iter().map(ToString::to_string).chain([command]).collect(),
                    input,
                )
                .await
            }
            Action::Program(words) => {
                let variables = self.variables(hook, input);
                let argv = words.iter().map(|word| fill(word, |name| variables.get(name).cloned())).collect();
                self.run_program(hook, argv, input).await
            }
            Action::Http { url, headers, variables } => self.post(url, headers, variables, input).await,
            Action::McpTool { name, input: arguments } => {
                self.call_tool(name, with_fields(arguments, input)).await
            }
            Action::Prompt { prompt, model, is_agent, ends_turn } => {
                let judgement = self.judge(hook, (prompt, model.as_deref()), *is_agent, input).await?;
                Ok(judgement.into_ended(hook.event, *ends_turn))
            }
        }
    }

    fn variables(&self, hook: &Hook, input: &Value) -> IndexMap<String, String> {
        let (mut variables, project) = (hook.source.variables.clone(), self.project(hook));
        for (name, value) in [
            ("CLAUDE_PROJECT_DIR", project.to_str()),
            ("DSHD_PROJECT_DIR", project.to_str()),
            ("CLAUDE_ENV_FILE", self.env_file.as_deref()),
            ("CLAUDE_EFFORT", input["effort"]["level"].as_str()),
        ] {
            variables.extend(value.map(|value| (name.to_owned(), value.to_owned())));
        }
        variables
    }

    async fn run_program(&self, hook: &Hook, argv: Vec<String>, input: &Value) -> Result<Ended> {
        let mut env = self.variables(hook, input);
        env.retain(|name, _| !name.contains('.'));
        // Hooks keep logs and state beside their scripts, and a plugin's in its data folder.
        let own = hook.source.protected.iter().chain(env.get("CLAUDE_PLUGIN_DATA"));
        let exceptions = own.filter(|_| self.permission() == Permission::WorkspaceWrite).cloned().collect();
        let cwd = hook.source.project.as_ref().map(|project| project.to_string_lossy().into_owned());
        let config = &self.plugin.config;
        let command = Command {
            argv,
            cwd,
            env,
            exceptions,
            permission: config.permission,
            is_users_own: true,
            ..Command::default()
        };
        let run = RunCommand { command, input: format!("{input}\n").into(), keep_bytes: config.output_bytes };
        let ran = self.cx.call(run).await.context("it cannot be started")?;
        match (ran.exit.code, ran.exit.signal) {
            (Some(code), _) => {
                Ok(Ended { code, stdout: ran.stdout.to_string(), stderr: ran.stderr.to_string() })
            }
            (None, signal) => {
                Err(Error::failed(format!("the signal {} ended it", signal.unwrap_or_default())))
            }
        }
    }

    async fn post(
        &self,
        url: &str,
        headers: &IndexMap<String, String>,
        allowed: &[String],
        input: &Value,
    ) -> Result<Ended> {
        let (config, url) = (&self.plugin.config, Url::parse(url)?);
        self.check_url(&url).await?;
        let mut env = self.data.env.clone();
        env.extend(self.cx.scope_data::<Added>().await?.additions.env);
        let endpoint = proxied(url.as_str(), &env, Endpoint { idle_ms: NO_LIMIT_MS, ..Endpoint::default() });
        env.retain(|name, _| {
            allowed.contains(name) && config.http_variables.as_ref().is_none_or(|all| all.contains(name))
        });
        let client = self.plugin.clients.get(&url, &endpoint, NO_LIMIT_MS)?;
        let mut request = client.post(url).header(CONTENT_TYPE, "application/json").body(input.to_string());
        let is_ours = |name: &str| {
            ["content-length", "content-type", "transfer-encoding"].contains(&&*name.to_lowercase())
        };
        for (name, value) in headers.iter().filter(|(name, _)| !is_ours(name)) {
            request = request.header(name, with_variables(value, &env));
        }
        let failed = |error: reqwest::Error| {
            Error::failed(format!("its request failed: {}", innermost_cause(&error.without_url())))
        };
        let mut response = request.send().await.map_err(failed)?;
        if !response.status().is_success() {
            return Err(Error::failed(format!("its server answered {}", response.status())));
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            body.extend(chunk);
            if body.len() > config.output_bytes {
                return Err(Error::new(Code::LIMIT, "its answer is longer than `output_bytes`"));
            }
        }
        let stdout = String::from_utf8_lossy(&body).trim_start_matches('\u{feff}').trim().to_owned();
        if !stdout.is_empty() && !stdout.starts_with('{') {
            return Err(Error::failed("its server's answer is not a JSON object"));
        }
        Ok(Ended { stdout, ..Ended::default() })
    }

    /// The request is made by this process, so it keeps to the sandbox's hosts itself.
    async fn check_url(&self, url: &Url) -> Result<()> {
        let (host, mut plain) = (url.host_str().unwrap_or_default().trim_end_matches('.'), url.clone());
        _ = plain.set_host(Some(host));
        let fits = |pattern: &String| {
            let pattern = WildMatch::new_case_insensitive(pattern);
            pattern.matches(plain.as_str()) || pattern.matches(plain.as_str().trim_end_matches('/'))
        };
        if self.plugin.config.http_urls.as_ref().is_some_and(|patterns| !patterns.iter().any(fits)) {
            return Err(Error::failed("its URL is not in `allowedHttpHookUrls`"));
        }
        if self.permission() != Permission::Full {
            let policy = self.cx.call(GetPolicy {}).await?;
            if !policy.network || policy.hosts(&[]).is_some_and(|hosts| !allow_list::covers(&hosts, host)) {
                return Err(Error::new(Code::FORBIDDEN, format!("the session may not reach {host}")));
            }
        }
        Ok(())
    }

    /// The user has written the call, so it passes no policy, and starts no further hook.
    async fn call_tool(&self, name: &str, arguments: Value) -> Result<Ended> {
        let invocation = Invocation { call_id: new_key(), arguments, whole: false };
        // The tool's name here has only what providers take.
        let plain = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        let mut tools: Vec<_> =
            self.cx.contributions::<Tool>().await?.into_iter().map(|it| it.name).collect();
        tools.retain(|tool| is_named(tool, &plain));
        // A name that had to change has a hash, and another tool may have the same name without one.
        let found = tools.iter().min_by_key(|tool| (**tool == plain) != (plain == name));
        let called = self.cx.invoke::<Tool>(found.map_or(name, String::as_str), &invocation).await;
        let output = called.context(format_args!("`{name}` failed"))?;
        // The answer is the tool's text. An SDK may repeat it as data, wrapped in `{"result": ...}`.
        let content = output.content.unwrap_or_default();
        let first = text_of(content.get(..1).unwrap_or_default());
        let text = match output.value {
            _ if first.trim_start().starts_with('{') => first,
            Value::String(text) => text,
            value @ Value::Object(_) if first.is_empty() => value.to_string(),
            _ => text_of(&content),
        };
        match output.error {
            Some(_) => Err(Error::failed(format!("`{name}` failed: {text}"))),
            None => Ok(Ended { stdout: text, ..Ended::default() }),
        }
    }
}

/// Replaces `$NAME` and `${NAME}`. One that `env` lacks becomes empty.
fn with_variables(text: &str, env: &IndexMap<String, String>) -> String {
    let mut pieces = text.split('$');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let end = piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(piece.len());
        match piece.strip_prefix('{').and_then(|inner| inner.split_once('}')).unwrap_or(piece.split_at(end)) {
            ("", _) => filled.extend(["$", piece]),
            (name, rest) => filled.extend([env.get(name).map_or("", String::as_str), rest]),
        }
    }
    filled
}

/// Replaces each `${tool_input.file_path}` and the like in the strings of `arguments`.
fn with_fields(arguments: &Value, input: &Value) -> Value {
    let field = |path: &str| {
        Some(match input.pointer(&format!("/{}", path.replace('.', "/"))) {
            Some(Value::String(text)) => text.clone(),
            other => other.map(Value::to_string).unwrap_or_default(),
        })
    };
    match arguments {
        Value::String(text) => fill(text, field).into(),
        Value::Array(items) => items.iter().map(|item| with_fields(item, input)).collect(),
        Value::Object(table) => {
            table.iter().map(|(key, item)| (key.clone(), with_fields(item, input))).collect()
        }
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_that_is_put_in_is_not_searched_again() {
        let env = [("A".to_owned(), "$B".to_owned()), ("B".to_owned(), "b".to_owned())].into();
        assert_eq!(with_variables("$A ${B}c $OTHER $ 1", &env), "$B bc  $ 1");
        let input = json!({"tool_input": {"file_path": "${cwd}", "limit": 2}, "cwd": "/a"});
        let arguments =
            json!({"paths": ["${tool_input.file_path}:${tool_input.limit}${none}"], "deep": true});
        assert_eq!(with_fields(&arguments, &input), json!({"paths": ["${cwd}:2"], "deep": true}));
    }
}
