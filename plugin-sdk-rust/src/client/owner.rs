use std::time::Duration;

use dshd_api::{
    agents::{self, Leave, Left, Own},
    content::Block,
    log::Delivery,
    sessions::new_key,
    terms::{SetTerms, Terms},
};
use dshd_protocol::{Code, Result};
use tokio::{sync::oneshot, task::JoinHandle};

use super::{Client, Session};

/// The wait before trying again while `agents` is down.
const ABSENCE: Duration = Duration::from_secs(1);

/// Ties one input, and all that comes of it, to this process. When the owner is dropped or the process
/// dies, that work ends, unless another frontend is attached. The daemon's death ends nothing.
pub struct Owner {
    session: Session,
    input: String,
    is_known: bool,
    task: JoinHandle<()>,
}

impl Session {
    /// Returns once the daemon knows of the owner. Open the session as `paused`, so that nothing runs
    /// before that.
    pub async fn own(&self) -> Owner {
        let (session, input, pid) = (self.id().to_owned(), new_key(), Some(std::process::id()));
        let own = Own::new(session, &input).with_resumed(self.0.opened.resumed).with_pid(pid);
        let (known, is_known) = oneshot::channel();
        let task = tokio::spawn(keep_owning(self.0.client.clone(), own, known));
        let mut owner = Owner { session: self.clone(), input, is_known: false, task };
        owner.is_known = is_known.await.is_ok();
        owner
    }
}

impl Owner {
    /// The key of its input.
    pub fn input(&self) -> &str {
        &self.input
    }

    /// False if the daemon has no `agents.own`, as one of an older release. Then the work outlives this.
    pub fn is_known(&self) -> bool {
        self.is_known
    }

    /// Binds the input to terms. Call it before [`send`](Self::send). With `from_now`, the limits also hold for a
    /// slash command that runs first.
    pub async fn set_terms(&self, terms: Terms, from_now: bool) -> Result<()> {
        let set =
            SetTerms::new(self.session.id(), &self.input, terms).with_pid(from_now.then(std::process::id));
        self.session.call(set.with_resumed(self.session.0.opened.resumed)).await
    }

    /// Queues the input. It has one key, so only the first call adds anything.
    pub async fn send(&self, content: Vec<Block>) -> Result<()> {
        let (session, key) = (self.session.id().to_owned(), Some(self.input.clone()));
        self.session
            .call(agents::Send::new(session, content).with_key(key).with_delivery(Delivery::Queue))
            .await
    }

    /// Ends what is left of its work and closes the session, unless another frontend is attached.
    /// The work of other clients goes on.
    pub async fn leave(self) -> Result<Left> {
        self.depart(false).await
    }

    /// As [`leave`](Self::leave), but its own turn ends even if another frontend is attached.
    pub async fn cancel(self) -> Result<Left> {
        self.depart(true).await
    }

    async fn depart(self, cancel: bool) -> Result<Left> {
        // This client must not count as that other frontend.
        self.session.0.attendance.end().await;
        let (session, input) = (self.session.id().to_owned(), self.input.clone());
        match self.session.call(Leave::new(session, input).with_cancel(cancel)).await {
            Err(error) if error.code == Code::UNKNOWN_METHOD && !self.is_known => {
                self.session.close().await.map(|()| Left::default())
            }
            left => left,
        }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Makes the call again after each restart of `agents` or of the daemon.
async fn keep_owning(client: Client, own: Own, known: oneshot::Sender<()>) {
    let mut known = Some(known);
    while let Ok(connection) = client.connection().await {
        let mut call = connection.call(own.clone());
        while call.next().await.is_some() {
            known.take().into_iter().for_each(|known| _ = known.send(()));
        }
        match call.await {
            Err(error) if connection.was_lost(&error).await || error.is_interruption() => {}
            _ if known.is_some() => return,
            _ => tokio::time::sleep(ABSENCE).await,
        }
    }
}
