//! The `lsp` tool. Language servers run in the execution world, under the session's sandbox.

mod answers;
mod config;
mod link;
mod server;
mod typescript;

use std::{cell::RefCell, collections::HashMap, rc::Rc};

use answers::Finding;
use config::{Config, Kind};
use dshd_sdk::{
    Code, Cx, Declare, Error, Plugin, Result, Shown, ToolKind,
    api::{
        fs::{CheckFile, Checker, Contents, Problem, ReadFile},
        scope::AnyScope,
    },
    kernel::{Initialize, ScopeClosed},
    listener, tool, wire,
};
use serde_json::{Value, json};
use server::Server;
use tokio::sync::Mutex;

pub struct Lsp {
    config: Config,
    /// By scope. A call holds its scope's lock, because a server has one file open.
    servers: RefCell<HashMap<String, Rc<Mutex<Servers>>>>,
}

/// By name.
#[derive(Default)]
struct Servers {
    running: HashMap<String, Server>,
    /// The compilers that did not start as servers, and why. A call of the tool tries them again; an edit does not.
    refused: HashMap<String, Error>,
}

#[wire]
#[derive(Copy)]
enum Operation {
    #[serde(rename = "goToDefinition")]
    Definition,
    #[serde(rename = "findReferences")]
    References,
    #[serde(rename = "goToImplementation")]
    Implementation,
    Hover,
    Diagnostics,
}

impl Plugin for Lsp {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().lazy();
        declare.inject(&["fs", "subprocess", "sandbox"]);
        declare.add(Self::lsp).add(Self::forget).contribute("lsp", Checker {}, Self::check);
    }

    async fn initialize(config: Config, _: Initialize) -> Result<Self> {
        Ok(Self { config: config.with_known_servers(), servers: RefCell::default() })
    }
}

impl Lsp {
    /// Ask a language server about the symbol at a place in a file, or for the file's diagnostics.
    #[tool(
        kind = ToolKind::Search, path = "file_path", heading = &["operation", "file_path"],
        read_only, category = "search"
    )]
    async fn lsp(
        &self,
        cx: Cx,
        operation: Operation,
        file_path: String,
        /// From 1. Not for diagnostics.
        line: Option<usize>,
        /// From 1.
        character: Option<usize>,
    ) -> Result<Shown<Vec<Finding>>> {
        let file = cx.call(ReadFile { path: file_path }).await?;
        let text = &*encoding_rs::UTF_8.decode(&file.data.0).0;
        let method = match operation {
            Operation::Definition => Some("definition"),
            Operation::References => Some("references"),
            Operation::Implementation => Some("implementation"),
            Operation::Hover => Some("hover"),
            Operation::Diagnostics => None,
        };
        let position = method.map(|_| position(text, line, character)).transpose()?;

        let servers = self.servers_of(&cx);
        let mut servers = servers.lock().await;
        servers.refused.clear();
        let (server, language) = self.server(&cx, &mut servers, &file).await?;
        let uri = server.open(&file, text, language)?;
        let findings = match method {
            None => answers::diagnostics(&file.path, text, server.diagnostics(&uri, &self.config).await?),
            Some(method) => {
                let mut params = json!({ "textDocument": { "uri": uri }, "position": position });
                if operation == Operation::References {
                    params["context"] = json!({ "includeDeclaration": true });
                }
                let answer = server.ask(&format!("textDocument/{method}"), params, &self.config).await?;
                match operation {
                    Operation::Hover => answers::hover(&answer),
                    _ => answers::locations(&cx, answer, self.config.max_results).await?,
                }
            }
        };
        let mut text = answers::listing(&findings, &server.root, self.config.max_results);
        if server.is_working() {
            let note = "The server is still at work, so its answer may be incomplete. Ask again later.";
            if cx.wants_whole() {
                return Err(Error::failed(note));
            }
            text += &format!("\n[{note}]");
        }
        Ok(Shown::new(findings, text))
    }

    /// A file's errors, for the tools that change it. `None` if it has no server.
    async fn check(&self, cx: Cx, CheckFile { path }: CheckFile) -> Result<Option<Vec<Problem>>> {
        let file = cx.call(ReadFile { path }).await?;
        let servers = self.servers_of(&cx);
        let mut servers = servers.lock().await;
        let (server, language) = match self.server(&cx, &mut servers, &file).await {
            Err(error) if error.code == Code::NOT_FOUND => return Ok(None),
            found => found?,
        };
        // In a row of edits, the check after one serves as the check before the next.
        if let Some((_, errors)) = server
            .checked
            .as_ref()
            .filter(|((path, version), _)| (path, version) == (&file.path, &file.version))
        {
            return Ok(Some(errors.clone()));
        }
        let uri = server.open(&file, &encoding_rs::UTF_8.decode(&file.data.0).0, language)?;
        let errors = answers::errors(server.diagnostics(&uri, &self.config).await?);
        server.checked = Some(((file.path, file.version), errors.clone()));
        Ok(Some(errors))
    }

    fn servers_of(&self, cx: &Cx) -> Rc<Mutex<Servers>> {
        self.servers.borrow_mut().entry(cx.scope().to_owned()).or_default().clone()
    }

    #[listener]
    async fn forget(&self, closed: ScopeClosed) -> Result<()> {
        self.servers.borrow_mut().remove(&closed.scope);
        Ok(())
    }

    /// The server for a file, and its name for the language.
    async fn server<'a>(
        &self,
        cx: &Cx,
        servers: &'a mut Servers,
        file: &Contents,
    ) -> Result<(&'a mut Server, &str)> {
        let AnyScope { permission, .. } = cx.scope_data().await?;
        // A server keeps the sandbox that it started in.
        servers.running.retain(|_, server| server.is_running() && server.permission == permission);
        let extension = file.path.rsplit(['.', '/']).next().unwrap_or_default();
        let fitting = self.config.servers.iter().filter(|(_, known)| known.languages.contains_key(extension));
        let has_known =
            fitting.clone().any(|(name, it)| it.kind != Kind::Own && servers.running.contains_key(name));
        let (mut missing, mut failure) = (Vec::new(), None);
        for (name, known) in fitting {
            let found = match servers.running.get_mut(name) {
                Some(server) => Some(server.catch_up(cx).await?),
                None => None,
            };
            // Those before one that runs have been tried.
            if found.is_none() && has_known && known.kind != Kind::Own {
                continue;
            }
            if found != Some(true) {
                servers.running.remove(name);
                let is_compiler = matches!(known.kind, Kind::Compiler | Kind::ProjectCompiler);
                let program =
                    if is_compiler { "TypeScript 7" } else { known.command.first().unwrap_or(name).as_str() };
                if !missing.contains(&program) {
                    missing.push(program);
                }
                if servers.refused.contains_key(name) {
                    continue;
                }
                match Server::start(cx, known, permission, &file.path).await {
                    Ok(server) => _ = servers.running.insert(name.clone(), server),
                    Err(error) if error.code == Code::NOT_FOUND => continue,
                    Err(error) if known.kind == Kind::Own || error.code == Code::CANCELLED => {
                        return Err(error);
                    }
                    Err(error) if is_compiler => {
                        servers.refused.insert(name.clone(), error);
                        continue;
                    }
                    // Such as `typescript-language-server` beside TypeScript 7, which it cannot use.
                    Err(error) => {
                        failure.get_or_insert(error);
                        continue;
                    }
                }
            }
            return Ok((servers.running.get_mut(name).expect("it is running"), &known.languages[extension]));
        }
        let remedy = match missing.join(" or ") {
            missing if missing.is_empty() => "name one under `servers` in the config of `tool-lsp`".into(),
            missing => format!("install {missing}"),
        };
        let tried: String = servers.refused.values().map(|error| format!("\nTried first: {error}")).collect();
        let none = format!("there is no language server for {}; {remedy}{tried}", file.path);
        Err(failure.unwrap_or_else(|| Error::new(Code::NOT_FOUND, none)))
    }
}

/// The model counts characters from 1, and the protocol UTF-16 units from 0.
fn position(text: &str, line: Option<usize>, character: Option<usize>) -> Result<Value> {
    let from_zero = |number: Option<usize>| number?.checked_sub(1);
    let (line, character) = (from_zero(line).zip(from_zero(character)))
        .ok_or_else(|| Error::invalid("this operation needs `line` and `character`, both from 1"))?;
    let beyond = || Error::invalid(format!("the file ends at line {}", text.lines().count()));
    let units: usize =
        text.lines().nth(line).ok_or_else(beyond)?.chars().take(character).map(char::len_utf16).sum();
    Ok(json!({ "line": line, "character": units }))
}
