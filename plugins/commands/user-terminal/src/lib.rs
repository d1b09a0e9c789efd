//! The user's own terminals. They have no sandbox, so only a client of the socket may reach them.

mod filter;
mod input;
mod recent;
mod screen;
mod terminal;

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use dshd_sdk::{
    Code, Cx, Declare, Error, Method, Plugin, Result,
    api::{
        agents::{ListWork, SessionData, Work, WorkSource, scope_of},
        log::{Notice, Permission},
        sessions::Append,
        subprocess::Command,
        user_terminal::{
            AttachUserTerminal, CloseUserTerminal, ListUserTerminals, OpenUserTerminal, ResizeUserTerminal,
            TerminalReceipt, UserTerminal, WatchUserTerminals, WriteUserTerminal,
        },
    },
    draining,
    kernel::{Initialize, Reason, ScopeClosed},
    listener, wire,
};
use screen::Screen;
use terminal::Terminal;
use tokio::sync::{Mutex, watch};

/// Runs in the session's world, since a remote user has another shell. Without a locale and `iutf8`, a
/// character of several bytes could be neither typed nor erased.
const START: &str = r#"[ -n "$LC_ALL$LC_CTYPE$LANG" ] || export LANG=C.UTF-8
stty iutf8 2>/dev/null
unset COLUMNS LINES
[ $# -gt 0 ] || set -- "${SHELL:-$(command -v bash || echo sh)}"
exec "$@""#;

const ID_BYTES: usize = 64;

pub struct UserTerminals {
    config: Config,
    /// Of all sessions, oldest first.
    open: RefCell<Vec<Rc<Terminal>>>,
    /// Says that a list may have changed.
    changes: watch::Sender<()>,
    /// Held while one is opened, so that a repeat of the call finds it.
    opening: Mutex<()>,
    stays_running: Cell<bool>,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// The program and its arguments. The default is `$SHELL` in the session's world, or else bash.
    shell: Vec<String>,
    /// How many terminals one session may have.
    max_terminals: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self { shell: Vec::new(), max_terminals: 10 }
    }
}

impl Plugin for UserTerminals {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().lazy();
        declare.optional(&["sessions", "subprocess"]);
        serve_clients(declare, Self::open);
        serve_clients(declare, async |this, _, ListUserTerminals { session }| Ok(this.list(&session)));
        serve_clients(declare, Self::watch);
        serve_clients(declare, Self::attach);
        serve_clients(declare, Self::write);
        serve_clients(declare, async |this, _, ResizeUserTerminal { session, id, size }| {
            this.find(&session, &id)?.resize(size).await
        });
        serve_clients(declare, Self::close);
    }

    async fn initialize(config: Config, _: Initialize) -> Result<Self> {
        let (open, opening, stays_running) = Default::default();
        Ok(Self { config, open, changes: watch::Sender::new(()), opening, stays_running })
    }

    /// Terminals end with this process. Whoever stops the daemon has been told of them as work.
    async fn deactivate(&'static self, cx: Cx, reason: Reason) -> Result<()> {
        self.stays_running.set(false);
        let ended = self.open.take().into_iter().filter(|_| reason != Reason::Stop);
        for work in ended.filter_map(|terminal| terminal.as_work()) {
            let text = format!("Unloading its plugin ended {work}.");
            let told = cx.call(Append::new(&work.session, [Notice { text }])).await;
            cx.warn_on_error("cannot tell of a terminal's end", told);
        }
        Ok(())
    }
}

/// Serves a method, and refuses it to every plugin.
fn serve_clients<M: Method>(
    declare: &mut Declare<UserTerminals>,
    handler: impl AsyncFn(&'static UserTerminals, Cx, M) -> Result<M::Output> + 'static,
) {
    declare.serve(async move |this, cx: Cx, call: M| {
        if let Some(entry) = cx.caller() {
            let message =
                format!("`{entry}` may not use the user's terminals; only a client of the socket may");
            return Err(Error::new(Code::FORBIDDEN, message));
        }
        handler(this, cx, call).await
    });
}

impl UserTerminals {
    async fn open(&'static self, cx: Cx, call: OpenUserTerminal) -> Result<UserTerminal> {
        let OpenUserTerminal { session, id, size } = call;
        check_name("id", &id)?;
        let screen = Screen::new(size)?;
        // A caller that goes away must not leave half a terminal.
        cx.handle_cancel();
        let _opening = self.opening.lock().await;
        let others = self.list(&session);
        if let Some(same) = others.iter().find(|other| other.id == id) {
            return Ok(same.clone());
        }
        if others.len() >= self.config.max_terminals {
            let message = format!("this session has {} terminals; close one first", others.len());
            return Err(Error::new(Code::LIMIT, message));
        }
        let own = cx.detached().within(scope_of(&session));
        own.scope_data::<SessionData>().await?;
        self.stay_running(&cx).await?;
        let number = others.last().map_or(1, |last| last.number + 1);
        let listed = UserTerminal { id, number, program: String::new(), end: None };
        let terminal = Terminal::open(own, session, listed, self.command(), screen, &self.changes).await?;
        self.open.borrow_mut().push(terminal.clone());
        self.changes.send_replace(());
        Ok(terminal.listed())
    }

    fn command(&self) -> Command {
        let start = ["/bin/sh", "-c", START, "sh"].map(String::from);
        let variables = [("TERM", "xterm-256color"), ("COLORTERM", "truecolor")];
        Command {
            argv: start.into_iter().chain(self.config.shell.iter().cloned()).collect(),
            env: variables.map(|(name, value)| (name.into(), value.into())).into(),
            permission: Some(Permission::Full),
            is_typed: true,
            ..Command::default()
        }
    }

    async fn watch(&self, cx: Cx, WatchUserTerminals { session }: WatchUserTerminals) -> Result<()> {
        let (mut changes, mut sent) = (self.changes.subscribe(), None);
        loop {
            let now = self.list(&session);
            if sent.as_ref() != Some(&now) {
                cx.progress(&now).await?;
                sent = Some(now);
            }
            draining().run_until_cancelled(changes.changed()).await.ok_or_else(replaced)??;
        }
    }

    async fn attach(
        &self,
        cx: Cx,
        AttachUserTerminal { session, id, from }: AttachUserTerminal,
    ) -> Result<()> {
        let terminal = self.find(&session, &id)?;
        draining().run_until_cancelled(terminal.stream(&cx, from)).await.ok_or_else(replaced)?
    }

    /// It never waits, so writes are taken in the order of the calls.
    async fn write(&self, _: Cx, call: WriteUserTerminal) -> Result<TerminalReceipt> {
        check_name("writer", &call.writer)?;
        self.find(&call.session, &call.id)?.write(call)
    }

    async fn close(&self, _: Cx, call: CloseUserTerminal) -> Result<Vec<String>> {
        let Ok(terminal) = self.find(&call.session, &call.id) else { return Ok(Vec::new()) };
        let running = terminal.busy_with().await?;
        if running.iter().any(|program| !call.ending.contains(program)) {
            return Ok(running);
        }
        self.remove(|other| Rc::ptr_eq(other, &terminal));
        terminal.ended().await;
        Ok(Vec::new())
    }

    /// An effect that is added at run time keeps this process from being stopped as idle. Until a terminal is
    /// opened, listing a session's work does not start this plugin.
    async fn stay_running(&'static self, cx: &Cx) -> Result<()> {
        if !self.stays_running.get() {
            let effects = |declare: &mut Declare<Self>| {
                declare.add(Self::forget).contribute("user terminals", WorkSource {}, Self::work);
            };
            cx.detached().add(self, effects).await?;
            self.stays_running.set(true);
        }
        Ok(())
    }

    #[listener]
    async fn forget(&self, closed: ScopeClosed) -> Result<()> {
        self.remove(|terminal| scope_of(&terminal.session) == closed.scope);
        Ok(())
    }

    async fn work(&self, _: Cx, ListWork { session }: ListWork) -> Result<Vec<Work>> {
        Ok(self.of(&session.unwrap_or_default()).iter().filter_map(|terminal| terminal.as_work()).collect())
    }

    fn remove(&self, is_removed: impl Fn(&Rc<Terminal>) -> bool) {
        self.open.borrow_mut().extract_if(.., |terminal| is_removed(terminal)).for_each(|gone| gone.close());
        self.changes.send_replace(());
    }

    fn of(&self, session: &str) -> Vec<Rc<Terminal>> {
        self.open.borrow().iter().filter(|terminal| terminal.session == session).cloned().collect()
    }

    fn list(&self, session: &str) -> Vec<UserTerminal> {
        self.of(session).iter().map(|terminal| terminal.listed()).collect()
    }

    fn find(&self, session: &str, id: &str) -> Result<Rc<Terminal>> {
        let why = "a terminal ends when it or its session is closed, and when dshd restarts";
        let found = self.of(session).into_iter().find(|terminal| terminal.listed().id == id);
        found.ok_or_else(|| Error::new(Code::NOT_FOUND, format!("there is no terminal `{id}`; {why}")))
    }
}

fn check_name(field: &str, name: &str) -> Result<()> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    if is_plain && (1..=ID_BYTES).contains(&name.len()) {
        return Ok(());
    }
    Err(Error::invalid(format!("`{field}` must have from 1 to {ID_BYTES} letters, digits and dashes")))
}

fn replaced() -> Error {
    Error::new(Code::AGAIN, "`user-terminal` is being replaced; call again")
}
