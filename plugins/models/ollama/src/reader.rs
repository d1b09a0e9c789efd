//! Assembles a reply from Ollama's lines. A call comes whole, in one of them.

use dshd_model_http::{Flow, Live, Reader, json_bytes, reported};
use dshd_sdk::{
    Result,
    api::{
        content::{Block, ToolCall},
        llm::{Reply, Stop, Usage},
    },
};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Default)]
pub struct OllamaReader {
    text: String,
    thinking: String,
    calls: Vec<ToolCall>,
    end: Option<(Stop, Usage)>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Line {
    message: Piece,
    done: bool,
    done_reason: String,
    prompt_eval_count: u64,
    eval_count: u64,
    error: Option<String>,
    /// An HTTP status, for an error that came after the reply had begun.
    status: Option<u16>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Piece {
    content: String,
    thinking: String,
    tool_calls: Option<Vec<Call>>,
}

#[derive(Deserialize)]
struct Call {
    #[serde(default)]
    id: String,
    function: Function,
}

#[derive(Deserialize)]
struct Function {
    name: String,
    arguments: Option<Value>,
}

impl Reader for OllamaReader {
    fn read(&mut self, data: &str, live: &mut Live) -> Result<Flow> {
        let line: Line = serde_json::from_str(data)?;
        if let Some(message) = line.error {
            return Err(reported(
                &json!({"error": {"message": message, "code": line.status.unwrap_or(500)}}),
            ));
        }
        let Piece { content, thinking, tool_calls } = line.message;
        live.reasoning(&thinking);
        live.text(&content);
        self.thinking.push_str(&thinking);
        self.text.push_str(&content);
        for Call { id, function } in tool_calls.into_iter().flatten() {
            let arguments = function.arguments.unwrap_or_else(|| json!({}));
            self.calls.push(ToolCall::new(id, function.name, arguments.to_string()));
        }
        if !line.done {
            return Ok(Flow::More);
        }
        let stop = if line.done_reason == "length" { Stop::Length } else { Stop::End };
        self.end = Some((
            stop,
            Usage { input: line.prompt_eval_count, output: line.eval_count, ..Usage::default() },
        ));
        Ok(Flow::Done)
    }

    fn bytes(&self) -> usize {
        self.text.len() + self.thinking.len() + json_bytes(&self.calls)
    }

    fn finish(self) -> Option<Reply> {
        let (stop, usage) = self.end?;
        let mut content = Vec::new();
        if !self.thinking.is_empty() {
            content.push(Block::Reasoning { text: self.thinking, replay: None });
        }
        if !self.text.is_empty() {
            content.push(Block::text(self.text));
        }
        content.extend(self.calls.into_iter().map(Block::ToolCall));
        Some(Reply { content, model: String::new(), stop, usage })
    }
}
