//! One running language server.
//!
//! It has one file open at a time, and reads the rest from the disk, so that it keeps no stale copy of
//! a file that a command has changed.

use std::time::Duration;

use dshd_sdk::{
    Code, Cx, Error, Result,
    api::{
        fs::{Contents, Problem, Stat},
        log::Permission,
        sandbox::GetPolicy,
        scope::AnyScope,
        subprocess::Command,
    },
};
use indexmap::IndexMap;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};
use url::Url;
use wildmatch::WildMatch;

use crate::{
    answers::{Diagnostic, path_of, read_diagnostics},
    config::{Config, Kind, ServerConfig},
    link::{Link, ServerState},
    typescript::{self, Changes, Watch},
};

/// The protocol's codes for "ask again": the content was modified, and the server cancelled.
const ASK_AGAIN: [Code; 2] = [Code(-32801), Code(-32802)];
const ATTEMPTS: usize = 5;

pub struct Server {
    /// The session's directory, as the world has it.
    pub root: String,
    /// The one that its sandbox was made for.
    pub permission: Option<Permission>,
    /// The path and the version of the file that was last checked for a change, and its errors.
    pub checked: Option<((String, String), Vec<Problem>)>,
    link: Link,
    gives_diagnostics_on_request: bool,
    /// The URI and the version of the open file.
    open: Option<(String, String)>,
    openings: u64,
    has_settled: bool,
    watch: Option<Watch>,
}

impl Server {
    /// For this file. One that is not installed fails with `NOT_FOUND`.
    pub async fn start(
        cx: &Cx,
        config: &ServerConfig,
        permission: Option<Permission>,
        file: &str,
    ) -> Result<Self> {
        let (root, mut argv) = (session_dir(cx).await?, config.command.clone());
        if config.kind == Kind::ProjectCompiler {
            let program = typescript::program_in_project(cx, &argv[0], file).await?;
            argv[0] = program.ok_or_else(|| Error::new(Code::NOT_FOUND, "the project does not have it"))?;
        }
        let mut env = passed_secrets(cx).await?;
        env.extend(config.env.clone());
        let command = Command { argv, env, ..Command::default() };
        let (link, uri) = (Link::start(cx, command).await?, uri_of(&root)?);
        let params = json!({
            // This process may be on another machine.
            "processId": null,
            "rootUri": uri,
            "workspaceFolders": [{ "uri": uri, "name": "workspace" }],
            "initializationOptions": config.options,
            "capabilities": {
                "window": { "workDoneProgress": true },
                "textDocument": {
                    "synchronization": { "didSave": true },
                    "hover": { "contentFormat": ["markdown", "plaintext"] },
                    "publishDiagnostics": {},
                    "diagnostic": {},
                },
            },
        });
        let result = link.request("initialize", params).await.map_err(Error::failed)?;
        link.notify("initialized", json!({}))?;
        let gives_diagnostics_on_request = result["capabilities"]["diagnosticProvider"].is_object();
        let name = result["serverInfo"]["name"].as_str().unwrap_or_default();
        let watch =
            if typescript::SERVER_NAMES.contains(&name) { Some(Watch::start(cx).await?) } else { None };
        Ok(Self {
            root,
            permission,
            checked: None,
            link,
            gives_diagnostics_on_request,
            open: None,
            openings: 0,
            has_settled: false,
            watch,
        })
    }

    /// Tells a server that watches no files what has changed. False if only a new start would show it that.
    pub async fn catch_up(&mut self, cx: &Cx) -> Result<bool> {
        let Some(watch) = &mut self.watch else { return Ok(true) };
        let Changes::Files(changes) = watch.changes(cx).await? else { return Ok(false) };
        if !changes.is_empty() {
            let change = |(path, kind): &(String, u8)| Ok(json!({ "uri": uri_of(path)?, "type": kind }));
            let changes = changes.iter().map(change).collect::<Result<Vec<_>>>()?;
            self.link.notify("workspace/didChangeWatchedFiles", json!({ "changes": changes }))?;
            self.checked = None;
        }
        Ok(true)
    }

    pub fn is_running(&self) -> bool {
        self.link.state().borrow().end.is_none()
    }

    /// Whether it says that it has work in progress, such as indexing.
    pub fn is_working(&self) -> bool {
        !self.link.state().borrow().working.is_empty()
    }

    /// Makes this the open file, and returns its URI.
    pub fn open(&mut self, file: &Contents, text: &str, language: &str) -> Result<String> {
        let uri = uri_of(&file.path)?;
        let wanted = (uri.clone(), file.version.clone());
        if self.open.as_ref() != Some(&wanted) {
            if let Some((uri, _)) = self.open.replace(wanted) {
                self.link.notify("textDocument/didClose", json!({ "textDocument": { "uri": uri } }))?;
            }
            self.link.state().send_modify(|state| _ = state.diagnostics.remove(&file.path));
            self.openings += 1;
            let document =
                json!({ "uri": uri, "languageId": language, "version": self.openings, "text": text });
            self.link.notify("textDocument/didOpen", json!({ "textDocument": document }))?;
        }
        Ok(uri)
    }

    pub async fn ask(&mut self, method: &str, params: Value, config: &Config) -> Result<Value> {
        let mut attempts = 1..ATTEMPTS;
        loop {
            // A server that is indexing answers with nothing, and a new one has yet to say that it is.
            if !self.has_settled || self.is_working() {
                self.settle(None, config).await?;
            }
            match self.link.request(method, params.clone()).await {
                Err(error) if ASK_AGAIN.contains(&error.code) && attempts.next().is_some() => {
                    sleep(Duration::from_millis(config.quiet_ms)).await;
                }
                outcome => return outcome.map_err(|error| Error::failed(format!("{method}: {error}"))),
            }
        }
    }

    pub async fn diagnostics(&mut self, uri: &str, config: &Config) -> Result<Vec<Diagnostic>> {
        let (path, document) = (path_of(uri), json!({ "textDocument": { "uri": uri } }));
        // Some servers run the compiler only on a save.
        self.link.notify("textDocument/didSave", document.clone())?;
        let awaited = Some(path.as_str()).filter(|_| !self.gives_diagnostics_on_request);
        self.settle(awaited, config).await?;
        let published = self.link.state().borrow().diagnostics.get(&path).cloned();
        if awaited.is_some() {
            let silent =
                || Error::failed(format!("the server has published no diagnostics in {} ms", config.wait_ms));
            return published.ok_or_else(silent);
        }
        let report = self.ask("textDocument/diagnostic", document, config).await?;
        let mut all = read_diagnostics(&report["items"])?;
        let further: Vec<_> = published.into_iter().flatten().filter(|found| !all.contains(found)).collect();
        all.extend(further);
        Ok(all)
    }

    /// Waits until the server has no work, has published diagnostics for the path, and has gone quiet.
    /// The protocol has no word for "done", and a server may publish in several rounds.
    async fn settle(&mut self, path: Option<&str>, config: &Config) -> Result<()> {
        let mut state = self.link.state().subscribe();
        let settled = async {
            loop {
                let has_path =
                    |state: &ServerState| path.is_none_or(|path| state.diagnostics.contains_key(path));
                _ = state
                    .wait_for(|state| state.end.is_some() || (state.working.is_empty() && has_path(state)))
                    .await;
                let has_ended = state.borrow().end.is_some();
                if has_ended
                    || timeout(Duration::from_millis(config.quiet_ms), state.changed()).await.is_err()
                {
                    return;
                }
            }
        };
        _ = timeout(Duration::from_millis(config.wait_ms), settled).await;
        self.has_settled = true;
        self.link.state().borrow().end.clone().map_or(Ok(()), Err)
    }
}

/// As the world has it.
pub async fn session_dir(cx: &Cx) -> Result<String> {
    let found = cx.call(Stat { paths: vec![".".into()] }).await?.pop().flatten();
    Ok(found.ok_or_else(|| Error::failed("the session's directory does not exist"))?.path)
}

/// The secrets that the sandbox passes to commands, each with an empty value that overrides it.
async fn passed_secrets(cx: &Cx) -> Result<IndexMap<String, String>> {
    let policy = cx.call(GetPolicy {}).await?;
    let env = cx.scope_data::<AnyScope>().await?.env.unwrap_or_default();
    let is_in = |patterns: &[String], name: &str| {
        patterns.iter().any(|pattern| WildMatch::new_case_insensitive(pattern).matches(name))
    };
    // A remote world has variables that this machine lacks.
    let named = policy.pass_variables.iter().filter(|name| !name.contains(['*', '?'])).cloned();
    let is_secret = |name: &String| {
        is_in(&policy.secret_variables, name)
            || env.get(name).is_some_and(|value| dshd_secrets::has_login(name, value))
    };
    let is_passed = |name: &String| is_secret(name) && is_in(&policy.pass_variables, name);
    Ok(env.keys().cloned().chain(named).filter(is_passed).map(|name| (name, String::new())).collect())
}

fn uri_of(path: &str) -> Result<String> {
    Url::from_file_path(path)
        .map(String::from)
        .map_err(|()| Error::invalid(format!("{path} is not absolute")))
}
