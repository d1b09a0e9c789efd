//! A conversation, in a form that belongs to no provider.

use dshd_protocol::{Json, wire};
use serde_json::Value;

/// One message of the model's history.
#[wire(public)]
#[serde(tag = "role")]
pub enum Message {
    User {
        content: Vec<Block>,
    },
    Assistant {
        content: Vec<Block>,
        /// The `PROVIDER/MODEL` that wrote it. Replay data is sent back to that model alone.
        model: String,
    },
    /// The result of one call. It follows the assistant message that made the call.
    Tool {
        call_id: String,
        content: Vec<Block>,
        is_error: bool,
    },
}

#[wire(public)]
#[serde(tag = "type")]
pub enum Block {
    Text {
        text: String,
        /// What the provider needs back with the block. Only its adapter reads it.
        replay: Option<Value>,
    },
    Reasoning {
        text: String,
        replay: Option<Value>,
    },
    Image(Image),
    ToolCall(ToolCall),
}

/// It has either `data` or `id`. `images.put` turns the first into the second.
#[wire(public)]
pub struct Image {
    pub media_type: String,
    /// Base64.
    pub data: Option<String>,
    /// What `images.get` knows it by.
    pub id: Option<String>,
}

#[wire(public)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// As the model wrote them, so perhaps not JSON.
    pub arguments: String,
    pub replay: Option<Value>,
}

impl Block {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into(), replay: None }
    }
}

/// The text blocks, joined.
pub fn text_of(content: &[Block]) -> String {
    let texts = content.iter().filter_map(|block| match block {
        Block::Text { text, .. } => Some(text.as_str()),
        _ => None,
    });
    texts.collect::<Vec<_>>().join("\n")
}

/// The ids of the stored images that some JSON names, at any depth.
pub fn image_ids(data: &Json) -> Vec<String> {
    fn within(value: &Value) -> Vec<String> {
        match (value, value["mediaType"].as_str().and(value["id"].as_str())) {
            (_, Some(id)) => vec![id.to_owned()],
            (Value::Object(fields), _) => fields.values().flat_map(within).collect(),
            (Value::Array(items), _) => items.iter().flat_map(within).collect(),
            _ => Vec::new(),
        }
    }
    // Most events have none, and need not be parsed.
    if data.text().contains("\"mediaType\"") { within(&data.parse().unwrap_or_default()) } else { Vec::new() }
}

pub fn calls_of(content: &[Block]) -> impl Iterator<Item = &ToolCall> {
    content.iter().filter_map(|block| match block {
        Block::ToolCall(call) => Some(call),
        _ => None,
    })
}
