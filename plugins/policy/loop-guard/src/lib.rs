//! Nudges a model that repeats itself, and ends a turn that goes on repeating or has too many steps.

use dshd_sdk::{
    Cx, Declare, Fold, Handlers, Next, Plugin, Result,
    api::{
        agents::{Admission, PreStep},
        content::Block,
        log::{Delivery, Input, LoggedCall, StepEnd},
        profiles::Profiled,
        sessions::new_key,
    },
    kernel::Initialize,
    wire,
};

/// A step has waited if one of its calls has such a word and they took a moment, or if they took long.
const WAITING_WORDS: [&str; 3] = ["sleep", "wait", "watch"];
const MOMENT_MS: u64 = 200;
const LONG_MS: u64 = 30_000;

const LAST_STEP: &str =
    "This is your last step. Call no tool: answer with what you have, and say what is left.";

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
    /// The turn fails after this many such steps, unless they wait for something. 0 is no limit.
    max_repeats: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self { max_steps: 10_000, nudge_at: vec![3, 5, 8], max_repeats: 12 }
    }
}

impl Plugin for LoopGuard {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(env!("CARGO_PKG_DESCRIPTION")).seamless().optional(&["sessions"]);
        declare.wrap("watch", Self::watch).priority(100).writes("input");
    }

    async fn initialize(config: Config, init: Initialize) -> Result<Self> {
        Ok(Self { config, id: init.id })
    }
}

impl LoopGuard {
    async fn watch(&self, cx: Cx, mut step: PreStep, next: Next<PreStep>) -> Result<Admission> {
        let (Config { max_steps, nudge_at, max_repeats }, id) = (&self.config, &self.id);
        if step.turn_steps >= *max_steps {
            let reason = format!(
                "the turn has had {max_steps} steps, which is the limit; tell the agent to go on, or raise `max_steps` of `{id}`"
            );
            return Ok(Admission::Reject { reason });
        }
        let scope: Profiled = cx.scope_data().await?;
        if let Some((name, limit)) = scope.active().and_then(|it| Some((&it.name, it.max_steps?))) {
            if step.turn_steps >= limit {
                let reason =
                    format!("the agent `{name}` has had {limit} steps, which is its limit for one task");
                return Ok(Admission::Reject { reason });
            }
            if step.turn_steps + 1 == limit {
                step.input.push(self.message(LAST_STEP));
            }
        }
        let is_at_limit = (1..=step.repeats).contains(max_repeats);
        let is_due = is_at_limit || nudge_at.contains(&step.repeats);
        let without_wait = if is_due { cx.fold::<Waits>(&step.session).await?.steps_since } else { 0 };
        // New input may get the model out of it.
        let is_steered = step.input.iter().any(|input| input.delivery == Delivery::Steer);
        if is_at_limit && without_wait >= *max_repeats && !is_steered {
            let reason = format!(
                "the model made the same calls {} times in a row, and got the same results; tell it what to try, or raise `max_repeats` of `{id}`",
                step.repeats
            );
            return Ok(Admission::Reject { reason });
        }
        if nudge_at.contains(&step.repeats) && without_wait > 0 {
            let text = format!(
                "You have made the same calls {} times in a row, and got the same results. \
                 Try something else, or stop and say what is in the way.",
                step.repeats
            );
            step.input.insert(0, self.message(&text));
        }
        next.run(step).await
    }

    fn message(&self, text: &str) -> Input {
        let (content, source) = (vec![Block::text(text)], Some(self.id.clone()));
        Input { key: new_key(), delivery: Delivery::Inject, content, source }
    }
}

#[derive(Clone, Default)]
struct Waits {
    /// How many steps have ended since the last that waited.
    steps_since: u32,
    /// When the open step's calls were made.
    called_at: Option<u64>,
    means_to_wait: bool,
}

impl Fold for Waits {
    fn declare(on: &mut Handlers<Self>) {
        on.event(|waits, call: LoggedCall, event| {
            let text = format!("{} {}", call.name, call.arguments).to_ascii_lowercase();
            waits.means_to_wait |= WAITING_WORDS.iter().any(|word| text.contains(word));
            waits.called_at = Some(event.time);
        });
        on.event(|waits, _: StepEnd, event| {
            let Self { steps_since, called_at, means_to_wait } = std::mem::take(waits);
            let took = event.time.saturating_sub(called_at.unwrap_or(event.time));
            if took < if means_to_wait { MOMENT_MS } else { LONG_MS } {
                waits.steps_since = steps_since + 1;
            }
        });
    }
}
