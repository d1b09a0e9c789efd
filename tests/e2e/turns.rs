//! The loop: what a turn logs and sends, its extension points, and its replacement.

use crate::support::*;

fn bash(command: &str) -> Response {
    Response::call("bash", json!({"command": command}))
}

/// A running daemon with a TypeScript plugin, given as the body of its function.
fn with_plugin(model: &Model, body: &str) -> Dshd {
    let dshd = Dshd::with(model);
    dshd.write(dshd.home.join("plugins/probe.ts"), format!("export default function (plugin) {{ {body} }}"));
    dshd.start().wait_state("probe", "active");
    dshd
}

fn started(model: &Model) -> Dshd {
    let dshd = Dshd::with(model);
    dshd.start();
    dshd
}

#[test]
fn a_turn_is_logged_in_order_and_each_request_extends_the_last() {
    let model = Model::plays([bash("echo hi"), Response::text("one"), Response::text("two")]);
    let dshd = started(&model);
    let agent = dshd.agent();
    assert_eq!(agent.ask("first"), json!({"turn": 1, "outcome": "completed", "reply": "one"}));
    let types: Vec<_> =
        agent.events().iter().map(|event| event["type"].as_str().unwrap().to_owned()).collect();
    let of_turn =
        types.iter().skip_while(|kind| *kind != "input/queued").take_while(|kind| *kind != "turn/end");
    assert_eq!(
        of_turn.cloned().collect::<Vec<_>>().join(" "),
        "input/queued turn/start step/start user/message request/header request/start request/route assistant/message \
         tool/call rewind/snapshot tool/started tool/result step/end \
         step/start request/start assistant/message step/end rewind/snapshot"
    );

    assert_eq!(agent.ask("second")["reply"], "two");
    for pair in model.requests().windows(2) {
        assert!(pair[1].messages().starts_with(pair[0].messages()));
        assert_eq!(pair[0].body["tools"].to_string(), pair[1].body["tools"].to_string());
    }
    assert_eq!(agent.logged("request/header").len(), 1);
    assert!(agent.verify().is_empty());
}

#[test]
fn a_changed_fact_arrives_as_a_message_and_again_after_it_was_compacted_away() {
    let model = Model::answers(|_| Response::text("ok"));
    let dshd = started(&model);
    let agent = dshd.agent();
    agent.ask("first");
    assert_has(&model.request(0).texts("system")[0], dshd.work.to_str().unwrap());
    agent.call("agents.configure", json!({"settings": {"permission": "read-only"}}));
    agent.ask("second");
    agent.ask("third");
    let told = |index| model.request(index).texts("user").join("\n").matches("is read-only").count();
    assert_eq!([told(0), told(1), told(2)], [0, 1, 1]);
    assert!(agent.verify().is_empty());

    let edits = json!([{"range": {"from": 0, "to": 1000}, "messages": []}]);
    agent.append([("history/replaced", json!({"reason": "compaction", "edits": edits}))]).unwrap();
    agent.ask("fourth");
    assert_eq!(told(3), 1);
    assert_eq!(model.request(3).texts("system"), model.request(0).texts("system"));
}

#[test]
fn a_change_of_model_is_logged_as_the_cause_of_the_break_in_the_prefix() {
    let model = Model::answers(|_| Response::text("ok"));
    let dshd = started(&model);
    let agent = dshd.agent();
    agent.ask("first");
    agent.call("agents.configure", json!({"settings": {"model": "other", "effort": "high"}}));
    agent.ask("second");
    assert_eq!(model.request(1).body["model"], "other");
    assert_eq!(agent.verify(), [json!(["model", "effort"])]);
}

#[test]
fn read_only_calls_run_together_and_their_results_keep_the_models_order() {
    let calls = [("waits", json!({})), ("frees", json!({})), ("bash", json!({"command": "echo third"}))];
    let model = Model::plays([Response::calls(calls), Response::text("ok")]);
    let dshd = with_plugin(
        &model,
        r#"let free; const freed = new Promise((resolve) => (free = resolve));
        plugin.tool({ name: "waits", description: "w", readOnly: true, input: {}, run: () => freed });
        plugin.tool({ name: "frees", description: "f", readOnly: true, input: {},
          run: () => (setImmediate(() => free("first")), "second") });"#,
    );
    let agent = dshd.agent();
    assert_eq!(agent.ask("go")["outcome"], "completed");
    let results = model.request(1).texts("tool");
    assert_eq!(results.iter().map(|text| text.trim()).collect::<Vec<_>>(), ["first", "second", "third"]);
    agent.verify();
}

#[test]
fn two_calls_with_one_id_get_a_result_each() {
    let call = |index: u32| {
        let function =
            json!({"name": "bash", "arguments": json!({"command": format!("echo {index}")}).to_string()});
        json!({"tool_calls": [{"index": index, "id": "same", "function": function}]})
    };
    let model = Model::plays([
        Response::stream().delta(call(0)).delta(call(1)).finish("tool_calls"),
        Response::text("ok"),
    ]);
    let dshd = started(&model);
    let agent = dshd.agent();
    assert_eq!(agent.ask("go")["outcome"], "completed");
    assert_eq!(model.request(1).texts("tool").len(), 2);
    agent.verify();
}

#[test]
fn a_plugin_can_step_in_at_every_point_of_a_turn() {
    let model = Model::plays([Response::text("draft"), Response::text("final")]);
    let dshd = with_plugin(
        &model,
        r#"const text = (text) => [{ type: "text", text }];
        plugin.section("motto", "Session {{session}} has {{unknown}} braces.");
        plugin.wrap("agent/pre-step", ({ input }, next) =>
          next({ input: input.map((one) => ({ ...one, content: text("rewritten") })) }), { writes: ["input"] });
        plugin.wrap("agent/request", async (_, next) => ({ ...(await next()), temperature: 0.5 }));
        plugin.wrap("agent/response", async (_, next) => {
          const reply = await next();
          return { ...reply, content: text(reply.content[0].text + "!") };
        });
        plugin.wrap("agent/reply", async (_, next) => (await next()).toUpperCase());
        plugin.on("agent/turn-stopping", ({ reply }) => (reply === "DRAFT!" ? { content: text("again") } : null));
        let heard; const ended = new Promise((resolve) => (heard = resolve));
        plugin.on("agent/turn-ended", ({ end }) => heard(end));
        plugin.serveRaw("probe.ended", () => ended);"#,
    );
    let agent = dshd.agent();
    let end = agent.ask("typed");
    assert_eq!(end["reply"], "FINAL!");
    assert_eq!(dshd.daemon().call("probe.ended", json!({})), end);
    let request = model.request(1);
    assert_eq!(request.texts("user"), ["rewritten", "again"]);
    assert_eq!(request.texts("assistant"), ["draft!"]);
    assert_eq!(request.body["temperature"], 0.5);
    assert_has(&request.texts("system")[0], &format!("Session {} has {{{{unknown}}}} braces.", agent.id));
    assert!(agent.verify().is_empty());
}

#[test]
fn input_that_a_listener_rejects_or_takes_out_never_reaches_the_model() {
    let model = Model::plays([Response::text("ok")]);
    let dshd = with_plugin(
        &model,
        r#"plugin.wrap("agent/pre-step", ({ input: [{ key }] }, next) =>
          key === "secret" ? { action: "reject", reason: "not that" }
          : key === "noise" ? { action: "accept", input: [] } : next());"#,
    );
    let agent = dshd.agent();
    assert_eq!(agent.ask("secret")["error"]["message"], "not that");
    assert_eq!(agent.ask("noise")["outcome"], "completed");
    assert_eq!(agent.ask("plain")["reply"], "ok");
    assert_eq!(model.request(0).texts("user"), ["plain"]);
    assert_eq!(agent.logged("input/dropped").len(), 2);
}

#[test]
fn a_listener_that_comes_late_hears_the_events_that_had_none() {
    let model = Model::answers(|_| Response::text("ok"));
    let dshd = started(&model);
    let agent = dshd.agent();
    agent.ask("first");
    let listener =
        r#"plugin.wrap("agent/request", async (_, next) => ({ ...(await next()), temperature: 0.5 }));"#;
    dshd.write(dshd.home.join("plugins/late.ts"), format!("export default (plugin) => {{ {listener} }}"));
    dshd.daemon().wait_state("late", "active");
    agent.ask("second");
    assert_eq!([0, 1].map(|index| model.request(index).body["temperature"].as_f64()), [None, Some(0.5)]);
}

#[test]
fn a_listener_can_have_a_failed_request_sent_again_but_not_for_ever() {
    let refusal = || Response::error(400, "no");
    let model = Model::plays([refusal(), Response::text("ok"), refusal(), refusal(), refusal(), refusal()]);
    let dshd = with_plugin(&model, r#"plugin.on("agent/request-error", () => ({}));"#);
    let agent = dshd.agent();
    assert_eq!(agent.ask("first")["reply"], "ok");
    assert_eq!(agent.ask("second")["outcome"], "failed");
    assert_eq!(model.requests().len(), 6);
}

#[test]
fn an_answer_that_was_cut_short_is_not_a_success_and_can_be_continued() {
    let cut = ["length", "content_filter"].map(|reason| Response::stream().say("half").finish(reason));
    let model = Model::plays(cut.into_iter().chain([Response::text("rest")]));
    let dshd = started(&model);
    let agent = dshd.agent();
    assert_has(agent.ask("write")["error"]["message"].as_str().unwrap(), "limit of output tokens");
    assert_has(agent.ask("more")["error"]["message"].as_str().unwrap(), "filter cut the answer");
    assert_eq!(agent.ask("go on")["reply"], "rest");
    assert_eq!(model.request(2).texts("assistant"), ["half", "half"]);
}

#[test]
fn naming_another_plugin_for_the_loop_replaces_it() {
    let dshd = Dshd::new();
    let path = dshd.write(
        dshd.root().join("parrot.ts"),
        r#"export default function (plugin) {
          plugin.inject("sessions");
          plugin.serve("agentLoop.run", async ({ session }, cx) => {
            const { inbox } = await cx.call("sessions.state", { session });
            return { reply: `you said ${inbox[0].content[0].text}` };
          });
        }"#,
    );
    dshd.config(&format!("[plugins.agent-loop]\npath = {path:?}\n"));
    assert_eq!(dshd.run(["run", "hello"]).ok().stdout, "you said hello\n");
    assert_eq!(dshd.run(["run", "--continue", "again"]).ok().stdout, "you said again\n");
}

#[test]
fn a_model_that_repeats_itself_is_nudged_and_then_stopped_at_the_step_limit() {
    let model = Model::answers(|_| bash("echo same"));
    let dshd = Dshd::with(&model);
    dshd.config("[plugins.loop-guard.config]\nmax_steps = 5\n");
    dshd.run(["run", "spin"]).fails("raise `max_steps` of `loop-guard`");
    let users: Vec<_> = model.requests().iter().map(|request| request.texts("user").len()).collect();
    assert_eq!(users, [1, 1, 1, 2, 2]);
    assert_has(&model.request(3).texts("user")[1], "same calls 3 times");
}

#[test]
fn a_repeated_call_whose_result_changes_is_not_nudged() {
    let model = Model::answers(|request| match request.texts("tool").len() {
        5 => Response::text("done"),
        _ => bash("echo x >> polls; wc -l < polls"),
    });
    Dshd::with(&model).run(["run", "poll"]).ok();
    assert_eq!(model.request(5).texts("user"), ["poll"]);
}
