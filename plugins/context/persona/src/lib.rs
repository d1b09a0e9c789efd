//! A preset's own words in the system prompt.

use dshd_sdk::{Cx, Declare, Plugin, Result, api::prompt::Section, kernel::Initialize, wire};

pub struct Persona {
    config: Config,
    id: String,
}

/// Both texts may have the prompt's `{{variables}}`.
#[wire(config)]
#[derive(Default)]
#[serde(default)]
pub struct Config {
    /// Replaces the first section, which tells the model what it is.
    identity: Option<String>,
    /// A section that follows the first.
    text: Option<String>,
}

impl Plugin for Persona {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless();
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
        };
        cx.add(self, offer).await.map(drop)
    }
}
