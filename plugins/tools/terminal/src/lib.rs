//! The `terminal_*` tools: real terminals, of which the model sees the rendered screen.

mod osc;
mod terminal;

use std::{cell::RefCell, num::NonZeroU16, rc::Rc, time::Duration};

use dshd_sdk::{
    Code, Cx, Declare, Error, Plugin, Result, Shown, ToolKind,
    api::{
        agents::{ListWork, Work, WorkSource},
        insight::{BackgroundJob, JobRequest, JobSource},
        sandbox::Exceptions,
        scope::AnyScope,
        subprocess::Command,
    },
    kernel::{Initialize, ScopeClosed},
    listener, tool, wire,
};
use terminal::Terminal;
use tokio::time::timeout;

/// How many lines from above the screen the user can look at.
const SCROLLBACK_FOR_USER: usize = 200;

pub struct Terminals {
    config: Config,
    /// Of all scopes, oldest first.
    open: RefCell<Vec<Rc<Terminal>>>,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// For a terminal that is opened without a command. With one, `-c` and the command follow.
    shell: Vec<String>,
    rows: NonZeroU16,
    columns: NonZeroU16,
    scrollback_lines: usize,
    /// How many terminals one agent may have open.
    max_terminals: usize,
    /// A screen is shown once it has not changed for this long.
    quiet_ms: u64,
    /// How long a call waits for that, or for its `waitFor`, unless it names a time-out.
    timeout_ms: u64,
    max_timeout_ms: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            shell: vec!["bash".into(), "--norc".into()],
            rows: const { NonZeroU16::new(40).unwrap() },
            columns: const { NonZeroU16::new(120).unwrap() },
            scrollback_lines: 1000,
            max_terminals: 10,
            quiet_ms: 300,
            timeout_ms: 10_000,
            max_timeout_ms: 600_000,
        }
    }
}

#[wire]
struct View {
    session_id: String,
    screen: String,
    /// Says how to get the lines that have scrolled past unseen. Absent if there are none.
    omitted: Option<String>,
    /// How its program ended. Absent while it runs.
    end: Option<String>,
}

impl Plugin for Terminals {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().lazy();
        declare.inject(&["subprocess"]).optional(&["fs"]);
        declare.add(Self::terminal_open).add(Self::terminal_send).add(Self::terminal_read);
        declare.add(Self::terminal_signal).add(Self::terminal_close).add(Self::terminal_list);
        declare.add(Self::forget).contribute("terminals", WorkSource {}, Self::running_terminals);
        declare.contribute("terminals", JobSource {}, Self::terminals_for_user);
    }

    async fn initialize(config: Config, _: Initialize) -> Result<Self> {
        Ok(Self { config, open: RefCell::default() })
    }
}

impl Terminals {
    /// Open a terminal, for a program that is interactive or takes the whole screen.
    #[tool(category = "terminal", kind = ToolKind::Execute, command = "command", directory = "workdir")]
    async fn terminal_open(
        &self,
        cx: Cx,
        /// The default is a shell.
        command: Option<String>,
        workdir: Option<String>,
    ) -> Result<Shown<View>> {
        let limit = self.config.max_terminals;
        if self.of(&cx).len() >= limit {
            return Err(Error::new(Code::LIMIT, format!("{limit} terminals are open; close one first")));
        }
        let mut argv = self.config.shell.clone();
        argv.extend(command.into_iter().flat_map(|command| ["-c".into(), command]));
        let env = [("TERM".into(), "xterm-256color".into()), ("HISTFILE".into(), String::new())].into();
        let AnyScope { permission, .. } = cx.scope_data().await?;
        let Exceptions { sandbox_exceptions } = cx.scope_data().await?;
        let command = Command { argv, cwd: workdir, env, ..Command::default() };
        let terminal = Terminal::open(&cx, command, permission, sandbox_exceptions, &self.config).await?;
        self.open.borrow_mut().push(terminal.clone());
        Ok(self.show(&terminal, None, None, 0).await)
    }

    /// Type into a terminal, and get its screen once it is still.
    #[tool(category = "terminal", timeout_ms = 0)]
    async fn terminal_send(
        &self,
        cx: Cx,
        #[serde(rename = "sessionId")] id: String,
        /// Control characters are keys: \u001b is Escape, \u0003 is Ctrl-C.
        text: String,
        /// Then press Enter. The default is true.
        submit: Option<bool>,
        /// Wait until the screen shows this text.
        #[serde(rename = "waitFor")]
        wait_for: Option<String>,
        #[serde(rename = "timeoutMs")] timeout_ms: Option<u64>,
    ) -> Result<Shown<View>> {
        let terminal = self.find(&cx, &id)?;
        let Exceptions { sandbox_exceptions } = cx.scope_data().await?;
        let has_more = terminal.exceptions.iter().any(|had| !sandbox_exceptions.contains(had));
        if has_more || cx.scope_data::<AnyScope>().await?.permission < terminal.permission {
            let why = "was opened under a wider permission than the session has now; open another";
            return Err(Error::new(Code::FORBIDDEN, format!("{id} {why}")));
        }
        let keys = if submit == Some(false) { text } else { text + "\r" };
        // A program that does not read would otherwise hold the call for ever.
        let typed = timeout(self.config.time_limit(timeout_ms), terminal.write(&cx, keys)).await;
        typed.map_err(|_| Error::failed(format!("the program in {id} has not taken all of the text")))??;
        Ok(self.show(&terminal, wait_for, timeout_ms, 0).await)
    }

    /// Get a terminal's screen.
    #[tool(read_only, category = "terminal", timeout_ms = 0)]
    async fn terminal_read(
        &self,
        cx: Cx,
        #[serde(rename = "sessionId")] id: String,
        /// How many lines from above the screen to add.
        scrollback: Option<usize>,
        #[serde(rename = "waitFor")] wait_for: Option<String>,
        #[serde(rename = "timeoutMs")] timeout_ms: Option<u64>,
    ) -> Result<Shown<View>> {
        let terminal = self.find(&cx, &id)?;
        Ok(self.show(&terminal, wait_for, timeout_ms, scrollback.unwrap_or(0)).await)
    }

    /// Signal what runs in a terminal's foreground.
    #[tool(category = "terminal")]
    async fn terminal_signal(
        &self,
        cx: Cx,
        #[serde(rename = "sessionId")] id: String,
        /// Such as SIGINT.
        signal: String,
    ) -> Result<Shown<View>> {
        let terminal = self.find(&cx, &id)?;
        terminal.signal(&cx, signal).await?;
        Ok(self.show(&terminal, None, None, 0).await)
    }

    /// Close a terminal, and end all that runs in it.
    #[tool(category = "terminal")]
    async fn terminal_close(&self, cx: Cx, #[serde(rename = "sessionId")] id: String) -> Result<String> {
        let terminal = self.find(&cx, &id)?;
        self.open.borrow_mut().retain(|other| !Rc::ptr_eq(other, &terminal));
        terminal.close().await;
        Ok(format!("Closed {id}."))
    }

    /// List your terminals.
    #[tool(read_only, category = "terminal")]
    async fn terminal_list(&self, cx: Cx) -> Result<Shown<Vec<String>>> {
        let terminals = self.of(&cx);
        let line = |terminal: &Rc<Terminal>| {
            let end = terminal.end();
            format!("{} ({}): {}", terminal.id, end.as_deref().unwrap_or("running"), terminal.command)
        };
        let lines: Vec<_> = terminals.iter().map(line).collect();
        let text = if lines.is_empty() { "There are no terminals.".into() } else { lines.join("\n") };
        Ok(Shown::new(terminals.iter().map(|terminal| terminal.id.clone()).collect(), text))
    }

    #[listener]
    async fn forget(&self, closed: ScopeClosed) -> Result<()> {
        self.open.borrow_mut().retain(|terminal| terminal.scope != closed.scope);
        Ok(())
    }

    async fn running_terminals(&self, cx: Cx, ListWork { session }: ListWork) -> Result<Vec<Work>> {
        let describe = |terminal: Rc<Terminal>| Work {
            session: session.clone().unwrap_or_default(),
            kind: "terminal".into(),
            id: terminal.id.clone(),
            description: Some(terminal.command.clone()),
        };
        Ok(self.of(&cx).into_iter().filter(|terminal| terminal.end().is_none()).map(describe).collect())
    }

    /// One that the user stops stays in the list, so that the model can still read its screen.
    async fn terminals_for_user(&self, cx: Cx, asked: JobRequest) -> Result<Vec<BackgroundJob>> {
        let mut terminals = self.of(&cx);
        terminals.retain(|terminal| asked.id.as_ref().is_none_or(|id| *id == terminal.id));
        if let (Some(terminal), Some(_), true) = (terminals.first(), &asked.id, asked.stop) {
            terminal.close().await;
        }
        let describe = |terminal: Rc<Terminal>| BackgroundJob {
            session: asked.session.clone(),
            kind: "terminal".into(),
            id: terminal.id.clone(),
            command: terminal.command.clone(),
            end: terminal.end(),
            output: asked.id.as_ref().map(|_| terminal.screen(SCROLLBACK_FOR_USER)),
        };
        Ok(terminals.into_iter().map(describe).collect())
    }

    /// Waits for the text or, without one, for the screen to be still.
    async fn show(
        &self,
        terminal: &Terminal,
        wait_for: Option<String>,
        timeout_ms: Option<u64>,
        scrollback: usize,
    ) -> Shown<View> {
        let settled = terminal.settled(wait_for.as_deref(), Duration::from_millis(self.config.quiet_ms));
        let is_late = timeout(self.config.time_limit(timeout_ms), settled).await.is_err();
        let end = terminal.end();
        let (screen, omitted) = terminal.view(scrollback).await;
        let view = View { session_id: terminal.id.clone(), screen, omitted, end };
        let state = match (&view.end, wait_for) {
            (Some(end), _) => end.clone(),
            (None, Some(text)) if is_late => format!("running; {text:?} has not appeared"),
            (None, _) => format!("running, {}", terminal.cursor()),
        };
        let omitted = view.omitted.as_ref().map(|note| format!("\n[{note}]")).unwrap_or_default();
        let text = format!("{}{omitted}\n[{}: {state}]", view.screen, view.session_id);
        Shown::new(view, text)
    }

    fn of(&self, cx: &Cx) -> Vec<Rc<Terminal>> {
        self.open.borrow().iter().filter(|terminal| terminal.scope == cx.scope()).cloned().collect()
    }

    fn find(&self, cx: &Cx, id: &str) -> Result<Rc<Terminal>> {
        let why = "terminals are lost when their session closes or dshd restarts. See terminal_list";
        let found = self.of(cx).into_iter().find(|terminal| terminal.id == id);
        found.ok_or_else(|| Error::new(Code::NOT_FOUND, format!("there is no terminal `{id}`; {why}")))
    }
}

impl Config {
    fn time_limit(&self, asked_ms: Option<u64>) -> Duration {
        Duration::from_millis(
            asked_ms.filter(|ms| *ms > 0).unwrap_or(self.timeout_ms).min(self.max_timeout_ms),
        )
    }
}
