//! Running the hooks of one event, and reading what they answer.

use dshd_sdk::{
    Cx, Result,
    api::{
        agents::SessionData,
        log::{Notice, Permission},
        sessions::Append,
        subprocess::{Command, Ran, RunCommand},
    },
};
use futures_util::future::try_join_all;
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{
    Hooks,
    config::{Event, Hook},
};

/// The exit code by which a hook blocks.
const BLOCK: i32 = 2;

/// What the hooks of one event say together.
#[derive(Default)]
pub struct Answers {
    /// Why the prompt or the call is refused, or the turn may not end.
    pub block: Option<String>,
    /// Why the agent is to stop altogether.
    pub halt: Option<String>,
    /// Why the user is to be asked.
    pub ask: Option<String>,
    /// For the model.
    pub context: Vec<String>,
    pub arguments: Option<Value>,
    /// For the user.
    notices: Vec<String>,
}

impl Hooks {
    /// Runs the event's hooks that match one of the names.
    pub(crate) async fn fire(&self, cx: &Cx, event: Event, names: &[&str], fields: Value) -> Result<Answers> {
        let mut answers = Answers::default();
        self.run(cx, event, &self.matching(event, names), fields, &mut answers).await?;
        Ok(answers)
    }

    pub(crate) fn matching(&self, event: Event, names: &[&str]) -> Vec<&Hook> {
        self.hooks.iter().filter(|hook| hook.event == event && hook.matches(names)).collect()
    }

    /// Runs hooks, all at once, and adds their answers to `answers`. A command that fails is reported
    /// and skipped. One that cannot be run at all fails the event.
    pub(crate) async fn run(
        &self,
        cx: &Cx,
        event: Event,
        hooks: &[&Hook],
        mut fields: Value,
        answers: &mut Answers,
    ) -> Result<()> {
        let commands: IndexMap<&str, u64> =
            hooks.iter().map(|hook| (hook.command.as_str(), hook.timeout_ms)).collect();
        if commands.is_empty() {
            return Ok(());
        }
        let SessionData { session, cwd, permission, .. } = cx.scope_data().await?;
        fields["hook_event_name"] = json!(format!("{event:?}"));
        fields["session_id"] = json!(session);
        fields["cwd"] = json!(cwd);
        fields["permission_mode"] = json!(match permission {
            Permission::ReadOnly => "plan",
            Permission::WorkspaceWrite => "acceptEdits",
            Permission::Full => "bypassPermissions",
        });
        let run = |(command, timeout_ms): (&&str, &u64)| {
            let command = Command {
                argv: ["bash", "-c", command].map(str::to_owned).into(),
                env: ["CLAUDE_PROJECT_DIR", "DSHD_PROJECT_DIR"]
                    .map(|name| (name.to_owned(), cwd.clone()))
                    .into(),
                permission: self.config.permission,
                is_users_own: true,
                timeout_ms: Some(*timeout_ms),
                ..Command::default()
            };
            let input = format!("{fields}\n").into();
            cx.call(RunCommand { command, input, keep_bytes: self.config.output_bytes }).into_future()
        };
        for (command, ran) in commands.keys().zip(try_join_all(commands.iter().map(run)).await?) {
            if let Err(fault) = answers.add(event, &ran) {
                answers.notices.push(format!("The {event:?} hook `{command}` is skipped: {fault}"));
            }
        }
        for text in std::mem::take(&mut answers.notices) {
            notice(cx, &session, text).await?;
        }
        Ok(())
    }
}

pub async fn notice(cx: &Cx, session: &str, text: String) -> Result<()> {
    cx.call(Append::new(session, [Notice { text }])).await.map(drop)
}

impl Answers {
    fn add(&mut self, event: Event, ran: &Ran) -> Result<(), String> {
        let (stdout, stderr) = (ran.stdout.to_string(), ran.stderr.to_string());
        let (stdout, stderr) = (stdout.trim_start_matches('\u{feff}').trim(), stderr.trim());
        let is_context = matches!(event, Event::SessionStart | Event::UserPromptSubmit);
        match ran.exit.code {
            _ if ran.exit.timed_out => {
                return Err("it ran out of time; fix it, or raise its `timeout`".into());
            }
            Some(BLOCK) if event != Event::SessionStart => join(&mut self.block, Some(stderr)),
            Some(0) if stdout.starts_with('{') => {
                let answer = serde_json::from_str(stdout)
                    .map_err(|error| format!("its output is not JSON: {error}"))?;
                self.add_answer(&answer);
            }
            Some(0) => self.context.extend((is_context && !stdout.is_empty()).then(|| stdout.to_owned())),
            code => {
                let how =
                    code.map_or("a signal ended it".to_owned(), |code| format!("it exited with {code}"));
                return Err(stderr.lines().next_back().map_or(how.clone(), |last| format!("{how}: {last}")));
            }
        }
        Ok(())
    }

    /// `allow` does nothing: a hook can narrow what runs, and never widen it.
    fn add_answer(&mut self, answer: &Value) {
        let own = &answer["hookSpecificOutput"];
        match own["permissionDecision"].as_str() {
            Some("deny") => join(&mut self.block, own["permissionDecisionReason"].as_str()),
            Some("ask") => join(&mut self.ask, own["permissionDecisionReason"].as_str()),
            _ => {}
        }
        if answer["decision"] == "block" {
            join(&mut self.block, answer["reason"].as_str());
        }
        if answer["continue"] == false {
            join(&mut self.halt, answer["stopReason"].as_str());
        }
        if own["updatedInput"].is_object() {
            self.arguments = Some(own["updatedInput"].clone());
        }
        let filled = |text: &Value| text.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        self.context.extend(filled(&own["additionalContext"]));
        self.notices.extend(filled(&answer["systemMessage"]));
    }
}

fn join(reasons: &mut Option<String>, reason: Option<&str>) {
    let reason = reason.filter(|reason| !reason.is_empty()).unwrap_or("it gave no reason");
    *reasons =
        Some(reasons.take().map_or_else(|| reason.to_owned(), |earlier| format!("{earlier}\n{reason}")));
}
