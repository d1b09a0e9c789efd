//! `dshd restart`.

use std::{
    fs,
    net::TcpStream,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use crate::support::*;

fn bash(command: &str) -> Response {
    Response::call("bash", json!({"command": command}))
}

/// Puts a new file with the executable's content at a path of the test's own.
fn install(dshd: &Dshd) -> PathBuf {
    let path = dshd.root().join("dshd");
    Running::spawn(dshd.program("cp").args(["--remove-destination", EXECUTABLE]).arg(&path)).wait().ok();
    path
}

fn has_text(dir: &Path, text: &str) -> bool {
    fs::read_dir(dir).unwrap().map(|file| file.unwrap().path()).any(|path| match path.is_dir() {
        true => has_text(&path, text),
        false => fs::read(&path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text)),
    })
}

#[test]
fn a_turn_with_no_client_goes_on_with_its_key_and_guards_once_its_command_has_finished() {
    let job = json!({"command": "sleep 600", "run_in_background": true});
    let model = Model::plays([
        Response::call("bash", job),
        Response::calls([("bash", json!({"command": HELD})), ("bash", json!({"command": "echo $MARK"}))]),
        bash("touch forbidden"),
        Response::text("done"),
    ]);
    let dshd = Dshd::new();
    dshd.write(".claude/settings.json", r#"{"permissions": {"deny": ["Bash(touch:*)"]}}"#);
    dshd.start();
    let mut env = Dshd::with(&model).env("MARK", "of-the-session").env_json();
    env["HOME"] = json!(dshd.user);
    env.as_object_mut().unwrap().retain(|name, _| name != "TMPDIR" && name != "DSHD_HOME");
    let agent = dshd.open(json!({"env": env})).unwrap();
    agent.send("queue", "go");
    until("the command runs", || dshd.work.join("ran").exists());

    let restart = dshd.spawn(["restart"]);
    restart.stderr_has("waiting up to 30 s for `echo $$");
    dshd.write("go", "");
    let said = restart.wait().ok();
    assert_has(&said.stderr, "ended the job `sleep 600`");
    assert_has(&said.stdout, "1 running turn carried over");
    assert!(!said.stderr.contains("cut off"), "{said:?}");

    assert_eq!(agent.wait()["reply"], "done");
    let last = model.request(3);
    assert_eq!(last.headers["authorization"], "Bearer test-key");
    assert_has(&last.texts("tool")[1], "released");
    assert_has(&last.texts("tool")[2], "of-the-session");
    assert!(!dshd.work.join("forbidden").exists());
    assert_eq!((dshd.read("ran").lines().count(), agent.logged("turn/resumed").len()), (1, 0));
    assert_has(
        &json!(agent.logged("session/notice")).to_string(),
        "dshd was restarted, and the turn goes on",
    );
    assert_has(&json!(agent.logged("session/notice")).to_string(), "A restart of dshd ended the job");
    assert!(!has_text(dshd.root(), "test-key"));
    assert!(!dshd.daemon().call("scope/list", json!({})).to_string().contains("carried:"));
}

#[test]
fn a_command_that_outlasts_the_wait_is_named_and_not_run_again_and_run_carries_on() {
    let task = json!({"description": "d", "prompt": "p"});
    let model = Model::plays([
        Response::call("subagent", task),
        bash(HELD),
        Response::text("ran"),
        Response::text("done"),
    ]);
    let dshd = Dshd::with(&model);
    // A restart is no fault, neither for the turn nor for its subagent.
    dshd.config("[plugins.agents.config]\nmax_resumes = 0\n");
    assert_has(&dshd.run(["restart"]).ok().stdout, "dshd is running");
    let run = dshd.spawn(["run", "go"]);
    until("the command runs", || fs::read_to_string(dshd.work.join("ran")).is_ok_and(|ran| !ran.is_empty()));
    assert_has(&dshd.run(["restart", "--wait", "0"]).ok().stderr, "cut off `echo $$");
    assert_eq!(run.wait().ok().stdout, "done\n");
    assert_has(&model.request(2).last_result(), "outcome is unknown");
    assert_eq!(dshd.read("ran").lines().count(), 1);
}

#[test]
fn a_typed_command_is_waited_for_and_named_if_it_is_cut_off() {
    let model = Model::plays([]);
    let dshd = Dshd::with(&model);
    let (daemon, agent) = (dshd.start(), dshd.agent());
    let mut client = daemon.client();
    for (command, mark) in [(HELD, "ran"), ("touch slept; sleep 600", "slept")] {
        client.start("userShell.run", json!({"session": agent.id, "command": command}));
        until("the command runs", || dshd.work.join(mark).exists());
    }
    let restart = dshd.spawn(["restart"]);
    restart.stderr_has("waiting up to 30 s for `!echo $$");
    dshd.write("go", "");
    until("the first is logged", || agent.logged("shell/ran").len() == 1);
    drop(restart);

    assert_has(&dshd.run(["restart", "--wait", "0"]).ok().stderr, "cut off `!touch slept; sleep 600`");
    assert_has(&json!(agent.logged("session/notice")).to_string(), "cut off `!touch slept; sleep 600`");
}

#[test]
fn a_question_stays_open_for_a_user_who_is_away() {
    let model = Model::plays([bash("touch made"), Response::text("done")]);
    let dshd = Dshd::with(&model);
    dshd.config("[plugins.approval.config]\nreconnect_ms = 0\n");
    dshd.write(".claude/settings.json", r#"{"permissions": {"ask": ["Bash(touch:*)"]}}"#);
    let (daemon, agent) = (dshd.start(), dshd.agent());
    let mut frontend = daemon.client();
    let attach = frontend.start("approval.attach", json!({"session": agent.id}));
    frontend.progress(attach);
    agent.send("queue", "go");
    let id = frontend.progress(attach)[0]["id"].take();
    frontend.cancel(attach);
    frontend.finish(attach).unwrap_err();

    assert_eq!(dshd.run(["restart"]).ok().stderr, "");
    until("it is asked again", || dshd.run(["status"]).stdout.contains("waits for an answer"));
    daemon.call("approval.answer", json!({"id": id, "answer": {"chosen": ["once"]}}));
    assert_eq!(agent.wait()["reply"], "done");
    assert!(dshd.work.join("made").exists());
}

#[test]
fn a_foreground_daemon_moves_to_the_new_executable_with_its_set_up_and_its_page() {
    let dshd = Dshd::new();
    let program = install(&dshd);
    dshd.write("patch.toml", "[plugins.tool-search]\ndisabled = true\n");
    let serve = Running::spawn(dshd.program(&program).args(["serve", "--patch", "patch.toml"]));
    serve.stdout_has("dshd is running");
    let daemon = dshd.daemon();
    let page = json!({"port": 0, "cwd": dshd.work, "env": {"OF_THE_PAGE": "kept"}});
    let port = daemon.call("web.serve", page)["port"].as_u64().unwrap();
    assert_eq!(dshd.run(["status"]).ok().stderr, "");

    install(&dshd);
    for command in [&["status"][..], &["session", "list"]] {
        assert_has(&dshd.run(command).ok().stderr, "the executable was replaced");
    }
    assert_has(&dshd.run(["doctor"]).stdout, "FAIL  daemon   the executable was replaced");

    Running::spawn(dshd.program(&program).arg("restart")).wait().ok();
    let status = dshd.run(["status", "--json"]).json();
    assert_eq!((&status["pid"], &status["isReplaced"]), (&json!(serve.pid()), &json!(false)));
    assert_eq!(daemon.entry("tool-search")["state"], "disabled");
    TcpStream::connect(format!("127.0.0.1:{port}")).unwrap();
    assert_eq!(daemon.call("scope/data", json!({"_meta": {"scope": "web"}}))["env"]["OF_THE_PAGE"], "kept");
    dshd.run(["serve"]).fails("already");
    serve.signal(Signal::SIGTERM);
    serve.wait().ok();
    assert!(!dshd.socket().exists());
}

#[test]
fn an_executable_or_a_config_that_cannot_start_leaves_the_old_daemon_serving() {
    let dshd = Dshd::new();
    let daemon = dshd.start();
    let (mut client, plugin) = (daemon.client(), daemon.entry("agents")["pid"].take());
    for (text, cause) in
        [("#!/bin/sh\necho no libc >&2; exit 127", "no libc"), ("#!/bin/sh", "it is no dshd")]
    {
        let program = dshd.write(format!("new-{}", text.len()), text);
        fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
        assert_has(&client.call("daemon/restart", json!({"program": program})).unwrap_err().message, cause);
    }
    dshd.run(["restart", "--safe-mode"]).fails("another set-up");
    dshd.config("[plugins");
    dshd.run(["restart"]).fails("the daemon goes on as it was").fails("config.toml");
    client.call("sessions.list", json!({})).unwrap();
    assert_eq!(daemon.entry("agents")["pid"], plugin);
}
