//! `dshd mcp login` and `logout`. The answer to a login comes from the browser, or the user pastes it.

use std::{
    env,
    io::{self, BufRead, IsTerminal, Read},
    thread,
};

use console::Term;
use dshd_frontend::terminal::{complain, one_line, say};
use dshd_mcp::oauth::{self, Answer, Callback, Ended, Flow};
use dshd_sdk::{Code, Context, Error, Result, client::environment, home::Home};
use tokio::sync::oneshot;

use super::here;
use crate::{commands::web::open_browser, options::Options};

/// Standard input past this is not read.
const INPUT_BYTES: u64 = 1 << 20;

#[derive(clap::Args)]
pub struct Login {
    name: String,
    /// Only print the address to open, and take the answer as pasted
    #[arg(long)]
    no_browser: bool,
    /// Ask for the secret of `oauth.client_id`, or take it from MCP_CLIENT_SECRET. It is stored with the login
    #[arg(long)]
    client_secret: bool,
}

impl Login {
    pub async fn run(self, options: &Options) -> Result<()> {
        let (home, name) = (Home::from_env()?, one_line(&self.name));
        let mut account = here::account(options, &self.name, true).await?;
        if self.client_secret {
            account.oauth.client_secret = Some(read_secret()?);
            account.oauth.check().context("--client-secret")?;
        }
        let done = match account.oauth.is_machine() {
            true => Flow::as_client(home.path(), &account).await,
            false => self.with_user(&home, account).await,
        };
        done.context(format_args!("cannot log in to {name}"))?;
        say(format_args!("Logged in to {name}."));
        Ok(())
    }

    async fn with_user(&self, home: &Home, account: oauth::Account) -> Result<()> {
        let callback = Callback::listen(account.oauth.callback_port.unwrap_or(0)).await?;
        let (server, sender) = (account.origin(), callback.sender.clone());
        let flow = Flow::begin(home.path(), account, &callback.redirect).await?;

        let scopes = one_line(&flow.scopes().join(" "));
        let scopes = if scopes.is_empty() { scopes } else { format!(" (scopes: {scopes})") };
        say(format_args!("To let dshd use {server}{scopes}, open:\n\n  {}\n", flow.url()));
        say(
            "If the browser is on another machine, its last page will not load. Paste that page's address here.",
        );
        let is_set = |name: &&str| env::var_os(name).is_some_and(|value| !value.is_empty());
        if !self.no_browser && ["BROWSER", "DISPLAY", "WAYLAND_DISPLAY"].iter().any(is_set) {
            open_browser(flow.url());
        }
        // A read of tokio's could not be cancelled, and would keep the program from ending.
        thread::spawn(move || {
            let lines = io::stdin().lock().take(INPUT_BYTES).lines().map_while(io::Result::ok);
            for line in lines.filter(|line| !line.trim().is_empty()) {
                let (outcome, answered) = oneshot::channel();
                _ = sender.blocking_send(Answer { url: line.trim().to_owned(), outcome });
                if let Ok(Err(error)) = answered.blocking_recv()
                    && error.code == Code::AGAIN
                {
                    complain(format_args!("{error}; paste all of it, from http://localhost"));
                }
            }
        });
        callback.finish(&flow).await
    }
}

fn read_secret() -> Result<String> {
    let secret = match env::var("MCP_CLIENT_SECRET") {
        Ok(secret) => secret,
        Err(_) if io::stdin().is_terminal() => {
            let term = Term::stderr();
            term.write_str("The client's secret (not shown): ")?;
            term.read_secure_line()?
        }
        Err(_) => String::new(),
    };
    match secret.trim() {
        "" => Err(Error::invalid(
            "--client-secret needs a secret: type it in a terminal, or set MCP_CLIENT_SECRET",
        )),
        secret => Ok(secret.to_owned()),
    }
}

pub async fn log_out(options: &Options, name: &str) -> Result<()> {
    let home = Home::from_env()?;
    // A login can be ended also when its server is gone from config, or broken.
    let account = here::account(options, name, false).await;
    let ended = oauth::log_out(home.path(), name, account.as_ref().ok(), &environment()).await?;
    let name = one_line(name);
    if ended.is_empty() {
        account?;
        say(format_args!("{name} has no login."));
    }
    for Ended { issuer, revoked } in ended {
        say(match revoked {
            Ok(true) => format!("Logged out of {name}."),
            Ok(false) => {
                format!("Logged out of {name}. {issuer} cannot revoke tokens; remove dshd's access there.")
            }
            Err(error) => format!("Logged out of {name}, but {issuer} did not revoke its tokens: {error}"),
        });
    }
    Ok(())
}
