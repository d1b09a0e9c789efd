//! The HTTP proxy through which a command reaches hosts by name.

use std::{
    convert::Infallible,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    rc::Rc,
    time::Duration,
};

use dshd_sdk::{Code, Context, Error, Result};
use http_body_util::{Either, Full};
use hyper::{
    Method, Request, Response, StatusCode, Uri,
    body::{Bytes, Incoming},
    client,
    ext::ReasonPhrase,
    header::{HOST, HeaderValue, PROXY_AUTHORIZATION},
    server,
    service::service_fn,
    upgrade,
};
use hyper_util::{client::proxy::matcher::Matcher, rt::TokioIo};
use indexmap::IndexMap;
use tokio::{
    io::{AsyncRead, AsyncWrite, copy_bidirectional},
    net::{TcpStream, lookup_host},
    task::spawn_local,
    time::sleep,
};

use super::{Hosts, Refused};

/// The same for every command, so that a build's daemon and its caches outlast one.
pub const ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::new(127, 0, 0, 222)), 3128);

pub const DNS_PORT: u16 = 53;

/// How long what a command sent last has to leave, once the command has ended.
const LINGER: Duration = Duration::from_secs(5);

/// In lower case. Programs differ in which case they read.
const USUAL_VARIABLES: [&str; 3] = ["http_proxy", "https_proxy", "all_proxy"];

pub fn add_variables(env: &mut IndexMap<String, String>) {
    let (url, ip, port) = (format!("http://{ADDRESS}"), ADDRESS.ip(), ADDRESS.port());
    let usual = USUAL_VARIABLES.map(|name| (name, url.as_str()));
    for (name, value) in usual.into_iter().chain([("no_proxy", "localhost,127.0.0.1,::1")]) {
        env.extend([name.into(), name.to_ascii_uppercase()].map(|name| (name, value.into())));
    }
    // npm prefers a proxy in its own config to the usual variables, and Yarn 2 reads only its own.
    let own = ["npm_config_proxy", "npm_config_https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"];
    env.extend(own.map(|name| (name.into(), url.clone())));
    env.insert("NODE_USE_ENV_PROXY".into(), "1".into());
    let java =
        ["http", "https"].map(|scheme| format!("-D{scheme}.proxyHost={ip} -D{scheme}.proxyPort={port}"));
    let maven = "-Daether.connector.http.useSystemProperties=true".into();
    let options: Vec<String> =
        env.get("JAVA_TOOL_OPTIONS").cloned().into_iter().chain(java).chain([maven]).collect();
    env.insert("JAVA_TOOL_OPTIONS".into(), options.join(" "));
}

/// Linux takes the unspecified address for this machine.
pub fn is_local(ip: IpAddr) -> bool {
    ip.to_canonical().is_loopback() || ip.to_canonical().is_unspecified()
}

type Reply = Response<Either<Incoming, Full<Bytes>>>;

pub struct Proxy {
    pub hosts: Rc<Hosts>,
    /// The user's own proxies.
    upstream: Matcher,
    /// The ports of those that may be on this machine.
    relays: Vec<u16>,
}

impl Proxy {
    /// `env` has the secrets too, so commands can use a proxy whose password they do not get.
    pub fn new(hosts: Rc<Hosts>, env: Option<IndexMap<String, String>>) -> Self {
        let spellings = |name: &str| {
            let get =
                |name| env.as_ref().map_or_else(|| std::env::var(&name).ok(), |env| env.get(&name).cloned());
            let values = [name.to_owned(), name.to_ascii_uppercase()].into_iter().filter_map(get);
            values.filter(|value| !value.is_empty())
        };
        let [http, https, all] = USUAL_VARIABLES.map(|name| spellings(name).next().unwrap_or_default());
        let no = spellings("no_proxy").next().unwrap_or_default();
        let upstream = Matcher::builder().http(http).https(https).all(all).no(no).build();
        let ports = USUAL_VARIABLES.into_iter().flat_map(spellings).filter_map(|url| {
            let uri: Uri = url.parse().ok()?;
            let is_elsewhere = host_of(&uri).ok()?.parse().is_ok_and(|ip| !is_local(ip));
            (!is_elsewhere).then(|| port_of(&uri))
        });
        let relays = ports.collect();
        Self { hosts, upstream, relays }
    }

    /// Loopback is open to commands, but for the servers there that are known to pass anything on.
    pub fn refuse_relay(&self, peer: SocketAddr) -> Result<(), Refused> {
        match peer.port() {
            _ if !is_local(peer.ip()) => Ok(()),
            DNS_PORT => Err(self.hosts.refuse(Refused::Lookup)),
            port if self.relays.contains(&port) => Err(self.hosts.refuse(Refused::Relay(peer))),
            _ => Ok(()),
        }
    }

    /// Each request on the connection is judged by itself.
    pub fn serve(self: Rc<Self>, stream: TcpStream) {
        _ = stream.set_nodelay(true);
        let this = self.clone();
        let service = service_fn(move |request| {
            let this = this.clone();
            async move { Ok::<_, Infallible>(this.forward(request).await.unwrap_or_else(failure)) }
        });
        let mut server = server::conn::http1::Builder::new();
        server.preserve_header_case(true);
        self.spawn(server.serve_connection(TokioIo::new(stream), service).with_upgrades());
    }

    async fn forward(&self, mut request: Request<Incoming>) -> Result<Reply> {
        let (uri, is_tunnel) = (request.uri().clone(), request.method() == Method::CONNECT);
        if !is_tunnel && uri.scheme_str() != Some("http") {
            return Err(Error::invalid("this is the sandbox's proxy, which takes CONNECT or an http:// URL"));
        }
        let (host, port) = (host_of(&uri)?, port_of(&uri));
        let is_here = host == "localhost" || host.parse().is_ok_and(is_local);
        if !is_here {
            self.hosts.allow(&host).await.map_err(forbidden)?;
        }
        // From here on, only the name that was judged is used, however the request spelt it.
        let name = if host.contains(':') { format!("[{host}]") } else { host.clone() };
        let authority = if is_tunnel || port != 80 { format!("{name}:{port}") } else { name };
        let path = uri.path_and_query().map_or("/", |path| path.as_str());
        let whole: Uri =
            format!("{}://{authority}{path}", if is_tunnel { "https" } else { "http" }).parse()?;
        let headers = request.headers_mut();
        headers.insert(HOST, HeaderValue::from_str(&authority)?);
        headers.remove(PROXY_AUTHORIZATION);
        headers.remove("proxy-connection");

        let Some(upstream) = self.upstream.intercept(&whole).filter(|_| !is_here) else {
            let addresses: Vec<SocketAddr> =
                lookup_host((host.as_str(), port)).await.context(&host)?.collect();
            addresses.iter().try_for_each(|address| self.refuse_relay(*address)).map_err(forbidden)?;
            let server = TcpStream::connect(&addresses[..]).await.context(&authority)?;
            server.set_nodelay(true)?;
            if is_tunnel {
                return Ok(self.tunnel(upgrade::on(request), server));
            }
            *request.uri_mut() = path.parse()?;
            return Ok(self.send(server, request).await?.map(Either::Left));
        };
        let via = upstream.uri();
        if via.scheme_str() != Some("http") {
            return Err(Error::failed(format!(
                "`allowed_hosts` needs an http:// proxy, and the user's is {via}"
            )));
        }
        let server = TcpStream::connect((host_of(via)?, port_of(via))).await.context(via)?;
        server.set_nodelay(true)?;
        headers.extend(upstream.basic_auth().map(|login| (PROXY_AUTHORIZATION, login.clone())));
        *request.uri_mut() = if is_tunnel { authority.parse()? } else { whole };
        let client = upgrade::on(&mut request);
        let response = self.send(server, request).await?;
        if is_tunnel && response.status().is_success() {
            return Ok(self.tunnel(client, TokioIo::new(upgrade::on(response).await?)));
        }
        Ok(response.map(Either::Left))
    }

    async fn send(&self, server: TcpStream, request: Request<Incoming>) -> Result<Response<Incoming>> {
        let mut client = client::conn::http1::Builder::new();
        let (mut sender, connection) =
            client.preserve_header_case(true).handshake(TokioIo::new(server)).await?;
        self.spawn(connection.with_upgrades());
        Ok(sender.send_request(request).await?)
    }

    fn tunnel(
        &self,
        client: upgrade::OnUpgrade,
        mut server: impl AsyncRead + AsyncWrite + Unpin + 'static,
    ) -> Reply {
        self.spawn(async move {
            copy_bidirectional(&mut TokioIo::new(client.await.ok()?), &mut server).await.ok()
        });
        Response::new(Either::Right(Full::default()))
    }

    /// A server that never closes its side must not keep a task for ever.
    fn spawn(&self, work: impl Future + 'static) {
        let ended = self.hosts.ended.clone();
        spawn_local(async move {
            tokio::select! {
                _ = work => {}
                () = async { ended.cancelled().await; sleep(LINGER).await } => {}
            }
        });
    }
}

/// In its one spelling, and with no character that could mislead in a question.
fn host_of(uri: &Uri) -> Result<String> {
    let host = uri.host().unwrap_or_default().trim_matches(['[', ']']).to_ascii_lowercase();
    let name = host.strip_suffix('.').unwrap_or(&host);
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
    match name.parse::<IpAddr>() {
        Ok(ip) => Ok(ip.to_canonical().to_string()),
        Err(_) if is_plain && (1..=253).contains(&name.len()) => Ok(name.into()),
        Err(_) => Err(Error::invalid("the request names no valid host")),
    }
}

fn port_of(uri: &Uri) -> u16 {
    uri.port_u16().unwrap_or(match uri.scheme_str() {
        Some("https") => 443,
        Some(scheme) if scheme.starts_with("socks") => 1080,
        _ => 80,
    })
}

fn forbidden(refused: Refused) -> Error {
    Error::new(Code::FORBIDDEN, refused.to_string())
}

/// The message is in the status line too, since that is all that most programs show of a failed CONNECT.
fn failure(error: Error) -> Reply {
    let mut reply = Response::new(Either::Right(Full::from(format!("{}\n", error.message))));
    *reply.status_mut() =
        if error.code == Code::FORBIDDEN { StatusCode::FORBIDDEN } else { StatusCode::BAD_GATEWAY };
    if let Ok(reason) = ReasonPhrase::try_from(error.message) {
        reply.extensions_mut().insert(reason);
    }
    reply
}
