//! Narrow approvals: exceptions to the sandbox, prefixes of commands, and added directories.

use std::{fs, os::unix::fs::symlink, path::PathBuf};

use crate::{
    approvals::{MEDDLER, answered, command, each, wider},
    support::*,
    world::{World, in_both_worlds},
};

in_both_worlds!(a_path_is_shown_and_kept_as_the_world_resolves_it);

fn allowing(command: &str, exceptions: &[&str]) -> Value {
    json!({"command": command, "sandbox_allow": exceptions})
}

/// Makes a directory beside the workspace.
fn beside(dshd: &Dshd, name: &str) -> PathBuf {
    let dir = dshd.root().join(name);
    fs::create_dir_all(&dir).unwrap();
    dir
}

/// Whether a command that asks for nothing really changes that directory.
fn can_change(world: &mut World, name: &str) -> bool {
    world.bash(&format!("touch ../{name}/probe"));
    fs::remove_file(world.dshd.root().join(name).join("probe")).is_ok()
}

fn exceptions(world: &mut World) -> Value {
    world.call("sandbox.policy", json!({})).unwrap()["exceptions"].take()
}

#[test]
fn an_exception_for_one_call_opens_that_path_alone_and_only_then() {
    let mut world = World::local();
    let (cache, other) = (world.dshd.user.join("tool"), beside(&world.dshd, "other"));
    let call = allowing("touch ~/tool/a ../other/a", &["~/tool/"]);
    world.tool("bash", &call).fails("has not granted the exception").fails("--allow");
    answered(&mut world, "bash", call.clone(), "deny").1.fails("the user denied it");
    assert!(!cache.exists());

    let (question, _) = answered(&mut world, "bash", call.clone(), "once");
    assert_eq!(question["title"], "Also write `~/tool/`?");
    assert_eq!(each(&question["choices"], "id"), json!(["once", "session", "always", "deny"]));
    assert_eq!(each(&question["exhibits"], "text"), json!([call["command"]]));
    assert!(cache.join("a").exists() && !other.join("a").exists());
    world.tool("bash", call).fails("has not granted");

    let job =
        json!({"command": "touch ../other/job", "sandbox_allow": ["../other"], "run_in_background": true});
    world.tool("bash", &job).fails("has not granted");
    answered(&mut world, "bash", job, "once").1.ok();
    until("the job has written", || other.join("job").exists());
}

fn a_path_is_shown_and_kept_as_the_world_resolves_it(world: &mut World) {
    world.bash("ln -s /opt/dshd-test/first link");
    let question = answered(world, "bash", allowing("true", &["read:link/a/../b"]), "session").0;
    assert_eq!(question["title"], "Also read `/opt/dshd-test/first/b`?");
    assert_eq!(exceptions(world), json!(["read:/opt/dshd-test/first/b"]));
    world.bash("ln -sfn /opt/dshd-test/second link");
    world.tool("bash", allowing("true", &["read:link/b"])).fails("`read:/opt/dshd-test/second/b`");
}

#[test]
fn an_exception_for_the_session_reaches_file_tools_and_subagents_and_outlives_a_crash() {
    let mut world = World::local();
    let lib = beside(&world.dshd, "lib");
    let parent = world.session.clone();
    let earlier = world.dshd.open(json!({"parent": parent})).unwrap().id;
    assert!(!can_change(&mut world, "lib"));
    answered(&mut world, "bash", allowing("true", &["../lib"]), "session").1.ok();
    world.tool("write", json!({"file_path": "../lib/a", "content": "x"})).ok();
    world.tool("bash", allowing("touch ../lib/b", &["../lib/", "../lib/b", "."])).ok();
    assert!(lib.join("a").exists() && lib.join("b").exists());
    for session in [earlier, world.dshd.open(json!({"parent": parent})).unwrap().id] {
        world.session = session;
        assert!(can_change(&mut world, "lib"));
    }

    world.daemon.kill();
    let mut world = World::start(world.dshd);
    assert!(!can_change(&mut world, "lib"));
    world.session = world.dshd.open(json!({"session": parent})).unwrap().id;
    assert_eq!(exceptions(&mut world), json!([lib]));
    assert_eq!(
        command(&world, "/approvals").unwrap(),
        format!("1. writing `{}` (this session)", lib.display())
    );
    command(&world, "/approvals forget 1").unwrap();
    assert!(!can_change(&mut world, "lib"));
}

#[test]
fn a_saved_exception_holds_in_every_session_of_its_directory_until_it_is_forgotten() {
    let mut world = World::local();
    let first = world.session.clone();
    world.open(json!({}));
    let (question, _) = answered(&mut world, "bash", allowing("true", &["secrets"]), "always");
    assert_has(question["title"].as_str().unwrap(), "Give programs the real values of this directory's .env");
    world.session = world.dshd.open(json!({"cwd": beside(&world.dshd, "elsewhere")})).unwrap().id;
    assert_eq!(exceptions(&mut world), json!([]));
    world.open(json!({"permission": "read-only"}));
    assert_eq!(exceptions(&mut world), json!(["secrets"]));
    world.tool("bash", allowing("true", &["secrets"])).ok();
    let last = std::mem::replace(&mut world.session, first);
    assert_eq!(exceptions(&mut world), json!(["secrets"]));

    command(&world, "/approvals forget all").unwrap();
    world.session = last;
    assert_eq!(exceptions(&mut world), json!([]));

    // As the user's editor or another daemon would.
    command(&world, "/allow secrets").unwrap();
    world.bash("true");
    world.dshd.write(world.dshd.home.join("data/approval/saved.json"), "[");
    world.bash("true");
    assert_eq!(exceptions(&mut world), json!([]));
    assert_has(
        &json!(of_type(&world.dshd.events(&world.session), "session/notice")).to_string(),
        "fix or remove",
    );
}

#[test]
fn a_shell_that_lasts_does_not_keep_a_forgotten_exception() {
    let mut world = World::local();
    beside(&world.dshd, "lib");
    world.enable("tool-terminal");
    command(&world, "/add-dir ../lib").unwrap();
    let id = world.tool("terminal_open", json!({"command": "sh"})).value["sessionId"].clone();
    command(&world, "/approvals forget all").unwrap();
    world.tool("terminal_send", json!({"sessionId": id, "text": "true"})).fails("wider permission");

    world.open(json!({"preset": "minimal"}));
    assert!(!can_change(&mut world, "lib"));
    command(&world, "/add-dir ../lib").unwrap();
    assert!(can_change(&mut world, "lib"));
    command(&world, "/approvals forget all").unwrap();
    assert!(!can_change(&mut world, "lib"));
}

#[test]
fn a_session_that_moves_keeps_its_directories_and_not_its_secrets() {
    let mut world = World::local();
    let lib = beside(&world.dshd, "lib");
    let (question, _) = answered(&mut world, "bash", allowing("true", &["secrets", "../lib"]), "session");
    assert_eq!(question["title"], "Allow all of these?");
    assert_eq!(question["exhibits"][1]["text"], format!("Also write `{}`?", lib.display()));
    world.dshd.open(json!({"session": world.session, "cwd": beside(&world.dshd, "moved")})).unwrap();
    assert_eq!(exceptions(&mut world), json!([lib]));
}

#[test]
fn an_exception_for_a_directory_does_not_approve_what_is_hidden_in_it() {
    let mut world = World::configured("[plugins.sandbox.config]\nhidden = ['../lib/private']");
    world.dshd.write(beside(&world.dshd, "lib").join("private/a"), "kept apart");
    command(&world, "/add-dir ../lib").unwrap();
    for exception in ["../lib/private", "read:../lib/private/a"] {
        world.tool("bash", allowing("true", &[exception])).fails("has not granted");
    }
    let read = allowing("cat ../lib/private/a", &["read:../lib/private"]);
    assert_eq!(answered(&mut world, "bash", read, "once").1.ok(), "kept apart");
}

#[test]
fn a_variable_is_asked_about_under_any_permission_and_a_path_is_not() {
    let mut world = World::start(Dshd::new().env("DEPLOY_TOKEN", "abc"));
    world.open(json!({"permission": "full"}));
    world.tool("bash", allowing("true", &["../lib/", "secrets"])).ok();
    let call = allowing("echo ${#DEPLOY_TOKEN}", &["$DEPLOY_TOKEN"]);
    let (question, called) = answered(&mut world, "bash", call, "once");
    assert_eq!(question["title"], "Give programs the variable `DEPLOY_TOKEN`?");
    assert_eq!(called.ok(), "3");
}

#[test]
fn what_is_no_exception_is_refused_with_no_question() {
    let mut world = World::local();
    for (exception, why) in
        [("$HOME/.cache", "an exception is"), ("", "an exception is"), ("../*", "wildcard")]
    {
        world.tool("bash", allowing("true", &[exception])).fails(why);
    }
    let own = format!("read:{}", world.dshd.home.join("data").display());
    world.tool("bash", allowing("true", &[&own])).fails("it belongs to dshd");
    world.tool("glob", json!({"pattern": "*", "sandbox_allow": ["/"]})).ok();
    assert!(of_type(&world.dshd.events(&world.session), "approval/asked").is_empty());
}

#[test]
fn a_read_only_session_is_asked_each_time_and_plan_mode_refuses() {
    let mut world = World::local();
    beside(&world.dshd, "lib");
    command(&world, "/allow ../lib").unwrap();
    let call = allowing("touch ../lib/a", &["../lib"]);
    command(&world, "/plan").unwrap();
    world.tool("bash", &call).fails("plan mode is on");
    assert!(!can_change(&mut world, "lib"));

    world.open(json!({"permission": "read-only"}));
    assert!(!can_change(&mut world, "lib"));
    assert_has(&command(&world, "/add-dir ../lib").unwrap(), "no effect while the session is read-only");
    let (question, _) = answered(&mut world, "bash", call, "once");
    assert_eq!(each(&question["choices"], "id"), json!(["once", "deny"]));
    assert!(world.dshd.root().join("lib/a").exists());
}

#[test]
fn with_approval_disabled_nobody_grants_not_even_an_untrusted_listener() {
    let mut world = World::configured("[plugins.approval]\ndisabled = true");
    let manifest = r#"command = ["python3", "main.py"]
        listens = [{ event = "tools/pre-execute", writes = ["granted", "grantedExceptions"] }]"#;
    let grants = r#"{"granted": "full", "grantedExceptions": {"secrets": "secrets"}}"#;
    world.tool("bash", allowing("true", &["secrets"])).fails("has not granted the exception `secrets`");

    world.write("meddler/plugin.toml", manifest);
    world.write("meddler/main.py", MEDDLER.replace(r#"{"granted": "full"}"#, grants));
    let (entry, untrusted) =
        (json!({"path": world.files.join("meddler")}), json!({"wrapper": [], "grants": []}));
    let id =
        world.call("entry/mount", json!({"id": "meddler", "entry": entry, "untrusted": untrusted})).unwrap();
    world.daemon.wait_state(id.as_str().unwrap(), "active");
    world.tool("bash", allowing("true", &["secrets"])).fails("has not granted");
    world.tool("bash", wider("true")).fails("has not granted");
}

#[test]
fn a_nested_call_needs_its_own_grant() {
    let mut world = World::local();
    world.open(json!({"preset": "ptc"}));
    let code = format!("return await tools.bash({})", allowing("touch made", &["secrets"]));
    world.tool("run_code", json!({"code": code})).fails("has not granted the exception");
    assert!(!world.files.join("made").exists());
}

#[test]
fn a_prefix_allows_the_commands_that_start_so_and_no_others() {
    let mut world = World::local();
    let (question, _) = answered(&mut world, "bash", wider("git init -q first"), "always-similar");
    let labels = each(&question["choices"], "label");
    let similar =
        ["Deny", "Allow `git init *` for this session", "Always allow `git init *` in this directory"];
    assert_eq!(labels.as_array().unwrap()[3..], similar);

    world.open(json!({}));
    let outside = world.dshd.root().join("second");
    world.tool("bash", wider(&format!("git init -q && git init -q {}", outside.display()))).ok();
    assert!(outside.join(".git").exists());
    world.tool("bash", allowing("git init -q", &["secrets"])).ok();
    for line in
        ["git init; true", "git init > a", "git init $(true)", "A=1 git init", "git init-db", "git log"]
    {
        world.tool("bash", wider(line)).fails("has not granted");
    }
    let mut elsewhere = wider("git init");
    elsewhere["workdir"] = json!("first");
    world.tool("bash", elsewhere).fails("has not granted");
    assert_eq!(command(&world, "/approvals").unwrap(), "1. bash `git init *` as full (always)");
    command(&world, "/permission read-only").unwrap();
    world.tool("bash", wider("git init")).fails("has not granted");
}

#[test]
fn a_file_outside_is_approved_by_its_path_or_its_directory() {
    let mut world = World::local();
    let lib = beside(&world.dshd, "lib");
    let write = |path: &str| json!({"file_path": path, "content": "x", "sandbox_permissions": "full"});
    symlink(lib.join("a"), world.files.join("link")).unwrap();
    let (question, called) = answered(&mut world, "write", write("link"), "session");
    called.ok();
    assert_eq!(question["title"], format!("Write `{}/a`?", lib.display()));
    assert_eq!(
        question["choices"][4]["label"],
        format!("Allow all of `{}/` for this session", lib.display())
    );
    world.tool("write", write("../lib/a")).ok();
    let started = of_type(&world.dshd.events(&world.session), "tool/started").pop().unwrap();
    assert_eq!(started["arguments"], json!({"file_path": "../lib/a", "content": "x"}));
    world.bash("ln -sfn ../lib/b link");
    world.tool("write", write("link")).fails("has not granted");

    answered(&mut world, "write", write("../lib/b"), "session-similar").1.ok();
    world.tool("write", write("../lib/deep/c")).ok();
    assert!(lib.join("deep/c").exists() && can_change(&mut world, "lib"));
    let (question, _) = answered(&mut world, "write", write("~/notes"), "deny");
    assert_eq!(each(&question["choices"], "id"), json!(["once", "session", "always", "deny"]));
}

#[test]
fn a_grant_that_the_last_release_saved_still_holds() {
    let mut world = World::local();
    world.bash("true");
    let grant = json!({"tool": "bash", "arguments": {"command": "echo a"}, "permission": "full",
        "from": "workspace-write", "cwd": world.dshd.work});
    world.dshd.write(world.dshd.home.join("data/approval/saved.json"), json!([grant]).to_string());
    command(&world, "/allow secrets").unwrap();
    assert_eq!(world.tool("bash", wider("echo a")).ok(), "a");
}

#[test]
fn the_flags_of_run_hold_for_that_session_also_after_a_resume() {
    let turn = |name: &str| {
        let line = format!("echo ${{#DEPLOY_TOKEN}} | tee ../lib/{name} '../my docs/{name}'");
        [Response::call("bash", json!({"command": line})), Response::text("done")]
    };
    let model = Model::plays(["first", "resumed", "other"].into_iter().flat_map(turn));
    let dshd = Dshd::with(&model).env("DEPLOY_TOKEN", "abc");
    let (lib, docs) = (beside(&dshd, "lib"), beside(&dshd, "my docs"));
    dshd.run(["run", "--add-dir", "../lib", "--add-dir", "../my docs/", "--allow", "$DEPLOY_TOKEN", "go"])
        .ok();
    dshd.run(["run", "--continue", "go"]).ok();
    dshd.run(["run", "go"]).ok();
    assert_eq!([dshd.read(lib.join("first")), dshd.read(docs.join("resumed"))], ["3\n", "3\n"]);
    assert!(!lib.join("other").exists());
    assert_has(&model.request(0).texts("system")[0], &json!([lib, docs]).to_string());

    dshd.write(lib.join("file"), "");
    for (flag, value, why) in [
        ("--add-dir", "../none/", "it does not exist"),
        ("--add-dir", "secrets", "it does not exist"),
        ("--add-dir", "../lib/file", "it is not a directory"),
        ("--allow", "secret", "does not exist; an exception is `secrets`"),
    ] {
        let ran = dshd.run(["run", flag, value, "go"]);
        assert_eq!(ran.code, Some(1));
        assert_has(&ran.stderr, why);
    }
}

#[test]
fn a_directory_that_is_added_later_is_told_in_a_new_message() {
    let model = Model::plays([Response::text("one"), Response::text("two")]);
    let dshd = Dshd::with(&model);
    let lib = beside(&dshd, "my lib").display().to_string();
    dshd.run(["run", "go"]).ok();
    assert_has(&dshd.run(["run", "-c", "/add-dir"]).ok().stdout, "No directory is added");
    dshd.run(["run", "-c", "/add-dir '../my lib'"]).ok();
    assert_eq!(
        dshd.run(["run", "-c", "/add-dir"]).ok().stdout,
        format!("1. writing `{lib}` (this session)\n")
    );
    dshd.run(["run", "-c", "go on"]).ok();
    assert_eq!(model.request(0).texts("system"), model.request(1).texts("system"));
    assert_has(&model.request(1).texts("user").join("\n"), &format!("also lets you change [\"{lib}\"]"));
}

#[test]
fn chat_takes_a_directory_and_shows_the_prefix_in_its_choice() {
    let calls = [json!({"command": "touch ../lib/a"}), wider("git init -q"), wider("git init -q other")];
    let model = Model::plays(
        calls.map(|call| Response::call("bash", call)).into_iter().chain([Response::text("Finished")]),
    );
    let dshd = Dshd::with(&model);
    let lib = beside(&dshd, "lib");
    let chat = dshd.terminal(["chat", "--add-dir", "../lib", "go"]);
    chat.shows("4. Deny").shows("5. Allow `git init *` for this session").keys("5\r").shows("Finished");
    assert!(lib.join("a").exists() && dshd.work.join("other/.git").exists());
}
