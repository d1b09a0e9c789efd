use super::*;

#[test]
fn the_plugin_commands_show_states_needs_and_hooks() {
    let dshd = Dshd::new();
    dshd.rogue("db", "");
    dshd.rogue("app", "inject = ['db']\noptional = ['mail']\n[[listens]]\nevent = 'e'\nguard = true");
    dshd.start_bare();
    let listed = dshd.run(["plugin", "list", "--json"]).json();
    assert_eq!(
        (&listed[0]["id"], &listed[0]["state"], &listed[0]["reason"]),
        (&json!("app"), &json!("active"), &Value::Null)
    );
    assert!(is_alive(pid(&listed[0]["pid"])) && listed[0]["memory"].as_u64() > Some(0));
    assert_has(&dshd.run(["plugin", "list"]).ok().stdout, "MiB");
    assert_has(&dshd.run(["plugin", "info", "app"]).ok().stdout, "guards    e (priority 0)");
    let graph = dshd.run(["plugin", "graph"]).ok().stdout;
    assert_has(&graph, "app (active)\n  needs   db (from db)\n  may use mail (nothing provides it)");
    assert_has(&dshd.run(["plugin", "graph", "--dot"]).ok().stdout, r#""app" -> "db""#);
    for command in ["info", "reload", "enable", "disable"] {
        dshd.run(["plugin", command, "apps"]).fails("did you mean `app`?");
    }
    assert_has(&dshd.run(["plugin", "enable", "system-prompt"]).ok().stdout, "system-prompt is active");
}

#[test]
fn logs_show_what_a_plugin_prints_and_follow_it() {
    let dshd = Dshd::new();
    dshd.rogue("noisy", "");
    dshd.rogue("other", "");
    let daemon = dshd.start_bare();
    let following = dshd.spawn(["logs", "-f", "--plugin", "noisy"]);
    following.stdout_has("noisy: active");
    daemon.call("noisy.garbage", json!({}));
    let shown = following.stdout_has("noisy: Listening!");
    assert!(!shown.contains("other") && !shown.contains('\0'), "{shown}");

    let mut client = daemon.client();
    for _ in 0..600 {
        client.call("log/write", json!({"message": "x".repeat(16_000)})).unwrap();
    }
    assert!(dshd.home.join("logs/dshd.log.1").exists());
    daemon.call("noisy.call", json!({"method": "log/write", "params": {"message": "after the rotation"}}));
    following.stdout_has("noisy: after the rotation");
    assert_has(&dshd.run(["logs", "--plugin", "noisy"]).ok().stdout, "Listening!");
}

#[test]
fn the_service_unit_passes_systemds_check() {
    let dshd = Dshd::new();
    let home = dshd.root().join("100% \"my\" $home");
    let dshd = dshd.env("DSHD_HOME", home);
    dshd.run(["service", "install"]).ok();
    let unit = dshd.user.join(".config/systemd/user/dshd.service");
    assert_has(&dshd.read(&unit), r#"100%% \"my\" $home""#);
    let verified =
        Running::spawn(dshd.program("systemd-analyze").args(["verify", "--recursive-errors=no"]).arg(&unit));
    assert!(!verified.wait().ok().stderr.contains("dshd.service"));

    let link =
        dshd.write(unit.with_file_name("default.target.wants/other"), "").with_file_name("dshd.service");
    std::os::unix::fs::symlink(&unit, &link).unwrap();
    dshd.run(["service", "uninstall"]).ok();
    assert!(!unit.exists() && !link.is_symlink());
    assert_has(&dshd.run(["service", "uninstall"]).ok().stdout, "nothing was removed");

    dshd.write(&unit, "[Unit]");
    dshd.run(["service", "uninstall"]).fails("was not written by dshd");
    dshd.run(["service", "install"]).fails("was not written by dshd");
}

#[test]
fn the_doctor_passes_a_sound_set_up_and_names_each_fault() {
    let model = Model::plays([]);
    assert_has(&Dshd::with(&model).run(["doctor", "--offline"]).ok().stdout, "ok    sandbox");
    assert!(model.requests().is_empty());

    let dshd = Dshd::new();
    dshd.rogue("needy", "inject = ['db']");
    let report = dshd.run(["doctor"]);
    assert_eq!(report.code, Some(1));
    assert_has(&report.stdout, "FAIL  plugins  `needy`: waiting for `db`");
    assert_has(&report.stdout, "FAIL  model");
}
