//! The limit of descriptors, and shortages that pass.

use super::*;

#[track_caller]
fn soft_limit(pid: u32) -> u64 {
    let limits = fs::read_to_string(format!("/proc/{pid}/limits")).unwrap();
    limits.split("Max open files").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
}

#[track_caller]
fn set_soft_limit(dshd: &Dshd, pid: u32, limit: u64) {
    let arguments = [format!("--pid={pid}"), format!("--nofile={limit}:")];
    Running::spawn(dshd.program("prlimit").args(arguments)).wait().ok();
}

#[test]
fn the_daemon_raises_its_limit_of_descriptors_and_other_programs_get_the_users() {
    let model =
        Model::plays([Response::call("bash", json!({"command": "ulimit -Sn"})), Response::text("done")]);
    let dshd = Dshd::with(&model);
    dshd.rogue("mine", "");
    let server = format!("{REPOSITORY}/tests/e2e/mcp/server.py");
    dshd.config(&format!(
        "[plugins.mcp.config]\ncwd = {:?}\nservers.s = {{ command = 'python3', args = [{server:?}] }}",
        dshd.work
    ));
    Running::spawn(dshd.program("sh").args(["-c", "ulimit -Sn 200; exec \"$0\" start", EXECUTABLE]))
        .wait()
        .ok();
    let daemon = dshd.daemon();
    dshd.run(["run", "look"]).ok();
    assert_eq!(model.request(1).last_result(), "200");
    let server = dshd.read("starts").lines().last().unwrap().parse().unwrap();
    assert_eq!((soft_limit(server), soft_limit(pid(&daemon.entry("mine")["pid"]))), (200, 200));
    assert!(soft_limit(daemon.pid) > 200 && soft_limit(pid(&daemon.entry("store")["pid"])) > 200);
}

#[test]
fn a_restart_and_a_new_client_outlast_a_shortage_of_descriptors() {
    let dshd = Dshd::new();
    dshd.rogue("db", "");
    dshd.config("[daemon]\nrestarts = 1\nbackoff_ms = 1");
    let daemon = dshd.start_bare();
    let (mut client, limit) = (daemon.client(), soft_limit(daemon.pid));
    let watch = client.start("plugin/watch", json!({}));
    client.progress(watch);
    set_soft_limit(&dshd, daemon.pid, 3);
    let mut late = daemon.client();
    let hello = late.start("db.hello", json!({}));
    client.call("db.exit", json!({})).unwrap_err();
    loop {
        let entry = client.progress(watch)[0].take();
        assert_ne!(entry["state"], "failed", "{entry}");
        if entry["restarts"].as_u64() > Some(3) {
            break;
        }
    }
    set_soft_limit(&dshd, daemon.pid, limit);
    assert_eq!(late.finish(hello).unwrap()["id"], "db");
}

#[test]
fn an_edit_during_a_shortage_of_descriptors_removes_no_plugin_and_is_applied_afterwards() {
    let dshd = Dshd::new();
    dshd.rogue("db", "");
    let daemon = dshd.start_bare();
    let (mut client, limit) = (daemon.client(), soft_limit(daemon.pid));
    let before = client.call("db.hello", json!({})).unwrap();
    set_soft_limit(&dshd, daemon.pid, 3);
    dshd.config("[plugins.db.config]\nedited = true");
    assert_has(&client.call("config/reload", json!({})).unwrap_err().message, "Too many open files");
    assert_eq!(client.call("db.hello", json!({})).unwrap(), before);
    set_soft_limit(&dshd, daemon.pid, limit);
    until("the edit is in force", || daemon.hello("db")["config"]["edited"] == true);
}

/// A plugin that dies as it starts, in the way that `ending` says, while there is a file `short`.
fn install_fragile(dshd: &Dshd, ending: &str) -> PathBuf {
    let short = dshd.root().join("short");
    let script = format!("if [ -e {short:?} ]; then {ending}; fi; exec python3 -S rogue.py");
    dshd.rogue("db", &format!("command = ['sh', '-c', {script:?}]"));
    dshd.config("[daemon]\nrestarts = 1\nbackoff_ms = 1\nrestart_window_ms = 300");
    short
}

const FULL_DISK: &str = "env echo data > /dev/full; exit 1";

#[test]
fn an_entry_that_a_full_disk_or_the_want_of_memory_kills_comes_back_by_itself() {
    for ending in [FULL_DISK, "kill -KILL $$"] {
        let dshd = Dshd::new();
        let short = install_fragile(&dshd, ending);
        let daemon = dshd.start_bare();
        dshd.write(&short, "");
        daemon.try_call("db.exit", json!({})).unwrap_err();
        daemon.wait_entry("db", |entry| entry["restarts"].as_u64() > Some(2));
        fs::remove_file(short).unwrap();
        daemon.wait_state("db", "active");
    }
}

#[test]
fn a_new_version_that_met_a_shortage_is_loaded_once_that_has_passed() {
    let dshd = Dshd::new();
    let short = install_fragile(&dshd, FULL_DISK);
    let daemon = dshd.start_bare();
    dshd.write(&short, "");
    daemon.call("config/set", json!({"key": "plugins.db.config.edited", "value": true}));
    daemon.wait_entry("db", |entry| entry["rejected"] == true);
    fs::remove_file(short).unwrap();
    until("the edit is in force", || daemon.hello("db")["config"]["edited"] == true);
}
