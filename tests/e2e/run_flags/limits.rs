use super::*;

#[test]
fn steps_are_counted_with_subagents_of_every_kind_and_with_the_rounds_of_a_goal() {
    let model = Model::answers(|request| match request.texts("user").concat() {
        _ if is_subagent(request) => busy(request),
        text if text.contains("never met") || !is_first(request) => Response::text("so far"),
        text if text.contains("parallel") => {
            Response::calls([task("a", false), task("b", false), task("c", false)])
        }
        text if text.contains("background") => Response::calls([task("a", true), task("b", true)]),
        _ => Response::call(
            "workflow",
            json!({"script": "await parallel([() => agent('a'), () => agent('b')])"}),
        ),
    });
    let dshd = priced(&model);
    dshd.start();
    for kind in ["parallel", "background", "script", "/goal never met"] {
        model.forget();
        let output =
            dshd.run(["run", "--json", "--max-steps", "6", kind]).fails("the limit of 6 steps was reached");
        let expected =
            json!({"exitCode": 3, "outcome": "limit", "limit": "max-steps", "steps": 6, "reply": null});
        assert_result(&output, expected);
        assert!((5..=6).contains(&model.requests().len()), "{kind}: {}", model.requests().len());
    }
}

#[test]
fn cost_is_counted_with_subagents_and_no_model_without_a_price_gets_a_request() {
    let model = Model::answers(|request| {
        match request.texts("user").concat() {
        _ if is_subagent(request) => busy(request),
        text if text.contains("cheap") => {
            Response::call("subagent", json!({"description": "d", "prompt": "p", "model": "paid/free"}))
        }
        text if text.contains("at once") => Response::text("dear"),
        text if text.contains("down") => Response::error(402, "Insufficient Balance"),
        text if text.contains("silent") => Response::stream()
            .delta(json!({"tool_calls": [{"index": 0, "id": "1", "function": {"name": "get_goal", "arguments": "{}"}}]}))
            .data(json!({"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls"}]}))
            .raw("data: [DONE]\n\n"),
        _ => Response::calls([task("a", false)]),
    }
    });
    let dshd = Dshd::new();
    dshd.config(&(prices(&model) + "fallback = ['paid/free']\n"));
    dshd.start();
    let run = |task, model| dshd.run(["run", "--json", "--max-cost", "2.5", "--model", model, task]);
    assert_result(
        &run("go", "paid/big"),
        json!({"exitCode": 3, "limit": "max-cost", "cost": 3.0, "steps": 3}),
    );
    assert_result(
        &run("go", "paid/free").fails("price of paid/free is not known"),
        json!({"exitCode": 2, "session": null}),
    );
    for (task, why) in [("cheap", "paid/free"), ("down", "paid/free"), ("silent", "no count of tokens")] {
        assert_result(&run(task, "paid/big").fails(why), json!({"exitCode": 3, "limit": "max-cost"}));
    }
    assert_result(
        &dshd.run(["run", "--json", "--max-cost", "0.5", "at once"]).fails("1.0000 is spent"),
        json!({"exitCode": 3, "limit": "max-cost", "reply": "dear"}),
    );
    assert_eq!(model.requests().len(), 7);
    assert!(model.requests().iter().all(|request| request.body["model"] == "big"));
}

#[test]
fn a_time_out_ends_the_command_of_a_background_subagent_and_prints_no_earlier_reply() {
    let model = Model::answers(|request| match (is_subagent(request), is_first(request)) {
        (true, _) => bash(HELD),
        (_, true) => Response::calls([task("a", true)]),
        _ => Response::text("started it"),
    });
    let dshd = priced(&model);
    dshd.start();
    let output = dshd.run(["run", "--timeout", "2s", "go"]).fails("the time limit of 2s was reached");
    assert_eq!((output.code, &*output.stdout), (Some(3), ""));
    let ran = std::fs::read_to_string(dshd.work.join("ran")).unwrap_or_default();
    until("the command has ended", || !ran.trim().parse().is_ok_and(is_alive));
}

#[test]
fn the_daemon_keeps_the_time_for_a_client_and_leaves_its_other_input_alone() {
    let model = Model::answers(|request| match request.texts("user").concat().contains("second") {
        true => Response::text("free"),
        false => bash(HELD),
    });
    let dshd = priced(&model);
    let (daemon, agent) = (dshd.start(), dshd.agent());
    let set = |terms| agent.try_call("terms.set", json!({"input": "k", "terms": terms}));
    assert!(
        set(json!({"maxSteps": 0})).is_err() && set(json!({"outputSchema": {"type": "strnig"}})).is_err()
    );
    set(json!({"maxSteps": 9})).unwrap();
    agent.call("agents.send", json!({"key": "k", "content": [{"type": "text", "text": "first"}]}));
    let command = held(&dshd);
    agent.send("queue", "second");
    set(json!({"timeoutMs": 300})).unwrap();
    daemon.kill_entry(&format!("session:{}/budget-guard", agent.id));

    assert_eq!(agent.wait()["reply"], "free");
    until("the command has ended", || !is_alive(command));
    let spent = agent.call("usage.read", json!({"input": "k"}));
    assert_eq!((&spent["steps"], &spent["reached"]["term"]), (&json!(1), &json!("timeout")));
    assert_eq!(agent.call("usage.read", json!({}))["total"]["cost"], 2.0);
}

#[test]
fn limits_outlast_any_process_and_do_not_bind_a_later_run() {
    let gates = [Gate::new(), Gate::new(), Gate::new()];
    let (held, seen) = (gates.clone(), std::sync::atomic::AtomicUsize::new(0));
    let model =
        Model::answers(move |request| match seen.fetch_add(1, std::sync::atomic::Ordering::Relaxed) {
            at @ (1 | 3 | 6) => Response::stream().gate(&held[at / 3]),
            10 => Response::text("plain"),
            _ => busy(request),
        });
    let dshd = priced(&model);
    let daemon = dshd.start();
    let run = dshd.spawn(["run", "--json", "--max-steps", "4", "go"]);
    gates[0].reached();
    let guard = format!("session:{}/budget-guard", dshd.last_session());
    daemon.kill_entry("budget");
    daemon.kill_entry(&guard);
    gates[1].reached();
    daemon.kill();
    assert_result(&run.wait(), json!({"exitCode": 3, "steps": 4}));

    let killed =
        dshd.spawn(["run", "-c", "--max-steps", "1", "--output-schema", r#"{"type": "null"}"#, "again"]);
    gates[2].reached();
    killed.signal(Signal::SIGKILL);
    let daemon = dshd.daemon();
    until("its session has closed", || daemon.call("agents.list", json!({})) == json!([]));
    assert_result(
        &dshd.run(["run", "-c", "--json", "more"]),
        json!({"exitCode": 0, "steps": 4, "reply": "plain"}),
    );
    let state = daemon.call("sessions.state", json!({"session": dshd.last_session()}));
    assert_eq!(state["settings"]["plugins"]["budget-guard"]["disabled"], true);
}

#[test]
fn a_run_without_limits_starts_no_process_for_them_and_one_with_limits_needs_the_plugin() {
    let model = Model::answers(|_| Response::text("ok"));
    let dshd = Dshd::with(&model);
    let daemon = dshd.start();
    dshd.run(["run", "--json", "--strict", "go"]).ok();
    assert_eq!(daemon.entry("budget")["state"], "idle");
    shell(&dshd, "dshd run --patch <(echo plugins.budget.disabled = true) --max-steps 1 go")
        .wait()
        .fails("`budget`");
    assert_eq!(model.requests().len(), 1);
    assert_eq!(std::fs::read_dir(dshd.home.join("cache/patches")).unwrap().count(), 0);
}

#[test]
fn a_review_keeps_to_the_limits_and_to_the_schema_and_ends_with_the_run() {
    let model = Model::answers(|request| match request.texts("user").concat() {
        text if text.contains("endless") => busy(request),
        text if text.contains("slow") => bash("sleep 600"),
        _ if is_subagent(request) => Response::text("1. It divides by zero."),
        _ if is_first(request) => Response::text("One fault"),
        _ => Response::text("[\"It divides by zero.\"]"),
    });
    let dshd = priced(&model);
    let daemon = dshd.start();
    let review = |flag, value, what| dshd.run(["run", "--json", flag, value, "/review", "the", what, "loop"]);
    assert_result(&review("--max-steps", "2", "endless"), json!({"limit": "max-steps", "steps": 2}));
    assert_result(&review("--max-cost", "1", "endless"), json!({"limit": "max-cost", "cost": 1.0}));
    assert_result(&review("--timeout", "300ms", "slow"), json!({"limit": "timeout", "reply": null}));

    let restated = review("--output-schema", r#"{"type": "array"}"#, "short");
    assert_result(&restated, json!({"exitCode": 0, "output": ["It divides by zero."], "cost": 3.0}));
    let last = model.requests().pop().unwrap();
    assert!(last.body.get("tools").is_none() && last.text.contains("1. It divides by zero."));

    model.forget();
    let killed = dshd.spawn(["run", "/review the slow loop"]);
    until("the reviewer works", || !model.requests().is_empty());
    killed.signal(Signal::SIGKILL);
    until("the reviewer has ended", || {
        daemon
            .call("agents.list", json!({}))
            .as_array()
            .unwrap()
            .iter()
            .all(|agent| agent["running"] == false)
    });
}

#[test]
fn the_clients_in_rust_and_typescript_bind_a_prompt_to_its_terms() {
    use dshd_sdk::{
        api::{agents::Open, content::Block, log::Outcome, terms::Terms},
        client::{Client, Launch},
        home::Home,
    };

    let model = Model::answers(|request| match request.texts("user").concat().contains("List the TODOs") {
        true => Response::text("```json\n[]\n```"),
        false => busy(request),
    });
    let dshd = priced(&model);
    dshd.start();
    let opening =
        "import { connect } from 'dshd'; const client = await connect(), session = await client.open();";
    let printing = "console.log(end.reply, todos.length, steps, total.cost); client.close();";
    dshd.write("client.ts", [opening, guide::block("ts"), printing].join("\n"));
    assert_eq!(dshd.run(["script", "client.ts"]).ok().stdout, "[] 0 1 1\n");

    let prompt = async {
        let client = Client::running(Launch::of(EXECUTABLE.into(), Home::at(&dshd.home)?)).await?.unwrap();
        let env = [("HOME".to_owned(), dshd.root().display().to_string())].into();
        let session =
            client.open(Open { cwd: Some(dshd.work.display().to_string()), env, ..Open::default() }).await?;
        let terms = Terms { max_steps: Some(1), ..Terms::default() };
        session.prompt_with(vec![Block::text("go")], 0, terms).await?.end().await
    };
    let end =
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(prompt).unwrap();
    assert_eq!((end.outcome, model.requests().len()), (Outcome::Failed, 2));
}
