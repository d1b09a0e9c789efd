//! A guard holds from the moment that its plugin is found, and through every save of its files.

use std::{fs::File, io::Write, os::unix::fs::PermissionsExt};

use super::*;

const GUARD: &str = "[[listens]]\nevent = 'e'\nguard = true";
const PRINTED: &str = r#"{"listens": [{"event": "e", "guard": true}]}"#;
const GATE: &str = r#"touch "$DSHD_HOME/asked"; until [ -e "$DSHD_HOME/gate" ]; do sleep 0.01; done"#;
const ANSWER: &str = "[daemon]\nsettle_ms = 1\nlifecycle_ms = 60000\n[plugins.guard.config]\nanswer = 'no'";

/// A guard in one file, which runs `first` before it prints its manifest.
fn script(dshd: &Dshd, first: &str) -> String {
    let rogue = dshd.write(dshd.root().join("rogue.py"), ROGUE);
    format!("#!/bin/sh\n[ \"$1\" ] || exec python3 -S {}\n{first}\necho '{PRINTED}'\n", rogue.display())
}

fn install(dshd: &Dshd, path: PathBuf, first: &str) -> PathBuf {
    let draft = dshd.write(dshd.root().join("draft"), script(dshd, first));
    fs::set_permissions(&draft, PermissionsExt::from_mode(0o755)).unwrap();
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::rename(draft, &path).unwrap();
    path
}

/// Returns once the daemon has taken the event in.
fn emit(client: &mut Client, scope: &str) -> u64 {
    let event = client.start("event/dispatch", within(scope, json!({"event": "e", "mode": "serial"})));
    client.call("scope/list", json!({})).unwrap();
    event
}

#[test]
fn an_event_waits_for_a_manifest_that_is_being_read_and_can_be_cancelled() {
    let dshd = Dshd::new();
    install(&dshd, dshd.home.join("plugins/guard.sh"), GATE);
    dshd.config(ANSWER);
    let mut client = dshd.start_bare().client();
    let (event, cancelled) = (emit(&mut client, "root"), emit(&mut client, "root"));
    client.cancel(cancelled);
    assert_eq!(client.finish(cancelled).unwrap_err().code, -32800);
    dshd.write(dshd.home.join("gate"), "");
    assert_eq!(client.finish(event).unwrap()["result"], "no");
}

#[test]
fn a_manifest_that_once_came_too_late_is_still_waited_for_but_only_until_the_deadline() {
    let dshd = Dshd::new();
    install(&dshd, dshd.home.join("plugins/guard.sh"), GATE);
    dshd.config(&ANSWER.replace("60000", "200"));
    let daemon = dshd.start_bare();
    let mut client = daemon.client();
    let event = emit(&mut client, "root");
    assert_eq!(client.finish(event).unwrap()["heard"], false);
    daemon.wait_state("guard", "failed");
    dshd.run(["stop"]).ok();

    dshd.config(ANSWER);
    let mut client = dshd.start_bare().client();
    let event = emit(&mut client, "root");
    dshd.write(dshd.home.join("gate"), "");
    assert_eq!(client.finish(event).unwrap()["result"], "no");
}

#[test]
fn manifests_that_hang_in_one_scope_hold_its_events_and_delay_no_other_scope() {
    let dshd = Dshd::new();
    dshd.config("[daemon]\nlifecycle_ms = 600000");
    let daemon = dshd.start_bare();
    let mut client = daemon.client();
    let mut mount = |scope: &str, id: String, first: &str| {
        client.call("scope/open", json!({"name": scope})).unwrap();
        let entry = json!({"path": install(&dshd, dshd.root().join(&id), first), "config": {"answer": "no"}});
        client.start("entry/mount", within(scope, json!({"id": id, "entry": entry})))
    };
    (0..9).for_each(|number| _ = mount("slow", format!("slow{number}"), &GATE.replace("0.01", "0.2")));
    let quick = mount("quick", "quick".into(), "");
    let held = emit(&mut client, "slow");
    client.finish(quick).unwrap();
    let free = emit(&mut client, "quick");
    assert_eq!(client.finish(free).unwrap()["result"], "no");
    dshd.write(dshd.home.join("gate"), "");
    assert_eq!(client.finish(held).unwrap()["result"], "no");
}

#[test]
fn half_of_a_manifest_or_of_a_program_does_not_replace_a_guard() {
    for is_program in [false, true] {
        let dshd = Dshd::new();
        let path = match is_program {
            true => install(&dshd, dshd.home.join("plugins/guard.sh"), "echo '{}'"),
            false => dshd.rogue("guard", GUARD).join("plugin.toml"),
        };
        dshd.config(ANSWER);
        let daemon = dshd.start_bare();
        daemon.wait_state("guard", "active");
        let text = dshd.read(&path);
        let (head, tail) = text.split_at(text.rfind(if is_program { "echo" } else { "[[" }).unwrap());
        let mut save = File::create(&path).unwrap();
        save.write_all(head.as_bytes()).unwrap();
        let mut client = daemon.client();
        client.call("config/reload", json!({})).unwrap();
        let event = emit(&mut client, "root");
        assert_has(&daemon.call("daemon/status", json!({}))["problems"].to_string(), "still being written");
        save.write_all(tail.as_bytes()).unwrap();
        drop(save);
        assert_eq!(client.finish(event).unwrap()["result"], "no");
    }
}

#[test]
fn a_guard_whose_file_an_editor_has_moved_aside_holds() {
    let dshd = Dshd::new();
    let path = install(&dshd, dshd.home.join("plugins/guard.sh"), "");
    dshd.config(ANSWER);
    let daemon = dshd.start_bare();
    let before = daemon.wait_state("guard", "active");
    let began = std::time::Instant::now();
    fs::rename(&path, path.with_extension("sh~")).unwrap();
    let during = daemon.wait_entry("guard", |entry| *entry != before);
    assert!(during["state"] == "active" || began.elapsed() >= dshd_sdk::saved::GAP, "{during}");
    daemon.wait_entry("guard", |entry| entry["pid"].is_null());
}

#[test]
fn a_guard_whose_manifest_has_broken_since_the_last_boot_keeps_its_place() {
    let dshd = Dshd::new();
    let manifest = dshd.rogue("guard", GUARD).join("plugin.toml");
    dshd.start_bare();
    dshd.run(["stop"]).ok();
    dshd.write(manifest, "command = ");
    let event = json!({"event": "e", "mode": "serial"});
    dshd.start_bare().refuses("event/dispatch", event, UNAVAILABLE, "plugin.toml:1");
}
