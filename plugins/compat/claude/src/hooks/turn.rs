//! The events of a turn: its prompts, its steps, its questions and its end.

use std::time::Duration;

use dshd_sdk::{
    Code, Cx, Declare, Error, Next, Result,
    api::{
        agents::{Admission, Continue, ListWork, PreStep, TurnEnded, TurnStopping, Work},
        approval::{Ask, Choice, DENY, Exhibit, ExhibitFormat, ONCE, Question, UNATTENDED, Waiting},
        commands::{Command, CommandLine, CommandOutcome},
        content::{Block, text_of},
        llm::{self, Cause, Hints},
        log::{Delivery, Input, Notice, Outcome},
        sessions::new_key,
        setup::PartStatus,
    },
    spawn,
};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{
    Hooks,
    answer::Answers,
    event::Event,
    guard,
    run::{Firing, SOURCE},
};

pub fn declare(declare: &mut Declare<Hooks>) {
    guard(declare.wrap("before_step", Hooks::before_step)).writes("input");
    guard(declare.wrap("expanding", Hooks::expanding)).priority(200);
    guard(declare.listen("stopping", Hooks::stopping));
    guard(declare.listen("ended", Hooks::ended));
    guard(declare.listen("waiting", Hooks::waiting));
}

impl Hooks {
    async fn before_step(&'static self, cx: Cx, mut step: PreStep, next: Next<PreStep>) -> Result<Admission> {
        let firing = self.firing(&cx).await?;
        let session = &firing.session;
        session.steps.set(session.steps.get() + 1);
        session.running.take();
        let batch = session.batch.take();
        if step.turn_steps == 0 {
            session.blocks.set(0);
            firing.name_unused_parts().await?;
        }
        if !session.has_started() {
            firing.start(step.turn_steps > 0).await?;
        }
        let mut after = Vec::new();
        if step.turn_steps > 0 && !batch.is_empty() {
            let answers = firing.fire(Event::PostToolBatch, "", json!({"tool_calls": batch})).await?;
            if let Some(reason) = answers.halt.or(answers.block) {
                return Ok(Admission::Reject { reason: format!("a hook stopped the turn: {reason}") });
            }
            after.extend(answers.context);
        }
        for input in step.input.iter().filter(|input| input.source.is_none() && !firing.is_subagent()) {
            session.wakes.set(0);
            let mut fields = json!({"prompt": text_of(&input.content)});
            let images = input.content.iter().filter_map(|block| match block {
                Block::Image(image) => Some(json!({"type": "image", "media_type": image.media_type})),
                _ => None,
            });
            if let Some(images) = Some(images.collect::<Vec<_>>()).filter(|images| !images.is_empty()) {
                fields["attachments"] = images.into();
            }
            match firing.check_prompt(Event::UserPromptSubmit, "", fields).await? {
                Ok(context) => after.extend(context),
                Err(reason) => return Ok(Admission::Reject { reason }),
            }
        }
        let before = session.pending.borrow().clone();
        step.input.splice(..0, context(before));
        step.input.extend(context(after));
        let admission = next.run(step).await?;
        if matches!(admission, Admission::Accept { .. }) {
            session.pending.take();
        }
        Ok(admission)
    }

    async fn expanding(
        &'static self,
        cx: Cx,
        line: CommandLine,
        next: Next<CommandLine>,
    ) -> Result<CommandOutcome> {
        let CommandLine { name, arguments, .. } = line.clone();
        let check = async |kind: &str| {
            let prompt = format!("/{name} {arguments}");
            let fields = json!({"expansion_type": kind, "command_name": name, "command_args": arguments, "prompt": prompt.trim_end()});
            let checked =
                self.firing(&cx).await?.check_prompt(Event::UserPromptExpansion, &name, fields).await?;
            checked.map_err(|reason| Error::new(Code::FORBIDDEN, reason))
        };
        // A skill's expansion may run commands, so it is checked first. Any other command shows only by its
        // outcome whether it is a prompt.
        let is_skill =
            cx.contribution::<Command>(&name).await?.is_none_or(|command| command.data.is_replaceable);
        let mut context = if is_skill { check("slash_command").await? } else { Vec::new() };
        let mut outcome = next.run(line).await?;
        if let Some(prompt) = &mut outcome.prompt {
            if !is_skill {
                context =
                    check(if name.starts_with("mcp__") { "mcp_prompt" } else { "slash_command" }).await?;
            }
            context.iter().for_each(|text| prompt.extend(["\n\n", text]));
        }
        Ok(outcome)
    }

    async fn stopping(&'static self, cx: Cx, stopping: TurnStopping) -> Result<Option<Continue>> {
        let firing = self.firing(&cx).await?;
        let session = &firing.session;
        let event = if firing.is_subagent() { Event::SubagentStop } else { Event::Stop };
        let hooks = firing.matching(event, session.agent_type.as_deref().unwrap_or_default()).await?;
        if hooks.is_empty() || session.is_judge {
            return Ok(None);
        }
        let blocks = session.blocks.get();
        let fields = json!({
            "stop_hook_active": blocks > 0 || session.wakes.get() > 0,
            "last_assistant_message": stopping.reply,
            "background_tasks": firing.background_tasks().await,
            "session_crons": [],
        });
        let Answers { block, halt, context, .. } = firing.run(&hooks, fields).await?;
        let block = block.map(|reason| format!("A hook says that you are not done: {reason}"));
        let content: Vec<_> = block.into_iter().chain(context).map(Block::text).collect();
        let text = match halt {
            Some(reason) => format!("A hook stopped the turn: {reason}"),
            None if content.is_empty() => return Ok(None),
            None if blocks >= self.config.stop_blocks => {
                format!(
                    "A {event:?} hook has kept this turn going {blocks} times (`stop_blocks`), so it ends now."
                )
            }
            None => {
                session.blocks.set(blocks + 1);
                return Ok(Some(Continue { content }));
            }
        };
        firing.log(vec![Notice { text }.into()]).await;
        Ok(None)
    }

    async fn ended(&'static self, cx: Cx, TurnEnded { end, .. }: TurnEnded) -> Result<()> {
        let firing = self.firing(&cx).await?;
        if firing.is_subagent() {
            return Ok(());
        }
        if !firing.matching(Event::Notification, "idle_prompt").await?.is_empty() {
            let (firing, steps) = (firing.detached(), firing.session.steps.get());
            spawn(async move {
                sleep(Duration::from_millis(self.config.idle_ms)).await;
                if firing.session.has_started() && firing.session.steps.get() == steps {
                    firing.notify("idle_prompt", "dshd is waiting for your input".into()).await;
                }
            });
        }
        if end.outcome == Outcome::Cancelled {
            firing.fire(Event::Interrupt, "", json!({"source": "user", "reason": "stop"})).await?;
        } else if let Some((kind, error)) = end.error.and_then(|error| Some((failure_kind(&error)?, error))) {
            let fields = json!({"error": kind, "error_details": error.message, "last_assistant_message": error.message});
            firing.fire(Event::StopFailure, kind, fields).await?;
        }
        Ok(())
    }

    /// An answer cancels this call, so a user who is there gets no notification.
    async fn waiting(&'static self, cx: Cx, Waiting { open }: Waiting) -> Result<()> {
        let is_of_server = open.asker.is_some_and(|asker| asker.contains("mcp"));
        let (firing, kind) =
            (self.firing(&cx).await?, if is_of_server { "elicitation_dialog" } else { "permission_prompt" });
        if !firing.matching(Event::Notification, kind).await?.is_empty() {
            sleep(Duration::from_millis(self.config.question_ms)).await;
            // Hooks often put the message in a command, so it has no word of the model's.
            let message =
                if is_of_server { "An MCP server needs your input" } else { "dshd needs your permission" };
            let firing = firing.detached();
            spawn(async move { firing.notify(kind, message.into()).await });
        }
        Ok(())
    }
}

impl Firing {
    /// Gives what the hooks add for the model, or why the prompt is refused.
    async fn check_prompt(
        &self,
        event: Event,
        subject: &str,
        fields: Value,
    ) -> Result<Result<Vec<String>, String>> {
        if let Some(reason) = self.plugin.broken_guard(&self.cx, |guarded| guarded == event).await? {
            return Ok(Err(reason));
        }
        let answers = self.fire(event, subject, fields).await?;
        if let Some(reason) = answers.halt.or(answers.block) {
            return Ok(Err(format!("a hook refused the prompt: {reason}")));
        }
        let Some(why) = answers.ask else { return Ok(Ok(answers.context)) };
        let question = Question {
            title: "A hook has not passed your prompt. Send it all the same?".into(),
            exhibits: vec![Exhibit::new(ExhibitFormat::Text, why.clone())],
            choices: vec![Choice::new(ONCE, "Send it"), Choice::new(DENY, "Drop it")],
            ..Question::default()
        };
        match self.cx.call(Ask { question }).await {
            Ok(answer) if answer.is(ONCE) => Ok(Ok(answers.context)),
            Err(error) if error.code != UNATTENDED => Err(error),
            _ => Ok(Err(format!(
                "the prompt is not sent: {why}. If that hook is no guard, give it \"onFailure\": \"continue\""
            ))),
        }
    }

    /// For the entry's own files and config. A translator has reported on the others.
    async fn name_unused_parts(&self) -> Result<()> {
        let (plugin, mut notices) = (self.plugin, Vec::new());
        let mut all = vec![("your config".to_owned(), plugin.inline.clone())];
        for file in &plugin.files {
            all.push((file.path.display().to_string(), file.now(&plugin.config).await?));
        }
        for (place, parsed) in all.iter().filter(|_| !self.is_subagent()) {
            for finding in parsed.findings.iter().filter(|it| it.status != PartStatus::Honoured) {
                notices.push(Notice::once(format!("In {place}, {}: {}", finding.what, finding.reason)));
            }
        }
        self.log(notices).await;
        Ok(())
    }

    async fn notify(&self, kind: &str, message: String) {
        let fields = json!({"notification_type": kind, "title": "dshd", "message": message});
        match self.fire(Event::Notification, kind, fields).await {
            Ok(answers) => self.tell_model(answers.context, Delivery::Inject).await,
            failed => self.cx.warn_on_error("cannot run the `Notification` hooks", failed),
        }
    }

    async fn background_tasks(&self) -> Value {
        let top = self.data.ancestors.first().unwrap_or(&self.data.session);
        let work = self.cx.call(ListWork { session: Some(top.clone()) }).await.unwrap_or_default();
        let task = |Work { kind, id, description, .. }: Work| match kind.as_str() {
            Work::SUBAGENT => {
                json!({"id": id, "type": kind, "status": "running", "description": description})
            }
            _ => {
                json!({"id": id, "type": "shell", "status": "running", "description": description, "command": description})
            }
        };
        work.into_iter()
            .filter(|work| work.kind != Work::TURN && work.id != self.data.session)
            .filter(|work| work.kind != Work::USER_TERMINAL)
            .map(task)
            .collect()
    }
}

/// `None` if the turn did not fail at the model's server.
fn failure_kind(error: &Error) -> Option<&'static str> {
    Some(match (error.code, Hints::of(error).cause) {
        (_, Some(Cause::Balance)) => "billing_error",
        (_, Some(Cause::RateLimit | Cause::Quota | Cause::Allowance)) => "rate_limit",
        (llm::UNAUTHORIZED, _) => "authentication_failed",
        (llm::NO_MODEL, _) => "model_not_found",
        (llm::REFUSED | llm::OVERFLOW | llm::NO_IMAGES, _) => "invalid_request",
        (llm::TRANSIENT, _) if error.message.to_lowercase().contains("overloaded") => "overloaded",
        (llm::TRANSIENT, _) => "server_error",
        (llm::OVERSIZED | Code::LIMIT, _) if error.message.contains("max_tokens") => "max_output_tokens",
        (llm::UNREACHABLE, _) => "unknown",
        _ => return None,
    })
}

fn context(texts: Vec<String>) -> impl Iterator<Item = Input> {
    texts.into_iter().map(|text| Input {
        key: new_key(),
        delivery: Delivery::Inject,
        content: vec![Block::text(text)],
        source: Some(SOURCE.into()),
    })
}
