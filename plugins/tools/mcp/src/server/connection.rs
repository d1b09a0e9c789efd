//! Keeping up the connection to a server, in the background.

use std::{pin::pin, rc::Rc, time::Duration};

use dshd_sdk::{Error, Result};
use tokio::time::{Instant, sleep, timeout};

use super::{Link, Server};
use crate::{oauth::Login, secrets, session::Session, transport::Connection};

/// A connection that has lasted this long was a success, so the count of retries starts afresh.
const STABLE_AFTER: Duration = Duration::from_secs(30);

impl Server {
    pub(super) async fn keep_connected(self: Rc<Self>) {
        let (config, mut failures) = (&self.plugin.config, 0);
        loop {
            let began = Instant::now();
            let (error, was_up) = match self.stop.run_until_cancelled(self.connect()).await {
                Some(Ok(connection)) => (self.serve(connection).await, true),
                Some(Err(error)) => (error, false),
                None => return,
            };
            if self.stop.is_cancelled() {
                return;
            }
            let error = self.masked(error);
            self.warn(format_args!("failed: {error}"));
            // A call that found the connection broken is already waiting for the next.
            if !(was_up && matches!(*self.link.borrow(), Link::Connecting)) {
                self.link.send_replace(Link::Down(error));
            }
            failures = if was_up && began.elapsed() > STABLE_AFTER { 0 } else { failures };
            let pause =
                Duration::from_millis(config.first_retry_ms.saturating_mul(2u64.saturating_pow(failures)));
            tokio::select! {
                () = self.stop.cancelled() => return,
                () = self.wanted.notified() => {}
                () = sleep(pause), if failures < config.retries && self.refusal().is_none() => failures += 1,
            }
        }
    }

    async fn connect(&self) -> Result<Connection> {
        let (config, mut target) = (&self.plugin.config, self.target.clone()?);
        target.login.iter().for_each(Login::reset);
        if target.launch.command.is_some() || target.launch.headers_command.is_some() {
            target.env = secrets::inherited(&self.cx, target.env).await;
        }
        let limit = Duration::from_millis(config.connect_ms);
        let connect = async {
            let connection = Connection::open(&self.name, &target, config, &self.handler).await?;
            self.refresh(&self.session(&connection)).await?;
            Ok(connection)
        };
        let silent = |_| Err(Error::failed(format!("it did not answer in {limit:?} (`connect_ms`)")));
        timeout(limit, connect).await.unwrap_or_else(silent)
    }

    fn session(&self, connection: &Connection) -> Session {
        Session { peer: connection.service.peer().clone(), handler: self.handler.clone() }
    }

    /// Lasts as long as the connection, and answers with why that ended.
    async fn serve(&self, connection: Connection) -> Error {
        let session = self.session(&connection);
        let Connection { service, process } = connection;
        let (closer, disconnect) = (service.cancellation_token(), self.stop.child_token());
        self.link.send_replace(Link::Up(session.clone(), disconnect.clone()));
        let follow_changes = async {
            loop {
                self.handler.changed.notified().await;
                self.follow_changes(&session).await;
            }
        };
        let mut closed = pin!(service.waiting());
        tokio::select! {
            _ = &mut closed => {}
            () = follow_changes => {}
            () = session.listen() => {}
            () = disconnect.cancelled() => {
                closer.cancel();
                _ = timeout(Duration::from_millis(self.plugin.config.stop_ms), closed).await;
            }
        }
        let cause = match process {
            Some(process) => process.end(&self.plugin.config).await,
            None => Error::failed("the connection was lost"),
        };
        disconnect.cancel();
        cause
    }
}
