//! Edits without a read, several at once, and the errors that they bring in.

use super::*;
use crate::world::in_both_worlds;

in_both_worlds! {
    a_syntax_error_that_a_change_brings_in_is_reported,
}

fn edit(world: &mut World, path: &str, old: &str, new: &str) -> String {
    told(world, "edit", json!({"file_path": path, "old_string": old, "new_string": new}))
}

#[test]
fn text_that_fits_once_needs_no_read_and_does_not_count_as_one() {
    let write = || Response::call("write", json!({"file_path": "a", "content": "lost"}));
    let change = |old, new| {
        Response::call(
            "edit",
            json!({"file_path": "a", "old_string": old, "new_string": new, "replace_all": true}),
        )
    };
    let format = Response::call("bash", json!({"command": "echo 'x x' >> a"}));
    let model = Model::plays([
        change("one", "1"),
        write(),
        format,
        change("two", "2"),
        change("x", "y"),
        Response::text("done"),
    ]);
    let dshd = Dshd::with(&model);
    dshd.write("a", "one two\n");
    dshd.run(["run", "go"]).ok();
    assert_has(&model.request(2).last_result(), "you have not read it");
    assert_has(&model.request(5).last_result(), "you have not read it");
    assert_eq!(dshd.read("a"), "1 2\nx x\n");
}

#[test]
fn several_edits_are_made_in_order_or_not_at_all() {
    let mut world = World::local();
    world.write("a", "one\n\ttwo\n");
    let edits = |last: &str| {
        let edits = json!([{"old_string": "one", "new_string": "1", "replace_all": null}, {"old_string": last, "new_string": "2"}]);
        json!({"file_path": "a", "edits": edits})
    };
    let failed = world.tool("edit", edits("1\n  two")).fails("in edit 2 of 2, old_string does not occur");
    assert_has(&failed.text, "\t-··two\n2\t+→two");
    let mut both = edits("two");
    both["old_string"] = "one".into();
    world.tool("edit", both).fails("either old_string and new_string, or edits");
    world.tool("edit", json!({"file_path": "a", "old_string": "one"})).fails("both needed");
    assert_eq!(world.read("a"), "one\n\ttwo\n");
    assert_has(&world.tool("edit", edits("1\n\ttwo")).ok(), "in 2 places");
    assert_eq!(world.read("a"), "2\n");
}

#[test]
fn a_hook_for_edit_sees_and_may_change_each_of_the_edits() {
    let mut world = World::configured(
        r#"[[plugins.hooks.config.hooks.PreToolUse]]
        matcher = "Edit"
        hooks = [{ command = "sh hook.sh" }]"#,
    );
    let upper = "{hookSpecificOutput: {updatedInput: (.tool_input | .new_string |= ascii_upcase)}}";
    world.write("hook.sh", format!("i=$(cat); [ \"$(echo \"$i\" | jq -r .tool_input.new_string)\" != bad ] || exit 2; echo \"$i\" | jq '{upper}'"));
    world.write("a", "1 2");
    let edits = |last| json!({"file_path": "a", "edits": [{"old_string": "1", "new_string": "one"}, {"old_string": "2", "new_string": last}]});
    world.tool("edit", edits("bad")).fails("a hook refused it");
    world.tool("edit", edits("two")).ok();
    assert_eq!(world.read("a"), "ONE TWO");
}

fn a_syntax_error_that_a_change_brings_in_is_reported(world: &mut World) {
    // Python would load these from the project if it were not isolated.
    for name in ["sitecustomize.py", "warnings.py"] {
        world.write(name, "open('ran', 'w')");
    }
    for (path, text, old, new) in [
        ("a.py", "import os\nimport re\n", "re", "re("),
        ("a.tsx", "let a = <b/>;\nf(a);\n", "(a)", "(a"),
        ("a.json", "{\n\"a\": 1}\n", "1", "1,"),
        ("a.sh", "true\nif a; then b; fi\n", "then", ""),
    ] {
        world.write(path, text);
        assert_has(&edit(world, path, old, new), &format!("brought in errors:\n{path}:2: syntax error: "));
        // The error is there already.
        let broken = world.read(path);
        assert!(!edit(world, path, &broken, &format!("\n{broken}")).contains("error"));
        let content = json!({"file_path": format!("new/{path}"), "content": text});
        assert!(!told(world, "write", content).contains("error"));
    }
    assert!(!world.files.join("ran").exists());
    let deep = json!({"file_path": "deep.js", "content": "(".repeat(100_000)});
    assert!(told(world, "write", deep).starts_with("Created"));
}

#[test]
fn rust_is_checked_by_rustfmt() {
    // The scratch home has no toolchain for rustup's proxies to find.
    let tools = std::path::Path::new(env!("CARGO")).parent().unwrap().display();
    let mut world = World::start(Dshd::new().env("PATH", format!("{tools}:/usr/bin:/bin")));
    world.write("a.rs", "mod absent;\nfn  a() { b(1); }\n");
    assert!(!edit(&mut world, "a.rs", "1", "2").contains("error"));
    assert_has(&edit(&mut world, "a.rs", "b(2)", "let = 2"), "a.rs:2: syntax error: expected pattern");
}

#[test]
fn a_language_server_reports_only_the_errors_that_are_new() {
    let mut world = World::local();
    world.enable("tool-lsp");
    world.write("tsconfig.json", r#"{"compilerOptions": {"lib": ["es5"], "types": []}}"#);
    world.write("a.ts", "export const a: number = 1;\nexport const b = absent;\n");
    // A server that is starting may take longer than an edit waits.
    world.tool("lsp", json!({"operation": "diagnostics", "file_path": "a.ts"})).ok();
    let text = edit(&mut world, "a.ts", "= 1;", "=\n'x';");
    assert!(text.ends_with("errors:\na.ts:1: Type 'string' is not assignable to type 'number'."), "{text}");
    // It has no server.
    assert_has(&edit(&mut world, "tsconfig.json", "[]", "["), "tsconfig.json:1: syntax error");
}
