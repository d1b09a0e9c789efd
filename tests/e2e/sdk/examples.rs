//! Each file of `plugins/examples`, doing what its first line says.

use super::*;

/// With these examples dropped into the plugins folder.
fn with(model: &Model, names: &[&str]) -> Dshd {
    let dshd = Dshd::with(model);
    for name in names {
        dshd.write(dshd.home.join("plugins").join(name), std::fs::read(example(name)).unwrap());
    }
    dshd
}

/// What the model is told of one call.
fn result_of(names: &[&str], tool: &str, arguments: Value) -> (Dshd, String) {
    let model = Model::plays([Response::call(tool, arguments), Response::text("done")]);
    let dshd = with(&model, names);
    dshd.run(["run", "go"]).ok();
    (dshd, model.request(1).last_result())
}

#[test]
fn every_example_is_named_by_a_test_and_the_tools_are_short() {
    for file in std::fs::read_dir(example("")).unwrap() {
        let name = file.unwrap().file_name().into_string().unwrap();
        let is_in_page = include_str!("../../browser/settings.test.mjs").contains(&name);
        let quoted = format!("\"{}", name.split('.').next().unwrap());
        assert!(is_in_page || include_str!("examples.rs").contains(&quoted), "no test names {name}");
    }
    let lines = |name| std::fs::read_to_string(example(name)).unwrap().lines().count();
    assert!(
        lines("count-words.ts") <= 15 && lines("count-lines.rs") <= 30 && lines("greeter/greeter.py") < 40
    );
}

#[test]
fn a_tool_and_a_command_in_python_are_called() {
    let (dshd, told) = result_of(&["hello.py"], "greet", json!({"name": "Ada", "loudly": true}));
    assert_eq!(told, "HELLO, ADA!");
    dshd.start();
    assert_eq!(dshd.run(["run", "/hello 世界"]).ok().stdout, "Hello, 世界!\n");
}

#[test]
fn a_guard_in_python_protects_files() {
    let write = |path| json!({"file_path": path, "content": "a"});
    let (dshd, told) = result_of(&["protect-files.py"], "write", write("Cargo.lock"));
    assert_has(&told, "Cargo.lock is generated");
    assert!(!dshd.work.join("Cargo.lock").exists());
    assert_eq!(result_of(&["protect-files.py"], "write", write("a.txt")).0.read("a.txt"), "a");
}

#[test]
fn a_tool_in_typescript_is_called_by_the_model() {
    assert_eq!(result_of(&["count-words.ts"], "count_words", json!({"text": "a b  c"})).1, "3");
}

#[test]
fn a_tool_and_a_listener_in_rust_take_part_in_a_turn() {
    let model =
        Model::plays([Response::call("count_lines", json!({"text": "a\nb"})), Response::text("done")]);
    let dshd = Dshd::with(&model);
    dshd.config(&entry("lines", &compiled("count-lines"), ""));
    dshd.run(["run", "go"]).ok();
    assert_eq!(model.request(1).last_result(), "2");
    assert_eq!(logged(&dshd, "the model calls count_lines")["plugin"], "lines");
}

#[test]
fn the_stateful_plugin_in_rust_shares_its_state_between_a_tool_and_a_service() {
    let dshd = Dshd::new();
    dshd.config(&entry("mine", &compiled("notes"), "limit = 1"));
    let daemon = dshd.start();
    assert_eq!(execute(&daemon, "note", json!({"text": "a"}))["value"], 1);
    assert_has(text_of(&execute(&daemon, "note", json!({"text": "b"}))), "raise `limit`");
    assert_eq!(daemon.call("notes.list", json!({})), json!(["a"]));
}

#[test]
fn the_gate_refuses_a_tool() {
    let (dshd, result) = result_of(&["permission-gate.ts"], "bash", json!({"command": "touch made"}));
    assert_has(&result, "bash is switched off");
    assert!(!dshd.work.join("made").exists());
}

#[test]
fn the_redactor_keeps_a_key_from_the_model_and_the_log() {
    let (dshd, result) =
        result_of(&["redactor.ts"], "bash", json!({"command": "echo sk-0123456789{a,b}bcdefgh"}));
    assert_has(&result, "[redacted] [redacted]");
    assert!(!json!(dshd.events(&dshd.last_session())).to_string().contains("0123456789a"));
}

#[test]
fn the_section_and_the_rewriter_change_what_the_model_reads() {
    let model = Model::plays([Response::text("done")]);
    let dshd = with(&model, &["house-style.ts", "abbreviations.ts"]);
    dshd.config("[plugins.house-style.config]\nlanguage = 'Welsh'");
    dshd.run(["run", "fixed, PTAL"]).ok();
    assert_has(&model.request(0).texts("system")[0], "Answer in Welsh");
    assert_eq!(model.request(0).texts("user").last().unwrap(), "fixed, please take another look");
}

#[test]
fn the_adapter_reaches_a_server_that_cannot_stream_and_is_retried() {
    let model = Model::plays([Response::error(503, "busy"), Response::json(200, json!({"text": "plainly"}))]);
    let dshd = with(&model, &["plain-model.ts"]);
    dshd.config(&format!("[plugins.plain-model.config]\nurl = '{}/generate'", model.origin()));
    assert_eq!(dshd.run(["run", "--model", "plain/tiny", "hi"]).ok().stdout, "plainly\n");
    let body = model.request(1).body;
    assert_eq!(body["model"], "tiny");
    assert_has(body["prompt"].as_str().unwrap(), "user: hi");
}

#[test]
fn the_consumer_waits_for_its_service() {
    let dshd = with(&Model::plays([]), &["counter-tool.ts"]);
    let daemon = dshd.start();
    reason(&daemon, "counter-tool", "counter");
    std::fs::copy(example("counter.ts"), dshd.home.join("plugins/counter.ts")).unwrap();
    daemon.wait_state("counter-tool", "active");
    assert_eq!(execute(&daemon, "tally", json!({}))["value"], 1);
    assert_eq!(execute(&daemon, "tally", json!({"by": 5}))["value"], 6);
}

#[test]
fn the_scheme_gives_the_python_plugin_its_config() {
    let dshd = with(&Model::plays([]), &["base64-scheme.ts"]);
    dshd.config(&entry("greeter", &example("greeter"), "greeting = '${base64:5L2g5aW9}'"));
    let daemon = dshd.start();
    assert_eq!(daemon.call("greeter.greet", json!({"name": "Ada"})), "你好, Ada!");
    assert_eq!(text_of(&execute(&daemon, "greet", json!({"name": "Bo"}))), "你好, Bo!");
}

#[test]
fn the_other_loop_takes_turns_with_no_tools() {
    let model = Model::plays([Response::text("one"), Response::text("two")]);
    let dshd = Dshd::with(&model);
    dshd.config(&entry("agent-loop", &example("chat-loop.ts"), ""));
    assert_eq!(dshd.run(["run", "first"]).ok().stdout, "one\n");
    assert_eq!(dshd.run(["run", "--continue", "second"]).ok().stdout, "two\n");
    assert_eq!(model.request(1).texts("user"), ["first", "second"]);
    assert_eq!(model.request(1).body["tools"], Value::Null);
}

#[test]
fn the_command_is_listed_and_run_and_a_misspelt_one_is_named() {
    let dshd = with(&Model::plays([]), &["cwd-command.ts"]);
    let daemon = dshd.start();
    let session = daemon.call("agents.open", json!({"cwd": dshd.work}))["session"].take();
    let listed = daemon.call("commands.list", json!({"session": session}));
    assert!(
        listed
            .as_array()
            .unwrap()
            .contains(&json!({"name": "cwd", "description": "Show where the agent works"}))
    );
    let run = |line| daemon.try_call("commands.run", json!({"session": session, "line": line}));
    assert_eq!(run("/cwd").unwrap(), json!({"text": dshd.work}));
    assert_eq!(run("/cdw").unwrap_err().message, "there is no command `/cdw`; did you mean `/cwd`?");
    assert_has(&run("/etc/hosts is empty").unwrap_err().message, "a slash and a name");
}

#[test]
fn the_frontend_starts_the_service_and_rides_through_its_death() {
    let gate = Gate::new();
    let model = Model::plays([Response::stream().say("lost").gate(&gate), Response::text("found")]);
    let dshd = Dshd::with(&model);
    let asking = dshd.spawn(["script".as_ref(), example("ask.ts").as_os_str(), "-where?".as_ref()]);
    gate.reached();
    dshd.daemon().kill();
    assert_eq!(asking.wait().ok().stdout, "found\n");
    assert_eq!(model.request(1).texts("user").last().unwrap(), "-where?");
}

#[test]
fn the_frontend_cancels_its_turn() {
    let gate = Gate::new();
    let model = Model::plays([Response::stream().say("thinking").gate(&gate)]);
    let dshd = Dshd::with(&model);
    let asking = dshd.spawn(["script".as_ref(), example("ask.ts").as_os_str(), "go".as_ref()]);
    gate.reached();
    asking.signal(Signal::SIGINT);
    let output = asking.wait();
    assert_eq!((output.code, &*output.stdout), (Some(1), "cancelled\n"));
}
