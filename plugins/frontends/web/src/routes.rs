//! The page's files, its socket, and the little that it needs which no service gives.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use axum::{
    Json, Router,
    extract::{self, Query, Request, State, WebSocketUpgrade},
    http::{HeaderValue, StatusCode, header},
    middleware::{self, Next},
    response::{Html, IntoResponse, Response},
    routing::{get, post},
    serve::ListenerExt,
};
use dshd_sdk::{
    Context,
    home::{Home, expand_tilde},
    wire,
};
use tokio::{net::TcpListener, sync::watch};

use crate::{Start, access::Access, relay::relay};

/// Even if some text were taken for markup, it could run nothing and load nothing. The editor and the terminal
/// write styles of their own.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; \
                      connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; \
                      frame-ancestors 'none'";

/// The page's build: each file's name, and its bytes.
const ASSETS: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/assets.rs"));

pub struct Site {
    pub access: Access,
    pub assets: Option<PathBuf>,
    pub home: Home,
    pub(crate) start: watch::Sender<Start>,
}

type Shared = State<Arc<Site>>;
type Answer<T> = Result<T, (StatusCode, String)>;

pub async fn serve(listener: TcpListener, site: Arc<Site>) -> io::Result<()> {
    let routes = Router::new()
        .route(
            "/",
            get(async |site: Shared| Html(include_str!("index.html").replace("TOKEN", &site.access.token))),
        )
        .route("/assets/{token}/{name}", get(asset))
        .route("/socket", get(socket))
        .route("/start", get(async |site: Shared| Json(site.start.borrow().clone())))
        .route("/folder", get(folder))
        .route("/log", get(log))
        .route("/demo", post(async || demo().map(Json).map_err(failed)))
        .layer(middleware::from_fn_with_state(site.clone(), guard))
        .with_state(site);
    axum::serve(listener.tap_io(|stream| _ = stream.set_nodelay(true)), routes).await
}

async fn guard(site: Shared, request: Request, next: Next) -> Response {
    let mut response = match site.access.intercept(&request) {
        Some(response) => response,
        None => next.run(request).await,
    };
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::REFERRER_POLICY, "same-origin"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn asset(
    site: Shared,
    extract::Path((_, name)): extract::Path<(String, String)>,
) -> Answer<impl IntoResponse> {
    let kind = if name.ends_with(".css") { "text/css" } else { "text/javascript" };
    let file = format!("{name}.gz");
    let bytes = match &site.assets {
        Some(folder) if !name.contains('/') => fs::read(folder.join(file)).ok(),
        _ => ASSETS.iter().find(|(known, _)| *known == file).map(|(_, bytes)| bytes.to_vec()),
    };
    let bytes = bytes.ok_or((StatusCode::NOT_FOUND, format!("This build of the page has no {name}.\n")))?;
    Ok(([(header::CONTENT_TYPE, kind), (header::CONTENT_ENCODING, "gzip")], bytes))
}

#[wire]
struct SocketQuery {
    #[serde(default)]
    pieces: bool,
}

async fn socket(
    site: Shared,
    Query(SocketQuery { pieces }): Query<SocketQuery>,
    upgrade: WebSocketUpgrade,
) -> Answer<Response> {
    let daemon = dshd_sdk::socket::connect(&site.home.socket()).await.map_err(failed)?;
    // The daemon has a limit of its own, and explains it.
    Ok(upgrade.max_frame_size(64 << 20).on_upgrade(move |page| relay(page, daemon, pieces)))
}

#[wire]
struct Folder {
    path: PathBuf,
}

/// The workspace that a path means as the user typed it, or why it cannot be one.
async fn folder(site: Shared, Query(Folder { path }): Query<Folder>) -> Json<dshd_sdk::Result<PathBuf>> {
    let whole = Path::new(&site.start.borrow().cwd).join(expand_tilde(&path));
    Json(fs::read_dir(&whole).and_then(|_| whole.canonicalize()).context(path.display()))
}

#[wire]
struct LogQuery {
    plugin: String,
    lines: usize,
}

#[wire]
struct LogLine {
    timestamp: String,
    level: String,
    message: String,
    plugin: String,
}

/// An entry's last lines in the daemon's log, newest first.
async fn log(site: Shared, Query(query): Query<LogQuery>) -> Answer<impl IntoResponse> {
    let read = move || {
        let text = fs::read(site.home.join("logs/dshd.log"))?;
        let lines = text.rsplit(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
        io::Result::Ok(
            lines.filter(|line: &LogLine| line.plugin == query.plugin).take(query.lines).collect::<Vec<_>>(),
        )
    };
    tokio::task::spawn_blocking(read).await.map_err(failed)?.map(Json).map_err(failed)
}

#[wire]
struct Demo {
    cwd: PathBuf,
    model: String,
    task: String,
}

/// Makes a fresh copy of the project that `dshd demo` works in.
fn demo() -> io::Result<Demo> {
    let scratch = tempfile::Builder::new().prefix("dshd-demo-").tempdir()?;
    let (cwd, script) = (scratch.path().join("leap-year"), scratch.path().join("demo.toml"));
    fs::create_dir(&cwd)?;
    fs::write(cwd.join("leap.sh"), include_str!("../../../demo/leap.sh"))?;
    fs::write(cwd.join("test.sh"), include_str!("../../../demo/test.sh"))?;
    fs::write(&script, concat!("pace_ms = 35\n", include_str!("../../../demo/replies.toml")))?;
    _ = scratch.keep();
    let task = include_str!("../../../demo/task.txt").trim_end().to_owned();
    Ok(Demo { cwd, model: format!("scripted/{}", script.display()), task })
}

fn failed(error: impl ToString) -> (StatusCode, String) {
    (StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
}
