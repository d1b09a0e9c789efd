use super::*;

#[test]
fn providers_activate_first_and_deactivate_last_and_can_be_called_meanwhile() {
    let dshd = Dshd::new();
    dshd.rogue("app", "inject = ['db']");
    dshd.rogue("db", "");
    dshd.rogue("cache", "after = ['app']");
    dshd.config("[plugins.app.config]\nfarewell = 'db.hello'");
    dshd.start_bare();
    assert_eq!(only(dshd.journal(), &["activate"]), ["db activate", "app activate", "cache activate"]);

    dshd.run(["plugin", "disable", "db"]).ok();
    assert_eq!(
        only(dshd.journal(), &["deactivate"]),
        ["app deactivate dependency db", "db deactivate disabled"]
    );
    assert_has(&dshd.daemon().reason("app"), "waiting for `db`, which nothing provides; `db` would");

    dshd.run(["plugin", "enable", "db"]).ok();
    assert_eq!(
        only(dshd.journal(), &["initialize", "activate"]),
        ["db initialize", "db activate", "app activate"]
    );

    kill(dshd.daemon().pid, Signal::SIGTERM);
    until("the daemon has stopped", || !dshd.socket().exists());
    assert_eq!(
        only(dshd.journal(), &["deactivate"]),
        ["cache deactivate stop", "app deactivate stop db", "db deactivate stop"]
    );
}

#[test]
fn a_bad_entry_fails_alone_with_a_reason() {
    let dshd = Dshd::new();
    dshd.rogue("good", "");
    dshd.rogue("needy", "inject = ['godo']");
    dshd.rogue("a", "inject = ['b']");
    dshd.rogue("b", "inject = ['a']");
    dshd.rogue("rival", "provides = ['good']");
    dshd.rogue("absent", "command = ['./nothing']");
    dshd.rogue("plain", "command = ['./rogue.py']");
    dshd.rogue("slip", "[[listens]]\nevent = 'e'\ngaurd = true");
    dshd.rogue("typed", "lazy = 'yes'");
    for name in ["exits", "refuses"] {
        dshd.rogue(name, "");
    }
    dshd.write(dshd.home.join("plugins/empty/readme"), "");
    dshd.config("[daemon]\nrestarts = 2\n[plugins.exits.config]\nexit = 'initialize'\n[plugins.refuses.config]\nfail = 'initialize'");
    let daemon = dshd.start_bare();

    assert_eq!(daemon.hello("good")["id"], "good");
    for (id, state, reason) in [
        ("needy", "pending", "waiting for `godo`, which nothing provides; did you mean `good`?"),
        ("a", "pending", "cycle: a → b → a"),
        ("rival", "pending", "`good` is provided by `good` already"),
        ("absent", "failed", "nothing` could not be started"),
        ("plain", "failed", "chmod +x"),
        ("slip", "failed", "has no key `gaurd`; did you mean `guard`?"),
        ("typed", "failed", "plugin.toml:5: `lazy`"),
        ("exits", "failed", "exited with status 3: it all went wrong"),
        ("refuses", "failed", "`initialize` failed: not today"),
        ("empty", "failed", "has no plugin.toml"),
    ] {
        assert_has(&daemon.reason(id), reason);
        assert_eq!(daemon.entry(id)["state"], state, "{id}");
    }
    assert_eq!(daemon.entry("exits")["restarts"], 2);
    daemon.refuses("exits.hello", json!({}), UNAVAILABLE, "it all went wrong");

    dshd.run(["stop"]).ok();
    dshd.run(["plugin", "disable", "exits"]).ok();
    assert_eq!(dshd.start_bare().entry("exits")["state"], "disabled");
}

#[test]
fn a_reason_follows_the_chain_of_providers_to_its_cause() {
    let dshd = Dshd::new();
    dshd.rogue("store", "command = ['./nothing']");
    for (id, needed) in [
        ("log", "store"),
        ("agent", "log"),
        ("page", "agent"),
        ("needy", "absent"),
        ("after-needy", "needy"),
        ("a", "b"),
        ("b", "a"),
        ("after-cycle", "a"),
    ] {
        dshd.rogue(id, &format!("inject = ['{needed}']"));
    }
    let daemon = dshd.start_bare();
    for (id, reason) in [
        (
            "page",
            "waiting for `agent`, which needs `log`, which needs `store`, whose provider `store` has failed: ",
        ),
        ("page", "nothing` could not be started"),
        ("after-needy", "waiting for `needy`, which needs `absent`, which nothing provides"),
        ("after-cycle", "waiting for `a`, whose provider `a` cannot start: cycle: a → b → a"),
    ] {
        assert_has(&daemon.reason(id), reason);
    }
}

#[test]
fn optional_services_let_two_plugins_use_each_other_and_undeclared_ones_are_refused() {
    let dshd = Dshd::new();
    dshd.rogue("a", "optional = ['b']");
    dshd.rogue("b", "inject = ['a']");
    dshd.rogue("c", "");
    let daemon = dshd.start_bare();
    assert_eq!(daemon.call("a.call", json!({"method": "b.hello"}))["id"], "b");
    daemon.refuses("c.call", json!({"method": "a.hello"}), FORBIDDEN, "add it to `inject` or `optional`");
    daemon.refuses("a.recurse", json!({"from": "a", "to": "b"}), LIMIT, "calls nest deeper than 64");
}

#[test]
fn a_lazy_entry_has_a_process_only_while_it_is_used() {
    let dshd = Dshd::new();
    dshd.rogue("sleepy", "lazy = true\n[[contributes.things]]\nname = 'one'");
    dshd.rogue("user", "inject = ['sleepy']");
    dshd.config("[daemon]\nidle_ms = 100");
    let daemon = dshd.start_bare();
    assert_eq!(dshd.journal(), ["user initialize", "user activate"]);
    assert_eq!(daemon.call("contribution/list", json!({"point": "things"}))[0]["name"], "one");
    assert_eq!(daemon.entry("sleepy")["state"], "idle");

    let first = pid(&daemon.hello("sleepy")["pid"]);
    until("it has stopped", || !is_alive(first));
    assert_eq!(
        dshd.journal(),
        ["sleepy initialize", "sleepy activate", "sleepy deactivate idle", "sleepy shutdown"]
    );
    assert_ne!(daemon.hello("sleepy")["pid"], first);
}

#[test]
fn children_go_with_their_parent_in_reverse_order() {
    let dshd = Dshd::new();
    let child = dshd.rogue_at(dshd.root().join("child"), "provides = []");
    let parent = dshd.rogue("parent", "");
    let mount = |id| format!("{{ id = '{id}', entry.path = {child:?} }}");
    dshd.config(&format!(
        "[plugins.parent.config]\nmount = [{}, {}]\nadd = [{{ provide = 'extra' }}]",
        mount("one"),
        mount("two")
    ));
    let daemon = dshd.start_bare();
    assert_eq!(daemon.hello("extra")["id"], "parent");
    assert_eq!(daemon.entry("parent/two")["state"], "active");
    dshd.journal();

    fs::rename(parent, dshd.root().join("away")).unwrap();
    dshd.config("");
    daemon.wait_entry("parent", Value::is_null);
    let expected = ["parent/two shutdown removed", "parent/one shutdown removed", "parent shutdown removed"];
    assert_eq!(only(dshd.journal(), &["shutdown"]), expected);
    assert_eq!(daemon.call("plugin/list", json!({})), json!([]));
}

#[test]
fn a_thousand_mounts_leave_the_daemon_as_it_was() {
    let dshd = Dshd::new();
    let script =
        r#"while read -r line; do id=${line#*\"id\":}; echo "{\"id\":${id%%,*},\"result\":{}}"; done"#;
    dshd.write("light/main.sh", script);
    dshd.write("light/plugin.toml", "command = ['sh', 'main.sh']\nprovides = ['light']");
    let daemon = dshd.start_bare();
    let mut client = daemon.client();
    let mut cycle = |range: std::ops::Range<u32>| {
        for number in range {
            let mount = json!({"id": format!("n{number}"), "entry": {"path": dshd.work.join("light")}});
            let id = client.call("entry/mount", mount).unwrap();
            client.call("light.work", json!({})).unwrap();
            client.call("entry/unmount", json!({"id": id})).unwrap();
        }
    };
    let files = || fs::read_dir(format!("/proc/{}/fd", daemon.pid)).unwrap().count();
    let kibibytes = || {
        let status = fs::read_to_string(format!("/proc/{}/status", daemon.pid)).unwrap();
        let line = status.lines().find(|line| line.starts_with("RssAnon")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap()
    };
    cycle(0..50);
    let (files_before, memory_before) = (files(), kibibytes());
    cycle(50..1050);
    until("the files are closed", || files() <= files_before);
    assert!(kibibytes() < memory_before + 256, "{memory_before} KiB became {}", kibibytes());
    assert_eq!(fs::read_dir(dshd.home.join("data")).unwrap().count(), 0);
}
