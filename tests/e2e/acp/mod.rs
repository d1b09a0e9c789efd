//! `dshd acp`, driven by the protocol's official client.

use std::{io::Write, process::Stdio};

use crate::support::*;

pub fn edit_with(dshd: &Dshd, scenario: &str) {
    let script = format!("{REPOSITORY}/tests/e2e/acp/editor.mjs");
    let output = Running::spawn(dshd.program("node").args([&script, EXECUTABLE, scenario])).wait().ok();
    assert_eq!(output.stderr, "");
}

#[test]
fn an_editor_completes_a_task_with_a_permission_request_and_another_loads_it() {
    let todos = json!({"todos": [{"content": "Mend it", "status": "in_progress"}]});
    let wider =
        json!({"command": "touch ../outside", "sandbox_permissions": "full", "justification": "a test"});
    let model = Model::plays([
        Response::stream().think("Let me ").think("see.").calling([("todo_write", todos)]),
        Response::call("read", json!({"file_path": "a b.txt"})),
        Response::call("edit", json!({"file_path": "a b.txt", "old_string": "old", "new_string": "new"})),
        Response::call("bash", wider),
        Response::stream().say("It is ").say("mended.").finish("stop"),
    ]);
    let dshd = Dshd::with(&model);
    let file = dshd.write("a b.txt", "kept\nold");
    edit_with(&dshd, "task");
    assert_has(&model.request(0).texts("user").concat(), &format!("@\"{}\"", file.display()));
    assert_eq!(dshd.read(file), "kept\nnew");
    assert!(dshd.root().join("outside").exists());
}

#[test]
fn an_editor_runs_and_stops_a_shell_command_asks_on_the_side_and_loads_both_again() {
    let model =
        Model::plays([Response::stream().say("- one\n").say("- two").finish("stop"), Response::text("ok")]);
    let dshd = Dshd::with(&model);
    edit_with(&dshd, "aside");
    assert_has(&model.request(0).text, "early-2");
    assert!(!dshd.work.join("made").exists());
}

#[test]
fn an_editor_is_offered_a_prefix_as_a_lasting_choice() {
    let call = |name| Response::call("bash", crate::approvals::wider(&format!("git init -q {name}")));
    let model = Model::plays([call("one"), call("two"), Response::text("done")]);
    let dshd = Dshd::with(&model);
    edit_with(&dshd, "prefix");
    assert!(dshd.work.join("two/.git").exists());
    assert_eq!(count(&dshd.events(&dshd.last_session()), "approval/asked"), 1);
}

#[test]
fn an_editor_cancels_a_turn_and_is_told_why_another_failed() {
    let command = json!({"command": "echo '```' begun-$((1+1)); sleep 600"});
    let model = Model::plays([Response::call("bash", command), Response::error(402, "no credit")]);
    edit_with(&Dshd::with(&model), "cancel");
}

#[test]
fn a_reply_that_an_editor_stopped_is_marked_and_loads_again() {
    let model = Model::plays([Response::stream().say("The first half").gate(&Gate::new())]);
    edit_with(&Dshd::with(&model), "stop");
}

#[test]
fn the_editors_mcp_servers_serve_its_session_alone_and_stay_out_of_the_log() {
    let call = Response::call("mcp__all__echo", json!({"message": "ping"}));
    let model = Model::plays([call, Response::text("done"), Response::text("other")]);
    let dshd = Dshd::with(&model);
    edit_with(&dshd, "mcp");
    assert_has(&model.request(1).last_result(), "Echo: ping");
    assert!(!dshd.run(["session", "export", &dshd.last_session()]).ok().stdout.contains("hush"));
    dshd.run(["run", "hello"]).ok();
    assert!(!model.request(2).text.contains("mcp__all"));
}

#[test]
fn an_editor_picks_the_model_the_effort_and_the_mode() {
    let model = Model::answers(|request| match request.method.as_str() {
        "POST" => Response::text("ok"),
        _ => Response::json(200, json!({"data": [{"id": "mock"}, {"id": "second"}]})),
    });
    edit_with(&Dshd::with(&model), "pickers");
    let request = model.request(0).body;
    assert_eq!([&request["model"], &request["reasoning_effort"]], ["second", "high"]);
}

#[test]
fn an_editor_learns_of_a_command_that_is_added_or_removed() {
    edit_with(&Dshd::new(), "commands");
}

#[test]
fn an_editor_is_told_of_a_refusal_only_if_the_prompt_has_left_the_history() {
    let refusal = || Response::stream().say("No.").finish("content_filter");
    let write = Response::call("write", json!({"file_path": "made", "content": "x"}));
    let model = Model::plays([Response::text("ok"), refusal(), write, refusal(), Response::text("ok")]);
    edit_with(&Dshd::with(&model), "refusal");
    let mut sent = model.request(4).texts("user");
    sent.retain(|text| text.starts_with("prompt"));
    assert_eq!(sent, ["prompt kept", "prompt with effects", "prompt last"]);
}

#[test]
fn bad_messages_get_errors_and_the_bridge_goes_on() {
    let dshd = Dshd::new();
    let mut bridge = Running::spawn(dshd.command(["acp"]).stdin(Stdio::piped()));
    let mut input = bridge.stdin();
    let request = |method, params| {
        json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params}).to_string()
    };
    for (line, answer) in [
        ("garbage".to_owned(), "-32700"),
        (request("nonesuch", json!({})), "-32601"),
        (request("session/new", json!({})), "missing field `cwd`"),
        (request("session/new", json!({"cwd": dshd.work.join("gone")})), "gone is not a directory"),
        (request("session/load", json!({"sessionId": "x", "cwd": "/"})), "-32002"),
        (request("session/prompt", json!({"sessionId": "x", "prompt": []})), "is not open"),
        (
            request("initialize", json!({"protocolVersion": 99, "_meta": {"trace": {}}})) + "\r",
            r#""protocolVersion":1"#,
        ),
    ] {
        writeln!(input, "{line}").unwrap();
        bridge.stdout_has(answer);
    }
    drop(input);
    assert_eq!(bridge.wait().ok().json_lines().len(), 7);
}
