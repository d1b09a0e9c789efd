//! The contracts between the agent's plugins: services, events, points and log events.
//!
//! There is no behaviour here. A plugin that keeps to a contract can replace the built-in one.

pub mod agent_types;
pub mod agents;
pub mod approval;
pub mod changes;
pub mod client_tools;
pub mod commands;
pub mod commit;
pub mod content;
pub mod export;
pub mod extensions;
pub mod fs;
pub mod images;
pub mod insight;
#[doc(hidden)]
pub mod jsonc;
pub mod llm;
pub mod local;
pub mod log;
pub mod login;
pub mod mcp;
pub mod mcp_servers;
mod outcome;
pub mod overview;
pub mod page;
pub mod prompt;
pub mod rewind;
pub mod sandbox;
pub mod scope;
pub mod search;
pub mod sessions;
mod settings;
pub mod setup;
pub mod skills;
pub mod store;
pub mod subagents;
pub mod subprocess;
pub mod tasks;
pub mod terms;
pub mod tools;
pub mod trust;
pub mod usage;
pub mod user_files;
pub mod user_shell;
pub mod user_terminal;
pub mod web;

/// Every contract, by the module that states it.
pub const CONTRACTS: &[(&str, &[dshd_protocol::Contract])] = &[
    ("agent_types", agent_types::CONTRACTS),
    ("agents", agents::CONTRACTS),
    ("approval", approval::CONTRACTS),
    ("changes", changes::CONTRACTS),
    ("client_tools", client_tools::CONTRACTS),
    ("commands", commands::CONTRACTS),
    ("commit", commit::CONTRACTS),
    ("export", export::CONTRACTS),
    ("extensions", extensions::CONTRACTS),
    ("fs", fs::CONTRACTS),
    ("images", images::CONTRACTS),
    ("insight", insight::CONTRACTS),
    ("llm", llm::CONTRACTS),
    ("local", local::CONTRACTS),
    ("login", login::CONTRACTS),
    ("mcp", mcp::CONTRACTS),
    ("mcp_servers", mcp_servers::CONTRACTS),
    ("overview", overview::CONTRACTS),
    ("page", page::CONTRACTS),
    ("prompt", prompt::CONTRACTS),
    ("rewind", rewind::CONTRACTS),
    ("sandbox", sandbox::CONTRACTS),
    ("search", search::CONTRACTS),
    ("sessions", sessions::CONTRACTS),
    ("setup", setup::CONTRACTS),
    ("skills", skills::CONTRACTS),
    ("store", store::CONTRACTS),
    ("subagents", subagents::CONTRACTS),
    ("subprocess", subprocess::CONTRACTS),
    ("terms", terms::CONTRACTS),
    ("tools", tools::CONTRACTS),
    ("trust", trust::CONTRACTS),
    ("usage", usage::CONTRACTS),
    ("user_files", user_files::CONTRACTS),
    ("user_shell", user_shell::CONTRACTS),
    ("user_terminal", user_terminal::CONTRACTS),
    ("web", web::CONTRACTS),
];
