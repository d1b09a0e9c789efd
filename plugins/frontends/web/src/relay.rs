//! A WebSocket onto the daemon's socket: one frame is one line.

use axum::extract::ws::{Message, WebSocket};
use dshd_sdk::Result;
use futures_util::{SinkExt, StreamExt};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::UnixStream,
};

/// Ends when either side does. It buffers nothing, so a slow page meets the daemon's own limits.
pub async fn relay(page: WebSocket, daemon: UnixStream) {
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
            from_daemon.read_line(&mut line).await?;
            // A daemon that dies may leave half a line, which is no message.
            let Some('\n') = line.pop() else { break };
            to_page.send(Message::text(line)).await?;
        }
        Ok(to_page.close().await?)
    };
    // An error means that one side has gone. The page then connects again.
    _ = tokio::select! { ended = up => ended, ended = down => ended };
}
