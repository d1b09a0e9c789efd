//! The file at `transcript_path`: a session's messages as JSON lines, in the shape that hooks parse.
//!
//! It is in the session's temp directory, which a sandboxed or remote command can read. It gets what is new
//! each time that a hook is about to run.

use dshd_sdk::{
    Cx, Result,
    api::{
        content::{Block, text_of},
        fs::AppendSpill,
        llm::Reply,
        log::{Event, LogEvent, Record, UserMessage},
        sessions::Read,
        tools::ToolResult,
    },
};
use serde_json::{Value, json};

use super::{run::Firing, views::claude_input};
use crate::tool_names::claude_name;

/// How much of the conversation a hook's model is shown.
const TAIL_BYTES: usize = 24_000;
/// The same for one message.
const MESSAGE_BYTES: usize = 2000;

#[derive(Default)]
pub struct Transcript {
    path: Option<String>,
    /// The position of the first event that it does not have.
    next: u64,
    tail: String,
}

impl Firing {
    /// Empty if the file cannot be written.
    pub async fn transcript_path(&self, session: &str) -> String {
        let mut all = self.session.transcripts.lock().await;
        let transcript = all.entry(session.to_owned()).or_default();
        self.cx.warn_on_error(
            "cannot write the transcript for hooks",
            transcript.update(&self.cx, session, &self.data.cwd).await,
        );
        transcript.path.clone().unwrap_or_default()
    }

    pub async fn transcript_tail(&self) -> String {
        self.session
            .transcripts
            .lock()
            .await
            .get(&self.data.session)
            .map(|it| it.tail.clone())
            .unwrap_or_default()
    }

    /// Lets the files expire.
    pub async fn release_transcripts(&self) {
        for (_, Transcript { path, .. }) in
            self.session.transcripts.lock().await.drain().filter(|(_, it)| it.path.is_some())
        {
            _ = self.cx.call(AppendSpill { path, data: Default::default(), hold: false }).await;
        }
    }
}

impl Transcript {
    async fn update(&mut self, cx: &Cx, session: &str, cwd: &str) -> Result<()> {
        let types = [UserMessage::TYPE, Reply::TYPE, ToolResult::TYPE].map(String::from);
        loop {
            let page = cx
                .call(Read { session: session.into(), from: self.next, types: types.to_vec(), limit: None })
                .await?;
            let mut text = String::new();
            for event in &page.events {
                let Some(mut line) = event.record()?.and_then(line) else { continue };
                let message = line["message"].to_string();
                self.tail.extend([&message[..message.floor_char_boundary(MESSAGE_BYTES)], "\n"]);
                add_place(&mut line, event, session, cwd);
                text += &format!("{line}\n");
            }
            self.tail.drain(..self.tail.floor_char_boundary(self.tail.len().saturating_sub(TAIL_BYTES)));
            if !text.is_empty() || self.path.is_none() {
                match cx.call(AppendSpill { path: self.path.clone(), data: text.into(), hold: true }).await {
                    Ok(file) => self.path = Some(file.path),
                    // A command may have removed it. The next hook gets a new one.
                    Err(error) => {
                        *self = Self::default();
                        return Err(error);
                    }
                }
            }
            self.next = page.next.or(page.events.last().map(|event| event.seq + 1)).unwrap_or(self.next);
            if page.next.is_none() {
                return Ok(());
            }
        }
    }
}

fn add_place(line: &mut Value, Event { seq, time, .. }: &Event, session: &str, cwd: &str) {
    let time = i64::try_from(*time).ok().and_then(|time| jiff::Timestamp::from_millisecond(time).ok());
    for (key, value) in [
        ("uuid", json!(format!("{session}-{seq}"))),
        ("sessionId", json!(session)),
        ("timestamp", json!(time.map(|time| time.to_string()))),
        ("cwd", json!(cwd)),
        ("isSidechain", json!(false)),
    ] {
        line[key] = value;
    }
}

fn line(record: Record) -> Option<Value> {
    Some(match record {
        Record::UserMessage(UserMessage { content, source, fact, .. }) => {
            let is_meta = source.is_some() || fact.is_some();
            json!({"type": "user", "isMeta": is_meta, "message": {"role": "user", "content": text_of(&content)}})
        }
        Record::AssistantMessage(Reply { content, model, usage, .. }) => {
            let usage = json!({
                "input_tokens": usage.input.saturating_sub(usage.cached + usage.cache_written),
                "cache_read_input_tokens": usage.cached,
                "cache_creation_input_tokens": usage.cache_written,
                "output_tokens": usage.output,
            });
            let content: Value = content.into_iter().filter_map(block).collect();
            json!({"type": "assistant", "message": {"role": "assistant", "model": model, "content": content, "usage": usage}})
        }
        Record::ToolResult(ToolResult { id, content, error, .. }) => {
            let result = json!({"type": "tool_result", "tool_use_id": id, "content": text_of(&content), "is_error": error.is_some()});
            json!({"type": "user", "message": {"role": "user", "content": [result]}})
        }
        _ => return None,
    })
}

fn block(block: Block) -> Option<Value> {
    Some(match block {
        Block::Text { text, .. } => json!({"type": "text", "text": text}),
        Block::Reasoning { text, .. } => json!({"type": "thinking", "thinking": text}),
        Block::ToolCall(call) => {
            let input = claude_input(&call.name, &serde_json::from_str(&call.arguments).unwrap_or_default());
            json!({"type": "tool_use", "id": call.id, "name": claude_name(&call.name), "input": input})
        }
        Block::Image(_) => return None,
    })
}
