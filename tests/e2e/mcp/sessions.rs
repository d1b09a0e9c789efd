//! What a server gets from the session that uses it, and config that changes while it runs.

use super::{EVERYTHING, SERVER, has_tool, starts};
use crate::{approvals::answered, support::*, world::World};

fn open(world: &mut World, cwd: &str, variables: Value) {
    let mut env = world.dshd.env_json();
    env.as_object_mut().unwrap().extend(variables.as_object().unwrap().clone());
    world.session = world.dshd.open(json!({"cwd": world.files.join(cwd), "env": env})).unwrap().id;
}

fn seen(world: &mut World, server: &str) -> Value {
    serde_json::from_str(&world.tool(&format!("mcp__{server}__env"), "{}").ok()).unwrap()
}

#[test]
fn each_session_fills_in_a_server_s_variables_from_its_own_client() {
    let dshd = Dshd::new();
    dshd.write("here", "");
    dshd.run(["mcp", "add", "s", "-e", "DB=${env:WHICH}", "--", "python3", SERVER, "here"]).ok();
    let mut world = World::start(dshd);
    assert_has(&world.dshd.run(["mcp", "list"]).ok().stdout, "WHICH is not set");
    let listed = Running::spawn(world.dshd.command(["mcp", "list"]).env("WHICH", "test")).wait().ok();
    assert_has(&listed.stdout, "connected");

    let mut sessions = Vec::new();
    for which in ["test", "live", "test"] {
        open(&mut world, "", json!({"WHICH": which}));
        assert_eq!(seen(&mut world, "s")["DB"], which);
        sessions.push(world.session.clone());
    }
    let [_, live] = starts(&world.dshd)[..] else { panic!("equal values share a process") };
    world.dshd.session(&sessions[1]).call("agents.close", json!({}));
    assert_eq!(seen(&mut world, "s")["DB"], "test");
    until("the copy of the closed session has ended", || !is_alive(live));
}

#[test]
fn a_server_that_keeps_roots_has_each_session_s_own_and_hears_of_changes() {
    let dshd = Dshd::new();
    dshd.run(["mcp", "add", "s", "--", "node", EVERYTHING, "stdio"]).ok();
    let mut world = World::start(dshd);
    let [a, b, more] =
        ["a", "b", "more"].map(|dir| world.write(format!("{dir}/file"), "").with_file_name(""));
    until("it has its tools", || has_tool(&world, "mcp__s__get-roots-list"));
    let has_roots = |world: &mut World, expected: &[&str]| {
        until("it has the roots", || {
            let text = world.tool("mcp__s__get-roots-list", "{}").text;
            let roots = text.lines().filter_map(|line| line.split_once("URI: ")?.1.rsplit('/').next());
            roots.eq(expected.iter().copied())
        });
    };
    open(&mut world, a.to_str().unwrap(), json!({}));
    let first = world.session.clone();
    has_roots(&mut world, &["a"]);
    open(&mut world, b.to_str().unwrap(), json!({}));
    has_roots(&mut world, &["b"]);
    world.session = first;
    assert_has(&world.tool("mcp__s__get-roots-list", "{}").ok(), "/a\n");
    world.daemon.call("approval.allow", json!({"session": world.session, "directories": [more]}));
    has_roots(&mut world, &["a", "more"]);
}

#[test]
fn an_entry_of_a_session_takes_loose_servers_and_the_session_s_variables() {
    let mut world = World::local();
    let additions = json!({"additions": {"env": {"ADDED": "by settings", "ROOT": "loses"}}});
    world.daemon.call("scope/open", json!({"name": format!("session:{}", world.session), "data": additions}));
    let policy = json!([{"name": "echo", "permission_policy": "always_ask"}]);
    let server = json!({"Command": "python3", "args": [SERVER], "env": {"A": "${ROOT}/${ADDED}"}, "tools": policy, "disabledTools": ["die"]});
    let config = json!({"mcp_servers": {"s": server, "off": server}, "disabled": ["off"], "variables": {"ROOT": "/r"}, "sandbox": true});
    world
        .call("entry/mount", json!({"id": "more", "entry": {"use": "mcp", "config": config}, "keep": true}))
        .unwrap();
    until("it has its tools", || has_tool(&world, "mcp__s__env"));
    let seen = seen(&mut world, "s");
    assert_eq!(
        json!([seen["A"], seen["ROOT"], seen["ADDED"]]),
        json!(["/r/by settings", "/r", "by settings"])
    );
    assert!(!has_tool(&world, "mcp__s__die") && starts(&world.dshd).len() == 1);
    world.tool("mcp__s__echo", "{}").fails("needs the user's approval");
    assert_has(&answered(&mut world, "mcp__s__echo", json!({}), "once").1.ok(), "echo");
}

#[test]
fn an_edit_of_a_file_is_followed_and_restarts_only_what_it_changes() {
    let model = Model::answers(|_| Response::text("done"));
    let dshd = Dshd::with(&model);
    let server = json!({"command": "python3", "args": [SERVER], "cwd": dshd.work});
    let path =
        dshd.write(dshd.user.join("servers.json"), json!({"kept": server, "gone": server}).to_string());
    dshd.config("[plugins.mcp.config]\nfiles = ['~/servers.json']");
    let mut world = World::start(dshd);
    world.dshd.run(["mcp", "list"]).ok();
    let mut new = server.clone();
    new["autoApprove"] = json!(["echo"]);
    world.write(&path, json!({"kept": server, "new": new}).to_string());
    assert_has(&world.dshd.run(["run", "go"]).ok().stderr, "the key `autoApprove` is left out");
    let text = model.request(0).text;
    assert!(
        text.contains("mcp__new__echo") && text.contains("mcp__kept__echo") && !text.contains("mcp__gone")
    );
    assert_eq!(starts(&world.dshd).into_iter().map(is_alive).filter(|alive| *alive).count(), 2);
    assert_eq!(starts(&world.dshd).len(), 3);
    let parts = world.daemon.call("trust.parts", json!({"cwd": world.files, "env": world.dshd.env_json()}));
    assert_has(&parts.to_string(), "the key `autoApprove` of the MCP server `new`");

    new["env"] = json!({"ITS_TOKEN": "written-out-here"});
    world.write(&path, json!({"new": new}).to_string());
    world.dshd.run(["run", "go"]).ok();
    assert_eq!(seen(&mut world, "new")["ITS_TOKEN"], "[its ITS_TOKEN]");
    world.tool("read", json!({"file_path": path})).fails("it is hidden");
}

#[test]
fn the_agent_cannot_change_a_file_that_servers_or_hooks_are_taken_from() {
    for plugin in ["mcp", "hooks"] {
        let dshd = Dshd::new();
        let path = dshd.write("mine.json", "{}");
        dshd.config(&format!("[plugins.{plugin}.config]\nfiles = ['{}']", path.display()));
        let mut world = World::start(dshd);
        world.bash("echo 1 > mine.json; echo 1 > other.json");
        assert_eq!(["mine.json", "other.json"].map(|name| world.dshd.read(name)), ["{}", "1\n"], "{plugin}");
    }
}
