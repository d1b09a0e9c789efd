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
