//! The editor of the `minimal` preset.

use super::*;

fn editor() -> (Model, Dshd, impl Fn(Value) -> String) {
    let (model, dshd, _) = started("");
    let agent = dshd.open(json!({"settings": {"preset": "minimal"}})).unwrap();
    (model, dshd, move |arguments| agent.uses("str_replace_editor", arguments))
}

#[test]
fn it_creates_views_and_changes_files() {
    let (_model, dshd, edit) = editor();
    assert_has(
        &edit(json!({"command": "create", "path": "src/a", "file_text": "one\ntwo\nthree\n"})),
        "Created",
    );
    edit(json!({"command": "str_replace", "path": "src/a", "old_str": "two", "new_str": "2"}));
    assert_eq!(edit(json!({"command": "view", "path": "src/a"})), "1\tone\n2\t2\n3\tthree");
    assert_eq!(edit(json!({"command": "view", "path": "src/a", "view_range": [2, 2]})), "2\t2");
    assert_eq!(edit(json!({"command": "view", "path": "src/a", "view_range": [3, -1]})), "3\tthree");
    edit(json!({"command": "insert", "path": "src/a", "insert_line": 1, "new_str": "x"}));
    assert_eq!(dshd.read("src/a"), "one\nx\n2\nthree\n");
    assert_eq!(edit(json!({"command": "view", "path": "."})), format!("{}/src/", dshd.work.display()));
}

#[test]
fn a_bad_call_says_why_and_changes_nothing() {
    let (_model, dshd, edit) = editor();
    dshd.write("a", "x\nx\n");
    let cases = [
        (json!({"command": "create", "path": "a", "file_text": ""}), "exists"),
        (json!({"command": "create", "path": "b"}), "needs file_text"),
        (
            json!({"command": "str_replace", "path": "a", "old_str": "x"}),
            "old_str occurs 2 times. Add context.",
        ),
        (json!({"command": "insert", "path": "a", "insert_line": 3, "new_str": "y"}), "only 2 lines"),
        (json!({"command": "view", "path": "a", "view_range": [2, 1]}), "first and last line"),
        (json!({"command": "view", "path": "a", "view_range": [9, -1]}), "has 2 lines"),
        (json!({"command": "create", "path": "../outside", "file_text": ""}), "outside the workspace"),
    ];
    for (arguments, expected) in cases {
        assert_has(&edit(arguments), expected);
    }
    assert_eq!(dshd.read("a"), "x\nx\n");
    assert!(!dshd.root().join("outside").exists());
}
