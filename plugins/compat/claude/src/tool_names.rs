//! Claude Code's names for tools. Hooks, permissions, agents and skills all use them.

/// Each with the tools here that do its work. For one of ours, the first row that has it gives its name.
const NAMES: &[(&str, &[&str])] = &[
    ("Bash", &["bash"]),
    ("Read", &["read", "read_image"]),
    ("Write", &["write"]),
    ("Edit", &["edit"]),
    ("MultiEdit", &["edit"]),
    ("NotebookEdit", &["edit"]),
    ("NotebookRead", &["read"]),
    ("Glob", &["glob"]),
    ("LS", &["glob"]),
    ("Grep", &["grep"]),
    ("WebFetch", &["web_fetch"]),
    ("WebSearch", &["web_search"]),
    ("TodoWrite", &["todo_write"]),
    ("Skill", &["skill"]),
    ("SlashCommand", &["skill"]),
    ("Agent", &["subagent", "subagent_fork"]),
    ("Task", &["subagent", "subagent_fork"]),
    ("AskUserQuestion", &["ask_user_question"]),
    ("ExitPlanMode", &["exit_plan_mode"]),
    ("TaskOutput", &["job_output"]),
    ("BashOutput", &["job_output"]),
    ("TaskStop", &["job_kill"]),
    ("KillShell", &["job_kill"]),
    ("KillBash", &["job_kill"]),
    ("LSP", &["lsp"]),
    ("SendMessage", &["send_message"]),
    ("ListAgents", &["list_agents"]),
    ("Workflow", &["workflow"]),
];

/// Claude Code's present name for one of our tools, or else the name as it is.
pub fn claude_name(tool: &str) -> &str {
    NAMES.iter().find(|(_, ours)| ours.contains(&tool)).map_or(tool, |(theirs, _)| theirs)
}

/// Our tools for one of Claude Code's names, in any letter case. Empty if there are none.
pub fn our_tools(name: &str) -> &'static [&'static str] {
    NAMES.iter().find(|(theirs, _)| theirs.eq_ignore_ascii_case(name)).map_or(&[], |(_, ours)| ours)
}

/// Claude Code's tools that have no counterpart here.
const ABSENT: &str = "Artifact Cd CronCreate CronDelete CronList EndConversation EnterPlanMode EnterWorktree \
    ExitWorktree Monitor PowerShell PushNotification RemoteTrigger ReportFindings ScheduleWakeup SendUserFile \
    ShareOnboardingGuide TaskCreate TaskGet TaskList TaskUpdate TeamCreate TeamDelete TodoRead ToolSearch \
    WaitForMcpServers";

/// Claude Code's names for which there are tools here.
pub fn claude_names() -> impl Iterator<Item = &'static str> {
    NAMES.iter().map(|(theirs, _)| *theirs)
}

pub fn is_absent(name: &str) -> bool {
    ABSENT.split(' ').any(|known| known.eq_ignore_ascii_case(name))
}
