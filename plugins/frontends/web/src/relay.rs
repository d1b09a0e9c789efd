//! A WebSocket onto the daemon's socket: one frame is one line.
//!
//! A browser tells nothing of a frame that is still on its way, so a slow link would look like a dead one. A page that
//! asks for `pieces` hears something every second: a frame that starts with `+` is a piece of a line, and may be
//! empty. The last piece starts with `=`.

use std::time::Duration;

use axum::extract::ws::{Message, WebSocket};
use dshd_sdk::Result;
use futures_util::{SinkExt, StreamExt};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::UnixStream,
    time::timeout,
};

const PIECE_BYTES: usize = 64 << 10;
const LONGEST_SILENCE: Duration = Duration::from_secs(1);

/// Ends when either side does. It buffers nothing, so a slow page meets the daemon's own limits.
pub async fn relay(page: WebSocket, daemon: UnixStream, pieces: bool) {
    let ((mut to_page, mut from_page), (from_daemon, mut to_daemon)) = (page.split(), daemon.into_split());
    let up = async {
        while let Some(frame) = from_page.next().await {
            if let Message::Text(text) = frame? {
                // In JSON, a raw line break can only be white space.
                to_daemon.write_all((text.replace('\n', " ") + "\n").as_bytes()).await?;
            }
        }
        Result::<()>::Ok(())
    };
    let down = async {
        let mut from_daemon = BufReader::new(from_daemon);
        loop {
            let mut line = String::new();
            while pieces && timeout(LONGEST_SILENCE, from_daemon.fill_buf()).await.is_err() {
                to_page.send(Message::text("+")).await?;
            }
            from_daemon.read_line(&mut line).await?;
            // A daemon that dies may leave half a line, which is no message.
            let Some('\n') = line.pop() else { break };
            let mut rest = line.as_str();
            while pieces && rest.len() > PIECE_BYTES {
                let (piece, after) = rest.split_at(rest.floor_char_boundary(PIECE_BYTES));
                to_page.send(Message::text(format!("+{piece}"))).await?;
                rest = after;
            }
            let last = if rest.len() < line.len() { format!("={rest}") } else { line };
            to_page.send(Message::text(last)).await?;
        }
        Ok(to_page.close().await?)
    };
    // An error means that one side has gone. The page then connects again.
    _ = tokio::select! { ended = up => ended, ended = down => ended };
}
