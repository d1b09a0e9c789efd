//! Which hooks a tool call reaches, and what they are told of it.

use std::collections::HashSet;

use dshd_sdk::{
    Cx, Result,
    api::{
        agents::{Cancel, SessionData},
        tools::{ToolKind, ToolTraits},
    },
};
use serde_json::{Value, json};

use super::{
    Hooks,
    config::{Event, claude_equivalent, claude_name},
    run::{Answers, notice},
};

/// What one of the `edits` of `edit` has.
const EDIT_KEYS: [&str; 3] = ["old_string", "new_string", "replace_all"];

pub struct Call<'a> {
    pub name: &'a str,
    pub id: &'a str,
    pub arguments: &'a Value,
    pub traits: ToolTraits,
    pub result: Option<&'a Value>,
}

impl Call<'_> {
    /// The editor both reads and writes, and a formatter's hook must not run on a file that was only viewed.
    fn kind(&self) -> Option<ToolKind> {
        let is_view = self.name == "str_replace_editor" && self.arguments["command"] == "view";
        if is_view { Some(ToolKind::Read) } else { self.traits.kind }
    }

    fn fields(&self, name: &str, arguments: &Value) -> Value {
        let mut fields = json!({"tool_name": name, "tool_use_id": self.id, "tool_input": arguments});
        if let Some(result) = self.result {
            fields["tool_response"] = result.clone();
        }
        fields
    }
}

impl Hooks {
    pub(crate) async fn fire_for_tool(&self, cx: &Cx, event: Event, call: Call<'_>) -> Result<Answers> {
        let name = claude_name(call.name);
        let mut answers = match call.arguments["edits"].as_array() {
            Some(edits) if call.name == "edit" && !edits.is_empty() => {
                self.fire_for_edits(cx, event, &call).await?
            }
            _ => self.fire(cx, event, &[call.name, name], call.fields(name, call.arguments)).await?,
        };
        if name == call.name {
            self.fire_by_kind(cx, event, &call, &mut answers).await?;
        }
        if let Some(reason) = &answers.halt {
            let session = cx.scope_data::<SessionData>().await?.session;
            notice(cx, &session, format!("A {event:?} hook stopped the turn: {reason}")).await?;
            // The cancel ends this call too, and answers only after that.
            cx.detached().call(Cancel { session }).await?;
        }
        Ok(answers)
    }

    /// A hook for `Edit` knows one `old_string` and one `new_string`, so it runs once for each of the `edits`, and
    /// may change those. One for `MultiEdit` alone gets the call as it is.
    async fn fire_for_edits(&self, cx: &Cx, event: Event, call: &Call<'_>) -> Result<Answers> {
        let (single, mut multi) =
            (self.matching(event, &["edit", "Edit"]), self.matching(event, &["MultiEdit"]));
        multi.retain(|hook| single.iter().all(|other| other.command != hook.command));
        let mut answers = Answers::default();
        self.run(cx, event, &multi, call.fields("MultiEdit", call.arguments), &mut answers).await?;
        let arguments = answers.arguments.take().unwrap_or_else(|| call.arguments.clone());
        let mut shared = arguments.as_object().cloned().unwrap_or_default();
        let mut edits = shared.shift_remove("edits").unwrap_or_default();
        for edit in edits.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
            let mut input = shared.clone();
            input.extend(edit.clone().into_iter().filter(|(key, _)| EDIT_KEYS.contains(&key.as_str())));
            self.run(cx, event, &single, call.fields("Edit", &input.into()), &mut answers).await?;
            let Some(Value::Object(changed)) = answers.arguments.take() else { continue };
            for (key, value) in changed {
                let owner = if EDIT_KEYS.contains(&key.as_str()) { &mut *edit } else { &mut shared };
                owner.insert(key, value);
            }
        }
        shared.insert("edits".into(), edits);
        answers.arguments = Some(shared.into());
        Ok(answers)
    }

    /// Runs the hooks for Claude Code's tool of the same kind. Such a hook looks at one command, path or
    /// URL under a name that it knows, so it runs once for each that the call has, and may change that one.
    async fn fire_by_kind(
        &self,
        cx: &Cx,
        event: Event,
        call: &Call<'_>,
        answers: &mut Answers,
    ) -> Result<()> {
        let Some((names, role, key)) = call.kind().and_then(claude_equivalent) else { return Ok(()) };
        // A command runs under the first name that it matches, and the tool's own comes first.
        let mut taken: HashSet<&str> =
            self.matching(event, &[call.name]).iter().map(|hook| &*hook.command).collect();
        let groups = names.iter().map(|name| {
            let mut hooks = self.matching(event, &[name]);
            hooks.retain(|hook| taken.insert(&hook.command));
            (name, hooks)
        });
        let groups: Vec<_> = groups.filter(|(_, hooks)| !hooks.is_empty()).collect();
        if groups.is_empty() {
            return Ok(());
        }
        let mut arguments = answers.arguments.take().unwrap_or_else(|| call.arguments.clone());
        let mut input = arguments.clone();
        for name in call.traits.arguments(role) {
            let values = match arguments.get_mut(name) {
                Some(Value::Array(items)) => items.iter_mut().collect(),
                value => Vec::from_iter(value),
            };
            for value in values.into_iter().filter(|value| value.is_string()) {
                for (name, hooks) in &groups {
                    input[key] = value.clone();
                    self.run(cx, event, hooks, call.fields(name, &input), answers).await?;
                    if let Some(changed) = answers.arguments.take().and_then(|input| input.get(key).cloned())
                    {
                        *value = changed;
                    }
                }
            }
        }
        answers.arguments = Some(arguments);
        Ok(())
    }
}
