//! Finding, reading and leaving sessions.

use std::path::Path;

use dshd_sdk::{
    Code, Cx, Error, Result,
    api::{
        agents::{ListWork, Work, scope_of},
        commands::CommandResult,
        fs::Locate,
        log::{Delivery, Event, LogEvent},
        sessions::{Delete, GetState, Read, Summary},
        user_shell::ShellRan,
    },
    client::Session,
    did_you_mean,
};

/// What a picker offers. The first stands for the model's own.
pub const EFFORTS: [&str; 6] = ["default", "off", "low", "medium", "high", "max"];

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

/// For calls that are made in the session's scope.
pub async fn in_scope(session: &Session) -> Result<Cx> {
    Ok(session.connection().await?.within(scope_of(session.id())))
}

/// Whether the agent may be shown a file that a message mentions.
pub async fn is_readable(session: &Session, path: &Path) -> Result<bool> {
    let locate = Locate { paths: vec![path.to_string_lossy().into_owned()] };
    match in_scope(session).await?.call(locate).await {
        Err(error) if error.code == Code::UNKNOWN_METHOD => Ok(true),
        places => Ok(places?.iter().all(|place| place.readable)),
    }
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
        let is_new = session.opened_at() == 0 && state.turns == 0;
        if is_new && state.title.is_none() && state.inbox.is_empty() && !has_commands(session).await? {
            return session.call(Delete { session: id }).await.map(|()| None);
        }
    }
    let fate = if closes { "Ended" } else { "Still running:" };
    let named: String = work.iter().map(|work| format!("{fate} {work}\n")).collect();
    Ok(Some(format!("{named}Come back with: dshd attach {id}")))
}

/// Whether the log has a command of the user's, such as `!!make` or `/btw`. Those start no turn.
async fn has_commands(session: &Session) -> Result<bool> {
    let (daemon, mut is_found) = (session.connection().await?, false);
    each_event(&daemon, session.id(), &[ShellRan::TYPE, CommandResult::TYPE], |_| {
        is_found = true;
        Ok(())
    })
    .await?;
    Ok(is_found)
}

/// Whether it is one of the user's own sessions, and is not archived.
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
