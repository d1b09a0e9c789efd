//! Messages over streamable HTTP. A request ends when its reply cannot be read, and when its stream
//! has broken and cannot be resumed.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use dshd_sdk::Json;
use futures_util::{StreamExt, stream};
use rmcp::{
    RoleClient,
    model::{ClientJsonRpcMessage, ErrorData, RequestId, ServerJsonRpcMessage},
    transport::{
        StreamableHttpClientTransport, Transport,
        common::client_side_sse::BoxedSseResponse,
        streamable_http_client::{
            SseError, StreamableHttpClient, StreamableHttpClientTransportConfig,
            StreamableHttpPostResponse as Posted,
        },
    },
};
use sse_stream::Sse;

use crate::{
    listing,
    sender::{Failure, Headers, Sender},
    unreadable::{self, NO_REPLY, Outline, answered, is_same, unreadable_reply},
};

/// An event of one word up to this length, such as `ping`, only keeps the connection open.
const KEEP_ALIVE_BYTES: usize = 16;

/// Opens the transport to a server.
pub fn connect(sender: &Sender) -> impl Transport<RoleClient> + use<> {
    let config = StreamableHttpClientTransportConfig::with_uri(sender.url.as_str())
        .custom_headers(sender.headers.clone());
    let client = Client { sender: sender.clone(), last_events: Arc::default(), has_stream: Arc::default() };
    StreamableHttpClientTransport::with_client(client, config)
}

#[derive(Clone)]
struct Client {
    sender: Sender,
    /// For each open request, the id of the event after which its stream would be resumed.
    last_events: Arc<Mutex<HashMap<RequestId, String>>>,
    /// Whether the server has opened a stream that belongs to no request. Locked while it is asked for one.
    has_stream: Arc<tokio::sync::Mutex<bool>>,
}

impl Client {
    fn last_events(&self) -> MutexGuard<'_, HashMap<RequestId, String>> {
        self.last_events.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The stream of one request, with an error in the place of a reply that cannot be read.
    fn checked(&self, request: RequestId, events: BoxedSseResponse) -> BoxedSseResponse {
        let client = self.clone();
        let check = move |event: Result<Sse, SseError>| {
            let reply = match &event {
                Ok(event) => {
                    client.last_events().extend(event.id.clone().map(|id| (request.clone(), id)));
                    reply_in(event, &request)
                }
                // The connection broke, and the stream may be resumed.
                Err(SseError::Body(_)) => None,
                Err(error) => Some(unreadable_reply(request.clone(), error)),
            };
            let Some(reply) = reply else { return event };
            client.last_events().remove(&request);
            Ok(event_of(&reply))
        };
        events.map(check).boxed()
    }
}

fn event_of(message: &ServerJsonRpcMessage) -> Sse {
    Sse::default().data(Json::of(message).text())
}

/// What ends the request, if the event does.
fn reply_in(event: &Sse, request: &RequestId) -> Option<ServerJsonRpcMessage> {
    let is_message = matches!(event.event.as_deref(), None | Some("" | "message"));
    let data = event.data.as_deref().filter(|_| is_message)?.trim();
    if data.len() <= KEEP_ALIVE_BYTES && data.chars().all(|c| c.is_alphanumeric() || "-_".contains(c)) {
        return None;
    }
    match unreadable::parse(data.as_bytes()) {
        Ok(ServerJsonRpcMessage::Request(_) | ServerJsonRpcMessage::Notification(_)) => None,
        Ok(message) => Some(as_reply(message, request)),
        Err(_) if Outline::of(data.as_bytes()).has("method") => None,
        Err(why) => Some(unreadable_reply(request.clone(), why)),
    }
}

/// The answer to a POST is its request's, whatever id it has.
fn as_reply(message: ServerJsonRpcMessage, request: &RequestId) -> ServerJsonRpcMessage {
    match message {
        message if answered(&message).is_some_and(|id| is_same(id, request)) => listing::for_library(message),
        ServerJsonRpcMessage::Error(error) => ServerJsonRpcMessage::error(error.error, Some(request.clone())),
        _ => unreadable_reply(request.clone(), "it is not the reply to this request"),
    }
}

/// Whether the server took the request and only its reply is at fault, so that the session is still good.
pub fn is_bad_body(error: &Failure) -> bool {
    match error {
        Failure::ResponseBodyTooLarge { .. } | Failure::UnexpectedContentType(_) => true,
        // The library words a status that is not a success as `HTTP 400: ...`.
        Failure::UnexpectedServerResponse(why) => !why.starts_with("HTTP "),
        _ => false,
    }
}

impl StreamableHttpClient for Client {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<Posted, Failure> {
        let request = match &message {
            ClientJsonRpcMessage::Request(request) => Some(request.id.clone()),
            _ => None,
        };
        let has_session = session.is_some();
        let is_initialize =
            matches!(&message, ClientJsonRpcMessage::Request(it) if it.request.method() == "initialize");
        let posted = self.sender.post(&uri, message, session, headers).await;
        let Some(request) = request else { return posted };
        match posted {
            // That is how many servers say that they have forgotten the session. A failure leads to a new one.
            Ok(Posted::Json(ServerJsonRpcMessage::Error(error), _)) if error.id.is_none() && has_session => {
                Err(Failure::UnexpectedServerResponse(error.error.message))
            }
            Ok(Posted::Json(message, session)) => Ok(Posted::Json(as_reply(message, &request), session)),
            Ok(Posted::Sse(events, session)) => Ok(Posted::Sse(self.checked(request, events), session)),
            Ok(Posted::Accepted) if !*self.has_stream.lock().await => {
                Ok(Posted::Json(unreadable_reply(request, "it is empty"), None))
            }
            Err(error) if is_bad_body(&error) && !is_initialize => {
                Ok(Posted::Json(unreadable_reply(request, error), None))
            }
            posted => posted,
        }
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), Failure> {
        self.sender.delete(&uri, session, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<BoxedSseResponse, Failure> {
        let resumed = self
            .last_events()
            .iter()
            .find(|(_, id)| Some(*id) == last_event.as_ref())
            .map(|(it, _)| it.clone());
        let has_stream = if resumed.is_none() { Some(self.has_stream.lock().await) } else { None };
        let events = self.sender.get(&uri, session, last_event, headers).await;
        has_stream.into_iter().for_each(|mut has_stream| *has_stream = events.is_ok());
        match (resumed, events) {
            (Some(request), Ok(events)) => Ok(self.checked(request, events)),
            // The library would try again for ever.
            (Some(request), Err(error)) if !matches!(error, Failure::SessionExpired) => {
                self.last_events().remove(&request);
                let error =
                    ErrorData::new(NO_REPLY, "was lost during the call: its stream cannot be resumed", None);
                Ok(stream::iter([Ok(event_of(&ServerJsonRpcMessage::error(error, Some(request))))]).boxed())
            }
            (_, events) => events,
        }
    }
}
