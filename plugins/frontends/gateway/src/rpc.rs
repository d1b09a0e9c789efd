//! JSON-RPC: calls, batches and notifications in a middleware of jsonrpsee's, and streams as its subscriptions.
//!
//! jsonrpsee's codes -32005 to -32009 mean other things than dshd's. So its own limits are set out of reach,
//! and those of the config are checked here.

mod caller;

use std::{pin::Pin, sync::Arc, time::Duration};

pub use caller::Caller;
use dshd_sdk::{Code, Error, Json, Result, wire};
use jsonrpsee::{
    Extensions, PendingSubscriptionSink, RpcModule,
    core::{BoxError, SubscriptionResult},
    server::{
        BatchRequestConfig, BatchResponseBuilder, HttpRequest, HttpResponse, MethodResponse, Methods,
        PingConfig, ResponsePayload, Server, ServerConfig, ServerHandle, StopHandle, TowerServiceBuilder,
        middleware::rpc::{
            Batch, BatchEntry, Notification, Request, RpcService, RpcServiceBuilder, RpcServiceT,
        },
        stop_channel,
    },
    types::{ErrorObject, ErrorObjectOwned, Id, Params},
};
use serde_json::value::{RawValue, to_raw_value};
use tower::{Service, layer::util::Identity};

use crate::{
    config::{LONGEST_BATCH, Limits},
    over_limit,
};

const SUBSCRIBE: &str = "subscribe";
const UNSUBSCRIBE: &str = "unsubscribe";

/// The messages that wait for a WebSocket's client. After them, the daemon pauses the streams.
const QUEUED_MESSAGES: u32 = 16;

/// How a request went that had only notifications. Over HTTP, that becomes the status.
#[derive(Clone)]
pub struct Notified(pub Result<()>);

/// The params of `subscribe`, by name or by position.
#[wire(config)]
struct Subscribe {
    method: String,
    #[serde(default)]
    params: Json,
}

/// One message of a subscription. Any number of items come before one result or error.
#[wire]
enum Step {
    Item(Json),
    Result(Json),
    Error(Error),
}

type Answering = Pin<Box<dyn Future<Output = Result<HttpResponse, BoxError>> + Send>>;

pub struct Rpc {
    builder: TowerServiceBuilder<Identity, Identity>,
    subscriptions: Methods,
    /// Dropping the second would stop every WebSocket.
    running: (StopHandle, ServerHandle),
}

impl Rpc {
    pub fn new(limits: &Limits) -> Self {
        // The link has the time-out, which also knows of a client that is busy reading.
        let pings = PingConfig::new().ping_interval(limits.idle() / 3).inactive_limit(Duration::MAX);
        let config = ServerConfig::builder()
            .max_request_body_size(limits.read_bytes() as u32)
            .max_response_body_size(u32::MAX)
            .max_connections(1 << 20)
            .max_subscriptions_per_connection(1 << 20)
            .set_batch_request_config(BatchRequestConfig::Limit(LONGEST_BATCH))
            .set_message_buffer_capacity(QUEUED_MESSAGES)
            .enable_ws_ping(pings)
            .build();
        let mut module = RpcModule::new(());
        module
            .register_subscription(SUBSCRIBE, "subscription", UNSUBSCRIBE, subscribe)
            .expect("the module has no other methods");
        let builder = Server::builder().set_config(config).to_service_builder();
        Self { builder, subscriptions: module.into(), running: stop_channel() }
    }

    pub fn answer(&self, caller: Caller, mut request: HttpRequest) -> Answering {
        let caller = Arc::new(caller);
        request.extensions_mut().insert(caller.clone());
        let forward = move |inner: RpcService| Forward { inner, caller: caller.clone() };
        let builder = self.builder.clone().set_rpc_middleware(RpcServiceBuilder::new().layer_fn(forward));
        builder.build(self.subscriptions.clone(), self.running.0.clone()).call(request)
    }
}

/// jsonrpsee wants its methods' names at compile time, so all but the two of subscriptions are answered here.
#[derive(Clone)]
struct Forward {
    inner: RpcService,
    caller: Arc<Caller>,
}

impl RpcServiceT for Forward {
    type MethodResponse = MethodResponse;
    type BatchResponse = MethodResponse;
    type NotificationResponse = MethodResponse;

    fn call<'a>(&self, request: Request<'a>) -> impl Future<Output = MethodResponse> + Send + 'a {
        let Self { inner, caller } = self.clone();
        async move {
            if caller.is_websocket && [SUBSCRIBE, UNSUBSCRIBE].contains(&request.method_name()) {
                return inner.call(request).await;
            }
            let outcome = call(&caller, &request.method, request.params.as_deref()).await;
            response(request.id, outcome)
        }
    }

    fn batch<'a>(&self, batch: Batch<'a>) -> impl Future<Output = MethodResponse> + Send + 'a {
        run_batch(self.caller.clone(), batch)
    }

    fn notification<'a>(&self, it: Notification<'a>) -> impl Future<Output = MethodResponse> + Send + 'a {
        let caller = self.caller.clone();
        async move {
            let outcome = call(&caller, &it.method, it.params.as_deref()).await;
            notified(caller.note_unanswered(outcome))
        }
    }
}

/// The calls run one after the other, and each is checked and counted by itself.
async fn run_batch(caller: Arc<Caller>, batch: Batch<'_>) -> MethodResponse {
    let limits = &caller.shared.config.limits;
    let bytes: usize = batch.iter().flatten().filter_map(BatchEntry::params).map(|it| it.get().len()).sum();
    let admitted = match batch.len() > limits.batch {
        true => Err(over_limit("the batch has too many calls, so none was made", "batch", limits.batch)),
        false => caller.check_request_size(bytes),
    };
    let (mut responses, mut room) = (BatchResponseBuilder::new_with_limit(usize::MAX), limits.response_bytes);
    let mut notifications: Option<Result<()>> = None;
    for entry in batch {
        let (id, method, params) = match entry {
            Ok(BatchEntry::Call(it)) => (Some(it.id), it.method, it.params),
            Ok(BatchEntry::Notification(it)) => (None, it.method, it.params),
            Err(malformed) => {
                let (error, id) = malformed.into_parts();
                _ = responses.append(MethodResponse::error(id, error));
                continue;
            }
        };
        let outcome = match admitted.clone() {
            Ok(()) => call(&caller, &method, params.as_deref()).await,
            Err(error) => Err(error),
        };
        let Some(id) = id else {
            let outcome = caller.note_unanswered(outcome);
            notifications = Some(notifications.unwrap_or(Ok(())).and(outcome));
            continue;
        };
        let outcome = outcome.and_then(|result| {
            room = room.checked_sub(result.text().len()).ok_or_else(|| caller.too_large_result())?;
            Ok(result)
        });
        _ = responses.append(response(id, outcome));
    }
    match notifications.filter(|_| responses.is_empty()) {
        Some(outcome) => notified(outcome),
        None => MethodResponse::from_batch(responses.finish()),
    }
}

async fn call(caller: &Caller, method: &str, params: Option<&RawValue>) -> Result<Json> {
    if [SUBSCRIBE, UNSUBSCRIBE].contains(&method) {
        let message = format!("`{method}` must be a request of its own, with an id, on a WebSocket");
        return Err(Error::new(Code::INVALID_REQUEST, message));
    }
    caller.call(method, params.map(Json::from).unwrap_or_default()).await
}

async fn subscribe(
    params: Params<'static>,
    pending: PendingSubscriptionSink,
    _: Arc<()>,
    extensions: Extensions,
) -> SubscriptionResult {
    let caller = extensions.get::<Arc<Caller>>().ok_or("the request has not passed the gate")?;
    let started = async {
        let Subscribe { method, params } = params.parse().map_err(|_| {
            Error::invalid(
                r#"`subscribe` takes a method and its params: ["sessions.follow", {"session": "ID"}]"#,
            )
        })?;
        caller.subscribe(method, params).await
    };
    let mut stream = match started.await {
        Ok(stream) => stream,
        Err(error) => {
            pending.reject(error_object(error)).await;
            return Ok(());
        }
    };
    let sink = pending.accept().await?;
    let relay = async {
        while let Some(item) = stream.next().await? {
            // This waits for a slow reader, and meanwhile the daemon pauses this stream alone.
            sink.send(to_raw_value(&Step::Item(item))?).await.map_err(|_| Error::cancelled())?;
        }
        stream.finish().await
    };
    // Leaving drops the call, which cancels it.
    let outcome = tokio::select! {
        () = sink.closed() => return Ok(()),
        outcome = caller.while_allowed(relay) => outcome,
    };
    sink.send(to_raw_value(&outcome.map_or_else(Step::Error, Step::Result))?).await?;
    // To jsonrpsee's client this is the end of the stream. It does not show the text, hence the step above.
    Err("ended".into())
}

fn response(id: Id, outcome: Result<Json>) -> MethodResponse {
    match outcome {
        Ok(result) => MethodResponse::response(id, ResponsePayload::success(result), usize::MAX),
        Err(error) => MethodResponse::error(id, error_object(error)),
    }
}

fn notified(outcome: Result<()>) -> MethodResponse {
    let mut response = MethodResponse::notification();
    response.extensions_mut().insert(Notified(outcome));
    response
}

fn error_object(Error { code, message, data }: Error) -> ErrorObjectOwned {
    ErrorObject::owned(code.0, message, data)
}
