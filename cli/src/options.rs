//! The flags that choose a daemon, and the ways in which a command reaches one.

use std::path::{self, PathBuf};

use dshd_daemon::{Role, Setup};
use dshd_frontend::terminal;
use dshd_sdk::{
    Code, Connection, Context, Error, Result,
    client::{Client, Launch},
    home::{Home, expand_tilde},
    kernel::ScopeSettle,
};

use crate::{builtins, values};

/// The default profiles of the background service and of a private daemon.
const SERVICE_PROFILE: &str = "web";
const PRIVATE_PROFILE: &str = "headless";

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Daemon options", about = None, long_about = None)]
pub struct Options {
    /// The profile to boot
    #[arg(long, global = true, value_name = "NAME")]
    pub profile: Option<String>,
    /// A config file to lay over all others; may be repeated
    #[arg(long = "patch", global = true, value_name = "FILE", value_parser = values::path(values::patch))]
    pub patches: Vec<PathBuf>,
    /// Boot the built-in plugins alone, without your config
    #[arg(long, global = true)]
    pub safe_mode: bool,
}

impl Options {
    /// Reaches the running daemon. With none, or if a flag asks for another set-up, it boots a
    /// private one, which [`Client::close`] ends.
    pub async fn connect(&self) -> Result<Client> {
        if !self.is_custom()
            && let Some(client) = Client::running(self.launch()?).await?
        {
            return Ok(warn_of_version_gap(client));
        }
        Client::private(self.launch()?).await
    }

    /// Does some work on a daemon as [`connect`](Self::connect) finds it, once that has settled.
    pub async fn with_daemon<T>(&self, work: impl AsyncFnOnce(&Connection) -> Result<T>) -> Result<T> {
        let client = self.connect().await?;
        let outcome = async {
            let daemon = client.connection().await?;
            if client.is_private() {
                daemon.call(ScopeSettle::default()).await?;
            }
            work(&daemon).await
        };
        let outcome = outcome.await;
        client.close().await;
        outcome
    }

    /// Reaches the background service, and starts it if it is not running.
    pub async fn service(&self) -> Result<Client> {
        let wanted = self.launch()?;
        let client = Client::service(wanted.clone()).await?;
        let found = client.launch();
        let same = wanted.profile.is_none_or(|name| Some(name) == found.profile)
            && (&wanted.patches, wanted.safe_mode) == (&found.patches, found.safe_mode);
        if self.is_custom() && !same {
            let message = "dshd is already running with another set-up; run `dshd stop` first";
            return Err(Error::new(Code::CONFLICT, message));
        }
        Ok(warn_of_version_gap(client))
    }

    /// The background service, if it is running. It may be of any version.
    pub async fn running(&self) -> Result<Option<Connection>> {
        Connection::find(&Home::from_env()?).await
    }

    /// What a daemon with these flags runs.
    pub fn setup(&self, role: Role) -> Result<Setup> {
        let Launch { home, profile, patches, safe_mode, .. } = self.launch()?;
        let default = if role == Role::Service { SERVICE_PROFILE } else { PRIVATE_PROFILE };
        let profile = profile.unwrap_or_else(|| default.to_owned());
        Ok(Setup { home, profile, patches, safe_mode, shipped: builtins::shipped() })
    }

    pub fn launch(&self) -> Result<Launch> {
        let absolute = |patch: &PathBuf| path::absolute(expand_tilde(patch)).context("--patch");
        Ok(Launch {
            program: std::env::current_exe().context("cannot find dshd's own executable")?,
            home: Home::from_env()?,
            profile: self.profile.clone(),
            patches: self.patches.iter().map(absolute).collect::<Result<_>>()?,
            safe_mode: self.safe_mode,
        })
    }

    pub fn is_custom(&self) -> bool {
        self.profile.is_some() || !self.patches.is_empty() || self.safe_mode
    }
}

fn warn_of_version_gap(client: Client) -> Client {
    if let Some(gap) = client.version_gap() {
        terminal::complain(gap);
    }
    client
}
