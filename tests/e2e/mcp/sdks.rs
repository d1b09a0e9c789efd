//! Servers made with the official SDKs, over each transport and in both kinds of revision.
//! `tests/mcp-sdks/install` installs the SDKs.

use std::{env, os::unix::fs::symlink, path::PathBuf};

use super::{has_tool, port_of};
use crate::{approvals::Frontend, support::*, world::World};

const OLD: &str = "2025-11-25";
const NEW: &str = "2026-07-28";

fn installed(path: &str) -> PathBuf {
    let cache =
        env::var_os("XDG_CACHE_HOME").map_or_else(|| env::home_dir().unwrap().join(".cache"), PathBuf::from);
    let path = cache.join("dshd-mcp-sdks").join(path);
    assert!(path.exists(), "run tests/mcp-sdks/install");
    path
}

/// Each of `more` is a server's keys, with `ORIGIN` for the HTTP server, and the revision that it should speak.
fn check(dshd: Dshd, program: PathBuf, script: PathBuf, more: &[(&str, &str)]) {
    let http = Running::spawn(dshd.program(&program).arg(&script).arg("http"));
    let origin = format!("http://127.0.0.1:{}", port_of(&http));
    let stdio = format!("command = {program:?}, args = [{script:?}, 'stdio']");
    let newer = format!("{stdio}, revision = '{NEW}'");
    let servers = [&[(&*stdio, OLD), (&*newer, NEW)], more].concat();
    let lines = servers.iter().enumerate().map(|(at, (keys, _))| format!("servers.s{at} = {{ {keys} }}\n"));
    dshd.config(&format!(
        "[plugins.mcp.config]\nwait_ms = 60000\n{}",
        String::from_iter(lines).replace("ORIGIN", &origin)
    ));
    let mut world = World::start(dshd);
    for status in world.dshd.run(["mcp", "list", "--json"]).json().as_array().unwrap() {
        assert_eq!(json!([status["state"], status["reason"]]), json!(["connected", null]), "{status}");
    }
    for (at, (keys, revision)) in servers.iter().enumerate() {
        println!("{keys}");
        let tool = |name: &str| format!("mcp__s{at}__{name}");
        let added = world.tool(&tool("add"), json!({"a": 2, "b": 40}));
        assert_eq!(added.value, json!({"sum": 42}), "{}", added.text);
        assert_eq!(world.tool(&tool("where"), "{}").ok(), format!("file://{}", world.files.display()));

        let seen = world.files.join(format!("seen-{at}"));
        let call = world.begin_tool(&tool("work"), json!({"until": seen}));
        assert_eq!(world.client.progress(call), "[1/2] half\n");
        world.write(seen, "");
        assert_eq!(world.finish_tool(call).ok(), *revision);

        assert_eq!(world.tool(&tool("greet"), "{}").ok(), "decline");
        let mut user = Frontend::of(&world);
        let call = world.begin_tool(&tool("greet"), "{}");
        let open = user.question();
        assert_has(&open.to_string(), "Who are you?");
        user.answer(&open, json!({"text": "Ada"})).unwrap();
        user.choose("keep");
        assert_has(&user.choose("accept").to_string(), ": 30");
        assert_eq!(world.finish_tool(call).ok(), "Ada is 30");
        user.leave();

        world.tool(&tool("grow"), json!({"name": format!("new{at}")})).ok();
        until("the new tool is offered", || has_tool(&world, &tool(&format!("new{at}"))));
    }
}

#[test]
fn a_server_of_the_python_sdk_works_in_full() {
    let dshd = Dshd::new();
    let script = dshd.write("sdk_server.py", include_str!("sdk_server.py"));
    let more = [
        ("url = 'ORIGIN/mcp'", NEW),
        ("url = 'ORIGIN/mcp', revision = '2025-11-25'", OLD),
        ("url = 'ORIGIN/old/sse', transport = 'sse'", OLD),
        ("url = 'ORIGIN/old/sse'", OLD),
    ];
    check(dshd, installed("venv/bin/python"), script, &more);
}

#[test]
fn a_server_of_the_typescript_sdk_works_in_full() {
    let dshd = Dshd::new();
    let script = dshd.write("sdk_server.mjs", include_str!("sdk_server.mjs"));
    symlink(installed("node_modules"), dshd.work.join("node_modules")).unwrap();
    check(dshd, "node".into(), script, &[("url = 'ORIGIN/mcp'", NEW)]);
}
