//! The MCP client: against the protocol's reference server, and against one that misbehaves.

mod conformance;
mod faults;
mod index;
mod limits;
mod login;
mod protocol;
mod sdks;
mod sessions;

use std::fs;

use crate::{support::*, world::World};

const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/e2e/mcp/server.py");
const EVERYTHING: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../node_modules/@modelcontextprotocol/server-everything/dist/index.js"
);

/// Where `tests/setup` installs things.
fn cache() -> std::path::PathBuf {
    std::env::var_os("XDG_CACHE_HOME")
        .map_or_else(|| std::env::home_dir().unwrap().join(".cache"), Into::into)
}

/// Config for servers by name and mode, which run in the workspace.
fn serve(dshd: &Dshd, servers: &[(&str, &str)], more: &str) {
    let line = |(name, mode): &(&str, &str)| {
        format!("servers.{name} = {{ command = 'python3', args = ['{SERVER}', '{mode}'] }}\n")
    };
    let servers: String = servers.iter().map(line).collect();
    dshd.config(&format!("[plugins.mcp.config]\ncwd = '{}'\n{servers}{more}", dshd.work.display()));
}

fn calling<const N: usize>(tools: [&str; N]) -> Model {
    let calls = tools.map(|tool| Response::call(&format!("mcp__s__{tool}"), json!({})));
    Model::plays(calls.into_iter().chain([Response::text("done")]))
}

fn offered(request: &Request) -> Vec<String> {
    let names = request.body["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| tool["function"]["name"].as_str().unwrap());
    names.filter_map(|name| name.strip_prefix("mcp__")).map(str::to_owned).collect()
}

fn has_tool(world: &World, name: &str) -> bool {
    let list = json!({"_meta": {"scope": format!("session:{}", world.session)}});
    world
        .daemon
        .call("tools.list", list)
        .as_array()
        .unwrap()
        .iter()
        .any(|tool| tool["schema"]["name"] == name)
}

fn starts(dshd: &Dshd) -> Vec<u32> {
    fs::read_to_string(dshd.work.join("starts"))
        .unwrap_or_default()
        .lines()
        .map(|pid| pid.parse().unwrap())
        .collect()
}

/// The reference server over HTTP, and its port. Left alone, it would listen on every interface.
fn everything_at(dshd: &Dshd, transport: &str, port: &str) -> (Running, String) {
    let preload = "const { prototype } = require('net').Server, listen = prototype.listen;
        prototype.listen = function (port) {
            return listen.call(this, +port, '127.0.0.1', () => console.log(`at ${this.address().port}.`));
        };";
    let preload = dshd.write(dshd.root().join("loopback.cjs"), preload);
    let server = Running::spawn(
        dshd.program("node").arg("-r").arg(preload).args([EVERYTHING, transport]).env("PORT", port),
    );
    let port = port_of(&server);
    (server, port)
}

/// Waits for a server to print `at PORT.`
fn port_of(server: &Running) -> String {
    server.stdout_has("at ");
    let printed = server.stdout_has(".\n");
    printed.lines().find_map(|line| line.strip_prefix("at ")?.strip_suffix('.')).unwrap().to_owned()
}

#[test]
fn the_reference_server_gives_tools_resources_and_prompts_over_each_transport() {
    for (transport, path) in [("stdio", None), ("streamableHttp", Some("mcp")), ("sse", Some("sse"))] {
        let model = Model::plays([
            Response::calls([
                ("mcp__all__get-sum", json!({"a": 2, "b": 40})),
                ("mcp__all__get-sum", json!({"a": "two"})),
                ("mcp__all__list_resources", json!({})),
                ("mcp__all__read_resource", json!({"uri": "demo://resource/dynamic/text/1"})),
                ("mcp__all__get-tiny-image", json!({})),
            ]),
            Response::text("done"),
            Response::text("sunny"),
        ]);
        let dshd = Dshd::with(&model);
        let server = path.map(|path| (everything_at(&dshd, transport, "0"), path));
        match &server {
            Some(((_, port), path)) => {
                dshd.run(["mcp", "add", "all", &format!("http://127.0.0.1:{port}/{path}")]).ok()
            }
            None => dshd.run(["mcp", "add", "all", "--", "node", EVERYTHING, "stdio"]).ok(),
        };
        dshd.start();
        dshd.run(["run", "go"]).ok();
        let expected =
            ["42", "was not run", "demo://resource/dynamic/text/{resourceId}", "Resource 1", "image"];
        let results = model.request(1).texts("tool");
        assert_eq!(results.len(), expected.len());
        results.iter().zip(expected).for_each(|(result, part)| assert_has(result, part));
        assert_has(&model.request(1).text, "data:image/png;base64,");

        dshd.run(["run", "/mcp__all__args-prompt"]).fails("usage: /mcp__all__args-prompt CITY [STATE]");
        dshd.run(["run", "/mcp__all__args-prompt Albany New York"]).ok();
        assert_has(model.request(2).texts("user").last().unwrap(), "Albany, New York");
    }
}

#[test]
fn an_http_server_that_has_restarted_is_connected_to_again() {
    let echo = || Response::call("mcp__all__echo", json!({"message": "hello"}));
    let model = Model::plays([echo(), Response::text("one"), echo(), Response::text("two")]);
    let dshd = Dshd::with(&model);
    let (server, port) = everything_at(&dshd, "streamableHttp", "0");
    dshd.run(["mcp", "add", "all", &format!("http://127.0.0.1:{port}/mcp")]).ok();
    dshd.start();
    dshd.run(["run", "go"]).ok();
    drop(server);
    let _server = everything_at(&dshd, "streamableHttp", &port);
    dshd.run(["run", "go"]).ok();
    assert_has(&model.request(3).last_result(), "Echo: hello");
}

#[test]
fn an_http_server_gets_its_headers_and_a_refusal_is_explained() {
    let server = Model::answers(|_| Response::error(401, "no").header("www-authenticate", "Bearer"));
    let dshd = Dshd::new().env("TOKEN", "abc");
    dshd.run(["mcp", "add", "s", &server.url(), "-H", "Authorization: Bearer ${env:TOKEN}"]).ok();
    assert_has(&dshd.run(["mcp", "list"]).ok().stdout, "refuses the token in its `headers`");
    assert_eq!(server.request(0).headers["authorization"], "Bearer abc");
}

#[test]
fn boot_waits_for_no_server_and_each_shows_its_state() {
    let model = Model::answers(|_| Response::text("done"));
    let dshd = Dshd::with(&model);
    let missing = "servers.missing.command = 'no-such-program'\nwait_ms = 1\nretries = 0";
    serve(&dshd, &[("instant", ""), ("slow", "held"), ("silent", "silent"), ("broken", "broken")], missing);
    dshd.start();
    let list = || dshd.run(["mcp", "list", "--json"]).json();
    let states =
        || list().as_array().unwrap().iter().map(|server| server["state"].clone()).collect::<Value>();
    until("three are decided", || {
        states() == json!(["connected", "connecting", "connecting", "failed", "failed"])
    });
    assert_eq!(list()[3]["reason"], "it ended (exit status: 1): Error: no database");
    assert_has(list()[4]["reason"].as_str().unwrap(), "cannot run `no-such-program`");

    let shown = dshd.run(["run", "go"]).ok().stderr;
    assert_has(&shown, "`broken` is down");
    assert_has(&shown, "`slow` is still starting");
    assert!(offered(&model.request(0)).iter().all(|name| name.starts_with("instant__")));
    dshd.write("go", "");
    until("the slow one is up", || states()[1] == "connected");
    dshd.run(["run", "go"]).ok();
    assert!(offered(&model.request(1)).contains(&"slow__echo".to_owned()));
    assert_has(&dshd.run(["run", "/mcp"]).ok().stdout, "slow: connected, 10 tools");
    assert_has(&dshd.log(), "instant: Welcome to the server!");
}

#[test]
fn the_first_turn_waits_for_the_tools_and_later_starts_offer_them_at_once() {
    let model = Model::plays([
        Response::text("one"),
        Response::call("mcp__s__echo", json!({"n": 1})),
        Response::text("two"),
    ]);
    let dshd = Dshd::with(&model);
    serve(&dshd, &[("s", "held")], "");
    let run = dshd.spawn(["run", "go"]);
    until("the server has started", || starts(&dshd).len() == 1);
    let go = dshd.write("go", "");
    run.wait().ok();
    let names = offered(&model.request(0));
    assert_eq!(names.len(), 10, "{names:?}");
    assert!(names.iter().all(|name| name.len() <= 59 && !name.contains(['.', ' '])), "{names:?}");
    assert_has(&model.request(0).texts("system")[0], "Use echo sparingly.");

    fs::remove_file(go).unwrap();
    let run = dshd.spawn(["run", "--continue", "again"]);
    assert_eq!(model.request(1).body["tools"], model.request(0).body["tools"]);
    dshd.write("go", "");
    run.wait().ok();
    assert_eq!(model.request(2).last_result(), r#"["echo", {"n": 1}]"#);
}

#[test]
fn a_server_that_dies_in_a_call_is_started_again_and_the_call_is_not_repeated() {
    let model = calling(["die", "echo", "fail"]);
    let dshd = Dshd::with(&model);
    serve(&dshd, &[("s", "")], "");
    dshd.start();
    let agent = dshd.agent();
    agent.ask("go");
    assert_has(&model.request(1).last_result(), "outcome is unknown");
    assert_has(&model.request(2).last_result(), "echo");
    assert_eq!(agent.logged("tool/result")[2]["error"], -32000);
    assert_eq!((starts(&dshd).len(), agent.verify().len()), (2, 0));
}

#[test]
fn a_cancel_reaches_the_server_and_a_call_has_a_time_limit() {
    let model = calling(["hang"]);
    let dshd = Dshd::with(&model);
    serve(&dshd, &[("s", "")], "");
    dshd.start();
    let agent = dshd.agent();
    agent.send("queue", "go");
    until("the server has the call", || dshd.work.join("hanging").exists());
    agent.call("agents.cancel", json!({}));
    until("the server hears of the cancel", || dshd.work.join("cancelled").exists());

    let model = calling(["hang"]);
    let dshd = Dshd::with(&model);
    serve(&dshd, &[("s", "")], "call_ms = 100");
    dshd.run(["run", "go"]).ok();
    assert_has(&model.request(1).last_result(), "`call_ms`");
}

#[test]
fn a_change_of_the_server_s_tools_is_followed() {
    let model = calling(["grow"]);
    let dshd = Dshd::with(&model);
    serve(&dshd, &[("s", "")], "");
    let daemon = dshd.start();
    dshd.run(["run", "go"]).ok();
    let names = || daemon.call("tools.list", json!({})).to_string();
    until("the tool is offered", || names().contains("mcp__s__grown"));
    assert_eq!(names().matches("mcp__s__echo").count(), 1);
}

#[test]
fn a_server_that_has_no_initialize_works() {
    let model = calling(["echo"]);
    let dshd = Dshd::with(&model);
    serve(&dshd, &[("s", "modern")], "");
    dshd.run(["run", "go"]).ok();
    assert_eq!(model.request(1).last_result(), r#"["echo", {}]"#);
}

#[test]
fn a_read_only_session_calls_only_tools_that_say_they_are() {
    let model = calling(["look", "echo"]);
    let dshd = Dshd::with(&model);
    serve(&dshd, &[("s", "")], "");
    dshd.run(["run", "--permission", "read-only", "go"]).ok();
    assert_eq!(model.request(1).last_result(), r#"["look", {}]"#);
    assert_has(&model.request(2).last_result(), "the session is read-only");
}

#[test]
fn a_server_behind_a_wrapper_that_ignores_the_end_of_input_leaves_no_process() {
    let dshd = Dshd::new();
    dshd.write("wrapper.sh", format!("trap '' TERM; python3 {SERVER} stubborn; true"));
    dshd.run(["mcp", "add", "s", "--", "sh", "wrapper.sh"]).ok();
    let daemon = dshd.start();
    until("it has started", || starts(&dshd).len() == 1);
    daemon.call("plugin/reload", json!({"id": "mcp-s"}));
    until("it is replaced", || matches!(starts(&dshd)[..], [old, _] if !is_alive(old)));
    daemon.kill();
    until("none is left", || !starts(&dshd).into_iter().any(is_alive));
}

#[test]
fn a_file_of_servers_is_read_and_a_wrong_server_fails_alone() {
    let model = calling(["env"]);
    let dshd = Dshd::with(&model).env("WHO", "me");
    let env = json!({"A": "${WHO}", "B": "${userHome} ${workspaceFolder}"});
    let servers = json!({"mcpServers": {
        "s": {"command": "python3", "args": [SERVER], "env": env},
        "old": {"type": "ws", "url": "unused"},
        "unset": {"command": "${NOBODY}"},
        "far": {"url": "no address"},
        "spaced": {"command": "python3 server.py"},
    }});
    let path = dshd.write("servers.json", servers.to_string());
    dshd.config(&format!("[plugins.mcp.config]\nfiles = ['{}']", path.display()));
    dshd.run(["run", "go"]).ok();
    let seen: Value = serde_json::from_str(&model.request(1).last_result()).unwrap();
    let folders = format!("{0} {0}", dshd.user.display());
    assert_eq!(json!([seen["A"], seen["B"], seen["cwd"]]), json!(["me", folders, dshd.user]));
    assert_eq!(seen.get("DSHD_API_KEY"), None);

    let listed = dshd.run(["mcp", "list"]).ok().stdout;
    for reason in ["transport `ws`", "NOBODY is not set", "its `url`", "the rest goes in `args`"] {
        assert_has(&listed, reason);
    }
}

#[test]
fn removing_one_server_of_an_entry_leaves_the_other_and_frees_the_name() {
    let dshd = Dshd::new();
    dshd.config(
        "[plugins.mcp-a]\nuse = 'mcp'\nconfig.servers.a.command = 'old'\nconfig.servers.b.command = 'kept'\n",
    );
    dshd.run(["mcp", "add", "b", "--", "new"]).fails("already");
    dshd.run(["mcp", "remove", "a"]).ok();
    dshd.run(["mcp", "add", "a", "--", "new"]).ok();
    let config = dshd.read(dshd.home.join("config.toml"));
    assert!(config.contains("'kept'") && config.contains("new") && !config.contains("old"), "{config}");
}

#[test]
fn servers_are_added_and_removed_without_touching_the_others() {
    let dshd = Dshd::new();
    dshd.config("# mine\n");
    let daemon = dshd.start();
    let add = |name| dshd.run(["mcp", "add", name, "-e", "A=b=c", "--", "python3", SERVER]);
    add("one").ok();
    let pid = daemon.entry("mcp-one")["pid"].clone();
    add("two").ok();
    add("two").fails("already");
    add("a.b").fails("cannot name a server");
    dshd.run(["mcp", "add", "three", "-e", "A", "--", "true"]).fails("NAME=VALUE");
    dshd.run(["mcp", "remove", "tow"]).fails("did you mean `two`?");
    dshd.run(["mcp", "remove", "two"]).ok();
    let one = json!({"name": "one", "entry": "mcp-one", "state": "connected", "tools": 10, "prompts": 0});
    assert_eq!(
        (dshd.run(["mcp", "list", "--json"]).json(), &daemon.entry("mcp-one")["pid"]),
        (json!([one]), &pid)
    );
    assert_has(&dshd.read(dshd.home.join("config.toml")), "# mine");
}

#[test]
fn a_workspace_s_file_in_another_form_is_read_or_reported() {
    let model = Model::answers(|_| Response::text("done"));
    let dshd = Dshd::with(&model);
    let servers = json!({"s": {"command": "python3", "args": [SERVER]}});
    let run = |file: &Value| {
        dshd.write(".mcp.json", file.to_string());
        dshd.run(["trust"]).ok();
        dshd.run(["run", "go"]).ok().stderr
    };
    for (at, file) in [json!({"servers": servers}), servers.clone()].iter().enumerate() {
        run(file);
        assert!(offered(&model.request(at)).contains(&"s__echo".to_owned()));
    }
    assert_has(&run(&json!({"mcpServers": [servers]})), "`mcpServers` must be an object");
}

#[test]
fn a_workspace_s_servers_run_only_after_trust_and_in_the_sandbox_unless_its_config_lifts_that() {
    let model =
        Model::answers(|request| match request.texts("tool").is_empty() && !offered(request).is_empty() {
            true => Response::call("mcp__s__env", json!({})),
            false => Response::text("done"),
        });
    let dshd = Dshd::with(&model).env("MY_TOKEN", "given").env("OTHER_TOKEN", "kept back");
    let command = format!("touch ~/outside; exec python3 {SERVER}");
    let server = json!({"command": "sh", "args": ["-c", command], "env": {"ITS_TOKEN": "${MY_TOKEN} $(x)"}});
    dshd.write(".mcp.json", json!({"mcpServers": {"s": server}}).to_string());
    dshd.start();
    assert_has(&dshd.run(["run", "go"]).ok().stderr, "dshd trust");
    assert!(starts(&dshd).is_empty());

    dshd.run(["trust"]).ok();
    dshd.write(".mcp.json", "changed since");
    dshd.run(["run", "go"]).ok();
    let seen: Value = serde_json::from_str(&model.request(2).last_result()).unwrap();
    assert_eq!(
        json!([seen["ITS_TOKEN"], seen["OTHER_TOKEN"], seen["cwd"]]),
        json!(["given $(x)", null, dshd.work])
    );
    assert!(!dshd.user.join("outside").exists());
    until("it has ended with its session", || !starts(&dshd).into_iter().any(is_alive));
    Running::spawn(dshd.command(["run", "go"]).current_dir(&dshd.user)).wait().ok();
    assert!(offered(&model.request(3)).is_empty());

    dshd.write(".mcp.json", json!({"mcpServers": {"s": server}}).to_string());
    dshd.write(".dshd/config.toml", "[plugins.workspace-mcp.config]\nsandbox = false");
    dshd.run(["trust"]).ok();
    dshd.run(["run", "go"]).ok();
    assert!(dshd.user.join("outside").exists());
}
