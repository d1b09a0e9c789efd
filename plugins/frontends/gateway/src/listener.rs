//! Accepts connections, and closes those that are idle or whose token has ended.

use std::{
    collections::VecDeque,
    convert::Infallible,
    sync::{Arc, Weak},
    time::Duration,
};

use dshd_sdk::spawn;
use jsonrpsee::server::{HttpBody, HttpRequest};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    time::sleep,
};
use tokio_rustls::TlsAcceptor;

use crate::{
    Shared,
    gate::Gate,
    link::{Link, Watched},
};

/// Past this many connections that have shown no token, the oldest is closed. So they lock nobody out.
const STRANGERS: usize = 256;

/// How often a connection is looked at. It is also the least time that a WebSocket stays open after its token
/// has ended, so that its client is told why.
const TICK: Duration = Duration::from_millis(500);

/// The first byte that a client of TLS sends.
const TLS_HANDSHAKE: u8 = 22;

const USE_TLS: &[u8] = b"HTTP/1.1 400 Bad Request\r\ncontent-length: 37\r\nconnection: close\r\n\r\n\
                         This port takes https:// and wss://.\n";

pub async fn serve(listener: TcpListener, tls: Option<TlsAcceptor>, shared: Arc<Shared>) {
    let gate = Arc::new(Gate::new(shared.clone()));
    let mut strangers = VecDeque::<Weak<Link>>::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of descriptors, most likely, which passes.
            sleep(TICK).await;
            continue;
        };
        let Ok(link) = Link::new(&stream, &shared.config.limits) else { continue };
        strangers.retain(|link| link.upgrade().is_some_and(|link| link.is_stranger()));
        strangers.push_back(Arc::downgrade(&link));
        if strangers.len() > STRANGERS
            && let Some(oldest) = strangers.pop_front().and_then(|link| link.upgrade())
        {
            oldest.close();
        }
        spawn(supervise(Closing(link.clone()), shared.clone()));
        spawn(converse(stream, tls.clone(), link, gate.clone()));
    }
}

/// A WebSocket runs in tasks of jsonrpsee's, which would outlast this plugin's activation.
struct Closing(Arc<Link>);

impl Drop for Closing {
    fn drop(&mut self) {
        self.0.close();
    }
}

async fn supervise(closing: Closing, shared: Arc<Shared>) {
    let (link, idle, mut has_ended) = (&closing.0, shared.config.limits.idle(), false);
    while link.closed.run_until_cancelled(sleep(TICK)).await.is_some()
        && !has_ended
        && link.idle_time() < idle
    {
        if !link.is_stranger() {
            shared.keyring.refresh();
        }
        has_ended = link.grant().is_some_and(|grant| grant.ended.is_cancelled());
    }
}

async fn converse(mut stream: TcpStream, tls: Option<TlsAcceptor>, link: Arc<Link>, gate: Arc<Gate>) {
    let Some(tls) = tls else { return serve_http(stream, link, gate).await };
    let mut first = [0];
    if stream.peek(&mut first).await.is_ok() && first != [TLS_HANDSHAKE] {
        _ = stream.read(&mut [0; 4096]).await;
        _ = stream.write_all(USE_TLS).await;
        return link.close();
    }
    match tls.accept(stream).await {
        Ok(stream) => serve_http(stream, link, gate).await,
        Err(_) => link.close(),
    }
}

async fn serve_http<S>(stream: S, link: Arc<Link>, gate: Arc<Gate>)
where
    S: AsyncRead + AsyncWrite + Send + Unpin + 'static,
{
    let stream = Watched(stream, link.clone());
    let service = tower::service_fn(move |request: HttpRequest<_>| {
        let (gate, link, request) = (gate.clone(), link.clone(), request.map(HttpBody::new));
        async move { Ok::<_, Infallible>(gate.answer(link, request).await) }
    });
    // An error means that the client has gone, or does not speak HTTP.
    _ = jsonrpsee::server::serve(stream, service).await;
}
