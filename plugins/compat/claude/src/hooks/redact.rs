//! The other ways by which a command's output reaches the model, for hooks that take secrets out of it.

use std::{path::Path, sync::Arc};

use dshd_sdk::{
    Result,
    api::{
        content::Block,
        fs::Remove,
        tools::{Output, ToolTraits},
    },
};
use serde_json::{Value, json};

use super::{
    event::Event,
    parse::Hook,
    response,
    run::Firing,
    views::{View, Views},
};

/// They give the output of a command that another call has started.
const READERS: [&str; 4] = ["job_output", "job_kill", "terminal_read", "terminal_signal"];

/// How a result names the file that has what it leaves out.
const SAVED: &str = "output is in ";
const SPILL_NAME: &str = "dshd-spill-";
const GONE: &str = "no file, since a hook has not seen all of it; ask for less at a time";

impl Firing {
    /// For such a reader, the call as `Bash` and the redactors of that tool.
    pub async fn redactors_of_command(
        &self,
        tool: &str,
        output: &Output,
    ) -> Result<Option<(View, Vec<Arc<Hook>>)>> {
        if !READERS.contains(&tool) {
            return Ok(None);
        }
        let command = output.value["command"].as_str();
        let arguments = json!({"command": command.unwrap_or_default()});
        let views = Views::of("bash", &arguments, &ToolTraits::resolve(None, "bash"));
        let Some(view) = views.parts.into_iter().flatten().next() else { return Ok(None) };
        let mut hooks = Vec::new();
        for hook in self.matching(Event::PostToolUse, &view.name).await? {
            if self.is_redactor(&hook).await
                && (command.is_none() || self.condition_holds(&hook, &view).await)
            {
                hooks.push(hook);
            }
        }
        Ok(Some((view, hooks)))
    }

    /// A hook has seen only the start and the end of a long output, so the model must not get the rest.
    pub async fn remove_spills(&self, paths: Vec<String>, output: &mut Output) {
        for path in paths {
            let removed = self.cx.call(Remove { path: path.clone(), permission: None }).await;
            self.cx.warn_on_error("cannot remove an output that no hook has seen", removed);
            let texts = output.content.iter_mut().flatten().filter_map(|block| match block {
                Block::Text { text, .. } => Some(text),
                _ => None,
            });
            texts.for_each(|text| *text = text.replace(&path, GONE));
            if let Some(Value::String(text)) = output.value.get_mut("output") {
                *text = text.replace(&path, GONE);
            }
        }
    }
}

/// The spill files that a tool's output names.
pub fn spills(output: &Output) -> Vec<String> {
    let text = response::text(output);
    let named = text.split(SAVED).skip(1).filter_map(|rest| rest.split([']', '\n']).next());
    let is_spill = |path: &&str| {
        Path::new(path).file_name().is_some_and(|it| it.to_string_lossy().starts_with(SPILL_NAME))
    };
    named.filter(is_spill).map(Into::into).collect()
}
