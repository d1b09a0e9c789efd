//! When a model has stopped too early. Small ones often describe their next call, or give up at the first error.

use dshd_sdk::{
    Code, Fold, Handlers,
    api::{
        log::{TurnStart, UserMessage},
        tools::ToolResult,
    },
};

#[derive(Clone, Default)]
pub struct Progress {
    /// The last call was wrong in a way that the model can fix. A refusal by policy is not.
    has_mistake: bool,
    /// The turn was kept going, and no call has succeeded since.
    was_reminded: bool,
}

impl Fold for Progress {
    fn declare(on: &mut Handlers<Self>) {
        on.event(|this, _: TurnStart, _| *this = Self::default());
        on.event(|this, message: UserMessage, _| {
            this.was_reminded |= message.source.as_deref() == Some("agent/turn-stopping");
        });
        on.event(|this, result: ToolResult, _| {
            let mistakes = [Code::INVALID_PARAMS, Code::NOT_FOUND, Code::CONFLICT, Code::UNKNOWN_METHOD];
            this.has_mistake = result.error.is_some_and(|code| mistakes.contains(&code));
            this.was_reminded &= result.error.is_some();
        });
    }
}

impl Progress {
    pub fn needs_reminder(&self, reply: &str) -> bool {
        let describes_call = reply.contains("\"name\":") && reply.contains("\"arguments\":");
        !self.was_reminded && (self.has_mistake || describes_call)
    }
}
