//! The options of `grep`, and what a search says of the files that it left out.

use std::{fs, os::unix::fs::symlink};

use super::*;
use crate::world::in_both_worlds;

in_both_worlds! {
    grep_takes_the_options_that_models_know,
    a_search_names_what_it_skipped_and_a_named_ignored_folder_is_searched_whole,
}

fn grep_takes_the_options_that_models_know(world: &mut World) {
    world.write("a.rs", "1\nPin\n3\n4\n5\npin\npin\n8\n");
    world.write("b.py", "pin\n2\n");
    for (mut arguments, expected) in [
        (
            json!({"-i": true, "glob": "*.rs", "-n": true, "output_mode": "content"}),
            "a.rs:2:Pin\na.rs:6:pin\na.rs:7:pin",
        ),
        (json!({"output_mode": "files_with_matches"}), "a.rs\nb.py"),
        (json!({"output_mode": "count", "ignore_case": true}), "a.rs:3\nb.py:1"),
        (json!({"context": 1}), "a.rs-5-5\na.rs:6:pin\na.rs:7:pin\na.rs-8-8\n--\nb.py:1:pin\nb.py-2-2"),
        (json!({"-B": 2, "type": "rust"}), "a.rs-4-4\na.rs-5-5\na.rs:6:pin\na.rs:7:pin"),
        (json!({"type": "rs", "-A": "1"}), "a.rs:6:pin\na.rs:7:pin\na.rs-8-8"),
        (
            json!({"-i": true, "-C": 1, "head_limit": 1}),
            "a.rs-1-1\na.rs:2:Pin\na.rs-3-3\n[1 of 4 matches shown. Narrow the pattern or the path.]",
        ),
        (
            json!({"-C": 1, "offset": 2}),
            "b.py:1:pin\nb.py-2-2\n[1 of 3 matches shown. Narrow the pattern or the path.]",
        ),
        (
            json!({"output_mode": "count", "head_limit": 1}),
            "a.rs:2\n[1 of 2 files shown. Narrow the pattern or the path.]",
        ),
        (json!({"pattern": r"5\npin", "multiline": true}), "a.rs:5:5\na.rs:6:pin"),
    ] {
        arguments.as_object_mut().unwrap().entry("pattern").or_insert("pin".into());
        assert_eq!(told(world, "grep", arguments.clone()), expected, "{arguments}");
    }
    world.tool("grep", json!({"pattern": r"5\npin"})).fails("set `multiline`");
}

fn a_search_names_what_it_skipped_and_a_named_ignored_folder_is_searched_whole(world: &mut World) {
    world.write(".gitignore", "node_modules\ndist\n*.log\n");
    world.write("venv/.gitignore", "*\n");
    for path in ["node_modules/v/dist/a.js", "venv/lib/b.py", "src/dist/c.js", "d.log"] {
        world.write(path, "pin\n");
    }
    symlink("node_modules/v", world.files.join("link")).unwrap();
    let none = told(world, "grep", json!({"pattern": "pin"}));
    assert_has(
        &none,
        "not searched: d.log, node_modules/, src/dist/, venv/.gitignore, venv/lib/. Give one as `path`, or set `ignored`",
    );
    assert_has(&none, "[Symlinks, so not searched: link/.");
    assert_has(
        &told(world, "glob", json!({"pattern": "*.js"})),
        "not searched: node_modules/, src/dist/, venv/lib/.",
    );
    assert_has(&told(world, "grep", json!({"pattern": "pin", "path": "src"})), "not searched: src/dist/.");
    for (tool, arguments, expected) in [
        ("grep", json!({"pattern": "pin", "path": "node_modules/v/"}), "node_modules/v/dist/a.js:1:pin"),
        ("grep", json!({"pattern": "pin", "path": "link"}), "node_modules/v/dist/a.js:1:pin"),
        ("grep", json!({"pattern": "pin", "path": "venv"}), "venv/lib/b.py:1:pin"),
        ("grep", json!({"pattern": "pin", "include": "*.log", "ignored": true}), "d.log:1:pin"),
        ("glob", json!({"pattern": "node_modules/**/*.js"}), "node_modules/v/dist/a.js"),
        ("glob", json!({"pattern": "c.js", "ignored": true}), "src/dist/c.js"),
    ] {
        assert_eq!(told(world, tool, arguments.clone()), expected, "{arguments}");
    }
}

#[test]
fn a_file_that_cannot_be_searched_as_text_is_named() {
    let mut world = World::configured("[plugins.fs.config]\nmax_search_line_bytes = 100_000");
    world.write("k.js", "pin(a + '\0')\n");
    world.write("other.png", "\0nothing");
    world.write("large.bin", "\0pin\n".repeat(300_000));
    world.write("long", format!("{}pin\n", "x".repeat(200_000)));
    let text = told(&mut world, "grep", json!({"pattern": "pin"}));
    for part in ["not searched: large.bin.", "that match: k.js. Give one as `path`", "too long: long."] {
        assert_has(&text, part);
    }
    assert_eq!(told(&mut world, "grep", json!({"pattern": "pin", "path": "k.js"})), "k.js:1:pin(a + '␀')");

    // Beside other matches, only what may hide more of them is named.
    world.write("plain", "pin\n");
    let text = told(&mut world, "grep", json!({"pattern": "pin"}));
    assert!(
        text.starts_with("plain:1:pin\n") && text.contains("k.js") && !text.contains("large.bin"),
        "{text}"
    );
}

#[test]
fn a_search_sees_the_copy_that_commands_write_to() {
    let dshd = Dshd::new();
    for name in ["kept", "changed", "removed"] {
        dshd.write(dshd.user.join(".tool").join(name), "pin old\n");
    }
    let mut world = World::start(dshd);
    world.bash("cd ~/.tool && echo pin new | tee changed > added && rm removed && mkdir d && cp added d");
    let home = format!("{}/.tool/", world.dshd.user.display());
    for (path, expected) in [
        ("~/.tool", "added:1:pin new\nchanged:1:pin new\nd/added:1:pin new\nkept:1:pin old"),
        ("~/.tool/d", "d/added:1:pin new"),
        ("~/.tool/changed", "changed:1:pin new"),
    ] {
        let text = told(&mut world, "grep", json!({"pattern": "pin", "path": path}));
        assert_eq!(text.replace(&home, ""), expected, "{path}");
    }
}

#[test]
fn a_directory_that_cannot_be_opened_is_named() {
    let mut world = World::local();
    // Its path is too long for the system, which stops root too.
    let (name, mut deep) = ("d".repeat(250), world.files.join("deep"));
    fs::create_dir(&deep).unwrap();
    for _ in 0..17 {
        let outer = world.files.join("outer");
        fs::create_dir(&outer).unwrap();
        fs::rename(&deep, outer.join(&name)).unwrap();
        deep = world.files.join("deep");
        fs::rename(outer, &deep).unwrap();
    }
    assert_has(&told(&mut world, "glob", json!({"pattern": "*"})), "[Unreadable, so not searched: deep/");
}
