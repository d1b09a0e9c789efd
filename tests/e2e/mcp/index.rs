//! The index that stands for many tools.

use super::{offered, serve};
use crate::support::*;

const INDEXED: &str = "[plugins.tools.config.index]\nover_bytes = 500\n";

fn through(name: &str, arguments: Value) -> (&'static str, Value) {
    ("call_tool", json!({"name": format!("mcp__s__{name}"), "arguments": arguments}))
}

#[test]
fn a_loaded_tool_runs_under_its_own_name_and_the_start_of_the_request_stays_the_same() {
    let model = Model::plays([
        Response::call("load_tools", json!({"names": ["echo"]})),
        Response::calls([
            through("echo", json!({"n": 1})),
            through("env", json!({})),
            through("grow", json!({})),
            through("echo", json!([])),
            ("call_tool", json!({"tool": "echo"})),
            ("mcp__s__look", json!({})),
        ]),
        Response::text("done"),
        Response::calls([through("echo", json!(r#"{"n": 2}"#))]),
        Response::text("done"),
    ]);
    let dshd = Dshd::with(&model);
    dshd.write(dshd.home.join("presets/few.toml"), "extends = 'standard'\nhide.tools = ['mcp__s__grow']");
    let rule = "[plugins.rules.config]\ndeny = [{ tool = 'mcp__s__env', reason = 'not that' }]\n";
    serve(&dshd, &[("s", "")], &format!("{INDEXED}{rule}"));
    dshd.run(["run", "--preset", "few", "go"]).ok();
    let session = dshd.last_session();
    dshd.run(["run", "--resume", &session, "again"]).ok();

    let first = model.request(0);
    assert!(offered(&first).is_empty() && !first.text.contains("grow,"));
    assert_has(&first.text, "mcp:s (names start with mcp__s__): ");
    assert_has(&model.request(1).last_result(), r#"{"name":"mcp__s__echo","#);
    let results = model.request(2).texts("tool");
    let expected = [
        r#"["echo", {"n": 1}]"#,
        "not that",
        "there is no tool",
        r#""input":{"#,
        r#"Send {"name""#,
        r#"["look""#,
    ];
    assert_eq!(results.len(), 1 + expected.len());
    results[1..].iter().zip(expected).for_each(|(result, part)| assert_has(result, part));
    assert_has(&model.request(4).last_result(), r#"["echo", {"n": 2}]"#);
    for pair in model.requests().windows(2) {
        assert_eq!(pair[0].body["tools"], pair[1].body["tools"]);
        assert!(pair[1].messages().starts_with(pair[0].messages()));
    }
    let logged = &of_type(&dshd.events(&session), "tool/call")[1];
    assert_eq!((&logged["name"], &logged["arguments"]), (&json!("mcp__s__echo"), &json!(r#"{"n":1}"#)));
}

#[test]
fn a_program_calls_a_tool_of_the_index_by_its_name() {
    let model = Model::plays([
        Response::call("load_tools", json!({"names": ["echo"]})),
        Response::call("run_code", json!({"code": "return await tools.mcp__s__echo({n: 1})"})),
        Response::text("done"),
    ]);
    let dshd = Dshd::with(&model);
    serve(&dshd, &[("s", "")], INDEXED);
    dshd.run(["run", "--preset", "ptc", "go"]).ok();
    let first = model.request(0);
    let tools = first.body["tools"].as_array().unwrap().iter().map(|tool| &tool["function"]["name"]);
    assert_eq!(tools.collect::<Vec<_>>(), ["run_code", "load_tools"]);
    assert!(!first.text.contains("mcp__s__echo(") && !first.text.contains("call_tool"));
    assert_has(&model.request(1).last_result(), "mcp__s__echo");
    assert_has(&model.request(2).last_result(), r#"["echo", {"n": 1}]"#);
}
