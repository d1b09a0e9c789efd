//! Hooks, permissions, agents and skills together: a guard holds by whichever way the model comes.

use std::os::unix::fs::symlink;

use super::*;
use crate::world::World;

const SETTINGS: &str = ".claude/settings.json";
const REFUSES_TOUCH: &str = "grep -q 'touch x' && exit 2; exit 0";

fn hook(event: &str, hook: Value) -> Value {
    json!({event: [{"matcher": "Bash", "hooks": [hook]}]})
}

fn command(event: &str, command: &str) -> Value {
    hook(event, json!({"command": command}))
}

fn with_home(model: &Model, settings: Value) -> Dshd {
    let dshd = Dshd::with(model);
    dshd.write(dshd.user.join(SETTINGS), settings.to_string());
    dshd.config(FOLLOW_HOME);
    dshd
}

fn agent(name: &str, keys: &str) -> String {
    format!("---\nname: {name}\ndescription: Is good at {name}\n{keys}\n---\nYou are {name}.")
}

fn start(name: &str) -> Response {
    Response::call("subagent", json!({"description": "a task", "prompt": "Do it.", "preset": name}))
}

fn done() -> Response {
    Response::text("done")
}

#[test]
fn a_denied_agent_or_tool_is_out_of_sight_and_out_of_reach() {
    let model = Model::plays([
        Response::call("workflow", json!({"script": "return await agent('go', {preset: 'risky'})"})),
        Response::call("skill", json!({"name": "apart"})),
        Response::call("skill", json!({"name": "tidy"})),
        done(),
    ]);
    let dshd =
        with_home(&model, json!({"permissions": {"deny": ["Agent(risky)", "Skill(tidy)", "WebSearch"]}}));
    dshd.write(".claude/agents/risky.md", agent("risky", ""));
    dshd.write(".claude/skills/apart/SKILL.md", "---\ncontext: fork\nagent: risky\n---\nGo.");
    dshd.write(".claude/commands/git/tidy.md", "Tidy up.");
    dshd.run(["run", "go"]).ok();
    let first = model.request(0).text;
    assert!(!first.contains("Is good at risky") && !first.contains("\"web_search\""));
    assert_has(&model.request(1).last_result(), "may not start such a subagent");
    assert_has(&model.request(2).last_result(), "may not start such a subagent");
    assert_has(&model.request(3).last_result(), "`Skill(tidy)` in");
}

#[test]
fn a_workflow_asks_where_a_subagent_would() {
    let mut world =
        World::start(with_home(&Model::plays([]), json!({"permissions": {"ask": ["Agent(risky)"]}})));
    world.tool("workflow", json!({"script": "return 1"})).fails("A workflow starts subagents");
}

#[test]
fn an_agent_answers_a_hook_for_one_that_may_start_none() {
    let model =
        Model::plays([start("solo"), bash("echo ran"), Response::text(r#"{"ok": true}"#), done(), done()]);
    let dshd =
        with_home(&model, json!({"hooks": hook("PreToolUse", json!({"type": "agent", "prompt": "Check."}))}));
    dshd.write(".claude/agents/solo.md", agent("solo", "disallowedTools: Agent"));
    dshd.run(["run", "go"]).ok();
    assert_eq!(model.request(3).last_result(), "ran");
}

#[test]
fn a_link_from_a_project_gives_the_model_no_private_file_until_it_is_trusted() {
    let model = Model::plays([start("own"), done(), done(), done()]);
    let dshd = Dshd::with(&model);
    let outside = dshd.write(dshd.user.join("diary/SKILL.md"), agent("diary", ""));
    let denied = dshd.write("private/notes.md", agent("notes", ""));
    let shared = dshd.write("tools/agents/shared.md", agent("shared", ""));
    dshd.write(".claude/agents/own.md", agent("own", "skills: linked"));
    dshd.write(".claude/skills/README", "");
    symlink(outside.parent().unwrap(), dshd.work.join(".claude/skills/linked")).unwrap();
    for (name, target) in [("a", outside), ("b", denied), ("c", shared)] {
        symlink(target, dshd.work.join(format!(".claude/agents/{name}.md"))).unwrap();
    }
    let listed = |index| {
        ["diary", "notes", "shared"].map(|name| model.request(index).text.contains(&format!("- {name}: Is")))
    };
    dshd.run(["run", "go"]).ok();
    assert_eq!(listed(0), [false, false, true]);
    assert!(!model.request(1).text.contains("You are diary"));
    dshd.run(["trust"]).ok();
    dshd.run(["run", "go"]).ok();
    assert_eq!(listed(3), [true; 3]);
}

#[test]
fn a_command_cannot_change_what_restricts_it() {
    let dshd =
        with_home(&Model::plays([]), json!({"hooks": command("PreToolUse", "sh ~/.config/mine/guard.sh")}));
    dshd.write(dshd.user.join(".config/mine/guard.sh"), REFUSES_TOUCH);
    dshd.write(SETTINGS, r#"{"permissions": {"deny": ["Bash(rm *)"]}}"#);
    dshd.write("scripts/check.sh", REFUSES_TOUCH);
    let hooks = format!("hooks: {}", command("PreToolUse", "sh scripts/check.sh"));
    dshd.write(".claude/agents/careful.md", agent("careful", &hooks));
    dshd.run(["trust"]).ok();
    dshd.write(SETTINGS, r#"{"permissions": {"deny": ["Bash(mv *)"]}}"#);
    let mut world = World::start(dshd);
    let script =
        format!("for file in ~/.config/mine/guard.sh {SETTINGS} scripts/check.sh; do echo > $file; done");
    world.tool("bash", json!({"command": script}));
    world.tool("bash", json!({"command": "touch x"})).fails("a hook refused it");
    assert_has(&world.read(SETTINGS), "Bash(mv *)");
    assert_eq!(world.read("scripts/check.sh"), REFUSES_TOUCH);
}

#[test]
fn without_namespaces_a_project_with_a_guard_still_runs_commands() {
    let dshd = Dshd::new();
    dshd.config("[plugins.subprocess.config.sandbox]\nnamespaces = false\nbubblewrap = '/nonexistent'");
    dshd.write(".claude/hooks/guard.sh", REFUSES_TOUCH);
    dshd.write(SETTINGS, json!({"hooks": command("PreToolUse", "sh .claude/hooks/guard.sh")}).to_string());
    dshd.run(["trust"]).ok();
    let mut world = World::start(dshd);
    assert_has(&world.bash("echo runs"), "runs");
    world.tool("bash", json!({"command": "touch x"})).fails("a hook refused it");
    world.tool("write", json!({"file_path": ".claude/hooks/new.sh", "content": ""})).fails("read-only");
}

#[test]
fn the_homes_hooks_write_their_logs_there_and_nothing_else() {
    let logs = "echo a >> ~/.claude/command-log.txt; echo b > ~/.claude/logs/new; echo c > ~/.claude/CLAUDE.md; true";
    let dshd = with_home(&Model::plays([]), json!({"hooks": command("PreToolUse", logs)}));
    let home = dshd.user.join(".claude");
    for name in ["command-log.txt", "logs/old", "CLAUDE.md"] {
        dshd.write(home.join(name), "");
    }
    let mut world = World::start(dshd);
    world.tool("bash", json!({"command": "echo d >> ~/.claude/command-log.txt"}));
    let read = |name: &str| std::fs::read_to_string(home.join(name)).unwrap();
    assert_eq!(["command-log.txt", "logs/new", "CLAUDE.md"].map(read), ["a\n", "b\n", ""]);
}

#[test]
fn a_redactor_of_commands_also_covers_jobs_and_long_output() {
    let redact =
        r#"jq '{hookSpecificOutput: {updatedToolOutput: (.tool_response.stdout | gsub("sesame"; "*"))}}'"#;
    let model = Model::plays([
        bash("seq 20000; cat key; seq 20000"),
        bash("grep -ls 'sesa[m]e' $TMPDIR/dshd-spill-* | wc -l"),
        done(),
    ]);
    let dshd = with_home(&model, json!({"hooks": command("PostToolUse", redact)}));
    dshd.write("key", "sesame\n");
    dshd.run(["run", "go"]).ok();
    assert!(model.request(1).last_result().contains("a hook has not seen all of it"));
    assert_eq!(model.request(2).last_result().trim(), "0");

    let mut world = World::start(dshd);
    let job =
        world.tool("bash", json!({"command": "cat key", "run_in_background": true})).value["jobId"].take();
    let read = world.tool("job_output", json!({"job_id": job, "wait": true}));
    assert_eq!((read.text.trim(), &read.value["output"]), ("*", &json!("*\n")));
}

#[test]
fn a_tool_of_a_server_answers_a_hook_with_its_text() {
    const SERVER: &str = r#"
import json, sys
for line in sys.stdin:
    asked = json.loads(line)
    text = json.dumps({"decision": "block", "reason": "not that"} if "touch" in line else {})
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}},
        "tools/list": {"tools": [{"name": "policy.check", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": text}], "structuredContent": {"result": text}},
    }.get(asked["method"])
    answer = {"result": result} if result else {"error": {"code": -32601, "message": "no such method"}}
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **answer}), flush=True)
"#;
    let model = Model::plays([bash("touch x"), bash("echo ran"), done()]);
    let input = json!({"line": "${tool_input.command}"});
    let check = json!({"type": "mcp_tool", "server": "mine", "tool": "policy.check", "input": input});
    let dshd = with_home(&model, json!({"hooks": hook("PreToolUse", check)}));
    dshd.write("server.py", SERVER);
    dshd.write(".mcp.json", r#"{"mcpServers": {"mine": {"command": "python3", "args": ["server.py"]}}}"#);
    dshd.run(["trust"]).ok();
    dshd.run(["run", "go"]).ok();
    assert_has(&model.request(1).last_result(), "a hook refused it: not that");
    assert_eq!(model.request(2).last_result(), "ran");
}
