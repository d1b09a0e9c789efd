//! End-to-end tests: the real executable, real processes, and a model on loopback.

mod support;

mod acp;
mod agents;
mod approvals;
mod chat;
mod clients;
mod compaction;
mod context;
mod creator;
mod generated;
mod hooks;
mod log_format;
mod mcp;
mod models;
mod presets;
mod prompt_limits;
mod questions;
mod recovery;
mod release_home;
mod rewind;
mod run;
mod scripts;
mod sdk;
mod secrets;
mod service;
mod session_commands;
mod session_log;
mod soak;
mod supervisor;
mod trust;
mod turns;
mod web;
mod web_tools;
mod whole_values;
mod world;
