//! What the last turn took, and what the session has cost.

use dshd_sdk::api::llm::Usage;

use super::{count, plural};

#[derive(Default)]
pub struct Tally {
    pub session_cost: Option<f64>,
    pub steps: usize,
    pub seconds: f64,
    usage: Usage,
}

impl Tally {
    pub fn start_turn(&mut self) {
        *self = Self { session_cost: self.session_cost, ..Self::default() };
    }

    pub fn add(&mut self, usage: Usage) {
        self.usage.input = self.usage.input.saturating_add(usage.input);
        self.usage.cached = self.usage.cached.saturating_add(usage.cached);
        self.usage.output = self.usage.output.saturating_add(usage.output);
        if let Some(cost) = usage.cost {
            *self.usage.cost.get_or_insert(0.0) += cost;
            *self.session_cost.get_or_insert(0.0) += cost;
        }
    }

    pub fn summary(&self) -> String {
        let Usage { input, cached, output, cost, .. } = self.usage;
        let mut parts = vec![plural(self.steps, "step"), format!("{:.1}s", self.seconds)];
        if let Some(hits) = cached.saturating_mul(100).checked_div(input) {
            parts.push(format!("{} tokens in ({hits}% cached), {} out", count(input), count(output)));
        }
        parts.extend(cost.map(|cost| format!("cost {cost:.4}")));
        parts.join(" · ")
    }
}
