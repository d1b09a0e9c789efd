//! The hooks of the home and of a project.

use super::*;
use crate::world::World;

fn on(matcher: &str, hook: Value) -> Value {
    json!([{"matcher": matcher, "hooks": [hook]}])
}

fn run(command: &str) -> Value {
    on("", json!({"type": "command", "command": command}))
}

fn at_home(dshd: &Dshd, hooks: Value) {
    dshd.write(dshd.user.join(".claude/settings.json"), json!({"hooks": hooks}).to_string());
}

fn with_home(model: &Model, hooks: Value) -> Dshd {
    let dshd = Dshd::with(model);
    at_home(&dshd, hooks);
    dshd.config(FOLLOW_HOME);
    dshd
}

fn trust(dshd: &Dshd, hooks: Value) {
    dshd.write(".claude/settings.json", json!({"hooks": hooks}).to_string());
    dshd.run(["trust"]).ok();
}

fn heard(dshd: &Dshd) -> Vec<Value> {
    let text = std::fs::read_to_string(dshd.work.join("heard")).unwrap_or_default();
    text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

/// Each event's name, with one of these fields if it has any.
fn events(dshd: &Dshd, fields: &[&str]) -> Vec<String> {
    let line = |input: &Value| {
        let words = ["hook_event_name"].iter().chain(fields).filter_map(|field| input[field].as_str());
        words.collect::<Vec<_>>().join(" ")
    };
    heard(dshd).iter().map(line).collect()
}

fn noting(events: &str) -> Value {
    events.split(' ').map(|event| (event, run("cat >> heard"))).collect()
}

#[test]
fn a_subagent_runs_each_hook_once_and_a_session_s_end_is_heard() {
    let task = Response::call("subagent", json!({"description": "look", "prompt": "look"}));
    let model = Model::plays([task, bash("exit 3"), Response::text("seen"), Response::text("done")]);
    let hooks = noting(
        "SessionStart PreToolUse PostToolUse PostToolUseFailure SubagentStart SubagentStop Stop SessionEnd",
    );
    let dshd = with_home(&model, hooks.clone());
    dshd.write(".dshd/config.toml", "[plugins.own]\nuse = 'hooks'\nconfig.hooks.PreToolUse = [{ hooks = [{ command = 'echo >> own' }] }]\n\
        [plugins.workspace-hooks.config]\npermission = 'workspace-write'");
    trust(&dshd, hooks);
    dshd.run(["run", "go"]).ok();
    let expected = [
        "SessionStart",
        "PreToolUse Agent",
        "SubagentStart general-purpose",
        "PreToolUse Bash general-purpose",
        "PostToolUseFailure Bash general-purpose Exit code 3\n",
        "SubagentStop general-purpose",
        "PostToolUse Agent",
        "Stop",
        "SessionEnd",
    ];
    assert_eq!(events(&dshd, &["tool_name", "agent_type", "error"]), expected);
    assert!(heard(&dshd).iter().all(|input| input["session_id"] == heard(&dshd)[0]["session_id"]));
    assert_eq!(dshd.read("own"), "\n\n");
}

#[test]
fn a_project_s_guard_works_from_a_subdirectory_and_the_agent_cannot_change_it() {
    let dshd = Dshd::new();
    dshd.write(".git/HEAD", "ref: refs/heads/main\n");
    dshd.write("app/a", "");
    dshd.write(
        ".claude/hooks/guard.sh",
        "i=$(cat); echo \"$CLAUDE_PROJECT_DIR $1\" >&2; case $i in *'/app/locked/a\"'*) exit 2;; esac",
    );
    let guard = json!({"command": "sh", "args": [".claude/hooks/guard.sh", "$(touch injected)"]});
    let logs = json!({"command": "echo ran > .claude/hooks/log"});
    trust(&dshd, json!({"PreToolUse": on("Write", guard), "PostToolUse": on("Glob", logs)}));
    assert_has(&parts(&dshd).join("\n"), "honoured the PreToolUse hook `sh .claude/hooks/guard.sh");
    let mut world = World::start(dshd);
    world.tool("bash", json!({"command": "echo > .claude/hooks/guard.sh; mv .claude other; true"})).ok();
    world.tool("glob", json!({"pattern": "a"})).ok();
    assert_eq!(world.read(".claude/hooks/log"), "ran\n");

    let work = world.dshd.work.clone();
    world.session = world.dshd.open(json!({"cwd": work.join("app")})).unwrap().id;
    let refusal = format!("a hook refused it: {} $(touch injected)", work.display());
    world.tool("write", json!({"file_path": "./x/../locked/a", "content": ""})).fails(&refusal);
    world
        .tool("apply_patch", json!({"input": "*** Begin Patch\n*** Add File: locked/a\n+x\n*** End Patch"}))
        .fails(&refusal);
}

#[test]
fn redactors_add_up_and_one_that_fails_withholds_the_result() {
    let redact = |word: &str| {
        let filter = format!(
            r#"{{hookSpecificOutput: {{updatedToolOutput: (.tool_response | walk(if type == "string" then gsub("{word}"; "*") else . end))}}}}"#
        );
        json!({"command": format!("[ ! -e fail ] && jq '{filter}'")})
    };
    let hooks =
        json!({"PostToolUse": [{"matcher": "Bash|Read", "hooks": [redact("apple"), redact("pear")]}]});
    let mut world = World::start(with_home(&Model::plays([]), hooks));
    world.write("a", "apple pear plum\n");
    assert_eq!(world.bash("cat a; exit 4"), "* * plum\n[exit code 4]");
    let read = world.tool("read", json!({"file_path": "a"}));
    assert_eq!((&*read.text, &read.value), ("* * plum", &json!("* * plum")));
    world.write("fail", "");
    let read = world.tool("read", json!({"file_path": "a"}));
    assert!(
        read.text.contains("withheld") && !read.text.contains("apple") && read.value.is_null(),
        "{}",
        read.text
    );
}

#[test]
fn allow_lets_a_call_out_of_the_sandbox_only_from_outside_it_and_lifts_no_rule() {
    let answer =
        |fields: Value| json!({"command": format!("echo '{}'", json!({"hookSpecificOutput": fields}))});
    let request = |behavior: &str, rule: &str| {
        let mut hook = answer(json!({"decision": {"behavior": behavior, "message": "not that"}}));
        hook["if"] = rule.into();
        hook
    };
    let mut before = answer(json!({"permissionDecision": "allow"}));
    before["if"] = "Bash(echo *)".into();
    let hooks = json!({
        "PreToolUse": on("Bash", before),
        "PermissionRequest": [{"hooks": [request("allow", "Bash(printf *)"), request("deny", "Bash(date *)")]}],
    });
    let wider =
        |command: &str| json!({"command": command, "sandbox_permissions": "full", "justification": "please"});
    for is_lifted in [false, true] {
        let dshd = with_home(&Model::plays([]), hooks.clone());
        let lift = if is_lifted { "hooks_permission = 'full'" } else { "" };
        dshd.config(&format!("{FOLLOW_HOME}{lift}\n[plugins.rules.config]\nask = [{{ tool = 'bash', arguments.command = '* asked' }}]"));
        let mut world = World::start(dshd);
        for command in ["echo out", "printf out"] {
            assert_eq!(world.tool("bash", wider(command)).text == "out", is_lifted, "{command}");
        }
        world.tool("bash", wider("echo asked")).fails("nobody is there");
        world.tool("bash", wider("true")).fails("nobody is there");
        world.tool("bash", wider("date -u")).fails("a hook refused it: not that");
    }
}

#[test]
fn the_start_of_a_session_sets_variables_and_is_not_repeated_by_an_edit() {
    let model =
        Model::plays([bash("echo $MODE"), Response::text("one"), bash("echo $MODE"), Response::text("two")]);
    let start = run(r#"cat >> heard; echo "export MODE='a b'" >> "$CLAUDE_ENV_FILE""#);
    let dshd = with_home(&model, json!({"SessionStart": start}));
    dshd.start();
    let agent = dshd.agent();
    agent.ask("first");
    at_home(
        &dshd,
        json!({"SessionStart": start, "Stop": run("cp \"$(jq -r .transcript_path)\" transcript")}),
    );
    agent.ask("second");
    assert_eq!(model.request(3).texts("tool"), ["a b", "a b"]);
    assert_eq!(events(&dshd, &["source"]), ["SessionStart startup"]);
    let lines: Vec<Value> =
        dshd.read("transcript").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines[1]["message"]["content"][0]["name"], "Bash");
    assert_eq!(lines.last().unwrap()["message"]["content"], json!([{"type": "text", "text": "two"}]));
}

#[test]
fn hooks_hear_of_a_compaction_and_can_refuse_it() {
    let model =
        Model::plays([Response::text(&"long ".repeat(200)), Response::text("short"), Response::text("done")]);
    let hooks = json!({
        "PreCompact": run("! grep -q never || { echo 'keep it all' >&2; exit 2; }"),
        "PostCompact": run("cat >> heard"),
        "SessionStart": on("compact", json!({"command": "echo use tabs"})),
    });
    let dshd = with_home(&model, hooks);
    dshd.start();
    let agent = dshd.agent();
    agent.ask("first");
    assert_has(
        &agent.try_call("commands.run", json!({"line": "/compact never"})).unwrap_err().message,
        "keep it all",
    );
    agent.call("commands.run", json!({"line": "/compact"}));
    agent.ask("second");
    assert_eq!(events(&dshd, &["trigger", "compact_summary"]), ["PostCompact manual short"]);
    assert_eq!(model.request(2).texts("user")[1..], ["use tabs", "second"]);
}

#[test]
fn hooks_hear_of_a_question_a_cancel_a_failure_and_an_idle_session() {
    let wider = json!({"command": "true", "sandbox_permissions": "full", "justification": "please"});
    let model = Model::plays([Response::call("bash", wider), Response::error(401, "bad key")]);
    let dshd = Dshd::with(&model);
    let file = dshd.write(
        "hooks.json",
        json!({"hooks": noting("Notification Interrupt StopFailure SessionEnd")}).to_string(),
    );
    dshd.config(&format!("[plugins.hooks.config]\nfiles = [{file:?}]\nquestion_ms = 0\nidle_ms = 0"));
    let daemon = dshd.start();
    let agent = dshd.agent();
    let mut frontend = daemon.client();
    let attached = frontend.start("approval.attach", json!({"session": agent.id}));
    frontend.progress(attached);
    let hear = |event: &str| {
        until(event, || events(&dshd, &["notification_type", "error"]).iter().any(|it| it == event))
    };
    agent.send("queue", "first");
    hear("Notification permission_prompt");
    agent.call("agents.cancel", json!({}));
    hear("Interrupt");
    hear("Notification idle_prompt");
    agent.ask("second");
    hear("StopFailure authentication_failed");
    dshd.run(["stop"]).ok();
    hear("SessionEnd");
}

#[test]
fn a_mounted_hook_has_its_variables_and_wakes_the_agent_from_the_background() {
    let model = Model::plays([Response::text("one"), Response::text("two")]);
    let dshd = Dshd::with(&model);
    let hook = json!({"command": "\"${ROOT}\"/check.sh", "asyncRewake": true, "once": true, "rewakeMessage": "Review:"});
    let script = dshd.write(
        "a b/check.sh",
        "#!/bin/sh\nuntil [ -e go ]; do sleep 0.02; done; echo 'a test fails' >&2; exit 2",
    );
    std::fs::set_permissions(script, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let config = json!({"hooks": {"Stop": on("", hook)}, "variables": {"ROOT": dshd.work.join("a b")}});
    dshd.start();
    let agent =
        dshd.open(json!({"settings": {"plugins": {"mine": {"use": "hooks", "config": config}}}})).unwrap();
    assert_eq!(agent.ask("go")["reply"], "one");
    dshd.write("go", "");
    assert_eq!(model.request(1).texts("user").last().unwrap(), "Review: a test fails");
}

#[test]
fn a_server_a_model_and_an_agent_can_each_answer_a_hook() {
    let server =
        Model::answers(|_| Response::json(200, json!({"decision": "block", "reason": "from the server"})));
    let judged =
        |reason: &str| Response::text(&format!("```json\n{}\n```", json!({"ok": false, "reason": reason})));
    let model = Model::plays([judged("from the model"), bash("echo looked"), judged("from the agent")]);
    let url = format!("{}/hook", server.origin());
    let http =
        json!({"type": "http", "url": url, "headers": {"X-Key": "$MINE-$OTHER"}, "allowedEnvVars": ["MINE"]});
    let hooks = json!({"PreToolUse": [
        {"matcher": "Glob", "hooks": [http]},
        {"matcher": "Grep", "hooks": [{"type": "prompt", "prompt": "Is it safe? $ARGUMENTS", "continueOnBlock": true}]},
        {"matcher": "Bash", "hooks": [{"type": "agent", "prompt": "Check it."}]},
    ]});
    let mut world = World::start(with_home(&model, hooks).env("MINE", "a").env("OTHER", "b"));
    world.tool("glob", json!({"pattern": "x"})).fails("from the server");
    assert_eq!(server.request(0).headers["x-key"], "a-");
    world.tool("grep", json!({"pattern": "needle"})).fails("from the model");
    assert_has(&model.request(0).text, "needle");
    world.tool("bash", json!({"command": "true"})).fails("from the agent");
    assert_eq!(model.request(2).last_result(), "looked");
}

#[test]
fn a_project_cannot_turn_off_the_home_s_hooks_and_each_hook_is_named() {
    let model = Model::plays([]);
    let dshd = with_home(&model, json!({"UserPromptSubmit": run("no-such-guard"), "Setup": run("true")}));
    let settings = json!({"disableAllHooks": true, "hooks": {"Stop": run("mine")}});
    dshd.write(".claude/settings.json", settings.to_string());
    assert_has(&parts(&dshd).join("\n"), "left-out the Stop hook `mine`: it is not trusted");
    dshd.run(["trust"]).ok();
    for part in [
        "honoured the UserPromptSubmit hook `no-such-guard`",
        "left-out the `Setup` hooks: dshd has no",
        "left-out the Stop hook `mine`: `disableAllHooks` is set",
        "changed the setting `disableAllHooks`",
    ] {
        assert_has(&parts(&dshd).join("\n"), part);
    }
    dshd.run(["run", "go"]).fails("the prompt is not sent").fails("exited with 127");
    assert!(model.requests().is_empty());
}
