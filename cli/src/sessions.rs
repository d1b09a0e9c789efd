//! Finding, opening and reading sessions, as the commands that take one share it.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use dshd_sdk::{
    Code, Context, Cx, Error, Result,
    api::{
        agents::{ListWork, Open, Work, scope_of},
        fs::ListDir,
        log::{Delivery, Event, Permission, Settings},
        sessions::{Delete, GetState, List, Read, Summary},
    },
    client::{Client, Session},
    did_you_mean,
};

use crate::faults::Faults;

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
    /// Work in a directory on another machine, over ssh
    #[arg(long, value_name = "HOST:DIR", value_parser = remote)]
    pub remote: Option<(String, String)>,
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
            && client.call(GetState { session }).await?.settings.remote.is_some()
        {
            cwd = None;
        }
        let Self { model, effort, preset, permission, .. } = self.clone();
        let settings = Settings { model, effort, preset, permission, remote, ..Settings::default() };
        client.open(Open { session, cwd, settings, paused, ..Open::default() }).await
    }

    /// Fails if the session cannot work where it is. Gives the plugins that it has to do without.
    pub async fn check(&self, session: &Session) -> Result<Faults> {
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
        Ok(Faults::find(&daemon, self.preset.as_deref()).await)
    }
}

/// What becomes of an idle session when its frontend leaves.
#[derive(Clone, Copy, PartialEq)]
pub enum Leaving {
    /// It stays open.
    Detach,
    /// It is closed, unless that would end a subagent, a job or a terminal.
    CloseIfUnused,
    /// It is closed, and the user has been told what that ends.
    Close,
}

/// What runs for a session. A daemon that cannot list it is taken to have none.
pub async fn work_of(session: &Session) -> Result<Vec<Work>> {
    match session.call(ListWork { session: Some(session.id().to_owned()) }).await {
        Err(error) if error.code == Code::UNKNOWN_METHOD => Ok(Vec::new()),
        work => work,
    }
}

/// Lets go of a session, and says what goes on and how to come back. A running turn always goes on.
pub async fn leave(session: &Session, how: Leaving) -> Result<Option<String>> {
    let id = session.id().to_owned();
    let state = session.call(GetState { session: id.clone() }).await?;
    if state.turn.is_some() || state.inbox.iter().any(|input| input.delivery != Delivery::Inject) {
        return Ok(Some(format!("The turn goes on. Come back with: dshd attach {id}")));
    }
    let work = work_of(session).await?;
    let closes = how == Leaving::Close || (how == Leaving::CloseIfUnused && work.is_empty());
    if closes {
        session.close().await?;
        // One that was made and never used would only clutter the list.
        if session.opened_at() == 0 && state.turns == 0 && state.title.is_none() && state.inbox.is_empty() {
            return session.call(Delete { session: id }).await.map(|()| None);
        }
    }
    let fate = if closes { "Ended" } else { "Still running:" };
    let named: String = work.iter().map(|work| format!("{fate} {work}\n")).collect();
    Ok(Some(format!("{named}Come back with: dshd attach {id}")))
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

/// Whether it is one of the user's own sessions, and is not put away.
pub fn is_listed(session: &Summary) -> bool {
    !session.archived && session.parent.is_none()
}

/// The session with this id, or the only one whose id starts so.
pub fn pick(mut all: Vec<Summary>, id: &str) -> Result<Summary> {
    let id = id.trim();
    if let Some(at) = all.iter().position(|session| session.id == id) {
        return Ok(all.swap_remove(at));
    }
    let alike: Vec<_> = all.iter().filter(|session| !id.is_empty() && session.id.starts_with(id)).collect();
    match alike[..] {
        [session] => Ok(session.clone()),
        [] => {
            let hint = match did_you_mean(id, all.iter().map(|session| &session.id)) {
                hint if hint.is_empty() => "; see `dshd session list`".to_owned(),
                hint => hint,
            };
            Err(Error::new(Code::NOT_FOUND, format!("there is no session `{id}`{hint}")))
        }
        _ => Err(Error::invalid(format!("{} sessions start with `{id}`; give more of the id", alike.len()))),
    }
}

/// Reads a log page by page, so that a long one takes little memory. No types means all.
pub async fn each_event(
    cx: &Cx,
    session: &str,
    types: &[&str],
    mut visit: impl FnMut(Event) -> Result<()>,
) -> Result<()> {
    let mut next = Some(0);
    while let Some(from) = next {
        let types = types.iter().map(ToString::to_string).collect();
        let page = cx.call(Read { session: session.to_owned(), from, types, limit: None }).await?;
        page.events.into_iter().try_for_each(&mut visit)?;
        next = page.next;
    }
    Ok(())
}

/// A time of the log, in the user's zone.
pub fn local_time(milliseconds: u64) -> String {
    let time = i64::try_from(milliseconds).ok().and_then(|time| jiff::Timestamp::from_millisecond(time).ok());
    time.unwrap_or_default()
        .to_zoned_datetime(jiff::tz::TimeZone::system())
        .strftime("%Y-%m-%d %H:%M")
        .to_string()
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
