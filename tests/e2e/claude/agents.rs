//! Agents, as profiles for subagents.

use super::*;

fn write_agent(dshd: &Dshd, name: &str, keys: &str) {
    let text = format!("---\nname: {name}\ndescription: Is good at {name}\n{keys}\n---\nYou are {name}.");
    dshd.write(format!(".claude/agents/team/{name}.md"), text);
}

fn start(name: &str) -> Response {
    Response::call("subagent", json!({"description": "a task", "prompt": "Do it.", "subagent_type": name}))
}

fn write(path: &str) -> Response {
    Response::call("write", json!({"file_path": path, "content": "x"}))
}

fn done() -> Response {
    Response::text("done")
}

fn tools(request: &Request) -> Vec<&str> {
    let tools = request.body["tools"].as_array().unwrap();
    tools.iter().map(|tool| tool["function"]["name"].as_str().unwrap()).collect()
}

#[test]
fn an_agent_is_listed_and_works_with_its_own_prompt_and_tools() {
    let model =
        Model::plays([start("Reviewer"), write("a"), bash("touch b"), bash("touch ok"), done(), done()]);
    let dshd = Dshd::with(&model);
    write_agent(&dshd, "reviewer", "tools: Read, Bash(touch ok)\neffort: low");
    dshd.run(["run", "@agent-reviewer look"]).ok();

    let (parent, child) = (model.request(0), model.request(1));
    assert_has(&parent.texts("system")[0], "- reviewer: Is good at reviewer");
    assert!(!parent.text.contains("You are reviewer") && !parent.text.contains("Explore"));
    assert!(child.texts("system")[0].starts_with("You are reviewer."));
    assert!(!child.text.contains("You are a coding agent") && !child.text.contains("Is good at"));
    assert_eq!(tools(&child), ["bash", "job_kill", "job_list", "job_output", "read", "read_image"]);
    assert_eq!(child.body["reasoning_effort"], "low");
    assert_has(&model.request(2).last_result(), "this agent may not use it");
    assert_eq!(["a", "b", "ok"].map(|name| dshd.work.join(name).exists()), [false, false, true]);
}

#[test]
fn its_limits_hold_for_its_own_subagents_whatever_their_preset() {
    let create = json!({"command": "create", "path": "b", "file_text": "x"});
    let minimal = json!({"description": "a task", "prompt": "Do it.", "preset": "minimal"});
    let script = [
        start("lead"),
        start("Plan"),
        start("free"),
        write("a"),
        done(),
        Response::call("subagent", minimal),
    ];
    let rest = [Response::call("str_replace_editor", create), bash("touch c"), done(), done(), done()];
    let model = Model::plays(script.into_iter().chain(rest));
    let dshd = Dshd::with(&model);
    write_agent(&dshd, "lead", "disallowedTools: Write, Bash(touch *), Agent(Plan)");
    write_agent(&dshd, "free", "tools: Write, Read");
    dshd.run(["run", "go"]).ok();
    assert_has(&model.request(2).last_result(), "may not start such a subagent");
    assert_eq!(tools(&model.request(3)), ["read", "read_image"]);
    assert_has(&model.request(8).last_result(), "the agent `lead` may not do that");
    assert_eq!(["a", "b", "c"].map(|name| dshd.work.join(name).exists()), [false; 3]);
}

#[test]
fn its_limits_outlive_a_crash_and_its_file() {
    let gate = Gate::new();
    let held = Response::stream().gate(&gate);
    let model =
        Model::plays([start("reader"), held, write("a"), bash("touch b"), done(), start("reader"), done()]);
    let dshd = Dshd::with(&model);
    write_agent(&dshd, "reader", "tools: Read, Bash(ls *)");
    let daemon = dshd.start();
    let agent = dshd.agent();
    agent.send("queue", "go");
    gate.reached();
    daemon.kill();
    std::fs::remove_dir_all(dshd.work.join(".claude")).unwrap();

    let _daemon = dshd.start();
    assert_eq!(dshd.open(json!({"session": agent.id})).unwrap().wait()["reply"], "done");
    assert!(model.request(2).texts("system")[0].starts_with("You are reader."));
    assert_eq!(["a", "b"].map(|name| dshd.work.join(name).exists()), [false; 2]);
    assert_has(&model.request(6).last_result(), "there is no agent or preset `reader`");
}

#[test]
fn explore_changes_nothing_and_needs_no_files_or_words_in_the_prompt() {
    let model = Model::plays([
        start("Explore"),
        bash("touch a"),
        done(),
        start("general-purpose"),
        write("b"),
        done(),
        done(),
    ]);
    let dshd = Dshd::with(&model);
    let daemon = dshd.start();
    dshd.agent().ask("go");
    assert!(!model.request(0).text.contains("agents are set up"));
    assert!(!tools(&model.request(1)).contains(&"edit"));
    assert_eq!(["a", "b"].map(|name| dshd.work.join(name).exists()), [false, true]);
    assert_eq!(daemon.entry("claude")["state"], "idle");
}

#[test]
fn a_model_is_used_if_the_provider_has_it_and_the_user_is_told() {
    let model = Model::answers(|request| match request.method.as_str() {
        "GET" => Response::json(200, json!({"data": [{"id": "claude-haiku-4-5"}, {"id": "claude-haiku-3"}]})),
        _ => done(),
    });
    let dshd = Dshd::with(&model);
    dshd.config("[plugins.subagents.config.models]\nsonnet = \"env/mine\"");
    let names = ["haiku", "sonnet", "opus"];
    names.iter().for_each(|name| write_agent(&dshd, name, &format!("model: {name}")));
    let _daemon = dshd.start();
    let agent = dshd.agent();
    agent.ask("hello");
    for name in names {
        let task = json!({"key": name, "description": "", "prompt": "Do it.", "preset": name}).to_string();
        dshd.run(["call", "--scope", &format!("session:{}", agent.id), "subagents.run", &task]).ok();
    }
    let used = [1, 2, 3].map(|index| model.request(index).body["model"].clone());
    assert_eq!(json!(used), json!(["claude-haiku-4-5", "mine", model.request(0).body["model"]]));
    assert_has(&json!(agent.logged("session/notice")).to_string(), "set `models.opus`");
}

#[test]
fn an_agent_is_warned_at_its_last_step_and_then_stopped() {
    let model = Model::plays([start("quick"), bash("true"), bash("touch a"), done()]);
    let dshd = Dshd::with(&model);
    write_agent(&dshd, "quick", "maxTurns: 2");
    dshd.run(["run", "go"]).ok();
    assert_eq!([1, 2].map(|index| model.request(index).text.contains("your last step")), [false, true]);
    assert_has(&model.request(3).last_result(), "`quick` has had 2 steps");
}

#[test]
fn a_projects_agent_with_a_guard_waits_for_trust_and_the_guard_is_its_alone() {
    let script =
        [start("careful"), done(), start("careful"), bash("touch a"), done(), bash("touch b"), done()];
    let model = Model::plays(script);
    let dshd = Dshd::with(&model);
    let hooks = "hooks:\n  PreToolUse:\n    - matcher: Bash\n      hooks:\n        - type: command\n          \
        command: grep -o '\"agent_type\":\"careful\"' >&2; exit 2";
    write_agent(&dshd, "careful", hooks);
    dshd.run(["run", "go"]).ok();
    assert_has(&model.request(1).last_result(), "run `dshd trust`");

    dshd.run(["trust"]).ok();
    write_agent(&dshd, "careful", &format!("color: red\n{hooks}"));
    dshd.run(["run", "go"]).ok();
    assert_has(&model.request(4).last_result(), "\"agent_type\":\"careful\"");
    assert_eq!(["a", "b"].map(|name| dshd.work.join(name).exists()), [false, true]);
}

#[test]
fn the_setting_agent_holds_for_the_session_and_follows_edits() {
    let model =
        Model::plays([write("a"), bash("echo > .claude/agents/team/tutor.md"), done(), write("b"), done()]);
    let dshd = Dshd::with(&model);
    write_agent(&dshd, "tutor", "tools: Bash");
    dshd.write(".claude/settings.json", r#"{"agent": "tutor"}"#);
    let _daemon = dshd.start();
    let agent = dshd.agent();
    agent.ask("go");
    assert!(model.request(0).texts("system")[0].starts_with("You are tutor."));
    assert_has(&dshd.read(".claude/agents/team/tutor.md"), "tools: Bash");
    write_agent(&dshd, "tutor", "tools: Read, Write");
    agent.ask("again");
    assert_eq!(["a", "b"].map(|name| dshd.work.join(name).exists()), [false, true]);
}

#[test]
fn any_plugin_can_offer_a_profile() {
    let model = Model::plays([start("counter"), done(), done()]);
    let dshd = Dshd::with(&model);
    let guide = include_str!("../../../docs/guides/subagents.md");
    let plugin = guide.split("```ts\n").nth(1).unwrap().split("```").next().unwrap();
    dshd.write(dshd.home.join("plugins/team.ts"), plugin);
    dshd.run(["run", "go"]).ok();
    assert_has(&model.request(0).text, "- counter: Counts things");
    assert_eq!(tools(&model.request(1)), ["glob", "grep"]);
}

#[test]
fn an_agents_own_server_is_its_alone_and_waits_for_trust() {
    let script =
        [start("prober"), done(), done(), start("prober"), Response::call("mcp__probe__env", json!({}))];
    let model = Model::plays(script.into_iter().chain([done(), done()]));
    let dshd = Dshd::with(&model);
    let server = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/e2e/mcp/server.py");
    write_agent(
        &dshd,
        "prober",
        &format!("tools: Read\nmcpServers:\n  - probe: {{command: python3, args: [{server}]}}"),
    );
    dshd.run(["run", "go"]).ok();
    dshd.run(["trust"]).ok();
    dshd.run(["run", "go"]).ok();
    assert_eq!(
        [1, 3, 4].map(|index| model.request(index).text.contains("mcp__probe__")),
        [false, false, true]
    );
    assert_has(&model.request(5).last_result(), dshd.work.to_str().unwrap());
}
