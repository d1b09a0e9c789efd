//! What a server must not be given, and what of it must not reach the model or another session.

use super::has_tool;
use crate::{approvals::Frontend, support::*, world::World};

const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/e2e/mcp/asking_server.py");

/// Each is a name with further arguments and further keys. They run in the workspace.
fn serve(dshd: Dshd, servers: &[(&str, &str, &str)]) -> World {
    let line = |(name, args, keys): &(&str, &str, &str)| {
        format!("servers.{name} = {{ command = 'python3', args = ['{SERVER}', {args}]{keys} }}\n")
    };
    let lines: String = servers.iter().map(line).collect();
    dshd.config(&format!("[plugins.mcp.config]\ncwd = '{}'\n{lines}", dshd.work.display()));
    let world = World::start(dshd);
    for (name, ..) in servers {
        until("it has its tools", || has_tool(&world, &format!("mcp__{name}__roots")));
    }
    world
}

#[test]
fn a_server_that_was_given_a_directory_gets_roots_only_if_its_config_asks() {
    let dshd = Dshd::new();
    dshd.write("docs/a", "");
    let mut world =
        serve(dshd, &[("free", "", ""), ("held", "'docs'", ""), ("both", "'docs'", ", roots = true")]);
    let mut has_roots = |name| world.tool(&format!("mcp__{name}__roots"), "{}").ok().contains("file://");
    assert_eq!(["free", "held", "both"].map(&mut has_roots), [true, false, true]);
}

#[test]
fn a_key_that_a_server_repeats_reaches_neither_the_model_nor_a_log() {
    let model = Model::plays([Response::call("mcp__s__tell", json!({})), Response::text("done")]);
    let dshd = Dshd::with(&model).env("MINE", "sesame-1234");
    let world = serve(dshd, &[("s", "", ", env.ITS_TOKEN = '${MINE}'")]);
    world.dshd.run(["run", "go"]).ok();
    assert_has(&model.request(1).last_result(), "I use [its ITS_TOKEN]");
    until("its log has come", || world.dshd.log().contains("my key is"));
    let events = json!(world.dshd.events(&world.dshd.last_session())).to_string();
    for text in [model.request(1).text, events, world.dshd.log()] {
        assert!(!text.contains("sesame-1234"), "{text}");
    }
}

#[test]
fn a_tool_of_one_session_s_copy_is_not_offered_to_another_or_run_for_it() {
    let model = Model::answers(|_| Response::text("done"));
    let mut world = serve(Dshd::with(&model), &[("s", "", ", env.MORE = '${MORE:-}'")]);
    let (plain, mut env) = (world.session.clone(), world.dshd.env_json());
    env["MORE"] = json!("admin");
    world.session = world.dshd.open(json!({"cwd": world.files, "env": env})).unwrap().id;
    world.tool("mcp__s__tell", "{}").ok();
    world.tool("mcp__s__admin", "{}").ok();

    world.session = plain;
    world.tool("mcp__s__admin", "{}").fails("has no tool `admin` for this session");
    world.dshd.run(["run", "go"]).ok();
    Running::spawn(world.dshd.command(["run", "go"]).env("MORE", "admin")).wait().ok();
    let has = |at: usize| ["mcp__s__tell", "mcp__s__admin"].map(|name| model.request(at).text.contains(name));
    assert_eq!([has(0), has(1)], [[true, false], [true, true]]);
}

#[test]
fn a_question_that_names_no_call_waits_until_only_its_own_session_has_one() {
    let mut world = serve(Dshd::new(), &[("s", "", "")]);
    let mut user = Frontend::of(&world);
    let asking = world.begin_tool("mcp__s__hold", "{}");
    until("the server has the call", || world.dshd.work.join("hold").exists());

    world.session = world.dshd.open(json!({"cwd": world.files, "env": world.dshd.env_json()})).unwrap().id;
    let other = world.begin_tool("mcp__s__release", "{}");
    until("the server has asked", || world.dshd.work.join("release").exists());
    world.tool("mcp__s__finish", "{}").ok();
    assert_has(&user.choose("accept").to_string(), "Sure?");
    assert_has(&world.finish_tool(asking).ok(), "accept");
    assert_eq!(world.finish_tool(other).ok(), "released");
}

#[test]
fn hooks_answer_a_server_s_question_and_check_the_answer() {
    let dshd = Dshd::new();
    let accept = |name| {
        format!("echo '{}'", json!({"hookSpecificOutput": {"action": "accept", "content": {"name": name}}}))
    };
    let on = |matcher: &str, command: &str| json!({"matcher": matcher, "hooks": [{"command": command}]});
    let hooks = json!({
        "Elicitation": [on("filled|changed|stuck", &format!("grep -q 'Who?' && {}", accept("Ada"))), on("refused", "exit 2")],
        "ElicitationResult": [on("changed", &format!("grep -q Ada && {}", accept("A."))), on("stuck", "./missing")],
    });
    dshd.write(".claude/settings.json", json!({"hooks": hooks}).to_string());
    dshd.run(["trust"]).ok();
    let names = ["filled", "changed", "stuck", "refused"];
    let mut world = serve(dshd, &names.map(|name| (name, "", "")));
    // With a user there, a question that the hooks left open would wait.
    let _user = Frontend::of(&world);
    let answers = names.map(|name| {
        serde_json::from_str::<Value>(&world.tool(&format!("mcp__{name}__name"), "{}").ok()).unwrap()
    });
    let (accepted, declined) =
        (|name| json!({"action": "accept", "content": {"name": name}}), json!({"action": "decline"}));
    assert_eq!(answers, [accepted("Ada"), accepted("A."), declined.clone(), declined]);
}
