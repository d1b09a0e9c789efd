//! What the executable does for plugins that it does not contain: runs TypeScript and Python, and carries the SDKs.

pub mod node;
pub mod project;
pub mod python;
pub mod sdks;
