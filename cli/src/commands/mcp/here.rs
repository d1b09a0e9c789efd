//! The servers that a session in this directory would have. They are started in a scope with no log, so no
//! session is left behind and no hook runs.

use std::{env, fs};

use dshd_mcp::{Inquiry, McpServer, oauth::Account};
use dshd_sdk::{
    Code, Context, Cx, Error, Json, Result,
    api::{
        agents::{SessionData, scope_of},
        sessions::new_key,
        trust::{PreviewSession, SessionPreview},
    },
    client::environment,
    did_you_mean,
    home::Home,
    kernel::{ConfigGet, EntryMount, ScopeClose, ScopeList, ScopeOpen, ScopeSettle},
};
use serde_json::json;

use crate::options::Options;

pub async fn with_servers<T>(options: &Options, work: impl AsyncFnOnce(&Cx) -> Result<T>) -> Result<T> {
    let (cwd, env) = (env::current_dir().context("cannot read the current directory")?, environment());
    let name = format!("mcp:{}", new_key());
    let in_scope = options.with_daemon(async |daemon| {
        let preview = match daemon.call(PreviewSession { cwd: cwd.clone(), env: env.clone() }).await {
            // Without `trust`, a session gets nothing from its workspace either.
            Err(error) if error.code == Code::UNKNOWN_METHOD => {
                SessionPreview { entries: Default::default(), additions: Default::default() }
            }
            preview => preview?,
        };
        let default = async |key: &str| {
            let set = daemon.call(ConfigGet { key: format!("plugins.agents.config.{key}") }).await;
            set.unwrap_or_default().as_str().map(str::to_owned)
        };
        let preset = default("preset").await.or_else(|| Some("standard".to_owned()));
        let mut data = json!({"session": name, "cwd": cwd, "env": env, "additions": preview.additions});
        if let Some(permission) = default("permission").await {
            data["permission"] = permission.into();
        }
        let data = Json::of(&data).parse()?;
        daemon.call(ScopeOpen { name: name.clone(), preset, data, ..ScopeOpen::default() }).await?;
        let cx = daemon.within(&name);
        let outcome = async {
            for (id, entry) in preview.entries {
                if entry.plugin.as_ref().unwrap_or(&id) == "mcp" && entry.path.is_none() {
                    // It is not kept, so it ends with this command even if that is killed.
                    let mount = EntryMount { id: id.clone(), entry, ..EntryMount::default() };
                    cx.call(mount).await.context(format_args!("the entry `{id}`"))?;
                }
            }
            cx.call(ScopeSettle::default()).await?;
            work(&cx).await
        };
        let outcome = outcome.await;
        _ = daemon.call(ScopeClose { name: name.clone() }).await;
        outcome
    });
    let outcome = in_scope.await;
    // The data folders of the scope's entries start with its name, and nothing will use them again.
    for folder in fs::read_dir(Home::from_env()?.join("data")).into_iter().flatten().flatten() {
        if folder.file_name().to_string_lossy().starts_with(&name) {
            _ = fs::remove_dir_all(folder.path());
        }
    }
    outcome
}

/// A server's account. With `wait`, it has been tried first, so that its challenge is known.
pub async fn account(options: &Options, name: &str, wait: bool) -> Result<Account> {
    let status = with_servers(options, async |cx| {
        let Some(cx) = find(cx, name).await? else {
            let known = cx.contributions::<McpServer>().await?;
            let hint = did_you_mean(name, known.iter().map(|server| &server.name));
            let message = format!("a session here has no MCP server `{name}`");
            let hint = if hint.is_empty() { "; a project's servers need `dshd trust` first" } else { &hint };
            return Err(Error::new(Code::NOT_FOUND, message + hint));
        };
        cx.invoke::<McpServer>(name, &Inquiry { wait, env: None, account: true }).await
    });
    let status = status.await?;
    status.account.ok_or_else(|| {
        let why = "only a server with a `url`, and no `Authorization` in its `headers`, has a login";
        let failure = status.reason.map(|reason| format!(" (it failed: {reason})")).unwrap_or_default();
        Error::invalid(format!("`{name}` has no login: {why}{failure}"))
    })
}

/// The scope that has the server. An open session here may have its own, from an editor or from another preset.
async fn find(cx: &Cx, name: &str) -> Result<Option<Cx>> {
    if cx.contribution::<McpServer>(name).await?.is_some() {
        return Ok(Some(cx.clone()));
    }
    let here = env::current_dir()?;
    for scope in cx.call(ScopeList {}).await?.into_iter().filter(|it| it.name.starts_with(&scope_of(""))) {
        let cx = cx.within(scope.name);
        if cx.scope_data::<SessionData>().await.is_ok_and(|data| here.starts_with(data.cwd))
            && matches!(cx.contribution::<McpServer>(name).await, Ok(Some(_)))
        {
            return Ok(Some(cx));
        }
    }
    Ok(None)
}
