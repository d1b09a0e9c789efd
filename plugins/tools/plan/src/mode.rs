//! What holds a session in plan mode. Its guard and its `sandbox` keep their places while it is down,
//! and they bind the session's subagents too.

use dshd_sdk::{
    Cx, Declare, Next, Plugin, Result,
    api::{
        log::Permission,
        prompt::Section,
        sandbox::{Exception, GetPolicy, GetWrapper, Policy},
        tools::{PreExecute, Verdict, asked_exceptions, asked_permission},
    },
    kernel::Initialize,
};
use wildmatch::WildMatch;

use crate::Config;

const PROMPT: &str = "You are in plan mode: whatever your permission, you can read and run commands, and change \
    nothing. Investigate, then call exit_plan_mode with a plan in Markdown that says what you will change and \
    how you will check it.";

pub struct PlanMode {
    allowed: Vec<WildMatch>,
}

impl Plugin for PlanMode {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe("Keeps one session read-only while it plans").seamless().lazy();
        // It wraps the sandbox that the session has, which may be its workspace's.
        declare.optional(&["sandbox"]);
        declare.offer("plan mode", Section { text: Some(PROMPT.to_owned()), order: 100, changing: true });
        // Ahead of approvals, so that the user is not asked about a call that cannot run.
        declare.wrap("refuse", Self::refuse).guard().priority(1000);
        declare.serve(async |_, cx, GetPolicy {}| {
            Ok(Policy { permission: Permission::ReadOnly, ..cx.call(GetPolicy {}).await? })
        });
        declare.serve(async |_, cx, _: GetWrapper| {
            cx.call(GetWrapper { permission: Some(Permission::ReadOnly) }).await
        });
    }

    async fn initialize(config: Config, _: Initialize) -> Result<Self> {
        Ok(Self { allowed: config.allow.iter().map(|pattern| WildMatch::new(pattern)).collect() })
    }
}

impl PlanMode {
    async fn refuse(&self, _: Cx, call: PreExecute, next: Next<PreExecute>) -> Result<Verdict> {
        let is_harmless = call.read_only || self.allowed.iter().any(|pattern| pattern.matches(&call.name));
        let is_write = |asked: &String| matches!(Exception::parse(asked), Exception::Write(_));
        let wants_to_write = asked_permission(&call.arguments) > Some(Permission::ReadOnly)
            || asked_exceptions(&call.arguments).iter().any(is_write);
        if is_harmless && !wants_to_write {
            return next.run(call).await;
        }
        let reason = "plan mode is on, so nothing may change until the user has approved a plan".to_owned();
        Ok(Verdict::Deny { reason })
    }
}
