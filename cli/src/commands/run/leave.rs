//! How `dshd run` lets go of its session, and what it says about the work there.

use dshd_frontend::terminal::complain;
use dshd_sdk::{
    Code, Context, Error, Result,
    api::{
        agents::{Leave, Left, Work},
        sessions::GetState,
    },
    client::{Client, Owner, Session},
};

pub struct Leaver<'a> {
    pub client: &'a Client,
    pub session: &'a Session,
}

impl Leaver<'_> {
    /// Once the task is over. This is needed in a private daemon too, whose plugins would otherwise stop
    /// before they hear of the turn's end.
    pub async fn after(&self, owner: Owner, outcome: Result<()>) -> Result<()> {
        let id = self.session.id();
        match (outcome, self.report(owner.leave().await)) {
            (Ok(()), Err(error)) => complain(format_args!("cannot close session {id}: {error}")),
            // A plugin that the turn needs has gone. Only a new call is told which.
            (Err(error), Err(cause)) if matches!(error.code, Code::CANCELLED | Code::UNAVAILABLE) => {
                let cause =
                    self.session.call(GetState { session: id.to_owned() }).await.err().unwrap_or(cause);
                return Err(Error::failed(format!("the turn of session {id} cannot go on: {cause}")));
            }
            // The two errors have one cause. The daemon tries again once this program has ended.
            (outcome, _) => outcome?,
        }
        Ok(())
    }

    /// Before the task is over. Tells whether a turn goes on.
    pub async fn early(&self, owner: Owner, cancel: bool) -> Result<bool> {
        if !owner.is_known() {
            self.session.cancel().await?;
        }
        let left = if cancel { owner.cancel().await } else { owner.leave().await };
        self.report(left).context(format_args!("cannot end the work of session {}", self.session.id()))
    }

    /// Cancels the owner's turn over a connection of its own, for when this thread is blocked.
    pub fn cancel_apart(&self, owner: &Owner) -> impl Future<Output = ()> + Send + use<> {
        let leave =
            Leave { session: self.session.id().to_owned(), input: owner.input().to_owned(), cancel: true };
        // A private daemon ends with this process.
        let launch = (!self.client.is_private()).then(|| self.client.launch().clone());
        async move {
            if let Some(launch) = launch
                && let Ok(Some(client)) = Client::running(launch).await
            {
                // The program is about to exit, and cannot print.
                _ = client.call(leave).await;
            }
        }
    }

    /// Names what has ended, and what is left to others. Tells whether a turn goes on.
    fn report(&self, left: Result<Left>) -> Result<bool> {
        let Left { mut ended, mut kept } = match left {
            // All has ended with the daemon.
            Err(error) if error.code == Code::DISCONNECTED => return Ok(false),
            left => left?,
        };
        if self.client.is_private() {
            ended.append(&mut kept);
        }
        let is_turn = |work: &Work| work.kind == Work::TURN;
        for work in ended.iter().filter(|work| !is_turn(work)) {
            complain(format_args!("ended {work}, which was still running"));
        }
        for work in kept.iter().filter(|work| !is_turn(work)) {
            complain(format_args!("{work} goes on"));
        }
        Ok(kept.iter().any(is_turn))
    }
}
