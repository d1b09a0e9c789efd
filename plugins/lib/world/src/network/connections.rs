//! Judging each `connect` of a command.

use std::{io, net::SocketAddr, os::unix::net::UnixStream, path::Path, rc::Rc, sync::Arc, time::Duration};

use nix::errno::Errno;
use socket2::{Socket, Type};
use tokio::{
    net::TcpListener,
    task::{spawn_blocking, spawn_local, yield_now},
    time::timeout,
};

use super::{
    Refusals, Refused,
    proxy::{self, DNS_PORT, Proxy, is_local},
};
use crate::{
    rules::Access,
    sys::broker::{self, Address, Call, Listener, Place, Request, Target},
};

/// The C library tries these whenever it looks up a user or a host, and does without them.
const TRIED_BY_LIBC: [&str; 5] =
    ["/run/nscd", "/var/run/nscd", "/run/systemd/userdb", "/run/systemd/resolve", "/var/lib/sss"];

/// How long a connection to the proxy may take to arrive. With TCP Fast Open it waits for its first byte.
const ARRIVAL: Duration = Duration::from_secs(10);

pub struct Connections {
    pub scope: String,
    pub access: Box<dyn Fn(&Path) -> Access>,
    /// The access that a socket's path needs.
    pub needed: Access,
    /// Present if there is a list of hosts.
    pub proxy: Option<Rc<Proxy>>,
    pub refusals: Rc<Refusals>,
}

impl Connections {
    /// Runs until the last of the command's processes has ended.
    pub async fn serve(self, channel: UnixStream) {
        let Ok(listener) = Listener::receive(channel).await else {
            return self.proxy.iter().for_each(|_| self.refusals.add(Refused::Network));
        };
        let this = Rc::new(self);
        while let Some(call) = listener.next().await {
            let this = this.clone();
            spawn_local(async move {
                let outcome = this.make(&call).await;
                call.answer(outcome);
            });
            yield_now().await;
        }
        this.proxy.iter().for_each(|proxy| proxy.hosts.ended.cancel());
    }

    async fn make(&self, call: &Call) -> io::Result<()> {
        let Request::Connect(socket, Target { place, address }) = call.request().await? else {
            return call.give_mute_socket();
        };
        match (place, &self.proxy) {
            (Place::File(path), _) if (self.access)(&path) < self.needed => {
                if !TRIED_BY_LIBC.iter().any(|dir| path.starts_with(dir)) {
                    self.refusals.add(Refused::Socket(path));
                }
                return Err(Errno::EACCES.into());
            }
            (Place::Abstract(name), _) => {
                let (scope, kind, shown) =
                    (self.scope.clone(), socket.r#type()?, String::from_utf8_lossy(&name).into());
                if !spawn_blocking(move || broker::is_of_scope(&scope, &name, kind)).await?? {
                    self.refusals.add(Refused::AbstractSocket(shown));
                    return Err(Errno::EACCES.into());
                }
            }
            // It cannot send. Programs connect one to learn which of their addresses they would use.
            (Place::Inet(peer), Some(_)) if socket.r#type()? == Type::DGRAM => {
                if peer.port() == DNS_PORT {
                    self.refusals.add(Refused::Lookup);
                }
            }
            (Place::Inet(proxy::ADDRESS), Some(proxy)) => {
                return connect_to(proxy, call, &socket, address).await;
            }
            (Place::Inet(peer), Some(proxy)) => tokio::select! {
                verdict = allow(proxy, peer) => verdict.map_err(|_| Errno::EACCES)?,
                error = call.interrupted() => return Err(error),
            },
            (Place::File(_) | Place::Inet(_) | Place::Nowhere, _) => {}
        }
        call.connect(&socket, address).await
    }
}

async fn allow(proxy: &Proxy, peer: SocketAddr) -> Result<(), Refused> {
    proxy.refuse_relay(peer)?;
    match peer.port() {
        _ if is_local(peer.ip()) => Ok(()),
        // The C library's second try. To ask about the name server would only puzzle the user.
        DNS_PORT => Err(proxy.hosts.refuse(Refused::Lookup)),
        _ => proxy.hosts.allow(&peer.ip().to_string()).await,
    }
}

/// Nothing listens at the proxy's address. Each connection gets a port that takes it alone, so the proxy
/// knows whose it is, and no other program can use the proxy.
async fn connect_to(
    proxy: &Rc<Proxy>,
    call: &Call,
    socket: &Arc<Socket>,
    address: Address,
) -> io::Result<()> {
    let door = TcpListener::bind((proxy::ADDRESS.ip(), 0)).await?;
    let outcome = call.connect(socket, address.with_port(door.local_addr()?.port())).await;
    if outcome.as_ref().is_err_and(|error| error.raw_os_error() != Some(Errno::EINPROGRESS as i32)) {
        return outcome;
    }
    let client = socket.local_addr()?.as_socket().ok_or(Errno::EAFNOSUPPORT)?;
    let (client, proxy) = (SocketAddr::new(client.ip().to_canonical(), client.port()), proxy.clone());
    spawn_local(async move {
        while let Ok(Ok((stream, peer))) = timeout(ARRIVAL, door.accept()).await {
            if peer == client {
                drop(door);
                return proxy.serve(stream);
            }
        }
    });
    outcome
}
