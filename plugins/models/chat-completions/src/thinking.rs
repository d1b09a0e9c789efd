//! The ways in which servers switch thinking. The format itself has only `reasoning_effort`.

use dshd_model_http::thinking_budget;
use dshd_sdk::{
    api::llm::{Reasoning, ReasoningKind},
    wire,
};
use serde_json::{Value, json};

#[wire(config)]
#[derive(Copy)]
pub enum Thinking {
    /// `reasoning_effort` alone, with `none` for off.
    Effort,
    /// `reasoning.effort` alone, with `none` for off.
    Nested,
    /// `thinking.type`: `enabled` or `disabled`.
    Type,
    /// `thinking.type`: `adaptive` or `disabled`.
    Adaptive,
    /// `enable_thinking`, and `thinking_budget` for a model that takes one.
    Flag,
    /// `reasoning.enabled`.
    Enabled,
    /// `chat_template_kwargs.enable_thinking`.
    Template,
}

impl Thinking {
    /// Adds the fields for an effort: `off`, or a level.
    pub fn write(self, effort: &str, reasoning: Option<&Reasoning>, fields: &mut Value) {
        let (on, kind) = (effort != "off", reasoning.map(|reasoning| reasoning.kind));
        let by_level_alone = matches!(self, Self::Effort | Self::Nested);
        let level = match kind {
            _ if !on => by_level_alone.then_some("none"),
            Some(ReasoningKind::Switch) => None,
            // These servers turn a level into a budget, and have none above `high`.
            Some(ReasoningKind::Budget) => {
                by_level_alone.then_some(if matches!(effort, "xhigh" | "max") { "high" } else { effort })
            }
            _ => Some(effort),
        };
        match (self, level) {
            (Self::Nested, Some(level)) => fields["reasoning"] = json!({"effort": level}),
            (Self::Nested, None) => fields["reasoning"] = json!({"enabled": true}),
            (_, level) => fields["reasoning_effort"] = json!(level),
        }
        if on && self == Self::Flag && kind == Some(ReasoningKind::Budget) {
            fields["thinking_budget"] = json!(thinking_budget(Some(effort)));
        }
        let switch = |word: &str| json!({"type": if on { word } else { "disabled" }});
        match self {
            // A model that always thinks may not know the switch.
            _ if reasoning.is_some_and(|reasoning| !reasoning.optional) => {}
            Self::Effort | Self::Nested => {}
            Self::Type => fields["thinking"] = switch("enabled"),
            Self::Adaptive => fields["thinking"] = switch("adaptive"),
            Self::Flag => fields["enable_thinking"] = json!(on),
            Self::Enabled => fields["reasoning"] = json!({"enabled": on}),
            Self::Template => fields["chat_template_kwargs"] = json!({"enable_thinking": on}),
        }
    }
}
