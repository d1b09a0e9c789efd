//! The services over HTTP and WebSocket, for any JSON-RPC client.
//!
//! Each connection becomes a client of the daemon's socket. A request passes `gate` (Host, Origin, token),
//! `rpc` (jsonrpsee, limits), and `methods` and `vetting` (what the token may do) on its way there.

mod config;
mod gate;
mod keyring;
mod link;
mod listener;
pub mod methods;
mod private_output;
mod rate;
mod rpc;
pub mod tokens;
mod vetting;

use std::{
    cell::Cell,
    fs,
    io::ErrorKind,
    net::SocketAddr,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use dshd_sdk::{
    Code, Context, Cx, Declare, Error, Json, Plugin, Result,
    api::{llm::Resolve, scope::AnyScope},
    client::environment,
    contracts,
    home::Home,
    kernel::{DaemonStatus, Initialize, Level, ROOT, ScopeOpen},
    saved, spawn, wire,
};
use indexmap::IndexMap;
use tokio::{net::TcpListener, sync::Semaphore};
use tokio_rustls::TlsAcceptor;

pub use crate::config::Config;
use crate::{keyring::Keyring, rate::Failures, tokens::TokenFile};

// These are for `dshd gateway`. No token can call them, and no plugin.
contracts! {
    method(idempotent) "gateway.status": GetStatus => Status;
    method(idempotent) "gateway.useEnvironment": UseEnvironment => ();
    method(idempotent) "gateway.reloadTokens": ReloadTokens => ();
}

#[wire]
pub struct GetStatus {}

#[wire]
pub struct Status {
    pub url: String,
    /// The connections that have shown a token.
    pub connections: usize,
    /// The model of a new session, or else why there is none.
    pub model: Option<String>,
    pub model_error: Option<String>,
}

/// Sets the environment of the sessions that the gateway opens, until the daemon stops.
#[wire]
pub struct UseEnvironment {
    pub env: Environment,
}

/// Once it has answered, a token that is no longer in the file can do nothing more.
#[wire]
pub struct ReloadTokens {}

type Environment = IndexMap<String, String>;

/// Its data keeps the environment through this plugin's restarts and `dshd restart`, with no secret on the disk.
const SCOPE: &str = "gateway";

pub struct Gateway {
    shared: Arc<Shared>,
    tls: Option<TlsAcceptor>,
    /// Has the port that was taken for `port = 0`, so that clients find it again after a restart.
    port_file: PathBuf,
    port: Cell<Option<u16>>,
}

/// What all connections use.
struct Shared {
    config: Config,
    socket: PathBuf,
    keyring: Keyring,
    failures: Failures,
    /// One for each connection that has shown a token.
    seats: Arc<Semaphore>,
    env: Mutex<Environment>,
}

impl Plugin for Gateway {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().exclusive().optional(&["llm"]);
        declare.serve(Self::status).serve(Self::use_environment).serve(Self::reload_tokens);
    }

    async fn initialize(config: Config, init: Initialize) -> Result<Self> {
        if init.scope != ROOT {
            return Err(Error::invalid("the gateway belongs in config.toml, not in a preset or a session"));
        }
        let (tls, home) = (config.tls()?, Home::at(init.home)?);
        let shared = Shared {
            socket: home.socket(),
            keyring: Keyring::new(TokenFile::of(&home), config.limits.calls_per_minute),
            failures: Failures::new(config.limits.failures_per_minute),
            seats: Arc::new(Semaphore::new(config.limits.connections)),
            env: Mutex::default(),
            config,
        };
        Ok(Self {
            shared: Arc::new(shared),
            tls,
            port_file: init.data_dir.join("port"),
            port: Cell::new(None),
        })
    }

    async fn activate(&'static self, cx: Cx) -> Result<()> {
        // A private daemon reads the same config, and must leave the port to the service.
        if cx.call(DaemonStatus {}).await?.socket != self.shared.socket {
            return Ok(());
        }
        let kept = cx.within(SCOPE).scope_data::<AnyScope>().await.ok().and_then(|data| data.env);
        *lock(&self.shared.env) = kept.unwrap_or_else(environment);
        let listener = self.bind(&cx).await?;
        self.port.set(Some(listener.local_addr()?.port()));
        spawn(listener::serve(listener, self.tls.clone(), self.shared.clone()));
        Ok(())
    }
}

impl Gateway {
    async fn bind(&self, cx: &Cx) -> Result<TcpListener> {
        let Config { address, port, .. } = self.shared.config;
        let last = fs::read_to_string(&self.port_file).ok().and_then(|text| text.parse::<u16>().ok());
        if let Some(last) = last.filter(|_| port == 0) {
            match TcpListener::bind((address, last)).await {
                Ok(listener) => return Ok(listener),
                Err(error) => cx.log(Level::Warn, format_args!("cannot keep port {last}: {error}")),
            }
        }
        let listener = match TcpListener::bind((address, port)).await {
            Err(error) if error.kind() == ErrorKind::AddrInUse => {
                let remedy = "choose another with `dshd gateway enable --port NUMBER`";
                return Err(Error::new(Code::CONFLICT, format!("port {port} is in use; {remedy}")));
            }
            bound => bound.context(format_args!("cannot listen on {}", SocketAddr::new(address, port)))?,
        };
        if port == 0 {
            let taken = listener.local_addr()?.port().to_string();
            saved::replace(&self.port_file, taken, 0o600).context(self.port_file.display())?;
        }
        Ok(listener)
    }

    async fn status(&self, cx: Cx, _: GetStatus) -> Result<Status> {
        check_is_client(&cx)?;
        let no_port = || Error::failed("a private daemon has no gateway; run `dshd gateway enable`");
        let url = self.shared.config.url(self.port.get().ok_or_else(no_port)?);
        let env = lock(&self.shared.env).clone();
        let (model, model_error) = match cx.call(Resolve { model: None, env: Some(env) }).await {
            Ok(model) => (Some(model.name), None),
            Err(error) => (None, Some(error.message)),
        };
        let connections = self.shared.config.limits.connections - self.shared.seats.available_permits();
        Ok(Status { url, connections, model, model_error })
    }

    async fn use_environment(&self, cx: Cx, given: UseEnvironment) -> Result<()> {
        check_is_client(&cx)?;
        let data = Json::of(&given).parse()?;
        let carry_to = Some(SCOPE.to_owned());
        cx.call(ScopeOpen { name: SCOPE.to_owned(), data, carry_to, ..ScopeOpen::default() }).await?;
        *lock(&self.shared.env) = given.env;
        Ok(())
    }

    async fn reload_tokens(&self, cx: Cx, _: ReloadTokens) -> Result<()> {
        check_is_client(&cx)?;
        self.shared.keyring.reload();
        Ok(())
    }
}

fn check_is_client(cx: &Cx) -> Result<()> {
    match cx.caller() {
        Some(entry) => Err(forbidden(format!("`{entry}` may not manage the gateway; use `dshd gateway`"))),
        None => Ok(()),
    }
}

fn forbidden(message: impl std::fmt::Display) -> Error {
    Error::new(Code::FORBIDDEN, message)
}

/// The refusal of what passes the limit of this name.
fn over_limit(what: &str, name: &str, limit: impl std::fmt::Display) -> Error {
    Error::new(Code::LIMIT, format!("{what}; `limits.{name}` of the gateway is {limit}"))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
