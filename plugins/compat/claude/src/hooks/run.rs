//! Running the hooks of one event, and what becomes of a hook that fails.

use std::{path::PathBuf, rc::Rc, sync::Arc, time::Duration};

use dshd_sdk::{
    Code, Cx, Result,
    api::{
        agents::{Cancel, Send, SessionData},
        content::Block,
        fs::{ReadFile, Spill},
        llm::Resolve,
        log::{Delivery, NewEvent, Notice, Permission, SessionTitled},
        sessions::{Append, GetState},
        tasks::is_planning,
    },
    spawn,
};
use futures_util::future::try_join_all;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::{
    Hooks,
    answer::{Answers, BLOCK, Ended, Failure, join},
    event::Event,
    parse::{Action, Background, Hook},
    scripts::scripts,
    session::Session,
    translate::HOME_ENTRY,
};

/// The `source` of what hooks tell the model.
pub const SOURCE: &str = "hooks";

/// A longer text for the model goes to a file.
const CONTEXT_CHARS: usize = 10_000;
const PREVIEW_CHARS: usize = 2000;

/// How long a hook runs before its `statusMessage` is shown.
const STATUS_DELAY: Duration = Duration::from_secs(1);

pub const OUTPUT_FIELDS: [&str; 2] = ["updatedToolOutput", "updatedMCPToolOutput"];

/// One event of one session.
#[derive(Clone)]
pub struct Firing {
    pub plugin: &'static Hooks,
    pub cx: Cx,
    pub data: Rc<SessionData>,
    pub session: Rc<Session>,
    /// The value of `CLAUDE_ENV_FILE`.
    pub env_file: Option<String>,
}

impl Hooks {
    pub(super) async fn firing(&'static self, cx: &Cx) -> Result<Firing> {
        let data: SessionData = cx.scope_data().await?;
        let session = self.session(cx, &data).await?;
        Ok(Firing { plugin: self, cx: cx.clone(), data: data.into(), session, env_file: None })
    }
}

impl Firing {
    pub fn is_subagent(&self) -> bool {
        !self.data.ancestors.is_empty()
    }

    pub fn detached(&self) -> Self {
        Self { cx: self.cx.detached(), ..self.clone() }
    }

    /// What the hooks run under.
    pub fn permission(&self) -> Permission {
        self.plugin.config.permission.unwrap_or(self.data.permission)
    }

    /// `CLAUDE_PROJECT_DIR`.
    pub fn project(&self, hook: &Hook) -> PathBuf {
        hook.source.project.clone().unwrap_or_else(|| self.session.project.clone())
    }

    /// Runs the event's hooks whose matcher fits `subject`.
    pub async fn fire(&self, event: Event, subject: &str, fields: Value) -> Result<Answers> {
        self.run(&self.matching(event, subject).await?, fields).await
    }

    pub async fn matching(&self, event: Event, subject: &str) -> Result<Vec<Arc<Hook>>> {
        let mut hooks = self.plugin.hooks_of(&self.cx, event).await?;
        hooks.retain(|hook| hook.matcher.matches(subject));
        Ok(hooks)
    }

    /// Runs hooks of one event, all at once, and tells the user what they have for them.
    pub async fn run(&self, hooks: &[Arc<Hook>], fields: Value) -> Result<Answers> {
        let mut due: Vec<&Arc<Hook>> = Vec::new();
        for hook in hooks {
            // An agent that judges for a hook would start another for each of its own calls.
            let is_circular = self.session.is_judge && matches!(hook.action, Action::Prompt { .. });
            if !is_circular && !due.iter().any(|other| other.is_same(hook)) && self.session.may_run(hook) {
                due.push(hook);
            }
        }
        let mut answers = Answers::default();
        let Some(event) = due.first().map(|hook| hook.event) else { return Ok(answers) };
        let input = Rc::new(self.input(event, fields).await?);
        for hook in due.extract_if(.., |hook| hook.background.is_some()) {
            spawn(self.detached().run_in_background(hook.clone(), input.clone()));
        }
        for (hook, ended) in
            due.iter().zip(try_join_all(due.iter().map(|hook| self.attempt(hook, &input))).await?)
        {
            if ended.as_ref().is_ok_and(|it| OUTPUT_FIELDS.iter().any(|field| it.stdout.contains(field))) {
                self.session.redactors.borrow_mut().insert(hook.label.clone(), true);
            }
            if let Err(failure) = ended.and_then(|ended| answers.add(hook, &ended)) {
                self.add_failure(hook, failure, &mut answers).await;
            }
        }
        for text in answers.context.iter_mut().chain(&mut answers.block) {
            self.shorten(text).await;
        }
        for text in &mut answers.messages {
            self.shorten(text).await;
        }
        let mut events: Vec<NewEvent> =
            answers.messages.drain(..).map(|text| Notice { text }.into()).collect();
        events.extend(answers.warnings.drain(..).map(Notice::once));
        events.extend(answers.title.take().map(|title| SessionTitled { title, source: None }.into()));
        self.log(events).await;
        Ok(answers)
    }

    /// The event's own fields, over those that every event has.
    async fn input(&self, event: Event, fields: Value) -> Result<Value> {
        let SessionData { session, cwd, permission, ancestors, .. } = &*self.data;
        let state = self.cx.call(GetState { session: session.clone() }).await?;
        let top = ancestors.first().unwrap_or(session);
        let mut input = json!({
            "session_id": top,
            "transcript_path": self.transcript_path(top).await,
            "cwd": cwd,
            "hook_event_name": format!("{event:?}"),
            "permission_mode": match permission {
                _ if is_planning(&state.settings) => "plan",
                Permission::ReadOnly => "plan",
                Permission::WorkspaceWrite => "acceptEdits",
                Permission::Full => "bypassPermissions",
            },
        });
        let model = self.cx.call(Resolve { model: state.settings.model, env: None }).await.ok();
        let window = model.as_ref().and_then(|model| model.context_window);
        let has_title = matches!(event, Event::SessionStart | Event::UserPromptSubmit);
        let optional = [
            ("prompt_id", json!(state.turn.map(|turn| turn.trace))),
            (
                "model",
                json!(model.as_ref().map(|it| it.name.split_once('/').map_or(&*it.name, |(_, name)| name))),
            ),
            ("context_window", json!(window.map(|size| json!({"context_window_size": size})))),
            ("effort", json!(state.settings.effort.map(|level| json!({"level": level})))),
            ("session_title", json!(state.title.filter(|_| has_title))),
            ("agent_id", json!(self.is_subagent().then_some(session))),
            ("agent_type", json!(self.session.agent_type)),
        ];
        optional
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .for_each(|(key, value)| input[key] = value);
        if event == Event::SubagentStop {
            input["agent_transcript_path"] = self.transcript_path(session).await.into();
        }
        fields.as_object().into_iter().flatten().for_each(|(key, value)| input[key] = value.clone());
        Ok(input)
    }

    /// The outer error is a cancel.
    async fn attempt(&self, hook: &Hook, input: &Value) -> Result<Result<Ended, Failure>> {
        let limit = self.time_limit(hook);
        let status = async {
            if let Some(text) = hook.status_message.clone().filter(|_| hook.background.is_none()) {
                sleep(STATUS_DELAY).await;
                self.log(vec![Notice { text }.into()]).await;
            }
            std::future::pending().await
        };
        let outcome = tokio::select! {
            outcome = timeout(limit, self.handle(hook, input)) => outcome,
            never = status => never,
        };
        Ok(match outcome {
            Ok(Ok(ended)) => Ok(ended),
            Ok(Err(error)) if error.code == Code::CANCELLED => return Err(error),
            Ok(Err(error)) => Err(Failure {
                may_be_sandbox: error.code == Code::FORBIDDEN,
                ..Failure::undecided(error.message)
            }),
            Err(_) => Err(Failure::undecided("it ran out of time; fix it, or raise its `timeout`")),
        })
    }

    fn time_limit(&self, hook: &Hook) -> Duration {
        let milliseconds = match (&hook.action, hook.event) {
            (_, Event::SessionEnd) => self
                .data
                .env
                .get("CLAUDE_CODE_SESSIONEND_HOOKS_TIMEOUT_MS")
                .and_then(|it| it.parse().ok())
                .unwrap_or(1500),
            (Action::Prompt { is_agent: true, .. }, _) => 60_000,
            (Action::Prompt { .. }, _) | (_, Event::UserPromptSubmit) => 30_000,
            _ => 600_000,
        };
        hook.timeout.unwrap_or(Duration::from_millis(self.plugin.config.timeout_ms.unwrap_or(milliseconds)))
    }

    async fn add_failure(&self, hook: &Hook, failure: Failure, answers: &mut Answers) {
        let (event, is_undecided) = (hook.event, failure.is_undecided);
        let text = self.describe(hook, failure);
        let is_result = matches!(event, Event::PostToolUse | Event::PostToolUseFailure);
        let reasons = match hook.blocks_on_failure {
            Some(false) => None,
            blocks if is_result && ((blocks.is_some() && is_undecided) || self.is_redactor(hook).await) => {
                Some(&mut answers.withheld)
            }
            Some(true) if event.can_block() && !event.is_stop() => Some(&mut answers.block),
            None if is_undecided && event == Event::ElicitationResult => Some(&mut answers.block),
            None if is_undecided && event.is_guard() => Some(&mut answers.ask),
            _ => None,
        };
        let effect = if reasons.is_some() { "A hook failed" } else { "A hook is skipped" };
        if let Some(reasons) = reasons {
            join(reasons, Some(text.clone()));
        }
        answers.warnings.push(format!("{effect}: {text}"));
    }

    fn describe(&self, hook: &Hook, Failure { cause, may_be_sandbox, is_undecided }: Failure) -> String {
        let mut text = format!("{} gave no answer, as {cause}", hook.label);
        if may_be_sandbox && self.permission() != Permission::Full {
            text += &format!(". It ran in the sandbox, which may be the cause. {}", self.sandbox_remedy());
        }
        let is_command = matches!(hook.action, Action::Shell { .. } | Action::Program(_));
        if let Some(host) = self.data.remote.as_ref().filter(|_| is_command && is_undecided) {
            text += &format!(". It ran on {host}, which needs its files and programs too");
        }
        text
    }

    pub fn sandbox_remedy(&self) -> String {
        let key = match self.plugin.short_id() {
            HOME_ENTRY => "plugins.claude.config.hooks_permission".to_owned(),
            id => format!("plugins.{id}.config.permission"),
        };
        let is_of_workspace =
            self.plugin.id.contains('/') && self.plugin.short_id().starts_with("workspace-");
        let file = if is_of_workspace { "the workspace's .dshd/config.toml" } else { "your config" };
        format!("To lift it for these hooks, set `{key} = \"full\"` in {file}")
    }

    /// Whether it may replace a tool's output: it has done so, or its command or a script of it has such a field.
    pub async fn is_redactor(&self, hook: &Hook) -> bool {
        if let Some(known) = self.session.redactors.borrow().get(&hook.label) {
            return *known;
        }
        let mut text = match &hook.action {
            Action::Shell { command, .. } => command.clone(),
            Action::Program(words) => words.concat(),
            _ => String::new(),
        };
        for path in scripts(hook, &self.project(hook)) {
            let file = self.cx.call(ReadFile { path: path.to_string_lossy().into_owned() }).await;
            text.extend(file.map(|file| file.data.to_text()));
        }
        let is_one = hook.background.is_none() && OUTPUT_FIELDS.iter().any(|field| text.contains(field));
        self.session.redactors.borrow_mut().insert(hook.label.clone(), is_one);
        is_one
    }

    /// Its answer reaches the model at the next step, and decides nothing.
    async fn run_in_background(self, hook: Arc<Hook>, input: Rc<Value>) {
        let (Ok(ended), Some(Background { wakes, message, summary })) =
            (self.attempt(&hook, &input).await, &hook.background)
        else {
            return;
        };
        let mut answers = Answers::default();
        match ended {
            Ok(Ended { code: BLOCK, stdout, stderr }) if *wakes => {
                let said = if stderr.trim().is_empty() { stdout } else { stderr };
                let mut text = format!("{} {}", message.as_deref().unwrap_or("A hook says:"), said.trim());
                self.shorten(&mut text).await;
                self.log(Vec::from_iter(summary.clone().map(|text| Notice { text }.into()))).await;
                let wakes = self.session.wakes.replace(self.session.wakes.get().saturating_add(1));
                let delivery =
                    if wakes < self.plugin.config.stop_blocks { Delivery::Steer } else { Delivery::Inject };
                return self.tell_model(vec![text], delivery).await;
            }
            ended => {
                if let Err(failure) = ended.and_then(|ended| answers.add(&hook, &ended)) {
                    answers.warnings.push(format!("A hook is skipped: {}", self.describe(&hook, failure)));
                }
            }
        }
        self.log(answers.warnings.into_iter().map(Notice::once).collect()).await;
        let mut texts = [answers.context, answers.messages].concat();
        for text in &mut texts {
            self.shorten(text).await;
        }
        self.tell_model(texts, Delivery::Inject).await;
    }

    async fn shorten(&self, text: &mut String) {
        if text.chars().nth(CONTEXT_CHARS).is_some() {
            let saved = self.cx.call(Spill { text: text.clone() }).await;
            let rest =
                saved.map_or_else(|_| "The rest is cut".into(), |path| format!("All of it is in {path}"));
            *text = format!("{}\n[{rest}]", text.chars().take(PREVIEW_CHARS).collect::<String>());
        }
    }

    pub async fn tell_model(&self, texts: Vec<String>, delivery: Delivery) {
        if !texts.is_empty() {
            let (session, content) =
                (self.data.session.clone(), texts.into_iter().map(Block::text).collect());
            let sent = self
                .cx
                .call(Send { session, content, key: None, delivery, source: Some(SOURCE.into()) })
                .await;
            self.cx.warn_on_error("cannot pass on what a hook says", sent);
        }
    }

    pub async fn log(&self, events: Vec<NewEvent>) {
        if !events.is_empty() {
            let logged = self.cx.call(Append::new(&self.data.session, events)).await;
            self.cx.warn_on_error("cannot log what a hook says", logged);
        }
    }

    /// Ends the turn, if a hook has asked for that.
    pub async fn halt(&self, answers: &Answers) -> Result<()> {
        let Some(reason) = &answers.halt else { return Ok(()) };
        self.log(vec![Notice { text: format!("A hook stopped the turn: {reason}") }.into()]).await;
        // The cancel ends the call that is being answered too, and answers only after that.
        self.cx.detached().call(Cancel { session: self.data.session.clone() }).await
    }
}
