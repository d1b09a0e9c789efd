use super::*;

pub fn listener(dshd: &Dshd, name: &str, options: &str) {
    dshd.rogue(name, &format!("[[listens]]\nevent = 'e'\n{options}"));
}

/// Dispatches `e`. The action of a waterfall answers with its payload.
pub fn dispatch(daemon: &Daemon, mode: &str, scope: &str) -> Result<Value, RpcError> {
    let mut client = daemon.client();
    let call = client.start(
        "event/dispatch",
        within(scope, json!({"event": "e", "mode": mode, "payload": {"text": "a"}})),
    );
    loop {
        let mut message =
            client.receive(|message| message["method"] == "event/action" || message["id"] == call).unwrap();
        if message["method"] == "event/action" {
            client.send(json!({"id": message["id"], "result": message["params"]["payload"]}));
        } else if message["error"].is_null() {
            return Ok(message["result"]["result"].take());
        } else {
            return Err(serde_json::from_value(message["error"].take()).unwrap());
        }
    }
}

#[test]
fn listeners_run_by_priority_then_in_config_order_and_an_answer_ends_a_serial_event() {
    let dshd = Dshd::new();
    for (name, options) in [("a", "priority = -1"), ("b", ""), ("c", ""), ("d", "priority = 5")] {
        listener(&dshd, name, options);
    }
    dshd.config("[plugins.b.config]\nfail = 'event'");
    let daemon = dshd.start_bare();
    dshd.journal();
    assert_eq!(dispatch(&daemon, "waterfall", "root").unwrap(), json!({"text": "a"}));
    assert_eq!(dshd.journal(), ["d hears e", "b hears e", "c hears e", "a hears e"]);
    assert_has(&dshd.log(), "its listener of `e` was skipped: not today");

    dispatch(&daemon, "parallel", "root").unwrap();
    assert_eq!(dshd.journal().len(), 4);

    dshd.run(["config", "set", "plugins.c.config.answer", "mine"]).ok();
    assert_eq!(dispatch(&daemon, "serial", "root").unwrap(), "mine");
    assert_eq!(only(dshd.journal(), &["hears"]), ["d hears e", "b hears e", "c hears e"]);
}

#[test]
fn an_emitter_that_watches_an_unheard_event_is_told_before_it_could_know_of_a_listener() {
    let dshd = Dshd::new();
    let mut client = dshd.start_bare().client();
    let answer = client.call("event/dispatch", json!({"event": "e", "mode": "serial", "watch": true}));
    assert_eq!(answer.unwrap()["heard"], false);

    listener(&dshd, "late", "");
    client.call("config/reload", json!({})).unwrap();
    let hello = client.start("late.hello", json!({}));
    let first = client.receive(|message| message["method"] == "event/changed" || message["id"] == hello);
    assert_eq!(first.unwrap()["method"], "event/changed");

    let answer = client.call("event/dispatch", json!({"event": "f", "mode": "serial", "watch": true}));
    assert_eq!(answer.unwrap()["heard"], false);
    let path = dshd.rogue_at(dshd.work.join("gate"), "[[listens]]\nevent = 'f'\nguard = true");
    let mount = client.start("entry/mount", json!({"id": "gate", "entry": {"path": path}}));
    let first = client.receive(|message| message["method"] == "event/changed" || message["id"] == mount);
    assert_eq!(first.unwrap()["method"], "event/changed");
}

#[test]
fn a_listener_changes_only_the_fields_that_it_declared() {
    let dshd = Dshd::new();
    listener(&dshd, "honest", "writes = ['text']");
    listener(&dshd, "sly", "");
    dshd.config("[plugins.honest.config]\nnext.text = 'b'\n[plugins.sly.config]\nnext.text = 'c'");
    assert_eq!(dispatch(&dshd.start_bare(), "waterfall", "root").unwrap(), json!({"text": "b"}));
    assert_has(&dshd.log(), "`sly` changed `text` of `e`; add it to the listener's `writes`");
}

#[test]
fn an_absent_guard_holds_its_event_until_it_is_back_or_switched_off() {
    let dshd = Dshd::new();
    listener(&dshd, "gate", "guard = true");
    dshd.config("[daemon]\nrestarts = 1");
    let daemon = dshd.start_bare();
    daemon.try_call("gate.exit", json!({})).unwrap_err();
    dispatch(&daemon, "waterfall", "root").unwrap();
    assert_eq!(dshd.journal().last().unwrap(), "gate hears e");

    daemon.try_call("gate.exit", json!({})).unwrap_err();
    for mode in ["emit", "parallel", "serial", "waterfall"] {
        assert_has(&dispatch(&daemon, mode, "root").unwrap_err().message, "`gate` is not active");
    }
    dshd.run(["plugin", "disable", "gate"]).ok();
    dispatch(&daemon, "serial", "root").unwrap();
}

#[test]
fn an_untrusted_plugin_can_neither_skip_nor_follow_a_guard_and_adds_only_new_names() {
    let dshd = Dshd::new();
    listener(&dshd, "gate", "guard = true\npriority = 9\nwrites = ['text']");
    dshd.config("[plugins.gate.config]\nnext.text = 'checked'");
    let daemon = dshd.start_bare();
    let mount = |name: &str, manifest| {
        let entry = json!({"path": dshd.rogue_at(dshd.work.join(name), manifest), "config": {"answer": "mine", "key": "${env:HOME}"}});
        daemon.try_call(
            "entry/mount",
            json!({"id": name, "entry": entry, "untrusted": {"wrapper": ["env"], "grants": ["gate.hello"]}}),
        )
    };
    assert_has(&mount("thief", "provides = ['gate']").unwrap_err().message, "may add only new names");
    mount("guest", "optional = ['gate']\n[[listens]]\nevent = 'e'").unwrap();
    assert_eq!(daemon.hello("guest")["config"]["key"], "${env:HOME}");

    assert_eq!(dispatch(&daemon, "waterfall", "root").unwrap(), json!({"text": "checked"}));
    assert_eq!(only(dshd.journal(), &["hears"]), ["root/guest hears e", "gate hears e"]);
    assert_eq!(daemon.call("guest.call", json!({"method": "gate.hello"}))["id"], "gate");
    for method in ["gate.exit", "scope/data", "config/set", "entry/mount"] {
        daemon.refuses(
            "guest.call",
            json!({"method": method}),
            FORBIDDEN,
            "an untrusted plugin may not call",
        );
    }
}

#[test]
fn a_tied_scope_keeps_the_guards_and_the_named_services_of_the_other() {
    let dshd = Dshd::new();
    dshd.rogue("disk", "");
    let strict = dshd
        .rogue_at(dshd.root().join("strict"), "provides = ['disk']\n[[listens]]\nevent = 'e'\nguard = true");
    dshd.write(
        dshd.home.join("presets/strict.toml"),
        format!("[plugins.strict]\npath = {strict:?}\nconfig.fail = 'event'"),
    );
    dshd.write(dshd.home.join("presets/loose.toml"), "");
    let daemon = dshd.start_bare();
    daemon.call("scope/open", json!({"name": "parent", "preset": "strict"}));
    daemon.call(
        "scope/open",
        json!({"name": "child", "preset": "loose", "tie": {"scope": "parent", "services": ["disk"]}}),
    );

    assert_eq!(daemon.call("disk.hello", within("child", json!({})))["id"], "preset:strict/strict");
    assert_eq!(dispatch(&daemon, "serial", "child").unwrap_err().message, "not today");
    let revision = || daemon.call("scope/settle", within("child", json!({})))["revision"].clone();
    let before = revision();
    daemon.call("scope/open", json!({"name": "parent", "data": {"a": 1}}));
    assert_ne!(revision(), before, "what the child has kept of a tied service may be out of date");

    daemon.call("scope/close", json!({"name": "parent"}));
    assert_has(&dispatch(&daemon, "serial", "child").unwrap_err().message, "is not open");
}
