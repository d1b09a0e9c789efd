//! One running copy of a server: its connection, kept up in the background, and what it has.

use std::{
    cell::{Cell, RefCell},
    collections::HashSet,
    fmt::Display,
    fs,
    path::PathBuf,
    pin::pin,
    rc::{Rc, Weak},
    sync::atomic::Ordering,
    time::Duration,
};

use dshd_sdk::{Code, Cx, Error, Json, Result, kernel::Level, spawn};
use rmcp::{ServiceError, model::ErrorCode};
use tokio::{
    sync::{Mutex, Notify, watch},
    task::{JoinHandle, yield_now},
    time::{Instant, sleep, timeout, timeout_at},
};
use tokio_util::sync::CancellationToken;

use crate::{
    Mcp,
    catalog::Catalog,
    configured::Configured,
    handler::{Handler, lock},
    listing::Reader,
    oauth::{self, Login, Refusal},
    secrets,
    sender::Failure,
    session::{Counted, Session, UNUSABLE},
    target::Target,
    transport::{Connection, explain},
    unreadable::NO_REPLY,
};

/// A connection that has lasted this long was a success, so the count of retries starts afresh.
const STABLE_AFTER: Duration = Duration::from_secs(30);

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
        let handler = Handler::new(name, target.as_ref().is_ok_and(|it| it.launch.roots != Some(false)));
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

    /// Makes a request, once there is a connection. It is sent once more if the server has refused it unread,
    /// or if it `is_repeatable` and a stateless server's reply was lost.
    pub async fn ask<T>(
        self: &Rc<Self>,
        is_repeatable: bool,
        request: impl AsyncFn(&Session) -> Result<T, ServiceError>,
    ) -> Result<T> {
        let error_of = |code, what: String| {
            self.masked(Error::new(code, format!("the MCP server `{}` {what}", self.name)))
        };
        let launch = self.target.as_ref().ok().map(|target| &target.launch);
        let limit =
            Duration::from_millis(launch.and_then(|it| it.call_ms).unwrap_or(self.plugin.config.call_ms));
        self.follow_login().await;
        let (_open, mut is_first) = (Counted::new(&self.open_calls), true);
        loop {
            self.retry_now();
            let (session, disconnect) = match self.outcome().await {
                Link::Up(session, disconnect) => (session, disconnect),
                Link::Down(error) => return Err(error_of(Code::UNAVAILABLE, format!("is down: {error}"))),
                Link::Connecting => return Err(Error::cancelled()),
            };
            let error = tokio::select! {
                outcome = request(&session) => match outcome {
                    Ok(answer) => return Ok(answer),
                    Err(error) => error,
                },
                () = session.working_for(limit) => {
                    return Err(error_of(Code::FAILED, format!("gave no answer in {limit:?} (`call_ms`)")));
                }
            };
            let may_repeat = std::mem::take(&mut is_first);
            return Err(match error {
                // A tool's arguments that go in headers have changed.
                ServiceError::McpError(error) if error.code == ErrorCode::HEADER_MISMATCH && may_repeat => {
                    self.handler.note_change();
                    self.follow_changes(&session).await;
                    continue;
                }
                ServiceError::McpError(error) => match error.code {
                    NO_REPLY => error_of(Code::OUTCOME_UNKNOWN, error.message.into()),
                    UNUSABLE => error_of(Code::FAILED, error.message.into()),
                    _ => {
                        let data = error.data.map(|data| format!(" {data}")).unwrap_or_default();
                        self.masked(Error::failed(format!("{}{data}", error.message)))
                    }
                },
                // It was not run, and the connection is still good. New headers from a command may yet help.
                ServiceError::TransportSend(ref error)
                    if let Some(denial) = oauth::denial(error)
                        && !(may_repeat && launch.is_some_and(|it| it.headers_command.is_some())) =>
                {
                    error_of(Code::FAILED, denial.into())
                }
                ServiceError::TransportClosed | ServiceError::TransportSend(_) => {
                    let needs_headers =
                        launch.is_some_and(|it| it.headers_command.is_some()) && is_refused(&error);
                    // Over HTTP one request can fail alone, and disconnecting would end the others. If the server
                    // is really gone they fail too, and the last of them disconnects.
                    let has_other_calls = *self.open_calls.borrow() > 1 && !self.url().is_empty();
                    if !disconnect.is_cancelled() && !has_other_calls {
                        self.link.send_replace(Link::Connecting);
                        self.wanted.notify_one();
                        disconnect.cancel();
                    }
                    if may_repeat && (needs_headers || (is_repeatable && session.is_stateless())) {
                        continue;
                    }
                    let cause = explain(&error, self.url());
                    error_of(Code::OUTCOME_UNKNOWN, format!("was lost during the call: {cause}"))
                }
                error => error_of(Code::FAILED, format!("gave no usable answer: {error}")),
            });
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

    pub fn retry_now(&self) {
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

    /// Waits a little for the new lists, if the old ones are known to be stale.
    pub async fn catch_up(self: &Rc<Self>) {
        // Word of a change that came just before a reply is still on another task.
        yield_now().await;
        let (Link::Up(session, _), server) = (self.link.borrow().clone(), self.clone()) else { return };
        if self.handler.is_stale.load(Ordering::Relaxed) || self.listing.try_lock().is_err() {
            _ = timeout(CATCH_UP, spawn(async move { server.follow_changes(&session).await })).await;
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
                () = sleep(pause), if failures < config.retries && self.refusal().is_none() => failures += 1,
            }
        }
    }

    async fn connect(&self) -> Result<Connection> {
        let (config, mut target) = (&self.plugin.config, self.target.clone()?);
        target.login.iter().for_each(Login::reset);
        if target.launch.command.is_some() || target.launch.headers_command.is_some() {
            target.env = secrets::inherited(&self.cx, target.env).await;
        }
        let limit = Duration::from_millis(config.connect_ms);
        let connect = async {
            let connection = Connection::open(&self.name, &target, config, &self.handler).await?;
            self.refresh(&self.session(&connection)).await?;
            Ok(connection)
        };
        let silent = |_| Err(Error::failed(format!("it did not answer in {limit:?} (`connect_ms`)")));
        timeout(limit, connect).await.unwrap_or_else(silent)
    }

    fn session(&self, connection: &Connection) -> Session {
        Session { peer: connection.service.peer().clone(), handler: self.handler.clone() }
    }

    /// Lasts as long as the connection, and answers with why that ended.
    async fn serve(&self, connection: Connection) -> Error {
        let session = self.session(&connection);
        let Connection { service, process } = connection;
        let (closer, disconnect) = (service.cancellation_token(), self.stop.child_token());
        self.link.send_replace(Link::Up(session.clone(), disconnect.clone()));
        let follow_changes = async {
            loop {
                self.handler.changed.notified().await;
                self.follow_changes(&session).await;
            }
        };
        let mut closed = pin!(service.waiting());
        tokio::select! {
            _ = &mut closed => {}
            () = follow_changes => {}
            () = session.listen() => {}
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

    /// When it ends, the lists are newer than the last word of a change.
    async fn follow_changes(&self, session: &Session) {
        let _listing = self.listing.lock().await;
        if self.handler.is_stale.load(Ordering::Relaxed) {
            let limit = Duration::from_millis(self.plugin.config.connect_ms);
            if let Err(error) =
                timeout(limit, self.refresh(session)).await.unwrap_or_else(|late| Err(late.into()))
            {
                self.warn(format_args!("gave no new list: {}", self.masked(error)));
                // The next turn asks again.
                self.expiry.set(Some(Instant::now()));
            }
        }
    }

    async fn refresh(&self, session: &Session) -> Result<()> {
        let Ok(Target { launch, .. }) = &self.target else { return Ok(()) };
        self.handler.is_stale.store(false, Ordering::Relaxed);
        let reader = Reader { name: &self.name, launch, chars: self.plugin.config.description_chars };
        let before = self.catalog.borrow().clone();
        let listed = reader.catalog(session, before.clone().unwrap_or_default()).await;
        let (mut catalog, ttl) = listed.map_err(|error| explain(&error, self.url()))?;
        catalog.faults.iter_mut().for_each(|fault| *fault = self.masked(Error::failed(&fault)).message);
        self.expiry.set(ttl.and_then(|ttl| Instant::now().checked_add(ttl)));
        if before.as_ref() == Some(&catalog) {
            return Ok(());
        }
        // A cache that is missing or half written only makes the next start wait.
        if let Some(Err(error)) = self.cache.as_ref().map(|path| fs::write(path, Json::of(&catalog).text())) {
            self.warn(format_args!("has a catalog that cannot be cached: {error}"));
        }
        self.catalog.replace(Some(catalog));
        match self.owner.upgrade() {
            Some(owner) => owner.offer().await,
            None => Ok(()),
        }
    }
}

/// Whether the server did not take the request's credentials.
fn is_refused(error: &ServiceError) -> bool {
    let ServiceError::TransportSend(error) = error else { return false };
    match error.error.downcast_ref() {
        Some(Failure::AuthRequired(_) | Failure::InsufficientScope(_) | Failure::Auth(_)) => true,
        Some(Failure::UnexpectedServerResponse(why)) => {
            why.starts_with("HTTP 401") || why.starts_with("HTTP 403")
        }
        _ => false,
    }
}
