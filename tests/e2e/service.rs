//! The background service, as its commands show it.

use std::{
    io::{BufRead, BufReader, Write},
    os::unix::net::UnixListener,
    thread,
};

use crate::support::*;

#[test]
fn status_follows_start_and_stop() {
    let dshd = Dshd::new();
    dshd.run(["status"]).fails("dshd start");
    let daemon = dshd.start();
    let status = dshd.run(["status", "--json"]).json();
    assert_eq!((&status["pid"], &status["socket"]), (&json!(daemon.pid), &json!(daemon.socket)));
    assert_eq!(dshd.start().pid, daemon.pid);

    dshd.run(["stop"]).ok();
    assert!(!is_alive(daemon.pid));
    assert_eq!(dshd.run(["status", "--json"]).code, Some(1));
    assert_has(&dshd.run(["stop"]).ok().stdout, "not running");
}

#[test]
fn a_service_that_can_no_longer_be_reached_makes_way_for_a_new_one() {
    let dshd = Dshd::new();
    dshd.config("[daemon]\nping_ms = 3600000");
    let old = dshd.start();
    std::fs::remove_file(&old.socket).unwrap();
    assert_ne!(dshd.start().pid, old.pid);
    until("the old one has gone", || !is_alive(old.pid));
}

#[test]
fn clients_that_start_at_once_over_a_stale_socket_get_one_daemon() {
    let dshd = Dshd::new();
    dshd.start().kill();
    let starts: Vec<_> = (0..4).map(|_| dshd.spawn(["start"])).collect();
    let said: Vec<_> = starts.into_iter().map(|start| start.wait().ok().stdout).collect();
    let pid = format!("pid {},", dshd.daemon().pid);
    said.iter().for_each(|said| assert_has(said, &pid));
}

#[test]
fn serve_stays_in_the_foreground_and_refuses_a_second_daemon() {
    let dshd = Dshd::new();
    let serve = dshd.spawn(["serve"]);
    serve.stdout_has(&format!("pid {}", serve.pid()));
    dshd.run(["serve"]).fails("already");
    serve.signal(Signal::SIGTERM);
    serve.wait().ok();
}

#[test]
fn start_does_not_pass_off_a_running_daemon_as_one_with_another_set_up() {
    let dshd = Dshd::new();
    dshd.write("patch.toml", "[plugins.tool-search]\ndisabled = true\n");
    dshd.run(["start", "--patch", "patch.toml"]).ok();
    assert_eq!(dshd.daemon().entry("tool-search")["state"], "disabled");
    dshd.run(["start", "--patch", "patch.toml"]).ok();
    dshd.run(["start", "--safe-mode"]).fails("dshd stop");
}

#[test]
fn call_works_with_no_daemon_running_and_leaves_none() {
    let dshd = Dshd::new();
    assert_eq!(dshd.run(["call", "sessions.list"]).json(), json!([]));
    assert_eq!(dshd.pipe("\u{feff}{\r\n}\r\n", ["call", "sessions.list", "-"]).json(), json!([]));
    dshd.run(["call", "sessions.list", "{"]).fails("not JSON");
    dshd.run(["call", "sessions.list", "7"]).fails("must be a JSON object");
    dshd.run(["call", "sessions.lsit"]).fails("sessions.list");
    assert_eq!(dshd.run(["status"]).code, Some(1));
}

#[test]
fn a_daemon_of_another_version_is_named_with_the_remedy() {
    for (protocol, works) in [(0, false), (1, true)] {
        let dshd = Dshd::new();
        std::fs::create_dir_all(dshd.socket().parent().unwrap()).unwrap();
        let listener = UnixListener::bind(dshd.socket()).unwrap();
        let old_daemon = thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            for line in BufReader::new(stream.try_clone().unwrap()).lines().map_while(Result::ok) {
                let id = &serde_json::from_str::<Value>(&line).unwrap()["id"];
                let result = json!({"release": "0.0.1", "protocol": protocol});
                writeln!(stream, "{}", json!({"jsonrpc": "2.0", "id": id, "result": result})).unwrap();
            }
        });
        let output = dshd.run(["call", "sessions.list"]);
        assert_eq!(output.code == Some(0), works, "{output:?}");
        assert_has(&output.stderr, "release 0.0.1");
        assert_has(&output.stderr, "`dshd restart`");
        old_daemon.join().unwrap();
    }
}

#[test]
fn a_daemon_gets_no_descriptor_of_the_shell_that_starts_it() {
    let model =
        Model::plays([Response::call("bash", json!({"command": "echo x >&9"})), Response::text("ok")]);
    let dshd = Dshd::with(&model);
    let script = r#"exec 9>../held; flock 9; "$0" run go; "$0" start; exec 9>&-; flock -n ../held true"#;
    let ended = Running::spawn(dshd.program("bash").args(["-ec", script, EXECUTABLE])).wait();
    dshd.daemon();
    assert_eq!((ended.code, &*dshd.read("../held")), (Some(0), ""), "{ended:?}");
}

#[test]
fn status_lists_a_running_turn_until_it_is_cancelled_and_otherwise_starts_no_plugin() {
    let model = Model::plays([Response::call("bash", json!({"command": HELD}))]);
    let dshd = Dshd::with(&model);
    dshd.config("[plugins.titles]\ndisabled = true\n");
    let daemon = dshd.start();
    let processes = || daemon.call("plugin/list", json!({})).to_string().matches("\"active\"").count();
    let before = processes();
    assert_eq!(dshd.run(["status", "--json"]).json()["turns"], json!([]));
    assert_eq!(processes(), before);

    let agent = dshd.agent();
    agent.send("queue", "修复\u{1b}[2J tests");
    until("the command runs", || dshd.work.join("ran").exists());
    let turn = dshd.run(["status", "--json"]).json()["turns"][0].take();
    assert_eq!((&turn["session"], &turn["cwd"]), (&json!(agent.id), &json!(dshd.work)));
    assert_eq!(turn["started"], agent.events().iter().find(|it| it["type"] == "turn/start").unwrap()["time"]);
    let shown = dshd.run(["status"]).ok().stdout;
    assert!(shown.contains(&format!("{}  running", agent.id)) && shown.contains("修复"), "{shown}");
    assert!(!shown.contains('\u{1b}'));

    assert_has(&dshd.run(["session", "cancel", &agent.id[..5]]).ok().stdout, "Cancelled the turn");
    assert_eq!(agent.wait()["outcome"], "cancelled");
    assert_has(&dshd.run(["status"]).ok().stdout, "none is running");
    assert_has(&dshd.run(["session", "cancel", &agent.id]).ok().stdout, "has no running turn");
    dshd.run(["session", "cancel", "nosuch"]).fails("there is no session");
}

#[test]
fn session_cancel_reaches_a_run_that_has_a_daemon_of_its_own() {
    let gate = Gate::new();
    let model = Model::plays([Response::stream().gate(&gate)]);
    let dshd = Dshd::with(&model);
    let run = dshd.spawn(["run", "go"]);
    gate.reached();
    let session = dshd.last_session();
    dshd.run(["session", "cancel", &session]).ok();
    assert_ne!(run.wait().code, Some(0));
    assert_eq!(of_type(&dshd.events(&session), "turn/end")[0]["outcome"], "cancelled");
}
