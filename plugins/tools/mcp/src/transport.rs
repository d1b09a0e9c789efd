//! Opening a connection to a server: finding its transport and its revision of the protocol.

use std::time::Duration;

use dshd_mcp_config::{Launch, Revision, Transport};
use dshd_sdk::{Context, Error, Result};
use rmcp::{
    RoleClient, ServiceError,
    model::ProtocolVersion,
    service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService},
};
use tokio::time::timeout;

use crate::{
    config::Config,
    handler::{Handler, lock},
    http, oauth,
    process::{LINE_BYTES, Process, printed_headers},
    sender::{Failure, Sender, innermost},
    sse::Events,
    target::Target,
};

/// How long a handshake that is only a guess may take, after which the next is tried.
const GUESS_WAIT: Duration = Duration::from_secs(10);

type Service = RunningService<RoleClient, Handler>;

pub struct Connection {
    pub service: Service,
    pub process: Option<Process>,
}

impl Connection {
    pub async fn open(name: &str, target: &Target, config: &Config, handler: &Handler) -> Result<Self> {
        let Some(url) = &target.launch.url else {
            return Self::over_stdio(name, target, config, handler).await;
        };
        let mut target = target.clone();
        if let Some(script) = &target.launch.headers_command {
            let printed = printed_headers(name, script, &target).await.context("its command for headers")?;
            handler.echoes.add_headers(&printed);
            lock(&handler.printed_headers).clone_from(&printed);
            target.launch.headers.extend(printed);
        }
        let service =
            over_http(&Sender::new(url, &target, config, &handler.echoes)?, &target.launch, handler).await;
        let service = service.map_err(|error| explain(&error, url))?;
        Ok(Self { service, process: None })
    }

    /// `initialize` is tried first, since an older server may not survive any other first request.
    async fn over_stdio(name: &str, target: &Target, config: &Config, handler: &Handler) -> Result<Self> {
        let both = [Revision::WithSessions, Revision::Stateless];
        let mut refusal = None;
        for revision in both.into_iter().filter(|it| target.launch.revision.is_none_or(|only| only == *it)) {
            let (process, pipes) = Process::start(name, target, &handler.echoes)?;
            let error = match handler.clone().serve_with_lifecycle(pipes, handshake(revision)).await {
                Ok(service) => return Ok(Self { service, process: Some(process) }),
                Err(ClientInitializeError::JsonRpcError(error)) => {
                    refusal.get_or_insert(Error::failed(error.message));
                    continue;
                }
                Err(
                    ClientInitializeError::ConnectionClosed(_) | ClientInitializeError::TransportError { .. },
                ) => process.end(config).await,
                Err(error) => Error::failed(error),
            };
            return Err(refusal.unwrap_or(error));
        }
        Err(refusal.unwrap_or_else(Error::cancelled))
    }
}

fn handshake(revision: Revision) -> ClientLifecycleMode {
    match revision {
        Revision::WithSessions => ClientLifecycleMode::Initialize,
        Revision::Stateless => {
            ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] }
        }
    }
}

/// From the newest way to the oldest. Each has a transport of its own, since a failure may end the transport.
async fn over_http(
    sender: &Sender,
    launch: &Launch,
    handler: &Handler,
) -> Result<Service, ClientInitializeError> {
    let streamable =
        |revision| handler.clone().serve_with_lifecycle(http::connect(sender), handshake(revision));
    let sse = async || {
        let refused = |error| ClientInitializeError::transport::<Events>(error, "open its stream");
        let events = Events::open(sender).await.map_err(refused)?;
        handler.clone().serve_with_lifecycle(events, ClientLifecycleMode::Initialize).await
    };
    let is_final = |outcome: &Result<Service, ClientInitializeError>| {
        outcome.as_ref().err().is_none_or(|error| error.auth_challenge().is_some() || is_denied(error))
    };
    if launch.transport == Some(Transport::Sse) {
        return sse().await;
    }
    if launch.revision == Some(Revision::Stateless) {
        return streamable(Revision::Stateless).await;
    }
    let mut is_slow = false;
    if launch.revision.is_none() {
        match timeout(GUESS_WAIT, streamable(Revision::Stateless)).await {
            Ok(outcome) if is_final(&outcome) => return outcome,
            outcome => is_slow = outcome.is_err(),
        }
    }
    match streamable(Revision::WithSessions).await {
        Err(ClientInitializeError::JsonRpcError(_)) if is_slow => streamable(Revision::Stateless).await,
        Err(error) if launch.transport.is_none() && may_speak_sse(&error) => {
            timeout(GUESS_WAIT, sse()).await.ok().filter(is_final).unwrap_or(Err(error))
        }
        outcome => outcome,
    }
}

fn is_denied(error: &ClientInitializeError) -> bool {
    matches!(error, ClientInitializeError::TransportError { error, .. } if oauth::denial(error).is_some())
}

/// Whether the POST was refused as a server of the older transport refuses it.
fn may_speak_sse(error: &ClientInitializeError) -> bool {
    let ClientInitializeError::TransportError { error, .. } = error else { return false };
    let Some(Failure::UnexpectedServerResponse(why)) = error.error.downcast_ref::<Failure>() else {
        return false;
    };
    ["HTTP 400", "HTTP 404", "HTTP 405"].iter().any(|status| why.starts_with(status))
}

/// The innermost cause, which is the one that a person can act on. A URL may hold a key.
pub fn explain(error: &(dyn std::error::Error + 'static), url: &str) -> Error {
    let error = match (error.downcast_ref(), error.downcast_ref()) {
        (Some(ClientInitializeError::TransportError { error, .. }), _)
        | (_, Some(ServiceError::TransportSend(error))) => {
            if let Some(denial) = oauth::denial(error) {
                return Error::failed(format!("it {denial}"));
            }
            if matches!(error.error.downcast_ref(), Some(Failure::AuthRequired(_))) {
                return Error::failed(
                    "it refuses the token in its `headers`; to log in with OAuth instead, remove that",
                );
            }
            error
        }
        _ => error,
    };
    let cause: String = innermost(error).to_string().chars().take(LINE_BYTES).collect();
    Error::failed(if url.is_empty() { cause } else { cause.replace(url, "its URL") })
}
