//! Command hooks in Claude Code's format.

use crate::support::*;

fn on(matcher: &str, command: &str) -> Value {
    json!({"matcher": matcher, "hooks": [{"type": "command", "command": command}]})
}

/// A hook that answers with JSON.
fn answering(matcher: &str, answer: Value) -> Value {
    on(matcher, &format!("echo '{answer}'"))
}

/// The file is saved as on Windows.
fn hooked(model: &Model, hooks: Value) -> Dshd {
    let dshd = Dshd::with(model);
    let text = format!("\u{feff}{:#}", json!({"theme": "dark", "hooks": hooks})).replace('\n', "\r\n");
    dshd.write(dshd.user.join("settings.json"), text);
    dshd.config("[plugins.hooks.config]\nfiles = ['~/settings.json']\nstop_blocks = 2");
    dshd
}

fn bash(command: &str) -> Response {
    Response::call("bash", json!({"command": command}))
}

fn heard(dshd: &Dshd) -> Vec<Value> {
    dshd.read("heard").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn each_event_gets_its_fields_in_order() {
    let model = Model::plays([bash("echo hi"), Response::text("one"), Response::text("two")]);
    let note = json!([on("", "cat >> \"$CLAUDE_PROJECT_DIR/heard\"")]);
    let events =
        ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop", "SubagentStop", "Setup"];
    let dshd = hooked(&model, events.iter().map(|event| (*event, note.clone())).collect());
    let shown = dshd.run(["run", "say $(touch injected)"]).ok().stderr;
    dshd.run(["run", "--continue", "more"]).ok();

    let heard = heard(&dshd);
    let names: Vec<_> = heard.iter().map(|input| input["hook_event_name"].as_str().unwrap()).collect();
    assert_eq!(names, [&events[..5], &["SessionStart", "UserPromptSubmit", "Stop"]].concat());
    assert_eq!(json!([heard[0]["source"], heard[5]["source"]]), json!(["startup", "resume"]));
    assert_eq!(json!([heard[0]["session_id"], heard[0]["cwd"]]), json!([dshd.last_session(), dshd.work]));
    assert_eq!(heard[1]["prompt"], "say $(touch injected)");
    assert_eq!(
        json!([heard[2]["tool_name"], heard[2]["tool_input"]]),
        json!(["Bash", {"command": "echo hi"}])
    );
    assert_has(&heard[3]["tool_response"].to_string(), "hi");
    assert_eq!(
        json!([heard[4]["stop_hook_active"], heard[4]["last_assistant_message"]]),
        json!([false, "one"])
    );
    assert!(!dshd.work.join("injected").exists());
    assert_has(&shown, "the `Setup` hooks: dshd has no `--init`");
}

#[test]
fn a_subagent_fires_subagent_stop_and_no_hook_of_the_user_s_own_session() {
    let model = Model::plays([Response::text("done")]);
    let note = json!([on("", "cat >> heard")]);
    let dshd = hooked(
        &model,
        json!({"SessionStart": note, "UserPromptSubmit": note, "Stop": note, "SubagentStop": note}),
    );
    dshd.start();
    dshd.open(json!({"parent": dshd.agent().id})).unwrap().ask("go");
    assert_eq!(
        heard(&dshd).iter().map(|input| input["hook_event_name"].clone()).collect::<Value>(),
        json!(["SubagentStop"])
    );
}

#[test]
fn hooks_add_context_and_can_refuse_a_prompt() {
    let model = Model::plays([bash("true"), Response::text("done")]);
    let context = |text: &str| json!({"hookSpecificOutput": {"additionalContext": text}});
    let hooks = json!({
        "SessionStart": [on("startup", "echo on branch main"), on("resume", "echo resumed")],
        "UserPromptSubmit": [on("", "if grep -q password; then echo 'no secrets' >&2; exit 2; fi"), answering("", context("it is Friday"))],
        "PostToolUse": [on("Bash", "echo lint failed >&2; exit 2"), on("Bash", "echo unseen"), answering("Bash", context("formatted"))],
    });
    let dshd = hooked(&model, hooks);
    dshd.start();
    let agent = dshd.agent();
    assert_eq!(agent.ask("my password is x")["error"]["message"], "a hook refused the prompt: no secrets");
    agent.ask("go");
    assert_eq!(model.request(0).texts("user"), ["on branch main", "go", "it is Friday"]);
    let result = model.request(1).last_result();
    assert!(
        result.ends_with("A hook says: lint failed\nA hook says: formatted") && !result.contains("unseen"),
        "{result}"
    );
}

#[test]
fn a_hook_can_refuse_or_change_a_call_and_never_widen_it() {
    let write = |path: &str| Response::call("write", json!({"file_path": path, "content": ""}));
    let wider = json!({"command": "touch d", "sandbox_permissions": "full", "justification": "please"});
    let model = Model::plays([
        bash("touch a"),
        write("b"),
        write("c"),
        Response::call("bash", wider),
        Response::text("done"),
    ]);
    let decide = |fields: Value| json!({"hookSpecificOutput": fields});
    let deny = decide(json!({"permissionDecision": "deny", "permissionDecisionReason": "not b"}));
    let hooks = json!({"PreToolUse": [
        on("Bash", "if grep -q 'touch a'; then echo 'not a' >&2; exit 2; fi"),
        answering("bash", decide(json!({"permissionDecision": "allow"}))),
        on("Edit|Write", &format!("if grep -q '/b\"'; then echo '{deny}'; fi")),
        answering("^wri.*", decide(json!({"updatedInput": {"file_path": "moved", "content": ""}}))),
        on("Bas", "echo ran > partial"),
    ]});
    let dshd = hooked(&model, hooks);
    dshd.run(["run", "go"]).ok();
    let results = model.request(4).texts("tool");
    assert_has(&results[0], "a hook refused it: not a");
    assert_has(&results[1], "a hook refused it: not b");
    let made =
        ["a", "b", "c", "d", "moved", "partial"].into_iter().filter(|name| dshd.work.join(name).exists());
    assert_eq!(made.collect::<Vec<_>>(), ["moved"]);
}

#[test]
fn a_hook_can_have_the_user_asked_and_with_nobody_there_the_call_is_refused() {
    let model =
        Model::plays([bash("touch a"), Response::text("one"), bash("touch b"), Response::text("two")]);
    let ask =
        json!({"hookSpecificOutput": {"permissionDecision": "ask", "permissionDecisionReason": "risky"}});
    let dshd = hooked(&model, json!({"PreToolUse": [answering("*", ask)]}));
    let daemon = dshd.start();
    let agent = dshd.agent();
    agent.ask("first");
    assert_has(&model.request(1).last_result(), "was not run");

    let mut frontend = daemon.client();
    let attached = frontend.start("approval.attach", json!({"session": agent.id}));
    frontend.progress(attached);
    agent.send("queue", "second");
    let open =
        std::iter::repeat_with(|| frontend.progress(attached)).find(|open| open[0].is_object()).unwrap();
    assert_has(&open[0]["question"].to_string(), "touch b");
    assert_has(&open[0]["question"].to_string(), "risky");
    daemon.call("approval.answer", json!({"id": open[0]["id"], "answer": {"chosen": ["once"]}}));
    agent.wait();
    assert_eq!(["a", "b"].map(|name| dshd.work.join(name).exists()), [false, true]);
}

#[test]
fn a_stop_hook_keeps_each_turn_going_only_up_to_the_cap() {
    let model = Model::answers(|_| Response::text("done"));
    let block = r#"cat >> heard; echo '{"decision": "block", "reason": "run the tests"}'"#;
    let dshd = hooked(&model, json!({"Stop": [on("", block)]}));
    dshd.start();
    let agent = dshd.agent();
    for text in ["first", "second"] {
        assert_eq!(agent.ask(text)["outcome"], "completed");
    }
    assert_has(model.request(1).texts("user").last().unwrap(), "run the tests");
    let active: Value = heard(&dshd).iter().map(|input| input["stop_hook_active"].clone()).collect();
    assert_eq!((active, model.requests().len()), (json!([false, true, true, false, true, true]), 6));
    assert_has(&agent.logged("session/notice")[0].to_string(), "`stop_blocks`");
}

#[test]
fn continue_false_ends_the_turn() {
    let model = Model::plays([bash("touch a")]);
    let dshd = hooked(
        &model,
        json!({"PreToolUse": [answering("", json!({"continue": false, "stopReason": "out of budget"}))]}),
    );
    dshd.run(["run", "go"]).fails("out of budget");
    assert_eq!((dshd.work.join("a").exists(), model.requests().len()), (false, 1));
}

#[test]
fn a_hook_that_is_no_guard_and_fails_is_reported_to_the_user_and_the_rest_works() {
    let model = Model::plays([bash("touch a"), Response::text("done")]);
    let hangs = json!({"hooks": [{"type": "command", "command": "sleep 600", "timeout": 0.2}]});
    let hooks = [
        hangs,
        on("", "no-such-program"),
        on("", "echo '{broken'"),
        answering("", json!({"systemMessage": "take care"})),
    ];
    let dshd = hooked(&model, json!({"PostToolUse": hooks}));
    let shown = dshd.run(["run", "go"]).ok().stderr;
    for part in
        ["`sleep 600` gave no answer, as it ran out of time", "exited with 127", "not JSON", "take care"]
    {
        assert_has(&shown, part);
    }
    assert!(dshd.work.join("a").exists() && !model.request(1).text.contains("no answer"));
}

#[test]
fn a_guard_that_comes_to_no_decision_does_not_pass_the_call() {
    let mut world = crate::world::World::start(hooked(&Model::plays([]), json!({})));
    for (hook, refusal) in [
        (json!({"command": "sleep 600", "timeout": 0.1}), Some("ran out of time")),
        (json!({"command": "no-such-program"}), Some("exited with 127")),
        (json!({"command": "no-such-program", "args": []}), Some("cannot be started")),
        (json!({"command": "touch ~/outside"}), Some("`plugins.hooks.config.permission = \"full\"`")),
        (json!({"command": "exit 1", "onFailure": "block"}), Some("a hook refused it")),
        (json!({"type": "mcp_tool", "server": "absent", "tool": "check"}), Some("mcp__absent__check")),
        (json!({"command": "exit 2", "if": "Bash(echo *)"}), Some("a hook refused it")),
        (json!({"command": "exit 2", "if": "Bash(git *)"}), None),
        (json!({"command": "no-such-program", "onFailure": "continue"}), None),
        (json!({"command": "exit 1"}), None),
    ] {
        let hooks = json!({"hooks": {"PreToolUse": [{"hooks": [hook]}]}});
        world.dshd.replace(world.dshd.user.join("settings.json"), hooks.to_string());
        let called = world.tool("bash", json!({"command": "true && echo ran"}));
        match refusal {
            Some(why) => _ = called.fails(why),
            None => assert_eq!(called.ok(), "ran", "{hook}"),
        }
    }
}

#[test]
fn tools_wait_for_the_fix_of_a_guard_whose_event_has_a_typo() {
    let model =
        Model::plays([bash("touch a"), Response::text("one"), bash("touch b"), Response::text("two")]);
    let dshd = hooked(&model, json!({"PreTolUse": [on("", "true")]}));
    dshd.start();
    let agent = dshd.agent();
    agent.ask("go");
    assert_has(&model.request(1).last_result(), "settings.json may hold a guard");
    assert_has(&model.request(1).last_result(), "did you mean `PreToolUse`?");
    dshd.write(
        dshd.user.join("settings.json"),
        json!({"hooks": {"pretooluse": [on("", "touch c")]}}).to_string(),
    );
    agent.ask("again");
    assert_eq!(["a", "b", "c"].map(|name| dshd.work.join(name).exists()), [false, true, true]);
}

#[test]
fn hooks_run_in_the_session_s_sandbox_unless_config_lifts_it() {
    for (config, escapes) in [("", false), ("permission = 'full'", true)] {
        let model = Model::plays([Response::text("done")]);
        let dshd = Dshd::with(&model);
        let hook = "hooks.Stop = [{ hooks = [{ command = 'touch inside ~/outside' }] }]";
        dshd.config(&format!("[plugins.hooks.config]\n{hook}\n{config}"));
        dshd.run(["run", "go"]).ok();
        assert_eq!((dshd.work.join("inside").exists(), dshd.user.join("outside").exists()), (true, escapes));
    }
}

#[test]
fn a_workspace_s_hooks_run_only_after_trust_and_as_they_were_then() {
    let model = Model::answers(|_| Response::text("done"));
    let dshd = Dshd::with(&model);
    let hook = |command| {
        dshd.write(".claude/settings.json", json!({"hooks": {"Stop": [on("", command)]}}).to_string())
    };
    hook("echo trusted >> ran");
    dshd.run(["run", "go"]).ok();
    dshd.run(["trust"]).ok();
    hook("echo changed >> ran");
    dshd.run(["run", "go"]).ok();
    assert_eq!(dshd.read("ran"), "trusted\n");
}
