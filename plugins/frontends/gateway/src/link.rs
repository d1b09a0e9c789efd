//! One client's connection. jsonrpsee takes the stream over, so this watches its bytes, and can close it
//! from outside.

use std::{
    io,
    net::{self, IpAddr, Shutdown},
    os::fd::AsFd,
    pin::Pin,
    sync::{Arc, Mutex},
    task::{Context, Poll, ready},
    time::{Duration, Instant},
};

use dshd_sdk::Connection;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    sync::{OnceCell, OwnedSemaphorePermit, Semaphore},
};
use tokio_util::sync::CancellationToken;

use crate::{config::Limits, keyring::Grant, lock};

pub struct Link {
    /// A second handle of the socket.
    socket: net::TcpStream,
    pub peer: IpAddr,
    pub local: IpAddr,
    pub closed: CancellationToken,
    /// Each client has its own, so that none uses up another's share of the daemon's limits.
    pub daemon: OnceCell<Connection>,
    pub calls: Semaphore,
    pub subscriptions: Semaphore,
    read_bytes: usize,
    state: Mutex<State>,
}

struct State {
    /// When the client last did its part. `None` while it waits for an answer over HTTP.
    active_at: Option<Instant>,
    /// While the client reads nothing, how much it has sent.
    sent_while_blocked: Option<usize>,
    seat: Option<OwnedSemaphorePermit>,
    websocket: Option<(Arc<Grant>, Frames)>,
}

impl Link {
    pub fn new(stream: &TcpStream, limits: &Limits) -> io::Result<Arc<Self>> {
        stream.set_nodelay(true)?;
        let state =
            State { active_at: Some(Instant::now()), sent_while_blocked: None, seat: None, websocket: None };
        Ok(Arc::new(Self {
            socket: stream.as_fd().try_clone_to_owned()?.into(),
            peer: stream.peer_addr()?.ip().to_canonical(),
            local: stream.local_addr()?.ip().to_canonical(),
            closed: CancellationToken::new(),
            daemon: OnceCell::new(),
            calls: Semaphore::new(limits.open_calls),
            subscriptions: Semaphore::new(limits.subscriptions),
            read_bytes: limits.read_bytes(),
            state: Mutex::new(state),
        }))
    }

    pub fn close(&self) {
        lock(&self.state).seat = None;
        self.closed.cancel();
        _ = self.socket.shutdown(Shutdown::Both);
    }

    /// False if it has none and all are taken.
    pub fn take_seat(&self, seats: &Arc<Semaphore>) -> bool {
        let mut state = lock(&self.state);
        if state.seat.is_none() {
            state.seat = seats.clone().try_acquire_owned().ok();
        }
        state.seat.is_some()
    }

    /// It is open, and has not shown a token.
    pub fn is_stranger(&self) -> bool {
        lock(&self.state).seat.is_none() && !self.closed.is_cancelled()
    }

    /// The client is not idle while it waits for an answer.
    pub fn set_answering(&self, is_answering: bool) {
        lock(&self.state).active_at = (!is_answering).then(Instant::now);
    }

    pub fn idle_time(&self) -> Duration {
        lock(&self.state).active_at.map(|at| at.elapsed()).unwrap_or_default()
    }

    pub fn become_websocket(&self, grant: Arc<Grant>) {
        lock(&self.state).websocket = Some((grant, Frames::default()));
    }

    /// The token of a WebSocket. Over HTTP, each request has its own.
    pub fn grant(&self) -> Option<Arc<Grant>> {
        lock(&self.state).websocket.as_ref().map(|(grant, _)| grant.clone())
    }

    /// Bytes of an HTTP request do not count as activity, or a client could trickle one for ever.
    fn note_read(&self, bytes: &[u8]) -> io::Result<()> {
        let state = &mut *lock(&self.state);
        let Some((grant, frames)) = &mut state.websocket else { return Ok(()) };
        state.active_at = Some(Instant::now());
        if let Some(sent) = &mut state.sent_while_blocked {
            *sent += bytes.len();
        }
        let why = if frames.longest_message(bytes) > self.read_bytes as u64 {
            "a message was over twice `limits.request_bytes`"
        } else if state.sent_while_blocked.is_some_and(|sent| sent > self.read_bytes) {
            // jsonrpsee would keep every request until its answer is read.
            "it sent much and read nothing"
        } else {
            return Ok(());
        };
        eprintln!("closed a WebSocket of the token `{}`: {why}", grant.token.name);
        Err(io::Error::other(why))
    }

    /// A write that had to wait and then goes on shows that the client reads.
    fn note_write<T>(&self, polled: Poll<T>) -> Poll<T> {
        let mut state = lock(&self.state);
        if polled.is_pending() {
            state.sent_while_blocked.get_or_insert(0);
        } else if state.sent_while_blocked.take().is_some() {
            state.active_at = state.active_at.map(|_| Instant::now());
        }
        polled
    }
}

/// A link's stream, after TLS. Dropping it closes the link.
pub struct Watched<S>(pub S, pub Arc<Link>);

impl<S> Drop for Watched<S> {
    fn drop(&mut self) {
        self.1.close();
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Watched<S> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        if self.1.closed.is_cancelled() {
            return Poll::Ready(Err(io::ErrorKind::ConnectionAborted.into()));
        }
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.0).poll_read(cx, buffer))?;
        let noted = self.1.note_read(&buffer.filled()[before..]);
        if noted.is_err() {
            buffer.set_filled(before);
            self.1.close();
        }
        Poll::Ready(noted)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Watched<S> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let polled = Pin::new(&mut self.0).poll_write(cx, bytes);
        self.1.note_write(polled)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        let polled = Pin::new(&mut self.0).poll_flush(cx);
        self.1.note_write(polled)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}

/// Finds the lengths of a WebSocket's messages from their frames' headers (RFC 6455, section 5.2).
///
/// jsonrpsee would answer one that is too long with its own code -32007, which in dshd means `NOT_FOUND`,
/// and with no id. Nothing can change that answer, so the link is closed before it comes to that.
#[derive(Default)]
struct Frames {
    header: Vec<u8>,
    payload_left: u64,
    message_bytes: u64,
}

impl Frames {
    /// The longest message that these bytes announce, as far as its frames have come.
    fn longest_message(&mut self, mut bytes: &[u8]) -> u64 {
        let mut longest = 0;
        loop {
            let skipped = self.payload_left.min(bytes.len() as u64);
            self.payload_left -= skipped;
            let Some((byte, rest)) = bytes[skipped as usize..].split_first() else { return longest };
            bytes = rest;
            self.header.push(*byte);
            let Some((opcode, length)) = parse_header(&self.header) else { continue };
            self.header.clear();
            self.payload_left = length;
            match opcode {
                0 => self.message_bytes = self.message_bytes.saturating_add(length),
                1..8 => self.message_bytes = length,
                // A control frame may come between the frames of a message.
                _ => {}
            }
            longest = longest.max(self.message_bytes);
        }
    }
}

/// The opcode and the payload's length, once the header is whole.
fn parse_header(header: &[u8]) -> Option<(u8, u64)> {
    let [first, second, rest @ ..] = header else { return None };
    let length_bytes = match second & 0x7f {
        126 => 2,
        127 => 8,
        _ => 0,
    };
    let mask_bytes = if second & 0x80 == 0 { 0 } else { 4 };
    (rest.len() == length_bytes + mask_bytes).then(|| {
        let long = rest[..length_bytes].iter().fold(0, |length, byte| (length << 8) | u64::from(*byte));
        (first & 0x0f, if length_bytes == 0 { u64::from(second & 0x7f) } else { long })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn frame(first: u8, length: usize) -> Vec<u8> {
        let header = match length {
            0..126 => vec![first, 0x80 | length as u8],
            126..65536 => [&[first, 0xfe][..], &(length as u16).to_be_bytes()].concat(),
            _ => [&[first, 0xff][..], &(length as u64).to_be_bytes()].concat(),
        };
        [header, vec![0xff; 4 + length]].concat()
    }

    #[test]
    fn a_message_is_as_long_as_its_frames_however_its_bytes_arrive() {
        for (frames, longest) in [
            (vec![(0x81, 5), (0x81, 0), (0x81, 7)], 7),
            (vec![(0x81, 300), (0x82, 70_000), (0x81, 1)], 70_000),
            (vec![(0x01, 200), (0x8a, 100), (0x00, 200), (0x80, 1), (0x81, 300)], 401),
        ] {
            let bytes: Vec<u8> =
                frames.into_iter().flat_map(|(first, length)| frame(first, length)).collect();
            for size in [1, 3, 1 << 20] {
                let mut frames = Frames::default();
                assert_eq!(bytes.chunks(size).map(|part| frames.longest_message(part)).max(), Some(longest));
            }
        }
    }
}
