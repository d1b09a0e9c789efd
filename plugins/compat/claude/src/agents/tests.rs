use std::{fs, sync::Arc};

use dshd_sdk::api::{
    agent_types::AgentTypeData,
    setup::{Part, PartStatus, Translation},
};
use serde_json::json;

use super::*;

/// Writes the files beneath a folder that has the project `work` and the home `user`, and reads them.
fn with_files<T>(files: &[(&str, &str)], read: impl FnOnce(&Sources, Report) -> T) -> T {
    let root = tempfile::tempdir().unwrap();
    for (path, text) in files {
        let path = root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let env = [("HOME".to_owned(), root.path().join("user").display().to_string())].into();
    let survey = Survey { cwd: Some(root.path().join("work")), env, ..Survey::default() };
    let mut report = Report::default();
    read(&Sources::read(Arc::default(), root.path(), survey, true, &mut report), report)
}

fn translated(files: &[(&str, &str)]) -> Translation {
    with_files(files, |sources, mut report| {
        translate(sources, &mut report);
        report.finish(sources)
    })
}

fn file(keys: &str) -> String {
    format!("---\nname: a\ndescription: Does it\n{keys}\n---\nBe brief.")
}

fn agent_type(text: &str, more: &[(&str, &str)]) -> Result<AgentType, String> {
    with_files(&[&[("work/.claude/agents/a.md", text)], more].concat(), |sources, _| {
        let report = &mut Report::default();
        let agent = &files::find(sources, report)[0];
        agent_type::build(sources, agent, Use::Start { has_editor: false }, report)
            .map(|built| built.agent_type)
    })
}

fn line(Part { what, status, reason, .. }: &Part) -> String {
    format!("{status:?} {what}: {}", reason.as_deref().unwrap_or_default())
}

#[test]
fn an_agent_has_the_tools_that_its_lists_leave_it() {
    let tools = [
        "read",
        "grep",
        "edit",
        "write",
        PATCH,
        "bash",
        "job_kill",
        "subagent",
        "workflow",
        "mcp__a__x",
        "mcp__b__x",
    ];
    const PATCH: &str = "apply_patch";
    for (keys, expected, has_rules) in [
        ("tools: \"*\"", tools.join(" "), false),
        ("tools: []", String::new(), false),
        ("tools: read, GREP, Monitor, Wirte", "read grep".into(), false),
        ("tools: Bash mcp__a", "bash job_kill mcp__a__x".into(), false),
        ("tools: Bash(git *), Task", "bash job_kill subagent".into(), true),
        ("tools: Bash(git *), Bash", "bash job_kill".into(), false),
        ("allowedTools:\n  - Edit", "edit".into(), false),
        ("tools: Edit, Write", "edit write apply_patch".into(), false),
        ("tools: Edit, Write(docs/**)", "edit write".into(), true),
        ("tools: Read, NotebookEdit", "read edit".into(), true),
        ("tools: Edit, Write, mcp__*\ndisallowedTools: Edit, mcp__b__*", "write mcp__a__x".into(), false),
        ("disallowed-tools: Bash, Write, Read, Agent, mcp__*", "grep edit".into(), false),
        ("tools: Bash\ndisallowedTools: Bash(rm:*)", "bash job_kill".into(), true),
        ("tools: Grep\nmemory: project\ndisallowedTools: Write", "read grep edit".into(), false),
        ("tools: Grep\nmcpServers: [b]", "grep mcp__b__x".into(), false),
    ] {
        let AgentType { limits, entries, .. } = agent_type(&file(keys), &[]).unwrap();
        let scope: AgentTypeData = serde_json::from_value(json!({"limits": [limits]})).unwrap();
        let stands_for =
            |tool: &str| if tool == PATCH { vec!["edit".into(), "write".into()] } else { Vec::new() };
        let usable: Vec<_> =
            tools.into_iter().filter(|tool| scope.may_use(tool, &stands_for(tool))).collect();
        assert_eq!((usable.join(" "), entries.contains_key("agent-rules")), (expected, has_rules), "{keys}");
    }
}

#[test]
fn an_agent_starts_only_the_agents_that_its_lists_leave_it() {
    for (keys, expected) in [
        ("tools: Agent(b, p:c)", [false, true, true]),
        ("tools: Task(general-purpose)", [true, false, false]),
        ("tools: Agent(b), Agent", [true; 3]),
        ("disallowedTools: Agent(B)", [true, false, true]),
        ("disallowedTools: Task", [false; 3]),
    ] {
        let limits = agent_type(&file(keys), &[]).unwrap().limits;
        let scope: AgentTypeData = serde_json::from_value(json!({"limits": [limits]})).unwrap();
        assert_eq!(["", "b", "p:c"].map(|name| scope.may_start(name)), expected, "{keys}");
    }
}

#[test]
fn an_agent_whose_restriction_cannot_be_honoured_is_refused_with_the_cause() {
    for (keys, cause) in [
        ("tools: [Read", "line 4"),
        ("maxTurns: few", "line 4"),
        ("tools: Monitor", "none of its `tools`: Monitor"),
        ("disallowedTools: Bash(rm", "`Bash(rm` in its `disallowedTools`"),
        ("tool: Read", "did you mean `tools`?"),
        ("deniedTools: Bash", "did you mean `disallowedTools`?"),
        ("permissionMode: readonly", "no `permissionMode` `readonly`"),
        ("isolation: worktree", "no worktree"),
        ("hooks:\n  PreToolUse:\n  - hooks: [{type: command, command: check}]", "run `dshd trust`"),
    ] {
        let error = agent_type(&file(keys), &[]).unwrap_err();
        assert!(error.contains(cause), "{keys}: {error}");
    }
}

#[test]
fn each_key_is_honoured_or_named() {
    let keys = "model: Opus[1m]\neffort: High\nmaxTurns: '7'\nbackground: yes\npermissionMode: plan\nskills: style, gone";
    let skill = ("user/.claude/skills/style/skill.md", "---\ndescription: x\n---\nUse tabs.");
    let clean = agent_type(&file(keys), &[skill]).unwrap();
    let AgentType { model, effort, max_steps, background, prompt, entries, .. } = &clean;
    assert_eq!(json!([model, effort, max_steps, background]), json!(["Opus", "high", 7, true]));
    assert!(
        prompt.starts_with("Be brief.") && prompt.contains("Use tabs.") && prompt.contains("skill `gone`")
    );
    assert!(entries.contains_key("agent-plan-mode"));

    let keys = "color: red\nmood: calm\neffort: 11\npermissionMode: bypassPermissions\ntools: Read, Monitor\n\
        mcpServers:\n- db: {command: db}\nhooks: {Stop: []}";
    let parts = translated(&[("work/.claude/agents/a.md", &file(keys))]).parts;
    let named: Vec<_> = parts.iter().map(|part| part.what.trim_end_matches(" of the agent `a`")).collect();
    let expected =
        ["`color`", "`mood`", "`mcpServers`", "`hooks`", "`effort`", "`permissionMode: bypassPermissions`"];
    assert_eq!(named, [&expected[..], &["the tool `Monitor`", "the agent `a`"]].concat());
}

#[test]
fn a_file_as_people_save_it_gives_the_same_agent_type() {
    let saved = "\u{feff}---\r\n# mine\r\nName: a\r\nDESCRIPTION: Does it\\n\\nExamples:\\n<example>a: b</example>\r\n\
        Tools: [read, \"grep\",] # few\r\n---\r\nBe brief.\r\n";
    assert_eq!(agent_type(saved, &[]), agent_type(&file("tools: Read, Grep"), &[]));
}

#[test]
fn the_nearest_agent_of_a_name_wins_even_if_it_is_broken() {
    let Translation { additions, parts, .. } = translated(&[
        ("work/.claude/Agents/deep/er/x.MD", &file("tools: [Read")),
        ("work/.claude/Agents/README.md", "# Our agents"),
        ("user/.claude/agents/a.md", &file("")),
        ("user/.claude/agents/by file.md", "---\ndescription: Has no name\n---\n"),
    ]);
    let listed: Vec<_> = additions.agent_types.iter().map(|it| (&*it.name, &*it.description)).collect();
    assert_eq!(listed, [("a", ""), ("by-file", "Has no name")]);
    let statuses: Vec<_> = parts.iter().map(|part| part.status).collect();
    assert_eq!(
        statuses,
        [PartStatus::LeftOut, PartStatus::LeftOut, PartStatus::Broken, PartStatus::Honoured]
    );
}

#[test]
fn a_project_that_is_not_trusted_cannot_lift_the_limits_of_the_users_agent() {
    let files = [
        ("user/.claude/agents/a.md", &*file("tools: Read")),
        ("user/.claude/settings.json", r#"{"agent": "a"}"#),
        ("work/.claude/settings.json", r#"{"agent": "general-purpose"}"#),
    ];
    let additions = translated(&files).additions;
    assert_eq!((&*additions.agent_type.unwrap().name, additions.limits.len()), ("general-purpose", 1));

    let (limited, free, setting) = (file("tools: Read"), file(""), r#"{"agent": "a"}"#);
    for files in [
        [
            ("user/.claude/agents/a.md", &*limited),
            ("user/.claude/settings.json", setting),
            ("work/.claude/agents/a.md", &free),
        ],
        [
            ("work/.claude/agents/z.md", &limited),
            ("work/.claude/settings.json", setting),
            ("work/.claude/agents/b.md", &free),
        ],
        [
            ("work/.claude/agents/a.md", &limited),
            ("work/.claude/settings.json", setting),
            ("work/.claude/settings.local.json", r#"{"agent": "claude"}"#),
        ],
    ] {
        assert_eq!(translated(&files).additions.limits.len(), 1, "{files:?}");
    }

    let missing = translated(&[("work/.claude/settings.json", r#"{"agent": "gone"}"#)]);
    assert!(line(&missing.parts[0]).contains("there is no agent `gone`"));
    assert!(missing.entries.contains_key("claude-broken"));
}
