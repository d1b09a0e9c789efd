//! A session's scope and settings: opening it, and changing them.

use dshd_sdk::{
    Code, Cx, Error, Json, Result,
    api::{
        agents::{
            AgentOpened, Configure, Open, Opened, SessionData, TurnStarting, carried_scope_of,
            new_session_id, scope_of,
        },
        log::{NewEvent, Notice, SessionMoved, Settings},
        sessions::{Append, Create, GetState, Hold, State},
    },
    kernel::{EntryConfig, EntryMount, EntryUnmount, ScopeOpen, Tie},
    wire,
};
use futures_util::future::join_all;

use crate::{
    Agent, Agents, choice,
    close::{close_scope, release_session},
};

/// How often an event is emitted again because a guard was restarted under it.
const REPEATS: u32 = 5;

/// The data of a session's scope, as this plugin writes it.
#[wire]
pub struct Stored {
    #[serde(flatten)]
    pub data: SessionData,
    /// See `Agent::unready`.
    #[serde(default)]
    pub opening: bool,
}

impl Agents {
    pub(crate) async fn open(&'static self, cx: Cx, mut open: Open) -> Result<Opened> {
        let (cancellation, cx) = (cx.handle_cancel(), self.committed(&cx));
        open.create |= open.session.is_none();
        let (session, mut paused) = (open.session.take().unwrap_or_else(new_session_id), open.paused);
        let _change = self.changes.enter(&session).await;
        self.use_carried_environment(&session, &mut open);
        let (agent, found, resumed) = match self.find(&session) {
            Ok(agent) => (agent, self.establish(&cx, &session, open).await?.1, false),
            Err(_) => {
                let mut established = self.establish_new(&cx, &session, open).await;
                let mut has_input = false;
                self.announcing.send_modify(|all| has_input = all.remove(&session) == Some(true));
                paused &= !has_input;
                if paused && cancellation.token.is_cancelled() {
                    established = Err(Error::cancelled());
                }
                let (data, found) = match established {
                    Ok(established) => established,
                    Err(error) => {
                        cx.warn_on_error(
                            "cannot release the session that did not open",
                            release_session(&cx, &session).await,
                        );
                        return Err(error);
                    }
                };
                let (agent, resumed) = (self.adopt(data), found.is_some() && !has_input);
                agent.was_carried.set(self.was_carried(&agent));
                agent
                    .paused
                    .set(found.as_ref().is_some_and(|state| state.turns > 0 || agent.has_work(state)));
                (agent, found, resumed)
            }
        };
        self.forget_carried(&session);
        agent.closing.set(None);
        agent.unowned.set(false);
        if !(paused && agent.paused.get()) {
            self.wake(&agent);
        }
        Ok(Opened { session, next: found.map_or(0, |state| state.seq + 1), resumed })
    }

    pub(crate) async fn configure(&'static self, cx: Cx, configure: Configure) -> Result<()> {
        let (cx, Configure { session, settings }) = (self.committed(&cx), configure);
        let _change = self.changes.enter(&session).await;
        self.find(&session)?;
        self.establish(&cx, &session, Open { settings, ..Open::default() }).await.map(drop)
    }

    /// Waits for the changes that are under way, and finishes one that failed or was broken off. So no
    /// turn runs without its workspace's guards.
    pub(crate) async fn make_ready(&self, cx: &Cx, agent: &Agent) -> Result<()> {
        let change = self.changes.enter(&agent.session).await;
        if agent.unready.get() {
            let data = agent.data.borrow().clone();
            mount_entries(cx, &data).await?;
            announce(cx, &agent.session, true).await?;
            agent.unready.set(false);
        }
        drop(change);
        let cx = cx.within(scope_of(&agent.session));
        despite_restarts(async || cx.parallel(TurnStarting { session: agent.session.clone() }).await).await
    }

    /// Until it is adopted, its parent cannot see it, and so may have closed or been narrowed without it.
    async fn establish_new(
        &'static self,
        cx: &Cx,
        session: &str,
        open: Open,
    ) -> Result<(SessionData, Option<State>)> {
        let (mut data, found) = self.establish(cx, session, open).await?;
        while let Some(parent) = data.ancestors.last().cloned() {
            let allowed = self.find(&parent)?.data.borrow().permission;
            if data.permission <= allowed {
                break;
            }
            let again = Open { parent: Some(parent), env: data.env, ..Open::default() };
            data = self.establish(cx, session, again).await?.0;
        }
        Ok((data, found))
    }

    /// Brings the scope and the log in line with what is asked. Gives the scope's data, and the state
    /// in which the log was found. The caller has entered the session's `changes`.
    async fn establish(
        &'static self,
        cx: &Cx,
        session: &str,
        open: Open,
    ) -> Result<(SessionData, Option<State>)> {
        let agent = self.find(session).ok();
        let found = match cx.call(Hold { session: session.to_owned() }).await {
            Err(error) if error.code == Code::NOT_FOUND && open.create => None,
            held => Some(held?),
        };
        let before = agent.as_ref().map(|agent| agent.data.borrow().clone());
        let asked = open.settings.clone();
        let (data, mut settings) = self.plan(cx, session, open, before.as_ref(), found.as_ref()).await?;

        let moves = before
            .as_ref()
            .is_some_and(|before| (&before.preset, &before.remote) != (&data.preset, &data.remote));
        if moves && found.as_ref().is_some_and(|state| state.turn.is_some()) {
            let message = format!(
                "session `{session}` cannot change its preset or host during a turn; wait, or cancel"
            );
            return Err(Error::new(Code::CONFLICT, message));
        }
        if moves && let Some(preset) = &data.preset {
            // A move ends the session's jobs, so a wrong name must not get that far.
            choice::check_preset(cx, preset).await?;
        }
        let is_unready =
            before.as_ref() != Some(&data) || agent.as_ref().is_some_and(|agent| agent.unready.get());
        if let Some(agent) = &agent {
            agent.unready.set(is_unready);
            if moves {
                self.note_work(agent, "Changing the preset or host").await;
            }
        }
        let commit = async {
            if is_unready {
                self.open_scope(cx, &data, moves).await?;
            }
            let logged = found.as_ref().map(|state| &state.settings);
            let notices = choice::check(cx, &data, &asked, logged, &mut settings).await?;
            record(cx, &data, found.as_ref(), settings, notices).await
        };
        if let Err(error) = commit.await {
            if let Some(before) = before.as_ref().filter(|_| is_unready) {
                self.open_scope(cx, before, moves).await?;
            }
            return Err(error);
        }
        if let Some(agent) = &agent {
            agent.data.replace(data.clone());
            if is_unready {
                self.narrow_subagents(cx, &data).await?;
            }
        } else {
            self.announcing.send_modify(|all| _ = all.entry(session.to_owned()).or_default());
        }
        announce(cx, session, is_unready).await?;
        agent.iter().for_each(|agent| agent.unready.set(false));
        Ok((data, found))
    }

    /// What is asked for wins over what the session has, and that over its parent's and the defaults.
    async fn plan(
        &self,
        cx: &Cx,
        session: &str,
        open: Open,
        before: Option<&SessionData>,
        found: Option<&State>,
    ) -> Result<(SessionData, Settings)> {
        let parent = match (before.map(|before| before.ancestors.last()), open.parent) {
            (Some(has), Some(asked)) if has != Some(&asked) => {
                let message = format!("session `{session}` is open, and not as a subagent of `{asked}`");
                return Err(Error::new(Code::CONFLICT, message));
            }
            (has, asked) => asked.or(has.flatten().cloned()),
        };
        let parent =
            parent.map(|parent| self.find(&parent)).transpose()?.map(|agent| agent.data.borrow().clone());
        let defaults = match &parent {
            Some(parent) => {
                let settings = cx.call(GetState { session: parent.session.clone() }).await?.settings;
                Settings { plugins: Default::default(), agent_type: None, system_prompt: None, ..settings }
            }
            None => Settings { preset: self.config.preset.clone(), ..Settings::default() },
        };
        let logged = found.map(|state| state.settings.clone()).unwrap_or_default();
        let mut settings = open.settings.over(&logged).over(&defaults);
        let permission = settings.permission.unwrap_or(self.config.permission);
        let permission = parent.as_ref().map_or(permission, |parent| permission.min(parent.permission));
        settings.permission = Some(permission);
        if let Some(parent) = &parent {
            settings.remote = parent.remote.clone();
            settings = Settings { limits: defaults.limits, ..Settings::default() }.over(&settings);
        }

        let cwd =
            open.cwd.or(found.map(|state| &state.cwd).or(parent.as_ref().map(|parent| &parent.cwd)).cloned());
        // Only the far side knows where its home is.
        let is_whole =
            |cwd: &String| cwd.starts_with('/') || (settings.remote.is_some() && cwd.starts_with('~'));
        let cwd = cwd.filter(is_whole).ok_or_else(|| {
            Error::invalid("a session needs `cwd`, the absolute path of the directory that it works in")
        })?;
        let env = match before.or(parent.as_ref()) {
            Some(inherited) if open.env.is_empty() => inherited.env.clone(),
            _ => open.env,
        };
        let ancestors =
            parent.map(|parent| [parent.ancestors, vec![parent.session]].concat()).unwrap_or_default();
        let (session, preset, remote) =
            (session.to_owned(), settings.preset.clone(), settings.remote.clone());
        let Settings { plugins, agent_type, limits, system_prompt, append_system_prompt, .. } =
            settings.clone();
        Ok((
            SessionData {
                session,
                cwd,
                env,
                permission,
                preset,
                remote,
                plugins,
                ancestors,
                agent_type,
                limits,
                system_prompt,
                append_system_prompt,
            },
            settings,
        ))
    }

    /// A scope cannot move to another preset or world, so for that it is closed first.
    async fn open_scope(&'static self, cx: &Cx, data: &SessionData, moves: bool) -> Result<()> {
        if moves {
            self.close_subagents(&data.session).await?;
            close_scope(cx, &data.session).await?;
        }
        let (name, preset) = (scope_of(&data.session), data.preset.clone());
        let services = ["fs", "subprocess", "sandbox"].map(String::from).into();
        let tie = data.ancestors.last().map(|parent| Tie { scope: scope_of(parent), services });
        let stored = Json::of(&Stored { data: data.clone(), opening: true }).parse()?;
        // A subagent is opened again by its parent.
        let carry_to = (tie.is_none() && self.is_in_root()).then(|| carried_scope_of(&data.session));
        cx.call(ScopeOpen { name, preset, tie, carry_to, data: stored, ..ScopeOpen::default() }).await?;
        mount_entries(cx, data).await
    }

    async fn narrow_subagents(&'static self, cx: &Cx, parent: &SessionData) -> Result<()> {
        let narrow = async |session: String| -> Result<()> {
            let _change = self.changes.enter(&session).await;
            if self.find(&session).is_ok_and(|agent| agent.data.borrow().permission > parent.permission) {
                Box::pin(self.establish(cx, &session, Open::default())).await?;
            }
            Ok(())
        };
        let subagents = self.subagents(&parent.session);
        join_all(subagents.iter().map(|agent| narrow(agent.session.clone()))).await.into_iter().collect()
    }
}

/// Emits `agent/opened`, and then takes the mark `opening` off the scope if it has one.
async fn announce(cx: &Cx, session: &str, is_marked: bool) -> Result<()> {
    let cx = cx.within(scope_of(session));
    despite_restarts(async || cx.parallel(AgentOpened { session: session.to_owned() }).await).await?;
    if is_marked {
        let data = [("opening".to_owned(), false.into())].into_iter().collect();
        cx.call(ScopeOpen { name: scope_of(session), data, ..ScopeOpen::default() }).await?;
    }
    Ok(())
}

async fn despite_restarts(emit: impl AsyncFn() -> Result<()>) -> Result<()> {
    let mut repeats = 0..REPEATS;
    while let Err(error) = emit().await {
        if !met_restart(&error) || repeats.next().is_none() {
            return Err(error);
        }
    }
    Ok(())
}

/// A guard that died makes its event fail as unavailable, with the death as the error's data.
fn met_restart(error: &Error) -> bool {
    let cause = error.data.as_ref().and_then(|data| Json::of(data).parse::<Error>().ok());
    error.is_interruption()
        || error.code == Code::CANCELLED
        || cause.is_some_and(|cause| cause.is_interruption())
}

/// Puts a session's own entries in its scope, which must come before its first turn. It is idempotent.
async fn mount_entries(cx: &Cx, data: &SessionData) -> Result<()> {
    let cx = cx.within(scope_of(&data.session));
    for (id, entry) in data.plugins.clone() {
        if entry.disabled {
            // Not waited for, since the entry may be the one that asks.
            cx.notify(EntryUnmount { id: format!("{}/{id}", cx.scope()) })?;
        } else {
            cx.call(EntryMount { id, entry, keep: true, ..EntryMount::default() }).await?;
        }
    }
    mount_world(&cx, data).await
}

async fn mount_world(cx: &Cx, data: &SessionData) -> Result<()> {
    let Some(host) = data.remote.as_deref().filter(|_| data.ancestors.is_empty()) else { return Ok(()) };
    let config = [("launcher".to_owned(), ["ssh", "--", host].into())].into_iter().collect();
    let entry = EntryConfig { plugin: Some("remote".to_owned()), config, ..EntryConfig::default() };
    let mount = EntryMount { id: "world".to_owned(), entry, keep: true, ..EntryMount::default() };
    cx.call(mount).await.map(drop)
}

/// Logs what has changed, in a new log if none was found.
async fn record(
    cx: &Cx,
    data: &SessionData,
    found: Option<&State>,
    settings: Settings,
    notices: Vec<String>,
) -> Result<()> {
    let (session, cwd) = (data.session.clone(), data.cwd.clone());
    let mut events: Vec<NewEvent> = Vec::new();
    match found {
        None => cx.call(Create { session, cwd, parent: data.ancestors.last().cloned() }).await?,
        Some(state) if state.cwd != cwd => events.push(SessionMoved { cwd }.into()),
        Some(_) => {}
    }
    if found.is_none_or(|state| state.settings != settings) {
        events.push(settings.into());
    }
    events.extend(notices.into_iter().map(|text| NewEvent::from(Notice { text })));
    if !events.is_empty() {
        // A narrower permission must not be forgotten. A new session has nothing to forget yet.
        cx.call(Append { sync: found.is_some(), ..Append::new(&data.session, events) }).await?;
    }
    Ok(())
}
