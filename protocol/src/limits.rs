//! The bounds that keep one peer from harming the others. All are far above real use.

use crate::{Code, Error};

/// Bytes in one message.
pub const MESSAGE_BYTES: usize = 32 << 20;

/// Levels of arrays and objects in one message. It leaves room below serde_json's own 128.
pub const NESTING: usize = 100;

/// Calls in a chain, each made on behalf of the one before.
pub const CALL_DEPTH: u32 = 64;

/// Calls that one peer has made and that have not ended.
pub const OPEN_CALLS: usize = 10_000;

/// Bytes in one peer's open calls. Once four times as many wait for a peer to read them, it is dropped.
pub const QUEUED_BYTES: usize = 64 << 20;

/// Bytes by which a reader may be behind before the streams to it are paused.
pub const STREAM_WINDOW: usize = 1 << 20;

/// Bytes that a stream may have unread while its reader does something else, and that its source
/// may send after it was paused.
pub const STREAM_SLACK: usize = 16 << 20;

/// Effects that one plugin adds while it runs.
pub const EFFECTS: usize = 10_000;

/// Listeners that one plugin has for one event.
pub const LISTENERS: usize = 100;

/// Levels of entries that mount each other.
pub const MOUNT_DEPTH: usize = 8;

/// The refusal of a message that passes [`MESSAGE_BYTES`].
pub fn too_large() -> Error {
    let limit = MESSAGE_BYTES >> 20;
    Error::new(
        Code::LIMIT,
        format!("a message is larger than {limit} MiB; send it in parts, or pass a file's path"),
    )
}
