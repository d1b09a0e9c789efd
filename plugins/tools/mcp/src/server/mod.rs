//! One running copy of a server: its connection, kept up in the background, and what it has.

mod ask;
mod connection;
mod lists;

use std::{
    cell::{Cell, RefCell},
    collections::HashSet,
    fmt::Display,
    fs,
    path::PathBuf,
    rc::{Rc, Weak},
    time::Duration,
};

use dshd_sdk::{Cx, Error, Result, kernel::Level, spawn};
use tokio::{
    sync::{Mutex, Notify, watch},
    task::JoinHandle,
    time::{Instant, timeout, timeout_at},
};
use tokio_util::sync::CancellationToken;

use crate::{
    Mcp,
    catalog::Catalog,
    configured::Configured,
    echoes::Echoes,
    handler::{Handler, lock},
    oauth::{Login, Refusal},
    roots, secrets,
    session::Session,
    target::Target,
};

/// How long a turn or a call waits for a server to give new lists, or to read new roots.
const CATCH_UP: Duration = Duration::from_secs(2);

pub struct Server {
    pub name: String,
    pub target: Result<Target>,
    pub handler: Handler,
    /// From its last connection, or from the cache.
    pub catalog: RefCell<Option<Catalog>>,
    /// The scopes that have used it.
    pub users: RefCell<HashSet<String>>,
    pub open_calls: watch::Sender<usize>,
    /// How many callers wait to hear its state.
    pub inquiries: watch::Sender<usize>,
    plugin: &'static Mcp,
    cx: Cx,
    owner: Weak<Configured>,
    /// Where its catalog is kept for the next start.
    cache: Option<PathBuf>,
    started: Instant,
    link: watch::Sender<Link>,
    /// When the catalog's `ttlMs` has passed.
    expiry: Cell<Option<Instant>>,
    /// Held while the lists are asked for.
    listing: Mutex<()>,
    /// Asks for a new try at connecting.
    wanted: Notify,
    /// The trace of the last turn that asked for one.
    retried_for: RefCell<Option<String>>,
    stop: CancellationToken,
    task: Cell<Option<JoinHandle<Option<()>>>>,
}

#[derive(Clone)]
enum Link {
    Connecting,
    /// The token ends the connection.
    Up(Session, CancellationToken),
    Down(Error),
}

impl Server {
    pub fn start(owner: &Rc<Configured>, target: Result<Target>, roots: Vec<PathBuf>) -> Rc<Self> {
        let Configured { name, plugin, cx, .. } = &**owner;
        let target = target.map(|target| Target { login: Login::of(&plugin.home, name, &target), ..target });
        let cache = target.as_ref().ok().map(|target| {
            let digest = blake3::hash(format!("{name} {:?} {:?}", target.launch, target.cwd).as_bytes());
            plugin.data_dir.join(format!("{}.json", &digest.to_hex()[..32]))
        });
        let cached = cache.as_ref().and_then(|path| serde_json::from_slice(&fs::read(path).ok()?).ok());
        let has_roots = target.as_ref().is_ok_and(|it| roots::are_given(&it.launch, &it.cwd));
        let handler = Handler::new(name, has_roots, target.as_ref().map(Echoes::of).unwrap_or_default());
        *lock(&handler.roots) = roots;
        let server = Rc::new(Self {
            name: name.clone(),
            target,
            handler,
            catalog: RefCell::new(cached),
            users: RefCell::default(),
            open_calls: watch::Sender::new(0),
            inquiries: watch::Sender::new(0),
            plugin,
            cx: cx.clone(),
            owner: Rc::downgrade(owner),
            cache,
            started: Instant::now(),
            link: watch::Sender::new(Link::Connecting),
            expiry: Cell::default(),
            listing: Mutex::default(),
            wanted: Notify::new(),
            retried_for: RefCell::default(),
            stop: CancellationToken::new(),
            task: Cell::default(),
        });
        server.task.set(Some(spawn(server.clone().keep_connected())));
        server
    }

    pub async fn stop(&self) {
        self.stop.cancel();
        self.link.send_replace(Link::Down(Error::failed("it was stopped")));
        if let Some(task) = self.task.take() {
            _ = task.await;
        }
        if let Some(login) = self.login() {
            login.settled().await;
        }
    }

    pub fn warn(&self, what: impl Display) {
        self.cx.log(Level::Warn, format!("the MCP server `{}` {what}", self.name));
    }

    fn masked(&self, error: Error) -> Error {
        match &self.target {
            Ok(target) => secrets::masked(error, target, &lock(&self.handler.printed_headers)),
            Err(_) => error,
        }
    }

    fn url(&self) -> &str {
        self.target.as_ref().ok().and_then(|target| target.launch.url.as_deref()).unwrap_or_default()
    }

    pub fn login(&self) -> Option<&Login> {
        self.target.as_ref().ok()?.login.as_ref()
    }

    fn refusal(&self) -> Option<Refusal> {
        self.login()?.refusal()
    }

    /// Connects anew after a login or a logout, since a server's tools and sessions are each user's own.
    async fn follow_login(&self) {
        if !self.login().is_some_and(Login::has_changed) || *self.open_calls.borrow() > 0 {
            return;
        }
        let wait = Duration::from_millis(self.plugin.config.wait_ms);
        // An attempt that is under way began with the old login.
        if let Ok(Link::Up(_, disconnect)) = timeout(wait, self.outcome()).await
            && !disconnect.is_cancelled()
            && self.login().is_some_and(Login::has_changed)
        {
            self.link.send_replace(Link::Connecting);
            self.wanted.notify_one();
            disconnect.cancel();
        }
        self.retry_now();
        _ = timeout(wait, self.outcome()).await;
    }

    /// Once for a turn, which builds its prompt again whenever its plugins change.
    pub fn retry_for_turn(&self, trace: Option<&str>) {
        if self.is_down() && (trace.is_none() || self.retried_for.borrow().as_deref() != trace) {
            self.retried_for.replace(trace.map(str::to_owned));
            self.retry_now();
        }
    }

    fn retry_now(&self) {
        if self.is_down() && !self.is_stopped() {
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

    /// Its state for the user, with the cause of a failure. With `wait`, it waits a while for the outcome.
    pub async fn state(&self, wait: bool) -> (&'static str, Option<String>) {
        self.follow_login().await;
        if wait {
            _ = timeout(Duration::from_millis(self.plugin.config.wait_ms), self.outcome()).await;
        }
        if let Some(Refusal { text, needs_login }) = self.refusal() {
            let state = if self.is_down() { "failed" } else { "connected" };
            return (if needs_login { "needs login" } else { state }, Some(format!("it {text}")));
        }
        match &*self.link.borrow() {
            Link::Connecting => ("connecting", None),
            Link::Up(..) => ("connected", None),
            Link::Down(error) => ("failed", Some(error.message.clone())),
        }
    }

    pub fn is_stopped(&self) -> bool {
        self.stop.is_cancelled()
    }

    pub fn is_down(&self) -> bool {
        matches!(*self.link.borrow(), Link::Down(_))
    }

    /// Waits for the tools that a turn should have. If it cannot have them, says why, after the server's name.
    pub async fn trouble(self: &Rc<Self>) -> Option<String> {
        self.follow_login().await;
        if self.catalog.borrow().is_none() {
            _ = timeout_at(self.started + Duration::from_millis(self.plugin.config.wait_ms), self.outcome())
                .await;
        } else if self.expiry.get().is_some_and(|expiry| expiry <= Instant::now()) {
            self.handler.note_change();
        }
        self.catch_up().await;
        if let Some(refusal) = self.refusal() {
            return Some(refusal.text);
        }
        match &*self.link.borrow() {
            Link::Down(error) => Some(format!("is down: {error}")),
            Link::Connecting if self.catalog.borrow().is_none() => {
                Some("is still starting, so its tools come later".into())
            }
            _ => None,
        }
    }

    /// Tells a server that keeps the roots of a change, and waits a little for it to read them.
    pub async fn set_roots(&self, roots: Vec<PathBuf>) {
        let before = std::mem::replace(&mut *lock(&self.handler.roots), roots.clone());
        let mut read = self.handler.roots_read.subscribe();
        if before == roots || *read.borrow() == 0 {
            return;
        }
        #[allow(deprecated, reason = "servers of the revisions before 2026-07-28 rely on it")]
        let tell = async {
            if let Link::Up(session, _) = self.outcome().await
                && session.peer.notify_roots_list_changed().await.is_ok()
            {
                _ = read.changed().await;
            }
        };
        _ = timeout(CATCH_UP, tell).await;
    }
}
