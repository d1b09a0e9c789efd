//! What the executable does for plugins that it does not contain: runs TypeScript, and carries the SDKs.

pub mod node;
pub mod project;
pub mod sdks;
