//! A model that plays replies from a TOML file: `--model scripted/PATH`.
//!
//! It keeps no state. Which reply is due follows from the history, so a script goes on from the right
//! place after any crash, and one file serves a session and its subagents.

use std::{fs, path::Path, time::Duration};

use dshd_sdk::{
    Cx, Declare, Error, NoConfig, Plugin, Result,
    api::{
        agents::SessionData,
        content::{Block, Message, ToolCall, text_of},
        llm::{Adapter, Delta, Generate, NO_MODEL, REFUSED, Reply, Stop, Usage},
        sessions::GetHistory,
    },
    home::expand_tilde,
    kernel::Initialize,
    wire,
};
use indexmap::IndexMap;
use serde_json::{Map, Value};

const DESCRIPTION: &str = "A model that plays replies from a file: scripted/PATH";

pub struct Scripted;

#[wire(config)]
#[derive(Default)]
#[serde(default)]
struct File {
    /// The wait before each word.
    pace_ms: u64,
    /// Reply N answers a history that has N of the model's messages.
    reply: Vec<Line>,
    script: Vec<Script>,
    /// The answers to side requests, by purpose.
    side: IndexMap<String, String>,
}

/// Takes over from the newest of the user's messages that holds its `when`.
#[wire(config)]
struct Script {
    when: String,
    reply: Vec<Line>,
}

#[wire(config)]
#[derive(Default)]
#[serde(default)]
struct Line {
    reasoning: String,
    text: String,
    calls: Vec<Call>,
    /// The request fails with this message.
    error: Option<String>,
}

#[wire(config)]
struct Call {
    name: String,
    #[serde(default)]
    arguments: Map<String, Value>,
}

impl Plugin for Scripted {
    type Config = NoConfig;

    fn declare(declare: &mut Declare<Self>) {
        declare.describe(DESCRIPTION).inject(&["sessions"]).seamless().lazy();
        declare.contribute("scripted", Adapter { description: DESCRIPTION.into() }, Self::generate);
    }

    async fn initialize(_: NoConfig, _: Initialize) -> Result<Self> {
        Ok(Self)
    }
}

impl Scripted {
    async fn generate(&self, cx: Cx, request: Generate) -> Result<Reply> {
        let cwd = cx.scope_data::<SessionData>().await?.cwd;
        let file = File::read(&Path::new(&cwd).join(expand_tilde(request.model.as_ref())))?;
        let line = match &request.purpose {
            Some(purpose) => file.side_line(purpose)?,
            None => file.line_after(&history(&cx, &request).await?)?.clone(),
        };
        if let Some(message) = line.error {
            return Err(Error::new(REFUSED, message));
        }
        let mut content = Vec::new();
        if !line.reasoning.is_empty() {
            file.play(&cx, &line.reasoning, Delta::Reasoning).await?;
            content.push(Block::Reasoning { text: line.reasoning, replay: None });
        }
        if !line.text.is_empty() {
            file.play(&cx, &line.text, Delta::Text).await?;
            content.push(Block::text(line.text));
        }
        content.extend(line.calls.into_iter().enumerate().map(|(index, Call { name, arguments })| {
            let id = format!("call_{}_{index}", request.position);
            Block::ToolCall(ToolCall::new(id, name, Value::from(arguments).to_string()))
        }));
        Ok(Reply { content, model: String::new(), stop: Stop::End, usage: Usage::default() })
    }
}

impl File {
    fn read(path: &Path) -> Result<Self> {
        let unusable = |cause: String| Error::new(NO_MODEL, format!("the script {}{cause}", path.display()));
        // Reading a pipe or a device might never end.
        if path.exists() && !path.is_file() {
            return Err(unusable(" is not a file".into()));
        }
        let text = fs::read_to_string(path).map_err(|error| unusable(format!(" cannot be read: {error}")))?;
        // A model can name a subagent's model, so the message must not quote the file.
        toml::from_str(&text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            unusable(format!(", line {}: {}", before.split('\n').count(), error.message()))
        })
    }

    fn line_after(&self, history: &[Message]) -> Result<&Line> {
        let takes_over = |(at, message): (usize, &Message)| {
            let Message::User { content } = message else { return None };
            let text = text_of(content);
            self.script.iter().find(|script| text.contains(&script.when)).map(|script| (at, &script.reply))
        };
        let (from, lines) = history.iter().enumerate().rev().find_map(takes_over).unwrap_or((0, &self.reply));
        let played =
            history[from..].iter().filter(|message| matches!(message, Message::Assistant { .. })).count();
        let over = || Error::new(REFUSED, format!("the script has no reply {}; add a [[reply]]", played + 1));
        lines.get(played).ok_or_else(over)
    }

    fn side_line(&self, purpose: &str) -> Result<Line> {
        let missing = || Error::new(REFUSED, format!("the script has no `{purpose}` under [side]"));
        Ok(Line { text: self.side.get(purpose).ok_or_else(missing)?.clone(), ..Line::default() })
    }

    async fn play(&self, cx: &Cx, text: &str, delta: fn(String) -> Delta) -> Result<()> {
        for piece in text.split_inclusive(|c: char| self.pace_ms > 0 && c.is_whitespace()) {
            if self.pace_ms > 0 {
                tokio::time::sleep(Duration::from_millis(self.pace_ms)).await;
            }
            cx.progress(&[delta(piece.to_owned())]).await?;
        }
        Ok(())
    }
}

async fn history(cx: &Cx, Generate { session, position, .. }: &Generate) -> Result<Vec<Message>> {
    let (mut messages, mut since) = (Vec::new(), None);
    loop {
        let page = cx.call(GetHistory { session: session.clone(), position: *position, since }).await?;
        if page.header.is_some() {
            messages.clear();
        }
        messages.extend(page.messages);
        if !page.more {
            return Ok(messages);
        }
        since = Some(page.cursor);
    }
}
