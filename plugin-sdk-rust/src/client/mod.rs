//! Clients of the daemon's socket. This one is a whole frontend:
//!
//! ```no_run
//! use dshd_sdk::{
//!     api::{agents::Open, content::Block},
//!     client::{Client, Launch},
//! };
//!
//! # async fn ask() -> dshd_sdk::Result<()> {
//! let client = Client::service(Launch::from_env()?).await?;
//! let session = client.open(Open::new().with_cwd("/srv/app".to_owned())).await?;
//! let turn = session.prompt(vec![Block::text("Do the tests pass?")], session.opened_at()).await?;
//! println!("{}", turn.end().await?.reply.unwrap_or_default());
//! session.close().await
//! # }
//! ```

mod attendance;
mod connection;
mod launch;
mod owner;
mod session;
mod stall;

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

pub use connection::Connection;
use dshd_protocol::{
    Code, Context, Error, Json, Method, PROTOCOL, RELEASE, Result, kernel::DaemonStatus, wire,
};
pub use launch::Launch;
pub use owner::Owner;
pub use session::{Feed, Session, Turn, environment};
pub use stall::Stall;
use tokio::{process::Child, sync::Mutex};

/// How long another daemon may hold the home without listening, as it starts or stops.
const HANDOVER: Duration = Duration::from_secs(60);

/// A daemon that dies more often than this within [`DEATH_WINDOW`] is not started again.
const DEATHS: usize = 10;
const DEATH_WINDOW: Duration = Duration::from_secs(60);

/// A link to a daemon that outlasts the daemon: if that dies, the client starts it again. Cheap to clone.
#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
    attended: bool,
}

struct Shared {
    launch: Launch,
    private: bool,
    version_gap: Option<String>,
    link: Mutex<Link>,
}

struct Link {
    connection: Connection,
    /// The process of a private daemon.
    child: Option<Child>,
    deaths: Vec<Instant>,
}

/// The part of the daemon's status that every release has.
#[wire]
struct Identity {
    release: String,
    protocol: u32,
    profile: Option<String>,
    #[serde(default)]
    patches: Vec<PathBuf>,
    #[serde(default)]
    safe_mode: bool,
    #[serde(default)]
    is_replaced: bool,
}

impl Client {
    /// Connects to the background service, and starts it if it is not running.
    pub async fn service(launch: Launch) -> Result<Self> {
        let (connection, identity) = reach_service(&launch).await?;
        Ok(Self::of_service(launch, connection, identity))
    }

    /// Connects to the background service, if it is running.
    pub async fn running(launch: Launch) -> Result<Option<Self>> {
        let found = find_service(&launch).await?;
        Ok(found.map(|(connection, identity)| Self::of_service(launch, connection, identity)))
    }

    /// Boots a daemon for this client alone. It ends with [`close`](Self::close), or with this process.
    pub async fn private(launch: Launch) -> Result<Self> {
        let (connection, child) = boot_private(&launch).await?;
        let link = Mutex::new(Link { connection, child: Some(child), deaths: Vec::new() });
        Ok(Self {
            shared: Arc::new(Shared { launch, private: true, version_gap: None, link }),
            attended: false,
        })
    }

    fn of_service(launch: Launch, connection: Connection, identity: Identity) -> Self {
        let Identity { release, protocol, profile, patches, safe_mode, is_replaced } = identity;
        let shared = Arc::new(Shared {
            // After its death it must come back as it was, with the guards of its patches.
            launch: Launch { profile, patches, safe_mode, ..launch },
            private: false,
            version_gap: staleness(&release, protocol, is_replaced),
            link: Mutex::new(Link { connection, child: None, deaths: Vec::new() }),
        });
        Self { shared, attended: false }
    }

    /// Says that a person can answer the [questions](Session::questions) of the sessions that it opens.
    /// A session that no frontend attends has its approvals refused at once.
    pub fn attended(self) -> Self {
        Self { attended: true, ..self }
    }

    /// The set-up of the daemon that was reached.
    pub fn launch(&self) -> &Launch {
        &self.shared.launch
    }

    pub fn is_private(&self) -> bool {
        self.shared.private
    }

    /// A warning for the user, if the daemon is of another release, or its executable was replaced.
    pub fn version_gap(&self) -> Option<&str> {
        self.shared.version_gap.as_deref()
    }

    /// The connection of the moment. A daemon that died is started again; one that was stopped is not.
    pub async fn connection(&self) -> Result<Connection> {
        let mut link = self.shared.link.lock().await;
        if link.connection.is_closed() {
            if link.connection.closed().await {
                return Err(Error::new(Code::DISCONNECTED, "the daemon was stopped"));
            }
            link.deaths.retain(|death| death.elapsed() < DEATH_WINDOW);
            if link.deaths.len() >= DEATHS {
                return Err(Error::new(Code::DISCONNECTED, "the daemon keeps dying; see `dshd logs`"));
            }
            link.deaths.push(Instant::now());
            if self.shared.private {
                let (connection, child) = boot_private(&self.shared.launch).await?;
                (link.connection, link.child) = (connection, Some(child));
            } else {
                link.connection = reach_service(&self.shared.launch).await?.0;
            }
        }
        Ok(link.connection.clone())
    }

    /// Calls a method. An idempotent one is made again if the daemon dies under it.
    pub async fn call<M: Method + Clone>(&self, params: M) -> Result<M::Output> {
        loop {
            let connection = self.connection().await?;
            let error = match connection.call(params.clone()).await {
                Ok(output) => return Ok(output),
                Err(error) => error,
            };
            if !(connection.was_lost(&error).await && M::IDEMPOTENT) {
                return Err(error);
            }
        }
    }

    /// Stops a private daemon, and waits until it has let go of its sessions. The service runs on.
    pub async fn close(&self) {
        if let Some(mut child) = self.shared.link.lock().await.child.take() {
            // Waiting closes its standard input.
            _ = child.wait().await;
        }
    }
}

/// Names the gap between this program and a daemon of another version, with the remedy.
pub fn version_gap(release: &str, protocol: u32) -> Option<String> {
    (release != RELEASE || protocol != PROTOCOL).then(|| {
        format!(
            "the running daemon is release {release} (protocol {protocol}), and this program is {RELEASE} \
             (protocol {PROTOCOL}); run `dshd restart`"
        )
    })
}

/// As [`version_gap`], and also for a daemon whose executable was replaced by one of the same version.
pub fn staleness(release: &str, protocol: u32, is_replaced: bool) -> Option<String> {
    let replaced = "the executable was replaced, and the daemon still runs the old one; run `dshd restart`";
    version_gap(release, protocol).or_else(|| is_replaced.then(|| replaced.to_owned()))
}

async fn boot_private(launch: &Launch) -> Result<(Connection, Child)> {
    let (child, status) = launch.spawn(true).await?;
    Ok((Connection::open(&status.socket).await.context("cannot connect to the private daemon")?, child))
}

async fn find_service(launch: &Launch) -> Result<Option<(Connection, Identity)>> {
    let Some(connection) = Connection::find(&launch.home).await? else { return Ok(None) };
    let identity: Identity = match connection.call_raw(DaemonStatus::NAME, Json::empty()).await {
        Err(error) if error.code == Code::DISCONNECTED => return Ok(None),
        status => status?.parse().context("the daemon's status")?,
    };
    match version_gap(&identity.release, identity.protocol) {
        Some(gap) if identity.protocol != PROTOCOL => Err(Error::failed(gap)),
        _ => Ok(Some((connection, identity))),
    }
}

/// Of clients that start the service at once, one wins the home's lock. The others connect to its daemon.
async fn reach_service(launch: &Launch) -> Result<(Connection, Identity)> {
    let (began, mut pause) = (Instant::now(), Duration::from_millis(10));
    loop {
        if let Some(found) = find_service(launch).await? {
            return Ok(found);
        }
        let patient = began.elapsed() < HANDOVER;
        match launch.spawn(false).await {
            Ok(_) if patient => {}
            Ok(_) => return Err(Error::failed("the daemon starts but does not answer; see `dshd logs`")),
            Err(error) if error.code == Code::CONFLICT && patient => {
                tokio::time::sleep(pause).await;
                pause = (2 * pause).min(Duration::from_millis(500));
            }
            Err(error) => return Err(error),
        }
    }
}
