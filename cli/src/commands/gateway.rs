//! `dshd gateway`.

mod token;

use std::{
    fs,
    net::IpAddr,
    path::{self, PathBuf},
    process::ExitCode,
};

use dshd_frontend::terminal::{complain, safe, say, say_json};
use dshd_gateway::{GetStatus, Status, UseEnvironment, tokens::TokenFile};
use dshd_sdk::{
    Code, Connection, Context, Error, Result,
    client::environment,
    home::{Home, expand_tilde},
    kernel::{EntryStatus, PluginList, PluginReload, PluginWatch, State},
};
use serde_json::{Value, json};

use super::config::set;
use crate::options::Options;

pub const ENTRY: &str = "gateway";
const OFF: &str = "the gateway is off; run `dshd gateway enable`";

/// Offer the services over HTTP and WebSocket, to any JSON-RPC client that has a token
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  URL=$(dshd gateway enable)
  TOKEN=$(dshd gateway token add laptop --allow run)
  curl $URL -H "Authorization: Bearer $TOKEN" -d '{"jsonrpc": "2.0", "id": 1, "method": "sessions.list"}'"#)]
pub struct Gateway {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Switch it on, now and whenever the service starts, and print its URL
    ///
    /// The flags are saved in config.toml. Until the service stops, the gateway's sessions get the
    /// environment of this command, with its model and keys.
    #[command(after_help = "Examples:
  dshd gateway enable
  dshd gateway enable --address 0.0.0.0 --host dshd.example.com --certificate cert.pem --key key.pem")]
    Enable(Enable),
    /// Switch it off. Its settings and tokens are kept
    #[command(after_help = "Examples:
  dshd gateway disable")]
    Disable,
    /// Print its URL, or exit with 1 if it is not listening
    #[command(after_help = "Examples:
  dshd gateway status
  dshd gateway status --json")]
    Status {
        /// Print {"url", "connections", "model"}
        #[arg(long)]
        json: bool,
    },
    /// Add, list and revoke tokens
    #[command(
        subcommand,
        after_help = "Examples:
  dshd gateway token add ci --allow run --expires 30d
  dshd gateway token revoke ci"
    )]
    Token(token::Command),
}

#[derive(clap::Args)]
struct Enable {
    /// 0 takes a free one, and keeps it [default: as before, or 3081]
    #[arg(long)]
    port: Option<u16>,
    /// The IP address to listen on. Any but a loopback address needs TLS [default: as before, or 127.0.0.1]
    #[arg(long, value_name = "IP")]
    address: Option<IpAddr>,
    /// The certificate for TLS, with its chain, in PEM
    #[arg(long, value_name = "FILE", requires = "key")]
    certificate: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "certificate")]
    key: Option<PathBuf>,
    /// A name by which clients reach this machine; may be repeated
    #[arg(long = "host", value_name = "NAME")]
    hosts: Vec<String>,
}

impl Gateway {
    pub async fn run(self, options: &Options) -> Result<ExitCode> {
        match self.command {
            Command::Enable(enable) => enable.run(options).await?,
            Command::Disable => {
                set(options, &format!("plugins.{ENTRY}.disabled"), true.into()).await?;
                if let Some(daemon) = options.running().await?
                    && entry(&daemon).await?.is_some_and(|it| it.state == State::Active)
                {
                    return Err(Error::failed("a patch keeps the gateway on; see `dshd --dump-config`"));
                }
                say("The gateway is off.");
            }
            Command::Status { json } => {
                let status = status(options).await?;
                if json { say_json(&status)? } else { show(&status)? }
            }
            Command::Token(command) => command.run(options).await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Enable {
    async fn run(self, options: &Options) -> Result<()> {
        let settings = self.settings()?;
        let daemon = options.service().await?.connection().await?;
        let before = written(&Home::from_env()?);
        let switched_on = async {
            apply(options, &settings, false.into()).await?;
            started(&daemon).await
        };
        if let Err(error) = switched_on.await {
            // An entry that has failed would be named at each start, and its values would stay.
            if before.is_null() {
                set(options, &format!("plugins.{ENTRY}"), Value::Null).await?;
            } else {
                let old: Vec<_> =
                    settings.iter().map(|(key, _)| (*key, before["config"][key].clone())).collect();
                apply(options, &old, before["disabled"].as_bool().unwrap_or(false).into()).await?;
            }
            return Err(error).context("nothing was changed");
        }
        daemon.call(UseEnvironment { env: environment() }).await?;
        show(&daemon.call(GetStatus {}).await?)
    }

    fn settings(self) -> Result<Vec<(&'static str, Value)>> {
        let file = |file: Option<PathBuf>| -> Result<Value> {
            Ok(serde_json::to_value(file.map(|file| path::absolute(expand_tilde(&file))).transpose()?)?)
        };
        let all = [
            ("port", json!(self.port)),
            ("address", json!(self.address)),
            ("certificate_file", file(self.certificate)?),
            ("key_file", file(self.key)?),
            ("hosts", json!(Some(self.hosts).filter(|hosts| !hosts.is_empty()))),
        ];
        Ok(all.into_iter().filter(|(_, value)| !value.is_null()).collect())
    }
}

/// The entry is off while its values change, so that it never listens with only some of them.
async fn apply(options: &Options, settings: &[(&str, Value)], disabled: Value) -> Result<()> {
    let switch = format!("plugins.{ENTRY}.disabled");
    let old = written(&Home::from_env()?);
    if settings.iter().any(|(key, value)| old["config"][key] != *value) {
        set(options, &switch, true.into()).await?;
        for (key, value) in settings {
            set(options, &format!("plugins.{ENTRY}.config.{key}"), value.clone()).await?;
        }
    }
    set(options, &switch, disabled).await
}

/// The entry as `config.toml` has it, or null.
fn written(home: &Home) -> Value {
    let text = fs::read_to_string(home.join("config.toml")).unwrap_or_default();
    toml::from_str::<Value>(&text).map(|config| config["plugins"][ENTRY].clone()).unwrap_or_default()
}

/// Waits until the entry serves with the config that it has now. One that had failed gets a new start.
async fn started(daemon: &Connection) -> Result<()> {
    if entry(daemon).await?.is_some_and(|it| it.state == State::Failed || it.rejected) {
        daemon.call(PluginReload { id: ENTRY.to_owned() }).await?;
    }
    let mut changes = daemon.call(PluginWatch {});
    while let Some(entries) = changes.next().await {
        let Some(entry) = entries.into_iter().find(|entry| entry.id == ENTRY) else { break };
        match entry.state {
            _ if entry.reloading => {}
            State::Active if !entry.rejected => return Ok(()),
            State::Active | State::Failed => {
                let reason = entry.reason.unwrap_or_default();
                // Which step of the plugin's start found the fault is of no use here.
                return Err(Error::failed(reason.split_once("` failed: ").map_or(&*reason, |(_, why)| why)));
            }
            State::Disabled => break,
            _ => {}
        }
    }
    Err(Error::failed("safe mode or a patch keeps the gateway off; see `dshd --dump-config`"))
}

async fn entry(daemon: &Connection) -> Result<Option<EntryStatus>> {
    Ok(daemon.call(PluginList {}).await?.into_iter().find(|entry| entry.plugin == ENTRY))
}

async fn status(options: &Options) -> Result<Status> {
    let off = |message: &str| Error::new(Code::UNAVAILABLE, message);
    let Some(daemon) = options.running().await? else {
        let entry = written(&Home::from_env()?);
        let is_on = !entry.is_null() && entry["disabled"] != true;
        return Err(off(if is_on { "the service is not running; run `dshd start`" } else { OFF }));
    };
    match entry(&daemon).await?.filter(|entry| entry.state != State::Disabled) {
        None => Err(off(OFF)),
        Some(EntryStatus { state: State::Failed, reason, .. }) => {
            Err(off(&format!("the gateway has failed: {}", reason.unwrap_or_default())))
        }
        Some(EntryStatus { rejected, reason, .. }) => {
            if rejected {
                complain(format_args!("it runs with its earlier config: {}", reason.unwrap_or_default()));
            }
            daemon.call(GetStatus {}).await
        }
    }
}

/// Standard output gets the URL alone, for scripts.
fn show(status: &Status) -> Result<()> {
    say(&status.url);
    match (&status.model, &status.model_error) {
        (Some(model), _) => eprintln!("New sessions use {}.", safe(model)),
        (None, why) => complain(format_args!(
            "new sessions have no model: {}. Set one up, and run `dshd gateway enable` again",
            why.as_deref().unwrap_or_default().trim_end_matches('.')
        )),
    }
    if TokenFile::of(&Home::from_env()?).read()?.iter().all(|stored| stored.token.has_expired()) {
        eprintln!("A client needs a token: dshd gateway token add NAME --allow run");
    }
    Ok(())
}
