use std::{
    sync::{Mutex, PoisonError},
    time::Duration,
};

use dshd_api::approval::{Attach, OpenQuestion};
use tokio::{sync::watch, task::JoinHandle};

use super::Connection;

/// The wait before trying again while `approval` is down or not there.
const ABSENCE: Duration = Duration::from_secs(5);

/// Keeps a client attached to a session's questions, through restarts of `approval`.
#[derive(Default)]
pub(super) struct Attendance {
    questions: watch::Sender<Vec<OpenQuestion>>,
    task: Mutex<Option<JoinHandle<()>>>,
}

impl Attendance {
    /// The call is sent before this returns, so it is ahead of the caller's next.
    pub fn begin(&self, connection: &Connection, session: Option<String>) {
        let (connection, questions, attach) =
            (connection.clone(), self.questions.clone(), Attach::new().with_session(session));
        let mut call = connection.call(attach.clone());
        self.replace(Some(tokio::spawn(async move {
            loop {
                while let Some(open) = call.next().await {
                    questions.send_replace(open);
                }
                questions.send_replace(Vec::new());
                match call.await {
                    Err(error) if connection.was_lost(&error).await => return,
                    Err(error) if error.is_interruption() => {}
                    _ => tokio::time::sleep(ABSENCE).await,
                }
                call = connection.call(attach.clone());
            }
        })));
    }

    /// The cancel of the call is sent before this returns.
    pub async fn end(&self) {
        if let Some(task) = self.replace(None) {
            _ = task.await;
        }
    }

    pub fn questions(&self) -> watch::Receiver<Vec<OpenQuestion>> {
        self.questions.subscribe()
    }

    fn replace(&self, task: Option<JoinHandle<()>>) -> Option<JoinHandle<()>> {
        let old = std::mem::replace(&mut *self.task.lock().unwrap_or_else(PoisonError::into_inner), task);
        old.inspect(JoinHandle::abort)
    }
}

impl Drop for Attendance {
    fn drop(&mut self) {
        self.replace(None);
    }
}
