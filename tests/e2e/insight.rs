//! The commands and methods that show a session's state.

use crate::support::*;

fn command(agent: &Agent, line: &str) -> String {
    agent.call("commands.run", json!({"line": line}))["text"].as_str().unwrap().to_owned()
}

/// Ends a reply with a count that is believable for a whole request.
fn counting(reply: Response, input: u64) -> Response {
    let usage = json!({"prompt_tokens": input, "completion_tokens": 50});
    reply
        .data(json!({"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}], "usage": usage}))
        .raw("data: [DONE]\n\n")
}

/// Such as `results` and `results/read`.
fn names(used: &Value) -> Vec<String> {
    let mut names = Vec::new();
    for part in used["parts"].as_array().unwrap() {
        let kind = part["kind"].as_str().unwrap();
        let items = part["items"].as_array().unwrap().iter();
        names.push(kind.to_owned());
        names.extend(items.map(|item| format!("{kind}/{}", item["name"].as_str().unwrap())));
    }
    names
}

#[test]
fn the_context_is_estimated_at_first_and_then_adds_up_to_the_providers_count() {
    let model = Model::plays([
        Response::stream().think("Look first.").calling([("read", json!({"file_path": "big.txt"}))]),
        counting(Response::stream().say("Read."), 12_000),
        Response::text("It was read."),
    ]);
    let dshd = Dshd::with(&model);
    let server = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/e2e/mcp/server.py");
    dshd.config(&format!(
        "[plugins.llm.config.providers.env]\ncontext_window = 100000\n[plugins.agent-loop.config]\ncrowded_at = 0.5\n\
         [plugins.mcp.config]\ncwd = {:?}\nservers.docs = {{ command = 'python3', args = ['{server}', 'plain'] }}",
        dshd.work
    ));
    let rules = format!("instructions/{}", dshd.write("AGENTS.md", "Be brief.").display());
    dshd.write(".dshd/skills/ship/SKILL.md", "Ship it.");
    dshd.write("big.txt", "some words\n".repeat(1000));
    dshd.start();
    let agent = dshd.agent();

    let first = agent.call("insight.context", json!({}));
    for name in ["prompt/identity", &rules, "skills", "tools/bash", "mcp/docs"] {
        assert!(names(&first).contains(&name.to_owned()), "{name} in {first}");
    }
    assert_eq!((&first["counted"], &first["compactsAt"]), (&Value::Null, &json!(50_000)));
    assert_has(&command(&agent, "/context"), "All sizes are estimates");
    assert_has(&command(&agent, "/mcp"), "docs: connected");
    assert!(model.requests().is_empty());

    agent.ask("read it");
    let used = agent.call("insight.context", json!({}));
    let sum: u64 =
        used["parts"].as_array().unwrap().iter().map(|part| part["tokens"].as_u64().unwrap()).sum();
    assert_eq!((sum, &used["tokens"], &used["counted"]), (12_050, &json!(12_050), &json!(12_050)));
    assert_eq!(used["largest"][0]["name"], "read big.txt");
    for name in ["prompt/identity", &rules, "mcp/docs", "user", "replies", "reasoning", "results/read"] {
        assert!(names(&used).contains(&name.to_owned()), "{name} in {used}");
    }
    assert!(!names(&used).contains(&"prompt/other".to_owned()), "{used}");

    command(&agent, "/compact");
    let compacted = agent.call("insight.context", json!({}));
    let has = |name: &str| names(&compacted).contains(&name.to_owned());
    assert!(
        has("summary") && !has("results") && !has("user") && compacted["counted"].is_null(),
        "{compacted}"
    );
}

#[test]
fn the_status_names_where_the_key_is_and_works_with_no_model() {
    let dshd = Dshd::new();
    assert_has(&dshd.run(["run", "/status"]).ok().stdout, "No model is set up");
    assert_has(&dshd.run(["run", "/context"]).ok().stdout, "System prompt");
    assert_has(&dshd.run(["run", "/mcp"]).ok().stdout, "dshd mcp add NAME");

    let model = Model::plays([]);
    let dshd = Dshd::with(&model).env("DSHD_BASE_URL", model.url() + "?key=in-the-url");
    let more = dshd.user.to_str().unwrap().to_owned() + "/more";
    dshd.write(dshd.user.join("more/file"), "");
    let shown = dshd.run(["run", "--add-dir", &more, "--effort", "HIGH", "/status"]).ok().stdout;
    for part in ["from $DSHD_API_KEY", &model.origin(), &more, "Effort      high", env!("CARGO_PKG_VERSION")]
    {
        assert_has(&shown, part);
    }
    assert!(!shown.contains("test-key") && !shown.contains("in-the-url"), "{shown}");
}

#[test]
fn the_user_sees_and_stops_a_terminal_and_the_model_is_told() {
    let open = Response::call("terminal_open", json!({"command": "echo at-$((1+1)); sleep 600"}));
    let model = Model::plays([open, Response::text("open"), Response::text("seen")]);
    let dshd = Dshd::with(&model);
    dshd.config("[plugins.tool-terminal]\ndisabled = false");
    dshd.start();
    let agent = dshd.agent();
    agent.ask("open one");
    let id = agent.call("insight.jobs", json!({}))[0]["id"].as_str().unwrap().to_owned();
    until("it has printed", || command(&agent, &format!("/jobs {id}")).contains("at-2"));
    let wrong = agent.try_call("commands.run", json!({"line": "/jobs stop nosuch"})).unwrap_err();
    assert_has(&wrong.message, "there is no job `nosuch`");
    assert_eq!(agent.call("insight.stopJob", json!({"id": id}))["end"], "closed");
    assert_eq!(agent.call("agents.work", json!({})), json!([]));
    agent.ask("and now?");
    assert_has(&model.request(2).texts("user").concat(), &format!("The user has stopped {id}"));
}

#[test]
fn the_user_stops_what_a_command_left_running_with_its_children() {
    let left =
        "sh -c 'sleep 600 & touch started; wait' >/dev/null 2>&1 & until [ -e started ]; do sleep 0.01; done";
    let model = Model::plays([Response::call("bash", json!({"command": left})), Response::text("it runs")]);
    let dshd = Dshd::with(&model);
    dshd.start();
    let agent = dshd.agent();
    agent.ask("start it");
    assert_has(&command(&agent, "/jobs"), "running\n  sh -c sleep 600");
    assert_has(&command(&agent, "/jobs stop all"), "Stopped process-");
    assert_eq!(command(&agent, "/jobs"), "There are no jobs.");
}
