//! One server: its connection, kept up in the background, and what is offered in its name.

use std::{
    cell::{Cell, RefCell},
    fmt::Display,
    fs,
    path::PathBuf,
    pin::pin,
    rc::Rc,
    time::Duration,
};

use dshd_sdk::{
    Added, Code, Cx, Error, Json, Result,
    api::{
        log::Notice,
        prompt::{Build, Section},
        sessions::Append,
    },
    kernel::Level,
    spawn,
};
use rmcp::{Peer, RoleClient, ServiceError};
use tokio::{
    sync::{Notify, watch},
    task::JoinHandle,
    time::{Instant, sleep, timeout, timeout_at},
};
use tokio_util::sync::CancellationToken;

use crate::{
    Inquiry, Mcp, McpServer, Status,
    catalog::Catalog,
    config::Target,
    secrets,
    transport::{Connection, explain},
    unreadable::NO_REPLY,
};

/// A connection that has lasted this long was a success, so the count of retries starts afresh.
const STABLE_AFTER: Duration = Duration::from_secs(30);

pub struct Server {
    pub name: String,
    pub plugin: &'static Mcp,
    cx: Cx,
    target: Result<Target>,
    /// Where its catalog is kept for the next start.
    cache: Option<PathBuf>,
    started: Instant,
    link: watch::Sender<Link>,
    /// It stays on offer while the server is down, so that the model's tools do not change.
    offered: RefCell<Option<(Catalog, Added)>>,
    open_calls: Cell<usize>,
    /// Asks for a new try at connecting.
    wanted: Notify,
    stop: CancellationToken,
    task: Cell<Option<JoinHandle<Option<()>>>>,
}

#[derive(Clone)]
enum Link {
    Connecting,
    /// The token ends the connection.
    Up(Peer<RoleClient>, CancellationToken),
    Down(Error),
}

/// Counts a call until it ends or is cancelled.
struct OpenCall<'a>(&'a Cell<usize>);

impl<'a> OpenCall<'a> {
    fn new(count: &'a Cell<usize>) -> Self {
        count.set(count.get() + 1);
        Self(count)
    }
}

impl Drop for OpenCall<'_> {
    fn drop(&mut self) {
        self.0.set(self.0.get() - 1);
    }
}

impl Server {
    pub async fn start(
        plugin: &'static Mcp,
        cx: &Cx,
        name: &str,
        target: Result<Target>,
    ) -> Result<Rc<Self>> {
        let cache = target.as_ref().ok().map(|target| {
            let digest = blake3::hash(format!("{name} {:?} {:?}", target.launch, target.cwd).as_bytes());
            plugin.data_dir.join(format!("{}.json", &digest.to_hex()[..32]))
        });
        let server = Rc::new(Self {
            name: name.to_owned(),
            plugin,
            cx: cx.clone(),
            target,
            cache,
            started: Instant::now(),
            link: watch::Sender::new(Link::Connecting),
            offered: RefCell::default(),
            open_calls: Cell::new(0),
            wanted: Notify::new(),
            stop: CancellationToken::new(),
            task: Cell::default(),
        });
        let (asked, prompted) = (server.clone(), server.clone());
        cx.add(plugin, |declare| {
            declare
                .contribute(name, McpServer {}, async move |_, _, inquiry| Ok(asked.status(inquiry).await));
            let section = Section { order: 500, ..Section::default() };
            declare.contribute(&format!("mcp__{name}"), section, async move |_, cx, build| {
                prompted.instructions(&cx, build).await
            });
        })
        .await?;
        let cached =
            server.cache.as_ref().and_then(|path| serde_json::from_slice(&fs::read(path).ok()?).ok());
        if let Some(catalog) = cached {
            server.offer(catalog).await?;
        }
        server.task.set(Some(spawn(server.clone().keep_connected())));
        Ok(server)
    }

    pub fn stop(&self) {
        self.stop.cancel();
    }

    pub async fn stopped(&self) {
        if let Some(task) = self.task.take() {
            _ = task.await;
        }
        // Its handlers refer back to it.
        self.offered.take();
    }

    /// Makes a request, once there is a connection. It is never repeated.
    pub async fn ask<T>(
        &self,
        request: impl AsyncFnOnce(&Peer<RoleClient>) -> Result<T, ServiceError>,
    ) -> Result<T> {
        let error_of =
            |code, what: String| Error::new(code, format!("the MCP server `{}` {what}", self.name));
        self.retry_now();
        let (peer, disconnect) = match self.outcome().await {
            Link::Up(peer, disconnect) => (peer, disconnect),
            Link::Down(error) => return Err(error_of(Code::UNAVAILABLE, format!("is down: {error}"))),
            Link::Connecting => return Err(Error::cancelled()),
        };
        let limit = Duration::from_millis(self.plugin.config.call_ms);
        let _open = OpenCall::new(&self.open_calls);
        let outcome = match timeout(limit, request(&peer)).await {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(ServiceError::McpError(error))) if error.code == NO_REPLY => {
                Err(error_of(Code::OUTCOME_UNKNOWN, error.message.into()))
            }
            Ok(Err(ServiceError::McpError(error))) => Err(Error::failed(error.message)),
            Ok(Err(error @ (ServiceError::TransportClosed | ServiceError::TransportSend(_)))) => {
                // Over HTTP one request can fail alone, and disconnecting would end the others. If the server
                // is really gone they fail too, and the last of them disconnects.
                let has_other_calls = self.open_calls.get() > 1 && !self.url().is_empty();
                if !disconnect.is_cancelled() && !has_other_calls {
                    self.link.send_replace(Link::Connecting);
                    self.wanted.notify_one();
                    disconnect.cancel();
                }
                let cause = explain(&error, self.url());
                Err(error_of(Code::OUTCOME_UNKNOWN, format!("was lost during the call: {cause}")))
            }
            Ok(Err(error)) => Err(error_of(Code::FAILED, format!("gave no usable answer: {error}"))),
            Err(_) => Err(error_of(Code::FAILED, format!("gave no answer in {limit:?} (`call_ms`)"))),
        };
        outcome.map_err(|error| self.masked(error))
    }

    fn warn(&self, what: impl Display) {
        self.cx.log(Level::Warn, format!("the MCP server `{}` {what}", self.name));
    }

    fn masked(&self, error: Error) -> Error {
        match &self.target {
            Ok(target) => secrets::masked(error, target),
            Err(_) => error,
        }
    }

    fn url(&self) -> &str {
        self.target.as_ref().ok().and_then(|target| target.launch.url.as_deref()).unwrap_or_default()
    }

    fn retry_now(&self) {
        if matches!(*self.link.borrow(), Link::Down(_)) {
            self.link.send_replace(Link::Connecting);
            self.wanted.notify_one();
        }
    }

    /// Waits for the current attempt to connect. If there is none, gives the outcome of the last.
    async fn outcome(&self) -> Link {
        let mut link = self.link.subscribe();
        link.wait_for(|link| !matches!(link, Link::Connecting))
            .await
            .map_or(Link::Connecting, |link| link.clone())
    }

    async fn status(&self, Inquiry { wait }: Inquiry) -> Status {
        if wait {
            _ = timeout(Duration::from_millis(self.plugin.config.wait_ms), self.outcome()).await;
        }
        let (state, reason) = match &*self.link.borrow() {
            Link::Connecting => ("connecting", None),
            Link::Up(..) => ("connected", None),
            Link::Down(error) => ("failed", Some(error.message.clone())),
        };
        let offered = self.offered.borrow();
        let (tools, prompts) =
            offered.as_ref().map_or((0, 0), |(catalog, _)| (catalog.tools.len(), catalog.prompts.len()));
        let (name, entry) = (self.name.clone(), self.plugin.entry.clone());
        Status { name, entry, state: state.into(), reason, tools, prompts }
    }

    /// A turn lists the tools after it has built the prompt, so this is where it waits for new ones.
    async fn instructions(&self, cx: &Cx, Build { session }: Build) -> Result<String> {
        if self.offered.borrow().is_none() {
            _ = timeout_at(self.started + Duration::from_millis(self.plugin.config.wait_ms), self.outcome())
                .await;
        }
        let trouble = match &*self.link.borrow() {
            Link::Down(error) => Some(format!("is down: {error}")),
            Link::Connecting if self.offered.borrow().is_none() => {
                Some("is still starting, so its tools come later".into())
            }
            _ => None,
        };
        self.retry_now();
        let cut = self.offered.borrow().as_ref().and_then(|(catalog, _)| catalog.cuts());
        for trouble in trouble.into_iter().chain(cut) {
            let notice = Notice::once(format!("The MCP server `{}` {trouble}", self.name));
            cx.call(Append::new(&session, [notice])).await?;
        }
        let text = self.offered.borrow().as_ref().and_then(|(catalog, _)| catalog.instructions.clone());
        Ok(text
            .map(|text| format!("The MCP server `{}` says of its tools:\n{text}", self.name))
            .unwrap_or_default())
    }

    async fn keep_connected(self: Rc<Self>) {
        let (config, mut failures) = (&self.plugin.config, 0);
        loop {
            let began = Instant::now();
            let (error, was_up) = match self.stop.run_until_cancelled(self.connect()).await {
                Some(Ok(connection)) => (self.serve(connection).await, true),
                Some(Err(error)) => (error, false),
                None => return,
            };
            if self.stop.is_cancelled() {
                return;
            }
            let error = self.masked(error);
            self.warn(format_args!("failed: {error}"));
            // A call that found the connection broken is already waiting for the next.
            if !(was_up && matches!(*self.link.borrow(), Link::Connecting)) {
                self.link.send_replace(Link::Down(error));
            }
            failures = if was_up && began.elapsed() > STABLE_AFTER { 0 } else { failures };
            let pause =
                Duration::from_millis(config.first_retry_ms.saturating_mul(2u64.saturating_pow(failures)));
            tokio::select! {
                () = self.stop.cancelled() => return,
                () = self.wanted.notified() => {}
                () = sleep(pause), if failures < config.retries => failures += 1,
            }
        }
    }

    async fn connect(self: &Rc<Self>) -> Result<Connection> {
        let (config, mut target) = (&self.plugin.config, self.target.clone()?);
        if target.launch.command.is_some() {
            target.env = secrets::inherited(&self.cx, target.env).await;
        }
        let limit = Duration::from_millis(config.connect_ms);
        let connect = async {
            let connection = Connection::open(&self.name, &target, config).await?;
            self.refresh(connection.service.peer()).await?;
            Ok(connection)
        };
        let silent = |_| Err(Error::failed(format!("it did not answer in {limit:?} (`connect_ms`)")));
        timeout(limit, connect).await.unwrap_or_else(silent)
    }

    /// Lasts as long as the connection, and answers with why that ended.
    async fn serve(self: &Rc<Self>, Connection { service, process }: Connection) -> Error {
        let (peer, changed, closer) =
            (service.peer().clone(), service.service().changed.clone(), service.cancellation_token());
        let disconnect = self.stop.child_token();
        self.link.send_replace(Link::Up(peer.clone(), disconnect.clone()));
        let follow_changes = async {
            loop {
                changed.notified().await;
                if let Err(error) = self.refresh(&peer).await {
                    self.warn(format_args!("gave no new list: {error}"));
                }
            }
        };
        let mut closed = pin!(service.waiting());
        tokio::select! {
            _ = &mut closed => {}
            () = follow_changes => {}
            () = disconnect.cancelled() => {
                closer.cancel();
                _ = timeout(Duration::from_millis(self.plugin.config.stop_ms), closed).await;
            }
        }
        let cause = match process {
            Some(process) => process.end(&self.plugin.config).await,
            None => Error::failed("the connection was lost"),
        };
        disconnect.cancel();
        cause
    }

    async fn refresh(self: &Rc<Self>, peer: &Peer<RoleClient>) -> Result<()> {
        let catalog = Catalog::of(peer, self.plugin.config.description_chars).await;
        let catalog = catalog.map_err(|error| explain(&error, self.url()))?;
        if self.offered.borrow().as_ref().is_some_and(|(old, _)| *old == catalog) {
            return Ok(());
        }
        // A cache that is missing or half written only makes the next start wait.
        if let Some(Err(error)) = self.cache.as_ref().map(|path| fs::write(path, Json::of(&catalog).text())) {
            self.warn(format_args!("has a catalog that cannot be cached: {error}"));
        }
        self.offer(catalog).await
    }

    async fn offer(self: &Rc<Self>, catalog: Catalog) -> Result<()> {
        let added = self.cx.add(self.plugin, |declare| catalog.declare(self, declare)).await?;
        match self.offered.replace(Some((catalog, added))) {
            Some((_, old)) => old.remove().await,
            None => Ok(()),
        }
    }
}
