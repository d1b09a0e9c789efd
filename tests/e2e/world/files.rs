//! The `read`, `write` and `edit` tools, and the rest of `fs`.

use std::{
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt, symlink},
};

use super::{Called, World, in_both_worlds};
use crate::support::*;

in_both_worlds! {
    read_shows_a_window_and_says_what_it_left_out,
    a_file_is_changed_only_at_the_version_that_was_read,
    an_edited_file_differs_only_where_it_was_edited,
    fs_carries_any_bytes_and_checks_versions,
}

fn read(world: &mut World, path: &str) -> Called {
    world.tool("read", json!({"file_path": path}))
}

fn edit(world: &mut World, path: &str, old: &str, new: &str) -> Called {
    world.tool("edit", json!({"file_path": path, "old_string": old, "new_string": new}))
}

fn read_shows_a_window_and_says_what_it_left_out(world: &mut World) {
    world.write("many", (1..=2500).map(|n| format!("l{n}\n")).collect::<String>());
    let text = read(world, "many").ok();
    assert!(
        text.ends_with("2000\tl2000\n[Lines 1 to 2000 of 2500 shown. Go on with offset 2001.]"),
        "{text}"
    );
    assert_eq!(
        world.tool("read", json!({"file_path": "many", "offset": 2499})).ok(),
        "2499\tl2499\n2500\tl2500"
    );
    let first = world.tool("read", json!({"file_path": "many", "limit": 1})).ok();
    assert_eq!(first, "1\tl1\n[Lines 1 to 1 of 2500 shown. Go on with offset 2.]");

    world.write("wide", format!("a{}\n", "你😀".repeat(3000)).repeat(20));
    let text = read(world, "wide").ok();
    assert!(text.starts_with(&format!("1\ta{}你 [line cut]\n2\ta", "你😀".repeat(999))));
    assert!(text.len() < 50_100 && text.ends_with("[Lines 1 to 7 of 20 shown. Go on with offset 8.]"));

    read(world, "mayn").fails("does not exist; did you mean `many`?");
}

fn a_file_is_changed_only_at_the_version_that_was_read(world: &mut World) {
    world.write("a", "one\n");
    world.tool("write", json!({"file_path": "a", "content": "lost"})).fails("you have not read it");
    read(world, "./a").ok();
    world.write("a", "two\n");
    world.tool("write", json!({"file_path": "a", "content": "lost"})).fails("has changed since you read it");
    assert_eq!(world.read("a"), "two\n");

    read(world, "a").ok();
    world.bash("touch a");
    let edited = edit(world, "a", "two", "three");
    assert_eq!(edited.detail["diff"], "--- a\n+++ a\n@@ -1 +1 @@\n-two\n+three\n");
    edit(world, "a", "three", "x x").ok();
    edit(world, "a", "x", "y").fails("occurs 2 times");
    world
        .tool("edit", json!({"file_path": "a", "old_string": "x", "new_string": "y", "replace_all": true}))
        .ok();
    assert_eq!(world.read("a"), "y y\n");

    assert_has(&world.tool("write", json!({"file_path": "new/deep/b", "content": "b"})).ok(), "Created");
    assert_has(&world.tool("write", json!({"file_path": "new/deep/b", "content": "c"})).ok(), "Replaced");
    assert_eq!(world.bash("ls -A new/deep; cat new/deep/b"), "b\nc");
}

fn an_edited_file_differs_only_where_it_was_edited(world: &mut World) {
    let script = world.write("script", "\u{feff}one\r\ntwo\r\nend");
    fs::set_permissions(&script, Permissions::from_mode(0o755)).unwrap();
    symlink("script", world.files.join("link")).unwrap();
    world.bash(r#"python3 -c 'import os; os.setxattr("script", "user.tag", b"kept")'"#);
    read(world, "link").ok();
    edit(world, "link", "one\ntwo\n", "one\n2\n3\n").ok();
    assert_eq!(world.read("script"), "\u{feff}one\r\n2\r\n3\r\nend");
    assert_eq!(fs::metadata(&script).unwrap().permissions().mode() & 0o7777, 0o755);
    assert!(world.files.join("link").is_symlink());
    assert_eq!(world.bash(r#"python3 -c 'import os; print(os.getxattr("script", "user.tag"))'"#), "b'kept'");

    fs::hard_link(&script, world.files.join("twin")).unwrap();
    world.tool("write", json!({"file_path": "script", "content": "new\n"})).ok();
    assert_eq!(world.read("twin"), "\u{feff}new\r\n");
}

fn fs_carries_any_bytes_and_checks_versions(world: &mut World) {
    let write = |expect: Value| json!({"path": "d/a", "data": {"base64": "AP8B"}, "expect": expect});
    let version = world.call("fs.write", write(json!("absent"))).unwrap()["version"].clone();
    assert_eq!(fs::read(world.files.join("d/a")).unwrap(), [0, 255, 1]);
    let path = world.dshd.work.join("d/a");
    let contents = json!({"path": path, "data": {"base64": "AP8B"}, "version": version});
    assert_eq!(world.call("fs.read", json!({"path": "d/a"})).unwrap(), contents);
    for stale in [json!("absent"), json!({"version": "0"})] {
        assert_eq!(world.call("fs.write", write(stale)).unwrap_err().code, -32008);
    }

    let racing =
        ["1", "2", "3"].map(|data| json!({"path": "d/a", "data": data, "expect": {"version": version}}));
    let racing = racing.map(|write| world.begin("fs.write", write));
    assert_eq!(racing.into_iter().filter(|call| world.client.finish(*call).is_ok()).count(), 1);

    let found = world.call("fs.stat", json!({"paths": ["d", "d/a", "none"]})).unwrap();
    assert_eq!(
        (&found[0]["kind"], &found[1]["size"], &found[2]),
        (&json!("directory"), &json!(1), &Value::Null)
    );
    assert_eq!(world.call("fs.list", json!({"path": "d"})).unwrap(), json!([found[1]]));
    for path in ["d/a", "d"] {
        world.call("fs.remove", json!({"path": path})).unwrap();
    }
    assert!(!world.files.join("d").exists());
}

#[test]
fn what_was_read_is_known_after_a_restart_and_in_no_other_session() {
    let change = || Response::call("write", json!({"file_path": "a", "content": "two"}));
    let done = || Response::text("done");
    let model = Model::plays([
        Response::call("read", json!({"file_path": "a"})),
        done(),
        change(),
        done(),
        change(),
        done(),
    ]);
    let dshd = Dshd::with(&model);
    dshd.write("a", "one");
    dshd.run(["run", "read it"]).ok();
    let session = dshd.last_session();
    dshd.run(["run", "edit it in a new session"]).ok();
    assert_has(&model.request(3).last_result(), "you have not read it");
    dshd.run(["run", "--resume", &session, "edit it"]).ok();
    assert_eq!(dshd.read("a"), "two");
}
