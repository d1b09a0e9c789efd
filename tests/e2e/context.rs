//! Instructions files, notes and titles.

use crate::support::*;

fn read(path: &str) -> Response {
    Response::call("read", json!({"file_path": path}))
}

fn system(model: &Model, index: usize) -> String {
    model.request(index).texts("system").concat()
}

#[test]
fn instructions_come_from_the_home_and_then_from_the_git_root_down() {
    let model = Model::answers(|_| Response::text("ok"));
    let dshd = Dshd::with(&model);
    dshd.write(dshd.home.join("AGENTS.md"), "\u{feff}rule-home\r\nsecond\r\n");
    dshd.write("repo/.git/HEAD", "");
    let files = [
        ("AGENTS.md", "outside the repository"),
        ("repo/AGENTS.md", "\u{feff}rule-root\r\nsecond"),
        ("repo/CLAUDE.md", "rule-beside"),
        ("repo/CLAUDE.local.md", "rule-local {{cwd}}"),
        ("repo/app/CLAUDE.md", "rule-app"),
        ("repo/app/deep/AGENTS.md", "untouched"),
    ];
    files.iter().for_each(|(path, text)| _ = dshd.write(path, text));
    Running::spawn(dshd.command(["run", "hi"]).current_dir(dshd.work.join("repo/app"))).wait().ok();
    let prompt = system(&model, 0);
    let at =
        ["\nrule-home\nsecond\n", "\nrule-root\nsecond\n", "rule-beside", "rule-local {{cwd}}", "rule-app"]
            .map(|text| prompt.find(text));
    assert!(at.is_sorted() && at[0].is_some(), "{prompt}");
    assert!(!["outside the repository", "untouched"].iter().any(|text| prompt.contains(text)));
}

#[test]
fn of_a_group_of_names_only_the_first_is_read() {
    let model = Model::plays([Response::text("ok")]);
    let dshd = Dshd::with(&model);
    dshd.config("[plugins.instructions.config]\nnames = [['NONE.md', 'AGENTS.md', 'CLAUDE.md']]");
    dshd.write("AGENTS.md", "rule-first");
    dshd.write("CLAUDE.md", "shadowed");
    dshd.run(["run", "hi"]).ok();
    assert!(system(&model, 0).contains("rule-first") && !system(&model, 0).contains("shadowed"));
}

#[test]
fn an_edit_of_the_instructions_arrives_as_a_message_and_a_long_file_is_cut() {
    let model = Model::answers(|_| Response::text("ok"));
    let dshd = Dshd::with(&model);
    dshd.write("AGENTS.md", "old rule");
    dshd.run(["run", "one"]).ok();
    dshd.write("AGENTS.md", "新".repeat(100_000));
    dshd.run(["run", "--continue", "two"]).ok();
    assert_eq!(system(&model, 1), system(&model, 0));
    let told = &model.request(1).texts("user")[1];
    assert!(told.len() < 66_000 && told.contains("新\n[The rest is left out"));
}

#[test]
fn deeper_instructions_are_told_once_when_a_file_beside_them_is_touched() {
    let model = Model::plays([
        read("lib/a/x"),
        read("lib/a/x"),
        Response::text("ok"),
        read("lib/a/x"),
        Response::text("ok"),
    ]);
    let dshd = Dshd::with(&model);
    for (path, text) in [("lib/a/x", "x"), ("lib/AGENTS.md", "rule-lib"), ("other/AGENTS.md", "rule-other")] {
        dshd.write(path, text);
    }
    dshd.start();
    let agent = dshd.agent();
    agent.ask("one");
    let told = |index| model.request(index).text.matches("rule-").count();
    assert_eq!([told(0), told(1), told(2)], [0, 1, 1]);
    agent.call("rewind.to", json!({"turn": 1}));
    agent.ask("two");
    assert_eq!([told(3), told(4)], [0, 1]);
}

#[test]
fn instructions_that_link_to_a_hidden_file_are_not_read() {
    let model = Model::plays([Response::text("ok")]);
    let dshd = Dshd::with(&model);
    std::os::unix::fs::symlink(
        dshd.write(dshd.user.join(".ssh/id"), "private key"),
        dshd.work.join("AGENTS.md"),
    )
    .unwrap();
    dshd.run(["run", "hi"]).ok();
    assert!(!model.request(0).text.contains("private key"));
}

#[test]
fn instructions_that_are_a_broken_link_are_named_and_the_next_name_stands_in() {
    let model = Model::plays([Response::text("ok")]);
    let dshd = Dshd::with(&model);
    for (dir, rule) in [(&dshd.home, "rule-home"), (&dshd.work, "rule-project")] {
        std::os::unix::fs::symlink("nowhere", dir.join("AGENTS.md")).unwrap();
        dshd.write(dir.join("CLAUDE.md"), rule);
    }
    let shown = dshd.run(["run", "hi"]).ok().stderr;
    assert_eq!(shown.matches("AGENTS.md, which could not be read").count(), 2, "{shown}");
    assert_eq!(shown.matches("nowhere does not exist").count(), 2, "{shown}");
    assert_eq!(system(&model, 0).matches("rule-").count(), 2);
}

#[test]
fn notes_last_across_sessions_and_the_user_can_edit_them() {
    let write = |name: &str, shared: bool| {
        ("note_write", json!({"name": name, "text": "Use tabs\nalways", "shared": shared}))
    };
    let model = Model::plays([
        Response::calls([write("style", false), write("me", true), write("../up", false)]),
        Response::text("saved"),
        Response::calls([("note_read", json!({"name": "me", "shared": true})), write("more", false)]),
        Response::text("read"),
        Response::text("elsewhere"),
    ]);
    let dshd = Dshd::with(&model);
    dshd.config("[plugins.notes]\ndisabled = false\n");
    dshd.run(["run", "remember"]).ok();
    assert_has(&model.request(1).last_result(), "no slash");
    dshd.write(dshd.home.join("notes/shared/me.md"), "\u{feff}Use spaces\r\nalways");

    dshd.run(["run", "--permission", "read-only", "recall"]).ok();
    assert_has(&system(&model, 2), "- me (shared): Use spaces\n- style: Use tabs");
    assert_eq!(
        model.request(3).texts("tool"),
        ["Use spaces\nalways", "a read-only session cannot change notes"]
    );
    Running::spawn(dshd.command(["run", "hi"]).current_dir(&dshd.user)).wait().ok();
    assert!(system(&model, 4).contains("- me (shared)") && !system(&model, 4).contains("- style"));
}

#[test]
fn a_long_first_input_gets_a_title_from_the_model_and_a_short_one_is_its_own() {
    let model = Model::answers(|_| Response::text("ok"));
    let dshd = Dshd::with(&model);
    dshd.config("[plugins.titles.config]\ndelay_ms = 0\n");
    let daemon = dshd.start();
    let (short, long) = (dshd.agent(), dshd.agent());
    short.ask("Fix the build");
    long.ask(&"Please look into this. ".repeat(10));
    daemon.client().follow_until(&long.id, |event| event["type"] == "session/titled");
    let listed = daemon.call("sessions.list", json!({}));
    assert_eq!([&listed[0]["title"], &listed[1]["title"]], ["A title", "Fix the build"]);
    assert!(short.logged("side/request").is_empty());
    assert!(long.verify().is_empty());
}
