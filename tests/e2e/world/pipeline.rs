//! The `tools` service: the list, the checks, policy and time-outs.

use std::fs;

use super::World;
use crate::support::*;

/// A plugin whose tools and listeners do what a call's arguments tell them to.
const PROBE: &str = include_str!("probe.py");

const MANIFEST: &str = r#"
name = "probe"
command = ["python3", "probe.py"]
optional = ["tools"]
concurrent = true
listens = [
    { event = "tools/pre-execute", guard = true, writes = ["arguments", "granted"] },
    { event = "tools/post-execute" },
    { event = "tools/spill" },
]
contributes.tools = [
    { name = "echo", timeoutMs = 1000, examples = [{ text = "hi" }], input.properties.text.type = "string" },
    { name = "broken", input.type = 7 },
]
"#;

fn with_probe() -> World {
    let dshd = Dshd::new();
    dshd.write(dshd.home.join("plugins/probe/plugin.toml"), MANIFEST);
    dshd.write(dshd.home.join("plugins/probe/probe.py"), PROBE);
    World::start(dshd)
}

fn started(world: &World) -> Vec<Value> {
    let events = world.dshd.events(&world.session).into_iter();
    events.filter(|event| event["type"] == "tool/started").map(|event| event["data"].clone()).collect()
}

#[test]
fn tools_are_listed_by_name_with_their_examples() {
    let listed = with_probe().call("tools.list", json!({})).unwrap();
    let listed = listed.as_array().unwrap();
    let named = |name: &str| listed.iter().find(|tool| tool["schema"]["name"] == name).unwrap();
    assert!(listed.is_sorted_by_key(|tool| tool["schema"]["name"].as_str()));
    assert_eq!(named("echo")["schema"]["description"], "\nExample: {\"text\":\"hi\"}");
    assert_eq!((&named("read")["readOnly"], &named("bash")["readOnly"]), (&json!(true), &json!(false)));
    assert_eq!(named("bash")["schema"]["input"]["required"], json!(["command"]));
}

#[test]
fn a_bad_call_is_answered_with_its_fault_and_never_run() {
    let mut world = with_probe();
    world.tool("bash", r#"{"command":"touch a"#).fails("not a JSON object");
    world.tool("bash", "[]").fails("not a JSON object");
    world.tool("bash", "").fails("\"command\" is a required property");
    world
        .tool("bash", json!({"command": "touch a", "timeoutMs": "soon"}))
        .fails("`timeoutMs` is not of type");
    world.tool("Bash", json!({"command": "touch a"})).fails("did you mean `bash`?");
    world.tool("read_file", "{}").fails("the nearest are edit, read");
    world.tool("frobnicate", "{}").fails("the tools are");
    world.tool("broken", "{}").fails("`probe` gives it a broken schema");
    // Policy would have answered first, had it been asked.
    world.tool("echo", json!({"text": 1, "policy": "deny"})).fails("`text` is not of type");
    assert!(started(&world).is_empty() && !world.files.join("a").exists());
    assert_eq!(
        world.tool("bash", json!({"command": "echo ok", "workdir": null, "timeoutMs": 9e4})).ok(),
        "ok"
    );
}

#[test]
fn the_model_is_told_of_an_argument_that_had_no_effect() {
    let mut world = World::local();
    let call = world.begin_tool("glob", json!({"pattern": "*", "dir": "src", "depth": 1}));
    let note = &world.client.finish(call).unwrap()["result"]["content"][1]["text"];
    assert_eq!(note, "[`glob` has no arguments `dir`, `depth`. It has pattern, path, ignored.]");
}

#[test]
fn a_tool_runs_only_if_policy_passes_it_on_and_with_the_final_arguments() {
    let mut world = with_probe();
    let touch = |policy: Value| json!({"command": "touch a", "policy": policy});
    world.tool("bash", touch(json!("deny"))).fails("`bash` was not run: not today");
    world.tool("bash", touch(json!("allow"))).fails("without calling `next`");
    world.tool("bash", touch(json!("fail"))).fails("its policy failed");
    world.tool("bash", touch(json!({"arguments": {"command": 7}}))).fails("`command` is not of type");
    assert!(started(&world).is_empty());

    world.tool("bash", touch(json!({"arguments": {"command": "touch b"}}))).ok();
    world.tool("glob", json!({"pattern": "*"})).ok();
    assert_eq!(
        world.files.read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect::<Vec<_>>(),
        ["b"]
    );
    let started = started(&world);
    assert_eq!((started.len(), &started[0]["arguments"]), (1, &json!({"command": "touch b"})));

    assert_eq!(world.tool("bash", json!({"command": "echo ran", "policy": "die once"})).ok(), "ran");
    world.tool("bash", touch(json!("die"))).fails("its policy failed");
    assert!(!world.files.join("a").exists());
}

#[test]
fn a_wider_permission_needs_a_grant_and_lasts_one_call() {
    let mut world = with_probe();
    let outside = world.dshd.root().join("outside");
    let calls = [
        ("bash", json!({"command": "touch ../outside"})),
        ("write", json!({"file_path": outside, "content": ""})),
    ];
    for (tool, plain) in calls {
        let mut wider = plain.clone();
        wider["sandbox_permissions"] = json!("full");
        world.tool(tool, &wider).fails("has not granted the permission `full`");
        wider["policy"] = json!({"granted": "workspace-write"});
        world.tool(tool, &wider).fails("has not granted");
        wider["policy"] = json!({"granted": "full"});
        world.tool(tool, &wider).ok();
        fs::remove_file(&outside).unwrap();
        assert_has(&world.tool(tool, plain).text, "sandbox");
        assert!(!outside.exists());
    }
}

#[test]
fn a_time_out_counts_the_tool_and_not_the_wait_for_policy() {
    let mut world = with_probe();
    world.tool("echo", json!({"hang": true})).fails("stopped after 1000 ms");
    let slow = json!({"text": "hi", "policy": "slow"});
    assert_eq!(world.tool("echo", &slow).ok(), "hi");
    assert_eq!(world.tool("echo", json!({"nested": slow})).ok(), "hi");
}

#[test]
fn a_listener_may_change_a_result_and_a_long_one_is_spilled() {
    let mut world = with_probe();
    assert_eq!(world.tool("echo", json!({"text": "hi", "shout": true})).ok(), "HI");
    assert_eq!(world.tool("echo", json!({"text": "summarise ".repeat(6000)})).ok(), "a summary");
    let long = format!("head{}tail", "你😀".repeat(20_000));
    let called = world.tool("echo", json!({"text": long}));
    assert_eq!(called.value, long);
    let text = called.ok();
    assert!(text.len() <= 50 << 10 && text.starts_with("head你") && text.ends_with("😀tail"));
    assert_eq!(world.read(text.split_once("result is in ").unwrap().1.split_once(']').unwrap().0), long);
}
