use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread,
};

use super::*;

fn save(dshd: &Dshd, dir: &std::path::Path, version: &str) {
    dshd.replace(dir.join("rogue.py"), ROGUE.replace("VERSION = 1", &format!("VERSION = {version}")));
}

#[test]
fn a_folder_that_appears_changes_breaks_and_goes_is_followed() {
    let dshd = Dshd::new();
    let daemon = dshd.start_bare();
    let dir = dshd.rogue("greeter", "");
    daemon.wait_state("greeter", "active");

    save(&dshd, &dir, "2");
    until("the new version answers", || daemon.hello("greeter")["version"] == 2);

    save(&dshd, &dir, "(");
    daemon.wait_entry("greeter", |entry| entry["rejected"] == true);
    assert_has(&daemon.reason("greeter"), "SyntaxError");
    assert_eq!(daemon.hello("greeter")["version"], 2);

    save(&dshd, &dir, "3");
    until("the mended version answers", || daemon.hello("greeter")["version"] == 3);
    dshd.write(dir.join("plugin.toml"), "name = ");
    daemon.wait_entry("greeter", |entry| entry["rejected"] == true);
    assert_has(&daemon.reason("greeter"), "plugin.toml:1");
    assert_eq!(daemon.hello("greeter")["version"], 3);

    fs::remove_dir_all(&dir).unwrap();
    daemon.wait_entry("greeter", Value::is_null);
    dshd.rogue("greeter", "");
    daemon.wait_state("greeter", "active");
    save(&dshd, &dir, "4");
    until("the new folder is watched too", || daemon.hello("greeter")["version"] == 4);
}

#[test]
fn a_folder_that_goes_ends_its_plugin_even_if_its_config_stays() {
    let dshd = Dshd::new();
    let dir = dshd.rogue("greeter", "");
    dshd.config("[plugins.greeter.config]\ngreeting = 'hi'");
    let daemon = dshd.start_bare();
    let process = pid(&daemon.hello("greeter")["pid"]);
    fs::remove_dir_all(dir).unwrap();
    daemon.wait_state("greeter", "failed");
    assert_has(&daemon.reason("greeter"), "config.toml:1: there is no plugin `greeter`");
    until("it has ended", || !is_alive(process));

    dshd.rogue("greeter", "");
    daemon.wait_state("greeter", "active");
}

#[test]
fn caches_and_editors_files_reload_nothing_and_a_rebuilt_program_does() {
    let dshd = Dshd::new();
    let dir = dshd.rogue("built", "command = ['target/program']");
    let build = |version| {
        let draft =
            dshd.write("draft", format!("#!/usr/bin/env python3\n{}", ROGUE.replace("VERSION = 1", version)));
        dshd.program("install").arg("-D").arg(draft).arg(dir.join("target/new")).status().unwrap();
        fs::rename(dir.join("target/new"), dir.join("target/program")).unwrap();
    };
    build("VERSION = 1");
    let daemon = dshd.start_bare();
    let before = daemon.hello("built")["pid"].clone();
    for name in [
        ".rogue.py.swp",
        "rogue.py~",
        "#rogue.py#",
        "4913",
        "__pycache__/a.pyc",
        "node_modules/a.js",
        "target/a.o",
        "out.log",
    ] {
        dshd.write(dir.join(name), "x");
    }
    daemon.refresh();
    assert_eq!(daemon.hello("built")["pid"], before);

    build("VERSION = 2");
    until("the rebuilt program answers", || daemon.hello("built")["version"] == 2);
}

#[test]
fn a_plugin_that_writes_in_its_own_folder_is_not_reloaded_for_ever() {
    for (file, named) in [("starts.txt", "starts.txt"), ("start-$$.txt", "messy/*")] {
        let dshd = Dshd::new();
        dshd.rogue(
            "messy",
            &format!("command = ['sh', '-c', 'echo started >>{file}; exec python3 -S rogue.py']"),
        );
        let daemon = dshd.start_bare();
        until("the daemon has noticed", || dshd.log().contains(&format!("{named} keeps changing")));
        daemon.refresh();
        let before = daemon.hello("messy")["pid"].clone();
        daemon.refresh();
        assert_eq!(daemon.hello("messy")["pid"], before);
    }
}

#[test]
fn the_old_process_finishes_its_calls_beside_the_new_one() {
    let dshd = Dshd::new();
    let dir = dshd.rogue("db", "seamless = true");
    let daemon = dshd.start_bare();
    let mut client = daemon.client();
    let held = client.start("db.hold", json!({"until": dshd.work.join("go")}));
    let old = pid(&client.progress(held));

    save(&dshd, &dir, "2");
    until("the new version answers", || daemon.hello("db")["version"] == 2);
    dshd.write("go", "");
    assert_eq!(client.finish(held).unwrap(), 1);
    until("the old process has gone", || !is_alive(old));
}

#[test]
fn an_exclusive_plugin_hands_over_in_turn_and_takes_back_if_its_successor_fails() {
    let dshd = Dshd::new();
    dshd.rogue("port", "exclusive = true");
    let daemon = dshd.start_bare();
    dshd.journal();
    dshd.run(["plugin", "reload", "port"]).ok();
    let steps = ["initialize", "deactivate", "activate"];
    assert_eq!(only(dshd.journal(), &steps), ["port initialize", "port deactivate reload", "port activate"]);

    let before = daemon.hello("port")["pid"].clone();
    dshd.run(["config", "set", "plugins.port.config.fail", "activate"]).ok();
    daemon.settle();
    assert_eq!(
        only(dshd.journal(), &steps),
        ["port initialize", "port deactivate reload", "port activate", "port activate"]
    );
    assert_eq!(daemon.hello("port")["pid"], before);
    assert_has(&daemon.reason("port"), "`activate` failed: not today");
}

#[test]
fn a_hundred_reloads_under_a_stream_of_calls_fail_none() {
    let dshd = Dshd::new();
    let kinds = [
        ("plain", ""),
        ("seamless", "seamless = true"),
        ("exclusive", "exclusive = true"),
        ("both", "seamless = true\nexclusive = true"),
    ];
    kinds.iter().for_each(|(name, manifest)| _ = dshd.rogue(name, manifest));
    dshd.rogue("app", "inject = ['plain', 'seamless', 'exclusive', 'both']");
    let daemon = dshd.start_bare();
    let done = AtomicBool::new(false);
    let stream = |through_app: bool| {
        let (mut client, mut pids) = (daemon.client(), std::collections::HashSet::new());
        // One more round after the last reload sees the last processes.
        let mut last_round = false;
        while !std::mem::replace(&mut last_round, done.load(Ordering::Relaxed)) {
            for (name, _) in kinds {
                let method = format!("{name}.hello");
                let reply = if through_app {
                    client.call("app.call", json!({"method": method}))
                } else {
                    client.call(&method, json!({}))
                };
                pids.insert(pid(&reply.unwrap()["pid"]));
            }
        }
        pids.len()
    };
    thread::scope(|threads| {
        let callers = [threads.spawn(|| stream(false)), threads.spawn(|| stream(true))];
        for (name, _) in kinds.iter().cycle().take(100) {
            daemon.call("plugin/reload", json!({"id": name}));
            daemon.settle();
        }
        done.store(true, Ordering::Relaxed);
        callers.into_iter().for_each(|caller| assert!(caller.join().unwrap() > 50));
    });
    assert_eq!(only(dshd.journal(), &["initialize"]).len(), 105);
}

#[test]
fn replacing_the_executable_under_a_running_daemon_breaks_nothing() {
    let dshd = Dshd::new();
    let copy = dshd.root().join("dshd");
    assert!(dshd.program("cp").arg(EXECUTABLE).arg(&copy).status().unwrap().success());
    Running::spawn(dshd.program(&copy).arg("start")).wait().ok();
    dshd.replace(copy, "not a program");

    let daemon = dshd.daemon();
    daemon.kill_entry("sessions");
    daemon.wait_entry("sessions", |entry| entry["restarts"] == 1 && entry["state"] == "active");
    assert_eq!(daemon.call("sessions.list", json!({})), json!([]));
}
