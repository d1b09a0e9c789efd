//! What a skill has put into its instructions: the output of commands, and files. Both are ordinary tool calls, so
//! the sandbox, rules and hooks apply, and the log has them.

use std::path::{Path, PathBuf};

use dshd_sdk::{
    Code, Cx, Error, Result,
    api::{
        content::{ToolCall, text_of},
        fs::FileKind,
        log::{LoggedCall, NestedCall, NestedResult, NewEvent},
        sessions::{Append, GetState, new_key},
        skills::SkillCommand,
        tools::{DENIED, Execute, Executed},
    },
};
use indexmap::IndexSet;
use serde_json::{Value, json};

use crate::{disk::Disk, shell::may_find_nothing};

/// Further ones are left for the model to read.
const MAX_FILES: usize = 20;
const MAX_FILES_BYTES: usize = 100_000;
const MAX_REFERENCES: usize = 1_000;
const MAX_NAMES_LISTED: usize = 200;

pub struct Inserts<'a> {
    cx: &'a Cx,
    session: &'a str,
    by_model: bool,
    /// The id of the call that the calls are nested in.
    parent: String,
    calls: usize,
}

impl<'a> Inserts<'a> {
    pub fn new(cx: &'a Cx, session: &'a str, call_id: Option<&str>) -> Self {
        let parent = call_id.map_or_else(|| format!("skill-{}", new_key()), Into::into);
        Self { cx, session, by_model: call_id.is_some(), parent, calls: 0 }
    }

    /// A command that fails keeps the skill from starting, since its instructions count on the output.
    pub async fn output(&mut self, skill: &str, command: &str) -> Result<String> {
        let asked = SkillCommand {
            session: self.session.to_owned(),
            skill: skill.to_owned(),
            command: command.to_owned(),
            call_id: format!("{}.{}", self.parent, self.calls + 1),
            by_model: self.by_model,
        };
        if let Some(why) = self.cx.serial(asked).await? {
            return Err(Error::new(DENIED, format!("its command `{command}` was not run: {why}")));
        }
        let Executed { result, value } = self.call("bash", json!({"command": command}), true).await?;
        // Listeners may have taken secrets out of the content, so the value's own output is not used.
        let text = text_of(&result.content);
        match (result.error, value.get("code").map_or(Some(0), Value::as_i64)) {
            (None, Some(0)) if !value["signal"].is_number() => Ok(text),
            (None, Some(1)) if may_find_nothing(command) => Ok(text),
            (error, _) => {
                let message = format!("its command `{command}` did not succeed:\n{text}");
                Err(Error::new(error.unwrap_or(Code::FAILED), message))
            }
        }
    }

    /// The content of each `@PATH` of a text that exists, in the session's directory or in the skill's folder.
    pub async fn files(&mut self, text: &str, folder: Option<&Path>) -> Result<String> {
        let names: IndexSet<&str> = references(text).take(MAX_REFERENCES).collect();
        let places =
            |name: &&str| [PathBuf::from(name), folder.map_or_else(|| name.into(), |it| it.join(name))];
        let world = Disk::World(self.cx);
        let infos = world.stat(&names.iter().flat_map(places).collect::<Vec<_>>()).await?;
        let found = names.iter().zip(infos.chunks(2));
        let found = found.filter_map(|(name, infos)| Some((name, infos.iter().flatten().next()?)));
        let mut files = String::new();
        for (count, (name, info)) in found.enumerate() {
            let content = if count >= MAX_FILES || files.len() > MAX_FILES_BYTES {
                "There is no room for it here. Read it if you need it.".to_owned()
            } else if info.kind == FileKind::Directory {
                let listed = world.list(info.path.as_ref()).await.unwrap_or_default();
                let names: Vec<_> = listed.into_iter().map(|(name, _)| name).take(MAX_NAMES_LISTED).collect();
                names.join("\n")
            } else {
                text_of(&self.call("read", json!({"file_path": info.path}), false).await?.result.content)
            };
            files += &format!("\n\n@{name}:\n{content}");
        }
        Ok(files)
    }

    async fn call(&mut self, tool: &str, arguments: Value, has_effects: bool) -> Result<Executed> {
        self.calls += 1;
        let (cx, parent, id) = (self.cx, self.parent.clone(), format!("{}.{}", self.parent, self.calls));
        let call =
            ToolCall { id: id.clone(), name: tool.into(), arguments: arguments.to_string(), replay: None };
        let state = cx.call(GetState { session: self.session.to_owned() }).await?;
        let nested = NestedCall { parent: parent.clone(), call: LoggedCall::new(call.clone(), None) };
        let logged = NewEvent { key: Some(format!("skill-call:{}:{id}", state.steps)), ..nested.into() };
        // The tool `skill` is called again after a crash, and a command must not run twice.
        if cx.call(Append::new(self.session, [logged])).await?.seq <= state.seq && has_effects {
            return Err(Error::failed("it was interrupted, and its commands may have run"));
        }
        // As for a program, a `cd` does not last, and a command that runs out of time does not go on as a job.
        let executed = cx.call(Execute { call, whole: has_effects }).await?;
        cx.call(Append::new(self.session, [NestedResult { parent, result: executed.result.clone() }]))
            .await?;
        Ok(executed)
    }
}

/// The paths in `@a.md, (@b/c)` and `@"a b.md"`.
fn references(text: &str) -> impl Iterator<Item = &str> {
    const LONGEST: usize = 1024;
    let starts = text.match_indices('@').map(|(at, _)| (&text[..at], &text[at + 1..]));
    let starts =
        starts.filter(|(before, _)| before.chars().next_back().is_none_or(|c| c.is_whitespace() || c == '('));
    let paths = starts.filter_map(|(_, rest)| match rest.strip_prefix('"') {
        Some(quoted) => quoted.split(['"', '\n']).next(),
        None => Some(rest.split([' ', '\t', '\n', '(']).next()?.trim_end_matches(|c| ".,:;!?)*".contains(c))),
    });
    paths.filter(|path| path.len() < LONGEST && path.contains(char::is_alphanumeric) && !path.contains('\0'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_starts_a_word_and_ends_before_punctuation() {
        let text = "@a.md, (@b/c) and @\"d e\". Not me@f.org, `@g`, @ or @/.\n@~/h.";
        assert_eq!(references(text).collect::<Vec<_>>(), ["a.md", "b/c", "d e", "~/h"]);
    }
}
