use std::{io, ops::Deref, path::Path};

use dshd_protocol::{
    Code, Context, Error, Method, Result, home::Home, kernel::DaemonStopping, peer::Peer, socket::connect,
};
use tokio::sync::watch;

use crate::Cx;

/// A connection to a daemon. It is a [`Cx`] in the root scope, and may call any service.
#[derive(Clone)]
pub struct Connection {
    cx: Cx,
    /// Whether the daemon has given notice. Its sender is dropped when the connection ends.
    notice: watch::Receiver<bool>,
}

impl Connection {
    pub async fn open(socket: &Path) -> io::Result<Self> {
        let (reader, writer) = connect(socket).await?.into_split();
        let (peer, mut requests) = Peer::start(reader, writer);
        let (noticed, notice) = watch::channel(false);
        tokio::spawn(async move {
            while let Some(incoming) = requests.recv().await {
                if incoming.request.method == DaemonStopping::NAME {
                    noticed.send_replace(true);
                }
            }
        });
        Ok(Self { cx: Cx::new(peer), notice })
    }

    /// Connects to a home's background service, if that is running.
    pub async fn find(home: &Home) -> Result<Option<Self>> {
        use io::ErrorKind::{ConnectionRefused, ConnectionReset, NotFound};
        let socket = home.socket();
        match Self::open(&socket).await {
            // A reset is from a daemon that died before it accepted.
            Err(error) if matches!(error.kind(), NotFound | ConnectionRefused | ConnectionReset) => Ok(None),
            opened => opened.map(Some).context(format_args!("cannot connect to {}", socket.display())),
        }
    }

    pub fn is_closed(&self) -> bool {
        self.notice.has_changed().is_err()
    }

    /// Whether a call failed because the daemon is going or gone. If so, this waits until it is gone.
    pub(super) async fn was_lost(&self, error: &Error) -> bool {
        let lost = error.code == Code::DISCONNECTED || *self.notice.borrow();
        if lost {
            self.closed().await;
        }
        lost
    }

    /// Waits for the connection to end. True if the daemon was stopped on purpose, false if it died.
    pub async fn closed(&self) -> bool {
        let mut notice = self.notice.clone();
        while notice.changed().await.is_ok() {}
        *notice.borrow()
    }
}

impl Deref for Connection {
    type Target = Cx;

    fn deref(&self) -> &Cx {
        &self.cx
    }
}
