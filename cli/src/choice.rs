//! Opening the session that the command line asks for.

use std::path::Path;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use dshd_frontend::sessions::{is_listed, pick};
use dshd_sdk::{
    Code, Context, Error, Result,
    api::{
        agents::{Open, scope_of},
        approval::Allow,
        fs::ListDir,
        log::{Permission, Settings},
        sandbox::Exception,
        sessions::{GetState, List, Summary},
    },
    client::{Client, Session},
};

use crate::entries::Faults;

/// The flags that choose a session and its settings.
#[derive(clap::Args, Clone, Default)]
#[command(about = None, long_about = None)]
pub struct Choice {
    /// Go on with a session; the start of its id will do
    #[arg(long, short, value_name = "ID")]
    pub resume: Option<String>,
    /// Go on with this directory's latest session
    #[arg(long = "continue", short = 'c', conflicts_with = "resume")]
    pub latest: bool,
    /// The model, as PROVIDER/MODEL or a model of the default provider
    #[arg(long, short)]
    pub model: Option<String>,
    /// How hard the model thinks, such as low, high or max
    #[arg(long, value_name = "LEVEL")]
    pub effort: Option<String>,
    /// The set of tools and prompts
    #[arg(long, value_name = "NAME")]
    pub preset: Option<String>,
    /// What the agent may change [default: workspace-write]
    #[arg(long, value_name = "MODE", value_parser = permissions())]
    pub permission: Option<Permission>,
    #[command(flatten)]
    pub allowed: Allowed,
    /// Work in a directory on another machine, over ssh
    #[arg(long, value_name = "HOST:DIR", value_parser = remote)]
    pub remote: Option<(String, String)>,
    /// The resumed session stays in its own directory.
    #[arg(skip)]
    pub in_place: bool,
}

/// The flags that make exceptions to a session's sandbox.
#[derive(clap::Args, Clone, Default)]
#[command(about = None, long_about = None)]
pub struct Allowed {
    /// A further directory that the agent may change; may be repeated
    #[arg(long = "add-dir", value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    directories: Vec<String>,
    /// Allow `secrets`, PATH, read:PATH, '$NAME' or host:NAME with no question; may be repeated
    #[arg(long = "allow", value_name = "EXCEPTION")]
    exceptions: Vec<String>,
}

impl Allowed {
    /// Paths are taken from `base`, if that is not the session's directory.
    pub async fn apply(&self, session: &Session, base: Option<&Path>) -> Result<()> {
        if self.directories.is_empty() && self.exceptions.is_empty() {
            return Ok(());
        }
        let whole = |path: &str| match base {
            Some(base) if !path.is_empty() && !path.starts_with('~') => base.join(path).display().to_string(),
            _ => path.to_owned(),
        };
        let exception = |text: &String| match Exception::parse(text) {
            Exception::Write(path) => whole(path),
            Exception::Read(path) => format!("read:{}", whole(path)),
            _ => text.clone(),
        };
        let directories = self.directories.iter().map(|path| whole(path)).collect();
        let exceptions = self.exceptions.iter().map(exception).collect();
        session.call(Allow { session: session.id().to_owned(), directories, exceptions }).await
    }
}

impl Choice {
    pub fn is_new(&self) -> bool {
        self.resume.is_none() && !self.latest
    }

    /// Opens the session in the current directory, unless it is on another machine. `paused` is as in [`Open`].
    pub async fn open(&self, client: &Client, paused: bool) -> Result<Session> {
        let (remote, directory) = self.remote.clone().unzip();
        let mut cwd = Some(directory.map_or_else(current_directory, Ok)?);
        let session = match &self.resume {
            Some(id) => Some(pick(client.call(List {}).await?, id)?.id),
            None if self.latest => {
                let here = |found: &Summary| is_listed(found) && Some(&found.cwd) == cwd.as_ref();
                // One without a title has only been opened, as by another terminal.
                let all = client.call(List {}).await?.into_iter();
                let found = all.filter(here).min_by_key(|found| found.title.is_none());
                let none = "this directory has no session to continue; see `dshd session list`";
                Some(found.ok_or_else(|| Error::new(Code::NOT_FOUND, none))?.id)
            }
            None => None,
        };
        if let (Some(session), None) = (session.clone(), &remote)
            && (self.in_place || client.call(GetState { session }).await?.settings.remote.is_some())
        {
            cwd = None;
        }
        let Self { model, effort, preset, permission, .. } = self.clone();
        let settings = Settings { model, effort, preset, permission, remote, ..Settings::default() };
        client.open(Open { session, cwd, settings, paused, ..Open::default() }).await
    }

    /// Fails if the session cannot work where it is, and makes its exceptions. Gives the plugins that it has
    /// to do without.
    pub async fn prepare(&self, session: &Session) -> Result<Faults> {
        let is_remote = self.remote.is_some()
            || (!self.is_new()
                && session
                    .call(GetState { session: session.id().to_owned() })
                    .await?
                    .settings
                    .remote
                    .is_some());
        let daemon = session.connection().await?;
        if is_remote {
            // The user can fix a host or a directory that is not there, and the model cannot.
            daemon.within(scope_of(session.id())).call(ListDir { path: ".".into() }).await?;
        }
        self.allowed.apply(session, None).await?;
        Ok(Faults::find(&daemon, self.preset.as_deref()).await)
    }
}

pub fn permissions() -> impl TypedValueParser<Value = Permission> {
    PossibleValuesParser::new(Permission::ALL.map(Permission::name))
        .try_map(|name| name.parse::<Permission>())
}

/// `HOST:DIR` as scp takes it, or an `ssh://` URL.
fn remote(text: &str) -> Result<(String, String), &'static str> {
    let parts = if let Some(url) = text.strip_prefix("ssh://") {
        url.split_once('/').map(|(host, path)| {
            let root = if path.starts_with('~') { "" } else { "/" };
            (format!("ssh://{host}"), format!("{root}{path}"))
        })
    } else if let Some((address, directory)) = text.split_once("]:").filter(|(host, _)| !host.contains('/')) {
        Some((address.replacen('[', "", 1), directory.to_owned()))
    } else {
        text.split_once(':').map(|(host, directory)| (host.to_owned(), directory.to_owned()))
    };
    match parts {
        Some((host, directory))
            if !matches!(&*host, "" | "ssh://") && !directory.is_empty() && !directory.starts_with(':') =>
        {
            let home = if directory.starts_with(['/', '~']) { "" } else { "~/" };
            Ok((host, format!("{home}{directory}")))
        }
        _ => Err(
            "expected a host and a directory, such as build-box:/srv/app, [::1]:app or ssh://box:2222/srv/app",
        ),
    }
}

pub fn current_directory() -> Result<String> {
    let path = std::env::current_dir().context("the current directory")?.into_os_string();
    path.into_string()
        .map_err(|path| Error::invalid(format!("the path of the current directory, {path:?}, is not UTF-8")))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_remote_directory_is_written_as_for_scp_or_as_a_url() {
        for (text, expected) in [
            ("box:/srv/app", Some(("box", "/srv/app"))),
            ("me@box:app", Some(("me@box", "~/app"))),
            ("box:/srv/[a]:b", Some(("box", "/srv/[a]:b"))),
            ("me@[fe80::1]:/srv", Some(("me@fe80::1", "/srv"))),
            ("ssh://me@box:2222/srv/app", Some(("ssh://me@box:2222", "/srv/app"))),
            ("ssh://box/~/app", Some(("ssh://box", "~/app"))),
            ("fe80::1:/srv", None),
            ("ssh://box", None),
            ("box", None),
        ] {
            let found = super::remote(text).ok();
            assert_eq!(found.as_ref().map(|(host, directory)| (&**host, &**directory)), expected, "{text}");
        }
    }
}
