//! What other tasks and threads tell the task that owns the kernel.

use std::{path::PathBuf, sync::Arc};

use dshd_protocol::{Error, Id, Result, kernel::Level};
use tokio::sync::mpsc;

use crate::{
    config::{Changed, Loaded},
    kernel::{CallId, Input, PeerId},
};

pub(crate) enum Event {
    Input(Input),
    /// A peer sent a line that is not a message, perhaps as the request with this id.
    Unreadable(PeerId, Option<Id>, Error),
    Printed {
        peer: PeerId,
        entry: Arc<str>,
        level: Level,
        text: String,
    },
    /// A peer that was congested has caught up.
    CaughtUp(PeerId),
    FilesChanged,
    /// The executable of a `daemon/restart` was tried. With a path, it is to take over now.
    Tried(CallId, Result<Option<PathBuf>>),
    /// The edits of a `config/change` are in the file, and it has been loaded.
    Changed(CallId, Box<Result<Changed>>),
    Loaded {
        loaded: Box<Loaded>,
        reload: Option<String>,
    },
}

/// Sending fails only once the daemon has stopped, and is then ignored.
#[derive(Clone)]
pub(crate) struct Events(pub mpsc::Sender<Event>);

impl Events {
    pub async fn send(&self, event: Event) {
        _ = self.0.send(event).await;
    }

    pub async fn input(&self, input: Input) {
        self.send(Event::Input(input)).await;
    }

    pub fn send_blocking(&self, event: Event) {
        _ = self.0.blocking_send(event);
    }
}
