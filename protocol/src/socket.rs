//! Both ends of the daemon's socket. They give tokio's own streams, which can close one direction alone.

use std::{io, os::fd::OwnedFd, path::Path};

use interprocess::{
    local_socket::{ConnectOptions, GenericFilePath, ListenerOptions, ToFsName},
    os::unix::{local_socket::ListenerOptionsExt, uds_local_socket},
};
use tokio::net::{UnixListener, UnixStream};

/// For its owner alone. The caller removes the file, since by then another daemon may have the path.
pub fn bind(path: &Path) -> io::Result<UnixListener> {
    let options =
        ListenerOptions::new().name(path.to_fs_name::<GenericFilePath>()?).reclaim_name(false).mode(0o600);
    let listener: uds_local_socket::tokio::Listener = options.create_tokio_as()?;
    UnixListener::from_std(OwnedFd::try_from(listener)?.into())
}

pub async fn connect(path: &Path) -> io::Result<UnixStream> {
    let options = ConnectOptions::new().name(path.to_fs_name::<GenericFilePath>()?);
    let stream = UnixStream::from(options.connect_tokio_as::<uds_local_socket::tokio::Stream>().await?);
    // If the listener's backlog is full, interprocess gives a socket that is not connected.
    stream.peer_addr().map(|_| stream)
}
