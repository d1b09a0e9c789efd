//! Logging in and out for a frontend that has no terminal.

use std::path::PathBuf;

use dshd_mcp_config::Variables;
use dshd_preview::{Preview, for_user, require_user};
use dshd_sdk::{
    Code, Context, Cx, Error, Result,
    api::mcp_servers::{FinishMcpLogin, LogInToMcpServer, LogOutOfMcpServer, McpLoginPage},
    draining,
};
use tokio::sync::oneshot;

use super::ManageMcp;
use crate::{
    Inquiry, McpServer,
    oauth::{self, Account, Answer, Callback, Ended, Flow},
};

impl ManageMcp {
    pub(super) async fn log_in(
        &self,
        cx: Cx,
        LogInToMcpServer { cwd, env, name }: LogInToMcpServer,
    ) -> Result<()> {
        let account = self.account(&cx, cwd, env, &name, true).await?;
        let login = async {
            if account.oauth.is_machine() {
                return Flow::as_client(&self.home, &account).await;
            }
            let callback = Callback::listen(account.oauth.callback_port.unwrap_or(0)).await?;
            let flow = Flow::begin(&self.home, account, &callback.redirect).await?;
            self.logins.borrow_mut().insert(name.clone(), callback.sender.clone());
            cx.progress(&McpLoginPage { url: flow.url().to_owned(), scopes: flow.scopes().to_vec() }).await?;
            callback.finish(&flow).await
        };
        let (cancellation, draining) = (cx.handle_cancel(), draining());
        let outcome = draining.run_until_cancelled(cancellation.token.run_until_cancelled(login)).await;
        self.logins.borrow_mut().retain(|_, waiting| !waiting.is_closed());
        outcome.flatten().ok_or_else(Error::cancelled)?.context(format_args!("cannot log in to {name}"))
    }

    pub(super) async fn finish_login(
        &self,
        cx: Cx,
        FinishMcpLogin { name, url }: FinishMcpLogin,
    ) -> Result<()> {
        require_user(&cx)?;
        let (waiting, (outcome, answered)) = (self.logins.borrow().get(&name).cloned(), oneshot::channel());
        let ended = || Error::new(Code::NOT_FOUND, format!("no login to `{name}` waits; start it again"));
        _ = waiting.ok_or_else(ended)?.send(Answer { url, outcome }).await;
        // To a caller, `AGAIN` would mean that the same call may work.
        answered.await.map_err(|_| ended())?.map_err(|error| Error::failed(error.message))
    }

    pub(super) async fn log_out(
        &self,
        cx: Cx,
        LogOutOfMcpServer { cwd, env, name }: LogOutOfMcpServer,
    ) -> Result<Vec<String>> {
        require_user(&cx)?;
        // A login can be ended also when its server is gone from config, or broken.
        let account = self.account(&cx, cwd, env.clone(), &name, false).await.ok();
        let warning = |Ended { issuer, revoked }| match revoked {
            Ok(true) => None,
            Ok(false) => Some(format!("{issuer} cannot revoke tokens; remove dshd's access there.")),
            Err(error) => Some(format!("{issuer} did not revoke its tokens: {error}")),
        };
        Ok(oauth::log_out(&self.home, &name, account.as_ref(), &env)
            .await?
            .into_iter()
            .filter_map(warning)
            .collect())
    }

    async fn account(
        &self,
        cx: &Cx,
        cwd: PathBuf,
        env: Variables,
        name: &str,
        wait: bool,
    ) -> Result<Account> {
        let (daemon, inquiry) = (for_user(cx).await?, Inquiry { wait, env: None, account: true });
        let preview = Preview { cwd, env, preset: None, starts_servers: true };
        let status =
            preview.run(&daemon, &self.home, async |cx, _| cx.invoke::<McpServer>(name, &inquiry).await);
        status.await?.into_account()
    }
}
