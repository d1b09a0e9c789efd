//! Runs the model's TypeScript: `run_code`, whose programs call tools, and `workflow`, whose scripts
//! call subagents. Each run has a process of its own, with an engine that can reach nothing else.

mod declarations;
pub mod engine;
mod program;
mod ptc;
mod sys;
mod workflow;

pub use ptc::Ptc;
pub use workflow::Workflow;
