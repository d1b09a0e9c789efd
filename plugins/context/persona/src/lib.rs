//! A preset's own words in the system prompt, and for its tools.

mod reminder;
mod wording;

use std::collections::BTreeMap;

use dshd_sdk::{
    Cx, Declare, Next, Plugin, Result,
    api::{
        agents::{Continue, Request, TurnStopping},
        content::Block,
        llm::Header,
        log::Notice,
        prompt::Section,
        sessions::Append,
    },
    did_you_mean,
    kernel::Initialize,
    wire,
};
use reminder::Progress;
use wording::Wording;

pub struct Persona {
    config: Config,
    id: String,
}

/// `identity` and `text` may have the prompt's `{{variables}}`.
#[wire(config)]
#[derive(Default)]
#[serde(default)]
pub struct Config {
    /// Replaces the first section, which tells the model what it is.
    identity: Option<String>,
    /// A section that follows the first.
    text: Option<String>,
    /// By a tool's name, how the model is shown it.
    tools: BTreeMap<String, Wording>,
    /// Told once to a model that ends its turn after a wrong call, or with a call's JSON in its text.
    reminder: Option<String>,
}

impl Plugin for Persona {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().optional(&["sessions"]);
    }

    async fn initialize(config: Config, init: Initialize) -> Result<Self> {
        Ok(Self { config, id: init.id })
    }

    async fn activate(&'static self, cx: Cx) -> Result<()> {
        let sections = [("identity", &self.config.identity, -1000), (&self.id, &self.config.text, -900)];
        let offer = |declare: &mut Declare<Self>| {
            for (name, text, order) in sections.into_iter().filter(|(_, text, _)| text.is_some()) {
                declare.offer(name, Section { text: text.clone(), order, changing: false, appended: false });
            }
            if !self.config.tools.is_empty() {
                declare.wrap("tools", Self::reword).writes("header");
            }
            if self.config.reminder.is_some() {
                declare.listen("reminder", Self::remind);
            }
        };
        cx.add(self, offer).await.map(drop)
    }
}

impl Persona {
    async fn remind(
        &self,
        cx: Cx,
        TurnStopping { session, reply }: TurnStopping,
    ) -> Result<Option<Continue>> {
        let is_due = cx.fold::<Progress>(&session).await?.needs_reminder(&reply);
        let text = self.config.reminder.as_ref().filter(|_| is_due);
        Ok(text.map(|text| Continue { content: vec![Block::text(text)] }))
    }

    async fn reword(&self, cx: Cx, mut request: Request, next: Next<Request>) -> Result<Header> {
        let tools = &mut request.header.tools;
        for (name, wording) in &self.config.tools {
            let unfit = match tools.iter_mut().find(|tool| tool.name == *name) {
                Some(tool) => wording.apply(tool).err(),
                // A preset that extends this one may hide the tool, so only a likely misspelling is reported.
                None => {
                    let others = tools.iter().map(|tool| &tool.name);
                    let hint = did_you_mean(name, others.filter(|it| !self.config.tools.contains_key(*it)));
                    (!hint.is_empty()).then(|| format!("there is no such tool{hint}"))
                }
            };
            if let Some(why) = unfit {
                let notice = Notice::once(format!("`tools.{name}` of `{}` is not used: {why}", self.id));
                cx.warn_on_error(
                    "cannot log a notice",
                    cx.call(Append::new(&request.session, [notice])).await,
                );
            }
        }
        next.run(request).await
    }
}
