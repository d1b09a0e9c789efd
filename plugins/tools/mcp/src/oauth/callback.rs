//! The end of a login: the browser comes back to a port on this machine, or the user pastes its last address.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr},
    time::Duration,
};

use axum::{Router, http::Uri, routing::get};
use dshd_sdk::{Code, Context, Error, Result};
use tokio::{
    net::TcpListener,
    sync::{mpsc, oneshot},
    task::JoinSet,
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use super::Flow;

const WAIT_MINUTES: u64 = 10;

/// How long the browser has to fetch the last page.
const LAST_PAGE: Duration = Duration::from_secs(1);

/// An address that the browser was sent back to. The error of its `outcome` is `AGAIN` if the login goes on.
pub struct Answer {
    pub url: String,
    pub outcome: oneshot::Sender<Result<()>>,
}

pub struct Callback {
    pub redirect: String,
    /// For an address that the user pastes.
    pub sender: mpsc::Sender<Answer>,
    answers: mpsc::Receiver<Answer>,
    stop: CancellationToken,
    servers: JoinSet<io::Result<()>>,
}

impl Callback {
    /// Serves plain text on both addresses that `localhost` may stand for.
    pub async fn listen(port: u16) -> Result<Self> {
        let first = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        let first = first.context(format_args!("cannot listen on port {port} (`oauth.callback_port`)"))?;
        let (port, (sender, answers)) = (first.local_addr()?.port(), mpsc::channel(1));
        let from_browser = sender.clone();
        let callback = move |uri: Uri| {
            let (answers, (outcome, answered)) = (from_browser.clone(), oneshot::channel());
            async move {
                let url = format!("http://localhost/?{}", uri.query().unwrap_or_default());
                _ = answers.send(Answer { url, outcome }).await;
                match answered.await {
                    Ok(Ok(())) => "dshd is logged in. You can close this page.".to_owned(),
                    Ok(Err(error)) => format!("dshd is not logged in: {error}"),
                    Err(_) => String::new(),
                }
            }
        };
        let router = Router::new().route("/callback", get(callback));
        let (stop, mut servers) = (CancellationToken::new(), JoinSet::new());
        for listener in [first].into_iter().chain(TcpListener::bind((Ipv6Addr::LOCALHOST, port)).await) {
            let served =
                axum::serve(listener, router.clone()).with_graceful_shutdown(stop.clone().cancelled_owned());
            servers.spawn(served.into_future());
        }
        Ok(Self { redirect: format!("http://localhost:{port}/callback"), sender, answers, stop, servers })
    }

    pub async fn finish(mut self, flow: &Flow) -> Result<()> {
        let answered = async {
            while let Some(answer) = self.answers.recv().await {
                let outcome = flow.finish(&answer.url).await;
                _ = answer.outcome.send(outcome.clone());
                if !outcome.as_ref().is_err_and(|error| error.code == Code::AGAIN) {
                    return outcome;
                }
            }
            Err(Error::cancelled())
        };
        let outcome = timeout(Duration::from_secs(WAIT_MINUTES * 60), answered).await;
        self.stop.cancel();
        _ = timeout(LAST_PAGE, self.servers.join_all()).await;
        outcome.unwrap_or_else(|_| Err(Error::failed(format!("no answer came in {WAIT_MINUTES} minutes"))))
    }
}
