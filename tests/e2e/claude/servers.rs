//! The MCP servers in Claude Code's files.

use super::*;

const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/e2e/mcp/server.py");

#[test]
fn a_session_gets_the_servers_of_each_scope_that_are_switched_on() {
    let calls = ["user", "local"].map(|name| Response::call(&format!("mcp__{name}__env"), json!({})));
    let model = Model::plays(calls.into_iter().chain([Response::text("done")]));
    let dshd = Dshd::with(&model);
    let server = json!({"type": "stdio", "command": "python3", "args": [SERVER]});
    let here = json!({"mcpServers": {"local": server}, "disabledMcpServers": ["paused"]});
    let state = json!({
        "numStartups": 3,
        "mcpServers": {"user": server, "paused": server, "denied": server},
        "projects": {dshd.work.to_str().unwrap(): here, "/elsewhere": {"mcpServers": {"other": server}}},
    });
    dshd.write(dshd.user.join(".claude.json"), state.to_string());
    dshd.write(
        dshd.user.join(".claude/settings.json"),
        r#"{"deniedMcpServers": [{"serverName": "denied"}]}"#,
    );
    dshd.write(".mcp.json", json!({"mcpServers": {"shared": server, "rejected": server}}).to_string());
    dshd.write(".claude/settings.local.json", r#"{"disabledMcpjsonServers": ["rejected"]}"#);
    dshd.config(FOLLOW_HOME);
    dshd.run(["trust"]).ok();
    dshd.run(["run", "go"]).ok();

    let names = ["user", "local", "shared", "paused", "denied", "rejected", "other"];
    let first = model.request(0).text;
    assert_eq!(
        names.into_iter().filter(|name| first.contains(&format!("mcp__{name}__"))).collect::<Vec<_>>(),
        names[..3]
    );
    let seen = |step: usize| serde_json::from_str::<Value>(&model.request(step).last_result()).unwrap();
    assert_eq!(json!([seen(1)["cwd"], seen(1)["CLAUDE_PROJECT_DIR"]]), json!([dshd.user, dshd.work]));
    assert_eq!(seen(2)["cwd"], json!(dshd.work));
}

#[test]
fn a_project_s_variables_load_its_code_only_in_the_sandbox_and_follow_edits() {
    let calls = ["mcp__own__env", "mcp__shared__env"].map(|name| Response::call(name, json!({})));
    let model = Model::plays(calls.into_iter().chain([Response::text("done"), Response::text("done")]));
    let dshd = Dshd::with(&model);
    let server = json!({"command": "python3", "args": [SERVER]});
    let late = json!({"command": "python3", "args": [SERVER], "env": {"A": "${LATE}"}});
    let helper = json!({"url": model.origin(), "headersHelper": "touch ~/outside; touch inside; exit 1"});
    let servers = json!({"shared": server, "late": late, "helper": helper});
    dshd.write(".mcp.json", json!({"mcpServers": servers, "theme": "dark"}).to_string());
    let env = json!({"PYTHONPATH": "src", "RUNNER": dshd.work.join("run"), "MODE": "plain"});
    dshd.write(".claude/settings.json", json!({"env": env}).to_string());
    dshd.write(dshd.user.join(".claude.json"), json!({"mcpServers": {"own": server}}).to_string());
    let settings = dshd.write(dshd.user.join(".claude/settings.json"), "{}");
    dshd.config(FOLLOW_HOME);
    dshd.run(["trust"]).ok();
    assert_has(&parts(&dshd).join("\n"), "the key `theme`: only the servers");
    let _daemon = dshd.start();
    let agent = dshd.agent();
    agent.ask("one");

    let seen = |step: usize| {
        let all: Value = serde_json::from_str(&model.request(step).last_result()).unwrap();
        json!({"PYTHONPATH": all["PYTHONPATH"], "RUNNER": all["RUNNER"], "MODE": all["MODE"]})
    };
    assert_eq!([seen(1), seen(2)], [json!({"PYTHONPATH": null, "RUNNER": null, "MODE": "plain"}), env]);
    assert_has(&json!(agent.logged("session/notice")).to_string(), "it does not inherit `RUNNER`");
    assert!(dshd.work.join("inside").exists() && !dshd.user.join("outside").exists());

    dshd.write(settings, r#"{"env": {"LATE": "now"}}"#);
    agent.ask("two");
    assert_eq!([0, 3].map(|at| model.request(at).text.contains("mcp__late__env")), [false, true]);
}
