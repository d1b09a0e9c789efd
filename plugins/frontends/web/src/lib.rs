//! The web page's server. The page is a client of the daemon's socket like any other: this plugin
//! hands it out, checks who asks, and relays a WebSocket to the socket.

mod access;
mod relay;
mod routes;

use std::{
    fs,
    io::ErrorKind,
    net::Ipv4Addr,
    path::{Path, PathBuf},
    sync::Arc,
};

use dshd_sdk::{
    Code, Context, Cx, Declare, Error, Json, Plugin, Result,
    api::page::{PageAddress, ServePage},
    client::environment,
    home::Home,
    kernel::{DaemonStatus, Initialize, Level, Reason, ScopeOpen},
    spawn, wire,
};
use indexmap::IndexMap;
use tokio::{
    net::TcpListener,
    sync::{Mutex, watch},
    task::JoinHandle,
};

use crate::{access::Access, routes::Site};

const DEFAULT_PORT: u16 = 3080;

/// Its data keeps the [`Start`] through this plugin's restarts, without putting secrets on the disk.
const SCOPE: &str = "web";

#[wire(config)]
#[derive(Default)]
#[serde(default)]
pub struct Config {
    /// More names by which the page may be reached, such as that of a tunnel to 127.0.0.1.
    #[schemars(extend("x-widens" = true))]
    pub hosts: Vec<String>,
    /// A folder with a build of the page, to serve in the place of the built-in one.
    pub assets: Option<PathBuf>,
}

pub struct Web {
    site: Arc<Site>,
    /// The file of [`SavedAddress`].
    address_file: PathBuf,
    listening: Mutex<Option<Listening>>,
}

struct Listening {
    port: u16,
    task: JoinHandle<Option<std::io::Result<()>>>,
}

/// Where the page was served last, so that an open tab finds it again after a restart.
#[wire]
struct SavedAddress {
    port: u16,
    cwd: String,
}

/// What the page's sessions start from.
#[wire]
#[derive(Default)]
struct Start {
    cwd: String,
    env: IndexMap<String, String>,
}

impl Plugin for Web {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().exclusive().serve(Self::serve);
    }

    async fn initialize(Config { hosts, assets }: Config, init: Initialize) -> Result<Self> {
        let access = Access::new(&init.data_dir.join("token"), hosts)?;
        let site = Site { access, assets, home: Home::at(init.home)?, start: watch::Sender::default() };
        Ok(Self {
            site: Arc::new(site),
            address_file: init.data_dir.join("address.json"),
            listening: Mutex::default(),
        })
    }

    async fn activate(&'static self, cx: Cx) -> Result<()> {
        let Some(SavedAddress { port, cwd }) = self.saved_address() else { return Ok(()) };
        if self.is_service(&cx).await? {
            let start = cx.within(SCOPE).scope_data().await;
            self.site.start.send_replace(start.unwrap_or_else(|_| Start { cwd, env: environment() }));
            // It stays active, so that `dshd web` can choose another port.
            if let Err(error) = self.listen(port).await {
                cx.log(Level::Warn, error);
            }
        }
        Ok(())
    }

    async fn deactivate(&'static self, _: Cx, _: Reason) -> Result<()> {
        if let Some(listening) = self.listening.lock().await.take() {
            listening.close().await;
        }
        Ok(())
    }
}

impl Web {
    async fn serve(&'static self, cx: Cx, ServePage { port, cwd, env }: ServePage) -> Result<PageAddress> {
        if !self.is_service(&cx).await? {
            return Err(Error::new(Code::FORBIDDEN, "a private daemon has no web port; run `dshd web`"));
        }
        let port = port.or_else(|| Some(self.saved_address()?.port)).unwrap_or(DEFAULT_PORT);
        let port = self.listen(port).await?;
        store(&self.address_file, Json::of(&SavedAddress { port, cwd: cwd.clone() }).text())?;
        let start = Start { cwd, env };
        let data = Json::of(&start).parse()?;
        self.site.start.send_replace(start);
        let carry_to = Some(SCOPE.to_owned());
        cx.call(ScopeOpen { name: SCOPE.to_owned(), data, carry_to, ..ScopeOpen::default() }).await?;

        let (base, access) = (format!("http://127.0.0.1:{port}/"), &self.site.access);
        let one_time_url = format!("{base}?ticket={}", access.new_ticket()?);
        Ok(PageAddress { port, url: format!("{base}?token={}", access.token), one_time_url })
    }

    /// Gives the port that it got. The old one is given up only once the new one is there.
    async fn listen(&self, port: u16) -> Result<u16> {
        let mut listening = self.listening.lock().await;
        if let Some(open) = listening.as_ref().filter(|open| port == open.port || port == 0) {
            return Ok(open.port);
        }
        let listener = match TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await {
            Err(error) if error.kind() == ErrorKind::AddrInUse => {
                let message = format!("port {port} is in use; choose another with `dshd web --port NUMBER`");
                return Err(Error::new(Code::CONFLICT, message));
            }
            bound => bound.context(format_args!("cannot listen on port {port}"))?,
        };
        let port = listener.local_addr()?.port();
        let task = spawn(routes::serve(listener, self.site.clone()));
        if let Some(old) = listening.replace(Listening { port, task }) {
            old.close().await;
        }
        Ok(port)
    }

    async fn is_service(&self, cx: &Cx) -> Result<bool> {
        Ok(cx.call(DaemonStatus {}).await?.socket == self.site.home.socket())
    }

    fn saved_address(&self) -> Option<SavedAddress> {
        serde_json::from_slice(&fs::read(&self.address_file).ok()?).ok()
    }
}

impl Listening {
    async fn close(self) {
        self.task.abort();
        _ = self.task.await;
    }
}

/// Replaces a file whole, with one that only its owner can read.
fn store(path: &Path, text: &str) -> Result<()> {
    dshd_sdk::saved::replace(path, text, 0o600).context(path.display())
}
