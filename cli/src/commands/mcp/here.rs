//! The servers that a session in this directory would have.

use std::env;

use dshd_mcp::{Inquiry, McpServer, oauth::Account};
use dshd_preview::Preview;
use dshd_sdk::{
    Code, Context, Cx, Error, Result,
    api::agents::{SessionData, scope_of},
    client::environment,
    did_you_mean,
    home::Home,
    kernel::ScopeList,
};

use crate::options::Options;

pub async fn with_servers<T>(options: &Options, work: impl AsyncFnOnce(&Cx) -> Result<T>) -> Result<T> {
    let (cwd, home) = (env::current_dir().context("cannot read the current directory")?, Home::from_env()?);
    let preview = Preview { cwd, env: environment(), preset: None, starts_servers: true };
    options
        .with_daemon(async |daemon| preview.run(daemon, home.path(), async |cx, _| work(cx).await).await)
        .await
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
    status.await?.into_account()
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
