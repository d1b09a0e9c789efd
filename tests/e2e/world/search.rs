//! The `glob` and `grep` tools.

use super::{World, in_both_worlds};
use crate::support::*;

in_both_worlds! {
    a_search_takes_its_arguments_and_says_how_much_it_found,
}

fn a_search_takes_its_arguments_and_says_how_much_it_found(world: &mut World) {
    for file in 0..120 {
        world.write(format!("{file:03}.txt"), "x\nx\nx\n");
    }
    assert_has(&world.tool("glob", json!({"pattern": "*.txt"})).ok(), "[100 of 120 files shown.");
    assert_has(
        &world.tool("grep", json!({"pattern": "x"})).ok(),
        "082.txt:3:x\n083.txt:1:x\n[250 of 360 matches",
    );

    world.write("src/a.rs", "x");
    world.write("src/b.ts", "x");
    for (tool, arguments, expected) in [
        ("glob", json!({"pattern": "a.*", "path": "src"}), "src/a.rs"),
        ("glob", json!({"pattern": "*.txt", "path": "src"}), "No files found."),
        ("grep", json!({"pattern": "x", "path": "src", "include": "!*.rs"}), "src/b.ts:1:x"),
        ("grep", json!({"pattern": "--version"}), "No matches found."),
    ] {
        assert_eq!(world.tool(tool, &arguments).ok(), expected, "{arguments}");
    }
    world.tool("grep", json!({"pattern": "f("})).fails("unclosed group");

    world.write("minified", format!("{0}needle{0}", "你😀".repeat(50_000)));
    let text = world.tool("grep", json!({"pattern": "needle"})).ok();
    assert!(text.contains("😀needle你") && text.len() < 1500 && !text.contains('\u{fffd}'), "{text}");
}
