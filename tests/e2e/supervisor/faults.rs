use super::*;

const QUICK: &str = "[daemon]\nping_ms = 500\nterminate_ms = 100\nrestarts = 100\nbackoff_ms = 1\n";

fn litter(daemon: &Daemon) -> Vec<u32> {
    let children = daemon.call("rogue.litter", json!({}));
    children.as_array().unwrap().iter().chain([&daemon.hello("rogue")["pid"]]).map(pid).collect()
}

#[test]
fn a_misbehaving_plugin_harms_nothing_else_and_leaves_no_process() {
    let gate = Gate::new();
    let streaming = Response::stream()
        .gate(&gate)
        .calling([("bash", json!({"command": "echo alive"}))])
        .finish("tool_calls");
    let model = Model::plays([streaming, Response::text("done")]);
    let dshd = Dshd::with(&model);
    dshd.rogue("rogue", "command = ['python3', '-S', 'rogue.py', '--stubborn']");
    dshd.config(&QUICK.replace("500", "1500"));
    let daemon = dshd.start();
    let run = dshd.spawn(["run", "work"]);
    gate.reached();

    assert_eq!(daemon.call("rogue.garbage", json!({})), "said");
    assert_eq!(daemon.call("rogue.flood", json!({})), "done");
    for (act, logged) in [
        ("exit", "exited with status 3"),
        ("break_off", "exited with status 4"),
        ("abort", "killed by SIGABRT"),
        ("oversize", "larger than 32 MiB"),
        ("spin", "answered no ping"),
        ("deafen", "answered no ping"),
    ] {
        let processes = litter(&daemon);
        // The padding fills the pipe of one that has stopped reading.
        let mut client = daemon.client();
        let call = client.start(&format!("rogue.{act}"), json!({}));
        client.start("rogue.hello", json!({"padding": "x".repeat(1 << 20)}));
        assert_eq!(client.finish(call).unwrap_err().code, OUTCOME_UNKNOWN, "{act}");
        assert!(!processes.iter().any(|pid| is_alive(*pid)), "{act} left one of {processes:?}");
        assert_has(&dshd.log(), logged);
    }
    assert_has(&dshd.log(), "Listening!");

    gate.open();
    assert_eq!(run.wait().ok().stdout, "done\n");
    assert_has(&model.request(1).last_result(), "alive");
    let entries = daemon.call("plugin/list", json!({}));
    assert!(entries.as_array().unwrap().iter().all(|entry| entry["restarts"] == 0 || entry["id"] == "rogue"));

    dshd.config(&format!("{QUICK}lifecycle_ms = 2000"));
    daemon.refresh();
    let processes = litter(&daemon);
    dshd.run(["stop"]).ok();
    assert!(!processes.iter().any(|pid| is_alive(*pid)));
}

#[test]
fn a_plugin_that_fails_half_way_through_activation_leaves_nothing() {
    for how in ["fail", "exit", "hang"] {
        let dshd = Dshd::new();
        let child = dshd.rogue_at(dshd.root().join("child"), "");
        dshd.rogue("half", "");
        dshd.config(&format!(
            "[daemon]\nrestarts = 1\nlifecycle_ms = 3000\n[plugins.half.config]\n{how} = 'activate'
             add = [{{ provide = 'extra' }}]\nmount = [{{ id = 'child', entry.path = {child:?} }}]"
        ));
        let daemon = dshd.start_bare();
        let entry = daemon.wait_state("half", "failed");
        assert_eq!((&entry["provides"], &entry["pid"]), (&json!(["half"]), &Value::Null));
        assert_eq!(daemon.call("plugin/list", json!({})).as_array().unwrap().len(), 1);
        assert!(dshd.journal().iter().all(|line| line.starts_with("half ")));
    }
}

#[test]
fn a_crash_cycles_the_dependents_unless_the_plugin_is_seamless() {
    for (manifest, expected) in
        [("", &["app deactivate dependency", "app activate"][..]), ("seamless = true", &[])]
    {
        let dshd = Dshd::new();
        dshd.rogue("db", manifest);
        dshd.rogue("app", "inject = ['db']");
        let daemon = dshd.start_bare();
        dshd.journal();
        daemon.refuses("db.exit", json!({}), OUTCOME_UNKNOWN, "`db` ended before it answered");
        assert_eq!(daemon.call("app.call", json!({"method": "db.hello"}))["id"], "db");
        assert_eq!(only(dshd.journal(), &["app"]), expected);
        assert_eq!(daemon.entry("db")["restarts"], 1);
    }
}

#[test]
fn a_seamless_plugin_that_is_gone_for_good_takes_its_dependents_down_until_a_reload() {
    let dshd = Dshd::new();
    dshd.rogue("db", "seamless = true");
    dshd.rogue("app", "inject = ['db']");
    dshd.config("[daemon]\nrestarts = 1");
    let daemon = dshd.start_bare();
    for _ in 0..2 {
        daemon.try_call("db.exit", json!({})).unwrap_err();
    }
    daemon.wait_state("app", "pending");
    assert_has(&daemon.reason("app"), "whose provider `db` has failed");
    dshd.run(["plugin", "reload", "db"]).ok();
    assert_eq!(daemon.entry("app")["state"], "active");
}

#[test]
fn killing_the_daemon_leaves_no_process_even_behind_a_wrapper() {
    let dshd = Dshd::new();
    dshd.rogue("rogue", "command = ['sh', '-c', 'python3 -S rogue.py --stubborn; sleep 600']");
    dshd.config(&format!("{QUICK}lifecycle_ms = 2000"));
    let daemon = dshd.start_bare();
    let mut processes = litter(&daemon);
    dshd.run(["plugin", "reload", "rogue"]).ok();
    until("the old version is gone", || !processes.iter().any(|pid| is_alive(*pid)));

    processes = litter(&daemon);
    processes.push(pid(&daemon.entry("rogue")["pid"]));
    daemon.kill();
    // The next daemon starts only once they are gone.
    dshd.start_bare();
    assert!(!processes.iter().any(|pid| is_alive(*pid)), "{processes:?}");
}

#[test]
fn a_plugin_that_serves_one_call_at_a_time_is_not_pinged_while_it_works() {
    let dshd = Dshd::new();
    let dir = dshd.rogue("slow", "");
    dshd.write(dir.join("plugin.toml"), dshd.read(dir.join("plugin.toml")).replace("concurrent = true", ""));
    dshd.rogue("frozen", "");
    dshd.config(QUICK);
    let daemon = dshd.start_bare();
    daemon.client().start("frozen.deafen", json!({}));
    let mut client = daemon.client();
    client.start("slow.deafen", json!({}));
    // The other's death shows that the time for pings has passed.
    daemon.wait_entry("frozen", |entry| entry["restarts"] == 1);
    assert_eq!(daemon.entry("slow")["restarts"], 0);
    daemon.kill_entry("slow");
}
