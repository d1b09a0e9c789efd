//! Nudges a model that repeats itself, and ends a turn that has too many steps.

use dshd_sdk::{
    Cx, Declare, Next, Plugin, Result,
    api::{
        agents::{Admission, PreStep},
        content::Block,
        log::{Delivery, Input},
        sessions::new_key,
    },
    kernel::Initialize,
    wire,
};

pub struct LoopGuard {
    config: Config,
    id: String,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// The most steps in one turn.
    #[schemars(range(min = 1))]
    max_steps: u32,
    /// The model is nudged when this many steps in a row have had the same calls and the same results.
    nudge_at: Vec<u32>,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_steps: 10_000, nudge_at: vec![3, 5, 8] }
    }
}

impl Plugin for LoopGuard {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless();
        declare.wrap("watch", Self::watch).priority(100).writes("input");
    }

    async fn initialize(config: Config, init: Initialize) -> Result<Self> {
        Ok(Self { config, id: init.id })
    }
}

impl LoopGuard {
    async fn watch(&self, _: Cx, mut step: PreStep, next: Next<PreStep>) -> Result<Admission> {
        let (Config { max_steps, nudge_at }, id) = (&self.config, &self.id);
        if step.turn_steps >= *max_steps {
            let reason = format!(
                "the turn has had {max_steps} steps, which is the limit; tell the agent to go on, or raise `max_steps` of `{id}`"
            );
            return Ok(Admission::Reject { reason });
        }
        if nudge_at.contains(&step.repeats) {
            let text = format!(
                "You have made the same calls {} times in a row, and got the same results. \
                 Try something else, or stop and say what is in the way.",
                step.repeats
            );
            let (content, source) = (vec![Block::text(text)], Some(id.clone()));
            step.input.insert(0, Input { key: new_key(), delivery: Delivery::Inject, content, source });
        }
        next.run(step).await
    }
}
