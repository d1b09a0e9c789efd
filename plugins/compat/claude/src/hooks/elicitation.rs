//! `Elicitation` and `ElicitationResult`: an MCP server asks the user, and gets the answer.

use dshd_sdk::{
    Cx, Declare, Next, Result,
    api::mcp::{ElicitAction, Elicitation, Elicited},
};
use serde_json::{Value, json};

use super::{Hooks, event::Event, guard, run::Firing};

const DECLINED: Elicited = Elicited { action: ElicitAction::Decline, content: None };

pub fn declare(declare: &mut Declare<Hooks>) {
    guard(declare.wrap("elicitation", around));
}

async fn around(
    hooks: &'static Hooks,
    cx: Cx,
    asked: Elicitation,
    next: Next<Elicitation>,
) -> Result<Elicited> {
    let firing = hooks.firing(&cx).await?;
    let Elicitation { server, request } = asked.clone();
    let fields = |own: Value| {
        let mode = request["mode"].as_str().unwrap_or("form");
        let mut fields =
            json!({"mcp_server_name": server, "mode": mode, "elicitation_id": request["elicitationId"]});
        if let (Value::Object(fields), Value::Object(own)) = (&mut fields, own) {
            fields.extend(own);
            fields.retain(|_, value| !value.is_null());
        }
        fields
    };
    let question = json!({"message": request["message"], "url": request["url"], "requested_schema": request["requestedSchema"]});
    let given = match firing.answer_for_user(Event::Elicitation, &server, fields(question)).await? {
        Some(given) => given,
        None => next.run(asked).await?,
    };
    Ok(match firing.answer_for_user(Event::ElicitationResult, &server, fields(json!(given))).await? {
        Some(Elicited { action: ElicitAction::Accept, content: None }) => {
            Elicited { action: ElicitAction::Accept, ..given }
        }
        changed => changed.unwrap_or(given),
    })
}

impl Firing {
    /// `None` if the hooks leave it to the user. A refusal wins.
    async fn answer_for_user(&self, event: Event, server: &str, fields: Value) -> Result<Option<Elicited>> {
        if self.plugin.broken_guard(&self.cx, |guarded| guarded == event).await?.is_some() {
            return Ok(Some(DECLINED));
        }
        let answers = self.fire(event, server, fields).await?;
        Ok(match answers.elicited.into_iter().max_by_key(|it| it.action) {
            _ if answers.block.is_some() => Some(DECLINED),
            Some(Elicited { action, .. }) if action != ElicitAction::Accept => {
                Some(Elicited { action, content: None })
            }
            given => given,
        })
    }
}
