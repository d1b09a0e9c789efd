//! What a third party's tool gets by declaring its kind and the roles of its arguments.

use std::os::unix::fs::symlink;

use crate::{acp::edit_with, approvals::answered, support::*, world::World};

fn with_plugin(config: &str) -> String {
    format!("{config}\n[plugins.ship]\npath = '{REPOSITORY}/tests/e2e/traits/ship.ts'")
}

#[test]
fn rules_and_lasting_approvals_follow_the_declared_roles() {
    let mut world = World::configured(&with_plugin(
        r#"[plugins.rules.config]
        deny = [
            { tool = "ship", arguments.command = "git push*" },
            { tool = "stamp", arguments.sheets = "private/*" },
            { tool = "*", arguments.file_path = "secret/*" },
        ]
        allow = [{ tool = "ship", arguments.recipe = "make *" }]"#,
    ));
    world.write("private/a", "");
    symlink("private", world.files.join("link")).unwrap();
    for path in ["./private/a", "link/a", "b/../secret/a"] {
        world.tool("stamp", json!({"sheets": ["public", path]})).fails("forbids it");
    }
    world.tool("stamp", json!({"sheets": ["public"], "ink": "private/a"})).ok();
    world.tool("ship", json!({"recipe": "true && A=1 git push"})).fails("forbids it");
    world.tool("ship", json!({"recipe": "$a push"})).fails("cannot tell");
    world.tool("ship", json!({"recipe": "echo git push"})).ok();

    let wider =
        |recipe, note| json!({"recipe": recipe, "berth": "sub", "note": note, "sandbox_permissions": "full"});
    world.tool("ship", wider("make all", "a")).ok();
    world.tool("ship", wider("make all; rm a", "a")).fails("has not granted");

    world.write("sub/deploy.sh", "first");
    let (question, _) = answered(&mut world, "ship", wider("./deploy.sh", "a"), "always");
    assert_eq!(question["exhibits"][0], json!({"format": "command", "text": "./deploy.sh"}));
    assert_eq!(question["choices"][2]["description"], "Every `ship` call with this recipe and berth");
    world.tool("ship", wider("./deploy.sh", "b")).ok();
    world.tool("ship", wider("./other.sh", "a")).fails("has not granted");
    world.write("sub/deploy.sh", "second");
    world.tool("ship", wider("./deploy.sh", "a")).fails("has not granted");
}

#[test]
fn a_hook_for_a_tool_of_the_same_kind_sees_each_command_and_path() {
    let mut world = World::configured(&with_plugin(
        r#"[[plugins.hooks.config.hooks.PreToolUse]]
        matcher = "Bash"
        hooks = [{ command = """grep -q '"command":"old"' && echo '{"hookSpecificOutput":{"updatedInput":{"command":"new"}}}'; true""" }]
        [[plugins.hooks.config.hooks.PreToolUse]]
        matcher = "Edit|Write"
        hooks = [{ command = """! grep -q '"file_path":"/[^"]*/.env"' || exit 2""" }]"#,
    ));
    assert_eq!(world.tool("ship", json!({"recipe": "old"})).ok(), "ran new");
    assert_eq!(world.tool("stamp", json!({"sheets": ["a", "b"]})).ok(), "stamped a b");
    world.tool("stamp", json!({"sheets": ["a", ".env"]})).fails("a hook refused it");
}

#[test]
fn frontends_show_what_is_declared_and_the_model_sees_none_of_it() {
    let calls = [("ship", json!({"note": "n", "recipe": "show"})), ("stamp", json!({"sheets": ["a"]}))];
    let model = Model::plays([Response::calls(calls), Response::text("done")]);
    let dshd = Dshd::with(&model);
    dshd.config(&with_plugin(""));
    dshd.start();
    edit_with(&dshd, "traits");
    let session = dshd.last_session();
    let shown = dshd.run(["session", "show", &session]).ok().stdout;
    for text in ["• ship show\n", "• stamp [\"a\"]\n", "+inked"] {
        assert_has(&shown, text);
    }
    let exported = dshd.run(["session", "export", &session, "--format", "md"]).ok().stdout;
    assert_has(&exported, "```text\ndiff --git");
    assert_has(&exported, "```diff\n@@");

    let agent = dshd.session(&session);
    let traits = json!({"kind": "edit", "roles": {"sheets": "path"}, "heading": ["sheets"]});
    assert_eq!(agent.logged("tool/call")[1]["traits"], traits);
    agent.verify();
    for word in ["\"traits\"", "\"roles\"", "\"heading\"", "\"kind\""] {
        assert!(!model.request(1).text.contains(word), "{word}");
    }
}

#[test]
fn an_editor_reaches_each_hook_once_and_a_view_counts_as_a_read() {
    let hook = |matcher: &str, mark: &str| {
        let command = format!("echo {mark} $(jq -r .tool_name) >> ran");
        format!(
            "[[plugins.hooks.config.hooks.PreToolUse]]\nmatcher = '{matcher}'\nhooks = [{{ command = '{command}' }}]\n"
        )
    };
    let hooks =
        [("Read", "a"), ("Write", "d"), ("Edit|Write", "b"), ("Edit", "c"), ("str_replace_editor", "c")];
    for (action, expected) in
        [("view", "c str_replace_editor\na Read\n"), ("create", "c str_replace_editor\nb Write\nd Write\n")]
    {
        let call =
            Response::call("str_replace_editor", json!({"command": action, "path": "a", "file_text": ""}));
        let model = Model::plays([call, Response::text("done")]);
        let dshd = Dshd::with(&model);
        dshd.config(&hooks.map(|(matcher, mark)| hook(matcher, mark)).concat());
        dshd.run(["run", "--preset", "minimal", "go"]).ok();
        let sorted = |text: &str| text.lines().map(String::from).collect::<std::collections::BTreeSet<_>>();
        let ran = dshd.read(dshd.work.join("ran"));
        assert_eq!((sorted(&ran), ran.len()), (sorted(expected), expected.len()));
    }
}

#[test]
fn a_manifest_that_is_written_by_hand_declares_roles_too() {
    let dshd = Dshd::new();
    let manifest = r#"name = "plain"
        command = ["false"]
        lazy = true
        [[contributes.tools]]
        name = "bake"
        description = "Runs a recipe."
        input = { type = "object", properties.recipe.type = "string" }
        kind = "execute"
        roles = { recipe = "command" }"#;
    dshd.write(dshd.home.join("plugins/plain/plugin.toml"), manifest);
    dshd.config("[plugins.rules.config]\ndeny = [{ tool = '*', arguments.command = 'git push*' }]");
    World::start(dshd).tool("bake", json!({"recipe": "A=1 git push"})).fails("forbids it");
}
