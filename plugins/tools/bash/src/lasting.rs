//! What lasts from one command of a session to the next: its directory, and the variables that it exported.
//!
//! The directory is in the log, and a listener writes it into `workdir` before any guard sees the call. The
//! values of variables are only in memory.

use std::{cell::RefCell, collections::HashMap};

use dshd_sdk::{
    Code, Cx, Declare, Error, Fold, Handlers, Next, Result,
    api::{
        agents::Acting,
        fs::{FileKind, Stat},
        log::{HistoryRewound, LogEvent, Permission, SessionMoved},
        scope::AnyScope,
        sessions::Append,
        subprocess::Command,
        tools::{PreExecute, Tool, Verdict},
    },
    listener, wire,
};
use tokio::sync::Mutex;

use crate::{
    Bash,
    script::{Changes, Reports, VARIABLES_BYTES},
    variables::Variables,
};

#[derive(Default)]
pub struct Lasting {
    by_scope: RefCell<HashMap<String, State>>,
    /// It is there only while a session has a directory, so that other calls do not pay for it.
    listener: Mutex<Option<dshd_sdk::Added>>,
}

#[derive(Default)]
struct State {
    logged: Changed,
    variables: Variables,
    /// The session's permission when the variables were set.
    permission: Option<Permission>,
}

#[wire]
#[derive(Default)]
struct Changed {
    /// Absent for the session's own.
    directory: Option<String>,
    /// Only their names, to tell the model when they are lost.
    variables: Vec<String>,
}

impl LogEvent for Changed {
    const TYPE: &str = "shell/changed";
}

/// Each state with the position at which it began.
#[derive(Clone, Default)]
struct History(Vec<(u64, Changed)>);

impl History {
    fn at(&self, position: u64) -> Changed {
        self.0.iter().rfind(|(seq, _)| *seq <= position).map(|(_, state)| state.clone()).unwrap_or_default()
    }
}

impl Fold for History {
    fn declare(on: &mut Handlers<Self>) {
        on.event(|history, changed: Changed, event| history.0.push((event.seq, changed)));
        on.event(|history, HistoryRewound { position }, event| {
            history.0.push((event.seq, history.at(position)))
        });
        on.event(|history, _: SessionMoved, event| {
            history.0.push((event.seq, Changed { directory: None, ..history.at(event.seq) }));
        });
    }
}

/// What one command has of the lasting state.
#[derive(Default)]
pub struct Carried {
    pub variables: Variables,
    /// What the model is told.
    pub notes: Vec<String>,
    /// The lasting directory, if the command runs there.
    pub directory: Option<String>,
    /// Absent outside a session, where nothing lasts.
    pub session: Option<String>,
    session_directory: Option<String>,
    /// It runs in the session's own sandbox, so what it changes may last.
    is_ordinary: bool,
}

impl Bash {
    /// Comes before a turn's first command, so the guards see the directory also after a resume or a rewind.
    #[listener]
    pub(crate) async fn restore(&'static self, cx: Cx, acting: Acting) -> Result<()> {
        self.load(&cx, &acting.session).await
    }

    pub(crate) async fn carry_into(&'static self, cx: &Cx, command: &Command) -> Result<Carried> {
        let AnyScope { session: Some(session), cwd, permission, .. } = cx.scope_data().await? else {
            return Ok(Carried::default());
        };
        let is_new = !self.lasting.by_scope.borrow().contains_key(cx.scope());
        if is_new {
            self.load(cx, &session).await?;
        }
        let mut by_scope = self.lasting.by_scope.borrow_mut();
        let state = by_scope.entry(cx.scope().to_owned()).or_default();
        let mut notes = Vec::new();
        match (&state.logged.directory, &command.cwd) {
            // No guard has seen that directory, and the model expects no other.
            (Some(_), None) if is_new => {
                return Err(Error::failed(
                    "`bash` was not run, because its plugin has restarted. Call it again.",
                ));
            }
            (Some(directory), None) => {
                notes.push(format!("It ran in the working directory, not in {directory}"))
            }
            _ => {}
        }
        if std::mem::replace(&mut state.permission, permission) != permission {
            state.variables = Variables::default();
        }
        let names = state.variables.names();
        let lost: Vec<_> =
            state.logged.variables.iter().filter(|name| !names.contains(name)).cloned().collect();
        if !lost.is_empty() {
            notes.push(format!("What earlier commands set is lost: {}", lost.join(", ")));
        }
        // A sandboxed command could steer it out of the sandbox, as with PATH or BASH_ENV.
        let is_wider = command.permission > permission || !command.exceptions.is_empty();
        if is_wider && !names.is_empty() {
            notes.push(format!(
                "With a wider permission, it ran without what earlier commands set: {}",
                names.join(", ")
            ));
        }
        Ok(Carried {
            variables: if is_wider { Variables::default() } else { state.variables.clone() },
            notes,
            directory: command.cwd.clone().filter(|cwd| state.logged.directory.as_ref() == Some(cwd)),
            session: Some(session),
            session_directory: cwd,
            is_ordinary: !is_wider && command.permission.or(permission) == permission,
        })
    }

    /// Keeps what a command has changed. `reports` are those of a watched shell that has exited.
    pub(crate) async fn carry_from(&'static self, cx: &Cx, carried: &mut Carried, reports: Option<&Reports>) {
        let mut moved = None;
        match reports.filter(|reports| reports.has_begun()).map(Reports::changes) {
            Some(Some(Changes { directory, variables })) => {
                // It may have read or entered what the session's own sandbox hides.
                if !carried.is_ordinary && (directory.is_some() || variables != carried.variables) {
                    carried.notes.push("No cd or export lasts past a command with another permission".into());
                }
                // A program is not told where it is, and may run many commands at once.
                moved = directory.filter(|_| carried.is_ordinary && !cx.wants_whole());
                self.keep_variables(cx, carried, &variables);
            }
            Some(None) => carried.notes.push("No cd or export lasts past exec or an EXIT trap".into()),
            None => {}
        }
        let own = carried.session_directory.clone();
        let directory = match (moved, &carried.directory) {
            (Some(new), _) if Some(&new) == own.as_ref() => Some(None),
            (Some(new), _) => Some(Some(new)),
            // The model learns it now, before it sends a command that is meant for that directory.
            (None, Some(old)) if is_gone(cx, old).await => {
                carried.notes.push(format!("{old} is gone"));
                Some(None)
            }
            _ => None,
        };
        if let Some(directory) = &directory {
            carried.directory = None;
            carried.notes.push(match directory {
                Some(new) => format!("bash is now in {new}. Other tools stay in the working directory"),
                None => "bash is back in the working directory".into(),
            });
        }
        if let Err(error) = self.record(cx, carried, directory).await {
            carried.notes.push(format!("The directory and variables may not last: {error}"));
        }
    }

    /// A command is not run in another directory than the model expects.
    pub(crate) async fn failed_to_start(&'static self, cx: &Cx, carried: &Carried, error: Error) -> Error {
        if carried.directory.is_none() || error.code != Code::FAILED {
            return error;
        }
        match self.record(cx, carried, Some(None)).await {
            Ok(()) => {
                Error::failed(format!("{error}. Nothing was run, and bash is back in the working directory."))
            }
            Err(_) => error,
        }
    }

    pub(crate) async fn forget_lasting(&self, scope: &str) -> Result<()> {
        self.lasting.by_scope.borrow_mut().remove(scope);
        let mut listener = self.lasting.listener.lock().await;
        let is_needed = self.lasting.by_scope.borrow().values().any(|state| state.logged.directory.is_some());
        match listener.take_if(|_| !is_needed) {
            Some(listener) => listener.remove().await,
            None => Ok(()),
        }
    }

    fn keep_variables(&self, cx: &Cx, carried: &mut Carried, left: &Variables) {
        let mut by_scope = self.lasting.by_scope.borrow_mut();
        let Some(State { variables, .. }) = by_scope.get_mut(cx.scope()) else { return };
        if carried.is_ordinary {
            variables.update(&carried.variables, left);
            let dropped = variables.shrink_to(VARIABLES_BYTES);
            carried
                .notes
                .extend((!dropped.is_empty()).then(|| format!("Too long to last: {}", dropped.join(", "))));
        }
    }

    /// Logs the state if it has changed. `directory` is the new one, if there is one.
    async fn record(
        &'static self,
        cx: &Cx,
        carried: &Carried,
        directory: Option<Option<String>>,
    ) -> Result<()> {
        let changed = self.lasting.by_scope.borrow_mut().get_mut(cx.scope()).and_then(|state| {
            let directory = directory.unwrap_or_else(|| state.logged.directory.clone());
            let now = Changed { directory, variables: state.variables.names() };
            (std::mem::replace(&mut state.logged, now.clone()) != now).then_some(now)
        });
        let (Some(changed), Some(session)) = (changed, &carried.session) else { return Ok(()) };
        self.add_effects(cx, &changed).await?;
        cx.call(Append::new(session, [changed])).await.map(drop)
    }

    async fn load(&'static self, cx: &Cx, session: &str) -> Result<()> {
        let logged = cx.fold::<History>(session).await?.at(u64::MAX);
        self.add_effects(cx, &logged).await?;
        self.lasting.by_scope.borrow_mut().entry(cx.scope().to_owned()).or_default().logged = logged;
        Ok(())
    }

    async fn add_effects(&'static self, cx: &Cx, state: &Changed) -> Result<()> {
        if *state != Changed::default() {
            self.stay_running(cx).await?;
        }
        let mut listener = self.lasting.listener.lock().await;
        if state.directory.is_some() && listener.is_none() {
            let effects = |declare: &mut Declare<Self>| {
                declare.wrap("directory", Self::fill_workdir).priority(i32::MAX).writes("arguments");
            };
            *listener = Some(cx.detached().add(self, effects).await?);
        }
        Ok(())
    }

    async fn fill_workdir(&self, cx: Cx, mut call: PreExecute, next: Next<PreExecute>) -> Result<Verdict> {
        let directory =
            self.lasting.by_scope.borrow().get(cx.scope()).and_then(|it| it.logged.directory.clone());
        if let Some(directory) = directory.filter(|_| call.name == "bash")
            && call.arguments["workdir"].as_str().is_none_or(str::is_empty)
            // A preset may have another tool of this name.
            && cx.contribution::<Tool>("bash").await?.is_some_and(|tool| tool.entry == self.id)
            && let Some(arguments) = call.arguments.as_object_mut()
        {
            arguments.insert("workdir".into(), directory.into());
        }
        next.run(call).await
    }
}

impl Lasting {
    /// The daemon has undone the listener.
    pub async fn clear(&self) {
        self.by_scope.take();
        self.listener.lock().await.take();
    }
}

async fn is_gone(cx: &Cx, directory: &str) -> bool {
    let found = cx.call(Stat { paths: vec![directory.to_owned()] }).await;
    found.is_ok_and(|found| !found.iter().flatten().any(|info| info.kind == FileKind::Directory))
}
