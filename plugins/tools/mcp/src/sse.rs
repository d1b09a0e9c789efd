//! Messages over the HTTP transport of 2024-11-05: one stream of events in, and a POST for each message out.

use futures_util::StreamExt;
use reqwest::Url;
use rmcp::{
    RoleClient,
    model::{ClientJsonRpcMessage, ServerJsonRpcMessage},
    transport::{
        Transport, common::client_side_sse::BoxedSseResponse,
        streamable_http_client::StreamableHttpPostResponse as Posted,
    },
};
use sse_stream::Sse;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::{
    http::is_bad_body,
    sender::{Failure, Sender, failure, within_origin},
    unreadable::{self, Outline, unreadable_reply},
};

pub struct Events {
    sender: Sender,
    /// Where messages are posted.
    endpoint: Url,
    events: BoxedSseResponse,
    /// For the replies that a server gives to the POST itself.
    replies: (UnboundedSender<ServerJsonRpcMessage>, UnboundedReceiver<ServerJsonRpcMessage>),
}

impl Events {
    pub async fn open(sender: &Sender) -> Result<Self, Failure> {
        let mut events = sender.get(sender.url.as_str(), None, None, sender.headers.clone()).await?;
        while let Some(event) = events.next().await {
            let Sse { event, data, .. } = event?;
            if event.as_deref() == Some("endpoint") {
                let named = sender.url.join(data.unwrap_or_default().trim()).map_err(failure)?;
                let endpoint = within_origin(&sender.url, named)?;
                return Ok(Self { sender: sender.clone(), endpoint, events, replies: unbounded_channel() });
            }
        }
        Err(failure("its stream ended before it named an endpoint"))
    }
}

/// The message in an event, or an error in the place of a reply that cannot be read.
fn message_in(Sse { event, data, .. }: Sse) -> Option<ServerJsonRpcMessage> {
    let data = data.filter(|_| matches!(event.as_deref(), None | Some("" | "message")))?;
    unreadable::parse(data.as_bytes()).map(Some).unwrap_or_else(|why| {
        let id = Some(Outline::of(data.as_bytes())).filter(Outline::is_reply)?.id?;
        Some(unreadable_reply(id, why))
    })
}

impl Transport<RoleClient> for Events {
    type Error = Failure;

    fn send(
        &mut self,
        item: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Failure>> + Send + 'static {
        let (sender, endpoint, replies) =
            (self.sender.clone(), self.endpoint.clone(), self.replies.0.clone());
        async move {
            match sender.post(endpoint.as_str(), item, None, sender.headers.clone()).await {
                Ok(Posted::Json(reply, _)) => _ = replies.send(reply),
                // The reply comes on the stream, so the body of a success does not matter.
                Err(error) if !is_bad_body(&error) => return Err(error),
                _ => {}
            }
            Ok(())
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let event = tokio::select! {
                reply = self.replies.1.recv() => return reply,
                event = self.events.next() => event?.ok()?,
            };
            if let Some(message) = message_in(event) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> Result<(), Failure> {
        self.events = futures_util::stream::empty().boxed();
        Ok(())
    }
}
