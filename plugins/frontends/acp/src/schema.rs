//! The part of ACP's version 1 that dshd speaks.

use dshd_sdk::{ToolKind, api::tasks::TodoStatus, wire};
use serde::Serialize;
use serde_json::Value;

pub const VERSION: u32 = 1;

/// The params of `session/new`, and with an id those of `session/load`.
#[wire]
pub struct OpenSession {
    pub session_id: Option<String>,
    pub cwd: String,
    #[serde(default)]
    pub mcp_servers: Vec<McpServer>,
}

#[wire]
pub struct McpServer {
    pub name: String,
    pub command: Option<String>,
    #[serde(default)]
    pub args: Vec<String>,
    #[serde(default)]
    pub env: Vec<Variable>,
    pub url: Option<String>,
    /// `http` or `sse`, for one that has a URL.
    #[serde(rename = "type")]
    pub transport: Option<String>,
    #[serde(default)]
    pub headers: Vec<Variable>,
}

#[wire]
pub struct Variable {
    pub name: String,
    pub value: String,
}

#[wire]
pub struct InSession {
    pub session_id: String,
}

#[wire]
pub struct Prompt {
    pub prompt: Vec<Content>,
}

#[wire]
pub struct SetMode {
    pub mode_id: String,
}

#[wire]
pub struct SetOption {
    pub config_id: String,
    pub value: String,
}

/// A picker.
#[wire]
pub struct ConfigOption {
    pub id: String,
    pub name: String,
    pub category: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub current_value: String,
    pub options: Vec<ConfigValue>,
}

#[wire]
pub struct ConfigValue {
    pub value: String,
    pub name: String,
    pub description: Option<String>,
}

#[wire]
pub struct ListSessions {
    pub cwd: Option<String>,
}

#[wire]
#[serde(tag = "type")]
pub enum Content {
    Text {
        text: String,
    },
    Image {
        data: String,
        mime_type: String,
    },
    #[serde(rename = "resource_link")]
    ResourceLink {
        uri: String,
    },
    Resource {
        resource: Resource,
    },
}

#[wire]
pub struct Resource {
    pub uri: String,
    pub text: Option<String>,
}

#[derive(Serialize)]
#[serde(tag = "sessionUpdate", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Update {
    UserMessageChunk {
        content: Content,
    },
    AgentMessageChunk {
        content: Content,
    },
    AgentThoughtChunk {
        content: Content,
    },
    ToolCall(Call),
    #[serde(rename = "tool_call_update")]
    CallChanged(Call),
    Plan {
        entries: Vec<PlanEntry>,
    },
    #[serde(rename = "available_commands_update")]
    Commands {
        available_commands: Vec<Command>,
    },
    #[serde(rename = "config_option_update")]
    Options {
        config_options: Vec<ConfigOption>,
    },
    #[serde(rename = "current_mode_update")]
    Mode {
        current_mode_id: &'static str,
    },
    #[serde(rename = "session_info_update")]
    Info {
        title: String,
    },
}

/// A tool call, or what has changed of one.
#[wire]
#[derive(Default)]
pub struct Call {
    pub tool_call_id: String,
    pub title: Option<String>,
    pub kind: Option<ToolKind>,
    pub status: Option<String>,
    pub content: Option<Vec<CallContent>>,
    pub locations: Option<Vec<Location>>,
    pub raw_input: Option<Value>,
}

#[wire]
#[serde(tag = "type")]
pub enum CallContent {
    Content { content: Content },
    Diff { path: String, old_text: Option<String>, new_text: String },
}

#[wire]
pub struct Location {
    pub path: String,
}

#[derive(Serialize)]
pub struct PlanEntry {
    pub content: String,
    pub status: TodoStatus,
    pub priority: &'static str,
}

#[wire]
pub struct Command {
    pub name: String,
    pub description: String,
    pub input: Option<CommandInput>,
}

#[wire]
pub struct CommandInput {
    pub hint: String,
}

#[wire]
pub struct RequestPermission {
    pub session_id: String,
    pub tool_call: Call,
    pub options: Vec<PermissionOption>,
}

#[wire]
pub struct PermissionOption {
    pub option_id: String,
    pub name: String,
    pub kind: String,
}

#[wire]
pub struct Permitted {
    pub outcome: Selection,
}

#[wire]
pub struct Selection {
    /// Absent if the request was cancelled.
    pub option_id: Option<String>,
}
