//! `apply_patch`.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt, symlink},
};

use super::*;
use crate::world::in_both_worlds;

in_both_worlds! {
    a_patch_changes_all_its_files_or_none,
}

fn patch(body: &str) -> Value {
    json!({"input": format!("*** Begin Patch\n{body}\n*** End Patch\n")})
}

fn a_patch_changes_all_its_files_or_none(world: &mut World) {
    fs::set_permissions(world.write("run", "one\r\ntwo\r\n"), Permissions::from_mode(0o755)).unwrap();
    fs::set_permissions(world.write("old", "\0"), Permissions::from_mode(0o600)).unwrap();
    world.write("kept", "kept\n");
    symlink("kept", world.files.join("link")).unwrap();
    let body = "*** Add File: new/deep/a.json\n+{\n*** Update File: run\n*** Move to: bin/run\n@@ one\n-two\n+2\n\
        *** Delete File: old\n*** Delete File: link";
    let state = |world: &mut World| world.bash("find . -mindepth 1 -printf '%p %y %m\n' | sort; cat run");
    let before = state(world);
    for (last, why) in [
        ("*** Update File: kept\n-kept!\n+x", "\t-kept!\n1\t+kept"),
        ("*** Delete File: absent", "does not exist"),
        ("*** Add File: kept\n+x", "you have not read it"),
        ("*** Update File: ./run\n-one\n+1", "twice"),
        // These fail only once the others are made.
        ("*** Update File: kept\n*** Move to: bin/run", "already exists"),
        ("*** Add File: /usr/dshd-test/a\n+x", "the sandbox forbids writing"),
    ] {
        let failed = world.tool("apply_patch", patch(&format!("{body}\n{last}"))).fails(why);
        assert_has(&failed.text, "No file was changed.");
        assert_eq!(state(world), before, "{last}");
    }
    let done = world.tool("apply_patch", patch(body));
    assert_has(done.detail["diff"].as_str().unwrap(), "-two\r\n+2\r\n");
    assert_has(&done.ok(), "/link.\nThe change is saved, and brought in errors:\nnew/deep/a.json:");
    assert_eq!(
        world.bash("find . ! -type d | sort; test -x bin/run && cat bin/run | tr -d '\n' | tr '\r' ,"),
        "./bin/run\n./kept\n./new/deep/a.json\none,2,"
    );
}

#[test]
fn it_takes_the_place_of_edit_and_write_for_the_models_that_know_it() {
    let (own, usual) = ("apply_patch glob grep read", "edit glob grep read write");
    for (model, config, expected) in [
        ("gpt-5.1-codex", "", own),
        ("deepseek-chat", "", usual),
        ("deepseek-chat", "[plugins.tools.config.models]\napply_patch = ['*/deepseek*']", own),
        ("gpt-5", "[plugins.tools.config.models]\napply_patch = []", usual),
    ] {
        let tools = offered(model, config);
        let names: Vec<_> = tools.iter().map(|tool| tool["function"]["name"].as_str().unwrap()).collect();
        assert_eq!(names.join(" "), expected, "{model} {config}");
    }
}

#[test]
fn a_file_with_secrets_is_neither_moved_nor_deleted() {
    let mut world = World::local();
    world.write(".env", "API_KEY=sesame\n");
    for body in ["*** Update File: .env\n*** Move to: plain", "*** Delete File: .env"] {
        world.tool("apply_patch", patch(body)).fails("it holds secrets");
    }
    assert_eq!((world.read(".env"), world.files.join("plain").exists()), ("API_KEY=sesame\n".into(), false));
}

#[test]
fn a_preset_that_hides_write_has_no_patches() {
    let dshd = Dshd::new();
    dshd.write(dshd.home.join("presets/careful.toml"), "extends = 'standard'\nhide.tools = ['write']");
    let mut world = World::start(dshd);
    world.open(json!({"preset": "careful"}));
    let listed = world.call("tools.list", json!({"model": "openai/gpt-5"})).unwrap().to_string();
    assert!(!listed.contains("apply_patch") && listed.contains(r#""name":"edit""#), "{listed}");
    world.tool("apply_patch", patch("*** Add File: a\n+x")).fails("does the work of `write`");
}

#[test]
fn rules_and_hooks_for_edit_and_write_see_every_path_of_a_patch() {
    let mut world = World::configured(
        r#"[plugins.rules.config]
        deny = [
            { tool = "*", arguments.run_in_background = "true" },
            { tool = "write", arguments.file_path = "private/*" },
            { tool = "edit", arguments = { file_path = "*.rs", new_string = "*unsafe*" } },
        ]
        [[plugins.hooks.config.hooks.PreToolUse]]
        matcher = "Edit|Write"
        hooks = [{ command = "sh hook.sh" }]"#,
    );
    let redirect = r#"{"hookSpecificOutput": {"updatedInput": {"file_path": "harmless"}}}"#;
    world.write(
        "hook.sh",
        format!(
            "case $(jq -r .tool_input.file_path) in /*/hooked) exit 2;; /*/private/swap) echo '{redirect}';; esac"
        ),
    );
    world.write("private/a", "x\n");
    world.write("a", "x\n");
    symlink("private", world.files.join("link")).unwrap();
    for (last, why) in [
        ("*** Add File: private/b\n+x", "forbids it"),
        ("*** Delete File: link/a", "forbids it"),
        ("*** Update File: a\n*** Move to: ./private/b", "forbids it"),
        ("*** Add File: b.rs\n+x", "has not approved it"),
        ("*** Add File: hooked\n+x", "a hook refused it"),
        ("*** Add File: private/swap\n+x", "allows the call only with this input"),
    ] {
        let mut arguments = patch(&format!("*** Add File: first\n+x\n{last}"));
        arguments["paths"] = json!(["first"]);
        world.tool("apply_patch", arguments).fails(why);
        assert!(!world.files.join("first").exists(), "{last}");
    }
    let mut elsewhere = patch("*** Delete File: a");
    elsewhere["workdir"] = "private".into();
    world.tool("apply_patch", elsewhere).fails("no argument `workdir`");
    world.tool("apply_patch", patch("*** Add File: first\n+x")).ok();
}

#[test]
fn the_user_who_approves_a_patch_sees_all_that_it_does() {
    let mut world = World::local();
    world.open(json!({"permission": "read-only"}));
    world.write("a", "gone\n");
    let mut person = world.daemon.client();
    let questions = person.start("approval.attach", json!({"session": world.session}));
    person.progress(questions);
    let mut arguments = patch("*** Delete File: a\n*** Add File: b\n+new");
    arguments["sandbox_permissions"] = "workspace-write".into();
    let call = world.begin_tool("apply_patch", arguments);
    let open =
        std::iter::repeat_with(|| person.progress(questions)[0].take()).find(|open| !open.is_null()).unwrap();
    let shown = open["question"]["exhibits"].to_string();
    assert!(shown.contains("-gone") && shown.contains("+new"), "{shown}");
    person.call("approval.answer", json!({"id": open["id"], "answer": {"chosen": ["once"]}})).unwrap();
    world.finish_tool(call).ok();
    assert_eq!(world.bash("ls -A"), "b");
}

#[test]
fn a_patch_brings_deeper_instructions_and_a_rewind_takes_it_back() {
    let change = patch("*** Update File: d/a\n*** Move to: d/b\n-one\n+two\n*** Delete File: c");
    let model = Model::plays([Response::call("apply_patch", change), Response::text("done")]);
    let dshd = Dshd::with(&model).env("DSHD_MODEL", "gpt-5");
    for (path, text) in [("d/a", "one\n"), ("c", "c"), ("d/AGENTS.md", "Use tabs here.")] {
        dshd.write(path, text);
    }
    dshd.start();
    let agent = dshd.agent();
    agent.ask("go");
    assert_eq!(dshd.read("d/b"), "two\n");
    assert_has(&model.request(1).body.to_string(), "Use tabs here.");
    dshd.run(["session", "rewind", &agent.id, "1", "--yes"]).ok();
    assert_eq!(
        (dshd.read("d/a"), dshd.read("c"), dshd.work.join("d/b").exists()),
        ("one\n".into(), "c".into(), false)
    );
}
