//! `PreSkillShellCommand`: a command in a skill's text is about to run.

use dshd_sdk::{Cx, Declare, Result, api::skills::SkillCommand};
use serde_json::json;

use super::{Hooks, event::Event, guard};

pub fn declare(declare: &mut Declare<Hooks>) {
    guard(declare.listen("skill_command", before_command));
}

/// As in Claude Code, any answer but `allow` keeps it from running.
async fn before_command(hooks: &'static Hooks, cx: Cx, asked: SkillCommand) -> Result<Option<String>> {
    let fields = json!({
        "tool_name": "Bash",
        "tool_input": {"command": asked.command},
        "tool_use_id": asked.call_id,
        "command_name": asked.skill,
        "invoked_by": if asked.by_model { "claude" } else { "user" },
    });
    let answers = hooks.firing(&cx).await?.fire(Event::PreSkillShellCommand, "Bash", fields).await?;
    let rewritten = (!answers.inputs.is_empty()).then(|| "it would change the command".to_owned());
    Ok(answers
        .halt
        .or(answers.block)
        .or(answers.ask)
        .or(rewritten)
        .map(|why| format!("a hook refused it: {why}")))
}
