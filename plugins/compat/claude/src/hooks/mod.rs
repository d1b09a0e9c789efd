//! Command hooks in Claude Code's format, as listeners of the turn's events.

mod config;
mod run;
mod tools;

use std::{cell::RefCell, collections::HashMap};

use dshd_sdk::{
    Cx, Declare, Next, Plugin, Result,
    api::{
        agents::{Admission, Continue, PreStep, SessionData, TurnStopping},
        content::{Block, text_of},
        log::{Delivery, Input},
        sessions::new_key,
        tools::{Output, PostExecute, PreExecute, Verdict},
    },
    kernel::{Initialize, Level, ScopeClosed},
    listener,
};
use serde_json::json;

use self::{
    config::{Config, Event, Hook},
    run::notice,
    tools::Call,
};

pub struct Hooks {
    config: Config,
    hooks: Vec<Hook>,
    /// What the files ask for and dshd cannot do.
    skipped: Vec<String>,
    /// By the scope of each session that has started: how often its turn was kept from stopping.
    blocked: RefCell<HashMap<String, u32>>,
}

impl Plugin for Hooks {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare
            .describe("Runs commands at points of a turn, as Claude Code's hooks do")
            .inject(&["sessions"]);
        declare.optional(&["subprocess", "agents"]);
        declare
            .add(Self::before_step)
            .add(Self::before_tool)
            .add(Self::after_tool)
            .add(Self::stopping)
            .add(Self::forget);
    }

    async fn initialize(config: Config, _: Initialize) -> Result<Self> {
        let (hooks, skipped) = config.load()?;
        Ok(Self { config, hooks, skipped, blocked: RefCell::default() })
    }

    async fn activate(&'static self, cx: Cx) -> Result<()> {
        self.skipped.iter().for_each(|why| cx.log(Level::Warn, why));
        Ok(())
    }
}

impl Hooks {
    #[listener(guard, writes = "input")]
    async fn before_step(&self, cx: Cx, mut step: PreStep, next: Next<PreStep>) -> Result<Admission> {
        let is_new = !self.blocked.borrow().contains_key(cx.scope());
        if is_new || step.turn_steps == 0 {
            self.blocked.borrow_mut().insert(cx.scope().to_owned(), 0);
        }
        if is_subagent(&cx).await? {
            return next.run(step).await;
        }
        if is_new {
            let source = if step.step == 1 { "startup" } else { "resume" };
            let answers = self.fire(&cx, Event::SessionStart, &[source], json!({"source": source})).await?;
            step.input.splice(..0, context(answers.context));
        }
        let prompts =
            step.input.iter().filter(|input| input.source.is_none()).map(|input| text_of(&input.content));
        for prompt in prompts.collect::<Vec<_>>() {
            let answers = self.fire(&cx, Event::UserPromptSubmit, &[], json!({"prompt": prompt})).await?;
            if let Some(reason) = answers.halt.or(answers.block) {
                if is_new {
                    // What SessionStart gave is dropped with the prompt, so it has to run again.
                    self.blocked.borrow_mut().remove(cx.scope());
                }
                return Ok(Admission::Reject { reason: format!("a hook refused the prompt: {reason}") });
            }
            step.input.extend(context(answers.context));
        }
        next.run(step).await
    }

    /// It comes before approval, so that the user approves the arguments that a hook has changed.
    #[listener(guard, priority = 200, writes = "arguments", writes = "ask")]
    async fn before_tool(&self, cx: Cx, mut call: PreExecute, next: Next<PreExecute>) -> Result<Verdict> {
        let PreExecute { name, call_id, arguments, .. } = &call;
        let hooked = Call { name, id: call_id, arguments, traits: call.traits(), result: None };
        let answers = self.fire_for_tool(&cx, Event::PreToolUse, hooked).await?;
        if let Some(reason) = answers.halt.or(answers.block) {
            return Ok(Verdict::Deny { reason: format!("a hook refused it: {reason}") });
        }
        call.arguments = answers.arguments.unwrap_or(call.arguments);
        call.ask = call.ask.or(answers.ask.map(|why| format!("A hook asks: {why}")));
        next.run(call).await
    }

    #[listener(writes = "output")]
    async fn after_tool(&self, cx: Cx, mut call: PostExecute, next: Next<PostExecute>) -> Result<Output> {
        if call.output.error.is_none() {
            let PostExecute { name, call_id, arguments, output, .. } = &call;
            let hooked =
                Call { name, id: call_id, arguments, traits: call.traits(), result: Some(&output.value) };
            let answers = self.fire_for_tool(&cx, Event::PostToolUse, hooked).await?;
            let notes = answers.block.into_iter().chain(answers.context);
            let notes = notes.map(|note| Block::text(format!("A hook says: {note}")));
            call.output.content.get_or_insert_default().extend(notes);
        }
        next.run(call).await
    }

    #[listener]
    async fn stopping(&self, cx: Cx, stopping: TurnStopping) -> Result<Option<Continue>> {
        let event = if is_subagent(&cx).await? { Event::SubagentStop } else { Event::Stop };
        let blocked = self.blocked.borrow().get(cx.scope()).copied().unwrap_or_default();
        let fields = json!({"stop_hook_active": blocked > 0, "last_assistant_message": stopping.reply});
        let answers = self.fire(&cx, event, &[], fields).await?;
        let Some(reason) = answers.block.filter(|_| answers.halt.is_none()) else { return Ok(None) };
        if blocked >= self.config.stop_blocks {
            let text = format!(
                "A {event:?} hook has kept this turn going {blocked} times (`stop_blocks`), so it ends now."
            );
            return notice(&cx, &stopping.session, text).await.map(|()| None);
        }
        self.blocked.borrow_mut().insert(cx.scope().to_owned(), blocked + 1);
        Ok(Some(Continue {
            content: vec![Block::text(format!("A hook says that you are not done: {reason}"))],
        }))
    }

    #[listener]
    async fn forget(&self, closed: ScopeClosed) -> Result<()> {
        self.blocked.borrow_mut().remove(&closed.scope);
        Ok(())
    }
}

async fn is_subagent(cx: &Cx) -> Result<bool> {
    Ok(!cx.scope_data::<SessionData>().await?.ancestors.is_empty())
}

fn context(texts: Vec<String>) -> impl Iterator<Item = Input> {
    texts.into_iter().map(|text| Input {
        key: new_key(),
        delivery: Delivery::Inject,
        content: vec![Block::text(text)],
        source: Some("hooks".into()),
    })
}
