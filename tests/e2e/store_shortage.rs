//! A passing shortage of descriptors or disk marks no session as damaged, and the stores heal by themselves.

use std::{fs, process::Command};

use crate::support::*;

fn set_limit(pid: &Value, limit: &str) {
    assert!(Command::new("prlimit").args(["--pid", &pid.to_string(), limit]).status().unwrap().success());
}

/// A write past a limit on the size of files then fails, as on a full disk, and kills nobody.
fn start_for_a_full_disk(dshd: &Dshd) -> Daemon {
    Running::spawn(dshd.program("sh").args(["-c", "trap '' XFSZ; exec \"$0\" start", EXECUTABLE]))
        .wait()
        .ok();
    dshd.daemon()
}

/// The limit on descriptors that leaves a process so many to open.
fn leaving(pid: &Value, spare: usize) -> String {
    let mut free = (0..).filter(|number| fs::symlink_metadata(format!("/proc/{pid}/fd/{number}")).is_err());
    format!("--nofile={}:", free.nth(spare).unwrap())
}

#[test]
fn a_store_that_lacks_descriptors_gives_the_truth_or_an_error_and_then_heals() {
    for store in ["store-jsonl", "store-sqlite"] {
        let model = Model::answers(|_| Response::text("ok"));
        let dshd = Dshd::with(&model);
        dshd.config(&format!("[plugins.store]\nuse = '{store}'\n"));
        let daemon = dshd.start();
        let agent = dshd.agent();
        agent.ask("hello");
        agent.call("agents.close", json!({}));
        let (pid, listed) = (daemon.entry("store")["pid"].clone(), daemon.call("sessions.list", json!({})));

        let mut errors = Vec::new();
        for spare in 0..3 {
            set_limit(&pid, &leaving(&pid, spare));
            match daemon.try_call("sessions.list", json!({})) {
                Ok(now) => assert_eq!(now, listed, "{store} with {spare} descriptors"),
                Err(error) => errors.push(error),
            }
            errors.extend(agent.try_call("sessions.hold", json!({})).err());
            agent.call("sessions.release", json!({}));
        }
        assert!(!errors.is_empty());
        for error in errors {
            assert_eq!(error.code, -32002, "{error:?}");
            assert_has(&error.message, "try again");
        }

        set_limit(&pid, "--nofile=1024:");
        assert_eq!(dshd.run(["run", "--resume", &agent.id, "again"]).ok().stdout, "ok\n");
        assert!(agent.verify().is_empty());
    }
}

#[test]
fn a_database_that_could_not_be_made_on_a_full_disk_is_made_once_there_is_room() {
    let model = Model::answers(|_| Response::text("ok"));
    let dshd = Dshd::with(&model);
    dshd.config("[plugins.store]\nuse = 'store-sqlite'\n");
    // A write past a limit on the size of files then fails, as on a full disk, and kills nobody.
    let start = "trap '' XFSZ; exec prlimit --fsize=2000: \"$0\" start";
    Running::spawn(dshd.program("sh").args(["-c", start, EXECUTABLE])).wait().ok();
    let daemon = dshd.daemon();
    assert_has(&daemon.try_call("sessions.list", json!({})).unwrap_err().message, "sessions.db for now");

    set_limit(&daemon.entry("store")["pid"], "--fsize=unlimited:");
    assert_eq!(dshd.run(["run", "hello"]).ok().stdout, "ok\n");
}

#[test]
fn a_run_goes_on_once_a_full_disk_has_room_again() {
    let gate = Gate::new();
    let held = gate.clone();
    let model = Model::answers(move |request| match request.texts("tool").len() {
        0 => Response::stream().gate(&held).calling([("bash", json!({"command": "echo ran >> runs"}))]),
        _ => Response::text("done"),
    });
    let dshd = Dshd::with(&model);
    let daemon = start_for_a_full_disk(&dshd);
    let run = dshd.spawn(["run", "work"]);
    gate.reached();
    let store = daemon.entry("store")["pid"].clone();
    set_limit(&store, "--fsize=10:");
    gate.open();
    run.stderr_has("The log cannot be written");
    set_limit(&store, "--fsize=unlimited:");

    assert_eq!(run.wait().ok().stdout, "done\n");
    assert_eq!(dshd.read("runs"), "ran\n");
    assert!(dshd.session(&dshd.last_session()).verify().is_empty());
}

#[test]
fn the_first_of_several_results_waits_for_room_too() {
    let calls = [HELD, "echo second"].map(|command| ("bash", json!({"command": command})));
    let model = Model::plays([Response::calls(calls), Response::text("done")]);
    let dshd = Dshd::with(&model);
    let daemon = start_for_a_full_disk(&dshd);
    let agent = dshd.agent();
    agent.send("queue", "work");
    until("the command runs", || dshd.work.join("ran").exists());
    let store = daemon.entry("store")["pid"].clone();
    let writes = || {
        let io = fs::read_to_string(format!("/proc/{store}/io")).unwrap();
        io.split_once("syscw:").unwrap().1.split_whitespace().next().unwrap().parse::<u64>().unwrap()
    };
    set_limit(&store, "--fsize=10:");
    let before = writes();
    dshd.write("go", "");
    // Each attempt is a write that fails, and one that answers.
    until("the store has refused several appends", || writes() >= before + 6);
    set_limit(&store, "--fsize=unlimited:");

    until("the model has the results", || model.requests().len() == 2);
    assert_eq!(model.request(1).texts("tool"), ["released", "second"]);
}

#[test]
fn a_background_subagent_reports_once_a_full_disk_has_room_again() {
    let gate = Gate::new();
    let held = gate.clone();
    let model = Model::answers(move |request| match request.messages().last().unwrap()["content"].as_str() {
        Some("work") => Response::call(
            "subagent",
            json!({"description": "helper", "prompt": "help", "run_in_background": true}),
        ),
        Some(task) if task.starts_with("You are a subagent") => {
            Response::stream().gate(&held).say("helped").finish("stop")
        }
        _ => Response::text("ok"),
    });
    let dshd = Dshd::with(&model);
    let daemon = start_for_a_full_disk(&dshd);
    let agent = dshd.agent();
    agent.ask("work");
    gate.reached();
    let store = daemon.entry("store")["pid"].clone();
    set_limit(&store, "--fsize=10:");
    gate.open();
    let subagent = dshd.session(agent.logged("subagent/started")[0]["subagent"].as_str().unwrap());
    assert_has(&subagent.try_call("agents.wait", json!({})).unwrap_err().message, "cannot write");
    set_limit(&store, "--fsize=unlimited:");

    until("it has reported", || !agent.logged("subagent/ended").is_empty());
    assert_eq!(agent.logged("subagent/ended")[0]["reply"], "helped");
}
