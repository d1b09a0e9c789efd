//! A workspace's config and plugins load only after `dshd trust`, and only as they were then.

use std::{fs, os::unix::fs::symlink};

use crate::{support::*, world::World};

const PROGRAM: &str = include_str!("../../plugins/examples/greeter/greeter.py");
const MANIFEST: &str = include_str!("../../plugins/examples/greeter/plugin.toml");

fn add_greeter(dshd: &Dshd) {
    dshd.write(".dshd/plugins/greeter/plugin.toml", MANIFEST);
    dshd.write(".dshd/plugins/greeter/greeter.py", PROGRAM);
}

fn greeting(world: &mut World) -> String {
    world.call("scope/settle", json!({})).unwrap();
    world.tool("greet", json!({"name": "you"})).text
}

fn notices(world: &World) -> Vec<String> {
    let logged = world.dshd.session(&world.session).logged("session/notice");
    logged.iter().map(|notice| notice["text"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_run_gets_one_notice_before_trust_and_the_plugin_after() {
    let model = Model::answers(|_| Response::text("done"));
    let dshd = Dshd::with(&model);
    add_greeter(&dshd);
    dshd.write(
        ".dshd/plugins/greeter/greeter.py",
        format!("open({:?}, 'w')\n{PROGRAM}", dshd.work.join("ran")),
    );
    assert_eq!(dshd.run(["run", "hi"]).ok().stderr.matches("dshd trust").count(), 1);
    assert!(!dshd.run(["run", "--resume", &dshd.last_session(), "hi"]).ok().stderr.contains("dshd trust"));
    assert_has(&dshd.run(["trust", "--show"]).ok().stdout, "new: .dshd/plugins/greeter/plugin.toml\n@@");
    assert!(!dshd.work.join("ran").exists() && !model.request(1).text.contains("greet"));

    assert_has(&dshd.run(["trust"]).ok().stdout, &format!("Trusted {}.", dshd.work.display()));
    assert_has(&dshd.run(["trust"]).ok().stdout, "Nothing is new");
    assert_eq!(dshd.run(["trust", "--list"]).ok().stdout, format!("{}\n", dshd.work.display()));
    assert!(!dshd.run(["run", "hi"]).ok().stderr.contains("dshd trust"));
    assert_has(&model.request(2).text, "Greet someone by name.");
    dshd.run(["run", "--safe-mode", "hi"]).ok();
    assert!(!model.request(3).text.contains("greet"));
}

#[test]
fn sessions_run_the_files_as_they_were_trusted_and_follow_each_decision_at_once() {
    let dshd = Dshd::new();
    add_greeter(&dshd);
    let mut world = World::start(dshd);
    assert_has(&greeting(&mut world), "there is no tool `greet`");
    world.dshd.run(["trust"]).ok();
    assert_eq!(greeting(&mut world), "Hello, you!");

    world.bash("sed -i s/Hello/Changed/ .dshd/plugins/greeter/greeter.py");
    world.open(json!({}));
    assert_eq!(greeting(&mut world), "Hello, you!");
    assert!(matches!(&notices(&world)[..], [only] if only.contains("have changed since you trusted them")));
    let snapshot = world.call("trust.snapshot", json!({})).unwrap()["path"].as_str().unwrap().to_owned();
    assert_has(&world.bash(&format!("echo >> {snapshot}/.dshd/plugins/greeter/greeter.py")), "exit code");

    let shown = world.dshd.run(["trust"]).ok().stdout;
    assert!(shown.contains("changed: .dshd/plugins/greeter/greeter.py") && !shown.contains("plugin.toml"));
    assert_eq!(greeting(&mut world), "Changed, you!");
    world.daemon.kill_entry("trust");
    assert_eq!(greeting(&mut world), "Changed, you!");
    world.daemon.call("trust.list", json!({}));
    assert_has(&world.dshd.run(["trust", "--revoke"]).ok().stdout, "trusted no more");
    assert_has(&greeting(&mut world), "there is no tool `greet`");
    assert!(!fs::exists(snapshot).unwrap());
}

#[test]
fn the_entries_are_for_that_workspace_its_folders_and_their_subagents_alone() {
    let dshd = Dshd::new();
    add_greeter(&dshd);
    dshd.write(".dshd/config.toml", "\u{feff}[plugins.greeter.config]\r\ngreeting = \"Hi\"");
    dshd.write("sub/.mcp.json", "{}");
    Running::spawn(dshd.program("git").args(["init", "-q", "vendored"])).wait().ok();
    dshd.run(["trust"]).ok();
    let mut world = World::start(dshd);
    let (parent, work) = (world.session.clone(), world.files.clone());
    for (open, expected, told) in [
        (json!({"parent": parent}), "Hi, you!", 0),
        (json!({"cwd": work.join("sub")}), "Hi, you!", 1),
        (json!({"cwd": work.join("vendored")}), "Hi, you!", 0),
        (json!({"cwd": world.dshd.user}), "there is no tool", 0),
        (json!({"session": parent, "cwd": world.dshd.user}), "there is no tool", 0),
    ] {
        world.session = world.dshd.open(open).unwrap().id;
        assert_has(&greeting(&mut world), expected);
        assert_eq!(notices(&world).len(), told, "{:?}", notices(&world));
    }
}

#[test]
fn a_workspace_can_configure_the_sandbox_and_bring_rules() {
    let dshd = Dshd::new();
    let config =
        "[plugins.sandbox.config]\nwritable = ['~']\n[plugins.rules.config]\ndeny = [{ tool = 'glob' }]";
    dshd.write(".dshd/config.toml", config);
    let mut world = World::start(dshd);
    assert_has(&world.bash("touch ~/a"), "only in the sandbox's copy");
    world.dshd.run(["trust"]).ok();
    world.call("scope/settle", json!({})).unwrap();
    assert_eq!(world.bash("touch ~/a"), "(no output)");
    world.tool("glob", json!({"pattern": "*"})).fails("forbids it");
}

#[test]
fn a_symlink_is_trusted_by_its_content_and_a_grant_by_what_was_reviewed() {
    let dshd = Dshd::new();
    symlink(dshd.write("real.json", "{}"), dshd.work.join(".mcp.json")).unwrap();
    let (daemon, cwd) = (dshd.start(), json!({"cwd": dshd.work}));
    let grant = json!({"cwd": dshd.work, "digest": daemon.call("trust.review", cwd.clone())["digest"]});
    dshd.write("real.json", "{ }");
    assert_has(&daemon.try_call("trust.grant", grant).unwrap_err().message, "changed while you reviewed");
    assert!(daemon.call("trust.snapshot", cwd.clone()).is_null());

    dshd.run(["trust"]).ok();
    dshd.write("real.json", "later");
    let snapshot = daemon.call("trust.snapshot", cwd);
    assert_eq!(dshd.read(format!("{}/.mcp.json", snapshot["path"].as_str().unwrap())), "{ }");
}

#[test]
fn what_cannot_be_trusted_is_refused_with_the_cause_and_the_last_snapshot_stays() {
    let dshd = Dshd::new();
    dshd.config("[plugins.trust.config]\nmax_bytes = 10_000");
    let mut world = World::start(dshd);
    world.dshd.run(["trust"]).fails("there is nothing to trust");
    world.dshd.run(["trust", "missing"]).fails("missing");
    add_greeter(&world.dshd);
    world.dshd.run(["trust"]).ok();
    world.write("tool/plugin.toml", MANIFEST);
    for (config, cause) in [
        ("\n[plugins.greeter", "line 2"),
        ("[plugin.greeter]", "unknown field `plugin`"),
        ("[plugins.tool]\npath = '../tool'", "which is not trusted"),
        (
            &format!("[plugins.tool]\npath = {:?}", world.files.join(".dshd/plugins/greeter")),
            "which is not trusted",
        ),
        ("[plugins.approval]\ndisabled = true", "cannot be disabled here"),
        (&"#".repeat(10_001), "`max_bytes`"),
    ] {
        world.write(".dshd/config.toml", config);
        world.dshd.run(["trust"]).fails(cause);
    }
    world.open(json!({}));
    assert_eq!((greeting(&mut world).as_str(), notices(&world).len()), ("Hello, you!", 1));
}

#[test]
fn a_broken_plugin_fails_alone_but_no_session_opens_without_what_the_config_names() {
    let dshd = Dshd::new();
    add_greeter(&dshd);
    dshd.write(".dshd/plugins/broken/plugin.toml", "command = ");
    dshd.run(["trust"]).ok();
    let mut world = World::start(dshd);
    assert_eq!(greeting(&mut world), "Hello, you!");
    assert_has(&notices(&world)[0], "`broken` is not loaded");

    world.write(".dshd/config.toml", "[plugins.sandbox.config]\nnetwrok = false");
    world.dshd.run(["trust"]).fails("netwrok");
    assert_has(&world.dshd.open(json!({})).err().unwrap().message, "`[plugins.sandbox]` cannot be loaded");
}

#[test]
fn files_to_trust_are_sought_up_to_the_root_of_the_repository_and_no_further() {
    let dshd = Dshd::new();
    dshd.write(".mcp.json", "{}");
    dshd.write("sub/file", "");
    dshd.start();
    dshd.run(["trust", "sub"]).fails("there is nothing to trust");
    dshd.write(".git/HEAD", "");
    assert_has(&dshd.run(["trust", "sub"]).ok().stdout, &format!("Trusted {}.", dshd.work.display()));
}

#[test]
fn the_users_own_files_are_no_workspace() {
    let dshd = Dshd::new();
    let home = dshd.write(".dshd/config.toml", "").parent().unwrap().to_owned();
    let dshd = dshd.env("DSHD_HOME", home);
    dshd.write(dshd.user.join(".claude/settings.json"), "{}");
    let mut world = World::start(dshd);
    assert!(notices(&world).is_empty());
    world.session = world.dshd.open(json!({"cwd": world.dshd.user})).unwrap().id;
    assert!(notices(&world).is_empty());
}

#[test]
fn on_a_terminal_the_files_are_shown_as_text_and_the_default_is_no() {
    let dshd = Dshd::new();
    dshd.write(".mcp.json", "\u{1b}[2Khidden");
    dshd.start();
    for (keys, code, trusted) in [("\r", 1, 0), ("y\r", 0, 1)] {
        let mut terminal = dshd.terminal(["trust"]);
        terminal.shows("␛[2Khidden").shows("[y/N]").keys(keys);
        assert_eq!(terminal.wait(), Some(code));
        assert_eq!(dshd.run(["trust", "--list"]).ok().stdout.lines().count(), trusted);
    }
}

#[test]
fn a_file_reference_starts_from_the_workspaces_own_folder() {
    let dshd = Dshd::new();
    add_greeter(&dshd);
    dshd.write(".dshd/word.txt", "Good\n");
    dshd.write(".dshd/plugins/greeter/word.txt", "day\n");
    let config = "greeting = '${file:word.txt} ${file:plugins/greeter/word.txt} $${file:x}'";
    dshd.write(".dshd/config.toml", format!("[plugins.greeter.config]\n{config}"));
    dshd.run(["trust"]).ok();
    dshd.write(".dshd/plugins/greeter/word.txt", "night\n");
    assert_eq!(greeting(&mut World::start(dshd)), "Good day ${file:x}, you!");
}

#[test]
fn a_remote_session_says_that_the_rules_of_its_workspace_are_off() {
    let world = World::remote();
    world.write(".dshd/config.toml", "[plugins.rules.config]\ndeny = [{ tool = 'glob' }]");
    world.dshd.write("replies.toml", "[[reply]]\ntext = 'done'");
    let agent = world.dshd.session(&world.session);
    let model = format!("scripted/{}", world.dshd.work.join("replies.toml").display());
    agent.call("agents.configure", json!({"settings": {"model": model}}));
    agent.ask("go");
    assert_has(&notices(&world).concat(), ".dshd/config.toml. A remote session loads nothing");
}
