//! The file and search tools as models use them: with other products' arguments, several changes at once, and patches.

mod edits;
mod patches;
mod reading;
mod searches;

use crate::{support::*, world::World};

/// All the text that the model gets of a call, which must succeed.
#[track_caller]
fn told(world: &mut World, tool: &str, arguments: Value) -> String {
    let call = world.begin_tool(tool, arguments);
    let result = world.client.finish(call).unwrap()["result"].take();
    assert!(result["error"].is_null(), "{result}");
    let texts = result["content"].as_array().unwrap().iter().map(|block| block["text"].as_str().unwrap());
    texts.collect::<Vec<_>>().join("\n")
}

/// The tools for files and searches in the first request to a model of this name.
fn offered(name: &str, config: &str) -> Vec<Value> {
    let model = Model::plays([Response::text("done")]);
    let dshd = Dshd::with(&model).env("DSHD_MODEL", name);
    dshd.config(config);
    dshd.run(["run", "hello"]).ok();
    let names = ["apply_patch", "edit", "glob", "grep", "read", "write"];
    let all = model.request(0).body["tools"].as_array().unwrap().clone();
    all.into_iter().filter(|tool| names.iter().any(|name| tool["function"]["name"] == *name)).collect()
}

#[test]
fn the_tools_take_little_of_each_request_and_list_no_alias() {
    for model in ["any", "gpt-5-codex"] {
        let tools: String = offered(model, "").iter().map(Value::to_string).collect();
        assert!(tools.len() <= 2050, "{} bytes: {tools}", tools.len());
        assert!(
            ["x-aliases", "x-unlisted", "head_limit", "\"paths\""].iter().all(|word| !tools.contains(word)),
            "{tools}"
        );
    }
}

#[test]
fn aliases_and_quoted_values_are_taken_before_rules_see_the_call() {
    let mut world = World::configured(
        r#"[plugins.rules.config]
        deny = [
            { tool = "read", arguments.file_path = "private" },
            { tool = "bash", arguments.command = "rm *" },
            { tool = "edit", arguments.replace_all = "true" },
            { tool = "edit", arguments.new_string = "*TODO*" },
        ]"#,
    );
    world.write("private", "x");
    world.write("a", "one\ntwo\nthree\n");
    world.tool("read", json!({"path": "private"})).fails("forbids it");
    world.tool("bash", json!({"cmd": "rm a"})).fails("forbids it");
    world.tool("bash", json!({"command": "true", "cmd": "rm a"})).fails("another name for `command`");
    let change = json!({"path": "a", "old_str": "one", "new_str": "1", "replaceAll": " true"});
    world.tool("edit", change).fails("forbids it");
    let edits = json!([{"old_str": "one", "new_str": "TODO"}]).to_string();
    world.tool("edit", json!({"file_path": "a", "edits": edits})).fails("forbids it");

    assert_eq!(told(&mut world, "read", json!({"path": "a", "offset": "3", "limit": "1"})), "3\tthree");
    // A name that is not taken would get a note.
    world.write("d/b", "in d");
    assert_eq!(told(&mut world, "bash", json!({"cmd": "cat b", "cwd": "d", "timeout": "60000"})), "in d");
}
