//! `dshd mcp login` and `logout`. The answer to a login comes from the browser, or the user pastes it.

use std::{
    env,
    io::{self, BufRead, IsTerminal, Read},
    net::{Ipv4Addr, Ipv6Addr},
    thread,
    time::Duration,
};

use axum::{Router, http::Uri, routing::get};
use console::Term;
use dshd_frontend::terminal::{complain, one_line, say};
use dshd_mcp::oauth::{self, Ended, Flow};
use dshd_sdk::{Code, Context, Error, Result, client::environment, home::Home};
use tokio::{
    net::TcpListener,
    sync::{mpsc, oneshot},
    task::JoinSet,
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use super::here;
use crate::{commands::web::open_browser, options::Options};

const WAIT_MINUTES: u64 = 10;

/// How long the browser has to fetch the last page.
const LAST_PAGE: Duration = Duration::from_secs(1);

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

/// An address that the browser was sent back to.
struct Answer {
    url: String,
    /// Takes the text of the page, if the browser came here by itself.
    page: Option<oneshot::Sender<String>>,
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
        let (sender, mut answers) = mpsc::channel(1);
        let (stop, mut servers) = (CancellationToken::new(), JoinSet::new());
        let port = listen(account.oauth.callback_port.unwrap_or(0), &sender, &stop, &mut servers).await?;
        let server = account.origin();
        let flow = Flow::begin(home.path(), account, &format!("http://localhost:{port}/callback")).await?;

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
                _ = sender.blocking_send(Answer { url: line.trim().to_owned(), page: None });
            }
        });
        let outcome = timeout(Duration::from_secs(WAIT_MINUTES * 60), finish(&flow, &mut answers)).await;
        stop.cancel();
        _ = timeout(LAST_PAGE, servers.join_all()).await;
        outcome.unwrap_or_else(|_| Err(Error::failed(format!("no answer came in {WAIT_MINUTES} minutes"))))
    }
}

async fn finish(flow: &Flow, answers: &mut mpsc::Receiver<Answer>) -> Result<()> {
    while let Some(Answer { url, page }) = answers.recv().await {
        let outcome = flow.finish(&url).await;
        let goes_on = outcome.as_ref().is_err_and(|error| error.code == Code::AGAIN);
        match (page, &outcome) {
            (Some(page), Ok(())) => _ = page.send("dshd is logged in. You can close this page.".into()),
            (Some(page), Err(error)) => _ = page.send(format!("dshd is not logged in: {error}")),
            (None, Err(error)) if goes_on => {
                complain(format_args!("{error}; paste all of it, from http://localhost"))
            }
            (None, _) => {}
        }
        if !goes_on {
            return outcome;
        }
    }
    Err(Error::cancelled())
}

/// Serves the callback, as plain text, on both addresses that `localhost` may stand for. Answers with the port.
async fn listen(
    port: u16,
    answers: &mpsc::Sender<Answer>,
    stop: &CancellationToken,
    servers: &mut JoinSet<io::Result<()>>,
) -> Result<u16> {
    let first = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    let first = first.context(format_args!("cannot listen on port {port} (`oauth.callback_port`)"))?;
    let port = first.local_addr()?.port();
    let answers = answers.clone();
    let callback = move |uri: Uri| {
        let (answers, (page, text)) = (answers.clone(), oneshot::channel::<String>());
        async move {
            let url = format!("http://localhost/?{}", uri.query().unwrap_or_default());
            _ = answers.send(Answer { url, page: Some(page) }).await;
            text.await.unwrap_or_default()
        }
    };
    let router = Router::new().route("/callback", get(callback));
    for listener in [first].into_iter().chain(TcpListener::bind((Ipv6Addr::LOCALHOST, port)).await) {
        let served =
            axum::serve(listener, router.clone()).with_graceful_shutdown(stop.clone().cancelled_owned());
        servers.spawn(served.into_future());
    }
    Ok(port)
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
