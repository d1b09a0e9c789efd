//! Where the gateway listens, for whom, and within which limits.

use std::{
    fs,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use dshd_sdk::{Context, Error, Result, home::expand_tilde, wire};
use http::uri::Authority;
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tokio_rustls::TlsAcceptor;

/// The most that `limits.batch` can be.
pub const LONGEST_BATCH: u32 = 10_000;

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// The IP address to listen on. Any but a loopback address needs `certificate_file` and `key_file`.
    #[schemars(extend("x-widens" = ["127.0.0.1"]))]
    pub address: IpAddr,
    /// 0 takes a free one, and the same again after a restart.
    pub port: u16,
    /// The certificate for TLS and its chain, in PEM.
    pub certificate_file: Option<PathBuf>,
    /// The certificate's private key, in PEM.
    pub key_file: Option<PathBuf>,
    /// The names by which clients reach it, besides `localhost` and its IP address.
    #[schemars(extend("x-widens" = true))]
    pub hosts: Vec<String>,
    /// The web pages that may open a WebSocket, such as `https://app.example.com`.
    #[schemars(extend("x-widens" = true))]
    pub origins: Vec<String>,
    /// What passes one of these is refused with `LIMIT`.
    pub limits: Limits,
}

#[wire(config)]
#[serde(default)]
pub struct Limits {
    /// The params of one request, or of all in a batch.
    #[schemars(range(min = 1024, max = 33554432))]
    pub request_bytes: usize,
    /// One result, one item of a stream, or all results of a batch.
    #[schemars(range(min = 1024, max = 33554432))]
    pub response_bytes: usize,
    /// The calls in one batch.
    #[schemars(range(min = 1, max = 10000))]
    pub batch: usize,
    /// The connections that have shown a token.
    #[schemars(range(min = 1, max = 10000))]
    pub connections: usize,
    /// The unanswered calls of one connection.
    #[schemars(range(min = 1, max = 1000))]
    pub open_calls: usize,
    /// The subscriptions of one connection.
    #[schemars(range(min = 1, max = 1000))]
    pub subscriptions: usize,
    /// The calls of one token, over all its connections.
    #[schemars(range(min = 1))]
    pub calls_per_minute: u32,
    /// The requests from one address that have no valid token.
    #[schemars(range(min = 1))]
    pub failures_per_minute: u32,
    /// How long a client may take to send a request, or leave a ping unanswered.
    #[schemars(range(min = 100, max = 86400000))]
    pub idle_ms: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            address: Ipv4Addr::LOCALHOST.into(),
            port: 3081,
            certificate_file: None,
            key_file: None,
            hosts: Vec::new(),
            origins: Vec::new(),
            limits: Limits::default(),
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            request_bytes: 8 << 20,
            response_bytes: 8 << 20,
            batch: 100,
            connections: 128,
            open_calls: 64,
            subscriptions: 64,
            calls_per_minute: 6000,
            failures_per_minute: 30,
            idle_ms: 30_000,
        }
    }
}

impl Limits {
    /// A message up to this size is read, so that its refusal can have its id.
    pub(crate) fn read_bytes(&self) -> usize {
        2 * self.request_bytes
    }

    pub(crate) fn idle(&self) -> Duration {
        Duration::from_millis(self.idle_ms)
    }
}

impl Config {
    /// Checks all that the schema cannot. `None` is for plain HTTP on loopback.
    pub(crate) fn tls(&self) -> Result<Option<TlsAcceptor>> {
        self.check_names()?;
        match (&self.certificate_file, &self.key_file) {
            (Some(certificate), Some(key)) => acceptor(certificate, key).map(Some),
            (None, None) if self.address.to_canonical().is_loopback() => Ok(None),
            (None, None) => Err(Error::invalid(format!(
                "{} is not a loopback address, so it needs TLS; \
                 run `dshd gateway enable --address {0} --certificate FILE --key FILE`",
                self.address
            ))),
            _ => Err(Error::invalid("TLS needs both `certificate_file` and `key_file`")),
        }
    }

    /// An entry that could never match would be ignored in silence.
    fn check_names(&self) -> Result<()> {
        let authority = |text: &str| text.parse::<Authority>().ok().filter(|_| !text.contains(['*', '@']));
        let is_host = |text: &String| authority(text).is_some_and(|found| found.host() == text.as_str());
        if let Some(host) = self.hosts.iter().find(|host| !is_host(host)) {
            return Err(Error::invalid(format!(
                "`{host}` is not a host's name; write one like dshd.example.com, with no scheme, port or `*`"
            )));
        }
        let is_origin = |text: &String| text.split_once("://").is_some_and(|(_, at)| authority(at).is_some());
        match self.origins.iter().find(|origin| !is_origin(origin)) {
            Some(origin) => Err(Error::invalid(format!(
                "`{origin}` is not an origin; write one like https://app.example.com, with no path or `*`"
            ))),
            None => Ok(()),
        }
    }

    pub(crate) fn url(&self, port: u16) -> String {
        let scheme = if self.key_file.is_some() { "https" } else { "http" };
        match self.hosts.first().filter(|_| !self.address.is_loopback()) {
            Some(host) => format!("{scheme}://{host}:{port}"),
            None if self.address.is_unspecified() => format!("{scheme}://localhost:{port}"),
            None => format!("{scheme}://{}", SocketAddr::new(self.address, port)),
        }
    }
}

/// No error quotes a file, since one of them is a secret.
fn acceptor(certificate_file: &Path, key_file: &Path) -> Result<TlsAcceptor> {
    let (certificate_name, key_name) = (certificate_file.display(), key_file.display());
    let chain: Vec<_> = CertificateDer::pem_slice_iter(&read("the certificate", certificate_file)?)
        .collect::<Result<_, _>>()
        .unwrap_or_default();
    if chain.is_empty() {
        return Err(Error::invalid(format!(
            "{certificate_name} has no certificate in PEM, which starts with -----BEGIN CERTIFICATE-----"
        )));
    }
    let key = PrivateKeyDer::from_pem_slice(&read("the key", key_file)?).map_err(|_| {
        Error::invalid(format!("{key_name} has no private key in PEM, or one that needs a passphrase"))
    })?;
    #[allow(deprecated, reason = "it is the only provider that is built")]
    let crypto = rustls::crypto::ring::default_provider();
    let builder = ServerConfig::builder_with_provider(crypto.into()).with_safe_default_protocol_versions()?;
    let mut config = match builder.with_no_client_auth().with_single_cert(chain, key) {
        Err(rustls::Error::InconsistentKeys(_)) => {
            let message = format!("{key_name} is not the key of the first certificate in {certificate_name}");
            return Err(Error::invalid(message));
        }
        built => built.context(format_args!("cannot use {certificate_name} with {key_name}"))?,
    };
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(TlsAcceptor::from(Arc::new(config)))
}

fn read(what: &str, path: &Path) -> Result<Vec<u8>> {
    let path = expand_tilde(path);
    if path.is_relative() {
        return Err(Error::invalid(format!("{what} needs an absolute path, not {}", path.display())));
    }
    fs::read(&path).context(format_args!("cannot read {what} {}", path.display()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_loopback_goes_without_tls_and_every_name_must_be_able_to_match() {
        for (config, refusal) in [
            (json!({}), None),
            (json!({"address": "::1"}), None),
            (json!({"address": "127.0.0.2"}), None),
            (json!({"address": "0.0.0.0"}), Some("needs TLS")),
            (json!({"address": "::"}), Some("needs TLS")),
            (json!({"address": "::ffff:192.0.2.1"}), Some("needs TLS")),
            (json!({"key_file": "/key.pem"}), Some("needs both")),
            (json!({"key_file": "key.pem", "certificate_file": "a.pem"}), Some("an absolute path")),
            (json!({"hosts": ["a.example", "[2001:db8::1]"], "origins": ["http://a.example:81"]}), None),
            (json!({"hosts": ["a.example:443"]}), Some("not a host's name")),
            (json!({"hosts": ["*.example"]}), Some("not a host's name")),
            (json!({"origins": ["*"]}), Some("not an origin")),
            (json!({"origins": ["https://a.example/"]}), Some("not an origin")),
        ] {
            let error = serde_json::from_value::<Config>(config.clone()).unwrap().tls().err();
            assert_eq!(error.is_some(), refusal.is_some(), "{config}: {error:?}");
            assert!(error.zip(refusal).is_none_or(|(error, part)| error.message.contains(part)), "{config}");
        }
    }
}
