//! A request to a server: its time limit, when it is sent again, and what the caller is told if it fails.

use std::{rc::Rc, time::Duration};

use dshd_sdk::{Code, Error, Result};
use rmcp::{ServiceError, model::ErrorCode};

use super::{Link, Server};
use crate::{
    oauth,
    sender::Failure,
    session::{Counted, Session, UNUSABLE},
    transport::explain,
    unreadable::NO_REPLY,
};

impl Server {
    /// Makes a request, once there is a connection. It is sent once more if the server has refused it unread,
    /// or if it `is_repeatable` and a stateless server's reply was lost.
    pub async fn ask<T>(
        self: &Rc<Self>,
        is_repeatable: bool,
        request: impl AsyncFn(&Session) -> Result<T, ServiceError>,
    ) -> Result<T> {
        let error_of = |code, what: String| {
            self.masked(Error::new(code, format!("the MCP server `{}` {what}", self.name)))
        };
        let launch = self.target.as_ref().ok().map(|target| &target.launch);
        let limit =
            Duration::from_millis(launch.and_then(|it| it.call_ms).unwrap_or(self.plugin.config.call_ms));
        self.follow_login().await;
        let (_open, mut is_first) = (Counted::new(&self.open_calls), true);
        loop {
            self.retry_now();
            let (session, disconnect) = match self.outcome().await {
                Link::Up(session, disconnect) => (session, disconnect),
                Link::Down(error) => return Err(error_of(Code::UNAVAILABLE, format!("is down: {error}"))),
                Link::Connecting => return Err(Error::cancelled()),
            };
            let error = tokio::select! {
                outcome = request(&session) => match outcome {
                    Ok(answer) => return Ok(answer),
                    Err(error) => error,
                },
                () = session.working_for(limit) => {
                    return Err(error_of(Code::FAILED, format!("gave no answer in {limit:?} (`call_ms`)")));
                }
            };
            let may_repeat = std::mem::take(&mut is_first);
            return Err(match error {
                // A tool's arguments that go in headers have changed.
                ServiceError::McpError(error) if error.code == ErrorCode::HEADER_MISMATCH && may_repeat => {
                    self.handler.note_change();
                    self.follow_changes(&session).await;
                    continue;
                }
                ServiceError::McpError(error) => match error.code {
                    NO_REPLY => error_of(Code::OUTCOME_UNKNOWN, error.message.into()),
                    UNUSABLE => error_of(Code::FAILED, error.message.into()),
                    _ => {
                        let data = error.data.map(|data| format!(" {data}")).unwrap_or_default();
                        self.masked(Error::failed(format!("{}{data}", error.message)))
                    }
                },
                // It was not run, and the connection is still good. New headers from a command may yet help.
                ServiceError::TransportSend(ref error)
                    if let Some(denial) = oauth::denial(error)
                        && !(may_repeat && launch.is_some_and(|it| it.headers_command.is_some())) =>
                {
                    error_of(Code::FAILED, denial.into())
                }
                ServiceError::TransportClosed | ServiceError::TransportSend(_) => {
                    let needs_headers =
                        launch.is_some_and(|it| it.headers_command.is_some()) && is_refused(&error);
                    // Over HTTP one request can fail alone, and disconnecting would end the others. If the server
                    // is really gone they fail too, and the last of them disconnects.
                    let has_other_calls = *self.open_calls.borrow() > 1 && !self.url().is_empty();
                    if !disconnect.is_cancelled() && !has_other_calls {
                        self.link.send_replace(Link::Connecting);
                        self.wanted.notify_one();
                        disconnect.cancel();
                    }
                    if may_repeat && (needs_headers || (is_repeatable && session.is_stateless())) {
                        continue;
                    }
                    let cause = explain(&error, self.url());
                    error_of(Code::OUTCOME_UNKNOWN, format!("was lost during the call: {cause}"))
                }
                error => error_of(Code::FAILED, format!("gave no usable answer: {error}")),
            });
        }
    }
}

/// Whether the server did not take the request's credentials.
fn is_refused(error: &ServiceError) -> bool {
    let ServiceError::TransportSend(error) = error else { return false };
    match error.error.downcast_ref() {
        Some(Failure::AuthRequired(_) | Failure::InsufficientScope(_) | Failure::Auth(_)) => true,
        Some(Failure::UnexpectedServerResponse(why)) => {
            why.starts_with("HTTP 401") || why.starts_with("HTTP 403")
        }
        _ => false,
    }
}
