//! The table of built-in plugins. Each runs as this executable, started again in that role.

use dshd_daemon::{Launcher, Shipped};
use dshd_sdk::{Definition, manifest::Manifest};

use crate::authoring::{node, python};

/// The first argument of a built-in plugin's process. Its name follows.
pub const ROLE: &str = "builtin";

pub const PLUGINS: &[(&str, Definition)] = &[
    ("agent-loop", Definition::of::<dshd_agent_loop::AgentLoop>()),
    ("agents", Definition::of::<dshd_agents::Agents>()),
    ("approval", Definition::of::<dshd_approval::Approval>()),
    ("budget", Definition::of::<dshd_budget::Budget>()),
    ("budget-guard", Definition::of::<dshd_budget::BudgetGuard>()),
    ("btw", Definition::of::<dshd_btw::Btw>()),
    ("changes", Definition::of::<dshd_changes::Changes>()),
    ("chat-completions", Definition::of::<dshd_chat_completions::ChatCompletions>()),
    ("claude", Definition::of::<dshd_claude::Claude>()),
    ("client-tools", Definition::of::<dshd_client_tools::ClientTools>()),
    ("commands", Definition::of::<dshd_commands::Commands>()),
    ("commit", Definition::of::<dshd_commit::Commit>()),
    ("compaction", Definition::of::<dshd_compaction::Compaction>()),
    ("export", Definition::of::<dshd_export::Export>()),
    ("extensions", Definition::of::<dshd_extensions::Extensions>()),
    ("fs", Definition::of::<dshd_fs::Fs>()),
    ("gateway", Definition::of::<dshd_gateway::Gateway>()),
    ("gguf", Definition::of::<dshd_gguf::Gguf>()),
    ("goal", Definition::of::<dshd_goal::Goals>()),
    ("goal-driver", Definition::of::<dshd_goal::GoalDriver>()),
    ("hooks", Definition::of::<dshd_claude::Hooks>()),
    ("images", Definition::of::<dshd_images::Images>()),
    ("insight", Definition::of::<dshd_insight::Insight>()),
    ("init", Definition::of::<dshd_init::Init>()),
    ("instructions", Definition::of::<dshd_instructions::Instructions>()),
    ("llm", Definition::of::<dshd_llm::Llm>()),
    ("loop-guard", Definition::of::<dshd_loop_guard::LoopGuard>()),
    ("manage-mcp", Definition::of::<dshd_mcp::manage::ManageMcp>()),
    ("mcp", Definition::of::<dshd_mcp::Mcp>()),
    ("messages", Definition::of::<dshd_messages::Messages>()),
    ("notes", Definition::of::<dshd_notes::Notes>()),
    ("ollama", Definition::of::<dshd_ollama::Ollama>()),
    ("overview", Definition::of::<dshd_overview::Overview>()),
    ("persona", Definition::of::<dshd_persona::Persona>()),
    ("plan", Definition::of::<dshd_plan::Plan>()),
    ("plan-first", Definition::of::<dshd_plan::PlanFirst>()),
    ("plan-mode", Definition::of::<dshd_plan::PlanMode>()),
    ("pruning", Definition::of::<dshd_compaction::Pruning>()),
    ("ptc", Definition::of::<dshd_tool_scripts::Ptc>()),
    ("remote", Definition::of::<dshd_remote::Remote>()),
    ("repairs", Definition::of::<dshd_repairs::Repairer>()),
    ("replay", Definition::of::<dshd_replay::Replay>()),
    ("responses", Definition::of::<dshd_responses::Responses>()),
    ("review", Definition::of::<dshd_review::Review>()),
    ("rewind", Definition::of::<dshd_rewind::Rewind>()),
    ("history-guard", Definition::of::<dshd_history_guard::HistoryGuard>()),
    ("rules", Definition::of::<dshd_rules::Rules>()),
    ("sandbox", Definition::of::<dshd_sandbox::Sandbox>()),
    ("scripted", Definition::of::<dshd_scripted::Scripted>()),
    ("session-search", Definition::of::<dshd_session_search::SessionSearch>()),
    ("sessions", Definition::of::<dshd_sessions::Sessions>()),
    ("skill-turn", Definition::of::<dshd_claude::SkillTurn>()),
    ("skills", Definition::of::<dshd_skills::Skills>()),
    ("store-jsonl", Definition::of::<dshd_store_jsonl::JsonlStore>()),
    ("store-sqlite", Definition::of::<dshd_store_sqlite::SqliteStore>()),
    ("subagents", Definition::of::<dshd_subagents::Subagents>()),
    ("subprocess", Definition::of::<dshd_subprocess::Subprocess>()),
    ("system-prompt", Definition::of::<dshd_system_prompt::SystemPrompt>()),
    ("telemetry", Definition::of::<dshd_telemetry::Telemetry>()),
    ("titles", Definition::of::<dshd_titles::Titles>()),
    ("tool-ask", Definition::of::<dshd_tool_ask::AskUser>()),
    ("tool-bash", Definition::of::<dshd_tool_bash::Bash>()),
    ("tool-creator", Definition::of::<dshd_tool_creator::Creator>()),
    ("tool-editor", Definition::of::<dshd_tool_files::Editor>()),
    ("tool-files", Definition::of::<dshd_tool_files::Files>()),
    ("tool-image", Definition::of::<dshd_tool_image::ReadImage>()),
    ("tool-lsp", Definition::of::<dshd_tool_lsp::Lsp>()),
    ("tool-search", Definition::of::<dshd_tool_search::Search>()),
    ("tool-shell", Definition::of::<dshd_tool_bash::PersistentShell>()),
    ("tool-subagent", Definition::of::<dshd_tool_subagent::SubagentTools>()),
    ("tool-terminal", Definition::of::<dshd_tool_terminal::Terminals>()),
    ("tool-todo", Definition::of::<dshd_tool_todo::TodoList>()),
    ("tool-web", Definition::of::<dshd_tool_web::Web>()),
    ("tool-workflow", Definition::of::<dshd_tool_scripts::Workflow>()),
    ("tools", Definition::of::<dshd_tools::Tools>()),
    ("trust", Definition::of::<dshd_trust::Trust>()),
    ("user-files", Definition::of::<dshd_user_files::UserFiles>()),
    ("user-shell", Definition::of::<dshd_user_shell::UserShell>()),
    ("user-terminal", Definition::of::<dshd_user_terminal::UserTerminals>()),
    ("web", Definition::of::<dshd_web::Web>()),
];

macro_rules! files {
    ($($path:literal,)*) => { &[$(($path, include_str!(concat!("../../plugins/", $path)))),*] };
}

/// The config files that the executable carries, by their path in `plugins/`.
#[rustfmt::skip]
const FILES: &[(&str, &str)] = files![
    "bundles/base.toml",
    "bundles/web-app.toml",
    "presets/standard.toml",
    "presets/ptc.toml",
    "presets/minimal.toml",
    "presets/creator.toml",
    "presets/small.toml",
    "profiles/headless.toml",
    "profiles/web.toml",
];

/// See [`Shipped::launchers`].
#[rustfmt::skip]
const LAUNCHERS: &[Launcher] = &[
    Launcher { file: "*.ts", markers: &["*.ts", "package.json"], role: node::LAUNCHER },
    Launcher { file: "*.py", markers: &[python::MAIN], role: python::LAUNCHER },
];

pub fn shipped() -> Shipped {
    let manifest = |(name, plugin): &(&str, Definition)| Manifest {
        command: vec![ROLE.to_owned(), (*name).to_owned()],
        ..plugin.manifest(name)
    };
    Shipped { plugins: PLUGINS.iter().map(manifest).collect(), files: FILES, launchers: LAUNCHERS }
}
