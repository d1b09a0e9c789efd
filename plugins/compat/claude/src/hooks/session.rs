//! What the plugin keeps for a session, and the events of a session's start, end and compaction.

use std::{
    cell::{Cell, RefCell},
    collections::{HashMap, HashSet},
    fs,
    path::{Path, PathBuf},
    rc::Rc,
    time::{Duration, Instant},
};

use dshd_sdk::{
    Cx, Declare, Fold, Handlers, Next, Result,
    api::{
        agents::{AgentClosing, Compacted, Compacting, Refused, SessionData},
        content::Block,
        fs::{ReadFile, Spill},
        log::{Notice, SessionCreated, StepStart, UserMessage},
        subagents::Delegate,
        subprocess::{Command, RunCommand, ShellEnvironment},
    },
    kernel::{DaemonStatus, Reason},
    wire,
};
use futures_util::future::join_all;
use indexmap::IndexMap;
use serde_json::{Value, json};
use tokio::{sync::Mutex, time::timeout};

use super::{
    Hooks, Owner,
    event::Event,
    guard,
    judges::JUDGE_KEY,
    parse::Hook,
    run::{Firing, SOURCE},
    transcript::Transcript,
};

/// For all `SessionEnd` hooks when the daemon stops, which does not wait long.
const STOP_LIMIT: Duration = Duration::from_secs(3);

/// Prints the environment before and after the file `$0`, with an empty item between.
const READ_ENV_FILE: &str = r#"env -0; printf '\0'; set -a; . "$0" >&2; /usr/bin/env -0"#;
const ENV_FILE_MS: u64 = 30_000;

#[derive(Default)]
pub struct Session {
    id: String,
    /// The root of the project that it works in.
    pub project: PathBuf,
    /// Present for a subagent.
    pub agent_type: Option<String>,
    /// It is the subagent of a hook of the type `agent`.
    pub is_judge: bool,
    /// Present once its start has been announced.
    started: RefCell<Option<Started>>,
    /// What its `SessionStart` hooks have said, until a step has taken it.
    pub pending: RefCell<Vec<String>>,
    /// How often its turn was kept from stopping.
    pub blocks: Cell<u32>,
    /// How often a hook has woken it since the user's last prompt.
    pub wakes: Cell<u32>,
    /// Counts its steps, so that a timer can tell whether it has stayed idle.
    pub steps: Cell<u64>,
    /// By id, the calls that have passed policy, with the time.
    pub running: RefCell<HashMap<String, Instant>>,
    /// By id, the arguments of the calls that a hook has allowed.
    pub allowed: RefCell<HashMap<String, Value>>,
    /// The calls of the last step, for `PostToolBatch`.
    pub batch: RefCell<Vec<Value>>,
    /// By a hook's label, whether it may replace a tool's output.
    pub redactors: RefCell<HashMap<String, bool>>,
    pub transcripts: Mutex<HashMap<String, Transcript>>,
    /// The labels of the hooks with `once` that have run.
    spent: RefCell<HashSet<String>>,
}

/// It is in a file too, since an edit of the hooks starts a new process.
#[wire]
struct Started {
    /// With another daemon, the session has been opened again.
    daemon_pid: u32,
    /// From `CLAUDE_ENV_FILE`.
    env: IndexMap<String, String>,
}

pub fn declare(declare: &mut Declare<Hooks>) {
    guard(declare.listen("closing", Hooks::closing));
    guard(declare.listen("compacting", Hooks::compacting));
    guard(declare.listen("compacted", Hooks::compacted));
    guard(declare.wrap("environment", Hooks::environment));
}

impl Session {
    pub fn may_run(&self, hook: &Hook) -> bool {
        !hook.once || self.spent.borrow_mut().insert(hook.label.clone())
    }

    pub fn has_started(&self) -> bool {
        self.started.borrow().is_some()
    }
}

impl Hooks {
    pub(super) async fn session(&self, cx: &Cx, data: &SessionData) -> Result<Rc<Session>> {
        if let Some(session) = self.sessions.borrow().get(cx.scope()) {
            return Ok(session.clone());
        }
        if self.daemon_pid.get().is_none() {
            _ = self.daemon_pid.set(cx.call(DaemonStatus {}).await?.pid);
        }
        let mut session = Session {
            id: data.session.clone(),
            project: project_of(data),
            started: self.saved_start(&data.session).into(),
            ..Session::default()
        };
        if let Some(parent) = data.ancestors.last() {
            let task = cx.fold::<Tasks>(parent).await?.0.remove(&data.session);
            let (agent_type, is_judge) = task.unwrap_or_default();
            (session.agent_type, session.is_judge) =
                (agent_type.or(Some("general-purpose".into())), is_judge);
        }
        Ok(self.sessions.borrow_mut().entry(cx.scope().to_owned()).or_insert(session.into()).clone())
    }

    fn start_file(&self, session: &str) -> PathBuf {
        self.data_dir.join(format!("{session}.json"))
    }

    fn saved_start(&self, session: &str) -> Option<Started> {
        let started: Started = serde_json::from_slice(&fs::read(self.start_file(session)).ok()?).ok()?;
        (Some(&started.daemon_pid) == self.daemon_pid.get()).then_some(started)
    }

    async fn closing(&'static self, cx: Cx, _: AgentClosing) -> Result<()> {
        let firing = self.firing(&cx).await?;
        cx.warn_on_error("cannot run the `SessionEnd` hooks", firing.end().await);
        self.sessions.borrow_mut().remove(cx.scope());
        Ok(())
    }

    pub(super) async fn leave_sessions(&'static self, cx: &Cx, reason: Reason) {
        if reason == Reason::Stop {
            let scopes: Vec<String> = self.sessions.borrow().keys().cloned().collect();
            let end = async |scope: String| self.firing(&cx.within(scope)).await?.end().await;
            _ = timeout(STOP_LIMIT, join_all(scopes.into_iter().map(end))).await;
        }
        if matches!(reason, Reason::Stop | Reason::Disabled | Reason::Removed) {
            self.sessions
                .take()
                .values()
                .for_each(|session| _ = fs::remove_file(self.start_file(&session.id)));
        }
    }

    async fn compacting(&'static self, cx: Cx, event: Compacting) -> Result<Option<Refused>> {
        let trigger = trigger(event.is_manual);
        let fields = json!({"trigger": trigger, "custom_instructions": event.focus});
        let answers = self.firing(&cx).await?.fire(Event::PreCompact, trigger, fields).await?;
        Ok(answers.block.map(|reason| Refused { reason: format!("a hook refused it: {reason}") }))
    }

    async fn compacted(&'static self, cx: Cx, event: Compacted) -> Result<()> {
        let (firing, trigger) = (self.firing(&cx).await?, trigger(event.is_manual));
        firing
            .fire(Event::PostCompact, trigger, json!({"trigger": trigger, "compact_summary": event.summary}))
            .await?;
        if !firing.is_subagent() {
            let message = |text| UserMessage {
                content: vec![Block::text(text)],
                source: Some(SOURCE.into()),
                ..UserMessage::default()
            };
            firing
                .log(
                    firing
                        .session_start("compact")
                        .await?
                        .into_iter()
                        .map(|text| message(text).into())
                        .collect(),
                )
                .await;
        }
        Ok(())
    }

    async fn environment(
        &'static self,
        cx: Cx,
        event: ShellEnvironment,
        next: Next<ShellEnvironment>,
    ) -> Result<IndexMap<String, String>> {
        let mut env = next.run(event).await?;
        if let Ok(SessionData { session, ancestors, .. }) = cx.scope_data().await {
            env.extend(
                self.saved_start(ancestors.first().unwrap_or(&session)).into_iter().flat_map(|it| it.env),
            );
        }
        Ok(env)
    }
}

impl Firing {
    /// Announces the start of a session or a subagent. A turn that is under way has had its start.
    pub async fn start(&self, is_mid_turn: bool) -> Result<()> {
        let context = match &self.session.agent_type {
            _ if is_mid_turn || self.session.is_judge => Vec::new(),
            Some(agent_type) => self.fire(Event::SubagentStart, agent_type, json!({})).await?.context,
            None => self.session_start(self.cx.fold::<Origin>(&self.data.session).await?.source()).await?,
        };
        self.session.pending.borrow_mut().extend(context);
        self.save_start(IndexMap::new());
        Ok(())
    }

    async fn session_start(&self, source: &str) -> Result<Vec<String>> {
        let mut hooks = self.matching(Event::SessionStart, source).await?;
        // A skill's hooks come when the session has started.
        hooks.retain(|hook| hook.source.owner != Owner::Skill || source == "compact");
        if hooks.is_empty() {
            return Ok(Vec::new());
        }
        let env_file = self.cx.call(Spill { text: String::new() }).await.ok();
        let answers = Self { env_file: env_file.clone(), ..self.clone() }
            .run(&hooks, json!({"source": source}))
            .await?;
        if let Some(path) = env_file {
            match self.read_env_file(path).await {
                Ok(env) => self.save_start(env),
                Err(error) => {
                    self.log(vec![Notice::once(format!("CLAUDE_ENV_FILE cannot be read: {error}"))]).await
                }
            }
        }
        Ok(answers.context)
    }

    /// The file is a script, and the agent can write to its folder. So it runs in the session's sandbox.
    async fn read_env_file(&self, path: String) -> Result<IndexMap<String, String>> {
        if self.cx.call(ReadFile { path: path.clone() }).await?.data.0.is_empty() {
            return Ok(IndexMap::new());
        }
        let argv = vec!["bash".into(), "-c".into(), READ_ENV_FILE.into(), path];
        let command = Command { argv, timeout_ms: Some(ENV_FILE_MS), ..Command::default() };
        let printed = self
            .cx
            .call(RunCommand { command, input: Default::default(), keep_bytes: 1 << 20 })
            .await?
            .stdout
            .head;
        let Some((before, after)) = printed.split_once("\0\0").filter(|(_, after)| after.ends_with('\0'))
        else {
            return Err(dshd_sdk::Error::failed("its script did not run to its end"));
        };
        let before: HashSet<&str> = before.split('\0').collect();
        let changed =
            after.split('\0').filter(|item| !before.contains(item)).filter_map(|item| item.split_once('='));
        let changed = changed.filter(|(name, _)| !["_", "PWD", "OLDPWD", "SHLVL"].contains(name));
        Ok(changed.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
    }

    fn save_start(&self, env: IndexMap<String, String>) {
        let daemon_pid = self.plugin.daemon_pid.get().copied().unwrap_or_default();
        let mut started = self.session.started.borrow_mut();
        let started = started.get_or_insert(Started { daemon_pid, env: IndexMap::new() });
        started.env.extend(env);
        // The values may be secrets.
        let mut options = fs::OpenOptions::new();
        std::os::unix::fs::OpenOptionsExt::mode(options.write(true).create(true).truncate(true), 0o600);
        let file = options.open(self.plugin.start_file(&self.data.session));
        let written = file.and_then(|file| Ok(serde_json::to_writer(file, started)?));
        self.cx.warn_on_error("cannot record that the session has started", written);
    }

    async fn end(&self) -> Result<()> {
        _ = fs::remove_file(self.plugin.start_file(&self.data.session));
        if self.session.started.take().is_some() && !self.is_subagent() {
            self.fire(Event::SessionEnd, "other", json!({"reason": "other"})).await?;
        }
        self.release_transcripts().await;
        Ok(())
    }
}

fn trigger(is_manual: bool) -> &'static str {
    if is_manual { "manual" } else { "auto" }
}

/// The nearest directory with a `.claude` in the session's repository, or else the root of that.
fn project_of(data: &SessionData) -> PathBuf {
    let cwd = Path::new(&data.cwd);
    let root = if data.remote.is_none() { crate::sources::git_root(cwd) } else { cwd };
    cwd.ancestors()
        .take_while(|dir| *dir != root)
        .find(|dir| dir.join(".claude").is_dir())
        .unwrap_or(root)
        .into()
}

/// By subagent: its type, and whether a hook has started it.
#[derive(Clone, Default)]
struct Tasks(HashMap<String, (Option<String>, bool)>);

impl Fold for Tasks {
    fn declare(on: &mut Handlers<Self>) {
        on.event(|Self(tasks), task: Delegate, _| {
            let is_judge = task.call_id.is_none() && task.key.starts_with(JUDGE_KEY);
            tasks.entry(task.subagent.unwrap_or_default()).or_insert((task.preset, is_judge));
        });
    }
}

#[derive(Clone, Default)]
struct Origin {
    forked_at: Option<u64>,
    last_step: Option<u64>,
}

impl Fold for Origin {
    fn declare(on: &mut Handlers<Self>) {
        on.event(|origin, created: SessionCreated, _| {
            origin.forked_at = created.forked_from.map(|it| it.position)
        });
        on.event(|origin, _: StepStart, event| origin.last_step = Some(event.seq));
    }
}

impl Origin {
    fn source(&self) -> &'static str {
        match (self.forked_at, self.last_step) {
            (Some(fork), step) if step <= Some(fork) => "fork",
            (_, Some(_)) => "resume",
            (_, None) => "startup",
        }
    }
}
